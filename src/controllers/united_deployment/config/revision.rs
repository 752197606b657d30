//! What a ControllerRevision holds: the template, and each subset's placement and patches.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{normalize, patch_of};
use crate::crd::keys::SUBSETS_ANNOTATION;
use crate::crd::united_deployment::{Spec, Subset, Templates};
use crate::k8s::{Object, json};

pub struct Content {
    pub template: Value,
    /// `None` in a revision of Kruise's or of the first release, until Trefoil has added them.
    pub subsets: Option<Vec<Subset>>,
}

impl Content {
    pub fn of(revision: &Object) -> Option<Self> {
        let mut data = revision.field("data");
        let annotated = || serde_json::from_str(revision.annotation(SUBSETS_ANNOTATION)?).ok();
        let subsets = Vec::deserialize(json::get(&data, "spec.topology.subsets")).ok().or_else(annotated);
        Some(Self { template: json::take(&mut data, "spec", "template")?, subsets })
    }

    /// `spec` with this revision's pods. Sizes and strategies stay, and so does a subset that the revision lacks.
    pub fn restore(self, spec: &Spec) -> Option<Spec> {
        let (template, mut topology) = (Templates::deserialize(self.template).ok()?, spec.topology.clone());
        for Subset { name, node_selector_term, tolerations, patch, workload_patch, .. } in
            self.subsets.into_iter().flatten()
        {
            if let Some(subset) = topology.subsets.iter_mut().find(|subset| subset.name == name) {
                *subset = Subset { name, node_selector_term, tolerations, patch, workload_patch, ..*subset };
            }
        }
        Some(Spec {
            template,
            topology,
            selector: spec.selector.clone(),
            update_strategy: spec.update_strategy.clone(),
            ..*spec
        })
    }
}

/// The part of a subset that decides its pods.
pub fn stored(subset: &Subset) -> Value {
    let placement = json!({"name": subset.name, "nodeSelectorTerm": subset.node_selector_term, "tolerations": subset.tolerations});
    let mut stored = normalize::normalize("", &placement);
    for (field, patch) in [("patch", &subset.patch), ("workloadPatch", &subset.workload_patch)] {
        if let patch @ Value::Object(_) = patch_of(patch.as_ref()) {
            stored[field] = patch.clone();
        }
    }
    stored
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::fixtures::object;

    const TEMPLATE: &str = r#"{"$patch": "replace", "deploymentTemplate": {"spec": {"minReadySeconds": 1}}}"#;
    const SUBSETS: &str = r#"[
        {"name": "a"},
        {
            "name": "b",
            "nodeSelectorTerm": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]},
            "patch": {"metadata": {"labels": {"zone": "b"}}},
            "tolerations": [{"key": "spot", "operator": "Exists"}],
            "workloadPatch": {"spec": {"revisionHistoryLimit": 3}}
        }
    ]"#;

    #[test]
    fn each_form_of_revision_that_a_release_stored_is_read() {
        let [template, subsets] =
            [TEMPLATE, SUBSETS].map(|text| serde_json::from_str::<Value>(text).unwrap());
        for (annotations, spec, expected) in [
            (json!({}), json!({"template": template}), &Value::Null),
            (json!({"trefoil.dev/subsets": SUBSETS}), json!({"template": template}), &subsets),
            (json!({}), json!({"template": template, "topology": {"subsets": subsets}}), &subsets),
        ] {
            let revision = object(&json!({"metadata": {"annotations": annotations}, "data": {"spec": spec}}));
            let content = Content::of(&revision).unwrap();
            let found = content.subsets.map(|subsets| subsets.iter().map(stored).collect::<Value>());
            assert_eq!((&content.template, &found.unwrap_or_default()), (&template, expected));
        }
    }
}

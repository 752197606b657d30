//! The kinds of workload that a subset can be, and the part of one that Trefoil maintains.

use std::sync::LazyLock;

use kube::core::ApiResource;
use serde_json::{Value, json};

use crate::k8s::hash::hash;
use crate::k8s::{Object, StringMap, builtin, json, restart};
use crate::runtime::child::metadata::take_managed;

/// Where a spec may say how long a pod must be ready. The second is the Advanced StatefulSet's.
pub const MIN_READY_PATHS: [&str; 2] = ["minReadySeconds", "updateStrategy.rollingUpdate.minReadySeconds"];
pub const CLAIM_SIZE_PATH: &str = "spec.resources.requests.storage";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    AdvancedStatefulSet,
    CloneSetV1alpha1,
    CloneSetV1beta1,
}

impl WorkloadKind {
    pub const ALL: [Self; 5] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::AdvancedStatefulSet,
        Self::CloneSetV1alpha1,
        Self::CloneSetV1beta1,
    ];

    pub fn resource(self) -> &'static ApiResource {
        const KRUISE: &str = "apps.kruise.io";
        static ADVANCED: LazyLock<ApiResource> =
            LazyLock::new(|| builtin::resource(KRUISE, "v1beta1", "StatefulSet", "statefulsets"));
        static CLONE_SET_V1ALPHA1: LazyLock<ApiResource> =
            LazyLock::new(|| builtin::resource(KRUISE, "v1alpha1", "CloneSet", "clonesets"));
        static CLONE_SET_V1BETA1: LazyLock<ApiResource> =
            LazyLock::new(|| builtin::resource(KRUISE, "v1beta1", "CloneSet", "clonesets"));
        match self {
            Self::Deployment => &builtin::DEPLOYMENT,
            Self::StatefulSet => &builtin::STATEFUL_SET,
            Self::AdvancedStatefulSet => &ADVANCED,
            Self::CloneSetV1alpha1 => &CLONE_SET_V1ALPHA1,
            Self::CloneSetV1beta1 => &CLONE_SET_V1BETA1,
        }
    }

    /// The field of `spec.template` that asks for this kind.
    pub fn template_field(self) -> &'static str {
        match self {
            Self::Deployment => "deploymentTemplate",
            Self::StatefulSet => "statefulSetTemplate",
            Self::AdvancedStatefulSet => "advancedStatefulSetTemplate",
            Self::CloneSetV1alpha1 | Self::CloneSetV1beta1 => "cloneSetTemplate",
        }
    }

    pub fn is_stateful(self) -> bool {
        matches!(self, Self::StatefulSet | Self::AdvancedStatefulSet)
    }

    pub fn is_kruises(self) -> bool {
        !matches!(self, Self::Deployment | Self::StatefulSet)
    }

    pub fn is_clone_set(self) -> bool {
        matches!(self, Self::CloneSetV1alpha1 | Self::CloneSetV1beta1)
    }

    /// Where in the spec `partition` and `maxUnavailable` are.
    pub fn rolling_update_path(self) -> &'static str {
        match self {
            Self::Deployment => "strategy.rollingUpdate",
            Self::CloneSetV1alpha1 => "updateStrategy",
            _ => "updateStrategy.rollingUpdate",
        }
    }

    pub fn has_partition(self, is_on_delete: bool) -> bool {
        self.is_clone_set() || (self.is_stateful() && !is_on_delete)
    }
}

/// A workload's labels, annotations and spec.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Body {
    pub labels: StringMap,
    pub annotations: StringMap,
    pub spec: Value,
}

impl Body {
    pub fn of(object: &Object) -> Self {
        Self {
            labels: object.metadata.labels.clone().unwrap_or_default(),
            annotations: object.metadata.annotations.clone().unwrap_or_default(),
            spec: object.field("spec"),
        }
    }

    pub fn into_manifest(self, kind: WorkloadKind, namespace: &str, name: &str) -> Value {
        let mut manifest = json!({
            "apiVersion": kind.resource().api_version,
            "kind": kind.resource().kind,
            "metadata": {"name": name, "labels": self.labels, "annotations": self.annotations},
        });
        if !namespace.is_empty() {
            manifest["metadata"]["namespace"] = namespace.into();
        }
        manifest["spec"] = self.spec;
        manifest
    }

    pub fn is_on_delete(&self) -> bool {
        json::get(&self.spec, "updateStrategy.type") == "OnDelete"
    }

    pub fn resize(&mut self, kind: WorkloadKind, replicas: i32, partition: i32) {
        *json::slot(&mut self.spec, "replicas") = replicas.into();
        if kind.has_partition(self.is_on_delete()) {
            let rolling_update = json::slot(&mut self.spec, kind.rolling_update_path());
            *json::entry(rolling_update, "partition") = partition.into();
        }
    }

    /// The value for [`MANAGED_KEYS_ANNOTATION`] that claims all of this body's keys. No key holds a comma or a semicolon.
    pub fn key_list(&self) -> String {
        let join = |map: &StringMap| map.keys().map(String::as_str).collect::<Vec<_>>().join(",");
        format!("{};{}", join(&self.labels), join(&self.annotations))
    }

    /// Takes out the labels and annotations that Trefoil wrote.
    pub fn take_managed(&mut self) -> [StringMap; 2] {
        take_managed(&mut self.labels, &mut self.annotations)
    }

    /// Identifies what Trefoil maintains, apart from size and partition, as `<workload>.<pod template>`.
    ///
    /// The halves let a hand edit of the workload be repaired without touching its pods.
    pub fn content_hash(self) -> String {
        self.hash_without(restart::remove_marks)
    }

    /// The first release counted Reloader's marks, so a hash that it `recorded` may have them in it.
    pub fn content_hash_like(self, recorded: &str) -> String {
        let older = restart::has_reloaders_mark(&self.spec["template"])
            .then(|| self.clone().hash_without(restart::remove_restart_time));
        older.filter(|older| older == recorded).unwrap_or_else(|| self.content_hash())
    }

    fn hash_without(mut self, remove_marks: fn(&mut Value)) -> String {
        let managed = self.take_managed();
        let spec = &mut self.spec;
        let mut pods = json::take(spec, "", "template").unwrap_or_default();
        remove_marks(&mut pods);
        // Kubernetes serves this as null up to 1.33, and leaves it out from 1.34.
        json::take(&mut pods, "metadata", "creationTimestamp");
        json::take_and_tidy(spec, "updateStrategy", "rollingUpdate", "partition");
        json::take_and_tidy(spec, "", "updateStrategy", "partition");
        // Kruise's own controller empties this list as it works through it.
        json::take_and_tidy(spec, "", "scaleStrategy", "podsToDelete");
        json::take(spec, "", "replicas");
        format!("{}.{}", hash(&vec![json!(managed), self.spec].into()), hash(&pods))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_key_list_that_releases_stored_are_read() {
        for mut annotations in [
            json!({"trefoil.dev/managed-keys": "app,tier;note"}),
            json!({"trefoil.dev/label-keys": "app,tier", "trefoil.dev/annotation-keys": "note"}),
        ] {
            (annotations["note"], annotations["foreign"]) = ("kept".into(), "yes".into());
            let labels = json!({"app": "web", "tier": "edge", "foreign": "yes"});
            let metadata = json!({"labels": labels, "annotations": annotations});
            let mut body = Body::of(&crate::k8s::fixtures::object(&json!({"metadata": metadata})));
            assert_eq!(json!(body.take_managed()), json!([{"app": "web", "tier": "edge"}, {"note": "kept"}]));
        }
    }

    #[test]
    fn reloaders_marks_are_no_drift_and_a_hash_that_the_first_release_made_with_them_holds() {
        let body = |env| Body {
            spec: json!({"template": {"spec": {"containers": [{"name": "a", "env": env}]}}}),
            ..Body::default()
        };
        let (plain, marked) =
            (body(json!([{"name": "A"}])), body(json!([{"name": "A"}, {"name": "STAKATER_B_SECRET"}])));
        let released = marked.clone().hash_without(|_| ());
        for recorded in [plain.content_hash(), released] {
            assert_eq!(marked.clone().content_hash_like(&recorded), recorded);
        }
    }
}

//! Carries edits of `k0sConfig` into the hosted `ClusterConfig`, which k0s seeds once and then prefers to its file.

use kube::core::ApiResource;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use crate::controllers::cluster::control_plane::hosted_spec::HostedSpec;
use crate::controllers::cluster::control_plane::resources::stacks::Stack;
use crate::crd::keys::LAST_APPLIED_SPEC_ANNOTATION;
use crate::hosted::client::Hosted;
use crate::k8s::builtin;
use crate::k8s::footprint::{self, MIB};
use crate::runtime::ApiError;

/// A spec that Trefoil sent is under both, so a larger record is the tenant's own work.
const LARGEST_RECORD: usize = 128 << 10;
const LARGEST_RECORD_TREE: usize = 8 * MIB;

/// All that is kept of the hosted object, which its tenant can make large.
pub struct Live {
    /// The merge patch that brings it in step, if it needs one.
    pub patch: Option<Box<RawValue>>,
    /// The add-ons that k0s applies under it.
    pub add_ons: Vec<&'static Stack>,
}

/// `None` until k0s has seeded the object.
pub async fn read(hosted: &Hosted, wanted: &HostedSpec) -> Result<Option<Live>, ApiError> {
    let summarize = |live: Value| Live {
        patch: wanted
            .config
            .as_ref()
            .and_then(|spec| to_raw_value(&patch(&live, &serde_json::from_str(spec).ok()?)?).ok()),
        add_ons: wanted.add_ons_under(&live["spec"]["network"]),
    };
    hosted.objects(&resource(), "kube-system").pick("k0s", summarize).await
}

pub async fn push(hosted: &Hosted, patch: Box<RawValue>) -> Result<(), ApiError> {
    hosted.objects(&resource(), "kube-system").merge("k0s", patch).await
}

fn resource() -> ApiResource {
    builtin::resource("k0s.k0sproject.io", "v1beta1", "ClusterConfig", "clusterconfigs")
}

fn patch(live: &Value, spec: &Value) -> Option<Value> {
    let is_own = |text: &&str| {
        text.len() <= LARGEST_RECORD && !footprint::exceeds(text.as_bytes(), LARGEST_RECORD_TREE)
    };
    let sent = live["metadata"]["annotations"][LAST_APPLIED_SPEC_ANNOTATION].as_str().filter(is_own);
    let sent: Value = serde_json::from_str(sent.unwrap_or("{}")).unwrap_or_default();
    let metadata = json!({"annotations": {LAST_APPLIED_SPEC_ANNOTATION: spec.to_string()}});
    (sent != *spec).then(|| json!({"metadata": metadata, "spec": with_removals(&sent, spec, &live["spec"])}))
}

/// `wanted`, with a null for each value that only `sent` has. What k0s or the tenant put beside those stays.
fn with_removals(sent: &Value, wanted: &Value, live: &Value) -> Value {
    let Some(sent) = sent.as_object() else { return wanted.clone() };
    let mut fields = match wanted {
        Value::Object(fields) => fields.clone(),
        Value::Null => Map::new(),
        _ => return wanted.clone(),
    };
    fields
        .extend(sent.iter().map(|(key, sent)| (key.clone(), with_removals(sent, &wanted[key], &live[key]))));
    let is_removed = |key: &String| fields.get(key).is_some_and(Value::is_null);
    let is_emptied = live.as_object().is_none_or(|live| live.keys().all(is_removed));
    // The CRD takes an image only with both its name and its version, one of which k0s may have filled in.
    let is_image = live["image"].is_string();
    if wanted.is_null() && (is_emptied || is_image) { Value::Null } else { Value::Object(fields) }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn dropped_keys_are_removed_and_k0ss_own_stay() {
        let mut live = json!({"spec": {"network": {"podCIDR": "10.244.0.0/16"}}});
        let first =
            json!({"network": {"provider": "calico"}, "telemetry": {"enabled": false}, "list": [1, 2]});
        for spec in [first, json!({"telemetry": {"enabled": true}, "list": [2]})] {
            let change = patch(&live, &spec).unwrap();
            json_patch::merge(&mut live, &change);
            assert_eq!(patch(&live, &spec), None);
        }
        let expected =
            json!({"network": {"podCIDR": "10.244.0.0/16"}, "telemetry": {"enabled": true}, "list": [2]});
        assert_eq!(live["spec"], expected);
    }

    #[test]
    fn a_dropped_image_goes_whole_with_the_half_that_k0s_filled_in() {
        let mut live =
            json!({"spec": {"images": {"coredns": {"version": "1"}, "default_pull_policy": "Never"}}});
        for spec in [json!({"images": {"coredns": {"image": "dns"}}}), json!({})] {
            let change = patch(&live, &spec).unwrap();
            json_patch::merge(&mut live, &change);
        }
        assert_eq!(live["spec"], json!({"images": {"default_pull_policy": "Never"}}));
    }

    fn any_spec() -> impl Strategy<Value = Value> {
        let object = |values| btree_map("[abc]", values, 0..3).prop_map(|fields| json!(fields));
        let leaf = prop_oneof![Just(json!(1)), Just(json!("text")), Just(json!([2]))];
        object(leaf.prop_recursive(3, 12, 3, object).boxed())
    }

    proptest! {
        #![proptest_config(crate::k8s::fixtures::seeded(256))]

        /// No history leaves anything behind, not even an empty object.
        #[test]
        fn the_hosted_spec_depends_only_on_the_last_edit(history in vec(any_spec(), 1..6)) {
            let mut live = json!({"spec": {}});
            for spec in &history {
                if let Some(change) = patch(&live, spec) {
                    json_patch::merge(&mut live, &change);
                }
                prop_assert_eq!(&live["spec"], spec);
            }
        }
    }

    #[test]
    fn the_spec_that_releases_stored_is_read() {
        let annotations = json!({"trefoil.dev/last-applied-spec": r#"{"network":{"provider":"calico"}}"#});
        let spec = json!({"network": {"provider": "calico"}});
        let live = json!({"metadata": {"annotations": annotations}, "spec": spec});
        assert_eq!(patch(&live, &spec), None);
        assert_eq!(patch(&live, &json!({})).unwrap()["spec"], json!({"network": null}));
    }
}

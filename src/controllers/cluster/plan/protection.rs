//! Passes a Cluster's deletion protection on to what its data cannot do without.

use super::action::{Action, Cached, Plan};
use crate::controllers::cluster::observe::Observed;
use crate::crd::keys::{PROTECTION_INHERITED_ANNOTATION, PROTECTION_LABEL};
use crate::k8s::patch::{ANNOTATIONS, LABELS};
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::write::Write;

/// In place of `"true"` in the annotation: the Cluster was deleted while it was protected, so the label outlasts it.
const OUTLASTING: &str = "outlasting";

pub fn is_labelled(object: &Object) -> bool {
    object.label(PROTECTION_LABEL) == Some("true")
}

/// Whether a claim or CA stays when its Cluster goes, whatever the spec says.
pub fn outlasts_cluster(keeper: &Object) -> bool {
    is_labelled(keeper) && keeper.annotation(PROTECTION_INHERITED_ANNOTATION) != Some("true")
}

pub fn sync(seen: &Observed) -> Plan {
    let cluster = &seen.cluster;
    let claims =
        seen.etcd.claims.iter().chain(&seen.control_plane.claims).map(|claim| (Cached::Claim, &**claim));
    let keepers = claims.chain(seen.generated_authorities.iter().map(|secret| (Cached::Secret, &**secret)));
    let write = |(kind, keeper): (Cached, &Object)| {
        let edit = |patch| match (is_labelled(cluster), cluster.is_deleting()) {
            (true, false) => protect(patch, keeper, "true"),
            (true, true) => protect(patch, keeper, OUTLASTING),
            (false, true) if outlasts_cluster(keeper) => patch,
            (false, _) => release(patch, keeper),
        };
        Some(Action::Write(kind, Write::patch(keeper, edit)?))
    };
    Plan::required(keepers.filter(|(_, keeper)| !keeper.is_deleting()).filter_map(write))
}

fn protect(mut patch: JsonPatch, keeper: &Object, mark: &str) -> JsonPatch {
    if !is_labelled(keeper) {
        patch = patch.set_entry(LABELS, PROTECTION_LABEL, Some("true"));
    } else if keeper.annotation(PROTECTION_INHERITED_ANNOTATION).is_none() {
        return patch;
    }
    patch.annotate(keeper, PROTECTION_INHERITED_ANNOTATION, mark)
}

/// A label that a person put there stays.
pub fn release(mut patch: JsonPatch, keeper: &Object) -> JsonPatch {
    if keeper.annotation(PROTECTION_INHERITED_ANNOTATION).is_none() {
        return patch;
    }
    if keeper.label(PROTECTION_LABEL).is_some() {
        patch = patch.set_entry(LABELS, PROTECTION_LABEL, None);
    }
    patch.set_entry(ANNOTATIONS, PROTECTION_INHERITED_ANNOTATION, None)
}

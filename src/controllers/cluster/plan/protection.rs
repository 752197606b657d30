//! Passes a Cluster's deletion protection on to what its data cannot do without.

use super::action::{Action, Cached, Plan};
use crate::controllers::cluster::observe::Observed;
use crate::crd::keys::{PROTECTION_INHERITED_ANNOTATION, PROTECTION_LABEL};
use crate::k8s::patch::{ANNOTATIONS, LABELS};
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::write::Write;

pub fn sync(seen: &Observed) -> Plan {
    let is_protected = seen.cluster.label(PROTECTION_LABEL) == Some("true") && !seen.cluster.is_deleting();
    let claims =
        seen.etcd.claims.iter().chain(&seen.control_plane.claims).map(|claim| (Cached::Claim, &**claim));
    let keepers = claims.chain(seen.generated_authorities.iter().map(|secret| (Cached::Secret, &**secret)));
    let write = |(kind, keeper): (Cached, &Object)| {
        let edit = |patch| if is_protected { protect(patch, keeper) } else { release(patch, keeper) };
        Some(Action::Write(kind, Write::patch(keeper, edit)?))
    };
    Plan::required(keepers.filter(|(_, keeper)| !keeper.is_deleting()).filter_map(write))
}

fn protect(patch: JsonPatch, keeper: &Object) -> JsonPatch {
    if keeper.label(PROTECTION_LABEL) == Some("true") {
        return patch;
    }
    patch.set_entry(LABELS, PROTECTION_LABEL, Some("true")).annotate(
        keeper,
        PROTECTION_INHERITED_ANNOTATION,
        "true",
    )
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

//! Passes a Cluster's deletion protection on to what its data cannot do without.

use super::state::Data;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::crd::keys::{BLOCK_MOVE_ANNOTATION, PROTECTION_INHERITED_ANNOTATION, PROTECTION_LABEL};
use crate::hosted::clusters::owning_control_plane;
use crate::k8s::patch::{ANNOTATIONS, LABELS};
use crate::k8s::{JsonPatch, Object};

/// In place of `"true"` in the annotation: the Cluster was deleted while it was protected, so the label outlasts it.
const OUTLASTING: &str = "outlasting";

pub fn is_labelled(object: &Object) -> bool {
    object.label(PROTECTION_LABEL) == Some("true")
}

/// Whether a claim or CA stays when its Cluster goes, whatever the spec says.
pub fn outlasts_cluster(object: &Object) -> bool {
    is_labelled(object) && object.annotation(PROTECTION_INHERITED_ANNOTATION) != Some("true")
}

pub fn sync(seen: &Observed) -> Plan {
    let cluster = &seen.cluster;
    let claims = seen.claims().map(|claim| (Cached::Claim, &**claim));
    let objects = claims.chain(seen.generated_authorities.iter().map(|secret| (Cached::Secret, &**secret)));
    let write = |(kind, object): (Cached, &Object)| {
        let edit = |patch| match (is_labelled(cluster), cluster.is_deleting()) {
            (true, false) => protect(patch, object, "true"),
            (true, true) => protect(patch, object, OUTLASTING),
            (false, true) if outlasts_cluster(object) => patch,
            (false, _) => release(patch, object),
        };
        Action::patch(kind, object, edit)
    };
    Plan::required(objects.filter(|(_, object)| !object.is_deleting()).filter_map(write))
}

/// `clusterctl move` copies no claims, and deletes what it has copied. It waits while an object has this annotation.
pub fn block_move(seen: &Observed, data: &Data) -> Plan {
    const CAUSE: &str = "the data would stay behind, so move this Cluster by a backup and restoreFrom";
    let cluster = &seen.cluster;
    let must_stay = owning_control_plane(cluster).is_some() && !data.is_in_external_database();
    let patch = JsonPatch::if_any(cluster, |patch| match cluster.annotation(BLOCK_MOVE_ANNOTATION) {
        None if must_stay => patch.annotate(cluster, BLOCK_MOVE_ANNOTATION, CAUSE),
        Some(CAUSE) if !must_stay => patch.set_entry(ANNOTATIONS, BLOCK_MOVE_ANNOTATION, None),
        _ => patch,
    });
    Plan::required(patch.map(Action::PatchCluster))
}

fn protect(mut patch: JsonPatch, object: &Object, mark: &str) -> JsonPatch {
    if !is_labelled(object) {
        patch = patch.set_entry(LABELS, PROTECTION_LABEL, Some("true"));
    } else if object.annotation(PROTECTION_INHERITED_ANNOTATION).is_none() {
        return patch;
    }
    patch.annotate(object, PROTECTION_INHERITED_ANNOTATION, mark)
}

/// A label that a person put there stays.
fn release(mut patch: JsonPatch, object: &Object) -> JsonPatch {
    if object.annotation(PROTECTION_INHERITED_ANNOTATION).is_none() {
        return patch;
    }
    if object.label(PROTECTION_LABEL).is_some() {
        patch = patch.set_entry(LABELS, PROTECTION_LABEL, None);
    }
    patch.set_entry(ANNOTATIONS, PROTECTION_INHERITED_ANNOTATION, None)
}

/// Deletes a claim of etcd, after taking off the protection that it has from its Cluster.
pub fn delete_claim(seen: &Observed, name: &str, uid: &str) -> Vec<Action> {
    let cached = seen.etcd.claims.iter().find(|claim| claim.uid() == uid);
    let write = cached.and_then(|claim| Action::patch(Cached::Claim, claim, |patch| release(patch, claim)));
    let deletion = Action::Delete { kind: Cached::Claim, name: name.to_owned(), uid: uid.to_owned() };
    write.into_iter().chain([deletion]).collect()
}

/// The same for a Secret that the data no longer needs.
pub fn delete_secret(secret: &Object) -> Vec<Action> {
    let write = Action::patch(Cached::Secret, secret, |patch| release(patch, secret));
    write.into_iter().chain([Action::delete_secret(secret)]).collect()
}

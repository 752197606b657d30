//! Decides the one write, if any, that makes a live child what it should be.

#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::child::Child;
use crate::crd::keys::{INPUTS_ANNOTATION, RESTARTED_AT_ANNOTATION, SPEC_ANNOTATION};
use crate::k8s::hash::hash;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::hashes::{self, RecordedHashes, SyncState};
use crate::runtime::child::metadata::Metadata;

/// Fields of a StatefulSet that change on their own, without touching its pods.
const ADJUSTABLE: [&str; 2] = ["replicas", "persistentVolumeClaimRetentionPolicy"];
/// Fields of a StatefulSet that cannot be changed.
const IMMUTABLE: [&str; 4] = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
/// Fields of a Service that the API server or a load balancer's controller fills in.
const ASSIGNED: [&str; 4] = ["clusterIP", "clusterIPs", "loadBalancerIP", "loadBalancerClass"];

#[derive(Debug, PartialEq)]
pub enum Update {
    Nothing,
    Metadata(JsonPatch),
    /// Changes a StatefulSet's replicas or what becomes of its claims, and restarts nothing.
    Adjustment(JsonPatch),
    /// Replaces the child's content.
    Rewrite(JsonPatch),
}

fn metadata(child: &Child, owner: &OwnerReference) -> Metadata {
    let mut metadata = Metadata::deserialize(&child.object["metadata"]).unwrap_or_default();
    metadata.owner = Some(owner.clone());
    metadata.annotate(INPUTS_ANNOTATION, hash(&child.inputs));
    metadata
}

/// The object to create for a child that does not exist.
pub fn creation(child: &Child, owner: &OwnerReference) -> Value {
    let mut metadata = metadata(child, owner);
    metadata.annotate(SPEC_ANNOTATION, hash_before_write(child, 0));
    let mut object = child.object.clone();
    json_patch::merge(&mut object["metadata"], &json!(metadata.of_new(&child.name)));
    object
}

pub fn update(child: &Child, live: &Object, owner: &OwnerReference) -> Update {
    let (field, mut metadata) = (child.kind.body_field(), metadata(child, owner));
    let (wanted, present) = (&child.object[field], live.field(field));
    let guard = || JsonPatch::guarded(live.resource_version());
    let content = content_hash(child.kind, present.clone());
    let is_stale = match RecordedHashes::read(live, &content).sync_state(&hash(&child.inputs)) {
        SyncState::Outdated | SyncState::Drifted => true,
        // Rewriting any other kind restarts nothing, so only these are adopted as they stand.
        SyncState::Unrecorded => !matches!(child.kind, ChildKind::StatefulSet | ChildKind::ConfigMap),
        SyncState::AwaitingHash | SyncState::Current => false,
    };
    if is_stale || child.force {
        metadata.annotate(SPEC_ANNOTATION, hash_before_write(child, live.generation()));
        let patch = metadata.apply(guard(), live);
        return Update::Rewrite(
            patch.set(&format!("/{field}"), successor(child.kind, wanted.clone(), &present)),
        );
    }
    metadata.annotate(SPEC_ANNOTATION, content);
    let patch = JsonPatch::if_any(live, |patch| metadata.apply(patch, live));
    let differs = |name: &&str| !wanted[name].is_null() && wanted[name] != present[name];
    let adjusted: Vec<_> = ADJUSTABLE.into_iter().filter(differs).collect();
    if child.kind != ChildKind::StatefulSet || adjusted.is_empty() {
        return patch.map_or(Update::Nothing, Update::Metadata);
    }
    let adjust = |patch: JsonPatch, name| patch.set(&format!("/spec/{name}"), wanted[name].clone());
    Update::Adjustment(adjusted.into_iter().fold(patch.unwrap_or_else(guard), adjust))
}

/// The hash by which drift in a child's `spec` or `data` is found.
pub fn content_hash(kind: ChildKind, mut body: Value) -> String {
    if let (ChildKind::StatefulSet, Some(fields)) = (kind, body.as_object_mut()) {
        fields.retain(|name, _| !ADJUSTABLE.contains(&name.as_str()));
    }
    hash(&body)
}

/// The server stores a ConfigMap as it is sent, but fills in the defaults of any other kind.
fn hash_before_write(child: &Child, generation: i64) -> String {
    match child.kind {
        ChildKind::ConfigMap => content_hash(child.kind, child.object["data"].clone()),
        _ => hashes::awaiting_hash(generation),
    }
}

/// `wanted`, with what must be carried over from the `present` content.
fn successor(kind: ChildKind, mut wanted: Value, present: &Value) -> Value {
    match kind {
        ChildKind::StatefulSet => {
            for name in IMMUTABLE {
                wanted[name] = present[name].clone();
            }
            if let Some(time) = present["template"]["metadata"]["annotations"].get(RESTARTED_AT_ANNOTATION) {
                wanted["template"]["metadata"]["annotations"][RESTARTED_AT_ANNOTATION] = time.clone();
            }
        }
        ChildKind::Service => {
            for name in ASSIGNED {
                if wanted[name].is_null() && !present[name].is_null() {
                    wanted[name] = present[name].clone();
                }
            }
        }
        _ => {}
    }
    wanted
}

/// Whether a child exists and was written from other inputs.
pub fn is_outdated(child: &Child, seen: &Observed) -> bool {
    let recorded = seen.child(child.kind, &child.name).and_then(|live| live.annotation(INPUTS_ANNOTATION));
    recorded.is_some_and(|recorded| recorded != hash(&child.inputs))
}

/// Whether applying `child` would write its content, and not just its metadata or replicas.
pub fn would_rewrite(child: &Child, seen: &Observed) -> bool {
    seen.child(child.kind, &child.name)
        .is_none_or(|live| matches!(update(child, live, &seen.owner), Update::Rewrite(_)))
}

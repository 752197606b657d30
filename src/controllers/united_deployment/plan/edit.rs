//! Turns a rendering into what is written, keeping what others may add to a workload.

use super::claims;
use super::{SubsetPlan, WorkloadChange};
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::config::overrides::{ABOVE_ALL_PODS, Overrides};
use crate::controllers::united_deployment::config::workload::{Body, WorkloadKind};
use crate::controllers::united_deployment::error::Error;
use crate::crd::keys::{INPUTS_ANNOTATION, MANAGED_KEYS_ANNOTATION, REVISION_LABEL, SPEC_ANNOTATION};
use crate::k8s::{JsonPatch, Object, json, restart};
use crate::runtime::child::hashes::{SyncState, awaiting_hash};
use crate::runtime::child::metadata::set_metadata;

/// The workload that meets the subset's need. `object` is the live one, which is empty for a new workload.
pub fn rewritten(
    planned: &SubsetPlan,
    config: &Config,
    revision: &str,
    object: &Object,
) -> Result<Body, Error> {
    let (mut wanted, mut live) = (planned.render(config)?.body, Body::of(object));
    Overrides::lift(&mut live);
    let mut overrides = planned.overrides();
    let live_pods = json::take(&mut live.spec, "", "template").unwrap_or_default();
    if matches!(planned.change, WorkloadChange::Amend) {
        *json::slot(&mut wanted.spec, "template") = live_pods;
    } else {
        restart::keep_marks(&live_pods, json::slot(&mut wanted.spec, "template"));
    }
    if !matches!(planned.change, WorkloadChange::Amend | WorkloadChange::Nothing) {
        overrides.brake = overrides.brake.and(Some(ABOVE_ALL_PODS));
    }
    if config.kind == WorkloadKind::StatefulSet {
        claims::keep_template_sizes(&live.spec, &mut wanted.spec);
    }
    wanted.labels.insert(REVISION_LABEL.to_owned(), revision.to_owned());
    let managed = wanted.key_list();

    live.take_managed();
    live.labels.extend(wanted.labels);
    live.annotations.extend(wanted.annotations);
    live.annotations.extend([
        (MANAGED_KEYS_ANNOTATION.to_owned(), managed),
        (INPUTS_ANNOTATION.to_owned(), planned.inputs.clone()),
        (SPEC_ANNOTATION.to_owned(), awaiting_hash(object.generation())),
    ]);
    live.spec = wanted.spec;
    live.resize(config.kind, planned.share, planned.partition);
    overrides.apply(config.kind, &mut live);
    Ok(live)
}

/// The live workload with the subset's size and overrides, and this partition.
pub fn resized(planned: &SubsetPlan, kind: WorkloadKind, partition: i32, mut live: Body) -> Body {
    Overrides::lift(&mut live);
    live.resize(kind, planned.share, partition);
    planned.overrides().apply(kind, &mut live);
    live.annotations
        .extend(pending_spec_hash(planned).map(|content| (SPEC_ANNOTATION.to_owned(), content.to_owned())));
    live
}

/// The content hash that any write short of a rewrite must add, since it moves the generation.
pub fn pending_spec_hash<'a>(planned: &'a SubsetPlan) -> Option<&'a str> {
    let hashes = &planned.child.as_ref()?.hashes;
    (hashes.sync_state == SyncState::AwaitingHash).then_some(&hashes.content)
}

/// The keys that Trefoil would have written for this rendering.
pub fn claimed_keys(mut rendered: Body) -> String {
    rendered.labels.insert(REVISION_LABEL.to_owned(), String::new());
    rendered.key_list()
}

/// The guarded patch that takes `object` to `wanted`.
///
/// The spec is replaced whole, so that a field which is no longer wanted goes whoever wrote it.
pub fn patch(object: &Object, wanted: Body) -> JsonPatch {
    let patch = set_metadata(
        JsonPatch::guarded(object.resource_version()),
        object,
        &wanted.labels,
        &wanted.annotations,
    );
    if wanted.spec == object.field("spec") { patch } else { patch.set("/spec", wanted.spec) }
}

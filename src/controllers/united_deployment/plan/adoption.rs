//! Judges a workload that Trefoil did not write, so that one which is up to date keeps its pods.

use serde_json::Value;

use super::edit::claimed_keys;
use crate::controllers::united_deployment::config::workload::Body;
use crate::controllers::united_deployment::config::{Config, normalize, patch_of, pod_half};
use crate::controllers::united_deployment::resources::{AdoptedPods, Defaults, Rendered};
use crate::crd::keys::{
    ADOPTED_ANNOTATION, INPUTS_ANNOTATION, MANAGED_KEYS_ANNOTATION, REVISION_LABEL, SPEC_ANNOTATION,
    SUBSET_PATCH_ANNOTATION,
};
use crate::crd::united_deployment::Subset;
use crate::k8s::{json, restart};

/// Annotates `live` as adopted, and with what it is up to date for. Its labels and spec stay as they are.
///
/// `revisions` are the names of the ControllerRevisions that mean the same as the template.
pub fn adopt(config: &Config, subset: &Subset, revisions: &[&str], mut live: Body) -> Body {
    live.annotations.entry(ADOPTED_ANNOTATION.to_owned()).or_insert_with(|| "true".to_owned());
    let Ok(rendered) = config.render_with(subset, Defaults::Kruise) else { return live };
    let is_current = is_current_for_kruise(subset, revisions, &rendered, &live);
    let Some(normalized_hash) =
        hash_of_same_pods(config, subset, &live).or(is_current.then_some(rendered.normalized_hash))
    else {
        return live;
    };
    let revision =
        json::get(&live.spec, "template.metadata.labels")[REVISION_LABEL].as_str().unwrap_or_default();
    let adopted = AdoptedPods { normalized_hash, revision: revision.to_owned() };
    let inputs = config.inputs(subset, None);
    // Without the revision, only the pods are known to be right.
    let inputs = if is_current { inputs } else { format!("unknown.{}", pod_half(&inputs)) };
    live.annotations.extend([
        (ADOPTED_ANNOTATION.to_owned(), adopted.to_string()),
        (MANAGED_KEYS_ANNOTATION.to_owned(), claimed_keys(rendered.body)),
        (INPUTS_ANNOTATION.to_owned(), inputs),
    ]);
    live.annotations.insert(SPEC_ANNOTATION.to_owned(), live.clone().content_hash());
    live
}

/// Kruise's own test, which holds even for a workload that a webhook or a person has changed since.
fn is_current_for_kruise(subset: &Subset, revisions: &[&str], rendered: &Rendered, live: &Body) -> bool {
    let patch =
        live.annotations.get(SUBSET_PATCH_ANNOTATION).and_then(|text| serde_json::from_str(text).ok());
    live.labels.get(REVISION_LABEL).is_some_and(|revision| revisions.contains(&revision.as_str()))
        && patch_of(patch.as_ref()) == patch_of(subset.patch.as_ref())
        // Kruise has no workloadPatch, and lets no placement change.
        && patch_of(subset.workload_patch.as_ref()).is_null()
        && rendered.is_placed_like(&live.spec["template"])
}

/// What the subset means to Trefoil, if Kruise would make the live pod template of it.
///
/// This needs no revision, which a backup may have left out.
fn hash_of_same_pods(config: &Config, subset: &Subset, live: &Body) -> Option<String> {
    let ignoring_restarts = |body: &Body| {
        let mut pods: Value = body.spec["template"].clone();
        restart::remove_marks(&mut pods);
        normalize::of_pods(&pods, config.kind)
    };
    let live = ignoring_restarts(live);
    let mut as_kruise_reads_it = subset.clone();
    as_kruise_reads_it.node_selector_term.match_fields.clear();
    let defaults = [Defaults::Kubernetes, Defaults::Kruise].into_iter().find(|defaults| {
        let rendered = config.render_with(&as_kruise_reads_it, *defaults);
        rendered.is_ok_and(|rendered| ignoring_restarts(&rendered.body) == live)
    })?;
    config.render_with(subset, defaults).ok().map(|rendered| rendered.normalized_hash)
}

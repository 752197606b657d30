//! Grows claims in place, which restarts no pod. A StatefulSet's claim templates cannot follow, so a claim that is
//! made later starts small and is grown in its turn.

use serde_json::Value;

use super::subset::{SubsetPlan, WorkloadChange};
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::config::workload::CLAIM_SIZE_PATH;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::ClaimSummary;
use crate::k8s::json;
use crate::k8s::quantity::size_bytes;
use crate::k8s::stateful_set::split_ordinal;

/// Each claim that is too small, with its size. A claim cannot shrink again, so it waits for its subset's turn.
pub fn outgrown<'a>(config: &Config<'a>, planned: &'a SubsetPlan<'a>) -> Vec<(&'a ClaimSummary, &'a Value)> {
    let is_current = planned.change == WorkloadChange::Nothing && !planned.subset.hold && !planned.is_frozen;
    let child = match &planned.child {
        Some(child) if is_current && !planned.claims.is_empty() => child,
        _ => return Vec::new(),
    };
    let of_template = |(template, size): (&str, &'a Value)| {
        let stem = format!("{template}-{}", child.name);
        let is_outgrown = move |claim: &ClaimSummary| {
            split_ordinal(&claim.name).is_some_and(|(own_stem, _)| own_stem == stem)
                && claim.terminating_volume.is_none()
                && Some(claim.requested_bytes) < size_bytes(size)
        };
        planned.claims.those(is_outgrown).map(move |claim| (&**claim, size))
    };
    config.claim_sizes(planned.subset).flat_map(of_template).collect()
}

/// What a driver says of a claim that the server let grow.
pub fn resize_failure(planned: &SubsetPlan) -> Option<Error> {
    planned.claims.those(|claim| claim.resize_error.is_some()).find_map(|claim| {
        Some(Error::ResizeFailed {
            claim: claim.name.to_string(),
            cause: claim.resize_error.as_deref()?.into(),
        })
    })
}

/// Puts the `live` spec's sizes into the claim templates of its successor, where that asks for more.
pub fn keep_template_sizes(live: &Value, wanted: &mut Value) {
    let templates =
        wanted.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten();
    for (template, present) in templates.zip(json::items(live, "volumeClaimTemplates")) {
        let present = json::get(present, CLAIM_SIZE_PATH);
        if size_bytes(present)
            .is_some_and(|bytes| Some(bytes) < size_bytes(json::get(template, CLAIM_SIZE_PATH)))
        {
            json::slot(template, CLAIM_SIZE_PATH).clone_from(present);
        }
    }
}

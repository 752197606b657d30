//! Decides when to place a restore's order, and when to take it away.

use super::config::Config;
use super::observe::Observed;
use crate::backup::records::Order;
use crate::crd::keys::RESTORE_FINALIZER;
use crate::hosted::record::Record;
use crate::k8s::JsonPatch;

pub enum Action {
    PatchRestore(JsonPatch),
    PatchCluster(JsonPatch),
    RemoveFinalizer,
}

/// In order. The first error ends them.
pub fn plan(config: &Config, seen: &Observed) -> Vec<Action> {
    let restore = &seen.restore;
    let Some(cluster) = &seen.cluster else { return vec![Action::RemoveFinalizer] };
    let has_turn = seen.order.as_ref().is_some_and(|order| order.id == config.order.id);
    let withdrawal =
        JsonPatch::if_any(cluster, |patch| Order::erase(patch, cluster)).map(Action::PatchCluster);
    let mut actions = Vec::new();
    if seen.is_over || restore.is_deleting() && seen.report.is_none() {
        if has_turn {
            actions.extend(withdrawal);
        }
        actions.push(Action::RemoveFinalizer);
    } else if seen.is_order_abandoned {
        actions.extend(withdrawal);
    } else if seen.report.is_some() || !seen.is_paused && (seen.order.is_none() || has_turn) {
        // The finalizer keeps a deleted restore until the earlier data is back. It and the order are written again
        // if `kubectl replace` takes them away.
        if !restore.is_deleting() {
            let finalizer =
                JsonPatch::if_any(restore, |patch| patch.add_finalizer(restore, RESTORE_FINALIZER));
            actions.extend(finalizer.map(Action::PatchRestore));
        }
        if seen.order.is_none() {
            let order = JsonPatch::if_any(cluster, |patch| config.order.store(patch, cluster));
            actions.extend(order.map(Action::PatchCluster));
        }
    }
    actions
}

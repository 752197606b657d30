//! Decides when to place a restore's order, and when to take it away.

use super::config::Config;
use super::observe::Observed;
use crate::backup::records::{Order, Record};
use crate::crd::keys::RESTORE_FINALIZER;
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
    let actions = match &seen.record {
        // The next restore overwrites the Cluster's record as soon as it has its turn.
        Some(record) if record.phase.is_over() => vec![
            JsonPatch::if_any(restore, |patch| record.store(patch, restore)).map(Action::PatchRestore),
            withdrawal.filter(|_| has_turn),
            Some(Action::RemoveFinalizer),
        ],
        // It stays while the earlier data is being put back, so that its deletion can be waited for.
        record if restore.is_deleting() => {
            vec![withdrawal.filter(|_| has_turn), record.is_none().then_some(Action::RemoveFinalizer)]
        }
        _ if seen.is_order_abandoned => vec![withdrawal],
        _ if seen.order.is_some() || seen.is_busy || seen.is_paused => Vec::new(),
        _ => vec![
            JsonPatch::if_any(restore, |patch| patch.add_finalizer(restore, RESTORE_FINALIZER))
                .map(Action::PatchRestore),
            JsonPatch::if_any(cluster, |patch| config.order.store(patch, cluster)).map(Action::PatchCluster),
        ],
    };
    actions.into_iter().flatten().collect()
}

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
    let actions = if seen.is_over || restore.is_deleting() && seen.report.is_none() {
        vec![withdrawal.filter(|_| has_turn), Some(Action::RemoveFinalizer)]
    } else if seen.is_order_abandoned {
        vec![withdrawal]
    } else if seen.report.is_none() && (seen.is_paused || seen.order.is_some() && !has_turn) {
        Vec::new()
    } else {
        // It stays while the earlier data is being put back, so that its deletion can be waited for. Both are
        // written again if `kubectl replace` takes them away.
        let finalizer = JsonPatch::if_any(restore, |patch| patch.add_finalizer(restore, RESTORE_FINALIZER));
        let order = JsonPatch::if_any(cluster, |patch| config.order.store(patch, cluster));
        vec![
            finalizer.filter(|_| !restore.is_deleting()).map(Action::PatchRestore),
            order.filter(|_| seen.order.is_none()).map(Action::PatchCluster),
        ]
    };
    actions.into_iter().flatten().collect()
}

//! Make before break: a subset gives up an available pod only while enough others are available.

use std::collections::BTreeMap;

use super::allocation::sum;
use super::sizing::Sizing;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary};
use crate::crd::united_deployment::{Share, Spec, Status};

/// Sets how many pods each subset keeps beyond its share.
pub fn keep_available_pods(
    spec: &Spec,
    states: &[SubsetState],
    sizings: &mut [Sizing],
    retiring: &[LiveWorkload],
    total: i32,
    previous: &Status,
) {
    if states.iter().zip(&*sizings).all(|(state, sizing)| state.size() <= sizing.share) {
        return;
    }
    let due = sum(sizings.iter().map(|sizing| sizing.share)).min(total.into());
    let certain = states.iter().filter(|state| state.is_observed() || !is_updating(state));
    let available = sum(certain
        .map(|state| available_at(state, state.size()))
        .chain(retiring.iter().map(|child| child.available_pods().min(child.layout.size))));
    let mut spare = (available - due + budget(spec, states, due)).max(0);
    let mut moving = moving_pods(states, sizings, previous);
    let mut donors: Vec<_> =
        states.iter().zip(sizings).rev().filter(|(state, sizing)| state.size() > sizing.share).collect();
    donors.sort_by_key(|(state, _)| !state.subset.drain);
    for (state, sizing) in donors {
        let loss = |size| i64::from(available_at(state, state.size()) - available_at(state, size));
        // Until its status has caught up, it is unknown which of its pods the last step took.
        let is_unknown = !state.is_observed() && available_at(state, state.size()) > 0;
        let size = least(sizing.share, state.size(), |size| !is_unknown && loss(size) <= spare);
        sizing.kept = (size - sizing.share).min(moving.try_into().unwrap_or(i32::MAX));
        moving -= i64::from(sizing.kept);
        spare = (spare - loss(sizing.share + sizing.kept)).max(0);
    }
}

/// How many pods fewer than `due` may be available.
fn budget(spec: &Spec, states: &[SubsetState], due: i64) -> i64 {
    // Under a full quota no replacement can start until a pod has gone.
    let is_over_quota =
        |child: &LiveWorkload| child.status.replicas < child.layout.size && child.status.is_over_quota();
    allowance(spec, due).max(states.iter().filter_map(|state| state.child.as_ref()).any(is_over_quota).into())
}

/// The spec's `rebalance.maxUnavailable`, of `due` pods.
pub fn allowance(spec: &Spec, due: i64) -> i64 {
    match spec.topology.rebalance.max_unavailable.unwrap_or(Share::Count(0)) {
        Share::Count(pods) => pods.into(),
        Share::Percent(percent) => due * i64::from(percent) / 100,
    }
}

/// The most pods that can be on their way to another subset: those that were kept, and those by which shares have
/// grown. Any further surplus comes from a lower total, which applies at once.
fn moving_pods(states: &[SubsetState], sizings: &[Sizing], previous: &Status) -> i64 {
    let shares: BTreeMap<_, _> =
        previous.subset_statuses.iter().map(|status| (&status.name, status.replicas.max(0))).collect();
    sum(states.iter().zip(sizings).flat_map(|(state, sizing)| {
        let before = shares.get(&state.subset.name).copied().unwrap_or(0);
        [state.size(), sizing.share].map(|pods| (pods - before).max(0))
    }))
}

/// How many available pods a subset is sure to have left at `size`.
fn available_at(state: &SubsetState, size: i32) -> i32 {
    let available = state.available_pods();
    let staying = state.ordinals().map_or(size, |pods| pods.count(PodSummary::is_ready, size));
    // During a rollout, the pods that go need not be the unready ones.
    let sure =
        if is_updating(state) { available.min(state.size()) - (state.size() - size) } else { available };
    sure.min(staying).max(0)
}

fn is_updating(state: &SubsetState) -> bool {
    state.child.as_ref().is_some_and(|child| {
        !child.layout.is_on_delete && child.status.updated < child.status.replicas - child.layout.partition
    })
}

/// The least number from `low` for which `holds`, or else `high`. What holds for one holds for all above it.
fn least(mut low: i32, mut high: i32, holds: impl Fn(i32) -> bool) -> i32 {
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    high
}

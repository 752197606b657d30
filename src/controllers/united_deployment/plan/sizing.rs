//! Gives each subset its share, from the spec and from what the subsets have shown that they can run.

use std::collections::BTreeMap;

use super::allocation::{self, Mismatch, Occupancy};
use super::ledger::Ledger;
use super::schedulability::{self, Clock, Schedulability, count};
use super::standstill;
use crate::controllers::united_deployment::config::{Config, Headroom};
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary};
use crate::controllers::united_deployment::resources::companion::Bounds;
use crate::crd::united_deployment::Status;

#[derive(Default)]
pub struct Sizing {
    pub schedulability: Schedulability,
    pub share: i32,
    /// The pods that it keeps beyond its share until their replacements are available.
    pub kept: i32,
    pub headroom: Option<Headroom>,
    /// It is there under the sizing `PerSubset`.
    pub scaling: Option<Scaling>,
}

/// What Trefoil asks of a subset's scaler.
#[derive(Debug, Clone, Default)]
pub struct Scaling {
    pub bounds: Bounds,
    /// Whether the subset is to have no scaler for now.
    pub is_off: bool,
    /// Why a drain does not have the size that it needs here.
    pub fault: Option<Error>,
}

/// The pods that the workloads ask for now, without stand-ins. A subset that is changing kind counts once.
pub fn present_total(subsets: &[SubsetState], retiring: &[LiveWorkload]) -> i32 {
    let mut sizes = BTreeMap::new();
    for child in retiring {
        sizes.insert(&*child.subset, child.layout.size);
    }
    for state in subsets {
        if let Some(size) = state.child.as_ref().map(|child| child.layout.size).or(state.inherited_size) {
            let reserved = state.pods.count_of(|pod| pod.reserved == Some(true));
            sizes.insert(&state.subset.name, (size - reserved).max(0));
        }
    }
    sizes.into_values().fold(0, i32::saturating_add)
}

/// One entry per state. `clock` is there under the strategy `Adaptive`.
pub fn size(
    config: &Config,
    states: &[SubsetState],
    total: i32,
    previous: &Status,
    clock: Option<&Clock>,
    ledger: &mut Ledger,
) -> (Vec<Sizing>, Option<Mismatch>) {
    let judged = judge(config, states, previous, clock);
    let is_complete = states.iter().all(|state| state.child.is_some());
    let occupy = |(state, judged)| occupancy(state, judged, rank(state, previous, is_complete));
    let mut occupancies: Vec<_> = states.iter().zip(&judged).map(occupy).collect();
    pass_over_unused_sites(states, ledger, &mut occupancies);
    let mut allocation = allocation::allocate(config.spec, total, &occupancies);
    if clock.is_some_and(|clock| clock.move_back.is_some()) && allocation.mismatch.is_none() {
        for (((seen, state), judged), share) in
            occupancies.iter_mut().zip(states).zip(&judged).zip(allocation.replicas)
        {
            if judged.was_lately_full {
                (seen.ready, seen.unschedulable) = (share, true);
            } else if !state.is_on_trial && state.pods.unready().next().is_none() {
                seen.ready = state.anchored_pods();
            }
        }
        allocation = allocation::allocate(config.spec, total, &occupancies);
    }
    standstill::keep_claimed_pods(config.spec, states, &mut allocation);
    standstill::keep_scalers_sizes(config.spec, states, total, ledger, &mut allocation);
    note_unused_sites(states, &allocation.replicas, previous, ledger);
    let serving: Vec<_> =
        states.iter().zip(&judged).map(|(state, judged)| serving_pods(state, judged)).collect();
    let is_covered = allocation::sum(serving.iter().copied()) >= i64::from(total);
    let sizing =
        |(((state, judged), share), serving): (((&SubsetState, Schedulability), i32), i32)| match clock {
            Some(clock) if config.spec.reserves_pods() => {
                // A rolling update need not wait for pods that are not running, nor for reserved ones once their
                // stand-ins run.
                let pods =
                    share - if is_covered { serving } else { state.pods.count_of(PodSummary::is_ready) };
                let headroom = (judged.reserved > 0 && pods > 0).then_some(Headroom { pods, of: share });
                Sizing {
                    schedulability: schedulability::conclude(judged, share > state.size(), clock),
                    share,
                    headroom,
                    ..Sizing::default()
                }
            }
            _ => Sizing { schedulability: judged, share, ..Sizing::default() },
        };
    (
        states.iter().zip(judged).zip(allocation.replicas).zip(serving).map(sizing).collect(),
        allocation.mismatch,
    )
}

/// A site without nodes keeps its share, since pending pods are what brings a pool back from zero. One that has never
/// had a pod most likely came from a mislabelled node, and gets none while it has no nodes.
fn pass_over_unused_sites(states: &[SubsetState], ledger: &Ledger, occupancies: &mut [Occupancy]) {
    let is_unused = |state: &SubsetState| {
        state.subset.is_discovered()
            && state.subset.lacks_nodes()
            && ledger.unused.contains(&state.subset.name)
    };
    if states.iter().any(|state| !state.subset.drain && !is_unused(state)) {
        states.iter().zip(occupancies).for_each(|(state, seen)| seen.is_passed_over = is_unused(state));
    }
}

fn note_unused_sites(states: &[SubsetState], shares: &[i32], previous: &Status, ledger: &mut Ledger) {
    let empty =
        states.iter().zip(shares).filter(|(state, share)| **share == 0 && state.subset.is_discovered());
    let was_unused = |state: &&SubsetState| {
        let is_new = state.child.is_none() && !previous.subset_replicas.contains_key(&state.subset.name);
        is_new || ledger.unused.contains(&state.subset.name)
    };
    ledger.unused =
        empty.map(|(state, _)| state).filter(was_unused).map(|state| state.subset.name.clone()).collect();
}

fn judge(
    config: &Config,
    states: &[SubsetState],
    previous: &Status,
    clock: Option<&Clock>,
) -> Vec<Schedulability> {
    let statuses: BTreeMap<_, _> =
        previous.subset_statuses.iter().map(|status| (&status.name, status)).collect();
    let judge = |state: &SubsetState| {
        let (clock, last) = (clock?, statuses.get(&state.subset.name).copied());
        Some(if config.spec.reserves_pods() {
            let is_added = last.is_none() && state.child.is_none() && !statuses.is_empty();
            schedulability::with_reservations(state, last, is_added, clock)
        } else {
            schedulability::with_timeout(state, last, clock)
        })
    };
    states.iter().map(|state| judge(state).unwrap_or_default()).collect()
}

fn occupancy(state: &SubsetState, judged: &Schedulability, rank: i64) -> Occupancy {
    let (size, ready) = (state.size(), state.child.as_ref().map_or(0, |child| child.status.ready));
    // A pod that has a node keeps its place, ready or not. A StatefulSet keeps one only with all below it.
    let placed = match state.ordinals() {
        Some(pods) => pods.highest(|pod| pod.has_node, size).map_or(0, |(position, _)| position + 1),
        None => state.placed_pods(),
    };
    // A subset that has yet to prove a revision keeps its places while its pods are replaced.
    let placed =
        if state.is_on_trial && !judged.is_unschedulable && judged.reserved == 0 { size } else { placed };
    // A rolling update's surge is no claim to more pods.
    Occupancy {
        size,
        rank,
        ready: ready.max(placed).max(state.anchored_pods()).min(size),
        reserved: judged.reserved,
        unschedulable: judged.is_unschedulable,
        is_passed_over: false,
    }
}

/// Odd pods go to the subsets of the highest rank, which is twice their last share. The share stands in for the
/// workload's size, so that an interrupted reconcile, a deletion or a hand edit moves no pod.
fn rank(state: &SubsetState, previous: &Status, is_complete: bool) -> i64 {
    let size = if is_complete { state.size() } else { 0 };
    let last = i64::from(previous.subset_replicas.get(&state.subset.name).copied().unwrap_or(size));
    // A workload that is adopted larger than its last share must outrank its equals to keep that size, and a smaller
    // one must rank below them. So the difference counts three times, where twice would only tie.
    2 * last + state.inherited_size.map_or(0, |size| 3 * (i64::from(size) - last))
}

/// The pods that are ready and not reserved.
fn serving_pods(state: &SubsetState, judged: &Schedulability) -> i32 {
    state.pods.count_of(PodSummary::is_ready) - count(judged.reserved_pods().filter(|pod| pod.is_ready()))
}

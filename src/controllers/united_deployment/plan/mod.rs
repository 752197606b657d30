//! Every decision, as pure functions of the spec, the caches and the time.

pub mod adoption;
pub mod allocation;
pub mod changes;
pub mod claims;
pub mod edit;
pub mod history;
mod rebalance;
pub mod rollout;
pub mod schedulability;
#[cfg(test)]
mod simulation;
pub mod sizing;
mod subset;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use self::allocation::{Mismatch, sum};
use self::rollout::Rollout;
use self::schedulability::Clock;
pub use self::subset::{Step, SubsetPlan, WorkloadChange};
use super::config::Config;
use super::config::workload::WorkloadKind;
use super::observe::LiveWorkload;
use super::observe::PodSummary;
use super::observe::assignment::SubsetState;
use crate::crd::united_deployment::Status;
use crate::k8s::stateful_set::{self, Unready, split_ordinal};
use crate::runtime::child::hashes::SyncState;

pub struct Plan<'a> {
    pub subsets: Vec<SubsetPlan<'a>>,
    pub total: i32,
    pub mismatch: Option<Mismatch>,
    pub rollout: Rollout,
}

/// Plans each subset when it is asked for, as that may take a rendering. `clock` is there under `Adaptive`.
pub fn plan<'a>(
    config: &'a Config,
    states: Vec<SubsetState<'a>>,
    retiring: &[LiveWorkload],
    total: i32,
    previous: &Status,
    clock: Option<&Clock>,
) -> (impl Iterator<Item = SubsetPlan<'a>> + use<'a>, Option<Mismatch>) {
    let (mut sizings, mismatch) = sizing::size(config, &states, total, previous, clock);
    rebalance::keep_available_pods(config.spec, &states, &mut sizings, retiring, total, previous);
    (states.into_iter().zip(sizings).map(|(state, sizing)| SubsetPlan::new(config, state, sizing)), mismatch)
}

impl Plan<'_> {
    /// Plans on from what the last round of writes left.
    pub fn advance(&mut self, config: &Config) {
        keep_unreplaced_pods(config, &mut self.subsets);
        self.rollout.advance(config, &mut self.subsets);
    }

    /// Whether a workload must be created while the spec's revision may not go any further.
    pub fn creates_from_stable(&self, config: &Config) -> bool {
        self.subsets.iter().any(|it| it.change == WorkloadChange::Create)
            && self.rollout.withholds_target(config, &self.subsets)
    }

    /// Whether stand-ins make up for all reserved pods that do not run.
    pub fn has_capacity(&self) -> bool {
        let due = sum(self.subsets.iter().map(|planned| planned.share)).min(self.total.into());
        sum(self.subsets.iter().map(SubsetPlan::available_pods)) >= due
    }

    /// Whether the workloads that are no longer wanted can go.
    pub fn may_retire(&self) -> bool {
        self.subsets.iter().all(SubsetPlan::has_its_pods) && self.has_capacity()
    }

    /// How long until the plan would change by itself.
    pub fn lifetime(&self, now: Timestamp) -> Option<Duration> {
        let deadline = self
            .subsets
            .iter()
            .filter_map(|planned| planned.schedulability.deadline)
            .chain(self.rollout.next_change)
            .min()?;
        Some(Duration::from_secs(u64::try_from(deadline - now.as_second()).unwrap_or(0)))
    }
}

/// Leaves the share of a subset whose workload cannot be made with the workloads that would have shrunk for it.
fn keep_unreplaced_pods(config: &Config, subsets: &mut [SubsetPlan]) {
    let (mut unmade, mut made): (Vec<_>, Vec<_>) =
        subsets.iter_mut().partition(|planned| planned.child.is_none());
    unmade.retain(|planned| {
        matches!(planned.change, WorkloadChange::Blocked(_)) && planned.inherited_size.is_none()
    });
    // Pods that are kept for it come first, as they are the available ones.
    for takes_surplus in [false, true] {
        for planned in &mut made {
            for blocked in &mut unmade {
                let was_kept = planned.kept.min(blocked.share);
                let surplus = if takes_surplus { planned.surplus().min(blocked.share - was_kept) } else { 0 };
                planned.kept -= was_kept;
                for (planned, change) in [(&mut **planned, surplus), (&mut **blocked, -was_kept - surplus)] {
                    planned.share += change;
                    planned.partition = config.partition(planned.subset, planned.share);
                }
            }
        }
    }
}

/// The next write for each subset. Without `may_roll`, none gets a new pod template.
pub fn steps(subsets: &[SubsetPlan], may_roll: bool) -> Vec<Option<Step>> {
    // No workload gives up pods to a new one before the server has accepted that.
    let is_creating = subsets.iter().any(|planned| step(planned, false) == Some(Step::Create));
    let next = |planned: &SubsetPlan| {
        let is_queued = planned.wait.is_some() || planned.must_roll() && !may_roll;
        if is_creating && planned.surplus() > 0 { None } else { step(planned, is_queued) }
    };
    subsets.iter().map(next).collect()
}

fn step(planned: &SubsetPlan, is_queued: bool) -> Option<Step> {
    if planned.is_frozen {
        return None;
    }
    let Some(child) = &planned.child else {
        return matches!(planned.change, WorkloadChange::Create).then_some(Step::Create);
    };
    if planned.change.needs_rendering() && !planned.subset.hold && !is_queued {
        Some(Step::Rewrite)
    } else if planned.must_repartition() && !(is_queued && planned.exposes_pods()) {
        Some(Step::Repartition)
    } else if child.layout.size != planned.share {
        Some(Step::Scale)
    } else {
        // Any sooner, this would add to the burst of a creation, or collide with the status write in which a
        // Deployment notes that a rollout has begun. Without that note it never reports a missed deadline.
        (child.hashes.sync_state == SyncState::AwaitingHash && child.status.is_current)
            .then_some(Step::RecordSpecHash)
    }
}

/// The pod that keeps a StatefulSet from shrinking: it removes an unready pod only if that is the lowest such.
fn blocking_surplus<'a>(planned: &'a SubsetPlan, child: &LiveWorkload) -> Option<&'a Arc<PodSummary>> {
    let position =
        |pod: &PodSummary| Some(split_ordinal(&pod.name)?.1.saturating_sub(child.layout.first_ordinal));
    let unready: Vec<_> = planned.pods.unready().collect();
    let is_blocked = unready.len() > 1
        && unready.iter().all(|pod| position(pod) >= Some(child.layout.size.max(planned.share)))
        && planned.pods.count() == child.status.replicas;
    is_blocked.then(|| planned.pods.iter().max_by_key(|pod| position(pod)))?.filter(|last| !last.is_ready())
}

/// The pods that keep a StatefulSet from rolling or shrinking, since it waits for them to be ready first.
pub fn blocking_pods<'a>(planned: &'a SubsetPlan) -> Vec<&'a Arc<PodSummary>> {
    let Some(child) = &planned.child else { return Vec::new() };
    if child.kind != WorkloadKind::StatefulSet || !child.status.is_current || planned.is_frozen {
        return Vec::new();
    }
    if let Some(last) = blocking_surplus(planned, child) {
        return vec![last];
    }
    let is_rolling_as_asked = !child.layout.is_on_delete
        && child.layout.partition == planned.partition
        && matches!(planned.change, WorkloadChange::Nothing);
    if !is_rolling_as_asked || planned.subset.hold {
        return Vec::new();
    }
    let first_rolled = child.layout.first_ordinal.saturating_add(child.layout.partition);
    let unready = planned.pods.unready().map(|pod| Unready {
        pod,
        is_updated: pod.native_revision == child.status.update_revision,
        is_partitioned: split_ordinal(&pod.name).is_none_or(|(_, ordinal)| ordinal < first_rolled),
        is_broken: pod.is_broken(),
    });
    // A pod that is terminating is not among the subset's.
    stateful_set::blocking_pods(unready.collect(), planned.pods.count() < child.status.replicas)
}

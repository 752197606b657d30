//! What a subset's workload and pods say about the revision that they run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::observe::PodSummary;
use crate::controllers::united_deployment::plan::schedulability::count;
use crate::controllers::united_deployment::plan::subset::SubsetPlan;

const DEFAULT_DEADLINE: Duration = Duration::from_mins(10);
/// A pod that has been starting for longer than this when a subset's turn comes is taken to be down.
const STARTING_SECONDS: i64 = 120;

#[expect(clippy::struct_excessive_bools, reason = "they are independent findings")]
pub struct Reading<'a> {
    planned: &'a SubsetPlan<'a>,
    /// How many pods must run the revision.
    pub due: i32,
    pub available: i32,
    pub updated_ready: i32,
    /// Whether every pod that is due is updated and available.
    pub is_whole: bool,
    /// Whether a hold, a share of nothing or `maxUnavailableSubsets` keeps it from going on.
    pub is_idle: bool,
    /// Whether it is held back part of the way, with every pod available and some of them updated.
    pub is_mended: bool,
    pub has_lost_node: bool,
    pub lacks_room: bool,
    /// Whether the stable revision would lack that room too.
    pub is_crowded_out: bool,
}

/// How the subset was when its turn came. What was wrong then is not the revision's fault.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// How many pods it had to update.
    pub due: i32,
    pub available: i32,
    /// How many pods it lacked.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: i32,
    /// How many of those had a working node, and yet were not ready.
    #[serde(skip_serializing_if = "is_default")]
    pub unready: i32,
}

impl Baseline {
    /// For a subset of which nothing is known, and which is therefore excused nothing.
    pub const WHOLE: Self = Self { due: i32::MAX, available: i32::MAX, missing: 0, unready: 0 };
    pub const DARK: Self = Self { due: 0, available: 0, missing: 1, unready: 0 };
}

/// The settings of a sequence, in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timing {
    pub now: i64,
    pub soak: i64,
    pub deadline: i64,
}

impl Timing {
    pub fn of(config: &Config, now: i64) -> Self {
        let settings = config.sequential();
        let deadline = match settings.and_then(|settings| settings.progress_deadline_seconds) {
            Some(seconds) => seconds.into(),
            None => DEFAULT_DEADLINE.max(config.stated_patience()).as_secs().cast_signed(),
        };
        Self { now, soak: settings.and_then(|settings| settings.soak_seconds).unwrap_or(0).into(), deadline }
    }
}

/// The latest moments at which one of the pods that were seen ready got its node, and became ready. Both are by the
/// cluster's clocks, and so need not agree with Trefoil's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    placed: i64,
    ready: i64,
}

impl Seen {
    pub fn with(self, other: Self) -> Self {
        Self { placed: self.placed.max(other.placed), ready: self.ready.max(other.ready) }
    }

    fn includes(self, pod: &PodSummary) -> bool {
        pod.placed <= self.placed
    }
}

impl<'a> Reading<'a> {
    pub fn of(planned: &'a SubsetPlan) -> Self {
        Self {
            planned,
            due: planned.expected_updated(),
            available: planned.available_pods(),
            updated_ready: planned.updated_pods().1,
            is_whole: planned.has_its_pods(),
            is_idle: planned.subset.hold || !can_prove(planned) || planned.lacks_only_the_limit(),
            is_mended: planned.restraint.is_some()
                && planned.updated_pods().1 > 0
                && planned.pods.unready().next().is_none()
                && planned.available_pods() >= planned.expected_pods(),
            has_lost_node: planned.pods.unready().any(|pod| pod.is_node_lost),
            lacks_room: planned.pods.unready().any(|pod| !pod.has_working_node()) || planned.is_over_quota(),
            is_crowded_out: planned.is_crowded_out,
        }
    }

    /// The ready or the unready pods of the workload's template that are on a working node.
    fn pods(&self, is_ready: bool) -> impl Iterator<Item = &PodSummary> {
        let revision = self.planned.child.as_ref().map(|child| &child.pod_revision);
        let pods =
            self.planned.pods.those(move |pod| pod.is_ready() == is_ready && revision == Some(&pod.revision));
        pods.map(AsRef::as_ref).filter(|pod| pod.has_working_node())
    }

    /// How many pods of the revision could run, and are not ready.
    pub fn unready(&self) -> i32 {
        count(self.pods(false))
    }

    /// How many of those are broken, were ready before, or have had their time to start.
    pub fn faults(&self, seen: Seen, timing: Timing) -> i32 {
        let is_fault = |pod: &PodSummary| {
            pod.is_broken() || seen.includes(pod) || pod.placed + timing.deadline < timing.now
        };
        count(self.pods(false).filter(|pod| is_fault(pod)))
    }

    /// When the first of the pods that are starting has had its time.
    pub fn start_deadline(&self, timing: Timing) -> Option<i64> {
        let ends = self.pods(false).map(|pod| pod.placed + timing.deadline + 1);
        ends.filter(|end| *end > timing.now).min()
    }

    /// When the first of the pods that are crowded out has waited as long as the deadline.
    pub fn room_deadline(&self, timing: Timing) -> Option<i64> {
        if !self.is_crowded_out {
            return None;
        }
        let waiting = self.planned.pods.unready().filter(|pod| pod.is_unschedulable());
        waiting.map(|pod| pod.created + timing.deadline + 1).min()
    }

    pub fn seen(&self) -> Seen {
        let ready =
            self.pods(true).filter_map(|pod| Some(Seen { placed: pod.placed, ready: pod.ready_since? }));
        ready.fold(Seen::default(), Seen::with)
    }

    /// Whether any of the pods that were seen ready still is.
    pub fn has_kept(&self, seen: Seen) -> bool {
        self.pods(true).any(|pod| seen.includes(pod))
    }

    /// Whether a pod tells of an unreadiness that came and went between two reconciles.
    pub fn has_recovered_since(&self, seen: Seen) -> bool {
        self.pods(true).any(|pod| seen.includes(pod) && pod.ready_since > Some(seen.ready))
    }

    /// Whether the revision has replaced the old pods, and does as well as they did.
    pub fn serves(&self, before: Baseline) -> bool {
        let has_replaced = self.planned.child.as_ref().is_some_and(|child| {
            let status = &child.status;
            status.is_current && status.replicas - status.updated <= child.layout.partition
        });
        let does_as_well = before.available > 0 && has_replaced && self.has_as_many_as(before);
        can_prove(self.planned)
            && self.updated_ready > 0
            && self.unready() <= before.unready
            && (self.is_whole || does_as_well)
    }

    pub fn has_as_many_as(&self, before: Baseline) -> bool {
        self.available >= before.available.min(self.planned.expected_pods())
    }

    pub fn is_worse_than(&self, before: Baseline) -> bool {
        self.unready() > before.unready || self.unready() > 0 && !self.has_as_many_as(before)
    }

    /// Whether it has as many available pods as before, and any further ones have at least found room.
    pub fn is_filled(&self, before: Baseline) -> bool {
        let ready = self.planned.child.as_ref().map_or(0, |child| child.status.ready);
        let lacking = self.planned.expected_pods() - ready - (self.unready() - before.unready).max(0);
        can_prove(self.planned) && self.has_as_many_as(before) && lacking <= before.missing
    }
}

/// How a subset is before it takes a revision. Pods that are merely starting do not make it one that is down.
pub fn baseline(planned: &SubsetPlan, timing: Timing) -> Baseline {
    let is_young = |pod: &PodSummary| timing.now - pod.created < timing.deadline.min(STARTING_SECONDS);
    let (starting, down): (Vec<_>, Vec<_>) =
        planned.pods.unready().partition(|pod| pod.problem.is_none() && !pod.is_node_lost && is_young(pod));
    let available = planned.available_pods();
    let missing = (planned.expected_pods().min(planned.size()) - available - count(starting.iter())).max(0);
    let unready = count(down.iter().filter(|pod| pod.has_working_node())).min(missing);
    Baseline { due: planned.expected_updated().min(planned.size()), available, missing, unready }
}

/// Whether any pod of the subset is to run the revision. All of them may be withheld until it has that revision.
pub fn can_prove(planned: &SubsetPlan) -> bool {
    planned.allocated() > 0
        && (planned.share == 0 || planned.expected_updated() > 0 && planned.expected_pods() > 0)
}

//! Judges whether a subset has room, for the schedule strategy `Adaptive`. Times are seconds since the epoch.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::controllers::united_deployment::observe::PodSummary;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::crd::ConditionStatus;
use crate::crd::united_deployment::{Adaptive, SubsetCondition, SubsetStatus};

const SCHEDULABLE: &str = "Schedulable";
const CRITICAL_SECONDS: i32 = 30;
const RECOVERY_SECONDS: i32 = 300;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schedulability {
    /// The subset's `Schedulable` condition.
    pub condition: Option<SubsetCondition>,
    /// Whether allocation must treat the subset as full, or as unproven.
    pub is_unschedulable: bool,
    /// Whether it was full too lately for pods to move back to it.
    pub was_lately_full: bool,
    /// Whether each pod is reserved, apart from those whose label is sure to stay `false`. `None` unless pods are
    /// being reserved.
    pub reservations: Option<Vec<(Arc<PodSummary>, bool)>>,
    /// The reserved pods, and those yet to appear that will be.
    pub reserved: i32,
    /// When the judgement would change by itself.
    pub deadline: Option<i64>,
}

impl Schedulability {
    pub fn reserved_pods(&self) -> impl Iterator<Item = &PodSummary> {
        self.reservations.iter().flatten().filter(|(_, is_reserved)| *is_reserved).map(|(pod, _)| &**pod)
    }
}

pub struct Clock {
    pub now: i64,
    critical: i64,
    recovery: i64,
    pub move_back: Option<i64>,
    /// When the rollout that is under way began.
    updating_since: Option<i64>,
}

impl Clock {
    pub fn new(adaptive: &Adaptive, now: i64, updating_since: Option<i64>) -> Self {
        let move_back =
            if adaptive.reserve_unschedulable_pods { None } else { adaptive.move_back_after_seconds };
        let recovery = adaptive.unschedulable_last_seconds.or(adaptive.unschedulable_duration);
        Self {
            now,
            critical: adaptive.reschedule_critical_seconds.unwrap_or(CRITICAL_SECONDS).into(),
            recovery: recovery.unwrap_or(RECOVERY_SECONDS).min(move_back.unwrap_or(i32::MAX)).into(),
            move_back: move_back.map(i64::from),
            updating_since,
        }
    }

    /// When a pod that cannot be scheduled has waited for longer than it may.
    fn timeout(&self, pod: &PodSummary) -> Option<i64> {
        pod.is_unschedulable().then_some(pod.created + self.critical + 1)
    }

    fn has_come(&self, moment: Option<i64>) -> bool {
        moment.is_some_and(|moment| moment <= self.now)
    }

    fn next(&self, moments: impl Iterator<Item = i64>) -> Option<i64> {
        moments.filter(|moment| *moment > self.now).min()
    }

    /// Keeps `previous` as it is unless the status flips.
    fn condition(&self, previous: Option<&SubsetCondition>, holds: bool, reason: &str) -> SubsetCondition {
        let unflipped = previous.filter(|previous| previous.status == holds.into());
        unflipped.cloned().unwrap_or_else(|| SubsetCondition {
            r#type: SCHEDULABLE.to_owned(),
            status: holds.into(),
            reason: reason.to_owned(),
            message: if holds { "pods may be placed here" } else { "pods go to other subsets for now" }
                .to_owned(),
            last_transition_time: Timestamp::from_second(self.now).ok().map(Time),
        })
    }
}

fn schedulable(status: Option<&SubsetStatus>) -> Option<&SubsetCondition> {
    status?.conditions.iter().find(|condition| condition.r#type == SCHEDULABLE)
}

/// A subset with a pod that has timed out is full for a while.
pub fn with_timeout(state: &SubsetState, status: Option<&SubsetStatus>, clock: &Clock) -> Schedulability {
    let recovery = |condition: &SubsetCondition| {
        let since = condition.last_transition_time.as_ref().map_or(0, |time| time.0.as_second());
        (condition.status == ConditionStatus::False).then_some(since + clock.recovery)
    };
    let mut condition = schedulable(status).cloned();
    let due = condition.as_ref().and_then(recovery).filter(|due| *due <= clock.now);
    if due.is_some() || state.child.is_none() {
        // Dated when it was due, since the time to move back counts from there.
        let then = Clock { now: due.unwrap_or(clock.now), ..*clock };
        condition = condition.map(|condition| then.condition(Some(&condition), true, "recover"));
    }
    let timeouts = state.pods.unready().filter_map(|pod| clock.timeout(pod));
    if clock.has_come(timeouts.clone().min()) {
        condition = Some(clock.condition(condition.as_ref(), false, "reschedule"));
    }
    let retry = condition.as_ref().and_then(recovery).map(|moment| moment.max(clock.now + 1));
    let recovered =
        condition.as_ref().and_then(|condition| Some(condition.last_transition_time.as_ref()?.0.as_second()));
    let move_back = recovered
        .zip(clock.move_back)
        .map(|(since, wait)| since + wait - clock.recovery)
        .filter(|due| *due > clock.now);
    Schedulability {
        is_unschedulable: retry.is_some(),
        was_lately_full: retry.is_some() || move_back.is_some(),
        deadline: clock.next(timeouts.chain(retry.or(move_back))),
        condition,
        ..Schedulability::default()
    }
}

/// Pods that have timed out are reserved until they have proved themselves. `is_added` marks a subset that is new
/// to a running UnitedDeployment. The condition is left to [`conclude`].
pub fn with_reservations(
    state: &SubsetState,
    status: Option<&SubsetStatus>,
    is_added: bool,
    clock: &Clock,
) -> Schedulability {
    let condition =
        schedulable(status).cloned().or_else(|| is_added.then(|| clock.condition(None, false, "created")));
    let is_unproven = condition.as_ref().is_some_and(|condition| condition.status == ConditionStatus::False);
    let Some(child) = &state.child else {
        return Schedulability { condition, is_unschedulable: is_unproven, ..Schedulability::default() };
    };
    let timeouts = state.pods.unready().filter_map(|pod| clock.timeout(pod));
    let release = |pod: &PodSummary| pod.ready_since.map(|since| since + clock.recovery);
    // Old pods make way only for new ones that find no room. A rollout that is slow for another reason keeps them.
    let is_crowded = clock.has_come(timeouts.clone().min());
    let eviction = if is_crowded { clock.updating_since.map(|since| since + clock.critical) } else { None };

    let is_reserved = |pod: &PodSummary| {
        let is_old = pod.revision != child.pod_revision;
        let is_suspect = pod.reserved.unwrap_or(is_unproven);
        let is_proven = !is_old && clock.has_come(release(pod));
        (is_suspect && !is_proven)
            || clock.has_come(clock.timeout(pod))
            || (is_old && clock.has_come(eviction))
    };
    let is_in_doubt = |pod: &PodSummary| {
        pod.reserved != Some(false)
            || !pod.is_ready()
            || pod.revision != child.pod_revision && clock.has_come(eviction)
    };
    let reservations: Vec<_> =
        state.pods.those(is_in_doubt).map(|pod| (pod.clone(), is_reserved(pod))).collect();
    let reserved_pods = reservations.iter().filter(|(_, is_reserved)| *is_reserved);
    let awaited = if is_unproven { (child.layout.size - state.pods.count()).max(0) } else { 0 };
    let releases = reserved_pods.clone().filter_map(|(pod, _)| release(pod));
    Schedulability {
        condition,
        is_unschedulable: is_unproven,
        reserved: (count(reserved_pods) + awaited).min(child.layout.size),
        deadline: clock.next(timeouts.chain(releases).chain(eviction)),
        reservations: Some(reservations),
        was_lately_full: false,
    }
}

/// Sets the condition of a subset that reserves pods, once it is known whether it `grows`.
///
/// One that has just recovered and now grows stays unproven, so that stand-ins outlast the start of its new pods.
pub fn conclude(mut judged: Schedulability, grows: bool, clock: &Clock) -> Schedulability {
    let holds = judged.reserved == 0 && !(judged.is_unschedulable && grows);
    judged.condition = Some(clock.condition(judged.condition.as_ref(), holds, "reschedule"));
    if holds && judged.is_unschedulable {
        // Now that it counts as proven, it may be due more pods.
        judged.deadline = Some(clock.now + 1);
    }
    judged
}

pub fn count(items: impl Iterator) -> i32 {
    i32::try_from(items.count()).unwrap_or(i32::MAX)
}

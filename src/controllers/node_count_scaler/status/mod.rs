//! Words a plan, or what stood in its way, as status, conditions and Events.

#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::error::Error;
use super::plan::scale_down::ScaleDownLimit;
use super::plan::{Clamp, Decision, Plan, Reasoning, Usability, Vacancies};
use crate::crd::PAUSED;
use crate::crd::node_count_scaler::{ComponentStatus, MAX_NAMED_NODES, Status};
use crate::crd::{Condition, ConditionStatus};
use crate::k8s::wording::{counted, listed};
use crate::runtime::{Event, Outcome, Problem, Progress, Severity, sooner};

const SCALE_READY: &str = "ScaleReady";
const NODES_USABLE: &str = "NodesUsable";
const SCALING_LIMITED: &str = "ScalingLimited";
const CONTESTED: &str = "Contested";

const LARGE_DROP_HELD: &str = "LargeDropHeld";
const REPLICAS_REVERTED: &str = "ReplicasReverted";

const NODES_REJECTED: &str = "NodesRejected";
/// How soon a CRD that nothing watches is noticed.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);

/// The scaler's status before this reconcile.
pub struct Before {
    pub status: Status,
    pub conditions: Vec<Condition>,
    pub now: Timestamp,
}

impl Before {
    pub fn held_a_large_drop(&self) -> bool {
        self.was_limited_by(LARGE_DROP_HELD)
    }

    pub fn had_rejected_nodes(&self) -> bool {
        self.was_limited_by(NODES_REJECTED)
    }

    fn was_limited_by(&self, reason: &str) -> bool {
        Condition::find(&self.conditions, SCALING_LIMITED).is_some_and(|limit| limit.reason == reason)
    }
}

/// The outcome when the target could not be observed.
pub fn of_error(error: &Error, before: &Before) -> Outcome<Status> {
    let mut status = before.status.clone();
    // A failed request says nothing about the pods; anything else means that the old counts describe no target.
    if !matches!(error, Error::Failed(_)) {
        status.component_statuses.clear();
    }
    let (ready, progress) = failed(error, error.to_string());
    let conditions = vec![ready];
    Outcome {
        status: Some(status),
        events: warnings(&conditions, &progress, before),
        conditions,
        progress,
        failure: error.problem().retried(),
        requeue_after: error.awaits_discovery().then_some(DISCOVERY_INTERVAL),
    }
}

/// The outcome of carrying out `plan`, unless `refusal` stopped that.
pub fn of_plan(plan: &Plan, refusal: Option<&Error>, before: &Before) -> Outcome<Status> {
    let (ready, progress) = scale_ready(plan, refusal);
    let conditions: Vec<_> = [Some(ready), nodes_usable(plan), scaling_limited(plan), contested(plan)]
        .into_iter()
        .flatten()
        .collect();
    let mut events: Vec<_> =
        reasoned(plan).filter(|(decision, _)| decision.scales && refusal.is_none()).map(rescaled).collect();
    let scaled_now = (!events.is_empty()).then_some(Time(before.now));
    let last_scale_time = scaled_now.max(unreported_scaling(plan)).max(before.status.last_scale_time.clone());
    events.extend(warnings(&conditions, &progress, before));
    Outcome {
        status: Some(Status {
            component_statuses: plan.decisions.iter().map(counts).collect(),
            last_scale_time,
            record_serial: plan.record.serial(),
        }),
        conditions,
        progress,
        events,
        failure: refusal.and_then(|error| error.problem().retried()),
        requeue_after: plan
            .expires()
            .map(|expiry| expiry.duration_since(before.now).try_into().unwrap_or_default()),
    }
}

/// Holds back a status that differs only in pod counts, so that a thousand pods starting cause few writes.
pub fn pace(outcome: &mut Outcome<Status>, before: &Before, since_last_write: Duration) {
    const PAUSE_PER_REPLICA: Duration = Duration::from_millis(20);
    const LONGEST_PAUSE: Duration = Duration::from_secs(15);

    let Some(status) = outcome.status.as_ref().filter(|status| **status != before.status) else { return };
    let goals = |status: &Status| {
        let goals = (status.component_statuses.iter())
            .map(|counts| (counts.name.clone(), counts.desired_replicas, counts.rejected_nodes.clone()));
        (goals.collect::<Vec<_>>(), status.last_scale_time.clone(), status.record_serial)
    };
    let is_known = |condition: &Condition| {
        Condition::find(&before.conditions, &condition.r#type)
            .is_some_and(|known| (&known.reason, &known.message) == (&condition.reason, &condition.message))
    };
    let components = status.component_statuses.iter();
    let largest = components.map(|counts| counts.current_replicas.max(counts.desired_replicas)).max();
    let pause =
        PAUSE_PER_REPLICA.saturating_mul(largest.unwrap_or_default().unsigned_abs()).min(LONGEST_PAUSE);
    let left = pause.saturating_sub(since_last_write);
    if !left.is_zero() && goals(status) == goals(&before.status) && outcome.conditions.iter().all(is_known) {
        outcome.status = None;
        outcome.requeue_after = sooner(outcome.requeue_after, Some(left));
    }
}

fn reasoned(plan: &Plan) -> impl Iterator<Item = (&Decision, &Reasoning)> {
    plan.decisions.iter().filter_map(|decision| Some((decision, decision.reasoning.as_ref()?)))
}

fn names<'a>(decisions: impl Iterator<Item = &'a Decision>) -> String {
    decisions.map(|decision| &*decision.name).collect::<Vec<_>>().join(",")
}

fn counts(decision: &Decision) -> ComponentStatus {
    let rejected = decision.reasoning.iter().flat_map(|reasoning| &reasoning.vacancies.ever_rejected);
    ComponentStatus {
        name: decision.name.clone(),
        current_replicas: decision.pods.existing,
        ready_replicas: decision.pods.ready,
        available_replicas: decision.pods.available,
        desired_replicas: decision.desired,
        counted_nodes: decision.reasoning.as_ref().map(|reasoning| reasoning.counted.nodes),
        counted_cores: decision.reasoning.as_ref().map(|reasoning| reasoning.counted.cores()),
        rejected_nodes: rejected.take(MAX_NAMED_NODES).cloned().collect(),
    }
}

/// The record is written ahead of the count, so its time is true only once the target has that count.
fn unreported_scaling(plan: &Plan) -> Option<Time> {
    let time = |decision: &Decision| {
        let entry = plan.record.components.get(&decision.name)?;
        if entry.history.set == Some(decision.current) { entry.scaled_at.clone() } else { None }
    };
    plan.decisions.iter().filter_map(time).max()
}

fn scale_ready(plan: &Plan, refusal: Option<&Error>) -> (Condition, Progress) {
    let errors = || refusal.into_iter().chain(&plan.errors);
    if let Some(first) = errors().next() {
        let gravest = errors().find(|error| error.problem().is_stalled()).unwrap_or(first);
        return failed(gravest, listed(errors().map(ToString::to_string)));
    }
    let is_unready = |decision: &&Decision| {
        decision.current != decision.desired || !decision.pods.are_exactly(decision.desired)
    };
    let unready = names(plan.decisions.iter().filter(is_unready));
    if reasoned(plan).any(|(_, reasoning)| reasoning.paused) {
        return (
            Condition::new(SCALE_READY, unready.is_empty(), PAUSED, listed(reasoned(plan).map(preview))),
            Progress::Settled,
        );
    }
    let held = scaling_limited(plan).filter(|limited| limited.reason == LARGE_DROP_HELD);
    let reverted = if unready.is_empty() { None } else { contested(plan) };
    let (reason, message) = match held.or(reverted) {
        Some(cause) => (cause.reason, cause.message),
        None if unready.is_empty() => {
            return (Condition::new(SCALE_READY, true, "Ready", "scale ready"), Progress::Settled);
        }
        None => ("NotReady".to_owned(), format!("not ready components: {unready}")),
    };
    let ready = Condition::new(SCALE_READY, false, &reason, &message);
    if reason == LARGE_DROP_HELD {
        return (ready, Problem::new(Severity::Queued, LARGE_DROP_HELD, message).progress());
    }
    (ready, Progress::reconciling(&reason, message))
}

fn preview((decision, reasoning): (&Decision, &Reasoning)) -> String {
    let (Decision { name, current, desired, .. }, inputs) = (decision, &reasoning.inputs);
    match reasoning.wanted {
        _ if desired != current => format!("{name}: would scale {current} to {desired} for {inputs}"),
        wanted if wanted < *current && reasoning.limit != Some(ScaleDownLimit::Disabled) => {
            format!("{name}: would scale {current} to {wanted} for {inputs}, after a delay")
        }
        _ => format!("{name}: would stay at {current} for {inputs}"),
    }
}

fn failed(error: &Error, message: String) -> (Condition, Progress) {
    let problem = Problem { message, ..error.problem() };
    (problem.condition(SCALE_READY), problem.progress())
}

fn nodes_usable(plan: &Plan) -> Option<Condition> {
    let (mut idle, mut left_out, mut unknown) = (vec![], vec![], false);
    for (Decision { name, .. }, reasoning) in reasoned(plan) {
        match &reasoning.usability {
            Usability::Counted(nodes) => idle.push(format!("the pods of {name} cannot run on {nodes}")),
            Usability::LeftOut(nodes) => left_out.push(format!("{name} leaves out {nodes}")),
            Usability::Unknown => unknown = true,
            Usability::AllUsable => {}
        }
    }
    reasoned(plan).next()?;
    let (status, reason, message) = if !idle.is_empty() {
        let message = format!("{}; set nodes.policy to Eligible to count only usable nodes", listed(idle));
        (ConditionStatus::False, "UnusableNodesCounted", message)
    } else if unknown {
        (ConditionStatus::Unknown, "NoPodTemplate", "the target has no readable pod template".to_owned())
    } else if left_out.is_empty() {
        (ConditionStatus::True, "AllUsable", "the pods can run on every counted node".to_owned())
    } else {
        (ConditionStatus::True, "UnusableNodesLeftOut", listed(left_out))
    };
    Some(Condition::new(NODES_USABLE, status, reason, message))
}

fn scaling_limited(plan: &Plan) -> Option<Condition> {
    reasoned(plan).next()?;
    let mut limits: Vec<_> = reasoned(plan).filter_map(limitation).collect();
    limits.sort_by_key(|(reason, _)| (*reason != LARGE_DROP_HELD, *reason != NODES_REJECTED));
    let (reasons, messages): (Vec<_>, Vec<_>) = limits.into_iter().unzip();
    Some(match reasons.first() {
        Some(reason) => Condition::new(SCALING_LIMITED, true, reason, listed(messages)),
        None => Condition::new(SCALING_LIMITED, false, "WithinLimits", "no limit or delay changes the count"),
    })
}

fn limitation((decision, reasoning): (&Decision, &Reasoning)) -> Option<(&'static str, String)> {
    let (name, Reasoning { inputs, wanted, .. }) = (&decision.name, reasoning);
    let stays = format!("{name} stays at {}", counted(decision.desired, "replica"));
    let waits = |until| {
        if reasoning.paused {
            format!("{stays} until a full delay after the pause")
        } else {
            format!("{stays} until {until}")
        }
    };
    Some(match reasoning.limit {
        Some(ScaleDownLimit::LargeDrop { until }) => (
            LARGE_DROP_HELD,
            format!(
                "{}, then drops to {wanted} for {inputs}; {}check the nodes and the spec, \
                 or set scaleDown.largeDropDelaySeconds to 0 to go ahead",
                waits(until),
                if reasoning.counted.nodes == 0 { "no node counts, so " } else { "" }
            ),
        ),
        Some(ScaleDownLimit::Window { until }) => {
            ("StabilizationWindow", format!("{}, on its way to {wanted}", waits(until)))
        }
        Some(ScaleDownLimit::Disabled) => {
            ("ScaleDownDisabled", format!("{stays}, not {wanted}: scaleDown.disabled is set"))
        }
        None => {
            let (reason, limit) = match reasoning.clamp.as_ref()? {
                Clamp::Floor(limit) => ("TooFewReplicas", limit),
                Clamp::Ceiling(limit) => ("TooManyReplicas", limit),
                Clamp::Room => {
                    let summary =
                        format!("{stays}: its pods exclude each other, and no node could run another");
                    return Some(no_room(summary, &reasoning.vacancies));
                }
                Clamp::PendingPod { goes_first } => {
                    let why = if *goes_first {
                        "it may be a member with data; if it has no data, scale the target down by one"
                    } else {
                        "a lower count could remove a pod that runs instead"
                    };
                    let summary = format!("{stays} with a Pending pod, which is kept because {why}");
                    return Some(no_room(summary, &reasoning.vacancies));
                }
                Clamp::RunningPod { room } => {
                    let why = format!(
                        "{stays} with room for {room}, since a lower count could remove a pod that runs; \
                         add a node, or scale it to {room} yourself"
                    );
                    return Some(("RunningPodKept", why));
                }
            };
            (reason, format!("{stays} because of {}", limit.source))
        }
    })
}

fn no_room(summary: String, Vacancies { vacated, full, rejected, .. }: &Vacancies) -> (&'static str, String) {
    let mut reason = "NoRoom";
    let mut parts = vec![summary];
    if !vacated.is_empty() {
        reason = "NodesLeaving";
        parts.push(format!(
            "a node autoscaler is removing {}, where no pod can start any more",
            listed(vacated.iter().cloned())
        ));
    }
    if !full.is_empty() {
        reason = if vacated.is_empty() { "NodesFull" } else { reason };
        parts.push(format!(
            "other pods leave no room, or keep its pod away by a host port or anti-affinity, on {}",
            listed(full.iter().cloned())
        ));
    }
    if !rejected.is_empty() {
        reason = NODES_REJECTED;
        parts.push(format!(
            "the scheduler turned down {}, for a cause that Trefoil cannot watch, such as a missing volume, \
             so remove that cause and then scale the target up yourself",
            listed(rejected.iter().cloned())
        ));
    }
    (reason, parts.join("; "))
}

fn contested(plan: &Plan) -> Option<Condition> {
    let names = names(reasoned(plan).filter(|(_, why)| why.contested).map(|(decision, _)| decision));
    let message = format!(
        "something keeps resetting the replicas of {names}; if it is a GitOps tool, have it ignore that field. \
         Meanwhile Trefoil raises a count that is too low within seconds, and waits longer each time to lower one \
         that is too high"
    );
    (!names.is_empty()).then(|| Condition::new(CONTESTED, true, REPLICAS_REVERTED, message))
}

fn rescaled((decision, reasoning): (&Decision, &Reasoning)) -> Event {
    let Decision { name, current, desired, .. } = decision;
    let limited = limitation((decision, reasoning)).map(|(_, why)| format!(" ({why})")).unwrap_or_default();
    Event::normal(
        "SuccessfulRescale",
        format!("scaled {name} from {current} to {desired} for {}{limited}", reasoning.inputs),
    )
}

/// One Warning for each problem that needs a person, when it begins.
fn warnings(conditions: &[Condition], progress: &Progress, before: &Before) -> Vec<Event> {
    let reason_of = |condition: &Condition| match (&*condition.r#type, &*condition.reason) {
        (SCALE_READY, _) if matches!(progress, Progress::Stalled { .. }) => Some("CannotScale"),
        (SCALING_LIMITED, LARGE_DROP_HELD) => Some(LARGE_DROP_HELD),
        (CONTESTED, _) => Some(REPLICAS_REVERTED),
        _ => None,
    };
    conditions
        .iter()
        .filter(|condition| condition.has_new_reason(&before.conditions))
        .filter_map(|condition| Some(Event::warning(reason_of(condition)?, &condition.message)))
        .collect()
}

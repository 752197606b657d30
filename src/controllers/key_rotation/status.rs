//! A rotation's status, from the report of its Cluster's controller.

use crate::crd::cluster::{FUNCTIONAL, KEYS_ROTATING, OVERLAP_REMAINS, RESTORING, STORAGE_HEALTHY};
use crate::crd::key_rotation::{KeyRotationStatus, RotationPhase};
use crate::crd::{Condition, PAUSED, STALLED};
use crate::hosted::clusters;
use crate::hosted::names::Names;
use crate::hosted::rotation::{Awaits, NEEDS_A_SERVER, Report, has_ended};
use crate::k8s::Object;
use crate::k8s::object::conditions_of;
use crate::runtime::{Deadline, Outcome, Problem, Progress, Severity};

const READY: &str = "Ready";

pub fn outcome(request: &Object, names: &Names, cluster: Option<&Object>) -> Outcome<KeyRotationStatus> {
    let report = Report::on(request);
    let pending = KeyRotationStatus { phase: Some(RotationPhase::Pending), ..KeyRotationStatus::default() };
    let status = report.as_ref().map_or(pending, |report| report.status.clone());
    let conditions = cluster.map(conditions_of).unwrap_or_default();
    match report {
        Some(report) if report.phase().is_over() => of_report(report),
        // `kubectl replace` has erased the report, and status is all that is left of it.
        _ if has_ended(request) => Outcome::default(),
        _ if cluster.is_none() => held_up(status, clusters::not_found(names)),
        _ if let Some(problem) = obstacle(names, &conditions, report.as_ref()) => held_up(status, problem),
        Some(report) => of_report(report),
        None => held_up(status, before_start(request, &conditions)),
    }
}

fn of_report(Report { status, reason, message, awaits, .. }: Report) -> Outcome<KeyRotationStatus> {
    let is_success = status.phase == Some(RotationPhase::Succeeded);
    let ready = Condition::new(READY, is_success, &reason, &message);
    let progress = match awaits {
        _ if is_success => Progress::Settled,
        _ if status.phase == Some(RotationPhase::Failed) => Progress::stalled(&reason, message),
        Awaits::Person => Progress::stalled(&reason, message),
        Awaits::Time => Progress::Reconciling { reason, message, deadline: Deadline::Never },
        Awaits::Work => Progress::reconciling(&reason, message),
    };
    Outcome { status: Some(status), conditions: vec![ready], progress, ..Outcome::default() }
}

/// What of the Cluster keeps its controller from taking the next step, and from saying so.
fn obstacle(names: &Names, conditions: &[Condition], report: Option<&Report>) -> Option<Problem> {
    let holding = |r#type| Condition::find(conditions, r#type).filter(|condition| condition.is_true());
    let awaits_pods = report.is_none_or(|report| report.awaits == Awaits::Work);
    if let Some(cause) = holding(PAUSED).or(holding(STALLED).filter(|_| awaits_pods)) {
        let message = format!("Cluster {} is {}: {}", names.cluster, cause.r#type, cause.message);
        return Some(Problem::new(Severity::Stalled, "ClusterBlocked", message));
    }
    Condition::has_reason(conditions, STORAGE_HEALTHY, RESTORING)
        .then(|| Problem::new(Severity::Queued, "WaitingForTurn", "a restore of the Cluster is under way"))
}

fn before_start(request: &Object, conditions: &[Condition]) -> Problem {
    // The Cluster's condition may come a moment before the first report.
    let is_other = |other: &&Condition| {
        other.reason != OVERLAP_REMAINS && other.message.split(' ').nth(1) != Some(request.name())
    };
    match Condition::find(conditions, KEYS_ROTATING).filter(is_other) {
        Some(other) => Problem::new(Severity::Queued, "WaitingForTurn", &other.message),
        None if Condition::has_reason(conditions, FUNCTIONAL, "ScaledToZero") => {
            Problem::new(Severity::Stalled, "ScaledToZero", NEEDS_A_SERVER)
        }
        None => Problem::new(
            Severity::Waiting,
            "Pending",
            "the rotation begins once the Cluster has pods, and no restore or other change of these keys is under way",
        ),
    }
}

pub fn held_up(status: KeyRotationStatus, problem: Problem) -> Outcome<KeyRotationStatus> {
    Outcome {
        status: Some(status),
        conditions: vec![problem.condition(READY)],
        progress: problem.progress(),
        failure: problem.retried(),
        ..Outcome::default()
    }
}

//! A restore's status, from the report of its Cluster's controller.

use std::time::Duration;

use super::config::Config;
use super::observe::Observed;
use crate::backup::failure::{Failure, Reason};
use crate::backup::records::RestoreRecord;
use crate::crd::cluster::{KEYS_ROTATING, OVERLAP_REMAINS};
use crate::crd::cluster::{RESTORING, SPEC_ACCEPTED, STORAGE_HEALTHY};
use crate::crd::cluster_restore::{ClusterRestore, ClusterRestoreStatus, Phase};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::crd::{Condition, PAUSED, STALLED};
use crate::hosted::clusters;
use crate::k8s::object::conditions_of;
use crate::k8s::wording::listed;
use crate::runtime::{Outcome, Problem, Progress, Request, Severity};

pub const READY: &str = "Ready";
/// No watch reports the end of a restore whose finalizer was taken off by hand.
const POLL: Duration = Duration::from_secs(15);

pub fn outcome(config: &Config, seen: &Observed) -> Outcome<ClusterRestoreStatus> {
    let record = seen.report.clone().unwrap_or_default();
    // `kubectl replace` has erased the report, and status is all that is left of it.
    if seen.is_over && !record.phase.is_over() {
        return Outcome::default();
    }
    let (ready, progress) = match (&record.failure, record.phase) {
        (Some(failure), Phase::Failed) => {
            let message = format!("{}, and is not tried again: {failure}", effect(&record, failure));
            let ready = Condition::new(READY, false, failure.reason.as_str(), &message);
            (ready, Progress::stalled(failure.reason.as_str(), message))
        }
        (_, Phase::Succeeded) => (success(config, &record), Progress::Settled),
        _ => {
            let (reason, message, progress) = under_way(config, seen, &record);
            (Condition::new(READY, false, &reason, message), progress)
        }
    };
    Outcome {
        requeue_after: (record.phase == Phase::Pending && seen.order.is_some()).then_some(POLL),
        status: Some(ClusterRestoreStatus { phase: Some(record.phase), backup: record.backup }),
        conditions: vec![ready],
        progress,
        ..Outcome::default()
    }
}

/// What a restore that has failed has done to the data.
fn effect(record: &RestoreRecord, failure: &Failure) -> &'static str {
    match record.loads {
        _ if failure.reason == Reason::RestoredDataLost => "The restore has replaced the Cluster's data",
        0 => "The restore has not changed the Cluster's data",
        _ => "The restore has been undone",
    }
}

fn success(config: &Config, record: &RestoreRecord) -> Condition {
    let (reason, said) = match &record.backup {
        None => ("AlreadyRestored", None),
        Some(name) if config.order.is_trial => ("Verified", Some(format!("backup {name} can be restored"))),
        Some(name) => ("Restored", Some(format!("the Cluster now serves the data of backup {name}"))),
    };
    Condition::new(READY, true, reason, listed(said.into_iter().chain(record.remarks.iter().cloned())))
}

fn under_way(config: &Config, seen: &Observed, record: &RestoreRecord) -> (String, String, Progress) {
    let of = |problem: Problem| (problem.reason.to_owned(), problem.message.clone(), problem.progress());
    let Some(cluster) = &seen.cluster else { return of(clusters::not_found(&config.cluster)) };
    let conditions = conditions_of(cluster);
    let cluster_is = |r#type| Condition::find(&conditions, r#type).filter(|condition| condition.is_true());
    let refusal = Condition::find(&conditions, SPEC_ACCEPTED).filter(|accepted| !accepted.is_true());
    let is_refusal = |stalled: &&Condition| refusal.is_some_and(|refusal| refusal.reason == stalled.reason);
    if let Some(obstacle) = cluster_is(PAUSED).or(cluster_is(STALLED).filter(is_refusal)) {
        let what = if seen.restore.is_deleting() { "the cancellation" } else { "the restore" };
        let (name, state, cause) = (cluster.name(), &obstacle.r#type, &obstacle.message);
        let message = format!("{what} waits while Cluster {name} is {state}: {cause}");
        return of(Problem::new(Severity::Stalled, "ClusterBlocked", message));
    }
    let rotation = cluster_is(KEYS_ROTATING)
        .filter(|rotation| rotation.reason != OVERLAP_REMAINS && !config.order.is_trial);
    let is_busy = Condition::has_reason(&conditions, STORAGE_HEALTHY, RESTORING);
    match &record.wait {
        None if seen.report.is_some() => {
            of(Problem::new(Severity::Waiting, "Restoring", next_step(record.phase)))
        }
        None if let Some(rotation) = rotation => of(Problem::new(
            Severity::Queued,
            "WaitingForTurn",
            format!(
                "{}. To restore before that has ended, give the KeyRotation the annotation {PAUSED_ANNOTATION}=true",
                rotation.message
            ),
        )),
        None if is_busy || seen.order.as_ref().is_some_and(|order| order.id != config.order.id) => of(
            Problem::new(Severity::Queued, "WaitingForTurn", "another restore of the Cluster is under way"),
        ),
        None => of(Problem::new(
            Severity::Waiting,
            "Restoring",
            "the restore has yet to begin; first, the backup is verified",
        )),
        Some(wait) if wait.is_working => of(Problem::new(Severity::Queued, "Restoring", &wait.message)),
        Some(wait) => {
            let progress = if wait.is_stalled { Progress::stalled } else { Progress::reconciling };
            (wait.reason.clone(), wait.message.clone(), progress(&wait.reason, wait.message.clone()))
        }
    }
}

/// For the moment between two steps. `phase` is the one that begins.
fn next_step(phase: Phase) -> &'static str {
    match phase {
        Phase::Pending | Phase::Verifying => "next, the backup is fetched and verified",
        Phase::Saving => "the backup is verified; next, the present data is backed up",
        Phase::Stopping => "next, the control plane and etcd are stopped",
        Phase::Loading => "the Cluster has stopped; next, the backup is written to etcd's first claim",
        Phase::Starting => "the backup is written; next, etcd and the API server start on it",
        Phase::Cleaning => "the Cluster runs on the restored data; next, the earlier data is deleted",
        Phase::Growing => "the Cluster runs on the restored data; next, etcd grows back to its earlier size",
        Phase::Reverting => "the restore is being undone; next, the earlier data is put back",
        Phase::Succeeded | Phase::Failed => "the restore has ended",
    }
}

pub fn unobserved(request: &Request, problem: Problem) -> Outcome<ClusterRestoreStatus> {
    Outcome {
        status: Some(request.status::<ClusterRestore>()),
        conditions: vec![problem.condition(READY)],
        progress: problem.progress(),
        failure: problem.retried(),
        ..Outcome::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_calls_the_data_unchanged_only_if_nothing_was_written() {
        for (loads, reason, said) in [
            (0, Reason::ArchiveCorrupt, "not changed"),
            (1, Reason::Cancelled, "undone"),
            (1, Reason::RestoredDataLost, "replaced"),
        ] {
            let record = RestoreRecord { loads, ..RestoreRecord::default() };
            assert!(effect(&record, &Failure::new(reason, "")).contains(said), "{reason:?}");
        }
    }
}

//! `BackedUp` and `status.backup`. A backup that fails is no outage, so neither makes a Cluster `Stalled`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::backup::records::{BackupRecord, Record};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::plan::{PhaseResults, backup, hold};
use crate::crd::Condition;
use crate::crd::cluster::{BACKED_UP, BackupStatus};
use crate::crd::keys::BACKUP_REQUESTED_ANNOTATION;

/// How late a scheduled backup may start.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

pub fn describe(
    config: &Config,
    seen: &Observed,
    results: &PhaseResults,
) -> Option<(Condition, BackupStatus)> {
    let record = BackupRecord::of(&seen.cluster).unwrap_or_default();
    let refuse = |reason, message: &str| {
        Some((Condition::new(BACKED_UP, false, reason, message), fields(&record, None)))
    };
    let spec = match &config.backup {
        None if seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION).is_none() => return None,
        None => return refuse("NotConfigured", "a backup was requested, but spec.backup names no store"),
        Some(_) if config.etcd().is_none() => {
            return refuse(
                "UnsupportedStorage",
                "Trefoil backs up etcd only: back up kine's database with its own tools",
            );
        }
        Some(Err(fault)) => return refuse("InvalidSpec", fault),
        Some(Ok(spec)) => spec,
    };
    let schedule = spec.schedule.as_ref();
    let next = schedule
        .and_then(|it| it.next_after(if it.text == record.schedule { record.since } else { seen.now }));
    Some((condition(config, seen, results, &record, next), fields(&record, next)))
}

fn condition(
    config: &Config,
    seen: &Observed,
    results: &PhaseResults,
    record: &BackupRecord,
    next: Option<Timestamp>,
) -> Condition {
    let failed = |reason: &str, message: String| Condition::new(BACKED_UP, false, reason, message);
    let running = seen.backup_job.as_ref().filter(|job| job.end.is_none());
    let refusal = results.backup_error.as_ref().map(Error::problem).filter(|problem| !problem.is_stale());
    if let Some(problem) = refusal.or_else(|| running?.problem.clone()) {
        return problem.condition(BACKED_UP);
    }
    if let Some(failing) = &record.failing {
        return failed(&failing.failure.reason, failing.failure.message.clone());
    }
    let held = || hold(config, seen, results).map(|error| error.to_string());
    let obstacle =
        backup::source(config, seen).err().map(str::to_owned).or_else(held).filter(|_| running.is_none());
    if let Some(due) = next.filter(|due| *due + GRACE < running.map_or(seen.now, JobView::created)) {
        let cause = obstacle.unwrap_or("it is being made up for".into());
        return failed("ScheduleMissed", format!("the backup that was due at {due} was not taken: {cause}"));
    }
    match (&record.last, obstacle.filter(|_| backup::new_request(record, seen).is_some())) {
        (_, Some(cause)) => failed("BackupWaiting", format!("the requested backup waits: {cause}")),
        (None, _) if running.is_some() => failed("NoBackupYet", "the first backup is being taken".into()),
        (None, _) => {
            failed("NoBackupYet", format!("a new value of {BACKUP_REQUESTED_ANNOTATION} takes one now"))
        }
        (Some(last), _) => match &last.prune_failure {
            Some(cause) => {
                failed("PruneFailed", format!("backup {} is good, but older ones remain: {cause}", last.name))
            }
            None => Condition::new(
                BACKED_UP,
                true,
                "BackupStored",
                format!("backup {} has been read back", last.name),
            ),
        },
    }
}

fn fields(record: &BackupRecord, next: Option<Timestamp>) -> BackupStatus {
    let last = record.last.as_ref();
    BackupStatus {
        name: last.map(|last| last.name.clone()),
        time: last.map(|last| Time(last.time)),
        size_bytes: last.and_then(|last| last.size_bytes.try_into().ok()),
        last_request: record.request.clone(),
        next_time: next.map(Time),
    }
}

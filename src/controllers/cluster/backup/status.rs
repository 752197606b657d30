//! `BackedUp`, `EarlierBackups` and `status.backup`. A backup that fails is no outage, and stalls no Cluster.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::Inputs;
use super::plan;
use super::record::{self, earlier_backups, unreadable};
use crate::backup::catalogue;
use crate::backup::failure::Reason;
use crate::backup::records::BackupRecord;
use crate::backup::task::{Readability, Stored};
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::jobs::JobView;
use crate::crd::Condition;
use crate::crd::cluster::{BACKED_UP, BackupStatus, EARLIER_BACKUPS, StoreStatus};
use crate::crd::keys::{BACKUP_REQUESTED_ANNOTATION, IGNORE_BACKUPS_ANNOTATION, LIST_ONLY_ANNOTATION};
use crate::runtime::Problem;

/// How late a scheduled backup may start.
const GRACE: SignedDuration = SignedDuration::from_mins(5);
/// How much later still, while other Clusters have their turns.
const LONGEST_QUEUE: Duration = Duration::from_hours(1);

#[derive(Clone, Default)]
pub struct Report {
    pub conditions: Vec<Condition>,
    pub fields: BackupStatus,
    /// Whether the store has yet to say that it holds no earlier data of this Cluster's.
    pub awaits_listing: bool,
}

/// `failure` is what kept this reconcile from planning or starting a Job. `queued` is how long it has waited for its turn.
pub fn describe(
    inputs: &Inputs,
    seen: &Observed,
    job: Option<&JobView>,
    failure: Option<Problem>,
    queued: Duration,
) -> Option<Report> {
    let settings = inputs.settings;
    let Some(spec) = settings.backup() else {
        let (reason, message) = match &settings.config.backup {
            None if seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION).is_none() => return None,
            None => ("NotConfigured", "a backup was requested, but spec.backup names no store"),
            Some(Err(fault)) if settings.config.etcd().is_some() => ("InvalidSpec", &**fault),
            Some(_) => (
                "UnsupportedStorage",
                "Trefoil backs up etcd only: back up kine's database with its own tools",
            ),
        };
        return Some(Report { conditions: vec![failed(reason, message)], ..Report::default() });
    };
    let (record, _) = record::update(inputs, spec, seen, job);
    // Data that is at rest misses no backup.
    let is_parked = settings.config.stops_etcd() && seen.is_etcd_scaled_to_zero();
    let next =
        spec.schedule.as_ref().filter(|_| !is_parked).and_then(|schedule| schedule.next_after(record.since));
    let is_stuck = job.is_some_and(|job| job.problem.is_some());
    let has_failed = is_stuck || record.list_failing.is_some() || failure.is_some();
    let backed_up = match (&settings.fault, failure) {
        (Some(fault), _) => {
            failed("InvalidSpec", format!("{fault}. Backups go on as they did before that edit"))
        }
        (None, Some(failure)) => failure.condition(BACKED_UP),
        (None, None) => backed_up(inputs, seen, job, &record, next, queued),
    };
    let earlier = if inputs.holds.data { None } else { earlier(spec, &record, seen) };
    Some(Report {
        conditions: [backed_up].into_iter().chain(earlier).collect(),
        awaits_listing: plan::needs_listing(&record) && !has_failed && !seen.is_paused,
        fields: fields(&record, next),
    })
}

fn failed(reason: &str, message: impl Into<String>) -> Condition {
    Condition::new(BACKED_UP, false, reason, message)
}

fn backed_up(
    inputs: &Inputs,
    seen: &Observed,
    job: Option<&JobView>,
    record: &BackupRecord,
    next: Option<Timestamp>,
    queued: Duration,
) -> Condition {
    let job = job.filter(|job| job.end.is_none());
    if let Some(problem) = job.and_then(|job| job.problem.as_ref()) {
        return problem.condition(BACKED_UP);
    }
    if let Some(failing) = record.failing.as_ref().or(record.list_failing.as_ref()) {
        return failed(failing.failure.reason.as_str(), &failing.failure.message);
    }
    let running = job.filter(|view| view.job.annotation(LIST_ONLY_ANNOTATION).is_none());
    let obstacle = if running.is_some() { None } else { plan::snapshot_source(inputs, record, seen).err() };
    if let Some(due) = next.filter(|due| {
        *due + GRACE + queued.min(LONGEST_QUEUE) < running.map_or(seen.now, |view| view.job.created())
    }) {
        let waits = (running.is_none() && queued > LONGEST_QUEUE)
            .then_some("it waits for the backups of other Clusters");
        let cause = obstacle.or(waits).unwrap_or("a backup is being taken now in its place");
        return failed("ScheduleMissed", format!("the backup that was due at {due} was not taken: {cause}"));
    }
    match (&record.last, obstacle) {
        (_, Some(cause)) if record.pending.is_some() => {
            failed("BackupWaiting", format!("the next backup waits: {cause}"))
        }
        (Some(last), _) => of_last(last),
        (None, _) if running.is_some() => {
            failed("NoBackupYet", "a backup is being taken, and no earlier one is on record")
        }
        (None, _) if plan::needs_listing(record) => {
            failed("NoBackupYet", "Trefoil is listing the backups that are already in the store")
        }
        (None, _) if !earlier_backups(record).is_empty() => failed(
            "NoBackupYet",
            format!(
                "this Cluster has taken no backup. The condition {EARLIER_BACKUPS} \
                 names the backups of an earlier Cluster of this name"
            ),
        ),
        (None, _) => {
            // The record goes with `spec.backup`, and with the claims. The archives stay.
            let mut kept = record.listed.iter().flat_map(|listed| &listed.listing.kept);
            let state = match kept.find(|name| catalogue::is_by(name, seen.cluster.uid())) {
                Some(name) => {
                    format!("no backup of the present data is on record, though the store has {name}")
                }
                None => "no backup has been taken yet".to_owned(),
            };
            let advice =
                format!("To take one now, set the annotation {BACKUP_REQUESTED_ANNOTATION} to a new value");
            failed("NoBackupYet", format!("{state}. {advice}"))
        }
    }
}

fn of_last(Stored { name, prune_failure, readability, .. }: &Stored) -> Condition {
    let stored = |message| Condition::new(BACKED_UP, true, "BackupStored", message);
    match (readability, prune_failure) {
        (Readability::Unreadable(objects), _) => {
            failed(Reason::EncryptionKeyMissing.as_str(), unreadable(name, objects))
        }
        (_, Some(cause)) => failed(
            "PruneFailed",
            format!("backup {name} is good, but older backups could not be deleted: {cause}"),
        ),
        (Readability::Unchecked(cause), _) => stored(format!(
            "backup {name} has been read back, but its encryption keys were not tried: {cause}"
        )),
        _ => stored(format!("backup {name} has been read back")),
    }
}

/// Present only while true.
fn earlier(spec: &Backup, record: &BackupRecord, seen: &Observed) -> Option<Condition> {
    let heads = earlier_backups(record);
    let newest = heads.first()?;
    let (namespace, name) = (seen.cluster.namespace(), seen.cluster.name());
    let others = match &heads[1..] {
        [] => String::new(),
        others => format!(", and before that {}", others.join(", ")),
    };
    let (identity, which) = if spec.recipients.is_empty() {
        ("", "")
    } else {
        (" --identity-secret SECRET", ", where SECRET holds your age identity")
    };
    let loss = if catalogue::is_by(newest, seen.cluster.uid()) {
        "has lost the claims with its data"
    } else {
        "started without the data of an earlier Cluster of the same name"
    };
    let message = format!(
        "this Cluster {loss}, whose last backup is {newest}{others}. To bring that data back with \
         its keys, run `kubectl trefoil restore -n {namespace} kmc/{name} {newest} \
         --replace-keys{identity} --yes`{which}. To go on without that data, run `kubectl annotate \
         -n {namespace} kmc/{name} --overwrite {IGNORE_BACKUPS_ANNOTATION}={}`",
        heads.join(",")
    );
    Some(Condition::new(EARLIER_BACKUPS, true, "EarlierBackupsFound", message))
}

fn fields(record: &BackupRecord, next: Option<Timestamp>) -> BackupStatus {
    let listed = record.listed.as_ref();
    let listing = listed.map(|listed| listed.listing.clone()).unwrap_or_default();
    // One that its keys do not open is no backup, so the last good one stands in for it.
    let last = record.last.as_ref().filter(|last| !matches!(last.readability, Readability::Unreadable(_)));
    let stand_in = record.last.as_ref().and_then(|unreadable| {
        let incarnation = catalogue::incarnation(&unreadable.name);
        listing.kept.iter().find(|name| catalogue::incarnation(name) == incarnation).cloned()
    });
    let store = StoreStatus {
        time: listed.map(|listed| Time(listed.time)),
        backups: listing.kept,
        unverified: listing.unverified,
        omitted: listing.omitted.try_into().ok().filter(|count| *count > 0),
        last_request: record.list_request.clone(),
        failure: record.list_failing.as_ref().map(|failing| failing.failure.message.clone()),
    };
    BackupStatus {
        time: last.map(|last| last.time).or_else(|| catalogue::time_of(stand_in.as_ref()?)).map(Time),
        name: last.map(|last| last.name.clone()).or(stand_in),
        size_bytes: last.and_then(|last| last.size_bytes.try_into().ok()),
        last_request: record.request.clone(),
        next_time: next.map(Time),
        store: (store != StoreStatus::default()).then_some(store),
    }
}

//! Starts a backup or a listing of the store when one is due. There is one Job at a time, under one name.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::Inputs;
use super::record::{self, earlier_backups, store_hash};
use super::resources::{backup_task, own_source};
use super::stored::superseded;
use crate::backup::catalogue;
use crate::backup::records::{BackupRecord, Failing};
use crate::backup::task::{self, List};
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::config::children::etcd_pod;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::controllers::cluster::jobs::{self, AGAIN, JobView, Jobs, POLL};
use crate::controllers::cluster::pki::Trust;
use crate::crd::keys::{
    BACKUP_REQUESTED_ANNOTATION, INPUTS_ANNOTATION, JOB_STORE_ANNOTATION, LIST_ONLY_ANNOTATION,
    LIST_REQUESTED_ANNOTATION,
};
use crate::hosted::record::Record;
use crate::k8s::hash::hash;
use crate::k8s::{JsonPatch, StringMap};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Work {
    Backup,
    Listing,
}

/// `has_turn` is called only when a backup is due that nobody waits for.
pub fn plan(
    inputs: &Inputs,
    seen: &Observed,
    job: Option<&JobView>,
    has_turn: impl FnOnce() -> bool,
) -> Result<Plan, Error> {
    let Inputs { settings, holds, .. } = inputs;
    let Some(backup) = settings.backup() else {
        let is_unwanted = settings.config.backup.is_none();
        let leftovers = job.map(JobView::deletion).into_iter().chain(store(seen, None));
        return Ok(if is_unwanted { Plan::optional(leftovers) } else { Plan::default() });
    };
    // The record needs a claim to be on.
    if seen.etcd_claims().is_empty() {
        return Ok(Plan::default());
    }
    let (record, event) = record::update(inputs, backup, seen, job);
    let mut actions = store(seen, Some(&record));
    actions.extend(event.map(Action::Publish));
    let times = Times::new(backup, &record, seen);
    let work = if holds.backups { None } else { times.due(snapshot_source(inputs, &record, seen).is_ok()) };
    match (job, work) {
        (Some(view), _) if view.end.is_none() && !holds.backups && !is_outdated(view, backup, seen) => {}
        // A Job that failed stays for its log, until the next needs its name.
        (Some(view), None) if view.end.is_some() && !view.has_succeeded() && times.is_failing() => {
            actions.extend(times.wake_up(seen.now));
        }
        (Some(view), _) => actions.extend([view.deletion(), AGAIN]),
        (None, Some(work)) => {
            let is_awaited = work == Work::Listing || record.pending.is_some() || record.is_outdated;
            if is_awaited || has_turn() {
                actions.extend(start(work, inputs, backup, &record, seen)?);
                actions.push(AGAIN);
            }
        }
        (None, None) => actions.extend(times.wake_up(seen.now)),
    }
    Ok(Plan::optional(actions))
}

/// Writes the record to every claim, or takes it off. Only then does the one of the release before leave the Cluster.
fn store(seen: &Observed, record: Option<&BackupRecord>) -> Vec<Action> {
    let write = |claim| match record {
        Some(record) => Action::patch(Cached::Claim, claim, |patch| record.store(patch, claim)),
        None => Action::patch(Cached::Claim, claim, |patch| BackupRecord::erase(patch, claim)),
    };
    let writes = seen.etcd_claims().into_iter().filter_map(|claim| write(claim));
    let erasure = JsonPatch::if_any(&seen.cluster, |patch| BackupRecord::erase(patch, &seen.cluster));
    writes.chain(erasure.map(Action::PatchCluster)).collect()
}

/// When each kind of Job is next due. `Timestamp::MIN` stands for at once.
struct Times<'a> {
    record: &'a BackupRecord,
    backup: Option<Timestamp>,
    listing: Option<Timestamp>,
    keys_changed: Option<Timestamp>,
    now: Timestamp,
}

impl<'a> Times<'a> {
    fn new(spec: &Backup, record: &'a BackupRecord, seen: &Observed) -> Self {
        let turn_after = |time| spec.schedule.as_ref().and_then(|schedule| schedule.next_after(time));
        let retry = |failing: &Failing| {
            let is_edited = failing.inputs != inputs_hash(spec, seen);
            let time =
                if is_edited { None } else { jobs::until_retry(failing.since, failing.last, seen.now) };
            time.unwrap_or(Timestamp::MIN)
        };
        let backup = match &record.failing {
            _ if record.pending.is_some() => Some(Timestamp::MIN),
            Some(failing) => turn_after(failing.last).into_iter().chain([retry(failing)]).min(),
            None if record.is_outdated => Some(Timestamp::MIN),
            None => turn_after(record.since),
        };
        let is_requested =
            list_request(record, seen).is_some() || record.pending.is_some() && needs_listing(record);
        let listing = match &record.list_failing {
            _ if is_requested => Some(Timestamp::MIN),
            Some(failing) => Some(retry(failing)),
            None => record.listed.is_none().then_some(Timestamp::MIN),
        };
        Self {
            record,
            backup,
            listing,
            keys_changed: Trust::read(seen).and_then(|trust| trust.changed),
            now: seen.now,
        }
    }

    fn due(&self, can_back_up: bool) -> Option<Work> {
        let is_due = |time: Option<Timestamp>| time.is_some_and(|time| time <= self.now);
        // Backups are named after their second.
        let has_name = self.record.last.as_ref().is_none_or(|last| last.time != self.now);
        // One of the second in which keys changed could not be shown to have the new ones.
        if is_due(self.backup) && can_back_up && has_name && self.keys_changed != Some(self.now) {
            Some(Work::Backup)
        } else {
            is_due(self.listing).then_some(Work::Listing)
        }
    }

    fn is_failing(&self) -> bool {
        self.record.failing.is_some() || self.record.list_failing.is_some()
    }

    /// A turn that has come and cannot be taken is polled.
    fn wake_up(&self, now: Timestamp) -> Option<Action> {
        let next = self.backup.into_iter().chain(self.listing).min()?;
        Some(if next <= now { Action::RequeueAfter(POLL) } else { jobs::wake_at(next, now) })
    }
}

/// Data that has never been backed up may be what is left after a loss, and only the store can tell.
pub fn needs_listing(record: &BackupRecord) -> bool {
    record.last.is_none() && record.listed.is_none()
}

fn list_request<'a>(record: &BackupRecord, seen: &'a Observed) -> Option<&'a str> {
    let request = seen.cluster.annotation(LIST_REQUESTED_ANNOTATION);
    request.filter(|request| !request.is_empty() && record.list_request.as_deref() != Some(request))
}

/// What a person would edit to mend a backup.
fn inputs_hash(backup: &Backup, seen: &Observed) -> String {
    hash(&json!([backup.store, backup.recipients, seen.job_image, seen.cluster.generation()]))
}

/// An edit may be the cure for a Job that cannot start.
fn is_outdated(view: &JobView, backup: &Backup, seen: &Observed) -> bool {
    view.problem.is_some() && view.job.annotation(INPUTS_ANNOTATION) != Some(&inputs_hash(backup, seen))
}

/// The pod to take the snapshot from, or why none can be taken now.
pub fn snapshot_source(
    inputs: &Inputs,
    record: &BackupRecord,
    seen: &Observed,
) -> Result<String, &'static str> {
    if seen.is_paused {
        return Err("the Cluster is paused");
    }
    if inputs.holds.backups || inputs.holds.etcd_replicas.is_some() {
        return Err("a restore is under way");
    }
    if seen.is_etcd_scaled_to_zero() {
        return Err("etcd is scaled to zero");
    }
    if needs_listing(record) {
        return Err("Trefoil has yet to list the backups that are already in the store");
    }
    // Its new backups would become the latest, and push out those of the data that it has lost.
    if earlier_backups(record).iter().any(|head| catalogue::is_by(head, seen.cluster.uid())) {
        return Err(
            "the store has backups of data that the Cluster has lost, as the condition EarlierBackups says",
        );
    }
    // A follower may be a moment behind, so it serves only where the leader is not known.
    let ready = || Some(seen.etcd.pods.iter().find(|pod| pod.is_ready())?.name().to_owned());
    inputs
        .leader
        .map(|leader| etcd_pod(&inputs.settings.config.names, leader))
        .or_else(ready)
        .ok_or("etcd has no quorum")
}

fn start(
    work: Work,
    inputs: &Inputs,
    backup: &Backup,
    record: &BackupRecord,
    seen: &Observed,
) -> Result<Option<Action>, Error> {
    let config = &*inputs.settings.config;
    let jobs = match &seen.etcd.set {
        Some(set) if !inputs.settings.is_accepted => {
            Jobs::beside(config, &seen.job_image, set.spec.template.clone())
        }
        _ => Jobs::new(config, &seen.job_image)?,
    };
    let answers_request = work == Work::Backup || needs_listing(record);
    let mut annotations = vec![
        (INPUTS_ANNOTATION, Some(inputs_hash(backup, seen))),
        (JOB_STORE_ANNOTATION, Some(store_hash(backup))),
        (BACKUP_REQUESTED_ANNOTATION, if answers_request { record.pending.clone() } else { None }),
    ];
    let pod = if work == Work::Backup {
        let Ok(member) = snapshot_source(inputs, record, seen) else { return Ok(None) };
        let task = backup_task(config, backup, seen, inputs.data, &member, seen.now);
        jobs.backup(task::Backup { superseded: superseded(record, seen), ..task })
    } else {
        annotations.push((LIST_ONLY_ANNOTATION, Some("true".into())));
        annotations.push((LIST_REQUESTED_ANNOTATION, list_request(record, seen).map(str::to_owned)));
        jobs.list(List { store: backup.store.clone(), source: own_source(config) })
    };
    let annotations: StringMap =
        annotations.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    jobs.creation(&config.names.backup(), pod, annotations, &seen.owner).map(Some)
}

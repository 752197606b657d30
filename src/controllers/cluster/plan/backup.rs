//! Starts a backup when one is due, and takes in how it ended. There is one Job at a time, under one name.

use serde_json::json;

use super::action::{Action, Cached, Plan};
use super::jobs::{self, AGAIN, POLL};
use super::restore;
use super::results::PhaseResults;

use crate::backup::records::{BackupRecord, Failing, Record};
use crate::backup::task::Stored;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::resources::etcd::pod_name;
use crate::controllers::cluster::resources::jobs::Jobs;
use crate::crd::keys::{BACKUP_REQUESTED_ANNOTATION, INPUTS_ANNOTATION};
use crate::k8s::hash::hash;
use crate::k8s::{JsonPatch, StringMap};
use crate::runtime::Event;
use crate::runtime::child::write::Write;

pub fn is_due(seen: &Observed, _: &PhaseResults) -> bool {
    seen.cluster.annotation(BackupRecord::ANNOTATION).is_some()
        || seen.cluster.raw("spec").is_some_and(|it| it.contains(r#""backup""#))
}

pub fn plan(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let job = seen.backup_job.as_ref();
    let backup = match &config.backup {
        Some(Ok(backup)) if config.etcd().is_some() => backup,
        Some(_) => return Ok(Plan::default()),
        None => {
            let erasure = JsonPatch::if_any(&seen.cluster, |patch| BackupRecord::erase(patch, &seen.cluster));
            return Ok(Plan::optional(
                job.map(jobs::delete).into_iter().chain(erasure.map(Action::PatchCluster)),
            ));
        }
    };
    let (record, event) = take_in(backup, seen);
    let mut actions: Vec<_> =
        jobs::store(seen, &record).into_iter().chain(event.map(Action::Publish)).collect();
    let next = backup.schedule.as_ref().and_then(|schedule| schedule.next_after(record.since));
    let is_outdated = |view: &JobView| view.job.annotation(INPUTS_ANNOTATION) != Some(&inputs(backup, seen));
    match job.map(|view| (view, &view.end, &record.failing)) {
        Some((view, None, _))
            if restore::is_under_way(config, seen) || view.problem.is_some() && is_outdated(view) =>
        {
            actions.extend([jobs::delete(view), AGAIN]);
        }
        Some((_, None, _)) => actions.push(Action::RequeueAfter(POLL)),
        // A Job that failed stays for its log, and times the next try.
        Some((view, Some(end), Some(failing)))
            if !is_outdated(view) && new_request(&record, seen).is_none() =>
        {
            let retry = jobs::retry_time(failing.since, end.time);
            let retry = next.filter(|next| *next > end.time).map_or(retry, |next| next.min(retry));
            actions.extend(if retry <= seen.now {
                vec![jobs::delete(view), AGAIN]
            } else {
                vec![jobs::wake_at(retry, seen.now)]
            });
        }
        Some((view, ..)) => actions.extend([jobs::delete(view), AGAIN]),
        None if new_request(&record, seen).is_some()
            || record.failing.is_some()
            || next.is_some_and(|next| next <= seen.now) =>
        {
            // Backups are named after their second.
            if record.last.as_ref().is_none_or(|last| last.time != seen.now) {
                actions.extend(start(config, backup, seen)?);
            }
            actions.push(Action::RequeueAfter(POLL));
        }
        None => actions.extend(next.map(|next| jobs::wake_at(next, seen.now))),
    }
    Ok(Plan::optional(actions))
}

pub fn new_request<'a>(record: &BackupRecord, seen: &'a Observed) -> Option<&'a str> {
    let request = seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION);
    request.filter(|request| !request.is_empty() && record.request.as_deref() != Some(request))
}

/// The record with the present schedule, and with the outcome of a Job that has ended.
fn take_in(backup: &Backup, seen: &Observed) -> (BackupRecord, Option<Event>) {
    let mut record = BackupRecord::of(&seen.cluster).unwrap_or_default();
    let schedule = backup.schedule.as_ref().map_or("", |schedule| &schedule.text);
    if record.schedule != schedule {
        (record.schedule, record.since) = (schedule.to_owned(), seen.now);
    }
    let Some(view) =
        seen.backup_job.as_ref().filter(|view| view.end.is_some() && view.job.uid() != record.job)
    else {
        return (record, None);
    };
    view.job.uid().clone_into(&mut record.job);
    record.request = view.job.annotation(BACKUP_REQUESTED_ANNOTATION).map(str::to_owned).or(record.request);
    let event = match view.report::<Stored>() {
        Ok(stored) => {
            let note = format!("backup {} is stored and has been read back", stored.name);
            (record.since, record.failing, record.last) = (record.since.max(stored.time), None, Some(stored));
            Event::normal("BackedUp", note)
        }
        Err(failure) => {
            let (event, since) =
                (Event::warning("BackupFailed", &failure.message), record.failing.map(|it| it.since));
            record.failing = Some(Failing { failure, since: since.unwrap_or(view.created()) });
            event
        }
    };
    (record, Some(event))
}

/// What a person would edit to mend a backup.
fn inputs(backup: &Backup, seen: &Observed) -> String {
    hash(&json!([backup.store, backup.recipients, seen.job_image, seen.cluster.generation()]))
}

/// The member to take the snapshot from, or why none can be taken now.
pub fn source(config: &Config, seen: &Observed) -> Result<usize, &'static str> {
    if seen.is_paused {
        return Err("the Cluster is paused");
    }
    // Pruning could take the backup that is being restored.
    if restore::is_under_way(config, seen) {
        return Err("a restore is under way");
    }
    // A follower may be behind.
    let leader = seen.members.as_ref().and_then(|members| members.state.leader());
    leader.ok_or("etcd has no leader that Trefoil can reach")
}

fn start(config: &Config, backup: &Backup, seen: &Observed) -> Result<Option<Action>, Error> {
    let (Ok(leader), names) = (source(config, seen), &config.names) else {
        return Ok(None);
    };
    let task = jobs::backup_task(config, backup, seen, &pod_name(names, leader), seen.now);
    let mut annotations = StringMap::from([(INPUTS_ANNOTATION.to_owned(), inputs(backup, seen))]);
    let request = seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION);
    annotations.extend(request.map(|it| (BACKUP_REQUESTED_ANNOTATION.to_owned(), it.to_owned())));
    let jobs = Jobs::new(config, &seen.job_image)?;
    let job = jobs.job(&names.backup(), jobs.backup(task), annotations, &seen.owner);
    Ok(Some(Action::Write(Cached::Job, Write::Create(job))))
}

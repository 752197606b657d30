//! Brings the backup record up to date: the spec, the commands in annotations, and the Job that has ended.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::Inputs;
use super::resources::own_source;
use super::settings::essentials;
use super::stored::backup_record;
use crate::backup::catalogue::{self, Listing};
use crate::backup::failure::Failure;
use crate::backup::records::{BackupRecord, Failing, Listed};
use crate::backup::task::{Readability, Stored};
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::data::remember;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::jobs::JobView;
use crate::controllers::cluster::pki::Trust;
use crate::crd::keys::{
    BACKUP_REQUESTED_ANNOTATION, IGNORE_BACKUPS_ANNOTATION, INPUTS_ANNOTATION, JOB_STORE_ANNOTATION,
    LIST_ONLY_ANNOTATION, LIST_REQUESTED_ANNOTATION,
};
use crate::hosted::record::{Record, VERSION};
use crate::k8s::hash::hash;
use crate::runtime::Event;

/// Each needs remembering only until a backup has marked it in the store.
const REMEMBERED_HEADS: usize = 20;

pub fn update(
    inputs: &Inputs,
    backup: &Backup,
    seen: &Observed,
    job: Option<&JobView>,
) -> (BackupRecord, Option<Event>) {
    let settings = inputs.settings;
    let stored = backup_record(seen);
    let mut record = stored.clone().or_else(|| migrated(backup, seen)).unwrap_or_default();
    (record.version, record.source) = (VERSION, own_source(&settings.config));
    if settings.is_accepted {
        record.spec = essentials(&settings.config, seen);
    }
    let schedule = backup.schedule.as_ref().map_or("", |schedule| &schedule.text);
    if record.schedule != schedule {
        (record.schedule, record.since) = (schedule.to_owned(), seen.now);
    }
    // The claims have outlasted the Cluster that took it.
    let inherited = record
        .last
        .as_ref()
        .map(|last| last.name.clone())
        .filter(|name| !catalogue::is_by(name, seen.cluster.uid()));
    supersede(&mut record, inherited);
    let ended = job.filter(|view| view.end.is_some() && view.job.uid() != record.job);
    let event = ended.and_then(|view| take_in(&mut record, view, backup, seen.now));
    // A time in the future is from a clock that was wrong, and would stop the schedule until then.
    record.since = record.since.min(seen.now);
    record.listed.take_if(|listed| listed.store != store_hash(backup));

    let request = seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION);
    if let Some(request) =
        request.filter(|request| !request.is_empty() && record.request.as_deref() != Some(request))
    {
        record.pending = Some(request.to_owned());
    }
    let settled = earlier_backups(&record).into_iter().filter(|head| is_settled(head, inputs, seen));
    supersede(&mut record, settled);
    let restored = inputs
        .restore
        .filter(|restore| restore.is_committed())
        .and_then(|restore| restore.verified.head.clone());
    if let Some(head) = restored {
        // Its own latest backup is of the data that it has just given up.
        let is_of_another = !catalogue::is_by(&head, seen.cluster.uid());
        record.is_outdated |= is_of_another && record.last.is_some() && !record.superseded.contains(&head);
        supersede(&mut record, [head]);
    }

    let keys_changed = Trust::read(seen).and_then(|trust| trust.changed).filter(|time| *time <= seen.now);
    record.is_outdated |=
        keys_changed.is_some() && record.last.as_ref().map(|last| last.time) <= keys_changed;
    if stored.as_ref() != Some(&record) {
        record.serial += 1;
    }
    (record, event)
}

fn supersede(record: &mut BackupRecord, heads: impl IntoIterator<Item = String>) {
    remember(&mut record.superseded, heads, REMEMBERED_HEADS);
}

/// The last backups of the incarnations whose data this Cluster is not known to have, newest first.
///
/// Its own are among them if it has lost its claims since it took them.
pub fn earlier_backups(record: &BackupRecord) -> Vec<String> {
    let is_known = |head: &&String| {
        let is_of_last = |last: &Stored| catalogue::incarnation(&last.name) == catalogue::incarnation(head);
        record.superseded.contains(head) || record.last.as_ref().is_some_and(is_of_last)
    };
    record
        .listed
        .iter()
        .flat_map(|listed| listed.listing.heads())
        .filter(|head| !is_known(head))
        .cloned()
        .collect()
}

/// Whether the backup was taken from the claims that the Cluster has now, or a person has chosen to leave it behind.
fn is_settled(head: &str, inputs: &Inputs, seen: &Observed) -> bool {
    let ignored = seen.cluster.annotation(IGNORE_BACKUPS_ANNOTATION).unwrap_or_default();
    if ignored.split(',').map(str::trim).any(|name| name == head || name == "all") {
        return true;
    }
    let claims_since = seen.etcd_claims().iter().map(|claim| claim.created()).min();
    let Some((taken, claims_since)) = catalogue::time_of(head).zip(claims_since) else { return false };
    if claims_since < taken {
        return catalogue::is_by(head, seen.cluster.uid()) || taken <= seen.cluster.created();
    }
    // The release before recorded no more than that the data is from a backup.
    let history = &inputs.data.history;
    history.etcd_prefix.is_some() && history.origin.is_none() && inputs.restore.is_none()
}

/// The record that the release before kept on the Cluster, unless it is a copy from another Cluster's manifest.
fn migrated(backup: &Backup, seen: &Observed) -> Option<BackupRecord> {
    let mut record = BackupRecord::of(&seen.cluster)?;
    if let Some(last) = &mut record.last {
        if !catalogue::is_by(&last.name, seen.cluster.uid()) {
            return None;
        }
        let listing = std::mem::take(&mut last.listing);
        record.listed = Some(Listed { store: store_hash(backup), time: last.time, listing });
    }
    Some(BackupRecord { serial: 0, superseded: Vec::new(), spec: None, ..record })
}

fn take_in(record: &mut BackupRecord, view: &JobView, backup: &Backup, now: Timestamp) -> Option<Event> {
    view.job.uid().clone_into(&mut record.job);
    let noted = |key| view.job.annotation(key).map(str::to_owned);
    let store = noted(JOB_STORE_ANNOTATION).unwrap_or_else(|| store_hash(backup));
    let time = view.end.as_ref().map_or(now, |end| end.time);
    let failing = |failure: Failure, before: Option<Failing>| Failing {
        failure,
        since: before.map_or(now, |before| before.since.min(now)),
        last: now,
        inputs: noted(INPUTS_ANNOTATION).unwrap_or_default(),
    };
    let (request, list_request) = (noted(BACKUP_REQUESTED_ANNOTATION), noted(LIST_REQUESTED_ANNOTATION));
    if noted(LIST_ONLY_ANNOTATION).is_some() {
        record.list_request = list_request.or(record.list_request.take());
        match view.report::<Listing>() {
            Ok(listing) => {
                (record.listed, record.list_failing) = (Some(Listed { store, time, listing }), None);
            }
            Err(failure) => {
                record.list_failing = Some(failing(failure, record.list_failing.take()));
                // The first backup waits for a listing, and its request must not wait for ever.
                answer(record, request);
            }
        }
        return None;
    }
    answer(record, request);
    match view.report::<Stored>() {
        Ok(mut stored) => {
            let listing = std::mem::take(&mut stored.listing);
            let event = match &stored.readability {
                Readability::Unreadable(objects) => {
                    Event::warning("BackupFailed", unreadable(&stored.name, objects))
                }
                _ => Event::normal(
                    "BackedUp",
                    format!("backup {} is stored and has been read back", stored.name),
                ),
            };
            (record.listed, record.list_failing) = (Some(Listed { store, time, listing }), None);
            record.is_outdated = false;
            (record.since, record.failing, record.last) = (record.since.max(stored.time), None, Some(stored));
            Some(event)
        }
        Err(failure) => {
            let event = Event::warning("BackupFailed", &failure.message);
            record.failing = Some(failing(failure, record.failing.take()));
            Some(event)
        }
    }
}

fn answer(record: &mut BackupRecord, request: Option<String>) {
    if request.is_some() {
        record.pending.take_if(|pending| Some(&*pending) == request.as_ref());
        record.request = request;
    }
}

pub fn unreadable(backup: &str, objects: &str) -> String {
    format!(
        "backup {backup} is stored but does not count, since the Cluster's EncryptionConfiguration \
         does not open it: {objects}. Add that key to the EncryptionConfiguration"
    )
}

pub fn store_hash(backup: &Backup) -> String {
    hash(&json!(backup.store))
}

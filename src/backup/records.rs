//! What backups and restores must not forget, kept as JSON in annotations. The keys are a stored format.
//!
//! Users' tools erase and copy the annotations of users' objects. So a record counts only on an object that Trefoil
//! writes itself, and it names what it belongs to.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalogue::{Listing, Source};
use super::failure::Failure;
use super::task::Stored;
use crate::crd::cluster_restore::{ClusterRestore, ClusterRestoreStatus, Phase};
use crate::crd::keys::{
    BACKUP_RECORD_ANNOTATION, ORIGIN_ANNOTATION, RESTORE_ORDER_ANNOTATION, RESTORE_RECORD_ANNOTATION,
};
use crate::hosted::record::Record;
use crate::k8s::Object;
use crate::k8s::hash::hash;
use crate::runtime::{Problem, Severity};

/// It is on each of etcd's claims, so that it lasts just as long as the data.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackupRecord {
    pub version: u32,
    /// The Cluster that it belongs to.
    pub source: Source,
    /// Rises with each change, so that the claim with the newest record is known.
    pub serial: u64,
    /// The schedule in force, and the time from which its next turn is counted.
    pub schedule: String,
    pub since: Timestamp,
    pub last: Option<Stored>,
    /// Whether the keys have changed since, or a restore has brought another incarnation's data. Both ask for a backup.
    pub is_outdated: bool,
    /// The last request whose Job has ended, and the one that has yet to get its Job's answer.
    pub request: Option<String>,
    pub pending: Option<String>,
    /// The UID of the last Job that has been taken in.
    pub job: String,
    pub failing: Option<Failing>,
    pub listed: Option<Listed>,
    /// The last request for a listing whose Job has ended.
    pub list_request: Option<String>,
    pub list_failing: Option<Failing>,
    /// The last backups of other incarnations whose data this is, or which a person chose to leave behind.
    pub superseded: Vec<String>,
    /// What backups need of the last spec that was accepted. They go on by it while an edit is refused.
    pub spec: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failing {
    pub failure: Failure,
    /// The first and the last of the failures in a row.
    pub since: Timestamp,
    #[serde(default)]
    pub last: Timestamp,
    /// A hash of what a person would edit to mend it.
    #[serde(default)]
    pub inputs: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// A hash of the store that it is of.
    pub store: String,
    pub time: Timestamp,
    #[serde(flatten)]
    pub listing: Listing,
}

impl Record for BackupRecord {
    const ANNOTATION: &'static str = BACKUP_RECORD_ANNOTATION;
}

/// What a ClusterRestore asks for.
///
/// On a Cluster it only tells whose turn it is. The Cluster's controller reads the ClusterRestore itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// The ClusterRestore's UID.
    pub id: String,
    pub name: String,
    pub backup: String,
    pub identity_secret_name: Option<String>,
    pub is_trial: bool,
    #[serde(default)]
    pub skips_undo: bool,
    #[serde(default)]
    pub may_replace_keys: bool,
    pub created: Timestamp,
}

impl Order {
    /// With the name of its Cluster.
    pub fn read(restore: &Object) -> Result<(Self, String), String> {
        let spec = restore.spec::<ClusterRestore>().map_err(|error| error.to_string())?;
        let order = Self {
            id: restore.uid().to_owned(),
            name: restore.name().to_owned(),
            backup: spec.backup.trim().to_owned(),
            identity_secret_name: spec.identity_secret_name,
            is_trial: spec.trial == Some(true),
            skips_undo: spec.skip_undo == Some(true),
            may_replace_keys: spec.replace_keys == Some(true),
            created: restore.created(),
        };
        Ok((order, spec.cluster_name))
    }

    /// The same for a ClusterRestore that is created again.
    pub fn fingerprint(&self) -> String {
        hash(&json!([self.name, self.backup]))
    }
}

impl Record for Order {
    const ANNOTATION: &'static str = RESTORE_ORDER_ANNOTATION;
}

/// How far a restore has come.
///
/// It is on the restore's Secret, and from `Loading` on it is on etcd's first claim too, so that either can be lost.
/// The copy on a ClusterRestore is a report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreRecord {
    #[serde(default)]
    pub version: u32,
    /// The UID of the object that it was written on. A copy on any other authorises nothing.
    #[serde(default)]
    pub holder: String,
    /// Rises with each change, so that the newer of two copies is known.
    #[serde(default)]
    pub serial: u64,
    /// `None` for a restore by `restoreFrom`.
    pub order: Option<Order>,
    pub phase: Phase,
    pub started: Timestamp,
    /// The backup's name, once it has been found.
    pub backup: Option<String>,
    /// What else is known once it has been verified.
    #[serde(default)]
    pub verified: Verified,
    /// How many members etcd had.
    pub members: usize,
    /// Since when the backup of the present data has waited for a quorum.
    pub no_quorum_since: Option<Timestamp>,
    /// In `Stopping`, the backup of the present data. `None` where none is to be taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    /// Since when the stopped Cluster has waited for the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_store_since: Option<Timestamp>,
    /// The UID of the claim that gets the restored data.
    pub first_claim: Option<String>,
    /// The UIDs of the other members' claims, which hold the earlier data. No other claim is ever deleted.
    #[serde(default)]
    pub earlier_claims: Vec<String>,
    /// Whether a Job that writes to the claim has been started once (1) or more often (2).
    pub loads: u8,
    /// When the restored data first served, by the API server's clock.
    pub served: Option<Timestamp>,
    /// Why it failed, or is being undone.
    pub failure: Option<Failure>,
    /// What it waits for. Only the report has it.
    pub wait: Option<Wait>,
    /// What the user should know of a restore that succeeded.
    pub remarks: Vec<String>,
}

/// The backup of the present data, which is taken once no API server can write any more.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Undo {
    /// The backup that proved the way while the tenant still ran. `None` if etcd had no quorum then.
    #[serde(rename = "rehearsal")]
    pub dry_run: Option<String>,
    /// When the control plane was seen to have stopped. It gives the backup its name.
    pub stopped: Option<Timestamp>,
    /// What to tell the user of it. etcd runs until this is known.
    pub outcome: Option<String>,
}

/// What the trial settled, so that no later edit can change it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verified {
    pub source: Option<Source>,
    pub is_clone: bool,
    pub replaces_keys: bool,
    /// The last backup of the incarnation that is being continued.
    pub head: Option<String>,
    /// The etcd prefix of the earlier data and of the restored data, where the restore sets one.
    pub prefixes: Option<[String; 2]>,
    /// The ClusterRestores that a new Cluster's data has been through.
    pub restores: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    pub reason: String,
    pub message: String,
    pub is_stalled: bool,
    /// Whether a Job is at work, which has a deadline of its own.
    pub is_working: bool,
}

impl From<Problem> for Wait {
    fn from(problem: Problem) -> Self {
        let (is_stalled, is_working) = (problem.is_stalled(), problem.severity == Severity::Queued);
        Self { reason: problem.reason.to_owned(), message: problem.message, is_stalled, is_working }
    }
}

impl Record for RestoreRecord {
    const ANNOTATION: &'static str = RESTORE_RECORD_ANNOTATION;
}

impl RestoreRecord {
    /// The UID of its ClusterRestore.
    pub fn id(&self) -> Option<&str> {
        Some(&self.order.as_ref()?.id)
    }

    /// Whether clients may have written to the restored data, so that there is no way back.
    pub fn is_committed(&self) -> bool {
        matches!(self.phase, Phase::Cleaning | Phase::Growing | Phase::Succeeded)
    }

    /// The report on a ClusterRestore. One that is over also counts on a copy, as a backup of this cluster brings.
    pub fn reported_on(restore: &Object) -> Option<Self> {
        let (record, (own, _)) = (Self::of(restore)?, Order::read(restore).ok()?);
        let order = record.order.as_ref()?;
        let is_copy = record.phase.is_over()
            && order.fingerprint() == own.fingerprint()
            && order.is_trial == own.is_trial;
        (order.id == own.id || is_copy).then_some(record)
    }

    /// How a ClusterRestore has ended, if it has. `kubectl replace` erases the report, and leaves the status.
    pub fn end_of(restore: &Object) -> Option<Phase> {
        let shown = restore.parse::<ClusterRestoreStatus>("status").ok().and_then(|status| status.phase);
        Self::reported_on(restore)
            .map(|record| record.phase)
            .into_iter()
            .chain(shown)
            .find(|phase| phase.is_over())
    }
}

/// The backup that a Cluster started from. It is on whatever holds the data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub source: Source,
    pub backup: String,
    pub served: Timestamp,
}

impl Record for Origin {
    const ANNOTATION: &'static str = ORIGIN_ANNOTATION;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::record::VERSION;
    use crate::k8s::fixtures::object;

    fn read<R: Record>(text: &str) -> Option<R> {
        R::of(&object(&json!({"metadata": {"annotations": {R::ANNOTATION: text}}})))
    }

    /// Each line is an annotation's key and a value that a release has stored.
    fn stored(annotation: &str) -> impl Iterator<Item = (&'static str, Value)> {
        let lines = include_str!("stored_records.txt").lines().filter_map(|line| line.split_once(' '));
        let texts: Vec<_> = lines.filter(|(key, _)| *key == annotation).map(|(_, text)| text).collect();
        assert!(!texts.is_empty(), "{annotation}");
        texts.into_iter().map(|text| (text, serde_json::from_str(text).unwrap()))
    }

    /// Whether `whole` has everything that `part` has.
    fn covers(whole: &Value, part: &Value) -> bool {
        part.as_object()
            .map_or(whole == part, |fields| fields.iter().all(|(key, value)| covers(&whole[key], value)))
    }

    fn check<R: Record>() {
        for (text, mut value) in stored(R::ANNOTATION) {
            let written = json!(read::<R>(text).unwrap());
            // `Origin` has taken its place, for restores by this release.
            value.as_object_mut().unwrap().remove("founded");
            assert!(covers(&written, &value), "{text} is read as {written}");
            assert!(value["version"] != VERSION || written == value, "{text} is written as {written}");
        }
    }

    #[test]
    fn every_stored_record_is_read_whole_and_todays_are_written_as_pinned() {
        check::<BackupRecord>();
        check::<Order>();
        check::<RestoreRecord>();
        check::<Origin>();
    }

    #[test]
    fn the_fingerprint_of_an_order_is_fixed() {
        let order: Order = read(stored(Order::ANNOTATION).next().unwrap().0).unwrap();
        assert_eq!(order.fingerprint(), "3078856c135db90b");
    }

    #[test]
    fn a_record_that_is_empty_garbled_or_of_a_later_release_is_none() {
        let (_, mut later) = stored(RestoreRecord::ANNOTATION).next().unwrap();
        later["version"] = (VERSION + 1).into();
        for text in ["", "{}", "[]", "null", r#"{"phase": "Cleaning"}"#, r#"{"id": "#, &later.to_string()] {
            assert!(read::<RestoreRecord>(text).is_none() && read::<Order>(text).is_none(), "{text}");
        }
    }
}

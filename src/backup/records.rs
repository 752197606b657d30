//! What backups and restores must not forget, kept as JSON in annotations. The keys are a stored format.

use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::failure::Failure;
use super::task::Stored;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{BACKUP_RECORD_ANNOTATION, RESTORE_ORDER_ANNOTATION, RESTORE_RECORD_ANNOTATION};
use crate::k8s::hash::hash;
use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object};

pub trait Record: Serialize + DeserializeOwned {
    const ANNOTATION: &'static str;

    fn of(object: &Object) -> Option<Self> {
        serde_json::from_str(object.annotation(Self::ANNOTATION)?).ok()
    }

    fn store(&self, patch: JsonPatch, object: &Object) -> JsonPatch {
        patch.annotate(object, Self::ANNOTATION, &json!(self).to_string())
    }

    fn erase(patch: JsonPatch, object: &Object) -> JsonPatch {
        if object.annotation(Self::ANNOTATION).is_some() {
            patch.set_entry(ANNOTATIONS, Self::ANNOTATION, None)
        } else {
            patch
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackupRecord {
    /// The schedule in force, and the time from which its next turn is counted.
    pub schedule: String,
    pub since: Timestamp,
    pub last: Option<Stored>,
    /// The last request whose Job has ended.
    pub request: Option<String>,
    /// The UID of the last Job that has been taken in.
    pub job: String,
    pub failing: Option<Failing>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failing {
    pub failure: Failure,
    pub since: Timestamp,
}

impl Record for BackupRecord {
    const ANNOTATION: &'static str = BACKUP_RECORD_ANNOTATION;
}

/// A ClusterRestore's request, on its Cluster. There is one at a time, and taking it away cancels it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order {
    /// The ClusterRestore's UID.
    pub id: String,
    pub name: String,
    pub backup: String,
    pub identity_secret_name: Option<String>,
    pub is_trial: bool,
    pub created: Timestamp,
}

impl Order {
    /// The same for a ClusterRestore that is created again.
    pub fn fingerprint(&self) -> String {
        hash(&json!([self.name, self.backup]))
    }
}

impl Record for Order {
    const ANNOTATION: &'static str = RESTORE_ORDER_ANNOTATION;
}

/// How far a restore has come. It is on the Cluster, and once it is over on the ClusterRestore too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RestoreRecord {
    /// `None` for the restore that founds a Cluster.
    pub order: Option<Order>,
    pub phase: Phase,
    pub started: Timestamp,
    /// The backup's name, once it has been found.
    pub backup: Option<String>,
    /// How many members etcd had.
    pub members: usize,
    /// Whether a Job that writes to the claim has been started once (1) or more often (2).
    pub loads: u8,
    /// When the Cluster first served from `restoreFrom`. Each later record carries it on.
    pub founded: Option<Timestamp>,
    /// Why it failed, or is being undone.
    pub failure: Option<Failure>,
    /// What it waits for.
    pub wait: Option<Wait>,
    /// What the user should know of a restore that succeeded.
    pub remarks: Vec<String>,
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

impl Record for RestoreRecord {
    const ANNOTATION: &'static str = RESTORE_RECORD_ANNOTATION;
}

//! What the operator asks of a Job, and what the Job answers in its termination message.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::crd::cluster::{CertificateType, Store};

/// Holds the [`Task`] as JSON.
pub const TASK_VARIABLE: &str = "TREFOIL_TASK";

/// What a Job finds in its working directory.
pub mod paths {
    pub const REPORT: &str = "report";
    /// `ca.crt`, `client.crt` and `client.key`.
    pub const ETCD: &str = "etcd";
    /// `<type>/tls.crt` and `<type>/tls.key`, as in the archive.
    pub const SECRETS: &str = "secrets";
    pub const CREDENTIALS: &str = "credentials";
    pub const IDENTITY: &str = "identity";
    /// The claim that is the store.
    pub const STORE: &str = "store";
    pub const WORK: &str = "work";
    /// The claim of etcd's first member.
    pub const DATA: &str = "data";
}

/// The key pairs on which the data depends.
pub const ARCHIVED_PAIRS: [CertificateType; 3] =
    [CertificateType::Ca, CertificateType::Sa, CertificateType::Proxy];

/// The format that this release writes. It reads this one and all before it.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    Backup(Backup),
    Fetch(Fetch),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Backup {
    pub store: Store,
    pub name: String,
    pub manifest: Manifest,
    pub etcd_url: String,
    /// Empty for an archive that is not encrypted.
    pub recipients: Vec<String>,
    pub keep: usize,
}

/// Checks an archive, and leaves its snapshot and etcd prefix in the work folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetch {
    pub store: Store,
    pub wanted: Wanted,
    /// If given, the archive's keys go to the log, encrypted to this.
    pub handover: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wanted {
    pub cluster: String,
    pub namespace: String,
    /// Whether another namespace will do, if it is the only one with backups of that Cluster.
    pub allows_any_namespace: bool,
    /// A name, or `latest`.
    pub backup: String,
}

/// `manifest.json` in the archive. Its keys are a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub cluster: String,
    pub namespace: String,
    pub taken_at: Timestamp,
    pub k0s_version: String,
    pub etcd_image: String,
    pub etcd_prefix: String,
    #[serde(rename = "serviceCIDR")]
    pub service_cidr: String,
    /// The ClusterRestores that the data has been through.
    pub restores: Vec<String>,
}

pub type Report<T> = Result<T, Failure>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub name: String,
    pub time: Timestamp,
    pub size_bytes: u64,
    /// Why older backups could not be deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune_failure: Option<String>,
    /// The newest backups that the store had for the Cluster's name and namespace afterwards, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetched {
    pub name: String,
    pub manifest: Manifest,
    /// Tells whether a Cluster has the archive's CA.
    pub authority: String,
}

//! What the operator asks of a Job, and what the Job answers in its termination message.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalogue::{Listing, Source};
use super::failure::Failure;
use crate::crd::cluster::{CertificateType, Store};
use crate::hosted::x509::certificates;
use crate::k8s::hash::digest;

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
    /// `config.yaml`: the EncryptionConfiguration that the Cluster's API server has now.
    pub const ENCRYPTION: &str = "encryption";
    pub const ENCRYPTION_FILE: &str = "config.yaml";
    pub const IDENTITY: &str = "identity";
    /// The claim that is the store.
    pub const STORE: &str = "store";
    pub const WORK: &str = "work";
    /// The claim of etcd's first member.
    pub const DATA: &str = "data";
}

/// The key pairs that every archive has. That of a Cluster with an admin signer has that too.
pub const ARCHIVED_PAIRS: [CertificateType; 3] =
    [CertificateType::Ca, CertificateType::Sa, CertificateType::Proxy];

/// The format that this release writes. It reads this one and all before it.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    Backup(Box<Backup>),
    List(List),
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
    /// The backups of other incarnations that this Cluster continues, or was told to leave behind.
    pub superseded: Vec<String>,
    /// An earlier backup of the same data, to be deleted once this one is verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    pub encryption: Encryption,
    pub unaccepted: Option<KeysInUse>,
    /// For each purpose, the IDs of the keys that the pods trust.
    #[serde(default)]
    pub trusted: BTreeMap<String, Vec<String>>,
    /// The IDs of the keys with which some pod may sign.
    #[serde(default)]
    pub signers: Vec<String>,
}

/// Keys that a Job fails for if the store knows one as dropped. The Cluster's own record of that is lost with its
/// namespace, and an old export may then bring the key back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeysInUse {
    pub ids: Vec<String>,
    /// The value of the annotation by which a person accepts them.
    pub acceptance: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct List {
    pub store: Store,
    pub source: Source,
}

/// Checks an archive, and leaves in the work folder its snapshot, its etcd prefix and the edits that make a clone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetch {
    pub store: Store,
    pub source: Source,
    /// A name, or `latest`.
    pub backup: String,
    pub superseded: Vec<String>,
    pub is_clone: bool,
    pub encryption: Encryption,
    /// What the operator needs of the archive goes to the log, encrypted to this.
    pub handover: String,
    pub hands_over_pairs: bool,
    /// Whether Secrets under an earlier key of `spec.encryption` may be stored plain, if the Cluster has no key.
    #[serde(default)]
    pub may_decrypt: bool,
    /// The keys that the Cluster has already.
    pub unaccepted: Option<KeysInUse>,
    /// The [`digest_of_cas`] that the Cluster publishes to its pods, if it has a CA yet.
    pub published_cas: Option<String>,
}

/// Of a file that is no bundle, only the first certificate counts.
pub fn digest_of_cas(pem: &str, is_bundle: bool) -> String {
    digest(certificates(pem).take(if is_bundle { usize::MAX } else { 1 }).map(pem::Pem::into_contents))
}

/// Whether the Cluster's API server encrypts what it writes to etcd.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encryption {
    Off,
    /// The Job has the configuration in [`paths::ENCRYPTION`], if that exists.
    Mounted,
    /// The same, with the keys of `spec.encryption`. A restore stores every Secret under those.
    Managed,
    /// It may, with a configuration that a Job cannot mount.
    Unknown,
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
    /// The server in the Cluster's kubeconfig, which its workers dial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The IDs of keys that the Cluster has had and no longer trusts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired_keys: Vec<String>,
}

impl Manifest {
    pub fn source(&self) -> Source {
        Source { cluster: self.cluster.clone(), namespace: self.namespace.clone() }
    }
}

pub type Report<T> = Result<T, Failure>;

/// A backup that is in the store. Its keys are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub name: String,
    pub time: Timestamp,
    pub size_bytes: u64,
    /// Why older backups could not be deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Readability::is_proved")]
    pub readability: Readability,
    /// What the store held afterwards.
    #[serde(flatten)]
    pub listing: Listing,
}

/// Whether an API server with the Cluster's keys could read a snapshot. Its keys are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Readability {
    #[default]
    Proved,
    /// Some objects are encrypted with a key that no Job can try, as a KMS plugin has.
    Unchecked(String),
    /// Only the archive's own keys open it. They have been handed over, joined with the Cluster's. A clone gets
    /// fresh ones in their place.
    NeedsArchivedKeys(String),
    /// Says which objects the keys do not open.
    Unreadable(String),
}

impl Readability {
    fn is_proved(&self) -> bool {
        *self == Self::Proved
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetched {
    pub name: String,
    pub manifest: Manifest,
    /// Tells whether a Cluster has the archive's CA.
    pub authority: String,
    /// The same, for a CA that the Cluster trusts or has retired.
    #[serde(default)]
    pub authority_id: String,
    /// The later backup whose keys have taken the place of the archive's, since a rotation has retired those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys_from: Option<String>,
    /// The newest backup of the incarnation that took this one.
    #[serde(default)]
    pub head: Option<String>,
    #[serde(default)]
    pub readability: Readability,
    /// Whether the Job's log has something for the operator.
    #[serde(default)]
    pub has_handed_over: bool,
}

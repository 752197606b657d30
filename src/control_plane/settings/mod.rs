//! A Cluster's spec with one spelling, every default filled in and every value checked.

mod flags;
mod k0s_config;
mod k0s_schema;
mod resolve;
mod spellings;
mod storage;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::k0s_config::is_host;
pub use self::k0s_schema::CONFIG_REFUSED;
pub use self::resolve::{Pins, inherited, unsupported};
pub use self::storage::{check_data_source, is_sqlite, quantity_bytes};
#[cfg(test)]
pub use self::tests::fixture;
pub use self::volumes::claim_bytes;
use super::names::Names;
use super::patches::Patch;
use crate::crd::cluster::{CertificateType, ExtraMetadata, ServiceType};

/// Everything that the builders need to know about a Cluster.
#[derive(Clone)]
pub struct Settings {
    pub names: Names,
    /// The Cluster's labels and annotations, as far as its children inherit them.
    pub inherited: ExtraMetadata,
    pub replicas: i32,
    /// The k0s version, spelt as an image tag.
    pub version: String,
    /// The k0s image, with its tag.
    pub image: String,
    pub external_address: Option<String>,
    pub service: Service,
    /// The `k0sConfig` document, or a bare one.
    pub k0s_config: Value,
    /// `controlPlaneFlags` as written.
    pub flags: Vec<String>,
    /// The same, as the words that k0s gets.
    pub arguments: Vec<String>,
    pub storage: Storage,
    /// Whether kine's Secret names a SQLite file. Only a pass, which reads the Secret, can tell.
    pub has_sqlite_secret: bool,
    pub data_volume: DataVolume,
    /// The Secrets that the user provides, by what they are for.
    pub certificate_refs: BTreeMap<CertificateType, String>,
    pub manifests: Vec<Volume>,
    pub mounts: Vec<Volume>,
    /// Requests and limits of the k0s container: an object, perhaps empty.
    pub resources: Value,
    pub service_account: Option<String>,
    pub topology_spread_constraints: Vec<Value>,
    pub kubeconfig_metadata: ExtraMetadata,
    pub patches: Vec<Patch>,
    /// Parts of the spec that have no effect, each as a sentence for the user.
    pub ignored: Vec<String>,
}

impl Settings {
    /// The Secret that holds a key pair, be it the user's or a generated one.
    pub fn secret(&self, pair: CertificateType) -> String {
        self.certificate_refs.get(&pair).cloned().unwrap_or_else(|| self.names.generated_secret(pair))
    }

    pub fn etcd(&self) -> Option<&Etcd> {
        match &self.storage {
            Storage::Etcd(etcd) => Some(etcd),
            Storage::Kine(_) => None,
        }
    }

    /// Whether the hosted cluster's objects are in a file on the data volume.
    pub fn uses_sqlite(&self) -> bool {
        match &self.storage {
            Storage::Kine(Kine::Sqlite) => true,
            Storage::Kine(Kine::Url(url)) => is_sqlite(url),
            Storage::Kine(Kine::Secret(_)) => self.has_sqlite_secret,
            Storage::Etcd(_) => false,
        }
    }

    /// Whether the hosted cluster's objects are still there after the Cluster is deleted.
    pub fn data_outlives_cluster(&self) -> bool {
        match (self.etcd(), &self.data_volume) {
            (Some(etcd), _) => !etcd.auto_delete_claims,
            _ if !self.uses_sqlite() => true,
            (None, DataVolume::EmptyDir) => false,
            (None, DataVolume::HostPath(_)) => true,
            (None, DataVolume::Claim { auto_delete, .. }) => !auto_delete,
        }
    }
}

#[derive(Clone)]
pub struct Service {
    pub type_: ServiceType,
    pub api_port: i32,
    pub konnectivity_port: i32,
    pub metadata: ExtraMetadata,
    pub load_balancer_class: Option<String>,
    pub external_traffic_policy: Option<String>,
}

#[derive(Clone)]
pub enum Storage {
    Etcd(Box<Etcd>),
    Kine(Kine),
}

#[derive(Clone, Debug)]
pub struct Etcd {
    /// The spec's image, or else the one that the Cluster is pinned to.
    pub image: String,
    /// 1, 3, 5 or 7, when the user chose.
    pub members: Option<i32>,
    pub args: Vec<String>,
    /// Requests and limits: an object, perhaps empty.
    pub resources: Value,
    /// The size of each claim, as a quantity.
    pub size: String,
    pub size_bytes: u64,
    pub storage_class: Option<String>,
    pub auto_delete_claims: bool,
    /// Present when the job is enabled.
    pub defrag: Option<Defrag>,
}

#[derive(Clone, Debug)]
pub struct Defrag {
    pub schedule: String,
    pub image: String,
    pub rule: String,
}

/// Where kine finds its database. It has no `Debug`, because a URL may hold a password.
#[derive(Clone, PartialEq)]
pub enum Kine {
    /// k0s's default: a SQLite file on the data volume.
    Sqlite,
    Url(String),
    Secret(String),
}

/// The volume behind k0s's data directory.
#[derive(Clone, Debug, PartialEq)]
pub enum DataVolume {
    EmptyDir,
    HostPath(String),
    Claim { name: String, template: Value, auto_delete: bool },
}

/// An extra volume of the k0s container.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub name: String,
    pub path: String,
    pub read_only: bool,
    /// The fields of a pod's volume source.
    pub source: serde_json::Map<String, Value>,
}

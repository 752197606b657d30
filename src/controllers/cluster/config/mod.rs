//! A Cluster's spec with one spelling, every default filled in and every value checked.

pub mod api_flags;
pub mod audit;
pub mod backup;
pub mod built_in_volumes;
pub mod children;
pub mod encryption;
pub mod etcd_arguments;
mod flags;
pub mod images;
mod ingress;
pub mod k0s_config;
mod k0s_schema;
pub mod mounted;
pub mod patches;
mod resolve;
mod service;
mod spellings;
mod storage;
#[cfg(test)]
mod tests;
pub mod version;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use self::audit::Audit;
use self::backup::Backup;
use self::patches::Patch;
pub use self::service::PORT_FIELDS;
pub use self::storage::{check_data_source, is_sqlite};
#[cfg(test)]
pub use self::tests::fixture;
use crate::crd::cluster::{CertificateType, ExtraMetadata, FleetDefaults, RestoreFrom, ServiceType, Store};
use crate::hosted::names::Names;
use crate::k8s::StringMap;
use crate::runtime::child::metadata::Metadata;

/// The authorities that every Cluster has, whatever its storage.
pub const SHARED_AUTHORITIES: [CertificateType; 3] =
    [CertificateType::Ca, CertificateType::Sa, CertificateType::Proxy];
/// The keys that only some Clusters have, beside etcd's CA. Only Trefoil makes them.
pub const OPTIONAL_KEYS: [CertificateType; 2] = [CertificateType::Admin, CertificateType::Encryption];
const ETCD_LEAVES: [CertificateType; 3] =
    [CertificateType::ApiserverEtcdClient, CertificateType::EtcdServer, CertificateType::EtcdPeer];
/// The leaves of the cluster CA. The control plane runs without them, and a new one restarts none of its pods.
pub const FEATURE_LEAVES: [CertificateType; 2] =
    [CertificateType::IngressProxy, CertificateType::MetricsClient];

/// The authority that signs a pair, if that is a leaf.
pub fn issuer_of(pair: CertificateType) -> Option<CertificateType> {
    let of_etcd = ETCD_LEAVES.contains(&pair).then_some(CertificateType::Etcd);
    of_etcd.or(FEATURE_LEAVES.contains(&pair).then_some(CertificateType::Ca))
}

pub fn is_leaf(pair: CertificateType) -> bool {
    issuer_of(pair).is_some()
}

/// What a Cluster runs where its spec names nothing.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Pins {
    pub k0s_version: String,
    pub etcd_image: String,
    /// That of a clone, which keeps its source's.
    pub etcd_prefix: Option<String>,
    pub node_ports: Option<[i32; 2]>,
    /// The size with which the Cluster's NATS was made.
    pub nats_members: Option<i32>,
    /// Whether SQLite gets a claim where `persistence` names no type: not while its data may be in an emptyDir.
    pub has_default_claim: bool,
    /// Whether the data is known to be in SQLite, whatever kine's Secret may turn out to say.
    pub has_sqlite_data: bool,
    pub defaults: Arc<FleetDefaults>,
    pub has_default_requests: bool,
    /// Whether the Cluster has never had keys.
    pub is_new: bool,
    pub has_admin_signer: bool,
    pub has_encryption_key: bool,
}

/// Everything that the builders need to know about a Cluster.
#[derive(Clone)]
#[expect(clippy::struct_field_names, reason = "the spec calls it k0sConfig")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Config {
    pub names: Names,
    /// The Cluster's labels and annotations, as far as its children inherit them.
    pub inherited: Metadata,
    pub replicas: i32,
    /// The k0s version, spelt as an image tag.
    pub version: String,
    /// The k0s image, with its tag.
    pub image: String,
    pub external_address: Option<String>,
    pub service: ApiService,
    pub ingress: Option<Ingress>,
    pub monitoring: Option<Monitoring>,
    /// Not among any child's inputs, so that a change waits for the next rollout.
    pub defaults: Arc<FleetDefaults>,
    pub has_default_requests: bool,
    /// The `k0sConfig` document, or a bare one.
    pub k0s_config: Value,
    /// `controlPlaneFlags` as written.
    pub flags: Vec<String>,
    /// The same, as the words that k0s gets.
    pub arguments: Vec<String>,
    pub storage: Storage,
    /// What kine's Secret holds, and whether that names a SQLite file. Both are set once the Secret has been read.
    pub data_source: Option<String>,
    pub has_sqlite_secret: bool,
    pub data_volume: DataVolume,
    /// What `data_volume` is on SQLite, where the spec leaves that open.
    pub default_claim: Option<DataVolume>,
    /// The Secrets that the user provides, by what they are for.
    pub certificate_refs: BTreeMap<CertificateType, String>,
    /// Whether the admin kubeconfig is signed by an authority of its own, and not by the cluster CA.
    pub has_admin_signer: bool,
    /// `spec.encryption.enabled`.
    pub wants_encryption: bool,
    /// Whether stored Secrets may need the key of `spec.encryption`, whatever the spec says now.
    pub has_encryption_key: bool,
    pub audit: Option<Audit>,
    pub has_network_policies: bool,
    pub manifests: Vec<Volume>,
    pub mounts: Vec<Volume>,
    /// Requests and limits of the k0s container: an object, perhaps empty.
    pub resources: Value,
    pub service_account: Option<String>,
    pub topology_spread_constraints: Vec<Value>,
    pub kubeconfig_metadata: ExtraMetadata,
    pub patches: Vec<Patch>,
    /// What the API server's keys start with.
    pub etcd_prefix: String,
    pub backup: Option<Result<Backup, String>>,
    /// A restore needs it whatever else is wrong with `spec.backup`.
    pub backup_store: Option<Store>,
    pub restore_from: Option<RestoreFrom>,
    /// Parts of the spec that have no effect, each as a sentence for the user.
    pub ignored: Vec<String>,
}

impl Config {
    /// The Secret that holds a key pair, be it the user's or a generated one.
    pub fn secret(&self, pair: CertificateType) -> String {
        self.certificate_refs.get(&pair).cloned().unwrap_or_else(|| self.names.generated_secret(pair))
    }

    /// The key pairs that the Cluster needs, authorities first.
    pub fn pairs(&self) -> Vec<CertificateType> {
        let for_etcd =
            self.etcd().into_iter().flat_map(|_| [CertificateType::Etcd].into_iter().chain(ETCD_LEAVES));
        let for_features = [
            self.ingress.as_ref().map(|_| CertificateType::IngressProxy),
            self.monitoring.as_ref().map(|_| CertificateType::MetricsClient),
        ];
        // First, since a Cluster that has its CA and lacks this signer is taken to be from before there was one.
        let admin = self.has_admin_signer.then_some(CertificateType::Admin);
        let encryption = self.manages_encryption().then_some(CertificateType::Encryption);
        let authorities = admin.into_iter().chain(SHARED_AUTHORITIES).chain(encryption);
        authorities.chain(for_etcd).chain(for_features.into_iter().flatten()).collect()
    }

    pub fn manages_encryption(&self) -> bool {
        self.wants_encryption || self.has_encryption_key
    }

    /// Whether etcd is to have no pods, once the control plane has none.
    pub fn stops_etcd(&self) -> bool {
        self.replicas == 0 && self.etcd().is_some_and(|etcd| etcd.may_stop)
    }

    /// The key pairs that k0s reads at start.
    pub fn mounted_pairs(&self) -> impl Iterator<Item = CertificateType> + use<> {
        self.pairs()
            .into_iter()
            .filter(|pair| !is_leaf(*pair) || *pair == CertificateType::ApiserverEtcdClient)
    }

    /// Whether the user has undertaken to provide a pair.
    pub fn is_provided(&self, pair: CertificateType) -> bool {
        // k0smotron lists the client certificate that it generates among the user's.
        let is_k0smotrons = |name: &String| {
            pair == CertificateType::ApiserverEtcdClient && *name == self.names.generated_secret(pair)
        };
        self.certificate_refs.get(&pair).is_some_and(|name| !is_k0smotrons(name))
    }

    pub fn service_cidr(&self) -> &str {
        self.k0s_config["spec"]["network"]["serviceCIDR"]
            .as_str()
            .filter(|range| !range.is_empty())
            .unwrap_or("10.96.0.0/12")
    }

    pub fn etcd(&self) -> Option<&Etcd> {
        match &self.storage {
            Storage::Etcd(etcd) => Some(etcd),
            Storage::Kine(_) => None,
        }
    }

    pub fn nats(&self) -> Option<&Nats> {
        if let Storage::Kine(Kine::Nats(nats)) = &self.storage { Some(nats) } else { None }
    }

    /// Whether the hosted cluster's objects are in a file on the data volume.
    pub fn uses_sqlite(&self) -> bool {
        match &self.storage {
            Storage::Kine(Kine::Sqlite) => true,
            Storage::Kine(Kine::Url(url)) => is_sqlite(url),
            Storage::Kine(Kine::Secret(_)) => self.has_sqlite_secret,
            Storage::Kine(Kine::Nats(_)) | Storage::Etcd(_) => false,
        }
    }

    /// Takes in what kine's Secret says, and gives SQLite its default claim.
    pub fn set_sqlite_secret(&mut self, is_sqlite: bool) {
        self.has_sqlite_secret = is_sqlite;
        if let Some(claim) = &self.default_claim {
            self.data_volume = if self.uses_sqlite() { claim.clone() } else { DataVolume::EmptyDir };
        }
    }

    /// Whether the hosted cluster's objects are still there after the Cluster is deleted.
    pub fn data_outlives_cluster(&self) -> bool {
        match (self.etcd(), &self.data_volume) {
            (Some(etcd), _) => !etcd.auto_delete_claims,
            (None, volume) if self.nats().is_some() => {
                !matches!(volume, DataVolume::Claim { auto_delete: true, .. })
            }
            _ if !self.uses_sqlite() => true,
            (None, DataVolume::EmptyDir) => false,
            (None, DataVolume::HostPath(_)) => true,
            (None, DataVolume::Claim { auto_delete, .. }) => !auto_delete,
        }
    }
}

#[derive(Clone)]
pub struct ApiService {
    pub type_: ServiceType,
    pub api_port: i32,
    pub konnectivity_port: i32,
    /// For each of the two, whether it is a node port that the spec leaves open.
    pub unnamed: [bool; 2],
    /// Whether the Cluster has had node ports, which workers may dial.
    pub has_pinned_ports: bool,
    pub metadata: ExtraMetadata,
    pub load_balancer_class: Option<String>,
    pub external_traffic_policy: Option<String>,
}

#[derive(Clone)]
pub struct Ingress {
    pub api_host: String,
    pub konnectivity_host: String,
    pub port: i32,
    pub routes: Routes,
    pub annotations: StringMap,
    pub proxy_image: Option<String>,
}

/// What tells the shared proxy about a Cluster.
#[derive(Clone)]
pub enum Routes {
    Ingress {
        class: Option<String>,
    },
    Gateway {
        parents: Vec<Value>,
    },
    /// Something that the user keeps.
    Users,
}

/// An image is `None` where the spec leaves it to Trefoil.
#[derive(Clone)]
pub struct Monitoring {
    pub prometheus_image: Option<String>,
    pub proxy_image: Option<String>,
}

impl Monitoring {
    /// That of the proxy, and that of Prometheus behind it.
    pub const PORTS: [i32; 2] = [8090, 9090];

    pub fn annotations() -> StringMap {
        let entries =
            [("scrape", "true".into()), ("port", Self::PORTS[0].to_string()), ("path", "/metrics".into())];
        entries.map(|(key, value)| (format!("prometheus.io/{key}"), value)).into()
    }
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
    /// Whether `members` is 0.
    pub may_stop: bool,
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
    Nats(Nats),
}

/// The NATS server that kine embeds.
#[derive(Clone, PartialEq)]
pub struct Nats {
    /// Fixed when the data is made. Only k0smotron makes more than one.
    pub members: i32,
    /// The size of each claim, as a quantity.
    pub size: String,
    pub storage_class: Option<String>,
}

impl Nats {
    pub const VOLUME: &str = "nats-data";
    pub const CONFIG_FILE: &str = "/etc/nats/nats.conf";
    /// Where a StatefulSet tells its size, also while it is scaled to zero.
    pub const MEMBERS_VARIABLE: &str = "K0SMOTRON_NATS_REPLICAS";

    pub fn data_source(&self) -> String {
        let replicas = if self.members > 1 { format!("&replicas={}", self.members) } else { String::new() };
        format!("nats://?serverConfig={}{replicas}", Self::CONFIG_FILE)
    }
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

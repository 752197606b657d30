//! `Cluster`: a hosted k0s control plane.
//!
//! `v1beta1` and `v1beta2` share one schema. A setting that moved between them therefore has two spellings,
//! and neither has a schema default: it would read as the user's choice and override the other.

mod backup;
mod defaults;
mod ingress;
mod remote;
mod security;
mod status;
mod storage;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::backup::{BackupSpec, BackupStatus, RestoreFrom, S3Store, SourceKeys, Store, StoreStatus};
pub use self::defaults::FleetDefaults;
pub use self::ingress::IngressSpec;
pub use self::remote::{HostStatus, KubeconfigRef, RemoteHostSpec};
pub use self::security::{AuditLevel, AuditSpec, EncryptionSpec, NetworkPolicySpec};
pub use self::status::{
    AVAILABLE, BACKED_UP, CERTIFICATES, ClusterStatus, DELETING, Deprecated, EARLIER_BACKUPS, FUNCTIONAL,
    KEYS_ROTATING, OVERLAP_REMAINS, QUORUM_SPREAD, RESTORING, REWRITE_FAILED, ROLLOUT_PENDING,
    RunningVersion, SCALING, SECRETS_ENCRYPTED, SPEC_ACCEPTED, STORAGE_HEALTHY, Summary, UP_TO_DATE,
    WORKERS_HEALTHY, WorkersStatus,
};
pub use self::storage::{EtcdSpec, NatsSpec, Persistence, StorageSpec, StorageType};
use super::keys::CLUSTERCTL_LABEL;
use super::{Column, Json, Kind, KindNames, Scale, StatusGauge, Version};

/// The kind `Cluster`.
pub struct Cluster;

impl Kind for Cluster {
    type Spec = ClusterSpec;
    type Status = ClusterStatus;

    const NAMES: KindNames = KindNames {
        group: "k0smotron.io",
        kind: "Cluster",
        plural: "clusters",
        short: &["kmc"],
        categories: &[],
    };
    const DESCRIPTION: &'static str = "A Kubernetes control plane that runs as k0s pods in this cluster.";
    const VERSIONS: &'static [Version] = &["v1beta2", "v1beta1"];
    const COLUMNS: &'static [Column] = &[
        Column::string("AVAILABLE", r#".status.conditions[?(@.type=="Available")].status"#),
        Column::integer("READY", ".status.readyReplicas"),
        Column::integer("UP-TO-DATE", ".status.updatedReplicas"),
        Column::string("VERSION", ".status.version"),
        Column::string("ENDPOINT", ".status.endpoint"),
        Column::date("BACKUP", ".status.backup.time").wide(),
        Column::AGE,
    ];
    const GAUGES: &'static [StatusGauge] = &[
        StatusGauge::of_object(
            "backup_last_success_timestamp_seconds",
            "When a Cluster's last good backup was begun.",
            "backup",
            &[("time", None)],
        ),
        StatusGauge::of_object(
            "backup_next_timestamp_seconds",
            "When a Cluster's next backup is due.",
            "backup",
            &[("nextTime", None)],
        ),
        StatusGauge::of_object(
            "backup_size_bytes",
            "The size of a Cluster's last good backup.",
            "backup",
            &[("sizeBytes", None)],
        ),
        StatusGauge::of_object(
            "cluster_workers",
            "The Nodes of a hosted cluster, ready and in all.",
            "workers",
            &[("ready", Some("ready")), ("total", Some("total"))],
        ),
    ];
    const LABELS: &'static [(&'static str, &'static str)] = &[(CLUSTERCTL_LABEL, "")];
    const SCALE: Option<Scale> = Some(Scale { selector_path: ".status.selector" });

    fn refine_schema(root: &mut Value) {
        root["properties"]["spec"]["default"] = json!({"service": {"type": "NodePort"}});
        root["properties"]["metadata"]["properties"]["name"] =
            json!({"type": "string", "maxLength": 63, "pattern": "^[-a-z0-9]+$"});
    }
}

/// The k0s image, without a tag.
pub const DEFAULT_IMAGE: &str = "quay.io/k0sproject/k0s";
/// The port of the hosted API server.
pub const DEFAULT_API_PORT: i32 = 30443;
/// The port that konnectivity agents dial.
pub const DEFAULT_KONNECTIVITY_PORT: i32 = 30132;

/// The tag of the k0s image for a version. Releases are named with `+k0s.`, which a tag cannot hold.
pub fn k0s_tag(version: &str) -> String {
    let tag = version.replace("+k0s.", "-k0s.");
    if tag.contains("-k0s.") { tag } else { format!("{tag}-k0s.0") }
}

/// A rule that a Cluster, in whichever spelling, stays local or stays remote.
const PLACE_IS_FIXED: &str = "\
    (self.?kubeconfigRef.?name.hasValue() || self.?remoteHostCluster.?kubeconfigRef.?name.hasValue()) == \
    (oldSelf.?kubeconfigRef.?name.hasValue() || oldSelf.?remoteHostCluster.?kubeconfigRef.?name.hasValue())";

/// A rule that the storage type, in whichever spelling, does not change to or from etcd.
const STORAGE_TYPE_IS_FIXED: &str = "\
    (self.?kineDataSourceURL.orValue('') == '' && self.?kineDataSourceSecretName.orValue('') == '' \
    && self.?storage.?type.orValue('etcd') == 'etcd') == \
    (oldSelf.?kineDataSourceURL.orValue('') == '' && oldSelf.?kineDataSourceSecretName.orValue('') == '' \
    && oldSelf.?storage.?type.orValue('etcd') == 'etcd')";

/// A rule that kine without a database server has at most one replica.
const SQLITE_HAS_ONE_REPLICA: &str = "\
    self.?replicas.orValue(1) <= 1 \
    || self.?kineDataSourceSecretName.orValue('') != '' \
    || self.?storage.?kine.?dataSourceSecretName.orValue('') != '' \
    || (self.?kineDataSourceURL.orValue('') != '' ? !self.kineDataSourceURL.startsWith('sqlite:') \
    : self.?storage.?type.orValue('etcd') != 'kine' \
    || (self.?storage.?kine.?dataSourceURL.orValue('') != '' \
    && !self.storage.kine.dataSourceURL.startsWith('sqlite:')))";

/// The control plane to run.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": STORAGE_TYPE_IS_FIXED,
        "message": "storage.type cannot change: the control plane would start with no data",
    },
    {
        "rule": SQLITE_HAS_ONE_REPLICA,
        "message": "replicas must be 0 or 1 on SQLite: each replica would keep a database of its own",
    },
    {
        "rule": PLACE_IS_FIXED,
        "message": "remoteHostCluster cannot be added or removed: the control plane would start anew, without its data",
    },
]))]
pub struct ClusterSpec {
    /// The number of control-plane pods. Defaults to 1. Scaling to 0 stops the control plane and keeps its data.
    #[schemars(range(min = 0), extend("default" = 1))]
    pub replicas: Option<i32>,
    /// The k0s image, without a tag but optionally with a digest. Defaults to quay.io/k0sproject/k0s.
    #[schemars(extend("default" = DEFAULT_IMAGE))]
    pub image: Option<String>,
    /// The k0s version, written as v1.35.7, v1.35.7+k0s.0 or v1.35.7-k0s.0. If it is left out, the Cluster stays on the
    /// version that last ran. Downgrades, skipped minor versions and tags such as v1.35 are refused.
    pub version: Option<String>,
    /// The host name or IP address, without a port, at which workers and users reach the API server. By default it is the
    /// address of the Service, its load balancer or a node, depending on service.type.
    pub external_address: Option<String>,
    /// The Service in front of the API server.
    pub service: Option<ServiceSpec>,
    /// A k0s ClusterConfig of up to 100 KiB. Trefoil sets the API address and port, konnectivity port and storage.
    pub k0s_config: Option<Json>,
    /// Up to 256 extra arguments for `k0s controller`, such as --flag=value. They pass through no shell.
    #[schemars(length(max = 256))]
    pub control_plane_flags: Option<Vec<String>>,
    /// Where the hosted cluster keeps its objects. By default it gets an etcd of its own.
    pub storage: Option<StorageSpec>,
    /// The volume for k0s's data directory. It needs to be persistent only if it holds a SQLite database.
    pub persistence: Option<Persistence>,
    /// Up to 16 Secrets with your own `tls.crt` and `tls.key`. Trefoil generates the types that are not listed.
    #[schemars(length(max = 16))]
    pub certificate_refs: Option<Vec<CertificateRef>>,
    /// Up to 128 pod volumes whose *.yaml files k0s applies to the hosted cluster.
    #[schemars(length(max = 128))]
    pub manifests: Option<Vec<Json>>,
    /// Up to 128 extra volumes for the k0s container, each with `path`, `readOnly` and a pod's volume source.
    #[schemars(length(max = 128))]
    pub mounts: Option<Vec<Json>>,
    /// The resource requests and limits of the k0s container. By default it has small requests.
    pub resources: Option<Json>,
    /// The name of the service account of the control-plane and etcd pods.
    pub service_account: Option<String>,
    /// Topology spread constraints of the control-plane and etcd pods.
    pub topology_spread_constraints: Option<Vec<Json>>,
    /// Labels and annotations for the kubeconfig Secret.
    pub kubeconfig_secret_metadata: Option<ExtraMetadata>,
    /// Up to 64 patches to the objects that Trefoil creates, applied in order. Secrets cannot be patched.
    #[schemars(length(max = 64))]
    pub patches: Option<Vec<ChildPatch>>,
    /// Backs up etcd and the Cluster's keys, on a schedule or on request. By default no backups are taken.
    pub backup: Option<BackupSpec>,
    /// The backup that a new Cluster starts from. It is read only while the Cluster has no data.
    pub restore_from: Option<RestoreFrom>,
    /// Exposes the control plane through a shared proxy that routes by SNI and passes TLS through.
    pub ingress: Option<IngressSpec>,
    /// Sidecars that serve the control plane's metrics on port 8090.
    pub monitoring: Option<MonitoringSpec>,
    /// Encrypts the hosted cluster's Secrets at rest. By default they are stored as they are.
    pub encryption: Option<EncryptionSpec>,
    /// Writes the API server's audit log to the standard output of the container audit-log. By default there is none.
    pub audit: Option<AuditSpec>,
    /// Closes etcd, NATS, the join API and the metrics sidecar to other pods.
    pub network_policy: Option<NetworkPolicySpec>,
    /// Runs the control plane in another cluster, which needs Trefoil too. It cannot be added or removed later.
    pub remote_host_cluster: Option<RemoteHostSpec>,

    /// The v1beta1 spelling of controlPlaneFlags.
    #[schemars(length(max = 256))]
    pub controller_plane_flags: Option<Vec<String>>,
    /// The v1beta1 spelling of storage.etcd.
    pub etcd: Option<EtcdSpec>,
    /// The v1beta1 spelling of storage.kine.dataSourceURL. Setting it selects kine.
    #[serde(rename = "kineDataSourceURL")]
    #[schemars(length(max = 4096))]
    pub kine_data_source_url: Option<String>,
    /// The v1beta1 spelling of storage.kine.dataSourceSecretName. Setting it selects kine.
    #[schemars(length(max = 253))]
    pub kine_data_source_secret_name: Option<String>,
    /// The v1beta1 spelling of remoteHostCluster.kubeconfigRef.
    pub kubeconfig_ref: Option<KubeconfigRef>,
}

/// The Service in front of the API server.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceSpec {
    /// The type of the Service: ClusterIP (the default), NodePort or LoadBalancer.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "ClusterIP"))]
    pub type_: Option<ServiceType>,
    /// The API server's port, which for NodePort is also the node port. Defaults to 30443, or to a free node port if
    /// 30443 is taken.
    #[schemars(range(min = 1, max = 65535))]
    pub api_port: Option<i32>,
    /// The port for konnectivity agents, which for NodePort is also the node port. Defaults to 30132, or to a free node
    /// port if 30132 is taken.
    #[schemars(range(min = 1, max = 65535))]
    pub konnectivity_port: Option<i32>,
    /// Extra labels of the Service.
    pub labels: Option<BTreeMap<String, String>>,
    /// Extra annotations of the Service.
    pub annotations: Option<BTreeMap<String, String>>,
    /// The Service's loadBalancerClass, used when type is LoadBalancer.
    pub load_balancer_class: Option<String>,
    /// The Service's externalTrafficPolicy, Cluster or Local, used when type is NodePort or LoadBalancer.
    #[schemars(extend("enum" = ["Cluster", "Local"]))]
    pub external_traffic_policy: Option<String>,
}

/// How the API server is exposed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

/// Sidecars that serve the control plane's metrics.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MonitoringSpec {
    /// If true, the control-plane pods get the metrics sidecars. Defaults to false.
    pub enabled: Option<bool>,
    /// The image of the Prometheus sidecar, with its tag. `trefoil images` prints the default.
    pub prometheus_image: Option<String>,
    /// The image of the nginx sidecar, with its tag. `trefoil images` prints the default.
    pub proxy_image: Option<String>,
}

/// A Secret with `tls.crt` and `tls.key`, in the Cluster's namespace.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct CertificateRef {
    /// What the certificate and key are used for.
    #[serde(rename = "type")]
    pub type_: CertificateType,
    /// The name of the Secret, in the Cluster's namespace. Defaults to <cluster>-<type>.
    pub name: Option<String>,
}

/// What a key pair is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CertificateType {
    Ca,
    Sa,
    Proxy,
    Etcd,
    ApiserverEtcdClient,
    EtcdPeer,
    EtcdServer,
    // Users cannot bring these.
    #[serde(skip)]
    Admin,
    #[serde(skip)]
    Encryption,
    #[serde(skip)]
    IngressProxy,
    #[serde(skip)]
    MetricsClient,
}

impl CertificateType {
    /// The spelling in `certificateRefs`, which is also the suffix of the generated Secret.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ca => "ca",
            Self::Sa => "sa",
            Self::Proxy => "proxy",
            Self::Etcd => "etcd",
            Self::ApiserverEtcdClient => "apiserver-etcd-client",
            Self::EtcdPeer => "etcd-peer",
            Self::EtcdServer => "etcd-server",
            Self::Admin => "admin-signer",
            Self::Encryption => "encryption-keys",
            Self::IngressProxy => "ingress-haproxy",
            Self::MetricsClient => "metrics-client",
        }
    }
}

/// Labels and annotations to add to an object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ExtraMetadata {
    /// Labels to add.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to add.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// A patch to the generated objects of one kind and component.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct ChildPatch {
    /// Selects the generated objects to patch.
    pub target: PatchTarget,
    /// The change to make.
    pub patch: PatchBody,
}

/// Selects children.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct PatchTarget {
    /// The kind of the objects to patch, such as StatefulSet.
    pub kind: String,
    /// The app.kubernetes.io/component label of the objects to patch, such as control-plane or etcd.
    pub component: String,
}

/// A patch in one of three formats.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct PatchBody {
    /// The format of the patch: json (RFC 6902), merge (RFC 7386) or strategic.
    #[serde(rename = "type")]
    pub type_: PatchType,
    /// The patch, as up to 64 KiB of YAML or JSON.
    #[schemars(length(max = 65536))]
    pub content: String,
}

/// The format of a patch.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatchType {
    Json,
    Merge,
    Strategic,
}

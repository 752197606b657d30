//! What a `Cluster` reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backup::BackupStatus;
use super::remote::HostStatus;

/// The observed state of the control plane.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The number of control-plane pods that exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The number of control-plane pods that are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    /// The number of control-plane pods that run the current spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_replicas: Option<i32>,
    /// The label selector of the control-plane pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The k0s version that the control plane is set to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The k0s versions that have served from the present pods, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<RunningVersion>,
    /// The UID of the hosted cluster's namespace kube-system, once its API server has answered.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// A hash that changes with the content of the kubeconfig Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig_hash: Option<String>,
    /// The cluster that runs the control plane, if spec.remoteHostCluster names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<HostStatus>,
    /// In a remote host: the namespace of the Lease by which the management cluster sees that the Trefoil here runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_namespace: Option<String>,
    /// The URL of the hosted API server, as written in the kubeconfig Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The earliest expiry time among the certificates in the Cluster's Secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificates_expire_at: Option<Time>,
    /// The last successful backup, the next scheduled backup, and the contents of the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
    /// An identifier that changes each time a ClusterRestore replaces the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_restore: Option<String>,
    /// The hosted cluster's Nodes, while its API server answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<WorkersStatus>,
    /// The IDs of the CAs that the kubeconfig Secret trusts. There are two during a rotation.
    #[serde(default, rename = "caKeyIDs", skip_serializing_if = "Vec::is_empty")]
    pub ca_key_ids: Vec<String>,
    /// The ID of the key with which all API servers last signed service-account tokens.
    #[serde(rename = "serviceAccountKeyID", skip_serializing_if = "Option::is_none")]
    pub service_account_key_id: Option<String>,
    #[serde(flatten)]
    pub v1beta1: Summary,
    /// The status fields of v1beta1, in the place where v1beta2 clients look for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<Deprecated<Summary>>,
}

/// The Nodes of a hosted cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct WorkersStatus {
    /// The number of Nodes that are ready.
    pub ready: i32,
    /// The number of Nodes.
    pub total: i32,
}

/// A version that control-plane pods run.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct RunningVersion {
    /// The k0s version.
    pub version: String,
    /// The number of pods that run it.
    pub replicas: i32,
}

/// The status fields of v1beta1.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Whether every replica is ready. Prefer the Available condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// How the last reconcile ended. It is kept for v1beta1 clients; prefer the conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciliation_status: Option<String>,
}

/// Status fields of older versions.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Deprecated<T> {
    /// The status fields of v1beta1.
    pub v1beta1: Option<T>,
}

// The conditions that an object in front of a Cluster reads.
pub const AVAILABLE: &str = "Available";
pub const CERTIFICATES: &str = "CertificatesAvailable";
pub const DELETING: &str = "Deleting";
pub const ROLLOUT_PENDING: &str = "RolloutPending";
pub const SCALING: &str = "ControlPlaneScaling";
pub const SPEC_ACCEPTED: &str = "SpecAccepted";
pub const UP_TO_DATE: &str = "ControlPlaneUpToDate";

/// The condition that says whether the hosted API server answers.
pub const FUNCTIONAL: &str = "ControlPlaneFunctional";
/// The condition that says how the last backup ended.
pub const BACKED_UP: &str = "BackedUp";
/// The condition that says whether etcd is well.
pub const STORAGE_HEALTHY: &str = "StorageHealthy";
/// Its reason while a restore replaces the data.
pub const RESTORING: &str = "Restoring";
/// The condition that says that the store has backups of data which the Cluster lacks.
pub const EARLIER_BACKUPS: &str = "EarlierBackups";
/// The condition that says whether the hosted cluster has a worker that serves.
pub const WORKERS_HEALTHY: &str = "WorkersHealthy";
/// The condition that says whether etcd would outlast the loss of any one node or zone.
pub const QUORUM_SPREAD: &str = "QuorumSpread";
/// The condition that says whether every stored Secret is encrypted.
pub const SECRETS_ENCRYPTED: &str = "SecretsEncrypted";
/// The condition that says that two keys are trusted for one purpose.
pub const KEYS_ROTATING: &str = "KeysRotating";
/// Its reason where no rotation is under way.
pub const OVERLAP_REMAINS: &str = "OverlapRemains";
/// The reason of `SecretsEncrypted` while the hosted cluster refuses to store a Secret anew.
pub const REWRITE_FAILED: &str = "RewriteFailed";

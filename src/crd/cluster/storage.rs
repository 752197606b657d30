//! The fields of a `Cluster` that say where data is kept.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::crd::json::Json;

/// Where the hosted cluster keeps its objects.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct StorageSpec {
    /// etcd (the default), kine or nats. It cannot be changed.
    #[serde(rename = "type")]
    pub type_: Option<StorageType>,
    /// The Cluster's own etcd, for type etcd.
    pub etcd: Option<EtcdSpec>,
    /// The SQL database, for type kine.
    pub kine: Option<KineSpec>,
    /// The embedded NATS server, for type nats. It is experimental, and allows one replica.
    pub nats: Option<NatsSpec>,
}

/// A NATS server inside kine.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct NatsSpec {
    /// The claim of the control-plane pod.
    pub persistence: Option<ClaimSpec>,
}

/// The kind of data store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StorageType {
    Etcd,
    Kine,
    Nats,
}

/// An etcd cluster that serves one control plane.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EtcdSpec {
    /// The etcd image, with its tag. When left out, the Cluster keeps the image it started with.
    pub image: Option<String>,
    /// Number of members: 1, 3, 5 or 7. When left out, etcd grows with replicas and never shrinks.
    #[schemars(extend("enum" = [1, 3, 5, 7]))]
    pub members: Option<i32>,
    /// Extra arguments of etcd, each a whole --flag=value.
    #[schemars(length(max = 256))]
    pub args: Option<Vec<String>>,
    /// Requests and limits of the etcd container.
    pub resources: Option<Json>,
    /// The claim of each member.
    pub persistence: Option<ClaimSpec>,
    /// Delete the claims, and the generated certificate authorities, with the Cluster. Default false.
    #[serde(rename = "autoDeletePVCs")]
    pub auto_delete_pvcs: Option<bool>,
    /// A CronJob that defragments the members.
    pub defrag_job: Option<DefragJob>,
}

/// Size and class of a claim.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    /// Size of the claim. Default 1Gi. It can grow if the storage class allows expansion.
    pub size: Option<IntOrString>,
    /// Storage class of the claim. When left out, the default class.
    pub storage_class: Option<String>,
}

/// A CronJob that defragments etcd.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct DefragJob {
    /// Whether the job exists. Default false.
    pub enabled: Option<bool>,
    /// When it runs, in cron format. Default "0 12 * * *".
    pub schedule: Option<String>,
    /// The etcd-defrag image. Default ghcr.io/ahrtr/etcd-defrag:v0.16.0.
    pub image: Option<String>,
    /// When a member needs it. Default "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse > 200*1024*1024".
    pub rule: Option<String>,
}

/// A SQL database reached through kine. With neither field, SQLite on the data volume.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KineSpec {
    /// The data source, such as postgres://host/db. Put one that holds a password in a Secret instead.
    #[serde(rename = "dataSourceURL")]
    #[schemars(length(max = 4096))]
    pub data_source_url: Option<String>,
    /// A Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL. It wins over dataSourceURL.
    #[schemars(length(max = 253))]
    pub data_source_secret_name: Option<String>,
}

/// The volume behind k0s's data directory.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.?type.orValue('') != 'pvc' || has(self.persistentVolumeClaim)",
        "message": "persistentVolumeClaim is required for type pvc",
    },
    {
        "rule": "self.?type.orValue('') != 'hostPath' || self.?hostPath.orValue('') != ''",
        "message": "hostPath is required for type hostPath",
    },
]))]
pub struct Persistence {
    /// emptyDir, hostPath or pvc. When left out, a new Cluster on SQLite gets a claim of 1Gi, and any other an emptyDir.
    #[serde(rename = "type")]
    pub type_: Option<String>,
    /// The template of each pod's claim, for type pvc: its `metadata` and `spec`.
    pub persistent_volume_claim: Option<Json>,
    /// The directory on the node, for type hostPath.
    pub host_path: Option<String>,
    /// Delete the claims with the Cluster. Default false.
    #[serde(rename = "autoDeletePVCs")]
    pub auto_delete_pvcs: Option<bool>,
}

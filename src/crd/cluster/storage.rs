//! The fields of a `Cluster` that say where data is kept.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::crd::json::Json;

/// Where the hosted cluster keeps its objects.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct StorageSpec {
    /// The kind of data store: etcd (the default), kine or nats. It cannot change.
    #[serde(rename = "type")]
    pub type_: Option<StorageType>,
    /// Settings for the Cluster's own etcd, used when type is etcd.
    pub etcd: Option<EtcdSpec>,
    /// The SQL database, used when type is kine. Without a data source, kine uses SQLite, which allows one replica.
    pub kine: Option<KineSpec>,
    /// Settings for the embedded NATS server, used when type is nats. It is experimental and allows one replica.
    pub nats: Option<NatsSpec>,
}

/// A NATS server inside kine.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct NatsSpec {
    /// The claim on which the control-plane pod keeps the NATS data.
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
    /// The etcd image with its tag, from version 3.4 to 3.7. By default the Cluster keeps the image it started with.
    pub image: Option<String>,
    /// The number of etcd members: 1, 3, 5 or 7. By default etcd grows with spec.replicas, rounded up to an odd number
    /// and at most 7, and never shrinks. With 0, it also stops while spec.replicas is 0, and keeps its claims.
    #[schemars(extend("enum" = [0, 1, 3, 5, 7]))]
    pub members: Option<i32>,
    /// Up to 256 extra etcd flags, each written as --flag=value, which override Trefoil's and pass through no shell.
    /// Flags that set a member's name, directories, configuration file or initial cluster are refused.
    #[schemars(length(max = 256))]
    pub args: Option<Vec<String>>,
    /// The resource requests and limits of the etcd container.
    pub resources: Option<Json>,
    /// The size and storage class of each member's claim.
    pub persistence: Option<ClaimSpec>,
    /// If true, deleting the Cluster also deletes etcd's claims and the generated CAs. Defaults to false.
    #[serde(rename = "autoDeletePVCs")]
    pub auto_delete_pvcs: Option<bool>,
    /// A CronJob that defragments the members with etcd-defrag. It is off by default.
    pub defrag_job: Option<DefragJob>,
}

/// Size and class of a claim.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    /// The size of the claim. Defaults to 1Gi. It can be raised in place if the storage class allows expansion.
    pub size: Option<IntOrString>,
    /// The storage class of the claim; by default, the cluster's default class. For etcd, a change applies only to new
    /// claims and to claims that never got a volume.
    pub storage_class: Option<String>,
}

/// A CronJob that defragments etcd.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct DefragJob {
    /// If true, Trefoil creates the CronJob. Defaults to false.
    pub enabled: Option<bool>,
    /// When the job runs, in cron format. Defaults to "0 12 * * *", daily at 12:00.
    pub schedule: Option<String>,
    /// The etcd-defrag image. Defaults to ghcr.io/ahrtr/etcd-defrag:v0.16.0.
    pub image: Option<String>,
    /// The etcd-defrag rule that decides whether a member is defragmented; dbQuota is the quota in force. Defaults to
    /// "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse > 200*1024*1024".
    pub rule: Option<String>,
}

/// A SQL database reached through kine. With neither field, SQLite on the data volume.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KineSpec {
    /// The data source, such as postgres://host/db. It is copied into a ConfigMap, so use dataSourceSecretName if it
    /// holds a password.
    #[serde(rename = "dataSourceURL")]
    #[schemars(length(max = 4096))]
    pub data_source_url: Option<String>,
    /// The name of a Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL. It overrides dataSourceURL.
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
    /// The kind of volume: emptyDir, hostPath or pvc. By default a new Cluster on SQLite gets a claim of 1Gi, and any
    /// other Cluster gets an emptyDir.
    #[serde(rename = "type")]
    pub type_: Option<String>,
    /// The `metadata` and `spec` of each pod's claim. Required when type is pvc.
    pub persistent_volume_claim: Option<Json>,
    /// The directory on the node. Required when type is hostPath.
    pub host_path: Option<String>,
    /// If true, deleting the Cluster also deletes these claims. Defaults to false.
    #[serde(rename = "autoDeletePVCs")]
    pub auto_delete_pvcs: Option<bool>,
}

//! The fields of a `Cluster` that say where backups go, and where its first data comes from.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Backups of etcd and of the keys that its data depends on.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.ageRecipients) && size(self.ageRecipients) > 0) != (has(self.unencrypted) && self.unencrypted)",
    "message": "set either ageRecipients or unencrypted: true; a backup holds the cluster's CA and every Secret",
}]))]
pub struct BackupSpec {
    /// When to take one, written as in a CronJob. Without it, only the annotation trefoil.dev/backup-requested takes one.
    #[schemars(length(max = 256))]
    pub schedule: Option<String>,
    /// The schedule's time zone, such as Europe/Berlin. Default UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Stops the schedule. A request still takes a backup.
    pub suspend: Option<bool>,
    /// How many backups of this Cluster stay in the store. Default 14.
    #[schemars(range(min = 1))]
    pub keep: Option<i32>,
    /// Where the archives go.
    pub store: Store,
    /// The public keys, as age-keygen prints them, of those who can open an archive.
    #[schemars(length(max = 32))]
    pub age_recipients: Option<Vec<String>>,
    /// Lets whoever can read the store take over the cluster.
    pub unencrypted: Option<bool>,
}

/// A place for archives.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.s3) != has(self.persistentVolumeClaim)",
    "message": "set either s3 or persistentVolumeClaim",
}]))]
pub struct Store {
    /// A bucket of any server that speaks S3.
    pub s3: Option<S3Store>,
    /// A claim in the Cluster's namespace.
    pub persistent_volume_claim: Option<ClaimStore>,
}

/// A bucket.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.secretName) || has(self.webIdentity)",
    "message": "set secretName or webIdentity; the node's own identity is never used",
}]))]
pub struct S3Store {
    /// The server's URL, without the bucket, such as https://s3.eu-west-1.amazonaws.com.
    #[schemars(length(max = 1024), extend("pattern" = "^https?://[^@?#\\s]+$"))]
    pub endpoint: String,
    /// Defaults to the one in a well-known provider's endpoint, or else to us-east-1.
    #[schemars(length(max = 64))]
    pub region: Option<String>,
    /// It must exist.
    #[schemars(length(max = 255), extend("pattern" = "^[a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub bucket: String,
    /// A folder in the bucket. Clusters can share one.
    #[schemars(length(max = 512))]
    pub prefix: Option<String>,
    /// Whether the bucket's name goes in a URL's path or in front of its host. Default Path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addressing: Option<Addressing>,
    /// A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, for temporary keys, AWS_SESSION_TOKEN. Its ca.crt
    /// is for a server with a private CA or a self-signed certificate.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// Takes the place of the Secret's keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_identity: Option<WebIdentity>,
}

impl S3Store {
    pub fn has_virtual_host(&self) -> bool {
        matches!(self.addressing, Some(Addressing::VirtualHost))
    }
}

/// How a URL names a bucket.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub enum Addressing {
    Path,
    VirtualHost,
}

/// A role that the Jobs assume with the token of a service account.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebIdentity {
    /// The role. It must trust the service account, for the audience sts.amazonaws.com.
    #[serde(rename = "roleARN")]
    #[schemars(length(min = 1, max = 2048))]
    pub role_arn: String,
    /// A service account in the Cluster's namespace. It needs no rights in Kubernetes.
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: String,
}

/// A claim.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimStore {
    /// It must exist.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: String,
}

/// The backup that a new Cluster starts from. It is read only while the Cluster has no data.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreFrom {
    /// Where the archives are.
    pub store: Store,
    /// The Cluster that was backed up. Defaults to this one's name.
    #[schemars(length(max = 63), extend("pattern" = "^[-a-z0-9]*$"))]
    pub cluster: Option<String>,
    /// Its namespace. Defaults to this one's.
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// The backup's name. Default latest.
    #[schemars(length(max = 128))]
    pub backup: Option<String>,
    /// A Secret that holds an age identity, under any key.
    #[schemars(length(max = 253))]
    pub identity_secret_name: Option<String>,
    /// Keep moves a Cluster: this one gets the source's CA and keys, and the credentials of either open both. Without
    /// it, another name or another namespace makes a clone with keys of its own.
    pub keys: Option<SourceKeys>,
}

/// What becomes of the keys of a backup from another name or namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum SourceKeys {
    Keep,
}

/// The last backup that succeeded, and the next.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupStatus {
    /// The name by which a restore asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// When it was begun. It holds every write from before then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The size of its archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<i64>,
    /// The last value of trefoil.dev/backup-requested whose backup has ended. BackedUp says how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_request: Option<String>,
    /// When the schedule asks for the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_time: Option<Time>,
    /// What the store holds under the Cluster's name and namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<StoreStatus>,
}

/// The last listing of the store. Each backup makes one, and so does a new value of trefoil.dev/list-requested.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StoreStatus {
    /// When the store was listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The names of the backups, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backups: Vec<String>,
    /// Those among them that were never verified, and so are never the latest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    /// How many older backups are not named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<i32>,
    /// The last value of trefoil.dev/list-requested whose listing has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_request: Option<String>,
    /// Why the last listing failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

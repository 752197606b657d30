//! What protects a `Cluster`'s data and traffic, and records its use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Encryption of the hosted cluster's Secrets at rest.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct EncryptionSpec {
    /// If true, Secrets are stored encrypted, under a key that Trefoil keeps with the CAs and in backups. Turning it on
    /// or off rewrites the existing Secrets. Defaults to false.
    pub enabled: Option<bool>,
}

/// The API server's audit log. Set one of the two fields.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditSpec {
    /// The name of a ConfigMap that holds an audit Policy, under the key policy.yaml or under its only key.
    #[schemars(length(max = 253))]
    pub policy_config_map_name: Option<String>,
    /// Logs every request at this level: Metadata, Request or RequestResponse. The content of Secrets, ConfigMaps and
    /// tokens is never logged.
    pub level: Option<AuditLevel>,
}

/// How much of a request is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AuditLevel {
    Metadata,
    Request,
    RequestResponse,
}

/// NetworkPolicies for the Cluster's pods.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct NetworkPolicySpec {
    /// If true, only the API server's port and konnectivity's are open to all. The other ports admit Trefoil, its Jobs
    /// and the Cluster's own pods. Defaults to the operator's setting, which is false.
    pub enabled: Option<bool>,
}

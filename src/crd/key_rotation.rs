//! `KeyRotation`: replaces some of a Cluster's keys, once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Column, Kind, KindNames, OWN_GROUP, Version};

/// The reason of `Ready` while pods may have tokens of the earlier service-account key.
pub const AWAITING_TOKEN_REFRESH: &str = "AwaitingTokenRefresh";

/// The kind `KeyRotation`.
pub struct KeyRotation;

impl Kind for KeyRotation {
    type Spec = KeyRotationSpec;
    type Status = KeyRotationStatus;

    const NAMES: KindNames = KindNames {
        group: OWN_GROUP,
        kind: "KeyRotation",
        plural: "keyrotations",
        short: &[],
        categories: &[],
    };
    const DESCRIPTION: &'static str = "Replaces keys of a Cluster, once. Deleting it before the switch to the new keys takes them away again.";
    const VERSIONS: &'static [Version] = &["v1alpha1"];
    const COLUMNS: &'static [Column] = &[
        Column::string("CLUSTER", ".spec.clusterName"),
        Column::string("KEYS", ".spec.keys"),
        Column::string("PHASE", ".status.phase"),
        Column::string("REASON", r#".status.conditions[?(@.type=="Ready")].reason"#),
        Column::AGE,
    ];

    fn refine_schema(root: &mut Value) {
        root["required"] = json!(["spec"]);
    }
}

/// The keys to replace. This spec cannot be edited.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "a rotation cannot change: delete it and make a new one",
}]))]
pub struct KeyRotationSpec {
    /// The name of the Cluster whose keys are replaced, in this namespace.
    #[schemars(length(min = 1, max = 63))]
    pub cluster_name: String,
    /// One or more of admin (signs the admin kubeconfig), serviceAccount, etcd (its CA), encryption (of Secrets at rest)
    /// and ca (the cluster CA, with the front proxy's CA and the admin signer).
    #[schemars(length(min = 1, max = 5))]
    pub keys: Vec<Key>,
}

/// A key that can be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Key {
    Admin,
    ServiceAccount,
    Etcd,
    Encryption,
    Ca,
}

impl std::fmt::Display for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// How far the rotation has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyRotationStatus {
    /// The step that the rotation has reached. The Ready condition has the details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<RotationPhase>,
    /// What in the hosted cluster the next phase would cut off, such as Nodes that lack the new CA. At most 50 are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    /// The shell commands to run as root on each worker, while a rotation of the cluster CA waits for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_commands: Option<String>,
    /// The value that the annotation trefoil.dev/promote needs for the rotation to go on, while it waits for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
}

/// The steps of a rotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RotationPhase {
    #[default]
    Pending,
    Trusting,
    Switching,
    Dropping,
    BackingUp,
    Reverting,
    Succeeded,
    Failed,
}

impl std::fmt::Display for RotationPhase {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl RotationPhase {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    /// Whether the Cluster's Secrets or pods may have two keys for one purpose.
    pub fn overlaps(self) -> bool {
        matches!(self, Self::Trusting | Self::Switching | Self::Dropping | Self::Reverting)
    }
}

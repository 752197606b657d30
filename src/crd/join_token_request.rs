//! `JoinTokenRequest`: a token with which a node joins a hosted cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cluster::Deprecated;
use super::keys::CLUSTERCTL_LABEL;
use super::{Column, Kind, KindNames, Version};

/// The kind `JoinTokenRequest`.
pub struct JoinTokenRequest;

impl Kind for JoinTokenRequest {
    type Spec = JoinTokenRequestSpec;
    type Status = JoinTokenRequestStatus;

    const NAMES: KindNames = KindNames {
        group: "k0smotron.io",
        kind: "JoinTokenRequest",
        plural: "jointokenrequests",
        short: &["jtr"],
        categories: &[],
    };
    const DESCRIPTION: &'static str = "A token with which a node joins a Cluster, put in a Secret of the same name and revoked on deletion.";
    const VERSIONS: &'static [Version] = &["v1beta2", "v1beta1"];
    const COLUMNS: &'static [Column] = &[
        Column::string("ROLE", ".spec.role"),
        Column::string("READY", r#".status.conditions[?(@.type=="JoinTokenSecretCreated")].status"#),
        Column::string("REASON", r#".status.conditions[?(@.type=="JoinTokenSecretCreated")].reason"#),
        Column::string("EXPIRES", ".status.expiresAt"),
        Column::AGE,
    ];
    const LABELS: &'static [(&'static str, &'static str)] = &[(CLUSTERCTL_LABEL, "")];

    fn refine_schema(root: &mut Value) {
        root["required"] = json!(["spec"]);
    }
}

/// The token to issue. Its Cluster, role and expiry cannot be edited: to change them, make a new request.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.clusterName) || has(self.clusterRef)",
    "message": "clusterName is required",
}, {
    "rule": "self.role == oldSelf.role && self.expiry == oldSelf.expiry \
        && (has(self.clusterRef) ? self.clusterRef.name : self.clusterName) \
        == (has(oldSelf.clusterRef) ? oldSelf.clusterRef.name : oldSelf.clusterName)",
    "message": "clusterName, role and expiry cannot change: a token is issued once, so make a new request",
}]))]
pub struct JoinTokenRequestSpec {
    /// The name of the Cluster to join, in this request's namespace. Required unless clusterRef is set.
    #[schemars(length(min = 1, max = 63))]
    pub cluster_name: Option<String>,
    /// The v1beta1 form of clusterName. It can name a Cluster in another namespace only if the operator runs with
    /// --allow-cross-namespace-join-tokens.
    pub cluster_ref: Option<ClusterRef>,
    /// The role in which the node joins. Only worker, the default, works: Trefoil refuses controller.
    #[schemars(extend("default" = "worker"))]
    pub role: Option<Role>,
    /// How long the token is valid, such as 1.5h or 2h45m. With the default, 0s, it never expires.
    #[schemars(extend("default" = "0s", "pattern" = r"^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$"))]
    #[schemars(length(max = 64))]
    pub expiry: Option<String>,
}

/// Names a Cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ClusterRef {
    /// The name of the Cluster to join.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The namespace of the Cluster. Defaults to this request's namespace.
    pub namespace: Option<String>,
}

/// What a node joins as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Worker,
    Controller,
}

/// The token that was issued.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JoinTokenRequestStatus {
    /// The token's public ID. The hosted cluster keeps the token in Secret kube-system/bootstrap-token-<id>.
    #[serde(rename = "tokenID", skip_serializing_if = "Option::is_none")]
    pub token_id: Option<String>,
    /// When the token expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(flatten)]
    pub v1beta1: Summary,
    /// The status fields of v1beta1, in the place where v1beta2 clients look for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<Deprecated<Summary>>,
}

/// The status fields of v1beta1.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The UID of the Cluster that the token is for.
    #[serde(rename = "clusterUID", skip_serializing_if = "Option::is_none")]
    pub cluster_uid: Option<String>,
    /// How the last reconcile ended. It is kept for v1beta1 clients; prefer the conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciliation_status: Option<String>,
}

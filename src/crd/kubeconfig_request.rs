//! `KubeconfigRequest`: access to a hosted cluster that has one role, expires, and can be revoked.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::CLUSTERCTL_LABEL;
use super::{Column, Kind, KindNames, OWN_GROUP, Version};

/// The kind `KubeconfigRequest`.
pub struct KubeconfigRequest;

pub const DEFAULT_EXPIRY: &str = "24h";

impl Kind for KubeconfigRequest {
    type Spec = KubeconfigRequestSpec;
    type Status = KubeconfigRequestStatus;

    const NAMES: KindNames = KindNames {
        group: OWN_GROUP,
        kind: "KubeconfigRequest",
        plural: "kubeconfigrequests",
        short: &["kcr"],
        categories: &[],
    };
    const DESCRIPTION: &'static str =
        "A kubeconfig for a Cluster, put in a Secret of the same name and revoked on deletion.";
    const VERSIONS: &'static [Version] = &["v1alpha1"];
    const COLUMNS: &'static [Column] = &[
        Column::string("CLUSTER", ".spec.clusterName"),
        Column::string("ROLE", ".spec.clusterRole"),
        Column::string("READY", r#".status.conditions[?(@.type=="Ready")].status"#),
        Column::string("REASON", r#".status.conditions[?(@.type=="Ready")].reason"#),
        Column::string("EXPIRES", ".status.expiresAt"),
        Column::AGE,
    ];
    const LABELS: &'static [(&'static str, &'static str)] = &[(CLUSTERCTL_LABEL, "")];

    fn refine_schema(root: &mut Value) {
        root["required"] = json!(["spec"]);
    }
}

/// The access to grant. It cannot be edited: to change the access, make a new request.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "a kubeconfig is issued once, so make a new request",
}]))]
pub struct KubeconfigRequestSpec {
    /// The name of the Cluster, which must be in this request's namespace.
    #[schemars(length(min = 1, max = 63))]
    pub cluster_name: String,
    /// The name of the ClusterRole to grant in the hosted cluster, such as view.
    #[schemars(length(min = 1, max = 253))]
    pub cluster_role: String,
    /// Grants the role only in this namespace of the hosted cluster. By default it applies cluster-wide.
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// How long the kubeconfig is valid, such as 720h. The default is 24h and the minimum is 10m.
    #[schemars(length(max = 64), extend("default" = DEFAULT_EXPIRY))]
    pub expiry: Option<String>,
}

/// The kubeconfig that was issued.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeconfigRequestStatus {
    /// The user name that the hosted cluster sees, for example in its audit log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// When the kubeconfig stops working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

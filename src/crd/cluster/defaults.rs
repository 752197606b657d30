//! What the operator gives to every `Cluster` that leaves it out.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The chart's value `controlPlane.defaults`. An empty part has no effect.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FleetDefaults {
    /// Replaces the registry of the default images.
    pub registry: String,
    pub image_pull_secrets: Vec<Value>,
    /// Of the k0s container.
    pub resources: Map<String, Value>,
    pub etcd: EtcdDefaults,
    pub node_selector: Map<String, Value>,
    pub tolerations: Vec<Value>,
    pub network_policy: NetworkPolicyDefaults,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EtcdDefaults {
    pub resources: Map<String, Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkPolicyDefaults {
    pub enabled: bool,
}

//! What Trefoil keeps in order inside a hosted cluster, because k0s does not.

use serde_json::Value;

use super::ingress::Proxies;
use super::k0s::stacks::Stack;

/// What a hosted cluster should hold. A part that is `None` or empty is left alone.
#[derive(Clone, Default, PartialEq)]
pub struct HostedSpec {
    /// The spec of the hosted `ClusterConfig`.
    pub config: Option<Value>,
    /// The port of the `kubernetes` Endpoints.
    pub api_port: Option<i32>,
    pub proxies: Option<Proxies>,
    /// Set where an ingress may have been removed: the stack that k0smotron's proxies are in.
    pub former_proxies: Option<String>,
    pub add_ons: Vec<&'static Stack>,
    /// The `network` section of k0s's file, if the hosted `ClusterConfig` does not replace it.
    pub static_network: Option<Value>,
}

impl HostedSpec {
    /// The add-ons that k0s applies under a configuration's `network` section.
    pub fn add_ons_under(&self, network: &Value) -> Vec<&'static Stack> {
        self.add_ons.iter().copied().filter(|stack| stack.is_wanted_under(network)).collect()
    }
}

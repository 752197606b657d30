//! What the control plane needs done inside its hosted cluster, because k0s does not do it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::resources;
use super::resources::ingress::Proxies;
use super::resources::stacks::{self, Stack};
use crate::controllers::cluster::config::Config;

/// What a hosted cluster should hold. A part that is `None` or empty is left alone.
#[derive(Clone, Default, PartialEq)]
pub struct HostedSpec {
    /// The spec of the hosted `ClusterConfig`, as JSON. Each probe keeps it, and a tree is ten times as large.
    pub config: Option<Box<str>>,
    /// The port of the `kubernetes` Endpoints.
    pub api_port: Option<i32>,
    pub proxies: Option<Proxies>,
    /// Set where an ingress may have been removed: the stack that k0smotron's proxies are in.
    pub former_proxies: Option<String>,
    pub add_ons: Vec<&'static Stack>,
    /// The `network` section of k0s's file, if the hosted `ClusterConfig` does not replace it.
    pub static_network: Option<Value>,
}

/// A rewrite of the tenant's objects, which frees keys of its encryption at rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// As an EncryptionConfiguration names them.
    pub resources: BTreeSet<String>,
    /// The digests of the keys that it frees.
    pub keys: BTreeSet<String>,
    /// The UIDs of the API servers' pods. Others may have other keys, or other data.
    pub pods: BTreeSet<String>,
}

/// A rewrite that has ended, or why it has failed so far.
pub type Rewritten = (Rewrite, Result<(), String>);

impl HostedSpec {
    /// Has the add-ons looked for, and nothing written.
    pub fn read_only(config: &Config) -> Self {
        Self {
            add_ons: stacks::add_ons(config),
            static_network: resources::static_network(config),
            ..Self::default()
        }
    }

    /// The add-ons that k0s applies under a configuration's `network` section.
    pub fn add_ons_under(&self, network: &Value) -> Vec<&'static Stack> {
        self.add_ons.iter().copied().filter(|stack| stack.is_wanted_under(network)).collect()
    }
}

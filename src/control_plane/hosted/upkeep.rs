//! What Trefoil looks after inside a hosted cluster, because k0s does not.

use serde_json::Value;

use super::{Hosted, REFUSED, add_ons, dynamic_config, endpoints};
use crate::control_plane::k0s::stacks::Stack;
use crate::control_plane::problem::Problem;

/// What a hosted cluster should hold. A part that is `None` or empty is left alone.
#[derive(Clone, Default, PartialEq)]
pub struct Upkeep {
    /// The spec of the hosted `ClusterConfig`.
    pub config: Option<Value>,
    /// The port of the `kubernetes` Endpoints.
    pub api_port: Option<i32>,
    pub add_ons: Vec<&'static Stack>,
    /// The `network` section of k0s's file, if the hosted `ClusterConfig` does not replace it.
    pub static_network: Option<Value>,
}

/// What is amiss in a hosted cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Why the server does not take the configuration.
    pub config_refusal: Option<String>,
    /// Why it does not take the port of its `kubernetes` Endpoints.
    pub endpoints_refusal: Option<String>,
    pub missing_add_ons: Vec<&'static str>,
}

impl Upkeep {
    /// Updates the parts of `report` that the server answers for, and says whether all is in order.
    pub async fn run(&self, hosted: &Hosted, report: &mut Report) -> bool {
        let Ok(live) = dynamic_config::read(hosted).await else { return false };
        let pushed = match (&self.config, &live) {
            (Some(config), Some(live)) => dynamic_config::push(hosted, live, config).await,
            _ => Ok(()),
        };
        let repaired = match self.api_port {
            Some(port) => endpoints::repair(hosted, port).await,
            None => Ok(()),
        };
        let is_seeded = self.config.is_none() || live.is_some();
        let is_written = pushed.is_ok() && repaired.is_ok();
        let refusal = |outcome: Result<(), Problem>| {
            outcome.err().filter(|it| it.reason == REFUSED).map(|it| it.message)
        };
        (report.config_refusal, report.endpoints_refusal) = (refusal(pushed), refusal(repaired));

        let network = self.static_network.as_ref().or(live.as_ref().map(|live| &live["spec"]["network"]));
        let missing = match network {
            Some(network) if !self.add_ons.is_empty() => {
                add_ons::missing(hosted, &self.add_ons, network).await
            }
            _ => Ok(Vec::new()),
        };
        let Ok(missing) = missing else { return false };
        report.missing_add_ons = missing;
        is_seeded && is_written && report.missing_add_ons.is_empty()
    }
}

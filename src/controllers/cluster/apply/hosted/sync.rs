//! Brings a hosted cluster in step with its [`HostedSpec`].

use super::{add_ons, dynamic_config, endpoints, proxies};
use crate::controllers::cluster::observe::running::HostedDrift;
use crate::controllers::cluster::resources::hosted::HostedSpec;
use crate::hosted::client::{Hosted, HostedError};

impl HostedSpec {
    /// Updates the parts of `drift` that the server answers for, and says whether all is in order.
    pub async fn sync(&self, hosted: &Hosted, drift: &mut HostedDrift) -> bool {
        let Ok(live) = dynamic_config::read(hosted).await else { return false };
        let pushed = match (&self.config, &live) {
            (Some(config), Some(live)) => dynamic_config::push(hosted, live, config).await,
            _ => Ok(()),
        };
        let proxied = match (&self.proxies, &self.former_proxies) {
            (Some(wanted), _) => proxies::keep(hosted, wanted).await,
            (None, Some(stack)) => proxies::remove(hosted, stack).await,
            (None, None) => Ok(true),
        };
        let repaired = match self.api_port {
            Some(port) => endpoints::repair(hosted, port).await,
            None => Ok(()),
        };
        let is_seeded = self.config.is_none() || live.is_some();
        let is_written = pushed.is_ok() && repaired.is_ok() && proxied == Ok(true);
        let refusal = |outcome: Result<(), HostedError>| {
            if let Err(HostedError::Refused(message)) = outcome { Some(message) } else { None }
        };
        (drift.config_refusal, drift.endpoints_refusal) = (refusal(pushed), refusal(repaired));
        drift.proxies_refusal = refusal(proxied.map(drop));

        let network = self.static_network.as_ref().or(live.as_ref().map(|live| &live["spec"]["network"]));
        let missing = match network {
            Some(network) if !self.add_ons.is_empty() => {
                add_ons::missing(hosted, &self.add_ons, network).await
            }
            _ => Ok(Vec::new()),
        };
        let Ok(missing) = missing else { return false };
        drift.missing_add_ons = missing;
        is_seeded && is_written && drift.missing_add_ons.is_empty()
    }
}

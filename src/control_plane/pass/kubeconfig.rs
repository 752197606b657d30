//! Keeps the kubeconfig Secret.

use super::Pass;
use super::certificates::awaiting_keys;
use crate::control_plane::address;
use crate::control_plane::child::Component;
use crate::control_plane::family::check_claim;
use crate::control_plane::pki::cannot_sign;
use crate::control_plane::pki::kubeconfig::{KEY, Kubeconfig, administrator};
use crate::control_plane::pki::plan::Inventory;
use crate::control_plane::pki::secrets::{self, SECRET_TYPE};
use crate::control_plane::pki::x509::{self, Pair};
use crate::control_plane::problem::Halt;
use crate::control_plane::sync::Metadata;
use crate::crd::cluster::CertificateType;
use crate::manager::Event;

impl Pass<'_> {
    pub(super) async fn keep_kubeconfig(&mut self, pairs: &Inventory, address: &str) -> Result<(), Halt> {
        let Some(authority) = pairs.get(&CertificateType::Ca).map(|held| &held.pair) else { return Ok(()) };
        let name = self.settings.names.kubeconfig();
        let live = self.family.secret(&name).await?;
        if let Some(live) = &live {
            check_claim(&self.family.cluster, Component::Kubeconfig, "Secret", live)?;
        }
        let present = live.as_deref().and_then(Kubeconfig::read);
        let wanted = Kubeconfig {
            server: address::url(address, self.settings.service.api_port),
            authority: authority.certificate.clone(),
            client: self.client_pair(present.as_ref(), authority)?,
        };
        let is_current = present.as_ref() == Some(&wanted);
        if is_current && self.writer.is_held() {
            return Ok(());
        }
        self.writer.check_free()?;
        let data = || secrets::data(&[(KEY, &wanted.to_yaml(&self.settings.names))]);
        let (store, metadata) = (self.writer.secrets(), self.kubeconfig_metadata());
        match live {
            Some(live) => {
                self.writer.check_adoption(&live).await?;
                store.update(&live, &metadata, (!is_current).then(data)).await?;
            }
            None => store.create(&name, SECRET_TYPE, &metadata, data()).await?,
        }
        if let Some(former) = present.map(|it| it.server).filter(|server| *server != wanted.server) {
            let note = format!(
                "the endpoint is now {}; workers that joined at {former} still dial that",
                wanted.server
            );
            self.findings.events.push(Event::warning("EndpointChanged", note));
        }
        if !is_current {
            self.findings.events.push(Event::normal(
                "KubeconfigWritten",
                format!("wrote Secret {name} for {}", wanted.server),
            ));
        }
        Ok(())
    }

    /// The present client certificate until it is due and its successor's key is ready.
    fn client_pair(&self, present: Option<&Kubeconfig>, authority: &Pair) -> Result<Pair, Halt> {
        let (names, now) = (&self.settings.names, self.visit.now);
        let trusted = present.filter(|it| x509::is_signed_by(&it.client.certificate, &authority.certificate));
        let is_due = trusted.is_none_or(|kubeconfig| kubeconfig.is_due(names, now));
        let key = (is_due && !self.writer.is_held()).then(|| self.keys.take(names, 1, 0)).flatten();
        match (key.and_then(|mut keys| keys.pop()), trusted) {
            (Some(key), _) => x509::leaf(administrator(), key, authority, now)
                .map_err(|error| cannot_sign(&self.settings.secret(CertificateType::Ca), &error).into()),
            (None, Some(kubeconfig)) => Ok(kubeconfig.client.clone()),
            (None, None) => Err(self.writer.hold.clone().unwrap_or_else(awaiting_keys)),
        }
    }

    fn kubeconfig_metadata(&self) -> Metadata {
        let (settings, extra) = (&self.settings, &self.settings.kubeconfig_metadata);
        let mut labels = Component::Kubeconfig.labels(settings);
        labels.extend(extra.labels.clone());
        labels.extend(secrets::labels(&settings.names));
        let mut annotations = settings.inherited.annotations.clone();
        annotations.extend(extra.annotations.clone());
        Metadata { labels, annotations, owner: Some(self.writer.owner()) }
    }
}

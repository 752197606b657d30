//! Decides on the Secret with the admin kubeconfig.

use k8s_openapi::jiff::Timestamp;

use super::authority::Authority;
use super::renewal::spread;
use super::resources::{SECRET_TYPE, kubeconfig_metadata};
use super::secrets::Pki;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan, check_child};
use crate::crd::cluster::{CertificateType, ServiceType};
use crate::hosted::address;
use crate::hosted::client::ApiServer;
use crate::hosted::kubeconfig::{KEY, Kubeconfig};
use crate::hosted::names::Names;
use crate::hosted::x509::{Pair, Validity};
use crate::k8s::secret;
use crate::runtime::Event;
use crate::runtime::child::owner::OwnerError;
use crate::runtime::child::write::Write;

/// What the kubeconfig's Secret holds, if that can be read. Fails if the Secret is a stranger's.
pub fn check_own(seen: &Observed) -> Result<Option<Kubeconfig>, OwnerError> {
    let Some(secret) = &seen.kubeconfig else { return Ok(None) };
    check_child(&seen.cluster, Component::Kubeconfig, "Secret", secret)?;
    Ok(Kubeconfig::read(secret))
}

/// How Trefoil reaches the hosted API server, once the Cluster has its kubeconfig.
pub fn api_server(seen: &Observed) -> Option<ApiServer> {
    let service = seen.service(ServiceType::ClusterIP);
    Some(ApiServer::new(check_own(seen).ok()??, &Names::of(&seen.cluster), service.as_ref()))
}

/// The authority that signs the client certificate.
pub fn signer(pki: &Pki) -> CertificateType {
    if pki.pair(CertificateType::Admin).is_some() { CertificateType::Admin } else { CertificateType::Ca }
}

pub fn keeps_client(config: &Config, present: &Kubeconfig, authority: &Authority, now: Timestamp) -> bool {
    authority.has_signed(&present.client) && !is_due(present, &config.names, now)
}

pub fn plan(
    config: &Config,
    seen: &Observed,
    [authority, signer]: [&Authority; 2],
    present: Option<&Kubeconfig>,
    address: &str,
    client: Pair,
) -> Plan {
    let (live, name) = (seen.kubeconfig.as_deref(), config.names.kubeconfig());
    let server = address::url(address, config.endpoint_port());
    let wanted = Kubeconfig { server, authority: authority.trusted().to_owned(), client };
    let metadata = kubeconfig_metadata(config, &seen.owner);
    if let Some(live) = live
        && present == Some(&wanted)
    {
        return Plan::optional(Action::keep_metadata(live, &metadata));
    }
    let mut actions = Vec::new();
    if live.is_some_and(|live| live.controller().is_none()) {
        actions.push(Action::ConfirmCluster);
    }
    let data = secret::data(&[(KEY, &wanted.to_yaml(&config.names))]);
    actions.push(Action::Write(Cached::Secret, Write::secret(live, &name, SECRET_TYPE, &metadata, data)));
    let server = &wanted.server;
    if let Some(Kubeconfig { server: former, .. }) = present
        && former != server
    {
        let note = format!(
            "the endpoint is now {server}; workers that joined at {former} still \
             dial that address. Keep it reachable, or join them again"
        );
        actions.push(Action::Publish(Event::warning("EndpointChanged", note)));
    }
    actions.push(Action::Publish(Event::normal(
        "KubeconfigWritten",
        format!("wrote Secret {name} for {server}"),
    )));
    let only_renews = present.is_some_and(|present| {
        signer.has_signed(&present.client)
            && present.server == *server
            && present.authority == wanted.authority
    });
    if only_renews { Plan::optional(actions) } else { Plan::required(actions) }
}

/// Whether the client certificate is past 40 to 50 percent of its life.
/// People copy this Secret, so an old copy must go on working for months.
pub fn is_due(kubeconfig: &Kubeconfig, names: &Names, now: Timestamp) -> bool {
    Validity::of(&kubeconfig.client.certificate)
        .is_none_or(|validity| validity.after(0.4 + 0.1 * spread(names)) <= now)
}

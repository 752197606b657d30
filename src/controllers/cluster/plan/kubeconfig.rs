//! Keeps the kubeconfig Secret.

use k8s_openapi::jiff::Timestamp;

use super::action::{Action, Cached, Plan};
use super::pairs::spread;
use super::results::PhaseResults;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::host::check_child;
use crate::controllers::cluster::resources::certificates::{
    Found, SECRET_TYPE, cannot_sign, kubeconfig_metadata,
};
use crate::crd::cluster::CertificateType;
use crate::hosted::address;
use crate::hosted::kubeconfig::{KEY, Kubeconfig, administrator};
use crate::hosted::names::Names;
use crate::hosted::x509::{self, Validity};
use crate::k8s::secret;
use crate::runtime::Event;
use crate::runtime::child::write::Write;

pub fn plan(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let (Some(address), Some(Found { pair: authority, .. })) =
        (&results.address, seen.pairs.get(&CertificateType::Ca))
    else {
        return Ok(Plan::default());
    };
    let (live, name) = (seen.kubeconfig.as_deref(), config.names.kubeconfig());
    if let Some(live) = live {
        check_child(&seen.cluster, Component::Kubeconfig, "Secret", live)?;
    }
    let present = live.and_then(Kubeconfig::read);
    let trusted =
        present.as_ref().filter(|it| x509::is_signed_by(&it.client.certificate, &authority.certificate));
    let client = match trusted.filter(|kubeconfig| !is_due(kubeconfig, &config.names, seen.now)) {
        Some(kubeconfig) => kubeconfig.client.clone(),
        None => x509::leaf(administrator(), authority, seen.now)
            .map_err(|error| cannot_sign(&config.secret(CertificateType::Ca), &error))?,
    };

    let server = address::url(address, config.endpoint_port());
    let wanted = Kubeconfig { server, authority: x509::only_certificates(&authority.certificate), client };
    let metadata = kubeconfig_metadata(config, &seen.owner);
    if let Some(live) = live
        && present.as_ref() == Some(&wanted)
    {
        return Ok(Plan::optional(Action::keep_metadata(live, &metadata)));
    }
    let mut actions = Vec::from_iter(
        live.is_some_and(|live| live.controller().is_none()).then_some(Action::ConfirmCluster),
    );
    let data = secret::data(&[(KEY, &wanted.to_yaml(&config.names))]);
    actions.push(Action::Write(Cached::Secret, Write::secret(live, &name, SECRET_TYPE, &metadata, data)));
    let Kubeconfig { server, authority, .. } = &wanted;
    if let Some(Kubeconfig { server: former, .. }) = &present
        && former != server
    {
        let note = format!("the endpoint is now {server}; workers that joined at {former} still dial that");
        actions.push(Action::Publish(Event::warning("EndpointChanged", note)));
    }
    actions.push(Action::Publish(Event::normal(
        "KubeconfigWritten",
        format!("wrote Secret {name} for {server}"),
    )));
    let only_renews = trusted.is_some_and(|it| it.server == *server && it.authority == *authority);
    Ok(if only_renews { Plan::optional(actions) } else { Plan::required(actions) })
}

/// Whether the client certificate is past 40 to 50 percent of its life.
/// People copy this Secret, so an old copy must go on working for months.
pub fn is_due(kubeconfig: &Kubeconfig, names: &Names, now: Timestamp) -> bool {
    Validity::of(&kubeconfig.client.certificate)
        .is_none_or(|validity| validity.after(0.4 + 0.1 * spread(names)) <= now)
}

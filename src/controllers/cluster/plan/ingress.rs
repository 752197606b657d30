//! Keeps the routes of a Cluster behind a shared proxy, and decides on the proxies in its hosted cluster.

use super::action::{Action, Plan};
use super::results::PhaseResults;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::ingress::{Proxies, routes};
use crate::crd::cluster::CertificateType::{Ca, IngressProxy};
use crate::crd::keys::ISSUED_ANNOTATION;
use crate::k8s::{Object, json};

pub fn plan(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let mut live = seen.children.iter().filter(|(id, _)| id.kind == ChildKind::TlsRoute);
    results.exposure_notice = results.exposure_notice.take().or(live.find_map(|(_, route)| refusal(route)));
    let routes = routes(config).into_iter().map(|route| Ok(Action::Apply(route.patched(config)?)));
    Ok(Plan::required(routes.collect::<Result<Vec<_>, Error>>()?))
}

/// What a Gateway holds against a route.
fn refusal(route: &Object) -> Option<String> {
    let status = route.field("status");
    let mut conditions =
        json::items(&status, "parents").iter().flat_map(|parent| json::items(parent, "conditions"));
    let reason = conditions.find(|condition| condition["status"] == "False")?["reason"].as_str()?;
    Some(format!("a Gateway refuses TLSRoute {}: {reason}", route.name()))
}

/// Whether the proxies' leaf is k0smotron's, whose key is on the workers and also opens the API server.
pub fn has_inherited_leaf(seen: &Observed) -> bool {
    seen.pairs.get(&IngressProxy).is_some_and(|held| held.is_generated)
        && seen
            .secrets
            .get(&IngressProxy)
            .is_some_and(|secret| secret.annotation(ISSUED_ANNOTATION).is_none())
}

/// k0smotron's proxies stay for as long as its leaf does, since replacing them cuts every watch of the tenant's pods.
pub fn proxies(config: &Config, seen: &Observed) -> Option<Proxies> {
    let (ingress, authority, leaf) =
        (config.ingress.as_ref()?, seen.pairs.get(&Ca)?, seen.pairs.get(&IngressProxy)?);
    (!has_inherited_leaf(seen)).then(|| Proxies::new(config, ingress, &authority.pair, &leaf.pair))
}

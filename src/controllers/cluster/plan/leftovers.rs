//! Deletes what an ingress or the monitoring sidecars needed, once the spec and the pods no longer do.

use super::action::{Action, Plan};
use super::results::PhaseResults;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::ingress::routes;

#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn prune(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let (routes, pods) = (routes(config), &seen.control_plane);
    let is_needed = |id: &ChildId| match (id.component, id.kind) {
        (Component::Monitoring, _) => config.monitoring.is_some() || pods.mounts(&id.name),
        (Component::Ingress, ChildKind::ConfigMap) => {
            config.needs_own_agents() && id.name == config.names.ingress_agents() || pods.mounts(&id.name)
        }
        (Component::Ingress, _) => routes.iter().any(|route| route.id() == *id),
        _ => true,
    };
    let children = seen.children.iter().filter(|(id, live)| !is_needed(id) && !live.is_deleting());
    let children = children.map(|(id, live)| Action::Delete { id: id.clone(), uid: live.uid().to_owned() });

    let is_used =
        |name: &str| config.pairs().into_iter().any(|pair| config.secret(pair) == name) || pods.mounts(name);
    let leaves = seen.feature_leaves.iter().filter(|leaf| !leaf.is_deleting() && !is_used(leaf.name()));
    let leaves =
        leaves.map(|leaf| Action::DeleteSecret { name: leaf.name().to_owned(), uid: leaf.uid().to_owned() });
    Ok(Plan::optional(children.chain(leaves)))
}

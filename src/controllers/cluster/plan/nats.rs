//! Keeps the token by which the members of NATS know each other, and holds their number fixed.

use super::action::{Action, Plan};
use super::results::PhaseResults;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::host::check_child;
use crate::controllers::cluster::resources::certificates::owned_metadata;
use crate::crd::keys::ISSUED_ANNOTATION;
use crate::k8s::Object;

/// Another size would change every member's routes, and how many copies of the data there are.
pub fn check_replicas(config: &Config) -> Result<(), Error> {
    match config.nats().map(|nats| nats.members).filter(|members| ![0, *members].contains(&config.replicas)) {
        None => Ok(()),
        Some(1) => Err(Error::invalid(
            "replicas",
            "must be 0 or 1 on NATS: each k0s would take itself for the only controller",
        )),
        Some(members) => Err(Error::invalid(
            "replicas",
            format!("must be 0 or {members}, the size with which NATS was made"),
        )),
    }
}

pub fn plan(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let Some(nats) = config.nats() else { return Ok(Plan::default()) };
    let Some(token) = &seen.nats_token else { return Ok(Plan::required([Action::CreateNatsToken])) };
    check_child(&seen.cluster, Component::Nats, "Secret", token)?;
    let mut actions = Action::keep_metadata(token, &owned_metadata(&config.names, &seen.owner));

    // A member with the new token cannot join those with the lost one, so a rolling restart would never end.
    let is_new = nats.members > 1 && token.annotation(ISSUED_ANNOTATION).is_some();
    if is_new && seen.control_plane.terminating_claim().is_none() {
        let is_older = |pod: &Object| pod.metadata.creation_timestamp < token.metadata.creation_timestamp;
        let older = seen.control_plane.pods.iter().filter(|pod| !pod.is_deleting() && is_older(pod));
        actions.extend(
            older.map(|pod| Action::DeletePod { name: pod.name().to_owned(), uid: pod.uid().to_owned() }),
        );
    }
    Ok(Plan::optional(actions))
}

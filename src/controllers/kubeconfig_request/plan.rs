//! Decides whether to issue, keep or revoke the kubeconfig of one request.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::config::Config;
use super::error::Error;
use super::observe::{HostedState, expiry, held_token};
use super::resources::secret_label;
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, KUBECONFIG_REQUEST_LABEL, REVOCATION_FINALIZER, REVOKED_ANNOTATION,
};
use crate::hosted::clusters;
use crate::hosted::names::kubeconfig_account;
use crate::hosted::requests::Observed;
use crate::k8s::JsonPatch;
use crate::runtime::child::owner::check_owner;

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Fails if the Cluster turns out to be going. An orphan delete must not be undone.
    ConfirmCluster(OwnerReference),
    PatchRequest(JsonPatch),
    /// Brings the hosted account and the Secret in step, as far as [`check_hosted`] allows.
    Deliver,
    Revoke,
    RemoveFinalizer,
    Stop(Error),
}

/// In order. The first error ends them.
pub fn plan(config: &Config, seen: &Observed) -> Result<Vec<Action>, Error> {
    let request = &seen.request;
    let expired = expiry(request).filter(|end| *end <= seen.now).map(Error::Expired);
    if request.is_deleting() || expired.is_some() {
        let may_remain = seen.cluster.is_some() && request.has_finalizer(REVOCATION_FINALIZER);
        let is_reachable = seen.cluster.as_ref().is_some_and(|it| it.is_functional);
        // A dead API server holds up neither its own Cluster's deletion nor a token that has run out anyway.
        let may_skip = expired.is_some() || seen.cluster.as_ref().is_some_and(|it| it.is_deleting);
        let revocation = match (may_remain, is_reachable || !may_skip) {
            (true, true) => vec![Action::Revoke, Action::RemoveFinalizer],
            (true, false) if !request.is_deleting() => Vec::new(),
            _ => vec![Action::RemoveFinalizer],
        };
        return Ok(revocation.into_iter().chain(expired.map(Action::Stop)).collect());
    }
    if request.annotation(REVOKED_ANNOTATION).is_some() {
        return Err(Error::Revoked(kubeconfig_account(request.uid())));
    }
    let cluster = seen.cluster.as_ref().filter(|cluster| !cluster.is_deleting);
    let cluster = cluster.ok_or_else(|| clusters::not_found(&config.cluster))?;
    if let Some(secret) = &seen.secret {
        check_owner(
            request,
            "Secret",
            secret,
            secret.label(KUBECONFIG_REQUEST_LABEL) == Some(&secret_label(request)),
        )?;
    }
    let is_issued = held_token(seen).is_some() && !may_grant(seen);
    if seen.is_paused {
        return if is_issued { Ok(Vec::new()) } else { Err(Error::Paused) };
    }
    let (owner, patch) =
        seen.bind(&config.cluster, cluster, |patch| patch.add_finalizer(request, REVOCATION_FINALIZER));
    let delivery = (cluster.is_functional || !is_issued).then_some(Action::Deliver);
    Ok(owner
        .map(Action::ConfirmCluster)
        .into_iter()
        .chain(patch.map(Action::PatchRequest))
        .chain(delivery)
        .collect())
}

/// Only at first and after a restore. Otherwise an account that is gone was revoked by the hosted cluster's owner.
fn may_grant(seen: &Observed) -> bool {
    let checked = seen.request.annotation(CHECKED_RESTORE_ANNOTATION);
    expiry(&seen.request).is_none() || seen.last_restore().is_some_and(|last| checked != Some(last))
}

pub fn check_hosted(config: &Config, seen: &Observed, hosted: &HostedState) -> Result<(), Error> {
    let is_granted = hosted.account_uid.is_some() && hosted.has_binding;
    if !is_granted && !may_grant(seen) {
        Err(Error::Revoked(kubeconfig_account(seen.request.uid())))
    } else if !hosted.has_role {
        Err(Error::RoleNotFound(config.role.clone()))
    } else if !hosted.has_namespace {
        Err(Error::NamespaceNotFound(config.namespace.clone().unwrap_or_default()))
    } else {
        Ok(())
    }
}

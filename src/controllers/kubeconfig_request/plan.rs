//! Decides whether to issue, keep or revoke the kubeconfig of one request.

use super::config::Config;
use super::observe::{HostedState, expiry, held_token};
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, KUBECONFIG_REQUEST_LABEL, REVOCATION_FINALIZER, REVOKED_ANNOTATION,
};
use crate::hosted::names::kubeconfig_account;
use crate::hosted::requests::{Action, Credential, Error, Observed};
use crate::hosted::x509::signer_of_token;

pub fn plan(config: &Config, seen: &Observed) -> Result<Vec<Action>, Error> {
    let (request, account) = (&seen.request, kubeconfig_account(seen.request.uid()));
    let expired = expiry(request).filter(|end| *end <= seen.now);
    if request.is_deleting() || expired.is_some() {
        let release = Action::RemoveFinalizer(REVOCATION_FINALIZER);
        let mut actions = match &seen.cluster {
            Some(cluster) if request.has_finalizer(REVOCATION_FINALIZER) => {
                // A dead API server holds up neither its own Cluster's deletion nor a token that has run out anyway.
                let may_skip = expired.is_some() || cluster.is_deleting;
                if cluster.is_functional || !may_skip {
                    vec![Action::Revoke(account), release]
                } else if request.is_deleting() {
                    vec![release]
                } else {
                    Vec::new()
                }
            }
            _ => vec![release],
        };
        actions.extend(expired.map(|end| Action::Stop(Error::Expired(Credential::Kubeconfig, end))));
        return Ok(actions);
    }
    if request.annotation(REVOKED_ANNOTATION).is_some() {
        return Err(Error::AccountRevoked(account));
    }
    let cluster = seen.usable_cluster(&config.cluster, KUBECONFIG_REQUEST_LABEL)?;
    let is_issued = held_token(seen).is_some() && !may_grant(seen);
    if seen.is_paused {
        return if is_issued { Ok(Vec::new()) } else { Err(Error::Paused(Credential::Kubeconfig)) };
    }
    let mut actions = Action::bind(seen, &config.cluster, cluster, |patch| {
        patch.add_finalizer(request, REVOCATION_FINALIZER)
    });
    if cluster.is_functional || !is_issued {
        actions.push(Action::Deliver(account));
    }
    Ok(actions)
}

/// Only at first and after a restore. Otherwise an account that is gone was revoked by the hosted cluster's owner.
fn may_grant(seen: &Observed) -> bool {
    let checked = seen.request.annotation(CHECKED_RESTORE_ANNOTATION);
    expiry(&seen.request).is_none() || seen.last_restore().is_some_and(|last| checked != Some(last))
}

/// Whether a token is signed with a key that a rotation is about to drop, or has dropped.
pub fn has_former_signer(seen: &Observed, token: &str) -> bool {
    let present = seen.cluster.as_ref().and_then(|cluster| cluster.service_account_key_id.as_ref());
    present.is_some_and(|present| signer_of_token(token).as_ref() != Some(present))
}

pub fn check_hosted(config: &Config, seen: &Observed, hosted: &HostedState) -> Result<(), Error> {
    let is_granted = hosted.account_uid.is_some() && hosted.has_binding;
    if !is_granted && !may_grant(seen) {
        Err(Error::AccountRevoked(kubeconfig_account(seen.request.uid())))
    } else if !hosted.has_role {
        Err(Error::RoleNotFound(config.role.clone()))
    } else if !hosted.has_namespace {
        Err(Error::NamespaceNotFound(config.namespace.clone().unwrap_or_default()))
    } else {
        Ok(())
    }
}

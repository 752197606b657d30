//! Decides how to issue, restore and revoke the token of one request.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;

use super::config::Config;
use super::observe::Issued;
use super::resources::{self, Delivered, KEY, Token, is_id, secret_metadata};
use crate::crd::join_token_request::Role;
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, EXPIRY_ANNOTATION, JOIN_TOKEN_FINALIZER, REQUEST_LABEL, TOKEN_ID_ANNOTATION,
};
use crate::hosted::requests::{Action, Credential, Error, Observed};
use crate::k8s::{Object, secret};
use crate::runtime::child::write::Write;

pub struct Plan {
    /// What is known of the token before the actions run.
    pub issued: Issued,
    /// In order. The first error ends them.
    pub actions: Vec<Action>,
}

/// `fresh_id` is used if the request has no id yet.
pub fn plan(config: &Config, seen: &Observed, mut issued: Issued, fresh_id: &str) -> Result<Plan, Error> {
    let request = &seen.request;
    let is_refused = config.role == Role::Controller;
    if is_refused && seen.secret.is_none() {
        return Err(Error::ControllerRole);
    }
    let cluster = seen.usable_cluster(&config.cluster, REQUEST_LABEL)?;
    let secret = seen.secret.as_deref();
    let held = secret.and_then(|secret| Some((secret, resources::inspect(&secret::text(secret, KEY)?)?)));
    let held_id = held.as_ref().map(|(_, token)| &*token.id);
    let known = [issued.id.as_deref(), request.annotation(TOKEN_ID_ANNOTATION), held_id];
    let id = known.into_iter().flatten().find(|id| is_id(id)).unwrap_or(fresh_id).to_owned();
    let held = held.filter(|(_, token)| token.id == id);
    if let Some((secret, _)) = &held {
        // k0smotron does not note the expiry, and issues the token as it makes the Secret.
        let counted = || Some(secret.metadata.creation_timestamp.as_ref()?.0 + config.lifetime?);
        let noted = secret.annotation(EXPIRY_ANNOTATION).and_then(|time| time.parse().ok());
        issued = Issued { id: Some(id.clone()), expires_at: noted.or_else(counted) };
    }

    let mut actions = Vec::new();
    if !seen.is_paused {
        // The id is stored before any token exists.
        actions = Action::bind(seen, &config.cluster, cluster, |patch| {
            patch.add_finalizer(request, JOIN_TOKEN_FINALIZER).annotate(request, TOKEN_ID_ANNOTATION, &id)
        });
    }
    let is_current = |secret: &Object, token: &Delivered| {
        let has_other_server = cluster.endpoint.as_ref().is_some_and(|wanted| *wanted != token.server);
        let has_other_cas = !cluster.ca_key_ids.is_empty() && cluster.ca_key_ids != token.ca_key_ids;
        let has_moved = cluster.is_functional && (has_other_server || has_other_cas);
        let checked = secret.annotation(CHECKED_RESTORE_ANNOTATION);
        !has_moved && seen.last_restore().is_none_or(|last| checked == Some(last))
    };
    let is_orphan = seen.secret.as_ref().is_some_and(|secret| secret.controller().is_none());
    let adoption = is_orphan.then_some(Action::ConfirmRequest);
    match (check_unexpired(&issued, seen.now), held) {
        (Err(expired), _) => actions.push(Action::Stop(expired)),
        // A token that k0smotron or an earlier release issued is still revoked with its request.
        _ if is_refused => actions.push(Action::Stop(Error::ControllerRole)),
        (_, Some(_)) if seen.is_paused => {}
        (_, None) if seen.is_paused => actions.push(Action::Stop(Error::Paused(Credential::Token))),
        (_, Some((secret, token))) if is_current(secret, &token) => {
            let metadata = secret_metadata(config, seen, issued.expires_at);
            actions.extend(adoption);
            actions.extend(Write::metadata(secret, &metadata).map(Action::WriteSecret));
        }
        _ => actions.extend(adoption.into_iter().chain([Action::Deliver(id)])),
    }
    Ok(Plan { issued, actions })
}

/// For a request that is being deleted: revokes its token, unless none can remain.
pub fn revocation(seen: &Observed, issued: Issued) -> Plan {
    let id = issued.id.as_deref().or(seen.request.annotation(TOKEN_ID_ANNOTATION)).filter(|id| is_id(id));
    let may_remain = seen.cluster.is_some()
        && seen.request.has_finalizer(JOIN_TOKEN_FINALIZER)
        && check_unexpired(&issued, seen.now).is_ok();
    let actions = match id {
        Some(id) if may_remain => vec![Action::Revoke(id.to_owned())],
        _ => Vec::new(),
    };
    Plan { issued, actions }
}

/// The token in what the hosted cluster has under `id`, or `None` if one is to be made.
pub fn recover(
    config: &Config,
    seen: &Observed,
    issued: &Issued,
    id: &str,
    hosted: Option<&Secret>,
) -> Result<Option<Token>, Error> {
    let revoked = || Error::TokenRevoked(id.to_owned());
    match hosted {
        Some(hosted) if owns(config, seen, issued, hosted) => {
            Token::from_hosted(hosted).filter(|token| token.id == id).ok_or_else(revoked).map(Some)
        }
        Some(_) => Err(Error::TokenTaken(id.to_owned())),
        None if issued.id.is_some() => Err(revoked()),
        None => Ok(None),
    }
}

/// Whether a hosted token is this request's. An id proves little, since users can write the annotation.
pub fn owns(config: &Config, seen: &Observed, issued: &Issued, hosted: &Secret) -> bool {
    let request = &seen.request;
    // k0smotron's tokens name no request. One is not handed to another namespace on the strength of its id.
    let may_claim = request.is_deleting() || request.namespace() == config.cluster.namespace;
    resources::request_of(hosted)
        .map_or(may_claim && issued.id.is_some(), |named| named == resources::key_of(request))
}

pub fn check_unexpired(issued: &Issued, now: Timestamp) -> Result<(), Error> {
    match issued.expires_at {
        Some(end) if end <= now => Err(Error::Expired(Credential::Token, end)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::hosted::kubeconfig::Kubeconfig;
    use crate::hosted::requests::ClusterSummary;
    use crate::hosted::x509::Pair;
    use crate::k8s::builtin;
    use crate::k8s::fixtures::object;
    use crate::runtime::child::owner::controller_reference;

    const SERVER: &str = "https://a.test:443";

    /// The plan for a request whose Secret, if `secret` has metadata for one, holds token `abcdef`.
    fn steps(role: &str, secret: &Value, endpoint: &str, is_paused: bool) -> String {
        let request = object(
            &json!({"metadata": {"name": "r", "namespace": "n", "uid": "1"}, "spec": {"clusterName": "c", "role": role}}),
        );
        let config = Config::read(&request).unwrap();
        let client = Pair { certificate: String::new(), key: String::new() };
        let token = Token::new("abcdef", None).unwrap().encode(&Kubeconfig {
            server: SERVER.into(),
            authority: String::new(),
            client,
        });
        let cluster = ClusterSummary {
            uid: "2".into(),
            is_deleting: false,
            is_functional: true,
            endpoint: Some(endpoint.into()),
            ..ClusterSummary::default()
        };
        let seen = Observed {
            owner: controller_reference(&builtin::POD, "r", "1"),
            now: Timestamp::from_second(100).unwrap(),
            cluster: Some(cluster.into()),
            cluster_resource: builtin::POD.clone(),
            secret: secret
                .is_object()
                .then(|| object(&json!({"metadata": secret, "data": secret::data(&[(KEY, &token)])}))),
            request,
            is_paused,
        };
        let word = |action: Action| match action {
            Action::ConfirmCluster(_) | Action::ConfirmRequest => "confirm".to_owned(),
            Action::PatchRequest(_) => "bind".to_owned(),
            Action::WriteSecret(_) => "adopt".to_owned(),
            Action::RemoveFinalizer(_) => "release".to_owned(),
            Action::Deliver(id) | Action::Revoke(id) => id,
            Action::Stop(error) => error.problem().reason.to_owned(),
        };
        let actions = plan(&config, &seen, Issued::default(), "fresh1")
            .map_or_else(|error| vec![Action::Stop(error)], |plan| plan.actions);
        actions.into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_id_is_stored_before_the_token_exists_and_nothing_is_adopted_unconfirmed() {
        let orphan = json!({"labels": {REQUEST_LABEL: "r"}});
        let expired = json!({"labels": {REQUEST_LABEL: "r"}, "annotations": {EXPIRY_ANNOTATION: "1970-01-01T00:00:01Z"}});
        for (secret, endpoint, is_paused, expected) in [
            (&Value::Null, SERVER, false, "confirm bind fresh1"),
            (&Value::Null, SERVER, true, "Paused"),
            (&orphan, SERVER, false, "confirm bind confirm adopt"),
            (&orphan, "https://moved.test:443", false, "confirm bind confirm abcdef"),
            (&orphan, "https://moved.test:443", true, ""),
            (&expired, SERVER, false, "confirm bind TokenExpired"),
            (&json!({}), SERVER, false, "NameConflict"),
        ] {
            assert_eq!(steps("worker", secret, endpoint, is_paused), expected, "{secret} at {endpoint}");
        }
    }

    #[test]
    fn a_controllers_token_is_refused_and_one_that_exists_stays_revocable() {
        assert_eq!(steps("controller", &Value::Null, SERVER, false), "InvalidSpec");
        let issued = json!({"labels": {REQUEST_LABEL: "r"}});
        assert_eq!(steps("controller", &issued, SERVER, false), "confirm bind InvalidSpec");
    }
}

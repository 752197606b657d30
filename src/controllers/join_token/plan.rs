//! Decides how to issue, restore and revoke the token of one request.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;

use super::config::Config;
use super::error::Error;
use super::observe::Issued;
use super::resources::{self, KEY, Token, is_id, secret_metadata};
use crate::crd::join_token_request::Role;
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, EXPIRY_ANNOTATION, JOIN_TOKEN_FINALIZER, REQUEST_LABEL, TOKEN_ID_ANNOTATION,
};
use crate::hosted::clusters;
use crate::hosted::requests::{ClusterSummary, Observed};
use crate::k8s::names::{LABEL_LIMIT, shorten};
use crate::k8s::{JsonPatch, secret};
use crate::runtime::child::owner::check_owner;
use crate::runtime::child::write::Write;

pub struct Plan {
    /// What is known of the token before the actions run.
    pub issued: Issued,
    /// In order. The first error ends them.
    pub actions: Vec<Action>,
}

pub enum Action {
    /// Fails if this owner, of the given kind, turns out to be going. An orphan delete must not be undone.
    ConfirmOwner(ApiResource, OwnerReference),
    ConfirmRequest,
    PatchRequest(JsonPatch),
    WriteSecret(Write),
    /// Writes the Secret from the hosted token with this id, which is made first if the request has never had one.
    Deliver(String),
    /// Deletes the hosted token with this id.
    Revoke(String),
    Stop(Error),
}

/// `fresh_id` is used if the request has no id yet.
pub fn plan(config: &Config, seen: &Observed, mut issued: Issued, fresh_id: &str) -> Result<Plan, Error> {
    let request = &seen.request;
    let is_refused = config.role == Role::Controller;
    if is_refused && seen.secret.is_none() {
        return Err(Error::ControllerRole);
    }
    let cluster = seen.cluster.as_ref().filter(|cluster| !cluster.is_deleting);
    let cluster = cluster.ok_or_else(|| clusters::not_found(&config.cluster))?;
    if let Some(secret) = &seen.secret {
        check_owner(
            request,
            "Secret",
            secret,
            secret.label(REQUEST_LABEL) == Some(&shorten(request.name(), LABEL_LIMIT)),
        )?;
    }
    let held = seen
        .secret
        .as_deref()
        .and_then(|secret| Some((secret, resources::inspect(&secret::text(secret, KEY)?)?)));
    let known = [
        issued.id.as_deref(),
        request.annotation(TOKEN_ID_ANNOTATION),
        held.as_ref().map(|(_, (id, _))| &**id),
    ];
    let id = known.into_iter().flatten().find(|id| is_id(id)).unwrap_or(fresh_id).to_owned();
    let held = held.filter(|(_, (held_id, _))| *held_id == id);
    if let Some((secret, _)) = &held {
        // k0smotron does not note the expiry, and issues the token as it makes the Secret.
        let counted = || Some(secret.metadata.creation_timestamp.as_ref()?.0 + config.lifetime?);
        let noted = secret.annotation(EXPIRY_ANNOTATION).and_then(|time| time.parse().ok());
        issued = Issued { id: Some(id.clone()), expires_at: noted.or_else(counted) };
    }

    let mut actions = if seen.is_paused { Vec::new() } else { bind(config, seen, cluster, &id) };
    let wanted_server = cluster.endpoint.as_deref();
    let adoption =
        seen.secret.as_ref().is_some_and(|it| it.controller().is_none()).then_some(Action::ConfirmRequest);
    match (check_unexpired(&issued, seen.now), held) {
        (Err(expired), _) => actions.push(Action::Stop(expired)),
        // A token that k0smotron or an earlier release issued is still revoked with its request.
        _ if is_refused => actions.push(Action::Stop(Error::ControllerRole)),
        (_, Some(_)) if seen.is_paused => {}
        (_, None) if seen.is_paused => actions.push(Action::Stop(Error::Paused)),
        (_, Some((secret, (_, server))))
            if (wanted_server.is_none_or(|it| it == server) || !cluster.is_functional)
                && seen
                    .last_restore()
                    .is_none_or(|last| secret.annotation(CHECKED_RESTORE_ANNOTATION) == Some(last)) =>
        {
            let metadata = secret_metadata(config, seen, issued.expires_at);
            actions.extend(
                adoption.into_iter().chain(Write::metadata(secret, &metadata).map(Action::WriteSecret)),
            );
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

/// Ties the request to its Cluster and fixes the token's id, before any token exists.
fn bind(config: &Config, seen: &Observed, cluster: &ClusterSummary, id: &str) -> Vec<Action> {
    let request = &seen.request;
    let (owner, patch) = seen.bind(&config.cluster, cluster, |patch| {
        patch.add_finalizer(request, JOIN_TOKEN_FINALIZER).annotate(request, TOKEN_ID_ANNOTATION, id)
    });
    let confirmation = owner.map(|owner| Action::ConfirmOwner(seen.cluster_resource.clone(), owner));
    confirmation.into_iter().chain(patch.map(Action::PatchRequest)).collect()
}

/// The token in what the hosted cluster has under `id`, or `None` if one is to be made.
pub fn recover(
    config: &Config,
    seen: &Observed,
    issued: &Issued,
    id: &str,
    hosted: Option<&Secret>,
) -> Result<Option<Token>, Error> {
    let revoked = || Error::Revoked(id.to_owned());
    match hosted {
        Some(hosted) if owns(config, seen, issued, hosted) => {
            Token::from_hosted(hosted).filter(|it| it.id == id).ok_or_else(revoked).map(Some)
        }
        Some(_) => Err(Error::Taken(id.to_owned())),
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
    issued.expires_at.filter(|end| *end <= now).map_or(Ok(()), |end| Err(Error::Expired(end)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::hosted::kubeconfig::Kubeconfig;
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
            Action::ConfirmOwner(..) | Action::ConfirmRequest => "confirm".to_owned(),
            Action::PatchRequest(_) => "bind".to_owned(),
            Action::WriteSecret(_) => "adopt".to_owned(),
            Action::Deliver(id) | Action::Revoke(id) => id,
            Action::Stop(error) => error.problem().reason.to_owned(),
        };
        let actions = plan(&config, &seen, Issued::default(), "fresh1")
            .map_or_else(|error| vec![Action::Stop(error)], |it| it.actions);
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

//! Carries out a plan, here and in the hosted cluster.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::config::Config;
use super::error::Error;
use super::observe::{HostedState, expiry, held_token};
use super::plan::{self, Action};
use super::resources::{ACCOUNTS, Grant, secret_metadata, token_request};
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, EXPIRY_ANNOTATION, REVOCATION_FINALIZER, REVOKED_ANNOTATION,
};
use crate::hosted::client::{Hosted, HostedError};
use crate::hosted::kubeconfig::KEY;
use crate::hosted::requests::{Caches, Observed};
use crate::k8s::{JsonPatch, secret};
use crate::runtime::child::owner::confirm_owner;
use crate::runtime::child::write::Write;
use crate::runtime::{Api, Event, Request};

pub struct Executor<'a> {
    pub api: &'a Api,
    pub caches: &'a Caches,
    pub request: &'a mut Request,
    pub config: &'a Config,
    pub seen: &'a Observed,
    pub events: &'a mut Vec<Event>,
}

impl Executor<'_> {
    pub async fn run(mut self, actions: Vec<Action>) -> Result<(), Error> {
        let grant = Grant::new(self.config, &self.seen.request);
        for action in actions {
            match action {
                Action::ConfirmCluster(owner) => {
                    confirm_owner(
                        self.api,
                        &self.seen.cluster_resource,
                        self.seen.request.namespace(),
                        &owner,
                    )
                    .await?;
                }
                Action::PatchRequest(patch) => self.request.patch(|_, _| patch).await?,
                Action::Deliver => self.deliver(&grant).await?,
                Action::Revoke => {
                    let (hosted, _) = self.seen.connect(self.api, &self.config.cluster).await?;
                    // The server remembers a token for some seconds, but a binding not at all.
                    hosted.delete(&grant.binding_path()).await?;
                    hosted.delete(&grant.account_path()).await?;
                }
                Action::RemoveFinalizer => self.request.remove_finalizer(REVOCATION_FINALIZER).await?,
                Action::Stop(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn deliver(&mut self, grant: &Grant<'_>) -> Result<(), Error> {
        let (config, seen) = (self.config, self.seen);
        let (hosted, cluster) = seen.connect(self.api, &config.cluster).await?;
        let state = HostedState::read(&hosted, config, grant).await?;
        let verdict = plan::check_hosted(config, seen, &state);
        if matches!(verdict, Err(Error::Revoked(_))) {
            self.request.patch(|patch, request| patch.annotate(request, REVOKED_ANNOTATION, "true")).await?;
        }
        verdict?;
        let account = match state.account_uid {
            Some(uid) => uid,
            None => text(&create(&hosted, ACCOUNTS, &grant.account()).await?["metadata"]["uid"]),
        };
        if !state.has_binding {
            create(&hosted, &grant.bindings(), &grant.binding()).await?;
        }
        let mut end = expiry(&seen.request);
        let token = match held_token(seen).filter(|(_, bound_to)| *bound_to == account && end.is_some()) {
            Some((token, _)) => token,
            None => self.issue(&hosted, grant, &mut end).await?,
        };
        self.write_secret(&grant.kubeconfig(&cluster, &token), &account).await?;

        // Last, since it says that the request has had its kubeconfig.
        let (request, end) = (&self.request.object, end.map(|end| end.to_string()));
        let notes = [(EXPIRY_ANNOTATION, end.as_deref()), (CHECKED_RESTORE_ANNOTATION, seen.last_restore())];
        let notes = notes.into_iter().filter_map(|(key, value)| Some((key, value?)));
        if let Some(patch) = JsonPatch::if_any(request, |patch| {
            notes.fold(patch, |it, (key, value)| it.annotate(request, key, value))
        }) {
            self.request.patch(|_, _| patch).await?;
        }
        Ok(())
    }

    /// A later token ends with the first, so that deleting the Secret prolongs nothing.
    async fn issue(
        &self,
        hosted: &Hosted,
        grant: &Grant<'_>,
        end: &mut Option<Timestamp>,
    ) -> Result<String, Error> {
        let wanted = end.unwrap_or(self.seen.now + self.config.lifetime);
        let request = token_request(wanted.duration_since(self.seen.now));
        let status =
            create(hosted, &format!("{}/token", grant.account_path()), &request).await?["status"].take();
        // The server may have a limit of its own.
        *end =
            Some(text(&status["expirationTimestamp"]).parse().map_or(wanted, |granted| wanted.min(granted)));
        Ok(text(&status["token"]))
    }

    async fn write_secret(&mut self, kubeconfig: &str, account: &str) -> Result<(), Error> {
        let (live, request) = (self.seen.secret.as_deref(), &self.seen.request);
        let metadata = secret_metadata(self.seen, account);
        let same = live.filter(|live| secret::text(live, KEY).as_deref() == Some(kubeconfig));
        let write = match same {
            Some(live) => Write::metadata(live, &metadata),
            None => Some(Write::secret(
                live,
                request.name(),
                "Opaque",
                &metadata,
                secret::data(&[(KEY, kubeconfig)]),
            )),
        };
        let Some(write) = write else { return Ok(()) };
        if live.is_some_and(|live| live.controller().is_none()) {
            self.request.confirm_existence().await?;
        }
        self.caches.write_secret(request.namespace(), &write).await?;
        let note = format!(
            "wrote a kubeconfig to Secret {}; a copy of an earlier one may no longer work",
            request.name()
        );
        let note = if expiry(request).is_some() { note } else { format!("wrote Secret {}", request.name()) };
        self.events.extend(same.is_none().then(|| Event::normal("KubeconfigWritten", note)));
        Ok(())
    }
}

async fn create(hosted: &Hosted, collection: &str, object: &Value) -> Result<Value, HostedError> {
    hosted
        .create(collection, object)
        .await?
        .ok_or_else(|| HostedError::Refused(format!("there is no {collection}")))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

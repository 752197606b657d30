//! Carries out a plan, here and in the hosted cluster.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::config::Config;
use super::error::Error;
use super::observe::Issued;
use super::plan::{self, Action};
use super::resources::{self, KEY, Token, secret_metadata};
use crate::hosted::client::{Hosted, HostedError};
use crate::hosted::requests::{Caches, Observed};
use crate::k8s::secret;
use crate::runtime::child::owner::confirm_owner;
use crate::runtime::child::write::Write;
use crate::runtime::{Api, ApiError, Event, Problem, Request};

pub struct Executor<'a> {
    pub api: &'a Api,
    pub caches: &'a Caches,
    pub request: &'a mut Request,
    pub config: &'a Config,
    pub seen: &'a Observed,
    pub issued: &'a mut Issued,
    pub events: &'a mut Vec<Event>,
}

impl Executor<'_> {
    pub async fn run(mut self, actions: Vec<Action>) -> Result<(), Error> {
        for action in actions {
            match action {
                Action::ConfirmOwner(resource, owner) => {
                    confirm_owner(self.api, &resource, self.seen.request.namespace(), &owner).await?;
                }
                Action::ConfirmRequest => self.request.confirm_existence().await?,
                Action::PatchRequest(patch) => self.request.patch(|_, _| patch).await?,
                Action::WriteSecret(write) => self.write(&write).await?,
                Action::Deliver(id) => self.deliver(&id).await?,
                // A Cluster that is going too must not be held up for ever by its own dead API server.
                Action::Revoke(id) if self.seen.cluster.as_ref().is_some_and(|it| it.is_deleting) => {
                    drop(self.revoke(&id).await);
                }
                Action::Revoke(id) => self.revoke(&id).await?,
                Action::Stop(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn deliver(&mut self, id: &str) -> Result<(), Error> {
        let (Self { config, seen, .. }, (hosted, kubeconfig)) =
            (&*self, self.seen.connect(self.api, &self.config.cluster).await?);
        let token = match plan::recover(config, seen, self.issued, id, read(&hosted, id).await?.as_ref())? {
            Some(token) => token,
            None => self.issue(&hosted, id).await?,
        };
        let metadata = secret_metadata(config, seen, token.expires_at);
        let (name, data) =
            (seen.request.name().to_owned(), secret::data(&[(KEY, &token.encode(&kubeconfig))]));
        let write = Write::secret(seen.secret.as_deref(), &name, "Opaque", &metadata, data);
        *self.issued = Issued { id: Some(token.id), expires_at: token.expires_at };
        plan::check_unexpired(self.issued, self.seen.now)?;
        self.write(&write).await?;
        self.events.push(Event::normal("TokenWritten", format!("wrote token {id} to Secret {name}")));
        Ok(())
    }

    async fn issue(&self, hosted: &Hosted, id: &str) -> Result<Token, Error> {
        let expires_at = self.config.lifetime.map(|lifetime| self.seen.now + lifetime);
        let token = Token::new(id, expires_at).ok_or(Error::NoRandomness)?;
        let secret = token.to_hosted(&resources::key_of(&self.seen.request));
        let created = hosted.create(resources::SECRETS_PATH, &json!(secret)).await?;
        created.ok_or_else(|| Problem::failure("NotFound", "kube-system does not exist"))?;
        Ok(token)
    }

    async fn revoke(&self, id: &str) -> Result<(), Error> {
        let (hosted, _) = self.seen.connect(self.api, &self.config.cluster).await?;
        if read(&hosted, id)
            .await?
            .is_some_and(|found| plan::owns(self.config, self.seen, self.issued, &found))
        {
            hosted.delete(&resources::path(id)).await?;
        }
        Ok(())
    }

    async fn write(&self, write: &Write) -> Result<(), ApiError> {
        self.caches.write_secret(self.seen.request.namespace(), write).await
    }
}

async fn read(hosted: &Hosted, id: &str) -> Result<Option<Secret>, HostedError> {
    Ok(hosted
        .get(&resources::path(id))
        .await?
        .map(|secret| serde_json::from_value(secret).unwrap_or_default()))
}

//! Carries out plans. This is where a pause, or any other ban on writes, is enforced.

mod children;

use std::time::Duration;

use super::action::{Action, Cached, Plan};
use super::observe::Host;
use super::observed::Observed;
use super::update;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::crd::cluster_restore::ClusterRestore;
use crate::k8s::{JsonPatch, Object, builtin, secret};
use crate::runtime::child::write::Write;
use crate::runtime::{ApiError, Event, Problem, Propagation, Request, sooner};

/// Lasts for one reconcile.
pub struct Executor<'a> {
    pub host: &'a Host<'a>,
    pub request: &'a mut Request,
    /// Includes what has been written so far.
    pub seen: Observed,
    /// Why nothing may be written, if that is so. Plans are made all the same, so that the conditions stay true.
    pub read_only: Option<Error>,
    pub events: Vec<Event>,
    pub requeue_after: Option<Duration>,
    /// Whether `seen` lacks a write.
    is_behind: bool,
}

impl<'a> Executor<'a> {
    pub async fn new(host: &'a Host<'a>, request: &'a mut Request) -> Result<Self, Problem> {
        let seen = host.observe(request).await?;
        Ok(Self {
            host,
            request,
            seen,
            read_only: None,
            events: Vec::new(),
            requeue_after: None,
            is_behind: false,
        })
    }

    /// Stops at the first error. Returns the server's answers to the [`Action::Write`]s.
    pub async fn run(&mut self, plan: Plan) -> Result<Vec<Object>, Error> {
        let result = self.take_all(plan).await;
        if self.is_behind {
            self.refresh();
        }
        result
    }

    pub fn refresh(&mut self) {
        self.host.refresh(&mut self.seen, self.request.object.clone());
        self.is_behind = false;
    }

    pub fn requeue_within(&mut self, pause: Duration) {
        self.requeue_after = sooner(self.requeue_after, Some(pause));
    }

    async fn take_all(&mut self, plan: Plan) -> Result<Vec<Object>, Error> {
        let mut answers = Vec::new();
        for action in plan.actions(self.read_only.is_some()) {
            match (action, &self.read_only) {
                // Whether a child needs a write is known only once it has been read.
                (Action::Apply(child), _) => self.apply(&child).await?,
                (_, Some(cause)) => return Err(cause.clone()),
                (Action::Publish(event), _) => self.events.push(event),
                (Action::RequeueAfter(pause), _) => self.requeue_within(pause),
                (Action::Stop(error), _) => return Err(error),
                (Action::Write(kind, write), _) => answers.push(self.write(kind, &write).await?),
                (Action::Delete { kind, name, uid }, _) => self.delete(kind, &name, &uid).await?,
                (Action::GrowClaim(write), _) => self.grow_claim(&write).await?,
                (Action::GenerateSecret { name, metadata, key, generate }, _) => {
                    let data = secret::data(&[(key, &generate()?)]);
                    self.write(Cached::Secret, &Write::secret(None, &name, "Opaque", &metadata, data))
                        .await?;
                }
                (Action::CreateMountedSecret(secret), _) => {
                    self.host.objects(&builtin::SECRET).create(&secret).await?;
                }
                (Action::DryRun(child), _) => {
                    let object = update::creation(&child, &self.seen.owner);
                    self.host.objects(child.kind.resource()).dry_run_create(&object).await?;
                }
                (Action::PatchCluster(patch), _) => {
                    self.is_behind = true;
                    self.request.patch(|_, _| patch).await?;
                }
                (Action::PatchRestore { name, patch }, _) => self.patch_restore(&name, &patch).await?,
                (Action::ConfirmCluster, _) => self.request.confirm_existence().await?,
            }
        }
        Ok(answers)
    }

    async fn write(&mut self, kind: Cached, write: &Write) -> Result<Object, Error> {
        let (resource, cache) = self.host.watched(kind)?;
        self.is_behind = true;
        Ok(write.send(&self.host.objects(resource), &cache).await?)
    }

    async fn grow_claim(&mut self, write: &Write) -> Result<(), Error> {
        self.is_behind = true;
        match write.send(&self.host.objects(&builtin::CLAIM), &self.host.caches.claims).await {
            Ok(_) => Ok(()),
            Err(error) if error.is_forbidden() => Err(Error::ClaimNotExpandable(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }

    async fn delete(&mut self, kind: Cached, name: &str, uid: &str) -> Result<(), Error> {
        let (resource, cache) = self.host.watched(kind)?;
        self.is_behind = true;
        self.host.objects(resource).delete(name, uid, Propagation::Background).await?;
        match kind {
            // The next reconcile may need the name before the watch has caught up.
            Cached::Child(ChildKind::Job) | Cached::Secret => cache.forget(&self.host.names.namespace, name),
            Cached::Child(kind) => {
                self.events.push(Event::normal("Deleted", format!("deleted {} {name}", kind.name())));
            }
            Cached::Claim | Cached::Pod | Cached::Rotation => {}
        }
        Ok(())
    }

    async fn patch_restore(&self, name: &str, patch: &JsonPatch) -> Result<(), ApiError> {
        let Host { context, names, .. } = self.host;
        if let Some(resource) = context.served::<ClusterRestore>().await? {
            context.api().objects(&resource, &names.namespace).patch(name, patch).await?;
        }
        Ok(())
    }
}

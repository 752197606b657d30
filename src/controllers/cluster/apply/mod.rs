//! Carries out a plan. Every write for a Cluster starts here, so this is where a hold on writes is enforced.

mod children;
mod claims;
mod cluster_ips;
mod etcd;
pub mod hosted;
mod node_ports;

use std::time::Duration;

use super::config::Config;
use super::config::children::ChildId;
use super::error::Error;
use super::observe::Observed;
use super::observe::host::Host;
use super::observe::restore::HANDOVER_KEY;
use super::plan::child::creation;
use super::plan::{Action, Cached, PhaseResults, Plan};
use super::resources::certificates::owned_metadata;
use super::resources::k0s::nats;
use crate::backup::handover;
use crate::crd::keys::ISSUED_ANNOTATION;
use crate::k8s::{builtin, secret};
use crate::runtime::child::write::Write;
use crate::runtime::{ApiError, Event, Problem, Propagation, Request};

pub struct Executor<'a> {
    pub host: &'a Host<'a>,
    pub request: &'a mut Request,
    /// `None` outside the phases.
    pub config: Option<&'a Config>,
    pub seen: &'a mut Observed,
    pub results: &'a mut PhaseResults,
    /// Why nothing may be written, if that is so.
    pub hold: Option<Error>,
}

impl Executor<'_> {
    /// Stops at the first error. Afterwards `seen` includes what was written.
    pub async fn run(mut self, plan: Plan) -> Result<(), Error> {
        let (mut has_written, mut result) = (false, Ok(()));
        for action in plan.actions(self.hold.is_some()) {
            result = self.take(action, &mut has_written).await;
            if result.is_err() {
                break;
            }
        }
        if has_written {
            self.seen.refresh(self.host, self.request.object.clone());
        }
        result
    }

    async fn take(&mut self, action: Action, has_written: &mut bool) -> Result<(), Error> {
        let host = self.host;
        // Whether a child needs a write is known only once it has been read.
        if let Some(hold) = &self.hold
            && !matches!(action, Action::Apply(_) | Action::ApplyNodePorts(..))
        {
            return Err(hold.clone());
        }
        *has_written |= matches!(
            action,
            Action::Delete { .. }
                | Action::Write(..)
                | Action::GrowClaim(_)
                | Action::PatchCluster(_)
                | Action::Etcd(_)
                | Action::DeletePod { .. }
        );
        match action {
            Action::Apply(mut child) => self.apply_on_former_ips(&mut child, has_written).await?,
            Action::ApplyNodePorts(service, open) => {
                self.apply_node_ports(service, open, has_written).await?;
            }
            Action::DryRun(child) => {
                host.objects(child.kind.resource())
                    .dry_run_create(&creation(&child, &self.seen.owner))
                    .await?;
            }
            Action::Delete { id: ChildId { kind, name, .. }, uid } => {
                host.objects(host.watched(kind)?.0).delete(&name, &uid, Propagation::Background).await?;
                self.results.events.push(Event::normal("Deleted", format!("deleted {} {name}", kind.name())));
            }
            Action::DeletePod { name, uid } => {
                host.objects(&builtin::POD).delete(&name, &uid, Propagation::Background).await?;
            }
            Action::DeleteJob { name, uid } => {
                host.objects(&builtin::JOB).delete(&name, &uid, Propagation::Background).await?;
                host.caches.jobs(host.context).forget(&host.names.namespace, &name);
            }
            Action::DeleteSecret { name, uid } => {
                host.objects(&builtin::SECRET).delete(&name, &uid, Propagation::Background).await?;
            }
            Action::DeleteClaim { name, uid } => claims::delete(host, &name, &uid).await?,
            Action::CreateHandoverKey => {
                let (live, metadata) =
                    (self.seen.restore.handover.as_deref(), owned_metadata(&host.names, &self.seen.owner));
                let data = secret::data(&[(HANDOVER_KEY, &handover::new_identity())]);
                self.write(
                    Cached::Secret,
                    &Write::secret(live, &host.names.restore(), "Opaque", &metadata, data),
                )
                .await?;
            }
            Action::CreateNatsToken => self.create_nats_token().await?,
            Action::DeleteRequest { resource, namespace, name, uid } => {
                host.context
                    .api()
                    .objects(&resource, &namespace)
                    .delete(&name, &uid, Propagation::Background)
                    .await?;
            }
            Action::Write(kind, write) => self.write(kind, &write).await?,
            Action::GrowClaim(write) => match self.write(Cached::Claim, &write).await {
                Err(error) if error.is_forbidden() => {
                    return Err(Error::ClaimNotExpandable(error.to_string()));
                }
                result => result?,
            },
            Action::PatchCluster(patch) => self.request.patch(|_, _| patch).await?,
            Action::ConfirmCluster => self.request.confirm_existence().await?,
            Action::Etcd(step) => match etcd::take(step, host, self.request, self.seen).await {
                Ok(event) => self.results.events.extend(event),
                Err(error) => self.results.children.push(error),
            },

            Action::SyncHosted(spec) => self.results.hosted = *spec,
            Action::Publish(event) => self.results.events.push(event),
            // A poll would cut the back-off short.
            Action::RequeueAfter(_) if self.results.etcd_failure().is_some() => {}
            Action::RequeueAfter(pause) => self.results.requeue_within(pause),
            Action::Stop(error) => return Err(error),
        }
        Ok(())
    }

    async fn create_nats_token(&mut self) -> Result<(), Error> {
        let (names, mut bytes) = (&self.host.names, [0; 32]);
        aws_lc_rs::rand::fill(&mut bytes)
            .map_err(|_| Problem::failure("InternalError", "the system gave no random numbers"))?;
        let mut metadata = owned_metadata(names, &self.seen.owner);
        metadata.annotate(ISSUED_ANNOTATION, self.seen.now.to_string());
        let data = secret::data(&[(nats::TOKEN_KEY, &hex::encode(bytes))]);
        self.write(Cached::Secret, &Write::secret(None, &names.nats_token(), "Opaque", &metadata, data))
            .await?;
        // The next reconcile restarts the members that have the former one.
        self.results.requeue_within(Duration::from_secs(1));
        Ok(())
    }

    async fn write(&mut self, kind: Cached, write: &Write) -> Result<(), ApiError> {
        let caches = self.host.caches;
        let (resource, cache) = match kind {
            Cached::Secret => (&builtin::SECRET, &caches.secrets),
            Cached::Claim => (&builtin::CLAIM, &caches.claims),
            Cached::Job => (&builtin::JOB, caches.jobs(self.host.context)),
            Cached::StatefulSet => (&builtin::STATEFUL_SET, &caches.stateful_sets),
        };
        let written = write.send(&self.host.objects(resource), cache).await?;
        if let (Cached::Secret, Some(config)) = (kind, self.config) {
            self.seen.record_secret(config, written);
        }
        Ok(())
    }
}

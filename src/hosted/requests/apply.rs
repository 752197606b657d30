//! The actions that a request's plan consists of, and their executor.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::error::Error;
use super::inventory::restore_under_way;
use super::observe::{Caches, ClusterSummary, Observed};
use crate::crd::keys::{BLOCK_MOVE_ANNOTATION, CLUSTER_UID_LABEL};
use crate::hosted::address;
use crate::hosted::client::Hosted;
use crate::hosted::kubeconfig::Kubeconfig;
use crate::hosted::names::Names;
use crate::k8s::patch::LABELS;
use crate::k8s::{JsonPatch, builtin};
use crate::runtime::child::owner::{confirm_owner, controller_reference, set_controller};
use crate::runtime::child::write::Write;
use crate::runtime::{Api, ApiError, Event, Problem, Request, Retry, Severity};

/// A copy of a request has another UID and no status, so it could not tell which credential is its own.
const STAYS_BEHIND: &str =
    "delete this request before a move, since nothing could revoke its credential afterwards";

pub enum Action {
    /// Fails if the Cluster turns out to be going. An orphan delete must not be undone.
    ConfirmCluster(OwnerReference),
    /// Fails if the request turns out to be going.
    ConfirmRequest,
    PatchRequest(JsonPatch),
    WriteSecret(Write),
    /// Writes the Secret from the hosted token or account with this id, which is made first where that is allowed.
    Deliver(String),
    /// Deletes the hosted token or account with this id.
    Revoke(String),
    RemoveFinalizer(&'static str),
    Stop(Error),
}

impl Action {
    /// Applies `edit` to the request, labels it with its Cluster, and has that adopt it.
    pub fn bind(
        seen: &Observed,
        names: &Names,
        cluster: &ClusterSummary,
        edit: impl FnOnce(JsonPatch) -> JsonPatch,
    ) -> Vec<Self> {
        let request = &seen.request;
        let adopts = request.controller().is_none() && request.namespace() == names.namespace;
        let owner =
            adopts.then(|| controller_reference(&seen.cluster_resource, &names.cluster, &cluster.uid));
        let mut labels = request.metadata.labels.clone().unwrap_or_default();
        labels.insert(CLUSTER_UID_LABEL.into(), cluster.uid.clone());
        let patch = JsonPatch::if_any(request, |patch| {
            let mut patch = edit(patch).set_map(LABELS, request.metadata.labels.as_ref(), &labels);
            if cluster.has_plane {
                patch = patch.annotate(request, BLOCK_MOVE_ANNOTATION, STAYS_BEHIND);
            }
            if adopts { set_controller(patch, request, owner.as_ref()) } else { patch }
        });
        owner.map(Self::ConfirmCluster).into_iter().chain(patch.map(Self::PatchRequest)).collect()
    }
}

/// The two actions that differ between the kinds.
pub trait Issuer {
    async fn deliver(&mut self, executor: &mut Executor<'_>, id: &str) -> Result<(), Error>;

    async fn revoke(&self, executor: &Executor<'_>, id: &str) -> Result<(), Error>;
}

pub struct Executor<'a> {
    pub api: &'a Api,
    pub caches: &'a Caches,
    pub request: &'a mut Request,
    pub seen: &'a Observed,
    pub events: &'a mut Vec<Event>,
}

impl Executor<'_> {
    /// Runs `actions` in order, up to the first error.
    pub async fn run(mut self, actions: Vec<Action>, mut issuer: impl Issuer) -> Result<(), Error> {
        for action in actions {
            match action {
                Action::ConfirmCluster(owner) => {
                    let namespace = self.seen.request.namespace();
                    confirm_owner(self.api, &self.seen.cluster_resource, namespace, &owner).await?;
                }
                Action::ConfirmRequest => self.request.confirm_existence().await?,
                Action::PatchRequest(patch) => self.request.patch(|_, _| patch).await?,
                Action::WriteSecret(write) => self.write_secret(&write).await?,
                Action::Deliver(id) => issuer.deliver(&mut self, &id).await?,
                Action::Revoke(id) => {
                    let finality = self.check_no_restore().await;
                    issuer.revoke(&self, &id).await?;
                    finality?;
                }
                Action::RemoveFinalizer(finalizer) => self.request.remove_finalizer(finalizer).await?,
                Action::Stop(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A host's restore keeps the credentials that were asked for when it began, so a revocation is repeated after it.
    async fn check_no_restore(&self) -> Result<(), Problem> {
        let is_remote =
            self.seen.cluster.as_ref().is_some_and(|cluster| cluster.is_remote && !cluster.is_deleting);
        let Some(names) = (self.caches.cluster_of)(&self.seen.request).filter(|_| is_remote) else {
            return Ok(());
        };
        let Some(restore) = restore_under_way(&self.caches.context, &names).await? else { return Ok(()) };
        let message = format!(
            "waiting for ClusterRestore {} to end, which could bring the credential back",
            restore.name()
        );
        Err(Problem {
            retry: Retry::BackOff,
            ..Problem::new(Severity::Waiting, "ClusterNotFunctional", message)
        })
    }

    pub async fn connect(&self, names: &Names) -> Result<(Hosted, Kubeconfig), Problem> {
        let message = format!("waiting for the API server of Cluster {} to answer", names.cluster);
        let unavailable = Problem::new(Severity::Waiting, "ClusterNotFunctional", message);
        if !self.seen.cluster.as_ref().is_some_and(|cluster| cluster.is_functional) {
            return Err(unavailable);
        }
        let endpoint = self
            .seen
            .cluster
            .as_ref()
            .filter(|cluster| cluster.is_remote)
            .and_then(|own| own.endpoint.as_deref());
        if endpoint.and_then(address::host_of) == Some(&address::of_cluster_ip_service(names)) {
            let message = format!(
                "Cluster {} can be reached only from inside its host; give it a Service of another type, an \
                 externalAddress or an ingress, or make the request in the host",
                names.cluster
            );
            return Err(Problem::new(Severity::Stalled, "EndpointInsideHost", message));
        }
        // No watch of these controllers reports that the kubeconfig is back.
        let target = self
            .caches
            .api_server(names, self.seen)
            .await?
            .ok_or(Problem { retry: Retry::BackOff, ..unavailable })?;
        Ok((target.connect(self.api.fence())?, target.kubeconfig))
    }

    pub async fn write_secret(&self, write: &Write) -> Result<(), ApiError> {
        let secrets = self.api.objects(&builtin::SECRET, self.seen.request.namespace());
        write.send(&secrets, self.caches.secrets()).await.map(drop)
    }
}

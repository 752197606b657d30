//! A request for a remote Cluster, such as a ClusterRestore, and the copy of it that does the work in the host.
//!
//! The copy goes once the request has its report, so that a finished request needs the host no more.

use std::time::Duration;

use kube::core::ApiResource;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::Error;
use super::host::Host;
use super::reference::known_host;
use crate::crd::cluster::AVAILABLE;
use crate::crd::{Condition, Kind};
use crate::hosted::front::mirrored_progress;
use crate::k8s::object::conditions_of;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::owner::OwnerError;
use crate::runtime::{Context, Objects, Outcome, Problem, Progress, Propagation, Retry, Severity};

pub struct Delegation<'a> {
    pub host: Host,
    resource: ApiResource,
    request: &'a Object,
    /// The annotation by which a copy names its request.
    mark: &'static str,
    /// The host's object of the request's name, whoever made it.
    found: Option<Object>,
}

impl<'a> Delegation<'a> {
    pub async fn open<K: Kind>(
        context: &Context,
        cluster: &Object,
        request: &'a Object,
        mark: &'static str,
    ) -> Result<Self, Problem> {
        let host = Host::of(context, cluster).await.map_err(retried)?;
        let resource = host.served::<K>().await.map_err(retried)?;
        let mut delegation = Self { host, resource, request, mark, found: None };
        delegation.found =
            delegation.host.ask(delegation.objects().get(request.name())).await.map_err(retried)?;
        Ok(delegation)
    }

    pub fn copy(&self) -> Option<&Object> {
        self.found.as_ref().filter(|copy| copy.annotation(self.mark) == Some(self.request.uid()))
    }

    /// Fails if its name is taken, or if the Cluster of that name in the host may be another management cluster's.
    pub fn new_copy(&self, cluster: &Object) -> Result<Value, Problem> {
        let (ApiResource { api_version, kind, .. }, name) = (&self.resource, self.request.name());
        if self.found.is_some() {
            let problem = OwnerError::Unrelated(format!("in the host, {kind} {name}")).problem();
            return Err(Problem { retry: Retry::BackOff, ..problem });
        }
        let is_held = known_host(cluster).is_some_and(|host| host.cluster_uid.is_some());
        if !is_held || Condition::has_reason(&conditions_of(cluster), AVAILABLE, "NameConflict") {
            let message = format!("Cluster {} has no control plane of its own in its host", cluster.name());
            return Err(Problem::new(Severity::Stalled, "ClusterBlocked", message));
        }
        let metadata = json!({"name": name, "annotations": {self.mark: self.request.uid()}});
        Ok(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": self.request.field("spec")}),
        )
    }

    pub async fn create(&self, copy: Value) -> Result<(), Problem> {
        self.host.ask(self.objects().create(&copy)).await.map(drop).map_err(retried)
    }

    pub async fn patch(&self, copy: &Object, patch: Option<JsonPatch>) -> Result<(), Problem> {
        let Some(patch) = patch else { return Ok(()) };
        self.host.ask(self.objects().patch(copy.name(), &patch)).await.map(drop).map_err(retried)
    }

    pub async fn delete(&self, copy: &Object) -> Result<(), Problem> {
        let objects = self.objects();
        self.host
            .ask(objects.delete(copy.name(), copy.uid(), Propagation::Background))
            .await
            .map(drop)
            .map_err(retried)
    }

    fn objects(&self) -> Objects<'_> {
        self.host.context.api().objects(&self.resource, self.request.namespace())
    }
}

/// No watch reports that a host is back.
#[expect(clippy::needless_pass_by_value, reason = "it is for map_err")]
pub fn retried(error: Error) -> Problem {
    match error.problem() {
        problem if problem.is_stale() => problem,
        problem => Problem { retry: Retry::BackOff, ..problem },
    }
}

/// The copy's status, once it has one.
pub fn mirrored<Status: DeserializeOwned>(copy: &Object) -> Option<Outcome<Status>> {
    let conditions = conditions_of(copy);
    let ready = Condition { last_transition_time: None, ..Condition::find(&conditions, "Ready")?.clone() };
    Some(Outcome {
        status: Some(copy.parse("status").ok()?),
        conditions: vec![ready],
        progress: mirrored_progress(&conditions),
        ..Outcome::default()
    })
}

/// Such a request is rare, so its copy has no watch. One that waits for a person may do so for days.
pub fn poll<Status>(outcome: &Outcome<Status>) -> Duration {
    Duration::from_secs(if matches!(outcome.progress, Progress::Stalled { .. }) { 5 } else { 1 })
}

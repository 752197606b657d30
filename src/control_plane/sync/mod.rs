//! The one path by which children and Secrets are written.

mod metadata;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use kube::core::ApiResource;
use serde_json::{Value, json};

pub use self::metadata::{Metadata, has_finalizer, with_finalizer, without_finalizer};
use self::plan::Update;
pub use self::plan::{claim_templates, is_unrecorded};
use super::caches::Whole;
use super::child::{Child, ChildKind, Component};
use super::family::{Family, check_claim};
use super::problem::{Halt, Problem};
use crate::crd::Object;
use crate::manager::record::{self, INPUTS_ANNOTATION, SPEC_ANNOTATION};
use crate::manager::{Api, ApiError, Cache, Event, Failure, JsonPatch, Objects, Propagation, Visit, builtin};

/// Writes the children of one Cluster during one pass.
pub struct Writer<'a> {
    family: &'a Family<'a>,
    resource: ApiResource,
    owner: Value,
    /// Why nothing may be written, if that is so.
    pub hold: Option<Halt>,
    pub events: Vec<Event>,
}

impl<'a> Writer<'a> {
    pub fn new(family: &'a Family<'a>, visit: &Visit) -> Self {
        Self {
            family,
            resource: visit.resource().clone(),
            owner: visit.owner_reference(),
            hold: None,
            events: Vec::new(),
        }
    }

    pub fn owner(&self) -> Value {
        self.owner.clone()
    }

    pub fn is_held(&self) -> bool {
        self.hold.is_some()
    }

    /// Fails with the reason for which nothing may be written.
    pub fn check_free(&self) -> Result<(), Halt> {
        self.hold.clone().map_or(Ok(()), Err)
    }

    /// Fails if `live` has no owner and the Cluster turns out to be going.
    ///
    /// An orphan delete can reach the children's caches before the Cluster's, and a child that was adopted
    /// again in that moment would be collected after all.
    pub async fn check_adoption(&self, live: &Object) -> Result<(), Halt> {
        if live.controller().is_some() {
            return Ok(());
        }
        let Family { api, names, cluster, .. } = self.family;
        let fresh = api.objects(&self.resource, &names.namespace).get(&names.cluster).await?;
        if fresh.is_some_and(|fresh| fresh.uid() == cluster.uid() && !fresh.is_deleting()) {
            return Ok(());
        }
        Err(Halt::Failed(Failure {
            is_stale: true,
            ..Failure::new("Deleting", "the Cluster is being deleted")
        }))
    }

    /// Creates, adopts or updates a child that has been patched, and returns it as it now is.
    pub async fn apply(&mut self, child: &Child) -> Result<Arc<Object>, Halt> {
        let objects = self.objects(child.kind);
        let Some(live) = self.find(child).await? else {
            self.check_free()?;
            let created = objects.create(&plan::creation(child, &self.owner)).await?;
            self.announce("Created", child);
            return self.seal(child, created).await;
        };
        let (patch, reason) = match plan::update(child, &live, &self.owner) {
            Update::Nothing => return Ok(live),
            Update::Metadata(_) if self.is_held() => return Ok(live),
            Update::Metadata(patch) => (patch, None),
            Update::Adjustment(patch) => (patch, Some("Adjusted")),
            Update::Rewrite(patch) => (patch, Some("Updated")),
        };
        self.check_free()?;
        self.check_adoption(&live).await?;
        let written = objects.patch(&child.name, &patch).await?;
        if let Some(reason) = reason {
            self.announce(reason, child);
        }
        self.seal(child, written).await
    }

    /// Fails if the server would refuse `child` as the successor of the one that has its name.
    pub async fn rehearse(&self, child: &Child) -> Result<(), Halt> {
        self.check_free()?;
        Ok(self.objects(child.kind).rehearse_creation(&plan::creation(child, &self.owner)).await?)
    }

    /// Whether a child exists and was written from other inputs.
    pub fn is_outdated(&self, child: &Child) -> bool {
        let live = self.family.child(child.kind, child.component, &child.name);
        live.is_some_and(|live| {
            live.annotation(INPUTS_ANNOTATION).is_some_and(|it| it != record::hash(&child.inputs))
        })
    }

    /// Whether applying `child` would write its content, and not just its metadata or replicas.
    pub fn would_write(&self, child: &Child) -> bool {
        let live = self.family.child(child.kind, child.component, &child.name);
        live.is_none_or(|live| matches!(plan::update(child, &live, &self.owner), Update::Rewrite(_)))
    }

    /// Deletes a child that is no longer wanted, if it is the Cluster's.
    pub async fn remove(&mut self, kind: ChildKind, component: Component, name: &str) -> Result<(), Halt> {
        let Some(live) = self.family.child(kind, component, name).filter(|live| !live.is_deleting()) else {
            return Ok(());
        };
        self.check_free()?;
        self.objects(kind).delete(name, live.uid(), Propagation::Background).await?;
        self.events.push(Event::normal("Deleted", format!("deleted {} {name}", kind.name())));
        Ok(())
    }

    pub fn secrets(&self) -> Secrets<'a> {
        let Family { api, caches, names, .. } = self.family;
        Secrets { api, cache: &caches.secrets, namespace: &names.namespace }
    }

    fn objects(&self, kind: ChildKind) -> Objects<'a> {
        self.family.api.objects(kind.resource(), &self.family.names.namespace)
    }

    async fn find(&self, child: &Child) -> Result<Option<Arc<Object>>, Halt> {
        let Family { caches, names, cluster, .. } = self.family;
        let (kind, name) = (child.kind.name(), &child.name);
        let live = match caches.children(child.kind).get(&names.namespace, name) {
            Some(cached) => cached.0.clone(),
            // The cache lacks one whose labels were taken off, and one that belongs to a stranger.
            None => match self.objects(child.kind).get(name).await? {
                Some(live) => Arc::new(live),
                None => return Ok(None),
            },
        };
        check_claim(cluster, child.component, kind, &live)?;
        if live.is_deleting() {
            let message = format!("{kind} {name} is being deleted, and will be made again once it has gone");
            return Err(Halt::Waiting(Problem::new("ChildTerminating", message)));
        }
        Ok(Some(live))
    }

    /// Records the hash of what the server made of a write.
    async fn seal(&self, child: &Child, mut written: Object) -> Result<Arc<Object>, Halt> {
        let cache = self.family.caches.children(child.kind);
        cache.record(&written);
        let content = plan::content_hash(child.kind, written.field(child.kind.body_field()));
        if written.annotation(SPEC_ANNOTATION) != Some(&content) {
            // Unguarded, since the hash is that of this write whatever has happened since.
            let patch = JsonPatch::default().annotate(&written, SPEC_ANNOTATION, &content);
            written = self.objects(child.kind).patch(&child.name, &patch).await?;
            cache.record(&written);
        }
        Ok(Arc::new(written))
    }

    /// Only StatefulSets get Events: the other children merely go with them.
    fn announce(&mut self, reason: &'static str, child: &Child) {
        if child.kind == ChildKind::StatefulSet {
            let (action, replicas) = (reason.to_lowercase(), &child.object["spec"]["replicas"]);
            let event =
                Event::normal(reason, format!("{action} StatefulSet {}; replicas: {replicas}", child.name));
            if !self.events.contains(&event) {
                self.events.push(event);
            }
        }
    }
}

/// The Secrets of one namespace that a cache follows.
pub struct Secrets<'a> {
    pub api: &'a Api,
    pub cache: &'a Cache<Whole>,
    pub namespace: &'a str,
}

impl Secrets<'_> {
    pub async fn create(
        &self,
        name: &str,
        secret_type: &str,
        metadata: &Metadata,
        data: Value,
    ) -> Result<(), ApiError> {
        let mut secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": secret_type});
        secret["data"] = data;
        metadata.stamp(&mut secret);
        self.cache.record(&self.api.objects(&builtin::SECRET, self.namespace).create(&secret).await?);
        Ok(())
    }

    /// Brings the metadata in step, and replaces the data if there is any.
    pub async fn update(
        &self,
        live: &Object,
        metadata: &Metadata,
        data: Option<Value>,
    ) -> Result<(), ApiError> {
        let mut patch = metadata.patch(live);
        if let Some(data) = data {
            patch =
                Some(patch.unwrap_or_else(|| JsonPatch::guarded(live.resource_version())).set("/data", data));
        }
        if let Some(patch) = patch {
            self.cache.record(
                &self.api.objects(&builtin::SECRET, self.namespace).patch(live.name(), &patch).await?,
            );
        }
        Ok(())
    }
}

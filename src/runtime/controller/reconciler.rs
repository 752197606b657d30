//! The contract between a controller and the loop that runs it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;

use super::events::Event;
use super::primaries::Primaries;
use super::queue::Queue;
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::crd::{Condition, Kind};
use crate::k8s::{JsonPatch, Object, ParseError, json};
use crate::runtime::Progress;
use crate::runtime::child::drift::Repairs;
use crate::runtime::child::owner::{confirm_owner, controller_reference};
use crate::runtime::{Api, ApiError, Context, Problem};

const FIELD_MANAGER: &str = "trefoil";

/// One controller. It observes, plans and applies; the loop reports the [`Outcome`] and schedules the next reconcile.
pub trait Reconciler: Sized + Send + Sync + 'static {
    type Kind: Kind;

    /// The name in logs and metrics.
    const NAME: &'static str;
    /// How many objects of one namespace may be in a reconcile at once.
    const CONCURRENCY: usize = 16;

    /// Starts the controller's caches. Called once its CRD is served.
    fn start(context: Context, queue: Queue) -> Self;

    fn reconcile(
        &self,
        request: &mut Request,
    ) -> impl Future<Output = Outcome<<Self::Kind as Kind>::Status>> + Send;

    /// Called when an object is gone, to drop whatever is remembered of it.
    fn forget(&self, _namespace: &str, _name: &str) {}
}

/// One reconcile of one object.
pub struct Request {
    /// The object, including this process's own earlier writes to it.
    pub object: Arc<Object>,
    /// The conditions that it carries now.
    pub conditions: Vec<Condition>,
    /// The time of the reconcile, in whole seconds.
    pub now: Timestamp,
    pub repairs: Repairs,
    pub(super) api: Api,
    pub(super) primaries: Arc<Primaries>,
}

impl Request {
    pub fn spec<K: Kind>(&self) -> Result<K::Spec, ParseError> {
        self.object.spec::<K>()
    }

    /// The status that the object carries now, or the default if that cannot be read.
    pub fn status<K: Kind>(&self) -> K::Status {
        self.object.parse("status").unwrap_or_default()
    }

    pub fn is_paused(&self) -> bool {
        self.object.annotation(PAUSED_ANNOTATION) == Some("true")
    }

    /// Another object of this kind and namespace, as the watch has it.
    pub fn sibling(&self, name: &str) -> Option<Arc<Object>> {
        self.primaries.get(self.object.namespace(), name)
    }

    /// The group and version in which the object was read.
    pub fn resource(&self) -> &ApiResource {
        &self.primaries.resource
    }

    /// The reference that makes this object a child's controller.
    pub fn owner_reference(&self) -> OwnerReference {
        let reference = controller_reference(self.resource(), self.object.name(), self.object.uid());
        OwnerReference { block_owner_deletion: Some(true), ..reference }
    }

    /// Fails unless the server still has this object and is not deleting it. Ask before adopting a child.
    pub async fn confirm_existence(&self) -> Result<(), Problem> {
        confirm_owner(&self.api, self.resource(), self.object.namespace(), &self.owner_reference()).await
    }

    pub async fn remove_finalizer(&mut self, finalizer: &str) -> Result<(), ApiError> {
        if !self.object.has_finalizer(finalizer) {
            return Ok(());
        }
        self.patch(|patch, object| patch.remove_finalizer(object, finalizer)).await
    }

    /// Sets a field of the spec, and then leaves that field to nobody, so that a server-side apply can set it.
    pub async fn fill_in(&mut self, field: &str, value: i32) -> Result<(), ApiError> {
        let objects = self.api.objects(&self.primaries.resource, self.object.namespace());
        let patch = JsonPatch::guarded(self.object.resource_version()).set(&format!("/spec/{field}"), value);
        let mut metadata =
            objects.patch_as(FIELD_MANAGER, self.object.name(), &patch).await?["metadata"].take();
        let mut entries = metadata["managedFields"].take();
        for entry in
            entries.as_array_mut().into_iter().flatten().filter(|entry| entry["manager"] == FIELD_MANAGER)
        {
            json::take_and_tidy(entry, "fieldsV1", "f:spec", &format!("f:{field}"));
        }
        let patch = JsonPatch::guarded(metadata["resourceVersion"].as_str().unwrap_or_default());
        let written =
            objects.patch(self.object.name(), &patch.set("/metadata/managedFields", entries)).await?;
        self.object = self.primaries.record(written);
        Ok(())
    }

    /// Patches the object itself, as for a finalizer, and goes on with the result. `edit` gets a guarded patch.
    pub async fn patch(
        &mut self,
        edit: impl FnOnce(JsonPatch, &Object) -> JsonPatch,
    ) -> Result<(), ApiError> {
        let patch = edit(JsonPatch::guarded(self.object.resource_version()), &self.object);
        let objects = self.api.objects(&self.primaries.resource, self.object.namespace());
        self.object = self.primaries.record(objects.patch(self.object.name(), &patch).await?);
        Ok(())
    }
}

/// What a reconcile found and did.
#[derive(Debug)]
pub struct Outcome<Status> {
    /// The kind's own status fields. `None` leaves the whole status as it is, until a `failure` lasts.
    pub status: Option<Status>,
    /// All of the kind's own conditions; those left out are removed.
    pub conditions: Vec<Condition>,
    pub progress: Progress,
    /// Published and logged. A warning is not repeated while it stays the same.
    pub events: Vec<Event>,
    /// Something that may work next time: the object is retried with back-off.
    pub failure: Option<Problem>,
    /// When to come back even if nothing changes.
    pub requeue_after: Option<Duration>,
}

impl<Status> Default for Outcome<Status> {
    /// Writes nothing.
    fn default() -> Self {
        Self {
            status: None,
            conditions: Vec::new(),
            progress: Progress::Settled,
            events: Vec::new(),
            failure: None,
            requeue_after: None,
        }
    }
}

/// The earlier of two times at which to come back.
pub fn sooner(one: Option<Duration>, other: Option<Duration>) -> Option<Duration> {
    one.into_iter().chain(other).min()
}

//! The store of a controller's own objects, which also reflects the controller's writes to them.

use std::sync::Arc;

use kube::core::ApiResource;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::watch::Sender;

use crate::k8s::Object;

pub struct Primaries {
    pub resource: ApiResource,
    /// What Events call the kind. `kubectl events --for` finds only those that name the preferred version.
    pub event_api_version: String,
    pub store: Store<Object>,
    writer: Mutex<Writer<Object>>,
    is_listing: Sender<bool>,
}

impl Primaries {
    pub fn new(resource: ApiResource) -> Self {
        let writer = Writer::default();
        let event_api_version = resource.api_version.clone();
        let (store, is_listing) = (writer.as_reader(), Sender::default());
        Self { resource, event_api_version, store, writer: Mutex::new(writer), is_listing }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// Takes in a watch event, and says whether it was news rather than the echo of a recorded write.
    pub fn apply(&self, event: &Event<Object>) -> bool {
        let is_echo = matches!(event, Event::Apply(object)
            if self.stored(object).is_some_and(|stored| stored.version() >= object.version()));
        if !is_echo {
            self.writer.lock().apply_watcher_event(event);
        }
        if matches!(event, Event::Init | Event::InitDone) {
            self.is_listing.send_replace(matches!(event, Event::Init));
        }
        !is_echo
    }

    /// Returns once a new list is due. Until that is done, the store may have specs that a restore of etcd has undone.
    pub async fn outdated(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        drop(self.is_listing.subscribe().wait_for(|is_listing| *is_listing).await);
    }

    /// Takes in the answer to a guarded write. The guard means that no other change can hide behind it.
    pub fn record(&self, object: Object) -> Arc<Object> {
        if self.stored(&object).is_some_and(|stored| stored.version() < object.version()) {
            self.writer.lock().apply_watcher_event(&Event::Apply(object.clone()));
        }
        Arc::new(object)
    }

    fn stored(&self, object: &Object) -> Option<Arc<Object>> {
        self.get(object.namespace(), object.name()).filter(|stored| stored.uid() == object.uid())
    }
}

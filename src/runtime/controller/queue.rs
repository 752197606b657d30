//! How a controller's caches ask for reconciles.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::primaries::Primaries;
use crate::k8s::Object;

/// Enqueues a controller's objects, and lets it look at all of them.
#[derive(Clone)]
pub struct Queue {
    store: Store<Object>,
    sender: UnboundedSender<ObjectRef<Object>>,
    /// The objects that are enqueued at most once in a while, and whether each has been asked for meanwhile.
    paced: Arc<Mutex<HashMap<(String, String), bool>>>,
}

impl Queue {
    pub(super) fn new(primaries: &Primaries) -> (Self, UnboundedReceiver<ObjectRef<Object>>) {
        let (sender, enqueued) = mpsc::unbounded();
        (Self { store: primaries.store.clone(), sender, paced: Arc::default() }, enqueued)
    }

    /// Enqueues at once, and then not again for `pause`, so that a burst of changes shares its reconciles.
    pub fn enqueue_paced(&self, namespace: &str, name: &str, pause: Duration) {
        let key = (namespace.to_owned(), name.to_owned());
        if *self.paced.lock().entry(key.clone()).and_modify(|is_wanted| *is_wanted = true).or_default() {
            return;
        }
        let queue = self.clone();
        tokio::spawn(async move {
            loop {
                queue.enqueue(&key.0, &key.1);
                tokio::time::sleep(pause).await;
                let mut paced = queue.paced.lock();
                if paced.insert(key.clone(), false) != Some(true) {
                    paced.remove(&key);
                    return;
                }
            }
        });
    }

    /// Asks for a reconcile of one object. A name that does not exist is ignored.
    pub fn enqueue(&self, namespace: &str, name: &str) {
        // Sending fails only when the controller has stopped.
        let _ = self.sender.unbounded_send(ObjectRef::new(name).within(namespace));
    }

    /// For a background task: a function that takes its results, and the latest one. A new result enqueues the object.
    pub fn reporter<T: Clone + PartialEq>(
        &self,
        namespace: &str,
        name: &str,
    ) -> (impl Fn(T) + use<T>, watch::Receiver<Option<T>>) {
        let (results, latest) = watch::channel(None);
        let (queue, namespace, name) = (self.clone(), namespace.to_owned(), name.to_owned());
        let report = move |result| {
            let result = Some(result);
            if results.send_replace(result.clone()) != result {
                queue.enqueue(&namespace, &name);
            }
        };
        (report, latest)
    }

    pub fn enqueue_all(&self) {
        self.objects().iter().for_each(|object| self.enqueue(object.namespace(), object.name()));
    }

    pub fn object(&self, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// Every object of the controller's kind, in no order.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.store.state()
    }
}

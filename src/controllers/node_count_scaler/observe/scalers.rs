//! What the process remembers of each scaler between reconciles, and which changes concern which scaler.
//!
//! Nothing here protects data, so a restart may lose it all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Subscriptions;
use super::debounce::Debounce;
use super::node_loads::NodeLoads;
use super::revert_backoff::RevertBackoff;
use crate::crd::node_count_scaler::{Selector, Spec};
use crate::k8s::node::Node;
use crate::k8s::placement::is_selected;
use crate::runtime::{Queue, Request};

#[derive(Clone)]
pub struct Scalers {
    queue: Queue,
    /// By namespace, then name.
    scalers: Arc<Mutex<BTreeMap<String, BTreeMap<String, Scaler>>>>,
}

#[derive(Default)]
struct Scaler {
    /// UID, generation and pause. A change of these is reconciled at once, even during a burst of node changes.
    spec_version: (String, i64, bool),
    target_name: String,
    selector: Selector,
    debounce: Debounce,
    counted: Option<Instant>,
    memory: Memory,
}

/// What one reconcile hands to the next.
#[derive(Default)]
pub struct Memory {
    pub subscriptions: Subscriptions,
    pub backoffs: BTreeMap<String, RevertBackoff>,
    pub loads: NodeLoads,
    pub reported: Option<Instant>,
}

impl Scalers {
    pub fn new(queue: Queue) -> Self {
        Self { queue, scalers: Arc::default() }
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Begins a reconcile, or says how long a burst of node changes puts it off.
    ///
    /// The scaler's interests are noted before it reads any cache, so that no change slips in between.
    pub fn begin(&self, request: &Request, spec: &Spec) -> Result<Memory, Duration> {
        let (object, now) = (&request.object, Instant::now());
        let spec_version = (object.uid().to_owned(), object.generation(), request.is_paused());
        let mut scalers = self.scalers.lock();
        let neighbours = scalers.entry(object.namespace().to_owned()).or_default();
        let scaler = neighbours.entry(object.name().to_owned()).or_default();
        let mut former_target = None;
        if scaler.spec_version == spec_version {
            if let Some(wait) = scaler.counted.and_then(|counted| scaler.debounce.wait(counted, now)) {
                return Err(wait);
            }
        } else {
            let target_name = spec.target_name().to_owned();
            former_target = Some(std::mem::replace(&mut scaler.target_name, target_name));
            scaler.spec_version = spec_version;
            scaler.selector = spec.selector().cloned().unwrap_or_default();
            scaler.memory.backoffs.clear();
            scaler.memory.reported = None;
        }
        scaler.counted = Some(now);
        let memory = std::mem::take(&mut scaler.memory);
        drop(scalers);
        if let Some(former) = former_target {
            self.enqueue_by_target(object.namespace(), |name| name == former || name == spec.target_name());
        }
        Ok(memory)
    }

    pub fn wait_before_scale_in(&self, request: &Request) -> Option<Duration> {
        let scalers = self.scalers.lock();
        let scaler = scalers.get(request.object.namespace())?.get(request.object.name())?;
        scaler.debounce.wait_before_scale_in(Instant::now())
    }

    pub fn end(&self, request: &Request, memory: Memory) {
        let mut scalers = self.scalers.lock();
        let neighbours = scalers.get_mut(request.object.namespace());
        if let Some(scaler) = neighbours.and_then(|neighbours| neighbours.get_mut(request.object.name())) {
            scaler.memory = memory;
        }
    }

    /// Also enqueues the scalers that were yielding to this one.
    pub fn forget(&self, namespace: &str, name: &str) {
        let mut scalers = self.scalers.lock();
        let gone = scalers.get_mut(namespace).and_then(|neighbours| neighbours.remove(name));
        scalers.retain(|_, neighbours| !neighbours.is_empty());
        drop(scalers);
        if let Some(gone) = gone {
            self.enqueue_by_target(namespace, |name| name == gone.target_name);
        }
    }

    pub fn enqueue_by_target(&self, namespace: &str, is_concerned: impl Fn(&str) -> bool) {
        for (name, scaler) in self.scalers.lock().get(namespace).into_iter().flatten() {
            if is_concerned(&scaler.target_name) {
                self.queue.enqueue(namespace, name);
            }
        }
    }

    /// Enqueues the scalers that select the node, as it was or as it is. Churn in one pool delays no other.
    pub fn enqueue_by_node(&self, node: &str, states: [Option<&Node>; 2]) {
        let now = Instant::now();
        for (namespace, neighbours) in self.scalers.lock().iter_mut() {
            for (name, scaler) in neighbours {
                if states.iter().flatten().any(|facts| is_selected(facts, &scaler.selector)) {
                    scaler.debounce.note_change(node, now);
                    self.queue.enqueue(namespace, name);
                }
            }
        }
    }
}

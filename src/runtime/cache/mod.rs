//! A watch that keeps only what its reader needs of each object.

mod cohorts;
mod projections;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::runtime::watcher::Event;
use parking_lot::RwLock;
use tokio::sync::watch::Sender;

pub use self::cohorts::Cohorts;
pub use self::projections::{FullObject, Whole};
use self::table::{Difference, Table};
use super::client::Api;
use super::metrics::Metrics;
use super::task::Task;
use super::watch::{Unavailable, Watch, follow};
use crate::k8s::Object;

/// What a cache keeps of an object. An update that leaves it equal enqueues nothing.
pub trait Projection: PartialEq + Sized + Send + Sync + 'static {
    /// Whether the listener hears when [`Cache::is_listing`] changes, as a change of availability.
    const ANNOUNCES_LISTS: bool = false;

    /// `None` leaves the object out of the cache.
    fn project(object: &Object) -> Option<Self>;

    /// The keys under which [`Cache::indexed`] finds this object within its namespace, such as its owner.
    fn index_keys(&self) -> impl Iterator<Item = String> {
        std::iter::empty()
    }
}

/// The objects under one index key, by name. The cache copies it only if one of them changes while it is held.
type Snapshot<P> = Arc<BTreeMap<Arc<str>, Arc<P>>>;

/// What a cache tells its listener.
pub enum Change<'a, P> {
    /// An object came, changed or went. Not sent for the first list.
    Object { namespace: &'a str, name: &'a str, old: Option<&'a P>, new: Option<&'a P> },
    /// The cache became usable after it was not, or the reverse: anything may differ.
    Availability,
}

/// Projections of the objects under one watch. The watch ends when the last clone is dropped.
pub struct Cache<P> {
    shared: Arc<Shared<P>>,
    _task: Arc<Task>,
}

struct Shared<P> {
    table: RwLock<Table<P>>,
    state: Sender<State>,
}

enum State {
    /// The first list has neither succeeded nor failed.
    Starting,
    Synced,
    Unavailable(Unavailable),
}

impl<P> Clone for Cache<P> {
    fn clone(&self) -> Self {
        let Self { shared, _task: task } = self;
        Self { shared: shared.clone(), _task: task.clone() }
    }
}

impl<P: Projection> Cache<P> {
    pub(super) fn start(
        api: Api,
        metrics: Arc<Metrics>,
        watch: Watch,
        listener: impl Fn(Change<'_, P>) + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { table: RwLock::default(), state: Sender::new(State::Starting) });
        let filled = shared.clone();
        let task = Task::spawn(async move {
            let mut size = metrics.cache_size(&watch.resource);
            let sink = |event| {
                filled.absorb(event, &listener);
                size.set(filled.table.read().len());
            };
            follow(&api, &metrics, &watch, sink).await;
        });
        Self { shared, _task: Arc::new(task) }
    }

    /// Waits for the first list. Read the cache only after an `Ok`: an unfilled one looks like "none exist".
    pub async fn ready(&self) -> Result<(), Unavailable> {
        let mut state = self.shared.state.subscribe();
        // The sender lives in `self`, so the wait cannot fail.
        match state.wait_for(|state| !matches!(state, State::Starting)).await.as_deref() {
            Ok(State::Unavailable(why)) => Err(why.clone()),
            _ => Ok(()),
        }
    }

    /// Whether a new list is due or under way. Meanwhile the cache has every object, but some may be outdated.
    pub fn is_listing(&self) -> bool {
        self.shared.table.read().is_listing
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<P>> {
        self.shared.table.read().get(namespace, name)
    }

    /// The objects in `namespace` that have `key` among their index keys, in order of name.
    pub fn indexed(&self, namespace: &str, key: &str) -> Vec<Arc<P>> {
        self.shared.table.read().snapshot(namespace, key).unwrap_or_default().values().cloned().collect()
    }

    /// The objects under all index keys that start with `prefix`, at a cost that does not grow with their number.
    pub fn cohorts(&self, namespace: &str, prefix: &str) -> Cohorts<P> {
        Cohorts(self.shared.table.read().snapshots(namespace, prefix))
    }

    /// Reads the names and objects in `namespace` (empty for a cluster-scoped kind), in order of name.
    pub fn scan<T>(
        &self,
        namespace: &str,
        read: impl FnOnce(&mut dyn Iterator<Item = (&str, &P)>) -> T,
    ) -> T {
        read(&mut self.shared.table.read().in_namespace(namespace))
    }

    /// Takes in the server's answer to a write, so that the next reconcile sees it however far the watch lags.
    ///
    /// The object must match the watch's selectors. The listener hears neither of it nor of its echo.
    pub fn record(&self, object: &Object) {
        self.shared.table.write().record(object);
    }

    /// Drops an object that was just deleted.
    pub fn forget(&self, namespace: &str, name: &str) {
        self.shared.table.write().remove(namespace, name);
    }
}

impl<P: Projection> Shared<P> {
    fn absorb(&self, event: Result<Event<Object>, Unavailable>, listener: &impl Fn(Change<'_, P>)) {
        match event {
            Ok(event) => {
                let was_listing = self.table.read().is_listing;
                // The lock is released before the listener runs, since that may read this cache.
                let differences = self.table.write().apply(&event);
                if matches!(*self.state.borrow(), State::Synced) {
                    for Difference { namespace, name, old, new } in &differences {
                        listener(Change::Object {
                            namespace,
                            name,
                            old: old.as_deref(),
                            new: new.as_deref(),
                        });
                    }
                    if P::ANNOUNCES_LISTS && was_listing != self.table.read().is_listing {
                        listener(Change::Availability);
                    }
                }
                if matches!(event, Event::InitDone) {
                    self.set_state(State::Synced, listener);
                }
            }
            Err(unavailable) => {
                *self.table.write() = Table::default();
                self.set_state(State::Unavailable(unavailable), listener);
            }
        }
    }

    fn set_state(&self, state: State, listener: &impl Fn(Change<'_, P>)) {
        let has_changed = match (&*self.state.borrow(), &state) {
            (State::Starting, _) | (State::Synced, State::Synced) => false,
            (State::Unavailable(before), State::Unavailable(now)) => before.reason() != now.reason(),
            _ => true,
        };
        self.state.send_replace(state);
        if has_changed {
            listener(Change::Availability);
        }
    }
}

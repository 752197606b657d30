//! A watch that keeps only what its reader needs of each object.

mod cohorts;
mod projections;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::runtime::watcher::Event;
use parking_lot::RwLock;
use tokio::sync::watch::Sender;
use tokio::time::timeout;

pub use self::cohorts::Cohorts;
pub use self::projections::{FullObject, Whole};
use self::table::{Difference, Table};
use super::client::{Api, Cause};
use super::metrics::Metrics;
use super::task::Task;
use super::watch::{Unavailable, Watch, follow};
use crate::k8s::Object;

/// How long a reader waits for a new list before it reports the wait.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a cache keeps of an object. An update that leaves it equal enqueues nothing.
pub trait Projection: PartialEq + Sized + Send + Sync + 'static {
    /// Whether the listener hears when a new list is due, as a change of availability.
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
    plural: String,
}

enum State {
    /// The first list has neither succeeded nor failed.
    Starting,
    Synced,
    /// A new list is due or under way, and may show that etcd has been restored to an older state.
    Relisting,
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
        let (state, plural) = (Sender::new(State::Starting), watch.resource.plural.clone());
        let shared = Arc::new(Shared { table: RwLock::default(), state, plural });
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

    /// Waits for a list that is due. Read the cache only after an `Ok`: an unfilled one looks like "none exist".
    pub async fn ready(&self) -> Result<(), Unavailable> {
        let mut state = self.shared.state.subscribe();
        // The sender lives in `self`, so neither wait can fail.
        drop(state.wait_for(|state| !matches!(state, State::Starting)).await);
        if timeout(PATIENCE, state.wait_for(|state| !matches!(state, State::Relisting))).await.is_err() {
            let why = Unavailable::Failing(Cause::Relisting(self.shared.plural.clone()).into());
            self.shared.state.send_replace(State::Unavailable(why));
        }
        match &*state.borrow() {
            State::Unavailable(why) => Err(why.clone()),
            _ => Ok(()),
        }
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
                // The lock is released before the listener runs, since that may read this cache.
                let differences = self.table.write().apply(&event);
                if matches!(*self.state.borrow(), State::Synced | State::Relisting) {
                    for Difference { namespace, name, old, new } in &differences {
                        listener(Change::Object {
                            namespace,
                            name,
                            old: old.as_deref(),
                            new: new.as_deref(),
                        });
                    }
                }
                let is_synced = matches!(*self.state.borrow(), State::Synced);
                match event {
                    Event::Init if is_synced => self.set_state(State::Relisting, listener),
                    Event::InitDone => self.set_state(State::Synced, listener),
                    _ => {}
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
            (State::Starting, _) | (State::Synced | State::Relisting, State::Synced) => false,
            (_, State::Relisting) => P::ANNOUNCES_LISTS,
            (State::Unavailable(before), State::Unavailable(now)) => before.reason() != now.reason(),
            _ => true,
        };
        self.state.send_replace(state);
        if has_changed {
            listener(Change::Availability);
        }
    }
}

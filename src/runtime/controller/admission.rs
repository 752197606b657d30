//! Decides when a reconcile that is due may start.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::k8s::Object;
use crate::runtime::fair_share::PerNamespace;

/// How many reconciles start at once over all namespaces. More would only queue at the API server.
const SLOTS: usize = 16;
/// A reconcile that takes longer is waiting for something, such as a webhook, and gives up its slot.
const SLOT_TIME: Duration = Duration::from_millis(500);
/// A spec of more bytes takes megabytes once it is parsed and rendered.
const LARGE_SPEC: usize = 16 * 1024;
const LARGE_AT_ONCE: usize = 2;

pub struct Admission {
    usual: PerNamespace,
    large: PerNamespace,
    slots: Semaphore,
}

impl Admission {
    pub fn new(per_namespace: usize) -> Self {
        Self {
            usual: PerNamespace::new(per_namespace),
            large: PerNamespace::new(LARGE_AT_ONCE),
            slots: Semaphore::new(SLOTS),
        }
    }

    /// Runs `reconcile` when it is the object's turn.
    pub async fn admit<F: Future>(&self, object: &Object, reconcile: impl FnOnce() -> F) -> F::Output {
        let entries = object.metadata.labels.iter().chain(&object.metadata.annotations).flatten();
        let metadata: usize = entries.map(|(key, value)| key.len() + value.len()).sum();
        let is_large = metadata.max(object.raw("spec").map_or(0, str::len)) > LARGE_SPEC;
        let _permit = if is_large { &self.large } else { &self.usual }.acquire(object.namespace()).await;
        let slot = self.slots.acquire().await;
        // Boxed, so that the many which wait their turn stay small.
        let mut reconcile = Box::pin(reconcile());
        if let Ok(done) = timeout(SLOT_TIME, &mut reconcile).await {
            return done;
        }
        drop(slot);
        reconcile.await
    }
}

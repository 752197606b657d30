//! Limits that count for each namespace apart, so that no tenant waits for another.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// One semaphore for each namespace that is using it.
pub struct PerNamespace {
    permits: usize,
    in_use: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl PerNamespace {
    pub fn new(permits: usize) -> Self {
        Self { permits, in_use: Mutex::default() }
    }

    /// Waits for one of the namespace's permits. They are never closed, so there always is one.
    pub async fn acquire(&self, namespace: &str) -> Option<OwnedSemaphorePermit> {
        self.semaphore(namespace).acquire_owned().await.ok()
    }

    fn semaphore(&self, namespace: &str) -> Arc<Semaphore> {
        let mut in_use = self.in_use.lock();
        in_use.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let semaphore = Arc::new(Semaphore::new(self.permits));
            in_use.retain(|_, other| other.strong_count() > 0);
            in_use.insert(namespace.to_owned(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_full_namespace_holds_up_only_itself_and_an_idle_one_is_forgotten() {
        let limit = PerNamespace::new(1);
        let held = limit.acquire("a").now_or_never().unwrap();
        assert!(limit.acquire("a").now_or_never().is_none());
        assert!(limit.acquire("b").now_or_never().is_some());
        drop(held);
        assert!(limit.acquire("c").now_or_never().is_some());
        assert_eq!(limit.in_use.lock().keys().collect::<Vec<_>>(), ["c"]);
    }
}

//! Decides when a reconcile that is due may start.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::k8s::Object;
use crate::runtime::fair_share::PerNamespace;

/// How many reconciles are at work at once. More would only queue at the API server, and each takes memory.
const SLOTS: usize = 12;
/// One namespace leaves slots to the others.
const SLOTS_OF_NAMESPACE: usize = 8;
/// A reconcile that hears nothing for this long is waiting for something, such as a webhook, and gives up its slot.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_SLOT: Duration = Duration::from_secs(3);
/// A spec of more bytes takes megabytes once it is parsed and rendered.
const LARGE_SPEC: usize = 16 * 1024;
const LARGE_AT_ONCE: usize = 2;

pub struct Admission {
    usual: PerNamespace,
    large: PerNamespace,
    own_slots: PerNamespace,
    /// Only one object of a namespace queues for a slot, so the namespaces take turns.
    queueing: PerNamespace,
    slots: Semaphore,
}

impl Admission {
    pub fn new(per_namespace: usize) -> Self {
        Self {
            usual: PerNamespace::new(per_namespace),
            large: PerNamespace::new(LARGE_AT_ONCE),
            own_slots: PerNamespace::new(SLOTS_OF_NAMESPACE),
            queueing: PerNamespace::new(1),
            slots: Semaphore::new(SLOTS),
        }
    }

    /// Runs `reconcile` when it is the object's turn.
    pub async fn admit<F: Future>(&self, object: &Object, reconcile: impl FnOnce() -> F) -> F::Output {
        let entries = object.metadata.labels.iter().chain(&object.metadata.annotations).flatten();
        let metadata: usize = entries.map(|(key, value)| key.len() + value.len()).sum();
        let is_large = metadata.max(object.raw("spec").map_or(0, str::len)) > LARGE_SPEC;
        let _permit = if is_large { &self.large } else { &self.usual }.acquire(object.namespace()).await;
        let (own, place) = (
            self.own_slots.acquire(object.namespace()).await,
            self.queueing.acquire(object.namespace()).await,
        );
        let slot = (own, self.slots.acquire().await);
        drop(place);
        // Boxed, so that the many which wait their turn stay small.
        let mut reconcile = Box::pin(reconcile());
        if let Some(done) = while_busy(&mut reconcile).await {
            return done;
        }
        drop(slot);
        reconcile.await
    }
}

/// Runs `work` for as long as it may keep its slot.
async fn while_busy<F: Future + Unpin>(work: &mut F) -> Option<F::Output> {
    let (end, mut patience) = (Instant::now() + LONGEST_SLOT, pin!(sleep(LONGEST_WAIT)));
    poll_fn(|context| {
        if Instant::now() >= patience.deadline() {
            return Poll::Ready(None);
        }
        if let Poll::Ready(done) = work.poll_unpin(context) {
            return Poll::Ready(Some(done));
        }
        patience.as_mut().reset(end.min(Instant::now() + LONGEST_WAIT));
        patience.poll_unpin(context).map(|()| None)
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::future::join_all;
    use serde_json::json;

    use super::*;
    use crate::k8s::fixtures::object;

    #[tokio::test]
    async fn a_full_namespace_leaves_a_slot_to_another_and_reconciles_that_hang_give_theirs_up() {
        let admission = Admission::new(64);
        let [busy, other] = ["busy", "other"].map(|name| object(&json!({"metadata": {"namespace": name}})));
        let mut hanging = pin!(join_all((0..2 * SLOTS).map(|_| admission.admit(&busy, pending::<()>))));
        assert!((&mut hanging).now_or_never().is_none());
        let quick = |object| admission.admit(object, || async {});
        assert_eq!([&*other, &*busy].map(|object| quick(object).now_or_never().is_some()), [true, false]);
        tokio::select! {
            _ = hanging => unreachable!(),
            () = quick(&busy) => {}
        }
    }

    #[tokio::test]
    async fn a_newcomer_waits_for_one_object_of_each_busy_namespace() {
        let (admission, started) = (Admission::new(64), parking_lot::Mutex::new(Vec::new()));
        let all = ["a", "b", "c"].into_iter().flat_map(|name| [name; 20]).chain(["new"]);
        let objects: Vec<_> = all.map(|name| object(&json!({"metadata": {"namespace": name}}))).collect();
        let full = admission.slots.acquire_many(SLOTS.try_into().unwrap()).await;
        let start =
            |object| admission.admit(object, || async { started.lock().push(Object::namespace(object)) });
        let mut waiting = pin!(join_all(objects.iter().map(|object| start(object))));
        assert!((&mut waiting).now_or_never().is_none());
        drop(full);
        waiting.await;
        assert_eq!(started.lock()[..4], ["a", "b", "c", "new"]);
    }
}

//! Spreads the Jobs of scheduled backups, so that a fleet on one schedule does not start them all at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::sleep;

use crate::controllers::cluster::host::Tasks;
use crate::hosted::names::Names;
use crate::runtime::{PerNamespace, Queue, Task};

const AT_ONCE: usize = 32;
/// One namespace must leave turns for the others.
const AT_ONCE_IN_NAMESPACE: usize = 24;
const SPACING: Duration = Duration::from_millis(100);
/// A Job that hangs, or a very large one, must not keep other Clusters from being backed up.
const LONGEST_TURN: Duration = Duration::from_mins(5);

pub struct Turns {
    queue: Queue,
    limits: Arc<Limits>,
    tasks: Tasks<(), (Instant, watch::Receiver<Option<()>>)>,
}

struct Limits {
    in_namespace: PerNamespace,
    in_all: Semaphore,
    start: Mutex<()>,
}

impl Turns {
    pub fn new(queue: Queue) -> Self {
        let limits = Limits {
            in_namespace: PerNamespace::new(AT_ONCE_IN_NAMESPACE),
            in_all: Semaphore::new(AT_ONCE),
            start: Mutex::default(),
        };
        Self { queue, limits: Arc::new(limits), tasks: Tasks::default() }
    }

    /// Queues the Cluster, or keeps its place. Says whether its turn has come, and enqueues it when that does.
    pub fn ask(&self, cluster: &Names) -> bool {
        let (_, turn) = self.tasks.keep(cluster, (), |()| {
            let (report, turn) = self.queue.reporter(&cluster.namespace, &cluster.cluster);
            let (limits, namespace) = (self.limits.clone(), cluster.namespace.clone());
            ((Instant::now(), turn), Task::spawn(async move { limits.hold(&namespace, || report(())).await }))
        });
        turn.borrow().is_some()
    }

    /// How long ago the Cluster joined the queue. Its backup is late by that much, and has not been missed.
    pub fn delay(&self, cluster: &Names) -> Duration {
        self.tasks.get(cluster).map_or(Duration::ZERO, |((), (asked, _))| asked.elapsed())
    }

    pub fn end(&self, cluster: &Names) {
        self.tasks.stop(cluster);
    }
}

impl Limits {
    async fn hold(&self, namespace: &str, begin: impl FnOnce()) {
        let _permits = (self.in_namespace.acquire(namespace).await, self.in_all.acquire().await);
        let start = self.start.lock().await;
        begin();
        sleep(SPACING).await;
        drop(start);
        sleep(LONGEST_TURN).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_namespace_leaves_a_turn_to_another_and_each_end_starts_the_next() {
        let limits = Arc::new(Limits {
            in_namespace: PerNamespace::new(2),
            in_all: Semaphore::new(3),
            start: Mutex::default(),
        });
        let (sender, mut began) = tokio::sync::mpsc::unbounded_channel();
        let mut tasks = [("a", 0), ("a", 1), ("a", 2), ("b", 3), ("b", 4)].map(|(namespace, number)| {
            let (limits, sender) = (limits.clone(), sender.clone());
            Some(Task::spawn(async move { limits.hold(namespace, || sender.send(number).unwrap()).await }))
        });
        for (ending, next) in [(None, 0), (None, 1), (None, 3), (Some(3), 4), (Some(0), 2)] {
            if let Some(ending) = ending {
                assert_eq!((limits.in_all.available_permits(), began.is_empty()), (0, true));
                tasks[ending] = None;
            }
            assert_eq!(began.recv().await, Some(next));
        }
    }
}

//! Runs each rewrite of a tenant's objects in a task of its own, since it can take minutes.
//!
//! Its progress is in memory alone. After a restart it begins again, which costs requests and no data.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::stored_objects::Pass;
use crate::controllers::cluster::observe::rewrite::{Rewrite, Rewritten};
use crate::hosted::client::ApiServer;
use crate::hosted::names::Names;
use crate::runtime::{Fence, Queue, Task};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(1);

pub struct Rewrites {
    queue: Queue,
    fence: Fence,
    running: Mutex<HashMap<Names, Running>>,
}

struct Running {
    order: (ApiServer, Rewrite),
    outcome: watch::Receiver<Option<Result<(), String>>>,
    _task: Task,
}

impl Rewrites {
    pub fn new(queue: Queue, fence: Fence) -> Self {
        Self { queue, fence, running: Mutex::default() }
    }

    pub fn outcome(&self, cluster: &Names) -> Option<Rewritten> {
        let running = self.running.lock();
        let Running { order: (_, rewrite), outcome, .. } = running.get(cluster)?;
        let outcome = outcome.borrow().clone()?;
        Some((rewrite.clone(), outcome))
    }

    /// Carries out this order, and no other. A new outcome enqueues the Cluster.
    pub fn keep(&self, cluster: &Names, order: Option<(ApiServer, Rewrite)>) {
        let mut running = self.running.lock();
        let Some(order) = order else { return drop(running.remove(cluster)) };
        if running.get(cluster).is_some_and(|present| present.order == order) {
            return;
        }
        let (report, outcome) = self.queue.reporter(&cluster.namespace, &cluster.cluster);
        let task = Task::spawn(keep_trying(order.clone(), self.fence.clone(), report));
        running.insert(cluster.clone(), Running { order, outcome, _task: task });
    }
}

async fn keep_trying(
    (server, rewrite): (ApiServer, Rewrite),
    fence: Fence,
    report: impl Fn(Result<(), String>),
) {
    let (mut pass, mut pause) = (Pass::new(rewrite.resources), FIRST_RETRY);
    while let Err(cause) = Box::pin(pass.run(&server, &fence)).await {
        // One failure is no cause for a person to act.
        if pause > FIRST_RETRY {
            report(Err(cause));
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_RETRY.min(pause * 2);
    }
    report(Ok(()));
}

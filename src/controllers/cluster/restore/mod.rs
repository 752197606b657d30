//! Restores a backup: in place for a ClusterRestore, or into a new Cluster for `restoreFrom`.
//!
//! ```text
//! Verifying -> Saving -> Stopping -> Loading -> Starting -> Cleaning -> Growing -> Succeeded
//!     |          |          |         |    |       |           ^
//!     |          |          |         |    v       v           | if an API server got ready after all
//!     |          |          |         |    Reverting ----------+
//!     v          v          v         v        v
//!     +----------+----------+---------+--------+---> Failed
//! ```
//!
//! A trial succeeds after Verifying, and `restoreFrom` skips Saving. If the first claim goes, Starting returns to
//! Loading, and Cleaning or Growing fails.
//!
//! Each step follows from the record and from what the last one left, so an operator that stops at any point carries
//! on. Two things hold throughout, and `simulation/` tests both:
//!
//! - Every acknowledged write is on a claim or in a verified archive. Nothing stops before a Job has restored the backup
//!   on its own disk and another has backed up the present data. That is backed up again between the stop of the API
//!   servers and etcd's, and stays on the claims until an API server is ready.
//! - Members with the earlier data never run beside one with the restored data.
//!
//! `holds.rs` has everything that a restore holds back.

mod holds;
mod members;
mod migration;
mod observe;
mod plan;
mod record;
mod resources;
#[cfg(test)]
mod simulation;
mod state;
mod status;

use std::time::Duration;

use self::observe::View;
pub use self::plan::unused_source;
pub use self::state::State;
use super::config::Config;
use super::data::Data;
use super::error::Error;
use super::holds::Holds;
use super::host::Executor;
use crate::k8s::Object;
use crate::runtime::Problem;

/// Where a restore stands after this reconcile's step.
pub struct Restore {
    pub holds: Holds,
    pub state: State,
    /// The ClusterRestores that the step looked at.
    requests: Vec<Object>,
    /// What the step waits for, or why it failed.
    wait: Option<Error>,
}

/// Takes the next step. Without a `config` it takes none, and a restore that is under way still holds what it held.
pub async fn advance(executor: &mut Executor<'_>, config: Option<&Config>, data: &Data) -> Restore {
    let (mut state, mut requests, mut wait) = (State::read(&executor.seen, data), Vec::new(), None);
    if let Some(config) = config
        && plan::is_due(&executor.seen, data, &state)
    {
        match observe::view(executor.host, config, &executor.seen).await {
            Ok(view) => {
                wait = step(executor, config, data, &state, &view).await.err();
                requests = view.restores;
            }
            Err(error) => wait = Some(error),
        }
        state = State::read(&executor.seen, data);
    }
    // The restore's failure is no failure of the reconcile while the Cluster runs on, so no back-off brings it back.
    if wait.as_ref().is_some_and(|error| error.problem().retried().is_some()) {
        executor.requeue_within(Duration::from_secs(1));
    }
    Restore { holds: holds::holds(config, &executor.seen, data, &state, &requests), state, requests, wait }
}

async fn step(
    executor: &mut Executor<'_>,
    config: &Config,
    data: &Data,
    state: &State,
    view: &View,
) -> Result<(), Error> {
    if state.is_under_way(Some(config), &executor.seen, data, &view.restores) {
        // A restore makes the claim that it needs.
        executor.read_only.take_if(|cause| matches!(cause, Error::AwaitingClaims { .. }));
    }
    executor.run(plan::next(config, &executor.seen, data, state, view)?).await.map(drop)
}

/// Tells the ClusterRestore how far the restore has come. `obstacles` are what keeps the Cluster's pods from
/// following its spec. Returns what the restore waits for, if the Cluster cannot run as its spec says meanwhile.
pub async fn report(
    executor: &mut Executor<'_>,
    restore: &Restore,
    obstacles: Vec<Problem>,
) -> Option<Error> {
    let Restore { holds, state, requests, wait } = restore;
    if let Err(error) = executor.run(status::report(state, holds, requests, wait.as_ref(), obstacles)).await {
        tracing::debug!(%error, "the ClusterRestore has yet to get its report");
        executor.requeue_within(Duration::from_secs(1));
    }
    status::outage(state, holds, wait.as_ref())
}

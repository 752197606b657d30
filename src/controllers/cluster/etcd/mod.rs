//! A Cluster's own etcd: bootstrapped once, and changed one member at a time.
//!
//! The pods' half of the protocol is `resources/start.sh`. It runs etcd on an empty volume only as the first member
//! that the bootstrap ConfigMap names, or as an admitted learner.

mod apply;
pub mod observe;
pub mod plan;
pub mod resources;
pub mod spread;
pub mod state;
pub mod status;
pub mod steps;

use std::time::Duration;

use self::observe::Members;
use self::plan::{Decision, Pending};
use super::config::Config;
use super::error::Error;
use super::holds::Holds;
use super::host::Executor;
use super::pki::Pki;
use crate::crd::Condition;

/// No watch reports progress inside etcd, so a change under way is polled.
const POLL: Duration = Duration::from_secs(1);

/// Empty for a Cluster on kine.
#[derive(Default)]
pub struct Report {
    /// `None` if they could not be asked.
    pub members: Option<Members>,
    pub errors: Vec<Error>,
    pub pending: Pending,
    pub spread: Option<Condition>,
}

/// `holds` is `None` while a fault of the certificates allows no change, and then the members are only asked.
pub async fn keep(executor: &mut Executor<'_>, config: &Config, pki: &Pki, holds: Option<&Holds>) -> Report {
    let Some(etcd) = config.etcd() else { return Report::default() };
    let members = match observe::members(executor.host, config, etcd, &executor.seen, pki).await {
        Ok(members) => members,
        Err(error) => return Report { errors: vec![error], ..Report::default() },
    };
    // Asking can take seconds, and pods must not be judged by what they were before.
    executor.refresh();
    let (errors, pending) =
        match holds.map(|holds| plan::decide(config, etcd, &executor.seen, pki, &members, holds)) {
            None => Default::default(),
            Some(Ok(decision)) => {
                let pending = decision.pending;
                (carry_out(executor, decision, &members, pki).await, pending)
            }
            Some(Err(error)) => (vec![error], Pending::default()),
        };
    let spread = spread::condition(&observe::places(executor.host, &executor.seen).await);
    Report { members: Some(members), errors, pending, spread }
}

/// A step that fails does not keep the children from being repaired.
async fn carry_out(
    executor: &mut Executor<'_>,
    decision: Decision,
    members: &Members,
    pki: &Pki,
) -> Vec<Error> {
    if executor.read_only.is_some() {
        return Vec::new();
    }
    if let Err(refusal) = executor.run(decision.dry_run).await {
        return vec![refusal];
    }
    let failure = match decision.change {
        Some(step) => apply::take(step, executor, members, pki).await.err(),
        None => None,
    };
    // After a refusal by etcd, a poll would cut the back-off short.
    let backs_off = matches!(failure, Some(Error::EtcdChangeFailed(_)));
    if !backs_off && (decision.change.is_some() || members.state.is_in_flux()) {
        executor.requeue_within(POLL);
    }
    failure.into_iter().chain(executor.run(decision.children).await.err()).collect()
}

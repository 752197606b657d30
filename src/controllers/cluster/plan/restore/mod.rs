//! Restores a backup: in place for a ClusterRestore, or into a new Cluster for `restoreFrom`.
//!
//! A record on the Cluster holds the phase. Each step follows from that and from what the last one left, so an operator
//! that stops at any point carries on. Nothing stops before a Job has restored the backup on its own disk, and the
//! earlier data stays on the claims until an API server is ready on the restored data.

mod bequest;
mod fit;
mod run;
mod state;
mod steps;
mod verify;

pub use self::bequest::bequeath;
use self::run::Run;
pub use self::state::{active, awaits_keys, etcd_replicas, holds_control_plane, is_under_way};
use super::action::{Action, Plan};
use super::jobs::{self, AGAIN, POLL};
use super::results::PhaseResults;
use crate::backup::failure::{Failure, INCOMPATIBLE};
use crate::backup::records::{Record, RestoreRecord, Wait};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::crd::cluster_restore::Phase;
use crate::runtime::Severity;

/// Cheap, and true whenever [`is_under_way`] may be.
pub fn is_due(seen: &Observed, _: &PhaseResults) -> bool {
    let may_found = || {
        seen.cluster.annotation(RestoreRecord::ANNOTATION).is_none()
            && !seen.data.has_data()
            && seen.cluster.raw("spec").is_some_and(|spec| spec.contains(r#""restoreFrom""#))
    };
    active(seen).is_some() || state::new_order(seen).is_some() || may_found()
}

pub fn plan(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let Some(record) = active(seen) else { return Ok(Plan::optional(begin(config, seen))) };
    let run = Run::new(config, seen, record)?;
    Ok(Plan::optional(match run.record.phase {
        Phase::Saving => run.save(),
        Phase::Stopping => run.stop(),
        Phase::Loading => run.load(),
        Phase::Starting => run.start(),
        Phase::Cleaning => run.clean(),
        Phase::Growing => run.grow(),
        Phase::Reverting => run.revert(),
        _ => run.verify(),
    }))
}

fn begin(config: &Config, seen: &Observed) -> Vec<Action> {
    let founded = RestoreRecord::of(&seen.cluster).and_then(|earlier| earlier.founded);
    let mut record =
        RestoreRecord { phase: Phase::Verifying, started: seen.now, founded, ..RestoreRecord::default() };
    if !awaits_keys(config, seen) {
        let Some(order) = state::new_order(seen) else { return Vec::new() };
        if config.etcd().is_none() {
            let failure = Failure::new(INCOMPATIBLE, "only a Cluster on etcd can be restored");
            (record.phase, record.failure) = (Phase::Failed, Some(failure));
        } else if !order.is_trial && seen.data.restores.contains(&order.fingerprint()) {
            record.phase = Phase::Succeeded;
            record.remarks.push("a ClusterRestore of this name did so earlier, and nothing was done now; use another name to restore again".into());
        } else if !order.is_trial && Some(order.created) < founded {
            // GitOps brings old ones along to a new management cluster.
            record.phase = Phase::Succeeded;
            record.remarks.push(
                "the Cluster got its data from restoreFrom after this was created, and nothing more was done"
                    .into(),
            );
        }
        record.order = Some(order);
    }
    jobs::store(seen, &record).into_iter().chain([AGAIN]).collect()
}

/// Writes down what the restore waits for, where its ClusterRestore can see it.
#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn report(_: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let Some(mut record) = active(seen) else { return Ok(Plan::default()) };
    results.is_restoring =
        record.order.is_none() || ![Phase::Verifying, Phase::Saving].contains(&record.phase);
    let of_others = results.obstacles().filter(|_| results.is_restoring).map(Error::problem);
    let problems = results.restore.iter().map(Error::problem).chain(of_others);
    let Some(gravest) = problems.filter(|it| !it.is_stale()).min_by_key(|it| std::cmp::Reverse(it.severity))
    else {
        return Ok(Plan::optional([Action::RequeueAfter(POLL)]));
    };
    record.wait = Some(Wait {
        is_stalled: gravest.is_stalled(),
        is_working: gravest.severity == Severity::Queued,
        reason: gravest.reason.into(),
        message: gravest.message,
    });
    Ok(Plan::optional(jobs::store(seen, &record).into_iter().chain([Action::RequeueAfter(POLL)])))
}

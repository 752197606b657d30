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
//! Each step follows from the record and from what the last one left, so an operator that stops at any point carries
//! on. Two things hold throughout, and `simulation.rs` tests both:
//!
//! - Every acknowledged write is on a claim or in a verified archive. Nothing stops before a Job has restored the backup
//!   on its own disk and another has backed up the present data. That is backed up again between the stop of the API
//!   servers and etcd's, and stays on the claims until an API server is ready.
//! - Members with the earlier data never run beside one with the restored data.
//!
//! `state.rs` has everything that a restore holds back.

mod begin;
mod fit;
mod keys;
mod members;
mod migration;
mod record;
mod run;
mod save;
#[cfg(test)]
mod simulation;
mod state;
mod steps;
mod verify;

pub use self::begin::unused_source;
use self::members::first_claim;
use self::run::Run;
pub use self::state::{
    awaits_keys, etcd_replicas, holds_control_plane, is_under_way, latest, may_have_moved_prefix,
    may_make_authorities, replaces_data,
};
use super::action::{Action, Cached, Plan};
use super::jobs::{AGAIN, POLL};
use super::results::PhaseResults;
use crate::backup::records::{Order, Record, RestoreRecord, Wait};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::crd::cluster_restore::Phase;
use crate::k8s::JsonPatch;
use crate::runtime::Severity;

/// Cheap, and true whenever there may be something to do.
pub fn is_due(seen: &Observed, _: &PhaseResults) -> bool {
    let may_start_from_backup = !seen.data.has_data()
        && seen.cluster.raw("spec").is_some_and(|spec| spec.contains(r#""restoreFrom""#));
    may_start_from_backup
        || Order::is_on(&seen.cluster)
        || RestoreRecord::is_on(&seen.cluster)
        || seen.restore_secrets.handover.is_some()
        || seen.restore_secrets.earlier_keys.is_some()
        || state::active(seen).is_some()
        || state::doubt(seen).is_some()
}

pub fn plan(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    if let Some(actions) = migrate(config, seen) {
        return Ok(Plan::optional(actions));
    }
    let record = state::latest(seen);
    let mut repairs = record.as_ref().map(|record| record::copies(seen, record)).unwrap_or_default();
    let active = record.filter(|record| !record.phase.is_over());
    if active.is_some() && repairs.is_empty() {
        repairs.extend(record::prepare_secret(seen));
    }
    if !repairs.is_empty() {
        return Ok(Plan::optional(repairs.into_iter().chain([AGAIN])));
    }
    let Some(record) = active else { return Ok(Plan::optional(begin::next(config, seen))) };
    // The record is an older copy, since its ClusterRestore knows how it ended.
    let restore = record.order.as_ref().and_then(|order| state::restore_of(seen, order));
    if let Some(phase) = restore.and_then(RestoreRecord::end_of) {
        let ended = record::store(seen, RestoreRecord { phase, ..record });
        return Ok(Plan::optional(ended.into_iter().chain([AGAIN])));
    }
    let run = Run::new(config, seen, record)?;
    Ok(Plan::optional(match run.record.phase {
        Phase::Saving => run.rehearse(),
        Phase::Stopping => run.stop(),
        Phase::Loading => run.load(),
        Phase::Starting => run.start(),
        Phase::Cleaning => run.clean(),
        Phase::Growing => run.grow(),
        Phase::Reverting => run.revert(),
        _ => run.verify(),
    }))
}

/// Takes a record off the Cluster, once nothing depends on it there.
fn migrate(config: &Config, seen: &Observed) -> Option<Vec<Action>> {
    let erasure = JsonPatch::if_any(&seen.cluster, |patch| RestoreRecord::erase(patch, &seen.cluster))?;
    let is_on_record = state::latest(seen).is_some();
    let mut actions = Vec::new();
    if let Some(carried) = migration::carried_over(seen).filter(|_| !is_on_record) {
        actions.extend(record::write(Cached::Claim, first_claim(seen)?, &carried));
    } else if state::doubt(seen).is_some()
        || !is_on_record && awaits_keys(config, seen) && state::is_new(seen)
    {
        return None;
    }
    actions.extend([Action::PatchCluster(erasure), AGAIN]);
    Some(actions)
}

/// Tells the ClusterRestore how far the restore has come, and what it waits for. It runs after all phases.
pub fn report(seen: &Observed, results: &mut PhaseResults) -> Plan {
    let (record, doubt) = (state::latest(seen), state::doubt(seen));
    let is_active = record.as_ref().is_some_and(|record| !record.phase.is_over());
    if let (Some(doubt), false) = (doubt, is_active) {
        (results.restore, results.is_restoring) = (Some(doubt.into()), true);
    }
    let Some(mut record) = record else { return Plan::default() };
    if !is_active {
        return Plan::optional(record::report(seen, &record).into_iter().flat_map(|report| [report, AGAIN]));
    }
    results.is_restoring = record.order.is_none() || state::replaces_data(seen);
    let of_others = results.obstacles().filter(|_| results.is_restoring).map(Error::problem);
    let problems = results.restore.iter().map(Error::problem).chain(of_others);
    let gravest = problems.filter(|it| !it.is_stale()).min_by_key(|it| std::cmp::Reverse(it.severity));
    record.wait = gravest.map(|problem| Wait {
        is_stalled: problem.is_stalled(),
        is_working: problem.severity == Severity::Queued,
        reason: problem.reason.into(),
        message: problem.message,
    });
    Plan::optional([Action::RequeueAfter(POLL)].into_iter().chain(record::report(seen, &record)))
}

//! Chooses the next step of a restore.

mod begin;
mod fit;
mod keys;
mod run;
mod save;
mod steps;
mod verify;

pub use self::begin::unused_source;
use self::run::Run;
use super::members::first_claim;
use super::observe::View;
use super::state::{self, State};
use super::{migration, record};
use crate::backup::records::{Order, RestoreRecord};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::controllers::cluster::jobs::{AGAIN, Jobs};
use crate::crd::cluster_restore::Phase;
use crate::hosted::record::Record;
use crate::k8s::JsonPatch;

/// Cheap, and true whenever there may be something to do.
pub fn is_due(seen: &Observed, data: &Data, state: &State) -> bool {
    let may_start_from_backup =
        !data.has_data() && seen.cluster.raw("spec").is_some_and(|spec| spec.contains(r#""restoreFrom""#));
    may_start_from_backup
        || Order::is_on(&seen.cluster)
        || RestoreRecord::is_on(&seen.cluster)
        || seen.restore_secrets.handover.is_some()
        || seen.restore_secrets.earlier_keys.is_some()
        || state.active().is_some()
        || state.doubt.is_some()
}

pub fn next(
    config: &Config,
    seen: &Observed,
    data: &Data,
    state: &State,
    view: &View,
) -> Result<Plan, Error> {
    if let Some(actions) = migrate(config, seen, data, state, view).or_else(|| repair_record(seen, state)) {
        return Ok(Plan::optional(actions.into_iter().chain([AGAIN])));
    }
    let Some(record) = state.active().cloned() else {
        return Ok(Plan::optional(begin::next(config, seen, data, state, view)));
    };
    // The record is an older copy, since its ClusterRestore knows how it ended.
    let restore = record.order.as_ref().and_then(|order| state::restore_of(&view.restores, order));
    if let Some(phase) = restore.and_then(RestoreRecord::end_of) {
        let ended = record::store(seen, state, RestoreRecord { phase, ..record });
        return Ok(Plan::optional(ended.into_iter().chain([AGAIN])));
    }
    let run = Run { config, seen, data, state, view, record, jobs: Jobs::new(config, &seen.job_image)? };
    Ok(Plan::optional(match run.record.phase {
        Phase::Saving => run.try_saving(),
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
fn migrate(config: &Config, seen: &Observed, data: &Data, state: &State, view: &View) -> Option<Vec<Action>> {
    let erasure = JsonPatch::if_any(&seen.cluster, |patch| RestoreRecord::erase(patch, &seen.cluster))?;
    let is_on_record = state.latest.is_some();
    let mut actions = Vec::new();
    if !is_on_record && let Some(carried) = migration::carried_over(seen, data, &view.restores) {
        actions.extend(record::write(Cached::Claim, first_claim(seen)?, &carried));
    } else if state.doubt.is_some()
        || !is_on_record && state.awaits_keys(Some(config), seen, data) && state::is_new(seen)
    {
        return None;
    }
    actions.push(Action::PatchCluster(erasure));
    Some(actions)
}

/// No step is taken until the claim and the Secret both have the latest record.
fn repair_record(seen: &Observed, state: &State) -> Option<Vec<Action>> {
    let copies = record::copies(seen, state, state.latest.as_ref()?);
    if !copies.is_empty() {
        return Some(copies);
    }
    state.active()?;
    Some(vec![record::prepare_secret(seen)?])
}

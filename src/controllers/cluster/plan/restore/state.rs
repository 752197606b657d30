//! Where a restore stands, and everything that it holds back.
//!
//! This follows from cached objects alone, so it holds even in a reconcile in which the restore could not be looked at.

use super::members::{self, earlier_claims, first_claim, first_member};
use super::migration;
use crate::backup::failure::{Failure, JOB_FAILED};
use crate::backup::records::{Order, Record, RestoreRecord, VERSION};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::data;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{RESTORE_RECORD_ANNOTATION, STORE_ANNOTATION};
use crate::k8s::Object;
use crate::k8s::typed::Pod;
use crate::runtime::{Problem, Severity};

/// The restore that is under way, or else the last one that is on record.
pub fn latest(seen: &Observed) -> Option<RestoreRecord> {
    let mut record = match (on_claim(seen).ok().flatten(), on_secret(seen)) {
        (Some(record), Some(other)) if record.id() == other.id() && record.serial > other.serial => record,
        (on_claim, on_secret) => on_secret.or(on_claim)?,
    };
    let has_lost_claim = first_claim(seen).map(|claim| claim.uid()) != record.first_claim.as_deref();
    match record.phase {
        Phase::Starting if has_lost_claim => record.phase = Phase::Loading,
        Phase::Cleaning | Phase::Growing if has_lost_claim => {
            let failure =
                Failure::new(JOB_FAILED, "the claim with the restored data has gone: restore again");
            (record.phase, record.failure) = (Phase::Failed, Some(failure));
        }
        _ => {}
    }
    Some(record)
}

pub fn active(seen: &Observed) -> Option<RestoreRecord> {
    latest(seen).filter(|record| !record.phase.is_over())
}

/// The error says why the record cannot be trusted.
fn on_claim(seen: &Observed) -> Result<Option<RestoreRecord>, &'static str> {
    let Some(claim) = first_claim(seen).filter(|claim| RestoreRecord::is_on(claim)) else { return Ok(None) };
    let record = seen.data.history.update(RestoreRecord::of(claim).ok_or("cannot be read")?);
    if record.phase.is_over() {
        Ok(Some(record))
    } else if record.version < VERSION {
        Ok(migration::left_by_deleted_cluster(seen, record))
    } else if record.holder != claim.uid() || !record.phase.is_on_claim() {
        Err("was not written for this claim")
    } else if on_secret(seen).is_some_and(|other| other.id() != record.id()) {
        Err("is of another restore than the one that is under way")
    } else {
        Ok(Some(record))
    }
}

/// A Secret serves one restore, so a record that names it is never of an earlier one.
pub fn on_secret(seen: &Observed) -> Option<RestoreRecord> {
    let secret = own_secret(seen)?;
    let record = RestoreRecord::of(secret).filter(|record| record.holder == secret.uid())?;
    // Data may arrive while `restoreFrom` is being tried, as when a backup of this cluster is restored.
    let is_overtaken = record.order.is_none() && record.first_claim.is_none() && !is_new(seen);
    (!is_overtaken).then(|| seen.data.history.update(record))
}

/// The restore's Secret, unless an earlier Cluster of this name left it.
pub fn own_secret(seen: &Observed) -> Option<&Object> {
    let secret = seen.restore_secrets.handover.as_deref()?;
    secret.controller().is_some_and(|owner| owner.uid == seen.cluster.uid()).then_some(secret)
}

/// Whether nothing has ever served from the Cluster's etcd or its claims.
pub fn is_new(seen: &Observed) -> bool {
    seen.control_plane.set.is_none()
        && seen.etcd.set.as_ref().is_none_or(|set| set.replicas() == 0)
        && seen.etcd.claims.iter().all(|claim| claim.annotation(STORE_ANNOTATION).is_none())
}

/// A record that may be all that keeps the members of two etcd clusters apart, and cannot be trusted.
pub fn doubt(seen: &Observed) -> Option<Problem> {
    let place = match (on_claim(seen), first_claim(seen)) {
        (Err(why), Some(claim)) => format!("the restore record on claim {} {why}", claim.name()),
        (Ok(record), _)
            if record.as_ref().is_none_or(|it| it.phase.is_over()) && migration::may_guard(seen) =>
        {
            "the Cluster has the record of a restore that no ClusterRestore is carrying out".to_owned()
        }
        _ => return None,
    };
    let message = format!(
        "{place}, so etcd's claims may hold the data of two clusters, and etcd is left as it is. A new ClusterRestore \
         gives them all one backup. If no restore was under way, remove the annotation {RESTORE_RECORD_ANNOTATION} \
         there instead"
    );
    Some(Problem::new(Severity::Stalled, "RestoreRecordUntrusted", message))
}

/// The ClusterRestore of an order, if it still exists.
pub fn restore_of<'a>(seen: &'a Observed, order: &Order) -> Option<&'a Object> {
    seen.restore.restores.iter().find(|restore| restore.uid() == order.id)
}

/// The order whose turn it is, as its ClusterRestore has it. The Cluster's annotation only points to that.
pub fn placed_order(seen: &Observed) -> Option<Order> {
    let restore = restore_of(seen, &Order::of(&seen.cluster)?)?;
    let (order, cluster) = Order::read(restore).ok()?;
    (cluster == seen.cluster.name() && RestoreRecord::end_of(restore).is_none()).then_some(order)
}

/// Whether a new Cluster has yet to learn from its backup which keys it is to have.
pub fn awaits_keys(config: &Config, seen: &Observed) -> bool {
    if let Some(record) = active(seen) {
        return record.order.is_none() && record.phase == Phase::Verifying;
    }
    let was_begun = migration::was_starting_from_backup(seen) && is_new(seen);
    config.restore_from.is_some() && (was_begun || !data::may_exist(config, seen))
}

pub fn is_under_way(config: &Config, seen: &Observed) -> bool {
    active(seen).is_some() || placed_order(seen).is_some() || awaits_keys(config, seen)
}

/// Whether the tenant is down for a restore, or has not yet been handed back.
pub fn replaces_data(seen: &Observed) -> bool {
    active(seen).is_some_and(|record| record.phase == Phase::Stopping || record.phase.is_on_claim())
}

pub fn may_have_moved_prefix(seen: &Observed) -> bool {
    on_claim(seen).ok().flatten().is_some_and(|record| record.verified.prefixes.is_some())
}

/// Whether authorities may be made although there is data: a clone's, and etcd's, on which the data does not depend.
pub fn may_make_authorities(config: &Config, seen: &Observed) -> bool {
    let Some(record) = active(seen) else { return false };
    let is_stopped = seen.etcd.is_stopped() && seen.control_plane.is_stopped();
    let has_keys = record.verified.is_clone || data::missing_pairs(config, seen).is_empty();
    has_keys && is_stopped && matches!(record.phase, Phase::Stopping | Phase::Loading | Phase::Reverting)
}

/// How many pods etcd must have, whatever its members and claims suggest.
pub fn etcd_replicas(seen: &Observed) -> Option<usize> {
    let present = members::replicas(seen);
    let held = active(seen).and_then(|record| match record.phase {
        // The API server goes first, since it stops cleanly only while it has its etcd.
        Phase::Stopping if !seen.control_plane.is_stopped() => Some(present),
        Phase::Stopping if record.undo.as_ref().is_some_and(|undo| undo.outcome.is_none()) => Some(present),
        Phase::Stopping | Phase::Loading | Phase::Reverting => Some(0),
        // The other claims still hold the earlier cluster, which would have a quorum of its own.
        Phase::Starting => Some(1),
        Phase::Cleaning if earlier_claims(seen, &record).next().is_some() => Some(1),
        Phase::Cleaning => Some(present.max(1)),
        Phase::Growing => Some(record.members.max(present).max(1)),
        _ => None,
    });
    held.or_else(|| doubt(seen).map(|_| present))
}

pub fn holds_control_plane(seen: &Observed) -> bool {
    match active(seen).map(|record| record.phase) {
        Some(Phase::Stopping | Phase::Loading | Phase::Reverting) => true,
        Some(Phase::Starting) => !first_member(seen).is_some_and(Pod::is_ready),
        _ => seen.control_plane.is_stopped() && doubt(seen).is_some(),
    }
}

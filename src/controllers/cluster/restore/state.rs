//! Where a restore stands, by its records on the cached claim and Secret.

use super::members::first_claim;
use super::migration;
use crate::backup::failure::{Failure, Reason};
use crate::backup::records::{Order, RestoreRecord};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::etcd_claim;
use crate::controllers::cluster::data::{Data, History};
use crate::controllers::cluster::host::Observed;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{RESTORE_RECORD_ANNOTATION, STORE_ANNOTATION};
use crate::hosted::names::Names;
use crate::hosted::record::{Record, VERSION};
use crate::k8s::Object;
use crate::runtime::{Problem, Severity};

#[derive(Default)]
pub struct State {
    /// The restore that is under way, or else the last one that is on record.
    pub latest: Option<RestoreRecord>,
    pub on_secret: Option<RestoreRecord>,
    /// A record that may be all that keeps the members of two etcd clusters apart, and cannot be trusted.
    pub doubt: Option<Problem>,
    /// Whether the last restore that reached the claim gave the Cluster an etcd prefix.
    pub has_set_prefix: bool,
}

impl State {
    pub fn read(seen: &Observed, data: &Data) -> Self {
        let on_secret = on_secret(seen, &data.history);
        let (on_claim, doubt) = match on_claim(seen, &data.history, on_secret.as_ref()) {
            Ok(Some(record)) if !record.phase.is_over() => (Some(record), None),
            Ok(record) if migration::may_guard(seen) => {
                let place = "the Cluster has the record of a restore that no ClusterRestore is carrying out";
                (record, Some(untrusted(place)))
            }
            Ok(record) => (record, None),
            Err(why) => {
                let claim = etcd_claim(&Names::of(&seen.cluster), 0);
                (None, Some(untrusted(&format!("the restore record on claim {claim} {why}"))))
            }
        };
        Self {
            has_set_prefix: on_claim.as_ref().is_some_and(|record| record.verified.prefixes.is_some()),
            latest: latest(seen, on_claim, on_secret.clone()),
            on_secret,
            doubt,
        }
    }

    pub fn active(&self) -> Option<&RestoreRecord> {
        self.latest.as_ref().filter(|record| !record.phase.is_over())
    }

    /// Whether a new Cluster has yet to learn from its backup which keys it is to have.
    pub fn awaits_keys(&self, config: Option<&Config>, seen: &Observed, data: &Data) -> bool {
        if let Some(record) = self.active() {
            return record.order.is_none() && record.phase == Phase::Verifying;
        }
        let Some(config) = config.filter(|config| config.restore_from.is_some()) else { return false };
        migration::was_starting_from_backup(seen) && is_new(seen) || !data.may_exist(config, seen)
    }

    pub fn is_under_way(
        &self,
        config: Option<&Config>,
        seen: &Observed,
        data: &Data,
        requests: &[Object],
    ) -> bool {
        self.active().is_some()
            || placed_order(seen, requests).is_some()
            || self.awaits_keys(config, seen, data)
    }
}

fn latest(
    seen: &Observed,
    on_claim: Option<RestoreRecord>,
    on_secret: Option<RestoreRecord>,
) -> Option<RestoreRecord> {
    let mut record = match (on_claim, on_secret) {
        (Some(record), Some(other)) if record.id() == other.id() && record.serial > other.serial => record,
        (on_claim, on_secret) => on_secret.or(on_claim)?,
    };
    let has_lost_claim = first_claim(seen).map(|claim| claim.uid()) != record.first_claim.as_deref();
    match record.phase {
        Phase::Starting if has_lost_claim => record.phase = Phase::Loading,
        Phase::Cleaning | Phase::Growing if has_lost_claim => {
            let message = "the claim with the restored data has gone: restore again";
            let failure = Failure::new(Reason::RestoredDataLost, message);
            (record.phase, record.failure) = (Phase::Failed, Some(failure));
        }
        _ => {}
    }
    Some(record)
}

/// The error says why the record cannot be trusted.
fn on_claim(
    seen: &Observed,
    history: &History,
    on_secret: Option<&RestoreRecord>,
) -> Result<Option<RestoreRecord>, &'static str> {
    let Some(claim) = first_claim(seen).filter(|claim| RestoreRecord::is_on(claim)) else { return Ok(None) };
    let record = history.update(RestoreRecord::of(claim).ok_or("cannot be read")?);
    if record.phase.is_over() {
        Ok(Some(record))
    } else if record.version < VERSION {
        Ok(migration::left_by_deleted_cluster(seen, record))
    } else if record.holder != claim.uid() || !record.phase.is_on_claim() {
        Err("was not written for this claim")
    } else if on_secret.is_some_and(|other| other.id() != record.id()) {
        Err("is of another restore than the one that is under way")
    } else {
        Ok(Some(record))
    }
}

/// A Secret serves one restore, so a record that names it is never of an earlier one.
fn on_secret(seen: &Observed, history: &History) -> Option<RestoreRecord> {
    let secret = own_secret(seen)?;
    let record = RestoreRecord::of(secret).filter(|record| record.holder == secret.uid())?;
    // Data may arrive while `restoreFrom` is being tried, as when a backup of this cluster is restored.
    let is_overtaken = record.order.is_none() && record.first_claim.is_none() && !is_new(seen);
    (!is_overtaken).then(|| history.update(record))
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

fn untrusted(place: &str) -> Problem {
    let message = format!(
        "{place}, so etcd's claims may hold the data of two clusters, and etcd is left as it is. A new \
         ClusterRestore puts the same backup on all of them. If no restore was under way, remove the \
         annotation {RESTORE_RECORD_ANNOTATION} from the object that has the record instead"
    );
    Problem::new(Severity::Stalled, "RestoreRecordUntrusted", message)
}

/// The ClusterRestore of an order, if it still exists.
pub fn restore_of<'a>(requests: &'a [Object], order: &Order) -> Option<&'a Object> {
    requests.iter().find(|restore| restore.uid() == order.id)
}

/// The order whose turn it is, as its ClusterRestore has it. The Cluster's annotation only points to that.
pub fn placed_order(seen: &Observed, requests: &[Object]) -> Option<Order> {
    let restore = restore_of(requests, &Order::of(&seen.cluster)?)?;
    let (order, cluster) = Order::read(restore).ok()?;
    let has_turn = order.is_trial || !seen.is_rotating();
    (cluster == seen.cluster.name() && has_turn && RestoreRecord::end_of(restore).is_none()).then_some(order)
}

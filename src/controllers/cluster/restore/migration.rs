//! Reads the restore record that the release before kept on the Cluster.
//!
//! An exported manifest has a copy of that annotation, so it counts only where other objects bear it out.

use super::members::{first_claim, other_claims, replicas};
use crate::backup::records::RestoreRecord;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::host::Observed;
use crate::crd::cluster_restore::Phase;
use crate::hosted::record::Record;
use crate::k8s::Object;

/// The record to go on with, if the restore was past the point at which it could simply begin again.
pub fn carried_over(seen: &Observed, data: &Data, requests: &[Object]) -> Option<RestoreRecord> {
    let record = RestoreRecord::of(&seen.cluster)?;
    let restore = requests.iter().find(|restore| record.id() == Some(restore.uid()))?;
    if RestoreRecord::end_of(restore).is_some() {
        return None;
    }
    let is_borne_out = match record.phase {
        Phase::Loading | Phase::Reverting => replicas(seen) == 0,
        Phase::Starting => replicas(seen) <= 1 && !data.history.has(&record),
        Phase::Cleaning => replicas(seen) <= 1,
        Phase::Growing | Phase::Succeeded | Phase::Failed => true,
        _ => false,
    };
    (is_borne_out && first_claim(seen).is_some()).then(|| with_claims(seen, record))
}

/// A Cluster that was deleted in the middle of a restore put its record on the first claim.
pub fn left_by_deleted_cluster(seen: &Observed, record: RestoreRecord) -> Option<RestoreRecord> {
    record.phase.is_on_claim().then(|| with_claims(seen, record))
}

fn with_claims(seen: &Observed, mut record: RestoreRecord) -> RestoreRecord {
    record.first_claim = first_claim(seen).map(|claim| claim.uid().to_owned());
    if record.phase != Phase::Growing {
        record.earlier_claims = other_claims(seen).map(|claim| claim.uid().to_owned()).collect();
    }
    record
}

/// Whether etcd looks as that release would have held it for the record.
pub fn may_guard(seen: &Observed) -> bool {
    let is_held = replicas(seen) < seen.etcd.claims.len();
    let holds = |record: RestoreRecord| {
        record.order.is_some() && record.phase.is_on_claim() && record.phase != Phase::Growing
    };
    is_held && RestoreRecord::is_on(&seen.cluster) && RestoreRecord::of(&seen.cluster).is_none_or(holds)
}

/// Whether `restoreFrom` had begun. It begins again, unless anything has served since.
pub fn was_starting_from_backup(seen: &Observed) -> bool {
    let is_early = |phase| matches!(phase, Phase::Verifying | Phase::Stopping | Phase::Loading);
    RestoreRecord::of(&seen.cluster).is_some_and(|record| record.order.is_none() && is_early(record.phase))
}

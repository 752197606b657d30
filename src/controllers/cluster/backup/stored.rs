//! The backup record, as it is on etcd's claims.

use crate::backup::catalogue::{self, Source};
use crate::backup::records::BackupRecord;
use crate::controllers::cluster::host::Observed;
use crate::hosted::record::{Record, VERSION};

/// The newest of those on etcd's claims. One of another Cluster, as on a claim that was copied, does not count.
pub fn backup_record(seen: &Observed) -> Option<BackupRecord> {
    let is_own = |record: &BackupRecord| {
        let Source { cluster, namespace } = &record.source;
        record.version == VERSION && cluster == seen.cluster.name() && namespace == seen.cluster.namespace()
    };
    let records = seen.etcd_claims().into_iter().filter_map(|claim| BackupRecord::of(claim));
    records.filter(is_own).max_by_key(|record| record.serial)
}

/// The backups of other incarnations that are not to be the latest.
pub fn superseded(record: &BackupRecord, seen: &Observed) -> Vec<String> {
    record.superseded.iter().filter(|name| !catalogue::is_by(name, seen.cluster.uid())).cloned().collect()
}

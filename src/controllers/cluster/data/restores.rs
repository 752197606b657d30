//! The restores that a Cluster's data has been through.

use crate::backup::records::{Order, Origin, RestoreRecord};
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{ETCD_PREFIX_ANNOTATION, RESTORES_ANNOTATION, STORE_ANNOTATION, UNDONE_ANNOTATION};
use crate::hosted::record::Record;
use crate::k8s::Object;
use crate::k8s::names::is_dns_label;

/// The list travels in a termination message.
const REMEMBERED_RESTORES: usize = 100;
const REMEMBERED_FAILURES: usize = 10;

#[derive(Default)]
pub struct History {
    /// The fingerprints of the ClusterRestores that have been carried out, oldest first.
    pub restores: Vec<String>,
    /// The UIDs of the last ones that wrote to a claim and were undone.
    pub undone: Vec<String>,
    pub origin: Option<Origin>,
    /// Where it is not simply the Cluster's name.
    pub etcd_prefix: Option<String>,
}

impl History {
    /// `holders` are the objects that hold or outlast the data. A restore's record is newer than what they say.
    pub fn trace(cluster: &Object, holders: &[&Object]) -> Self {
        // The Cluster's own annotations may be a copy of another's, so they count only until the data has a record.
        let is_recorded = holders.iter().any(|holder| holder.annotation(STORE_ANNOTATION).is_some());
        let sources = if is_recorded { holders } else { &[cluster] };
        let values = |key| sources.iter().filter_map(move |object| object.annotation(key));
        let longest = |key| {
            let list = values(key).max_by_key(|list| list.len());
            list.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
        };
        let mut history = Self {
            restores: longest(RESTORES_ANNOTATION),
            undone: longest(UNDONE_ANNOTATION),
            origin: holders.iter().find_map(|holder| Origin::of(holder)),
            etcd_prefix: values(ETCD_PREFIX_ANNOTATION).next_back().map(str::to_owned),
        };
        if let Some(record) = holders.iter().find_map(|holder| RestoreRecord::of(holder)) {
            history.add(history.update(record));
        }
        history.etcd_prefix.take_if(|prefix| !is_dns_label(prefix));
        history
    }

    fn add(&mut self, record: RestoreRecord) {
        let is_committed = record.is_committed();
        if let Some([earlier, restored]) = record.verified.prefixes.clone() {
            let is_undone = matches!(record.phase, Phase::Reverting | Phase::Failed);
            self.etcd_prefix = Some(if is_undone { earlier } else { restored });
        }
        if record.phase == Phase::Failed {
            remember(&mut self.undone, record.id().map(str::to_owned), REMEMBERED_FAILURES);
        }
        if !is_committed {
            return;
        }
        let own = record.order.as_ref().map(Order::fingerprint);
        remember(&mut self.restores, record.verified.restores.into_iter().chain(own), REMEMBERED_RESTORES);
        if let (None, Some(source), Some(backup), Some(served)) =
            (record.order, record.verified.source, record.backup, record.served)
        {
            self.origin = Some(Origin { source, backup, served });
        }
    }

    /// The record with the end that the restore is known to have had, if it is an older copy.
    pub fn update(&self, mut record: RestoreRecord) -> RestoreRecord {
        if record.id().is_some_and(|id| self.undone.iter().any(|undone| undone == id)) {
            record.phase = Phase::Failed;
        } else if !record.phase.is_over() && !record.is_committed() && self.has(&record) {
            record.phase = Phase::Succeeded;
        }
        record
    }

    /// Whether the restore of `record` has been carried out.
    pub fn has(&self, record: &RestoreRecord) -> bool {
        match &record.order {
            Some(order) => !order.is_trial && self.restores.contains(&order.fingerprint()),
            None => self.origin.is_some(),
        }
    }
}

/// Adds the entries that are new, and keeps the last `limit`.
pub fn remember(list: &mut Vec<String>, entries: impl IntoIterator<Item = String>, limit: usize) {
    for entry in entries {
        if !list.contains(&entry) {
            list.push(entry);
        }
    }
    list.drain(..list.len().saturating_sub(limit));
}

//! Leaves an unfinished restore to the next Cluster of this name.
//!
//! Its first claim may hold restored data and its other claims the earlier data. Started together they would be two
//! clusters behind one Service.

use super::state::{active, first_claim};
use crate::backup::records::{Record, RestoreRecord};
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::action::{Action, Cached, Plan};
use crate::crd::keys::ETCD_PREFIX_ANNOTATION;
use crate::runtime::child::write::Write;

/// Puts the record on the first claim when the Cluster goes, and takes it off once a successor has a copy.
pub fn bequeath(seen: &Observed) -> Plan {
    let Some(claim) = first_claim(seen).filter(|_| RestoreRecord::of(&seen.cluster).is_some()) else {
        return Plan::default();
    };
    let write = Write::patch(claim, |patch| match active(seen).filter(|_| seen.cluster.is_deleting()) {
        Some(record) => {
            let prefix = seen.cluster.annotation(ETCD_PREFIX_ANNOTATION);
            prefix.into_iter().fold(record.store(patch, claim), |it, prefix| {
                it.annotate(claim, ETCD_PREFIX_ANNOTATION, prefix)
            })
        }
        None => RestoreRecord::erase(patch, claim),
    });
    Plan::required(write.map(|write| Action::Write(Cached::Claim, write)))
}

//! What a restore that is under way means for the other phases. It follows from the Cluster's record alone, so it
//! holds even in a reconcile in which the restore itself could not be looked at.

use crate::backup::records::{Order, Record, RestoreRecord};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::data;
use crate::controllers::cluster::resources::etcd::{claim_name, pod_name};
use crate::crd::cluster_restore::Phase;
use crate::hosted::names::Names;
use crate::k8s::typed::{Claim, Pod};

pub fn active(seen: &Observed) -> Option<RestoreRecord> {
    let bequeathed = || RestoreRecord::of(first_claim(seen)?);
    RestoreRecord::of(&seen.cluster).or_else(bequeathed).filter(|record| !record.phase.is_over())
}

/// An order that has not been taken up yet.
pub fn new_order(seen: &Observed) -> Option<Order> {
    let taken = RestoreRecord::of(&seen.cluster).and_then(|record| record.order);
    Order::of(&seen.cluster).filter(|order| taken.is_none_or(|taken| taken.id != order.id))
}

/// Whether a new Cluster has yet to learn from its backup which keys it is to have.
pub fn awaits_keys(config: &Config, seen: &Observed) -> bool {
    match RestoreRecord::of(&seen.cluster) {
        Some(record) => record.order.is_none() && record.phase == Phase::Verifying,
        None => config.restore_from.is_some() && !data::may_exist(config, seen),
    }
}

pub fn is_under_way(config: &Config, seen: &Observed) -> bool {
    active(seen).is_some() || new_order(seen).is_some() || awaits_keys(config, seen)
}

/// How many pods etcd must have, whatever its members and claims suggest.
pub fn etcd_replicas(seen: &Observed) -> Option<usize> {
    let record = active(seen)?;
    match record.phase {
        // The API server goes first, since it stops cleanly only while it has its etcd.
        Phase::Stopping if !seen.control_plane.is_stopped() => {
            Some(seen.etcd.set.as_ref().map_or(0, |set| set.replicas().try_into().unwrap_or(0)))
        }
        Phase::Stopping | Phase::Loading | Phase::Reverting => Some(0),
        // The other claims still hold the earlier cluster, which would have a quorum of its own.
        Phase::Starting | Phase::Cleaning => Some(1),
        Phase::Growing => Some(record.members.max(1)),
        _ => None,
    }
}

pub fn holds_control_plane(seen: &Observed) -> bool {
    active(seen).is_some_and(|record| match record.phase {
        Phase::Stopping | Phase::Loading | Phase::Reverting => true,
        Phase::Starting => !first_member(seen).is_some_and(Pod::is_ready),
        _ => false,
    })
}

pub fn first_member(seen: &Observed) -> Option<&Pod> {
    let name = pod_name(&Names::of(&seen.cluster), 0);
    seen.etcd.pods.iter().find(|pod| pod.name() == name)
}

pub fn first_claim(seen: &Observed) -> Option<&Claim> {
    let name = claim_name(&Names::of(&seen.cluster), 0);
    seen.etcd.claims.iter().find(|claim| claim.name() == name)
}

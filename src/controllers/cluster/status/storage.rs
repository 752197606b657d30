//! The `StorageHealthy` condition.

use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::etcd;
use crate::controllers::cluster::etcd::status::{condition, unhealthy, updating};
use crate::controllers::cluster::holds::{Holds, KeyHold};
use crate::controllers::cluster::host::Observed;
use crate::crd::cluster::{RESTORING, STORAGE_HEALTHY};
use crate::crd::{Condition, ConditionStatus};
use crate::k8s::stateful_set::CLAIM_TERMINATING;

/// Warnings about how the user chose to keep the data, which no wait will clear.
pub const EPHEMERAL_STORAGE: &str = "EphemeralStorage";
pub const REPLICATED_NATS: &str = "ReplicatedNATS";
/// The reasons that no wait will clear.
pub const NEEDS_A_PERSON: [&str; 7] = [
    CLAIM_TERMINATING,
    "DataMissing",
    "DatabaseCorrupt",
    "DatabaseFull",
    "SplitCluster",
    "StorageClassMismatch",
    "UnknownMember",
];

/// `None` where there is nothing to say.
pub fn describe(config: &Config, seen: &Observed, holds: &Holds, etcd: &etcd::Report) -> Option<Condition> {
    if holds.data || holds.keys == KeyHold::AwaitBackup {
        return Some(unhealthy(RESTORING, "a restore is under way"));
    }
    if let Some(advice) = terminating_claim(seen) {
        return Some(unhealthy(CLAIM_TERMINATING, advice));
    }
    if config.nats().is_some_and(|nats| nats.members > 1) {
        let message = "on NATS each k0s takes itself for the only controller, so all schedulers and controller managers act at \
            once, and logs and exec can fail: move the workloads to a Cluster on etcd";
        return Some(unhealthy(REPLICATED_NATS, message));
    }
    if config.etcd().is_none() {
        let message = "SQLite is in an emptyDir, so the data goes with the pod. Trefoil does not restart that pod, \
            but an eviction would: copy the data to a claim, as docs/how-to/sqlite.md shows";
        return config.is_ephemeral().then(|| unhealthy(EPHEMERAL_STORAGE, message));
    }
    if config.stops_etcd() && seen.is_etcd_scaled_to_zero() {
        return Some(unknown("ScaledToZero", "etcd stops with the control plane, and keeps its claims"));
    }
    of_etcd(config, seen, etcd)
}

fn terminating_claim(seen: &Observed) -> Option<String> {
    if seen.cluster.is_deleting() {
        return None;
    }
    let of_etcd = seen.etcd.terminating_claim().map(|advice| {
        format!(
            "{advice}. With three healthy members (storage.etcd.members), the other two hold the data too"
        )
    });
    of_etcd.or_else(|| seen.control_plane.terminating_claim())
}

fn of_etcd(config: &Config, seen: &Observed, etcd: &etcd::Report) -> Option<Condition> {
    let members = match (etcd.errors.first(), &etcd.members) {
        (Some(failure @ Error::EtcdChangeFailed(_)), _) => {
            return Some(failure.problem().condition(STORAGE_HEALTHY));
        }
        (_, Some(members)) => members,
        (Some(Error::Failed(failure)), None) => return Some(unknown(failure.reason, &failure.message)),
        (_, None) => return None,
    };
    let health = condition(&members.state, members.size, &config.names);
    // The members were asked before this reconcile's write to their StatefulSet.
    let is_outdated =
        members.set.as_ref().map(|set| set.generation) != seen.etcd.set.as_ref().map(|set| set.generation());
    Some(if (health.is_true() || health.reason == "DatabaseFull") && is_outdated {
        updating()
    } else {
        health
    })
}

fn unknown(reason: &str, message: &str) -> Condition {
    Condition::new(STORAGE_HEALTHY, ConditionStatus::Unknown, reason, message)
}

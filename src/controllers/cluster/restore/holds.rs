//! Everything that a restore holds back.
//!
//! This follows from cached objects alone, so it holds even in a reconcile in which the restore could not be looked at.
//!
//! | Phase | Control plane | etcd's pods | Missing keys | Backups |
//! |---|---|---|---|---|
//! | Verifying, in a new Cluster | not made | not made | wait for the backup's | held |
//! | Verifying, Saving | runs | as usual | as usual | held |
//! | Stopping | held | 0, once the present data is saved | generated, once all has stopped | held |
//! | Loading, Reverting | held | 0 | generated, once all has stopped | held |
//! | Starting | held until etcd is ready | 1 | as usual | held |
//! | Cleaning | runs | 1, until the earlier claims have gone | as usual | held |
//! | Growing | runs | as many as before | as usual | held |
//! | a record in doubt | held, if it is stopped | as they are | as usual | no snapshot |
//!
//! - Throughout, no key is rotated, etcd runs although `members` is 0, and no missing claim is waited for.
//! - From Stopping to the end, status judges neither the storage nor earlier backups, and a stopped etcd takes this
//!   release's template. Join tokens and kubeconfigs see `Restoring` in that status, and wait.
//! - While the earlier keys may yet be put back, `pki/trust.rs` neither records nor holds a change of keys.
//! - For a remote Cluster, a revocation is not done until its ClusterRestore has ended.
//! - After a restore that set the etcd prefix, a stopped control plane does not start on the template that it has.

use super::members::{self, earlier_claims, first_member};
use super::state::State;
use crate::backup::records::RestoreRecord;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::holds::{Holds, KeyHold};
use crate::controllers::cluster::host::Observed;
use crate::crd::cluster_restore::Phase;
use crate::k8s::Object;
use crate::k8s::typed::Pod;

/// `requests` are the ClusterRestores that have been read, of which one may be about to begin.
pub fn holds(
    config: Option<&Config>,
    seen: &Observed,
    data: &Data,
    state: &State,
    requests: &[Object],
) -> Holds {
    let (active, is_under_way) = (state.active(), state.is_under_way(config, seen, data, requests));
    let in_doubt = state.doubt.as_ref().map(|_| members::replicas(seen));
    let awaits_keys = state.awaits_keys(config, seen, data);
    Holds {
        control_plane: control_plane(seen, state),
        etcd_replicas: active.and_then(|record| etcd_replicas(seen, record)).or(in_doubt),
        keys: if awaits_keys { KeyHold::AwaitBackup } else { keys(seen, active) },
        backups: is_under_way,
        makes_claim: is_under_way,
        data: active.is_some_and(|record| record.phase == Phase::Stopping || record.phase.is_on_claim()),
        stopped_template: state.has_set_prefix,
    }
}

fn control_plane(seen: &Observed, state: &State) -> bool {
    match state.active().map(|record| record.phase) {
        Some(Phase::Stopping | Phase::Loading | Phase::Reverting) => true,
        Some(Phase::Starting) => !first_member(seen).is_some_and(Pod::is_ready),
        _ => seen.control_plane.is_stopped() && state.doubt.is_some(),
    }
}

fn etcd_replicas(seen: &Observed, record: &RestoreRecord) -> Option<usize> {
    let present = members::replicas(seen);
    match record.phase {
        // The API server goes first, since it stops cleanly only while it has its etcd.
        Phase::Stopping if !seen.control_plane.is_stopped() => Some(present),
        Phase::Stopping if record.undo.as_ref().is_some_and(|undo| undo.outcome.is_none()) => Some(present),
        Phase::Stopping | Phase::Loading | Phase::Reverting => Some(0),
        // The other claims still hold the earlier cluster, which would have a quorum of its own.
        Phase::Starting => Some(1),
        Phase::Cleaning if earlier_claims(seen, record).next().is_some() => Some(1),
        Phase::Cleaning => Some(present.max(1)),
        Phase::Growing => Some(record.members.max(present).max(1)),
        _ => None,
    }
}

/// Authorities may be generated although there is data: a clone's, and etcd's, on which the data does not depend.
fn keys(seen: &Observed, active: Option<&RestoreRecord>) -> KeyHold {
    let is_stopped = seen.etcd.is_stopped() && seen.control_plane.is_stopped();
    match active {
        Some(record)
            if is_stopped && matches!(record.phase, Phase::Stopping | Phase::Loading | Phase::Reverting) =>
        {
            if record.verified.is_clone {
                KeyHold::MayGenerateAll
            } else {
                KeyHold::MayGenerateEtcd
            }
        }
        _ => KeyHold::None,
    }
}

//! Decides when a restore's copy in the host is made and deleted, and what is reported meanwhile.

use crate::backup::records::RestoreRecord;
use crate::controllers::cluster_restore::config::Config;
use crate::controllers::cluster_restore::observe::Observed;
use crate::controllers::cluster_restore::status;
use crate::crd::cluster::ClusterStatus;
use crate::crd::cluster_restore::ClusterRestoreStatus;
use crate::crd::keys::RESTORE_FINALIZER;
use crate::hosted::record::Record;
use crate::hosted::remote::delegation::mirrored;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::{Event, Outcome};

pub enum Step<'a> {
    Patch(JsonPatch),
    Create,
    Delete(&'a Object),
    RemoveFinalizer,
}

pub fn plan<'a>(
    config: &Config,
    seen: &Observed,
    copy: Option<&'a Object>,
) -> (Vec<Step<'a>>, Outcome<ClusterRestoreStatus>) {
    let restore = &*seen.restore;
    let own_account = status::outcome(config, seen);
    let deletion = copy.filter(|copy| !copy.is_deleting()).map(Step::Delete);
    if seen.is_over || restore.is_deleting() && copy.is_none() {
        return (deletion.into_iter().chain([Step::RemoveFinalizer]).collect(), own_account);
    }
    let outcome = copy.and_then(mirrored).unwrap_or(own_account);
    if restore.is_deleting() {
        return (Vec::from_iter(deletion), outcome);
    }
    let report = copy.and_then(RestoreRecord::reported_on).filter(|report| report.phase.is_over());
    let patch = JsonPatch::if_any(restore, |patch| {
        let patch = patch.add_finalizer(restore, RESTORE_FINALIZER);
        if let Some(report) = &report { report.store(patch, restore) } else { patch }
    });
    let mut steps = Vec::from_iter(patch.map(Step::Patch));
    if copy.is_none() && !seen.is_paused {
        steps.push(Step::Create);
    }
    (steps, outcome)
}

/// For a restore that was deleted before its end was known here. `live` is the Cluster in the host.
pub fn late_cancellation(Config { order, cluster }: &Config, live: &Object) -> Option<Event> {
    let has_run = live.parse::<ClusterStatus>("status").ok()?.last_restore == Some(order.fingerprint());
    let note = format!(
        "ClusterRestore {} was deleted too late to cancel it, since the host had carried it out; `kubectl trefoil \
         backups {}` shows the backup of what it replaced, if one was taken",
        order.name, cluster.cluster
    );
    (has_run && !order.is_trial).then(|| Event::warning("CancelTooLate", note))
}

//! What the plans of backups and restores share.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::action::Action;
use crate::backup::catalogue;
use crate::backup::records::Record;
use crate::backup::task::{self, FORMAT, Manifest};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::resources::etcd::CLIENT_PORT;
use crate::k8s::JsonPatch;

/// No watch covers a Job's pod or its Events.
pub const POLL: Duration = Duration::from_secs(5);
/// Trefoil's own write enqueues nothing.
pub const AGAIN: Action = Action::RequeueAfter(Duration::from_millis(20));

/// When to try again after a failure: soon at first, and hourly in the end.
pub fn retry_time(failing_since: Timestamp, failed: Timestamp) -> Timestamp {
    failed
        + (failed.duration_since(failing_since) / 2)
            .clamp(SignedDuration::from_secs(15), SignedDuration::from_hours(1))
}

pub fn wake_at(time: Timestamp, now: Timestamp) -> Action {
    Action::RequeueAfter(
        Duration::try_from(time.duration_since(now)).unwrap_or_default().max(Duration::from_secs(1)),
    )
}

pub fn delete(view: &JobView) -> Action {
    Action::DeleteJob { name: view.job.name().to_owned(), uid: view.job.uid().to_owned() }
}

/// Stores a record unless the Cluster has it.
pub fn store(seen: &Observed, record: &impl Record) -> Option<Action> {
    JsonPatch::if_any(&seen.cluster, |patch| record.store(patch, &seen.cluster)).map(Action::PatchCluster)
}

/// `member` is the name of an etcd pod.
pub fn backup_task(
    config: &Config,
    backup: &Backup,
    seen: &Observed,
    member: &str,
    time: Timestamp,
) -> task::Backup {
    let (names, etcd_image) = (&config.names, config.etcd().map_or("", |etcd| &etcd.image));
    let manifest = Manifest {
        format: FORMAT,
        cluster: names.cluster.clone(),
        namespace: names.namespace.clone(),
        taken_at: time,
        // What has written the data, which during an upgrade is not what the spec says.
        k0s_version: seen.data.k0s.newest_run(false).unwrap_or(&config.version).to_owned(),
        etcd_image: seen.data.etcd.newest_run(false).unwrap_or(etcd_image).to_owned(),
        etcd_prefix: config.etcd_prefix.clone(),
        service_cidr: config.service_cidr().to_owned(),
        restores: seen.data.restores.clone(),
    };
    task::Backup {
        store: backup.store.clone(),
        name: catalogue::name(time, seen.cluster.uid()),
        manifest,
        // rustls takes no wildcard above a single label, which rules out the short name.
        etcd_url: format!("https://{member}.{}.{}.svc:{CLIENT_PORT}", names.etcd_service(), names.namespace),
        recipients: backup.recipients.clone(),
        keep: backup.keep,
    }
}

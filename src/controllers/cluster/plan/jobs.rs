//! What the plans of backups and restores share.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::action::Action;
use crate::backup::catalogue::{self, Source};
use crate::backup::records::{BackupRecord, Record, VERSION};
use crate::backup::task::{self, FORMAT, Manifest};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::resources::etcd::{CLIENT_PORT, DATA_VOLUME};
use crate::crd::cluster::ClusterStatus;
use crate::hosted::names::Names;

/// No watch covers a Job's pod or its Events.
pub const POLL: Duration = Duration::from_secs(5);
/// Trefoil's own write enqueues nothing.
pub const AGAIN: Action = Action::RequeueAfter(Duration::from_millis(20));
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// When to try again after a failure, unless that is now: soon at first, and hourly in the end.
pub fn until_retry(failing_since: Timestamp, failed: Timestamp, now: Timestamp) -> Option<Timestamp> {
    let retry = failed
        + (failed.duration_since(failing_since) / 2).clamp(SignedDuration::from_secs(15), LONGEST_PAUSE);
    // A failure that lies far in the future was timed by a clock that was wrong.
    (now < retry && failed < now + LONGEST_PAUSE).then_some(retry)
}

pub fn wake_at(time: Timestamp, now: Timestamp) -> Action {
    // The timer does not follow a clock that is set forward.
    let pause = time.duration_since(now).clamp(SignedDuration::from_secs(1), LONGEST_PAUSE);
    Action::RequeueAfter(pause.unsigned_abs())
}

pub fn delete(view: &JobView) -> Action {
    Action::DeleteJob { name: view.job.name().to_owned(), uid: view.job.uid().to_owned() }
}

pub fn own_source(config: &Config) -> Source {
    Source { cluster: config.names.cluster.clone(), namespace: config.names.namespace.clone() }
}

/// The newest of those on etcd's claims. One of another Cluster, as on a claim that was copied, does not count.
pub fn backup_record(seen: &Observed) -> Option<BackupRecord> {
    let is_own = |record: &BackupRecord| {
        let Source { cluster, namespace } = &record.source;
        record.version == VERSION && cluster == seen.cluster.name() && namespace == seen.cluster.namespace()
    };
    let records = seen.etcd.claims_of(DATA_VOLUME).into_iter().filter_map(|claim| BackupRecord::of(claim));
    records.filter(is_own).max_by_key(|record| record.serial)
}

/// The backups of other incarnations that are not to be the latest.
pub fn superseded(record: &BackupRecord, seen: &Observed) -> Vec<String> {
    record.superseded.iter().filter(|name| !catalogue::is_by(name, seen.cluster.uid())).cloned().collect()
}

/// The server in the Cluster's kubeconfig.
pub fn endpoint(seen: &Observed) -> Option<String> {
    seen.cluster.parse::<ClusterStatus>("status").ok()?.endpoint
}

/// `member` is the name of an etcd pod.
pub fn etcd_url(names: &Names, member: &str) -> String {
    // rustls takes no wildcard above a single label, which rules out the short name.
    format!("https://{member}.{}.{}.svc:{CLIENT_PORT}", names.etcd_service(), names.namespace)
}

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
        restores: seen.data.history.restores.clone(),
        endpoint: endpoint(seen),
    };
    task::Backup {
        store: backup.store.clone(),
        name: catalogue::name(time, seen.cluster.uid()),
        manifest,
        etcd_url: etcd_url(names, member),
        recipients: backup.recipients.clone(),
        keep: backup.keep,
        superseded: Vec::new(),
        replaces: None,
        encryption: config.encryption(),
    }
}

//! The pods of a backup and of a listing.

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::Timestamp;

use crate::backup::catalogue::{self, Source};
use crate::backup::handover::paths_of;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, FORMAT, List, Manifest, Task, paths};
use crate::controllers::cluster::config::{self, Config};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::host::parts::projected;
use crate::controllers::cluster::jobs::pods::{scratch, store_volume};
use crate::controllers::cluster::jobs::{Jobs, etcd_url};
use crate::controllers::cluster::pki::Trust;
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::crd::cluster::CertificateType;
use crate::crd::cluster::ClusterStatus;
use crate::k8s::secret::projected_pair;

impl Jobs<'_> {
    pub fn backup(&self, task: Backup) -> PodSpec {
        let admin = self.config.has_admin_signer.then_some(CertificateType::Admin);
        let archived = ARCHIVED_PAIRS.into_iter().chain(admin).map(|pair| {
            let [certificate, key] = paths_of(pair).map(|path| path[paths::SECRETS.len() + 1..].to_owned());
            projected_pair(&self.config.secret(pair), &certificate, Some(&key))
        });
        let mut volumes = vec![
            self.etcd_client(),
            projected(paths::SECRETS, archived.collect()),
            store_volume(&task.store),
        ];
        // The archive is read back onto the node's disk, as a restore would.
        volumes.extend(self.encryption_config().into_iter().chain([scratch()]));
        let pod = self.pod_at(&task.store, volumes.clone());
        PodSpec { containers: vec![self.trefoil(&Task::Backup(task.into()), &volumes)], ..pod }
    }

    pub fn list(&self, task: List) -> PodSpec {
        let volumes = vec![store_volume(&task.store)];
        let pod = self.pod_at(&task.store, volumes.clone());
        PodSpec { containers: vec![self.trefoil(&Task::List(task), &volumes)], ..pod }
    }
}

pub fn own_source(config: &Config) -> Source {
    Source { cluster: config.names.cluster.clone(), namespace: config.names.namespace.clone() }
}

/// The server in the Cluster's kubeconfig.
pub fn endpoint(seen: &Observed) -> Option<String> {
    seen.cluster.parse::<ClusterStatus>("status").ok()?.endpoint
}

pub fn backup_task(
    config: &Config,
    backup: &config::backup::Backup,
    seen: &Observed,
    data: &Data,
    member: &str,
    time: Timestamp,
) -> Backup {
    let (names, etcd_image) = (&config.names, config.etcd().map_or("", |etcd| &etcd.image));
    let trust = Trust::read(seen).unwrap_or_default();
    let manifest = Manifest {
        format: FORMAT,
        cluster: names.cluster.clone(),
        namespace: names.namespace.clone(),
        taken_at: time,
        // What has written the data, which during an upgrade is not what the spec says.
        k0s_version: data.k0s.newest_run(false).unwrap_or(&config.version).to_owned(),
        etcd_image: data.etcd.newest_run(false).unwrap_or(etcd_image).to_owned(),
        etcd_prefix: config.etcd_prefix.clone(),
        service_cidr: config.service_cidr().to_owned(),
        restores: data.history.restores.clone(),
        endpoint: endpoint(seen),
        retired_keys: trust.retired.clone(),
    };
    Backup {
        store: backup.store.clone(),
        name: catalogue::name(time, seen.cluster.uid()),
        manifest,
        etcd_url: etcd_url(names, member),
        recipients: backup.recipients.clone(),
        keep: backup.keep,
        superseded: Vec::new(),
        replaces: None,
        encryption: config.encryption(),
        unaccepted: trust.unaccepted(seen),
        signers: AUTHORITIES.iter().flat_map(|purpose| trust.signers(*purpose)).map(str::to_owned).collect(),
        trusted: trust.keys,
    }
}

//! The pod of a backup.

use k8s_openapi::api::core::v1::{PodSpec, ProjectedVolumeSource, Volume, VolumeProjection};

use super::pods::{Jobs, store_volume};
use crate::backup::handover::paths_of;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, Task, paths};
use crate::crd::cluster::CertificateType;
use crate::k8s::build::default;
use crate::k8s::secret::projected_pair;

impl Jobs<'_> {
    pub fn backup(&self, task: Backup) -> PodSpec {
        let secret = |pair| self.config.secret(pair);
        let client =
            projected_pair(&secret(CertificateType::ApiserverEtcdClient), "client.crt", Some("client.key"));
        let archived = ARCHIVED_PAIRS.map(|pair| {
            let [certificate, key] = paths_of(pair).map(|path| path[paths::SECRETS.len() + 1..].to_owned());
            projected_pair(&secret(pair), &certificate, Some(&key))
        });
        let volumes = vec![
            projected(
                paths::ETCD,
                vec![projected_pair(&secret(CertificateType::Etcd), "ca.crt", None), client],
            ),
            projected(paths::SECRETS, archived.into()),
            store_volume(&task.store),
        ];
        let pod = self.pod_at(&task.store, volumes.clone());
        PodSpec { containers: vec![self.trefoil(&Task::Backup(task), &volumes)], ..pod }
    }
}

fn projected(name: &str, sources: Vec<VolumeProjection>) -> Volume {
    let projected = Some(ProjectedVolumeSource { sources: Some(sources), default_mode: None });
    Volume { name: name.into(), projected, ..default() }
}

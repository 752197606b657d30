//! The pods of a backup and of a listing.

use k8s_openapi::api::core::v1::PodSpec;

use super::pods::{Jobs, projected, scratch, store_volume};
use crate::backup::handover::paths_of;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, List, Task, paths};
use crate::k8s::secret::projected_pair;

impl Jobs<'_> {
    pub fn backup(&self, task: Backup) -> PodSpec {
        let archived = ARCHIVED_PAIRS.map(|pair| {
            let [certificate, key] = paths_of(pair).map(|path| path[paths::SECRETS.len() + 1..].to_owned());
            projected_pair(&self.config.secret(pair), &certificate, Some(&key))
        });
        let mut volumes =
            vec![self.etcd_client(), projected(paths::SECRETS, archived.into()), store_volume(&task.store)];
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

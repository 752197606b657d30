//! What each feature has reported in one reconcile.

use super::storage::{EPHEMERAL_STORAGE, REPLICATED_NATS};
use crate::controllers::cluster::control_plane::service::Exposure;
use crate::controllers::cluster::data::Upkeep;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::keys;
use crate::controllers::cluster::pki::Rollout;
use crate::controllers::cluster::spec::Verdict;
use crate::controllers::cluster::{backup, control_plane, etcd, pki};
use crate::crd::cluster::RESTORING;
use crate::crd::{Condition, ConditionStatus};

#[derive(Default)]
pub struct Findings {
    pub spec: Verdict,
    pub children: Children,
    /// What kept the data from being retained or protected.
    pub protection: Option<Error>,
    /// What a restore waits for, while that keeps the Cluster from running as its spec says.
    pub restore: Option<Error>,
    /// The fingerprint of the last ClusterRestore that was carried out.
    pub last_restore: Option<String>,
    pub backup: Option<backup::Report>,
    /// What a Cluster that is being deleted waits for.
    pub deletion: Option<Error>,
}

/// The reports of the features that follow the spec. A feature that did not run leaves its default.
#[derive(Default)]
pub struct Children {
    pub certificates: pki::Report,
    pub exposure: Exposure,
    pub etcd: etcd::Report,
    /// What kept NATS from getting its token, or etcd from losing a child that it no longer needs.
    pub storage_error: Option<Error>,
    pub control_plane: control_plane::Report,
    pub kubeconfig: Option<Error>,
    pub network_policies: Option<Error>,
    pub keys: keys::Report,
    pub upkeep: Upkeep,
    /// `StorageHealthy`, where there is something to say.
    pub storage: Option<Condition>,
}

impl Children {
    /// Root causes first.
    pub fn obstacles(&self) -> impl Iterator<Item = &Error> {
        let errors = self.certificates.error.iter().chain(&self.exposure.error).chain(&self.etcd.errors);
        let errors = errors.chain(&self.storage_error).chain(&self.control_plane.errors);
        errors.chain(&self.network_policies).chain(&self.keys.error).chain(&self.upkeep.errors)
    }

    /// `may_write` says that no write was passed over.
    pub fn rollout(&self, seen: &Observed, may_write: bool) -> Rollout {
        let follows_keys = may_write && self.certificates.error.is_none();
        let is_applied = self.control_plane.hosted.is_some() && self.kubeconfig.is_none();
        Rollout {
            control_plane: follows_keys && is_applied && seen.control_plane.is_rolled_out(),
            is_allowed: follows_keys,
            etcd: follows_keys && self.etcd.errors.is_empty() && seen.etcd.is_rolled_out(),
        }
    }
}

impl Findings {
    /// `StorageHealthy`, if etcd is unwell or in the middle of a change.
    pub fn unsettled_storage(&self) -> Option<&Condition> {
        self.children.storage.as_ref().filter(|storage| {
            storage.status == ConditionStatus::False
                && ![EPHEMERAL_STORAGE, REPLICATED_NATS].contains(&&*storage.reason)
        })
    }

    /// `StorageHealthy`, while a restore decides which pods run.
    pub fn restoring(&self) -> Option<&Condition> {
        self.children.storage.as_ref().filter(|storage| storage.reason == RESTORING)
    }

    /// Whatever keeps the pods from following the spec, root causes first.
    pub fn obstacles(&self) -> impl Iterator<Item = &Error> {
        let of_spec = self.spec.refusal.iter().chain(&self.spec.unexamined);
        of_spec.chain(self.children.obstacles()).chain(&self.protection)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.deletion.iter().chain(&self.restore).chain(self.obstacles()).chain(&self.children.kubeconfig)
    }

    /// The parts of the spec that have no effect, each as a sentence.
    pub fn ignored(&self) -> Vec<String> {
        [&self.spec.ignored[..], &self.children.certificates.ignored, &self.children.upkeep.ignored].concat()
    }
}

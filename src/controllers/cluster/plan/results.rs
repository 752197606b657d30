//! What the phases have to tell status, and each other.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::rewrite::Rewrite;
use crate::controllers::cluster::resources::hosted::HostedSpec;
use crate::crd::cluster::BackupStatus;
use crate::crd::{Condition, ConditionStatus};
use crate::runtime::{Event, sooner};

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct PhaseResults {
    /// Why the spec cannot be acted on.
    pub refusal: Option<Error>,
    /// Why no phase was even tried.
    pub unexamined: Option<Error>,
    pub certificates: Option<Error>,
    pub exposure: Option<Error>,
    /// What stopped etcd's children, the control plane's or their claims from being written.
    pub children: Vec<Error>,
    pub kubeconfig: Option<Error>,
    /// What a restore waits for.
    pub restore: Option<Error>,
    /// Whether that keeps the Cluster from running as its spec says.
    pub is_restoring: bool,
    pub backup_error: Option<Error>,
    pub backup: Option<BackupReport>,
    /// The fingerprint of the last ClusterRestore that was carried out.
    pub last_restore: Option<String>,
    /// What a Cluster that is being deleted waits for.
    pub deletion: Option<Error>,

    /// The host name or IP address at which the API server is reached.
    pub address: Option<String>,
    /// Whether the pods have yet to be given it.
    pub is_new_address: bool,
    pub has_ingress: bool,
    /// The Secret or ConfigMap with the keys of the encryption at rest.
    pub encryption_keys: Option<String>,
    /// The cluster IPs of the Service behind it.
    pub service_ips: Vec<String>,
    /// Parts of the spec that have no effect.
    pub ignored: Vec<String>,
    pub certificates_expire_at: Option<Timestamp>,
    /// Says that a certificate which Trefoil does not renew is about to expire.
    pub expiry_notice: Option<String>,
    /// Says that the load balancer behind a given external address is not there yet, or that a Gateway refuses a route.
    pub exposure_notice: Option<String>,
    /// The StatefulSets whose pods lack a change to the defaults.
    pub awaiting_defaults: Vec<String>,
    /// Whether etcd's pod template stays as k0smotron or an older Trefoil wrote it.
    pub etcd_lacks_fixes: bool,
    /// `StorageHealthy`, where there is something to say.
    pub storage: Option<Condition>,

    pub hosted: HostedSpec,
    pub rewrite: Option<Rewrite>,

    pub requeue_after: Option<Duration>,
    pub events: Vec<Event>,
}

#[derive(Clone, Default)]
pub struct BackupReport {
    pub conditions: Vec<Condition>,
    pub fields: BackupStatus,
    /// Whether the store has yet to say that it holds no earlier data of this Cluster's.
    pub awaits_listing: bool,
}

/// One of the fields above that hold an error.
#[derive(Clone, Copy)]
pub enum Slot {
    Cluster,
    Certificates,
    Exposure,
    Routes,
    Children,
    Kubeconfig,
    Restore,
    Backup,
}

/// Warnings about how the user chose to keep the data, which no wait will clear.
pub const EPHEMERAL_STORAGE: &str = "EphemeralStorage";
pub const REPLICATED_NATS: &str = "ReplicatedNATS";

impl PhaseResults {
    /// For a Cluster whose spec could not be turned into a config.
    pub fn unexamined(error: Error) -> Self {
        let refusal = (!matches!(error, Error::Failed(_))).then(|| error.clone());
        Self { refusal, unexamined: Some(error), ..Self::default() }
    }

    pub fn note(&mut self, slot: Slot, error: Error) {
        match slot {
            Slot::Cluster => *self = Self::unexamined(error),
            Slot::Certificates => self.certificates = Some(error),
            Slot::Exposure => self.exposure = Some(error),
            // The pods are still repaired, but never moved to an address that leads nowhere.
            Slot::Routes => {
                self.exposure = Some(error);
                self.address.take_if(|_| self.is_new_address);
            }
            Slot::Children => self.children.push(error),
            Slot::Kubeconfig => self.kubeconfig = Some(error),
            Slot::Restore => {
                if error.problem().retried().is_some() {
                    self.requeue_within(Duration::from_secs(1));
                }
                self.restore = Some(error);
            }
            // It is no failure of the reconcile, so no back-off brings it back.
            Slot::Backup => {
                self.requeue_within(Duration::from_secs(if error.problem().is_stale() { 1 } else { 30 }));
                self.backup_error = Some(error);
            }
        }
    }

    /// The refusal, if it is of a feature that Trefoil lacks.
    pub fn unsupported(&self) -> Option<&Error> {
        self.refusal.as_ref().filter(|error| matches!(error, Error::Unsupported(_)))
    }

    pub fn backup_failure(&self) -> Option<&Error> {
        self.backup_error.as_ref().filter(|error| !error.problem().is_stale())
    }

    pub fn etcd_failure(&self) -> Option<&Error> {
        self.children.iter().find(|error| matches!(error, Error::EtcdChangeFailed(_)))
    }

    /// `StorageHealthy`, if etcd is unwell or in the middle of a change.
    pub fn unsettled_storage(&self) -> Option<&Condition> {
        self.storage.as_ref().filter(|storage| {
            storage.status == ConditionStatus::False
                && ![EPHEMERAL_STORAGE, REPLICATED_NATS].contains(&&*storage.reason)
        })
    }

    /// Whatever keeps the pods from following the spec, root causes first.
    pub fn obstacles(&self) -> impl Iterator<Item = &Error> {
        [&self.refusal, &self.unexamined, &self.certificates, &self.exposure]
            .into_iter()
            .flatten()
            .chain(&self.children)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        let restore = self.restore.iter().filter(|_| self.is_restoring);
        self.deletion.iter().chain(restore).chain(self.obstacles()).chain(&self.kubeconfig)
    }

    pub fn requeue_within(&mut self, pause: Duration) {
        self.requeue_after = sooner(self.requeue_after, Some(pause));
    }
}

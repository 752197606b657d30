//! What the caches show of a Cluster and its children. Whatever takes a request is observed by the feature that needs it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;

use super::workload::Workload;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component, ETCD_VOLUME};
use crate::crd::cluster::{CertificateType, FleetDefaults, ServiceType};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::hosted::names::Names;
use crate::hosted::record::Record;
use crate::hosted::rotation::RotationRecord;
use crate::k8s::typed::{Claim, Service};
use crate::k8s::{Object, StringMap};

#[derive(Default)]
pub struct Observed {
    pub cluster: Arc<Object>,
    pub owner: OwnerReference,
    pub now: Timestamp,
    pub is_paused: bool,
    pub job_image: String,
    pub operator_namespace: String,
    pub defaults: Arc<FleetDefaults>,
    pub children: Vec<(ChildId, Arc<Object>)>,
    pub control_plane: Workload,
    pub etcd: Workload,
    /// The Secret that has the kubeconfig's name, whoever owns it.
    pub kubeconfig: Option<Arc<Object>>,
    pub generated_authorities: Vec<Arc<Object>>,
    /// The leaves of an ingress and of monitoring, whether or not the spec still has those features.
    pub feature_leaves: Vec<Arc<Object>>,
    pub restore_secrets: RestoreSecrets,
    /// The Secret that has the name of a rotation's, whoever wrote it.
    pub rotation_secret: Option<Arc<Object>>,
    /// The KeyRotations that name the Cluster. `None` while they cannot be listed.
    pub rotations: Option<Vec<Arc<Object>>>,
}

/// The Secrets that exist only for a restore.
#[derive(Default)]
pub struct RestoreSecrets {
    /// Holds the record until a claim does, and the identity that opens what a Job hands over.
    pub handover: Option<Arc<Object>>,
    /// The Cluster's own keys, while it has the backup's in their place.
    pub earlier_keys: Option<Arc<Object>>,
    /// The EncryptionConfiguration that a backup needs, for a person to take over.
    pub encryption: Option<Arc<Object>>,
}

impl Observed {
    pub fn child(&self, kind: ChildKind, name: &str) -> Option<&Arc<Object>> {
        self.children.iter().find(|(id, _)| id.kind == kind && id.name == name).map(|(_, live)| live)
    }

    pub fn service(&self, service_type: ServiceType) -> Option<Service> {
        Some(self.child(ChildKind::Service, &Names::of(&self.cluster).service(service_type))?.clone().into())
    }

    /// The ConfigMap with k0s's configuration. Its annotations record what the pods were last given.
    pub fn config_map(&self) -> Option<&Object> {
        Some(self.child(ChildKind::ConfigMap, &Names::of(&self.cluster).config())?)
    }

    /// Whether etcd's StatefulSet is to have no pods.
    pub fn is_etcd_scaled_to_zero(&self) -> bool {
        self.etcd.set.as_ref().is_some_and(|set| set.replicas() == 0)
    }

    /// The Secret of an authority that Trefoil has generated or adopted.
    pub fn generated(&self, purpose: CertificateType) -> Option<&Object> {
        let name = Names::of(&self.cluster).generated_secret(purpose);
        self.generated_authorities.iter().map(|secret| &**secret).find(|secret| secret.name() == name)
    }

    /// The record of this Cluster's rotation, if there is one.
    pub fn rotation(&self) -> Option<RotationRecord> {
        RotationRecord::of(self.rotation_secret.as_ref()?)
            .filter(|record| record.cluster == self.cluster.uid())
    }

    /// The KeyRotation that has this UID.
    pub fn rotation_request(&self, id: &str) -> Option<&Object> {
        self.rotations.iter().flatten().map(|request| &**request).find(|request| request.uid() == id)
    }

    /// Whether a restore has to wait for a rotation. A person lets it go first by pausing the KeyRotation.
    pub fn is_rotating(&self) -> bool {
        let record = self.rotation().filter(|record| record.phase.overlaps());
        let request = record.and_then(|record| self.rotation_request(&record.order.id));
        request.is_some_and(|request| request.annotation(PAUSED_ANNOTATION) != Some("true"))
    }

    /// The claims of etcd's members, leaving out those that are being deleted.
    pub fn etcd_claims(&self) -> Vec<&Claim> {
        self.etcd.claims_of(ETCD_VOLUME)
    }

    /// The claims of both StatefulSets.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.etcd.claims.iter().chain(&self.control_plane.claims)
    }

    /// The selector that the pods of a component have, or else the one for new pods.
    pub fn selector(&self, component: Component) -> StringMap {
        let names = Names::of(&self.cluster);
        let present = if component == Component::Etcd {
            // The Service remembers it while the StatefulSet is being replaced.
            let of_service = || {
                Service::from(self.child(ChildKind::Service, &names.etcd_service())?.clone()).spec.selector
            };
            self.etcd.selector().or_else(of_service)
        } else {
            self.control_plane.selector()
        };
        present.unwrap_or_else(|| component.selector(&names))
    }
}

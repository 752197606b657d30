//! Objects of built-in kinds, read into k8s-openapi's types for as long as a reconcile needs them.

use std::ops::Deref;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{StatefulSetSpec, StatefulSetStatus};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaimSpec, PersistentVolumeClaimStatus, PodSpec, PodStatus, ServiceSpec, ServiceStatus,
};
use serde::de::DeserializeOwned;

use super::object::Object;

pub type Claim = Typed<PersistentVolumeClaimSpec, PersistentVolumeClaimStatus>;
pub type Pod = Typed<PodSpec, PodStatus>;
pub type Service = Typed<ServiceSpec, ServiceStatus>;
pub type StatefulSet = Typed<StatefulSetSpec, StatefulSetStatus>;

pub struct Typed<Spec, Status> {
    object: Arc<Object>,
    pub spec: Box<Spec>,
    pub status: Box<Status>,
}

impl<Spec: Default + DeserializeOwned, Status: Default + DeserializeOwned> From<Arc<Object>>
    for Typed<Spec, Status>
{
    fn from(object: Arc<Object>) -> Self {
        // The API server validates built-in kinds, so both parse.
        let (spec, status) =
            (object.parse("spec").unwrap_or_default(), object.parse("status").unwrap_or_default());
        Self { object, spec, status }
    }
}

impl<Spec, Status> Deref for Typed<Spec, Status> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Claim {
    pub fn is_bound(&self) -> bool {
        self.status.phase.as_deref() == Some("Bound")
    }
}

/// The size that a claim or a claim template asks for.
pub fn requested_size(claim: &PersistentVolumeClaimSpec) -> Option<&str> {
    Some(&claim.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}

impl Service {
    pub fn cluster_ips(&self) -> &[String] {
        self.spec.cluster_ips.as_deref().unwrap_or_default()
    }

    pub fn load_balancer_addresses(&self) -> Vec<&str> {
        let entries = self.status.load_balancer.iter().flat_map(|balancer| balancer.ingress.iter().flatten());
        let addresses = entries.flat_map(|entry| [entry.ip.as_deref(), entry.hostname.as_deref()]).flatten();
        addresses.filter(|address| !address.is_empty()).collect()
    }
}

//! What is running, as far as status needs to know.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::controllers::cluster::config::children::K0S_CONTAINER;
use crate::controllers::cluster::config::version::{Release, tag_of};
use crate::controllers::cluster::control_plane::resources::lacks_fixes;
use crate::controllers::cluster::control_plane::sidecars;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::host::{Observed, Workload, pods};
use crate::controllers::cluster::pki::Trust;
use crate::controllers::cluster::pki::kubeconfig::check_own;
use crate::controllers::cluster::tenant::ProbeResult;
use crate::crd::cluster::CertificateType;
use crate::crd::cluster::{RunningVersion, ServiceType};
use crate::crd::keys::START_INPUTS_ANNOTATION;
use crate::hosted::kubeconfig::Kubeconfig;
use crate::hosted::x509::Validity;
use crate::hosted::x509::key_ids;
use crate::k8s::typed::Pod;
use crate::k8s::{StringMap, pod};
use crate::runtime::Problem;

#[derive(Clone, Default)]
pub struct Running {
    /// `None` without a control-plane StatefulSet.
    pub replicas: Option<Replicas>,
    pub selector: Option<StringMap>,
    pub version: Option<String>,
    pub versions: Vec<RunningVersion>,
    /// Whether a Service stands in front of the pods.
    pub is_served: bool,
    pub kubeconfig: Option<KubeconfigSummary>,
    pub service_account_key_id: Option<String>,
    /// `None` while the API server is not being probed, or has yet to answer the first probe.
    pub probe: Option<ProbeResult>,
    /// When a control-plane pod last became ready.
    pub ready_since: Option<Timestamp>,
    /// Since when k0s has been running in a pod that is neither ready nor stopping.
    pub unready_since: Option<Timestamp>,
    /// Whether the pod template is k0smotron's or an older Trefoil's.
    pub lacks_fixes: bool,
    /// Whether a restart may empty the cluster.
    pub is_ephemeral: bool,
    /// Why a control-plane pod is missing or unready.
    pub pod_problem: Option<Problem>,
    /// What Kubernetes knows to be wrong with an etcd pod.
    pub etcd_problem: Option<Problem>,
}

impl Running {
    /// Leaves out the probe's result and the pods' problems, which take requests.
    pub fn of(seen: &Observed, data: &Data) -> Self {
        let control_plane = &seen.control_plane;
        let image = control_plane.set.as_ref().and_then(|set| set.container(K0S_CONTAINER)?.image.as_deref());
        // A load balancer serves once it has an address.
        let serves = |service_type| {
            let service = seen.service(service_type);
            service.is_some_and(|service| {
                service_type != ServiceType::LoadBalancer || !service.load_balancer_addresses().is_empty()
            })
        };
        Self {
            replicas: Replicas::of(control_plane),
            selector: control_plane.selector(),
            version: image.and_then(tag_of).map(str::to_owned),
            versions: versions(&control_plane.pods),
            is_served: [ServiceType::ClusterIP, ServiceType::NodePort, ServiceType::LoadBalancer]
                .into_iter()
                .any(serves),
            kubeconfig: check_own(seen).ok().flatten().as_ref().map(KubeconfigSummary::of),
            service_account_key_id: Trust::read(seen)
                .and_then(|trust| Some(trust.signer(CertificateType::Sa)?.to_owned())),
            ready_since: control_plane.pods.iter().filter_map(Pod::ready_since).max(),
            unready_since: control_plane.pods.iter().filter_map(pods::running_unready_since).min(),
            lacks_fixes: lacks_fixes(control_plane),
            is_ephemeral: data.may_be_ephemeral(),
            ..Self::default()
        }
    }
}

/// A version counts once a pod is ready on it. An older one counts until its last pod has gone, since that may come back.
fn versions(pods: &[Pod]) -> Vec<RunningVersion> {
    let version = |pod: &Pod| {
        let tag = tag_of(pod::container(&pod.spec, K0S_CONTAINER)?.image.as_deref()?)?;
        Some((Release::parse(tag), tag.to_owned()))
    };
    let newest = pods.iter().filter(|pod| pod.is_ready()).filter_map(version).max();
    let mut counts = BTreeMap::new();
    for version in pods.iter().filter_map(version).filter(|own| Some(own) <= newest.as_ref()) {
        *counts.entry(version).or_default() += 1;
    }
    counts.into_iter().map(|((_, version), replicas)| RunningVersion { version, replicas }).collect()
}

/// The counts of the control-plane StatefulSet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Replicas {
    pub existing: i32,
    /// Includes those that only a monitoring sidecar keeps unready.
    pub ready: i32,
    pub updated: i32,
    /// Whether the counts are for the StatefulSet's present spec.
    pub are_current: bool,
    /// Whether the StatefulSet has been scaled to 0.
    pub are_stopped: bool,
}

impl Replicas {
    fn of(workload: &Workload) -> Option<Self> {
        let set = workload.set.as_ref()?;
        let mut updated = set.status.updated_replicas.unwrap_or(0);
        if !set.is_observed() {
            // Straight after an edit, the StatefulSet still counts the pods of the former template.
            let wanted = set.template_annotation(START_INPUTS_ANNOTATION);
            let matching =
                workload.pods.iter().filter(|pod| pod.annotation(START_INPUTS_ANNOTATION) == wanted);
            updated = updated.min(matching.count().try_into().unwrap_or_default());
        }
        let (existing, ready) = (set.status.replicas, set.status.ready_replicas.unwrap_or(0));
        let serving =
            workload.pods.iter().filter(|pod| sidecars::is_unready_only_for_monitoring(pod)).count();
        let ready = (ready + i32::try_from(serving).unwrap_or_default()).min(existing.max(ready));
        Some(Self {
            existing,
            ready,
            updated,
            are_current: set.is_observed(),
            are_stopped: set.replicas() == 0,
        })
    }
}

#[derive(Clone)]
pub struct KubeconfigSummary {
    pub server: String,
    pub hash: String,
    pub ca_key_ids: Vec<String>,
    pub expires_at: Option<Timestamp>,
}

impl KubeconfigSummary {
    pub fn of(kubeconfig: &Kubeconfig) -> Self {
        let expires_at = Validity::of(&kubeconfig.client.certificate).map(|validity| validity.until);
        Self {
            server: kubeconfig.server.clone(),
            hash: kubeconfig.hash(),
            ca_key_ids: key_ids(&kubeconfig.authority),
            expires_at,
        }
    }
}

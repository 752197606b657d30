//! What is running, as far as status needs to know.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::control_plane::child::Labels;
use crate::control_plane::family::{Workload, container};
use crate::control_plane::hosted::Verdict;
use crate::control_plane::k0s::{CONTAINER, START_INPUTS_ANNOTATION};
use crate::control_plane::pki::kubeconfig::Kubeconfig;
use crate::control_plane::pki::x509::Validity;
use crate::control_plane::problem::Problem;
use crate::control_plane::version::tag_of;

#[derive(Clone, Default)]
pub struct Observed {
    /// `None` without a control-plane StatefulSet.
    pub replicas: Option<Replicas>,
    pub selector: Option<Labels>,
    pub version: Option<String>,
    /// Whether a Service stands in front of the pods.
    pub is_served: bool,
    pub kubeconfig: Option<KubeconfigFacts>,
    /// `None` while the API server is not being probed, or has yet to answer the first probe.
    pub verdict: Option<Verdict>,
    /// When a control-plane pod last became ready.
    pub ready_since: Option<Timestamp>,
    /// Whether the pod template is k0smotron's or an older Trefoil's.
    pub lacks_fixes: bool,
    /// Why a control-plane pod is missing or unready.
    pub pod_trouble: Option<Problem>,
    /// What Kubernetes knows to be wrong with an etcd pod.
    pub etcd_trouble: Option<Problem>,
}

/// The counts of the control-plane StatefulSet.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Replicas {
    #[serde(rename = "replicas")]
    pub existing: i32,
    #[serde(rename = "readyReplicas")]
    pub ready: i32,
    #[serde(rename = "updatedReplicas")]
    pub updated: i32,
    /// Whether the counts are for the StatefulSet's present spec.
    #[serde(skip)]
    pub are_current: bool,
}

impl Replicas {
    pub fn of(workload: &Workload) -> Option<Self> {
        let set = workload.set.as_ref()?;
        let mut replicas: Self = set.parse("status").unwrap_or_default();
        replicas.are_current = set.field("status")["observedGeneration"] == set.generation();
        if !replicas.are_current {
            // Straight after an edit, the StatefulSet still counts the pods of the former template.
            let wanted =
                workload.spec["template"]["metadata"]["annotations"][START_INPUTS_ANNOTATION].as_str();
            let matching =
                workload.pods.iter().filter(|pod| pod.annotation(START_INPUTS_ANNOTATION) == wanted);
            replicas.updated = replicas.updated.min(matching.count().try_into().unwrap_or_default());
        }
        Some(replicas)
    }
}

#[derive(Clone)]
pub struct KubeconfigFacts {
    pub server: String,
    pub expires_at: Option<Timestamp>,
}

impl KubeconfigFacts {
    pub fn of(kubeconfig: &Kubeconfig) -> Self {
        let expires_at = Validity::of(&kubeconfig.client.certificate).map(|validity| validity.until);
        Self { server: kubeconfig.server.clone(), expires_at }
    }
}

/// The k0s version that the StatefulSet is set to run.
pub fn version(workload: &Workload) -> Option<String> {
    tag_of(container(&workload.spec["template"]["spec"], CONTAINER)["image"].as_str()?).map(str::to_owned)
}

//! The parts that several of a Cluster's children have in common.

use k8s_openapi::api::core::v1::{
    Affinity, EmptyDirVolumeSource, PersistentVolumeClaim, PersistentVolumeClaimSpec, PodAffinityTerm,
    PodAntiAffinity, ProjectedVolumeSource, ServicePort, ServiceSpec, Volume, VolumeProjection,
    VolumeResourceRequirements, WeightedPodAffinityTerm,
};
use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::ObjectMeta;

use crate::k8s::StringMap;
use crate::k8s::build::{amounts, default, matching, strings};

/// Prefers to keep the pods matching `labels` in different zones, then on different nodes.
pub fn spread_apart(labels: &StringMap) -> Affinity {
    let terms =
        [(100, "topology.kubernetes.io/zone"), (50, "kubernetes.io/hostname")].map(|(weight, key)| {
            let pod_affinity_term = PodAffinityTerm {
                topology_key: key.into(),
                label_selector: Some(matching(labels)),
                ..default()
            };
            WeightedPodAffinityTerm { weight, pod_affinity_term }
        });
    let apart = PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(terms.into()),
        ..default()
    };
    Affinity { pod_anti_affinity: Some(apart), ..default() }
}

/// Lets one pod be evicted at a time. So may a lone one, which would otherwise block every drain.
pub fn one_at_a_time(selector: &StringMap) -> PodDisruptionBudgetSpec {
    PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        selector: Some(matching(selector)),
        ..default()
    }
}

/// A Service that gives each pod a name, also before it is ready.
pub fn headless(selector: &StringMap, ports: Vec<ServicePort>) -> ServiceSpec {
    ServiceSpec {
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        selector: Some(selector.clone()),
        ports: Some(ports),
        ..default()
    }
}

pub fn claim_template(name: &str, size: &str, class: Option<String>) -> PersistentVolumeClaim {
    let requests = Some(amounts(&[("storage", size)]));
    let spec = Some(PersistentVolumeClaimSpec {
        access_modes: Some(strings(&["ReadWriteOnce"])),
        resources: Some(VolumeResourceRequirements { requests, limits: None }),
        storage_class_name: class,
        ..default()
    });
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(name.into()), ..default() },
        spec,
        status: None,
    }
}

pub fn projected(name: &str, sources: Vec<VolumeProjection>) -> Volume {
    let projected = Some(ProjectedVolumeSource { sources: Some(sources), default_mode: None });
    Volume { name: name.into(), projected, ..default() }
}

/// Room on the node's disk. A pod that writes more than `size` is evicted.
pub fn scratch(name: &str, size: &str) -> Volume {
    let empty_dir = Some(EmptyDirVolumeSource { size_limit: Some(Quantity(size.into())), medium: None });
    Volume { name: name.into(), empty_dir, ..default() }
}

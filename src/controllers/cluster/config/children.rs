//! The children that a Cluster can have, apart from Secrets, and the labels that mark them.

use kube::core::ApiResource;

use crate::crd::cluster::ServiceType;
use crate::hosted::names::Names;
use crate::k8s::{StringMap, builtin};

/// Matches every child, pod and claim of every Cluster. It leaves the values of `app` and `cluster` open,
/// because k0smotron lets a Cluster's own labels replace them.
pub const WATCH_SELECTOR: &str = "app,cluster,component in (cluster,etcd)";

/// The container that runs k0s in a control-plane pod.
pub const K0S_CONTAINER: &str = "controller";
/// The claim template of etcd's StatefulSet.
pub const ETCD_VOLUME: &str = "etcd-data";

pub fn etcd_pod(names: &Names, ordinal: usize) -> String {
    format!("{}-{ordinal}", names.etcd())
}

pub fn etcd_claim(names: &Names, ordinal: usize) -> String {
    format!("{ETCD_VOLUME}-{}", etcd_pod(names, ordinal))
}

/// The kinds of children, apart from Secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChildKind {
    Service,
    ConfigMap,
    StatefulSet,
    PodDisruptionBudget,
    CronJob,
    Job,
    Ingress,
    TlsRoute,
    NetworkPolicy,
}

impl ChildKind {
    /// Those that are watched from the start.
    pub const USUAL: [Self; 6] = [
        Self::Service,
        Self::ConfigMap,
        Self::StatefulSet,
        Self::PodDisruptionBudget,
        Self::CronJob,
        Self::NetworkPolicy,
    ];

    pub fn resource(self) -> &'static ApiResource {
        match self {
            Self::Service => &builtin::SERVICE,
            Self::ConfigMap => &builtin::CONFIG_MAP,
            Self::StatefulSet => &builtin::STATEFUL_SET,
            Self::PodDisruptionBudget => &builtin::DISRUPTION_BUDGET,
            Self::CronJob => &builtin::CRON_JOB,
            Self::Job => &builtin::JOB,
            Self::Ingress => &builtin::INGRESS,
            Self::NetworkPolicy => &builtin::NETWORK_POLICY,
            Self::TlsRoute => &builtin::TLS_ROUTES[0],
        }
    }

    pub fn name(self) -> &'static str {
        &self.resource().kind
    }

    /// The top-level field that holds what the child is for.
    pub fn body_field(self) -> &'static str {
        if self == Self::ConfigMap { "data" } else { "spec" }
    }
}

/// The part of a Cluster that a child belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    ControlPlane,
    Config,
    Entrypoint,
    Telemetry,
    Kubeconfig,
    Etcd,
    /// The Jobs of backups and restores.
    Backup,
    Ingress,
    Monitoring,
    Nats,
    Audit,
}

impl Component {
    /// The value of the label by which `patches` select a child.
    pub fn name(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::Config => "cluster-config",
            Self::Entrypoint => "entrypoint",
            Self::Telemetry => "telemetry",
            Self::Kubeconfig => "kubeconfig",
            Self::Etcd => "etcd",
            Self::Backup => "backup",
            Self::Ingress => "ingress",
            Self::Monitoring => "monitoring",
            Self::Nats => "nats",
            Self::Audit => "audit",
        }
    }

    /// The value of the label `component`, which tells etcd from all the rest.
    pub fn group(self) -> &'static str {
        if matches!(self, Self::Etcd | Self::Backup) { "etcd" } else { "cluster" }
    }

    /// The labels that mark an object as this part of this Cluster. No user label replaces them.
    pub fn identity(self, names: &Names) -> StringMap {
        [("app", "k0smotron"), ("cluster", &names.cluster), ("component", self.group())]
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }

    /// The pod selector of a new StatefulSet. An existing one keeps its own, which cannot be changed.
    pub fn selector(self, names: &Names) -> StringMap {
        let mut selector = self.identity(names);
        if self == Self::ControlPlane {
            selector.insert("cluster.x-k8s.io/control-plane".into(), "true".into());
        }
        selector
    }
}

/// Identifies one child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChildId {
    pub kind: ChildKind,
    pub component: Component,
    pub name: String,
}

type Namer = fn(&Names) -> String;

/// Every child that any spec can ask for. A new one is added here, and is then found and patched.
pub const CHILDREN: [(ChildKind, Component, Namer); 26] = [
    (ChildKind::Service, Component::ControlPlane, |names| names.service(ServiceType::ClusterIP)),
    (ChildKind::Service, Component::ControlPlane, |names| names.service(ServiceType::NodePort)),
    (ChildKind::Service, Component::ControlPlane, |names| names.service(ServiceType::LoadBalancer)),
    (ChildKind::ConfigMap, Component::Config, Names::config),
    (ChildKind::ConfigMap, Component::Config, Names::dropped_keys),
    (ChildKind::ConfigMap, Component::Config, Names::trusted_keys),
    (ChildKind::ConfigMap, Component::Entrypoint, Names::entrypoint),
    (ChildKind::ConfigMap, Component::Telemetry, Names::telemetry),
    (ChildKind::ConfigMap, Component::ControlPlane, Names::endpoint),
    (ChildKind::StatefulSet, Component::ControlPlane, Names::control_plane),
    (ChildKind::PodDisruptionBudget, Component::ControlPlane, Names::control_plane),
    (ChildKind::Service, Component::Etcd, Names::etcd_service),
    (ChildKind::ConfigMap, Component::Etcd, Names::etcd),
    (ChildKind::StatefulSet, Component::Etcd, Names::etcd),
    (ChildKind::PodDisruptionBudget, Component::Etcd, Names::etcd),
    (ChildKind::CronJob, Component::Etcd, Names::defrag),
    (ChildKind::Ingress, Component::Ingress, Names::ingress),
    (ChildKind::TlsRoute, Component::Ingress, Names::api_route),
    (ChildKind::TlsRoute, Component::Ingress, Names::konnectivity_route),
    (ChildKind::ConfigMap, Component::Ingress, Names::ingress_stack),
    (ChildKind::ConfigMap, Component::Ingress, Names::ingress_agents),
    (ChildKind::ConfigMap, Component::Monitoring, Names::monitoring),
    (ChildKind::Service, Component::Nats, Names::nats_service),
    (ChildKind::ConfigMap, Component::Audit, Names::audit),
    (ChildKind::NetworkPolicy, Component::ControlPlane, Names::control_plane),
    (ChildKind::NetworkPolicy, Component::Etcd, Names::etcd),
];

//! The kinds that every Kubernetes serves.

use std::sync::LazyLock;

use k8s_openapi::api::{
    apps, autoscaling, batch, coordination, core, discovery, events, networking, policy, rbac,
};
use kube::core::{ApiResource, GroupVersionKind};

type Kind = LazyLock<ApiResource>;

const fn of<K: kube::Resource<DynamicType = ()>>() -> Kind {
    LazyLock::new(|| ApiResource::erase::<K>(&()))
}

pub static AUTOSCALER: Kind = of::<autoscaling::v2::HorizontalPodAutoscaler>();
pub static CLAIM: Kind = of::<core::v1::PersistentVolumeClaim>();
pub static CLUSTER_ROLE: Kind = of::<rbac::v1::ClusterRole>();
pub static CLUSTER_ROLE_BINDING: Kind = of::<rbac::v1::ClusterRoleBinding>();
pub static CONFIG_MAP: Kind = of::<core::v1::ConfigMap>();
pub static CONTROLLER_REVISION: Kind = of::<apps::v1::ControllerRevision>();
pub static CRON_JOB: Kind = of::<batch::v1::CronJob>();
pub static DAEMON_SET: Kind = of::<apps::v1::DaemonSet>();
pub static DEPLOYMENT: Kind = of::<apps::v1::Deployment>();
pub static DISRUPTION_BUDGET: Kind = of::<policy::v1::PodDisruptionBudget>();
pub static ENDPOINTS: Kind = of::<core::v1::Endpoints>();
pub static ENDPOINT_SLICE: Kind = of::<discovery::v1::EndpointSlice>();
pub static EVENT: Kind = of::<events::v1::Event>();
pub static INGRESS: Kind = of::<networking::v1::Ingress>();
pub static JOB: Kind = of::<batch::v1::Job>();
pub static LEASE: Kind = of::<coordination::v1::Lease>();
pub static NAMESPACE: Kind = of::<core::v1::Namespace>();
pub static NETWORK_POLICY: Kind = of::<networking::v1::NetworkPolicy>();
pub static NODE: Kind = of::<core::v1::Node>();
pub static POD: Kind = of::<core::v1::Pod>();
pub static ROLE_BINDING: Kind = of::<rbac::v1::RoleBinding>();
pub static SECRET: Kind = of::<core::v1::Secret>();
pub static SERVICE: Kind = of::<core::v1::Service>();
pub static SERVICE_ACCOUNT: Kind = of::<core::v1::ServiceAccount>();
pub static STATEFUL_SET: Kind = of::<apps::v1::StatefulSet>();

/// The Gateway API's, in each version that a server may have, newest first.
pub static TLS_ROUTES: LazyLock<[ApiResource; 3]> = LazyLock::new(|| {
    ["v1", "v1alpha3", "v1alpha2"]
        .map(|version| resource("gateway.networking.k8s.io", version, "TLSRoute", "tlsroutes"))
});

/// A kind for which there is no Rust type.
pub fn resource(group: &str, version: &str, kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}

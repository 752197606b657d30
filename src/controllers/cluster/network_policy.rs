//! The NetworkPolicies that close a Cluster's ports to other pods. They limit no egress.

use k8s_openapi::api::networking::v1::{
    NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::config::Config;
use super::config::children::{ChildKind, Component};
use super::error::Error;
use super::etcd::resources::{CLIENT_PORT, PEER_PORT};
use super::host::{Action, Child, Observed, Plan};
use crate::k8s::StringMap;
use crate::k8s::build::{default, matching};

pub fn plan(config: &Config, seen: &Observed) -> Result<Plan, Error> {
    let wanted = children(config, seen);
    let prune = |component| Action::prune(seen, ChildKind::NetworkPolicy, component, &wanted);
    let unwanted = [Component::ControlPlane, Component::Etcd].map(prune);
    let writes: Result<Vec<_>, _> =
        wanted.into_iter().map(|child| child.patched(config).map(Action::Apply)).collect();
    Ok(Plan::required(writes?.into_iter().chain(unwanted.into_iter().flatten())))
}

pub fn children(config: &Config, seen: &Observed) -> Vec<Child> {
    if !config.has_network_policies {
        return Vec::new();
    }
    let (names, selectors) =
        (&config.names, [Component::ControlPlane, Component::Etcd].map(|it| seen.selector(it)));
    let [control_plane, members] = selectors.each_ref().map(pods);
    let mut of_jobs = Component::Etcd.identity(names);
    let jobs = ["etcd-backup", "etcd-defrag"].map(|component| {
        of_jobs.insert("component".into(), component.into());
        pods(&of_jobs)
    });
    let trefoil = NetworkPolicyPeer {
        namespace_selector: Some(matching(&label("kubernetes.io/metadata.name", &seen.operator_namespace))),
        ..pods(&label("app.kubernetes.io/name", "trefoil"))
    };
    let policy = |component, name, selector: &StringMap, ingress: [_; 2]| {
        let spec = NetworkPolicySpec {
            pod_selector: Some(matching(selector)),
            policy_types: Some(vec!["Ingress".into()]),
            ingress: Some(ingress.into()),
            egress: None,
        };
        Child::new(config, ChildKind::NetworkPolicy, component, name, &spec, json!(spec))
    };
    let open = rule(&[config.service.api_port, config.service.konnectivity_port], Vec::new());
    let closed = rule(&[], vec![control_plane.clone(), trefoil.clone()]);
    let mut all = vec![policy(Component::ControlPlane, names.control_plane(), &selectors[0], [open, closed])];
    if config.etcd().is_some() {
        let clients = [control_plane, members.clone(), trefoil].into_iter().chain(jobs).collect();
        let rules = [rule(&[CLIENT_PORT.into()], clients), rule(&[PEER_PORT.into()], vec![members])];
        all.push(policy(Component::Etcd, names.etcd(), &selectors[1], rules));
    }
    all
}

/// No `ports` stands for all, and so does no `from`.
fn rule(ports: &[i32], from: Vec<NetworkPolicyPeer>) -> NetworkPolicyIngressRule {
    let port = |number: &i32| NetworkPolicyPort {
        port: Some(IntOrString::Int(*number)),
        protocol: Some("TCP".into()),
        end_port: None,
    };
    NetworkPolicyIngressRule {
        ports: (!ports.is_empty()).then(|| ports.iter().map(port).collect()),
        from: (!from.is_empty()).then_some(from),
    }
}

/// In the Cluster's own namespace.
fn pods(labels: &StringMap) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(matching(labels)), ..default() }
}

fn label(key: &str, value: &str) -> StringMap {
    [(key.to_owned(), value.to_owned())].into()
}

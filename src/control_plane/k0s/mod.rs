//! Builds the children that run k0s: its Service, ConfigMaps, StatefulSet and disruption budget.

mod config;
mod inputs;
mod last_error;
mod pod;
pub mod rollout;
#[cfg(test)]
mod script_tests;
mod scripts;
pub mod stacks;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use self::config::CONFIG_KEY;
pub use self::config::{
    DATA_SOURCE_KEY, DATA_SOURCE_PLACEHOLDER, endpoints_port, external_etcd, hosted_config, static_network,
};
pub use self::last_error::last_error;
pub use self::pod::{CONTAINER, MANIFESTS_DIR, START_INPUTS_ANNOTATION, built_in_volumes, mounted_pairs};
use super::child::{Child, ChildKind, Component, Labels, claim_retention};
use super::settings::{DataVolume, Settings};
use crate::crd::cluster::ServiceType;

const PKI_DIR: &str = "/var/lib/k0s/pki";

/// What the control plane is built from besides its settings.
#[derive(Clone, Debug)]
pub struct Surroundings {
    /// The host name or IP address at which the API server is reached.
    pub address: String,
    /// The API Service's cluster IPs.
    pub service_ips: Vec<String>,
    /// A digest of the Secrets that k0s reads at start.
    pub secrets: String,
    /// When the pods were last restarted so that k0s reissues its own certificates.
    pub renewed_at: Option<String>,
}

impl Surroundings {
    /// Enough to try the user's patches on, before the real ones are known.
    pub fn stand_in(settings: &Settings) -> Self {
        let address = settings.external_address.clone().unwrap_or_default();
        Self { address, service_ips: Vec::new(), secrets: String::new(), renewed_at: None }
    }
}

pub fn service(settings: &Settings, selector: &Labels) -> Child {
    let wanted = &settings.service;
    let ports =
        [("api", wanted.api_port), ("konnectivity", wanted.konnectivity_port)].map(|(name, number)| {
            let mut port = json!({"name": name, "protocol": "TCP", "port": number, "targetPort": number});
            if wanted.type_ == ServiceType::NodePort {
                port["nodePort"] = json!(number);
            }
            port
        });
    let mut spec = json!({"type": wanted.type_, "selector": selector, "ports": ports});
    let (class, policy) = (&wanted.load_balancer_class, &wanted.external_traffic_policy);
    for (field, value) in [("loadBalancerClass", class), ("externalTrafficPolicy", policy)] {
        if let Some(value) = value {
            spec[field] = json!(value);
        }
    }
    let inputs = json!([wanted.api_port, wanted.konnectivity_port, class, policy, selector]);
    let name = settings.names.service(wanted.type_);
    let mut child = Child::new(settings, ChildKind::Service, Component::ControlPlane, name, spec, inputs);
    let mut labels = wanted.metadata.labels.clone();
    labels.extend(Component::ControlPlane.identity(&settings.names));
    let extra = json!({"labels": labels, "annotations": wanted.metadata.annotations});
    json_patch::merge(&mut child.object["metadata"], &extra);
    child
}

/// The ConfigMaps, then the StatefulSet that reads them, then its disruption budget if it needs one.
pub fn workload(settings: &Settings, selector: &Labels, surroundings: &Surroundings) -> Vec<Child> {
    let names = &settings.names;
    // The config, the entrypoint and the pods share their inputs, so that they never come from different releases.
    let inputs = inputs::at_start(settings, surroundings);
    let config_map = |component, name, key: &str, text: String, inputs: Value| {
        Child::new(settings, ChildKind::ConfigMap, component, name, json!({key: text}), inputs)
    };
    let config = config::to_yaml(&config::document(settings, surroundings));
    let telemetry = hosted_config_map("k0s-telemetry", &json!({"provider": "k0smotron"}));
    let server = json!({"apiServerHost": surroundings.address, "apiServerPort": settings.service.api_port.to_string()});
    let endpoint = hosted_config_map("control-plane-endpoint", &server);
    let mut children = vec![
        config_map(Component::Config, names.config(), CONFIG_KEY, config, inputs.clone()),
        config_map(
            Component::Entrypoint,
            names.entrypoint(),
            scripts::ENTRYPOINT_FILE,
            scripts::entrypoint(settings),
            inputs.clone(),
        ),
        config_map(Component::Telemetry, names.telemetry(), "configmap.yaml", telemetry, Value::Null),
        config_map(Component::ControlPlane, names.endpoint(), "endpoint.yaml", endpoint, server),
        stateful_set(settings, selector, surroundings, inputs),
    ];
    children.extend((settings.replicas > 1).then(|| disruption_budget(settings, selector)));
    children
}

/// A warning, if the user's own config or entrypoint lets the hosted cluster change etcd's members.
pub fn unguarded_etcd(settings: &Settings, patched: &[Child]) -> Option<String> {
    let holds = |key: &str, text: &str| {
        patched.iter().any(|child| child.object["data"][key].as_str().is_some_and(|it| it.contains(text)))
    };
    let is_guarded = !settings.has_own_config_file()
        && holds(CONFIG_KEY, config::GUARDED_ETCD_CA)
        && holds(scripts::ENTRYPOINT_FILE, "limit_etcd_access");
    (config::manages_external_etcd(settings) && !is_guarded).then(|| {
        format!(
            "with a config file or entrypoint of your own, k0s {} lets the hosted cluster's administrator \
             remove etcd members: use k0s 1.36 or later, or Trefoil's files",
            settings.version
        )
    })
}

fn stateful_set(settings: &Settings, selector: &Labels, surroundings: &Surroundings, inputs: Value) -> Child {
    let mut spec = json!({
        "replicas": settings.replicas,
        "serviceName": "",
        "selector": {"matchLabels": selector},
        "template": pod::template(settings, selector, surroundings, &inputs),
        "persistentVolumeClaimRetentionPolicy": claim_retention(false),
    });
    if let DataVolume::Claim { template, auto_delete, .. } = &settings.data_volume {
        spec["volumeClaimTemplates"] = json!([template]);
        spec["persistentVolumeClaimRetentionPolicy"] = claim_retention(*auto_delete);
    }
    let name = settings.names.control_plane();
    Child::new(settings, ChildKind::StatefulSet, Component::ControlPlane, name, spec, inputs)
}

fn disruption_budget(settings: &Settings, selector: &Labels) -> Child {
    let spec = json!({
        "maxUnavailable": 1,
        "selector": {"matchLabels": selector},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    let name = settings.names.control_plane();
    Child::new(settings, ChildKind::PodDisruptionBudget, Component::ControlPlane, name, spec, json!(selector))
}

/// A manifest from which k0s makes a ConfigMap in the hosted `kube-system`.
fn hosted_config_map(name: &str, data: &Value) -> String {
    let metadata = json!({"name": name, "namespace": "kube-system"});
    config::to_yaml(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
}

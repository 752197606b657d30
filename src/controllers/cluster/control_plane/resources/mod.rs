//! Builds the children that run k0s: its Service, ConfigMaps, StatefulSet and disruption budget.

mod audit;
mod config;
mod flags;
pub mod ingress;
mod inputs;
mod monitoring;
pub mod nats;
mod pod;
#[cfg(test)]
pub mod script_tests;
pub mod scripts;
pub mod stacks;
#[cfg(test)]
mod tests;

use k8s_openapi::api::apps::v1::StatefulSetSpec;
use k8s_openapi::api::core::v1::{ServicePort, ServiceSpec};
use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
use serde_json::{Value, json};

pub use self::config::{endpoints_port, hosted_config, is_name_of_service, static_network};
pub use self::monitoring::SIDECARS;
use crate::controllers::cluster::config::audit::POLICY_FILE;
use crate::controllers::cluster::config::built_in_volumes::{CONFIG_KEY, ENTRYPOINT_FILE};
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::{Config, DataVolume};
use crate::controllers::cluster::host::{Child, Workload, parts};
use crate::crd::cluster::{CertificateType, ServiceType};
use crate::k8s::StringMap;
use crate::k8s::build::{default, matching, service_port};

/// What the control plane is built from besides its config.
#[derive(Clone, Debug, Default)]
pub struct RuntimeInputs {
    /// The host name or IP address at which the API server is reached.
    pub address: String,
    /// The API Service's cluster IPs.
    pub service_ips: Vec<String>,
    /// A digest of the Secrets that k0s reads at start.
    pub secrets: String,
    /// The command by which a pod refuses an EncryptionConfiguration in which another provider writes.
    pub writer_check: Option<String>,
    /// When the pods were last restarted so that k0s reissues its own certificates.
    pub renewed_at: Option<String>,
    /// A digest of the files of `manifests` and `mounts`, once they have been edited.
    pub contents: Option<String>,
    /// The CAs of which every certificate is trusted, and not just the one that k0s signs with.
    pub bundles: Vec<CertificateType>,
    pub audit_policy: Option<Value>,
}

impl RuntimeInputs {
    /// Enough to try the user's patches on, before the real ones are known.
    pub fn stand_in(config: &Config) -> Self {
        let address = config.external_address.clone().unwrap_or_default();
        Self { address, audit_policy: config.audit.as_ref().map(|_| Value::Null), ..default() }
    }
}

pub fn service(config: &Config, selector: &StringMap) -> Child {
    let wanted = &config.service;
    let ports =
        [("api", wanted.api_port), ("konnectivity", wanted.konnectivity_port)].map(|(name, number)| {
            ServicePort {
                protocol: Some("TCP".into()),
                node_port: (wanted.type_ == ServiceType::NodePort).then_some(number),
                ..service_port(name, number)
            }
        });
    let (class, policy) = (&wanted.load_balancer_class, &wanted.external_traffic_policy);
    let spec = ServiceSpec {
        type_: json!(wanted.type_).as_str().map(str::to_owned),
        selector: Some(selector.clone()),
        ports: Some(ports.into()),
        load_balancer_class: class.clone(),
        external_traffic_policy: policy.clone(),
        ..default()
    };
    let inputs = json!([wanted.api_port, wanted.konnectivity_port, class, policy, selector]);
    let name = config.names.service(wanted.type_);
    let mut child = Child::new(config, ChildKind::Service, Component::ControlPlane, name, spec, inputs);
    let mut labels = wanted.metadata.labels.clone();
    labels.extend(Component::ControlPlane.identity(&config.names));
    let extra = json!({"labels": labels, "annotations": wanted.metadata.annotations});
    json_patch::merge(&mut child.object["metadata"], &extra);
    child
}

/// Whether the pods lack fixes that only a rollout brings.
pub fn lacks_fixes(live: &Workload) -> bool {
    live.set.is_some() && live.template_revision() < pod::TEMPLATE_REVISION
}

/// What the pods need, then their StatefulSet, then its disruption budget if it needs one.
pub fn workload(config: &Config, selector: &StringMap, runtime: &RuntimeInputs) -> Vec<Child> {
    let names = &config.names;
    // The config, the entrypoint and the pods share their inputs, so that they never come from different releases.
    let inputs = inputs::at_start(config, runtime);
    let config_map = |component, name, key: &str, text: String, inputs: Value| {
        Child::new(config, ChildKind::ConfigMap, component, name, json!({key: text}), inputs)
    };
    let k0s_yaml = config::to_yaml(&config::document(config, runtime));
    let telemetry = hosted_config_map("k0s-telemetry", &json!({"provider": "k0smotron"}));
    let server =
        json!({"apiServerHost": runtime.address, "apiServerPort": config.endpoint_port().to_string()});
    let endpoint = hosted_config_map("control-plane-endpoint", &server);
    let mut children = vec![
        config_map(Component::Config, names.config(), CONFIG_KEY, k0s_yaml, inputs.clone()),
        config_map(
            Component::Entrypoint,
            names.entrypoint(),
            ENTRYPOINT_FILE,
            scripts::entrypoint(config, runtime),
            inputs.clone(),
        ),
        config_map(Component::Telemetry, names.telemetry(), "configmap.yaml", telemetry, Value::Null),
        config_map(Component::ControlPlane, names.endpoint(), "endpoint.yaml", endpoint, server),
    ];
    if let Some(wanted) = &config.ingress
        && config.needs_own_agents()
    {
        let text = ingress::agents(config, wanted).map(|object| config::to_yaml(&object)).join("---\n");
        children.push(config_map(
            Component::Ingress,
            names.ingress_agents(),
            "konnectivity-agent.yaml",
            text,
            inputs.clone(),
        ));
    }
    if config.monitoring.is_some() {
        let files = monitoring::files(config, runtime);
        children.push(Child::new(
            config,
            ChildKind::ConfigMap,
            Component::Monitoring,
            names.monitoring(),
            files,
            inputs.clone(),
        ));
    }
    if let Some(policy) = &runtime.audit_policy {
        children.push(config_map(
            Component::Audit,
            names.audit(),
            POLICY_FILE,
            config::to_yaml(policy),
            policy.clone(),
        ));
    }
    children.extend(config.nats().map(|_| nats::service(config, selector)));
    children.push(stateful_set(config, selector, runtime, inputs));
    children.extend((config.replicas > 1).then(|| disruption_budget(config, selector)));
    children
}

/// A warning, if the user's own config or entrypoint lets the hosted cluster change etcd's members.
pub fn unguarded_etcd(config: &Config, patched: &[Child]) -> Option<String> {
    let holds = |key: &str, text: &str| {
        patched
            .iter()
            .any(|child| child.object["data"][key].as_str().is_some_and(|content| content.contains(text)))
    };
    let is_guarded = !config.has_own_config_file()
        && holds(CONFIG_KEY, config::GUARDED_ETCD_CA)
        && holds(ENTRYPOINT_FILE, "limit_etcd_access");
    (config::manages_external_etcd(config) && !is_guarded).then(|| {
        format!(
            "with a config file or entrypoint of your own, k0s {} lets the hosted \
             cluster's administrator remove etcd members: use k0s 1.36 or later, or \
             go back to Trefoil's config file and entrypoint",
            config.version
        )
    })
}

fn stateful_set(config: &Config, selector: &StringMap, runtime: &RuntimeInputs, inputs: Value) -> Child {
    let mut spec = json!(StatefulSetSpec {
        replicas: Some(config.replicas),
        service_name: Some(config.nats().map(|_| config.names.nats_service()).unwrap_or_default()),
        // No member of NATS is ready until most of them run.
        pod_management_policy: config.nats().map(|_| "Parallel".into()),
        selector: matching(selector),

        ..default()
    });
    spec["template"] = pod::template(config, selector, runtime, &inputs);
    let mut templates = Vec::from_iter(config.nats().map(|wanted| json!(nats::claim_template(wanted))));
    if let DataVolume::Claim { template, .. } = &config.data_volume {
        templates.push(template.clone());
    }
    if !templates.is_empty() {
        spec["volumeClaimTemplates"] = templates.into();
    }
    let name = config.names.control_plane();
    Child::new(config, ChildKind::StatefulSet, Component::ControlPlane, name, spec, inputs)
}

fn disruption_budget(config: &Config, selector: &StringMap) -> Child {
    let spec = PodDisruptionBudgetSpec {
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        ..parts::one_at_a_time(selector)
    };
    let name = config.names.control_plane();
    Child::new(config, ChildKind::PodDisruptionBudget, Component::ControlPlane, name, spec, json!(selector))
}

/// A manifest from which k0s makes a ConfigMap in the hosted `kube-system`.
fn hosted_config_map(name: &str, data: &Value) -> String {
    let metadata = json!({"name": name, "namespace": "kube-system"});
    config::to_yaml(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
}

//! The control-plane pod.

use k8s_openapi::api::core::v1::{
    ConfigMapEnvSource, Container, EnvFromSource, ExecAction, Lifecycle, LifecycleHandler,
    PodSecurityContext, PodSpec, Probe, SecretEnvSource, Sysctl, VolumeMount,
};
use serde_json::{Value, json};

use super::scripts::install_certificates;
use super::{RuntimeInputs, audit, monitoring, nats};
use crate::controllers::cluster::config::built_in_volumes::{self, ENTRYPOINT_FILE};
use crate::controllers::cluster::config::children::{Component, K0S_CONTAINER};
use crate::controllers::cluster::config::{Config, Kine, Monitoring, Storage, Volume};
use crate::controllers::cluster::host::parts::spread_apart;
use crate::controllers::cluster::pki::start_check;
use crate::crd::keys::{
    CONTENTS_ANNOTATION, RENEWED_ANNOTATION, START_INPUTS_ANNOTATION, TEMPLATE_REVISION_ANNOTATION,
};
use crate::k8s::StringMap;
use crate::k8s::build::{container_of, container_port, default, exec_probe, mount, pod_template, strings};
use crate::k8s::hash::digest;

/// Raised for a fix that pods get only by a rollout, so that status can say that one is waiting.
pub const TEMPLATE_REVISION: u32 = 4;
/// A pod is told to stop at the moment when it starts to leave the Service, and k0s closes its port at once. So
/// k0s gets the signal only after this many seconds, in which every node and load balancer learns of it.
const DRAIN_SECONDS: i64 = 10;
/// What k0s then has to stop, as much as Kubernetes gives by default.
const STOP_SECONDS: i64 = 30;

/// The user's volumes, resources and constraints go in as the JSON that they came as, so that fields newer than
/// Trefoil survive.
pub fn template(config: &Config, selector: &StringMap, runtime: &RuntimeInputs, inputs: &Value) -> Value {
    let built_in = built_in_volumes::of(config, &runtime.bundles);
    let [data, certificates, entrypoint, manifests @ ..] = &built_in;
    let extra = || config.manifests.iter().chain(&config.mounts);
    let mount_of = |volume: &Volume| mount(&volume.name, &volume.path, Some(volume.read_only));
    let entrypoint = VolumeMount { sub_path: Some(ENTRYPOINT_FILE.into()), ..mount_of(entrypoint) };
    let mounts =
        [mount_of(data), entrypoint].into_iter().chain(manifests.iter().chain(extra()).map(mount_of));
    let mut same_cluster = selector.clone();
    same_cluster.retain(|key, _| key == "app" || key == "cluster");
    // The API server and konnectivity do not run as root.
    let low_ports =
        (config.service.api_port.min(config.service.konnectivity_port) <= 1024).then(|| PodSecurityContext {
            sysctls: Some(vec![Sysctl {
                name: "net.ipv4.ip_unprivileged_port_start".into(),
                value: "0".into(),
            }]),
            ..default()
        });
    let mut containers = vec![k0s_container(
        config,
        mounts.chain(config.audit.iter().flat_map(|_| audit::mounts())).collect(),
    )];
    if let Some(wanted) = config.nats() {
        nats::extend(&mut containers[0], config, wanted);
    }
    containers.extend(config.monitoring.iter().flat_map(monitoring::containers));
    let certs_init = Container {
        command: Some(strings(&["/bin/sh", "-c", &install_certificates(runtime.writer_check.as_deref())])),
        env: Some(start_check::variables(&config.names, Component::ControlPlane).into()),
        volume_mounts: Some(vec![mount_of(data), mount_of(certificates)]),
        ..container_of("certs-init", &config.image)
    };
    let audit_log = config.audit.as_ref().map(|_| audit::sidecar(config));
    let spec = PodSpec {
        automount_service_account_token: Some(false),
        // With many Clusters in a namespace, the variables for their Services would swamp the environment.
        enable_service_links: Some(false),
        affinity: Some(spread_apart(&same_cluster)),
        init_containers: Some([certs_init].into_iter().chain(audit_log).collect()),
        containers,
        service_account_name: config.service_account.clone(),
        security_context: low_ports,
        termination_grace_period_seconds: Some(DRAIN_SECONDS + STOP_SECONDS),
        ..default()
    };

    let mut annotations = config.inherited.annotations.clone();
    annotations.extend(config.monitoring.iter().flat_map(|_| Monitoring::annotations()));
    annotations.insert(START_INPUTS_ANNOTATION.into(), digest([inputs.to_string()]));
    annotations.insert(TEMPLATE_REVISION_ANNOTATION.into(), TEMPLATE_REVISION.to_string());
    annotations.extend(runtime.renewed_at.clone().map(|time| (RENEWED_ANNOTATION.into(), time)));
    annotations.extend(runtime.contents.clone().map(|digest| (CONTENTS_ANNOTATION.into(), digest)));
    let mut template =
        json!(pod_template(Component::ControlPlane.pod_labels(config, selector), Some(annotations), spec));

    let volumes = built_in.iter().filter(|volume| !volume.source.is_empty()).chain(extra()).map(|volume| {
        let mut fields = volume.source.clone();
        fields.insert("name".into(), json!(volume.name));
        fields
    });
    let pod = &mut template["spec"];
    let for_sidecars = config.monitoring.iter().flat_map(|_| monitoring::volumes(config));
    let for_sidecars = for_sidecars.chain(config.audit.iter().flat_map(|_| audit::volumes(config)));
    pod["volumes"] = volumes.map(Value::Object).chain(for_sidecars.map(|volume| json!(volume))).collect();
    pod["topologySpreadConstraints"] = json!(config.topology_spread_constraints);
    for list in ["initContainers", "containers"] {
        pod[list][0]["resources"] = config.resources.clone();
    }
    template
}

fn k0s_container(config: &Config, mounts: Vec<VolumeMount>) -> Container {
    let config_map_ref = Some(ConfigMapEnvSource { name: config.names.config(), optional: None });
    let mut environment = vec![EnvFromSource { config_map_ref, ..default() }];
    if let Storage::Kine(Kine::Secret(name)) = &config.storage {
        environment.push(EnvFromSource {
            secret_ref: Some(SecretEnvSource { name: name.clone(), optional: None }),
            ..default()
        });
    }
    let probe = |command, period, failures| {
        Some(Probe { failure_threshold: Some(failures), ..exec_probe(command, period, 8) })
    };
    let service = &config.service;
    let drain = ExecAction { command: Some(strings(&["sleep", &DRAIN_SECONDS.to_string()])) };
    Container {
        // The image's own entrypoint stays, for its init process. It may split arguments on spaces.
        args: Some(strings(&["/bin/sh", "-c", &format!("/{ENTRYPOINT_FILE}")])),
        ports: Some(vec![
            container_port("api", service.api_port),
            container_port("konnectivity", service.konnectivity_port),
        ]),
        env_from: Some(environment),
        lifecycle: Some(Lifecycle {
            pre_stop: Some(LifecycleHandler { exec: Some(drain), ..default() }),
            ..default()
        }),
        // So that status can say why k0s exited.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        volume_mounts: Some(mounts),
        // Once k0s has started, `k0s status` answers whatever the state of the API server.
        startup_probe: probe(&["k0s", "status"], 3, 100),
        liveness_probe: probe(&["k0s", "status"], 10, 10),
        readiness_probe: probe(&["k0s", "kubectl", "get", "--raw=/readyz"], 10, 3),
        ..container_of(K0S_CONTAINER, &config.image)
    }
}

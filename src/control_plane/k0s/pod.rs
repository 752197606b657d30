//! The control-plane pod.

use serde_json::{Value, json};

use super::Surroundings;
use super::scripts::{CERTIFICATES_DIR, ENTRYPOINT_FILE, install_certificates};
use super::stacks::TELEMETRY_STACK;
use crate::control_plane::child::{Component, Labels, digest, projected_pair, spread_apart};
use crate::control_plane::settings::{DataVolume, Kine, Settings, Storage, Volume};
use crate::crd::cluster::CertificateType;

/// The container that runs k0s.
pub const CONTAINER: &str = "controller";
pub const MANIFESTS_DIR: &str = "/var/lib/k0s/manifests";
/// On the pod template: when the pods were last restarted so that k0s reissues its own certificates.
pub const RENEWED_ANNOTATION: &str = "trefoil.dev/renewed-at";
/// On the pod template: changes with whatever k0s reads only at start, so that the pods restart.
pub const START_INPUTS_ANNOTATION: &str = "trefoil.dev/start-inputs";
/// On the pod template: which generation of Trefoil's scripts and settings the pods have.
pub const REVISION_ANNOTATION: &str = "trefoil.dev/template-revision";
/// Raised for a fix that pods get only by a rollout, so that status can say that one is waiting.
pub const REVISION: u32 = 2;
const DATA_DIR: &str = "/var/lib/k0s";

/// The key pairs that k0s reads at start.
pub fn mounted_pairs(settings: &Settings) -> impl Iterator<Item = CertificateType> + use<> {
    let for_etcd = settings.etcd().map(|_| [CertificateType::Etcd, CertificateType::ApiserverEtcdClient]);
    [CertificateType::Ca, CertificateType::Sa, CertificateType::Proxy]
        .into_iter()
        .chain(for_etcd.into_iter().flatten())
}

/// The volumes that every pod has. A claim has no source: the StatefulSet adds it.
pub fn built_in_volumes(settings: &Settings) -> [Volume; 5] {
    let names = &settings.names;
    let volume = |name, path: &str, read_only, source: Value| Volume {
        name,
        path: path.to_owned(),
        read_only,
        source: source.as_object().cloned().unwrap_or_default(),
    };
    let manifest = |name: String, directory: &str| {
        volume(
            name.clone(),
            &format!("{MANIFESTS_DIR}/{directory}"),
            true,
            json!({"configMap": {"name": name}}),
        )
    };
    let (data_name, data_source) = match &settings.data_volume {
        DataVolume::EmptyDir => (names.data_volume(), json!({"emptyDir": {}})),
        DataVolume::HostPath(path) => (names.data_volume(), json!({"hostPath": {"path": path}})),
        DataVolume::Claim { name, .. } => (name.clone(), Value::Null),
    };
    let certificates: Vec<_> =
        mounted_pairs(settings).map(|pair| pki_files(pair, &settings.secret(pair))).collect();
    let entrypoint = json!({"configMap": {"name": names.entrypoint(), "defaultMode": 0o744}});
    [
        volume(data_name, DATA_DIR, false, data_source),
        volume("certs".into(), CERTIFICATES_DIR, true, json!({"projected": {"sources": certificates}})),
        volume(names.entrypoint(), &format!("/{ENTRYPOINT_FILE}"), true, entrypoint),
        manifest(names.telemetry(), TELEMETRY_STACK),
        manifest(names.endpoint(), &names.endpoint()),
    ]
}

fn pki_files(pair: CertificateType, secret: &str) -> Value {
    match pair {
        CertificateType::Sa => projected_pair(secret, "sa.pub", "sa.key"),
        CertificateType::Proxy => projected_pair(secret, "front-proxy-ca.crt", "front-proxy-ca.key"),
        // k0s signs nothing with the etcd CA, so it does not get the key.
        CertificateType::Etcd => {
            json!({"secret": {"name": secret, "items": [{"key": "tls.crt", "path": "etcd-ca.crt"}]}})
        }
        _ => projected_pair(secret, &format!("{}.crt", pair.as_str()), &format!("{}.key", pair.as_str())),
    }
}

pub fn template(
    settings: &Settings,
    selector: &Labels,
    surroundings: &Surroundings,
    inputs: &Value,
) -> Value {
    let built_in = built_in_volumes(settings);
    let [data, certificates, entrypoint, manifests @ ..] = &built_in;
    let extra = || settings.manifests.iter().chain(&settings.mounts);
    let mut entrypoint_mount = mount(entrypoint);
    entrypoint_mount["subPath"] = json!(ENTRYPOINT_FILE);
    let mounts =
        [mount(data), entrypoint_mount].into_iter().chain(manifests.iter().chain(extra()).map(mount));
    let volumes = built_in.iter().filter(|volume| !volume.source.is_empty()).chain(extra()).map(|volume| {
        let mut fields = volume.source.clone();
        fields.insert("name".into(), json!(volume.name));
        fields
    });
    let mut same_cluster = selector.clone();
    same_cluster.retain(|key, _| key == "app" || key == "cluster");

    let mut spec = json!({
        "automountServiceAccountToken": false,
        // With many Clusters in a namespace, the variables for their Services would swamp the environment.
        "enableServiceLinks": false,
        "affinity": spread_apart(&same_cluster),
        "topologySpreadConstraints": settings.topology_spread_constraints,
        "initContainers": [{
            "name": "certs-init",
            "image": settings.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["/bin/sh", "-c", install_certificates()],
            "resources": settings.resources,
            "volumeMounts": [mount(data), mount(certificates)],
        }],
        "containers": [container(settings, &mounts.collect::<Vec<_>>())],
        "volumes": volumes.collect::<Vec<_>>(),
    });
    if let Some(account) = &settings.service_account {
        spec["serviceAccountName"] = json!(account);
    }
    if settings.service.api_port.min(settings.service.konnectivity_port) <= 1024 {
        // The API server and konnectivity do not run as root.
        spec["securityContext"] =
            json!({"sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]});
    }

    let mut annotations = settings.inherited.annotations.clone();
    annotations.insert(START_INPUTS_ANNOTATION.into(), digest([inputs.to_string()]));
    annotations.insert(REVISION_ANNOTATION.into(), REVISION.to_string());
    annotations.extend(surroundings.renewed_at.clone().map(|time| (RENEWED_ANNOTATION.into(), time)));
    let labels = Component::ControlPlane.pod_labels(settings, selector);
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}

fn mount(volume: &Volume) -> Value {
    json!({"name": volume.name, "mountPath": volume.path, "readOnly": volume.read_only})
}

fn container(settings: &Settings, mounts: &[Value]) -> Value {
    let mut environment = vec![json!({"configMapRef": {"name": settings.names.config()}})];
    if let Storage::Kine(Kine::Secret(name)) = &settings.storage {
        environment.push(json!({"secretRef": {"name": name}}));
    }
    let probe = |command: &[&str], period: u32, failures: u32| json!({"exec": {"command": command}, "periodSeconds": period, "timeoutSeconds": 8, "failureThreshold": failures});
    json!({
        "name": CONTAINER,
        "image": settings.image,
        "imagePullPolicy": "IfNotPresent",
        // The image's own entrypoint stays, for its init process. It may split arguments on spaces.
        "args": ["/bin/sh", "-c", format!("/{ENTRYPOINT_FILE}")],
        "ports": [
            {"name": "api", "containerPort": settings.service.api_port},
            {"name": "konnectivity", "containerPort": settings.service.konnectivity_port},
        ],
        "envFrom": environment,
        // So that status can say why k0s exited.
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": settings.resources,
        "volumeMounts": mounts,
        // Once k0s has started, `k0s status` answers whatever the state of the API server.
        "startupProbe": probe(&["k0s", "status"], 3, 100),
        "livenessProbe": probe(&["k0s", "status"], 10, 10),
        "readinessProbe": probe(&["k0s", "kubectl", "get", "--raw=/readyz"], 10, 3),
    })
}

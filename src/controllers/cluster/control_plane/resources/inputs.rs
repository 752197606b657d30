//! What a control-plane pod reads only when it starts, in the form whose hash is stored.
//!
//! A changed hash restarts every control plane. So each key is spelt out here, where no rename reaches it, and
//! a new input must be left out while it is unset.

use serde_json::{Value, json};

use super::RuntimeInputs;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::{
    Config, DataVolume, Ingress, Kine, Monitoring, Storage, Volume, patches,
};

pub fn at_start(config: &Config, runtime: &RuntimeInputs) -> Value {
    let secret_names: Vec<_> = config.mounted_pairs().map(|pair| config.secret(pair)).collect();
    let patches_to = |component| patches::inputs(&config.patches, ChildKind::ConfigMap, component);
    let mut inputs = json!({
        "image": config.image,
        "service": [config.service.type_, config.service.api_port, config.service.konnectivity_port],
        "config": config.k0s_config,
        "configPatches": [patches_to(Component::Config), patches_to(Component::Entrypoint)],
        "flags": config.flags,
        "storage": storage(&config.storage),
        "dataVolume": data_volume(&config.data_volume),
        "volumes": [volumes(&config.manifests), volumes(&config.mounts)],
        "resources": config.resources,
        "serviceAccount": config.service_account,
        "spread": config.topology_spread_constraints,
        "secretNames": secret_names,
        "surroundings": {
            "address": runtime.address,
            "service_ips": runtime.service_ips,
            "secrets": runtime.secrets,
            "renewed_at": runtime.renewed_at,
        },
    });
    if let Some(Ingress { api_host, konnectivity_host, port, .. }) = &config.ingress {
        let agents = config.needs_own_agents().then(|| patches_to(Component::Ingress));
        inputs["ingress"] = json!([api_host, konnectivity_host, port, config.external_address, agents]);
    }
    if let Some(Monitoring { prometheus_image, proxy_image }) = &config.monitoring {
        inputs["monitoring"] = json!([prometheus_image, proxy_image, patches_to(Component::Monitoring)]);
    }
    if let Some(contents) = &runtime.contents {
        inputs["contents"] = json!(contents);
    }
    if !runtime.bundles.is_empty() {
        inputs["bundles"] = runtime.bundles.iter().map(|purpose| purpose.as_str()).collect();
    }
    if let Some(policy) = &runtime.audit_policy {
        inputs["audit"] = json!([policy, patches_to(Component::Audit)]);
    }
    inputs
}

fn storage(storage: &Storage) -> Value {
    match storage {
        Storage::Etcd(_) => json!("etcd"),
        Storage::Kine(Kine::Sqlite) => json!("Sqlite"),
        Storage::Kine(Kine::Url(url)) => json!({"Url": url}),
        Storage::Kine(Kine::Secret(name)) => json!({"Secret": name}),
        Storage::Kine(Kine::Nats(nats)) => json!({"Nats": nats.members}),
    }
}

fn data_volume(volume: &DataVolume) -> Value {
    match volume {
        DataVolume::EmptyDir => Value::Null,
        DataVolume::HostPath(path) => json!({"hostPath": path}),
        DataVolume::Claim { name, .. } => json!({"claim": name}),
    }
}

fn volumes(volumes: &[Volume]) -> Value {
    let entry = |Volume { name, path, read_only, source }: &Volume| json!({"name": name, "path": path, "read_only": read_only, "source": source});
    volumes.iter().map(entry).collect()
}

//! What a control-plane pod reads only when it starts, in the form whose hash is stored.
//!
//! A changed hash restarts every control plane. So each key is spelt out here, where no rename reaches it, and
//! a new input must be left out while it is unset.

use serde_json::{Value, json};

use super::{Surroundings, mounted_pairs};
use crate::control_plane::child::{ChildKind, Component};
use crate::control_plane::patches;
use crate::control_plane::settings::{DataVolume, Kine, Settings, Storage, Volume};

pub fn at_start(settings: &Settings, surroundings: &Surroundings) -> Value {
    let config_patches = [Component::Config, Component::Entrypoint]
        .map(|component| patches::inputs(&settings.patches, ChildKind::ConfigMap, component));
    let secret_names: Vec<_> = mounted_pairs(settings).map(|pair| settings.secret(pair)).collect();
    json!({
        "image": settings.image,
        "service": [settings.service.type_, settings.service.api_port, settings.service.konnectivity_port],
        "config": settings.k0s_config,
        "configPatches": config_patches,
        "flags": settings.flags,
        "storage": storage(&settings.storage),
        "dataVolume": data_volume(&settings.data_volume),
        "volumes": [volumes(&settings.manifests), volumes(&settings.mounts)],
        "resources": settings.resources,
        "serviceAccount": settings.service_account,
        "spread": settings.topology_spread_constraints,
        "secretNames": secret_names,
        "surroundings": {
            "address": surroundings.address,
            "service_ips": surroundings.service_ips,
            "secrets": surroundings.secrets,
            "renewed_at": surroundings.renewed_at,
        },
    })
}

fn storage(storage: &Storage) -> Value {
    match storage {
        Storage::Etcd(_) => json!("etcd"),
        Storage::Kine(Kine::Sqlite) => json!("Sqlite"),
        Storage::Kine(Kine::Url(url)) => json!({"Url": url}),
        Storage::Kine(Kine::Secret(name)) => json!({"Secret": name}),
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

//! The volumes that every control-plane pod has, with which the user's must not collide.

use k8s_openapi::api::core::v1::VolumeProjection;
use serde_json::{Value, json};

use super::{Config, DataVolume, Volume};
use crate::crd::cluster::CertificateType;
use crate::k8s::secret::projected_pair;

pub const MANIFESTS_DIR: &str = "/var/lib/k0s/manifests";
pub const DATA_DIR: &str = "/var/lib/k0s";
/// Where the init container finds the Secrets.
pub const CERTIFICATES_DIR: &str = "/certs-init";
pub const ENTRYPOINT_FILE: &str = "k0smotron-entrypoint.sh";
/// The stack of a manifest that every control-plane pod mounts, be it Trefoil's or k0smotron's.
pub const TELEMETRY_STACK: &str = "k0s-telemetry";

/// The volumes that every pod has. A claim has no source: the StatefulSet adds it.
pub fn of(config: &Config) -> [Volume; 5] {
    let names = &config.names;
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
    let (data_name, data_source) = match &config.data_volume {
        DataVolume::EmptyDir => (names.data_volume(), json!({"emptyDir": {}})),
        DataVolume::HostPath(path) => (names.data_volume(), json!({"hostPath": {"path": path}})),
        DataVolume::Claim { name, .. } => (name.clone(), Value::Null),
    };
    let certificates: Vec<_> =
        config.mounted_pairs().map(|pair| pki_files(pair, &config.secret(pair))).collect();
    let entrypoint = json!({"configMap": {"name": names.entrypoint(), "defaultMode": 0o744}});
    [
        volume(data_name, DATA_DIR, false, data_source),
        volume("certs".into(), CERTIFICATES_DIR, true, json!({"projected": {"sources": certificates}})),
        volume(names.entrypoint(), &format!("/{ENTRYPOINT_FILE}"), true, entrypoint),
        manifest(names.telemetry(), TELEMETRY_STACK),
        manifest(names.endpoint(), &names.endpoint()),
    ]
}

fn pki_files(pair: CertificateType, secret: &str) -> VolumeProjection {
    let stem = pair.as_str();
    match pair {
        CertificateType::Sa => projected_pair(secret, "sa.pub", Some("sa.key")),
        CertificateType::Proxy => projected_pair(secret, "front-proxy-ca.crt", Some("front-proxy-ca.key")),
        // k0s signs nothing with the etcd CA, so it does not get the key.
        CertificateType::Etcd => projected_pair(secret, "etcd-ca.crt", None),
        _ => projected_pair(secret, &format!("{stem}.crt"), Some(&format!("{stem}.key"))),
    }
}

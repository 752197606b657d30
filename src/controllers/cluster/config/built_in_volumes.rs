//! The volumes that every control-plane pod has, with which the user's must not collide.

use k8s_openapi::api::core::v1::VolumeProjection;
use serde_json::{Value, json};

use super::{Config, DataVolume, Volume};
use crate::crd::cluster::CertificateType;
use crate::k8s::secret::{projected_keys, projected_pair};

pub const MANIFESTS_DIR: &str = "/var/lib/k0s/manifests";
pub const DATA_DIR: &str = "/var/lib/k0s";
/// Where the init container finds the Secrets.
pub const CERTIFICATES_DIR: &str = "/certs-init";
pub const ENTRYPOINT_FILE: &str = "k0smotron-entrypoint.sh";
/// The key of the config ConfigMap, and so the variable that holds the document in the pod.
pub const CONFIG_KEY: &str = "K0SMOTRON_K0S_YAML";
/// The EncryptionConfiguration of `spec.encryption`: its key in the Secret, and its file among the certificates.
pub const ENCRYPTION_FILE: &str = "encryption.yaml";
pub const ADMIN_SIGNER_FILE: &str = "admin-signer.crt";
/// The stack of a manifest that every control-plane pod mounts, be it Trefoil's or k0smotron's.
pub const TELEMETRY_STACK: &str = "k0s-telemetry";

/// The volumes that every pod has. A claim has no source: the StatefulSet adds it.
pub fn of(config: &Config, bundles: &[CertificateType]) -> [Volume; 5] {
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
    let mut certificates: Vec<_> =
        config.mounted_pairs().map(|pair| pki_files(pair, &config.secret(pair))).collect();
    certificates
        .extend(bundles.iter().map(|pair| projected_pair(&config.secret(*pair), &bundle_file(*pair), None)));
    let entrypoint = json!({"configMap": {"name": names.entrypoint(), "defaultMode": 0o744}});
    [
        volume(data_name, DATA_DIR, false, data_source),
        volume("certs".into(), CERTIFICATES_DIR, true, json!({"projected": {"sources": certificates}})),
        volume(names.entrypoint(), &format!("/{ENTRYPOINT_FILE}"), true, entrypoint),
        manifest(names.telemetry(), TELEMETRY_STACK),
        manifest(names.endpoint(), &names.endpoint()),
    ]
}

/// All certificates of a CA. The init container cuts the file that k0s signs with down to the first.
pub fn bundle_file(pair: CertificateType) -> String {
    format!("{}-bundle.crt", pair.as_str())
}

/// The files that a pod has of a pair: the one with what is trusted, and the one with the key that signs.
pub fn files_of(pair: CertificateType) -> (String, Option<String>) {
    let both = |stem: &str| (format!("{stem}.crt"), Some(format!("{stem}.key")));
    match pair {
        CertificateType::Sa => ("sa.pub".into(), Some("sa.key".into())),
        CertificateType::Proxy => both("front-proxy-ca"),
        // k0s signs nothing with the etcd CA, so it does not get the key.
        CertificateType::Etcd => ("etcd-ca.crt".into(), None),
        CertificateType::Admin => (ADMIN_SIGNER_FILE.into(), None),
        CertificateType::Encryption => (ENCRYPTION_FILE.into(), Some(ENCRYPTION_FILE.into())),
        _ => both(pair.as_str()),
    }
}

fn pki_files(pair: CertificateType, secret: &str) -> VolumeProjection {
    if pair == CertificateType::Encryption {
        return projected_keys(secret, &[(ENCRYPTION_FILE, ENCRYPTION_FILE)]);
    }
    let (certificate, key) = files_of(pair);
    projected_pair(secret, &certificate, key.as_deref())
}

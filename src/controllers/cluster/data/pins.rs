//! What a Cluster runs where its spec names nothing. It is pinned in annotations, so that no new default moves it.

use super::record;
use super::state::Data;
use super::track::Track;
use crate::backup::at_rest::managed::ManagedKeys;
use crate::controllers::cluster::config::built_in_volumes::ENCRYPTION_FILE;
use crate::controllers::cluster::config::version::{DEFAULT_ETCD_IMAGE, DEFAULT_K0S_VERSION};
use crate::controllers::cluster::config::{Config, Pins};
use crate::controllers::cluster::host::{Action, Observed, Plan};
use crate::crd::cluster::CertificateType;
use crate::crd::cluster::ServiceType;
use crate::crd::keys::{
    CLUSTER_FINALIZER, DATA_CLAIMS_ANNOTATION, DEFAULT_REQUESTS_ANNOTATION, ETCD_IMAGE_ANNOTATION,
    K0S_VERSION_ANNOTATION, NODE_PORTS_ANNOTATION,
};
use crate::hosted::names::Names;
use crate::k8s::{JsonPatch, json};
use crate::k8s::{Object, secret};

pub fn read(seen: &Observed, data: &Data) -> Pins {
    // The Cluster's annotation, else what ran before, else the default.
    let version = |key, track: &Track, default: &str| {
        let annotated = seen.cluster.annotation(key).filter(|value| !value.is_empty());
        let valid = annotated.filter(|pin| data.allows_any_version || !track.has_outrun(pin));
        valid.or(track.proven()).unwrap_or(default).to_owned()
    };
    // A LimitRange might refuse them, which must not be found out in the middle of an older Cluster's rollout.
    let requests = seen.cluster.annotation(DEFAULT_REQUESTS_ANNOTATION);
    let has_had_keys = data.has_data()
        || seen.control_plane.set.is_some()
        || seen.kubeconfig.is_some()
        || !seen.generated_authorities.is_empty()
        || seen.cluster.annotation(DATA_CLAIMS_ANNOTATION).is_some();
    let signer = Names::of(&seen.cluster).generated_secret(CertificateType::Admin);
    // A key that is missing is still needed.
    let encryption = seen.generated(CertificateType::Encryption).map(may_have_key);
    Pins {
        k0s_version: version(K0S_VERSION_ANNOTATION, &data.k0s, DEFAULT_K0S_VERSION),
        etcd_image: version(ETCD_IMAGE_ANNOTATION, &data.etcd, DEFAULT_ETCD_IMAGE),
        etcd_prefix: data.history.etcd_prefix.clone(),
        node_ports: recorded_node_ports(seen, data).or_else(|| live_node_ports(seen)),
        nats_members: data.nats_members(),
        has_default_claim: data.gets_default_claim(),
        has_sqlite_data: data.has_sqlite_data(),
        defaults: seen.defaults.clone(),
        has_default_requests: requests.map_or(!data.has_data(), |given| given == "true"),
        is_new: !has_had_keys,
        has_admin_signer: seen.generated(CertificateType::Admin).is_some()
            || seen.control_plane.mounts(&signer),
        has_encryption_key: encryption.or(data.is_encrypted).unwrap_or_default(),
    }
}

/// False only of the Secret that a decryption leaves, which names no key.
pub fn may_have_key(secret: &Object) -> bool {
    let keys = secret::text(secret, ENCRYPTION_FILE).as_deref().and_then(ManagedKeys::read);
    keys.is_none_or(|keys| keys.has_key())
}

fn recorded_node_ports(seen: &Observed, data: &Data) -> Option<[i32; 2]> {
    let recorded = seen.cluster.annotation(NODE_PORTS_ANNOTATION).or(data.node_ports.as_deref())?;
    let (api, agents) = recorded.split_once(',')?;
    Some([api.parse().ok()?, agents.parse().ok()?])
}

fn live_node_ports(seen: &Observed) -> Option<[i32; 2]> {
    let ports = seen.service(ServiceType::NodePort)?.spec.ports?;
    let port = |name| ports.iter().find(|port| port.name.as_deref() == Some(name))?.node_port;
    Some([port("api")?, port("konnectivity")?])
}

/// Adds the finalizer, and pins the versions that the spec leaves open, before any child exists.
pub fn write(config: &Config, seen: &Observed, data: &Data) -> Plan {
    let (cluster, spec) = (&seen.cluster, seen.cluster.field("spec"));
    let is_in_spec = |path: &&str| json::get(&spec, path).as_str().is_some_and(|text| !text.is_empty());
    let pin = |key, wanted: &String, track: &Track, fields: &[&str]| {
        if !fields.iter().any(is_in_spec) {
            return Some((key, wanted.clone()));
        }
        // An existing pin follows what has run, so that taking the field out again keeps just that.
        cluster.annotation(key)?;
        Some((key, if track.has_run(wanted) { wanted.clone() } else { track.proven()?.to_owned() }))
    };
    let k0s = pin(K0S_VERSION_ANNOTATION, &config.version, &data.k0s, &["version"]);
    let etcd = config.etcd().and_then(|etcd| {
        pin(ETCD_IMAGE_ANNOTATION, &etcd.image, &data.etcd, &["etcd.image", "storage.etcd.image"])
    });
    let patch = JsonPatch::if_any(cluster, |mut patch| {
        if config.has_default_requests {
            patch = patch.annotate(cluster, DEFAULT_REQUESTS_ANNOTATION, "true");
        }
        patch = patch.add_finalizer(cluster, CLUSTER_FINALIZER);
        k0s.into_iter().chain(etcd).fold(patch, |patch, (key, value)| patch.annotate(cluster, key, &value))
    });
    let warning = record::reuse_warning(config, seen).map(Action::Publish);
    Plan::optional(patch.map(Action::PatchCluster).into_iter().chain(warning))
}

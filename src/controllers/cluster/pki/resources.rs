//! Whom a Cluster's leaf certificates are for, and the Secrets that hold its key pairs.

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;

use super::secrets::{Pki, SALT_KEY, SIGNING_IN_K0S, entries};
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::config::{Config, OPTIONAL_KEYS, is_leaf};
use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{
    CLUSTER_API_LABEL, CLUSTER_LABEL, ISSUED_ANNOTATION, MOVE_LABEL, TRUST_ALL_ANNOTATION,
};
use crate::hosted::clusters::owning_control_plane;
use crate::hosted::names::Names;
use crate::hosted::x509::{Pair, Subject, Usage, is_one_chain};
use crate::k8s::build::strings;
use crate::k8s::names::is_host;
use crate::k8s::{StringMap, secret};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::write::Write;

/// By this type and [`CLUSTER_API_LABEL`], Cluster API's tools find a cluster's Secrets.
pub const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";

pub fn subject(purpose: CertificateType, config: &Config) -> Subject {
    let (organization, hosts, usage) = match purpose {
        // Anyone who may read Secrets in the hosted `default` gets its key, so it must be no client's.
        CertificateType::IngressProxy => ("kubernetes", api_service_hosts(config), Usage::Server),
        // Kubernetes lets this group read metrics and health, and nothing else.
        CertificateType::MetricsClient => ("system:monitoring", Vec::new(), Usage::Client),
        _ => (purpose.as_str(), etcd_hosts(&config.names), Usage::Both),
    };
    Subject { common_name: purpose.as_str(), organization, hosts, usage }
}

fn etcd_hosts(names: &Names) -> Vec<String> {
    let service = names.service_hosts(&names.etcd_service());
    let members = service.clone().map(|host| format!("*.{host}"));
    ["127.0.0.1".into(), "localhost".into()].into_iter().chain(service).chain(members).collect()
}

/// What pods call the hosted `kubernetes` Service.
fn api_service_hosts(config: &Config) -> Vec<String> {
    let network = &config.k0s_config["spec"]["network"];
    let domain =
        network["clusterDomain"].as_str().filter(|domain| is_host(domain)).unwrap_or("cluster.local");
    let ranges = [Some(config.service_cidr()), network["dualStack"]["IPv6serviceCIDR"].as_str()];
    let addresses =
        ranges.into_iter().flatten().filter_map(|range| range.parse::<IpNet>().ok()).filter_map(|range| {
            range.hosts().find(|address| *address != range.network()).map(|address| address.to_string())
        });
    let names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost", "127.0.0.1"];
    strings(&names).into_iter().chain([format!("kubernetes.default.svc.{domain}")]).chain(addresses).collect()
}

/// Creates the Secret of a key pair, or replaces its content. `issued` is the time at which Trefoil made the pair.
pub fn write_pair(
    config: &Config,
    seen: &Observed,
    pki: &Pki,
    purpose: CertificateType,
    pair: &Pair,
    issued: Option<Timestamp>,
) -> Action {
    let mut metadata = pair_metadata(config, purpose, seen);
    if let Some(time) = issued {
        metadata.annotate(ISSUED_ANNOTATION, time.to_string());
    }
    let live = pki.pairs.get(&purpose).map(|found| &*found.secret);
    let is_bundle = SIGNING_IN_K0S.contains(&purpose) && !is_one_chain(&pair.certificate);
    if is_bundle || pki.trusts_all(purpose) {
        metadata.annotate(TRUST_ALL_ANNOTATION, is_bundle.to_string());
    }
    let salt = (purpose == CertificateType::Sa && live.is_some()).then(|| pki.salt());
    let halves =
        entries(purpose).into_iter().zip([&*pair.certificate, &pair.key]).filter(|(key, _)| !key.is_empty());
    let data = secret::data(&halves.chain(salt.as_deref().map(|salt| (SALT_KEY, salt))).collect::<Vec<_>>());
    Action::Write(Cached::Secret, Write::secret(live, &config.secret(purpose), SECRET_TYPE, &metadata, data))
}

/// An authority has no owner, because the data is useless without it.
pub fn pair_metadata(config: &Config, purpose: CertificateType, seen: &Observed) -> Metadata {
    let (mut labels, owner) = (secret_labels(&config.names), is_leaf(purpose).then(|| seen.owner.clone()));
    // `clusterctl move` finds the other authorities by their names.
    if OPTIONAL_KEYS.contains(&purpose) && owning_control_plane(&seen.cluster).is_some() {
        labels.insert(MOVE_LABEL.into(), String::new());
    }
    Metadata { labels, owner, ..Metadata::default() }
}

pub fn owned_metadata(names: &Names, owner: &OwnerReference) -> Metadata {
    Metadata { labels: secret_labels(names), owner: Some(owner.clone()), ..Metadata::default() }
}

pub fn kubeconfig_metadata(config: &Config, owner: &OwnerReference) -> Metadata {
    let mut labels = Component::Kubeconfig.labels(config);
    labels.extend(config.kubeconfig_metadata.labels.clone());
    labels.extend(secret_labels(&config.names));
    let mut annotations = config.inherited.annotations.clone();
    annotations.extend(config.kubeconfig_metadata.annotations.clone());
    Metadata { labels, annotations, owner: Some(owner.clone()) }
}

pub fn secret_labels(names: &Names) -> StringMap {
    [CLUSTER_LABEL, CLUSTER_API_LABEL].map(|key| (key.to_owned(), names.cluster.clone())).into()
}

//! A Cluster's certificate authorities and leaf certificates, and the Secrets that hold them.

use std::collections::BTreeMap;

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;

use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::config::{Config, is_leaf, issuer_of};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{CLUSTER_API_LABEL, CLUSTER_LABEL};
use crate::hosted::names::Names;
use crate::hosted::x509::{self, Pair, SigningError, Subject, Usage};
use crate::k8s::StringMap;
use crate::k8s::build::strings;
use crate::k8s::hash::digest;
use crate::k8s::names::is_host;
use crate::runtime::child::metadata::Metadata;

/// By this type and [`CLUSTER_API_LABEL`], Cluster API's tools find a cluster's Secrets.
pub const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";

/// What is in a Secret.
#[derive(Clone)]
pub struct Found {
    pub pair: Pair,
    /// Whether Trefoil or k0smotron generated it.
    pub is_generated: bool,
}

pub type Inventory = BTreeMap<CertificateType, Found>;

/// Makes one of a Cluster's key pairs, with a fresh key. A leaf needs its authority to be in `found`.
pub fn issue(
    purpose: CertificateType,
    config: &Config,
    found: &Inventory,
    now: Timestamp,
) -> Result<Pair, Error> {
    // k0s reissues its own certificates only when their issuer has one of these names.
    let (made, issuer) = match purpose {
        CertificateType::Ca => (x509::authority("kubernetes-ca", now), purpose),
        CertificateType::Proxy => (x509::authority("kubernetes-front-proxy-ca", now), purpose),
        CertificateType::Etcd => (x509::authority("etcd-ca", now), purpose),
        CertificateType::Sa => (x509::signing_pair(), purpose),
        _ => {
            let issuer = issuer_of(purpose).unwrap_or(purpose);
            let authority = found.get(&issuer).ok_or(SigningError::WrongKey);
            (authority.and_then(|it| x509::leaf(subject(purpose, config), &it.pair, now)), issuer)
        }
    };
    made.map_err(|error| cannot_sign(&config.secret(issuer), &error))
}

pub fn cannot_sign(secret: &str, error: &SigningError) -> Error {
    Error::CannotSign { secret: secret.to_owned(), cause: error.to_string() }
}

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

/// An authority has no owner, because the data is useless without it.
pub fn pair_metadata(config: &Config, purpose: CertificateType, owner: &OwnerReference) -> Metadata {
    let owner = is_leaf(purpose).then(|| owner.clone());
    Metadata { labels: secret_labels(&config.names), owner, ..Metadata::default() }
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

fn secret_labels(names: &Names) -> StringMap {
    [CLUSTER_LABEL, CLUSTER_API_LABEL].map(|key| (key.to_owned(), names.cluster.clone())).into()
}

/// A digest of some of the pairs, which changes when one of them does.
pub fn digest_of(found: &Inventory, pairs: impl IntoIterator<Item = CertificateType>) -> String {
    let pairs = pairs.into_iter().filter_map(|pair| found.get(&pair));
    digest(pairs.flat_map(|held| [&held.pair.certificate, &held.pair.key]))
}

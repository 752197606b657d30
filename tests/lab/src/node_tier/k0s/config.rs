//! The `ClusterConfig` file, read as strictly as k0s reads it.

use std::{collections::BTreeMap, net::IpAddr};

use serde::Deserialize;
use serde_json::Value;

use super::{Context, Result, Version};

/// Ports that other parts of k0s listen on.
const PORTS_IN_USE: [u16; 5] = [9443, 8133, 8092, 10257, 10259];

/// The fields of the sections that an operator has reason to write.
const KNOWN_FIELDS: [(&str, &str); 9] = [
    ("", "apiVersion kind metadata spec status"),
    (
        "/spec",
        "api controllerManager extensions featureGates images installConfig konnectivity network scheduler \
         storage telemetry workerProfiles",
    ),
    ("/spec/api", "address ca externalAddress extraArgs k0sApiPort onlyBindToAddress port rawArgs sans"),
    ("/spec/konnectivity", "adminPort agentPort externalAddress"),
    (
        "/spec/network",
        "calico clusterDomain controlPlaneLoadBalancing coreDNS dualStack kubeProxy kuberouter \
         nodeLocalLoadBalancing podCIDR primaryAddressFamily provider serviceCIDR",
    ),
    ("/spec/storage", "etcd kine type"),
    ("/spec/storage/kine", "dataSource extraArgs rawArgs"),
    ("/spec/storage/etcd", "ca externalCluster extraArgs peerAddress rawArgs"),
    ("/spec/storage/etcd/externalCluster", "caFile clientCertFile clientKeyFile endpoints etcdPrefix"),
];

#[derive(Debug)]
pub struct Config {
    pub document: Value,
    pub port: u16,
    /// The external address and the SANs.
    pub names: Vec<String>,
    pub external_address: Option<String>,
    pub certificate_lifetime: time::Duration,
    pub service_cidr: String,
    pub cluster_domain: String,
    pub extra_args: BTreeMap<String, String>,
    pub storage: Storage,
}

#[derive(Debug, PartialEq)]
pub enum Storage {
    External(ExternalEtcd),
    /// SQLite or embedded etcd: a database in the data folder.
    Local,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalEtcd {
    pub endpoints: Vec<String>,
    pub etcd_prefix: String,
    pub ca_file: String,
    pub client_cert_file: String,
    pub client_key_file: String,
}

impl Config {
    pub fn parse(yaml: &str, version: Version) -> Result<Self> {
        let document: Value = serde_saphyr::from_str(yaml)?;
        if document["apiVersion"] != "k0s.k0sproject.io/v1beta1" || document["kind"] != "ClusterConfig" {
            return Err("not a k0s.k0sproject.io/v1beta1 ClusterConfig".into());
        }
        refuse_unknown_fields(&document)?;
        Ok(Self {
            port: api_port(&document)?,
            names: names(&document, version)?,
            external_address: field(&document, "api.externalAddress")?.filter(|it: &String| !it.is_empty()),
            certificate_lifetime: field::<kube::core::Duration>(&document, "api.ca.certificatesExpireAfter")?
                .map_or(Ok(time::Duration::days(365)), |it| std::time::Duration::from(it).try_into())?,
            service_cidr: field(&document, "network.serviceCIDR")?.unwrap_or("10.96.0.0/12".into()),
            cluster_domain: field(&document, "network.clusterDomain")?.unwrap_or("cluster.local".into()),
            extra_args: field(&document, "api.extraArgs")?.unwrap_or_default(),
            storage: storage(&document)?,
            document,
        })
    }
}

/// Reads the field at a dotted `path` under `spec`.
fn field<'a, T: Deserialize<'a>>(document: &'a Value, path: &str) -> Result<Option<T>> {
    let value = path.split('.').fold(&document["spec"], |value, name| &value[name]);
    Option::deserialize(value).context(&format!("spec.{path}"))
}

fn refuse_unknown_fields(document: &Value) -> Result {
    for (section, known) in KNOWN_FIELDS {
        let mut fields =
            document.pointer(section).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        if let Some(unknown) = fields.find(|field| !known.split(' ').any(|name| name == *field)) {
            return Err(format!("unknown field {section}/{unknown}").into());
        }
    }
    Ok(())
}

fn api_port(document: &Value) -> Result<u16> {
    let api = field(document, "api.port")?.unwrap_or(6443);
    let agent = field(document, "konnectivity.agentPort")?.unwrap_or(8132);
    match [api, agent].into_iter().find(|port| api == agent || PORTS_IN_USE.contains(port)) {
        Some(port) => Err(format!("port {port} is already in use").into()),
        None => Ok(api),
    }
}

fn names(document: &Value, version: Version) -> Result<Vec<String>> {
    let knows_ingress = version >= Version(1, 34, 1);
    if !knows_ingress && field::<&str>(document, "konnectivity.externalAddress")?.is_some() {
        return Err("unknown field /spec/konnectivity/externalAddress".into());
    }
    if field::<&str>(document, "api.address")?.is_some() {
        return Err("spec.api.address cannot be right for every pod".into());
    }
    let mut names: Vec<String> = field(document, "api.sans")?.unwrap_or_default();
    if let Some(address) =
        field::<&str>(document, "api.externalAddress")?.filter(|address| !address.is_empty())
    {
        if field(document, "network.nodeLocalLoadBalancing.enabled")? == Some(true) {
            return Err("node-local load balancing cannot be used with an external address".into());
        }
        let host = match address.rsplit_once(':') {
            Some((host, port)) if knows_ingress && !is_host(address) && port.parse::<u16>().is_ok() => host,
            _ => address,
        };
        names.push(host.trim_matches(['[', ']']).to_owned());
    }
    match names.iter().find(|name| !is_host(name)) {
        Some(name) => Err(format!("{name:?} is neither an IP address nor a DNS name").into()),
        None => Ok(names),
    }
}

fn is_host(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    name.parse::<IpAddr>().is_ok() || name.split('.').all(is_label)
}

fn storage(document: &Value) -> Result<Storage> {
    match field(document, "storage.type")?.unwrap_or("etcd") {
        "etcd" => field(document, "storage.etcd.externalCluster")?.map_or(Ok(Storage::Local), external_etcd),
        "kine" => match field(document, "storage.kine.dataSource")?.unwrap_or("") {
            source if source.is_empty() || source.starts_with("sqlite://") => Ok(Storage::Local),
            source if source.contains("://") => {
                Err("the stand-in has no kine, so it can only mimic SQLite".into())
            }
            _ => Err("the kine data source must have the form <backend>://...".into()),
        },
        other => Err(format!("unsupported storage type {other:?}").into()),
    }
}

fn external_etcd(etcd: ExternalEtcd) -> Result<Storage> {
    if etcd.endpoints.is_empty() || etcd.endpoints.iter().any(String::is_empty) || etcd.etcd_prefix.is_empty()
    {
        return Err("external etcd needs endpoints and etcdPrefix".into());
    }
    let missing = [&etcd.ca_file, &etcd.client_cert_file, &etcd.client_key_file].map(String::is_empty);
    if missing.contains(&true) && missing.contains(&false) {
        return Err("external etcd needs all three TLS files or none".into());
    }
    Ok(Storage::External(etcd))
}

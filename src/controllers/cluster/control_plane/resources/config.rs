//! The k0s configuration: the user's document with Trefoil's values on top.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{RuntimeInputs, flags};
use crate::controllers::cluster::config::k0s_config::{DATA_SOURCE_PLACEHOLDER, external_etcd};
use crate::controllers::cluster::config::version::Release;
use crate::controllers::cluster::config::{Config, Kine, Storage};
use crate::k8s::json;

/// For `etcd_access.sh`. From `/`, where an entrypoint of the user's starts, it is the real file too.
pub const GUARDED_ETCD_CA: &str = "../../../var/lib/k0s/pki/etcd-ca.crt";

/// The configuration file. It holds nothing more than k0s needs, because a field that a version lacks is fatal.
pub fn document(config: &Config, runtime: &RuntimeInputs) -> Value {
    let mut document = config.k0s_config.clone();
    // k0s refuses an external address together with node-local load balancing.
    let address = (!is_enabled(config, "nodeLocalLoadBalancing")).then(|| address_for_pods(config, runtime));
    let ours = json!({"spec": {
        "api": {
            "port": config.service.api_port,
            "address": null,
            "externalAddress": address,
            "sans": subject_names(config, runtime),
        },
        "konnectivity": {"agentPort": config.service.konnectivity_port},
        "storage": storage(config),
    }});
    json_patch::merge(&mut document, &ours);
    for (flag, value) in flags::of_api_server(config, runtime) {
        *json::entry(json::slot(&mut document, "spec.api.extraArgs"), flag) = value.into();
    }
    json_patch::merge(&mut document["spec"], &config.ingress_settings());
    document
}

/// The address at which the hosted cluster's pods, konnectivity's agents among them, reach the control plane.
///
/// They ask the hosted cluster's DNS, which does not know the Services of this one.
fn address_for_pods<'a>(config: &Config, runtime: &'a RuntimeInputs) -> &'a str {
    let RuntimeInputs { address, service_ips, .. } = runtime;
    if !is_name_of_service(config, address) {
        return address;
    }
    // An IPv6 address would make that the hosted cluster's primary family.
    let ip = service_ips.iter().find(|ip| ip.parse::<Ipv4Addr>().is_ok()).or(service_ips.first());
    ip.unwrap_or(address)
}

pub fn is_name_of_service(config: &Config, address: &str) -> bool {
    service_names(config).any(|name| name == address)
}

fn is_enabled(config: &Config, load_balancing: &str) -> bool {
    config.k0s_config["spec"]["network"][load_balancing]["enabled"] == true
}

/// The port for the hosted `kubernetes` Endpoints, if k0s keeps them and not the API server.
pub fn endpoints_port(config: &Config) -> Option<i32> {
    let is_balanced =
        is_enabled(config, "nodeLocalLoadBalancing") || is_enabled(config, "controlPlaneLoadBalancing");
    let is_k0ss = !is_balanced && !config.disables("endpoint-reconciler") && !config.has_own_config_file();
    is_k0ss.then_some(config.service.api_port)
}

/// Whether this k0s version takes the Cluster's etcd for its own, and would change its members.
pub fn manages_external_etcd(config: &Config) -> bool {
    let affected = Release::new(1, 35, 5)..Release::new(1, 36, 0);
    config.etcd().is_some()
        && Release::parse(&config.version).is_some_and(|release| affected.contains(&release))
}

fn is_dynamic(config: &Config) -> bool {
    config.switch("--enable-dynamic-config").unwrap_or(true)
}

/// The `network` section that k0s obeys, if that is the one in Trefoil's file.
pub fn static_network(config: &Config) -> Option<Value> {
    (!is_dynamic(config) && !config.has_own_config_file())
        .then(|| config.k0s_config["spec"]["network"].clone())
}

/// What the hosted cluster's `ClusterConfig` should hold, unless the user turned dynamic configuration off.
pub fn hosted_config(config: &Config, runtime: &RuntimeInputs) -> Option<Value> {
    if !is_dynamic(config) {
        return None;
    }
    let mut spec = document(config, runtime).get_mut("spec")?.take();
    spec.as_object_mut()?.remove("storage");
    if let Some(Value::Object(network)) = spec.get_mut("network") {
        network.remove("controlPlaneLoadBalancing");
    }
    Some(spec)
}

fn subject_names(config: &Config, runtime: &RuntimeInputs) -> BTreeSet<String> {
    let users = config.k0s_config["spec"]["api"]["sans"].as_array().into_iter().flatten();
    let users = users.filter_map(Value::as_str).filter(|name| !name.is_empty()).map(str::to_owned);
    users
        .chain([runtime.address.clone()])
        .chain(config.ingress.as_ref().map(|ingress| ingress.konnectivity_host.clone()))
        .chain(config.external_address.clone())
        .chain(service_names(config))
        .chain(runtime.service_ips.iter().cloned())
        .collect()
}

/// The names of the API Service in the DNS of this cluster.
fn service_names(config: &Config) -> impl Iterator<Item = String> {
    let service = config.names.service(config.service.type_);
    config.names.service_hosts(&service).into_iter().chain([format!("{service}.{}", config.names.namespace)])
}

fn storage(config: &Config) -> Value {
    let kine = |source: &str| json!({"type": "kine", "kine": {"dataSource": source}});
    match &config.storage {
        Storage::Kine(Kine::Sqlite) => {
            let users = &config.k0s_config["spec"]["storage"]["kine"];
            // Older versions fill in their default file only when the whole section is absent.
            let has_arguments = config.takes_kine_arguments()
                && (!users["extraArgs"].is_null() || !users["rawArgs"].is_null());
            json!({"type": "kine", "kine": has_arguments.then(|| json!({"dataSource": null}))})
        }
        Storage::Kine(Kine::Url(url)) => kine(url),
        Storage::Kine(Kine::Nats(nats)) => kine(&nats.data_source()),
        Storage::Kine(Kine::Secret(_)) => kine(DATA_SOURCE_PLACEHOLDER),
        Storage::Etcd(_) => {
            let mut etcd = external_etcd(config);
            if manages_external_etcd(config) {
                etcd["caFile"] = json!(GUARDED_ETCD_CA);
            }
            json!({"type": "etcd", "etcd": {"externalCluster": etcd}})
        }
    }
}

/// Writes JSON, which is YAML in which every string is quoted, so that no user text can change the structure.
pub fn to_yaml(document: &Value) -> String {
    let mut text = String::new();
    for letter in format!("{document:#}\n").chars() {
        // JSON leaves these as they are, but YAML forbids them or reads them as line breaks.
        if matches!(
            letter,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        ) {
            let _ = write!(text, "\\u{:04x}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}

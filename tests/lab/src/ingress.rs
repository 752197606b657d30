//! A real HAProxy that routes by SNI, configured from Ingresses as their controller would.

use std::{fmt::Write, net::TcpStream, process::Command};

use serde_json::{Value, json};

use crate::{
    Kube, Lab, Process, eventually,
    json::{items, text},
    node_tier::NODE_ADDRESS,
};

/// Passes each host of the Ingresses in `namespace` through to its Service, until it is dropped.
pub fn pass_through(lab: &Lab, namespace: &str, address: &str) -> Process {
    let kube = lab.within(namespace);
    let (mut front, mut backs) = (String::new(), String::new());
    for rule in kube.list("ingress", "").iter().flat_map(|ingress| items(&ingress["spec"]["rules"])) {
        let (host, service) = (text(&rule["host"]), &rule["http"]["paths"][0]["backend"]["service"]);
        let target = kube.get("service", text(&service["name"]))["spec"]["clusterIP"].take();
        writeln!(front, "  use_backend {host} if {{ req.ssl_sni -i {host} }}").unwrap();
        writeln!(backs, "backend {host}\n  server only {}:{}", text(&target), service["port"]["number"])
            .unwrap();
    }
    let inspection =
        "  tcp-request inspect-delay 5s\n  tcp-request content accept if { req.ssl_hello_type 1 }";
    start(lab, address, &format!("\n{inspection}\n{front}{backs}"))
}

/// Answers with a certificate of its own, as a proxy does whose passthrough is off.
pub fn end_tls(lab: &Lab, address: &str) -> Process {
    let own = rcgen::generate_simple_self_signed(["ingress.local".to_owned()]).unwrap();
    let file = lab
        .sandbox()
        .write(&format!("haproxy/{address}.pem"), own.cert.pem() + &own.signing_key.serialize_pem());
    start(lab, address, &format!(" ssl crt {}\n", file.display()))
}

fn start(lab: &Lab, address: &str, rest: &str) -> Process {
    let defaults = "global\n  maxconn 500\ndefaults\n  mode tcp\n  timeout connect 5s\n  timeout client 1h\n  timeout server 1h";
    let file = lab.sandbox().write(
        &format!("haproxy/{address}.cfg"),
        format!("{defaults}\nfrontend all\n  bind {address}{rest}"),
    );
    let mut process = lab.sandbox().spawn(Command::new("haproxy").args(["-db", "-f"]).arg(file));
    eventually("HAProxy", || {
        process.assert_running();
        TcpStream::connect(address)
    });
    process
}

/// In the node tier: the `ingress` of a Cluster, with two host names for which `kube`'s DNS gives the node's address.
pub fn hosts_on_node(kube: &Kube, cluster: &str, port: u16) -> Value {
    let [api, konnectivity] = ["api", "konnectivity"].map(|role| {
        let name = format!("{cluster}-{role}");
        kube.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"clusterIP": "None"}}));
        kube.create(&json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4", "endpoints": [{"addresses": [NODE_ADDRESS]}], "ports": [{"port": port}],
        }));
        format!("{name}.default.svc.cluster.local")
    });
    json!({"apiHost": api, "konnectivityHost": konnectivity, "port": port})
}

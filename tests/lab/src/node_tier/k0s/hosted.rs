//! What k0s does in the cluster that it runs, once the API server is ready.

use std::{net::ToSocketAddrs, path::Path, thread, time::Duration};

use serde_json::{Value, json};

use super::{
    PKI, Result, Version,
    applier::Applier,
    config::{Config, Storage},
    flags::Flags,
    members, stacks,
};
use crate::{Kube, Refusal};

const TICK: Duration = Duration::from_secs(1);
const CLUSTER_CONFIGS: &str = "/apis/k0s.k0sproject.io/v1beta1/namespaces/kube-system/clusterconfigs";
const ENDPOINTS: &str = "/api/v1/namespaces/default/endpoints/kubernetes";
/// Settings that come from the file alone.
const FILE_ONLY: [(&str, &[&str]); 2] = [
    ("/spec", &["api", "storage", "installConfig"]),
    ("/spec/network", &["serviceCIDR", "clusterDomain", "controlPlaneLoadBalancing"]),
];

/// Returns only if k0s would exit.
pub fn maintain(config: &Config, flags: &Flags, version: Version) -> Result {
    let kube = Kube::connect(Path::new(&format!("{PKI}/admin.conf"))).within("kube-system");
    let mut applier = Applier::default();
    let mut apply_until = |is_done: &dyn Fn() -> bool| {
        loop {
            applier.run(&kube);
            if is_done() {
                break;
            }
            thread::sleep(TICK);
        }
    };
    let etcd = match &config.storage {
        Storage::External(etcd) if members::are_reconciled_by(version) => Some(etcd),
        _ => None,
    };
    // The real k0s loses this race more often than not: the applier finds the folders still empty.
    apply_until(&|| true);
    stacks::write_chart_crd()?;
    apply_until(&|| kube.serves("charts.helm.k0sproject.io"));
    if let Some(etcd) = etcd {
        members::write_crd()?;
        apply_until(&|| kube.serves("etcdmembers.etcd.k0sproject.io"));
        members::connect(etcd)?;
    }
    let round = || -> Result {
        let live =
            if flags.dynamic_config { seed(&kube, &config.document)? } else { config.document.clone() };
        stacks::write_configured(
            &live["spec"],
            flags,
            config.external_address.as_deref().unwrap_or_default(),
        )?;
        etcd.map_or(Ok(()), |etcd| members::reconcile(&kube, etcd))?;
        config.external_address.as_ref().map_or(Ok(()), |address| publish(&kube, address, config.port))
    };
    apply_until(&|| {
        round().unwrap_or_else(|error| eprintln!("{error}"));
        false
    });
    Ok(())
}

/// The hosted `ClusterConfig`. One that exists wins over the file, even across restarts.
fn seed(kube: &Kube, config: &Value) -> Result<Value> {
    match kube.read(&format!("{CLUSTER_CONFIGS}/k0s")) {
        Err(Refusal { code: 404, .. }) => {}
        found => return Ok(found?),
    }
    let image = json!({"type": "object", "required": ["image", "version"], "x-kubernetes-preserve-unknown-fields": true});
    let images = json!({"type": "object", "properties": {"coredns": image}, "x-kubernetes-preserve-unknown-fields": true});
    kube.try_apply(&stacks::definition(
        "k0s.k0sproject.io",
        "ClusterConfig",
        "Namespaced",
        &json!({"images": images}),
    ))?;
    Ok(kube.request("POST", CLUSTER_CONFIGS, "application/json", &cluster_wide(config))?)
}

pub fn cluster_wide(config: &Value) -> Value {
    let mut object = config.clone();
    object["metadata"] = json!({"name": "k0s", "namespace": "kube-system"});
    for (section, fields) in FILE_ONLY {
        if let Some(section) = object.pointer_mut(section).and_then(Value::as_object_mut) {
            section.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
    object
}

/// Keeps the `kubernetes` Endpoints. Like k0s, it compares the addresses and not the port.
fn publish(kube: &Kube, address: &str, port: u16) -> Result {
    let addresses: Vec<_> = (address, port).to_socket_addrs()?.map(|it| json!({"ip": it.ip()})).collect();
    if kube.read(ENDPOINTS).is_ok_and(|live| live["subsets"][0]["addresses"] == json!(addresses)) {
        return Ok(());
    }
    kube.try_apply(&json!({
        "apiVersion": "v1",
        "kind": "Endpoints",
        "metadata": {"name": "kubernetes", "namespace": "default"},
        "subsets": [{"addresses": addresses, "ports": [{"name": "https", "port": port, "protocol": "TCP"}]}],
    }))?;
    Ok(())
}

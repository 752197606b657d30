//! How k0s 1.35.5 and later patches treat an external etcd: as their own, at the word of the hosted cluster.

use std::{fs, process::Command};

use serde_json::json;

use super::{Context, Result, Version, config::ExternalEtcd, stacks};
use crate::{
    Kube,
    json::{items, text},
    output_of,
};

const MEMBERS: &str = "/apis/etcd.k0sproject.io/v1beta1/etcdmembers";
const CA_COPY: &str = "/run/k0s/etcd-ca.crt";

pub fn are_reconciled_by(version: Version) -> bool {
    (Version(1, 35, 5)..Version(1, 36, 0)).contains(&version)
}

pub fn write_crd() -> Result {
    let crd = stacks::definition("etcd.k0sproject.io", "EtcdMember", "Cluster", &json!({}));
    stacks::write("etcd", "etcd-crd-etcd.k0sproject.io_etcdmembers.yaml", &[crd])
}

/// Like k0s, it reads the CA once for each client, from its own working directory.
pub fn connect(etcd: &ExternalEtcd) -> Result {
    Ok(fs::write(CA_COPY, fs::read(&etcd.ca_file).context("failed to create etcd client")?)?)
}

/// Removes each member that an EtcdMember asks to leave, and says in its status how that went.
pub fn reconcile(kube: &Kube, etcd: &ExternalEtcd) -> Result {
    let list = kube.read(MEMBERS)?;
    let is_due = |member: &&serde_json::Value| {
        let status = &member["status"];
        member["spec"]["leave"] == true && status["memberID"].is_string() && status["message"].is_null()
    };
    for member in items(&list["items"]).filter(is_due) {
        let mut etcdctl = Command::new("etcdctl");
        etcdctl.args(["--endpoints", &etcd.endpoints.join(","), "--cacert", CA_COPY]);
        etcdctl.args(["--cert", &etcd.client_cert_file, "--key", &etcd.client_key_file]);
        etcdctl.args(["member", "remove", text(&member["status"]["memberID"])]);
        let removed = connect(etcd).and_then(|()| Ok(output_of(&mut etcdctl, "")?));
        let status = json!({"status": {"message": removed.unwrap_or_else(|error| error.to_string())}});
        let path = format!("{MEMBERS}/{}/status", text(&member["metadata"]["name"]));
        kube.request("PATCH", &path, "application/merge-patch+json", &status)?;
    }
    Ok(())
}

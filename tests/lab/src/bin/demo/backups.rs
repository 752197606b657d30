//! A backup, a mistake, and a restore.

use serde_json::json;
use trefoil_lab::{Kube, eventually};

use crate::{show_plugin, step};

pub fn run(host: &Kube, cluster: &str) {
    let (guest, service) = (host.hosted(cluster), host.get("svc", &format!("kmc-{cluster}")));
    // Without a node, the name of the Service leads nowhere.
    let server = format!("--server=https://{}:30443", service["spec"]["clusterIP"].as_str().unwrap());
    let in_guest = |line: &str| {
        let arguments: Vec<_> = line.split(' ').chain([&*server]).collect();
        print!("\ntenant$ kubectl {line}\n{}", eventually(line, || guest.try_kubectl(&arguments, "")));
    };

    step("Taking a backup, to a claim and without encryption; docs/how-to/backups.md shows S3 and age");
    in_guest("create configmap precious --from-literal=answer=42");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    host.create(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "vault"}, "spec": spec}));
    let backup = json!({"store": {"persistentVolumeClaim": {"claimName": "vault"}}, "unencrypted": true});
    host.patch("kmc", cluster, &json!({"spec": {"backup": backup}}));
    show_plugin(host, &format!("backup kmc/{cluster}"));
    show_plugin(host, &format!("status kmc/{cluster}"));

    step("Deleting something by mistake, and restoring the backup");
    in_guest("delete configmap precious");
    show_plugin(host, &format!("restore kmc/{cluster} latest --yes"));
    host.wait_healthy_cluster(cluster);
    in_guest("get configmap precious");
}

//! A backup, a mistake, and a restore.

use std::time::Duration;

use serde_json::json;
use trefoil_lab::{Kube, eventually, eventually_within};

use crate::{show, step};

pub fn run(host: &Kube, cluster: &str) {
    let (guest, service) = (host.hosted(cluster), host.get("svc", &format!("kmc-{cluster}")));
    // Without a node, the name of the Service leads nowhere.
    let server = format!("--server=https://{}:30443", service["spec"]["clusterIP"].as_str().unwrap());
    let in_guest = |line: &str| {
        let arguments: Vec<_> = line.split(' ').chain([&*server]).collect();
        print!("\ntenant$ kubectl {line}\n{}", eventually(line, || guest.try_kubectl(&arguments, "")));
    };

    step("Taking a backup, to a claim and without encryption; docs/backups.md shows S3 and age");
    in_guest("create configmap precious --from-literal=answer=42");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    host.create(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "vault"}, "spec": spec}));
    let backup = json!({"store": {"persistentVolumeClaim": {"claimName": "vault"}}, "unencrypted": true});
    host.patch("kmc", cluster, &json!({"spec": {"backup": backup}}));
    show(host, &["annotate", "kmc", cluster, "trefoil.dev/backup-requested=now"]);
    host.wait_condition("kmc", cluster, "BackedUp=True");
    show(host, &["get", "kmc", "--output=wide"]);

    step("Deleting something by mistake, and restoring the backup");
    in_guest("delete configmap precious");
    let spec = json!({"clusterName": cluster, "backup": "latest"});
    host.create(&json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": "ClusterRestore", "metadata": {"name": "undo"}, "spec": spec}));
    let mut shown = String::new();
    eventually_within(Duration::from_mins(5), "the restore", || {
        let status = host.get("clusterrestores", "undo")["status"].take();
        if let Some(phase) = status["phase"].as_str().filter(|phase| *phase != shown) {
            println!("clusterrestore: {phase}");
            phase.clone_into(&mut shown);
        }
        (shown == "Succeeded").then_some(()).ok_or(status)
    });
    host.wait_healthy_cluster(cluster);
    show(host, &["get", "clusterrestores"]);
    in_guest("get configmap precious");
}

//! A backup and a restore of a large database, with a real etcd and a real S3 server.

use std::time::Instant;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use trefoil_lab::{
    Lab, condition, eventually_within, host_control_planes, hosted_etcd, hosted_jobs,
    s3::{S3, age_key},
};

use crate::gauges::{PATIENCE, heading, in_parallel, report};

const MEBIBYTES: usize = 1024;

pub fn large_database(lab: &Lab) {
    heading(&format!("A database of {MEBIBYTES} MiB: time, and the peak memory of Trefoil's container"));
    host_control_planes(lab, lab.namespace());
    let (_operator, s3) =
        (lab.operator(|_| ()), S3::start(lab.sandbox(), "127.0.0.1", &lab.sandbox().path("s3")));
    let (identity, recipient) = age_key(&[]);
    lab.create(&S3::credentials());
    lab.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": identity}}));
    let spec = json!({
        "replicas": 0, "service": {"type": "ClusterIP"}, "storage": {"etcd": {"persistence": {"size": "4Gi"}}},
        "backup": {"store": s3.store(), "ageRecipients": [recipient]},
    });
    lab.create(&json!({"apiVersion": "k0smotron.io/v1beta2", "kind": "Cluster", "metadata": {"name": "big"}, "spec": spec}));
    lab.wait_condition("kmc", "big", "StorageHealthy=True");
    let (member, value) =
        (hosted_etcd::seat(lab.namespace(), "kmc-big-etcd-0"), BASE64_STANDARD.encode(vec![7; 1 << 20]));
    in_parallel(MEBIBYTES, |number| {
        let entry = json!({"key": BASE64_STANDARD.encode(number.to_string()), "value": value});
        eventually_within(PATIENCE, "a write", || member.call("kv/put", &entry));
    });

    let measure = |what, kind, name, r#type| {
        let started = Instant::now();
        eventually_within(PATIENCE, what, || {
            let found = condition(&lab.get(kind, name), r#type).clone();
            (found["status"] == "True").then_some(()).ok_or(found)
        });
        report(what, format!("{:.1?}, {} KiB", started.elapsed(), hosted_jobs::take_peak_kibibytes()));
    };
    lab.kubectl(&["annotate", "kmc", "big", "trefoil.dev/backup-requested=now"]);
    measure("backup, encrypted and read back", "kmc", "big", "BackedUp");
    report("its size in bytes", &lab.get("kmc", "big")["status"]["backup"]["sizeBytes"]);
    let spec = json!({"clusterName": "big", "backup": "latest", "identitySecretName": "key"});
    lab.create(&json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": "ClusterRestore", "metadata": {"name": "back"}, "spec": spec}));
    measure("restore in place, with its trial", "clusterrestores", "back", "Ready");
}

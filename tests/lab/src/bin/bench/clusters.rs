//! Many Clusters that wait for their pods, and many of which some never answer.
//!
//! No pod runs. The benchmark marks each StatefulSet ready, and the lab's own API server, whose CA the
//! Clusters are given, answers for the healthy ones.

use std::{
    fs,
    net::TcpListener,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, condition, eventually_within};

use crate::{
    fleet,
    gauges::{Changes, PATIENCE, Usage, at_rest, heading, in_parallel, median, report},
};

const COUNT: usize = 200;
const WAITING: usize = 100;
const ONE_SILENT_IN: usize = 10;
/// In its first minute, a Cluster is probed more often.
pub const SETTLING: Duration = Duration::from_secs(70);

pub fn pods_cannot_start(lab: &Lab) {
    heading(&format!("{WAITING} Clusters on etcd whose pods cannot start"));
    let (kube, operator) = (fleet::namespace(lab, "waiting"), lab.operator(|_| ()));
    let (sets, started) = (Changes::watch(&kube, "statefulsets"), Instant::now());
    in_parallel(WAITING, |number| {
        kube.create(&json!({"apiVersion": "k0smotron.io/v1beta2", "kind": "Cluster", "metadata": {"name": name(number)}, "spec": {}}));
    });
    let time = sets.after(2 * WAITING) - started;
    operator.await_rest(WAITING);
    report("until all have their StatefulSets", format!("{time:.1?}, with {:.2?} of CPU", operator.cpu()));
    at_rest(&operator, Duration::from_secs(5));
    report("peak resident memory", operator.peak_memory());
}

/// Has the lab's API server trust a Cluster's admin kubeconfig, and the reverse.
pub fn lend_authorities(lab: &Lab, kube: &Kube, number: usize) {
    let read = |name| fs::read_to_string(lab.sandbox().path(name)).unwrap();
    let (authority, cluster) = (json!({"tls.crt": read("ca.crt"), "tls.key": read("ca.key")}), name(number));
    for purpose in ["ca", "admin-signer"] {
        let metadata =
            json!({"name": format!("{cluster}-{purpose}"), "labels": {"trefoil.dev/cluster": cluster}});
        kube.create(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": authority}),
        );
    }
}

pub fn port_of(lab: &Lab) -> u16 {
    lab.server().rsplit(':').next().unwrap().parse().unwrap()
}

pub fn some_never_answer(lab: &Lab) {
    let silent = COUNT / ONE_SILENT_IN;
    heading(&format!("{COUNT} Clusters, of which {silent} never answer"));
    let kube = fleet::namespace(lab, "tenants");
    in_parallel(COUNT, |number| lend_authorities(lab, &kube, number));
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [mute.local_addr().unwrap().port(), port_of(lab)];

    let (operator, sets) = (lab.operator(|_| ()), Changes::watch(&kube, "statefulsets"));
    let started = Instant::now();
    in_parallel(COUNT, |number| {
        kube.create(&on_kine(number, ports[usize::from(number % ONE_SILENT_IN != 0)]));
    });
    let time = sets.after(COUNT) - started;
    await_count(&kube, "KubeconfigSecretAvailable", "True", COUNT);
    report(
        "until all have keys, children and a kubeconfig",
        format!("{time:.1?}, with {:.1?} of CPU", operator.cpu()),
    );

    let started = Instant::now();
    in_parallel(COUNT, |number| mark_ready(&kube, number));
    await_count(&kube, "Available", "True", COUNT - silent);
    report("from ready pods until the others are Available", format!("{:.1?}", started.elapsed()));
    eventually_within(PATIENCE, "the silent ones to be reported", || {
        let is_reported = |cluster: &&Value| {
            condition(cluster, "ControlPlaneFunctional")["reason"] == "APIServerUnreachable"
        };
        let reported = kube.list("kmc", "").iter().filter(is_reported).count();
        (reported == silent).then_some(()).ok_or(reported)
    });

    at_rest(&operator, SETTLING);

    let edit = |number: usize| {
        let (sets, started) = (Changes::watch(&kube, "statefulsets"), Instant::now());
        kube.patch("kmc", &name(number * ONE_SILENT_IN + 1), &json!({"spec": {"replicas": 2}}));
        sets.after(1) - started
    };
    report("replicas edit until the StatefulSet changed, median", median((0..10).map(edit).collect()));
    report("peak resident memory", operator.peak_memory());
}

pub fn name(number: usize) -> String {
    format!("tenant-{number}")
}

pub fn on_kine(number: usize, port: u16) -> Value {
    json!({
        "apiVersion": "k0smotron.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"name": name(number)},
        "spec": {
            "externalAddress": "127.0.0.1",
            "service": {"type": "ClusterIP", "apiPort": port},
            "storage": {"type": "kine", "kine": {"dataSourceURL": "postgres://127.0.0.1/tenant"}},
        },
    })
}

fn mark_ready(kube: &Kube, number: usize) {
    let name = format!("kmc-{}", name(number));
    let generation = kube.wait("sts", &name, |_| true)["metadata"]["generation"].take();
    let status = json!({"observedGeneration": generation, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    kube.patch("sts", &format!("{name}/status"), &json!({"status": status}));
}

fn await_count(kube: &Kube, r#type: &str, status: &str, count: usize) {
    eventually_within(PATIENCE, r#type, || {
        let found = kube
            .list("kmc", "")
            .iter()
            .filter(|cluster| condition(cluster, r#type)["status"] == status)
            .count();
        (found == count).then_some(()).ok_or(found)
    });
}

//! Many Clusters, of which some never answer.
//!
//! No pod runs. The benchmark marks each StatefulSet ready, and the lab's own API server, whose CA the
//! Clusters are given, answers for the healthy ones.

use std::{
    fs,
    net::TcpListener,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, condition, eventually_within};

use crate::{
    fleet,
    gauges::{Changes, PATIENCE, Usage, heading, in_parallel, median, report},
};

const COUNT: usize = 200;
/// The front proxy's CA, the service-account key, and last of all writes the kubeconfig.
const SECRETS_EACH: usize = 3;
const ONE_SILENT_IN: usize = 10;
const REST: Duration = Duration::from_mins(1);
/// The first probes also write to each hosted cluster.
const SETTLING: Duration = Duration::from_secs(20);

pub fn some_never_answer(lab: &Lab) {
    let silent = COUNT / ONE_SILENT_IN;
    heading(&format!("{COUNT} Clusters, of which {silent} never answer"));
    let kube = fleet::namespace(lab, "tenants");
    let read = |name| fs::read_to_string(lab.sandbox().path(name)).unwrap();
    let authority = json!({"tls.crt": read("ca.crt"), "tls.key": read("ca.key")});
    kube.create(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ca"}, "stringData": authority}),
    );
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports =
        [mute.local_addr().unwrap().port(), lab.server().rsplit(':').next().unwrap().parse().unwrap()];

    let (operator, secrets) = (lab.operator(|_| ()), Changes::watch(&kube, "secrets"));
    let started = Instant::now();
    in_parallel(COUNT, |number| {
        kube.create(&manifest(number, ports[usize::from(number % ONE_SILENT_IN != 0)]));
    });
    let time = secrets.after(COUNT * SECRETS_EACH) - started;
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

    sleep(SETTLING);
    let (cpu, writes) = (operator.cpu(), operator.writes());
    sleep(REST);
    let spent = operator.cpu().saturating_sub(cpu);
    report(
        &format!("{REST:?} at rest"),
        format!(
            "{:.2}% of a core, {} writes",
            100.0 * spent.div_duration_f64(REST),
            operator.writes() - writes
        ),
    );

    let edit = |number: usize| {
        let (sets, started) = (Changes::watch(&kube, "statefulsets"), Instant::now());
        kube.patch("kmc", &name(number * ONE_SILENT_IN + 1), &json!({"spec": {"replicas": 2}}));
        sets.after(1) - started
    };
    report("replicas edit until the StatefulSet changed, median", median((0..10).map(edit).collect()));
    report("peak resident memory", operator.peak_memory());
}

fn name(number: usize) -> String {
    format!("tenant-{number}")
}

fn manifest(number: usize, port: u16) -> Value {
    json!({
        "apiVersion": "k0smotron.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"name": name(number)},
        "spec": {
            "externalAddress": "127.0.0.1",
            "service": {"type": "ClusterIP", "apiPort": port},
            "storage": {"type": "kine", "kine": {"dataSourceURL": "postgres://127.0.0.1/tenant"}},
            "certificateRefs": [{"type": "ca", "name": "ca"}],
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

//! What the worst that one namespace can ask for does to the process, and to an edit in another namespace.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, Webhook, condition, eventually, eventually_within};

use crate::{
    fleet,
    gauges::{PATIENCE, Usage, heading, report},
};

pub fn worst_cases(start: impl Fn() -> Arc<Lab>) {
    heading(
        "One namespace at its worst: peak memory, slowest /healthz, slowest edit elsewhere, time until done",
    );
    let copy =
        |number| json!({"op": "copy", "from": "/spec/template", "path": format!("/spec/template/{number}")});
    let level = |number| format!("l{}: &l{0} [{}]\n", number + 1, format!("*l{number},").repeat(8));
    let aliases = ["l0: &l0 [x]\n".to_owned(), (0..5).map(level).collect()].concat();
    let cases = [
        (
            "a patch that copies the template into itself 20 times",
            vec![cluster("json", &[(0..20).map(copy).collect::<Value>().to_string()])],
        ),
        ("64 patches with nested aliases", vec![cluster("merge", &vec![aliases; 64])]),
        ("256 subsets of 1,500 variables", vec![united("wide", 256, 1_500)]),
        ("256 subsets of 12,000 variables (over the limit)", vec![united("wider", 256, 12_000)]),
        ("16 subsets of 15,000 variables", vec![united("deep", 16, 15_000)]),
        (
            "16 objects of 64 subsets of 1,500 variables",
            (0..16).map(|number| united(&format!("many-{number}"), 64, 1_500)).collect(),
        ),
    ];
    for (what, objects) in cases {
        beside(&start(), what, |kube| {
            let created: Vec<_> = objects.iter().map(|object| kube.create(object)).collect();
            for object in &created {
                await_verdict(kube, object);
            }
        });
    }
    let lab = start();
    beside(&lab, "40 objects behind a webhook that hangs", |kube| {
        let webhook = Webhook::start(&lab, kube.namespace(), |_| None);
        (0..40).for_each(|number| drop(kube.create(&united(&format!("slow-{number}"), 1, 0))));
        eventually("the first writes to time out", || {
            (webhook.calls() > 16).then_some(()).ok_or(webhook.calls())
        });
    });
}

/// Keeps asking for health, and editing an object in another namespace, for as long as `work` takes.
fn beside(lab: &Lab, what: &str, work: impl FnOnce(&Kube)) {
    let (loud, quiet) = (fleet::namespace(lab, "loud"), fleet::namespace(lab, "quiet"));
    let operator = lab.operator(|command| {
        command.arg("--leader-elect").args(["--leader-elect-namespace", "trefoil-system"]);
    });
    await_verdict(&quiet, &quiet.create(&united("web", 1, 0)));
    let (is_done, started) = (AtomicBool::new(false), Instant::now());
    let slowest = |step: &dyn Fn(usize)| {
        let time = |round| {
            thread::sleep(Duration::from_millis(100));
            let started = Instant::now();
            step(round);
            started.elapsed()
        };
        (1..usize::MAX)
            .take_while(|round| *round == 1 || !is_done.load(Ordering::Relaxed))
            .map(time)
            .max()
            .unwrap()
    };
    let (health, edit, taken) = thread::scope(|scope| {
        let health = scope.spawn(|| slowest(&|_| drop(operator.fetch("/healthz").unwrap())));
        let edit = scope.spawn(|| slowest(&|round| scale(&quiet, round)));
        work(&loud);
        is_done.store(true, Ordering::Relaxed);
        let taken = started.elapsed();
        (health.join().unwrap(), edit.join().unwrap(), taken)
    });
    report(what, format!("{}, {health:.0?}, {edit:.0?}, {taken:.1?}", operator.peak_memory()));
}

fn scale(kube: &Kube, replicas: usize) {
    kube.patch("ud", "web", &json!({"spec": {"replicas": replicas}}));
    kube.wait("deploy", "web-s0", |workload| workload["spec"]["replicas"] == replicas);
}

/// Waits until it has all its workloads, or has been refused.
fn await_verdict(kube: &Kube, object: &Value) {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
    eventually_within(PATIENCE, name, || {
        let object = kube.get(kind, name);
        let has_verdict =
            ["SubsetProvisioned", "Stalled"].iter().any(|it| condition(&object, it)["status"] == "True");
        has_verdict.then_some(()).ok_or(object["status"].to_string())
    });
}

fn cluster(patch_type: &str, contents: &[String]) -> Value {
    let target = json!({"kind": "StatefulSet", "component": "control-plane"});
    let patches: Vec<_> = contents
        .iter()
        .map(|it| json!({"target": target, "patch": {"type": patch_type, "content": it}}))
        .collect();
    json!({"apiVersion": "k0smotron.io/v1beta2", "kind": "Cluster", "metadata": {"name": "bomb"}, "spec": {"patches": patches}})
}

pub fn united(name: &str, subsets: usize, variables: usize) -> Value {
    let variables: Vec<_> = (0..variables)
        .map(|number| json!({"name": format!("VARIABLE_{number:05}"), "value": "x".repeat(20)}))
        .collect();
    let (labels, container) =
        (json!({"labels": {"app": name}}), json!({"name": "main", "image": "app:1", "env": variables}));
    let template = json!({"metadata": labels, "spec": {"template": {"metadata": labels, "spec": {"containers": [container]}}}});
    let subsets: Vec<_> = (0..subsets).map(|number| json!({"name": format!("s{number}")})).collect();
    json!({
        "apiVersion": "apps.kruise.io/v1alpha1", "kind": "UnitedDeployment", "metadata": {"name": name},
        "spec": {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": {"deploymentTemplate": template}, "topology": {"subsets": subsets}},
    })
}

//! UnitedDeployments, against a plain client that makes the same writes.

use std::{
    ops::Range,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, Operator, ZONES};

use crate::{
    fleet,
    gauges::{Changes, Usage, heading, in_parallel, median, report},
};

const COUNT: u16 = 500;
const EDITS: usize = 100;
const SAMPLE: &str = "sample";

pub fn costs(lab: &Lab) {
    heading(&format!("{COUNT} UnitedDeployments of three patched subsets, created by four clients"));

    let operator = lab.operator(|_| ());
    operator.await_rest(1);
    report("CPU to start and list the fleet", format!("{:.2?}", operator.cpu()));
    let kube = fleet::namespace(lab, "united");
    let Cost { time, cpu, writes } = create(&kube, &operator, COUNT);
    report("time until all children exist", format!("{time:.2?}"));
    report("operator CPU", format!("{cpu:.2?}"));
    report(
        "API writes per UnitedDeployment, its creation aside",
        format!("{:.2}", f64::from(writes) / f64::from(COUNT)),
    );

    let (whole, after_answer) = time_edits(&kube, 0..EDITS, |name| {
        // Keeps the server free of reads meanwhile, and lets the status and the Event be written.
        sleep(Duration::from_millis(150));
        kube.wait("ud", name, |edited| edited["status"]["observedGeneration"] == 2);
    });
    report("replicas edit until three children changed, median", whole);
    report("the same, counted from the answer to the edit", after_answer);
    operator.await_rest(0);
    report("peak resident memory", operator.peak_memory());
    drop(operator);
    restart(lab, COUNT);

    let (whole, _) = time_edits(&kube, EDITS..2 * EDITS, |name| {
        let patch = json!([{"op": "replace", "path": "/spec/replicas", "value": 3}]);
        in_parallel(ZONES.len(), |zone| {
            kube.patch("deployments", &format!("{name}-{}", ZONES[zone]), &patch);
        });
    });
    report("the floor: the edit and three patches by a plain client", whole);
}

/// The median time until an edit has reached the children: from sending it, and from the answer to it.
fn time_edits(kube: &Kube, numbers: Range<usize>, follow_up: impl Fn(&str)) -> (String, String) {
    let children = Changes::watch(kube, "deployments");
    let edit = |number| {
        let started = Instant::now();
        kube.patch("ud", &name(number), &json!({"spec": {"replicas": 9}}));
        let answered = Instant::now();
        follow_up(&name(number));
        let changed = children.after(ZONES.len());
        (changed - started, changed - answered)
    };
    let (whole, after_answer) = numbers.map(edit).unzip();
    (median(whole), median(after_answer))
}

pub fn tenfold(lab: &Lab) {
    let count = 10 * COUNT;
    heading(&format!("{count} UnitedDeployments"));
    if lab.find("namespace", "united").is_some() {
        clear(&lab.within("united"));
    }
    let operator = lab.operator(|_| ());
    operator.await_rest(1);
    let Cost { time, cpu, writes } = create(&fleet::namespace(lab, "tenfold"), &operator, count);
    report("time until all children exist", format!("{time:.2?}"));
    report("operator CPU", format!("{cpu:.2?}"));
    report(
        "API writes per UnitedDeployment, its creation aside",
        format!("{:.2}", f64::from(writes) / f64::from(count)),
    );
    report("peak resident memory", operator.peak_memory());
    drop(operator);
    restart(lab, count);
}

struct Cost {
    time: Duration,
    cpu: Duration,
    writes: u32,
}

fn create(kube: &Kube, operator: &Operator, count: u16) -> Cost {
    let (children, count) = (Changes::watch(kube, "deployments"), usize::from(count));
    let (writes_before, cpu_before, started) = (operator.writes(), operator.cpu(), Instant::now());
    in_parallel(count, |number| drop(kube.create(&manifest(&name(number)))));
    let time = children.after(count * ZONES.len()) - started;
    operator.await_rest(count);
    Cost { time, cpu: operator.cpu().saturating_sub(cpu_before), writes: operator.writes() - writes_before }
}

fn restart(lab: &Lab, count: u16) {
    let operator = lab.operator(|_| ());
    operator.await_rest(count.into());
    report("API writes after a restart", operator.writes());
    report("peak resident memory after a restart", operator.peak_memory());
}

/// The machine's speed drifts, so Trefoil and the floor take short turns, and each goes first equally often.
pub fn against_the_floor(lab: &Lab) {
    const TURNS: usize = 10;
    const PER_TURN: usize = COUNT as usize / TURNS;
    heading(&format!("{COUNT} UnitedDeployments in {TURNS} turns with the floor, three times"));
    let (served, plain) = (fleet::namespace(lab, "served"), fleet::namespace(lab, "floor"));
    let operator = lab.operator(|command| {
        command.args(["--namespace", served.namespace()]);
    });
    let floor = Floor::like_trefoils(&served);
    for run in 0..=3 {
        let watches = [&served, &plain].map(|kube| Changes::watch(kube, "deployments"));
        let mut times = [Duration::ZERO; 2];
        // The first run warms the server up.
        for turn in 0..if run == 0 { 2 } else { TURNS } {
            for side in [turn % 2, 1 - turn % 2] {
                let started = Instant::now();
                in_parallel(PER_TURN, |number| {
                    let name = name(turn * PER_TURN + number);
                    if side == 0 { drop(served.create(&manifest(&name))) } else { floor.write(&plain, &name) }
                });
                times[side] += watches[side].after(PER_TURN * ZONES.len()) - started;
                operator.wait_idle(0);
            }
        }
        if let ([own, floor], 1..) = (times, run) {
            report(
                "until all children exist, over the floor",
                format!("{own:.2?} / {floor:.2?} = {:.3}", own.div_duration_f64(floor)),
            );
        }
        for kube in [&served, &plain] {
            clear(kube);
        }
        operator.await_rest(0);
    }
}

/// A plain client that writes what Trefoil makes of each object: the object itself, its revision, three children and
/// its status.
struct Floor {
    owned: Vec<String>,
    status: Value,
}

impl Floor {
    fn like_trefoils(kube: &Kube) -> Self {
        kube.create(&manifest(SAMPLE));
        let sample = kube.wait("ud", SAMPLE, |sample| sample["status"]["observedGeneration"] == 1);
        let mut owned = Vec::new();
        for kind in ["ControllerRevision", "Deployment"] {
            owned.extend(kube.list(kind, "").into_iter().map(|object| as_new(object, kind).to_string()));
        }
        assert_eq!(owned.len(), 1 + ZONES.len());
        Self { owned, status: json!([{"op": "add", "path": "/status", "value": sample["status"]}]) }
    }

    fn write(&self, kube: &Kube, name: &str) {
        kube.create(&manifest(name));
        for object in &self.owned {
            kube.create(&serde_json::from_str(&object.replace(SAMPLE, name)).unwrap());
        }
        kube.patch("ud", &format!("{name}/status"), &self.status);
    }
}

fn as_new(mut object: Value, kind: &str) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| matches!(key.as_str(), "name" | "labels" | "annotations" | "ownerReferences"));
    object.as_object_mut().unwrap().remove("status");
    (object["apiVersion"], object["kind"]) = ("apps/v1".into(), kind.into());
    object
}

fn clear(kube: &Kube) {
    for kind in ["ud", "deployments", "controllerrevisions"] {
        kube.request("DELETE", &kube.collection(kind), "application/json", &Value::Null).unwrap();
    }
}

fn name(number: usize) -> String {
    format!("app-{number}")
}

pub fn manifest(name: &str) -> Value {
    let patches = [
        json!({"metadata": {"labels": {"tier": "edge"}}}),
        json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "2", "memory": "800Mi"}}}]}}),
        json!({"spec": {"containers": [{"name": "main", "env": [{"name": "K8S_CONTAINER_NAME", "value": "main"}]}]}}),
    ];
    let subsets = ZONES.iter().zip(patches).map(|(zone, patch)| {
        let in_zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]});
        json!({"name": zone, "nodeSelectorTerm": {"matchExpressions": [in_zone]}, "patch": patch})
    });
    let (labels, selector) = (json!({"labels": {"app": name}}), json!({"matchLabels": {"app": name}}));
    let container = json!({
        "name": "main",
        "image": "web:1",
        "ports": [{"containerPort": 80}],
        "env": [{"name": "MODE", "value": "production"}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    let pod = json!({"metadata": labels, "spec": {"containers": [container]}});
    json!({
        "apiVersion": "apps.kruise.io/v1alpha1",
        "kind": "UnitedDeployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": 6,
            "selector": selector,
            "template": {"deploymentTemplate": {"metadata": labels, "spec": {"selector": selector, "template": pod}}},
            "topology": {"subsets": subsets.collect::<Vec<_>>()},
        },
    })
}

//! What a pod's change costs in a large UnitedDeployment. The benchmark stands in for the kubelets and for the
//! Deployment controller.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, ZONES};

use crate::{
    fleet,
    gauges::{Usage, heading, in_parallel, report},
    united,
};

const SINGLE: u32 = 40;
const BURST: u32 = 400;

pub fn events(lab: &Lab) {
    let (kube, mut existing) = (fleet::namespace(lab, "large"), 0);
    kube.create(&united::manifest("web"));
    for size in [2_000, 20_000] {
        heading(&format!("One UnitedDeployment of {size} pods"));
        let operator = lab.operator(|_| ());
        kube.patch("ud", "web", &json!({"spec": {"replicas": size}}));
        kube.wait("ud", "web", |web| web["status"]["observedGeneration"] == web["metadata"]["generation"]);
        let workloads = kube.list("deployments", "");
        in_parallel(size - existing, |number| add_pod(&kube, existing + number, &workloads));
        existing = size;
        let report_unready = |workload: &Value, unready: u32| {
            let all = workload["spec"]["replicas"].as_u64().unwrap();
            let ready = all - u64::from(unready);
            let generation = &workload["metadata"]["generation"];
            let status = json!({"observedGeneration": generation, "replicas": all, "updatedReplicas": all, "readyReplicas": ready, "availableReplicas": ready});
            kube.patch(
                "deployments",
                &format!("{}/status", workload["metadata"]["name"].as_str().unwrap()),
                &json!({"status": status}),
            );
        };
        // Trefoil answers a workload's first status with an annotation, which makes a new generation.
        for _ in 0..2 {
            kube.list("deployments", "").iter().for_each(|workload| report_unready(workload, 0));
            operator.await_rest(1);
        }
        kube.wait_condition("ud", "web", "Ready=True");
        let first = kube.list("deployments", "").remove(0);

        for (what, count, pause) in
            [("alone", SINGLE, Duration::from_millis(1100)), ("in a burst", BURST, Duration::ZERO)]
        {
            let (cpu, writes, started) = (operator.cpu(), operator.writes(), Instant::now());
            // Half of the events make a pod of the first subset unready, and the others make it ready again.
            for event in 0..count {
                let is_ready = event >= count / 2;
                set_ready(&kube, (event % (count / 2)) as usize * ZONES.len(), is_ready);
                report_unready(&first, if is_ready { count - event - 1 } else { event + 1 });
                sleep(pause);
            }
            let time = started.elapsed();
            operator.await_rest(0);
            let (cpu, writes) = (operator.cpu().saturating_sub(cpu) / count, operator.writes() - writes);
            report(
                &format!("{count} pod events {what}"),
                format!("{cpu:.2?} of CPU each; {writes} writes in {time:.1?}"),
            );
        }
        report("peak resident memory", operator.peak_memory());
    }
}

fn add_pod(kube: &Kube, number: usize, workloads: &[Value]) {
    let workload = &workloads[number % workloads.len()];
    let set = format!("{}-6f8d9b5c74", workload["metadata"]["name"].as_str().unwrap());
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": workload["metadata"]["uid"], "controller": true});
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    let metadata = json!({"name": format!("pod-{number}"), "labels": labels, "ownerReferences": [owner]});
    let spec = json!({"containers": [{"name": "main", "image": "web:1"}]});
    kube.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    set_ready(kube, number, true);
}

fn set_ready(kube: &Kube, number: usize, is_ready: bool) {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status =
        json!({"phase": "Running", "conditions": [{"type": "PodScheduled", "status": "True"}, ready]});
    kube.patch("pods", &format!("pod-{number}/status"), &json!({"status": status}));
}

//! What a pod's change costs in a large UnitedDeployment. The benchmark stands in for the kubelets and for the
//! workloads' controllers.

use std::{sync::Arc, thread::sleep, time::Duration};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, Operator, ZONES};

use crate::{
    fleet,
    gauges::{Usage, heading, in_parallel, report},
    united,
};

const SINGLE: u32 = 20;
const BURST: u32 = 400;

struct Web {
    kube: Kube,
    operator: Operator,
    kind: &'static str,
}

pub fn events(start: impl Fn() -> Arc<Lab>) {
    for (kind, size) in
        ["Deployment", "StatefulSet"].into_iter().flat_map(|kind| [(kind, 2_000), (kind, 20_000)])
    {
        heading(&format!("One UnitedDeployment of {size} pods in {kind}s"));
        let lab = start();
        let web = Web { kube: fleet::namespace(&lab, "large"), operator: lab.operator(|_| ()), kind };
        web.create(size);
        web.measure("at rest");
        report("peak resident memory", web.operator.peak_memory());
        web.roll_first_subset();
        web.measure("during a rollout");
        if kind == "Deployment" {
            let strategy = json!({"type": "Adaptive", "adaptive": {"reserveUnschedulablePods": true}});
            web.edit(&json!({"topology": {"scheduleStrategy": strategy}}));
            web.measure("while it also reserves pods");
        }
    }
}

impl Web {
    fn create(&self, size: usize) {
        let mut web = united::manifest("web");
        let template = web["spec"]["template"]["deploymentTemplate"].take();
        web["spec"]["template"] = json!({self.template_field(): template});
        (web["spec"]["replicas"], web["spec"]["updateStrategy"]) =
            (size.into(), json!({"type": "Sequential"}));
        self.kube.create(&web);
        self.edit(&json!({}));
        for zone in ZONES {
            let workload = self.workload(zone);
            in_parallel(size_of(&workload), |ordinal| {
                self.kube.create(&self.pod(&workload, ordinal));
                self.set_ready(zone, ordinal, true);
            });
        }
        // Trefoil answers a workload's first status with an annotation, which makes a new generation.
        for _ in 0..3 {
            for zone in ZONES {
                self.report_status(&self.workload(zone), 0, false);
            }
            self.operator.await_rest(1);
        }
        self.kube.wait_condition("ud", "web", "Ready=True");
    }

    /// Leaves the first subset on a new revision, and the second on its way there.
    fn roll_first_subset(&self) {
        let pod = json!({"metadata": {"annotations": {"release": "2"}}});
        self.edit(&json!({"template": {self.template_field(): {"spec": {"template": pod}}}}));
        let (first, before) = (self.workload(ZONES[0]), self.workload(ZONES[1])["spec"]["template"].take());
        in_parallel(size_of(&first), |ordinal| {
            let metadata = self.pod(&first, ordinal)["metadata"].take();
            self.kube.patch("pods", metadata["name"].as_str().unwrap(), &json!({"metadata": metadata}));
        });
        for _ in 0..3 {
            self.report_status(&self.workload(ZONES[0]), 0, false);
            self.operator.await_rest(0);
        }
        assert_ne!(
            self.workload(ZONES[1])["spec"]["template"],
            before,
            "{}",
            self.kube.get("ud", "web")["status"]
        );
    }

    /// Half of the events make a pod of the second subset unready, and the others make it ready again.
    fn measure(&self, when: &str) {
        let (zone, is_rolling) = (ZONES[1], when != "at rest");
        for _ in 0..3 {
            self.report_status(&self.workload(zone), 0, is_rolling);
            self.operator.await_rest(0);
        }
        let workload = self.workload(zone);
        for (what, count, pause) in
            [("alone", SINGLE, Duration::from_millis(1100)), ("in a burst", BURST, Duration::ZERO)]
        {
            let (writes, cpu) = (self.operator.writes(), self.operator.cpu());
            for event in 0..count {
                let is_ready = event >= count / 2;
                self.set_ready(zone, (event % (count / 2)) as usize, is_ready);
                self.report_status(
                    &workload,
                    if is_ready { count - event - 1 } else { event + 1 },
                    is_rolling,
                );
                sleep(pause);
            }
            sleep(Duration::from_secs(2));
            let (cpu, writes) =
                (self.operator.cpu().saturating_sub(cpu) / count, self.operator.writes() - writes);
            report(
                &format!("{count} pod events {what}, {when}"),
                format!("{cpu:.2?} of CPU each; {writes} writes"),
            );
        }
    }

    fn edit(&self, spec: &Value) {
        self.kube.patch("ud", "web", &json!({"spec": spec}));
        self.kube
            .wait("ud", "web", |web| web["status"]["observedGeneration"] == web["metadata"]["generation"]);
        self.operator.await_rest(1);
    }

    fn template_field(&self) -> &'static str {
        if self.kind == "Deployment" { "deploymentTemplate" } else { "statefulSetTemplate" }
    }

    fn workload(&self, zone: &str) -> Value {
        self.kube.get(self.kind, &format!("web-{zone}"))
    }

    fn pod(&self, workload: &Value, ordinal: usize) -> Value {
        let name = workload["metadata"]["name"].as_str().unwrap();
        let (kind, set) = if self.kind == "Deployment" {
            ("ReplicaSet", format!("{name}-6f8d9b5c74"))
        } else {
            (self.kind, name.to_owned())
        };
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": set, "uid": workload["metadata"]["uid"], "controller": true});
        let mut labels = workload["spec"]["template"]["metadata"]["labels"].clone();
        labels["controller-revision-hash"] = release_of(workload).into();
        let metadata =
            json!({"name": format!("{name}-{ordinal}"), "labels": labels, "ownerReferences": [owner]});
        let spec = json!({"containers": [{"name": "main", "image": "web:1"}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    fn report_status(&self, workload: &Value, unready: u32, is_rolling: bool) {
        let (all, release) = (size_of(workload), release_of(workload));
        let (ready, updated) = (all - unready as usize, if is_rolling { 0 } else { all });
        let mut status = json!({
            "observedGeneration": workload["metadata"]["generation"],
            "replicas": all, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready,
        });
        if self.kind == "StatefulSet" {
            (status["currentRevision"], status["updateRevision"]) =
                (if is_rolling { "1" } else { release }.into(), release.into());
        }
        let name = workload["metadata"]["name"].as_str().unwrap();
        self.kube.patch(self.kind, &format!("{name}/status"), &json!({"status": status}));
    }

    fn set_ready(&self, zone: &str, ordinal: usize, is_ready: bool) {
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        let status =
            json!({"phase": "Running", "conditions": [{"type": "PodScheduled", "status": "True"}, ready]});
        self.kube.patch("pods", &format!("web-{zone}-{ordinal}/status"), &json!({"status": status}));
    }
}

fn size_of(workload: &Value) -> usize {
    workload["spec"]["replicas"].as_u64().unwrap().try_into().unwrap()
}

fn release_of(workload: &Value) -> &str {
    workload["spec"]["template"]["metadata"]["annotations"]["release"].as_str().unwrap_or("1")
}

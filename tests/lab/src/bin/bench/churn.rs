//! Whether memory levels off while objects come and go, each under a new name.

use std::time::{Duration, Instant};

use serde_json::json;
use trefoil_lab::Lab;

use crate::{
    fleet,
    gauges::{Usage, heading, in_parallel, report},
    neighbours::united,
};

const ALIVE: usize = 20;
const SAMPLES: u32 = 6;
const SAMPLE_INTERVAL: Duration = Duration::from_secs(40);

pub fn memory_over_time(lab: &Lab) {
    heading("Objects created and deleted without a pause: resident memory");
    let (kube, operator, started) = (fleet::namespace(lab, "churn"), lab.operator(|_| ()), Instant::now());
    let mut rounds = 0;
    for sample in 1..=SAMPLES {
        while started.elapsed() < SAMPLE_INTERVAL * sample {
            rounds += 1;
            in_parallel(ALIVE, |number| {
                let name = format!("web-{rounds}-{number}");
                kube.create(&united(&name, 2, 1));
                let target = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "UnitedDeployment", "name": name});
                kube.create(&json!({
                    "apiVersion": "experimental.kubeblocks.io/v1alpha1", "kind": "NodeCountScaler",
                    "metadata": {"name": name}, "spec": {"targetRef": target},
                }));
                for kind in ["ud", "ncs"] {
                    kube.wait(kind, &name, |object| object["status"]["conditions"].is_array());
                }
            });
            // This lab has no garbage collector.
            for kind in ["ncs", "ud", "deploy", "controllerrevision"] {
                kube.request("DELETE", &kube.collection(kind), "application/json", &json!({})).unwrap();
            }
        }
        report(
            &format!("after {:?} and {} objects", SAMPLE_INTERVAL * sample, 2 * ALIVE * rounds),
            operator.memory(),
        );
    }
}

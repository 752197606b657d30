//! All three kinds, on simulated nodes.

use serde_json::Value;
use trefoil_lab::{Lab, Options, ZONES, condition, eventually, example, host_control_planes, node};

use crate::{backups, show, stay_up, step};

/// Each example, its kind, and the conditions that make it healthy.
const EXAMPLES: [(&str, &str, &[&str]); 3] = [
    ("node-count-scaler", "ncs", &["ScaleReady"]),
    ("united-deployment", "ud", &["Ready"]),
    ("cluster", "kmc", &["Available", "StorageHealthy", "ControlPlaneUpToDate"]),
];

const SIMULATED: &str = "\
Real: etcd, the API server, controller manager and scheduler, Trefoil under its chart's RBAC, and the hosted
cluster's own etcd, API server and Jobs, which run as local processes on the certificates that Trefoil issued.
Simulated: nodes and volumes. No container runs, so neither does k0s; a stand-in marks scheduled pods ready.
To see the real k0s and a real worker, set TREFOIL_LAB_K0S as docs/node-tier.md describes.";

pub fn run(stays_up: bool) {
    step(&format!("Starting Kubernetes on loopback, with a node in each of {}", ZONES.join(", ")));
    let lab = Lab::start(&Options { audit: false, ..Options::default() });
    host_control_planes(&lab, lab.namespace());

    step("Starting Trefoil");
    let mut operator = lab.operator(|_| ());

    step("Applying the examples");
    for (name, ..) in EXAMPLES {
        let applied = lab.try_kubectl(&["apply", "-f", "-"], &example(name)).unwrap();
        print!("$ kubectl apply -f examples/{name}.yaml\n{applied}");
    }

    step("Waiting until all three are healthy");
    await_health(&lab);
    show(&lab, &["get", "ncs,ud,kmc"]);

    step("Adding a fourth node");
    lab.create(&node("node-d", ZONES[0]));
    eventually("the scaler", || {
        let scaler = lab.list("ncs", "").remove(0);
        (scaler["status"]["componentStatuses"][0]["readyReplicas"] == 4).then_some(()).ok_or(scaler)
    });
    await_health(&lab);
    show(&lab, &["get", "ncs,deployments"]);

    backups::run(&lab, "tenant");
    operator.assert_running();
    step("What you saw");
    println!("{SIMULATED}");
    if stays_up {
        stay_up(&lab, "kubectl get ncs,ud,kmc,pods");
    }
}

/// Prints each object's progress as it changes.
fn await_health(lab: &Lab) {
    let mut shown = EXAMPLES.map(|_| Value::Null);
    eventually("the examples to be healthy", || {
        let mut unhealthy = Vec::new();
        for ((_, kind, healthy), shown) in EXAMPLES.iter().zip(&mut shown) {
            let object = lab.list(kind, "").remove(0);
            let progress = &condition(&object, "Reconciling")["message"];
            if let Some(message) = progress.as_str().filter(|_| progress != shown) {
                println!("{kind}: {}", message.replace('\n', " "));
                shown.clone_from(progress);
            }
            if !progress.is_null() || healthy.iter().any(|name| condition(&object, name)["status"] != "True")
            {
                unhealthy.push(object["status"].clone());
            }
        }
        if unhealthy.is_empty() { Ok(()) } else { Err(Value::from(unhealthy)) }
    });
}

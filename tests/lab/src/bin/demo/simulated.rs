//! All three kinds, on simulated nodes.

use trefoil_lab::{Lab, Options, ZONES, eventually, example, host_control_planes, node};

use crate::{backups, rollout, show, show_plugin, stay_up, step, zones};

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
    for name in ["node-count-scaler", "united-deployment", "cluster"] {
        let applied = lab.try_kubectl(&["apply", "-f", "-"], &example(name)).unwrap();
        print!("$ kubectl apply -f examples/{name}.yaml\n{applied}");
    }

    step("Waiting until all three are healthy");
    show_plugin(&lab, "status --wait");

    step("Adding a fourth node");
    lab.create(&node("node-d", ZONES[0]));
    eventually("the scaler", || {
        let scaler = lab.list("ncs", "").remove(0);
        (scaler["status"]["componentStatuses"][0]["readyReplicas"] == 4).then_some(()).ok_or(scaler)
    });
    show_plugin(&lab, "status ncs/edge-cache --wait");
    show(&lab, &["get", "deployments"]);

    zones::run(&lab);

    rollout::run(&lab);

    backups::run(&lab, "tenant");
    operator.assert_running();
    step("What you saw");
    println!("{SIMULATED}");
    if stays_up {
        stay_up(
            &lab,
            "kubectl trefoil status  # only in the namespace default do etcd and API servers really run",
        );
    }
}

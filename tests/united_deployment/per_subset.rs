//! Subsets whose sizes belong to scalers: the real autoscaler controller, and one of the user's own.

use serde_json::{Value, json};
use trefoil_lab::{Fault, Lab, MetricsApi, Options, Proxy, Scenario, documents, eventually, example};

use crate::united_deployment::support::*;

const FIELD: &str = "deploymentTemplate";

fn wait_ready_pods(s: &Scenario, sizes: &[i64]) -> Value {
    s.wait_sizes(DEPLOYMENT, sizes);
    let total = sizes.iter().sum::<i64>();
    s.wait(UD, "web", |web| web["status"]["readyReplicas"] == total && web["status"]["replicas"] == total);
    s.ready()
}

#[test]
fn each_zone_follows_its_own_load_through_a_rollout_an_abort_and_a_drain() {
    let lab =
        Lab::start(&Options { controller_flags: &[MetricsApi::QUICK_AUTOSCALER], ..Options::default() });
    let (metrics, mut s) = (MetricsApi::start(&lab), Scenario::start_in(&lab));
    // The example asks for 60 millicores in each pod.
    let load = |node, pods: usize| metrics.set_load(node, 60 * pods - 5);
    let haste = json!({
        "updateStrategy": {"sequential": {"soakSeconds": 0, "pauseAfter": ["zone-a"]}},
        "perSubset": {"horizontalPodAutoscaler": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}},
    });
    let manifest = documents(&example("united-deployment/zonal-web")).remove(0);
    s.create(&merged(manifest, &json!({"metadata": {"name": "web"}, "spec": haste})));
    load("node-b", 4);
    assert_eq!(wait_ready_pods(&s, &[2, 4, 2])["spec"].get("replicas"), None);
    s.reports("ScalersActive=True");

    s.set_image(FIELD, "web:2");
    s.reports("Paused=True/WaitingForPromotion");
    load("node-a", 3);
    load("node-c", 3);
    s.wait_sizes(DEPLOYMENT, &[3, 4, 3]);
    assert_eq!(s.images(DEPLOYMENT), ["web:2", "nginx:1.27", "nginx:1.27"]);
    s.plugin("abort ud web").ok();
    assert_eq!(s.images(DEPLOYMENT), ["nginx:1.27"; 3]);
    s.plugin("undo ud web").ok();
    wait_ready_pods(&s, &[3, 4, 3]);

    s.plugin("drain ud web zone-c").ok();
    wait_ready_pods(&s, &[4, 6, 0]);
    assert_eq!(
        (s.find("hpa", "web-zone-c"), &s.get("hpa", "web-zone-b")["spec"]["minReplicas"]),
        (None, &json!(6))
    );
    s.plugin("undrain ud web zone-c").ok();
    wait_ready_pods(&s, &[3, 4, 3]);
    s.wait("hpa", "web-zone-b", |scaler| scaler["spec"]["minReplicas"] == 2);
    s.reports("ScalersActive=True");
    let events = s.kubectl(&["events"]);
    assert!(!events.contains("undid an edit"), "{events}");
    s.assert_settled();
}

#[test]
fn a_switch_either_way_keeps_every_pod_and_a_users_own_scaler_is_not_fought() {
    let mut s = running(FIELD, &json!({}));
    let first = s.pod_uids("app=web");
    // This failure ends the reconcile before it has a status to report.
    let proxy = Proxy::start(s.lab());
    proxy.set_policy(|call| {
        if call.is_write && call.path.ends_with("/uniteddeployments/web") {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    s.variables.push(("KUBECONFIG", proxy.kubeconfig().into()));
    s.restart();
    s.set("/topology/sizing", "PerSubset".into());
    s.reports("Reconciling=True/ServerError");
    s.reports("Ready=Unknown/ServerError");
    s.variables.clear();
    s.restart();
    s.wait(UD, "web", |web| web["spec"].get("replicas").is_none());
    s.reports("ReplicasAllocated=True/SizedPerSubset");
    s.ready();
    s.assert_settled();

    let writes = s.writes().len();
    s.kubectl(&["scale", "deployment/web-a", "--replicas=4"]);
    let status = wait_ready_pods(&s, &[4, 1, 1])["status"].take();
    assert_eq!(status["subsetReplicas"], json!({"a": 4, "b": 1, "c": 1}));
    s.assert_settled();
    assert!(s.writes()[writes..].iter().all(|write| write.resource != "deployments"), "{:?}", s.writes());
    s.patch(DEPLOYMENT, "web-a", &json!({"spec": {"minReadySeconds": 7}}));
    s.wait(DEPLOYMENT, "web-a", |child| {
        child["spec"].get("minReadySeconds").is_none() && child["spec"]["replicas"] == 4
    });

    let pods = s.pod_uids("app=web");
    s.set("/topology/sizing", "Shared".into());
    s.reports("ReplicasAllocated=False/SizesKept");
    assert_eq!(wait_ready_pods(&s, &[4, 1, 1])["spec"]["replicas"], 6);
    assert!(s.pod_uids("app=web") == pods && first.iter().all(|pod| pods.contains(pod)));
    s.assert_settled();
    s.edit(&json!({"replicas": 9}));
    eventually("the shares to apply", || {
        (s.ready()["status"]["readyReplicas"] == 9).then_some(()).ok_or("they do not")
    });
    s.wait_sizes(DEPLOYMENT, &[3, 3, 3]);

    s.set("/topology/sizing", "PerSubset".into());
    s.reports("ReplicasAllocated=True/SizedPerSubset");
    s.kubectl(&["scale", "ud/web", "--replicas=2"]);
    s.reports("SettingsApplied=False");
    let pods = s.pod_uids("app=web");
    s.set("/topology/sizing", "Shared".into());
    s.reports("ReplicasAllocated=True/AllAllocated");
    assert_eq!((&s.ready()["spec"]["replicas"], s.pod_uids("app=web")), (&json!(9), pods));
}

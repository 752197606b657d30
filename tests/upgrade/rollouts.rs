//! A rollout that stands at a gate, and another that is aborted.

use serde_json::{Value, json};
use trefoil_lab::{Scenario, eventually};

const GATED: &str = "gated";
const ABORTED: &str = "aborted";

pub fn create(s: &Scenario) {
    for name in [GATED, ABORTED] {
        let metadata = json!({"labels": {"app": name}});
        let pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
        let mut spec = json!({
            "replicas": 2,
            "selector": {"matchLabels": {"app": name}},
            "updateStrategy": {"type": "Sequential", "sequential": {"pauseAfter": ["a"]}},
            "template": {"deploymentTemplate": {"metadata": metadata, "spec": {"template": pod}}},
            "topology": {"subsets": [{"name": "a"}, {"name": "b"}]},
        });
        if name == GATED {
            // Today's build pauses such Deployments, which must restart no pod and stop no scaling.
            spec["updateStrategy"]["sequential"]["maxUnavailableSubsets"] = 1.into();
            spec["template"]["deploymentTemplate"]["spec"]["strategy"] = json!({"type": "Recreate"});
        }
        s.create(&json!({
            "apiVersion": "apps.kruise.io/v1alpha1",
            "kind": "UnitedDeployment",
            "metadata": {"name": name},
            "spec": spec,
        }));
    }
}

/// The aborted revision is a healthy one, so that nothing but the abort keeps it from running.
pub fn prepare(s: &Scenario) {
    let path = "/spec/template/deploymentTemplate/spec/template/spec/containers/0/image";
    for name in [GATED, ABORTED] {
        s.wait_condition("ud", name, "Ready=True");
        s.patch("ud", name, &json!([{"op": "replace", "path": path, "value": "app:2"}]));
    }
    let at_gate = s.wait_condition("ud", ABORTED, "Paused=True/WaitingForPromotion");
    let abort = json!({"trefoil.dev/abort": at_gate["status"]["updatedRevision"]});
    s.patch("ud", ABORTED, &json!({"metadata": {"annotations": abort}}));
    wait_standing(s);
}

pub fn wait_standing(s: &Scenario) {
    s.wait_condition("ud", GATED, "Paused=True/WaitingForPromotion");
    wait_pods(s, GATED, &["app:2", "app:1"]);
    s.wait_condition("ud", ABORTED, "Stalled=True/Aborted");
    wait_pods(s, ABORTED, &["app:1"; 2]);
}

pub fn check(s: &Scenario) {
    // An edit makes today's build decide anew, and shows which revision it gives to new pods.
    for name in [GATED, ABORTED] {
        s.patch("ud", name, &json!({"spec": {"replicas": 4}}));
    }
    wait_pods(s, GATED, &["app:2", "app:2", "app:1", "app:1"]);
    s.wait_condition("ud", GATED, "Paused=True/WaitingForPromotion");
    s.plugin("promote ud/gated").ok();
    s.wait_condition("ud", GATED, "Ready=True");
    wait_pods(s, GATED, &["app:2"; 4]);

    wait_pods(s, ABORTED, &["app:1"; 4]);
    s.wait_condition("ud", ABORTED, "Stalled=True/Aborted");
}

/// Waits until the pods have these images, in the order of their subsets, and status has counted them.
#[track_caller]
fn wait_pods(s: &Scenario, name: &str, images: &[&str]) {
    eventually(&format!("the pods of {name} to run {images:?}"), || {
        let pods = s.list("pod", &format!("app={name}"));
        let found: Vec<_> = pods.iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect();
        if found == images { Ok(()) } else { Err(Value::from(found)) }
    });
    s.wait("ud", name, |object| {
        object["status"]["replicas"] == images.len() && object["status"]["readyReplicas"] == images.len()
    });
}

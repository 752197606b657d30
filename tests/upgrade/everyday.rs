//! What every release can make: Clusters on each storage, join tokens, UnitedDeployments and a scaler.

use serde_json::json;
use trefoil_lab::{Kube, Scenario, condition, eventually, free_port};

const KMC: &str = "clusters.k0smotron.io";
const JTR: &str = "jointokenrequests.k0smotron.io";
const CLUSTERS: [&str; 5] = ["disposable", "on-etcd", "on-sqlite", "on-secret", "parked"];
const UNITED_DEPLOYMENTS: [&str; 3] = ["web", "store", "legacy"];

pub fn create(s: &Scenario) {
    let with_free = |text: String, port| text.replace(port, &free_port().to_string());
    s.apply_yaml(
        &["API_PORT", "AGENT_PORT"].into_iter().fold(include_str!("everyday.yaml").into(), with_free),
    );
    s.lab().create(&trefoil_lab::node("spare", "zone-a"));
}

/// Leaves a second revision, and a scale-in that is being held. Returns a client with the release's kubeconfig.
pub fn prepare(s: &Scenario) -> Kube {
    wait_settled(s);
    set_image(s, "web", "web:2");
    s.wait("deploy", "agent", |agent| agent["spec"]["replicas"] == 4);
    s.patch("ncs", "agent", &json!({"spec": {"linear": {"nodesPerReplica": 2}}}));
    s.wait_condition("ncs", "agent", "ScalingLimited=True/StabilizationWindow");
    wait_settled(s);
    assert!(s.get("deploy", "legacy-a-x7k2p")["metadata"]["annotations"]["trefoil.dev/adopted"].is_string());
    let tenant = s.hosted("on-etcd");
    tenant.kubectl(&["create", "configmap", "kept"]);
    tenant
}

/// How many of a disposable Cluster's claim and authorities the garbage collector would take with it.
pub fn owned_data(s: &Scenario) -> usize {
    let secrets = vec![s.get("secret", "disposable-ca"), s.get("secret", "disposable-etcd")];
    let all = [s.list("pvc", "cluster=disposable"), secrets].concat();
    all.iter().filter(|object| object["metadata"]["ownerReferences"].is_array()).count()
}

pub fn wait_migrated(s: &Scenario) {
    wait_settled(s);
    eventually("claims and authorities to lose their owners", || match owned_data(s) {
        0 => Ok(()),
        count => Err(count),
    });
}

pub fn check(s: &Scenario, tenant: &Kube) {
    s.wait_condition("ncs", "agent", "ScalingLimited=True/StabilizationWindow");
    edit_everything(s);
    eventually("the data, with the release's kubeconfig", || {
        tenant.read("/api/v1/namespaces/default/configmaps/kept")
    });
}

fn wait_settled(s: &Scenario) {
    for name in CLUSTERS {
        s.wait_condition(KMC, name, "ControlPlaneUpToDate=True");
        s.wait(KMC, name, |cluster| condition(cluster, "Reconciling").is_null());
    }
    for name in ["workers", "for-ever"] {
        s.wait_condition(JTR, name, "JoinTokenSecretCreated=True");
    }
    for name in UNITED_DEPLOYMENTS {
        s.wait_condition("ud", name, "Ready=True");
    }
    s.wait_condition("ncs", "agent", "ScaleReady=True");
}

fn set_image(s: &Scenario, name: &str, image: &str) {
    let template = if name == "store" { "statefulSetTemplate" } else { "deploymentTemplate" };
    let path = format!("/spec/template/{template}/spec/template/spec/containers/0/image");
    s.patch("ud", name, &json!([{"op": "replace", "path": path, "value": image}]));
}

fn edit_everything(s: &Scenario) {
    for name in CLUSTERS {
        s.patch(KMC, name, &json!({"spec": {"resources": {"requests": {"memory": "1Mi"}}}}));
    }
    for name in ["on-etcd", "disposable"] {
        s.patch(KMC, name, &json!({"spec": {"storage": {"etcd": {"args": ["--log-level=error"]}}}}));
    }
    for name in UNITED_DEPLOYMENTS {
        set_image(s, name, "edited:1");
    }
    s.patch("ncs", "agent", &json!({"spec": {"scaleDown": null}}));
    s.wait("deploy", "agent", |agent| agent["spec"]["replicas"] == 2);
    wait_settled(s);
    let (clusters, apps) = (CLUSTERS.join(","), UNITED_DEPLOYMENTS.join(","));
    for (selector, mark) in [
        (format!("component=cluster,cluster in ({clusters})"), "1Mi"),
        (format!("component=etcd,cluster in ({clusters})"), "--log-level=error"),
        (format!("apps.kruise.io/subset-name,app in ({apps})"), "edited:1"),
    ] {
        eventually(&format!("the pods with {selector} to follow the edit"), || {
            let pods = s.list("pod", &selector);
            let follow = !pods.is_empty() && pods.iter().all(|pod| pod["spec"].to_string().contains(mark));
            follow.then_some(()).ok_or("some have not")
        });
    }
    s.delete(JTR, "workers");
    s.wait_gone(JTR, "workers");
    s.delete(KMC, "disposable");
    s.wait_gone("pvc", "etcd-data-kmc-disposable-etcd-0");
    s.wait_gone("secret", "disposable-ca");
}

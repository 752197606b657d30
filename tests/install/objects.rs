//! A small healthy object of each kind.

use std::time::Duration;

use serde_json::{Value, json};
use trefoil_lab::{Kube, condition, eventually_within, free_port};

/// The group that each kind has by default.
pub const SCALER_GROUP: &str = "experimental.kubeblocks.io";
pub const UNITED_GROUP: &str = "apps.kruise.io";
pub const CLUSTER_GROUP: &str = "k0smotron.io";

fn deployment_spec(app: &str) -> Value {
    json!({
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}},
    })
}

/// What [`scaler`] scales.
pub fn scaled_deployment() -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "dns"}, "spec": deployment_spec("dns")})
}

pub fn scaler(group: &str) -> Value {
    json!({
        "apiVersion": format!("{group}/v1alpha1"),
        "kind": "NodeCountScaler",
        "metadata": {"name": "dns"},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "dns"}},
    })
}

pub fn united_deployment(group: &str) -> Value {
    json!({
        "apiVersion": format!("{group}/v1alpha1"),
        "kind": "UnitedDeployment",
        "metadata": {"name": "web"},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"deploymentTemplate": {"metadata": {"labels": {"app": "web"}}, "spec": deployment_spec("web")}},
            "topology": {"subsets": [{"name": "one"}, {"name": "two"}]},
        },
    })
}

pub fn cluster(group: &str) -> Value {
    json!({
        "apiVersion": format!("{group}/v1beta2"),
        "kind": "Cluster",
        "metadata": {"name": "tenant"},
        "spec": {"service": {"type": "NodePort", "apiPort": free_port(), "konnectivityPort": free_port()}},
    })
}

/// The kind as the lab's client names it, and the name.
pub fn address(object: &Value) -> (String, &str) {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap_or(("", "v1"));
    (
        format!("{}.{version}.{group}", object["kind"].as_str().unwrap()),
        object["metadata"]["name"].as_str().unwrap(),
    )
}

/// The condition that says all is well, for Trefoil's kinds.
pub fn health_condition(object: &Value) -> Option<&'static str> {
    match object["kind"].as_str()? {
        "NodeCountScaler" => Some("ScaleReady"),
        "UnitedDeployment" => Some("Ready"),
        "Cluster" => Some("Available"),
        "JoinTokenRequest" => Some("JoinTokenSecretCreated"),
        _ => None,
    }
}

#[track_caller]
pub fn wait_healthy(kube: &Kube, object: &Value) {
    let Some(health) = health_condition(object) else { return };
    let (kind, name) = address(object);
    // A control plane makes keys and boots two programs, which takes minutes on a busy machine.
    eventually_within(Duration::from_mins(5), &format!("{kind} {name} to be healthy"), || {
        let live = kube.get(&kind, name);
        if condition(&live, health)["status"] == "True" { Ok(()) } else { Err(live["status"].clone()) }
    });
}

/// Asserts that the object which `created` describes is still there, with the same spec.
#[track_caller]
pub fn assert_intact(kube: &Kube, created: &Value) {
    let (kind, name) = address(created);
    let live = kube.get(&kind, name);
    assert_eq!(live["metadata"]["uid"], created["metadata"]["uid"], "{kind} {name} was replaced");
    assert!(live["metadata"]["deletionTimestamp"].is_null(), "{kind} {name} is being deleted");
    assert_contains(&live["spec"], &created["spec"]);
}

/// A newer CRD may add defaults.
#[track_caller]
fn assert_contains(live: &Value, original: &Value) {
    match original {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_contains(&live[name], value)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_contains(&live[index], item));
        }
        _ => assert_eq!(live, original),
    }
}

/// Creates a namespace and returns a client in it.
pub fn create_namespace(kube: &Kube, name: &str) -> Kube {
    kube.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    kube.within(name)
}

pub fn original_crd(group: &str, kind: &str, versions: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    })
}

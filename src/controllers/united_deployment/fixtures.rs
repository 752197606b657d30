//! Specs for unit tests.

use serde_json::{Value, json};

use crate::crd::united_deployment::Spec;

/// A workload template for the pods `app=web`.
pub fn template(image: &str) -> Value {
    let metadata = json!({"labels": {"app": "web"}});
    let pods = json!({"metadata": metadata, "spec": {"containers": [{"name": "main", "image": image}]}});
    json!({"metadata": metadata, "spec": {"template": pods}})
}

/// Six pods in Deployments `a`, `b` and `c`, after the merge patch `changes`.
pub fn spec(changes: &Value) -> Spec {
    let mut spec = json!({
        "replicas": 6,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"deploymentTemplate": template("web:1")},
        "topology": {"subsets": [{"name": "a"}, {"name": "b"}, {"name": "c"}]},
    });
    json_patch::merge(&mut spec, changes);
    serde_json::from_value(spec).unwrap()
}

/// The changes that turn [`spec`] into another kind.
pub fn of_kind(field: &str, template: &Value) -> Value {
    let mut templates = json!({"deploymentTemplate": null});
    templates[field] = template.clone();
    json!({"template": templates})
}

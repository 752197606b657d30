//! Fills in what a Cluster's pods leave out from the operator's defaults.
//!
//! It comes after the user's patches, which are how a Cluster sets most of these.

use serde_json::{Value, json};

use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::{Config, images};
use crate::crd::keys::{DEFAULTS_ANNOTATION, IMAGE_ANNOTATION};
use crate::k8s::hash::hash;
use crate::k8s::json;

pub fn fill(config: &Config, kind: ChildKind, component: Component, child: &mut Value) {
    let template = match kind {
        ChildKind::StatefulSet => json::slot(child, "spec.template"),
        ChildKind::CronJob => json::slot(child, "spec.jobTemplate.spec.template"),
        _ => return,
    };
    let (defaults, mut filled) = (&config.defaults, Vec::new());
    let mut fill = |object: &mut Value, field: &str, value: Value| {
        if is_empty(&object[field]) && !is_empty(&value) {
            filled.push(json!({field: value}));
            *json::entry(object, field) = value;
        }
    };
    let (pod, mut moved) = (json::entry(template, "spec"), Vec::new());
    fill(pod, "imagePullSecrets", json!(defaults.image_pull_secrets));
    fill(pod, "nodeSelector", json!(defaults.node_selector));
    fill(pod, "tolerations", json!(defaults.tolerations));
    let first_image = pod["containers"][0]["image"].clone();
    for list in ["initContainers", "containers"] {
        for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            fill(container, "resources", resources(config, component, &container["name"]));
            let image = container["image"].as_str().filter(|image| images::is_default(image));
            if let Some(image) = image
                && !defaults.registry.is_empty()
            {
                container["image"] = json!(images::in_registry(&defaults.registry, image));
                moved = vec![json!(defaults.registry)];
            }
        }
    }
    if pod["containers"][0]["image"] != first_image {
        *json::entry(json::slot(template, "metadata.annotations"), IMAGE_ANNOTATION) = first_image;
    }
    filled.extend(moved);
    if !filled.is_empty() {
        *json::entry(json::slot(template, "metadata.annotations"), DEFAULTS_ANNOTATION) =
            hash(&filled.into()).into();
    }
}

/// A quota on requests refuses a pod in which any container has none.
fn resources(config: &Config, component: Component, container: &Value) -> Value {
    let (defaults, none) = (&config.defaults, serde_json::Map::new());
    let (fleets, cpu, memory) = match (component, container.as_str().unwrap_or_default()) {
        (Component::ControlPlane, "controller" | "certs-init") => (&defaults.resources, "100m", "256Mi"),
        (Component::Etcd, "etcd" | "shell") => (&defaults.etcd.resources, "50m", "64Mi"),
        (Component::ControlPlane, "audit-log") => (&none, "5m", "8Mi"),
        (Component::Etcd, "etcd-defrag") => (&none, "10m", "32Mi"),
        _ => return Value::Null,
    };
    if fleets.is_empty() && config.has_default_requests {
        json!({"requests": {"cpu": cpu, "memory": memory}})
    } else {
        json!(fleets)
    }
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!({}), json!([])].contains(value)
}

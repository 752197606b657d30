//! What a template means, whichever way it is spelt.
//!
//! Kruise and the API server both re-encode what users write and fill in defaults. Two templates with one meaning
//! give the same pods, so going from one to the other must restart nothing. When in doubt, a difference is kept.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::workload::WorkloadKind;
use crate::crd::keys::REVISION_LABEL;
use crate::k8s::hash::hash;
use crate::k8s::json;
use crate::k8s::quantity::thousandths;

/// Maps whose keys are the user's, and in which an empty value counts.
const STRING_MAPS: [&str; 6] =
    ["labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"];
const QUANTITY_MAPS: [&str; 3] = ["limits", "requests", "overhead"];

/// Identifies a pod template, apart from its revision label.
pub fn of_pods(template: &Value, kind: WorkloadKind) -> String {
    let mut template = Cow::Borrowed(template);
    if kind.is_kruises() {
        keep_pull_policies(template.to_mut());
    }
    if json::get(&template, "metadata.labels").get(REVISION_LABEL).is_some() {
        json::take(template.to_mut(), "metadata.labels", REVISION_LABEL);
    }
    hash(&normalize("", &template))
}

/// Identifies a UnitedDeployment's whole `spec.template`.
pub fn of_templates(mut templates: Value) -> String {
    json::take(&mut templates, "", "$patch");
    for template in templates.as_object_mut().into_iter().flat_map(Map::values_mut) {
        // It is overwritten in every workload.
        json::take(template, "spec", "selector");
    }
    for kind in [WorkloadKind::AdvancedStatefulSet, WorkloadKind::CloneSetV1alpha1] {
        templates.pointer_mut(&format!("/{}/spec/template", kind.template_field())).map(keep_pull_policies);
    }
    hash(&normalize("", &templates))
}

/// Kruise's kinds default to `Always`, so there `IfNotPresent` must not be dropped as Kubernetes' default.
fn keep_pull_policies(pod_template: &mut Value) {
    let containers = pod_template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten() {
        if container["imagePullPolicy"] == "IfNotPresent"
            && pull_policy(&container["image"]) == "IfNotPresent"
        {
            container["statesPullPolicy"] = true.into();
        }
    }
}

/// Adds the one default of Kruise's webhooks that differs from Kubernetes'.
pub fn add_kruise_defaults(pod_template: &mut Value) {
    let containers = pod_template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten() {
        if container["imagePullPolicy"].as_str().is_none_or(str::is_empty) {
            *json::entry(container, "imagePullPolicy") = "Always".into();
        }
    }
}

/// Drops what says nothing. `name` is the field that holds `value`, or the list that it is in.
pub fn normalize(name: &str, value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| normalize(name, item)).collect(),
        Value::Object(_) if STRING_MAPS.contains(&name) => value.clone(),
        Value::Object(map) if QUANTITY_MAPS.contains(&name) => {
            map.iter().map(|(key, amount)| (key.clone(), quantity(amount))).collect()
        }
        Value::Object(map) => without_implied_host_ports(
            (map.iter())
                .map(|(key, field)| (key, normalize(key, field)))
                .filter(|(key, field)| !is_empty(key, field) && !is_default(name, value, key, field))
                .map(|(key, field)| (key.clone(), field))
                .collect(),
        ),
        _ if matches!(name, "sizeLimit" | "divisor") => quantity(value),
        _ => value.clone(),
    }
}

/// On the host's network every port is a host port. Kruise's webhook may have spelt that out.
fn without_implied_host_ports(mut spec: Value) -> Value {
    fn elements(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
        list.and_then(Value::as_array_mut).into_iter().flatten()
    }
    if spec["hostNetwork"] != true {
        return spec;
    }
    for list in ["containers", "initContainers"] {
        for port in elements(spec.get_mut(list)).flat_map(|container| elements(container.get_mut("ports"))) {
            if port["hostPort"] == port["containerPort"] {
                json::take(port, "", "hostPort");
            }
        }
    }
    spec
}

fn quantity(amount: &Value) -> Value {
    let text = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
    thousandths(&text).map_or_else(|| text.into(), Value::from)
}

fn is_empty(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // An empty selector matches everything, and an absent one nothing.
        Value::Object(map) => map.is_empty() && !matches!(key, "labelSelector" | "namespaceSelector"),
        // An empty class turns dynamic provisioning off.
        Value::String(text) => text.is_empty() && key != "storageClassName",
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn is_default(name: &str, parent: &Value, key: &str, value: &Value) -> bool {
    match (name, key) {
        (
            _,
            "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty" | "paused",
        ) => value == false,
        (_, "initialDelaySeconds" | "hostPort" | "minReadySeconds" | "divisor") => value == 0,
        (_, "timeoutSeconds" | "successThreshold") => value == 1,
        (_, "failureThreshold") => value == 3,
        (_, "periodSeconds") => value == 10,
        (_, "defaultMode") => value == 0o644,
        (_, "terminationMessagePath") => value == "/dev/termination-log",
        (_, "terminationMessagePolicy") => value == "File",
        (_, "imagePullPolicy") => value == pull_policy(&parent["image"]),
        ("image", "pullPolicy") => value == pull_policy(&parent["reference"]),
        ("spec", "terminationGracePeriodSeconds") => value == 30,
        ("spec", "dnsPolicy") => value == "ClusterFirst",
        ("spec", "restartPolicy") => value == "Always",
        ("spec", "schedulerName") => value == "default-scheduler",
        ("spec", "enableServiceLinks") => value == true,
        ("spec", "serviceAccount") => *value == parent["serviceAccountName"],
        ("spec", "volumeMode") => value == "Filesystem",
        ("ports", "protocol") => value == "TCP",
        ("httpGet", "path") => value == "/",
        ("httpGet", "scheme") => value == "HTTP",
        ("fieldRef", "apiVersion") => value == "v1",
        ("serviceAccountToken", "expirationSeconds") => value == 3600,
        ("iscsi", "iscsiInterface") => value == "default",
        ("volumeClaimTemplates", "status" | "apiVersion" | "kind") => true,
        _ => false,
    }
}

fn pull_policy(image: &Value) -> &'static str {
    let image = image.as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag == Some("latest") || (tag.is_none() && digest.is_empty()) { "Always" } else { "IfNotPresent" }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn container(fields: &Value) -> String {
        let mut container = json!({"name": "main", "image": "registry.test:5000/db:2"});
        json_patch::merge(&mut container, fields);
        of_pods(&json!({"spec": {"containers": [container]}}), WorkloadKind::Deployment)
    }

    #[test]
    fn defaults_empty_values_and_spelling_mean_nothing() {
        for (one, other) in [
            (
                json!({}),
                json!({"imagePullPolicy": "IfNotPresent", "resources": {}, "args": [], "tty": false}),
            ),
            (json!({"image": "host:5000/db"}), json!({"image": "host:5000/db", "imagePullPolicy": "Always"})),
            (json!({"env": [{"name": "A"}]}), json!({"env": [{"name": "A", "value": ""}]})),
            (
                json!({"ports": [{"containerPort": 1}]}),
                json!({"ports": [{"containerPort": 1, "protocol": "TCP"}]}),
            ),
            (
                json!({"resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}}),
                json!({"resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}),
            ),
        ] {
            assert_eq!(container(&one), container(&other), "{other}");
        }
    }

    #[test]
    fn a_host_port_means_nothing_only_on_the_hosts_network() {
        for (list, host_network) in [("containers", true), ("initContainers", true), ("containers", false)] {
            let [implied, stated] = [Value::Null, json!(53)].map(|host_port| {
                let ports = json!([{"containerPort": 53, "hostPort": host_port}]);
                of_pods(
                    &json!({"spec": {"hostNetwork": host_network, list: [{"ports": ports}]}}),
                    WorkloadKind::Deployment,
                )
            });
            assert_eq!(implied == stated, host_network, "{list}");
        }
    }

    #[test]
    fn an_empty_or_false_value_that_changes_the_pod_counts() {
        for fields in [
            json!({"imagePullPolicy": "Always"}),
            json!({"args": [""]}),
            json!({"securityContext": {"allowPrivilegeEscalation": false}}),
            json!({"securityContext": {"runAsUser": 0}}),
            json!({"resources": {"requests": {"cpu": "0"}}}),
        ] {
            assert_ne!(container(&fields), container(&json!({})), "{fields}");
        }
        for spec in [
            json!({"nodeSelector": {"edge": ""}}),
            json!({"topologySpreadConstraints": [{"labelSelector": {}}]}),
            json!({"terminationGracePeriodSeconds": 0}),
            json!({"automountServiceAccountToken": false}),
        ] {
            assert_eq!(normalize("spec", &spec), spec);
        }
    }

    #[test]
    fn if_not_present_is_no_default_for_kruises_kinds() {
        let [absent, stated] = [Value::Null, "IfNotPresent".into()]
            .map(|policy| json!({"spec": {"containers": [{"image": "db:2", "imagePullPolicy": policy}]}}));
        for kind in WorkloadKind::ALL {
            let of_templates =
                |pods| of_templates(json!({kind.template_field(): {"spec": {"template": pods}}}));
            assert_eq!(of_pods(&absent, kind) != of_pods(&stated, kind), kind.is_kruises());
            assert_eq!(of_templates(&absent) != of_templates(&stated), kind.is_kruises());
        }
    }
}

//! Short ways to fill k8s-openapi's types, whose fields are nearly all optional.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapKeySelector, Container, ContainerPort, EnvVar, EnvVarSource, ExecAction,
    ObjectFieldSelector, PodSpec, PodTemplateSpec, Probe, SeccompProfile, SecurityContext, ServicePort,
    VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::object::StringMap;

pub fn default<T: Default>() -> T {
    T::default()
}

pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

pub fn matching(labels: &StringMap) -> LabelSelector {
    LabelSelector { match_labels: Some(labels.clone()), match_expressions: None }
}

pub fn pod_template(labels: StringMap, annotations: Option<StringMap>, spec: PodSpec) -> PodTemplateSpec {
    PodTemplateSpec {
        metadata: Some(ObjectMeta { labels: Some(labels), annotations, ..default() }),
        spec: Some(spec),
    }
}

pub fn container_of(name: &str, image: &str) -> Container {
    Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        ..default()
    }
}

pub fn container_port(name: &str, number: i32) -> ContainerPort {
    ContainerPort { name: Some(name.into()), container_port: number, ..default() }
}

pub fn service_port(name: &str, port: i32) -> ServicePort {
    ServicePort { name: Some(name.into()), port, target_port: Some(IntOrString::Int(port)), ..default() }
}

pub fn variable(name: &str, value: impl Into<String>) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

/// A variable that holds a field of the pod, such as `metadata.name`.
pub fn optional_variable(name: &str, config_map: &str, key: &str) -> EnvVar {
    let config_map_key_ref =
        Some(ConfigMapKeySelector { name: config_map.into(), key: key.into(), optional: Some(true) });
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource { config_map_key_ref, ..default() }),
    }
}

pub fn field_variable(name: &str, path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { field_path: path.into(), api_version: None });
    EnvVar { name: name.into(), value: None, value_from: Some(EnvVarSource { field_ref, ..default() }) }
}

/// Requests or limits.
pub fn amounts(entries: &[(&str, &str)]) -> BTreeMap<String, Quantity> {
    entries.iter().map(|(name, amount)| ((*name).to_owned(), Quantity((*amount).to_owned()))).collect()
}

/// Passes the restricted Pod Security profile.
pub fn unprivileged(user: i64) -> SecurityContext {
    SecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(user),
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { drop: Some(strings(&["ALL"])), add: None }),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..default()
    }
}

pub fn mount(name: &str, path: &str, read_only: Option<bool>) -> VolumeMount {
    VolumeMount { name: name.into(), mount_path: path.into(), read_only, ..default() }
}

pub fn exec_probe(command: &[&str], period: i32, timeout: i32) -> Probe {
    let exec = Some(ExecAction { command: Some(strings(command)) });
    Probe { exec, period_seconds: Some(period), timeout_seconds: Some(timeout), ..default() }
}

/// Keeps the kubelet from expanding `$(NAME)` in a command, an argument or a variable.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

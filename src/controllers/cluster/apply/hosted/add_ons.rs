//! Finds the add-ons that k0s should have applied to a hosted cluster, and that lack an object.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::controllers::cluster::config::built_in_volumes::TELEMETRY_STACK;
use crate::controllers::cluster::resources::k0s::stacks::{STACK_LABEL, Stack};
use crate::hosted::client::{Hosted, HostedError};
use crate::k8s::json;

/// Each resource, and where to list it.
const RESOURCES: [(&str, &str); 7] = [
    ("deployments", "/apis/apps/v1/namespaces/kube-system"),
    ("daemonsets", "/apis/apps/v1/namespaces/kube-system"),
    ("services", "/api/v1/namespaces/kube-system"),
    ("configmaps", "/api/v1/namespaces/kube-system"),
    ("serviceaccounts", "/api/v1/namespaces/kube-system"),
    ("clusterroles", "/apis/rbac.authorization.k8s.io/v1"),
    ("clusterrolebindings", "/apis/rbac.authorization.k8s.io/v1"),
];
const IN_EVERY_ADD_ON: [&str; 2] = ["serviceaccounts", "clusterrolebindings"];

/// The names of the incomplete stacks among `wanted`.
pub async fn missing(hosted: &Hosted, wanted: &[&Stack]) -> Result<Vec<&'static str>, HostedError> {
    let names: Vec<_> = wanted.iter().map(|stack| stack.name).chain([TELEMETRY_STACK]).collect();
    let selector = format!("{STACK_LABEL}+in+({})", names.join(","));
    let mut present = BTreeSet::new();
    for (resource, root) in RESOURCES {
        let path = format!("{root}/{resource}?labelSelector={selector}");
        let stacks = hosted.pick(&path, |list| stacks_in(&list, &names)).await?;
        present.extend(stacks.into_iter().flatten().map(|stack| (stack, resource)));
    }
    let has = |stack, resource| present.contains(&(stack, resource));
    // Until k0s has applied anything, it has lost nothing.
    if !has(TELEMETRY_STACK, "configmaps") {
        return Ok(Vec::new());
    }
    let is_whole =
        |stack: &Stack| stack.resources.iter().chain(&IN_EVERY_ADD_ON).all(|it| has(stack.name, *it));
    Ok(wanted.iter().filter(|stack| !is_whole(stack)).map(|stack| stack.name).collect())
}

/// Those among `names` that have an object in `list` which is not being deleted.
fn stacks_in(list: &Value, names: &[&'static str]) -> Vec<&'static str> {
    let has_object = |stack: &&str| {
        let mut objects = json::items(list, "items").iter().map(|object| &object["metadata"]);
        objects.any(|metadata| {
            metadata["labels"][STACK_LABEL] == *stack && metadata["deletionTimestamp"].is_null()
        })
    };
    names.iter().copied().filter(has_object).collect()
}

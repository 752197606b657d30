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

/// The names of the incomplete stacks among `add_ons`. `network` is that section of k0s's configuration.
pub async fn missing(
    hosted: &Hosted,
    add_ons: &[&Stack],
    network: &Value,
) -> Result<Vec<&'static str>, HostedError> {
    let wanted: Vec<_> = add_ons.iter().filter(|stack| stack.is_wanted_under(network)).collect();
    let names: Vec<_> = wanted.iter().map(|stack| stack.name).chain([TELEMETRY_STACK]).collect();
    let selector = format!("{STACK_LABEL}+in+({})", names.join(","));
    let mut present = BTreeSet::new();
    for (resource, root) in RESOURCES {
        let list =
            hosted.get(&format!("{root}/{resource}?labelSelector={selector}")).await?.unwrap_or_default();
        let staying = json::items(&list, "items")
            .iter()
            .filter(|object| object["metadata"]["deletionTimestamp"].is_null());
        let stacks = staying.filter_map(|object| object["metadata"]["labels"][STACK_LABEL].as_str());
        present.extend(stacks.map(|stack| (stack.to_owned(), resource)));
    }
    let has = |stack: &str, resource| present.contains(&(stack.to_owned(), resource));
    // Until k0s has applied anything, it has lost nothing.
    if !has(TELEMETRY_STACK, "configmaps") {
        return Ok(Vec::new());
    }
    let is_whole =
        |stack: &Stack| stack.resources.iter().chain(&IN_EVERY_ADD_ON).all(|it| has(stack.name, *it));
    Ok(wanted.into_iter().filter(|stack| !is_whole(stack)).map(|stack| stack.name).collect())
}

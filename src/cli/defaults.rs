//! Reads `--control-plane-defaults`. A mistake stops the start, since it would otherwise reach every tenant's pods.

use std::sync::Arc;

use serde_json::json;

use crate::crd::cluster::FleetDefaults;
use crate::k8s::openapi::{Type, check_patch};

pub fn parse(text: &str) -> Result<Arc<FleetDefaults>, String> {
    let value: serde_json::Value = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
    // Merging drops the keys that have no value.
    let mut given = json!({});
    json_patch::merge(&mut given, &if value.is_null() { json!({}) } else { value });
    let defaults: FleetDefaults =
        serde_path_to_error::deserialize(given).map_err(|error| error.to_string())?;
    if defaults.registry.contains("://") || defaults.registry.contains(['@', ' ']) {
        return Err("registry: must be a host with an optional path, such as mirror.example/k8s".into());
    }
    let pod = json!({
        "imagePullSecrets": defaults.image_pull_secrets,
        "nodeSelector": defaults.node_selector,
        "tolerations": defaults.tolerations,
        "containers": [{"name": "k0s", "resources": defaults.resources}, {"name": "etcd", "resources": defaults.etcd.resources}],
    });
    check_patch(Type::POD_SPEC, &json!({}), &pod).map_err(|fault| fault.to_string())?;
    Ok(Arc::new(defaults))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_mistake_is_named() {
        assert_eq!(
            parse("registry: mirror.example\r\netcd:\r\ntolerations:\r\n").unwrap().registry,
            "mirror.example"
        );
        for (text, cause) in [
            ("{registry: 'https://mirror.example'}", "registry"),
            ("{nodeSelecter: {a: b}}", "nodeSelecter"),
            ("{etcd: {resources: {request: {cpu: 1}}}}", "request"),
            ("{resources: {limits: {memory: 1 GB}}}", "memory"),
            ("{imagePullSecrets: [name]}", "imagePullSecrets"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}

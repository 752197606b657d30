//! Pins the hashes that clusters store. A child whose hash changes is rewritten, and its pods restart.

use serde_json::{Value, json};

use super::config::children::Component;
use super::config::fixture;
use super::control_plane::resources::{self, RuntimeInputs};
use super::etcd::resources::Builder;
use super::host::Child;
use crate::crd::keys::START_INPUTS_ANNOTATION;
use crate::k8s::hash::hash;

/// The inputs hash of each child, and the start inputs of the control-plane pods.
fn hashes(spec: Value, renewed_at: Option<&str>) -> String {
    let config = fixture(spec);
    let runtime = RuntimeInputs {
        address: "api.example.test".into(),
        service_ips: vec!["10.96.0.7".into()],
        secrets: "digest".into(),
        renewed_at: renewed_at.map(str::to_owned),
        ..RuntimeInputs::default()
    };
    let selector = Component::ControlPlane.selector(&config.names);
    let mut children = vec![resources::service(&config, &selector)];
    children.extend(resources::workload(&config, &selector, &runtime));
    if let Some(etcd) = config.etcd() {
        let selector = Component::Etcd.selector(&config.names);
        let builder =
            Builder { certificates: "digest", quota: 1, ..Builder::stand_in(&config, etcd, &selector) };
        children.extend(builder.children(Some(1), true, None));
    }
    let line = |child: Child| {
        let child = Child::patched(child, &config).unwrap();
        let pods = &child.object["spec"]["template"]["metadata"]["annotations"][START_INPUTS_ANNOTATION];
        let line = [child.kind.name(), &child.name, &hash(&child.inputs), pods.as_str().unwrap_or_default()];
        line.join(" ").trim_end().to_owned()
    };
    children.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_input_hashes_as_in_the_first_release() {
    let patch = |kind, component, patch_type, content| json!({"target": {"kind": kind, "component": component}, "patch": {"type": patch_type, "content": content}});
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let everything = json!({
        "replicas": 3,
        "service": {"type": "LoadBalancer", "loadBalancerClass": "a", "externalTrafficPolicy": "Local"},
        "controlPlaneFlags": ["--labels a=b"],
        "k0sConfig": {"spec": {"network": {"provider": "calico"}}},
        "certificateRefs": [{"type": "ca", "name": "own"}, {"type": "etcd", "name": "own-etcd"}],
        "manifests": [{"name": "addons", "secret": {"secretName": "addons"}}],
        "mounts": [{"path": "/etc/audit.yaml", "emptyDir": {}}],
        "resources": {"requests": {"cpu": "1"}},
        "serviceAccount": "tenant",
        "topologySpreadConstraints": [{"maxSkew": 1}],
        "persistence": {"type": "pvc", "persistentVolumeClaim": claim},
        "storage": {"etcd": {"args": ["--a b"], "resources": {"requests": {"cpu": "2"}}}},
        "patches": [
            patch("ConfigMap", "cluster-config", "merge", "data: {a: b}"),
            patch("StatefulSet", "control-plane", "strategic", "spec: {minReadySeconds: 1}"),
            patch("StatefulSet", "etcd", "json", "[{op: add, path: /spec/minReadySeconds, value: 1}]"),
        ],
    });
    let host_path = json!({"type": "hostPath", "hostPath": "/srv"});
    let sections = [
        ("defaults", json!({}), None),
        ("everything", everything, Some("2027-01-01T00:00:00Z")),
        ("SQLite", json!({"storage": {"type": "kine"}, "persistence": host_path}), None),
        ("kine URL", json!({"kineDataSourceURL": "mysql://db"}), None),
        ("kine Secret", json!({"kineDataSourceSecretName": "db"}), None),
    ]
    .map(|(name, spec, renewed_at)| format!("# {name}\n{}\n", hashes(spec, renewed_at)));
    // Not a snapshot, so that no tool offers to accept a change.
    assert_eq!(sections.concat(), include_str!("stored_hashes.txt"));
}

#[test]
fn the_inputs_of_an_ingress_monitoring_and_nats_hash_as_when_they_came() {
    let ingress = json!({"apiHost": "api.test", "konnectivityHost": "k.test"});
    let spec = json!({"version": "v1.34.1", "ingress": ingress, "monitoring": {"enabled": true}, "storage": {"type": "nats"}});
    assert_eq!(
        hashes(spec, None).lines().last(),
        Some("StatefulSet kmc-demo 6b40c3386a747652 962fc0966d6861df30e5")
    );
}

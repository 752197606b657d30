use std::sync::Arc;

use serde_json::{Value, json};

use super::state::Data;
use crate::controllers::cluster::config::version::DEFAULT_ETCD_IMAGE;
use crate::controllers::cluster::config::{Pins, fixture};
use crate::controllers::cluster::host::{Observed, Workload};
use crate::crd::keys::{K0S_VERSION_ANNOTATION, STORE_ANNOTATION};
use crate::k8s::Object;
use crate::k8s::fixtures::object;

pub fn pod_spec(container: &str, version: &str) -> Value {
    json!({"containers": [{"name": container, "image": format!("image:{version}")}]})
}

/// A StatefulSet for `intended` that records `recorded`, with pods of these versions and phases.
pub fn workload(container: &str, intended: &str, recorded: &str, pods: &[(&str, &str)]) -> Workload {
    let pod = |(version, phase): &(&str, &str)| {
        let ready = json!([{"type": "Ready", "status": if *phase == "Running" { "True" } else { "False" }}]);
        let crash = json!([{"name": container, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
        let status = if *phase == "Crashing" {
            json!({"phase": "Running", "containerStatuses": crash})
        } else {
            json!({"phase": phase, "conditions": ready})
        };
        object(&json!({"spec": pod_spec(container, version), "status": status})).into()
    };
    let annotations = json!({K0S_VERSION_ANNOTATION: recorded, STORE_ANNOTATION: "etcd"});
    Workload {
        set: Some(object(&json!({"metadata": {"name": "set", "annotations": annotations}, "spec": {"template": {"spec": pod_spec(container, intended)}}})).into()),
        pods: pods.iter().map(pod).collect(),
        claims: Vec::new(),
    }
}

pub fn trace(control_plane: &Workload, etcd: &Workload) -> Data {
    Data::trace(&Object::default(), control_plane, etcd, None)
}

pub fn pins(data: &Data, cluster: &Arc<Object>) -> Pins {
    super::pins::read(&Observed { cluster: cluster.clone(), ..Observed::default() }, data)
}

pub fn kept_claim(annotations: &Value) -> Workload {
    let claim = object(&json!({"metadata": {"name": "data-0", "annotations": annotations}}));
    Workload { claims: vec![claim.into()], ..Workload::default() }
}

#[test]
fn the_version_of_a_stateful_set_that_is_adopted_without_pods_goes_on_record() {
    let set = object(&json!({"spec": {"template": {"spec": pod_spec("controller", "v1.31.5")}}}));
    let data = trace(&Workload { set: Some(set.into()), ..Workload::default() }, &Workload::default());
    assert_eq!(data.record(&fixture(json!({})))[K0S_VERSION_ANNOTATION], "v1.31.5");
}

#[test]
fn the_data_stays_where_it_is() {
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let sqlite = |persistence| json!({"storage": {"type": "kine"}, "persistence": persistence});
    let stores = [
        json!({}),
        json!({"kineDataSourceURL": "mysql://db"}),
        sqlite(json!({"type": "pvc", "persistentVolumeClaim": claim})),
        sqlite(json!({"type": "hostPath", "hostPath": "/a"})),
        sqlite(json!({"type": "hostPath", "hostPath": "/b"})),
        json!({"kineDataSourceURL": "sqlite:///var/lib/k0s/other.db", "persistence": {"type": "hostPath", "hostPath": "/b"}}),
    ];
    for before in &stores {
        let record = trace(&Workload::default(), &Workload::default()).record(&fixture(before.clone()));
        let data = trace(&kept_claim(&json!(record)), &Workload::default());
        for after in stores.iter().chain([&sqlite(json!({}))]) {
            assert_eq!(
                data.check_store(&fixture(after.clone())).is_ok(),
                before == after,
                "{before} to {after}"
            );
        }
    }
}

#[test]
fn k0smotrons_objects_tell_etcd_from_kine() {
    let (etcd, kine) = (fixture(json!({})), fixture(json!({"kineDataSourceSecretName": "db"})));
    let on_etcd = trace(&Workload::default(), &kept_claim(&json!({})));
    assert_eq!([&etcd, &kine].map(|config| on_etcd.check_store(config).is_ok()), [true, false]);
    let on_kine = trace(
        &Workload { set: Some(object(&json!({})).into()), ..Workload::default() },
        &Workload::default(),
    );
    assert_eq!([&etcd, &kine].map(|config| on_kine.check_store(config).is_ok()), [false, true]);
}

#[test]
fn only_a_version_that_has_run_is_pinned() {
    for (intended, recorded, phase, annotation, expected) in [
        ("v1.32.9", "v1.31.5", "Pending", "", "v1.31.5"),
        ("v1.32.9", "v1.31.5", "Crashing", "", "v1.31.5"),
        ("v1.32.9", "v1.31.5", "Crashing", "v1.31.5", "v1.31.5"),
        ("v1.32.9", "v1.31.5", "Running", "", "v1.32.9"),
        // The field went before the annotation could follow it.
        ("v1.32.9", "v1.31.5", "Running", "v1.31.5", "v1.32.9"),
        ("v1.31.5", "v1.31.5", "Running", "v1.32.9", "v1.32.9"),
    ] {
        let cluster = object(&json!({"metadata": {"annotations": {K0S_VERSION_ANNOTATION: annotation}}}));
        let data =
            trace(&workload("controller", intended, recorded, &[(intended, phase)]), &Workload::default());
        assert_eq!(pins(&data, &cluster).k0s_version, expected, "{intended} is {phase}");
    }
    let never_ran = trace(&Workload::default(), &workload("etcd", "v3.7.99", "", &[("v3.7.99", "Pending")]));
    assert_eq!(pins(&never_ran, &Arc::default()).etcd_image, DEFAULT_ETCD_IMAGE);
}

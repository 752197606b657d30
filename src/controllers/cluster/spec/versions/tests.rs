use std::sync::Arc;

use serde_json::json;

use super::check_steps;
use crate::controllers::cluster::config::{Pins, fixture};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::data::tests::{kept_claim, pins, pod_spec, trace, workload};
use crate::controllers::cluster::host::Workload;
use crate::crd::keys::{
    ANY_VERSION_ANNOTATION, ETCD_IMAGE_ANNOTATION, INPUTS_ANNOTATION, K0S_VERSION_ANNOTATION,
    START_INPUTS_ANNOTATION,
};
use crate::k8s::fixtures::object;

#[test]
fn k0s_moves_forward_one_minor_version_at_a_time() {
    let steady = || workload("controller", "v1.31.5", "v1.31.5", &[("v1.31.5", "Running")]);
    let rolling =
        || workload("controller", "v1.32.0", "v1.32.0", &[("v1.31.5", "Running"), ("v1.32.0", "Running")]);
    let on_nightly =
        || workload("controller", "nightly-k0s.0", "nightly-k0s.0", &[("nightly-k0s.0", "Running")]);
    let mistyped = || workload("controller", "v1.32.99", "v1.31.5", &[("v1.32.99", "Pending")]);
    for (control_plane, wanted, refusal) in [
        (steady(), "v1.31.5", None),
        (steady(), "v1.32.0", None),
        (steady(), "latest", Some("VersionNotComparable")),
        (steady(), "v1.31", Some("VersionNotComparable")),
        (on_nightly(), "nightly", None),
        (on_nightly(), "v1.20.0", Some("VersionNotComparable")),
        (steady(), "v1.31.4", Some("DowngradeRefused")),
        (steady(), "v1.33.0", Some("VersionSkipRefused")),
        (steady(), "v2.0.0", Some("VersionSkipRefused")),
        (rolling(), "v1.31.5", Some("DowngradeRefused")),
        (rolling(), "v1.33.0", Some("VersionSkipRefused")),
        (mistyped(), "v1.31.5", None),
        (mistyped(), "v1.32.9", None),
        (mistyped(), "v1.33.0", Some("VersionSkipRefused")),
        (workload("controller", "v1.31.5", "", &[]), "v1.30.0", Some("DowngradeRefused")),
    ] {
        let result =
            check_steps(&fixture(json!({"version": wanted})), &trace(&control_plane, &Workload::default()));
        assert_eq!(result.err().map(|problem| problem.problem().reason), refusal, "{wanted}");
    }
}

#[test]
fn a_version_that_runs_beside_a_sidecar_that_cannot_be_pulled_is_not_taken_back() {
    let containers = json!([
        {"name": "controller", "state": {"running": {}}},
        {"name": "monitoring-agent", "state": {"waiting": {"reason": "ImagePullBackOff"}}},
    ]);
    let status = json!({"phase": "Pending", "containerStatuses": containers});
    let pod = object(&json!({"spec": pod_spec("controller", "v1.32.0"), "status": status}));
    let control_plane =
        Workload { pods: vec![pod.into()], ..workload("controller", "v1.32.0", "v1.31.5", &[]) };
    let back =
        check_steps(&fixture(json!({"version": "v1.31.5"})), &trace(&control_plane, &Workload::default()));
    assert_eq!(back.unwrap_err().problem().reason, "DowngradeRefused");
}

#[test]
fn an_edit_can_be_taken_back_until_a_pod_may_have_run_it() {
    const OLD: &str = "v1.31.5";
    const NEW: &str = "v1.32.0";
    for (pods, updated, is_observed, may_go_back) in [
        (&[(OLD, "Pending")][..], 0, true, true),
        (&[(OLD, "Crashing")], 0, true, true),
        (&[(OLD, "Running"), (OLD, "Pending"), (OLD, "Running")], 0, true, true),
        (&[(NEW, "Pending")], 1, true, true),
        (&[], 0, true, true),
        // Its controller may be making a pod, or has made one that the cache lacks.
        (&[(OLD, "Pending")], 0, false, false),
        (&[(OLD, "Running")], 1, true, false),
        (&[], 1, true, false),
        (&[(OLD, "Pending"), (NEW, "Running")], 1, true, false),
    ] {
        let template = json!({
            "metadata": {"annotations": {START_INPUTS_ANNOTATION: "1"}},
            "spec": pod_spec("controller", NEW),
        });
        let set = object(&json!({
            "metadata": {"generation": 2, "annotations": {INPUTS_ANNOTATION: "1"}},
            "spec": {"replicas": pods.len().max(1), "template": template},
            "status": {"observedGeneration": if is_observed { 2 } else { 1 }, "updatedReplicas": updated},
        }));
        let control_plane = Workload { set: Some(set.into()), ..workload("controller", NEW, "", pods) };
        let verdict =
            check_steps(&fixture(json!({"version": OLD})), &trace(&control_plane, &Workload::default()));
        assert_eq!(verdict.is_ok(), may_go_back, "{pods:?}, {updated} updated: {verdict:?}");
    }
}

#[test]
fn etcd_may_go_back_only_within_its_minor_version() {
    let data = trace(&Workload::default(), &workload("etcd", "v3.5.13", "", &[("v3.5.13", "Running")]));
    for (tag, is_allowed) in [("v3.5.9", true), ("v3.5.26", true), ("v3.4.30", false), ("v3.7.1", false)] {
        let config = fixture(json!({"etcd": {"image": format!("etcd:{tag}")}}));
        assert_eq!(check_steps(&config, &data).is_ok(), is_allowed, "{tag}");
    }
}

#[test]
fn etcd_passes_through_the_patch_releases_that_prepare_the_next_minor_version() {
    const LAST_3_5: &str = "quay.io/coreos/etcd:v3.5.33";
    for (running, wanted, next_step) in [
        (&["v3.5.13"][..], "v3.6.14", Some(LAST_3_5)),
        (&["v3.5.13"], "v3.7.1", Some(LAST_3_5)),
        (&["v3.5.13", "v3.5.26"], "v3.6.14", Some(LAST_3_5)),
        (&["v3.5.26"], "v3.6.0", None),
        (&["v3.5.30"], "v3.7.1", Some("quay.io/k0sproject/etcd:v3.6.14")),
        (&["v3.6.10"], "v3.7.1", Some("quay.io/k0sproject/etcd:v3.6.14")),
        (&["v3.6.11"], "v3.7.1", None),
        (&["v3.4.16"], "v3.5.0", None),
        (&["v3.4.16"], "v3.6.14", Some(LAST_3_5)),
        // An upgrade that is already under way can only go on.
        (&["v3.5.13", "v3.6.0"], "v3.6.14", None),
    ] {
        let pods: Vec<_> = running.iter().map(|version| (*version, "Running")).collect();
        let data = trace(&Workload::default(), &workload("etcd", running[running.len() - 1], "", &pods));
        let refusal = check_steps(&fixture(json!({"etcd": {"image": format!("etcd:{wanted}")}})), &data)
            .err()
            .map(|it| it.problem());
        let named = refusal.as_ref().and_then(|it| it.message.split("run ").nth(1)?.split(',').next());
        assert_eq!(named, next_step, "{running:?} to {wanted}: {refusal:?}");
    }
}

#[test]
fn an_annotation_lifts_the_rules_and_the_record_then_follows_the_pods() {
    let cluster = object(&json!({"metadata": {"annotations": {ANY_VERSION_ANNOTATION: "true"}}}));
    let control_plane = workload("controller", "v1.30.0", "v1.31.5", &[("v1.30.0", "Running")]);
    let (data, config) =
        (Data::trace(&cluster, &control_plane, &Workload::default(), None), fixture(json!({})));
    assert_eq!(check_steps(&config, &data), Ok(()));
    assert_eq!(data.record(&config)[K0S_VERSION_ANNOTATION], "v1.30.0");
}

#[test]
fn kept_claims_give_a_new_cluster_its_versions() {
    let claim =
        kept_claim(&json!({K0S_VERSION_ANNOTATION: "v1.31.5-k0s.0", ETCD_IMAGE_ANNOTATION: "etcd:v3.5.13"}));
    let data = trace(&Workload::default(), &claim);
    let Pins { k0s_version, etcd_image, etcd_prefix, .. } = pins(&data, &Arc::default());
    assert_eq!(
        (&*k0s_version, &*etcd_image, etcd_prefix, data.has_data()),
        ("v1.31.5-k0s.0", "etcd:v3.5.13", None, true)
    );
    assert!(
        check_steps(&fixture(json!({"version": "v1.30.0", "etcd": {"image": "etcd:v3.5.13"}})), &data)
            .is_err()
    );
}

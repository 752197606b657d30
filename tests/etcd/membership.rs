//! Founding, growing, shrinking and losing members.

use serde_json::json;
use trefoil_lab::{Scenario, condition, eventually};

use crate::etcd::tenant::{NAME, SET, Tenant, claim, cluster, pod, uid};

/// Kills the operator as soon as it has logged anything, until etcd is healthy.
fn converge_despite_restarts(tenant: &mut Tenant) {
    eventually("etcd to be healthy", || {
        if tenant.operator().log().lines().any(|line| !line.contains("started")) {
            tenant.restart();
        }
        let cluster = tenant.get("kmc", NAME);
        let storage = condition(&cluster, "StorageHealthy");
        let is_done =
            storage["status"] == "True" && storage["observedGeneration"] == cluster["metadata"]["generation"];
        is_done.then_some(()).ok_or(storage.to_string())
    });
}

#[test]
fn etcd_grows_and_shrinks_though_the_operator_is_killed_after_every_step() {
    let mut tenant = Tenant::start(&json!({}));
    assert_eq!(tenant.find("configmap", SET), None, "the permit to found etcd is still there");
    let founder = uid(&tenant, "pod", &pod(0));

    tenant.edit(&json!({"members": 3}));
    converge_despite_restarts(&mut tenant);
    let members = tenant.member(0).members().unwrap();
    assert_eq!(members.iter().filter(|member| member["isLearner"].is_null()).count(), 3);
    assert!(tenant.has_key(2));
    tenant.wait("pdb", SET, |budget| {
        budget["status"]["disruptionsAllowed"] == 1 && budget["status"]["currentHealthy"] == 3
    });

    tenant.edit(&json!({"members": null}));
    tenant.await_storage("True");
    assert_eq!(tenant.member(0).members().unwrap().len(), 3, "only `members` may shrink etcd");

    let last = members.iter().find(|member| member["name"] == pod(2)).unwrap();
    let hand_over = json!({"targetID": last["ID"]});
    let obeys = |ordinal| tenant.member(ordinal).call("maintenance/transfer-leadership", &hand_over).is_ok();
    eventually("the hand-over", || (0..3).any(obeys).then_some(()).ok_or("no member leads"));
    tenant.edit(&json!({"members": 1}));
    converge_despite_restarts(&mut tenant);
    (1..3).for_each(|ordinal| tenant.wait_gone("pvc", &claim(ordinal)));
    assert_eq!(tenant.member(0).members().unwrap().len(), 1);
    assert!(tenant.has_key(0));
    assert_eq!(uid(&tenant, "pod", &pod(0)), founder);
    tenant.assert_settled();
}

#[test]
fn three_members_outlast_outages_a_lost_claim_and_the_deletion_of_their_cluster() {
    let mut tenant = Tenant::start(&json!({"members": 3}));

    // An edit must not restart a second member while one is down.
    let first = uid(&tenant, "pod", &pod(0));
    tenant.member(1).halt();
    assert!(tenant.await_storage("False/MemberUnhealthy").contains(&pod(1)));
    tenant.edit(&json!({"args": ["--max-txn-ops=256"]}));
    tenant.wait_event(NAME, "EtcdMemberRestarted");
    tenant.await_storage("False/MemberUnhealthy");
    assert_eq!(uid(&tenant, "pod", &pod(0)), first);
    tenant.member(1).resume();
    tenant.await_storage("True");
    assert_ne!(uid(&tenant, "pod", &pod(0)), first);
    tenant.wait_event(NAME, "EtcdLeaderMoved");

    (1..3).for_each(|ordinal| tenant.member(ordinal).halt());
    assert!(tenant.await_storage("False/QuorumLost").contains(&pod(2)));
    (1..3).for_each(|ordinal| tenant.member(ordinal).resume());
    tenant.await_storage("True");

    tenant.delete("pvc", &claim(0));
    tenant.delete("pod", &pod(0));
    assert!(tenant.wait_event(NAME, "EtcdMemberRemoved").contains(&pod(0)));
    assert!(tenant.has_key(0));
    tenant.await_storage("True");

    // The new manifest does not say how many members there were.
    tenant.delete("kmc", NAME);
    tenant.wait_gone("kmc", NAME);
    (0..3).for_each(|ordinal| tenant.wait_gone("pod", &pod(ordinal)));
    let versions = tenant.follow("kmc", NAME);
    tenant.create(&cluster(&json!({})));
    tenant.await_storage("True");
    for version in versions.try_iter() {
        assert_ne!(trefoil_lab::condition(&version, "StorageHealthy")["reason"], "Founding", "{version}");
    }
    assert_eq!(tenant.member(0).members().unwrap().len(), 3);
    assert!(tenant.has_key(0));
    let mut permits = tenant.writes();
    permits.retain(|write| write.verb == "create" && write.resource == "configmaps" && write.name == SET);
    assert_eq!(permits.len(), 1, "etcd was founded more than once");
    tenant.assert_settled();
}

#[test]
fn a_lone_member_that_lost_its_data_starts_empty_only_when_told_to() {
    let mut tenant = Tenant::start(&json!({}));
    tenant.member(0).wipe();
    assert!(tenant.await_storage("False/DataMissing").contains("every member's volume is empty"));
    tenant.wait_condition("kmc", NAME, "Stalled=True/DataMissing");
    assert!(tenant.member(0).members().is_err());

    trefoil_lab::runbook::follow(tenant.lab(), &tenant, "etcd", "Starting empty");
    tenant.await_storage("True");
    assert!(!tenant.has_key(0));

    // A replace drops the annotation too, and is no such command.
    tenant.assert_settled();
    tenant.stop();
    tenant.kubectl(&["delete", &format!("statefulset/{SET}"), &format!("pvc/{}", claim(0))]);
    tenant.replace(&cluster(&json!({})));
    tenant.restart();
    let missing = format!("claim {} is missing", claim(0));
    tenant.wait("kmc", NAME, |it| condition(it, "Stalled").to_string().contains(&missing));
    tenant.wait_condition("kmc", NAME, "Stalled=True/DataMissing");
    assert!(tenant.find("statefulset", SET).is_none());
}

#[test]
fn an_etcd_that_cannot_be_reached_is_reported_and_not_grown() {
    // With no runner, the pod is ready and nothing listens on its address.
    let mut scenario = Scenario::start();
    scenario.create(&cluster(&json!({"members": 3})));
    scenario.wait_event(NAME, "EtcdFounded");
    scenario.wait_condition("kmc", NAME, "StorageHealthy=Unknown/Unreachable");
    scenario.assert_settled();
    assert_eq!(scenario.get("sts", SET)["spec"]["replicas"], 1);
    assert_eq!(scenario.find("configmap", SET), None);
}

#[test]
fn a_flag_that_could_lose_data_is_refused() {
    let scenario = Scenario::start();
    scenario.create(&cluster(&json!({"args": ["--force-new-cluster"]})));
    let refused = scenario.wait_condition("kmc", NAME, "Stalled=True");
    assert!(condition(&refused, "Stalled")["message"].as_str().unwrap().contains("--force-new-cluster"));
    assert_eq!(scenario.find("sts", SET), None);
}

#[test]
fn members_that_share_a_node_are_named_and_all_stop_with_the_control_plane_and_come_back() {
    let mut tenant = Tenant::start(&json!({}));
    let content = "spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: node-a}}}}";
    let patches = [crate::control_plane::fixture::patch("StatefulSet", "etcd", content)];
    tenant.patch("kmc", NAME, &json!({"spec": {"patches": patches, "storage": {"etcd": {"members": 3}}}}));
    tenant.wait_condition("kmc", NAME, "QuorumSpread=False/SharedNode");
    tenant.await_storage("True");
    let claims = || [0, 1, 2].map(|ordinal| uid(&tenant, "pvc", &claim(ordinal)));
    let before = claims();

    tenant.patch("kmc", NAME, &json!({"spec": {"replicas": 0, "storage": {"etcd": {"members": 0}}}}));
    tenant.await_storage("Unknown/ScaledToZero");
    eventually("every pod to go", || tenant.list("pod", "").pop().map_or(Ok(()), Err));
    tenant.patch("kmc", NAME, &json!({"spec": {"replicas": 1}}));
    tenant.await_storage("True");
    assert_eq!((claims(), tenant.member(0).members().unwrap().len(), tenant.has_key(2)), (before, 3, true));
    tenant.patch("kmc", NAME, &json!({"spec": {"replicas": 0}}));
    tenant.await_storage("Unknown/ScaledToZero");
    tenant.wait("sts", SET, |set| set["status"]["replicas"] == 0);
    tenant.assert_settled();
}

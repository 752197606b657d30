//! Deleting a Cluster.

use serde_json::json;
use trefoil_lab::{Scenario, condition};

use crate::control_plane::fixture::*;

#[test]
fn deleting_names_what_holds_it_up() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    s.patch("service", "kmc-demo", &json!({"metadata": {"finalizers": ["example.test/balancer"]}}));
    s.delete_with(KMC, "demo", &json!({"propagationPolicy": "Foreground"}));
    let expected = "waiting for the finalizer foregroundDeletion; Service kmc-demo has the finalizer example.test/balancer";
    let held = s.wait(KMC, "demo", |cluster| message(cluster, "Deleting") == expected);
    assert_eq!(condition(&held, "Deleting")["status"], "True");
    assert_eq!(condition(&held, "Available")["reason"], "Deleting");

    s.patch("service", "kmc-demo", &json!({"metadata": {"finalizers": null}}));
    s.wait_gone(KMC, "demo");
    // The database outlives the Cluster, and so do the keys that its contents depend on.
    assert_eq!(names(&s.list("secret", "")), ["demo-admin-signer", "demo-ca", "demo-proxy", "demo-sa"]);
    assert!(["sts", "service", "configmap"].iter().all(|kind| s.list(kind, "app=k0smotron").is_empty()));
}

#[test]
fn an_orphan_delete_and_a_new_apply_restart_nothing() {
    let mut s = Scenario::start();
    let spec = on_kine(&json!({"service": node_port()}));
    s.launch(&spec);
    let (pod, kubeconfig) = (s.pod_uid(), s.secret_text("demo-kubeconfig", "value"));
    s.delete_with(KMC, "demo", &json!({"propagationPolicy": "Orphan"}));
    s.wait_gone(KMC, "demo");

    let successor = s.launch(&spec);
    assert_eq!(s.get("sts", "kmc-demo")["metadata"]["ownerReferences"][0]["uid"], uid(&successor));
    assert_eq!((s.pod_uid(), s.secret_text("demo-kubeconfig", "value")), (pod, kubeconfig));
    s.assert_settled();
}

#[test]
fn a_cluster_goes_even_when_its_spec_is_broken_and_its_token_cannot_be_revoked() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    s.create(&token_request("workers", &json!({"clusterName": "demo"})));
    s.wait_condition(JTR, "workers", "JoinTokenSecretCreated=False/ClusterNotFunctional");
    s.edit(&json!({"version": "not a version"}));
    s.expect("Stalled=True/InvalidSpec");
    s.delete(KMC, "demo");
    s.wait_gone(KMC, "demo");
    assert_eq!(s.find(JTR, "workers"), None);
}

/// There is no admission policy here, just as none is asked when a CRD is deleted.
#[test]
fn the_finalizer_honours_deletion_protection() {
    const LABEL: &str = "trefoil.dev/deletion-protection";
    const CLAIM: &str = "etcd-data-kmc-demo-etcd-0";
    let mut s = Scenario::start();
    let spec = json!({"storage": {"etcd": {"autoDeletePVCs": true}}});
    let label = |s: &Scenario, kind, name, value: Option<&str>| {
        s.patch(kind, name, &json!({"metadata": {"labels": {LABEL: value}}}));
    };
    let kept = |s: &Scenario, objects: &[(&str, &str)]| -> Vec<_> {
        let unowned = |(kind, name): &(&str, &str)| {
            let object = s.get(kind, name);
            let metadata = &object["metadata"];
            let is_free = metadata["ownerReferences"][0].is_null() && metadata["deletionTimestamp"].is_null();
            assert!(is_free, "{metadata}");
            uid(&object)
        };
        objects.iter().map(unowned).collect()
    };
    let keepers = [("pvc", CLAIM), ("secret", "demo-ca"), ("secret", "demo-sa"), ("secret", "demo-etcd")];
    s.launch(&spec);
    let (before, pod) = (kept(&s, &keepers), s.pod_uid());

    s.stop();
    label(&s, KMC, "demo", Some("true"));
    s.delete(KMC, "demo");
    s.restart();
    s.expect("Stalled=True/DeletionProtected");
    assert_eq!(s.pod_uid(), pod);
    label(&s, KMC, "demo", None);
    s.wait_gone(KMC, "demo");
    s.wait_gone("sts", "kmc-demo-etcd");
    assert_eq!(kept(&s, &keepers), before);

    // A label that a person put on a claim keeps the CAs too, and one on a CA keeps only those.
    for (position, (kind, name)) in keepers[..2].iter().enumerate() {
        s.launch(&spec);
        label(&s, kind, name, Some("true"));
        s.delete(KMC, "demo");
        s.wait_gone(KMC, "demo");
        s.wait_gone("sts", "kmc-demo-etcd");
        assert_eq!(kept(&s, &keepers[position..]), before[position..]);
        label(&s, kind, name, None);
    }
    s.wait_gone("pvc", CLAIM);
}

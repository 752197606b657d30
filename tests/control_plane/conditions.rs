//! Conditions that name a cause which would otherwise take an inspection of the children.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, eventually, hosted_etcd, kubelet::State};

use crate::control_plane::fixture::*;

/// The status that the first pass after an edit wrote.
fn straight_after(s: &Scenario, spec: &Value) -> Value {
    let generation = s.edit(spec)["metadata"]["generation"].take();
    s.wait(KMC, "demo", |cluster| cluster["status"]["observedGeneration"] == generation)
}

fn verdict(cluster: &Value, condition_type: &str) -> String {
    let found = condition(cluster, condition_type);
    format!("{}/{}", found["status"].as_str().unwrap(), found["reason"].as_str().unwrap())
}

#[test]
fn ready_pods_without_an_api_server_are_not_available() {
    let mut s = Scenario::start();
    let launched = s.launch(&on_kine(&json!({})));
    assert_eq!(launched["status"]["readyReplicas"], 1);
    assert_eq!(verdict(&launched, "Available"), "False/APIServerUnreachable");
    assert_eq!(verdict(&launched, "Reconciling"), "True/APIServerUnreachable");
    s.assert_settled();
}

#[test]
fn up_to_date_and_scaling_are_right_straight_after_an_edit() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({"replicas": 2})));
    let (kubelet, first_pods) = (s.lab().kubelet(), s.list("pod", "").iter().map(uid).collect::<Vec<_>>());
    kubelet.set_rule(s.namespace(), move |pod| (!first_pods.contains(&uid(pod))).then_some(State::Unready));

    let rolling = straight_after(&s, &json!({"controlPlaneFlags": ["--debug"]}));
    assert_eq!(verdict(&rolling, "ControlPlaneUpToDate"), "False/NotAllReplicasUpToDate");
    assert_eq!(verdict(&rolling, "ControlPlaneScaling"), "False/ControlPlaneWithDesiredReplicas");
    assert_ne!(rolling["status"]["updatedReplicas"], 2);
    s.wait("pod", "kmc-demo-1", |pod| condition(pod, "Ready")["status"] == "False");

    let growing = straight_after(&s, &json!({"replicas": 4}));
    assert_eq!(verdict(&growing, "ControlPlaneScaling"), "True/ScalingUp");
    kubelet.set_rule(s.namespace(), |_| None);
    assert_eq!(s.wait_rolled_out()["status"]["updatedReplicas"], 4);

    s.patch("pod", "kmc-demo-3", &json!({"metadata": {"finalizers": ["example.test/slow"]}}));
    s.kubectl(&["scale", "kmc/demo", "--replicas=0"]);
    s.expect("ControlPlaneScaling=True/ScalingDown");
    s.patch("pod", "kmc-demo-3", &json!({"metadata": {"finalizers": null}}));
    let asleep = s.wait_rolled_out();
    assert_eq!(verdict(&asleep, "Available"), "False/ScaledToZero");
    assert_eq!((condition(&asleep, "Reconciling"), s.find("pdb", "kmc-demo")), (&Value::Null, None));
}

#[test]
fn an_image_that_cannot_be_pulled_is_named_stalls_and_its_correction_rolls_out() {
    let mut s = Scenario::start();
    s.lab().kubelet().set_rule(s.namespace(), |pod| {
        let image = pod["spec"]["containers"][0]["image"].as_str()?;
        image.contains("v1.32.99").then(|| State::Waiting("ImagePullBackOff", String::new()))
    });
    s.launch(&on_kine(&json!({"version": "v1.31.5"})));
    s.edit(&json!({"version": "v1.32.99"}));
    let stuck = s.expect("Available=False/ImagePullFailed");
    assert!(
        message(&stuck, "Available")
            .contains("kmc-demo-0 cannot pull image quay.io/k0sproject/k0s:v1.32.99-k0s.0")
    );
    s.expect("Reconciling=True/ImagePullFailed");
    s.restart_with_clock(5 * 60);
    s.expect("Stalled=True/ImagePullFailed");
    s.assert_settled();
    assert_eq!(
        s.operator().metric(&["trefoil_condition_reason", r#"type="Stalled",reason="ImagePullFailed""#]),
        1
    );
    s.edit(&json!({"version": "v1.31.5"}));
    assert_eq!(s.wait_rolled_out()["status"]["version"], "v1.31.5-k0s.0");
}

#[test]
fn an_unbound_claim_is_named_and_stalls() {
    let mut s = Scenario::start();
    s.lab().kubelet().set_rule(s.namespace(), |_| Some(State::Unready));
    let mut persistence = on_claim("1Gi");
    persistence["persistentVolumeClaim"]["spec"]["storageClassName"] = json!("absent");
    s.create(&cluster("demo", &on_kine(&json!({"persistence": persistence}))));
    s.create(&cluster("other", &json!({"storage": {"etcd": {"persistence": {"storageClass": "absent"}}}})));
    for (name, claim) in [("demo", "kmc-demo-kmc-demo-0"), ("other", "etcd-data-kmc-other-etcd-0")] {
        let cause = format!("claim {claim} (storage class absent)");
        s.wait(KMC, name, |it| {
            condition(it, "Available")["message"].as_str().is_some_and(|text| text.contains(&cause))
        });
    }
    s.restart_with_clock(5 * 60);
    for name in ["demo", "other"] {
        s.wait_condition(KMC, name, "Stalled=True/ClaimUnbound");
    }
}

#[test]
fn a_pod_that_cannot_be_created_is_explained() {
    let s = Scenario::start();
    s.create(&cluster("demo", &on_kine(&json!({"serviceAccount": "absent"}))));
    let stuck = s.expect("ControlPlaneFunctional=False/FailedCreate");
    assert!(message(&stuck, "ControlPlaneFunctional").contains(r#"serviceaccount "absent" not found"#));
}

#[test]
fn lost_quorum_is_named_as_the_cause_of_an_outage() {
    let s = Scenario::start();
    s.run_etcd();
    s.create(&cluster("demo", &json!({})));
    s.expect("StorageHealthy=True");
    hosted_etcd::seat(s.namespace(), "kmc-demo-etcd-0").halt();
    s.expect("StorageHealthy=False/QuorumLost");
    s.wait(KMC, "demo", |cluster| message(cluster, "Available").contains("etcd has no leader"));
}

#[test]
fn a_data_source_secret_is_awaited_followed_and_never_shown() {
    const KEY: &str = "K0SMOTRON_KINE_DATASOURCE_URL";
    let s = Scenario::start();
    s.create(&cluster("demo", &json!({"storage": {"type": "kine", "kine": {"dataSourceSecretName": "db"}}})));
    s.expect("Available=False/DataSourceMissing");
    let mut seen = Vec::new();
    for (number, source) in
        ["hunter2", "mysql://k0s:hunter2@127.0.0.1/a", "mysql://k0s:hunter2@127.0.0.1/b"].iter().enumerate()
    {
        let pod = s.find("pod", "kmc-demo-0").map(|pod| uid(&pod));
        s.apply(&secret("db", &json!({KEY: source})));
        // Spares the wait for the next poll.
        s.patch(KMC, "demo", &json!({"metadata": {"labels": {"step": number.to_string()}}}));
        if number == 0 {
            seen.push(s.expect("Stalled=True/InvalidDataSource"));
        } else {
            s.wait("pod", "kmc-demo-0", |now| Some(uid(now)) != pod);
        }
    }
    seen.extend(["event", "configmap", "sts", KMC].iter().flat_map(|kind| s.list(kind, "")));
    let everything = format!("{seen:?}{}", s.operator().log());
    assert!(!everything.contains("hunter2") && !everything.contains("PRIVATE KEY"));
}

#[test]
fn pod_security_stalls_at_once() {
    let s = Scenario::start();
    s.lab().patch(
        "namespace",
        s.namespace(),
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    s.create(&cluster("demo", &on_kine(&json!({}))));
    assert!(message(&s.expect("Stalled=True/PodSecurityViolation"), "Stalled").contains("restricted"));
}

#[test]
fn a_paused_cluster_is_not_reconciling() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    s.annotate("trefoil.dev/paused", &json!("true"));
    s.edit(&json!({"replicas": 2}));
    assert_eq!(condition(&s.expect("ControlPlaneUpToDate=False/Paused"), "Reconciling"), &Value::Null);
    s.assert_settled();
}

#[test]
fn a_quota_on_secrets_is_named_and_costs_no_further_keys() {
    let s = Scenario::start();
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"secrets": 3}}});
    s.create(&quota);
    s.wait("quota", "few", |quota| quota["status"]["used"].is_object());
    s.create(&cluster("demo", &json!({})));
    s.expect("Stalled=True/QuotaExceeded");
    // A wait for new keys would end the run of failures, and with it the back-off.
    let count = |result| s.operator().metric(&["trefoil_reconciles_total", "control-plane", result]);
    let (successes, errors) = (count("success"), count("error"));
    eventually("further tries", || (count("error") >= errors + 3).then_some(()).ok_or("too few"));
    assert_eq!(count("success"), successes);

    s.delete("quota", "few");
    s.edit(&json!({"replicas": 2}));
    s.wait_rolled_out();
    let keys: BTreeSet<_> = names(&s.list("secret", ""))
        .into_iter()
        .filter(|name| *name != "demo-kubeconfig")
        .map(|name| s.secret_text(name, "tls.key"))
        .collect();
    assert_eq!(keys.len(), 8, "a key was used twice");
}

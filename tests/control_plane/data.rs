//! Edits, deletions and restores that must not cost a Cluster its data.

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, hosted_etcd, kubelet::State};

use crate::control_plane::fixture::*;

const VERSION: &str = "trefoil.dev/k0s-version";
const CLAIM: &str = "etcd-data-kmc-demo-etcd-0";

fn image(s: &Scenario) -> Value {
    s.get("sts", "kmc-demo")["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

#[test]
fn a_downgrade_or_a_skipped_minor_version_is_refused() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({"version": "v1.31.5+k0s.0"})));
    let running = image(&s);
    for (version, reason) in [
        ("v1.30.9", "DowngradeRefused"),
        ("v1.33.0", "VersionSkipRefused"),
        ("v1.30", "VersionNotComparable"),
        ("latest", "VersionNotComparable"),
    ] {
        s.edit(&json!({"version": version}));
        let refused = s.expect(&format!("Stalled=True/{reason}"));
        assert_eq!(condition(&refused, "ControlPlaneUpToDate")["reason"], reason);
        assert_eq!((&image(&s), &refused["status"]["version"]), (&running, &json!("v1.31.5-k0s.0")));
    }
    s.assert_settled();

    s.edit(&json!({"version": "v1.32.1"}));
    s.wait_rolled_out();
    s.edit(&json!({"version": null}));
    assert_eq!(s.wait_rolled_out()["metadata"]["annotations"][VERSION], "v1.32.1-k0s.0");
    assert_eq!(image(&s), "quay.io/k0sproject/k0s:v1.32.1-k0s.0");
}

#[test]
fn sqlite_stays_on_its_volume() {
    let mut s = Scenario::start();
    s.launch(&json!({"storage": {"type": "kine"}, "persistence": {"type": "emptyDir"}}));
    s.expect("StorageHealthy=False/EphemeralStorage");
    let pod = s.pod_uid();
    s.edit(&json!({"persistence": null, "controlPlaneFlags": ["--debug"]}));
    s.expect("Stalled=True/RestartWouldLoseData");
    s.assert_settled();
    s.edit(&json!({"persistence": on_claim("1Gi")}));
    let refused = s.expect("Stalled=True/StorageChangeRefused");
    assert_eq!(s.pod_uid(), pod);
    let advice = format!("trefoil.dev/discard-data={}", pod.as_str().unwrap());
    assert!(message(&refused, "Stalled").contains(&advice), "{refused}");
    s.annotate("trefoil.dev/discard-data", &pod);
    let claim = uid(&s.wait("pvc", "kmc-demo-kmc-demo-0", |claim| {
        claim["metadata"]["annotations"]["trefoil.dev/storage"].is_string()
    }));

    // The default is that same claim.
    s.delete(KMC, "demo");
    s.wait_gone(KMC, "demo");
    s.launch(&json!({"storage": {"type": "kine"}}));
    assert!(s.get("pod", "kmc-demo-0")["spec"]["volumes"].to_string().contains("kmc-demo-kmc-demo-0"));
    assert_eq!(uid(&s.get("pvc", "kmc-demo-kmc-demo-0")), claim);
    for edit in
        [json!({"persistence": {"type": "emptyDir"}}), on_kine(&json!({"persistence": on_claim("1Gi")}))]
    {
        s.edit(&edit);
        s.expect("Stalled=True/StorageChangeRefused");
    }
    assert_eq!(s.k0s_config()["storage"], json!({"type": "kine"}));

    s.create(&secret("db", &json!({"K0SMOTRON_KINE_DATASOURCE_URL": "sqlite:///var/lib/k0s/db/state.db"})));
    s.edit(&json!({"storage": {"kine": {"dataSourceSecretName": "db"}}}));
    s.wait_rolled_out();
    s.apply(&secret("db", &json!({"K0SMOTRON_KINE_DATASOURCE_URL": "sqlite://db/other.db"})));
    let refused = s.expect("Stalled=True/StorageChangeRefused");
    assert!(message(&refused, "Stalled").contains("file /var/lib/k0s/db/other.db"), "{refused}");
    s.edit(&json!({"replicas": 2}));
    assert!(message(&s.expect("Stalled=True/InvalidSpec"), "Stalled").contains("0 or 1 on SQLite"));
    s.edit(&json!({"replicas": 1, "persistence": {"type": "emptyDir"}}));
    s.expect("Stalled=True/StorageChangeRefused");
}

#[test]
fn kept_data_refuses_another_store_an_older_version_and_a_new_authority() {
    let s = Scenario::start();
    s.run_etcd();
    s.launch(&json!({"version": "v1.31.5"}));
    s.wait("pvc", CLAIM, |claim| claim["metadata"]["annotations"][VERSION] == "v1.31.5-k0s.0");
    let again = |spec: Value, refusal: &str| {
        s.delete(KMC, "demo");
        s.wait_gone(KMC, "demo");
        s.wait("pvc", CLAIM, |_| s.list("sts", "").is_empty() && s.list("secret", "").len() <= 5);
        s.create(&cluster("demo", &spec));
        s.expect(&format!("Stalled=True/{refusal}"));
        assert_eq!(s.list("sts", ""), [] as [Value; 0]);
    };
    again(on_kine(&json!({})), "StorageChangeRefused");
    again(json!({"version": "v1.30.0"}), "DowngradeRefused");
    assert_eq!(
        names(&s.list("secret", "")),
        ["demo-admin-signer", "demo-ca", "demo-etcd", "demo-proxy", "demo-sa"]
    );
    s.delete("secret", "demo-ca");
    again(json!({}), "AuthorityMissing");
}

#[test]
fn the_authorities_go_with_claims_that_are_deleted() {
    let s = Scenario::start();
    s.launch(&json!({}));
    let first = s.secret_text("demo-ca", "tls.crt");
    s.edit(&json!({"storage": {"etcd": {"autoDeletePVCs": true}}}));
    s.delete(KMC, "demo");
    s.wait_gone(KMC, "demo");
    // At once, while the garbage collector is still at work.
    s.launch(&json!({}));
    assert_ne!(s.secret_text("demo-ca", "tls.crt"), first);
}

#[test]
fn the_stored_spec_decides_what_a_deletion_takes_though_trefoil_was_paused_and_down() {
    let mut s = Scenario::start();
    let auto_delete = |on: bool| json!({"storage": {"etcd": {"autoDeletePVCs": on}}});
    for (is_on, policy, is_kept) in [
        (false, "Foreground", true),
        (false, "Background", true),
        (true, "Orphan", true),
        (true, "Foreground", false),
    ] {
        s.launch(&auto_delete(!is_on));
        let before = [("pvc", CLAIM), ("secret", "demo-ca"), ("secret", "demo-etcd")]
            .map(|(kind, name)| (kind, name, uid(&s.get(kind, name))));
        s.annotate("trefoil.dev/paused", &json!("true"));
        s.stop();
        s.edit(&auto_delete(is_on));
        // A fault in another field has no say.
        s.edit(&json!({"version": "not a version"}));
        s.delete_with(KMC, "demo", &json!({"propagationPolicy": policy}));
        // The garbage collector has its way first.
        s.wait(KMC, "demo", |cluster| cluster["metadata"]["finalizers"] == json!(["k0smotron.io/finalizer"]));
        s.restart();
        s.wait_gone(KMC, "demo");
        if policy != "Orphan" {
            s.wait_gone("pod", "kmc-demo-etcd-0");
        }
        for (kind, name, known) in before {
            if is_kept {
                let kept = s.get(kind, name);
                let fate = ["ownerReferences", "deletionTimestamp"].map(|field| kept["metadata"].get(field));
                assert_eq!((uid(&kept), fate), (known, [None, None]), "{name} after {policy}");
            } else {
                s.wait_gone(kind, name);
            }
        }
    }
}

#[test]
fn a_version_that_never_started_goes_with_its_field() {
    let s = Scenario::start();
    s.lab().kubelet().set_rule(s.namespace(), |pod| {
        let image = pod["spec"]["containers"][0]["image"].as_str()?;
        image.contains(".99").then(|| State::Crashing(String::new()))
    });
    let pins = |cluster: Value| {
        [VERSION, "trefoil.dev/etcd-image"].map(|key| cluster["metadata"]["annotations"][key].clone())
    };
    let before = pins(s.launch(&json!({})));
    s.edit(&json!({"version": "v1.35.99", "storage": {"etcd": {"image": "etcd:v3.7.99"}}}));
    let pods = ["kmc-demo-0", "kmc-demo-etcd-0"];
    for pod in pods {
        s.wait("pod", pod, |pod| pod["status"].to_string().contains("CrashLoopBackOff"));
    }
    s.expect("Reconciling=True/ContainerFailed");
    // As the first release pinned it.
    s.annotate(VERSION, &json!("v1.35.99-k0s.0"));
    s.wait(KMC, "demo", |cluster| pins(cluster.clone()) == before);
    s.edit(&json!({"version": null, "storage": null}));
    for pod in pods {
        s.wait("pod", pod, |pod| condition(pod, "Ready")["status"] == "True");
    }
    assert_eq!(pins(s.wait_rolled_out()), before);
}

#[test]
fn sqlite_on_a_claim_that_is_being_deleted_is_not_restarted() {
    let mut s = Scenario::start();
    s.launch(&json!({"storage": {"type": "kine"}, "persistence": on_claim("1Gi")}));
    let set = s.get("sts", "kmc-demo")["spec"].take();
    s.delete("pvc", "kmc-demo-kmc-demo-0");
    s.expect("StorageHealthy=False/ClaimTerminating");
    for edit in [json!({"controlPlaneFlags": ["--debug"]}), json!({"replicas": 0})] {
        s.edit(&edit);
        s.expect("Stalled=True/ClaimTerminating");
    }
    s.assert_settled();
    assert_eq!(s.get("sts", "kmc-demo")["spec"], set);
}

#[test]
fn sqlite_does_not_start_on_a_claim_that_took_the_place_of_its_own() {
    let mut s = Scenario::start();
    s.launch(&json!({"storage": {"type": "kine"}}));
    s.wait(KMC, "demo", |cluster| cluster["metadata"]["annotations"]["trefoil.dev/data-claims"] == "1");
    s.operator().wait_idle(0);
    s.stop();
    let lost = uid(&s.get("pvc", "kmc-demo-kmc-demo-0"));
    s.delete("pvc", "kmc-demo-kmc-demo-0");
    s.delete("pod", "kmc-demo-0");
    s.wait("pvc", "kmc-demo-kmc-demo-0", |claim| uid(claim) != lost);
    s.replace(&cluster("demo", &json!({"storage": {"type": "kine"}})));
    s.restart();
    s.expect("Stalled=True/DataMissing");
    assert!(s.wait_event("demo", "DataMissing").contains("kmc-demo-kmc-demo-0"));
    s.annotate("trefoil.dev/data-claims", &Value::Null);
    s.assert_settled();
    let advice = message(&s.expect("Stalled=True/DataMissing"), "Stalled").to_owned();
    s.kubectl(&advice.split('`').nth(1).unwrap().split(' ').skip(1).collect::<Vec<_>>());
    s.wait(KMC, "demo", |cluster| condition(cluster, "Stalled").is_null());
    s.wait_rolled_out();
}

#[test]
fn replacing_a_cluster_with_its_manifest_changes_no_child() {
    let mut s = Scenario::start();
    s.run_etcd();
    let spec = json!({"service": {"type": "ClusterIP"}});
    s.launch(&spec);
    s.expect("StorageHealthy=True");
    s.assert_settled();
    let (before, writes) = (s.get(KMC, "demo"), s.writes().len());
    s.replace(&cluster("demo", &spec));
    s.wait(KMC, "demo", |cluster| {
        ["annotations", "finalizers"]
            .iter()
            .all(|field| cluster["metadata"][field] == before["metadata"][field])
    });
    s.assert_settled();
    assert_eq!(s.writes()[writes..].iter().find(|write| !write.resource.starts_with("clusters")), None);
    assert!(condition(&s.get(KMC, "demo"), "RolloutPending").is_null());
}

#[test]
fn data_in_a_database_refuses_a_new_authority() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    s.delete(KMC, "demo");
    s.wait_gone(KMC, "demo");
    s.wait_gone("sts", "kmc-demo");
    s.delete("secret", "demo-ca");
    s.create(&cluster("demo", &on_kine(&json!({}))));
    s.expect("Stalled=True/AuthorityMissing");
}

#[test]
fn a_backup_restores_the_same_cluster_in_either_order() {
    let s = Scenario::start();
    s.run_etcd();
    let mut first = cluster("demo", &json!({}));
    first["metadata"]["annotations"] = json!({VERSION: "v1.31.5-k0s.0"});
    s.create(&first);
    s.expect("StorageHealthy=True");
    let member = hosted_etcd::seat(s.namespace(), "kmc-demo-etcd-0");
    member.call("kv/put", &json!({"key": "a2V5", "value": "a2VwdA=="})).unwrap();
    let manifest = backed_up(&s.wait_rolled_out());
    let secrets: Vec<_> =
        names(&s.list("secret", "")).into_iter().map(|name| s.get("secret", name)).collect();
    let authority = s.secret_text("demo-ca", "tls.crt");

    for is_cluster_first in [true, false] {
        s.delete(KMC, "demo");
        s.wait_gone("pod", "kmc-demo-etcd-0");
        s.wait("pvc", CLAIM, |_| s.list("sts", "").is_empty());
        for name in names(&secrets) {
            s.delete("secret", name);
        }
        // The lab's volumes go with their claims, so the claim is only hidden from Trefoil until its turn.
        let labels = s.get("pvc", CLAIM)["metadata"]["labels"].take();
        s.patch("pvc", CLAIM, &json!({"metadata": {"labels": null}}));
        s.operator().wait_idle(0);

        if is_cluster_first {
            s.create(&manifest);
            s.expect("CertificatesAvailable=False/AuthorityMissing");
        }
        for secret in &secrets {
            s.create(&backed_up(secret));
        }
        if is_cluster_first {
            assert!(
                message(&s.expect("Reconciling=True/AwaitingClaims"), "Available")
                    .contains("0 of the 1 claims")
            );
            assert_eq!(s.list("sts", ""), [] as [Value; 0]);
        }
        s.patch("pvc", CLAIM, &json!({"metadata": {"labels": labels}}));
        if !is_cluster_first {
            s.create(&manifest);
        }
        s.expect("StorageHealthy=True");
        assert_eq!(s.wait_rolled_out()["status"]["version"], "v1.31.5-k0s.0");
        assert_eq!(s.secret_text("demo-ca", "tls.crt"), authority);
        assert_eq!(member.call("kv/range", &json!({"key": "a2V5"})).unwrap()["kvs"][0]["value"], "a2VwdA==");
    }
}

//! What an edit restarts, and what it leaves alone.

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, eventually, free_port};

use crate::control_plane::fixture::*;

#[test]
fn metadata_edits_reach_the_children_and_restart_nothing() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let (pod, selector) = (s.pod_uid(), s.get("service", "kmc-demo")["spec"]["selector"].take());
    let kubeconfig = s.secret_text("demo-kubeconfig", "value");
    for (value, expected) in [(json!("red"), json!("red")), (Value::Null, Value::Null)] {
        let metadata = json!({"labels": {"team": value, "app": value, "cluster": value}, "annotations": {"note": value}});
        let spec = json!({"kubeconfigSecretMetadata": {"labels": {"argo": value}}});
        s.patch(KMC, "demo", &json!({"metadata": metadata, "spec": spec}));
        s.wait_rolled_out();
        for (kind, name) in [("sts", "kmc-demo"), ("service", "kmc-demo"), ("secret", "demo-kubeconfig")] {
            let found = s.get(kind, name)["metadata"].take();
            assert_eq!([&found["labels"]["team"], &found["annotations"]["note"]], [&expected; 2]);
            assert_eq!(found["labels"]["cluster"], "demo");
        }
        assert_eq!(s.get("secret", "demo-kubeconfig")["metadata"]["labels"]["argo"], expected);
    }
    assert_eq!((s.pod_uid(), &s.get("service", "kmc-demo")["spec"]["selector"]), (pod, &selector));
    assert_eq!(s.secret_text("demo-kubeconfig", "value"), kubeconfig);
    s.assert_settled();
}

#[test]
fn each_field_that_k0s_reads_rolls_the_pods_there_and_back() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let template = || s.get("sts", "kmc-demo")["spec"]["template"].take();
    let original = template();
    let spread = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"});
    for (field, value) in [
        ("k0sConfig", json!({"spec": {"api": {"extraArgs": {"v": "2"}}}})),
        ("controlPlaneFlags", json!(["--labels=a='b' $(c) &\n"])),
        ("image", json!("registry.example.test:5000/k0s")),
        ("resources", json!({"limits": {"memory": "1Gi"}})),
        ("topologySpreadConstraints", json!([spread])),
        ("manifests", json!([{"name": "addons", "configMap": {"name": "addons"}}])),
        ("mounts", json!([{"path": "/etc/k0s/audit.yaml", "secret": {"secretName": "audit"}}])),
        ("persistence", json!({"type": "hostPath", "hostPath": "/srv/k0s"})),
        ("persistence", on_claim("1Gi")),
        (
            "patches",
            json!([patch("StatefulSet", "control-plane", "spec: {template: {spec: {hostname: a}}}")]),
        ),
    ] {
        let pod = s.pod_uid();
        s.edit(&json!({field: value}));
        s.wait_rolled_out();
        assert!(s.pod_uid() != pod && template() != original, "{field} restarted nothing");
        s.edit(&json!({field: null}));
        s.wait_rolled_out();
        assert_eq!(template(), original, "{field} left a trace");
    }
}

#[test]
fn content_that_k0s_cannot_use_restarts_no_pod_until_it_is_corrected() {
    let keys = |letters: &[&str]| {
        let key = |letter: &&str| json!({"name": "key1", "secret": format!("{}A=", letter.repeat(42))});
        let providers = json!([{"aescbc": {"keys": letters.iter().map(key).collect::<Vec<_>>()}}]);
        json!({"resources": [{"resources": ["secrets"], "providers": providers}]}).to_string()
    };
    let mut s = Scenario::start();
    s.create(&secret("keys", &json!({"config": keys(&["a"])})));
    s.create(&secret("addons", &json!({"a.yaml": "kind: A"})));
    s.launch(&on_kine(&json!({
        "k0sConfig": {"spec": {"api": {"extraArgs": {"encryption-provider-config": "/etc/keys/config"}}}},
        "mounts": [{"path": "/etc/keys", "secret": {"secretName": "keys"}}],
        "manifests": [{"name": "addons", "secret": {"secretName": "addons"}}],
    })));
    for (name, key, wrong, complaint, right) in [
        ("addons", "a.yaml", "kind: [A".into(), "a.yaml in Secret addons: line 1", "kind: B".into()),
        (
            "keys",
            "config",
            keys(&["b"]),
            "lacks the key with which the pods write secrets",
            keys(&["b", "a"]),
        ),
    ] {
        let pod = s.pod_uid();
        s.patch("secret", name, &json!({"stringData": {key: wrong}}));
        let stalled = s.expect("Stalled=True/MountedContentRefused");
        assert!(message(&stalled, "Stalled").contains(complaint), "{stalled}");
        if name == "keys" {
            let generation =
                s.edit(&json!({"controlPlaneFlags": ["--debug"]}))["metadata"]["generation"].take();
            s.wait(KMC, "demo", |cluster| cluster["status"]["observedGeneration"] == generation);
        }
        s.assert_settled();
        assert_eq!(s.pod_uid(), pod);
        s.patch("secret", name, &json!({"stringData": {key: right}}));
        s.wait("pod", "kmc-demo-0", |now| uid(now) != pod);
        s.wait_rolled_out();
    }
    s.assert_settled();

    // While Trefoil is away, a pod starts on a file in which the earlier key writes, and then that key is taken out.
    s.stop();
    let earlier = s.pod_uid();
    s.patch("secret", "keys", &json!({"stringData": {"config": keys(&["a", "b"])}}));
    s.delete("pod", "kmc-demo-0");
    let pod =
        s.wait("pod", "kmc-demo-0", |now| uid(now) != earlier && condition(now, "Ready")["status"] == "True");
    s.patch("secret", "keys", &json!({"stringData": {"config": keys(&["b"])}}));
    s.restart();
    let stalled = s.expect("Stalled=True/MountedContentRefused");
    assert!(message(&stalled, "Stalled").contains("pods may still write"), "{stalled}");
    s.patch("secret", "keys", &json!({"stringData": {"config": keys(&["b", "a"])}}));
    let doubtful = s.expect("Reconciling=True/KeyMayBeMissing");
    assert_eq!(s.pod_uid(), uid(&pod));
    let restart = message(&doubtful, "Reconciling").split('`').nth(1).unwrap().to_owned();
    s.kubectl(&restart.split(' ').skip(1).collect::<Vec<_>>());
    s.wait_rolled_out();
    assert_ne!(s.pod_uid(), uid(&pod));
}

#[test]
fn a_key_leaves_the_pods_only_once_every_object_has_been_rewritten() {
    let keys = |letters: &[&str]| {
        let key = |letter: &&str| json!({"name": letter, "secret": format!("{}A=", letter.repeat(42))});
        let providers = json!([{"aesgcm": {"keys": letters.iter().map(key).collect::<Vec<_>>()}}]);
        let rules =
            json!([{"resources": ["secrets", "*.rbac.authorization.k8s.io"], "providers": providers}]);
        let config = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules});
        json!({"config": config.to_string()})
    };
    let mut s = Scenario::start();
    s.run_api_servers();
    s.create(&secret("keys", &keys(&["a"])));
    s.launch(&on_kine(&json!({
        "service": node_port(), "externalAddress": "127.0.0.1",
        "k0sConfig": {"spec": {"api": {"extraArgs": {"encryption-provider-config": "/etc/keys/config"}}}},
        "mounts": [{"path": "/etc/keys", "secret": {"secretName": "keys"}}],
    })));
    s.expect("Available=True");
    let guest = s.hosted("demo");
    guest.create(&secret("old", &json!({"a": "b"})));
    s.replace_control_plane("demo", || {
        drop(s.patch("secret", "keys", &json!({"stringData": keys(&["b", "a"])})));
    });
    s.wait_healthy_cluster("demo");

    // A webhook that nothing serves refuses every write to a Secret.
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]});
    let hook = json!({
        "name": "down.example.test", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://127.0.0.1:{}", free_port())},
    });
    let (version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let hooks = format!("/apis/{version}/validatingwebhookconfigurations");
    let webhook =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": "down"}, "webhooks": [hook]});
    guest.request("POST", &hooks, "application/json", &webhook).unwrap();
    eventually("the webhook to count", || {
        let path = format!("{}/old?dryRun=All", guest.collection("secrets"));
        guest.request("PATCH", &path, "application/merge-patch+json", &json!({})).err().ok_or("it does not")
    });
    let pod = s.pod_uid();
    s.patch("secret", "keys", &json!({"stringData": keys(&["b"])}));
    let stalled = s.expect("Stalled=True/MountedContentRefused");
    for part in ["lacks the aesgcm key a,", "secrets/old", "down.example.test"] {
        assert!(message(&stalled, "Stalled").contains(part), "{stalled}");
    }
    assert_eq!(s.pod_uid(), pod);

    s.replace_control_plane("demo", || {
        guest.request("DELETE", &format!("{hooks}/down"), "application/json", &json!({})).unwrap();
    });
    s.wait_healthy_cluster("demo");
    let guest = s.hosted("demo");
    assert_eq!(guest.secret_text("old", "a"), "b");
    guest.read("/apis/rbac.authorization.k8s.io/v1/clusterroles").unwrap();
    s.assert_settled();
}

#[test]
fn an_edit_of_a_mounted_secret_restarts_the_pods() {
    let mut s = Scenario::start();
    s.create(&secret("keys", &json!({"config.yaml": "first"})));
    s.create(&secret("other", &json!({"a": "b"})));
    let mounts =
        ["keys", "other"].map(|name| json!({"path": format!("/etc/{name}"), "secret": {"secretName": name}}));
    s.launch(&on_kine(&json!({"mounts": mounts})));
    let pod = s.pod_uid();
    s.delete("secret", "keys");
    s.assert_settled();
    s.create(&secret("keys", &json!({"config.yaml": "second"})));
    s.wait("pod", "kmc-demo-0", |now| uid(now) != pod);
    assert!(s.wait_event("demo", "MountedContentChanged").ends_with("content of Secret keys"));
    s.wait_rolled_out();
    s.assert_settled();
}

#[test]
fn drift_and_deleted_children_are_repaired() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let container = |image: &str| json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
    for (kind, name, field, tampering) in [
        ("sts", "kmc-demo", "spec", container("other:v1.35.7")),
        ("sts", "kmc-demo", "spec", json!({"spec": {"replicas": 0}})),
        ("service", "kmc-demo", "spec", json!({"spec": {"selector": {"app": "other"}}})),
        ("service", "kmc-demo", "metadata", json!({"metadata": {"labels": null}})),
        ("configmap", "kmc-demo-config", "data", json!({"data": {"K0SMOTRON_K0S_YAML": ""}})),
    ] {
        let part = |object: &Value| {
            if field == "metadata" { object[field]["labels"].clone() } else { object[field].clone() }
        };
        let before = part(&s.get(kind, name));
        s.patch(kind, name, &tampering);
        s.wait(kind, name, |object| part(object) == before);
    }
    for (kind, name) in
        [("configmap", "kmc-entrypoint-demo-config"), ("secret", "demo-kubeconfig"), ("sts", "kmc-demo")]
    {
        let before = uid(&s.get(kind, name));
        s.delete(kind, name);
        s.wait(kind, name, |object| uid(object) != before);
    }
    let set = s.wait("sts", "kmc-demo", |set| set["status"]["readyReplicas"] == 1);
    s.wait("pod", "kmc-demo-0", |pod| pod["metadata"]["ownerReferences"][0]["uid"] == uid(&set));
    s.wait_rolled_out();
    s.assert_settled();
}

#[test]
fn a_broken_edit_or_a_pause_leaves_what_runs_as_it_is() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let children = || ["sts", "service", "configmap"].map(|kind| s.list(kind, "app=k0smotron"));
    let before = children();
    let misspelt =
        json!([patch("StatefulSet", "control-plane", "spec: {template: {spec: {nodeSelecter: {a: b}}}}")]);
    for (field, value, reason, cause) in [
        ("patches", misspelt, "InvalidPatch", "nodeSelecter"),
        ("externalAddress", json!("https://a"), "InvalidSpec", "spec.externalAddress"),
    ] {
        s.edit(&json!({field: value, "service": {"apiPort": 6443}}));
        let stalled = s.expect(&format!("Stalled=True/{reason}"));
        assert!(message(&stalled, "SpecAccepted").contains(cause));
        assert_eq!(condition(&stalled, "ControlPlaneUpToDate")["reason"], reason);
        s.edit(&json!({field: null, "service": {"apiPort": 30443}}));
    }

    s.annotate("trefoil.dev/paused", &json!("true"));
    assert_eq!(condition(&s.expect("Paused=True"), "ControlPlaneUpToDate")["status"], "True");
    s.edit(&json!({"replicas": 2, "controlPlaneFlags": ["--debug"]}));
    s.expect("ControlPlaneUpToDate=False/Paused");
    assert_eq!(children(), before);
    s.annotate("trefoil.dev/paused", &Value::Null);
    s.wait(KMC, "demo", |cluster| cluster["status"]["updatedReplicas"] == 2);
}

#[test]
fn a_pod_template_that_the_server_refuses_changes_nothing() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let (config, pod) = (s.k0s_config(), s.pod_uid());
    s.edit(&json!({"resources": {"limits": {"memory": "lots"}}, "k0sConfig": {"spec": {"telemetry": {"enabled": false}}}}));
    s.expect("SpecAccepted=False/Invalid");
    s.edit(&json!({"service": {"apiPort": 6443}}));
    let refused = s.wait(KMC, "demo", |cluster| cluster["status"]["observedGeneration"] == 3);
    assert_eq!(condition(&refused, "SpecAccepted")["reason"], "Invalid");
    assert_eq!(s.get("service", "kmc-demo")["spec"]["ports"][0]["port"], 30443);
    assert_eq!((s.k0s_config(), s.pod_uid()), (config, pod));

    s.edit(&json!({"resources": null}));
    s.wait_rolled_out();
    assert_eq!(s.get("service", "kmc-demo")["spec"]["ports"][0]["port"], 6443);
}

#[test]
fn a_stateful_set_is_not_deleted_for_a_successor_that_the_server_refuses() {
    let s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let pod = s.pod_uid();
    for port in [30443, 6443] {
        let resources = json!({"limits": {"memory": "lots"}});
        s.edit(
            &json!({"persistence": on_claim("1Gi"), "resources": resources, "service": {"apiPort": port}}),
        );
        s.expect("SpecAccepted=False/Invalid");
        assert_eq!(s.get("service", "kmc-demo")["spec"]["ports"][0]["port"], 30443);
        assert_eq!(s.pod_uid(), pod);
    }
    s.edit(&json!({"resources": null}));
    s.wait("pvc", "kmc-demo-kmc-demo-0", |claim| claim["status"]["phase"] == "Bound");
    s.wait_rolled_out();
}

#[test]
fn a_claim_that_cannot_grow_is_reported_and_the_edit_can_be_undone() {
    let s = Scenario::start();
    let class = format!("fixed-{}", s.namespace());
    let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/nonexistent"}});
    s.create(
        &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": class}, "spec": spec}),
    );
    let mut persistence = on_claim("1Gi");
    persistence["persistentVolumeClaim"]["spec"]["storageClassName"] = json!(class);
    s.launch(&on_kine(&json!({"persistence": persistence})));
    let pod = s.pod_uid();

    s.edit(&json!({"persistence": on_claim("2Gi")}));
    let refused = s.expect("ControlPlaneUpToDate=False/ClaimNotExpandable");
    assert!(message(&refused, "ControlPlaneUpToDate").contains("kmc-demo-kmc-demo-0"));
    s.edit(&json!({"persistence": on_claim("1Gi")}));
    s.wait_rolled_out();
    assert_eq!(s.pod_uid(), pod);
}

#[test]
fn an_upgrade_with_a_port_that_the_server_refuses_can_be_taken_back() {
    let s = Scenario::start();
    let service = node_port();
    s.launch(&on_kine(&json!({"version": "v1.31.5", "service": service})));
    let (pod, taken) = (s.pod_uid(), trefoil_lab::free_port());
    let spec = json!({"type": "NodePort", "ports": [{"port": 1, "nodePort": taken}]});
    s.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "first"}, "spec": spec}));
    s.edit(&json!({"version": "v1.32.1", "service": {"apiPort": taken}}));
    s.expect("SpecAccepted=False/Invalid");
    s.edit(&json!({"version": "v1.31.5", "service": service}));
    s.wait_rolled_out();
    assert_eq!(s.pod_uid(), pod);
}

#[test]
fn a_claim_grows_in_place_and_a_switched_off_job_goes() {
    let s = Scenario::start();
    s.run_etcd();
    let etcd = |etcd: Value| json!({"storage": {"etcd": etcd}});
    let mut spec = etcd(json!({"defragJob": {"enabled": true}}));
    spec["persistence"] = on_claim("1Gi");
    s.launch(&spec);
    s.expect("StorageHealthy=True");
    let pod = s.pod_uid();
    s.get("cronjob", "kmc-demo-defrag");

    s.edit(&etcd(json!({"defragJob": {"enabled": false}, "persistence": {"size": "3Gi"}})));
    s.edit(&json!({"persistence": on_claim("2Gi")}));
    s.wait_gone("cronjob", "kmc-demo-defrag");
    for (claim, size) in [("etcd-data-kmc-demo-etcd-0", "3Gi"), ("kmc-demo-kmc-demo-0", "2Gi")] {
        s.wait("pvc", claim, |claim| claim["spec"]["resources"]["requests"]["storage"] == size);
    }
    s.edit(&json!({"persistence": on_claim("1Gi")}));
    assert!(message(&s.expect("SpecAccepted=False/FieldIgnored"), "SpecAccepted").contains("cannot shrink"));
    assert_eq!(s.pod_uid(), pod);
}

#[test]
fn a_webhook_that_appends_on_every_write_and_reloader_cause_no_endless_rollout() {
    let mut s = Scenario::start();
    s.run_etcd();
    let _webhook = trefoil_lab::Webhook::appending(s.lab(), s.namespace());
    s.create(&cluster("demo", &json!({})));
    let pods = |set| {
        let marked = s
            .wait("sts", set, |set| set["metadata"]["annotations"]["trefoil.dev/mutated-on-write"] == "true");
        marked["spec"]["template"].clone()
    };
    for set in ["kmc-demo", "kmc-demo-etcd"] {
        assert_eq!(pods(set)["spec"]["tolerations"].as_array().unwrap().len(), 1);
    }
    s.wait_event("demo", "MutatedOnWrite");
    s.wait_rolled_out();
    let pod = s.pod_uid();
    s.edit(&json!({"replicas": 2}));
    s.wait_rolled_out();
    assert_eq!(s.pod_uid(), pod);

    // More of them than the edits by hand that count as a fight.
    for round in (0..10).map(|round| round.to_string()) {
        let key = "reloader.stakater.com/last-reloaded-from";
        let template = json!({"metadata": {"annotations": {key: round}}});
        s.patch("sts", "kmc-demo", &json!({"spec": {"template": template}}));
        s.wait("sts", "kmc-demo", |set| set["spec"]["template"]["spec"]["tolerations"][1].is_null());
        s.wait("pod", "kmc-demo-0", |pod| pod["metadata"]["annotations"][key] == round);
    }
    s.expect("StorageHealthy=True");
    s.wait_rolled_out();
    s.assert_settled();
}

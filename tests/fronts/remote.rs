//! Remote Clusters, with two API servers and the fault proxy between them.

use std::{fs, time::Duration};

use serde_json::{Value, json};
use trefoil_lab::{Depth, Fault, Lab, Options, Proxy, Scenario, condition, eventually, eventually_within};

use crate::backups::site::{Site, notes, wait_code, write_note};
use crate::fronts::fixture::*;

/// A management cluster and its host, with a remote Cluster `demo` whose pod runs.
fn pair(spec: &Value) -> (Scenario, Scenario, Proxy) {
    let host = Scenario::start();
    let proxy = open_host(&host);
    let s = start(manager_of(&host, &proxy, &shared_management()));
    s.launch(&remote(&s, spec));
    (s, host, proxy)
}

#[test]
fn a_plane_in_a_host_is_served_backed_up_restored_and_given_new_keys_from_the_management_cluster() {
    let host = Site::empty();
    let proxy = open_host(&host);
    let mut s = start(manager_of(&host, &proxy, &shared_management()));
    let mut spec = remote(&s, &on_loopback());
    spec["backup"] = json!({"store": host.s3.store(), "ageRecipients": [host.recipient]});
    s.create(&plane("demo", &spec));
    claim(&s, "demo", &json!({}));
    s.wait_condition(PLANE, "demo-plane", "Available=True");
    s.wait_healthy_cluster("demo");
    assert_eq!((s.list("sts", ""), names(&s.list("secret", ""))), (vec![], vec!["demo-kubeconfig", "host"]));
    assert_eq!(s.get("secret", "demo-kubeconfig")["type"], "cluster.x-k8s.io/secret");

    let guest = s.hosted("demo");
    let issued = s.plugin("kubeconfig demo-plane --role cluster-admin").ok();
    let holder = trefoil_lab::Kube::connect(&s.lab().sandbox().write(s.namespace(), issued));
    wait_code(&holder, 200);
    assert!(!s.join_token("demo").is_empty());
    let issued = s.plugin("kubeconfig demo-plane --role cluster-admin");
    let revoked = trefoil_lab::Kube::connect(
        &s.lab().sandbox().write(&format!("{}-revoked", s.namespace()), &issued.out),
    );
    write_note(&guest, "kept");
    s.plugin("backup demo-plane").ok();
    assert_eq!(s.plugin("backups demo-plane -o json").json()[0]["note"], "");
    write_note(&guest, "lost");
    // The request is deleted after the host has learnt which credentials to keep.
    host.annotate("trefoil.dev/paused", &json!("true"));
    host.expect("Paused=True");
    let spec =
        json!({"clusterName": "demo", "backup": "latest", "identitySecretName": "key", "skipUndo": true});
    s.create(&json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": "ClusterRestore", "metadata": {"name": "back"}, "spec": spec}));
    host.wait("clusterrestores", "back", |_| true);
    let request = issued.err.lines().next().unwrap().split_once("kubectl ").unwrap().1;
    s.kubectl(&request.split(' ').chain(["--wait=false"]).collect::<Vec<_>>());
    wait_code(&revoked, 401);
    host.annotate("trefoil.dev/paused", &Value::Null);
    s.wait_condition("clusterrestores", "back", "Ready=True");
    eventually("the revocation", || (s.list("kcr", "").len() == 1).then_some(()).ok_or("it waits"));
    wait_code(&revoked, 401);
    s.wait_condition(JTR, "demo-workers", "JoinTokenSecretCreated=True");
    assert_eq!(notes(&guest), ["kept"]);
    wait_code(&holder, 200);
    eventually("the restore's copy to go", || host.list("clusterrestores", "").pop().map_or(Ok(()), Err));
    s.wait("clusterrestores", names(&s.list("clusterrestores", ""))[0], |it| {
        it["metadata"]["finalizers"][0].is_null()
    });
    s.wait_healthy_cluster("demo");
    host.wait_rest("demo");

    // The host waits for a request that only the management cluster can see.
    let pause = |value: Value| {
        let patch = json!({"metadata": {"annotations": {"trefoil.dev/paused": value}}});
        s.patch("kcr", names(&s.list("kcr", ""))[0], &patch)
    };
    let request = pause(json!("true"));
    std::thread::scope(|scope| {
        scope.spawn(|| s.plugin("rotate demo-plane admin,serviceAccount").ok());
        eventually_within(Duration::from_mins(5), "the rotation to wait", || {
            let rotations = json!(s.list("keyrotations", ""));
            let pending = rotations[0]["status"]["pending"].to_string();
            pending.contains("management cluster").then_some(()).ok_or(rotations)
        });
        wait_code(&holder, 200);
        pause(Value::Null);
    });
    let renewed = s.secret_text(request["metadata"]["name"].as_str().unwrap(), "value");
    let renewed =
        trefoil_lab::Kube::connect(&s.lab().sandbox().write(&format!("{}-renewed", s.namespace()), renewed));
    wait_code(&holder, 401);
    wait_code(&renewed, 200);
    wait_code(&guest, 401);
    wait_code(&s.hosted("demo"), 200);
    eventually("the rotation's copy to go", || host.list("keyrotations", "").pop().map_or(Ok(()), Err));
    host.wait_rest("demo");

    // This one is cancelled while the host cannot be told.
    host.annotate("trefoil.dev/paused", &json!("true"));
    host.expect("Paused=True");
    s.create(&json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": "ClusterRestore", "metadata": {"name": "late"}, "spec": spec}));
    host.wait("clusterrestores", "late", |_| true);
    s.stop();
    s.delete("clusterrestores", "late");
    host.annotate("trefoil.dev/paused", &Value::Null);
    host.wait_condition("clusterrestores", "late", "Ready=True");
    s.restart();
    assert!(s.wait_event("late", "CancelTooLate").contains("trefoil backups demo"));
    host.wait_rest("demo");

    let before = host.get(KMC, "demo")["metadata"]["generation"].take();
    s.restart();
    s.delete("secret", "demo-kubeconfig");
    s.wait("secret", "demo-kubeconfig", |_| true);
    assert_eq!(host.get(KMC, "demo")["metadata"]["generation"], before);

    s.delete(PLANE, "demo-plane");
    s.wait_gone(PLANE, "demo-plane");
    assert_eq!((host.find(KMC, "demo"), s.list(JTR, ""), host.list("pvc", "").len()), (None, vec![], 1));
}

#[test]
fn while_a_host_is_away_nothing_is_known_or_deleted_and_no_other_cluster_waits() {
    let (mut s, host, proxy) = pair(&on_kine(&json!({})));
    let (there, kubeconfig) = (uid(&host.get(KMC, "demo")), s.get("secret", "demo-kubeconfig"));
    proxy.set_policy(|_| Fault::Swallow);
    proxy.cut_watches();
    s.edit(&json!({"replicas": 2}));
    s.create(&cluster("near", &on_kine(&json!({}))));
    s.wait_condition(KMC, "near", "ControlPlaneUpToDate=True");
    let away = s.expect("Available=Unknown/HostUnreachable");
    assert!(message(&away, "Available").contains(away["status"]["host"]["server"].as_str().unwrap()));
    for r#type in ["ControlPlaneFunctional", "ControlPlaneUpToDate", "CertificatesAvailable"] {
        assert_eq!(condition(&away, r#type)["status"], "Unknown", "{type}");
    }

    // Now the management cluster's Trefoil is away too, and the host still repairs.
    s.stop();
    host.delete("service", "kmc-demo");
    host.wait("service", "kmc-demo", |_| true);
    proxy.set_policy(|_| Fault::None);
    s.restart();
    s.wait(KMC, "demo", |it| it["status"]["readyReplicas"] == 2);
    assert_eq!(
        (uid(&host.get(KMC, "demo")), s.get("secret", "demo-kubeconfig")),
        (there.clone(), kubeconfig)
    );

    s.create(&token_request("workers", &json!({"clusterName": "demo"})));
    s.wait(JTR, "workers", |it| it["metadata"]["ownerReferences"][0].is_object());
    proxy.set_policy(|_| Fault::Refuse(503));
    s.delete(KMC, "demo");
    s.wait(KMC, "demo", |it| {
        condition(it, "Available")["message"].to_string().contains("trefoil.dev/abandon-host=true")
    });
    s.annotate("trefoil.dev/abandon-host", &json!("true"));
    s.wait_gone(KMC, "demo");
    assert_eq!(uid(&host.get(KMC, "demo")), there);
    assert!(
        s.get(JTR, "workers")["metadata"]["ownerReferences"][0].is_null(),
        "its token could never be revoked"
    );
}

#[test]
fn status_is_unknown_without_the_hosts_trefoil_and_a_deletion_takes_the_last_word_on_the_data_along() {
    let mut host = Scenario::prepare(&Lab::shared());
    host.grant_election();
    host.flags = ["--leader-elect", "--leader-elect-namespace", host.namespace()].map(str::to_owned).into();
    host.restart();
    let proxy = open_host(&host);
    let s = start(manager_of(&host, &proxy, &shared_management()));
    let spec = |auto_delete| json!({"storage": {"etcd": {"autoDeletePVCs": auto_delete}}});
    s.launch(&remote(&s, &spec(true)));
    host.operator().signal("TERM");
    s.expect("Available=Unknown/HostTrefoilDown");

    s.edit(&spec(false));
    s.delete(KMC, "demo");
    host.restart();
    s.wait_gone(KMC, "demo");
    host.wait_gone("sts", "kmc-demo-etcd");
    assert_data_is_kept(&host);
}

#[test]
fn a_cluster_keeps_its_host_and_its_management_cluster() {
    let (mut s, host, proxy) = pair(&on_kine(&json!({})));
    let (there, pod) = (uid(&host.get(KMC, "demo")), host.pod_uid());
    let removal = s.try_patch(KMC, "demo", &json!({"spec": {"remoteHostCluster": null}})).unwrap_err();
    assert!(removal.to_string().contains("cannot be added or removed"), "{removal}");

    // The third API server is first another host, and then another management cluster.
    let third = Lab::start(&Options { depth: Depth::ApiServer, ..Options::default() });
    let mut rival = manager_of(&host, &proxy, &third);
    s.apply(&host_secret(&fs::read_to_string(third.kubeconfig()).unwrap()));
    s.restart();
    s.expect("Stalled=True/HostChanged");
    assert_eq!(rival.list(KMC, ""), [Value::Null; 0]);
    s.apply(&host_secret(&fs::read_to_string(host.lab().kubeconfig()).unwrap()));
    s.restart();
    s.wait_rolled_out();

    rival.restart();
    let namesake = cluster("demo", &remote(&s, &on_kine(&json!({"replicas": 2}))));
    rival.create(&namesake);
    rival.expect("Stalled=True/NameConflict");
    rival.delete(KMC, "demo");
    rival.wait_gone(KMC, "demo");
    assert_eq!((host.pod_uid(), rival.find("secret", "demo-kubeconfig")), (pod, None));

    rival.create(&namesake);
    let refused = rival.expect("Stalled=True/NameConflict");
    rival.annotate("trefoil.dev/take-over", &json!(message(&refused, "Stalled").rsplit('=').next()));
    rival.wait(KMC, "demo", |it| it["status"]["readyReplicas"] == 2);
    s.expect("Stalled=True/NameConflict");
    s.delete(KMC, "demo");
    s.wait_gone(KMC, "demo");
    let kept = host.get(KMC, "demo");
    assert_eq!((uid(&kept), kept["metadata"].get("deletionTimestamp")), (there, None));
}

#[test]
fn a_kubeconfig_that_is_missing_foreign_or_not_inline_is_never_used() {
    let mut s = management();
    let witness = s.lab().sandbox().path(&format!("{}-ran", s.namespace()));
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [witness]});
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": s.lab().server()}}], "users": [{"name": "a", "user": {"exec": exec}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}], "current-context": "a",
    });
    s.create(&host_secret(&kubeconfig.to_string()));
    for (name, reference, expected) in [
        ("exec", json!({"name": "host"}), "InvalidHostKubeconfig"),
        ("absent", json!({"name": "host", "key": "other"}), "HostSecretMissing"),
        ("foreign", json!({"name": "host", "namespace": "default"}), "InvalidSpec"),
    ] {
        s.create(&cluster(name, &json!({"kubeconfigRef": reference})));
        s.wait_condition(KMC, name, &format!("Available=Unknown/{expected}"));
        s.delete(KMC, name);
        s.wait_gone(KMC, name);
    }
    assert!(s.writes().iter().all(|write| ["clusters/status", "events"].contains(&&*write.resource)));
    assert!(!witness.exists());
    s.assert_settled();
}

#[test]
fn a_host_without_trefoil_is_told_how_to_get_it() {
    let s = management();
    let bare = Lab::start(&Options { depth: Depth::ApiServer, install: false, ..Options::default() });
    s.create(&host_secret(&fs::read_to_string(bare.kubeconfig()).unwrap()));
    s.create(&cluster("demo", &remote(&s, &json!({}))));
    assert!(
        message(&s.expect("Stalled=True/HostLacksTrefoil"), "Stalled").contains("helm upgrade --install")
    );

    bare.apply_yaml(
        &trefoil_lab::output_of(trefoil_lab::trefoil().args(["crds", "--controllers=control-plane"]), "")
            .unwrap(),
    );
    s.expect("Reconciling=True/WaitingForHost");
    bare.within(s.namespace()).wait(KMC, "demo", |it| it["spec"].get("remoteHostCluster").is_none());
}

#[test]
fn the_clusters_of_a_host_and_namespace_share_one_watch_and_write_nothing_at_rest() {
    let (mut s, host, proxy) = pair(&on_kine(&json!({})));
    let mut second = host_secret(&s.secret_text("host", "value"));
    second["metadata"]["name"] = json!("same");
    s.create(&second);
    s.create(&cluster("other", &on_kine(&json!({"kubeconfigRef": {"name": "same"}}))));
    for name in ["demo", "other"] {
        s.wait_condition(KMC, name, "ControlPlaneFunctional=False/APIServerUnreachable");
        s.wait_condition(KMC, name, "ControlPlaneUpToDate=True");
    }
    drop(host);
    s.operator().wait_idle(2);

    let (sender, calls) = std::sync::mpsc::channel();
    proxy.set_policy(move |call| {
        let _ = sender.send((call.path.to_owned(), call.is_write));
        Fault::None
    });
    s.restart();
    // The second probe comes long after both Clusters have been looked at.
    let mut seen = Vec::new();
    eventually("a second probe", || {
        seen.extend(calls.try_iter());
        (seen.iter().filter(|(path, _)| path.ends_with("/kube-system")).count() > 1)
            .then_some(())
            .ok_or(seen.len())
    });
    let lists_and_watches = seen.iter().filter(|(path, _)| path.ends_with("/clusters")).count();
    assert!((1..=2).contains(&lists_and_watches) && seen.iter().all(|(_, is_write)| !is_write), "{seen:?}");
    assert_eq!(s.operator().write_count(), 0);
}

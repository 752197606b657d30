//! Restores in place and clones, on real etcd members and API servers.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use trefoil_lab::{
    Fault, Proxy, condition, eventually, eventually_within, hosted_etcd::seat, hosted_jobs::claim_folder,
    kubelet::State, runbook, s3::age_key,
};

use crate::backups::site::*;

const TOKENS: &str =
    "/api/v1/namespaces/kube-system/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken";

fn first_claim(site: &Site) -> std::path::PathBuf {
    claim_folder(site, site.lab().sandbox(), "etcd-data-kmc-demo-etcd-0").unwrap()
}

/// Counts up in a ConfigMap until the API server's pod has gone. Returns the last count that was acknowledged.
fn write_until_stopped(site: &Site) -> u64 {
    let (guest, pod) = (site.hosted(NAME), site.get("pod", "kmc-demo-0")["metadata"]["uid"].take());
    guest.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "counter"}}));
    let (path, mut acknowledged) = (format!("{}/counter", guest.collection("configmaps")), 0);
    eventually_within(Duration::from_mins(5), "the API server to stop", || {
        let change = json!({"data": {"count": (acknowledged + 1).to_string()}});
        acknowledged +=
            u64::from(guest.request("PATCH", &path, "application/merge-patch+json", &change).is_ok());
        let runs = site.find("pod", "kmc-demo-0").is_some_and(|now| now["metadata"]["uid"] == pod);
        if runs || acknowledged == 0 { Err(acknowledged) } else { Ok(acknowledged) }
    })
}

#[test]
fn story_a_restore_brings_back_the_data_but_nothing_that_was_revoked_and_happens_once() {
    let mut site = Site::start(&json!({}));
    let guest = site.hosted(NAME);
    write_note(&guest, "before");
    let published = publish_cas(&site);
    let [kept, revoked, banned] = ["kept", "revoked", "banned"].map(|name| site.grant(name, &json!({})));
    let [kept_token, _] = ["kept-token", "revoked-token"].map(|name| site.issue_join_token(name));
    runbook::follow(site.lab(), &site, "backups", "Take a backup now");

    write_note(&guest, "after");
    for (kind, name) in [("kcr", "revoked"), ("secret", "revoked"), ("jtr", "revoked-token")] {
        site.kubectl(&["delete", kind, name, "--ignore-not-found"]);
    }
    let account =
        format!("trefoil-kubeconfig-{}", site.get("kcr", "banned")["metadata"]["uid"].as_str().unwrap());
    guest.within("kube-system").delete("serviceaccount", &account);
    site.restart();
    site.wait_condition("kcr", "banned", "Stalled=True/Revoked");
    // Under the name of the revoked one, as in a rotation.
    let later = site.grant("revoked", &json!({}));
    site.issue_join_token("later-token");
    let first_copy = site.secret_text("revoked", "value");
    let acknowledged = thread::scope(|scope| {
        let writer = scope.spawn(|| write_until_stopped(&site));
        runbook::follow(site.lab(), &site, "backups", "Restore in place");
        writer.join().unwrap()
    });
    site.wait_rest(NAME);

    assert_eq!(notes(&guest), ["before"]);
    assert_eq!(guest.get("configmap", ROOT_CA), published);
    assert_eq!(names(&guest, TOKENS), [format!("bootstrap-token-{kept_token}")]);
    assert_eq!(
        [&kept, &revoked, &banned, &later].map(|client| code(client, "/api/v1/namespaces")),
        [200, 401, 401, 401]
    );
    eventually("a new kubeconfig", || {
        (site.secret_text("revoked", "value") != first_copy).then_some(()).ok_or("it is the same")
    });
    wait_code(&site.holder("revoked"), 200);
    site.wait_condition("jtr", "later-token", "Stalled=True/TokenRevoked");
    site.wait_condition("jtr", "kept-token", "JoinTokenSecretCreated=True");
    assert_eq!(files(&first_claim(&site)), ["member"]);

    write_note(&guest, "since");
    let (pods, done) = (site.pod_uids(), site.list("clusterrestores", "").remove(0));
    let name = done["metadata"]["name"].as_str().unwrap();
    site.kubectl(&["delete", "clusterrestore", name]);
    assert_eq!(site.restore(name, &done["spec"])["reason"], "AlreadyRestored");
    assert_eq!((notes(&guest), site.pod_uids()), (vec!["before".into(), "since".into()], pods));

    let message = condition(&done, "Ready")["message"].as_str().unwrap();
    let undo = message.split([' ', ';']).find(|word| word.ends_with("-undo")).unwrap();
    let listed = site.get("kmc", NAME)["status"]["backup"]["store"]["backups"].take();
    let undos = listed.as_array().unwrap().iter().filter(|name| name.to_string().contains("-undo"));
    assert_eq!(undos.collect::<Vec<_>>(), [undo]);
    assert_eq!(site.restore("regret", &json!({"backup": undo}))["reason"], "Restored");
    site.wait_rest(NAME);
    assert_eq!(notes(&guest), ["after", "before"]);
    let count: u64 = guest.get("configmap", "counter")["data"]["count"].as_str().unwrap().parse().unwrap();
    assert!(count >= acknowledged, "the undo backup has {count} of {acknowledged} writes");
    site.wait_tidied("regret");
    site.assert_settled();
}

#[test]
fn a_backup_that_cannot_be_restored_leaves_the_cluster_untouched() {
    let site = Site::start(&json!({"replicas": 0}));
    let (backup, pods) = (site.back_up(), site.pod_uids());
    let is_refused = |name: &str, spec: Value, reason: &str, mention: &str| {
        let ready = site.restore(name, &spec);
        assert!(ready["reason"] == reason && ready["message"].as_str().unwrap().contains(mention), "{ready}");
        site.wait_condition("clusterrestores", name, "Stalled=True");
    };
    site.create(&secret("other", &age_key(&[]).0));
    is_refused("wrong-key", json!({"identitySecretName": "other"}), "WrongIdentity", "any identity");
    is_refused("no-key", json!({"identitySecretName": "absent"}), "WrongIdentity", "identitySecretName");
    is_refused("typo", json!({"backup": "yesterday"}), "BackupNotFound", &backup);

    let whole = fs::read(site.archive(&backup)).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (name, bytes) in [("flipped", &flipped[..]), ("cut", &whole[..whole.len() - 20])] {
        fs::write(site.archive(&backup), bytes).unwrap();
        is_refused(name, json!({}), "ArchiveCorrupt", "damaged");
    }
    fs::write(site.archive(&backup), whole).unwrap();
    assert_eq!(site.restore("drill", &json!({"trial": true}))["reason"], "Verified");

    // The store gives, and takes nothing.
    let marks = site.s3.folder(NAME, &format!("{}.marks", site.namespace()));
    fs::remove_dir_all(&marks).unwrap();
    fs::write(&marks, "").unwrap();
    is_refused("unsaved", json!({}), "UndoFailed", "skipUndo");

    site.edit(&json!({"k0sConfig": {"spec": {"network": {"serviceCIDR": "10.1.0.0/16"}}}}));
    is_refused("network", json!({}), "IncompatibleBackup", "10.96.0.0/12");
    site.edit(&json!({"k0sConfig": null, "version": "v1.33.1-k0s.0"}));
    site.wait_rest(NAME);
    is_refused("older", json!({}), "IncompatibleBackup", "v1.35.7");

    site.edit(&json!({"version": "v1.35.7-k0s.0"}));
    site.delete("secret", "demo-etcd");
    site.wait_condition("kmc", NAME, "Stalled=True/AuthorityMissing");
    is_refused("no-ca", json!({}), "UndoFailed", "demo-etcd");
    assert_eq!(site.pod_uids(), pods);
    assert_eq!(site.restore("waived", &json!({"skipUndo": true}))["reason"], "Restored");
    site.wait_rest(NAME);
}

#[test]
fn lost_quorum_is_restored_while_the_operator_is_killed_after_each_write() {
    let mut site = Site::start(&json!({"storage": {"etcd": {"members": 3}}}));
    let guest = site.hosted(NAME);
    write_note(&guest, "before");
    site.back_up();
    write_note(&guest, "after");
    for pod in ["kmc-demo-etcd-0", "kmc-demo-etcd-1"] {
        seat(site.namespace(), pod).wipe();
    }
    site.wait_condition("kmc", NAME, "StorageHealthy=False/QuorumLost");
    site.delete("pvc", "etcd-data-kmc-demo-etcd-0");
    site.delete("pod", "kmc-demo-etcd-0");

    let (proxy, has_written) = (Proxy::start(site.lab()), Arc::new(AtomicBool::new(false)));
    let gate = has_written.clone();
    proxy.set_policy(move |call| {
        match call.is_write && !call.path.contains("/events") && !call.path.contains("/status") {
            true if gate.swap(true, Ordering::SeqCst) => Fault::Swallow,
            true => Fault::LoseReply,
            false => Fault::None,
        }
    });
    site.variables.push(("KUBECONFIG", proxy.kubeconfig().into()));
    site.restart();
    site.order_restore("rescue", &json!({}));
    let mut lives = 0;
    // The deadline is for each life, since a busy machine takes minutes for all of them.
    let ready = loop {
        let end = eventually_within(Duration::from_mins(2), "a write, or the end of the restore", || {
            if has_written.load(Ordering::SeqCst) { Ok(None) } else { site.restore_end("rescue").map(Some) }
        });
        if let Some(ready) = end {
            break ready;
        }
        site.stop();
        proxy.drain();
        has_written.store(false, Ordering::SeqCst);
        site.restart();
        lives += 1;
        assert!(lives < 150, "the restore repeats its writes");
    };
    assert!(ready["reason"] == "Restored" && lives > 15, "{ready} after {lives} lives");

    proxy.set_policy(|_| Fault::None);
    site.restart();
    site.wait_rest(NAME);
    assert_eq!(notes(&guest), ["before"]);
    assert_eq!(seat(site.namespace(), "kmc-demo-etcd-2").members().unwrap().len(), 3);
}

#[test]
fn deleting_a_restore_whose_data_does_not_serve_brings_the_earlier_data_back() {
    let site = Site::start(&json!({"storage": {"etcd": {"members": 3}}}));
    let guest = site.hosted(NAME);
    site.back_up();
    write_note(&guest, "after");
    let running = site.get("pod", "kmc-demo-0")["metadata"]["uid"].take();
    site.lab().kubelet().set_rule(site.namespace(), move |pod| {
        (pod["metadata"]["name"] == "kmc-demo-0" && pod["metadata"]["uid"] != running)
            .then_some(State::Unready)
    });
    site.order_restore("back", &json!({}));
    site.wait("clusterrestores", "back", |it| {
        condition(it, "Ready")["message"].to_string().contains("the API server to start")
    });
    site.order_restore("next", &json!({"trial": true}));
    site.wait_condition("clusterrestores", "next", "Ready=False/WaitingForTurn");
    assert_eq!(site.list("pvc", "").len(), 3);

    let exported = site.get("kmc", NAME);
    let manifest = json!({"apiVersion": exported["apiVersion"], "kind": "Cluster", "metadata": {"name": NAME}, "spec": exported["spec"]});
    site.replace(&manifest);
    site.wait("kmc", NAME, |it| it["metadata"]["annotations"]["trefoil.dev/restore-order"].is_string());
    site.operator().wait_idle(0);
    assert_eq!(site.get("sts", "kmc-demo-etcd")["spec"]["replicas"], 1);

    // A successor must not start the restored member together with the two earlier ones.
    let spec = site.get("kmc", NAME)["spec"].take();
    site.kubectl(&["delete", "kmc", NAME, "--cascade=foreground", "--timeout=4m"]);
    site.add_cluster(NAME, &spec);
    site.wait("sts", "kmc-demo-etcd", |set| set["spec"]["replicas"].as_i64() <= Some(1));
    site.wait_condition("kmc", NAME, "StorageHealthy=False/Restoring");

    site.kubectl(&["delete", "clusterrestore", "back", "--timeout=4m"]);
    site.lab().kubelet().set_rule(site.namespace(), |_| None);
    site.wait_condition("clusterrestores", "next", "Ready=True");
    site.wait_rest(NAME);
    assert_eq!((notes(&guest), files(&first_claim(&site))), (vec!["after".into()], vec!["member".into()]));

    // What an exported manifest brings along authorises nothing.
    let (pods, claims) = (site.pod_uids(), site.list("pvc", "").len());
    let order = json!({"id": "1", "name": "back", "backup": "latest", "isTrial": false, "created": "2026-01-01T00:00:00Z"});
    let record = json!({"order": order, "phase": "Cleaning", "started": order["created"], "members": 3, "loads": 1, "remarks": []});
    for stale in [
        json!({"trefoil.dev/restore-record": record.to_string()}),
        json!({"trefoil.dev/restore-order": "{}"}),
    ] {
        site.patch("kmc", NAME, &json!({"metadata": {"annotations": stale}}));
        site.wait("kmc", NAME, |it| !it["metadata"]["annotations"].to_string().contains("restore-"));
    }
    site.wait_rest(NAME);
    assert_eq!((site.pod_uids(), site.list("pvc", "").len()), (pods, claims));
}

#[test]
fn a_full_database_is_restored_with_its_alarm_cleared() {
    let site = Site::start(
        &json!({"replicas": 0, "storage": {"etcd": {"args": ["--quota-backend-bytes=4000000"]}}}),
    );
    let member = seat(site.namespace(), "kmc-demo-etcd-0");
    let put = || member.call("kv/put", &json!({"key": "a2V5", "value": "AAAA".repeat(50_000)}));
    eventually("the quota to be reached", || {
        let refusal = std::iter::repeat_with(put).find_map(Result::err).unwrap();
        if refusal.to_string().contains("database space exceeded") { Ok(()) } else { Err(refusal) }
    });
    site.wait_condition("kmc", NAME, "StorageHealthy=False/DatabaseFull");
    site.back_up();
    assert_eq!(site.restore("back", &json!({}))["reason"], "Restored");
    site.wait_rest(NAME);
    put().unwrap();
}

#[test]
fn a_clone_has_the_data_but_neither_the_keys_nor_the_nodes_and_credentials_of_its_source() {
    let mut site = Site::empty();
    site.create(&encryption_config("encryption", 'a'));
    site.add_cluster(NAME, &encrypted_by("encryption"));
    site.wait_rest(NAME);
    let source = site.hosted(NAME);
    let large = "a".repeat(1_000_000);
    source.create(&secret("large", &large));
    source
        .within("kube-public")
        .create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}));
    write_note(&source, "before");
    source.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}}));
    let owner = json!({"name": "robot", "annotations": {"kubernetes.io/service-account.name": "robot"}});
    source.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": owner, "type": "kubernetes.io/service-account-token"}));
    source.create(&secret("password", "kubernetes.io/service-account-token"));
    site.grant("admin", &json!({}));
    site.issue_join_token("workers");
    site.back_up();

    let mut from = site.restore_from("dmeo");
    let spec = |from: &Value, keys: &str| {
        let mut spec = encrypted_by(keys);
        spec["restoreFrom"] = from.clone();
        spec
    };
    site.add_cluster("copy", &spec(&from, "encryption"));
    site.order_restore("from-git", &json!({"clusterName": "copy"}));
    site.wait_condition("kmc", "copy", "Stalled=True/BackupNotFound");
    let made = [site.list("sts", "cluster=copy"), site.list("secret", "trefoil.dev/cluster=copy")].concat();
    assert_eq!(made.iter().map(|it| &it["metadata"]["name"]).collect::<Vec<_>>(), ["kmc-copy-restore"]);
    from["cluster"] = NAME.into();
    site.patch("kmc", "copy", &json!({"spec": {"restoreFrom": from}}));
    for (mention, next, letter) in
        [("of the source too", "copied", 'a'), ("has a key of its source", "own", 'b')]
    {
        let refused =
            site.wait("kmc", "copy", |it| condition(it, "Stalled")["message"].to_string().contains(mention));
        assert_eq!(condition(&refused, "Stalled")["reason"], "IncompatibleBackup");
        site.create(&encryption_config(next, letter));
        site.patch("kmc", "copy", &json!({"spec": spec(&from, next)}));
    }
    site.wait_healthy_cluster("copy");

    site.wait_condition("clusterrestores", "from-git", "Ready=True/AlreadyRestored");
    let copy = site.hosted("copy");
    assert_eq!(notes(&copy), ["before"]);
    assert_ne!(site.secret_text("copy-sa", "tls.key"), site.secret_text("demo-sa", "tls.key"));
    assert_eq!(names(&copy, "/api/v1/namespaces/default/secrets"), ["large", "password"]);
    assert!(copy.secret_text("large", "keys.txt") == large);
    assert_eq!(names(&copy, "/api/v1/namespaces/kube-public/serviceaccounts"), ["robot"]);
    for collection in ["/api/v1/nodes", TOKENS, "/api/v1/namespaces/kube-system/serviceaccounts"] {
        assert_eq!(
            (names(&source, collection).len(), names(&copy, collection).len()),
            (1, 0),
            "{collection}"
        );
    }
    site.assert_settled();

    // Its claim remembers the prefix, and `restoreFrom` is not read again.
    write_note(&copy, "own");
    site.kubectl(&["delete", "kmc", "copy", "--cascade=foreground"]);
    site.add_cluster("copy", &spec(&from, "own"));
    site.wait_healthy_cluster("copy");
    assert_eq!(notes(&site.hosted("copy")), ["before", "own"]);
}

#[test]
fn the_same_name_in_another_namespace_gets_neither_the_backup_unasked_nor_its_keys() {
    let prod = Site::start(&json!({"replicas": 0}));
    prod.back_up();
    let staging = Site::empty();
    let from = json!({"store": prod.s3.store(), "identitySecretName": "prod-key"});
    staging.create(&secret("prod-key", &prod.identity));
    staging.add_cluster(NAME, &json!({"replicas": 0, "restoreFrom": from}));
    let refused = staging.wait_condition("kmc", NAME, "Stalled=True/BackupNotFound");
    assert!(condition(&refused, "Stalled")["message"].to_string().contains(prod.namespace()));

    staging.edit(&json!({"restoreFrom": {"namespace": prod.namespace()}}));
    staging.wait_rest(NAME);
    for secret in ["demo-ca", "demo-sa", "demo-proxy"] {
        assert_ne!(staging.secret_text(secret, "tls.key"), prod.secret_text(secret, "tls.key"));
    }
}

#[test]
fn a_cluster_that_starts_empty_beside_earlier_backups_says_so_and_how_to_get_them_back() {
    let mut site = Site::start(&json!({}));
    write_note(&site.hosted(NAME), "before");
    let (backup, spec) = (site.back_up(), site.get("kmc", NAME)["spec"].take());
    site.kubectl(&["delete", "kmc", NAME, "--cascade=foreground"]);
    site.kubectl(&["delete", "pvc", "--all"]);
    site.add_cluster(NAME, &spec);
    let [bring_back, _] = site.wait_earlier_backups();
    let listed = site.plugin("backups kmc/demo -o json").json();
    assert_eq!([&listed[0]["name"], &listed[1]], [&json!(backup), &Value::Null]);

    site.edit(&json!({"restoreFrom": site.restore_from(NAME)}));
    let ignored = site.wait_condition("kmc", NAME, "SpecAccepted=False/FieldIgnored");
    assert!(condition(&ignored, "SpecAccepted")["message"].to_string().contains("has data of its own"));
    site.wait_condition("kmc", NAME, "Available=True");
    let empty = site.back_up();
    let refusal = site.restore("latest", &json!({}));
    assert_eq!(refusal["reason"], "AmbiguousBackup");
    assert!(refusal["message"].as_str().unwrap().ends_with(&format!("{empty}, {backup}")), "{refusal}");

    site.follow_advice(&bring_back).ok();
    site.wait_rest(NAME);
    assert_eq!(notes(&site.hosted(NAME)), ["before"]);
    // Until the restored data has a backup of its own, the newest one is still of the empty Cluster.
    let restored =
        site.wait("kmc", NAME, |it| it["status"]["backup"]["name"] != empty)["status"]["backup"]["name"]
            .take();
    site.restore("drill", &json!({"trial": true}));
    assert_eq!(site.get("clusterrestores", "drill")["status"]["backup"], restored);
    site.wait_tidied("drill");
    site.assert_settled();
}

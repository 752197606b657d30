//! Rotations against real API servers and etcd, with backups.

use std::{fs, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, eventually, node, runbook};

use crate::backups::site::{NAME, ROOT_CA, Site, code, notes, publish_cas, wait_code, write_note};
use crate::control_plane::fixture::{Clusters, authority, message, on_kine, secret};
use crate::keys::fixture::*;

#[test]
fn the_runbook_ends_a_leaked_kubeconfig_and_no_restore_brings_it_back() {
    let mut site = Site::start(&json!({}));
    site.wait_healthy_cluster(NAME);
    let leaked = site.hosted(NAME);
    let (holder, authority) = (site.grant("ci", &json!({})), site.get("secret", "demo-ca")["data"].take());
    write_note(&leaked, "kept");
    let (before, export) = (site.back_up(), site.get("secret", "demo-admin-signer")["data"].take());

    let versions = site.follow("kmc", NAME);
    runbook::follow(site.lab(), &site, "leaked-kubeconfig", "End the admin kubeconfig");
    let rotating: Vec<_> =
        versions.try_iter().filter(|it| !condition(it, "KeysRotating").is_null()).collect();
    let settled = rotating.iter().find(|it| condition(it, "Reconciling").is_null());
    assert!(!rotating.is_empty() && settled.is_none(), "{settled:?}");
    assert_eq!([&leaked, &holder, &site.hosted(NAME)].map(|client| code(client, SECRETS)), [401, 200, 200]);
    assert_eq!(site.get("secret", "demo-ca")["data"], authority);
    let (rotation, cluster) = (site.list(ROTATION, "").remove(0), site.wait_rest(NAME));
    let after = cluster["status"]["backup"]["name"].as_str().unwrap();
    assert!(after != before && message(&rotation, "Ready").contains(after), "{rotation}");

    // GitOps makes the Cluster again with an old Secret, and applies the KeyRotation again.
    let present = site.get("secret", "demo-admin-signer")["data"].take();
    let traces = site.get("configmap", "kmc-demo-dropped-keys")["data"]["traces"].take();
    let is_refused = |data: &Value| {
        let text =
            String::from_utf8(BASE64_STANDARD.decode(data["tls.crt"].as_str().unwrap()).unwrap()).unwrap();
        traces.as_str().unwrap().split(' ').any(|trace| text.replace('\n', "").contains(trace))
    };
    assert_eq!([&export, &present].map(is_refused), [true, false]);
    site.patch("secret", "demo-admin-signer", &json!({"data": export}));
    site.expect("Stalled=True/KeyChangeHeld");
    assert_eq!(condition(&site.request_backup(), "BackedUp")["reason"], "DroppedKey");
    site.delete("kmc", NAME);
    site.wait_gone("configmap", "kmc-demo-config");
    site.wait_gone("pod", "kmc-demo-0");
    site.add_cluster(NAME, &cluster["spec"]);
    assert!(message(&site.expect("Stalled=True/KeyChangeHeld"), "Stalled").contains("would work again"));
    assert_eq!(site.find("sts", "kmc-demo"), None);
    site.patch("secret", "demo-admin-signer", &json!({"data": present}));
    site.wait_healthy_cluster(NAME);
    let name = rotation["metadata"]["name"].as_str().unwrap();
    site.delete(ROTATION, name);
    site.wait_gone(ROTATION, name);
    request_rotation(&site, name, &["admin"]);
    wait_rotation(&site, name, "Succeeded", "AlreadyRotated");
    assert_eq!(site.restore("back", &json!({"backup": before, "skipUndo": true}))["reason"], "Restored");
    assert_eq!((notes(&site.hosted(NAME)), code(&leaked, SECRETS)), (vec!["kept".to_owned()], 401));
    site.wait_rest(NAME);
    // The backup that follows the restore may not have its Job yet, and this one comes no sooner.
    site.back_up();
    site.wait_gone("job", "kmc-demo-backup");
    site.assert_settled();

    // The store knows a key as dropped that the Cluster's own record, being an old export, does not.
    let record = site.get("secret", "demo-ca")["metadata"]["annotations"]["trefoil.dev/trusted-keys"].take();
    let signer =
        serde_json::from_str::<Value>(record.as_str().unwrap()).unwrap()["keys"]["admin-signer"][0].take();
    let marks = site.archive(&before).parent().unwrap().with_extension("marks");
    let mark = marks.join(format!("{}.dropped", signer.as_str().unwrap()));
    fs::write(&mark, "").unwrap();
    let refusal = site.restore("revived", &json!({"skipUndo": true}));
    assert_eq!(refusal["reason"], "DroppedKey");
    let (_, id) = refusal["message"].as_str().unwrap().rsplit_once("accept-keys=").unwrap();
    site.annotate("trefoil.dev/accept-keys", &json!(id));
    site.back_up();
    assert!(!mark.exists());
    let accepted = site.get("kmc", NAME);

    // The key is dropped again, and Git brings the annotation to a Cluster that has forgotten that.
    site.delete("kmc", NAME);
    site.wait_gone("configmap", "kmc-demo-config");
    fs::write(&mark, "").unwrap();
    site.add_cluster(NAME, &accepted["spec"]);
    site.annotate("trefoil.dev/accept-keys", &json!(id));
    site.expect("StorageHealthy=True");
    assert_eq!(condition(&site.request_backup(), "BackedUp")["reason"], "DroppedKey");
    fs::remove_file(&mark).unwrap();

    // A backup with a key that has replaced the Cluster's own would push out those with the right one.
    let (certificate, key) = crate::control_plane::fixture::authority("stranger");
    site.patch("secret", "demo-ca", &json!({"stringData": {"tls.crt": certificate, "tls.key": key}}));
    assert_eq!(condition(&site.expect("Stalled=True/KeyChangeHeld"), "StorageHealthy")["status"], "True");
    assert_eq!(condition(&site.request_backup(), "BackedUp")["reason"], "ReplacedKey");
    let of_etcd = site.get("secret", "demo-etcd")["data"].take();
    site.patch("secret", "demo-etcd", &json!({"stringData": {"tls.crt": certificate, "tls.key": key}}));
    site.expect("StorageHealthy=Unknown/NoCertificates");
    site.patch("secret", "demo-etcd", &json!({"data": of_etcd}));
    site.patch("secret", "demo-ca", &json!({"data": authority}));
    site.back_up();

    // The signer is lost, and the only backup that can be opened has the one that leaked.
    let kept = site.archive(&before);
    for archive in fs::read_dir(kept.parent().unwrap()).unwrap().flatten().filter(|it| it.path() != kept) {
        fs::write(archive.path(), vec![0; archive.metadata().unwrap().len().try_into().unwrap()]).unwrap();
    }
    site.delete("secret", "demo-admin-signer");
    site.expect("Stalled=True/AuthorityMissing");
    let refusal = site.restore("lost", &json!({"backup": before, "skipUndo": true}));
    assert!(refusal["message"].as_str().unwrap().contains(".dropped from the store"), "{refusal}");
}

/// How many CAs a join token trusts.
fn cas_of_token(site: &Site, request: &str) -> usize {
    let (packed, mut text) =
        (BASE64_STANDARD.decode(site.secret_text(request, "token")).unwrap(), String::new());
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    let config: Value = serde_saphyr::from_str(&text).unwrap();
    let data = config["clusters"][0]["cluster"]["certificate-authority-data"].as_str().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap().matches("-----BEGIN").count()
}

#[test]
fn every_key_is_replaced_behind_its_gates_and_a_backup_from_before_restores_under_the_new_ones() {
    let mut site = Site::start(&json!({"encryption": {"enabled": true}}));
    site.wait_healthy_cluster(NAME);
    site.grant("ci", &json!({}));
    site.issue_join_token("workers");
    let earlier = ["demo-kubeconfig", "ci"].map(|name| site.secret_text(name, "value"));
    let secrets = ["ca", "proxy", "sa", "etcd", "admin-signer", "encryption-keys"];
    let keys = |site: &Site| secrets.map(|name| site.get("secret", &format!("demo-{name}"))["data"].take());
    let (keys_before, guest) = (keys(&site), site.hosted(NAME));
    store_secret(&guest, "old");
    publish_cas(&site);
    let backup = site.back_up();
    guest.create(&node("worker", "none"));

    request_rotation(&site, "all", &["admin", "serviceAccount", "etcd", "encryption", "ca"]);
    let gate = wait_rotation(&site, "all", "Trusting", "ClientsNotReady");
    assert_eq!(gate["status"]["pending"][0], "Node worker");
    site.wait("kmc", NAME, |it| condition(it, "Reconciling").is_null());
    let commands = gate["status"]["workerCommands"].as_str().unwrap();
    assert!(commands.ends_with(gate["status"]["gate"].as_str().unwrap()));
    assert!(
        std::process::Command::new("sh").args(["-nc", commands]).status().unwrap().success(),
        "{commands}"
    );
    eventually("the join token", || {
        (cas_of_token(&site, "workers") == 2).then_some(()).ok_or("it has one CA")
    });
    site.order_restore("back", &json!({"backup": backup, "skipUndo": true}));
    site.wait_condition("clusterrestores", "back", "Ready=False/WaitingForTurn");
    // Neither the clock nor an approval moves it past a Node that lacks the new CA.
    promote(&site, &gate, "");
    site.restart_with_clock(240);
    site.wait(ROTATION, "all", |it| message(it, "Ready").contains("all the same"));
    site.hosted(NAME).delete("node", "worker");

    wait_rotation(&site, "all", "Switching", "AwaitingPromotion");
    let gate = site
        .wait(ROTATION, "all", |it| it["status"]["gate"].is_string() && it["status"]["pending"].is_null());
    for kubeconfig in &earlier {
        wait_code(&with_present_cas(&site, kubeconfig), 200);
    }
    assert_ne!(site.secret_text("ci", "value").split("token").last(), earlier[1].split("token").last());
    // As from an export: the Secret is new, and its token is not.
    let account = json!({"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}});
    let token_of =
        |text: &str| serde_saphyr::from_str::<Value>(text).unwrap()["users"][0]["user"]["token"].take();
    let token = token_of(&earlier[1]);
    let legacy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": account, "type": "kubernetes.io/service-account-token", "stringData": {"token": token}});
    site.hosted(NAME).create(&legacy);
    site.wait(ROTATION, "all", |it| it["status"]["pending"].to_string().contains("Secret default/legacy"));
    let token = token_of(&site.secret_text("ci", "value"));
    site.hosted(NAME).patch("secret", "legacy", &json!({"stringData": {"token": token}}));
    site.kubectl(&["delete", ROTATION, "all", "--wait=false"]);
    site.wait(ROTATION, "all", |it| message(it, "Ready").contains("too late to go back"));
    assert_eq!(site.get("clusterrestores", "back")["status"]["phase"], "Pending");
    promote(&site, &gate, "");
    site.wait_gone(ROTATION, "all");

    let keys_after = keys(&site);
    assert!(keys_before.iter().zip(&keys_after).all(|(before, after)| before != after));
    assert_eq!(eventually("the restore", || site.restore_end("back"))["reason"], "Restored");
    site.wait_healthy_cluster(NAME);
    assert_readable(&site.hosted(NAME), "old");
    assert_eq!(site.hosted(NAME).find("configmap", ROOT_CA), None);
    assert_eq!(
        (keys(&site), certificates(&site, "demo-ca"), cas_of_token(&site, "workers")),
        (keys_after, 1, 1)
    );
    for kubeconfig in &earlier {
        assert_eq!(code(&with_present_cas(&site, kubeconfig), SECRETS), 401);
    }
    wait_code(&site.holder("ci"), 200);
}

#[test]
fn a_rotation_that_is_deleted_at_its_first_gate_or_cannot_be_done_leaves_the_keys_as_they_were() {
    let mut s = Scenario::start();
    s.run_api_servers();
    let own_flag = json!({"spec": {"api": {"extraArgs": {"client-ca-file": "/var/lib/k0s/pki/ca.crt"}}}});
    let exposed = json!({"externalAddress": "127.0.0.1", "service": {"apiPort": trefoil_lab::free_port()}, "k0sConfig": own_flag});
    s.launch(&on_kine(&exposed));
    for (key, reason) in [
        ("admin", "SignedByClusterCA"),
        ("ca", "CannotTrustBoth"),
        ("etcd", "NoSuchKey"),
        ("encryption", "NoSuchKey"),
    ] {
        s.plugin(&format!("rotate kmc/demo {key}")).fails(1, reason);
    }
    s.plugin("rotate kmc/demo Admin").fails(2, "unknown key `Admin`");
    s.edit(&json!({"k0sConfig": null, "replicas": 0}));
    s.expect("Available=False/ScaledToZero");
    request_rotation(&s, "early", &["ca"]);
    wait_rotation(&s, "early", "Pending", "ScaledToZero");
    s.delete(ROTATION, "early");
    s.wait_gone(ROTATION, "early");
    s.edit(&json!({"replicas": 1}));
    s.wait_healthy_cluster("demo");

    let authority = s.secret_text("demo-ca", "tls.crt");
    let (guest, gate) = (s.hosted("demo"), s.plugin("rotate kmc/demo ca"));
    gate.fails(3, "trefoil.dev/promote=switch-");
    assert_eq!(certificates(&s, "demo-ca"), 2);
    let added = s.secret_text("demo-ca", "tls.crt").replace(&authority, "");
    let is_published = |is_wanted: bool| {
        s.hosted("demo").within("kube-system").wait("configmap", "extension-apiserver-authentication", |it| {
            it["data"]["client-ca-file"].as_str().unwrap().contains(added.trim()) == is_wanted
        })
    };
    is_published(true);
    let running = s.list(ROTATION, "").into_iter().find(|it| it["status"]["phase"] == "Trusting").unwrap();
    let name = running["metadata"]["name"].as_str().unwrap().to_owned();
    s.edit(&json!({"replicas": 0}));
    s.wait_gone("pod", "kmc-demo-0");
    s.kubectl(&["delete", ROTATION, "--all", "--wait=false"]);
    wait_rotation(&s, &name, "Reverting", "ScaledToZero");
    s.edit(&json!({"replicas": 1}));
    s.wait_gone(ROTATION, &name);
    is_published(false);
    assert_eq!(s.secret_text("demo-ca", "tls.crt"), authority);
    wait_code(&guest, 200);
    s.wait_gone("secret", "kmc-demo-rotation");
    s.wait_healthy_cluster("demo");
    s.wait("kmc", "demo", |it| it["status"]["workers"].is_object());
    s.assert_settled();
}

#[test]
fn a_key_that_its_user_replaces_is_held_unless_it_comes_with_an_overlap() {
    let s = Scenario::start();
    let [(first, first_key), (second, second_key)] = ["first", "second"].map(authority);
    let mine = |certificates: &[&String], key: &str| {
        let certificates: String = certificates.iter().map(|text| text.as_str()).collect();
        let mut mine = secret("mine", &json!({"tls.crt": certificates, "tls.key": key}));
        mine["metadata"]["annotations"] = json!({"trefoil.dev/trust-all": "true"});
        s.apply(&mine);
    };
    mine(&[&first], &first_key);
    s.launch(&on_kine(&json!({"certificateRefs": [{"type": "ca", "name": "mine"}]})));
    let (pod, kubeconfig) = (s.pod_uid(), s.secret_text("demo-kubeconfig", "value"));
    request_rotation(&s, "ca", &["ca"]);
    wait_rotation(&s, "ca", "Failed", "KeyIsYours");

    for skipped in [vec![&second], vec![&second, &first]] {
        mine(&skipped, &second_key);
        assert!(message(&s.expect("Stalled=True/KeyChangeHeld"), "Stalled").contains("three steps"));
        assert_eq!(
            (s.pod_uid(), s.secret_text("demo-kubeconfig", "value")),
            (pod.clone(), kubeconfig.clone())
        );
        mine(&[&first], &first_key);
        s.expect("CertificatesAvailable=True");
    }
    let trusted = || {
        let record =
            s.get("configmap", "kmc-demo-config")["metadata"]["annotations"]["trefoil.dev/trusted-keys"]
                .take();
        serde_json::from_str::<Value>(record.as_str().unwrap()).unwrap()["keys"].take()
    };
    for (certificates, key) in [
        (vec![&first, &second], &first_key),
        (vec![&second, &first], &second_key),
        (vec![&second], &second_key),
    ] {
        let (pod, before) = (s.pod_uid(), trusted());
        mine(&certificates, key);
        eventually("the pods to have the keys", || {
            (trusted() != before).then_some(()).ok_or(s.get("kmc", "demo"))
        });
        assert!(s.pod_uid() != pod && condition(&s.get("kmc", "demo"), "Stalled").is_null());
    }

    let accept = |certificate: &String, key: &str| {
        mine(&[certificate], key);
        let held = s.expect("Stalled=True/KeyChangeHeld");
        let (pod, (_, id)) = (s.pod_uid(), message(&held, "Stalled").rsplit_once("accept-keys=").unwrap());
        s.annotate("trefoil.dev/accept-keys", &json!(id));
        s.wait("pod", "kmc-demo-0", |now| now["metadata"]["uid"] != pod);
        s.wait_rolled_out();
        json!(id)
    };
    // An acceptance that was taken back accepts nothing when Git applies it again.
    let in_git = accept(&first, &first_key);
    s.wait_event("demo", "KeysAccepted");
    accept(&second, &second_key);
    s.annotate("trefoil.dev/accept-keys", &in_git);
    accept(&first, &first_key);

    // The key of another Secret is accepted, but the pods cannot follow, and must still start with the earlier Secret.
    let checks_ca = |is_wanted: bool| {
        s.wait("configmap", "kmc-demo-trusted-keys", |it| {
            it["data"]["control-plane"].as_str().unwrap().lines().any(|rule| rule.starts_with("ca."))
                == is_wanted
        })
    };
    checks_ca(true);
    s.apply(&secret("other", &json!({"tls.crt": second, "tls.key": second_key})));
    s.edit(&json!({"certificateRefs": [{"type": "ca", "name": "other"}], "audit": {"policyConfigMapName": "none"}}));
    let held = s.expect("Stalled=True/KeyChangeHeld");
    s.annotate(
        "trefoil.dev/accept-keys",
        &json!(message(&held, "Stalled").rsplit_once("accept-keys=").unwrap().1),
    );
    s.expect("Stalled=True/AuditPolicyRefused");
    checks_ca(false);
    s.edit(&json!({"audit": null}));
    checks_ca(true);
}

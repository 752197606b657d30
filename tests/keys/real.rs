//! Rotations on the real k0s, under a real worker and a client that never pauses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use trefoil_lab::node_tier::{self, NODE_ADDRESS, Worker};
use trefoil_lab::{Kube, condition, eventually, ingress, s3::age_key};

use crate::backups::disasters::open;
use crate::backups::site::{NAME, ROOT_CA, Site, code};
use crate::control_plane::fixture::{Clusters, authority, message};
use crate::keys::fixture::*;

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Writes and reads a Secret throughout `work`, with whatever the kubeconfig Secret holds. Returns the failures.
fn under_load(site: &Site, work: impl FnOnce()) -> Vec<String> {
    let (is_done, host): (_, &Kube) = (AtomicBool::new(false), site);
    std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            let (mut failures, mut count) = (Vec::new(), 0);
            while !is_done.load(Ordering::Relaxed) {
                let change = json!({"metadata": {"labels": {"count": count.to_string()}}});
                let answer = host.hosted(NAME).request(
                    "PATCH",
                    &format!("{SECRETS}/old"),
                    "application/merge-patch+json",
                    &change,
                );
                let failure = answer.err().map(|refusal| format!("{}: {refusal}", Timestamp::now()));
                failures.extend(failure.inspect(|failure| eprintln!("{failure}")));
                count += 1;
                std::thread::sleep(Duration::from_millis(500));
            }
            eprintln!("{} of {count} requests failed", failures.len());
            failures
        });
        let stop = Stop(&is_done);
        work();
        drop(stop);
        client.join().unwrap()
    })
}

/// Runs the commands that status gives for the worker, whose pod `steady` must work at each gate.
fn pass_gates(site: &Site, rotation: &str, worker: &Worker) {
    for phase in ["Trusting", "Switching"] {
        let gate = wait_rotation(site, rotation, phase, "ClientsNotReady");
        assert_eq!(gate["status"]["pending"][0], "Node worker");
        worker.shell(&format!("echo {} >/etc/k0s/token", site.secret_text("demo-workers", "token")));
        worker.shell(gate["status"]["workerCommands"].as_str().unwrap());
        wait_rotation(site, rotation, phase, "AwaitingPromotion");
        worker.check_pod(&site.hosted(NAME), "steady");
        promote(site, &gate, "");
    }
    wait_rotation(site, rotation, "Succeeded", "Rotated");
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_the_workers_proxies_follow_a_rotation_of_the_ca_and_a_restore_from_before() {
    node_tier::run_real(|node| {
        let site = open(node, &node.sandbox().path("s3"), age_key(&[]));
        let mut spec = node_tier::spec_for_worker();
        spec["ingress"] = ingress::hosts_on_node(node, NAME, 8443);
        site.add_cluster(NAME, &spec);
        site.wait("ingress", "kmc-demo", |_| true);
        let _proxy = ingress::pass_through(node, site.namespace(), &format!("{NODE_ADDRESS}:8443"));
        site.wait_healthy_cluster(NAME);
        ingress::hosts_on_node(&site.hosted(NAME), NAME, 8443);
        let worker = node.join_worker(&site.join_token(NAME));
        worker.run_pod(&site.hosted(NAME), "steady");
        let check = |pod: &str| {
            worker.check_pod(&site.hosted(NAME), "steady");
            worker.check_api_from_pod(&site.hosted(NAME), pod);
        };
        check("first");
        let backup = site.back_up();

        request_rotation(&site, "ca", &["ca"]);
        pass_gates(&site, "ca", &worker);
        check("rotated");

        assert_eq!(site.restore("back", &json!({"backup": backup}))["reason"], "Restored");
        site.wait_healthy_cluster(NAME);
        check("restored");
    });
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_all_five_keys_are_replaced_under_a_pod_and_a_backup_from_before_restores() {
    node_tier::run_real(|node| {
        let site = open(node, &node.sandbox().path("s3"), age_key(&[]));
        let mut spec = node_tier::spec_for_worker();
        let own = json!({"replicas": 3, "encryption": {"enabled": true}, "audit": {"level": "Metadata"}});
        json_patch::merge(&mut spec, &own);
        site.add_cluster(NAME, &spec);
        site.wait_healthy_cluster(NAME);
        let (worker, guest) = (node.join_worker(&site.join_token(NAME)), site.hosted(NAME));
        worker.run_pod(&guest, "steady");
        store_secret(&guest, "old");
        site.expect("WorkersHealthy=True/NodesReady");
        let line = site.kubectl(&["logs", "kmc-demo-0", "--container=audit-log", "--limit-bytes=9000"]);
        assert_eq!(serde_json::from_str::<Value>(line.lines().next().unwrap()).unwrap()["kind"], "Event");
        site.grant("ci", &json!({}));
        let kubelet =
            worker.shell("k0s kubectl --kubeconfig /var/lib/k0s/kubelet.conf config view --raw --flatten");
        let earlier =
            [site.secret_text("demo-kubeconfig", "value"), site.secret_text("ci", "value"), kubelet];
        let etcd_client =
            ["tls.crt", "tls.key"].map(|key| site.secret_text("demo-apiserver-etcd-client", key));
        let container =
            |guest: &Kube| guest.get("pod", "steady")["status"]["containerStatuses"][0]["containerID"].take();
        let (backup, before) = (site.back_up(), container(&guest));

        let versions = site.follow("kmc", NAME);
        let failures = under_load(&site, || {
            request_rotation(&site, "all", &["admin", "serviceAccount", "etcd", "encryption", "ca"]);
            pass_gates(&site, "all", &worker);
        });

        let alarms = ["QuorumLost", "NoCertificates", "Unreachable", "NodesUnreachable"];
        let conditions =
            |it: Value| it["status"]["conditions"].as_array().unwrap_or_else(|| panic!("{it}")).clone();
        let mut told: Vec<_> = versions.try_iter().flat_map(conditions).collect();
        assert!(told.iter().any(|it| it["reason"] == "Dropping"), "the watch has ended early");
        told.retain(|it| alarms.iter().any(|alarm| it["reason"] == *alarm));

        let check = |pod: &str| {
            let guest = site.hosted(NAME);
            worker.check_pod(&guest, "steady");
            worker.check_api_from_pod(&guest, pod);
            assert_readable(&guest, "old");
            assert_eq!(container(&guest), before);
            assert_eq!(earlier.each_ref().map(|it| code(&with_present_cas(&site, it), "/api")), [401; 3]);
            assert_eq!(code(&site.holder("ci"), "/api"), 200);
            let published =
                guest.within("kube-system").wait("configmap", "extension-apiserver-authentication", |_| true);
            assert_eq!(published["data"]["client-ca-file"].as_str().unwrap().matches("BEGIN").count(), 2);
            eventually("healthy workers", || {
                let workers = condition(&site.get("kmc", NAME), "WorkersHealthy").clone();
                if workers["reason"] == "NodesReady" { Ok(()) } else { Err(workers) }
            });
        };
        check("rotated");
        let ask_etcd =
            "cat >/tmp/old.pem; ETCDCTL_CERT=/tmp/old.pem ETCDCTL_KEY=/tmp/old.pem etcdctl get health 2>&1";
        let command = ["exec", "-i", "kmc-demo-etcd-0", "--", "sh", "-c", &format!("{ask_etcd}; true")];
        // etcd refuses every try, but may close the connection before the client has read why.
        eventually("etcd's reason", || {
            let said = site.try_kubectl(&command, &etcd_client.concat()).unwrap();
            assert!(said.contains("Error: "), "{said}");
            if said.contains("tls:") { Ok(()) } else { Err(said) }
        });

        assert_eq!(site.restore("back", &json!({"backup": backup}))["reason"], "Restored");
        let published = eventually("the API server", || {
            site.hosted(NAME).read(&format!("/api/v1/configmaps?fieldSelector=metadata.name={ROOT_CA}"))
        });
        let cas =
            published["items"].as_array().unwrap().iter().map(|it| it["data"]["ca.crt"].as_str().unwrap());
        assert!(
            cas.map(str::trim).all(|ca| ca == site.secret_text("demo-ca", "tls.crt").trim()),
            "{published}"
        );
        site.wait_healthy_cluster(NAME);
        check("restored");
        assert_eq!((failures, told), (vec![], vec![]));
    });
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_neither_a_pods_restart_nor_a_move_brings_a_dropped_or_replaced_key_into_use() {
    node_tier::run_real(|node| {
        let site = open(node, &node.sandbox().path("s3"), age_key(&[]));
        let mut spec = json!({"encryption": {"enabled": true}});
        site.add_cluster(NAME, &spec);
        site.wait_healthy_cluster(NAME);
        store_secret(&site.hosted(NAME), "old");
        let signer = |name: &str| site.get("secret", &format!("{name}-admin-signer"))["data"].take();
        let (backup, export) = (site.back_up(), signer(NAME));
        site.plugin("rotate kmc/demo admin,encryption").ok();
        let present = signer(NAME);

        let (certificate, key) = authority("stranger");
        let stranger = json!({"stringData": {"tls.crt": certificate, "tls.key": key}});
        let keys = site.secret_text("demo-encryption-keys", "encryption.yaml");
        let secret = keys.split('"').find(|word| word.ends_with('=')).unwrap();
        let edited =
            json!({"stringData": {"encryption.yaml": keys.replace(secret, &("A".repeat(43) + "="))}});
        for (name, edit, reason, words, pod, container) in [
            (
                "demo-admin-signer",
                json!({"data": export}),
                "KeyChangeHeld",
                "has dropped",
                "kmc-demo-0",
                "certs-init",
            ),
            ("demo-ca", stranger.clone(), "KeyChangeHeld", "no overlap", "kmc-demo-0", "certs-init"),
            ("demo-encryption-keys", edited, "CertificateInvalid", "been edited", "kmc-demo-0", "certs-init"),
            ("demo-etcd", stranger, "KeyChangeHeld", "no overlap", "kmc-demo-etcd-0", "etcd"),
        ] {
            let right = site.get("secret", name)["data"].take();
            site.patch("secret", name, &edit);
            site.expect(&format!("Stalled=True/{reason}"));
            site.kubectl(&["delete", "pod", pod]);
            eventually("the pod to refuse the key", || {
                let log = site.try_kubectl(&["logs", pod, "--container", container], "")?;
                if log.contains(words) { Ok(()) } else { Err(log) }
            });
            site.patch("secret", name, &json!({"data": right}));
            site.wait_healthy_cluster(NAME);
        }

        // Running members keep their certificates through a hold, and all follow once a person has accepted the CA.
        site.edit(&json!({"storage": {"etcd": {"members": 3}}}));
        site.wait_healthy_cluster(NAME);
        let (certificate, key) = authority("stranger");
        site.patch("secret", "demo-etcd", &json!({"stringData": {"tls.crt": certificate, "tls.key": key}}));
        let held = site.expect("Stalled=True/KeyChangeHeld");
        site.kubectl(&["annotate", "pod", "kmc-demo-etcd-0", "example.com/sync=now"]);
        let run = |line: &str| site.try_kubectl(&["exec", "kmc-demo-etcd-0", "--", "sh", "-c", line], "");
        eventually("the mounted Secret", || {
            run("cat $MOUNTED_PKI/ca.crt")
                .and_then(|ca| if ca.trim() == certificate.trim() { Ok(()) } else { Err(ca) })
        });
        run("etcdctl get health").unwrap();
        let id = message(&held, "Stalled").rsplit_once("accept-keys=").unwrap().1;
        site.annotate("trefoil.dev/accept-keys", &json!(id));
        site.expect("CertificatesAvailable=True");
        site.wait_healthy_cluster(NAME);
        assert_readable(&site.hosted(NAME), "old");

        site.kubectl(&["delete", "kmc", NAME, "--cascade=foreground"]);
        spec["restoreFrom"] = site.restore_from(NAME);
        json_patch::merge(&mut spec["restoreFrom"], &json!({"backup": backup, "keys": "Keep"}));
        site.add_cluster("moved", &spec);
        site.wait_healthy_cluster("moved");
        assert_readable(&site.hosted("moved"), "old");
        assert!(signer("moved") == present, "the moved Cluster has another signer");
    });
}

//! Real containers: the Jobs' images and volumes, Pod Security, and the loss of the management cluster.

use std::{fs, path::Path};

use serde_json::{Value, json};
use trefoil_lab::{
    Kube, Scenario, condition,
    node_tier::{self, NODE_ADDRESS, NodeLab},
    s3::{S3, age_key},
};

use crate::backups::site::*;

pub fn open(node: &NodeLab, store: &Path, key: (String, String)) -> Site {
    node.load_operator("trefoil:test", Path::new(env!("CARGO_BIN_EXE_trefoil")));
    let mut scenario = Scenario::prepare(node);
    scenario.flags.push("--job-image=trefoil:test".into());
    scenario.restart();
    Site::with(scenario, S3::start(node.sandbox(), NODE_ADDRESS, store), key)
}

/// Asks the API server whether the restricted profile admits the pod of the Job that is running.
fn assert_restricted(site: &Site, job: &str) {
    let spec = site.wait("job", job, |_| true)["spec"]["template"]["spec"].take();
    assert_eq!(spec["automountServiceAccountToken"], false);
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    site.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}}),
    );
    site.within("strict").wait("serviceaccount", "default", |_| true);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec});
    site.request("POST", "/api/v1/namespaces/strict/pods?dryRun=All", "application/json", &pod).unwrap();
}

/// At an address that outlasts the management cluster, and with the Secret `encryption`.
fn exposed_and_encrypted() -> Value {
    let mut spec = node_tier::spec_for_worker();
    let own = json!({"externalAddress": NODE_ADDRESS, "service": {"type": "NodePort"}});
    json_patch::merge(&mut spec, &encrypted_by("encryption"));
    json_patch::merge(&mut spec, &own);
    spec
}

fn revision(guest: &Kube) -> u64 {
    guest.read("/api/v1/namespaces").unwrap()["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs root"]
fn on_a_node_one_manifest_on_a_new_management_cluster_brings_everything_back_to_the_old_kubeconfig() {
    let exposed = exposed_and_encrypted();
    let written: Vec<_> = (100..300).map(|number| format!("note-{number}")).collect();
    node_tier::run_twice(
        |node, kept| {
            let site = open(node, kept, age_key(&[]));
            site.create(&encryption_config("encryption", 'a'));
            site.add_cluster(NAME, &exposed);
            site.wait_healthy_cluster(NAME);
            let guest = site.hosted(NAME);
            for name in &written {
                write_note(&guest, name);
            }
            site.patch(
                "kmc",
                NAME,
                &json!({"metadata": {"annotations": {"trefoil.dev/backup-requested": "now"}}}),
            );
            assert_restricted(&site, "kmc-demo-backup");
            let backup = site.wait_condition("kmc", NAME, "BackedUp=True")["status"]["backup"]["name"].take();
            let leaked = site.secret_text("demo-kubeconfig", "value");
            site.plugin("rotate kmc/demo admin").ok();
            let kubeconfig = site.secret_text("demo-kubeconfig", "value");
            for (file, text) in [
                ("backup", backup.as_str().unwrap()),
                ("leaked", &leaked),
                ("kubeconfig", &kubeconfig),
                ("identity", &site.identity),
                ("recipient", &site.recipient),
            ] {
                fs::write(kept.join(file), text).unwrap();
            }
        },
        |node, kept| {
            let key = ["identity", "recipient"].map(|file| fs::read_to_string(kept.join(file)).unwrap());
            let mut site = open(node, kept, key.into());
            let mut spec = exposed.clone();
            spec["restoreFrom"] = site.restore_from(NAME);
            // It is from before the rotation.
            spec["restoreFrom"]["backup"] = fs::read_to_string(kept.join("backup")).unwrap().into();
            site.add_cluster(NAME, &spec);
            assert_restricted(&site, "kmc-demo-restore");
            site.wait_healthy_cluster(NAME);
            let guest = Kube::connect(&kept.join("kubeconfig"));
            assert_eq!(
                (notes(&guest), code(&Kube::connect(&kept.join("leaked")), "/api")),
                (written.clone(), 401)
            );

            write_note(&guest, "own");
            let own = site.back_up();
            assert_eq!(site.restore("back", &json!({"backup": own}))["reason"], "Restored");
            site.wait_healthy_cluster(NAME);
            assert_eq!(notes(&guest).len(), written.len() + 1);
            assert_eq!(files(&node.volume_path(site.namespace(), "etcd-data-kmc-demo-etcd-0")), ["member"]);
            site.wait_gone("secret", "kmc-demo-restore");

            // A clone gets fresh keys, and its own backup proves that they open every object.
            let mut clone = encrypted_by("fresh");
            (clone["replicas"], clone["restoreFrom"]) = (0.into(), site.restore_from(NAME));
            site.add_cluster("copy", &clone);
            site.wait_rest("copy");
            site.kubectl(&["annotate", "kmc", "copy", "trefoil.dev/backup-requested=now"]);
            site.wait_condition("kmc", "copy", "BackedUp=True");
            let keys = site.secret_text("fresh", "keys.txt");
            assert!(keys.contains("aescbc") && !keys.contains(&"a".repeat(42)));
            site.assert_settled();
        },
    );
}

#[test]
#[ignore = "needs root"]
fn on_a_node_a_tenant_that_is_lost_and_applied_again_empty_comes_back_by_what_status_says() {
    node_tier::run(|node| {
        let site = open(node, &node.sandbox().path("s3"), age_key(&[]));
        site.create(&encryption_config("encryption", 'a'));
        site.add_cluster(NAME, &exposed_and_encrypted());
        site.wait_healthy_cluster(NAME);
        let guest = Kube::connect(&node.sandbox().write("old", site.secret_text("demo-kubeconfig", "value")));
        let worker = node.has_real_k0s().then(|| node.join_worker(&site.join_token(NAME)));
        if let Some(worker) = &worker {
            worker.run_pod(&guest, "before");
        }
        guest.create(&secret("password", "kept"));
        write_note(&guest, "before");
        let published = if worker.is_some() { guest.get("configmap", ROOT_CA) } else { publish_cas(&site) };
        site.back_up();

        // Nothing of the tenant is left but the store, and what makes its Secrets makes a new key.
        site.kubectl(&["delete", "kmc", NAME, "--cascade=foreground"]);
        site.kubectl(&["delete", "pvc,secret", "--all"]);
        for object in [S3::credentials(), secret("key", &site.identity), encryption_config("encryption", 'b')]
        {
            site.create(&object);
        }
        site.add_cluster(NAME, &exposed_and_encrypted());
        let [bring_back, _] = site.wait_earlier_backups();
        site.wait_condition("kmc", NAME, "Available=True");
        let pods = site.pod_uids();
        site.follow_advice(&bring_back).fails(1, "EncryptionKeyMissing");
        assert_eq!(site.pod_uids(), pods);
        let refused = site.list("clusterrestores", "").remove(0);
        let message = condition(&refused, "Ready")["message"].as_str().unwrap();
        site.follow_advice(message.split_once("restore again: ").unwrap().1).ok();
        site.follow_advice(&bring_back).ok();

        site.wait_healthy_cluster(NAME);
        assert_eq!(
            (notes(&guest), guest.secret_text("password", "keys.txt")),
            (vec!["before".into()], "kept".into())
        );
        assert_eq!(notes(&site.hosted(NAME)), ["before"]);
        assert_eq!(guest.get("configmap", ROOT_CA), published);
        if let Some(worker) = worker {
            worker.run_pod(&guest, "after");
            worker.check_pod(&guest, "before");
        }
    });
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_a_worker_carries_on_after_a_restore_in_place() {
    node_tier::run_real(|node| {
        let site = open(node, &node.sandbox().path("s3"), age_key(&[]));
        site.add_cluster(NAME, &node_tier::spec_for_worker());
        site.wait_healthy_cluster(NAME);
        let (worker, guest) = (node.join_worker(&site.join_token(NAME)), site.hosted(NAME));
        worker.run_pod(&guest, "before");
        site.back_up();
        worker.run_pod(&guest, "lost");

        // The second starts from the same snapshot, and must still go past what the first has reached.
        for name in ["first", "second"] {
            let seen = revision(&guest);
            let ready: Value = site.restore(name, &json!({}));
            assert!(
                ready["reason"] == "Restored" && !ready["message"].to_string().contains("revision"),
                "{ready}"
            );
            site.wait_healthy_cluster(NAME);
            assert!(revision(&guest) > seen && guest.find("pod", "lost").is_none());
        }
        worker.run_pod(&guest, "after");
        for pod in ["before", "after"] {
            worker.check_pod(&guest, pod);
        }
    });
}

//! Clusters with a real API server behind them.

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, documents, host_control_planes, project_path};

use crate::fixture::*;

const CONDITIONS: [&str; 8] = [
    "Available",
    "Deleting",
    "CertificatesAvailable",
    "ControlPlaneFunctional",
    "KubeconfigSecretAvailable",
    "ControlPlaneExposed",
    "ControlPlaneUpToDate",
    "ControlPlaneScaling",
];

#[test]
fn a_cluster_becomes_available_and_comes_back_whole_after_deletion() {
    let mut s = Scenario::start();
    host_control_planes(s.lab(), s.namespace());
    let mut manifest =
        documents(&std::fs::read_to_string(project_path("examples/cluster.yaml")).unwrap()).remove(0);
    manifest["spec"]["service"] = node_port();
    let mut first = manifest.clone();
    first["metadata"]["annotations"] = json!({"trefoil.dev/k0s-version": "v1.34.2-k0s.0"});
    s.create(&first);

    let visited = s.wait(KMC, "tenant", |cluster| cluster["status"]["observedGeneration"] == 1);
    assert!(CONDITIONS.iter().all(|it| condition(&visited, it)["reason"].is_string()), "{visited}");
    assert_eq!(condition(&visited, "Available")["status"], "False");

    s.wait_condition(KMC, "tenant", "Available=True/InfoReported");
    let settled = s.wait(KMC, "tenant", |cluster| condition(cluster, "Reconciling").is_null());
    let endpoint = format!("https://127.0.0.1:{}", manifest["spec"]["service"]["apiPort"]);
    let table = s.kubectl(&["get", "kmc"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    let expected = [
        ["NAME", "AVAILABLE", "READY", "UP-TO-DATE", "VERSION", "ENDPOINT"],
        ["tenant", "True", "1", "1", "v1.34.2-k0s.0", &endpoint],
    ];
    assert_eq!(rows, expected);
    let summary = json!({"ready": true, "reconciliationStatus": "Reconciliation successful"});
    assert_eq!(settled["status"]["deprecated"]["v1beta1"], summary);
    s.hosted("tenant").kubectl(&["create", "configmap", "kept", "--from-literal=a=b"]);
    s.assert_settled();

    let former = s.hosted("tenant");
    s.delete(KMC, "tenant");
    s.wait_gone("pod", "kmc-tenant-etcd-0");
    s.create(&manifest);
    let reborn = s.wait_condition(KMC, "tenant", "Available=True");
    assert!(s.wait_event("tenant", "ClaimsReused").contains("etcd-data-kmc-tenant-etcd-0"));
    assert_eq!(reborn["status"]["version"], "v1.34.2-k0s.0");
    assert_eq!(former.get("configmap", "kept")["data"]["a"], "b");
}

#[test]
fn an_outage_behind_ready_pods_shows_and_clears_with_no_event_to_prompt_it() {
    let s = Scenario::start();
    let servers = s.run_api_servers();
    s.create(&cluster("demo", &on_kine(&json!({}))));
    let available = s.expect("Available=True");
    let endpoint = format!("https://kmc-demo.{}.svc:30443", s.namespace());
    assert_eq!(available["status"]["endpoint"], endpoint);

    servers.signal("STOP");
    let down = s.expect("Available=False/APIServerUnreachable");
    assert_eq!(down["status"]["readyReplicas"], 1);
    assert_eq!(
        message(&down, "Available"),
        format!("* ControlPlaneFunctional: cannot reach {endpoint}: no answer within 5 s")
    );
    s.wait_event("demo", "Unavailable");
    servers.signal("CONT");
    s.expect("Available=True");
}

#[test]
fn k0s_config_edits_reach_the_hosted_object_and_dropped_keys_leave_it() {
    const CONFIGS: &str = "clusterconfigs.k0s.k0sproject.io";
    let s = Scenario::start();
    s.run_api_servers();
    let config = |spec: Value| json!({"k0sConfig": {"spec": spec}});
    let mut spec =
        on_kine(&config(json!({"telemetry": {"enabled": false}, "network": {"provider": "calico"}})));
    spec["service"] = node_port();
    s.create(&cluster("demo", &spec));
    s.expect("Available=True");

    // What k0s does when it first starts.
    let hosted = s.hosted("demo").within("kube-system");
    hosted.apply_yaml(include_str!("cluster_config.yaml"));
    hosted.create(&json!({
        "apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig", "metadata": {"name": "k0s"},
        "spec": {"network": {"podCIDR": "10.244.0.0/16"}},
    }));
    let pushed = hosted.wait(CONFIGS, "k0s", |config| config["spec"]["network"]["provider"] == "calico");
    assert_eq!(pushed["spec"].get("storage"), None);

    s.edit(&config(json!({"network": null, "telemetry": {"enabled": true}})));
    let edited = hosted.wait(CONFIGS, "k0s", |config| config["spec"]["telemetry"]["enabled"] == true);
    assert_eq!(edited["spec"]["network"], json!({"podCIDR": "10.244.0.0/16"}));

    s.edit(&config(json!({"telemetry": {"enabled": "sometimes"}})));
    let refused = s.expect("ControlPlaneUpToDate=False/ConfigRefused");
    assert!(message(&refused, "ControlPlaneUpToDate").contains("spec.telemetry.enabled"));

    // What only the hosted cluster can know to be wrong.
    s.edit(&config(json!({"telemetry": null, "images": {"coredns": {"image": "dns"}}})));
    let refused = s.expect("ControlPlaneUpToDate=False/ConfigRefused");
    assert!(message(&refused, "ControlPlaneUpToDate").contains("spec.images.coredns.version"));
    s.edit(&config(json!({"images": {"coredns": {"version": "1"}}})));
    hosted.wait(CONFIGS, "k0s", |config| config["spec"]["images"]["coredns"]["version"] == "1");
    s.edit(&config(json!({"images": null})));
    hosted.wait(CONFIGS, "k0s", |config| config["spec"]["images"].is_null());
    s.expect("ControlPlaneUpToDate=True");
}

//! Clusters with a real API server behind them.

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, documents, eventually, host_control_planes, project_path};

use crate::control_plane::fixture::*;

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

#[test]
fn forty_servers_with_a_bloated_cluster_config_cost_little_memory() {
    const CONFIGS: &str = "clusterconfigs.k0s.k0sproject.io";
    let mut s = Scenario::start();
    s.run_api_servers();
    let service = node_port();
    s.create(&cluster("demo", &on_kine(&json!({"service": service}))));
    s.expect("Available=True");
    let hosted = s.hosted("demo").within("kube-system");
    hosted.apply_yaml(include_str!("cluster_config.yaml"));
    hosted.create(&json!({
        "apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig", "metadata": {"name": "k0s"},
        "spec": {},
    }));
    s.stop();

    // They have the first one's CA and address, so its server answers for them all.
    let mut others = Scenario::prepare(s.lab());
    let authority = ["tls.crt", "tls.key"].map(|key| s.secret_text("demo-ca", key));
    others.create(&secret("shared", &json!({"tls.crt": authority[0], "tls.key": authority[1]})));
    let references = ["ca", "proxy", "sa"].map(|purpose| json!({"type": purpose, "name": "shared"}));
    let spec = on_kine(&json!({
        "externalAddress": "127.0.0.1",
        "service": {"type": "ClusterIP", "apiPort": service["apiPort"]},
        "certificateRefs": references,
        // With this flag the CA signs their admin kubeconfigs, and no signer of their own does.
        "k0sConfig": {"spec": {"api": {"extraArgs": {"client-ca-file": "/var/lib/k0s/pki/ca.crt"}}}},
    }));
    let names: Vec<_> = (0..40).map(|number| format!("tenant-{number}")).collect();
    others.restart();
    // A few at a time, since each needs a new key.
    for batch in names.chunks(8) {
        for name in batch {
            others.create(&cluster(name, &spec));
        }
        for name in batch {
            others.wait_condition(KMC, name, "ControlPlaneFunctional=True");
        }
    }
    others.stop();
    // As a tree, this is just under the 8 MiB that are parsed at all.
    let ballast = vec![json!({"key": "value"}); 11_000];
    hosted.patch(CONFIGS, "k0s", &json!({"spec": {"ballast": ballast}}));
    // After a restart, all are asked at once.
    others.restart();
    eventually("every probe", || {
        let probes = others.operator().fetch("/metrics").unwrap().matches("probe_duration_seconds{").count();
        (probes == names.len()).then_some(()).ok_or(probes)
    });
    // One server does the work of forty, and may time a request out meanwhile.
    eventually("the server to take the edit", || {
        match hosted.try_patch(CONFIGS, "k0s", &json!({"metadata": {"annotations": null}})) {
            Err(refusal) if refusal.code == 504 => Err(refusal),
            answer => Ok(answer.unwrap()),
        }
    });
    hosted.wait(CONFIGS, "k0s", |config| config["metadata"]["annotations"].is_object());
    let peak = others.operator().kibibytes("VmHWM").unwrap() >> 10;
    println!("the operator's memory peaked at {peak} MiB");
    assert!(peak < 128, "{peak} MiB");
}

#[test]
fn a_version_that_no_pod_has_run_can_be_taken_back() {
    let s = Scenario::start();
    let nowhere =
        patch("StatefulSet", "control-plane", "spec: {template: {spec: {nodeSelector: {pool: none}}}}");
    s.create(&cluster("demo", &on_kine(&json!({"version": "v1.35", "patches": [nowhere]}))));
    assert!(message(&s.expect("Stalled=True/InvalidSpec"), "Stalled").contains("three numbers"));
    s.edit(&json!({"version": "v1.35.7"}));
    s.wait("pod", "kmc-demo-0", |_| true);
    // Its finalizer keeps the StatefulSet from replacing the pod, so no pod ever has the newer version.
    s.patch("pod", "kmc-demo-0", &json!({"metadata": {"finalizers": ["example.test/hold"]}}));
    for version in ["v1.36.0-k0s.0", "v1.35.7-k0s.0"] {
        s.edit(&json!({"version": version}));
        s.wait(KMC, "demo", |cluster| cluster["status"]["version"] == version);
    }
    s.patch("pod", "kmc-demo-0", &json!({"metadata": {"finalizers": null}}));
}

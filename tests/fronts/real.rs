//! Trefoil beside the real Cluster API, clusterctl and k0smotron. The test plays the infrastructure provider.

use std::{process::Command, sync::Arc, time::Duration};

use serde_json::{Value, json};
use trefoil_lab::{
    Kube, Lab, Options, Process, Run, Scenario, condition, documents, eventually, eventually_within, ingress,
    node_tier::{self, NODE_ADDRESS},
    output_of, programs, runbook,
    s3::{S3, age_key},
    trefoil,
};

use crate::backups::site::Site;
use crate::fronts::{fixture::*, providers};

const VERSION: &str = "v1.35.7+k0s.0";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";

fn add_cluster_api(lab: &Lab) -> Process {
    serve_planes(lab);
    for kind in ["NewMachine", "NewMachineTemplate", "NewClusterTemplate"] {
        lab.apply_yaml(&open_crd(INFRASTRUCTURE, kind, "v1beta1", "v1beta2", &anything()).to_string());
    }
    providers::cluster_api(lab)
}

fn without_nodes() -> (Arc<Lab>, Process) {
    let lab = Lab::start(&Options::default());
    let manager = add_cluster_api(&lab);
    (lab, manager)
}

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn template(group_version: &str, kind: &str, spec: &Value) -> Value {
    object(group_version, kind, "workers", &json!({"template": {"spec": spec}}))
}

/// Cluster API 1.12 never calls an owner without an infrastructure cluster `Available`.
fn wait_available(s: &Kube, name: &str) {
    eventually_within(Duration::from_mins(4), "the owner to be available", || {
        let owner = s.get(OWNER, name);
        let has_infrastructure = owner["spec"]["infrastructureRef"].is_object();
        let types = if has_infrastructure {
            &["Available"][..]
        } else {
            &["ControlPlaneAvailable", "RemoteConnectionProbe"]
        };
        let lacking = types.iter().map(|r#type| condition(&owner, r#type)).find(|it| it["status"] != "True");
        lacking.cloned().map_or(Ok(()), Err)
    });
}

/// Makes a MachineDeployment of one machine for `demo`, and returns the files in that machine's bootstrap data.
fn bootstrap_files(s: &Kube) -> Vec<Value> {
    s.create(&template(&format!("{INFRASTRUCTURE}/v1beta1"), "NewMachineTemplate", &json!({})));
    s.create(&template(
        &format!("{BOOTSTRAP}/v1beta2"),
        "K0sWorkerConfigTemplate",
        &json!({"version": VERSION}),
    ));
    let machine = json!({
        "clusterName": "demo", "version": "v1.35.7",
        "bootstrap": {"configRef": {"apiGroup": BOOTSTRAP, "kind": "K0sWorkerConfigTemplate", "name": "workers"}},
        "infrastructureRef": {"apiGroup": INFRASTRUCTURE, "kind": "NewMachineTemplate", "name": "workers"},
    });
    let spec = json!({"clusterName": "demo", "replicas": 1, "template": {"spec": machine}});
    s.create(&object("cluster.x-k8s.io/v1beta2", "MachineDeployment", "workers", &spec));
    let secret = eventually_within(Duration::from_mins(3), "bootstrap data", || {
        let machines = json!(s.list("machines", ""));
        machines[0]["spec"]["bootstrap"]["dataSecretName"].as_str().map(str::to_owned).ok_or(machines)
    });
    serde_json::from_value(documents(&s.secret_text(&secret, "value")).remove(0)["write_files"].take())
        .unwrap()
}

fn token(files: &[Value]) -> &str {
    files.iter().find(|file| file["path"].to_string().contains(".token")).unwrap()["content"]
        .as_str()
        .unwrap()
}

fn spec_on_node() -> Value {
    let mut spec = node_tier::spec_for_worker();
    let pinned = json!({
        "version": VERSION, "externalAddress": NODE_ADDRESS, "service": {"type": "NodePort"},
        "storage": {"etcd": {"image": node_tier::ETCD_IMAGE}},
    });
    json_patch::merge(&mut spec, &pinned);
    spec
}

/// The owner `demo`, with an infrastructure cluster that k0smotron's annotation leaves to the control plane.
fn create_tenant(s: &Kube, spec: &Value) {
    let mut infrastructure = object(&format!("{INFRASTRUCTURE}/v1beta1"), "NewCluster", "demo", &json!({}));
    infrastructure["metadata"]["annotations"] = json!({"cluster.x-k8s.io/managed-by": "k0smotron"});
    s.create(&infrastructure);
    s.create(&plane("demo", spec));
    s.create(&owner("demo", &infrastructure_ref("NewCluster", "demo")));
    s.wait_condition(OWNER, "demo", "InfrastructureReady=True");
}

#[test]
#[ignore = "needs TREFOIL_LAB_K0S"]
fn on_real_k0s_the_owner_becomes_available_with_every_sort_of_infrastructure() {
    let (lab, _manager) = without_nodes();
    let s = start(Scenario::prepare(&lab));
    s.run_api_servers();
    let cases = [
        ("plain", "NewCluster", "v1beta1"),
        ("new", "NewCluster", "v1beta1"),
        ("old", "OldCluster", "v1beta2"),
    ];
    for (name, kind, version) in cases {
        let mut infrastructure = object(&format!("{INFRASTRUCTURE}/{version}"), kind, name, &json!({}));
        if name != "plain" {
            infrastructure["metadata"]["annotations"] = json!({"cluster.x-k8s.io/managed-by": "k0smotron"});
        }
        s.create(&infrastructure);
        s.create(&owner(name, &infrastructure_ref(kind, name)));
    }
    s.patch("newclusters", "plain/status", &json!({"status": {"initialization": {"provisioned": true}}}));
    s.create(&owner("none", &json!({})));
    for name in ["none", "plain", "new", "old"] {
        s.create(&plane(name, &on_kine(&on_loopback())));
        wait_available(&s, name);
    }
    s.delete(OWNER, "new");
    s.wait_gone(OWNER, "new");
    assert_eq!(s.find(KMC, "new"), None);
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_a_machines_worker_runs_a_pod_and_its_tenant_is_backed_up_and_restored() {
    node_tier::run_real(|node| {
        let _managers = (add_cluster_api(node), providers::k0smotron(node, "bootstrap"));
        node.load_operator("trefoil:test", env!("CARGO_BIN_EXE_trefoil").as_ref());
        let mut s = Scenario::prepare(node);
        s.flags.push("--job-image=trefoil:test".into());
        let site = Site::with(
            start(s),
            S3::start(node.sandbox(), NODE_ADDRESS, &node.sandbox().path("s3")),
            age_key(&[]),
        );
        let mut spec = spec_on_node();
        spec["backup"] = json!({"store": site.s3.store(), "ageRecipients": [site.recipient]});
        spec["k0sConfig"] = json!({"spec": spec["k0sConfig"]["spec"]});
        create_tenant(&site, &spec);
        wait_available(&site, "demo");
        let (worker, guest) = (node.join_worker(token(&bootstrap_files(&site))), site.hosted("demo"));
        worker.run_pod(&guest, "before");
        site.plugin("backup demo-plane").ok();
        worker.run_pod(&guest, "lost");
        site.plugin("restore demo-plane --yes --identity-secret key").ok();
        site.wait_condition(PLANE, "demo-plane", "Available=True");
        assert_eq!(guest.find("pod", "lost"), None);
        worker.run_pod(&guest, "after");
        worker.check_pod(&guest, "before");
    });
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_a_machines_worker_joins_through_an_ingress() {
    node_tier::run_real(|node| {
        let _managers = (add_cluster_api(node), providers::k0smotron(node, "bootstrap"));
        let s = start(Scenario::prepare(node));
        let mut spec = spec_on_node();
        spec["ingress"] = ingress::hosts_on_node(node, "demo", 8443);
        create_tenant(&s, &spec);
        s.wait("ingress", "kmc-demo", |_| true);
        let _proxy = ingress::pass_through(node, s.namespace(), &format!("{NODE_ADDRESS}:8443"));
        wait_available(&s, "demo");
        let guest = s.hosted("demo");
        ingress::hosts_on_node(&guest, "demo", 8443);
        let worker = node.join_worker(token(&bootstrap_files(&s)));
        worker.run_pod(&guest, "first");
        worker.check_api_from_pod(&guest, "client");
    });
}

#[test]
#[ignore = "needs TREFOIL_LAB_K0S"]
fn on_real_k0s_a_cluster_class_upgrades_the_workers_only_after_the_control_plane_in_each_spelling() {
    let (lab, _manager) = without_nodes();
    lab.apply_yaml(&open_crd(BOOTSTRAP, "PlainConfigTemplate", "v1", "v1beta2", &anything()).to_string());
    let s = start(Scenario::prepare(&lab));
    s.run_api_servers();
    let add = |group_version: &str, kind, spec| {
        s.create(&template(group_version, kind, spec));
        json!({"templateRef": {"apiVersion": group_version, "kind": kind, "name": "workers"}})
    };
    let (infrastructure, none) = (format!("{INFRASTRUCTURE}/v1beta1"), json!({}));
    let control_plane = on_kine(&json!({"service": {"type": "ClusterIP"}, "externalAddress": "127.0.0.1"}));
    let workers = json!({
        "class": "plain", "bootstrap": add(&format!("{BOOTSTRAP}/v1"), "PlainConfigTemplate", &none),
        "infrastructure": add(&infrastructure, "NewMachineTemplate", &none),
    });
    let class = json!({
        "infrastructure": add(&infrastructure, "NewClusterTemplate", &none), "workers": {"machineDeployments": [workers]},
        "controlPlane": add("controlplane.cluster.x-k8s.io/v1beta2", "K0smotronControlPlaneTemplate", &control_plane),
    });
    s.create(&object("cluster.x-k8s.io/v1beta2", "ClusterClass", "hosted", &class));
    for (name, suffix) in [("bare", ""), ("plus", "+k0s.0"), ("dash", "-k0s.0")] {
        let [old, new] = ["v1.34.3", "v1.35.7"].map(|version| format!("{version}{suffix}"));
        let workers = json!({"machineDeployments": [{"class": "plain", "name": "a", "replicas": 0}]});
        let topology = json!({"classRef": {"name": "hosted"}, "version": old, "workers": workers});
        s.create(&object("cluster.x-k8s.io/v1beta2", "Cluster", name, &json!({"topology": topology})));
        let only = |kind| json!(s.list(kind, &format!("cluster.x-k8s.io/cluster-name={name}")))[0].clone();
        let wait_version = |kind, path, version: &str| {
            eventually(version, || {
                Some(only(kind)).filter(|it| it.pointer(path) != Some(&json!(version))).map_or(Ok(()), Err)
            });
        };
        wait_version(PLANE, "/status/version", &old);
        wait_version("machinedeployments", "/spec/template/spec/version", &old);

        s.patch(KMC, name, &annotations(&json!({"trefoil.dev/paused": "true"})));
        eventually("the edit", || s.try_patch(OWNER, name, &json!({"spec": {"topology": {"version": new}}})));
        wait_version(KMC, "/spec/version", &new);
        s.wait_condition(OWNER, name, "TopologyReconciled=False");
        assert_eq!(only("machinedeployments")["spec"]["template"]["spec"]["version"], old);
        s.patch(KMC, name, &annotations(&json!({"trefoil.dev/paused": null})));
        wait_version("machinedeployments", "/spec/template/spec/version", &new);
        assert_eq!(only(PLANE)["status"]["version"], new);
        s.delete(OWNER, name);
        s.wait_gone(KMC, name);
    }
}

#[test]
#[ignore = "needs root and TREFOIL_LAB_K0S"]
fn on_real_k0s_a_plane_goes_from_k0smotron_to_trefoil_and_back_with_its_pods_and_machines() {
    node_tier::run_real(|node| {
        let (_manager, original) = (add_cluster_api(node), providers::k0smotron(node, "all"));
        let s = Scenario::prepare(node);
        create_tenant(&s, &spec_on_node());
        wait_available(&s, "demo");
        let (worker, guest) = (node.join_worker(token(&bootstrap_files(&s))), s.hosted("demo"));
        worker.run_pod(&guest, "made");
        let columns = "-o=custom-columns=UID:.metadata.uid,ID:.status.containerStatuses[*].containerID";
        let namespace = node.within(s.namespace());
        let running = || namespace.kubectl(&["get", "pods,machines", columns]);
        let before = running();
        let follow = |line: &str| {
            let script = namespace.plugin(line).ok();
            assert!(script.contains("demo-plane"), "{script}");
            script.lines().filter(|line| line.starts_with("kubectl ")).collect::<Vec<_>>().join("\n")
        };

        let commands = follow("preflight");
        drop(original);
        runbook::run(node, node, &commands);
        node.apply_yaml(
            &output_of(trefoil().args(["crds", "--controllers=control-plane,cluster-api"]), "").unwrap(),
        );
        let (bootstrap, mut s) = (providers::k0smotron(node, "bootstrap"), start(s));
        s.wait_healthy_cluster("demo");
        s.wait_condition(PLANE, "demo-plane", "EndpointPublished=True");
        s.wait_condition(PLANE, "demo-plane", "RollingOut=False");
        s.wait_condition(OWNER, "demo", "ControlPlaneAvailable=True");
        worker.run_pod(&guest, "adopted");
        assert_eq!(running(), before, "the way in");

        let commands = follow("preflight --to-k0smotron");
        s.stop();
        drop(bootstrap);
        runbook::run(node, node, &commands);
        let original = providers::k0smotron(node, "all");
        eventually("k0smotron", || {
            original.log().contains("Reconciling statefulset").then_some(()).ok_or(original.log_tail())
        });
        s.wait(KMC, "demo", |it| it["metadata"]["annotations"]["k0smotron.io/cluster-spec-hash"].is_string());
        worker.run_pod(&guest, "returned");
        s.wait_condition(OWNER, "demo", "ControlPlaneAvailable=True");
        assert_eq!(running(), before, "the way back");
    });
}

#[test]
#[ignore = "needs TREFOIL_LAB_K0S"]
fn on_real_k0s_clusterctl_moves_a_tenant_on_an_outside_database_and_none_on_etcd() {
    let [(source, _first), (target, _second)] = [(); 2].map(|()| without_nodes());
    let move_from = |s: &Scenario| {
        let mut command = Command::new(programs::beside_real_k0s("clusterctl"));
        command
            .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true")
            .env("XDG_CONFIG_HOME", source.sandbox().path("config"));
        command.args(["move", "--namespace", s.namespace(), "--kubeconfig"]).arg(source.kubeconfig());
        Run::of(command.arg("--to-kubeconfig").arg(target.kubeconfig()))
    };
    let [on_etcd, outside] = [on_loopback(), on_kine(&on_loopback())].map(|spec| {
        let s = start(Scenario::prepare(&source));
        trefoil_lab::host_control_planes(&source, s.namespace());
        s.create(&plane("demo", &spec));
        s.create(&owner("demo", &json!({})));
        wait_available(&s, "demo");
        s
    });

    let (authority, arrived) = (
        outside.secret_text("demo-ca", "tls.key"),
        start(Scenario::prepare_namespace(&target, outside.namespace())),
    );
    let [_, request] = requests_for("demo");
    outside.create(&request);
    outside.wait_condition("kubeconfigrequest", "demo", "Ready=True");
    let blocked = move_from(&outside);
    assert!(blocked.code != 0 && blocked.err.contains("KubeconfigRequest"), "{blocked:?}");
    outside.delete("kubeconfigrequest", "demo");
    outside.wait_gone("kubeconfigrequest", "demo");
    // The move that gave up has left the owner paused.
    outside.patch(OWNER, "demo", &json!({"spec": {"paused": false}}));
    move_from(&outside).ok();
    outside.wait_gone("sts", "kmc-demo");
    arrived.wait_condition(PLANE, "demo-plane", "RollingOut=False");
    assert_eq!(arrived.secret_text("demo-ca", "tls.key"), authority);

    let (pod, blocked) = (on_etcd.pod_uid(), move_from(&on_etcd));
    assert!(blocked.code != 0 && blocked.err.contains("ready to move"), "{blocked:?}");
    assert_eq!((on_etcd.pod_uid(), target.within(on_etcd.namespace()).list(KMC, "")), (pod, vec![]));
    on_etcd.wait_healthy_cluster("demo");
}

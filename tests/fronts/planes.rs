//! K0smotronControlPlanes. The test plays Cluster API.

use std::fs;

use serde_json::{Value, json};
use trefoil_lab::{Lab, Options, Scenario, condition, example, upstream_path};

use crate::fronts::fixture::*;

const NAME: &str = "demo-plane";

fn edit(s: &Scenario, spec: &Value) -> Value {
    s.patch(PLANE, NAME, &json!({"spec": spec}))
}

#[test]
fn story_a_plane_gets_a_cluster_and_reports_it_under_both_contracts() {
    let mut s = management();
    s.run_api_servers();
    let mut spec = on_kine(&on_loopback());
    spec["version"] = json!("v1.35.7");
    let port = spec["service"]["apiPort"].clone();
    s.create(&plane("demo", &spec));
    let waiting = s.wait_condition(PLANE, NAME, "Available=False/WaitingForOwner");
    assert_eq!((&waiting["status"]["externalManagedControlPlane"], s.list(KMC, "")), (&json!(true), vec![]));

    let network =
        json!({"pods": {"cidrBlocks": ["10.8.0.0/16", "fd00::/108"]}, "serviceDomain": "inner.test"});
    claim(&s, "demo", &json!({"clusterNetwork": network}));
    s.wait_condition(PLANE, NAME, "Available=True");
    let live = s.wait_condition(PLANE, NAME, "RollingOut=False");
    let mut status = live["status"].clone();
    json_patch::merge(
        &mut status,
        &json!({"conditions": null, "observedGeneration": null, "clusterUID": null}),
    );
    let expected = json!({
        "initialization": {"controlPlaneInitialized": true}, "initialized": true, "ready": true,
        "externalManagedControlPlane": true, "selector": s.get(KMC, "demo")["status"]["selector"],
        "replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "unavailableReplicas": 0,
        "upToDateReplicas": 1, "updatedReplicas": 1,
        "version": "v1.35.7", "versions": [{"version": "v1.35.7", "replicas": 1}],
    });
    assert_eq!((status, &live["metadata"]["generation"]), (expected, &json!(1)));
    let network = &s.k0s_config()["network"];
    assert_eq!(
        [&network["podCIDR"], &network["dualStack"]["IPv6podCIDR"], &network["clusterDomain"]],
        ["10.8.0.0/16", "fd00::/108", "inner.test"]
    );
    let id =
        format!("kube-system:{}", uid(&s.hosted("demo").get("namespace", "kube-system")).as_str().unwrap());
    let owner = s.wait(OWNER, "demo", |it| it["metadata"]["annotations"]["k0sproject.io/cluster-id"] == id);
    assert_eq!(owner["spec"]["controlPlaneEndpoint"], json!({"host": "127.0.0.1", "port": port}));

    for name in ["kmcp/demo-plane", NAME, "demo"] {
        assert_eq!(
            s.plugin(&format!("kubeconfig {name} --admin")).ok(),
            s.secret_text("demo-kubeconfig", "value")
        );
    }
    assert!(s.plugin("status kmcp/demo-plane").ok().contains("demo-plane"));
    s.assert_settled();

    edit(&s, &json!({"replicas": 0}));
    let parked = s.wait(PLANE, NAME, |it| it["status"]["replicas"] == 0 && it["status"]["ready"] == false);
    assert_eq!(
        (&parked["status"]["initialized"], &parked["status"]["version"]),
        (&json!(true), &json!("v1.35.7"))
    );
}

#[test]
fn each_infrastructure_gets_the_endpoint_before_any_pod_runs_or_status_says_why_not() {
    let mut s = management();
    s.expects_denials = true;
    let cases = [
        ("plain", "NewCluster", "v1beta1", "True", Value::Null),
        ("new", "NewCluster", "v1beta1", "True", json!({"initialization": {"provisioned": true}})),
        ("old", "OldCluster", "v1beta2", "True", json!({"ready": true})),
        ("pruning", "PruningCluster", "v1beta2", "False/InfrastructureRefused", json!({})),
        ("other", "OtherCluster", "v1beta2", "False/Forbidden", Value::Null),
    ];
    for (name, kind, ..) in &cases {
        s.create(&plane(name, &on_kine(&json!({"replicas": 0}))));
        claim(&s, name, &infrastructure_ref(kind, name));
    }
    s.wait_condition(PLANE, "new-plane", "EndpointPublished=False/InfrastructureNotFound");
    for (name, kind, version, ..) in &cases {
        let manager = if *name == "plain" { "another" } else { "k0smotron" };
        let metadata = json!({"name": name, "annotations": {"cluster.x-k8s.io/managed-by": manager}});
        s.create(
            &json!({"apiVersion": format!("{INFRASTRUCTURE}/{version}"), "kind": kind, "metadata": metadata}),
        );
    }
    for (name, kind, _, published, status) in cases {
        let live =
            s.wait_condition(PLANE, &format!("{name}-plane"), &format!("EndpointPublished={published}"));
        let endpoint = json!({"host": format!("kmc-{name}.{}.svc", s.namespace()), "port": 30443});
        assert_eq!(s.get(OWNER, name)["spec"]["controlPlaneEndpoint"], endpoint);
        let infrastructure = s.get(&format!("{}s.{INFRASTRUCTURE}", kind.to_lowercase()), name);
        assert_eq!(infrastructure["status"], status, "{name}");
        if name == "other" {
            assert!(message(&live, "EndpointPublished").contains("add otherclusters to the chart's value"));
        } else {
            assert_eq!(infrastructure["spec"]["controlPlaneEndpoint"], endpoint);
        }
    }
    s.patch(PLANE, "new-plane", &json!({"spec": {"externalAddress": "localhost"}}));
    assert!(s.wait_event("new-plane", "EndpointChanged").contains("is now localhost:30443"));
}

#[test]
fn edits_reach_the_cluster_unless_the_owner_is_paused_and_hand_edits_are_undone() {
    let s = management();
    s.create(&plane("demo", &on_kine(&json!({"version": "v1.34.3+k0s.0"}))));
    claim(&s, "demo", &json!({"clusterNetwork": {"pods": {"cidrBlocks": ["10.8.0.0/16"]}}}));
    s.wait(PLANE, NAME, |it| it["status"]["version"] == "v1.34.3+k0s.0");

    s.patch(
        OWNER,
        "demo",
        &json!({"spec": {"paused": true, "clusterNetwork": {"pods": {"cidrBlocks": ["10.9.0.0/16"]}}}}),
    );
    s.wait_condition(PLANE, NAME, "Paused=True");
    edit(&s, &json!({"version": "v1.35.7-k0s.0"}));
    let paused = s.wait_condition(PLANE, NAME, "RollingOut=True/Paused");
    assert_eq!(
        (&paused["status"]["version"], &paused["status"]["upToDateReplicas"]),
        (&json!("v1.34.3+k0s.0"), &json!(0))
    );
    assert_eq!(s.get(KMC, "demo")["spec"]["version"], "v1.34.3+k0s.0");

    s.patch(OWNER, "demo", &json!({"spec": {"paused": false}}));
    let upgraded = s.wait(PLANE, NAME, |it| it["status"]["version"] == "v1.35.7-k0s.0");
    assert!(
        s.get("pod", "kmc-demo-0")["spec"]["containers"][0]["image"]
            .as_str()
            .unwrap()
            .ends_with("v1.35.7-k0s.0")
    );
    assert_eq!(condition(&upgraded, "SpecAccepted")["reason"], "FieldIgnored");
    assert_eq!(s.k0s_config()["network"]["podCIDR"], "10.8.0.0/16");

    s.patch(OWNER, "demo/status", &json!({"status": {"initialization": {"controlPlaneInitialized": true}}}));
    s.wait(PLANE, NAME, |it| it["status"]["initialized"] == true);
    let former = uid(&s.get(KMC, "demo"));
    s.delete(KMC, "demo");
    let again = s.wait(KMC, "demo", |it| uid(it) != former);
    assert_eq!(again["spec"]["k0sConfig"]["spec"]["network"]["podCIDR"], "10.8.0.0/16");
    s.wait_rolled_out();

    s.edit(&json!({"replicas": 0}));
    s.wait(KMC, "demo", |it| it["spec"]["replicas"] == 1);
    let target = json!({"apiVersion": "controlplane.cluster.x-k8s.io/v1beta2", "kind": "K0smotronControlPlane", "name": NAME});
    s.create(&json!({
        "apiVersion": "experimental.kubeblocks.io/v1alpha1", "kind": "NodeCountScaler", "metadata": {"name": "demo"},
        "spec": {"targetRef": target},
    }));
    s.wait(PLANE, NAME, |it| it["status"]["readyReplicas"] == 3);

    // A refused edit must not tell a ClusterClass that the control plane has followed.
    edit(&s, &json!({"version": "v1.33.1"}));
    let refused = s.wait_condition(PLANE, NAME, "Stalled=True/DowngradeRefused");
    assert_eq!(
        (&refused["status"]["version"], &refused["status"]["upToDateReplicas"]),
        (&json!("v1.35.7+k0s.0"), &json!(0))
    );
}

#[test]
fn a_deleted_plane_takes_its_cluster_along_and_leaves_the_data_with_its_keys() {
    let s = management();
    let mut protected = plane("demo", &json!({}));
    protected["metadata"]["labels"] = json!({"trefoil.dev/deletion-protection": "true"});
    s.create(&protected);
    claim(&s, "demo", &json!({}));
    s.wait(PLANE, NAME, |it| it["status"]["readyReplicas"] == 1);
    for request in requests_for("demo") {
        s.create(&request);
    }
    for kind in [KMC, "jointokenrequest", "kubeconfigrequest"] {
        s.wait(kind, "demo", |it| {
            it["metadata"]["annotations"]["clusterctl.cluster.x-k8s.io/block-move"].is_string()
        });
    }
    let authority = s.secret_text("demo-ca", "tls.crt");

    s.delete(PLANE, NAME);
    s.wait_condition(PLANE, NAME, "Deleting=True/DeletionProtected");
    assert_eq!(s.get(KMC, "demo")["metadata"].get("deletionTimestamp"), None);
    s.delete(OWNER, "demo");
    s.kubectl(&["label", PLANE, NAME, "trefoil.dev/deletion-protection-"]);
    s.wait_gone(PLANE, NAME);
    assert_eq!((s.find(KMC, "demo"), s.list("pvc", "").len()), (None, 1));
    assert_eq!(s.get("secret", "demo-ca")["metadata"].get("ownerReferences"), None);

    s.create(&plane("demo", &json!({})));
    claim(&s, "demo", &json!({}));
    s.wait(PLANE, NAME, |it| it["status"]["readyReplicas"] == 1);
    assert_eq!(s.secret_text("demo-ca", "tls.crt"), authority);
}

#[test]
fn neither_a_pause_nor_a_replace_holds_back_what_protects_the_data() {
    let s = management();
    let spec = |auto_delete| json!({"storage": {"etcd": {"autoDeletePVCs": auto_delete}}});
    s.create(&plane("demo", &spec(true)));
    claim(&s, "demo", &json!({}));
    s.wait(PLANE, NAME, |it| it["status"]["readyReplicas"] == 1);
    s.patch(OWNER, "demo", &json!({"spec": {"paused": true}}));
    s.wait_condition(PLANE, NAME, "Paused=True");

    let mut replacement = plane("demo", &spec(false));
    replacement["metadata"]["labels"] = json!({"trefoil.dev/deletion-protection": "true"});
    s.replace(&replacement);
    s.wait(PLANE, NAME, |it| it["metadata"]["finalizers"][0].is_string());
    assert_eq!(s.get(KMC, "demo")["metadata"]["labels"]["trefoil.dev/deletion-protection"], "true");
    s.kubectl(&["label", PLANE, NAME, "trefoil.dev/deletion-protection-"]);
    s.delete(PLANE, NAME);
    s.wait_condition(PLANE, NAME, "Deleting=True/Paused");

    s.patch(OWNER, "demo", &json!({"spec": {"paused": false}}));
    s.wait_gone(PLANE, NAME);
    s.wait_gone("sts", "kmc-demo-etcd");
    assert_data_is_kept(&s);
}

#[test]
fn a_cluster_of_the_owners_name_that_is_not_the_planes_is_left_alone() {
    let s = management();
    let own = s.create(&cluster("demo", &on_kine(&json!({"replicas": 0}))));
    s.create(&plane("demo", &json!({})));
    claim(&s, "demo", &json!({}));
    s.wait_condition(PLANE, NAME, "Stalled=True/NameConflict");
    s.plugin("kubeconfig kmcp/demo-plane --admin").fails(1, "is not its own");
    s.delete(PLANE, NAME);
    s.wait_gone(PLANE, NAME);
    let kept = s.get(KMC, "demo");
    assert_eq!(
        (uid(&kept), &kept["spec"], kept["metadata"].get("deletionTimestamp")),
        (uid(&own), &own["spec"], None)
    );
}

/// The bootstrap provider decodes all planes at once, so one that it cannot read would stop it for every tenant.
#[test]
fn the_server_completes_or_refuses_what_the_bootstrap_provider_could_not_read() {
    let s = Scenario::prepare(&shared_management());
    let ingress = json!({"apiHost": "a.test", "konnectivityHost": "b.test"});
    let stored =
        s.create(&plane("a", &json!({"k0sConfig": {"spec": {}}, "ingress": ingress})))["spec"].take();
    assert_eq!(
        [&stored["k0sConfig"]["kind"], &stored["ingress"]["port"], &stored["replicas"]],
        [&json!("ClusterConfig"), &json!(443), &json!(1)]
    );
    for spec in [
        json!({"k0sConfig": {"kind": ""}}),
        json!({"kubeconfigRef": {"name": "host"}}),
        json!({"resources": {"requests": {"cpu": "lots"}}}),
        json!({"manifests": [{"name": "a", "configMap": {"name": 1}}]}),
        json!({"mounts": [{"path": "/a", "emptyDir": {"sizeLimit": "big"}}]}),
        json!({"topologySpreadConstraints": [{"maxSkew": "1"}]}),
        json!({"persistence": {"type": "pvc", "persistentVolumeClaim": {"spec": {"accessModes": "one"}}}}),
    ] {
        assert_eq!(s.try_create(&plane("b", &spec)).map_err(|refusal| refusal.code), Err(422), "{spec}");
    }
    let template = json!({
        "apiVersion": "controlplane.cluster.x-k8s.io/v1beta1", "kind": "K0smotronControlPlaneTemplate",
        "metadata": {"name": "a"}, "spec": {"template": {"spec": {"service": {}}}},
    });
    assert_eq!(
        s.create(&template)["spec"],
        template["spec"],
        "a ClusterClass would apply a default for ever"
    );
}

#[test]
#[ignore = "needs TREFOIL_UPSTREAM"]
fn upstream_the_example_gets_its_endpoint_once_cluster_apis_published_crd_appears() {
    let lab = Lab::start(&Options::default());
    serve_planes(&lab);
    let mut s = start(Scenario::prepare(&lab));
    let [owner, plane] = trefoil_lab::documents(&example("cluster-api/cluster")).try_into().unwrap();
    let name = s.create(&plane)["metadata"]["name"].as_str().unwrap().to_owned();
    let waiting = s.wait_condition(PLANE, &name, "Available=False/WaitingForOwner");
    assert!(message(&waiting, "Available").starts_with("Cluster API is not installed"));

    let crd = upstream_path("upstream-crds/cluster-api/cluster.x-k8s.io_clusters.yaml");
    lab.apply_yaml(&fs::read_to_string(crd).unwrap());
    s.patch(PLANE, &name, &json!({"metadata": {"ownerReferences": [reference_to(&s.create(&owner), true)]}}));
    s.wait("service", "kmc-team-a-lb", |_| true);
    give_address(&s, "kmc-team-a-lb", &json!([{"ip": "127.0.0.2"}]));
    s.wait(OWNER, "team-a", |it| {
        it["spec"]["controlPlaneEndpoint"] == json!({"host": "127.0.0.2", "port": 30443})
    });
    s.wait_condition(PLANE, &name, "EndpointPublished=True");
    s.stop();
}

//! The compatibility promises: today's build takes over what each release stored, and restarts nothing.

mod release;

use std::{collections::BTreeMap, process::Command};

use serde_json::{Value, json};
use trefoil_lab::{
    Lab, Options, Scenario, condition, eventually, free_port, host_control_planes, output_of, trefoil,
};

const KMC: &str = "clusters.k0smotron.io";
const JTR: &str = "jointokenrequests.k0smotron.io";
const CLUSTERS: [&str; 5] = ["disposable", "on-etcd", "on-sqlite", "on-secret", "parked"];
const UNITED_DEPLOYMENTS: [&str; 3] = ["web", "store", "legacy"];

/// Each kind, and the parts of its objects that an upgrade must leave as they are.
const KEPT: [(&str, &[&str]); 13] = [
    ("pod", &[]),
    ("deploy", &["/spec", "/metadata/labels", "/metadata/annotations"]),
    ("sts", &["/spec", "/metadata/labels", "/metadata/annotations"]),
    ("controllerrevision", &["/data", "/revision"]),
    ("replicaset", &["/spec"]),
    ("svc", &["/spec"]),
    ("cm", &["/data"]),
    ("secret", &["/data"]),
    ("pvc", &["/spec"]),
    (KMC, &["/spec", "/status/endpoint", "/status/version"]),
    (JTR, &["/spec", "/status/tokenID"]),
    ("ud", &["/spec", "/status/currentRevision", "/status/updatedRevision"]),
    ("ncs", &["/spec", "/metadata/annotations"]),
];

fn stored(s: &Scenario) -> BTreeMap<String, Value> {
    let mut parts = BTreeMap::new();
    for (kind, pointers) in KEPT {
        for object in s.list(kind, "") {
            for pointer in ["/metadata/uid", "/metadata/deletionTimestamp"].iter().chain(pointers) {
                let mut part = object.pointer(pointer).cloned().unwrap_or_default();
                // It is migrated, which restarts nothing.
                part.as_object_mut().and_then(|spec| spec.remove("persistentVolumeClaimRetentionPolicy"));
                parts.insert(format!("{kind} {} {pointer}", object["metadata"]["name"]), part);
            }
        }
    }
    parts
}

fn wait_settled(s: &Scenario) {
    for name in CLUSTERS {
        s.wait_condition(KMC, name, "ControlPlaneUpToDate=True");
        s.wait(KMC, name, |cluster| condition(cluster, "Reconciling").is_null());
    }
    for name in ["workers", "for-ever"] {
        s.wait_condition(JTR, name, "JoinTokenSecretCreated=True");
    }
    for name in UNITED_DEPLOYMENTS {
        s.wait_condition("ud", name, "Ready=True");
    }
    s.wait_condition("ncs", "agent", "ScaleReady=True");
}

fn install_crds(s: &Scenario, mut program: Command) {
    s.apply_yaml(&output_of(program.arg("crds"), "").unwrap());
}

fn upgrade_from(commit: &str) {
    let Some(released) = release::build(commit) else { return };
    let mut s = Scenario::prepare(&Lab::start(&Options::default()));
    host_control_planes(s.lab(), s.namespace());
    install_crds(&s, Command::new(&released));
    let with_free = |text: String, port| text.replace(port, &free_port().to_string());
    s.apply_yaml(
        &["API_PORT", "AGENT_PORT"].into_iter().fold(include_str!("objects.yaml").into(), with_free),
    );
    s.lab().create(&trefoil_lab::node("spare", "zone-a"));
    s.program = Some(released);
    s.restart();
    wait_settled(&s);
    // A second revision, and a scale-in that is being held.
    set_image(&s, "web", "web:2");
    s.wait("deploy", "agent", |agent| agent["spec"]["replicas"] == 4);
    s.patch("ncs", "agent", &json!({"spec": {"linear": {"nodesPerReplica": 2}}}));
    s.wait_condition("ncs", "agent", "ScalingLimited=True/StabilizationWindow");
    wait_settled(&s);
    assert!(s.get("deploy", "legacy-a-x7k2p")["metadata"]["annotations"]["trefoil.dev/adopted"].is_string());
    eventually("the former pods to go", || {
        let going =
            s.list("pod", "").into_iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        going.map_or(Ok(()), Err)
    });
    s.assert_settled();
    let (before, tenant) = (stored(&s), s.hosted("on-etcd"));
    tenant.kubectl(&["create", "configmap", "kept"]);

    let owned = |s: &Scenario| {
        let all = [
            s.list("pvc", "cluster=disposable"),
            vec![s.get("secret", "disposable-ca"), s.get("secret", "disposable-etcd")],
        ]
        .concat();
        all.iter().filter(|object| object["metadata"]["ownerReferences"].is_array()).count()
    };
    assert_eq!(owned(&s), 3);
    s.stop();
    install_crds(&s, trefoil());
    s.program = None;
    s.restart();
    s.operator().wait_idle(CLUSTERS.len() + UNITED_DEPLOYMENTS.len() + 3);
    wait_settled(&s);
    eventually("claims and authorities to lose their owners", || {
        (owned(&s) == 0).then_some(()).ok_or(owned(&s))
    });
    s.assert_settled();
    let after = stored(&s);
    assert_eq!(after.keys().collect::<Vec<_>>(), before.keys().collect::<Vec<_>>());
    // Named and not shown, since a part may be a key.
    let changed: Vec<_> = before.keys().filter(|part| before[*part] != after[*part]).collect();
    assert!(changed.is_empty(), "the upgrade changed {changed:?}");
    s.wait_condition("ncs", "agent", "ScalingLimited=True/StabilizationWindow");

    edit_everything(&s);
    eventually("the data, with the release's kubeconfig", || {
        tenant.read("/api/v1/namespaces/default/configmaps/kept")
    });
}

fn set_image(s: &Scenario, name: &str, image: &str) {
    let template = if name == "store" { "statefulSetTemplate" } else { "deploymentTemplate" };
    let path = format!("/spec/template/{template}/spec/template/spec/containers/0/image");
    s.patch("ud", name, &json!([{"op": "replace", "path": path, "value": image}]));
}

fn edit_everything(s: &Scenario) {
    for name in CLUSTERS {
        s.patch(KMC, name, &json!({"spec": {"resources": {"requests": {"memory": "1Mi"}}}}));
    }
    for name in ["on-etcd", "disposable"] {
        s.patch(KMC, name, &json!({"spec": {"storage": {"etcd": {"args": ["--log-level=error"]}}}}));
    }
    for name in UNITED_DEPLOYMENTS {
        set_image(s, name, "edited:1");
    }
    s.patch("ncs", "agent", &json!({"spec": {"scaleDown": null}}));
    s.wait("deploy", "agent", |agent| agent["spec"]["replicas"] == 2);
    wait_settled(s);
    for (selector, mark) in [
        ("component=cluster", "1Mi"),
        ("component=etcd", "--log-level=error"),
        ("apps.kruise.io/subset-name", "edited:1"),
    ] {
        eventually(&format!("the pods with {selector} to follow the edit"), || {
            let pods = s.list("pod", selector);
            let follow = !pods.is_empty() && pods.iter().all(|pod| pod["spec"].to_string().contains(mark));
            follow.then_some(()).ok_or("some have not")
        });
    }
    s.delete(JTR, "workers");
    s.wait_gone(JTR, "workers");
    s.delete(KMC, "disposable");
    s.wait_gone("pvc", "etcd-data-kmc-disposable-etcd-0");
    s.wait_gone("secret", "disposable-ca");
}

#[test]
fn what_the_first_release_stored_is_kept_and_can_be_edited() {
    upgrade_from("821a729");
}

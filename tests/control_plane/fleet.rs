//! Many Clusters, and objects that have nothing to do with any.

use std::{io, net::TcpListener};

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, eventually, kubelet::State};

use crate::control_plane::fixture::*;

/// A port that takes connections and never answers, and the spec of a Cluster that is reached there.
fn silent_server() -> (TcpListener, Value) {
    let listener = TcpListener::bind(("127.0.0.1", trefoil_lab::free_port())).unwrap();
    let service = json!({"apiPort": listener.local_addr().unwrap().port(), "konnectivityPort": 8132});
    (listener, on_kine(&json!({"externalAddress": "127.0.0.1", "service": service})))
}

#[test]
fn nothing_is_dialled_until_a_pod_is_ready_and_a_silent_server_holds_no_pass() {
    let s = Scenario::start();
    s.lab().kubelet().set_rule(s.namespace(), |_| Some(State::Unready));
    let (listener, spec) = silent_server();
    listener.set_nonblocking(true).unwrap();
    s.create(&cluster("demo", &spec));
    s.expect("KubeconfigSecretAvailable=True");
    s.expect("ControlPlaneUpToDate=True");
    s.expect("ControlPlaneFunctional=False/NoReadyReplicas");
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);

    let since = s.list(KMC, "")[0]["metadata"]["resourceVersion"].take();
    s.lab().kubelet().set_rule(s.namespace(), |_| None);
    let silent = s.expect("Available=False/APIServerUnreachable");
    assert!(message(&silent, "Available").ends_with("no answer within 5 s"));
    // Only a pass that ends while the probe is still waiting can write this. A poll could miss it.
    let watch = format!(
        "{}?watch=true&timeoutSeconds=1&resourceVersion={}",
        s.collection(KMC),
        since.as_str().unwrap()
    );
    eventually("a status from the time of the probe", || {
        let history = s.read(&watch).unwrap();
        let mut events = history.as_str().unwrap_or_default().lines().flat_map(serde_json::from_str::<Value>);
        let is_probing = |found: &Value| [&found["status"], &found["reason"]] == ["Unknown", "Probing"];
        events
            .any(|event| is_probing(condition(&event["object"], "Available")))
            .then_some(())
            .ok_or(history.to_string())
    });
}

#[test]
fn unrelated_secrets_and_config_maps_are_never_read_and_a_settled_cluster_asks_nothing() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let kinds = |s: &Scenario| {
        ["secrets", "configmaps"].map(|kind| s.operator().metric(&["trefoil_cached_objects", kind]))
    };
    for kind in ["Secret", "ConfigMap"] {
        let metadata =
            json!({"name": "unrelated", "labels": {"app": "web", "cluster.x-k8s.io/cluster-name": "other"}});
        s.create(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}));
    }
    s.operator().wait_idle(0);
    s.stop();
    let before = s.requests().len();
    s.restart();
    s.operator().wait_idle(1);
    assert_eq!(kinds(&s), [5, 5]);
    let is_single = |request: &&trefoil_lab::Request| !["list", "watch"].contains(&&*request.verb);
    assert_eq!(s.requests()[before..].iter().find(is_single), None);
}

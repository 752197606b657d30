//! Join tokens, against a real hosted API server.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, Proxy, Request, Scenario, eventually};

use crate::control_plane::fixture::*;

const ISSUED: &str = "JoinTokenSecretCreated=True/Created";

/// A client with the kubeconfig inside a request's token.
fn holder(s: &Scenario, namespace: &str, request: &str) -> Kube {
    let secret = s.within(namespace).get("secret", request);
    let token = BASE64_STANDARD.decode(secret["data"]["token"].as_str().unwrap()).unwrap();
    let (archive, mut kubeconfig) = (BASE64_STANDARD.decode(token).unwrap(), String::new());
    flate2::read::GzDecoder::new(archive.as_slice()).read_to_string(&mut kubeconfig).unwrap();
    let document: Value = serde_saphyr::from_str(&kubeconfig).unwrap();
    assert_eq!([&document["current-context"], &document["users"][0]["name"]], ["k0s", "kubelet-bootstrap"]);
    Kube::connect(&s.lab().sandbox().write(&format!("{namespace}-{request}.token"), kubeconfig))
}

/// Who the hosted API server takes a client for, or the code with which it refuses.
fn whoami(client: &Kube) -> Result<Value, u16> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let answer = client.request(
        "POST",
        "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        "application/json",
        &review,
    );
    answer.map(|mut answer| answer["status"]["userInfo"].take()).map_err(|refusal| refusal.code)
}

fn wait_refused(client: &Kube) {
    eventually("the token to be refused", || {
        if whoami(client) == Err(401) { Ok(()) } else { Err("it still works") }
    });
}

fn hosted_tokens(s: &Scenario) -> Vec<Value> {
    s.hosted("demo").within("kube-system").list("secret", "")
}

#[test]
fn story_a_token_authenticates_is_issued_once_expires_and_is_revoked() {
    let mut s = Scenario::start();
    s.run_api_servers();
    s.create(&token_request("workers", &json!({"clusterName": "demo"})));
    s.wait_condition(JTR, "workers", "JoinTokenSecretCreated=False/ClusterNotFound");
    s.create(&cluster("demo", &on_kine(&json!({"service": node_port()}))));
    let issued = s.wait_condition(JTR, "workers", ISSUED);
    let worker = holder(&s, s.namespace(), "workers");
    let user = eventually("the token to work", || whoami(&worker));
    assert_eq!(
        user["username"],
        format!("system:bootstrap:{}", issued["status"]["tokenID"].as_str().unwrap())
    );
    assert_eq!(user["groups"][0], "system:bootstrappers");
    assert_eq!(s.get("secret", "workers")["metadata"]["labels"]["k0smotron.io/role"], "worker");

    // As after a crash between making the token and noting it.
    let (secret, token) = (s.get("secret", "workers"), s.secret_text("workers", "token"));
    s.stop();
    s.delete("secret", "workers");
    s.patch(JTR, "workers/status", &json!({"status": null}));
    s.restart();
    assert_eq!(s.wait_condition(JTR, "workers", ISSUED)["status"]["tokenID"], issued["status"]["tokenID"]);
    s.delete("secret", "workers");
    s.wait("secret", "workers", |now| uid(now) != uid(&secret));
    assert_eq!((s.secret_text("workers", "token"), hosted_tokens(&s).len()), (token.clone(), 1));

    let mut older = token_request(
        "brief",
        &json!({"clusterRef": {"name": "demo", "namespace": s.namespace()}, "expiry": "5s"}),
    );
    older["apiVersion"] = json!("k0smotron.io/v1beta1");
    s.create(&older);
    s.wait_condition(JTR, "brief", "JoinTokenSecretCreated=False/TokenExpired");
    wait_refused(&holder(&s, s.namespace(), "brief"));
    assert!(
        !format!("{:?}{:?}{}", s.list("event", ""), s.list(JTR, ""), s.operator().log()).contains(&token)
    );
    s.assert_settled();

    s.delete(JTR, "workers");
    s.wait_gone("secret", "workers");
    wait_refused(&worker);
}

#[test]
fn the_secret_follows_the_clusters_address_with_the_same_token() {
    let s = Scenario::start();
    s.run_api_servers();
    s.launch(&on_kine(&json!({"service": node_port()})));
    s.create(&token_request("workers", &json!({"clusterName": "demo"})));
    s.wait_condition(JTR, "workers", ISSUED);
    let user = || eventually("the token to work", || whoami(&holder(&s, s.namespace(), "workers")));
    let (before, secret) = (user(), s.get("secret", "workers"));

    s.edit(&json!({"service": node_port()}));
    s.wait("secret", "workers", |now| now["data"] != secret["data"]);
    s.wait_rolled_out();
    assert_eq!(user()["username"], before["username"]);
}

#[test]
fn a_revocation_waits_for_the_api_server_and_another_namespace_needs_consent() {
    // Its operator serves every namespace, so it cannot share a lab with the others.
    let lab = Lab::start(&trefoil_lab::Options::default());
    let (s, elsewhere) = (Scenario::prepare(&lab), Scenario::prepare(&lab));
    s.run_api_servers();
    let operator = lab.operator(|_| ());
    s.create(&cluster("demo", &on_kine(&json!({"service": node_port()}))));
    elsewhere
        .create(&token_request("far", &json!({"clusterRef": {"name": "demo", "namespace": s.namespace()}})));
    elsewhere.wait_condition(JTR, "far", "Stalled=True/CrossNamespaceForbidden");
    drop(operator);

    let consenting = lab.operator(|command| {
        command.arg("--allow-cross-namespace-join-tokens");
    });
    s.create(&secret("taken", &json!({"mine": "kept"})));
    s.create(&token_request("taken", &json!({"clusterName": "demo"})));
    s.create(&token_request("near", &json!({"clusterName": "demo"})));
    let near = s.wait_condition(JTR, "near", ISSUED);
    elsewhere.wait_condition(JTR, "far", ISSUED);
    eventually("the token to work", || whoami(&holder(&s, elsewhere.namespace(), "far")));
    s.wait_condition(JTR, "taken", "Stalled=True/NameConflict");

    let mut copy = token_request("copy", &json!({"clusterName": "demo"}));
    copy["metadata"]["annotations"] = near["metadata"]["annotations"].clone();
    s.create(&copy);
    s.wait_condition(JTR, "copy", "Stalled=True/TokenTaken");
    s.delete(JTR, "copy");
    s.wait_gone(JTR, "copy");
    assert_eq!(hosted_tokens(&s).len(), 2);

    lab.kubelet().set_rule(s.namespace(), |_| Some(trefoil_lab::kubelet::State::Unready));
    s.expect("ControlPlaneFunctional=False");
    s.delete(JTR, "near");
    s.wait_condition(JTR, "near", "Deleting=True/ClusterNotFunctional");
    lab.kubelet().set_rule(s.namespace(), |_| None);
    s.wait_gone(JTR, "near");
    assert_eq!(hosted_tokens(&s).len(), 1);

    elsewhere.create(&token_request(
        "former",
        &json!({"clusterRef": {"name": "demo", "namespace": s.namespace()}}),
    ));
    elsewhere.wait_condition(JTR, "former", ISSUED);
    drop(consenting);
    let _operator = lab.operator(|_| ());
    elsewhere.delete(JTR, "former");
    elsewhere.wait_gone(JTR, "former");
    assert_eq!(hosted_tokens(&s).len(), 1, "a token outlived its request once consent was withdrawn");

    // The finalizer keeps the API server running, so that the test can see what the deletion revoked.
    s.patch(
        KMC,
        "demo",
        &json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "example.test/hold"}]),
    );
    s.delete(KMC, "demo");
    s.expect("Deleting=True/WaitingForFinalizers");
    assert_eq!((elsewhere.find(JTR, "far"), hosted_tokens(&s).len()), (None, 0));
}

#[test]
fn an_orphan_delete_is_not_undone_from_a_stale_cache() {
    let mut s = Scenario::prepare(&Lab::shared());
    let proxy = Proxy::start(s.lab());
    s.variables.push(("KUBECONFIG", proxy.kubeconfig().into()));
    s.restart();
    s.run_api_servers();
    s.create(&cluster("demo", &on_kine(&json!({"service": node_port()}))));
    s.create(&token_request("workers", &json!({"clusterName": "demo"})));
    s.wait_condition(JTR, "workers", ISSUED);

    // A Secret that has lost its owner is adopted again, while its request is there to stay.
    s.patch("secret", "workers", &json!({"metadata": {"ownerReferences": null}}));
    s.wait("secret", "workers", |secret| secret["metadata"]["ownerReferences"].is_array());

    // Only the watches of Clusters fall behind. After a cut, Trefoil would distrust that cache within two seconds,
    // and ask nothing.
    s.operator().wait_idle(2);
    proxy.hold_events_of("/clusters");
    s.delete_with(KMC, "demo", &json!({"propagationPolicy": "Orphan"}));
    let is_confirmation = |request: &Request| request.verb == "get" && request.resource == "clusters";
    let before = s.requests().into_iter().filter(is_confirmation).count();
    s.wait(JTR, "workers", |request| request["metadata"]["ownerReferences"].is_null());
    eventually("Trefoil to ask after the Cluster", || {
        (s.requests().into_iter().filter(is_confirmation).count() > before).then_some(()).ok_or("it has not")
    });
    proxy.hold_events(false);
    s.restart();
    s.wait_gone(KMC, "demo");
    assert_eq!(s.get(JTR, "workers")["metadata"].get("ownerReferences"), None);
}

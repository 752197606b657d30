//! A restart keeps the UID of every object that k0s applies to the hosted cluster, and a rollout fails no request.

use std::{collections::BTreeMap, sync::mpsc, thread, time::Duration};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Sandbox, Scenario, eventually, free_port, node_tier};

use crate::control_plane::fixture::*;

const STACK: &str = "k0s.k0sproject.io/stack";
const CHECKSUM: &str = "k0s.k0sproject.io/stack-checksum";
const CHARTS: &str = "charts.helm.k0sproject.io";
const KINDS: &str = "deploy ds svc cm sa pdb role rolebinding clusterrole clusterrolebinding apiservice crd";
/// The stacks that k0s fills from its configuration, each with a kind that it has.
const LATE_STACKS: [(&str, &str); 6] = [
    ("coredns", "sa"),
    ("helm", CHARTS),
    ("konnectivity", "sa"),
    ("kubeproxy", "sa"),
    ("kuberouter", "sa"),
    ("metricserver", "sa"),
];

/// Waits until k0s has applied each stack since [`mark_stacks`], or at all.
fn wait_applied(tenant: &Kube) {
    for (stack, kind) in LATE_STACKS {
        eventually(&format!("stack {stack}"), || {
            let list = tenant.read(&format!("{}?labelSelector={STACK}={stack}", tenant.collection(kind)));
            let checksum =
                list.map_err(|it| it.message)?["items"][0]["metadata"]["annotations"][CHECKSUM].clone();
            (checksum.is_string() && checksum != "marked").then_some(()).ok_or(checksum.to_string())
        });
    }
}

/// Spoils a checksum in each stack, which the next apply puts right.
fn mark_stacks(tenant: &Kube) {
    for (stack, kind) in LATE_STACKS {
        let objects = tenant.list(kind, &format!("{STACK}={stack}"));
        tenant.patch(kind, names(&objects)[0], &json!({"metadata": {"annotations": {CHECKSUM: "marked"}}}));
    }
}

/// The UID of each object in a stack, and whether it is being deleted.
fn applied(tenant: &Kube) -> BTreeMap<String, (Value, bool)> {
    let of_kind = |kind| {
        tenant.list(kind, STACK).into_iter().map(move |object| {
            let metadata = &object["metadata"];
            (
                format!("{kind} {}", metadata["name"]),
                (uid(&object), metadata["deletionTimestamp"].is_string()),
            )
        })
    };
    KINDS.split(' ').chain([CHARTS]).flat_map(of_kind).collect()
}

/// Asks the API server during `rollout`, from a client that keeps its connection and from ones that dial anew.
fn assert_no_request_fails(tenant: &Kube, sandbox: &Sandbox, rollout: impl FnOnce()) {
    // Kubernetes' own client speaks HTTP/2, in which a server says that it is about to close a connection. Over
    // HTTP/1, a request that is sent in that very moment is lost whatever the server does.
    let (port, mut kubectl) = (free_port(), tenant.command("kubectl"));
    let _proxy = sandbox.spawn(kubectl.args(["proxy", &format!("--port={port}")]));
    let kubeconfig = json!({
        "clusters": [{"name": "proxy", "cluster": {"server": format!("http://127.0.0.1:{port}")}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
        "current-context": "proxy",
    });
    let kept = Kube::connect(&sandbox.write("proxy.kubeconfig", kubeconfig.to_string()));
    eventually("kubectl proxy", || kept.read("/version"));
    let ask = |is_kept: bool, end: mpsc::Receiver<()>| {
        let (mut count, mut failures) = (0, Vec::new());
        while end.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout) {
            let client = if is_kept { kept.clone() } else { Kube::connect(tenant.kubeconfig()) };
            let read = || client.read("/api/v1/namespaces/default");
            // An API server says this, with `Retry-After: 1`, to a request that crosses its word that it closes.
            // Kubernetes' own client then asks again, but its proxy only passes the answer on.
            let answer = read().or_else(|refusal| {
                if !is_kept || (refusal.code, &*refusal.message) != (503, "apiserver is shutting down") {
                    return Err(refusal);
                }
                thread::sleep(Duration::from_secs(1));
                read()
            });
            failures.extend(answer.err().map(|refusal| refusal.message));
            count += 1;
        }
        println!("{} of {count} requests failed, with a kept connection: {is_kept}", failures.len());
        (count, failures)
    };
    let answers = thread::scope(|scope| {
        let (running, clients): (Vec<_>, Vec<_>) = [true, false]
            .into_iter()
            .map(|is_kept| {
                let (running, end) = mpsc::channel();
                (running, scope.spawn(move || ask(is_kept, end)))
            })
            .unzip();
        rollout();
        drop(running);
        clients.into_iter().map(|client| client.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(answers.iter().all(|(count, failures)| *count > 50 && failures.is_empty()), "{answers:?}");
}

fn restart_often(replicas: i32) {
    node_tier::run(|node| {
        let mut s = Scenario::prepare(node);
        s.restart();
        let chart = json!({"name": "app", "namespace": "default", "chartname": "/no/such/chart.tgz"});
        let config = json!({"spec": {"extensions": {"helm": {"charts": [chart]}}}});
        let spec = json!({"replicas": replicas, "storage": {"etcd": {"members": 1}}, "k0sConfig": config});
        s.create(&cluster("demo", &spec));
        s.wait_healthy_cluster("demo");
        let tenant = s.hosted("demo").within("kube-system");
        wait_applied(&tenant);
        let mut before = applied(&tenant);

        // The real k0s prunes on some boots, and the stand-in on each.
        for round in 1..=if node.has_real_k0s() { 20 } else { 2 } {
            mark_stacks(&tenant);
            let replace = |arguments: &[&str]| s.replace_control_plane("demo", || drop(s.kubectl(arguments)));
            let roll_out = || replace(&["rollout", "restart", "statefulset/kmc-demo"]);
            if round % 2 == 1 {
                replace(&["delete", "pods", "--selector=cluster=demo,component=cluster", "--wait=false"]);
            } else if replicas > 1 {
                assert_no_request_fails(&tenant, node.sandbox(), roll_out);
            } else {
                roll_out();
            }
            wait_applied(&tenant);
            let after = applied(&tenant);
            let changed: Vec<_> = before.iter().filter(|(name, was)| after.get(*name) != Some(was)).collect();
            assert!(changed.is_empty(), "round {round} deleted {changed:?}");
            println!("round {round}: {} objects kept their UIDs", before.len());
            before = after;
        }
    });
}

#[test]
#[ignore = "needs root"]
fn on_a_node_one_replica_keeps_every_applied_object() {
    restart_often(1);
}

#[test]
#[ignore = "needs root"]
fn on_a_node_three_replicas_keep_every_applied_object_and_answer_throughout_a_rollout() {
    restart_often(3);
}

//! A hosted control plane on the real k0s, with a real worker.

use serde_json::json;
use trefoil_lab::{
    documents, example,
    node_tier::{self, NodeLab},
    trefoil,
};

use crate::{backups, show, stay_up, step};

const NAME: &str = "tenant";

const REAL: &str = "\
Real: Kubernetes and its node, Trefoil under its chart's RBAC, k0s, etcd and konnectivity in containers, and a
k0s worker with kube-proxy and CoreDNS. A bridge stands in for kube-router. Nothing has a route off this machine.";

pub fn run(node: &NodeLab, stays_up: bool) {
    step("Starting Trefoil, on a Kubernetes with one real node");
    node.load_operator("trefoil:demo", trefoil().get_program().as_ref());
    let mut operator = node.operator(|command| {
        command.arg("--job-image=trefoil:demo");
    });

    step("Applying examples/cluster.yaml, without kube-router and metrics-server");
    let mut manifest = documents(&example("cluster")).remove(0);
    for (field, value) in node_tier::spec_for_worker().as_object().unwrap() {
        manifest["spec"][field] = value.clone();
    }
    node.create(&manifest);
    node.wait_healthy_cluster(NAME);
    show(node, &["get", "kmc,pods"]);

    step("Joining a worker with a JoinTokenRequest's token, and running a pod on it");
    let (worker, tenant) = (node.join_worker(&node.join_token(NAME)), node.hosted(NAME));
    worker.run_pod(&tenant, "before");
    worker.check_pod(&tenant, "before");
    show(&tenant, &["get", "nodes,pods", "--all-namespaces"]);

    step("Restarting the control plane");
    node.replace_control_plane(NAME, || node.delete("pod", "kmc-tenant-0"));

    step("Growing etcd to three members");
    node.patch("kmc", NAME, &json!({"spec": {"storage": {"etcd": {"members": 3}}}}));
    node.wait_healthy_cluster(NAME);
    show(node, &["exec", "kmc-tenant-etcd-0", "--", "etcdctl", "member", "list"]);

    step("Rolling out an edit of k0sConfig");
    let config = json!({"spec": {"api": {"extraArgs": {"event-ttl": "2h"}}}});
    node.replace_control_plane(NAME, || {
        node.patch("kmc", NAME, &json!({"spec": {"k0sConfig": config}}));
    });
    show(node, &["get", "kmc,pods"]);

    backups::run(node, NAME);

    step("Running another pod on the worker, and trying the log, exec and DNS of both");
    worker.run_pod(&tenant, "after");
    worker.check_pod(&tenant, "before");
    worker.check_pod(&tenant, "after");
    show(&tenant, &["get", "pods", "--output=wide"]);
    show(&tenant, &["logs", "after"]);
    show(&tenant, &["exec", "after", "--", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local"]);

    operator.assert_running();
    step("What you saw");
    println!("{REAL}");
    if stays_up {
        let kubectl = format!("{} kubectl", node.way_in());
        let hosted = tenant.kubeconfig().display();
        stay_up(node, &format!("{kubectl} get kmc,pods\n{kubectl} --kubeconfig {hosted} get nodes,pods"));
    }
}

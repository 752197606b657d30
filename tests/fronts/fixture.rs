//! A management cluster in which the test plays Cluster API, and a host for its remote Clusters.

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, Options, Proxy, Scenario, SharedLab, documents, example, output_of, trefoil};

pub use crate::control_plane::fixture::*;

pub const OWNER: &str = "clusters.cluster.x-k8s.io";
pub const PLANE: &str = "kmcp";
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

/// A CRD that keeps every field, apart from those that `status` leaves out.
pub fn open_crd(group: &str, kind: &str, version: &str, contract: &str, status: &Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "properties": {"spec": anything(), "status": status}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "labels": {format!("cluster.x-k8s.io/{contract}"): version}},
        "spec": {"group": group, "names": {"kind": kind, "plural": plural}, "scope": "Namespaced", "versions": [{
            "name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
        }]},
    })
}

pub fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Installs the planes' CRDs and rights, and the infrastructure kinds. Trefoil has no right on an `OtherCluster`.
pub fn serve_planes(lab: &Lab) {
    lab.apply_yaml(&output_of(trefoil().args(["crds", "--controllers=cluster-api"]), "").unwrap());
    // Each version differs from its contract, since only the label may count.
    let kinds = [
        ("NewCluster", "v1beta1", "v1beta2", anything()),
        ("OldCluster", "v1beta2", "v1beta1", anything()),
        ("PruningCluster", "v1beta2", "v1beta2", json!({"type": "object"})),
        ("OtherCluster", "v1beta2", "v1beta2", anything()),
    ];
    let crds = kinds
        .map(|(kind, version, contract, status)| open_crd(INFRASTRUCTURE, kind, version, contract, &status));
    lab.apply_yaml(&crds.map(|crd| crd.to_string()).join("\n---\n"));
    let values =
        "clusterAPI.enabled=true,clusterAPI.infrastructure={newclusters,oldclusters,pruningclusters}";
    lab.grant("trefoil", &["--set", values]);
}

pub fn management_lab() -> Arc<Lab> {
    let lab = Lab::start(&Options::default());
    serve_planes(&lab);
    lab.apply_yaml(&open_crd("cluster.x-k8s.io", "Cluster", "v1beta2", "v1beta2", &anything()).to_string());
    lab
}

pub fn shared_management() -> Arc<Lab> {
    static SHARED: SharedLab = SharedLab::new(management_lab);
    SHARED.get()
}

pub fn start(mut s: Scenario) -> Scenario {
    s.flags.push("--controllers=control-plane,node-count-scaler,cluster-api".into());
    s.restart();
    s
}

pub fn management() -> Scenario {
    start(Scenario::prepare(&shared_management()))
}

pub fn plane(name: &str, spec: &Value) -> Value {
    json!({
        "apiVersion": "controlplane.cluster.x-k8s.io/v1beta2", "kind": "K0smotronControlPlane",
        "metadata": {"name": format!("{name}-plane")}, "spec": spec,
    })
}

/// Cluster API's Cluster `name`, for the plane `<name>-plane`.
pub fn owner(name: &str, spec: &Value) -> Value {
    let reference = json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "K0smotronControlPlane", "name": format!("{name}-plane")});
    let mut all = json!({"controlPlaneRef": reference});
    json_patch::merge(&mut all, spec);
    json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": name}, "spec": all})
}

pub fn reference_to(object: &Value, is_controller: bool) -> Value {
    json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"],
        "uid": uid(object), "controller": is_controller.then_some(true),
    })
}

/// Creates an owner, and does to its plane what Cluster API would.
pub fn claim(s: &Kube, name: &str, spec: &Value) {
    let owner = s.create(&owner(name, spec));
    let metadata = json!({"ownerReferences": [reference_to(&owner, false)], "labels": {"cluster.x-k8s.io/cluster-name": name}});
    s.patch(PLANE, &format!("{name}-plane"), &json!({"metadata": metadata}));
}

pub fn infrastructure_ref(kind: &str, name: &str) -> Value {
    json!({"infrastructureRef": {"apiGroup": INFRASTRUCTURE, "kind": kind, "name": name}})
}

/// Makes `host` ready for a management cluster, with no more rights than the example gives.
pub fn open_host(host: &Scenario) -> Proxy {
    for object in documents(&example("remote-host/host-rights")) {
        host.apply(&object);
    }
    let lab = host.lab();
    Proxy::with_kubeconfig(lab, &lab.kubeconfig_for(lab.server(), host.namespace(), "trefoil-manager"))
}

/// The namespace of the same name in a management cluster, with the Secret `host`. It has no operator yet.
pub fn manager_of(host: &Scenario, proxy: &Proxy, lab: &Arc<Lab>) -> Scenario {
    let s = Scenario::prepare_namespace(lab, host.namespace());
    s.create(&host_secret(&fs::read_to_string(proxy.kubeconfig()).unwrap()));
    s
}

pub fn host_secret(kubeconfig: &str) -> Value {
    secret("host", &json!({"value": kubeconfig}))
}

/// `spec`, in the host of the Secret `host`.
pub fn remote(s: &Kube, spec: &Value) -> Value {
    let mut merged =
        json!({"remoteHostCluster": {"kubeconfigRef": {"name": "host", "namespace": s.namespace()}}});
    json_patch::merge(&mut merged, spec);
    merged
}

/// An endpoint that the tests can dial, since no Service leads anywhere without a node.
pub fn on_loopback() -> Value {
    json!({"externalAddress": "127.0.0.1", "service": {"type": "ClusterIP", "apiPort": trefoil_lab::free_port()}})
}

pub fn annotations(entries: &Value) -> Value {
    json!({"metadata": {"annotations": entries}})
}

#[track_caller]
pub fn assert_data_is_kept(s: &Kube) {
    let kept = [s.get("pvc", "etcd-data-kmc-demo-etcd-0"), s.get("secret", "demo-ca")];
    assert!(
        kept.iter().all(|it| ["ownerReferences", "deletionTimestamp"]
            .iter()
            .all(|field| it["metadata"][field].is_null())),
        "{kept:?}"
    );
}

/// A JoinTokenRequest and a KubeconfigRequest, named after their Cluster.
pub fn requests_for(cluster: &str) -> [Value; 2] {
    let kinds = [
        ("k0smotron.io/v1beta2", "JoinTokenRequest", json!({"clusterName": cluster})),
        ("trefoil.dev/v1alpha1", "KubeconfigRequest", json!({"clusterName": cluster, "clusterRole": "view"})),
    ];
    kinds.map(|(version, kind, spec)| {
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": cluster}, "spec": spec})
    })
}

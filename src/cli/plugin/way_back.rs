//! What k0smotron 2.1 needs in order to take Trefoil's Clusters back, or why it cannot have one.

use std::sync::Arc;

use kube::core::ApiResource;
use serde_json::{Map, Value, json};

use super::handover::kubectl;
use crate::controllers::cluster::images;
use crate::controllers::{CONTROL_PLANE, cluster_api};
use crate::crd::cluster::{CertificateType, KEYS_ROTATING, SECRETS_ENCRYPTED, ServiceType};
use crate::crd::keys::{
    BLOCK_MOVE_ANNOTATION, CERTIFICATES_ANNOTATION, ETCD_PREFIX_ANNOTATION, OWN_PREFIX, PROTECTION_LABEL,
    START_INPUTS_ANNOTATION,
};
use crate::crd::{Condition, RECONCILING, STALLED};
use crate::hosted::address::host_of;
use crate::hosted::names::Names;
use crate::hosted::remote::known_host;
use crate::k8s::object::conditions_of;
use crate::k8s::typed::{Service, StatefulSet};
use crate::k8s::{Object, StringMap, builtin, json};
use crate::runtime::{Api, ApiError, Takeover};

/// The fields that k0smotron drops from a stored Cluster, and where it looks for each.
const OLDER_SPELLINGS: [(&str, &str); 4] = [
    ("controllerPlaneFlags", "controlPlaneFlags"),
    ("etcd", "storage.etcd"),
    ("kineDataSourceURL", "storage.kine.dataSourceURL, with storage.type kine"),
    ("kineDataSourceSecretName", "storage.kine.dataSourceSecretName, with storage.type kine"),
];

#[derive(Default)]
pub struct Children {
    control_plane: Option<StatefulSet>,
    etcd: Option<StatefulSet>,
    node_ports: Option<Service>,
    load_balancer: Option<Service>,
}

impl Children {
    pub async fn read(api: &Api, cluster: &Object) -> Result<Self, ApiError> {
        let names = Names::of(cluster);
        let get = async |kind, name: String| {
            Ok::<_, ApiError>(api.objects(kind, &names.namespace).get(&name).await?.map(Arc::new))
        };
        Ok(Self {
            control_plane: get(&builtin::STATEFUL_SET, names.control_plane()).await?.map(Into::into),
            etcd: get(&builtin::STATEFUL_SET, names.etcd()).await?.map(Into::into),
            node_ports: get(&builtin::SERVICE, names.service(ServiceType::NodePort)).await?.map(Into::into),
            load_balancer: get(&builtin::SERVICE, names.service(ServiceType::LoadBalancer))
                .await?
                .map(Into::into),
        })
    }

    fn mounts(&self, cluster: &Object, key: CertificateType) -> bool {
        let name = json!(Names::of(cluster).generated_secret(key)).to_string();
        self.control_plane.as_ref().is_some_and(|set| json!(set.spec.template).to_string().contains(&name))
    }

    /// The StatefulSets whose pod template is Trefoil's. k0smotron cannot update those.
    fn rewritten(&self) -> impl Iterator<Item = &StatefulSet> {
        let marks = [START_INPUTS_ANNOTATION, CERTIFICATES_ANNOTATION];
        let sets = self.control_plane.iter().chain(&self.etcd);
        sets.filter(move |set| marks.iter().any(|key| set.template_annotation(key).is_some()))
    }
}

#[derive(Default)]
pub struct WayBack {
    pub verdict: Takeover,
    /// To run once Trefoil has stopped.
    pub commands: Vec<String>,
}

pub fn of_cluster(cluster: &Object, children: &Children) -> WayBack {
    let mut way = WayBack::default();
    way.verdict.refusals = refusals(cluster, children);
    way.verdict.notes = notes(cluster);
    // k0smotron would copy the annotations to the pods, and put the labels in its selectors.
    let metadata = &cluster.metadata;
    let patch = json!({
        "metadata": {"annotations": removals(metadata.annotations.as_ref()), "labels": removals(metadata.labels.as_ref())},
        "spec": pins(cluster, children),
    });
    way.commands.push(patch_command("clusters.k0smotron.io", cluster, &patch));
    if children.mounts(cluster, CertificateType::Admin) {
        let (namespace, secret) = (cluster.namespace(), Names::of(cluster).kubeconfig());
        let note = "k0smotron issues a new admin kubeconfig, and the present one ends when the pods restart";
        way.verdict.notes.push(note.into());
        way.commands.push(kubectl(&[
            "delete",
            "--namespace",
            namespace,
            "secret",
            &secret,
            "--ignore-not-found",
        ]));
    }
    for set in children.rewritten() {
        way.verdict
            .restarts
            .push(format!("k0smotron restarts the pods of StatefulSet {} one by one", set.name()));
        way.commands.extend(label_command(cluster, set));
        let namespace = cluster.namespace();
        let words = ["delete", "--namespace", namespace, "statefulset", set.name(), "--cascade=orphan"];
        way.commands.push(kubectl(&words));
    }
    way
}

/// k0smotron replaces the Cluster's spec with the plane's, so the plane gets what the Cluster needs written down.
pub async fn of_plane(
    api: &Api,
    plane: &Object,
    clusters: Option<&ApiResource>,
) -> Result<WayBack, ApiError> {
    let mut way = WayBack::default();
    let Some((name, clusters)) = cluster_api::cluster_name(plane).zip(clusters) else { return Ok(way) };
    let found = api.objects(clusters, plane.namespace()).get(name).await?;
    let Some(cluster) = found.filter(|cluster| cluster_api::is_owned_by(cluster, plane)) else {
        return Ok(way);
    };
    let mut spec = pins(&cluster, &Children::read(api, &cluster).await?);
    // Without these, k0smotron would take the CAs for its own, and add their references itself.
    if is_open(&plane.field("spec"), "certificateRefs") {
        spec["certificateRefs"] = ["ca", "proxy", "sa", "etcd"]
            .map(|pair| json!({"type": pair, "name": format!("{name}-{pair}")}))
            .into();
    }
    let metadata = &plane.metadata;
    let removals = json!({"annotations": removals(metadata.annotations.as_ref()), "labels": removals(metadata.labels.as_ref())});
    let resource = format!("{}.{}", CONTROL_PLANE.names.plural, CONTROL_PLANE.names.group);
    way.commands.push(patch_command(&resource, plane, &json!({"metadata": removals, "spec": spec})));
    Ok(way)
}

/// k0smotron drops `clusterRef` from a stored request.
pub fn of_request(request: &Object) -> WayBack {
    let (mut way, spec) = (WayBack::default(), request.field("spec"));
    let reference = &spec["clusterRef"];
    if reference["name"].is_string() && reference["name"] != spec["clusterName"] {
        let patch = json!({"spec": {"clusterName": reference["name"]}});
        way.commands.push(patch_command("jointokenrequests.k0smotron.io", request, &patch));
    }
    if let Some(namespace) =
        text(reference, "namespace").filter(|namespace| *namespace != request.namespace())
    {
        way.verdict.refusals.push(format!(
            "k0smotron would look for its Cluster in {} and not in {namespace}: make the request there",
            request.namespace()
        ));
    }
    way
}

/// Every step of the hand-back, with each object's own commands in the middle.
pub fn script(commands: Vec<String>) -> Vec<String> {
    let stop = [
        "# Stop Trefoil's controller, and wait until its former pod has gone. The CRDs stay",
        "# If Helm did not install Trefoil, scale its Deployment to 0 in place of the next command",
        "helm upgrade trefoil charts/trefoil --namespace trefoil-system --reuse-values --set controlPlane.enabled=false,clusterAPI.enabled=false --wait",
        "# Write down what k0smotron would choose anew, and free the pods that it must adopt",
    ];
    let start = "# Apply k0smotron's manifest with: kubectl apply --server-side --force-conflicts";
    stop.map(str::to_owned).into_iter().chain(commands).chain([start.to_owned()]).collect()
}

fn refusals(cluster: &Object, children: &Children) -> Vec<String> {
    let (spec, mut refusals) = (cluster.field("spec"), Vec::new());
    if let Some(prefix) =
        cluster.annotation(ETCD_PREFIX_ANNOTATION).filter(|prefix| *prefix != cluster.name())
    {
        refusals.push(format!(
            "its keys in etcd start with /{prefix}, as in the backup that it came from. k0smotron looks under \
             /{} and would serve an empty cluster: restore a backup as a Cluster called {prefix}",
            cluster.name()
        ));
    }
    if known_host(cluster).is_some() {
        refusals.push("the Trefoil in its host runs it, and k0smotron cannot take it from there".into());
    }
    let conditions = conditions_of(cluster);
    for unsettled in [RECONCILING, STALLED].into_iter().filter_map(|name| Condition::find(&conditions, name))
    {
        refusals.push(format!(
            "it is {}, and k0smotron would not finish that work: {}",
            unsettled.r#type, unsettled.message
        ));
    }
    if let Some(rotating) = Condition::find(&conditions, KEYS_ROTATING) {
        refusals.push(format!("k0smotron would trust only one of its keys: {}", rotating.message));
    }
    if spec["encryption"]["enabled"] == true || children.mounts(cluster, CertificateType::Encryption) {
        refusals.push(format!(
            "k0smotron's pods would have no key for its Secrets: remove spec.encryption, and wait until the condition {SECRETS_ENCRYPTED} has gone"
        ));
    }
    for (older, newer) in OLDER_SPELLINGS.into_iter().filter(|(older, _)| !is_open(&spec, older)) {
        refusals.push(format!("k0smotron would drop spec.{older}: move it to spec.{newer}"));
    }
    if let Some(set) = &children.etcd {
        // k0smotron rounds up to an odd number.
        let (members, theirs) = (set.replicas(), spec["replicas"].as_i64().unwrap_or(1) | 1);
        if members == 0 {
            refusals.push("its etcd is stopped, and k0smotron may start too few members for a quorum: raise spec.replicas".into());
        } else if i64::from(members) > theirs {
            refusals.push(format!(
                "k0smotron would run {theirs} of etcd's {members} members, and may lose the quorum: set spec.replicas to {members}"
            ));
        }
        if let Some(image) = etcd_image(set).filter(|image| images::lacks_shell(image)) {
            refusals.push(format!(
                "k0smotron needs bash, which {image} lacks: switch etcd to an image from quay.io/k0sproject/etcd"
            ));
        }
    }
    let has_own_claim =
        |set: &StatefulSet| set.claim_template_names().iter().any(|name| *name != "nats-data");
    if children.control_plane.as_ref().is_some_and(has_own_claim)
        && json::get(&spec, "persistence.type") != "pvc"
    {
        refusals.push("k0smotron would start k0s without its claim: declare the claim in spec.persistence, with type pvc".into());
    }
    refusals
}

fn notes(cluster: &Object) -> Vec<String> {
    let spec = cluster.field("spec");
    let notes = [
        (spec["replicas"] == 0, "k0smotron treats replicas 0 as 1, so the control plane would start"),
        (!spec["backup"].is_null(), "k0smotron takes no backups"),
        (!spec["audit"].is_null(), "k0smotron keeps no audit log"),
        (!spec["ingress"]["gateway"].is_null(), "k0smotron keeps no routes of the Gateway API"),
        (
            cluster.label(PROTECTION_LABEL).is_some(),
            "the Cluster loses its deletion protection; its claims and CAs keep theirs",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
}

/// What runs today, for each field that the spec leaves open.
fn pins(cluster: &Object, children: &Children) -> Value {
    let (spec, status) = (cluster.field("spec"), cluster.field("status"));
    let has_address =
        (children.node_ports.is_some() || children.load_balancer.is_some()) && spec["ingress"].is_null();
    let address = if has_address { text(&status, "endpoint").and_then(host_of) } else { None };
    let node_port = |name: &str| {
        let mut ports = children.node_ports.as_ref()?.spec.ports.iter().flatten();
        ports.find(|port| port.name.as_deref() == Some(name))?.node_port
    };
    let has_config = spec["k0sConfig"].is_object();
    let present = [
        ("version", status["version"].clone()),
        ("storage.etcd.image", json!(children.etcd.as_ref().and_then(etcd_image))),
        ("externalAddress", json!(address.map(|host| host.trim_matches(['[', ']'])))),
        ("service.apiPort", json!(node_port("api"))),
        ("service.konnectivityPort", json!(node_port("konnectivity"))),
        // Without these, k0smotron cannot decode its list of Clusters, and serves none of them.
        ("k0sConfig.apiVersion", json!(has_config.then_some("k0s.k0sproject.io/v1beta1"))),
        ("k0sConfig.kind", json!(has_config.then_some("ClusterConfig"))),
    ];
    let mut pins = json!({});
    for (path, value) in present {
        if is_open(&spec, path) && !value.is_null() {
            *json::slot(&mut pins, path) = value;
        }
    }
    pins
}

fn etcd_image(set: &StatefulSet) -> Option<&str> {
    set.container("etcd")?.image.as_deref()
}

/// A merge patch that takes Trefoil's keys out of labels or annotations.
fn removals(entries: Option<&StringMap>) -> Map<String, Value> {
    let keys = entries
        .into_iter()
        .flat_map(StringMap::keys)
        .filter(|key| key.starts_with(OWN_PREFIX) || *key == BLOCK_MOVE_ANNOTATION);
    keys.map(|key| (key.clone(), Value::Null)).collect()
}

/// k0smotron selects pods by all of the Cluster's labels, so those that it is to adopt must have them.
fn label_command(cluster: &Object, set: &StatefulSet) -> Option<String> {
    let of_kubeconfig = json::get(&cluster.field("spec"), "kubeconfigSecretMetadata.labels").clone();
    let mut labels = cluster.metadata.labels.clone().unwrap_or_default();
    labels.extend(serde_json::from_value::<StringMap>(of_kubeconfig).unwrap_or_default());
    labels.retain(|key, _| !key.starts_with(OWN_PREFIX) && key != "component");
    let pairs =
        |labels: &StringMap| labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>();
    let (selector, labels) = (pairs(set.spec.selector.match_labels.as_ref()?).join(","), pairs(&labels));
    let mut words =
        vec!["label", "--namespace", cluster.namespace(), "pods", "--overwrite", "--selector", &selector];
    words.extend(labels.iter().map(String::as_str));
    (!labels.is_empty()).then(|| kubectl(&words))
}

fn patch_command(resource: &str, object: &Object, patch: &Value) -> String {
    let (namespace, name) = (object.namespace(), object.name());
    kubectl(&["patch", "--namespace", namespace, resource, name, "--type", "merge", "-p", &patch.to_string()])
}

fn text<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    json::get(value, path).as_str().filter(|text| !text.is_empty())
}

fn is_open(spec: &Value, path: &str) -> bool {
    [Value::Null, json!(""), json!(0), json!([]), json!({})].contains(json::get(spec, path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::fixtures::object;

    fn etcd(members: i32, image: &str) -> Children {
        let template = json!({"spec": {"containers": [{"name": "etcd", "image": image}]}});
        let set = object(&json!({"spec": {"replicas": members, "template": template}}));
        Children { etcd: Some(set.into()), ..Children::default() }
    }

    fn mounting(secret: &str) -> Children {
        let volumes = json!([{"name": "keys", "projected": {"sources": [{"secret": {"name": secret}}]}}]);
        let set = object(&json!({"spec": {"template": {"spec": {"containers": [], "volumes": volumes}}}}));
        Children { control_plane: Some(set.into()), ..Children::default() }
    }

    #[test]
    fn a_kubeconfig_that_k0smotrons_pods_would_refuse_is_deleted() {
        let cluster = object(&json!({"metadata": {"name": "demo", "namespace": "shop"}}));
        let deletes = |secret| {
            of_cluster(&cluster, &mounting(secret)).commands.concat().contains("secret demo-kubeconfig")
        };
        assert_eq!(["demo-admin-signer", "demo-ca"].map(deletes), [true, false]);
    }

    #[test]
    fn what_k0smotron_would_lose_is_refused_with_its_cause() {
        let prefix = |prefix: &str| json!({"metadata": {"annotations": {ETCD_PREFIX_ANNOTATION: prefix}}});
        let restoring =
            json!({"type": RECONCILING, "status": "True", "reason": "Restoring", "message": "a restore"});
        let rotating = json!({"type": KEYS_ROTATING, "status": "True", "reason": "Trusting", "message": ""});
        let claims = object(&json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "kmc-demo"}}]}}));
        let on_claim = || Children { control_plane: Some(claims.clone().into()), ..Children::default() };
        for (mut cluster, children, cause) in [
            (prefix("demo"), etcd(1, "etcd:v3.7.1"), None),
            (prefix("source"), etcd(1, "etcd:v3.7.1"), Some("would serve an empty cluster")),
            (json!({"status": {"conditions": [restoring]}}), Children::default(), Some("a restore")),
            (
                json!({"spec": {"kineDataSourceURL": "mysql://db"}}),
                Children::default(),
                Some("spec.storage.kine"),
            ),
            (json!({"spec": {"replicas": 2}}), etcd(3, "etcd:v3.7.1"), None),
            (json!({"spec": {"replicas": 1}}), etcd(3, "etcd:v3.7.1"), Some("set spec.replicas to 3")),
            (json!({}), etcd(1, "quay.io/coreos/etcd:v3.5.33"), Some("needs bash")),
            (json!({"spec": {"persistence": {"type": "pvc"}}}), on_claim(), None),
            (json!({}), on_claim(), Some("without its claim")),
            (json!({}), etcd(0, "etcd:v3.7.1"), Some("etcd is stopped")),
            (json!({"spec": {"encryption": {"enabled": true}}}), Children::default(), Some("no key")),
            (json!({}), mounting("demo-encryption-keys"), Some("no key")),
            (json!({}), mounting("demo-admin-signer"), None),
            (
                json!({"status": {"conditions": [rotating]}}),
                Children::default(),
                Some("only one of its keys"),
            ),
        ] {
            cluster["metadata"]["name"] = json!("demo");
            let refusals = refusals(&object(&cluster), &children);
            assert_eq!(refusals.len(), usize::from(cause.is_some()), "{cluster}: {refusals:?}");
            assert!(refusals.concat().contains(cause.unwrap_or_default()), "{refusals:?}");
        }
    }

    #[test]
    fn only_what_the_spec_leaves_open_is_pinned() {
        let status = json!({"version": "v1.35.7-k0s.0", "endpoint": "https://[fd00::1]:31000"});
        let ports = json!([{"name": "api", "nodePort": 31000}, {"name": "konnectivity", "nodePort": 31001}]);
        let node_ports = Some(object(&json!({"spec": {"ports": ports}})).into());
        let children = Children { node_ports, ..etcd(1, "etcd:v3.7.1") };
        let pinned =
            pins(&object(&json!({"spec": {"k0sConfig": {"spec": {}}}, "status": status})), &children);
        let expected = json!({
            "version": "v1.35.7-k0s.0",
            "storage": {"etcd": {"image": "etcd:v3.7.1"}},
            "externalAddress": "fd00::1",
            "service": {"apiPort": 31000, "konnectivityPort": 31001},
            "k0sConfig": {"apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig"},
        });
        assert_eq!(pinned, expected);
        assert_eq!(pins(&object(&json!({"spec": expected, "status": status})), &children), json!({}));
    }
}

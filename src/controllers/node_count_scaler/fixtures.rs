//! What the unit tests build their cases from.

use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::k8s::node::Node;
use crate::k8s::placement::{Placement, PodTraits};

/// This many seconds into a day on whose eve every node was created.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(86_400 + seconds).unwrap()
}

/// Goes through text, which objects with raw fields need.
pub fn read<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

/// Node `n1`, changed by a merge patch.
pub fn node(changes: &Value) -> Node {
    let mut node =
        json!({"metadata": {"name": "n1", "creationTimestamp": Timestamp::UNIX_EPOCH.to_string()}});
    json_patch::merge(&mut node, changes);
    Node::of(&read(&node))
}

pub fn labelled(labels: &Value) -> Node {
    node(&json!({"metadata": {"labels": labels}}))
}

/// Taints are spelled as for `kubectl taint`.
pub fn tainted(taints: &[&str]) -> Node {
    let taint = |text: &&str| {
        let (pair, effect) = text.split_once(':').unwrap();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        json!({"key": key, "value": value, "effect": effect})
    };
    node(&json!({"spec": {"taints": taints.iter().map(taint).collect::<Vec<_>>()}}))
}

/// A node with both taints of `health`, which is `not-ready` or `unreachable`.
pub fn unhealthy(health: &str, since: Timestamp) -> Node {
    let key = format!("node.kubernetes.io/{health}");
    node(&json!({
        "spec": {"taints": [{"key": key, "effect": "NoSchedule"}, {"key": key, "effect": "NoExecute"}]},
        "status": {"conditions": [{"type": "Ready", "lastTransitionTime": since.to_string()}]},
    }))
}

/// Of pods that take one each of the values of this node label.
pub fn apart(key: &str) -> Placement {
    let terms = json!([{"topologyKey": key, "labelSelector": {}}]);
    let rules = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
    read::<Placement>(&json!({"affinity": {"podAntiAffinity": rules}})).of_pods(&PodTraits::default())
}

//! Corrects the room that the nodes seem to have by what the target's pods show.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::node_count::{NodeCount, Room};
use crate::controllers::node_count_scaler::observe::target::Component;
use crate::crd::node_count_scaler::Policy;
use crate::k8s::hash::digest;
use crate::k8s::node::Node;

/// One component's past, as far as the room needs it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RoomHistory {
    /// Whether the count has been within the room. One that the scaler found above it is lowered past no running pod.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_fitted: bool,
    /// Outlasts the Pending pod, since a node autoscaler ends that by buying a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection: Option<Rejection>,
    /// Stands in for a rejection that status still reported at this time, when the record had been lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    reported_at: Option<Time>,
}

/// The last time that the scheduler found no node for a pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rejection {
    at: Time,
    /// The nodes that have been turned down and still have no pod. Digests, since there may be thousands.
    nodes: BTreeSet<String>,
}

#[derive(Debug)]
pub struct KnownRoom {
    pub room: Room,
    /// The nodes that look vacant, but that the scheduler has turned down.
    pub rejected: Vec<String>,
    /// The room that the nodes have, where a running pod keeps the count above it.
    pub exceeded: Option<i32>,
    pub history: RoomHistory,
}

/// `asked` is the count that the rule gives for the nodes that can take a pod.
pub fn known_room(
    nodes: &NodeCount<'_>,
    component: &Component,
    policy: Policy,
    asked: i32,
    past: &RoomHistory,
) -> KnownRoom {
    let placements = component.placements.as_deref().unwrap_or_default();
    let seeming = nodes.room(placements, policy);
    if seeming.kept == i32::MAX {
        return KnownRoom {
            room: seeming,
            rejected: vec![],
            exceeded: None,
            history: RoomHistory::default(),
        };
    }
    let open: Vec<_> = nodes.nodes().filter(|(_, is_open)| *is_open).map(|(node, _)| node).collect();
    // Only where each node calls for a pod of its own does a node that is bought call for another.
    let is_one_per_node = usize::try_from(asked.min(seeming.open)).is_ok_and(|pods| pods >= open.len());
    let rejection = if is_one_per_node { note_rejection(nodes, component, past) } else { None };
    let is_rejected = |node: &&Node| rejection.as_ref().is_some_and(|rejection| rejection.covers(node));
    let rejected: Vec<_> = open.into_iter().filter(is_rejected).map(|node| node.name().to_owned()).collect();

    let has_fitted = past.has_fitted || component.replicas <= seeming.kept;
    let running = component.least_that_keeps_pods.unwrap_or(i32::MAX).min(component.replicas);
    let spared = if has_fitted { 0 } else { running };
    KnownRoom {
        room: Room {
            open: seeming.open - i32::try_from(rejected.len()).unwrap_or_default(),
            kept: seeming.kept.max(spared),
            outlook: seeming.outlook.max(spared),
        },
        rejected,
        exceeded: (spared > seeming.kept).then_some(seeming.kept),
        history: RoomHistory { has_fitted, rejection, reported_at: None },
    }
}

fn note_rejection(nodes: &NodeCount<'_>, component: &Component, past: &RoomHistory) -> Option<Rejection> {
    let known = past.rejection.as_ref();
    // Without a record, a pod that is older than its node shows that the nodes of its day had no room for it.
    let waited = nodes.nodes().filter_map(|(node, _)| {
        component.hosts.get(node.name()).copied().filter(|created| node.is_newer_than(*created))
    });
    let presumed = if past.has_fitted { None } else { waited.max() };
    let reported = past.reported_at.as_ref().map(|time| time.0);
    let (known_at, latest) =
        (known.map(|known| known.at.0), component.last_rejection.max(presumed).max(reported));
    let at = known_at.max(latest)?;
    let is_rejected = |(node, is_open): &(&Node, bool)| {
        let is_news = latest > known_at && *is_open && !node.is_newer_than(at);
        !component.hosts.contains_key(node.name())
            && (is_news || known.is_some_and(|known| known.covers(node)))
    };
    let nodes: BTreeSet<_> = nodes.nodes().filter(is_rejected).map(|(node, _)| short_digest(node)).collect();
    // One that covers no node stays while its pod is Pending, so that a node which opens later is not blamed.
    (latest.is_some() || !nodes.is_empty()).then_some(Rejection { at: Time(at), nodes })
}

fn short_digest(node: &Node) -> String {
    digest([node.name()]).chars().take(8).collect()
}

impl Rejection {
    fn covers(&self, node: &Node) -> bool {
        // A later node of the same name is another.
        !self.nodes.is_empty() && !node.is_newer_than(self.at.0) && self.nodes.contains(&short_digest(node))
    }
}

impl RoomHistory {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What a record that may be outdated or another scaler's can still say: a rejection only holds growth back.
    pub fn doubted(self, reported_at: Option<Timestamp>) -> Self {
        Self { has_fitted: false, reported_at: reported_at.map(Time), ..self }
    }
}

//! Counts the nodes that a component's pods could use, and notes why the others are out.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::k8s::node::{Node, Taint};
use crate::k8s::placement::Placement;
use crate::k8s::wording::counted;

/// How long a node that was Ready keeps counting after it stops being so.
const HEALTH_GRACE: SignedDuration = SignedDuration::from_mins(5);

/// Pods stay on a node with these taints, so counting it out would shrink a service during maintenance.
const PASSING_TAINTS: [&str; 4] = [
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
];

const CAUSES_SHOWN: usize = 3;

/// A number of nodes and their allocatable CPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Capacity {
    pub nodes: i32,
    pub millicores: i64,
}

impl Capacity {
    fn add(&mut self, node: &Node) {
        self.nodes = self.nodes.saturating_add(1);
        self.millicores = self.millicores.saturating_add(node.millicores());
    }

    /// Rounded up once, after summing, so that fractions of a core are not lost.
    pub fn cores(self) -> i32 {
        i32::try_from(self.millicores.saturating_add(999) / 1000).unwrap_or(i32::MAX)
    }
}

#[derive(Debug, Default)]
pub struct NodeCount<'a> {
    pub all: Capacity,
    pub usable: Capacity,
    /// The usable nodes without those that are only within their grace.
    pub healthy: Capacity,
    /// When the first grace runs out, which no watch will announce.
    pub changes_at: Option<Timestamp>,
    unusable: BTreeMap<Cause<'a>, i32>,
}

/// Why pods cannot use a node, from the farthest miss to the nearest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause<'a> {
    Labels,
    Taint(&'a str),
    NotReady,
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit<'a> {
    Unusable(Cause<'a>),
    UsableUntil(Timestamp),
    Usable,
}

impl<'a> NodeCount<'a> {
    /// A node is usable if any of the placements admits it: a UnitedDeployment has one per subset.
    pub fn take(nodes: &[&'a Node], placements: &[Placement], now: Timestamp) -> Self {
        let mut node_count = Self::default();
        for node in nodes {
            node_count.all.add(node);
            let best = placements.iter().map(|placement| judge(node, placement, now)).max();
            match best.unwrap_or(Fit::Unusable(Cause::Labels)) {
                Fit::Usable => {
                    node_count.usable.add(node);
                    node_count.healthy.add(node);
                }
                Fit::UsableUntil(end) => {
                    node_count.usable.add(node);
                    node_count.changes_at = Some(node_count.changes_at.map_or(end, |first| first.min(end)));
                }
                Fit::Unusable(cause) => *node_count.unusable.entry(cause).or_default() += 1,
            }
        }
        node_count
    }

    /// Such as `3 nodes (2 with untolerated taint gpu, 1 not ready)`.
    pub fn describe_unusable(&self) -> Option<String> {
        let mut causes: Vec<_> = self.unusable.iter().collect();
        causes.sort_by_key(|(_, count)| -**count);
        let mut shown: Vec<_> =
            causes.iter().take(CAUSES_SHOWN).map(|(cause, count)| format!("{count} {cause}")).collect();
        if causes.len() > CAUSES_SHOWN {
            shown.push("and others".to_owned());
        }
        let total = counted(self.all.nodes - self.usable.nodes, "node");
        (!causes.is_empty()).then(|| format!("{total} ({})", shown.join(", ")))
    }
}

fn judge<'a>(node: &'a Node, placement: &Placement, now: Timestamp) -> Fit<'a> {
    if !placement.selects(node) {
        return Fit::Unusable(Cause::Labels);
    }
    let repels = |taint: &&Taint| !PASSING_TAINTS.contains(&&*taint.key) && !placement.tolerates(taint);
    let weigh = |taint: &'a Taint| {
        if !taint.is_about_health() {
            return Fit::Unusable(Cause::Taint(&taint.key));
        }
        let end = node.unhealthy_since().and_then(|since| since.checked_add(HEALTH_GRACE).ok());
        end.filter(|end| now < *end).map_or(Fit::Unusable(Cause::NotReady), Fit::UsableUntil)
    };
    node.taints().iter().filter(repels).map(weigh).min().unwrap_or(Fit::Usable)
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labels => formatter.write_str("not matching the node selector or affinity"),
            Self::Taint(key) => write!(formatter, "with untolerated taint {key}"),
            Self::NotReady => formatter.write_str("not ready"),
        }
    }
}

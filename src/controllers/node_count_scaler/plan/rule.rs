//! Turns nodes and cores into replicas.

use super::node_count::Capacity;
use crate::crd::node_count_scaler::{Linear, Spec};
use crate::k8s::wording::counted;

/// What the spec's rule asks for, before any limit.
pub fn replicas(spec: &Spec, capacity: Capacity) -> i32 {
    match (&spec.linear, &spec.ladder) {
        (Some(linear), _) => proportional(linear, capacity),
        (None, Some(ladder)) => step(&ladder.nodes_to_replicas, capacity.nodes)
            .max(step(&ladder.cores_to_replicas, capacity.cores())),
        (None, None) => capacity.nodes,
    }
}

/// The inputs that the rule reads, such as `12 nodes with 48 cores`.
pub fn describe_inputs(spec: &Spec, capacity: Capacity, noun: &str) -> String {
    let reads_cores = spec.linear.as_ref().is_some_and(|linear| linear.cores_per_replica.is_some())
        || spec.ladder.as_ref().is_some_and(|ladder| !ladder.cores_to_replicas.is_empty());
    let nodes = counted(capacity.nodes, noun);
    if reads_cores { format!("{nodes} with {}", counted(capacity.cores(), "core")) } else { nodes }
}

fn proportional(linear: &Linear, capacity: Capacity) -> i32 {
    let redundant = linear.prevent_single_point_failure == Some(true) && capacity.nodes > 1;
    share(capacity.nodes, linear.nodes_per_replica)
        .max(share(capacity.cores(), linear.cores_per_replica))
        .max(if redundant { 2 } else { 0 })
}

#[expect(clippy::cast_possible_truncation, reason = "the value is whole, and the cast saturates")]
fn share(amount: i32, per_replica: Option<f64>) -> i32 {
    // In binary, 21 / 0.7 is a hair above 30, which must not cost a 31st replica.
    const HAIR: f64 = 1e-12;
    let Some(per_replica) = per_replica.filter(|ratio| *ratio > 0.0) else { return 0 };
    (f64::from(amount) / per_replica * (1.0 - HAIR)).ceil() as i32
}

fn step(steps: &[[i32; 2]], amount: i32) -> i32 {
    let reached = steps.iter().filter(|[threshold, _]| *threshold <= amount).max();
    reached.or_else(|| steps.iter().min()).map_or(0, |[_, replicas]| *replicas)
}

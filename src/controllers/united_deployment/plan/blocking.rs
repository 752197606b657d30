//! Finds the pods that a StatefulSet would wait for in vain.

use super::subset::{SubsetPlan, WorkloadChange};
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary};
use crate::k8s::stateful_set::{self, Unready};

/// The pod that keeps a StatefulSet from shrinking: it removes an unready pod only if that is the lowest such.
fn blocking_surplus<'a>(planned: &'a SubsetPlan, child: &LiveWorkload) -> Option<&'a PodSummary> {
    let pods = planned.ordinals()?;
    let unready = pods.all(|pod| !pod.is_ready());
    let is_blocked = unready.len() > 1
        && unready.iter().all(|(position, _)| *position >= child.layout.size.max(planned.share))
        && planned.pods.count() == child.status.replicas;
    pods.highest(|_| true, i32::MAX).map(|(_, last)| last).filter(|last| is_blocked && !last.is_ready())
}

/// The pods that keep a StatefulSet of either kind from rolling or shrinking, since it waits for them to be ready.
pub fn blocking_pods<'a>(planned: &'a SubsetPlan) -> Vec<&'a PodSummary> {
    let Some(child) = planned.child.as_ref().filter(|child| child.status.is_current) else {
        return Vec::new();
    };
    if planned.is_frozen || planned.pods.unready().next().is_none() {
        return Vec::new();
    }
    if let Some(last) = blocking_surplus(planned, child) {
        return vec![last];
    }
    // One that awaits its turn for the next revision still takes a restart.
    let awaits_turn = matches!(
        planned.wait,
        Some(
            Error::WaitingForTurn(_)
                | Error::Soaking { .. }
                | Error::WaitingForPromotion { .. }
                | Error::BlockedAtGate { .. }
        )
    );
    let is_rolling_as_asked = !child.layout.is_on_delete
        && !child.layout.is_paused
        && child.layout.partition == planned.partition
        && (planned.change == WorkloadChange::Nothing || awaits_turn && child.hashes.pods_are_intact);
    if !is_rolling_as_asked || planned.subset.hold {
        return Vec::new();
    }
    let unready = planned.ordinals().into_iter().flat_map(|pods| pods.all(|pod| !pod.is_ready()));
    let outdated = planned.pods.count_of(|pod| pod.native_revision != child.status.update_revision);
    let is_partitioned = |position, pod: &PodSummary| {
        if child.layout.is_unordered {
            pod.native_revision == child.status.current_revision && outdated <= child.layout.live_partition()
        } else {
            position < child.layout.live_partition()
        }
    };
    let unready = unready.map(|(position, pod)| Unready {
        pod,
        is_updated: pod.native_revision == child.status.update_revision,
        is_partitioned: is_partitioned(position, pod),
        is_broken: pod.is_broken(),
    });
    // A pod that is terminating is not among the subset's.
    stateful_set::blocking_pods(unready.collect(), planned.pods.count() < child.status.replicas)
}

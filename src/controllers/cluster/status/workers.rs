//! `WorkersHealthy` and `status.workers`. Neither has a say in whether the Cluster is available.

use crate::controllers::cluster::tenant::Workers;
use crate::crd::cluster::{FUNCTIONAL, WORKERS_HEALTHY, WorkersStatus};
use crate::crd::{Condition, ConditionStatus};
use crate::k8s::wording::counted;

/// `conditions` are this reconcile's others. `before` stands until the Nodes have been counted again.
pub fn describe(
    workers: Option<&Workers>,
    conditions: &[Condition],
    before: (Option<&Condition>, Option<WorkersStatus>),
) -> (Option<Condition>, Option<WorkersStatus>) {
    let Some(functional) = Condition::find(conditions, FUNCTIONAL) else { return (None, None) };
    match workers {
        _ if functional.reason == "ScaledToZero" => (None, None),
        _ if !functional.is_true() => {
            let message = "the Nodes have not been counted since the API server last failed to answer";
            let unknown = Condition::new(WORKERS_HEALTHY, ConditionStatus::Unknown, "NotCounted", message);
            (before.0.map(|_| unknown), None)
        }
        Some(workers) => (Some(condition(workers)), Some(workers.count)),
        None => (before.0.cloned(), before.1),
    }
}

fn condition(Workers { count: WorkersStatus { ready, total }, unreachable }: &Workers) -> Condition {
    let said = |is_healthy, reason, message| Condition::new(WORKERS_HEALTHY, is_healthy, reason, message);
    match (total, ready, unreachable) {
        (0, ..) => said(true, "NoNodes", String::new()),
        (_, 0, _) => said(
            false,
            "NoReadyNodes",
            format!("the hosted cluster has {}, and none is ready", counted(*total, "Node")),
        ),
        (.., Some(node)) => said(
            false,
            "NodesUnreachable",
            format!(
                "the API server cannot reach the kubelet of Node {node}, which is ready, so logs, exec and webhooks fail: \
                 look at the pods of konnectivity-agent in the hosted kube-system"
            ),
        ),
        _ => said(true, "NodesReady", format!("{ready} of {} are ready", counted(*total, "Node"))),
    }
}

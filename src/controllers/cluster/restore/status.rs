//! What a restore tells its ClusterRestore, and the Cluster's status.

use std::cmp::Reverse;

use super::record;
use super::state::State;
use crate::backup::records::{RestoreRecord, Wait};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::{Action, Plan};
use crate::controllers::cluster::jobs::{AGAIN, POLL};
use crate::k8s::Object;
use crate::runtime::Problem;

pub fn report(
    state: &State,
    holds: &Holds,
    requests: &[Object],
    wait: Option<&Error>,
    obstacles: Vec<Problem>,
) -> Plan {
    let Some(record) = &state.latest else { return Plan::default() };
    if record.phase.is_over() {
        return Plan::optional(
            record::report(requests, record).into_iter().flat_map(|report| [report, AGAIN]),
        );
    }
    let mut problems = Vec::from_iter(wait.map(Error::problem));
    if keeps_cluster_down(record, holds) {
        problems.extend(obstacles);
    }
    let gravest = problems
        .into_iter()
        .filter(|problem| !problem.is_stale())
        .min_by_key(|problem| Reverse(problem.severity));
    let record = RestoreRecord { wait: gravest.map(Wait::from), ..record.clone() };
    Plan::optional([Action::RequeueAfter(POLL)].into_iter().chain(record::report(requests, &record)))
}

/// What the restore waits for, if the Cluster cannot run as its spec says meanwhile.
pub fn outage(state: &State, holds: &Holds, wait: Option<&Error>) -> Option<Error> {
    match state.active() {
        Some(record) if keeps_cluster_down(record, holds) => wait.cloned(),
        _ => state.doubt.clone().map(Error::from),
    }
}

fn keeps_cluster_down(record: &RestoreRecord, holds: &Holds) -> bool {
    record.order.is_none() || holds.data
}

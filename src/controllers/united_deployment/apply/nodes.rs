//! Asks after the nodes of pods that do not start. A pod shows a lost node itself only if it had been ready.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::NodeStatus;

use super::Executor;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::k8s::{Object, builtin};

/// The most nodes that one reconcile reads for a subset.
const NODES_PER_SUBSET: usize = 16;

impl Executor<'_> {
    /// Only a subset that is on its way to a deadline costs a request. A node that cannot be read counts as working.
    pub async fn find_lost_nodes(&self, subsets: &mut [SubsetState<'_>]) {
        let nodes = self.api.objects(&builtin::NODE, "");
        for state in subsets.iter_mut().filter(|state| state.is_suspect) {
            let doubtful = state.pods.unready().filter(|pod| !pod.is_node_lost);
            let names: BTreeSet<_> = doubtful.filter_map(|pod| pod.node.clone()).collect();
            for name in names.into_iter().take(NODES_PER_SUBSET) {
                if nodes.get(&name).await.is_ok_and(|node| !node.as_ref().is_some_and(answers)) {
                    state.pods.mark_lost(&name);
                }
            }
        }
    }
}

fn answers(node: &Object) -> bool {
    let status: NodeStatus = node.parse("status").unwrap_or_default();
    status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True")
}

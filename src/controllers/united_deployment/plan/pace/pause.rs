//! The brake of a Deployment or CloneSet, which is on or off. Both kinds still scale while they are paused.

use super::need::Need;
use crate::controllers::united_deployment::config::overrides::{ABOVE_ALL_PODS, RELEASED};
use crate::controllers::united_deployment::observe::LiveWorkload;
use crate::controllers::united_deployment::plan::schedulability::count;
use crate::controllers::united_deployment::plan::subset::SubsetPlan;

pub fn need(planned: &SubsetPlan, child: &LiveWorkload) -> Need {
    let (layout, status) = (&child.layout, &child.status);
    if !layout.can_pause {
        return Need::fixed(RELEASED);
    }
    let (outdated, partition) = (status.replicas - status.updated, layout.partition.max(0));
    if outdated > partition {
        let unready = count(planned.pods.unready().filter(|pod| pod.revision != child.pod_revision));
        // The write that releases it may outdate its ready pods too.
        let outdates_all = planned.is_changed_by_writes() && child.brake() != RELEASED;
        return if outdated > unready || outdates_all {
            Need { wanted: RELEASED, halted: ABOVE_ALL_PODS, safe: ABOVE_ALL_PODS }
        } else {
            Need::fixed(RELEASED)
        };
    }
    if planned.is_changed_by_writes() {
        // A pause at rest would start another update.
        return Need::fixed(child.brake());
    }
    if child.brake() == RELEASED && status.updated < layout.size - partition {
        return Need::fixed(RELEASED);
    }
    // A paused Deployment does not watch its own deadline.
    let is_finishing = status.is_rolling && !child.kind.is_clone_set();
    Need {
        wanted: if is_finishing { RELEASED } else { ABOVE_ALL_PODS },
        halted: ABOVE_ALL_PODS,
        safe: RELEASED,
    }
}

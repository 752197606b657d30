//! The brake of a StatefulSet, whose partition comes down one step at a time.

use super::need::Need;
use crate::controllers::united_deployment::config::overrides::ABOVE_ALL_PODS;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary};
use crate::controllers::united_deployment::plan::subset::SubsetPlan;

/// A pod that is made below the partition gets the old template, so the partition comes down while one is missing.
pub fn need(planned: &SubsetPlan, child: &LiveWorkload) -> Need {
    let (layout, status) = (&child.layout, &child.status);
    let (present, floor) = (layout.live_partition(), layout.partition);
    if !status.is_rolling {
        return Need::fixed(if planned.is_changed_by_writes() { present } else { ABOVE_ALL_PODS });
    }
    let outdated = Outdated::of(planned, child).unwrap_or_default();
    let top = outdated.highest.map(|highest| highest + 1);
    let safe = match outdated.highest_ready {
        // Kruise may choose any pod.
        Some(_) if layout.is_unordered => top.unwrap_or(floor),
        Some(highest) => highest + 1,
        None => floor,
    };
    if planned.is_changed_by_writes() {
        if top.is_none() {
            return Need::fixed(present);
        }
        // Each step would start the update again, so it goes in one. That step outdates the updated pods too.
        let safe = if present > floor && status.ready > 0 { ABOVE_ALL_PODS } else { safe };
        return Need { wanted: floor, halted: if safe > floor { ABOVE_ALL_PODS } else { floor }, safe };
    }
    // The pod cache may not have the pods yet that the workload's status counts. Above a user's partition
    // one such pod is taken to be terminating, since waiting to be sure would bring it back on the old template.
    let is_unknown =
        planned.pods.count() + i32::from(floor > 0) < status.replicas && status.ready == status.replicas;
    let lacks_pods = planned.pods.count() < layout.size.max(planned.share);
    let halted = if is_unknown {
        present.max(safe)
    } else if lacks_pods || top > Some(safe) {
        safe
    } else {
        ABOVE_ALL_PODS
    };
    let Some(top) = top else {
        // It may stay at the user's partition for days, and a restart must not reach the pods above that.
        let rests = is_unknown || floor > 0 || layout.size == 0;
        return Need { wanted: if rests { halted } else { floor }, halted, safe };
    };
    let is_short = planned.sure_pods() < layout.size.min(planned.expected_pods());
    let wanted = match outdated.lowest_unready {
        // The new template may be what mends it, but reaches it only with every pod above it.
        Some(lowest) if lacks_pods => present.min(safe).min(lowest),
        Some(lowest) => safe.min(lowest),
        None if is_short && status.failure.is_some() => floor,
        None if lacks_pods && (is_short || present < top) => present.min(top),
        // Once a mended pod is back, the ready ones above it go one by one again.
        None if is_short && present < top - layout.batch => top,
        None if is_short => present,
        None => (top - layout.batch).max(floor),
    };
    Need { wanted, halted, safe }
}

/// Some of the pods that have yet to roll, each as the highest partition that lets it.
#[derive(Default)]
struct Outdated {
    highest: Option<i32>,
    highest_ready: Option<i32>,
    lowest_unready: Option<i32>,
}

impl Outdated {
    fn of(planned: &SubsetPlan, child: &LiveWorkload) -> Option<Self> {
        let (pods, size, floor) = (planned.ordinals()?, child.layout.size, child.layout.partition);
        let [ready, unready] = [true, false].map(|is_ready| {
            move |pod: &PodSummary| {
                pod.native_revision != child.status.update_revision && pod.is_ready() == is_ready
            }
        });
        // Where Kruise chooses the order, a partition is a count, and the unready pods go first.
        let (highest_ready, mut unready): (_, Vec<_>) = if child.layout.is_unordered {
            let ready = pods.count(ready, size);
            (ready - 1, (ready..ready + pods.count(unready, size)).collect())
        } else {
            let highest = pods.highest(ready, size).map_or(-1, |(position, _)| position);
            (
                highest,
                pods.all(unready).into_iter().map(|(position, _)| position).filter(|at| *at < size).collect(),
            )
        };
        unready.retain(|position| *position >= floor);
        let highest_ready = Some(highest_ready).filter(|position| *position >= floor);
        Some(Self {
            highest: highest_ready.max(unready.last().copied()),
            highest_ready,
            lowest_unready: unready.first().copied(),
        })
    }
}

//! Holds `maxUnavailableSubsets` at every pod of a StatefulSet, whoever changed its template.
//!
//! The partition rests above all pods, so a new template restarts none by itself. Trefoil lowers it one step at a
//! time, while few enough other subsets are unavailable.

use super::schedulability::count;
use super::subset::SubsetPlan;
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::config::overrides::ABOVE_ALL_PODS;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary};

/// What a StatefulSet's partition has to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Need {
    /// Be this, which takes no available pod away.
    Set(i32),
    /// Stay, while the pods that it has let go are replaced.
    Wait,
    /// Come down to this, which restarts available pods.
    Step(i32),
}

/// Sets each subset's brake, and says which subset holds it back.
pub fn set_brakes(config: &Config, subsets: &mut [SubsetPlan]) {
    let Some(limit) = config.unavailable_limit().filter(|_| config.kind.is_stateful()) else { return };
    let needs: Vec<_> = subsets.iter().map(need).collect();
    let is_short =
        |planned: &SubsetPlan| sure_pods(planned) < planned.expected_pods() || !planned.is_observed();
    let mut unavailable: Vec<_> = (subsets.iter().zip(&needs))
        .filter(|(planned, need)| planned.is_in_budget() && (**need == Some(Need::Wait) || is_short(planned)))
        .map(|(planned, _)| planned.subset)
        .collect();
    // A held subset counts towards no limit once it is down, so it goes after all others.
    let mut order: Vec<_> = subsets.iter_mut().zip(needs).collect();
    order.sort_by_key(|(planned, _)| planned.subset.hold);
    for (planned, need) in order {
        let present = planned.child.as_ref().map_or(ABOVE_ALL_PODS, |child| child.layout.live_partition());
        let mut others = unavailable.iter().filter(|other| other.name != planned.subset.name);
        let last_straw = others.nth(limit.saturating_sub(1)).filter(|_| matches!(need, Some(Need::Step(_))));
        planned.restraint = last_straw.map(|other| Error::SubsetUnavailable(other.name.clone()));
        planned.brake = need.map(|need| match need {
            Need::Set(partition) => partition,
            Need::Step(partition) if planned.restraint.is_none() => {
                if !unavailable.iter().any(|other| other.name == planned.subset.name) {
                    unavailable.push(planned.subset);
                }
                partition
            }
            Need::Step(_) | Need::Wait => present,
        });
    }
}

/// The pods that are available by both the workload's status and the watch of pods, either of which may lag.
fn sure_pods(planned: &SubsetPlan) -> i32 {
    let ready = planned.pods.count() - count(planned.pods.unready());
    if planned.child.is_some() { planned.available_pods().min(ready) } else { planned.serving_pods() }
}

/// `None` for a workload that a webhook changes on every write, since each step would give it another template.
fn need(planned: &SubsetPlan) -> Option<Need> {
    let Some(child) = planned.child.as_ref().filter(|child| !child.layout.is_on_delete) else {
        return Some(Need::Set(ABOVE_ALL_PODS));
    };
    let present = child.layout.live_partition();
    // A template that was edited by hand is about to be put back, and must reach no pod.
    let is_wanted = child.hashes.pods_are_intact || planned.subset.hold;
    (!child.hashes.is_mutated).then(|| {
        if child.status.is_current && is_wanted && !planned.is_frozen {
            next_partition(planned, child)
        } else {
            Need::Set(present)
        }
    })
}

/// A pod that is deleted below the partition comes back on the old template, so the partition is raised sparingly.
fn next_partition(planned: &SubsetPlan, child: &LiveWorkload) -> Need {
    let (layout, status) = (&child.layout, &child.status);
    let (present, floor) = (layout.live_partition(), layout.partition);
    if !status.is_rolling {
        return Need::Set(ABOVE_ALL_PODS);
    }
    let outdated = outdated_pods(planned, child);
    let Some(top) = outdated.last().map(|(highest, _)| highest + 1) else {
        // The pod cache may not have the pods yet that the workload's status counts.
        let is_unknown = planned.pods.count() < status.replicas && status.ready == status.replicas;
        let can_stay = is_unknown || floor >= layout.size;
        return Need::Set(if can_stay { present } else { floor });
    };
    let is_short = sure_pods(planned) < layout.size.min(planned.expected_pods());
    if let Some(first) = outdated.iter().position(|(_, pod)| !pod.is_ready()) {
        // The new template may be what mends it, but reaches it only with every pod above it, or with any pod
        // where Kruise chooses the order.
        let (lowest, reached) = (outdated[first].0, &outdated[if layout.is_unordered { 0 } else { first }..]);
        let is_free =
            reached.iter().all(|(_, pod)| !pod.is_ready()) || reached.iter().any(|(_, pod)| pod.is_broken());
        if is_free || present <= lowest { Need::Set(present.min(lowest)) } else { Need::Step(lowest) }
    } else if is_short && status.failure.is_some() {
        Need::Set(floor)
    } else if present < top - layout.batch
        && planned.pods.unready().next().is_some()
        && planned.pods.count() >= layout.size
    {
        // The mended pod is starting. The ready ones above it go one by one again.
        Need::Set(top)
    } else if present < top {
        Need::Wait
    } else if is_short {
        Need::Set(present)
    } else {
        Need::Step((top - layout.batch).max(floor))
    }
}

/// The pods that have yet to roll, each with the highest partition that lets it, from the lowest up.
fn outdated_pods<'a>(planned: &'a SubsetPlan, child: &LiveWorkload) -> Vec<(i32, &'a PodSummary)> {
    let mut pods: Vec<_> = planned.ordinals().into_iter().flatten().collect();
    pods.retain(|(position, pod)| {
        *position < child.layout.size && pod.native_revision != child.status.update_revision
    });
    if child.layout.is_unordered {
        pods.sort_by_key(|(_, pod)| !pod.is_ready());
        pods = (0..).zip(pods.into_iter().map(|(_, pod)| pod)).collect();
    }
    pods.retain(|(position, _)| *position >= child.layout.partition);
    pods
}

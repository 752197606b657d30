//! Which subset of a sequence may roll, and what each of the others waits for.

use k8s_openapi::jiff::Timestamp;

use super::Rollout;
use super::canaries::can_prove;
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::plan::subset::{SubsetPlan, WorkloadChange};
use crate::crd::united_deployment::Sequential;

impl Rollout {
    /// One entry per subset.
    pub(super) fn queue(&self, config: &Config, subsets: &[SubsetPlan]) -> Vec<Option<Error>> {
        let Some(settings) = config.sequential() else { return vec![None; subsets.len()] };
        let limit = settings.max_unavailable_subsets.or(config.kind.is_stateful().then_some(1));
        let wait = |(position, planned): (usize, &SubsetPlan)| {
            if planned.must_repair() && planned.has_its_pods() {
                return over_budget(limit?, planned, subsets, &subsets[..position]);
            }
            if !planned.must_roll() || self.is_urgent(planned) {
                return None;
            }
            if planned.allocated() == 0 && planned.kept > 0 && !self.is_returning() {
                return Some(Error::Rebalancing(planned.kept));
            }
            // One with no share goes last, since it proves nothing and may be scaled up at any time.
            let ahead = if planned.allocated() == 0 { subsets } else { &subsets[..position] };
            (self.canary_in_the_way(settings, planned, ahead, subsets))
                .or_else(|| ahead.iter().find_map(|earlier| self.obstacle(settings, earlier)))
                .or_else(|| over_budget(limit?, planned, subsets, subsets))
        };
        let mut waits: Vec<_> = subsets.iter().enumerate().map(wait).collect();
        // Rolling a subset that is down anyway costs no availability, and may be what mends it.
        let is_held_up = waits.iter().any(|wait| matches!(wait, Some(Error::SubsetUnavailable(_))));
        let is_unproven =
            self.record.canaries.values().any(|canary| canary.since.is_some() || canary.is_stuck);
        let down = subsets
            .iter()
            .position(|planned| planned.must_roll() && planned.is_down() && planned.allocated() > 0);
        if let Some(down) = down.filter(|_| is_held_up && !is_unproven) {
            waits[down] = None;
        }
        waits
    }

    fn is_urgent(&self, planned: &SubsetPlan) -> bool {
        if self.is_returning() {
            planned.is_stuck() || planned.is_down()
        } else {
            self.record.canaries.get(&planned.subset.name).is_some_and(|canary| canary.is_stuck)
        }
    }

    /// A canary that was ready, or is now, holds up every subset. Any other holds up only those after it.
    fn canary_in_the_way(
        &self,
        settings: &Sequential,
        waiting: &SubsetPlan,
        ahead: &[SubsetPlan],
        subsets: &[SubsetPlan],
    ) -> Option<Error> {
        self.record.canaries.iter().filter(|(name, _)| **name != waiting.subset.name).find_map(
            |(name, canary)| {
                let subset = name.clone();
                let planned = subsets.iter().find(|planned| planned.subset.name == *name);
                let has_begun =
                    canary.since.is_some() || planned.is_none_or(|it| canary.is_stuck && it.must_roll());
                if let Some(end) = canary.soak_end(settings) {
                    Some(Error::Soaking {
                        subset,
                        until: Timestamp::from_second(end).unwrap_or(Timestamp::MAX),
                    })
                } else if !has_begun
                    || !canary.was_ready && ahead.iter().all(|earlier| earlier.subset.name != *name)
                {
                    None
                } else if planned.is_some_and(|planned| !planned.subset.hold && can_prove(planned)) {
                    Some(Error::WaitingForTurn(subset))
                } else {
                    Some(Error::Unproven { subset, revision: self.target.clone() })
                }
            },
        )
    }

    /// What an earlier subset puts in the way of the later ones.
    fn obstacle(&self, settings: &Sequential, earlier: &SubsetPlan) -> Option<Error> {
        let (name, record) = (&earlier.subset.name, &self.record);
        let is_refused =
            matches!(&earlier.change, WorkloadChange::Blocked(error) if error.problem().is_stalled());
        let is_skipped =
            earlier.subset.hold || is_refused || earlier.allocated() == 0 || record.excused.contains(name);
        if !(is_skipped || earlier.pods_are_current && earlier.has_its_pods()) {
            return Some(Error::WaitingForTurn(name.clone()));
        }
        let is_gated = settings.pause_after.contains(name)
            && record.changed.contains(name)
            && !record.opened.contains(name);
        is_gated.then(|| Error::WaitingForPromotion { subset: name.clone(), revision: self.target.clone() })
    }
}

/// Says which subset is unready, if rolling `planned` would make too many so. Repairs among `sooner` come before it.
fn over_budget(
    limit: u32,
    planned: &SubsetPlan,
    subsets: &[SubsetPlan],
    sooner: &[SubsetPlan],
) -> Option<Error> {
    if planned.is_down() || planned.size() == 0 {
        return None;
    }
    let counts = |other: &&SubsetPlan| {
        other.subset.name != planned.subset.name
            && !other.subset.hold
            && other.allocated() > 0
            && (!other.is_steady() || other.must_repair() && sooner.iter().any(|it| std::ptr::eq(it, *other)))
    };
    let last_straw = subsets.iter().filter(counts).nth(usize::try_from(limit).ok()?.saturating_sub(1))?;
    Some(Error::SubsetUnavailable(last_straw.subset.name.clone()))
}

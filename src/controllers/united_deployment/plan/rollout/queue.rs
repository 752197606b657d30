//! Which subset of a sequence may roll, and what each of the others waits for.

use k8s_openapi::jiff::Timestamp;

use super::Rollout;
use super::reading::{Timing, can_prove};
use super::trial::Stage;
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::plan::subset::{SubsetPlan, WorkloadChange};

impl Rollout {
    /// One entry per subset.
    pub(super) fn queue(
        &self,
        config: &Config,
        subsets: &[SubsetPlan],
        timing: Timing,
    ) -> Vec<Option<Error>> {
        if config.sequential().is_none() {
            return vec![None; subsets.len()];
        }
        let mut waits = Vec::with_capacity(subsets.len());
        for (position, planned) in subsets.iter().enumerate() {
            let is_repair = planned.must_repair() && planned.has_its_pods();
            let is_turn_needed = planned.must_roll() && !self.is_urgent(planned);
            let turn = (is_turn_needed && !self.is_returning())
                .then(|| self.turn(config, position, subsets, timing));
            let budget = || over_budget(config.unavailable_limit()?, planned, subsets, &waits);
            let wait = turn.flatten().or_else(|| (is_repair || is_turn_needed).then(budget)?);
            waits.push(wait);
        }
        if let Some(position) = self.down_subset_to_mend(config, subsets, &waits) {
            waits[position] = None;
        }
        waits
    }

    /// Where the limit has stopped the rollout, rolling a subset that is down anyway may be what mends it. Only a
    /// subset whose pods cannot run on their present template passes a gate or an unfinished trial for that.
    fn down_subset_to_mend(
        &self,
        config: &Config,
        subsets: &[SubsetPlan],
        waits: &[Option<Error>],
    ) -> Option<usize> {
        let is_restrained =
            |name: &String| subsets.iter().any(|it| it.subset.name == *name && it.restraint.is_some());
        let mut open = self.record.progress.trials.iter().filter(|(_, trial)| trial.is_open());
        let is_stopped = if self.has_open_trial() {
            open.all(|(name, _)| is_restrained(name))
        } else {
            waits.iter().any(|wait| matches!(wait, Some(Error::SubsetUnavailable(_))))
        };
        let mut is_guarded = self.has_open_trial();
        subsets.iter().filter(|_| is_stopped).position(|planned| {
            let may_go = !is_guarded || planned.pods.unready().any(|pod| pod.is_broken());
            is_guarded |= self.is_gate_closed(config, &planned.subset.name);
            may_go && planned.must_roll() && planned.is_down() && planned.allocated() > 0
        })
    }

    pub(super) fn is_gate_closed(&self, config: &Config, subset: &String) -> bool {
        let progress = &self.record.progress;
        config.sequential().is_some_and(|settings| settings.pause_after.contains(subset))
            && progress.changed.contains(subset)
            && !progress.opened.contains(subset)
            && !progress.is_hurried
    }

    fn is_urgent(&self, planned: &SubsetPlan) -> bool {
        if self.is_returning() {
            planned.is_stuck() || planned.is_down()
        } else {
            self.record.progress.trials.get(&planned.subset.name).is_some_and(|it| it.stage == Stage::Stuck)
        }
    }

    /// What comes before the turn of the subset at `position`.
    fn turn(
        &self,
        config: &Config,
        position: usize,
        subsets: &[SubsetPlan],
        timing: Timing,
    ) -> Option<Error> {
        let planned = &subsets[position];
        if planned.allocated() == 0 && planned.kept > 0 {
            return Some(Error::Rebalancing(planned.kept));
        }
        // One with no share goes last, since it proves nothing and may be scaled up at any time.
        let ahead = if planned.allocated() == 0 { subsets } else { &subsets[..position] };
        (self.trial_in_the_way(planned, subsets, timing))
            .or_else(|| ahead.iter().find_map(|earlier| self.obstacle(config, earlier)))
            .or_else(|| self.missing_proof().filter(|_| planned.allocated() == 0))
    }

    /// An empty subset may be where a skipped subset's pods go next, so it keeps a template that is known to work.
    fn missing_proof(&self) -> Option<Error> {
        let trials = &self.record.progress.trials;
        let (skipped, _) = trials.iter().find(|(_, trial)| trial.stage == Stage::Skipped)?;
        trials
            .values()
            .all(|trial| trial.stage == Stage::Skipped)
            .then(|| Error::WaitingForTurn(skipped.clone()))
    }

    /// An open trial holds up every other subset, wherever it is in the list.
    fn trial_in_the_way(
        &self,
        waiting: &SubsetPlan,
        subsets: &[SubsetPlan],
        timing: Timing,
    ) -> Option<Error> {
        let open = self
            .record
            .progress
            .trials
            .iter()
            .filter(|(name, it)| it.is_open() && **name != waiting.subset.name);
        let (name, trial) = open.min_by_key(|(_, trial)| trial.soak_end(timing))?;
        let is_active = subsets.iter().any(|it| it.subset.name == *name && !it.subset.hold && can_prove(it));
        let subset = name.clone();
        Some(match trial.soak_end(timing) {
            Some(end) => {
                Error::Soaking { subset, until: Timestamp::from_second(end).unwrap_or(Timestamp::MAX) }
            }
            None if is_active => Error::WaitingForTurn(subset),
            None => Error::Unproven { subset, revision: self.target.clone() },
        })
    }

    /// What an earlier subset puts in the way of the later ones.
    fn obstacle(&self, config: &Config, earlier: &SubsetPlan) -> Option<Error> {
        let name = &earlier.subset.name;
        let is_refused =
            matches!(&earlier.change, WorkloadChange::Blocked(error) if error.problem().is_stalled());
        let is_passed_over = earlier.subset.hold || is_refused || earlier.allocated() == 0;
        if !is_passed_over && (!earlier.pods_are_current || earlier.must_roll()) {
            return Some(Error::WaitingForTurn(name.clone()));
        }
        let revision = self.target.clone();
        self.is_gate_closed(config, name)
            .then(|| Error::WaitingForPromotion { subset: name.clone(), revision })
    }
}

/// Says which subset is unready, if rolling `planned` would make too many so. `waits` are those of the subsets before.
fn over_budget(
    limit: usize,
    planned: &SubsetPlan,
    subsets: &[SubsetPlan],
    waits: &[Option<Error>],
) -> Option<Error> {
    if planned.is_down() || planned.size() == 0 {
        return None;
    }
    let counts = |(position, other): &(usize, &SubsetPlan)| {
        let starts = (other.must_roll() || other.must_repair()) && waits.get(*position) == Some(&None);
        other.subset.name != planned.subset.name && other.is_in_budget() && (starts || !other.is_steady())
    };
    let (_, last_straw) = subsets.iter().enumerate().filter(counts).nth(limit.saturating_sub(1))?;
    Some(Error::SubsetUnavailable(last_straw.subset.name.clone()))
}

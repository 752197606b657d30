//! Follows each subset from its turn until it has proved the revision.

use std::time::Duration;

use super::Rollout;
use super::record::Canary;
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::plan::subset::{SubsetPlan, WorkloadChange};
use crate::crd::united_deployment::Sequential;

const DEFAULT_DEADLINE: Duration = Duration::from_mins(10);

impl Rollout {
    pub(super) fn judge_canaries(
        &mut self,
        config: &Config,
        settings: &Sequential,
        subsets: &mut [SubsetPlan],
    ) {
        if self.record.revision != self.target {
            self.begin(config, subsets);
        }
        let changed = subsets.iter().filter(|it| it.change == WorkloadChange::Roll || it.exposes_pods());
        self.record.changed.extend(changed.map(|planned| planned.subset.name.clone()));
        let default = || DEFAULT_DEADLINE.max(config.stated_patience()).as_secs().cast_signed();
        let (deadline, now) = (settings.progress_deadline_seconds.map_or_else(default, i64::from), self.now);
        self.record.canaries.retain(|name, canary| {
            let Some(planned) = subsets.iter_mut().find(|planned| planned.subset.name == *name) else {
                return canary.was_ready;
            };
            let is_active = !planned.subset.hold && can_prove(planned);
            canary.follow(planned, is_active, now);
            let end = match (canary.since, canary.soak_end(settings)) {
                (None, _) => return is_active && planned.change != WorkloadChange::Nothing,
                (_, Some(end)) if end <= now => return false,
                (_, Some(end)) => end,
                _ if !is_active => return canary.was_ready,
                _ if canary.is_stuck => return true,
                (Some(since), None) => since + deadline + 1,
            };
            planned.is_overdue = end <= now;
            self.next_change = self.next_change.into_iter().chain((end > now).then_some(end)).min();
            true
        });
    }

    /// Whether a subset that was ready took the pod template, and was then put where it cannot prove it.
    pub(super) fn has_unproven_canary(&self, config: &Config, subsets: &[SubsetPlan]) -> bool {
        let is_proving = |name: &String| {
            subsets.iter().any(|it| it.subset.name == *name && can_prove(it) && it.has_its_pods())
        };
        let mut canaries = self.record.canaries.iter();
        self.record.template == config.pod_template_hash
            && canaries.any(|(name, it)| it.was_ready && it.since.is_some() && !is_proving(name))
    }

    pub(super) fn give_turn(&mut self, planned: &SubsetPlan) {
        if can_prove(planned) {
            let canary = self.record.canaries.entry(planned.subset.name.clone()).or_default();
            canary.was_ready = if canary.is_stuck { canary.was_ready } else { !planned.is_down() };
        }
    }

    /// Starts on another revision. What a subset still owes for the same pod template, it owes for this one too.
    fn begin(&mut self, config: &Config, subsets: &[SubsetPlan]) {
        let record = &mut self.record;
        let is_same_template = record.template == config.pod_template_hash;
        record.canaries.retain(|name, canary| {
            match subsets.iter().find(|planned| planned.subset.name == *name) {
                Some(planned) if planned.must_roll() && can_prove(planned) => {
                    canary.is_stuck |= canary.since.is_some();
                    canary.since = canary.since.filter(|_| is_same_template);
                    canary.ready_since = None;
                    canary.is_stuck
                        && !planned.has_its_pods()
                        && (is_same_template || !planned.is_advancing())
                }
                _ => is_same_template,
            }
        });
        if !is_same_template || record.canaries.is_empty() {
            for planned in subsets.iter().filter(|planned| planned.is_stuck()) {
                // It has the revision already where the record was lost, or the strategy was changed midway.
                let has_taken = planned.pods_are_current
                    && planned.child.as_ref().is_some_and(|it| *it.revision == *self.target);
                if has_taken || planned.must_roll() && !planned.is_advancing() {
                    let canary = Canary { was_ready: has_taken, is_stuck: true, ..Canary::default() };
                    record.canaries.entry(planned.subset.name.clone()).or_insert(canary);
                }
            }
        }
        if !is_same_template {
            record.changed.clear();
        }
        record.opened.clear();
        record.excused.clear();
        (record.revision, record.template) = (self.target.clone(), config.pod_template_hash.clone());
    }
}

impl Canary {
    /// `now` is rounded down, so a soak lasts a second longer.
    pub(super) fn soak_end(&self, settings: &Sequential) -> Option<i64> {
        let soak = i64::from(settings.soak_seconds.unwrap_or(0));
        Some(self.ready_since? + soak + soak.min(1))
    }

    fn follow(&mut self, planned: &SubsetPlan, is_active: bool, now: i64) {
        if is_active && self.is_idle {
            (self.since, self.best) = (self.since.and(Some(now)), 0);
        }
        if planned.must_roll() && self.since.is_some() {
            (self.is_stuck, self.ready_since) = (true, None);
        }
        if planned.pods_are_current && (self.is_stuck || self.since.is_none()) {
            *self = Self { was_ready: self.was_ready, since: Some(now), ..Self::default() };
        }
        self.is_idle = !is_active;
        if can_prove(planned) && planned.pods_are_current && planned.has_its_pods() {
            // The pods tell of an unreadiness that Trefoil missed.
            let latest = planned.pods.iter().filter_map(|pod| pod.ready_since).max().unwrap_or(0);
            self.ready_since = Some(self.ready_since.unwrap_or(now).max(latest.min(now)));
            self.best = self.best.max(planned.updated_pods().1);
        } else if let Some(since) = &mut self.since {
            *since += self.ready_since.take().map_or(0, |ready_since| now - ready_since);
            if planned.updated_pods().1 > self.best {
                (self.best, *since) = (planned.updated_pods().1, now);
            }
        }
    }
}

/// Whether any pod of the subset is to run the revision.
pub(super) fn can_prove(planned: &SubsetPlan) -> bool {
    planned.allocated() > 0 && planned.expected_updated() > 0
}

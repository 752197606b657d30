//! How a revision gets from the spec to the subsets, and back to the stable one.
//!
//! In a sequence, a subset that takes a revision is a canary until it has proved it. The record of that is stored
//! before the subset is written, so nothing that happens to the subset or to Trefoil lets a failed revision go on.

mod canaries;
mod queue;
mod record;

use serde_json::json;

use self::record::Record;
use super::subset::{SubsetPlan, WorkloadChange};
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::LiveWorkload;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::crd::keys::{ABORT_ANNOTATION, PROMOTE_ANNOTATION, ROLLOUT_ANNOTATION};
use crate::crd::united_deployment::OnFailure;
use crate::k8s::Object;
use crate::runtime::Event;

pub struct Rollout {
    /// The revision of the spec.
    pub target: String,
    record: Record,
    course: Course,
    /// Whether an abort names the target, which is the stable revision already.
    pub is_abort_late: bool,
    promotion: Promotion,
    /// Whether a canary has missed its deadline under `onFailure: Abort`.
    pub gives_up: bool,
    /// Seconds since the epoch, like `next_change`.
    now: i64,
    /// When a soak or a deadline ends.
    pub next_change: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Course {
    Forward,
    Aborted,
    /// Aborted, with no stable revision to return to.
    Stranded,
}

enum Promotion {
    None,
    Asked,
    Spent(Event),
}

impl Rollout {
    /// `stable` is the best guess for an object that has no record.
    pub fn new(owner: &Object, target: &str, stable: &str, now: i64) -> Self {
        let mut record = Record::of(owner).unwrap_or_else(|| Record::at_rest(stable));
        if let Some(proved) = record.runner_up.take_if(|it| it != target).filter(|_| record.stable != target)
        {
            record.stable = proved;
        }
        let names_target = |key| owner.annotation(key).map(str::trim) == Some(target);
        Self {
            target: target.to_owned(),
            course: if names_target(ABORT_ANNOTATION) && record.stable != target {
                Course::Aborted
            } else {
                Course::Forward
            },
            is_abort_late: names_target(ABORT_ANNOTATION) && record.stable == target,
            promotion: if names_target(PROMOTE_ANNOTATION) { Promotion::Asked } else { Promotion::None },
            record,
            gives_up: false,
            now,
            next_change: None,
        }
    }

    pub fn stable(&self) -> &str {
        &self.record.stable
    }

    /// The revision that the subsets are brought to.
    pub fn running(&self) -> &str {
        if self.course == Course::Aborted { self.stable() } else { &self.target }
    }

    pub fn is_aborted(&self) -> bool {
        self.course != Course::Forward
    }

    /// For an abort whose stable revision cannot be run: every subset stays as it is.
    pub fn strand(&mut self) {
        self.course = Course::Stranded;
    }

    pub fn abort_notice(&self) -> Option<Error> {
        let (revision, stable) = (self.target.clone(), self.record.stable.clone());
        match self.course {
            Course::Forward => None,
            Course::Aborted => Some(Error::Aborted { revision, stable }),
            Course::Stranded => Some(Error::NoStableRevision { revision, stable }),
        }
    }

    /// Whether the target is unproven or held back, so that a workload which must be created gets the stable revision.
    pub fn withholds_target(&self, config: &Config, subsets: &[SubsetPlan]) -> bool {
        let is_underway = !self.record.canaries.is_empty() || subsets.iter().any(|it| it.wait.is_some());
        !self.is_returning() && (config.spec.update_strategy.paused || is_underway)
    }

    pub fn mark_canaries(&self, states: &mut [SubsetState]) {
        for state in states {
            state.is_canary = self.record.canaries.contains_key(&state.subset.name);
        }
    }

    /// Whether the record must be stored before a subset may roll.
    pub fn depends_on_record(&self) -> bool {
        !self.record.canaries.is_empty()
    }

    /// The annotations that the UnitedDeployment should have, with `None` for those that should go.
    pub fn annotations(&self) -> Vec<(&'static str, Option<String>)> {
        let record = (self.record.stable != self.target).then(|| json!(self.record).to_string());
        let promotion = matches!(self.promotion, Promotion::Spent(_)).then_some((PROMOTE_ANNOTATION, None));
        let abort = self.gives_up.then(|| (ABORT_ANNOTATION, Some(self.target.clone())));
        [(ROLLOUT_ANNOTATION, record)].into_iter().chain(promotion).chain(abort).collect()
    }

    /// What storing the annotations brings about.
    pub fn take_event(&mut self) -> Option<Event> {
        match std::mem::replace(&mut self.promotion, Promotion::None) {
            Promotion::Spent(event) => Some(event),
            _ => None,
        }
    }

    /// Judges the subsets as they are now, and says of each what it waits for.
    pub fn advance(&mut self, config: &Config, subsets: &mut [SubsetPlan]) {
        if !self.is_aborted() && !self.has_unproven_canary(config, subsets) {
            self.note_proof(subsets);
        }
        self.next_change = None;
        for planned in &mut *subsets {
            planned.is_overdue = false;
        }
        let proving = config.sequential().filter(|_| !self.is_returning());
        if let Some(settings) = proving {
            self.judge_canaries(config, settings, subsets);
            self.gives_up = settings.on_failure == OnFailure::Abort && subsets.iter().any(|it| it.is_overdue);
        } else {
            let runner_up = self.record.runner_up.take().filter(|it| it != self.stable());
            self.record = Record { runner_up, ..Record::at_rest(self.stable()) };
        }
        if matches!(self.promotion, Promotion::Asked) {
            self.promotion = Promotion::Spent(self.promote(self.queue(config, subsets)));
        }
        let is_paused = match self.course {
            Course::Forward => config.spec.update_strategy.paused,
            Course::Aborted => false,
            Course::Stranded => true,
        };
        for (wait, planned) in self.queue(config, subsets).into_iter().zip(subsets) {
            planned.wait =
                if is_paused && self.is_news_to(planned) { Some(Error::RolloutPaused) } else { wait };
            if proving.is_some() && planned.must_roll() && planned.wait.is_none() {
                self.give_turn(planned);
            }
        }
    }

    fn note_proof(&mut self, subsets: &[SubsetPlan]) {
        let is_done =
            |it: &SubsetPlan| it.change == WorkloadChange::Nothing && it.has_its_pods() && it.has_rolled();
        let is_held_back = |it: &SubsetPlan| it.subset.hold && it.change.needs_rendering();
        if subsets.iter().all(is_done) {
            self.record.stable.clone_from(&self.target);
        } else if subsets.iter().all(|it| is_done(it) || is_held_back(it))
            && subsets.iter().any(|it| is_done(it) && it.share > 0)
        {
            self.record.runner_up = Some(self.target.clone());
        }
    }

    /// The way back to the stable revision has no canaries, soak or gates.
    fn is_returning(&self) -> bool {
        self.is_aborted() || self.record.stable == self.target
    }

    /// Whether a subset's change is more than a repair.
    fn is_news_to(&self, planned: &SubsetPlan) -> bool {
        let is_outdated = |child: &LiveWorkload| {
            *child.revision != *self.target && child.hashes.inputs.as_deref() != Some(&planned.inputs)
        };
        planned.must_roll()
            || planned.change.needs_rendering()
                && !planned.subset.hold
                && planned.child.as_ref().is_some_and(is_outdated)
    }

    /// Passes the one gate or failure at which the rollout stands.
    fn promote(&mut self, waits: Vec<Option<Error>>) -> Event {
        let wait = waits.into_iter().flatten().find(|wait| !matches!(wait, Error::Rebalancing(_)));
        // Nothing waits for the last subset, yet it keeps the revision from being the stable one.
        let last = || self.record.canaries.keys().next().cloned().map(Error::WaitingForTurn);
        let passed = match wait.or_else(last) {
            Some(Error::WaitingForPromotion { subset, .. }) => {
                self.record.opened.insert(subset.clone());
                format!("the gate after subset {subset}")
            }
            Some(
                Error::WaitingForTurn(subset)
                | Error::Soaking { subset, .. }
                | Error::Unproven { subset, .. },
            ) if self.record.canaries.get(&subset).is_some_and(|it| it.since.is_some()) => {
                self.record.canaries.remove(&subset);
                self.record.excused.insert(subset.clone());
                format!("subset {subset}, which has not proved it")
            }
            _ => {
                return Event::warning(
                    "NothingToPromote",
                    format!("revision {} stands at no gate or failure", self.target),
                );
            }
        };
        Event::normal("Promoted", format!("revision {} goes past {passed}", self.target))
    }
}

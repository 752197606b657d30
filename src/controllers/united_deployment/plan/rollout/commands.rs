//! The annotations by which a person aborts, retries and promotes.
//!
//! Each is carried out once, in the record. A later reconcile removes a promotion or a retry, so that status has the
//! effect by the time the annotation has gone. An abort's annotation stays until a retry.

use super::Rollout;
use super::abort::Abort;
use super::reading::Timing;
use super::trial::{Stage, Trial};
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::plan::history::Revisions;
use crate::crd::keys::{ABORT_ANNOTATION, PROMOTE_ANNOTATION, RETRY_ANNOTATION};
use crate::k8s::Object;
use crate::runtime::Event;

/// How many aborts are remembered.
const ABORTS_KEPT: usize = 16;

/// A promotion, which is written `<revision>[,force][,full]`.
#[derive(Debug, Clone, Copy)]
pub struct Promotion {
    /// Whether it may pass a subset that has not proved the revision.
    is_forced: bool,
    /// Whether it passes all soaks and gates that remain.
    is_full: bool,
}

impl Rollout {
    /// Carries out the commands that are new, apart from a promotion, which must wait for the subsets to be judged.
    pub(super) fn obey(&mut self, owner: &Object, history: &Revisions) {
        let present = |key: &str| owner.annotation(key).map(str::trim);
        self.record.obeyed.retain(|key, value| present(key) == Some(value));
        self.spent.extend(self.record.obeyed.keys().cloned());
        let obeyed = self.record.obeyed.clone();
        let new = |key: &str| present(key).filter(|_| !obeyed.contains_key(key));

        let mut abort = new(ABORT_ANNOTATION);
        if let Some(revision) = new(RETRY_ANNOTATION) {
            self.mark_obeyed(RETRY_ANNOTATION, revision);
            if self.retry(revision)
                && let Some(revision) = abort.take()
            {
                self.mark_obeyed(ABORT_ANNOTATION, revision);
            }
        }
        // The spec may have moved on while Trefoil was away, to a revision that has the same template.
        if let Some(revision) = abort.filter(|it| *it == self.target || *it == self.record.revision) {
            self.is_abort_late = revision == self.target && revision == self.record.stable;
            self.abort(revision, history);
        }
        if let Some(text) = new(PROMOTE_ANNOTATION) {
            self.mark_obeyed(PROMOTE_ANNOTATION, text);
            self.promotion = self.read_promotion(text);
        }
    }

    /// Notes that the spent annotations are gone, so that the same command can be given again.
    pub fn confirm_removed(&mut self) {
        self.record.obeyed.retain(|key, _| !self.spent.contains(key));
    }

    fn mark_obeyed(&mut self, key: &str, value: &str) {
        self.record.obeyed.insert(key.to_owned(), value.to_owned());
    }

    pub(super) fn abort(&mut self, revision: &str, history: &Revisions) {
        let Some(fingerprint) = history.fingerprint(revision).filter(|_| revision != self.record.stable)
        else {
            return;
        };
        self.unreadable = None;
        if !self.record.aborts.iter().any(|abort| abort.covers(revision, fingerprint)) {
            let stable = history.fingerprint(&self.record.stable);
            self.remember(Abort::new(revision, fingerprint, stable.map(AsRef::as_ref)));
        }
    }

    /// Aborts the target for a missed deadline. The next reconcile brings the stable revision back.
    pub(super) fn give_up(&mut self, subset: &str) {
        if !self.is_aborting() {
            let mut abort = Abort::new(&self.target, &self.fingerprint, self.stable_fingerprint.as_deref());
            abort.failed_in = Some(subset.to_owned());
            self.remember(abort);
        }
    }

    fn remember(&mut self, abort: Abort) {
        let aborts = &mut self.record.aborts;
        self.record.progress.is_proved = false;
        aborts.push(abort);
        aborts.drain(..aborts.len().saturating_sub(ABORTS_KEPT));
    }

    /// Returns whether that ended an abort.
    fn retry(&mut self, revision: &str) -> bool {
        let is_named =
            revision == self.target || self.standing_abort().is_some_and(|it| it.revision == revision);
        let was_aborted = is_named && self.is_aborting();
        if was_aborted || is_named && self.unreadable.is_some() {
            self.forget_aborts();
            self.unreadable = None;
            self.events.push(Event::normal("Retried", format!("revision {} is tried again", self.target)));
        } else {
            let note = format!("{RETRY_ANNOTATION} does not name an aborted revision that the spec asks for");
            self.events.push(Event::warning("NothingToRetry", note));
        }
        was_aborted
    }

    /// Drops the aborts that hold for the target.
    pub(super) fn forget_aborts(&mut self) {
        self.record.aborts.retain(|abort| !abort.covers(&self.target, &self.fingerprint));
    }

    fn read_promotion(&mut self, text: &str) -> Option<Promotion> {
        let mut words = text.split(',').map(str::trim);
        let is_named = words.next() == Some(&self.target);
        let options: Vec<_> = words.collect();
        if is_named && options.iter().all(|word| ["force", "full"].contains(word)) {
            return Some(Promotion {
                is_forced: options.contains(&"force"),
                is_full: options.contains(&"full"),
            });
        }
        let note = format!("{PROMOTE_ANNOTATION} must be {}, which ,force or ,full may follow", self.target);
        self.events.push(Event::warning("NothingToPromote", note));
        None
    }

    /// Passes what the rollout stands at. `waits` are the subsets' own, in order.
    pub(super) fn promote(&mut self, promotion: Promotion, waits: Vec<Option<Error>>, timing: Timing) {
        let passed = (!self.is_returning()).then(|| self.pass(promotion, waits, timing)).flatten();
        self.record.promotions += u32::from(passed.is_some());
        let target = &self.target;
        self.events.push(match passed {
            Some(passed) => Event::normal("Promoted", format!("revision {target} goes past {passed}")),
            None => Event::warning(
                "NothingToPromote",
                format!("revision {target} stands at no gate or soak; only force passes a subset that is not ready"),
            ),
        });
    }

    fn pass(&mut self, promotion: Promotion, waits: Vec<Option<Error>>, timing: Timing) -> Option<String> {
        let progress = &mut self.record.progress;
        let is_soaking = |trial: &Trial| trial.soak_end(timing).is_some();
        let doubtful = progress.trials.iter_mut().find(|(_, it)| it.is_open() && !is_soaking(it));
        let waived = match doubtful {
            Some((name, trial)) if promotion.is_forced && trial.stage != Stage::Stuck => {
                trial.waive();
                Some(format!("subset {name}, which has not proved it"))
            }
            Some(_) if !promotion.is_full => return None,
            _ => None,
        };
        if promotion.is_full {
            progress.is_hurried = true;
            let rest = "all remaining soaks and gates".to_owned();
            return Some(waived.into_iter().chain([rest]).collect::<Vec<_>>().join(", and "));
        }
        if waived.is_some() {
            return waived;
        }
        if let Some((name, trial)) = progress.trials.iter_mut().find(|(_, it)| is_soaking(it)) {
            trial.pass();
            return Some(format!("the soak of subset {name}"));
        }
        let wait = waits.into_iter().flatten().find(|wait| !matches!(wait, Error::Rebalancing(_)))?;
        let Error::WaitingForPromotion { subset, .. } = wait else { return None };
        progress.opened.insert(subset.clone());
        Some(format!("the gate after subset {subset}"))
    }
}

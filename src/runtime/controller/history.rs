//! What the loop remembers of an object between reconciles. Losing it costs at most a repeated warning.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::Event;
use crate::runtime::Problem;
use crate::runtime::child::drift::Repairs;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_mins(1);
/// An outdated view that lasts this many reconciles is a real failure.
const STALE_PASSES: u32 = 4;
/// A restore or a person may overwrite status once or twice; only a controller goes on.
const RIVAL_WRITES: u32 = 5;
/// How long another writer must be quiet before it is forgotten.
pub const RIVAL_MEMORY: Duration = Duration::from_mins(5);

#[derive(Debug, Default)]
pub struct Memory {
    pub repairs: Repairs,
    failures: u32,
    logged_failure: Option<u64>,
    warnings: Vec<u64>,
    /// The status as this process last wrote or saw it.
    status: Option<u64>,
    /// Status writes that may have been stored although they failed, and have not been seen since.
    unconfirmed_writes: u32,
    rival_writes: u32,
    rival_wrote: Option<Instant>,
}

impl Memory {
    /// Counts a failed reconcile and returns the pause before the next.
    pub fn back_off(&mut self) -> Duration {
        self.failures += 1;
        FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures - 1)).min(SLOWEST_RETRY)
    }

    pub fn succeed(&mut self) {
        (self.failures, self.logged_failure) = (0, None);
    }

    /// Whether the failure is one that the next reconcile will very likely not have.
    pub fn is_routine(&self, failure: &Problem) -> bool {
        failure.is_stale() && !self.keeps_failing()
    }

    pub fn keeps_failing(&self) -> bool {
        self.failures >= STALE_PASSES
    }

    /// True once for each run of the same failure.
    pub fn is_news(&mut self, failure: &Problem) -> bool {
        let seen = Some(fingerprint(&failure.message));
        std::mem::replace(&mut self.logged_failure, seen) != seen
    }

    /// Drops the warnings that the reconcile before gave too.
    pub fn without_repeats(&mut self, mut events: Vec<Event>) -> Vec<Event> {
        let warnings = events.iter().filter(|event| event.is_warning).map(fingerprint).collect();
        let repeated = std::mem::replace(&mut self.warnings, warnings);
        events.retain(|event| !repeated.contains(&fingerprint(event)));
        events
    }

    pub fn wrote_status(&mut self, status: Option<&str>) {
        // The write was guarded, so no earlier one can still turn up.
        (self.status, self.unconfirmed_writes) = (Some(fingerprint(&status)), 0);
    }

    /// Looks at the stored status, and says whether another controller keeps writing it.
    pub fn has_rival(&mut self, status: Option<&str>, now: Instant) -> bool {
        if self.rival_wrote.is_some_and(|wrote| now.duration_since(wrote) >= RIVAL_MEMORY) {
            (self.rival_writes, self.rival_wrote) = (0, None);
        }
        let seen = fingerprint(&status);
        if self.status.replace(seen).is_some_and(|known| known != seen) {
            if self.unconfirmed_writes > 0 {
                self.unconfirmed_writes -= 1;
            } else {
                (self.rival_writes, self.rival_wrote) = (self.rival_writes + 1, Some(now));
            }
        }
        self.rival_writes >= RIVAL_WRITES
    }

    /// After a write with no answer, one change of status may be ours, however late the watch shows it.
    pub fn may_have_written_status(&mut self) {
        self.unconfirmed_writes = self.unconfirmed_writes.saturating_add(1);
    }

    /// For when the object may have been replaced unseen.
    pub fn lose_track_of_status(&mut self) {
        self.status = None;
    }
}

fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_to_a_limit_and_success_resets_them() {
        let mut history = Memory::default();
        let pauses: Vec<_> = (0..100).map(|_| history.back_off().as_millis()).collect();
        assert_eq!((&pauses[..3], pauses[99]), (&[100, 200, 400][..], 60_000));
        history.succeed();
        assert_eq!(history.back_off(), FIRST_RETRY);
    }

    #[test]
    fn a_warning_is_given_once_while_it_lasts_and_an_action_every_time() {
        let mut history = Memory::default();
        let events = || vec![Event::warning("Odd", "a"), Event::normal("Scaled", "b")];
        let counts =
            [events(), events(), vec![], events()].map(|events| history.without_repeats(events).len());
        assert_eq!(counts, [2, 1, 0, 2]);
    }

    #[test]
    fn our_own_writes_make_no_rival_when_their_replies_are_lost_and_the_watch_lags() {
        let (mut history, now) = (Memory::default(), Instant::now());
        for round in 0..20 {
            let status = round.to_string();
            assert!(!history.has_rival(Some(&status), now));
            history.may_have_written_status();
            assert!(!history.has_rival(Some(&status), now));
        }
    }

    #[test]
    fn a_rival_is_one_that_keeps_overwriting_status_and_is_forgotten_once_quiet() {
        let (mut history, now) = (Memory::default(), Instant::now());
        let mut round = || {
            history.wrote_status(Some("ours"));
            history.has_rival(Some("theirs"), now)
        };
        assert_eq!([(); 5].map(|()| round()), [false, false, false, false, true]);
        assert!(history.has_rival(Some("theirs"), now + RIVAL_MEMORY / 2));
        assert!(!history.has_rival(Some("theirs"), now + RIVAL_MEMORY));
    }
}

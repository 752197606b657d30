//! Turns `Reconciling` into `Stalled` at its deadline.
//!
//! The clock is the condition's own `lastTransitionTime`, so a restart of Trefoil loses no time.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::status::Stamp;
use crate::crd::{Condition, RECONCILING, STALLED};
use crate::runtime::progress::{Deadline, Progress, STANDSTILL};

/// The condition that reports `progress`, and the time that is left until it would change by itself.
///
/// `is_stored` says whether the status would be the same as before if it had a given condition.
pub fn judge(
    progress: Progress,
    stamp: &Stamp,
    is_stored: impl Fn(Option<Condition>) -> bool,
) -> (Option<Condition>, Option<Duration>) {
    let (reason, message, deadline) = match progress {
        Progress::Settled => return (None, None),
        Progress::Stalled { reason, message } => {
            return (Some(Condition::new(STALLED, true, &reason, message)), None);
        }
        Progress::Reconciling { reason, message, deadline } => (reason, message, deadline),
    };
    let reconciling = Condition::new(RECONCILING, true, &reason, &message);
    let (limit, needs_standstill) = match deadline {
        Deadline::Never => return ((!stamp.is_paused).then_some(reconciling), None),
        Deadline::Cause(limit) => (limit, false),
        Deadline::Standstill(limit) => (limit, true),
    };
    let stalled = Condition::new(STALLED, true, if needs_standstill { STANDSTILL } else { &reason }, message);
    let standing = |condition: &Condition| {
        Condition::find(stamp.previous, &condition.r#type).filter(|old| {
            // An autoscaler's edits must not put the deadline off for ever, but a person's fix gets its chance.
            let outlasts_edits = !needs_standstill && old.r#type == RECONCILING;
            old.reason == condition.reason
                && (outlasts_edits
                    || old.observed_generation.is_none_or(|generation| generation == stamp.generation))
                && (!needs_standstill || is_stored(Some(condition.clone())))
        })
    };
    if standing(&stalled).is_some() {
        return (Some(stalled), None);
    }
    if stamp.is_paused {
        return (None, None);
    }
    let since =
        standing(&reconciling).and_then(|old| old.last_transition_time.clone()).unwrap_or(Time(stamp.now));
    match limit.saturating_sub(stamp.now.duration_since(since.0).try_into().unwrap_or_default()) {
        Duration::ZERO => (Some(stalled), None),
        left => (Some(Condition { last_transition_time: Some(since), ..reconciling }), Some(left)),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use proptest::prelude::*;
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;
    use crate::runtime::controller::status::compose;
    use crate::runtime::{Problem, Severity};

    /// An object's status, as the runner would keep it.
    #[derive(Default)]
    struct Stored {
        status: Value,
        generation: i64,
        is_paused: bool,
    }

    impl Stored {
        fn report(&mut self, minute: i64, progress: Progress, ready: i64) -> String {
            let previous = Vec::deserialize(&self.status["conditions"]).unwrap_or_default();
            let now = Timestamp::from_second(minute * 60).unwrap();
            let stamp =
                Stamp { generation: self.generation, is_paused: self.is_paused, previous: &previous, now };
            let status = |summary| compose(json!({"ready": ready}), Vec::new(), summary, &stamp);
            let (summary, _) = judge(progress, &stamp, |summary| status(summary) == self.status);
            self.status = status(summary.clone());
            summary.map(|summary| format!("{}/{}", summary.r#type, summary.reason)).unwrap_or_default()
        }
    }

    fn fault(reason: &'static str, message: &str) -> Progress {
        Problem::new(Severity::Unhealthy, reason, message).progress()
    }

    #[test]
    fn a_fault_stalls_after_five_minutes_however_it_is_worded_and_until_the_next_edit() {
        let mut stored = Stored::default();
        let told = [(0, "a"), (4, "b"), (5, "c"), (6, "d")]
            .map(|(minute, text)| stored.report(minute, fault("Pull", text), minute));
        assert_eq!(told, ["Reconciling/Pull", "Reconciling/Pull", "Stalled/Pull", "Stalled/Pull"]);
        stored.generation += 1;
        assert_eq!(stored.report(7, fault("Pull", "d"), 0), "Reconciling/Pull");
        assert_eq!(stored.report(13, fault("Crash", "d"), 0), "Reconciling/Crash");
        stored.generation += 1;
        assert_eq!(stored.report(18, fault("Crash", "d"), 0), "Stalled/Crash");
    }

    #[test]
    fn a_rollout_stalls_only_when_nothing_has_moved_for_ten_minutes() {
        let mut stored = Stored::default();
        let told = [(0, 1), (9, 2), (18, 2), (19, 2), (30, 2), (31, 3)]
            .map(|(minute, ready)| stored.report(minute, Progress::reconciling("Going", ""), ready));
        let (going, stalled) = ("Reconciling/Going", "Stalled/ProgressDeadlineExceeded");
        assert_eq!(told, [going, going, going, stalled, stalled, going]);
    }

    #[test]
    fn a_quota_and_pod_security_are_named() {
        let mut stored = Stored::default();
        assert_eq!(
            stored.report(0, fault("FailedCreate", "exceeded quota: pods"), 0),
            "Reconciling/QuotaExceeded"
        );
        assert_eq!(
            stored.report(0, fault("FailedCreate", "violates PodSecurity"), 0),
            "Stalled/PodSecurityViolation"
        );
    }

    proptest! {
        #![proptest_config(crate::k8s::fixtures::seeded(256))]

        #[test]
        fn nothing_is_reconciling_for_ever_or_while_paused_and_a_repeat_changes_nothing(
            history in prop::collection::vec((0..8_i64, 0..3_usize, 0..2_i64, prop::bool::weighted(0.2)), 1..20),
        ) {
            let kinds = [fault("Pull", ""), Progress::reconciling("Going", ""), Problem::new(Severity::Waiting, "Absent", "").progress()];
            let (mut stored, mut minute) = (Stored::default(), 0);
            for &(wait, kind, ready, is_paused) in &history {
                (minute, stored.is_paused) = (minute + wait, is_paused);
                let told = stored.report(minute, kinds[kind].clone(), ready);
                prop_assert!(!(is_paused && told.starts_with(RECONCILING)));
                let before = stored.status.clone();
                stored.report(minute, kinds[kind].clone(), ready);
                prop_assert_eq!(&stored.status, &before);
            }
            let (_, kind, ready, is_paused) = history[history.len() - 1];
            prop_assert!(is_paused || stored.report(minute + 10, kinds[kind].clone(), ready).starts_with(STALLED));
        }
    }
}

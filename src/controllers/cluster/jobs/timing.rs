//! When to look at a Job, and when to run one again.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::controllers::cluster::host::Action;

/// For what a backup or a restore waits for besides its Job.
pub const POLL: Duration = Duration::from_secs(5);
/// Trefoil's own write enqueues nothing.
pub const AGAIN: Action = Action::RequeueAfter(Duration::from_millis(20));
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// When to try again after a failure, unless that is now: soon at first, and hourly in the end.
pub fn until_retry(failing_since: Timestamp, failed: Timestamp, now: Timestamp) -> Option<Timestamp> {
    let retry = failed
        + (failed.duration_since(failing_since) / 2).clamp(SignedDuration::from_secs(15), LONGEST_PAUSE);
    // A failure that lies far in the future was timed by a clock that was wrong.
    (now < retry && failed < now + LONGEST_PAUSE).then_some(retry)
}

pub fn wake_at(time: Timestamp, now: Timestamp) -> Action {
    // The timer does not follow a clock that is set forward.
    let pause = time.duration_since(now).clamp(SignedDuration::from_secs(1), LONGEST_PAUSE);
    Action::RequeueAfter(pause.unsigned_abs())
}

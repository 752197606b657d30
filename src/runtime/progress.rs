//! Whether an object is on its way or needs a person: the conditions that deploy tools wait on.

use std::time::Duration;

use super::problem::{Problem, Severity};

/// How long something may fail before that is taken to be more than bad luck.
const FAULT_DEADLINE: Duration = Duration::from_mins(5);
/// How long something that is expected may take to come. It is the default of a Deployment.
const WAIT_DEADLINE: Duration = Duration::from_mins(10);
/// The reason of `Stalled` after a [`Deadline::Standstill`].
pub const STANDSTILL: &str = "ProgressDeadlineExceeded";

/// Becomes the `Reconciling` and `Stalled` conditions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Settled,
    /// On its way, with no help needed so far.
    Reconciling {
        reason: String,
        message: String,
        deadline: Deadline,
    },
    /// Cannot go on until a person acts.
    Stalled {
        reason: String,
        message: String,
    },
}

/// When `Reconciling` turns into `Stalled`. An edit of a stalled object starts the time again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deadline {
    Never,
    /// When the same reason has lasted this long.
    Cause(Duration),
    /// When nothing in status has changed for this long.
    Standstill(Duration),
}

impl Progress {
    /// For work that is under way, with nothing known to be wrong.
    pub fn reconciling(reason: &str, message: impl Into<String>) -> Self {
        Self::until(Deadline::Standstill(WAIT_DEADLINE), reason, message)
    }

    pub fn stalled(reason: &str, message: impl Into<String>) -> Self {
        Self::Stalled { reason: reason.to_owned(), message: message.into() }
    }

    /// Allows at least as much time as the user has asked for.
    pub fn allowing(mut self, time: Duration) -> Self {
        if let Self::Reconciling { deadline: Deadline::Cause(own) | Deadline::Standstill(own), .. } =
            &mut self
        {
            *own = time.max(*own);
        }
        self
    }

    fn until(deadline: Deadline, reason: &str, message: impl Into<String>) -> Self {
        Self::Reconciling { reason: reason.to_owned(), message: message.into(), deadline }
    }
}

impl Problem {
    pub fn progress(&self) -> Progress {
        let Self { severity, reason, message, .. } = self;
        // Kubernetes tells these two apart from other refusals only in words.
        let says = |phrase| *severity > Severity::Waiting && message.contains(phrase);
        if says("violates PodSecurity") {
            return Progress::stalled("PodSecurityViolation", message);
        }
        let reason = if says("exceeded quota") || says("failed quota") { "QuotaExceeded" } else { reason };
        let deadline = match severity {
            Severity::Stalled => return Progress::stalled(reason, message),
            Severity::Queued => Deadline::Never,
            // A cluster autoscaler needs time to add a node.
            Severity::Unhealthy | Severity::Failing if reason != "Unschedulable" => {
                Deadline::Cause(FAULT_DEADLINE)
            }
            _ => Deadline::Cause(WAIT_DEADLINE),
        };
        Progress::until(deadline, reason, message)
    }
}

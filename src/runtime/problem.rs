//! Why an object is not as it should be, in the one form that conditions, Events and retries need.
//!
//! Each controller's `error.rs` lists its own causes, and turns them into a [`Problem`].

use super::client::ApiError;
use super::watch::Unavailable;
use crate::crd::Condition;

/// Its message holds no secret, and nothing that varies from one reconcile to the next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
    pub retry: Retry,
}

/// From the mildest to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Waits for its turn, or for a time that the user chose. It has no deadline.
    Queued,
    /// Waits for something that is expected to come.
    Waiting,
    /// Its pods do not start.
    Unhealthy,
    /// A request or a workload fails, but that may pass.
    Failing,
    /// Needs a person.
    Stalled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// A watch or a poll reports the end of it.
    OnChange,
    BackOff,
    /// The reconcile acted on an outdated view. At first that is neither logged nor written to status.
    Stale,
}

impl Problem {
    pub fn new(severity: Severity, reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity, reason, message: message.into(), retry: Retry::OnChange }
    }

    /// Something that is tried again with back-off.
    pub fn failure(reason: &'static str, message: impl Into<String>) -> Self {
        Self { retry: Retry::BackOff, ..Self::new(Severity::Failing, reason, message) }
    }

    pub fn stale(message: impl Into<String>) -> Self {
        Self { retry: Retry::Stale, ..Self::new(Severity::Waiting, "WriteConflict", message) }
    }

    pub fn is_stale(&self) -> bool {
        self.retry == Retry::Stale
    }

    pub fn is_stalled(&self) -> bool {
        self.severity == Severity::Stalled
    }

    /// The problem, if it belongs in an outcome's `failure`.
    pub fn retried(self) -> Option<Self> {
        (self.retry != Retry::OnChange).then_some(self)
    }

    /// The False condition that reports it.
    pub fn condition(&self, condition_type: &str) -> Condition {
        Condition::new(condition_type, false, self.reason, &self.message)
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let (severity, retry) = if error.is_conflict() || error.is_already_exists() || error.is_not_found() {
            (Severity::Waiting, Retry::Stale)
        } else if error.is_invalid() || error.is_over_quota() {
            (Severity::Stalled, Retry::BackOff)
        } else {
            (Severity::Failing, Retry::BackOff)
        };
        Self { severity, reason: error.reason(), message: error.to_string(), retry }
    }
}

impl From<Unavailable> for Problem {
    fn from(unavailable: Unavailable) -> Self {
        Self::failure(unavailable.reason(), unavailable.to_string())
    }
}

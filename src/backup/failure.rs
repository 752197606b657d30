//! Why a Job did not do its work.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use crate::runtime::{Problem, Severity};

/// Each is stored, and shown in conditions, under its own name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Reason {
    AccessDenied,
    AmbiguousBackup,
    ArchiveCorrupt,
    BackupNotFound,
    BucketNotFound,
    Cancelled,
    CredentialsMissing,
    DroppedKey,
    ReplacedKey,
    EncryptionKeyMissing,
    IncompatibleBackup,
    KeysDiffer,
    NoStore,
    RestoredDataLost,
    SnapshotFailed,
    StoreFailed,
    StoreFull,
    StoreUnreachable,
    UndoFailed,
    WrongIdentity,
    /// Also stands for a reason that only the image of another release knows.
    #[serde(other)]
    JobFailed,
}

impl Reason {
    /// As a condition has it.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A store can say anything, and a termination message is cut at 4 KiB.
const MESSAGE_LIMIT: usize = 500;

/// What a Job reports, and what a record keeps of that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// A condition's reason.
    pub reason: Reason,
    /// The cause and the fix.
    pub message: String,
}

impl Failure {
    pub(crate) fn new(reason: Reason, message: impl Display) -> Self {
        Self { reason, message: message.to_string().chars().take(MESSAGE_LIMIT).collect() }
    }

    /// For the operator's own words, which need no limit.
    pub(crate) fn in_full(reason: Reason, message: String) -> Self {
        Self { reason, message }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Reason::Cancelled, "the ClusterRestore was deleted")
    }

    /// The failure that a stream further down put in `error`, or else one with this reason.
    pub(crate) fn behind(error: io::Error, reason: Reason, context: &str) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(reason, format!("{context}: {error}")))
    }

    /// Whether an archive arrived and could not be opened.
    pub(crate) fn is_archive_fault(&self) -> bool {
        [Reason::ArchiveCorrupt, Reason::WrongIdentity].contains(&self.reason)
    }

    /// Whether the store did not answer, or had trouble of its own.
    pub(crate) fn may_be_outage(&self) -> bool {
        [Reason::StoreUnreachable, Reason::StoreFailed].contains(&self.reason)
    }

    pub(crate) fn problem(&self) -> Problem {
        Problem::new(Severity::Stalled, self.reason.as_str(), &self.message)
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

//! Why a Job did not do its work.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use crate::runtime::{Problem, Severity};

pub const ACCESS_DENIED: &str = "AccessDenied";
pub const AMBIGUOUS_BACKUP: &str = "AmbiguousBackup";
pub const ARCHIVE_CORRUPT: &str = "ArchiveCorrupt";
pub const BACKUP_NOT_FOUND: &str = "BackupNotFound";
pub const BUCKET_NOT_FOUND: &str = "BucketNotFound";
pub const CREDENTIALS_MISSING: &str = "CredentialsMissing";
pub const ENCRYPTION_KEY_MISSING: &str = "EncryptionKeyMissing";
pub const INCOMPATIBLE: &str = "IncompatibleBackup";
pub const JOB_FAILED: &str = "JobFailed";
pub const KEYS_DIFFER: &str = "KeysDiffer";
pub const NO_STORE: &str = "NoStore";
pub const SNAPSHOT_FAILED: &str = "SnapshotFailed";
pub const STORE_FAILED: &str = "StoreFailed";
pub const STORE_FULL: &str = "StoreFull";
pub const STORE_UNREACHABLE: &str = "StoreUnreachable";
pub const UNDO_FAILED: &str = "UndoFailed";
pub const WRONG_IDENTITY: &str = "WrongIdentity";

const REASONS: [&str; 16] = [
    ACCESS_DENIED,
    AMBIGUOUS_BACKUP,
    ARCHIVE_CORRUPT,
    BACKUP_NOT_FOUND,
    BUCKET_NOT_FOUND,
    CREDENTIALS_MISSING,
    ENCRYPTION_KEY_MISSING,
    INCOMPATIBLE,
    KEYS_DIFFER,
    NO_STORE,
    SNAPSHOT_FAILED,
    STORE_FAILED,
    STORE_FULL,
    STORE_UNREACHABLE,
    UNDO_FAILED,
    WRONG_IDENTITY,
];
/// A store can say anything, and a termination message is cut at 4 KiB.
const MESSAGE_LIMIT: usize = 500;

/// It is stored, so unlike a `Problem` it owns its reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// A condition's reason.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
}

impl Failure {
    pub(crate) fn new(reason: &str, message: impl Display) -> Self {
        Self { reason: reason.to_owned(), message: message.to_string().chars().take(MESSAGE_LIMIT).collect() }
    }

    /// For the operator's own words, which need no limit.
    pub(crate) fn in_full(reason: &str, message: String) -> Self {
        Self { reason: reason.to_owned(), message }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new("Cancelled", "the ClusterRestore was deleted")
    }

    /// The failure that a stream further down put in `error`, or else one with this reason.
    pub(crate) fn behind(error: io::Error, reason: &str, context: &str) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(reason, format!("{context}: {error}")))
    }

    /// Whether an archive arrived and could not be opened.
    pub(crate) fn blames_archive(&self) -> bool {
        [ARCHIVE_CORRUPT, WRONG_IDENTITY].contains(&&*self.reason)
    }

    /// Whether the store did not answer, or had trouble of its own.
    pub(crate) fn may_be_outage(&self) -> bool {
        [STORE_UNREACHABLE, STORE_FAILED].contains(&&*self.reason)
    }

    pub(crate) fn problem(&self) -> Problem {
        let reason = REASONS.into_iter().find(|reason| *reason == self.reason).unwrap_or(JOB_FAILED);
        Problem::new(Severity::Stalled, reason, &self.message)
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

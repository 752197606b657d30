//! Why a Job did not do its work.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use crate::runtime::{Problem, Severity};

pub const ACCESS_DENIED: &str = "AccessDenied";
pub const ARCHIVE_CORRUPT: &str = "ArchiveCorrupt";
pub const BACKUP_NOT_FOUND: &str = "BackupNotFound";
pub const BUCKET_NOT_FOUND: &str = "BucketNotFound";
pub const CREDENTIALS_MISSING: &str = "CredentialsMissing";
pub const INCOMPATIBLE: &str = "IncompatibleBackup";
pub const JOB_FAILED: &str = "JobFailed";
pub const KEYS_DIFFER: &str = "KeysDiffer";
pub const NO_STORE: &str = "NoStore";
pub const SNAPSHOT_FAILED: &str = "SnapshotFailed";
pub const STORE_FAILED: &str = "StoreFailed";
pub const STORE_FULL: &str = "StoreFull";
pub const STORE_UNREACHABLE: &str = "StoreUnreachable";
pub const WRONG_IDENTITY: &str = "WrongIdentity";

const REASONS: [&str; 13] = [
    ACCESS_DENIED,
    ARCHIVE_CORRUPT,
    BACKUP_NOT_FOUND,
    BUCKET_NOT_FOUND,
    CREDENTIALS_MISSING,
    INCOMPATIBLE,
    KEYS_DIFFER,
    NO_STORE,
    SNAPSHOT_FAILED,
    STORE_FAILED,
    STORE_FULL,
    STORE_UNREACHABLE,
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

    /// The failure that a stream further down put in `error`, or else one with this reason.
    pub(crate) fn behind(error: io::Error, reason: &str, context: &str) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(reason, format!("{context}: {error}")))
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

//! The rewrite of a tenant's objects that frees keys of its encryption at rest, and how that has ended.

use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// As an EncryptionConfiguration names them.
    pub resources: BTreeSet<String>,
    /// The digests of the keys that it frees.
    pub keys: BTreeSet<String>,
    /// The UIDs of the API servers' pods. Others may have other keys, or other data.
    pub pods: BTreeSet<String>,
}

/// The error says why it has failed so far.
pub type Rewritten = (Rewrite, Result<(), String>);

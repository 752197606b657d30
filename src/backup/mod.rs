//! What the Jobs of backups and restores do, and what they and the controllers tell each other.
//!
//! A Job is one blocking pass over one stream, so its memory does not depend on the size of the database.

pub mod age_keys;
mod archive;
pub(crate) mod at_rest;
pub mod catalogue;
mod encryption;
pub mod failure;
pub mod handover;
pub mod job;
pub mod records;
mod released_archives;
mod snapshot;
pub mod store;
pub mod task;
mod transport;
mod trust;

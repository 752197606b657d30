//! Encryption at rest: proves that a set of keys opens every object of a snapshot, by opening each.

mod database;
pub mod key_ring;
pub mod key_use;
pub mod managed;
mod providers;
pub mod rekeying;

use std::path::Path;

use self::providers::Reading;
pub use self::providers::{Providers, join, with_fresh_keys};
use super::failure::{Failure, Reason};
use super::task::Readability;
use crate::k8s::wording::counted;

pub fn check(snapshot: &Path, prefix: &str, providers: &Providers) -> Result<Readability, Failure> {
    let (mut count, mut example, mut in_plugin) = (0, None, None);
    read_objects(snapshot, prefix, |path, key, value| match providers.open(path, key, value) {
        Reading::Plain(_) => {}
        Reading::InPlugin(how) => in_plugin = Some(how),
        Reading::Unreadable(how) => {
            count += 1;
            example.get_or_insert(format!("{path:.120}, which is {how}"));
        }
    })?;
    Ok(match (example, in_plugin) {
        (Some(example), _) => {
            Readability::Unreadable(format!("{}, such as {example}", counted(count, "object")))
        }
        (None, Some(how)) => {
            Readability::Unchecked(format!("objects are {how}, which only its plugin can try"))
        }
        (None, None) => Readability::Proved,
    })
}

/// Calls `visit` with the path after the prefix, the whole key and the value of each object.
pub fn read_objects(
    snapshot: &Path,
    prefix: &str,
    mut visit: impl FnMut(&str, &[u8], &[u8]),
) -> Result<(), Failure> {
    let root = format!("/{prefix}/");
    let read = database::for_each_live(snapshot, |key, value| {
        if let Some(path) = String::from_utf8_lossy(key).strip_prefix(&root) {
            visit(path, key, value);
        }
    });
    read.map_err(|error| Failure::behind(error, Reason::ArchiveCorrupt, "the snapshot is damaged"))
}

//! Encryption at rest: proves that a set of keys opens every object of a snapshot, by opening each.

mod database;
pub mod key_ring;
mod providers;

use std::path::Path;

use self::providers::Reading;
pub use self::providers::{Providers, join};
use super::failure::{ARCHIVE_CORRUPT, Failure, INCOMPATIBLE};
use super::task::Readability;
use crate::k8s::wording::counted;

/// The `type` of such a Secret as protobuf has it: the field's tag, its length, and the text.
const ACCOUNT_TOKEN_TYPE: &[u8] = b"\x1a\x23kubernetes.io/service-account-token";
const ACCOUNT_TOKEN_TYPE_IN_JSON: &[u8] = br#""type":"kubernetes.io/service-account-token""#;

pub fn check(snapshot: &Path, prefix: &str, providers: &Providers) -> Result<Readability, Failure> {
    let (mut count, mut example, mut in_plugin) = (0, None, None);
    read_objects(snapshot, prefix, providers, |path, reading| match reading {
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

/// The keys in etcd of the Secrets that hold a service account's token. Each opens the cluster that signed it.
pub fn account_tokens(snapshot: &Path, prefix: &str, providers: &Providers) -> Result<Vec<String>, Failure> {
    let (mut tokens, mut closed) = (Vec::new(), None);
    read_objects(snapshot, prefix, providers, |path, reading| match reading {
        _ if !path.starts_with("secrets/") => {}
        Reading::Plain(secret) => {
            let has = |text: &[u8]| secret.windows(text.len()).any(|window| window == text);
            if has(ACCOUNT_TOKEN_TYPE) || has(ACCOUNT_TOKEN_TYPE_IN_JSON) {
                tokens.push(format!("/{prefix}/{path}"));
            }
        }
        Reading::InPlugin(how) | Reading::Unreadable(how) => closed = Some(how),
    })?;
    let Some(how) = closed else { return Ok(tokens) };
    let message = format!(
        "a clone must lose the Secrets that open its source, and they cannot be told from the others, being {how}. \
         To move the Cluster instead, set spec.restoreFrom.keys: Keep"
    );
    Err(Failure::new(INCOMPATIBLE, message))
}

fn read_objects(
    snapshot: &Path,
    prefix: &str,
    providers: &Providers,
    mut visit: impl FnMut(&str, Reading),
) -> Result<(), Failure> {
    let root = format!("/{prefix}/");
    let read = database::for_each_live(snapshot, |key, value| {
        if let Some(path) = String::from_utf8_lossy(key).strip_prefix(&root) {
            visit(path, providers.open(path, key, value));
        }
    });
    read.map_err(|error| Failure::behind(error, ARCHIVE_CORRUPT, "the snapshot is damaged"))
}

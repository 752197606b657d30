//! Keeps a key that a rotation has dropped out of new backups, and out of restored Clusters.

use crate::backup::failure::{Failure, Reason};
use crate::backup::task::KeysInUse;
use crate::crd::keys::ACCEPT_KEYS_ANNOTATION;

/// `dropped` has the IDs that the store has marked.
pub fn check(keys: Option<&KeysInUse>, dropped: &[String]) -> Result<(), Failure> {
    let Some(keys) = keys.filter(|keys| keys.ids.iter().any(|id| dropped.contains(id))) else {
        return Ok(());
    };
    let message = format!(
        "the Cluster's Secrets have a key that the store knows as dropped, as after an old export was applied: replace \
         it as docs/troubleshooting/keys.md says, or let its credentials work with the annotation \
         {ACCEPT_KEYS_ANNOTATION}={}",
        keys.acceptance
    );
    Err(Failure::new(Reason::DroppedKey, message))
}

pub fn held() -> Failure {
    let message = "a Secret has a key back that the Cluster has dropped: see the condition Stalled";
    Failure::new(Reason::DroppedKey, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_the_store_has_marked_needs_a_persons_word() {
        let keys = KeysInUse { ids: vec!["a".into(), "b".into()], acceptance: "1234".into() };
        assert!(check(Some(&keys), &["b".into()]).unwrap_err().message.ends_with("accept-keys=1234"));
        assert_eq!((check(Some(&keys), &["c".into()]), check(None, &["b".into()])), (Ok(()), Ok(())));
    }
}

//! Keeps a key that was dropped, or that has replaced another with no overlap, out of new backups and restored Clusters.

use crate::backup::catalogue::UNDO;
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::Keys;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, KeysInUse};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::ACCEPT_KEYS_ANNOTATION;
use crate::hosted::x509::{Pair, has_stray_key, id_of_key, key_ids};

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

/// Holds the Secrets that the Job has mounted against the Cluster's record.
pub fn check_mounted(task: &Backup, keys: &Keys) -> Result<(), Failure> {
    if keys.trusted_among(&task.manifest.retired_keys).next().is_some() {
        let message = "a Secret has a key back that the Cluster has dropped: see the condition Stalled";
        return Err(Failure::new(Reason::DroppedKey, message));
    }
    let is_replaced = |purpose: &CertificateType| {
        let known = keys.pair(*purpose).zip(task.trusted.get(purpose.as_str()));
        known.is_some_and(|(pair, ids)| breaks_with(&pair, ids, &task.signers))
    };
    // Such a backup would push out those that have the only copy of the earlier key. One for an undo prunes nothing.
    match ARCHIVED_PAIRS.into_iter().chain([CertificateType::Admin]).find(is_replaced) {
        Some(purpose) if !task.name.ends_with(UNDO) => {
            let message = format!(
                "the Secret for {} has another key than the Cluster runs with: see the condition Stalled",
                purpose.as_str()
            );
            Err(Failure::new(Reason::ReplacedKey, message))
        }
        _ => Ok(()),
    }
}

/// Whether the pair signs with a key that the pods do not trust, or does not trust one of their signers.
fn breaks_with(pair: &Pair, trusted: &[String], signers: &[String]) -> bool {
    let is_stranger = id_of_key(pair).map_or_else(|| has_stray_key(pair), |id| !trusted.contains(&id));
    let listed = key_ids(&pair.certificate);
    is_stranger || trusted.iter().any(|id| signers.contains(id) && !listed.contains(id))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;
    use crate::hosted::x509;

    #[test]
    fn no_backup_has_keys_that_break_with_those_of_the_pods() {
        let [old, new] = [(); 2].map(|()| x509::authority("ca", Timestamp::now()).unwrap());
        let ids =
            |pairs: &[&Pair]| pairs.iter().flat_map(|pair| key_ids(&pair.certificate)).collect::<Vec<_>>();
        for (recorded, signing, listed, signer, is_taken) in [
            (&[&old][..], 1, &[&old, &new][..], &old, true),
            (&[&old, &new], 1, &[&new, &old], &new, true),
            (&[&old, &new], 1, &[&old], &old, true),
            (&[&new, &old], 1, &[&new], &new, true),
            (&[&old], 1, &[&new], &new, false),
            (&[&old], 1, &[&old], &new, false),
            (&[&old], 1, &[&new, &old], &new, false),
            (&[&old, &new], 1, &[&new], &new, false),
            (&[&old, &new], 2, &[&old], &old, false),
        ] {
            let certificate = listed.iter().map(|pair| &*pair.certificate).collect();
            let mounted = Pair { certificate, key: signer.key.clone() };
            assert_eq!(
                breaks_with(&mounted, &ids(recorded), &ids(&recorded[..signing])),
                !is_taken,
                "{:?} {:?}",
                ids(recorded),
                ids(listed)
            );
        }
    }

    #[test]
    fn a_key_that_the_store_has_marked_needs_a_persons_word() {
        let keys = KeysInUse { ids: vec!["a".into(), "b".into()], acceptance: "1234".into() };
        assert!(check(Some(&keys), &["b".into()]).unwrap_err().message.ends_with("accept-keys=1234"));
        assert_eq!((check(Some(&keys), &["c".into()]), check(None, &["b".into()])), (Ok(()), Ok(())));
    }
}

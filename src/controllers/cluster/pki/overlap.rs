//! Two keys for one purpose in one pair: the first signs or writes, and both are trusted.

use crate::backup::at_rest::managed::ManagedKeys;
use crate::crd::cluster::CertificateType;
use crate::hosted::x509::{Pair, id_of_key, key_ids, only_keys};

/// The IDs of a pair's keys, the signer's first.
pub fn ids(purpose: CertificateType, pair: &Pair) -> Vec<String> {
    if purpose == CertificateType::Encryption {
        return ManagedKeys::read(&pair.key).map(|keys| keys.names()).unwrap_or_default();
    }
    let mut ids = key_ids(&pair.certificate);
    // The API server signs tokens with its private key, wherever the list has the public half.
    if purpose == CertificateType::Sa && ids.len() > 1 {
        let signer = id_of_key(pair);
        ids.sort_by_key(|id| Some(id) != signer.as_ref());
    }
    ids
}

/// `signer`, which also trusts what `other` does.
pub fn join(purpose: CertificateType, signer: &Pair, other: &Pair) -> Pair {
    if purpose == CertificateType::Encryption {
        let [first, second] = [signer, other].map(|pair| ManagedKeys::read(&pair.key));
        return first
            .zip(second)
            .map_or(signer.clone(), |(first, second)| of_keys(&first.followed_by(&second)));
    }
    let own = key_ids(&signer.certificate);
    let certificate =
        only_keys(&signer.certificate, |_| true) + &only_keys(&other.certificate, |id| !own.contains(id));
    Pair { certificate, key: signer.key.clone() }
}

pub fn of_keys(keys: &ManagedKeys) -> Pair {
    Pair { certificate: String::new(), key: keys.text() }
}

//! Decides which key pairs to keep, to issue and to report.

use k8s_openapi::jiff::Timestamp;

use super::resources::subject;
use super::secrets::{Pki, SIGNING_IN_K0S};
use crate::backup::at_rest::managed::ManagedKeys;
use crate::controllers::cluster::config::{Config, FEATURE_LEAVES, is_leaf, issuer_of};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::CertificateType::{self, Encryption, Etcd, EtcdPeer, EtcdServer, IngressProxy, Sa};
use crate::crd::keys::TRUST_ALL_ANNOTATION;
use crate::hosted::names::Names;
use crate::hosted::x509::{
    DAY, Pair, Validity, has_hosts, has_stray_key, is_mismatched, is_one_chain, only_key,
};
use crate::k8s::hash::digest;

/// How long before a certificate that Trefoil cannot renew expires it starts to say so.
const NOTICE_DAYS: i32 = 60;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Due {
    /// Pairs without which nothing can run, authorities first.
    pub issue: Vec<CertificateType>,
    /// Leaves that still work but are due, and those that the control plane can do without.
    pub renew: Vec<CertificateType>,
    /// Whether there may be Secrets that were stored before the first key of the encryption.
    pub has_plain_data: bool,
}

impl Due {
    /// For a pair that is missing or useless.
    fn replace(&mut self, pair: CertificateType) {
        if FEATURE_LEAVES.contains(&pair) { &mut self.renew } else { &mut self.issue }.push(pair);
    }
}

/// A number from 0 to 1 that is fixed for a Cluster, and spreads a fleet's renewals over weeks.
pub fn spread(names: &Names) -> f64 {
    let digest = digest([&names.namespace, &names.cluster]);
    f64::from(digest.get(..4).and_then(|hex| u16::from_str_radix(hex, 16).ok()).unwrap_or_default()) / 65536.0
}

/// When a leaf is replaced: after 60 to 75 percent of its life.
pub fn renewal_time(validity: Validity, names: &Names) -> Timestamp {
    validity.after(0.6 + 0.15 * spread(names))
}

/// `has_history` says that data exists, or existed, under the Cluster's authorities.
pub fn due(config: &Config, pki: &Pki, has_history: bool, now: Timestamp) -> Result<Due, Error> {
    let mut due_pairs = Due::default();
    let mut due_times = Vec::new();
    for pair in config.pairs() {
        let Some(found) = pki.pairs.get(&pair) else {
            check_may_generate(config, pair, has_history)?;
            due_pairs.replace(pair);
            due_pairs.has_plain_data |= pair == Encryption && has_history;
            continue;
        };
        if !(found.is_generated && is_leaf(pair)) {
            check_usable(pair, &config.secret(pair), &found.pair, now)?;
            if SIGNING_IN_K0S.contains(&pair) && is_mismatched(&found.pair) {
                return Err(Error::KeyMismatch(config.secret(pair)));
            }
            continue;
        }
        let authority = issuer_of(pair).and_then(|issuer| pki.authority(issuer));
        let is_valid = authority.is_some_and(|authority| authority.has_signed(&found.pair))
            && (pair != IngressProxy || has_hosts(&found.pair.certificate, &subject(pair, config).hosts));
        match Validity::of(&found.pair.certificate) {
            Some(validity) if is_valid && now < validity.until && !found.pair.key.is_empty() => {
                due_times.push((pair, renewal_time(validity, &config.names)));
            }
            _ => due_pairs.replace(pair),
        }
    }
    // Leaves that were issued together are renewed together, so that their consumers restart once.
    if due_times.iter().any(|(_, due)| *due <= now) {
        due_pairs
            .renew
            .extend(due_times.into_iter().filter(|(_, due)| *due <= now + DAY).map(|(pair, _)| pair));
    }
    let signs = due_pairs.issue.iter().chain(&due_pairs.renew).any(|pair| issuer_of(*pair) == Some(Etcd));
    if signs && pki.pairs.get(&Etcd).is_some_and(|authority| authority.pair.key.is_empty()) {
        let part = "tls.key: add it, or list all etcd certificates in spec.certificateRefs";
        return Err(Error::SecretIncomplete { secret: config.secret(Etcd), part });
    }
    Ok(due_pairs)
}

fn check_may_generate(config: &Config, pair: CertificateType, has_history: bool) -> Result<(), Error> {
    let name = config.secret(pair);
    let is_first_key = pair == Encryption && !config.has_encryption_key;
    if has_history && !is_leaf(pair) && !is_first_key {
        Err(Error::AuthorityMissing(name))
    } else if config.is_provided(pair) {
        Err(Error::CertificateMissing(name))
    } else {
        Ok(())
    }
}

fn check_usable(purpose: CertificateType, name: &str, pair: &Pair, now: Timestamp) -> Result<(), Error> {
    let invalid = |part| Error::SecretIncomplete { secret: name.to_owned(), part };
    if purpose == Encryption {
        let part =
            "EncryptionConfiguration that Trefoil wrote: put that back, or delete a Secret of your own";
        return ManagedKeys::read(&pair.key).map(drop).ok_or_else(|| invalid(part));
    }
    // The etcd CA's key is needed only to issue leaves, and the user may bring those.
    if purpose != Etcd && only_key(&pair.key).is_none() {
        return Err(invalid("PEM private key under tls.key, or one that needs a passphrase"));
    }
    // The control-plane pods read a cleaned copy, but etcd reads the Secret itself.
    let is_hidden = |text: &str| text.starts_with("\u{feff}-----BEGIN");
    let has_mark = is_hidden(&pair.certificate) || purpose != Etcd && is_hidden(&pair.key);
    if has_mark && matches!(purpose, Etcd | EtcdServer | EtcdPeer) {
        return Err(invalid("PEM that etcd can read: save it without the byte order mark"));
    }
    if purpose == Sa {
        pem::parse(&pair.certificate).map_err(|_| invalid("PEM public key under tls.crt"))?;
        if has_stray_key(pair) {
            return Err(invalid(
                "public key under tls.crt that belongs to tls.key: put the earlier key back",
            ));
        }
        return Ok(());
    }
    let validity = Validity::of(&pair.certificate).ok_or_else(|| invalid("PEM certificate under tls.crt"))?;
    if validity.until <= now {
        return Err(Error::CertificateExpired { secret: name.to_owned(), until: validity.until });
    }
    Ok(())
}

/// Says which certificate that Trefoil will not renew is the first to expire, if that is soon.
pub fn expiry_notice(config: &Config, pki: &Pki, now: Timestamp) -> Option<String> {
    let unrenewed = pki.pairs.iter().filter(|(pair, found)| !(found.is_generated && is_leaf(**pair)));
    let (until, pair) = unrenewed
        .filter_map(|(pair, found)| Some((Validity::of(&found.pair.certificate)?.until, *pair)))
        .min()?;
    (until <= now + DAY * NOTICE_DAYS).then(|| {
        format!(
            "the certificate in Secret {} expires at {until}, and Trefoil does not renew it",
            config.secret(pair)
        )
    })
}

/// Says of each Secret that bundles unrelated authorities that k0s gets only the first.
pub fn ignored_authorities(config: &Config, pki: &Pki) -> Vec<String> {
    let is_bundle = |pair: &CertificateType| {
        !pki.trusts_all(*pair)
            && pki.pairs.get(pair).is_some_and(|found| !is_one_chain(&found.pair.certificate))
    };
    let note = |pair| {
        format!(
            "Secret {} holds several CAs: the API server trusts only the first, unless the Secret has the annotation \
             {TRUST_ALL_ANNOTATION}=true",
            config.secret(pair)
        )
    };
    SIGNING_IN_K0S.into_iter().filter(is_bundle).map(note).collect()
}

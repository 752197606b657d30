//! Decides which key pairs to keep, to issue and to report.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::x509::{DAY, Pair, Validity, is_mismatched, is_one_chain, is_signed_by};
use crate::control_plane::child::digest;
use crate::control_plane::names::Names;
use crate::control_plane::problem::{Halt, Problem};
use crate::control_plane::settings::Settings;
use crate::crd::cluster::CertificateType::{
    self, ApiserverEtcdClient, Ca, Etcd, EtcdPeer, EtcdServer, Proxy, Sa,
};

const LEAVES: [CertificateType; 3] = [ApiserverEtcdClient, EtcdServer, EtcdPeer];
/// The authorities with which k0s issues its own certificates.
const SIGNING_IN_K0S: [CertificateType; 2] = [Ca, Proxy];
/// How long before a certificate that Trefoil cannot renew expires it starts to say so.
const NOTICE_DAYS: i32 = 60;

/// What is in a Secret.
pub struct Found {
    pub pair: Pair,
    /// Whether Trefoil or k0smotron generated it.
    pub is_generated: bool,
}

pub type Inventory = BTreeMap<CertificateType, Found>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Pairs without which nothing can run, authorities first.
    pub issue: Vec<CertificateType>,
    /// Leaves that still work but are due.
    pub renew: Vec<CertificateType>,
}

/// The pairs that a Cluster needs, authorities first.
pub fn needed(settings: &Settings) -> Vec<CertificateType> {
    let for_etcd = settings.etcd().into_iter().flat_map(|_| [Etcd].into_iter().chain(LEAVES));
    [Ca, Sa, Proxy].into_iter().chain(for_etcd).collect()
}

pub fn is_leaf(pair: CertificateType) -> bool {
    LEAVES.contains(&pair)
}

/// Whether the user has undertaken to provide a pair.
pub fn is_users(settings: &Settings, pair: CertificateType) -> bool {
    // k0smotron lists the client certificate that it generates among the user's.
    let is_k0smotrons =
        |name: &String| pair == ApiserverEtcdClient && *name == settings.names.generated_secret(pair);
    settings.certificate_refs.get(&pair).is_some_and(|name| !is_k0smotrons(name))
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
pub fn plan(settings: &Settings, found: &Inventory, has_history: bool, now: Timestamp) -> Result<Plan, Halt> {
    let mut plan = Plan::default();
    let mut due_times = Vec::new();
    for pair in needed(settings) {
        let Some(held) = found.get(&pair) else {
            check_may_generate(settings, pair, has_history)?;
            plan.issue.push(pair);
            continue;
        };
        if !(held.is_generated && is_leaf(pair)) {
            check_usable(pair, &settings.secret(pair), &held.pair, now)?;
            if !held.is_generated && SIGNING_IN_K0S.contains(&pair) && is_mismatched(&held.pair) {
                let message = format!(
                    "the key in Secret {} is not that of the first certificate under tls.crt",
                    settings.secret(pair)
                );
                return Err(Problem::new("CertificateInvalid", message).into());
            }
            continue;
        }
        let is_trusted =
            found.get(&Etcd).is_some_and(|it| is_signed_by(&held.pair.certificate, &it.pair.certificate));
        match Validity::of(&held.pair.certificate) {
            Some(validity) if is_trusted && now < validity.until && !held.pair.key.is_empty() => {
                due_times.push((pair, renewal_time(validity, &settings.names)));
            }
            _ => plan.issue.push(pair),
        }
    }
    // Leaves that were issued together are renewed together, so that their consumers restart once.
    if due_times.iter().any(|(_, due)| *due <= now) {
        plan.renew =
            due_times.into_iter().filter(|(_, due)| *due <= now + DAY).map(|(pair, _)| pair).collect();
    }
    let signs = plan.issue.iter().chain(&plan.renew).any(|pair| is_leaf(*pair));
    if signs && found.get(&Etcd).is_some_and(|authority| authority.pair.key.is_empty()) {
        let name = settings.secret(Etcd);
        let message = format!(
            "Secret {name} has no tls.key: add it, or list all etcd certificates in spec.certificateRefs"
        );
        return Err(Problem::new("CertificateInvalid", message).into());
    }
    Ok(plan)
}

fn check_may_generate(settings: &Settings, pair: CertificateType, has_history: bool) -> Result<(), Halt> {
    let name = settings.secret(pair);
    if has_history && !is_leaf(pair) {
        let message = format!(
            "Secret {name} is missing, and a new key would lock out every existing credential: restore the Secret"
        );
        Err(Problem::new("AuthorityMissing", message).into())
    } else if is_users(settings, pair) {
        let message = format!("Secret {name}, which spec.certificateRefs names, does not exist");
        Err(Halt::Waiting(Problem::new("CertificateMissing", message)))
    } else {
        Ok(())
    }
}

fn check_usable(purpose: CertificateType, name: &str, pair: &Pair, now: Timestamp) -> Result<(), Problem> {
    let invalid = |what: &str| Problem::new("CertificateInvalid", format!("Secret {name} has no {what}"));
    // The etcd CA's key is needed only to issue leaves, and the user may bring those.
    if purpose != Etcd && !pair.key.contains("PRIVATE KEY-----") {
        return Err(invalid("PEM private key under tls.key"));
    }
    if purpose == Sa {
        return pem::parse(&pair.certificate).map(drop).map_err(|_| invalid("PEM public key under tls.crt"));
    }
    let validity = Validity::of(&pair.certificate).ok_or_else(|| invalid("PEM certificate under tls.crt"))?;
    if validity.until <= now {
        let message = format!("the certificate in Secret {name} expired at {}: replace it", validity.until);
        return Err(Problem::new("CertificateExpired", message));
    }
    Ok(())
}

/// Says which certificate that Trefoil will not renew is the first to expire, if that is soon.
pub fn expiry_notice(settings: &Settings, found: &Inventory, now: Timestamp) -> Option<String> {
    let unrenewed = found.iter().filter(|(pair, held)| !(held.is_generated && is_leaf(**pair)));
    let (until, pair) = unrenewed
        .filter_map(|(pair, held)| Some((Validity::of(&held.pair.certificate)?.until, *pair)))
        .min()?;
    (until <= now + DAY * NOTICE_DAYS).then(|| {
        format!(
            "the certificate in Secret {} expires at {until}, and Trefoil does not renew it",
            settings.secret(pair)
        )
    })
}

/// Says of each Secret that bundles unrelated authorities that k0s gets only the first.
pub fn ignored_authorities(settings: &Settings, found: &Inventory) -> Vec<String> {
    let is_bundle =
        |pair: &CertificateType| found.get(pair).is_some_and(|held| !is_one_chain(&held.pair.certificate));
    let note = |pair| {
        format!("Secret {} holds several CAs: the API server trusts only the first", settings.secret(pair))
    };
    SIGNING_IN_K0S.into_iter().filter(is_bundle).map(note).collect()
}

//! Reads the key pairs in a Cluster's Secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::authority::Authority;
use super::overlap;
use crate::backup::task::ARCHIVED_PAIRS;
use crate::controllers::cluster::config::built_in_volumes::ENCRYPTION_FILE;
use crate::controllers::cluster::config::{Config, is_leaf, issuer_of};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{CLUSTER_API_LABEL, CLUSTER_LABEL, ISSUED_ANNOTATION, TRUST_ALL_ANNOTATION};
use crate::hosted::x509::Pair;
use crate::k8s::hash::digest;
use crate::k8s::{Object, secret};
use crate::runtime::child::owner::check_owner;

/// The authorities with which k0s issues its own certificates.
pub const SIGNING_IN_K0S: [CertificateType; 2] = [CertificateType::Ca, CertificateType::Proxy];
/// In the Secret of a service-account key that has been rotated.
pub const SALT_KEY: &str = "salt";

/// The keys of a Secret's data that hold the two halves of a pair. The key of the encryption has no public half.
pub fn entries(purpose: CertificateType) -> [&'static str; 2] {
    if purpose == CertificateType::Encryption { ["", ENCRYPTION_FILE] } else { ["tls.crt", "tls.key"] }
}

/// The key pairs that a Cluster needs, as far as their Secrets exist.
#[derive(Clone, Default)]
pub struct Pki {
    pub pairs: BTreeMap<CertificateType, Found>,
}

#[derive(Clone)]
pub struct Found {
    pub secret: Arc<Object>,
    pub pair: Pair,
    /// Whether Trefoil or k0smotron generated it.
    pub is_generated: bool,
}

impl Pki {
    /// Takes in a Secret, for each purpose that it serves.
    pub fn insert(&mut self, config: &Config, cluster: &Object, secret: &Arc<Object>) {
        for purpose in config.pairs().into_iter().filter(|purpose| config.secret(*purpose) == secret.name()) {
            let [certificate, key] =
                entries(purpose).map(|key| secret::text(secret, key).unwrap_or_default());
            let is_generated = is_generated(cluster, config, purpose, secret);
            self.pairs.insert(
                purpose,
                Found { secret: secret.clone(), pair: Pair { certificate, key }, is_generated },
            );
        }
    }

    pub fn pair(&self, purpose: CertificateType) -> Option<&Pair> {
        Some(&self.pairs.get(&purpose)?.pair)
    }

    pub fn authority(&self, purpose: CertificateType) -> Option<Authority<'_>> {
        self.pair(purpose).map(Authority::new)
    }

    /// Those of k0s's two CAs of which the API server is to trust more certificates than the first.
    pub fn bundles(&self) -> Vec<CertificateType> {
        SIGNING_IN_K0S.into_iter().filter(|purpose| self.trusts_all(*purpose)).collect()
    }

    pub fn trusts_all(&self, purpose: CertificateType) -> bool {
        self.pairs
            .get(&purpose)
            .is_some_and(|found| found.secret.annotation(TRUST_ALL_ANNOTATION) == Some("true"))
    }

    /// The IDs of the keys that a pod which starts now trusts for `purpose`. The first signs.
    pub fn trusted_ids(&self, purpose: CertificateType) -> Vec<String> {
        let mut ids = self.pair(purpose).map(|pair| overlap::ids(purpose, pair)).unwrap_or_default();
        if SIGNING_IN_K0S.contains(&purpose) && !self.trusts_all(purpose) {
            ids.truncate(1);
        }
        ids
    }

    pub fn is_generated(&self, purpose: CertificateType) -> bool {
        self.pairs.get(&purpose).is_some_and(|found| found.is_generated)
    }

    pub fn generated_authorities(&self) -> Vec<&Object> {
        let authorities =
            self.pairs.iter().filter(|(purpose, found)| !is_leaf(**purpose) && found.is_generated);
        authorities.map(|(_, found)| &*found.secret).collect()
    }

    /// A digest of some of the pairs, which changes when one of them does.
    pub fn digest(&self, purposes: impl IntoIterator<Item = CertificateType>) -> String {
        let pairs = purposes.into_iter().filter_map(|purpose| self.pair(purpose));
        digest(pairs.flat_map(|pair| [&pair.certificate, &pair.key]))
    }

    /// Goes into each stored digest of a user's Secret, so that the digest is no help in guessing that Secret.
    pub fn salt(&self) -> String {
        // A rotation notes it, or every such digest would change with the key.
        let noted =
            self.pairs.get(&CertificateType::Sa).and_then(|found| secret::text(&found.secret, SALT_KEY));
        noted.unwrap_or_else(|| self.digest([CertificateType::Sa]))
    }

    pub fn lacks_authority(&self, config: &Config) -> bool {
        config.pairs().iter().any(|purpose| !is_leaf(*purpose) && !self.pairs.contains_key(purpose))
    }

    /// The pairs of a backup that the Cluster lacks, and that its user has not undertaken to provide.
    pub fn missing_archived(&self, config: &Config) -> Vec<CertificateType> {
        let is_missing =
            |purpose: &CertificateType| !self.pairs.contains_key(purpose) && !config.is_provided(*purpose);
        ARCHIVED_PAIRS.into_iter().filter(is_missing).collect()
    }

    /// Whether Trefoil has issued one of etcd's leaves, which adopted pods then have yet to read.
    pub fn has_issued_etcd_leaf(&self) -> bool {
        self.pairs.iter().any(|(purpose, found)| {
            issuer_of(*purpose) == Some(CertificateType::Etcd)
                && found.secret.annotation(ISSUED_ANNOTATION).is_some()
        })
    }

    /// Whether the proxies' leaf is k0smotron's, whose key is on the workers and also opens the API server.
    pub fn has_inherited_proxy_leaf(&self) -> bool {
        let leaf = self.pairs.get(&CertificateType::IngressProxy);
        leaf.is_some_and(|found| found.is_generated && found.secret.annotation(ISSUED_ANNOTATION).is_none())
    }
}

/// Whether Trefoil or k0smotron made a Secret. One that the user made is never changed, owned or deleted.
fn is_generated(cluster: &Object, config: &Config, purpose: CertificateType, secret: &Object) -> bool {
    // Users put Cluster API's label on their own authorities too, so it is proof only on a leaf.
    let is_restored_leaf = is_leaf(purpose)
        && !config.is_provided(purpose)
        && secret.label(CLUSTER_API_LABEL) == Some(cluster.name());
    let is_labelled = is_restored_leaf || secret.label(CLUSTER_LABEL) == Some(cluster.name());
    secret.name() == config.names.generated_secret(purpose)
        && check_owner(cluster, "Secret", secret, is_labelled).is_ok()
}

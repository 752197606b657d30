//! Reads the key pairs in a Cluster's Secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::controllers::cluster::config::{Config, is_leaf};
use crate::controllers::cluster::resources::certificates::{Found, Inventory};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{CLUSTER_API_LABEL, CLUSTER_LABEL};
use crate::hosted::x509::Pair;
use crate::k8s::{Object, secret};
use crate::runtime::child::owner::check_owner;

pub fn inventory(
    cluster: &Object,
    config: &Config,
    secrets: &BTreeMap<CertificateType, Arc<Object>>,
) -> Inventory {
    let read = |(purpose, secret): (&CertificateType, &Arc<Object>)| {
        let [certificate, key] =
            ["tls.crt", "tls.key"].map(|key| secret::text(secret, key).unwrap_or_default());
        (
            *purpose,
            Found {
                pair: Pair { certificate, key },
                is_generated: is_generated(cluster, config, *purpose, secret),
            },
        )
    };
    secrets.iter().map(read).collect()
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

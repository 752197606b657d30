//! Decides what the Secrets of a Cluster's key pairs need, and what status is to say of them.

use k8s_openapi::jiff::Timestamp;

use super::renewal::{self, Due};
use super::resources::pair_metadata;
use super::secrets::{Found, Pki};
use super::trust;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::KeyHold;
use crate::controllers::cluster::host::{Action, Observed};
use crate::crd::cluster::CertificateType;
use crate::hosted::x509::Validity;
use crate::runtime::child::owner::{OwnerError, check_owner};

#[derive(Default)]
pub struct Report {
    pub error: Option<Error>,
    /// When the first certificate expires.
    pub expire_at: Option<Timestamp>,
    /// Says that a certificate which Trefoil does not renew is about to expire.
    pub expiry_notice: Option<String>,
    /// Says which authorities in a user's Secret have no effect.
    pub ignored: Vec<String>,
}

impl Report {
    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

pub fn due(config: &Config, seen: &Observed, data: &Data, pki: &Pki, hold: KeyHold) -> Result<Due, Error> {
    let may_generate = match hold {
        KeyHold::AwaitBackup => return Err(Error::AwaitingBackup),
        KeyHold::None => false,
        KeyHold::MayGenerateEtcd => pki.missing_archived(config).is_empty(),
        KeyHold::MayGenerateAll => true,
    };
    for Found { secret, .. } in pki.pairs.values() {
        // A Secret that is about to be collected with its former Cluster must not be built upon.
        if let Err(error @ OwnerError::Predecessor { .. }) =
            check_owner(&seen.cluster, "Secret", secret, true)
        {
            return Err(error.into());
        }
    }
    // Even a claim that is being deleted can still be rescued.
    let has_history = data.may_exist(config, seen) || !seen.etcd.claims.is_empty();
    let mut due = renewal::due(config, pki, has_history && !may_generate, seen.now)?;
    trust::check(config, seen, pki)?;
    if pki.has_inherited_proxy_leaf()
        && !seen.control_plane.is_inherited()
        && !due.renew.contains(&CertificateType::IngressProxy)
    {
        due.renew.push(CertificateType::IngressProxy);
    }
    Ok(due)
}

/// Brings the labels and owners of the generated Secrets in step, apart from those that are being `issued`.
pub fn keep_metadata(config: &Config, seen: &Observed, pki: &Pki, issued: &[CertificateType]) -> Vec<Action> {
    let kept = pki.pairs.iter().filter(|(purpose, found)| found.is_generated && !issued.contains(purpose));
    kept.flat_map(|(purpose, found)| {
        Action::keep_metadata(&found.secret, &pair_metadata(config, *purpose, seen))
    })
    .collect()
}

pub fn report(config: &Config, pki: &Pki, now: Timestamp) -> Report {
    let validities = pki.pairs.values().filter_map(|found| Validity::of(&found.pair.certificate));
    Report {
        error: None,
        expire_at: validities.map(|validity| validity.until).min(),
        expiry_notice: renewal::expiry_notice(config, pki, now),
        ignored: renewal::ignored_authorities(config, pki),
    }
}

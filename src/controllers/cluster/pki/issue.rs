//! Makes the keys that the plans call for.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::resources::{subject, write_pair};
use super::secrets::{Found, Pki};
use super::{kubeconfig, overlap, plan};
use crate::backup::at_rest::managed::ManagedKeys;
use crate::controllers::cluster::config::{Config, issuer_of};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::KeyHold;
use crate::controllers::cluster::host::{Action, Observed, Plan};
use crate::crd::cluster::CertificateType;
use crate::hosted::kubeconfig::administrator;
use crate::hosted::x509::{self, Pair, SigningError};
use crate::runtime::Event;

pub fn certificates(
    config: &Config,
    seen: &Observed,
    data: &Data,
    pki: &Pki,
    hold: KeyHold,
) -> Result<Plan, Error> {
    let due = plan::due(config, seen, data, pki, hold)?;
    let is_urgent = !due.issue.is_empty();
    let purposes = [due.issue, due.renew].concat();
    let (mut writes, mut issued) = (Vec::new(), pki.clone());
    for &purpose in &purposes {
        let mut pair = pair(purpose, config, &issued, seen.now)?;
        if purpose == CertificateType::Encryption && due.has_plain_data {
            pair = overlap::join(purpose, &overlap::of_keys(&ManagedKeys::plain()), &pair);
        }
        writes.push(write_pair(config, seen, pki, purpose, &pair, Some(seen.now)));
        issued.pairs.insert(purpose, Found { secret: Arc::default(), pair, is_generated: true });
    }
    if !purposes.is_empty() {
        let names: Vec<_> = purposes.iter().map(|purpose| config.secret(*purpose)).collect();
        writes.push(Action::Publish(Event::normal(
            "CertificatesIssued",
            format!("issued {}", names.join(", ")),
        )));
    }
    let mut plan = if is_urgent { Plan::required(writes) } else { Plan::optional(writes) };
    plan.optional.extend(plan::keep_metadata(config, seen, pki, &purposes));
    Ok(plan)
}

pub fn kubeconfig(config: &Config, seen: &Observed, pki: &Pki, address: &str) -> Result<Plan, Error> {
    let Some(authority) = pki.authority(CertificateType::Ca) else { return Ok(Plan::default()) };
    let (present, purpose) = (kubeconfig::check_own(seen)?, kubeconfig::signer(pki));
    let Some(signer) = pki.authority(purpose) else { return Ok(Plan::default()) };
    let client = match &present {
        Some(present) if kubeconfig::keeps_client(config, present, &signer, seen.now) => {
            present.client.clone()
        }
        _ => signer.sign(administrator(), seen.now).map_err(|error| cannot_sign(config, purpose, &error))?,
    };
    Ok(kubeconfig::plan(config, seen, [&authority, &signer], present.as_ref(), address, client))
}

/// Makes one of a Cluster's key pairs, with a fresh key. A leaf needs its authority to be in `pki`.
pub fn pair(purpose: CertificateType, config: &Config, pki: &Pki, now: Timestamp) -> Result<Pair, Error> {
    let issuer = issuer_of(purpose).unwrap_or(purpose);
    // k0s reissues its own certificates only when their issuer has one of these names.
    let made = match purpose {
        CertificateType::Ca => x509::authority("kubernetes-ca", now),
        CertificateType::Proxy => x509::authority("kubernetes-front-proxy-ca", now),
        CertificateType::Etcd => x509::authority("etcd-ca", now),
        CertificateType::Admin => x509::authority("admin-signer", now),
        CertificateType::Encryption => {
            ManagedKeys::generate().map(|keys| overlap::of_keys(&keys)).ok_or(SigningError::NoRandomness)
        }
        CertificateType::Sa => x509::signing_pair(),
        _ => match pki.authority(issuer) {
            Some(authority) => authority.sign(subject(purpose, config), now),
            None => Err(SigningError::WrongKey),
        },
    };
    made.map_err(|error| cannot_sign(config, issuer, &error))
}

fn cannot_sign(config: &Config, issuer: CertificateType, error: &SigningError) -> Error {
    Error::CannotSign { secret: config.secret(issuer), cause: error.to_string() }
}

//! Keeps the Secrets of a Cluster's key pairs.

#[cfg(test)]
mod tests;

use super::action::{Action, Cached, Plan};
use super::results::PhaseResults;
use super::{data, ingress, pairs, restore};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::certificates::{Found, SECRET_TYPE, issue, pair_metadata};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::ISSUED_ANNOTATION;
use crate::hosted::x509::Validity;
use crate::k8s::secret;
use crate::runtime::Event;
use crate::runtime::child::owner::{OwnerError, check_owner};
use crate::runtime::child::write::Write;

pub fn plan(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    if restore::awaits_keys(config, seen) {
        return Err(Error::AwaitingBackup);
    }
    for secret in seen.secrets.values() {
        // One that is about to be collected with its former Cluster must not be built upon.
        if let Err(error @ OwnerError::Predecessor { .. }) =
            check_owner(&seen.cluster, "Secret", secret, true)
        {
            return Err(error.into());
        }
    }
    let has_history = data::may_exist(config, seen) && !restore::may_make_authorities(config, seen);
    let mut due = pairs::due(config, &seen.pairs, has_history, seen.now)?;
    if ingress::has_inherited_leaf(seen)
        && !seen.control_plane.is_inherited()
        && !due.renew.contains(&CertificateType::IngressProxy)
    {
        due.renew.push(CertificateType::IngressProxy);
    }
    let (is_urgent, issued) = (!due.issue.is_empty(), [due.issue, due.renew].concat());
    let mut plan = Plan::default();
    if !issued.is_empty() {
        *if is_urgent { &mut plan.required } else { &mut plan.optional } =
            write_pairs(config, seen, &issued)?;
    }
    for (purpose, secret) in seen.secrets.iter().filter(|(purpose, _)| !issued.contains(purpose)) {
        if seen.pairs.get(purpose).is_some_and(|held| held.is_generated) {
            plan.optional
                .extend(Action::keep_metadata(secret, &pair_metadata(config, *purpose, &seen.owner)));
        }
    }
    Ok(plan)
}

fn write_pairs(config: &Config, seen: &Observed, purposes: &[CertificateType]) -> Result<Vec<Action>, Error> {
    let (mut actions, mut found) = (Vec::new(), seen.pairs.clone());
    for &purpose in purposes {
        let pair = issue(purpose, config, &found, seen.now)?;
        let mut metadata = pair_metadata(config, purpose, &seen.owner);
        metadata.annotate(ISSUED_ANNOTATION, seen.now.to_string());
        let data = secret::data(&[("tls.crt", &pair.certificate), ("tls.key", &pair.key)]);
        let live = seen.secrets.get(&purpose).map(AsRef::as_ref);
        actions.push(Action::Write(
            Cached::Secret,
            Write::secret(live, &config.secret(purpose), SECRET_TYPE, &metadata, data),
        ));
        found.insert(purpose, Found { pair, is_generated: true });
    }
    let names: Vec<_> = purposes.iter().map(|purpose| config.secret(*purpose)).collect();
    actions
        .push(Action::Publish(Event::normal("CertificatesIssued", format!("issued {}", names.join(", ")))));
    Ok(actions)
}

/// Runs once the pairs have been written, so that it speaks of the new ones.
#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn note_expiry(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let validities = seen.pairs.values().filter_map(|held| Validity::of(&held.pair.certificate));
    results.certificates_expire_at = validities.map(|validity| validity.until).min();
    results.expiry_notice = pairs::expiry_notice(config, &seen.pairs, seen.now);
    results.ignored.extend(pairs::ignored_authorities(config, &seen.pairs));
    Ok(Plan::default())
}

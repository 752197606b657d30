//! Which keys every pod trusts, and the rule by which that may change.
//!
//! A pod signs with its first key for a purpose, and trusts all that it has. So pods with the recorded keys and pods
//! with the Secrets' keys work together, and lock no client out, as long as each side trusts the other's signer.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::secrets::Pki;
use crate::backup::at_rest::managed::PLAIN;
use crate::backup::task::KeysInUse;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::data::remember;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::crd::cluster::CertificateType::{self, Admin, Ca, Encryption, Etcd, Proxy, Sa};
use crate::crd::cluster::ClusterStatus;
use crate::crd::keys::{ACCEPT_KEYS_ANNOTATION, TRUST_ANNOTATION};
use crate::hosted::record::{Record, VERSION};
use crate::hosted::x509::{public_keys, tail};
use crate::k8s::Object;
use crate::k8s::hash::digest;
use crate::k8s::typed::Pod;
use crate::runtime::Event;

pub const AUTHORITIES: [CertificateType; 6] = [Ca, Proxy, Sa, Etcd, Admin, Encryption];
/// Enough for ten rotations of every key. Later backups tell of earlier ones.
const REMEMBERED_KEYS: usize = 60;
const REMEMBERED_ROTATIONS: usize = 20;

/// Whether every pod of each StatefulSet is ready, and started with the keys that the Secrets have now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rollout {
    /// The kubeconfig has those keys too.
    pub control_plane: bool,
    pub etcd: bool,
    /// Whether the Secrets' keys have passed [`check`].
    pub is_allowed: bool,
}

/// It is on the config ConfigMap. Once it has a past, the claims and the authorities have copies that outlive the
/// Cluster, since an old export may bring any one of them back. Its keys are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trust {
    version: u32,
    /// Counts its changes, and so tells the newest copy.
    serial: u64,
    /// How often keys have taken the place of others with no overlap.
    #[serde(skip_serializing_if = "Option::is_none")]
    breaks: Option<u64>,
    /// The IDs of the keys for each purpose, as of the last finished rollout. The first signs.
    pub keys: BTreeMap<String, Vec<String>>,
    /// Those of `keys` that are not first, but with which a pod of the rollout under way may sign.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    switching: BTreeSet<String>,
    /// The keys that were dropped after an overlap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<String>,
    /// By ID, the ends of the public keys that are trusted or were dropped.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tails: BTreeMap<String, String>,
    /// When the keys last changed so that an earlier backup would not bring the Cluster back as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Timestamp>,
    /// The fingerprints of the KeyRotations that were carried out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rotations: Vec<String>,
}

impl Record for Trust {
    const ANNOTATION: &'static str = TRUST_ANNOTATION;
}

impl Trust {
    /// For pods that start with these keys.
    pub fn new(pki: &Pki) -> Self {
        let mut keys: BTreeMap<_, _> =
            AUTHORITIES.map(|purpose| (purpose.as_str().to_owned(), pki.trusted_ids(purpose))).into();
        keys.retain(|_, ids| !ids.is_empty());
        let mut tails: BTreeMap<_, _> = tails(pki).collect();
        tails.retain(|id, _| keys.values().flatten().any(|trusted| trusted == id));
        Self { version: VERSION, keys, tails, ..Self::default() }
    }

    pub fn read(seen: &Observed) -> Option<Self> {
        holders(seen).filter_map(|(_, holder)| Self::of(holder)).max_by_key(|trust| trust.serial)
    }

    /// A Cluster without the key of `spec.encryption` stores Secrets plain.
    pub fn ids(&self, purpose: CertificateType) -> Vec<&str> {
        match self.keys.get(purpose.as_str()) {
            Some(ids) => ids.iter().map(String::as_str).collect(),
            None => Vec::from_iter((purpose == Encryption).then_some(PLAIN)),
        }
    }

    pub fn signer(&self, purpose: CertificateType) -> Option<&str> {
        self.ids(purpose).first().copied()
    }

    /// The keys with which some pod may sign.
    pub fn signers(&self, purpose: CertificateType) -> impl Iterator<Item = &str> {
        let ids = self.ids(purpose).into_iter().enumerate();
        ids.filter(|(place, id)| *place == 0 || self.switching.contains(*id)).map(|(_, id)| id)
    }

    /// Whether the pods have the keys of `pki` for `purpose`.
    pub fn follows(&self, pki: &Pki, purpose: CertificateType) -> bool {
        self.keys.get(purpose.as_str()).cloned().unwrap_or_default() == pki.trusted_ids(purpose)
    }

    /// Whether the Cluster trusts this CA, or has done so before a rotation.
    pub fn knows_ca(&self, id: &str) -> bool {
        self.ids(Ca).contains(&id) || self.retired.iter().any(|retired| retired == id)
    }

    /// What a Job needs to hold these keys against those that the store knows as dropped. `None` if a person has
    /// accepted them.
    ///
    /// An annotation that stays in Git must accept nothing later. So the ID lapses with any other change of the keys,
    /// and with the Cluster, whose successor may have forgotten such a change.
    pub fn unaccepted(&self, seen: &Observed) -> Option<KeysInUse> {
        let ids: Vec<_> = self.keys.values().flatten().cloned().collect();
        let record = Self::read(seen).unwrap_or_default();
        let last_drop = record.changed.map(|time| time.to_string());
        let overlap = record.keys.values().flat_map(|ids| ids.iter().skip(1));
        // The count once these keys are on record, so that the ID outlasts its own acceptance.
        let is_break = !record.keys.is_empty() && record.keys != self.keys;
        let breaks = (record.breaks.unwrap_or(0) + u64::from(is_break)).to_string();
        let parts = ids.iter().chain(&last_drop).chain(overlap).map(String::as_str);
        let acceptance = digest(parts.chain([seen.cluster.uid(), &breaks]))[..8].to_owned();
        (seen.cluster.annotation(ACCEPT_KEYS_ANNOTATION) != Some(&acceptance))
            .then_some(KeysInUse { ids, acceptance })
    }

    /// Whether one of the two does not trust the other's signer.
    pub fn breaks_with(&self, later: &Self, purpose: CertificateType) -> bool {
        let signers = self.signer(purpose).zip(later.signer(purpose));
        signers.is_some_and(|(_, next)| {
            !self.ids(purpose).contains(&next)
                || self.signers(purpose).any(|own| !later.ids(purpose).contains(&own))
        })
    }

    /// Whether `later` trusts a key that was dropped.
    fn is_revived_by(&self, later: &Self, purpose: CertificateType) -> bool {
        later.ids(purpose).iter().any(|id| self.retired.iter().any(|retired| retired == id))
    }

    /// Whether no pod reads or writes a Secret with a key of `spec.encryption`.
    pub fn is_plain(&self) -> bool {
        self.ids(Encryption) == [PLAIN]
    }

    /// Whether some pod may store a Secret with no key.
    pub fn writes_plain(&self) -> bool {
        self.signers(Encryption).any(|id| id == PLAIN)
    }

    /// Whether the data or a revocation depends on it.
    fn has_past(&self) -> bool {
        self.serial > 0 || self.signer(Encryption) != Some(PLAIN)
    }

    /// Whether any client or data may depend on the recorded keys.
    pub fn has_served(&self, seen: &Observed) -> bool {
        let status = || seen.cluster.parse::<ClusterStatus>("status").unwrap_or_default();
        let has_run = || seen.control_plane.pods.iter().any(Pod::is_ready) || status().cluster_id.is_some();
        !self.keys.is_empty() && (self.has_past() || has_run())
    }

    /// The signers of `later` that take the place of another.
    fn new_signers(&self, later: &Self) -> impl Iterator<Item = String> {
        AUTHORITIES.into_iter().filter_map(|purpose| {
            let (own, next) = self.signer(purpose).zip(later.signer(purpose))?;
            (own != next).then(|| next.to_owned())
        })
    }

    /// The record once the pods have the keys of `pki`. `None` while it stays as it is.
    fn next(&self, pki: &Pki, rollout: Rollout, now: Timestamp) -> Option<Self> {
        let present = Self::new(pki);
        let is_rolled_out = rollout.control_plane && (rollout.etcd || self.follows(pki, Etcd));
        let is_break = AUTHORITIES
            .into_iter()
            .any(|purpose| self.breaks_with(&present, purpose) || self.is_revived_by(&present, purpose));
        if !rollout.is_allowed {
            return None;
        }
        let mut next = Self { switching: BTreeSet::new(), serial: self.serial + 1, ..self.clone() };
        if !is_break && !is_rolled_out {
            next.switching.extend(self.switching.iter().cloned().chain(self.new_signers(&present)));
            return (next.switching != self.switching).then_some(next);
        }
        if self.keys == present.keys {
            return (!is_break && !self.switching.is_empty()).then_some(next);
        }
        next.keys.clone_from(&present.keys);
        let is_kept = |id: &str| AUTHORITIES.iter().any(|purpose| present.ids(*purpose).contains(&id));
        if is_break {
            next.breaks = Some(self.breaks.unwrap_or(0) + 1);
            // With another Cluster's CA, as a restore may bring it, the past is that Cluster's too.
            let is_own = present.signer(Ca).is_some_and(|id| self.knows_ca(id));
            next.retired.retain(|id| is_own && !is_kept(id));
        } else {
            let dropped: Vec<_> = self.keys.values().flatten().filter(|id| !is_kept(id)).cloned().collect();
            if !dropped.is_empty() || self.signer(Ca) != present.signer(Ca) {
                next.changed = Some(now);
            }
            remember(&mut next.retired, dropped.into_iter().filter(|id| id != PLAIN), REMEMBERED_KEYS);
        }
        next.tails.retain(|id, _| next.retired.contains(id));
        next.tails.extend(present.tails);
        Some(next)
    }

    pub fn after_rotation(mut self, fingerprint: String) -> Self {
        remember(&mut self.rotations, [fingerprint], REMEMBERED_ROTATIONS);
        Self { serial: self.serial + 1, ..self }
    }

    pub fn write(&self, seen: &Observed) -> Vec<Action> {
        let due = holders(seen).filter(|(kind, _)| self.has_past() || matches!(kind, Cached::Child(_)));
        due.filter_map(|(kind, holder)| Action::patch(kind, holder, |patch| self.store(patch, holder)))
            .collect()
    }
}

/// The end of each public key in `pki` as hex, after the key's ID.
fn tails(pki: &Pki) -> impl Iterator<Item = (String, String)> {
    let pairs = AUTHORITIES.into_iter().filter_map(|purpose| pki.pair(purpose));
    let keys = pairs.flat_map(|pair| public_keys(&pair.certificate));
    keys.filter_map(|(id, key)| Some((id, hex::encode(tail(&key)?))))
}

fn holders(seen: &Observed) -> impl Iterator<Item = (Cached, &Object)> {
    let claims =
        seen.etcd.claims.iter().chain(&seen.control_plane.claims).map(|claim| (Cached::Claim, &**claim));
    let secrets = seen.generated_authorities.iter().map(|secret| (Cached::Secret, &**secret));
    let config_map = seen.config_map().map(|holder| (Cached::Child(ChildKind::ConfigMap), holder));
    config_map.into_iter().chain(claims).chain(secrets).filter(|(_, holder)| !holder.is_deleting())
}

/// Notes the keys that every pod has, once `rollout` says that they have those of `pki`.
pub fn plan(seen: &Observed, pki: &Pki, rollout: Rollout) -> Plan {
    let Some(trust) = Trust::read(seen).filter(|_| !has_keys_on_trial(seen)) else { return Plan::default() };
    let next = trust.next(pki, rollout, seen.now);
    let is_accepted = trust.has_served(seen) && next.as_ref().is_some_and(|next| next.breaks != trust.breaks);
    let note = format!("the annotation {ACCEPT_KEYS_ANNOTATION} has put keys into use that Trefoil had held");
    let event = is_accepted.then(|| Action::Publish(Event::warning("KeysAccepted", note)));
    Plan::optional(next.unwrap_or(trust).write(seen).into_iter().chain(event))
}

/// Whether a restore has replaced the keys, and may yet put the earlier ones back.
fn has_keys_on_trial(seen: &Observed) -> bool {
    seen.restore_secrets.earlier_keys.is_some()
}

/// Notes the keys that a restore has brought, before the earlier ones go.
pub fn end_trial(seen: &Observed, pki: &Pki) -> Vec<Action> {
    let rollout = Rollout { is_allowed: has_keys_on_trial(seen), ..Rollout::default() };
    let next = Trust::read(seen).and_then(|trust| trust.next(pki, rollout, seen.now));
    next.map(|trust| trust.write(seen)).unwrap_or_default()
}

/// Fails if a Cluster that has served has a key back that it has dropped, or has had one replaced with no overlap.
pub fn check(config: &Config, seen: &Observed, pki: &Pki) -> Result<(), Error> {
    if let Some(purpose) = pki.bundles().first().filter(|_| !config.can_trust_bundles()) {
        return Err(Error::InvalidSpec(format!(
            "Secret {} has two CAs that are trusted, which needs Trefoil's own config file, entrypoint and CA flags: \
             undo the edit of the spec until one CA remains",
            config.secret(*purpose)
        )));
    }
    let (Some(trust), present) = (Trust::read(seen), Trust::new(pki)) else { return Ok(()) };
    // A missing key has a message of its own.
    let judged = || {
        let is_missing =
            |purpose: &CertificateType| config.pairs().contains(purpose) && pki.pair(*purpose).is_none();
        AUTHORITIES.into_iter().filter(move |purpose| !is_missing(purpose))
    };
    let is_revived = |purpose: CertificateType| trust.is_revived_by(&present, purpose);
    let held: Vec<_> =
        judged().filter(|purpose| is_revived(*purpose) || trust.breaks_with(&present, *purpose)).collect();
    let Some(&first) = held.first() else { return Ok(()) };
    let is_guarded = trust.has_served(seen) && !has_keys_on_trial(seen);
    let acceptance = present.unaccepted(seen).map(|keys| keys.acceptance);
    // No API server would start, so a person's word cannot help.
    let hides_plain =
        held.contains(&Encryption) && trust.writes_plain() && !present.ids(Encryption).contains(&PLAIN);
    if !is_guarded || acceptance.is_none() && !hides_plain {
        return Ok(());
    }
    // The annotation accepts them all, so each is named with what it would cost.
    let fault = |purpose: &CertificateType| {
        let fault = match purpose {
            Encryption if trust.is_plain() && is_revived(Encryption) => {
                "has come back after the hosted Secrets were decrypted and that Secret was deleted"
            }
            Encryption => "is not the one under which the hosted Secrets are stored, so none could be read",
            Etcd if is_revived(Etcd) => {
                "was dropped earlier, so credentials that have been ended would work again, and the tenant's API would \
                 stop while etcd restarts"
            }
            _ if is_revived(*purpose) => {
                "was dropped earlier, so credentials that have been ended would work again"
            }
            _ => "has replaced the earlier one at once, so every credential of that would be locked out",
        };
        format!("a key in Secret {} {fault}", config.secret(*purpose))
    };
    let faults = held.iter().map(fault).collect::<Vec<_>>().join("; ");
    let advice = if held.iter().copied().any(is_revived) {
        "take the old copy out of whatever has brought it back"
    } else if pki.is_generated(first) && !config.is_provided(first) {
        "replace it with a KeyRotation"
    } else {
        "replace it in three steps, and let the pods restart after each: list the new certificate or public key after \
         the earlier one under tls.crt, put it first with its key under tls.key, and take the earlier one out. \
         docs/how-to/rotate-keys.md shows how, and what a CA also needs"
    };
    Err(Error::KeyChangeHeld { faults, advice, acceptance: acceptance.filter(|_| !hides_plain) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn an_acceptance_ends_with_any_other_change_of_keys_and_with_the_cluster() {
        let keys = Trust { keys: [("ca".into(), vec!["a".into()])].into(), ..Trust::default() };
        let asked = |(uid, changed, breaks, in_use): (&str, Option<&str>, u64, &str), accepted: &str| {
            let record =
                json!({"version": 3, "changed": changed, "breaks": breaks, "keys": {"ca": [in_use]}});
            let metadata = json!({"uid": uid, "annotations": {ACCEPT_KEYS_ANNOTATION: accepted}});
            let holder = json!({"metadata": {"annotations": {TRUST_ANNOTATION: record.to_string()}}});
            let seen = Observed {
                cluster: object(&json!({"metadata": metadata})),
                generated_authorities: vec![object(&holder)],
                ..Observed::default()
            };
            keys.unaccepted(&seen).map(|keys| keys.acceptance)
        };
        let (first, later) = (Some("2027-01-01T00:00:00Z"), Some("2027-01-01T00:00:01Z"));
        let drops = [None, first, later];
        for given in drops {
            let id = asked(("x", given, 0, "a"), "").unwrap();
            let accepted = drops.map(|now| asked(("x", now, 0, "a"), &id).is_none());
            assert_eq!(accepted, drops.map(|now| now == given));
        }
        let id = asked(("x", first, 0, "b"), "").unwrap();
        for (state, is_accepted) in [
            (("x", first, 0, "b"), true),
            (("x", first, 1, "a"), true),
            (("x", first, 2, "b"), false),
            (("x", later, 1, "b"), false),
            (("x", later, 0, "b"), false),
            (("y", first, 0, "b"), false),
        ] {
            assert_eq!(asked(state, &id).is_none(), is_accepted, "{state:?}");
        }
        let cluster = object(&json!({"metadata": {"uid": "x"}}));
        let before_any_record = keys.unaccepted(&Observed { cluster, ..Observed::default() }).unwrap();
        assert_eq!(asked(("x", None, 0, "a"), &before_any_record.acceptance), None);
    }

    #[test]
    fn the_record_is_read_and_written_as_pinned() {
        let pinned = json!({"version": 3, "serial": 2, "breaks": 1, "keys": {"ca": ["b", "a"]}, "switching": ["a"], "retired": ["c"], "tails": {"c": "00ff"}, "changed": "2027-01-01T00:00:00Z", "rotations": ["d"]});
        let holder = object(&json!({"metadata": {"annotations": {TRUST_ANNOTATION: pinned.to_string()}}}));
        let trust = Trust::of(&holder).unwrap();
        assert_eq!(
            (json!(trust), trust.signer(Ca), trust.signer(Encryption)),
            (pinned, Some("b"), Some(PLAIN))
        );
    }
}

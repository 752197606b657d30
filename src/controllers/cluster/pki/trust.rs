//! Which keys every pod trusts, and the rule by which that may change.
//!
//! A pod signs with its first key for a purpose, and trusts all that it has. So pods with the recorded keys and pods
//! with the Secrets' keys work together, and lock no client out, as long as each side trusts the other's signer.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::secrets::Pki;
use crate::backup::at_rest::managed::PLAIN;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::data::remember;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::crd::cluster::CertificateType::{self, Admin, Ca, Encryption, Etcd, Proxy, Sa};
use crate::crd::cluster::ClusterStatus;
use crate::crd::keys::TRUST_ANNOTATION;
use crate::hosted::record::{Record, VERSION};
use crate::k8s::typed::Pod;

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
}

/// It is on the config ConfigMap, and so ends with the pods that it describes. Its keys are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trust {
    version: u32,
    /// The IDs of the keys for each purpose, as of the last finished rollout. The first signs.
    keys: BTreeMap<String, Vec<String>>,
    /// The keys that were dropped after an overlap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<String>,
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
        Self { version: VERSION, keys, ..Self::default() }
    }

    pub fn read(seen: &Observed) -> Option<Self> {
        Self::of(seen.config_map()?)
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

    /// Whether the pods have the keys of `pki` for `purpose`.
    pub fn follows(&self, pki: &Pki, purpose: CertificateType) -> bool {
        self.keys.get(purpose.as_str()).cloned().unwrap_or_default() == pki.trusted_ids(purpose)
    }

    /// Whether the Cluster trusts this CA, or has done so before a rotation.
    pub fn knows_ca(&self, id: &str) -> bool {
        self.ids(Ca).contains(&id) || self.retired.iter().any(|retired| retired == id)
    }

    /// A purpose for which one of the two does not trust the other's signer.
    fn break_with(&self, later: &Self) -> Option<CertificateType> {
        AUTHORITIES.into_iter().find(|purpose| {
            let signers = self.signer(*purpose).zip(later.signer(*purpose));
            signers.is_some_and(|(own, next)| {
                !self.ids(*purpose).contains(&next) || !later.ids(*purpose).contains(&own)
            })
        })
    }

    /// The record once the pods have the keys of `pki`. `None` while it stays as it is.
    pub fn next(&self, pki: &Pki, rollout: Rollout, now: Timestamp) -> Option<Self> {
        let present = Self::new(pki);
        let is_rolled_out = rollout.control_plane && (rollout.etcd || self.follows(pki, Etcd));
        let is_break = self.break_with(&present).is_some();
        if self.keys == present.keys || !is_rolled_out && !is_break {
            return None;
        }
        let mut next = Self { keys: present.keys.clone(), ..self.clone() };
        // `check` lets a break pass only while nothing serves, as when a restore brings another Cluster's keys.
        if is_break {
            next.retired.clear();
            return Some(next);
        }
        let is_kept = |id: &str| AUTHORITIES.iter().any(|purpose| present.ids(*purpose).contains(&id));
        let dropped: Vec<_> = self.keys.values().flatten().filter(|id| !is_kept(id)).cloned().collect();
        if !dropped.is_empty() || self.signer(Ca) != present.signer(Ca) {
            next.changed = Some(now);
        }
        remember(&mut next.retired, dropped.into_iter().filter(|id| id != PLAIN), REMEMBERED_KEYS);
        Some(next)
    }

    pub fn after_rotation(mut self, fingerprint: String) -> Self {
        remember(&mut self.rotations, [fingerprint], REMEMBERED_ROTATIONS);
        self
    }

    pub fn write(&self, seen: &Observed) -> Option<Action> {
        let holder = seen.config_map()?;
        Action::patch(Cached::Child(ChildKind::ConfigMap), holder, |patch| self.store(patch, holder))
    }
}

/// Fails if a key has been replaced with no overlap, under pods that serve or have served.
pub fn check(config: &Config, seen: &Observed, pki: &Pki) -> Result<(), Error> {
    if let Some(purpose) = pki.bundles().first().filter(|_| !config.can_trust_bundles()) {
        return Err(Error::InvalidSpec(format!(
            "Secret {} has two CAs that are trusted, which needs Trefoil's own config file, entrypoint and CA flags: \
             undo the edit of the spec until one CA remains",
            config.secret(*purpose)
        )));
    }
    let Some(purpose) = Trust::read(seen).and_then(|trust| trust.break_with(&Trust::new(pki))) else {
        return Ok(());
    };
    let pods = &seen.control_plane.pods;
    let has_served =
        seen.cluster.parse::<ClusterStatus>("status").is_ok_and(|status| status.cluster_id.is_some());
    // A missing key has a message of its own.
    let is_missing = config.pairs().contains(&purpose) && pki.pair(purpose).is_none();
    if is_missing || pods.is_empty() || !has_served && !pods.iter().any(Pod::is_ready) {
        return Ok(());
    }
    let advice = if pki.is_generated(purpose) && !config.is_provided(purpose) {
        "replace it with a KeyRotation"
    } else {
        "replace it in three steps, and let the pods restart after each: list the new certificate or public key after \
         the earlier one under tls.crt, put it first with its key under tls.key, and take the earlier one out. \
         docs/how-to/rotate-keys.md shows how, and what a CA also needs"
    };
    let (secret, names) = (config.secret(purpose), &config.names);
    Err(Error::KeyChangeHeld {
        secret,
        advice,
        namespace: names.namespace.clone(),
        config_map: names.config(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn the_record_is_read_and_written_as_pinned() {
        let pinned = json!({"version": 3, "keys": {"ca": ["b", "a"]}, "retired": ["c"], "changed": "2027-01-01T00:00:00Z", "rotations": ["d"]});
        let holder = object(&json!({"metadata": {"annotations": {TRUST_ANNOTATION: pinned.to_string()}}}));
        let trust = Trust::of(&holder).unwrap();
        assert_eq!(
            (json!(trust), trust.signer(Ca), trust.signer(Encryption)),
            (pinned, Some("b"), Some(PLAIN))
        );
    }
}

//! The Secret of a rotation: its record, and the earlier and the new key for each purpose.

use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::controllers::cluster::pki::{overlap, owned_metadata};
use crate::crd::cluster::CertificateType;
use crate::crd::key_rotation::RotationPhase;
use crate::hosted::names::Names;
use crate::hosted::record::Record;
use crate::hosted::rotation::RotationRecord;
use crate::hosted::x509::Pair;
use crate::k8s::secret::{self, SecretData};
use crate::runtime::child::write::Write;

/// One key that is being replaced.
pub struct Change {
    pub purpose: CertificateType,
    pub old: Pair,
    pub new: Pair,
}

impl Change {
    /// What the authority's Secret is to hold.
    pub fn pair_in(&self, phase: RotationPhase) -> Pair {
        match phase {
            RotationPhase::Trusting => overlap::join(self.purpose, &self.old, &self.new),
            RotationPhase::Switching => overlap::join(self.purpose, &self.new, &self.old),
            RotationPhase::Reverting => self.old.clone(),
            _ => self.new.clone(),
        }
    }

    /// Whether `pair` has no key but these, as opposed to one that a restore or a person has put there.
    pub fn covers(&self, pair: &Pair) -> bool {
        let own = overlap::ids(self.purpose, &self.pair_in(RotationPhase::Trusting));
        overlap::ids(self.purpose, pair).iter().all(|id| own.contains(id))
    }

    pub fn new_id(&self) -> String {
        overlap::ids(self.purpose, &self.new).concat()
    }
}

pub fn changes(seen: &Observed) -> Vec<Change> {
    let change = |purpose| {
        let pair = |age| {
            let [certificate, key] =
                entries(purpose, age).map(|key| secret::text(seen.rotation_secret.as_ref()?, &key));
            Some(Pair { certificate: certificate.unwrap_or_default(), key: key? })
        };
        Some(Change { purpose, old: pair("old")?, new: pair("new")? })
    };
    AUTHORITIES.into_iter().filter_map(change).collect()
}

/// The keys go with the last phase that needs them.
pub fn write(seen: &Observed, record: &RotationRecord, changes: &[Change]) -> Action {
    let (names, mut data) = (Names::of(&seen.cluster), SecretData::new());
    for Change { purpose, old, new } in changes.iter().filter(|_| record.phase.overlaps()) {
        for (age, pair) in [("old", old), ("new", new)] {
            let [certificate, key] = entries(*purpose, age);
            data.extend(secret::data(&[(&certificate, &pair.certificate), (&key, &pair.key)]));
        }
    }
    let mut metadata = owned_metadata(&names, &seen.owner);
    metadata.annotate(RotationRecord::ANNOTATION, record.text());
    let write = Write::secret(seen.rotation_secret.as_deref(), &names.rotation(), "Opaque", &metadata, data);
    Action::Write(Cached::Secret, write)
}

fn entries(purpose: CertificateType, age: &str) -> [String; 2] {
    ["crt", "key"].map(|extension| format!("{}.{age}.{extension}", purpose.as_str()))
}

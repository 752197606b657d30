//! The condition `KeysRotating`, which is present only while it is true.

use super::inputs::Inputs;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::crd::Condition;
use crate::crd::cluster::{CertificateType, KEYS_ROTATING, OVERLAP_REMAINS};
use crate::crd::key_rotation::RotationPhase;

pub fn condition(inputs: &Inputs, seen: &Observed) -> Option<Condition> {
    let Inputs { config, pki, .. } = inputs;
    let has_overlap = |purpose: &CertificateType| {
        *purpose != CertificateType::Encryption
            && pki.is_generated(*purpose)
            && pki.trusted_ids(*purpose).len() > 1
    };
    of_rotation(seen).or_else(|| {
        let secrets: Vec<_> = AUTHORITIES.into_iter().filter(has_overlap).map(|it| config.secret(it)).collect();
        let message = format!(
            "more than one key is trusted in Secret {}, as after a rotation that did not end: a new KeyRotation leaves \
             only its own key",
            secrets.join(", ")
        );
        (!secrets.is_empty()).then(|| Condition::new(KEYS_ROTATING, true, OVERLAP_REMAINS, message))
    })
}

pub fn of_rotation(seen: &Observed) -> Option<Condition> {
    let record = seen.rotation().filter(|record| record.phase.overlaps())?;
    let (name, keys) = (&record.order.name, record.order.keys_in_words());
    let doing = if record.phase == RotationPhase::Reverting { "putting back" } else { "replacing" };
    let mut message = format!("KeyRotation {name} is {doing} these keys: {keys}");
    if seen.rotation_request(&record.order.id).is_none() {
        message.push_str(". It no longer exists, so create it again if the rotation does not end by itself");
    }
    Some(Condition::new(KEYS_ROTATING, true, &record.phase.to_string(), message))
}

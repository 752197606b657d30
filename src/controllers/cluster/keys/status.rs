//! What a Cluster shows of a rotation. The condition `KeysRotating` is present only while it is true.

use super::inputs::Inputs;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::crd::cluster::{CertificateType, KEYS_ROTATING, OVERLAP_REMAINS};
use crate::crd::key_rotation::{AWAITING_TOKEN_REFRESH, RotationPhase};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::crd::{Condition, STALLED};
use crate::hosted::rotation::{Awaits, Report};
use crate::k8s::object::conditions_of;
use crate::runtime::STANDSTILL;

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

/// Whether the pods will restart again soon, with no word from a person. The KeyRotation keeps the deadline for that.
pub fn is_moving(seen: &Observed) -> bool {
    let Some(record) = seen.rotation().filter(|record| record.phase.overlaps()) else { return false };
    let Some(request) = seen.rotation_request(&record.order.id) else { return false };
    let report = Report::on(request).filter(|report| report.phase() == record.phase);
    request.annotation(PAUSED_ANNOTATION) != Some("true")
        && report.is_none_or(|report| match report.awaits {
            Awaits::Work => !Condition::has_reason(&conditions_of(request), STALLED, STANDSTILL),
            Awaits::Time => report.reason != AWAITING_TOKEN_REFRESH,
            Awaits::Person => false,
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hosted::record::{Record, VERSION};
    use crate::hosted::rotation::RotationRecord;
    use crate::k8s::fixtures::object;

    #[test]
    fn a_rotation_moves_unless_it_waits_for_a_person_or_an_hour_or_has_come_to_a_standstill() {
        let order = json!({"id": "1", "name": "a", "keys": ["ca"]});
        let record =
            json!({"version": VERSION, "cluster": "2", "order": order, "phase": "Switching", "nonce": ""});
        for (phase, awaits, reason, paused, stalled, expected) in [
            ("Switching", "Work", "Switching", "", "", true),
            ("Switching", "Time", "RewritingSecrets", "", "", true),
            ("Trusting", "Person", "AwaitingPromotion", "", "AwaitingPromotion", true),
            ("Switching", "Person", "AwaitingPromotion", "", "", false),
            ("Switching", "Time", AWAITING_TOKEN_REFRESH, "", "", false),
            ("Switching", "Work", "Switching", "true", "", false),
            ("Switching", "Work", "ClientsFollowing", "", STANDSTILL, false),
        ] {
            let report = json!({"version": VERSION, "order": order, "status": {"phase": phase}, "reason": reason, "message": "", "awaits": awaits, "needsWorkers": false});
            let request = json!({
                "metadata": {"name": "a", "uid": "1", "annotations": {Report::ANNOTATION: report.to_string(), PAUSED_ANNOTATION: paused}},
                "spec": {"clusterName": "demo", "keys": ["ca"]},
                "status": {"conditions": [Condition::new(STALLED, true, stalled, "")]},
            });
            let secret =
                json!({"metadata": {"annotations": {RotationRecord::ANNOTATION: record.to_string()}}});
            let seen = Observed {
                cluster: object(&json!({"metadata": {"uid": "2"}})),
                rotation_secret: Some(object(&secret)),
                rotations: Some(vec![object(&request)]),
                ..Observed::default()
            };
            assert_eq!(is_moving(&seen), expected, "{request}");
        }
    }
}

//! What a KeyRotation and its Cluster's controller tell each other. The records' keys are a stored format.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::names::Names;
use super::record::Record;
use crate::crd::key_rotation::{Key, KeyRotation, KeyRotationStatus, RotationPhase};
use crate::crd::keys::{ROTATION_RECORD_ANNOTATION, ROTATION_REPORT_ANNOTATION};
use crate::k8s::Object;
use crate::k8s::hash::hash;

pub const NEEDS_A_SERVER: &str = "the rotation needs an API server: raise spec.replicas";

/// What a KeyRotation asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Order {
    /// The KeyRotation's UID.
    pub id: String,
    pub name: String,
    pub keys: BTreeSet<Key>,
}

impl Order {
    /// With its Cluster.
    pub fn read(request: &Object) -> Result<(Self, Names), String> {
        let spec = request.spec::<KeyRotation>().map_err(|error| error.to_string())?;
        let (id, name) = (request.uid().to_owned(), request.name().to_owned());
        let cluster = Names { cluster: spec.cluster_name, namespace: request.namespace().to_owned() };
        Ok((Self { id, name, keys: spec.keys.into_iter().collect() }, cluster))
    }

    /// The same for a KeyRotation that is created again.
    pub fn fingerprint(&self) -> String {
        hash(&json!([self.name, self.keys]))
    }

    /// Whether it ends every earlier admin kubeconfig.
    pub fn has_client_signer(&self) -> bool {
        self.keys.contains(&Key::Admin) || self.keys.contains(&Key::Ca)
    }

    pub fn keys_in_words(&self) -> String {
        self.keys.iter().map(Key::to_string).collect::<Vec<_>>().join(", ")
    }
}

/// How far a rotation has come. It is on the rotation's Secret, and is written together with the keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RotationRecord {
    pub version: u32,
    /// The Cluster's UID.
    pub cluster: String,
    pub order: Order,
    pub phase: RotationPhase,
    /// Ends the name of each gate, so that no approval can be given ahead, or count twice.
    pub nonce: String,
    /// Since when every pod has had the keys of this phase.
    pub rolled_out: Option<Timestamp>,
    /// The reason and the message of its end.
    pub end: Option<[String; 2]>,
}

impl Record for RotationRecord {
    const ANNOTATION: &'static str = ROTATION_RECORD_ANNOTATION;
}

/// What the KeyRotation is to show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub version: u32,
    pub order: Order,
    pub status: KeyRotationStatus,
    pub reason: String,
    pub message: String,
    pub awaits: Awaits,
    /// Whether each worker has to be prepared for the gate.
    pub needs_workers: bool,
}

/// What a rotation that is not over waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Awaits {
    #[default]
    Work,
    /// A time, or its turn. That has no deadline.
    Time,
    Person,
}

impl Record for Report {
    const ANNOTATION: &'static str = ROTATION_REPORT_ANNOTATION;
}

impl Report {
    pub fn phase(&self) -> RotationPhase {
        self.status.phase.unwrap_or_default()
    }

    /// The report on a KeyRotation. One that is over also counts on a copy, as a backup of this cluster brings.
    pub fn on(request: &Object) -> Option<Self> {
        let (mut report, (own, _)) = (Self::of(request)?, Order::read(request).ok()?);
        report.status.worker_commands = None;
        let is_copy = report.phase().is_over() && report.order.fingerprint() == own.fingerprint();
        (report.order.id == own.id || is_copy).then_some(report)
    }
}

/// Whether a KeyRotation has ended. `kubectl replace` erases the report, and leaves the status.
pub fn has_ended(request: &Object) -> bool {
    let shown = request.parse::<KeyRotationStatus>("status").ok().and_then(|status| status.phase);
    Report::on(request).map(|report| report.phase()).into_iter().chain(shown).any(RotationPhase::is_over)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::worker_commands::for_gate;
    use crate::hosted::x509;
    use crate::k8s::fixtures::object;

    const REPORT: &str = r#"{"version":3,"order":{"id":"1","name":"yearly","keys":["serviceAccount","ca"]},"status":{"phase":"Trusting","gate":"switch-0a"},"reason":"AwaitingPromotion","message":"m","awaits":"Person","needsWorkers":true}"#;

    fn request(report: &str) -> Object {
        let metadata = json!({"name": "yearly", "uid": "1", "annotations": {Report::ANNOTATION: report}});
        (*object(
            &json!({"metadata": metadata, "spec": {"clusterName": "demo", "keys": ["ca", "serviceAccount"]}}),
        ))
        .clone()
    }

    #[test]
    fn the_records_are_read_and_written_as_pinned() {
        let text = r#"{"version":3,"cluster":"2","order":{"id":"1","name":"yearly","keys":["admin"]},"phase":"Failed","nonce":"0a","rolledOut":"2027-01-01T00:00:00Z","end":["Cancelled","m"]}"#;
        let holder = object(&json!({"metadata": {"annotations": {RotationRecord::ANNOTATION: text}}}));
        let value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(value(&RotationRecord::of(&holder).unwrap().text()), value(text));
        let report = Report::on(&request(REPORT)).unwrap();
        assert_eq!(
            (value(&report.text()), report.order.fingerprint()),
            (value(REPORT), "dc4a9551ec45930b".into())
        );
    }

    #[test]
    fn an_edited_report_puts_no_text_into_the_commands_for_a_worker() {
        let authority = x509::authority("ca", Timestamp::UNIX_EPOCH).unwrap().certificate;
        let report = |gate: &str| Report::on(&request(&REPORT.replace(r#""switch-0a""#, gate))).unwrap();
        let edited = report(r#""switch-0a","workerCommands":"reboot""#);
        assert_eq!(edited.status.worker_commands, None);
        assert!(for_gate(&edited, &authority).unwrap().ends_with("=switch-0a"));
        assert_eq!(for_gate(&report(r#""a; reboot""#), &authority), None);
    }
}

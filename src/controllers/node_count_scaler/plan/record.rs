//! What a scaler must not forget, kept in an annotation on it.
//!
//! Status would not do: backups drop it, and the CRD that KubeBlocks installs prunes added fields.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::scale_down::History;
use crate::controllers::node_count_scaler::config::Identity;
use crate::crd::keys::SCALE_RECORD_ANNOTATION;
use crate::crd::node_count_scaler::{MAX_COMPONENTS, Status};
use crate::k8s::Object;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Pins a `targetClusterName` to the kind that it first named.
    pub target: Identity,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub components: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub history: History,
    /// When the count was set, in case the process ends before status says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaled_at: Option<Time>,
}

impl Entry {
    pub fn interrupted(&self) -> Self {
        Self { history: self.history.interrupted(), scaled_at: self.scaled_at.clone() }
    }
}

impl Record {
    pub fn of(scaler: &Object) -> Option<Self> {
        serde_json::from_str(scaler.annotation(SCALE_RECORD_ANNOTATION)?).ok()
    }

    /// Keeps the components that are no longer named, so that a misspelt name cannot lift a hold.
    pub fn keep_absentees(&mut self, earlier: &Self) {
        for (name, entry) in &earlier.components {
            if self.components.len() < MAX_COMPONENTS {
                self.components.entry(name.clone()).or_insert_with(|| entry.interrupted());
            }
        }
    }

    /// The history for `target`. A scaler without a record may still have a past: KubeBlocks' controller
    /// ran it, or `kubectl replace` dropped its annotations. Its status then tells which counts it set.
    pub fn recall(stored: Option<Self>, status: &Status, target: &Identity) -> Self {
        let components = match stored {
            Some(record) if record.target == *target => record.components,
            Some(_) => BTreeMap::new(),
            None => {
                let entry = |count| Entry { history: History::settled_at(count), scaled_at: None };
                let counts = status.component_statuses.iter();
                counts.map(|component| (component.name.clone(), entry(component.desired_replicas))).collect()
            }
        };
        Self { target: target.clone(), components }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn the_records_that_releases_stored_lose_nothing_when_they_are_read() {
        let bare = r#"{"target":{"group":"apps.kubeblocks.io","kind":"Cluster","name":"db"}}"#;
        let full = r#"{
            "components": {"agent": {
                "highs": [{"replicas": 9, "until": "2026-01-01T00:10:00Z"}],
                "largeDropSince": "2026-01-01T00:01:00Z",
                "peaks": [{"replicas": 8, "until": "2026-01-01T00:05:00Z"}],
                "scaledAt": "2026-01-01T00:00:00Z",
                "set": 7,
                "wanted": 2,
                "wasHeld": true
            }},
            "target": {"group": "apps", "kind": "Deployment", "name": "agent"}
        }"#;
        for (stored, target) in
            [(bare, Identity::kubeblocks("db")), (full, Identity::new("apps", "Deployment", "agent"))]
        {
            let scaler = object(&json!({"metadata": {"annotations": {"trefoil.dev/scale-record": stored}}}));
            assert_eq!(json!(Record::of(&scaler)), serde_json::from_str::<Value>(stored).unwrap());
            assert_eq!(Identity::recorded(&scaler), Some(target));
        }
    }
}

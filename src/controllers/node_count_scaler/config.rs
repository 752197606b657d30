//! A scaler's target and bounds, in one spelling whatever the target's kind.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::crd::keys::SCALE_RECORD_ANNOTATION;
use crate::k8s::Object;

pub const APPS_GROUP: &str = "apps.kubeblocks.io";

/// Names a target within the scaler's namespace. It has no UID, so that it survives a restore.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl Identity {
    pub fn new(group: &str, kind: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }

    pub fn referred_to(api_version: &str, kind: &str, name: &str) -> Self {
        Self::new(api_version.rsplit_once('/').map_or("", |(group, _)| group), kind, name)
    }

    /// The target that a scaler has had until now.
    pub fn recorded(scaler: &Object) -> Option<Self> {
        let record: Value = serde_json::from_str(scaler.annotation(SCALE_RECORD_ANNOTATION)?).ok()?;
        Self::deserialize(&record["target"]).ok()
    }

    pub fn kubeblocks(name: &str) -> Self {
        Self::new(APPS_GROUP, "Cluster", name)
    }

    pub fn is_kubeblocks(&self) -> bool {
        self.group == APPS_GROUP && self.kind == "Cluster"
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let maker = if self.is_kubeblocks() { "KubeBlocks " } else { "" };
        write!(formatter, "{maker}{} {}", self.kind, self.name)
    }
}

/// A bound on replicas, and the field that sets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limit {
    pub replicas: i32,
    pub source: String,
}

impl Limit {
    pub fn new(replicas: i32, source: impl Into<String>) -> Self {
        Self { replicas, source: source.into() }
    }
}

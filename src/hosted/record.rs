//! What Trefoil must not forget of a Cluster, kept as JSON in an annotation.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object};

/// The version of the records that this release writes. Those of the release before have none, and read as 0.
pub const VERSION: u32 = 3;

pub trait Record: Serialize + DeserializeOwned {
    const ANNOTATION: &'static str;

    /// `None` also for one that is garbled, or of a later release.
    fn of(object: &Object) -> Option<Self> {
        let stored: Value = serde_json::from_str(object.annotation(Self::ANNOTATION)?).ok()?;
        if stored["version"].as_u64() > Some(VERSION.into()) {
            return None;
        }
        serde_json::from_value(stored).ok()
    }

    fn is_on(object: &Object) -> bool {
        object.annotation(Self::ANNOTATION).is_some()
    }

    fn text(&self) -> String {
        json!(self).to_string()
    }

    fn store(&self, patch: JsonPatch, object: &Object) -> JsonPatch {
        patch.annotate(object, Self::ANNOTATION, &self.text())
    }

    fn erase(patch: JsonPatch, object: &Object) -> JsonPatch {
        if Self::is_on(object) { patch.set_entry(ANNOTATIONS, Self::ANNOTATION, None) } else { patch }
    }
}

//! The two fields of a StatefulSet that Trefoil sets against the template for a time, to protect pods and claims.
//!
//! An annotation keeps what each field would otherwise be, so that an override is neither drift nor a new revision.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::workload::Body;
use crate::crd::keys::OVERRIDDEN_ANNOTATION;
use crate::k8s::json;

/// A partition that is above every pod, however far the StatefulSet is scaled.
pub const ABOVE_ALL_PODS: i32 = 1_000_000;

const PARTITION_PATH: &str = "updateStrategy.rollingUpdate.partition";
const WHEN_SCALED_PATH: &str = "persistentVolumeClaimRetentionPolicy.whenScaled";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Overrides {
    /// The partition by which Trefoil lets one pod after another roll.
    pub brake: Option<i32>,
    /// Whether `whenScaled` says `Retain` in place of `Delete`.
    pub keeps_claims: bool,
}

/// The annotation's content.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overridden {
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when_scaled: Option<String>,
}

impl Overrides {
    /// Takes the overrides out of a live workload, and returns them.
    pub fn lift(body: &mut Body) -> Self {
        let annotation = body.annotations.remove(OVERRIDDEN_ANNOTATION).unwrap_or_default();
        let Overridden { partition, when_scaled } = serde_json::from_str(&annotation).unwrap_or_default();
        let when_scaled = when_scaled.filter(|_| json::get(&body.spec, WHEN_SCALED_PATH) == "Retain");
        let partition = partition.filter(|_| !body.is_on_delete());
        let mut put_back = |path, value: Value| std::mem::replace(json::slot(&mut body.spec, path), value);
        Self {
            brake: partition.map(|it| i32::deserialize(put_back(PARTITION_PATH, it.into())).unwrap_or(0)),
            keeps_claims: when_scaled.map(|it| put_back(WHEN_SCALED_PATH, it.into())).is_some(),
        }
    }

    /// Sets those of the overrides that `body` has a use for.
    pub fn apply(self, body: &mut Body) {
        let mut overridden = Overridden::default();
        if let Some(brake) = self.brake.filter(|_| !body.is_on_delete()) {
            let partition = json::slot(&mut body.spec, PARTITION_PATH);
            let own = i32::deserialize(&*partition).unwrap_or(0);
            (*partition, overridden.partition) = (brake.max(own).into(), Some(own));
        }
        if self.keeps_claims && deletes_claims_when_scaled(body) {
            *json::slot(&mut body.spec, WHEN_SCALED_PATH) = "Retain".into();
            overridden.when_scaled = Some("Delete".to_owned());
        }
        if overridden.partition.is_some() || overridden.when_scaled.is_some() {
            body.annotations.insert(OVERRIDDEN_ANNOTATION.to_owned(), json!(overridden).to_string());
        }
    }
}

pub fn deletes_claims_when_scaled(body: &Body) -> bool {
    json::get(&body.spec, WHEN_SCALED_PATH) == "Delete"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_are_stored_in_this_form_and_leave_no_trace_when_lifted() {
        let spec = |partition, when_scaled| {
            json!({
                "updateStrategy": {"rollingUpdate": {"partition": partition}},
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
            })
        };
        let plain = Body { spec: spec(1, "Delete"), ..Body::default() };
        let (mut body, overrides) = (plain.clone(), Overrides { brake: Some(3), keeps_claims: true });
        overrides.apply(&mut body);
        assert_eq!(body.spec, spec(3, "Retain"));
        assert_eq!(body.annotations["trefoil.dev/overridden"], r#"{"partition":1,"whenScaled":"Delete"}"#);
        assert_eq!((Overrides::lift(&mut body), body), (overrides, plain));
    }
}

//! How a change reaches the subsets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::MAX_SUBSETS;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateStrategy {
    /// Manual, the default, updates all subsets at once. Sequential updates them in list order, each after the
    /// one before is ready. Partitions apply to both.
    #[serde(default)]
    pub r#type: UpdateType,
    /// Holds pods back from an update.
    #[serde(default)]
    pub manual_update: ManualUpdate,
    /// While true, no subset takes a new revision. Scaling and an abort go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Settings for the type Sequential.
    #[serde(default)]
    pub sequential: Sequential,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sequential {
    /// How long a subset must stay ready on a new revision before the next one starts. Default 0.
    #[schemars(range(min = 0))]
    pub soak_seconds: Option<i32>,
    /// The subsets after which a rollout waits for the annotation trefoil.dev/promote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_SUBSETS), inner(length(max = 63)))]
    pub pause_after: Vec<String>,
    /// How long one subset may go without a further pod that is updated and ready. Default 600.
    #[schemars(range(min = 1))]
    pub progress_deadline_seconds: Option<i32>,
    /// What happens at the deadline. Wait, the default, reports Stalled. Abort also returns to the stable revision.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// How many subsets may be unready, counting the one that rolls but none that is held or drained. Default 1 for
    /// StatefulSets and Advanced StatefulSets, and otherwise no limit.
    #[schemars(range(min = 1))]
    pub max_unavailable_subsets: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["", "Wait", "Abort"]))]
pub enum OnFailure {
    #[default]
    #[serde(alias = "")]
    Wait,
    Abort,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["", "Manual", "Sequential"]))]
pub enum UpdateType {
    #[default]
    #[serde(alias = "")]
    Manual,
    Sequential,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ManualUpdate {
    /// For each subset by name, how many pods stay on the old revision. Default 0. Deployments have no partition.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = MAX_SUBSETS,
        "additionalProperties" = {"type": "integer", "format": "int32", "minimum": 0},
    ))]
    pub partitions: BTreeMap<String, i32>,
}

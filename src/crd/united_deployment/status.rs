//! What Trefoil reports. The fields of both API versions are always written.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::crd::ConditionStatus;

/// The state of the workloads.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Pods that exist, leaving out reserved ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Pods that are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    /// Pods that run their subset's present template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_replicas: Option<i32>,
    /// Pods that run their subset's present template and are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_ready_replicas: Option<i32>,
    /// Pods that are kept waiting for room while stand-ins run elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_pods: Option<i32>,
    /// The stable ControllerRevision: the last that every subset proved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_revision: Option<String>,
    /// The ControllerRevision of the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_revision: Option<String>,
    /// Never written; kept for objects that have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collision_count: Option<i32>,
    /// The pod selector as a string, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// The names of the subsets that are held, separated by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_subsets: Option<String>,
    /// One entry per subset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subset_statuses: Vec<SubsetStatus>,
    /// The pods allocated to each subset, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subset_replicas: BTreeMap<String, i32>,
    /// The update's target and partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "updateStatus")]
    pub update: Option<UpdateStatus>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubsetStatus {
    /// The subset's name.
    #[serde(default)]
    pub name: String,
    /// The pods allocated to it.
    #[serde(default)]
    pub replicas: i32,
    /// Its pods that are ready.
    #[serde(default)]
    pub ready_replicas: i32,
    /// Its pods that run the template that the spec gives it.
    #[serde(default)]
    pub updated_replicas: i32,
    /// Those of them that are ready.
    #[serde(default)]
    pub updated_ready_replicas: i32,
    /// The ControllerRevision that its workload has.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// Whether it is kept on its present template.
    #[serde(default)]
    pub held: bool,
    /// Whether its share goes to the others.
    #[serde(default)]
    pub drained: bool,
    /// How many of its pods stay on the old revision.
    #[serde(default)]
    pub partition: i32,
    /// Its pods that are kept waiting for room.
    #[serde(default)]
    pub reserved_pods: i32,
    /// Schedulable, under the schedule strategy Adaptive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<SubsetCondition>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubsetCondition {
    /// Which aspect this is.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: ConditionStatus,
    /// reschedule, recover or created.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What the reason means.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last flipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateStatus {
    /// The ControllerRevision of the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_revision: Option<String>,
    /// How many pods of each subset stay on the old revision.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub current_partitions: BTreeMap<String, i32>,
}

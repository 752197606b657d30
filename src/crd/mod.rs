//! The custom resources: their types and schemas, with no I/O.

pub mod cluster;
pub mod cluster_restore;
mod condition;
pub mod control_plane;
pub mod definition;
mod empty_keys;
pub mod join_token_request;
mod json;
pub mod key_rotation;
pub mod keys;
mod kind;
pub mod kubeconfig_request;
pub mod node_count_scaler;
mod strict;
pub mod united_deployment;

pub use self::condition::{Condition, ConditionStatus, PAUSED, RECONCILING, STALLED};
pub use self::definition::{definition, drop_empty_keys};
pub use self::json::Json;
pub use self::kind::{Column, Kind, KindNames, OWN_GROUP, Scale, StatusGauge, Version};

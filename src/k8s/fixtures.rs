//! Builds inputs for unit tests.

use std::sync::Arc;

use serde_json::Value;

use super::Object;

pub fn object(value: &Value) -> Arc<Object> {
    Arc::new(serde_json::from_str(&value.to_string()).unwrap())
}

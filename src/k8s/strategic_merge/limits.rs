//! Bounds on a patch, so that one object cannot exhaust the operator's stack or time.

use serde_json::Value;

use crate::k8s::footprint::is_deeper_than;
use crate::k8s::openapi::{Fault, Path};

/// Half of what an object's annotations may hold, since a child records its patch in one.
const MAX_BYTES: usize = 128 * 1024;
/// More than twice the deepest path in any built-in workload.
const MAX_DEPTH: usize = 32;

/// An entry that a patch repeats is merged again each time, at the cost of its whole size.
pub const MAX_REPEATED_BYTES: usize = 16 << 20;

pub fn check(patch: &Value) -> Result<(), Fault> {
    if is_deeper_than(MAX_DEPTH, patch) {
        return Err(Path::Root.fault(format!("the patch nests deeper than the limit of {MAX_DEPTH} levels")));
    }
    match patch.to_string().len() {
        0..=MAX_BYTES => Ok(()),
        bytes => Err(Path::Root.fault(format!(
            "the patch is {bytes} bytes of JSON, over the limit of {MAX_BYTES}; move large values to a ConfigMap"
        ))),
    }
}

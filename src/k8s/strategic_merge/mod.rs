//! Kubernetes' strategic merge patch, on `serde_json::Value`.
//!
//! `engine` gives exactly what `kubectl patch` prints, oddities included. [`apply`] wraps it in what an API
//! server does before and after: it checks the patch, and clears what decoding would drop from the result.

#[cfg(test)]
mod differential;
mod engine;
mod leftovers;
mod limits;
mod list;
#[cfg(test)]
mod tests;

use serde_json::Value;

use super::openapi::{self, Fault, Path, Type};

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_FROM_LIST: &str = "$deleteFromPrimitiveList";

/// The result of a patch.
#[derive(Clone, Debug, PartialEq)]
pub struct Patched {
    pub value: Value,
    /// What was done as Kubernetes does it, but is probably not what the author meant. Each starts with a path.
    pub warnings: Vec<String>,
}

/// Applies a user's strategic merge patch to `base`, which is of type `of`. A `null` patch changes nothing.
pub fn apply(of: Type, base: Value, patch: &Value) -> Result<Patched, Fault> {
    if patch.is_null() {
        return Ok(Patched { value: base, warnings: Vec::new() });
    }
    limits::check(patch)?;
    openapi::check_patch(of, &base, patch)?;
    let mut patched = engine::merge(of, base, patch)?;
    leftovers::clear(of, &mut patched.value, &Path::Root)?;
    Ok(patched)
}

/// What `$patch` asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Delete,
    Replace,
}

impl Directive {
    fn read(directive: Option<&Value>, at: &Path) -> Result<Option<Self>, Fault> {
        match directive.map(Value::as_str) {
            None => Ok(None),
            Some(Some("delete")) => Ok(Some(Self::Delete)),
            Some(Some("replace")) => Ok(Some(Self::Replace)),
            Some(_) => Err(at.field(PATCH).fault("must be `delete` or `replace`; leave it out to merge")),
        }
    }
}

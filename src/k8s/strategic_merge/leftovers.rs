//! Nulls and directives that a merge leaves in its result.
//!
//! Kubernetes copies new list elements and replaced values without reading them, and relies on decoding to
//! drop what does not belong. Trefoil writes with strict validation, so it has to do the dropping itself.

use serde_json::Value;

use super::{DELETE_FROM_LIST, Directive, PATCH, RETAIN_KEYS, SET_ORDER};
use crate::k8s::openapi::{Fault, Path, Strategy, Type};

/// Drops what is harmless, and refuses a directive whose loss would turn the patch into its opposite.
pub fn clear(of: Type, value: &mut Value, at: &Path) -> Result<(), Fault> {
    let Value::Object(fields) = value else { return Ok(()) };
    if Directive::read(fields.get(PATCH), at)? == Some(Directive::Delete) {
        return Err(at.fault(
            "`$patch: delete` would add this instead, because Kubernetes does not act on directives inside a \
             new list element or a replaced value; list only what you want to keep",
        ));
    }
    fields.retain(|key, value| !value.is_null() && !is_directive(key));
    for (name, value) in fields {
        let (of_field, strategy) = of.field(name).unwrap_or((Type::ANY, Strategy::Default));
        match value {
            Value::Array(list) => {
                clear_list(of_field.element(), strategy.merge_key(), list, &at.field(name))?;
            }
            _ => clear(of_field, value, &at.field(name))?,
        }
    }
    Ok(())
}

fn clear_list(of: Type, key: Option<&str>, list: &mut [Value], at: &Path) -> Result<(), Fault> {
    for (index, element) in list.iter_mut().enumerate() {
        let id = key.and_then(|key| Some((key, element.get(key)?.clone())));
        let at = id.as_ref().map_or(Path::Index(at, index), |(key, id)| Path::Keyed(at, key, id));
        if element.as_object().is_some_and(|fields| fields.len() == 1 && fields.contains_key(PATCH)) {
            return Err(at.fault(
                "this `$patch` would become an empty element; remove it, the list is replaced anyway",
            ));
        }
        clear(of, element, &at)?;
    }
    Ok(())
}

fn is_directive(key: &str) -> bool {
    key == PATCH || key == RETAIN_KEYS || key.starts_with(SET_ORDER) || key.starts_with(DELETE_FROM_LIST)
}

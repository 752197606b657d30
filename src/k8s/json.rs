//! Reads and edits JSON of unknown shape without panicking.

use serde_json::{Map, Value};

/// The value at a dotted path, or null.
pub fn get<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, field| &value[field])
}

/// The elements of the list at a dotted path, or none.
pub fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    get(value, path).as_array().map_or(&[], Vec::as_slice)
}

/// The place at a dotted path. Whatever is on the way becomes an object.
pub fn slot<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, entry)
}

/// The place of one key, which may hold dots.
pub fn entry<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = Map::new().into();
    }
    &mut value[key]
}

/// Adds to the list at a dotted path, which is made only if there is something to add.
pub fn append(value: &mut Value, path: &str, additions: Vec<Value>) {
    if !additions.is_empty() {
        match slot(value, path) {
            Value::Array(list) => list.extend(additions),
            other => *other = additions.into(),
        }
    }
}

/// Removes `key` from the object at a dotted path.
pub fn take(value: &mut Value, path: &str, key: &str) -> Option<Value> {
    let parent = path.split_terminator('.').try_fold(value, |value, field| value.get_mut(field))?;
    parent.as_object_mut()?.remove(key).filter(|taken| !taken.is_null())
}

/// Removes `key` from the object `field`, and that object too if nothing else is in it.
pub fn take_and_tidy(value: &mut Value, path: &str, field: &str, key: &str) {
    let parent = if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") };
    take(value, &parent, key);
    if get(value, &parent).as_object().is_some_and(Map::is_empty) {
        take(value, path, field);
    }
}

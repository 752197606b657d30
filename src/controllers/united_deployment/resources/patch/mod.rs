//! A subset's `patch` and `workloadPatch`: merged as Kubernetes would, and refused where they would do harm.

mod pod;
mod protected;
mod root;
#[cfg(test)]
mod tests;
mod warnings;
pub mod workload;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::k8s::openapi::{Fault, Path, Type};
use crate::k8s::strategic_merge;
pub use crate::k8s::strategic_merge::Patched;

/// Applies a subset's `patch` to its pod template, which has labels, affinity and tolerations in place.
/// `selector` is the child's.
pub fn pod_template(base: Value, patch: &Value, selector: &Value) -> Result<Patched, Fault> {
    if patch.is_null() {
        return Ok(Patched { value: base, warnings: Vec::new() });
    }
    let base = &base;
    root::check_pod_patch(base, patch)?;
    let mut patched = merge(Type::POD_TEMPLATE, base, patch, "/spec")?;
    patched.warnings.extend(review_pod(base, &patched.value, selector, &Path::Root)?);
    Ok(patched)
}

/// Applies a subset's `workloadPatch` to its whole child, which has `apiVersion` and `kind`.
pub fn workload(base: Value, patch: &Value) -> Result<Patched, Fault> {
    if patch.is_null() {
        return Ok(Patched { value: base, warnings: Vec::new() });
    }
    let base = &base;
    root::check_workload_patch(base, patch)?;
    let mut patched = merge(Type::of(base), base, patch, "/spec/template/spec")?;
    protected::check_workload(base, &patched.value)?;
    workload::check(base, &patched.value)?;

    let (before, after) = (part(base, "/spec/template"), part(&patched.value, "/spec/template"));
    let spec = Path::Root.field("spec");
    let warnings = review_pod(before, after, part(base, "/spec/selector"), &spec.field("template"))?;
    patched.warnings.extend(warnings);
    Ok(patched)
}

/// Kubernetes patches typed objects, in which every container has `resources`. Without it, a
/// `resources: {$patch: replace, ...}` would be dropped. So it is lent for the merge and taken back if unused.
fn merge(of: Type, base: &Value, patch: &Value, pod_spec: &str) -> Result<Patched, Fault> {
    let mut typed = base.clone();
    each_container(&mut typed, pod_spec, |container| _ = container.entry("resources").or_insert(json!({})));
    let mut patched = strategic_merge::apply(of, typed, patch)?;

    let stated: HashSet<_> = pod::CONTAINER_LISTS
        .iter()
        .flat_map(|list| elements(&part(base, pod_spec)[list]))
        .filter(|container| container.get("resources").is_some())
        .filter_map(|container| container.get("name"))
        .collect();
    each_container(&mut patched.value, pod_spec, |container| {
        let was_stated = container.get("name").is_some_and(|name| stated.contains(name));
        if !was_stated && container.get("resources") == Some(&json!({})) {
            container.remove("resources");
        }
    });
    Ok(patched)
}

fn each_container(
    object: &mut Value,
    pod_spec: &str,
    mut edit: impl FnMut(&mut serde_json::Map<String, Value>),
) {
    let Some(spec) = object.pointer_mut(pod_spec) else { return };
    for list in pod::CONTAINER_LISTS {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.filter_map(Value::as_object_mut).for_each(&mut edit);
    }
}

/// Refuses a patched pod template that cannot work, and returns warnings about one that can.
fn review_pod(before: &Value, after: &Value, selector: &Value, at: &Path) -> Result<Vec<String>, Fault> {
    protected::check_pod_metadata(&before["metadata"], &after["metadata"], selector, &at.field("metadata"))?;
    pod::check(&before["spec"], &after["spec"], &at.field("spec"))?;
    Ok(warnings::find(&before["spec"], &after["spec"], &at.field("spec")))
}

/// The value at a JSON pointer, or null. Like indexing a `Value` to read it, this cannot panic.
fn part<'v>(value: &'v Value, pointer: &str) -> &'v Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|map| map.keys().map(String::as_str))
}

/// Pairs each element of `after` with the first one of its name in `before`, or with null.
fn with_namesakes<'v>(before: &'v Value, after: &'v Value) -> impl Iterator<Item = (&'v Value, &'v Value)> {
    let by_name: HashMap<_, _> = elements(before).iter().rev().map(|old| (&old["name"], old)).collect();
    elements(after).iter().map(move |new| (by_name.get(&new["name"]).copied().unwrap_or(&Value::Null), new))
}

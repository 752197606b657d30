//! Merges that are well formed but give a pod that cannot run.

use serde_json::Value;

use super::{elements, keys, with_namesakes};
use crate::k8s::openapi::{Fault, Path};

pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];
const HANDLERS: [&str; 5] = ["exec", "grpc", "httpGet", "sleep", "tcpSocket"];

/// Checks a patched pod spec against the one it was made from.
pub fn check(before: &Value, after: &Value, at: &Path) -> Result<(), Fault> {
    if elements(&after["containers"]).is_empty() {
        return Err(at.field("containers").fault(
            "no container is left; `$patch: replace` on an element discards it and replaces the whole list",
        ));
    }
    for list in CONTAINER_LISTS {
        each_named(&before[list], &after[list], &at.field(list), |old, new, at| {
            check_image(&before[list], old, new, at)?;
            check_container(old, new, at)
        })?;
    }
    each_named(&before["volumes"], &after["volumes"], &at.field("volumes"), |old, new, at| {
        check_one_of(old, new, keys(new).filter(|field| *field != "name"), at)
    })
}

fn check_image(siblings: &Value, old: &Value, new: &Value, at: &Path) -> Result<(), Fault> {
    if new["image"].as_str().is_some_and(|image| !image.is_empty()) {
        return Ok(());
    }
    if !old.is_null() {
        return Err(at.field("image").fault("the container is left without an image; set one"));
    }
    let names: Vec<_> =
        elements(siblings).iter().filter_map(|container| container["name"].as_str()).collect();
    let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    Err(at.fault(format!(
        "the template has no container of this name here (it has {known}), so the patch adds one without an \
         image; correct the name, or give the new container an image"
    )))
}

fn check_container(old: &Value, new: &Value, at: &Path) -> Result<(), Fault> {
    let check_handler =
        |old: &Value, new: &Value, at: &Path| check_one_of(old, new, HANDLERS.into_iter(), at);
    for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
        check_handler(&old[probe], &new[probe], &at.field(probe))?;
    }
    for hook in ["postStart", "preStop"] {
        check_handler(&old["lifecycle"][hook], &new["lifecycle"][hook], &at.field("lifecycle").field(hook))?;
    }
    each_named(&old["env"], &new["env"], &at.field("env"), |old, new, at| {
        check_one_of(old, new, ["value", "valueFrom"].into_iter(), at)?;
        check_one_of(&old["valueFrom"], &new["valueFrom"], keys(&new["valueFrom"]), &at.field("valueFrom"))
    })
}

/// A merge knows nothing of alternatives: it puts the patch's choice beside the template's.
fn check_one_of<'f>(
    old: &Value,
    new: &Value,
    alternatives: impl Iterator<Item = &'f str>,
    at: &Path,
) -> Result<(), Fault> {
    let is_set = |value: &Value| !value.is_null() && value != "";
    let (kept, added): (Vec<_>, Vec<_>) =
        alternatives.filter(|field| is_set(&new[field])).partition(|field| is_set(&old[field]));
    match (kept.first(), added.first()) {
        (Some(kept), Some(added)) => Err(at.fault(format!(
            "the patch adds `{added}` beside the template's `{kept}`, and only one may be set; add `$retainKeys` \
             with the fields to keep, or `{kept}: null` (which client-side `kubectl apply` strips)"
        ))),
        _ => Ok(()),
    }
}

/// Checks each element of a list that merges by name, along with what it was before the patch.
fn each_named(
    before: &Value,
    after: &Value,
    at: &Path,
    check: impl Fn(&Value, &Value, &Path) -> Result<(), Fault>,
) -> Result<(), Fault> {
    with_namesakes(before, after).enumerate().try_for_each(|(index, (old, new))| {
        let at = at.element(index, Some("name"), new);
        if new["name"].is_null() {
            return Err(at.fault("every element needs `name`, the key that this list merges by"));
        }
        check(old, new, &at)
    })
}

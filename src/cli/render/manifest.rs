//! Picks the UnitedDeployments out of a document.

use serde_json::Value;

use crate::crd::Kind;
use crate::crd::united_deployment::UnitedDeployment;
use crate::k8s::openapi::{Fault, Path};

const KIND: &str = UnitedDeployment::NAMES.kind;

/// Unwraps lists and skips other kinds. What is no object at all is a fault, or a typo would pass every check.
pub fn united_deployments(document: Value) -> Vec<Result<Value, Fault>> {
    let mut found = Vec::new();
    collect(document, &Path::Root, &mut found);
    found
}

fn collect(mut value: Value, at: &Path, found: &mut Vec<Result<Value, Fault>>) {
    let kind = value["kind"].as_str().unwrap_or_default().to_owned();
    match (kind.strip_suffix("List"), value.get_mut("items").map(Value::take)) {
        (Some(item_kind), Some(Value::Array(items))) => {
            for (index, mut item) in items.into_iter().enumerate() {
                // The API server leaves these two out of a typed list's items.
                if let Some(fields) = item.as_object_mut() && !item_kind.is_empty() {
                    fields.entry("apiVersion").or_insert(value["apiVersion"].clone());
                    fields.entry("kind").or_insert(item_kind.into());
                }
                collect(item, &Path::Index(&at.field("items"), index), found);
            }
        }
        (Some(""), Some(items)) if !items.is_null() => found.push(Err(at.field("items").fault("must be a list"))),
        _ if kind == KIND => found.push(Ok(value)),
        _ if value.is_null() => {}
        _ if value.is_array() => found.push(Err(at.fault(
            "a bare list is no Kubernetes object; separate objects with `---`, or put them in the `items` of a List",
        ))),
        _ if kind.is_empty() => found.push(Err(at.fault("this is no Kubernetes object, as it has no `kind`"))),
        _ if strsim::damerau_levenshtein(&kind.to_lowercase(), &KIND.to_lowercase()) <= 2 => {
            found.push(Err(at.field("kind").fault(format!("did you mean `{KIND}`?"))));
        }
        _ => {}
    }
}

/// For example `UnitedDeployment shop/web`.
pub fn title(object: &Value) -> String {
    let (namespace, name) = (&object["metadata"]["namespace"], &object["metadata"]["name"]);
    let parts: Vec<_> = [namespace, name].into_iter().filter_map(Value::as_str).collect();
    format!("{KIND} {}", parts.join("/")).trim_end().to_owned()
}

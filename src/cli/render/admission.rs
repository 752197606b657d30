//! What the API server would check in an object of any of Trefoil's kinds.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::schema::{self, DNS_LABEL};
use crate::controllers::KINDS;
use crate::controllers::kinds::OwnKind;
use crate::k8s::footprint;
use crate::k8s::openapi::{self, Fault, Path, Type};

/// What etcd stores by default.
const MAX_OBJECT_BYTES: usize = 1536 * 1024;

/// Also drops the keys that have no value.
pub fn admit(kind: &OwnKind, object: &mut Value) -> Result<(), Fault> {
    static SCHEMAS: [OnceLock<Value>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];
    let version = object["apiVersion"].as_str().and_then(|text| text.split_once('/'));
    if !version.is_some_and(|(_, version)| kind.versions.contains(&version)) {
        let (group, versions) = (kind.names.group, kind.versions.join(" or "));
        return Err(Path::Root
            .field("apiVersion")
            .fault(format!("must be a group such as {group}, a slash, and {versions}")));
    }
    if object.to_string().len() > MAX_OBJECT_BYTES {
        return Err(Path::Root.fault("is over the limit of 1.5 MiB as JSON, which is what a cluster stores"));
    }
    footprint::check(&object["spec"].to_string(), kind.spec_limit_mib)
        .map_err(|fault| Path::Root.field("spec").fault(fault))?;
    for (_, schema) in KINDS.iter().zip(&SCHEMAS).filter(|(own, _)| **own == kind) {
        schema::admit(schema.get_or_init(|| schema_of(kind)), object, &Path::Root)?;
    }
    openapi::check_patch(Type::METADATA, &Value::Null, &object["metadata"])
        .map_err(|fault| Fault { path: format!("metadata.{}", fault.path), ..fault })
}

/// The CRD's schema, with the rules for names that the API server adds to every kind.
fn schema_of(kind: &OwnKind) -> Value {
    let mut schema = (kind.definition)(None)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let has_default_spec = schema["properties"]["spec"].get("default").is_some();
    schema["required"] = if has_default_spec { json!(["metadata"]) } else { json!(["metadata", "spec"]) };
    schema["properties"]["status"] = json!({"x-kubernetes-preserve-unknown-fields": true});
    schema["properties"]["metadata"] = json!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "required": ["name"],
        "properties": {
            "name": {"type": "string", "maxLength": 253, "pattern": format!(r"^{DNS_LABEL}(\.{DNS_LABEL})*$")},
            "namespace": {"type": "string", "maxLength": 63, "pattern": format!("^({DNS_LABEL})?$")},
        },
    });
    schema
}

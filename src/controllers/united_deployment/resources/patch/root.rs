//! Patches written for the wrong root. The validator would only call their fields unknown; this says where they go.

use serde_json::Value;

use super::keys;
use crate::k8s::openapi::{Fault, Path, Type};

const SET_REPLICAS: &str =
    "a patch cannot set replicas; use the subset's `replicas`, `minReplicas` or `maxReplicas`";

pub fn check_pod_patch(base: &Value, patch: &Value) -> Result<(), Fault> {
    const ROOT: &str = "`patch` applies to the pod template, so it starts at the pod's `metadata` and `spec`";
    check_is_map(patch)?;
    let spec = Path::Root.field("spec");
    for name in strangers(Type::POD_SPEC, &base["spec"], &patch["spec"]) {
        let message = match name {
            "template" => {
                format!("{ROOT}; move what is under `spec.template` to the top, or use `workloadPatch`")
            }
            "replicas" => SET_REPLICAS.to_owned(),
            _ if [Type::DEPLOYMENT_SPEC, Type::STATEFUL_SET_SPEC]
                .iter()
                .any(|of| of.field(name).is_some()) =>
            {
                format!("{ROOT}; this field is the workload's, so set it in `workloadPatch`")
            }
            _ => continue,
        };
        return Err(spec.field(name).fault(message));
    }
    for name in strangers(Type::POD_TEMPLATE, base, patch) {
        let fix = match name {
            "template" => "move what is under `template` to the top",
            "apiVersion" | "kind" => "remove this field",
            "labels" | "annotations" => "move this field under `metadata`",
            _ if Type::POD_SPEC.field(name).is_some() => "move this field under `spec`",
            _ => continue,
        };
        return Err(Path::Root.field(name).fault(format!("{ROOT}; {fix}")));
    }
    Ok(())
}

pub fn check_workload_patch(base: &Value, patch: &Value) -> Result<(), Fault> {
    check_is_map(patch)?;
    let spec = Path::Root.field("spec");
    // Even today's count is refused: it would stop being right at the next scaling.
    if patch["spec"].get("replicas").is_some() {
        return Err(spec.field("replicas").fault(SET_REPLICAS));
    }
    match strangers(Type::DEPLOYMENT_SPEC, &base["spec"], &patch["spec"])
        .find(|name| Type::POD_SPEC.field(name).is_some())
    {
        Some(name) => Err(spec.field(name).fault(
            "`workloadPatch` applies to the workload and this field is the pod's; \
             set it in `patch`, or move it under `spec.template.spec`",
        )),
        None => Ok(()),
    }
}

fn check_is_map(patch: &Value) -> Result<(), Fault> {
    let found = match patch {
        Value::Object(_) => return Ok(()),
        Value::Array(_) => "a list; JSON Patch operations are not supported",
        Value::String(_) => "a string; write it as YAML, without quotes or `|`",
        _ => "a single value",
    };
    Err(Path::Root.fault(format!("a patch is a map with `metadata` or `spec`, but this is {found}")))
}

/// The patch's fields that neither the type nor the base has.
fn strangers<'p>(of: Type, base: &Value, patch: &'p Value) -> impl Iterator<Item = &'p str> {
    keys(patch).filter(move |name| of.field(name).is_none() && base.get(name).is_none())
}

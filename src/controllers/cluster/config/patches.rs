//! The user's `patches` to children.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::children::{CHILDREN, ChildKind, Component};
use super::{Config, Routes};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::{ChildPatch, PatchType};
use crate::k8s::footprint::{self, CopyBudget, MIB};
use crate::k8s::openapi::{self, Type};
use crate::k8s::strategic_merge::{self, Patched};
use crate::k8s::yaml;

/// For what YAML aliases copy in all patches, and for what `copy` operations do to one child.
const COPY_LIMIT: usize = MIB / 2;
const TOTAL_LIMIT_MIB: usize = 4;
const DEPTH_LIMIT: usize = 64;

/// What ties a child to its Cluster, and what the Cluster's own fields decide.
const PROTECTED: [&str; 10] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/ownerReferences",
    "/metadata/labels/app",
    "/metadata/labels/cluster",
    "/metadata/labels/component",
    "/spec/selector",
    "/spec/replicas",
];

/// One entry of `spec.patches`, parsed.
#[derive(Clone)]
pub struct Patch {
    pub position: usize,
    kind: String,
    component: String,
    change: Content,
}

#[derive(Clone)]
enum Content {
    Json(json_patch::Patch),
    Merge(Value),
    Strategic(Value),
}

impl Patch {
    pub fn parse_all(entries: Vec<ChildPatch>) -> Result<Vec<Self>, Error> {
        let (mut copies, mut bytes) = (CopyBudget::new(COPY_LIMIT), 0);
        let parse = |(position, entry): (usize, ChildPatch)| {
            let documents = yaml::read_within(entry.patch.content.as_bytes(), &mut copies);
            let Ok([yaml::Document { value, .. }]) =
                <[_; 1]>::try_from(documents.map_err(|error| fault(position, error))?)
            else {
                return Err(fault(position, "must be one YAML or JSON document"));
            };
            bytes += footprint::of_value(&value);
            if bytes > TOTAL_LIMIT_MIB * MIB {
                return Err(fault(
                    position,
                    format!("takes the patches over the limit of {TOTAL_LIMIT_MIB} MiB in memory"),
                ));
            }
            Self::new(position, entry, value)
        };
        entries.into_iter().enumerate().map(parse).collect()
    }

    fn new(position: usize, entry: ChildPatch, content: Value) -> Result<Self, Error> {
        let change = match entry.patch.type_ {
            PatchType::Json => Content::Json(
                serde_json::from_value(content)
                    .map_err(|_| fault(position, "must be a list of operations"))?,
            ),
            _ if !content.is_object() => return Err(fault(position, "must be an object")),
            PatchType::Merge => Content::Merge(content),
            PatchType::Strategic => Content::Strategic(content),
        };
        Ok(Self { position, kind: entry.target.kind, component: entry.target.component, change })
    }

    pub fn targets(&self, kind: ChildKind, component: Component) -> bool {
        self.kind == kind.name() && self.component == component.name()
    }

    /// Whether a Cluster can have a child that this patch applies to.
    pub fn has_target(&self, config: &Config) -> bool {
        let may_exist =
            |kind, component| match (component, config.ingress.as_ref().map(|ingress| &ingress.routes)) {
                _ if kind == ChildKind::NetworkPolicy && !config.has_network_policies => false,
                (Component::Audit, _) => config.audit.is_some(),
                // etcd's ConfigMap lasts only until the first member runs.
                (Component::Etcd, _) => config.etcd().is_some() && kind != ChildKind::ConfigMap,
                (Component::Monitoring, _) => config.monitoring.is_some(),
                (Component::Nats, _) => config.nats().is_some(),
                (Component::Ingress, _) if kind == ChildKind::ConfigMap => config.needs_own_agents(),
                (Component::Ingress, Some(Routes::Ingress { .. })) => kind == ChildKind::Ingress,
                (Component::Ingress, Some(Routes::Gateway { .. })) => kind == ChildKind::TlsRoute,
                (component, _) => component != Component::Ingress,
            };
        if self.targets(ChildKind::Job, Component::Backup) {
            return config.etcd().is_some();
        }
        CHILDREN
            .iter()
            .any(|&(kind, component, _)| self.targets(kind, component) && may_exist(kind, component))
    }

    /// `original` is the child as it was before any patch.
    fn apply(&self, original: &Value, object: Value, copies: &mut CopyBudget) -> Result<Patched, String> {
        let (schema, mut patched) = (Type::of(original), Patched { value: object, warnings: Vec::new() });
        match &self.change {
            Content::Json(operations) => apply_operations(&mut patched.value, operations, copies)?,
            Content::Merge(patch) => json_patch::merge(&mut patched.value, patch),
            Content::Strategic(patch) => {
                patched = strategic_merge::apply(schema, patched.value, patch)
                    .map_err(|error| error.to_string())?;
            }
        }
        let after = &patched.value;
        if let Some(pointer) =
            PROTECTED.iter().find(|pointer| after.pointer(pointer) != original.pointer(pointer))
        {
            return Err(format!("may not change {}", pointer.trim_start_matches('/').replace('/', ".")));
        }
        if footprint::is_deeper_than(DEPTH_LIMIT, after) {
            return Err(format!("nests it deeper than the limit of {DEPTH_LIMIT} levels"));
        }
        openapi::check_patch(schema, original, after).map_err(|error| error.to_string())?;
        Ok(patched)
    }
}

/// Applies the patches for one child in order. The warnings are sentences for the user.
pub fn apply(
    patches: &[Patch],
    kind: ChildKind,
    component: Component,
    original: Value,
) -> Result<(Value, Vec<String>), Error> {
    let (mut object, mut warnings, mut copies) = (None, Vec::new(), CopyBudget::new(COPY_LIMIT));
    let name = original["metadata"]["name"].as_str().unwrap_or_default();
    for patch in patches.iter().filter(|patch| patch.targets(kind, component)) {
        let about = |remark| fault(patch.position, format!("on {} {name}: {remark}", kind.name()));
        let result =
            patch.apply(&original, object.unwrap_or_else(|| original.clone()), &mut copies).map_err(about)?;
        warnings.extend(result.warnings.into_iter().map(|warning| about(warning).to_string()));
        object = Some(result.value);
    }
    Ok((object.unwrap_or(original), warnings))
}

/// One at a time, since a few copies of an object into itself would fill any memory.
fn apply_operations(
    object: &mut Value,
    operations: &[PatchOperation],
    copies: &mut CopyBudget,
) -> Result<(), String> {
    for (index, operation) in operations.iter().enumerate() {
        if let PatchOperation::Copy(copy) = operation
            && let Some(source) = object.pointer(copy.from.as_str())
        {
            copies.spend(source).map_err(|limit| format!("its copies come to {limit}"))?;
        }
        json_patch::patch_unsafe(object, std::slice::from_ref(operation)).map_err(|mut error| {
            error.operation = index;
            error.to_string()
        })?;
    }
    Ok(())
}

fn fault(position: usize, complaint: impl std::fmt::Display) -> Error {
    Error::InvalidPatch { position, complaint: complaint.to_string() }
}

/// The patches to one kind and component, in the form in which they count as a child's inputs.
pub fn inputs(patches: &[Patch], kind: ChildKind, component: Component) -> Value {
    let matching = patches.iter().filter(|patch| patch.targets(kind, component));
    // The hash of these keys is stored.
    let input = |patch: &Patch| match &patch.change {
        Content::Json(operations) => json!({"Json": operations}),
        Content::Merge(content) => json!({"Merge": content}),
        Content::Strategic(content) => json!({"Strategic": content}),
    };
    matching.map(input).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(patch_type: &str, contents: &[String]) -> Result<Vec<String>, String> {
        let entry = |content| json!({"target": {"kind": "StatefulSet", "component": "etcd"}, "patch": {"type": patch_type, "content": content}});
        let patches = Patch::parse_all(serde_json::from_value(contents.iter().map(entry).collect()).unwrap());
        let pods =
            json!({"metadata": {}, "spec": {"containers": [{"name": "a", "ports": [{"containerPort": 1}]}]}});
        let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "set"}, "spec": {"template": pods}});
        let result =
            patches.and_then(|patches| apply(&patches, ChildKind::StatefulSet, Component::Etcd, set));
        result.map(|(_, warnings)| warnings).map_err(|error| error.to_string())
    }

    #[test]
    fn a_patch_that_would_fill_the_memory_is_refused() {
        let copy = |number| json!({"op": "copy", "from": "/spec/template", "path": format!("/spec/template/{number}")});
        let doubling = (0..40).map(copy).collect::<Value>().to_string();
        let aliases = "a: &a [x, x, x, x, x, x, x, x]\nb: &b [*a, *a, *a, *a, *a, *a, *a, *a]\nc: [*b, *b, *b, *b, *b, *b]";
        let sink = json!([{"op": "move", "from": "/status", "path": "/a"}, {"op": "add", "path": "/status", "value": {}}, {"op": "move", "from": "/a", "path": "/status/a"}]);
        let deepening =
            [vec!["[{op: add, path: /status, value: {}}]".to_owned()], vec![sink.to_string(); 63]].concat();
        for (patch_type, contents, complaint) in [
            ("json", vec![doubling], "its copies come to more than the limit of 512 KiB"),
            ("merge", vec![aliases.to_owned(); 64], "aliases expand to more than the limit of 512 KiB"),
            ("merge", vec![format!("a: [{}]", "{a: 1},".repeat(4000)); 2], "over the limit of 4 MiB"),
            ("json", deepening, "deeper than the limit"),
        ] {
            let error = patched(patch_type, &contents).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn an_entry_that_is_lost_to_a_merge_key_is_told_of() {
        let ports = "[{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]";
        let content = format!("spec: {{template: {{spec: {{containers: [{{name: a, ports: {ports}}}]}}}}}}");
        assert!(
            patched("strategic", &[content]).unwrap()[0]
                .contains("ports[containerPort=53]: the patch has two entries")
        );
    }
}

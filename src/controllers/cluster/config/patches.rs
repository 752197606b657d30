//! The user's `patches` to children.

use serde_json::{Value, json};

use super::children::{CHILDREN, ChildKind, Component};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::{ChildPatch, PatchType};
use crate::k8s::openapi::{self, Type};
use crate::k8s::{strategic_merge, yaml};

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
        entries.into_iter().enumerate().map(|(position, entry)| Self::parse(position, entry)).collect()
    }

    fn parse(position: usize, entry: ChildPatch) -> Result<Self, Error> {
        let documents = yaml::read(entry.patch.content.as_bytes()).map_err(|error| fault(position, error))?;
        let Ok([yaml::Document { value: content, .. }]) = <[_; 1]>::try_from(documents) else {
            return Err(fault(position, "must be one YAML or JSON document"));
        };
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
    pub fn has_target(&self, has_etcd: bool) -> bool {
        // etcd's ConfigMap lasts only until the first member runs.
        let lasts =
            |kind, component| component != Component::Etcd || has_etcd && kind != ChildKind::ConfigMap;
        CHILDREN.iter().any(|&(kind, component, _)| self.targets(kind, component) && lasts(kind, component))
    }

    pub fn apply(&self, before: &Value) -> Result<Value, String> {
        let schema = Type::of(before);
        let mut after = before.clone();
        match &self.change {
            Content::Json(operations) => {
                json_patch::patch(&mut after, operations).map_err(|it| it.to_string())?;
            }
            Content::Merge(patch) => json_patch::merge(&mut after, patch),
            Content::Strategic(patch) => {
                after = strategic_merge::apply(schema, after, patch).map_err(|it| it.to_string())?.value;
            }
        }
        if let Some(pointer) =
            PROTECTED.iter().find(|pointer| after.pointer(pointer) != before.pointer(pointer))
        {
            return Err(format!("may not change {}", pointer.trim_start_matches('/').replace('/', ".")));
        }
        openapi::check_patch(schema, before, &after).map_err(|it| it.to_string())?;
        Ok(after)
    }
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

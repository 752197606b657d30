//! Applies the user's `patches` to children.

use serde_json::{Value, json};

use super::child::{Child, ChildKind, Component};
use super::problem::Problem;
use super::settings::Settings;
use crate::crd::cluster::{ChildPatch, PatchType};
use crate::openapi::{self, Type};
use crate::{documents, strategic_merge};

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
    change: Change,
}

#[derive(Clone)]
enum Change {
    Json(json_patch::Patch),
    Merge(Value),
    Strategic(Value),
}

impl Patch {
    pub fn parse_all(entries: Vec<ChildPatch>) -> Result<Vec<Self>, Problem> {
        entries.into_iter().enumerate().map(|(position, entry)| Self::parse(position, entry)).collect()
    }

    fn parse(position: usize, entry: ChildPatch) -> Result<Self, Problem> {
        let mut documents =
            documents::read(entry.patch.content.as_bytes()).map_err(|error| fault(position, error))?;
        let content = documents.pop().filter(|_| documents.is_empty()).map(|document| document.value);
        let content = content.ok_or_else(|| fault(position, "must be one YAML or JSON document"))?;
        let change = match entry.patch.type_ {
            PatchType::Json => Change::Json(
                serde_json::from_value(content)
                    .map_err(|_| fault(position, "must be a list of operations"))?,
            ),
            _ if !content.is_object() => return Err(fault(position, "must be an object")),
            PatchType::Merge => Change::Merge(content),
            PatchType::Strategic => Change::Strategic(content),
        };
        Ok(Self { position, kind: entry.target.kind, component: entry.target.component, change })
    }

    fn targets(&self, kind: ChildKind, component: Component) -> bool {
        self.kind == kind.name() && self.component == component.name()
    }

    /// Whether a Cluster with these settings can have a child that this patch applies to.
    pub fn has_target(&self, settings: &Settings) -> bool {
        use ChildKind::{ConfigMap, CronJob, PodDisruptionBudget, Service, StatefulSet};
        let any = |kinds: &[ChildKind], component| kinds.iter().any(|kind| self.targets(*kind, component));
        any(&[Service, ConfigMap, StatefulSet, PodDisruptionBudget], Component::ControlPlane)
            || [Component::Config, Component::Entrypoint, Component::Telemetry]
                .into_iter()
                .any(|component| self.targets(ConfigMap, component))
            || settings.etcd().is_some()
                && any(&[Service, StatefulSet, PodDisruptionBudget, CronJob], Component::Etcd)
    }

    fn apply(&self, before: &Value) -> Result<Value, String> {
        let schema = Type::of(before);
        let mut after = before.clone();
        match &self.change {
            Change::Json(operations) => {
                json_patch::patch(&mut after, operations).map_err(|it| it.to_string())?;
            }
            Change::Merge(patch) => json_patch::merge(&mut after, patch),
            Change::Strategic(patch) => {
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

fn fault(position: usize, complaint: impl std::fmt::Display) -> Problem {
    Problem::new("InvalidPatch", format!("spec.patches[{position}]: {complaint}"))
}

/// The patches to one kind and component, in the form in which they count as a child's inputs.
pub fn inputs(patches: &[Patch], kind: ChildKind, component: Component) -> Value {
    let matching = patches.iter().filter(|patch| patch.targets(kind, component));
    // The hash of these keys is stored.
    let input = |patch: &Patch| match &patch.change {
        Change::Json(operations) => json!({"Json": operations}),
        Change::Merge(content) => json!({"Merge": content}),
        Change::Strategic(content) => json!({"Strategic": content}),
    };
    matching.map(input).collect()
}

/// Applies the matching patches in order, and counts them among the child's inputs.
pub fn apply(patches: &[Patch], mut child: Child) -> Result<Child, Problem> {
    for patch in patches.iter().filter(|patch| patch.targets(child.kind, child.component)) {
        child.object = patch.apply(&child.object).map_err(|complaint| {
            fault(patch.position, format_args!("on {} {}: {complaint}", child.kind.name(), child.name))
        })?;
    }
    child.inputs = json!([child.inputs, inputs(patches, child.kind, child.component)]);
    Ok(child)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control_plane::settings::fixture;

    fn patched(patch_type: &str, content: &str) -> Result<Value, String> {
        let target = json!({"kind": "StatefulSet", "component": "etcd"});
        let other = json!({"target": {"kind": "Service", "component": "etcd"},
            "patch": {"type": "merge", "content": "spec: {type: NodePort}"}});
        let settings = fixture(
            json!({"patches": [other, {"target": target, "patch": {"type": patch_type, "content": content}}]}),
        );
        let spec =
            json!({"replicas": 1, "template": {"spec": {"containers": [{"name": "etcd", "image": "etcd"}]}}});
        let child =
            Child::new(&settings, ChildKind::StatefulSet, Component::Etcd, "set".into(), spec, json!(0));
        apply(&settings.patches, child)
            .map(|child| child.object["spec"].clone())
            .map_err(|problem| problem.message)
    }

    #[test]
    fn each_format_changes_its_target_and_keeps_the_rest() {
        for (patch_type, content) in [
            ("json", r#"[{"op": "add", "path": "/spec/template/spec/containers/0/tty", "value": true}]"#),
            ("merge", "spec: {template: {spec: {containers: [{name: etcd, image: etcd, tty: true}]}}}"),
            ("strategic", "spec: {template: {spec: {containers: [{name: etcd, tty: true}]}}}"),
        ] {
            let containers = json!([{"name": "etcd", "image": "etcd", "tty": true}]);
            let expected = json!({"replicas": 1, "template": {"spec": {"containers": containers}}});
            assert_eq!(patched(patch_type, content), Ok(expected), "{patch_type}");
        }
    }

    #[test]
    fn a_failing_patch_is_named_with_its_cause() {
        for (patch_type, content, cause) in [
            ("merge", "spec: {replicas: 5}", "may not change spec.replicas"),
            ("strategic", "metadata: {name: other}", "may not change metadata.name"),
            ("merge", "spec: {template: {spec: {nodeSelecter: {a: b}}}}", "nodeSelecter"),
            ("json", "[{op: remove, path: /spec/absent}]", "/spec/absent"),
        ] {
            let message = patched(patch_type, content).unwrap_err();
            assert!(message.starts_with("spec.patches[1]: on StatefulSet set: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}

//! What a plan can ask of the executor.

use std::time::Duration;

use serde_json::Value;

use super::child::Child;
use super::observed::Observed;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
use crate::controllers::cluster::error::Error;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::write::Write;
use crate::runtime::{Event, Problem};

/// Actions run in order, and the first error ends the plan.
#[derive(Default)]
pub struct Plan {
    /// The Cluster does not follow its spec without these, so the plan fails if nothing may be written.
    pub required: Vec<Action>,
    /// These can wait, and are skipped if nothing may be written.
    pub optional: Vec<Action>,
}

pub enum Action {
    /// Creates, adopts or updates a child that has been patched. A change of metadata alone is optional.
    Apply(Child),
    /// Fails if the server would refuse the child as the successor of the one that has its name.
    DryRun(Child),
    Write(Cached, Write),
    /// A write to a claim that its storage class may forbid.
    GrowClaim(Write),
    Delete {
        kind: Cached,
        name: String,
        uid: String,
    },
    /// Creates a Secret whose one value comes from `generate`, so that the plan itself stays repeatable.
    GenerateSecret {
        name: String,
        metadata: Metadata,
        key: &'static str,
        generate: fn() -> Result<String, Problem>,
    },
    /// Creates a Secret that `mounts` names. It is the user's from then on, and no cache has it.
    CreateMountedSecret(Value),
    PatchCluster(JsonPatch),
    PatchRestore {
        name: String,
        patch: JsonPatch,
    },
    /// Fails if the Cluster turns out to be going, so that nothing is adopted during an orphan delete.
    ConfirmCluster,
    Publish(Event),
    RequeueAfter(Duration),
    Stop(Error),
}

/// A kind of object that has a cache, which takes in the answers to writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cached {
    Child(ChildKind),
    Claim,
    Pod,
    Rotation,
    Secret,
}

impl Plan {
    pub fn required(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { required: actions.into_iter().collect(), optional: Vec::new() }
    }

    pub fn optional(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { required: Vec::new(), optional: actions.into_iter().collect() }
    }

    pub fn actions(self, is_read_only: bool) -> impl Iterator<Item = Action> {
        self.required.into_iter().chain(if is_read_only { Vec::new() } else { self.optional })
    }
}

impl Action {
    /// `None` if `edit` changes nothing.
    pub fn patch(kind: Cached, object: &Object, edit: impl FnOnce(JsonPatch) -> JsonPatch) -> Option<Self> {
        Some(Self::Write(kind, Write::patch(object, edit)?))
    }

    /// Gives the Cluster an annotation. `None` if it has that already.
    pub fn annotate_cluster(cluster: &Object, key: &str, value: &str) -> Option<Self> {
        JsonPatch::if_any(cluster, |patch| patch.annotate(cluster, key, value)).map(Self::PatchCluster)
    }

    /// The actions that bring a Secret's metadata in step.
    pub fn keep_metadata(secret: &Object, metadata: &Metadata) -> Vec<Self> {
        let adopts = secret.controller().is_none() && metadata.owner.is_some();
        let write = Write::metadata(secret, metadata).map(|write| Self::Write(Cached::Secret, write));
        adopts.then_some(Self::ConfirmCluster).into_iter().chain(write).collect()
    }

    pub fn delete(kind: Cached, object: &Object) -> Self {
        Self::Delete { kind, name: object.name().to_owned(), uid: object.uid().to_owned() }
    }

    pub fn delete_secret(secret: &Object) -> Self {
        Self::delete(Cached::Secret, secret)
    }

    /// Deletes the live children of one kind and component that are not among `wanted`.
    pub fn prune(seen: &Observed, kind: ChildKind, component: Component, wanted: &[Child]) -> Vec<Self> {
        let is_unwanted = |id: &ChildId| {
            id.kind == kind && id.component == component && !wanted.iter().any(|child| child.id() == *id)
        };
        let unwanted = seen.children.iter().filter(|(id, live)| is_unwanted(id) && !live.is_deleting());
        unwanted.map(|(_, live)| Self::delete(Cached::Child(kind), live)).collect()
    }
}

//! What a phase can ask of the executor.

use std::time::Duration;

use kube::core::ApiResource;
use serde_json::Value;

use super::etcd_steps::Step;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::child::Child;
use crate::controllers::cluster::resources::hosted::HostedSpec;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::Event;
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::write::Write;

/// Actions run in order, and the first error ends the phase.
#[derive(Default)]
pub struct Plan {
    /// The Cluster does not follow its spec without these, so a hold on writes is reported as the phase's error.
    pub required: Vec<Action>,
    /// These can wait, and a hold skips them.
    pub optional: Vec<Action>,
}

pub enum Action {
    /// Creates, adopts or updates a child that has been patched. A change of metadata alone is optional.
    Apply(Child),
    /// Applies the NodePort Service. A port that is marked as free to choose gives way to another if it is taken.
    ApplyNodePorts(Child, [bool; 2]),
    /// Fails if the server would refuse the child as the successor of the one that has its name.
    DryRun(Child),
    Delete {
        id: ChildId,
        uid: String,
    },
    DeletePod {
        name: String,
        uid: String,
    },
    DeleteJob {
        name: String,
        uid: String,
    },
    DeleteSecret {
        name: String,
        uid: String,
    },
    DeleteClaim {
        name: String,
        uid: String,
    },
    /// Makes the Secret with which a restore's Job can pass the archive's keys.
    CreateHandoverKey,
    /// Makes a Secret that `mounts` names. It is the user's from then on, and no cache has it.
    CreateMountedSecret(Value),
    CreateNatsToken,
    DeleteRequest {
        resource: ApiResource,
        namespace: String,
        name: String,
        uid: String,
    },
    Write(Cached, Write),
    /// A write to a claim that its storage class may forbid.
    GrowClaim(Write),
    PatchCluster(JsonPatch),
    PatchRestore {
        name: String,
        patch: JsonPatch,
    },
    /// Fails if the Cluster turns out to be going, so that nothing is adopted during an orphan delete.
    ConfirmCluster,
    /// Its failure is reported, but does not end the phase.
    Etcd(Step),

    /// Lets the probe task write this into the hosted cluster.
    SyncHosted(Box<HostedSpec>),
    Publish(Event),
    RequeueAfter(Duration),
    Stop(Error),
}

/// The kind of object that a [`Write`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cached {
    Secret,
    Claim,
    StatefulSet,
    Job,
}

impl Plan {
    pub fn required(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { required: actions.into_iter().collect(), optional: Vec::new() }
    }

    pub fn optional(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { required: Vec::new(), optional: actions.into_iter().collect() }
    }

    pub fn actions(self, is_held: bool) -> impl Iterator<Item = Action> {
        self.required.into_iter().chain(if is_held { Vec::new() } else { self.optional })
    }
}

impl Action {
    /// The actions that bring a Secret's metadata in step.
    pub fn keep_metadata(secret: &Object, metadata: &Metadata) -> Vec<Self> {
        let adopts = secret.controller().is_none() && metadata.owner.is_some();
        let write = Write::metadata(secret, metadata).map(|write| Self::Write(Cached::Secret, write));
        adopts.then_some(Self::ConfirmCluster).into_iter().chain(write).collect()
    }

    pub fn delete_secret(secret: &Object) -> Self {
        Self::DeleteSecret { name: secret.name().to_owned(), uid: secret.uid().to_owned() }
    }

    /// Deletes the live children of one kind and component that are not among `wanted`.
    pub fn prune(seen: &Observed, kind: ChildKind, component: Component, wanted: &[Child]) -> Vec<Self> {
        let is_unwanted = |id: &ChildId| {
            id.kind == kind && id.component == component && !wanted.iter().any(|it| it.id() == *id)
        };
        let unwanted = seen.children.iter().filter(|(id, live)| is_unwanted(id) && !live.is_deleting());
        unwanted.map(|(id, live)| Self::Delete { id: id.clone(), uid: live.uid().to_owned() }).collect()
    }
}

//! What is kept of a subset's pod.

use std::ops::Deref;
use std::sync::Arc;

use k8s_openapi::api::core::v1::PodStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use crate::controllers::united_deployment::error::Error;
use crate::crd::keys::{NATIVE_REVISION_LABEL, RESERVED_LABEL, REVISION_LABEL};
use crate::k8s::Object;
use crate::k8s::pod::{PodFault, condition, fault, passed};
use crate::runtime::{Cache, Cohorts, Projection};

/// The pods of a workload that have neither finished nor begun to terminate.
///
/// A cohort is alike in both revisions, in readiness, in having a node, in its reservation and in the length of its
/// names, so that it is in order of ordinal.
#[derive(Debug, Default)]
pub struct Pods(Cohorts<PodSummary>);

impl Deref for Pods {
    type Target = Cohorts<PodSummary>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Pods {
    pub fn of(cache: &Cache<PodSummary>, namespace: &str, kind: &str, workload: &str) -> Self {
        Self(cache.cohorts(namespace, &format!("{kind}/{workload}/")))
    }

    pub fn count(&self) -> i32 {
        self.count_of(|_| true)
    }

    pub fn count_of(&self, has_trait: impl Fn(&PodSummary) -> bool + Clone) -> i32 {
        i32::try_from(self.0.count(has_trait)).unwrap_or(i32::MAX)
    }

    pub fn unready(&self) -> impl Iterator<Item = &Arc<PodSummary>> + Clone {
        self.those(|pod| !pod.is_ready())
    }

    /// Notes that the node of some unready pods does not answer.
    pub fn mark_lost(&mut self, node: &str) {
        self.0.edit(|pod| !pod.is_ready(), |pod| pod.is_node_lost |= pod.node.as_deref() == Some(node));
    }
}

#[cfg(test)]
impl FromIterator<Arc<PodSummary>> for Pods {
    fn from_iter<I: IntoIterator<Item = Arc<PodSummary>>>(pods: I) -> Self {
        Self(Cohorts::of(pods, |pod| &pod.name))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodSummary {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub workload_kind: &'static str,
    pub workload: Box<str>,
    /// Seconds since the epoch, like `ready_since`.
    pub created: i64,
    pub ready_since: Option<i64>,
    /// When it last turned unready, or else got its node.
    pub unready_since: i64,
    pub has_node: bool,
    /// When it got its node.
    pub placed: i64,
    /// That node's name, while the pod is unready.
    pub node: Option<Box<str>>,
    /// Whether it is unready and its node does not answer.
    pub is_node_lost: bool,
    pub revision: Box<str>,
    /// The revision that its workload's own controller gave it.
    pub native_revision: Box<str>,
    pub reserved: Option<bool>,
    /// Why it does not run, if that is more than a matter of time.
    pub problem: Option<Box<Error>>,
}

impl PodSummary {
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    pub fn has_working_node(&self) -> bool {
        self.has_node && !self.is_node_lost
    }

    pub fn is_unschedulable(&self) -> bool {
        matches!(self.problem.as_deref(), Some(Error::Unschedulable(_)))
    }

    /// Whether its containers cannot start or keep ending.
    pub fn is_broken(&self) -> bool {
        self.problem.is_some() && !self.is_unschedulable()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placement {
    node_name: Option<Box<str>>,
}

impl Projection for PodSummary {
    fn project(object: &Object) -> Option<Self> {
        let (workload_kind, workload) = workload_of(object)?;
        let status: PodStatus = object.parse("status").unwrap_or_default();
        if object.is_deleting() || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return None;
        }
        let second = |time: &Option<Time>| time.as_ref().map_or(0, |time| time.0.as_second());
        let [ready, scheduled] = ["Ready", "PodScheduled"].map(|condition| passed(&status, condition));
        let node_name = || object.parse::<Placement>("spec").ok()?.node_name;
        Some(Self {
            name: object.name().into(),
            uid: object.uid().into(),
            workload_kind,
            workload: workload.into(),
            created: second(&object.metadata.creation_timestamp),
            ready_since: ready.map(|ready| second(&ready.last_transition_time)),
            unready_since: condition(&status, "Ready")
                .or(scheduled)
                .map_or(0, |last| second(&last.last_transition_time)),
            has_node: scheduled.is_some(),
            placed: scheduled.map_or(0, |scheduled| second(&scheduled.last_transition_time)),
            node: if ready.is_none() { node_name() } else { None },
            is_node_lost: is_node_lost(&status),
            revision: object.label(REVISION_LABEL).unwrap_or_default().into(),
            native_revision: object.label(NATIVE_REVISION_LABEL).unwrap_or_default().into(),
            reserved: object.label(RESERVED_LABEL).map(|value| value == "true"),
            problem: if ready.is_none() { diagnose(&status).map(Box::new) } else { None },
        })
    }

    fn index_keys(&self) -> impl Iterator<Item = String> {
        let Self { workload_kind, workload, name, revision, native_revision, has_node, reserved, .. } = self;
        let traits = (self.is_ready(), has_node, reserved);
        std::iter::once(format!(
            "{workload_kind}/{workload}/{:03}/{revision}/{native_revision}/{traits:?}",
            name.len()
        ))
    }
}

/// A ReplicaSet is named after its Deployment, which saves a watch.
fn workload_of(pod: &Object) -> Option<(&'static str, &str)> {
    let owner = pod.controller()?;
    match owner.kind.as_str() {
        "ReplicaSet" => Some(("Deployment", owner.name.rsplit_once('-')?.0)),
        "StatefulSet" => Some(("StatefulSet", &owner.name)),
        "CloneSet" => Some(("CloneSet", &owner.name)),
        _ => None,
    }
}

/// The node controller takes `Ready` away and leaves the rest. A kubelet would give a reason, such as a readiness gate.
fn is_node_lost(status: &PodStatus) -> bool {
    let unready = condition(status, "Ready").filter(|ready| ready.status != "True");
    unready.is_some_and(|ready| ready.reason.as_deref() != Some("ReadinessGatesNotReady"))
        && passed(status, "ContainersReady").is_some()
}

fn diagnose(status: &PodStatus) -> Option<Error> {
    match fault(status)? {
        PodFault::Unscheduled { message, is_rejected } => {
            is_rejected.then(|| Error::Unschedulable(message.into()))
        }
        PodFault::ImagePull { image, .. } => Some(Error::ImagePullFailed(image.into())),
        PodFault::NotCreated { message, .. } => Some(Error::ContainerNotCreated(message.into())),
        PodFault::Crashed { container, how, is_lasting, .. } => {
            Some(Error::CrashLooping { how: format!("{container} {how}"), is_lasting })
        }
    }
}

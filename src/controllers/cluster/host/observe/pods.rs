//! Says why a StatefulSet's pods are not running, so that nobody has to inspect them.

use k8s_openapi::jiff::Timestamp;

use super::last_error::last_error;
use crate::controllers::cluster::config::children::K0S_CONTAINER;
use crate::controllers::cluster::host::workload::Workload;
use crate::k8s::Object;
use crate::k8s::pod::{self, PodFault};
use crate::k8s::stateful_set::is_claim_of;
use crate::k8s::typed::{Claim, Pod};
use crate::runtime::child::events::latest_warning;
use crate::runtime::{Api, Problem, Severity};

/// Kubernetes tells these in an Event and nowhere else.
pub const TOLD_BY_EVENT: [&str; 4] =
    ["FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"];

/// What keeps a pod from running, if Kubernetes knows. Of its output, it quotes only k0s's closing error.
pub fn pod(pod: &Pod, claims: &[Claim]) -> Option<Problem> {
    if pod.is_deleting() || pod.is_ready() {
        return None;
    }
    let (name, fault) = (pod.name(), pod::fault(&pod.status));
    let unbound = claims.iter().find(|claim| is_claim_of(claim.name(), name) && !claim.is_bound());
    if let Some(claim) = unbound {
        let class = claim.spec.storage_class_name.as_ref();
        let class = class.map_or("no storage class".to_owned(), |class| format!("storage class {class}"));
        let cause = match fault {
            // A claim that waits for its first consumer is unbound because the pod fits nowhere.
            Some(PodFault::Unscheduled { message, .. }) if !message.contains("unbound") => {
                format!(": {message}")
            }
            _ => String::new(),
        };
        let message = format!("claim {} ({class}) of pod {name} is not bound{cause}", claim.name());
        return Some(Problem::new(Severity::Unhealthy, "ClaimUnbound", message));
    }
    let is_lasting = matches!(fault, Some(PodFault::Crashed { is_lasting: true, .. }));
    let (reason, message) = match fault? {
        PodFault::Unscheduled { message, .. } => {
            ("Unschedulable", format!("pod {name} cannot be scheduled: {message}"))
        }
        PodFault::ImagePull { container, image } => {
            ("ImagePullFailed", format!("pod {name} cannot pull image {image} for container {container}"))
        }
        PodFault::NotCreated { container, message } => {
            ("ContainerFailed", format!("container {container} of pod {name} cannot be created: {message}"))
        }
        PodFault::Crashed { container, how, log, .. } => {
            let why = if container == K0S_CONTAINER { log.and_then(last_error) } else { None };
            let why = why.as_deref().unwrap_or("see its log");
            ("ContainerFailed", format!("container {container} of pod {name} {how}: {why}"))
        }
    };
    Some(Problem::new(if is_lasting { Severity::Stalled } else { Severity::Unhealthy }, reason, message))
}

/// Why a StatefulSet lacks a ready pod that it should have, if it does.
pub async fn workload(api: &Api, workload: &Workload) -> Option<Problem> {
    let starting = |message| Problem::new(Severity::Waiting, "PodStarting", message);
    let set = workload.set.as_ref()?;
    if let Some(problem) = workload.pods.iter().find_map(|candidate| pod(candidate, &workload.claims)) {
        return Some(problem);
    }
    if let Some(pod) = workload.pods.iter().find(|pod| !pod.is_ready()) {
        let is_stuck = !pod.is_deleting() && pod.is_in_phase("Pending");
        let told = if is_stuck { told_by_event(api, pod).await } else { None };
        let state = if pod.is_deleting() { "is stopping" } else { "is not ready yet" };
        return told.or_else(|| Some(starting(format!("pod {} {state}", pod.name()))));
    }
    if usize::try_from(set.replicas()).ok()? <= workload.pods.len() {
        return None;
    }
    let absent = || starting(format!("StatefulSet {} has yet to make a pod", set.name()));
    Some(told_by_event(api, set).await.unwrap_or_else(absent))
}

/// Since when k0s has been running in a pod that is neither ready nor stopping.
pub fn running_unready_since(pod: &Pod) -> Option<Timestamp> {
    if pod.is_ready() || pod.is_deleting() {
        return None;
    }
    let started = k0s_started(pod)?;
    Some(readiness_changed(pod).unwrap_or(started).max(started))
}

/// When the k0s that runs in a pod was started.
pub fn k0s_started(pod: &Pod) -> Option<Timestamp> {
    let k0s = pod.status.container_statuses.iter().flatten().find(|status| status.name == K0S_CONTAINER)?;
    Some(k0s.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0)
}

pub fn readiness_changed(pod: &Pod) -> Option<Timestamp> {
    Some(pod::condition(&pod.status, "Ready")?.last_transition_time.as_ref()?.0)
}

/// Whether a problem is more than the usual wait for a pod to start.
pub fn is_fault(problem: &Problem) -> bool {
    problem.severity > Severity::Waiting
}

pub async fn told_by_event(api: &Api, object: &Object) -> Option<Problem> {
    let (reason, note) = latest_warning(api, object.namespace(), object.uid(), &TOLD_BY_EVENT).await?;
    Some(Problem::new(Severity::Unhealthy, reason, format!("{}: {note}", object.name())))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn a_pod_runs_unready_from_its_start_or_its_last_readiness_until_it_stops() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let running = |second| json!({"running": {"startedAt": time(second).to_string()}});
        for (state, ready, deleted, expected) in [
            (running(1), "False", None, Some(5)),
            (running(9), "False", None, Some(9)),
            (running(1), "True", None, None),
            (running(1), "False", Some(time(6).to_string()), None),
            (json!({"waiting": {}}), "False", None, None),
        ] {
            let status = json!({
                "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": time(5).to_string()}],
                "containerStatuses": [{"name": K0S_CONTAINER, "state": state}],
            });
            let pod = object(&json!({"metadata": {"deletionTimestamp": deleted}, "status": status}));
            assert_eq!(running_unready_since(&pod.into()), expected.map(time), "{status}");
        }
    }

    #[test]
    fn each_obstacle_is_named_and_the_pods_own_words_are_not() {
        let container = |state: Value, last: Value| json!({"containerStatuses": [{"name": "k0s", "image": "k0s:x", "state": state, "lastState": last}]});
        let waiting =
            |reason: &str| json!({"waiting": {"reason": reason, "message": "secret \"db\" not found"}});
        let ended =
            |reason: &str| json!({"terminated": {"exitCode": 1, "reason": reason, "message": "hunter2"}});
        let unschedulable =
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]});
        for (status, expected) in [
            (unschedulable, Some("pod p-0 cannot be scheduled: no room")),
            (
                container(waiting("ErrImagePull"), json!({})),
                Some("pod p-0 cannot pull image k0s:x for container k0s"),
            ),
            (
                container(waiting("ImagePullBackOff"), json!({})),
                Some("pod p-0 cannot pull image k0s:x for container k0s"),
            ),
            (
                container(waiting("CreateContainerConfigError"), json!({})),
                Some("container k0s of pod p-0 cannot be created: secret \"db\" not found"),
            ),
            (
                container(waiting("CrashLoopBackOff"), ended("Error")),
                Some("container k0s of pod p-0 exited with code 1: see its log"),
            ),
            (
                container(ended("OOMKilled"), json!({})),
                Some("container k0s of pod p-0 ran out of memory: see its log"),
            ),
            (container(waiting("ContainerCreating"), json!({})), None),
            (container(json!({"terminated": {"exitCode": 0}}), json!({})), None),
        ] {
            let problem = pod(&object(&json!({"metadata": {"name": "p-0"}, "status": status})).into(), &[]);
            assert_eq!(problem.map(|problem| problem.message).as_deref(), expected);
        }
    }
}

//! Says why a StatefulSet's pods are not running, so that nobody has to inspect them.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use serde_json::Value;

use super::family::{Workload, items};
use super::k0s;
use super::problem::Problem;
use crate::crd::Object;
use crate::manager::{Api, builtin};

const PULL_FAILURES: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const STARTING: &str = "PodStarting";
/// Kubernetes tells these in an Event and nowhere else.
const TOLD_BY_EVENT: [&str; 4] =
    ["FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"];

pub fn is_ready(pod: &Object) -> bool {
    !pod.is_deleting() && condition(&pod.field("status"), "Ready")["status"] == "True"
}

/// When a pod last became ready, if it is.
pub fn ready_since(pod: &Object) -> Option<Timestamp> {
    let since = condition(&pod.field("status"), "Ready")["lastTransitionTime"].as_str()?.parse().ok();
    if is_ready(pod) { since } else { None }
}

/// What keeps a pod from running, if Kubernetes knows. Of its output, it quotes only k0s's closing error.
pub fn pod(pod: &Object, claims: &[Arc<Object>]) -> Option<Problem> {
    let (name, status) = (pod.name(), pod.field("status"));
    if pod.is_deleting() || is_ready(pod) {
        return None;
    }
    let scheduling = condition(&status, "PodScheduled");
    let refusal = scheduling["message"].as_str().filter(|_| scheduling["status"] == "False");
    let mut own_claims = claims.iter().filter(|claim| claim.name().ends_with(&format!("-{name}")));
    if let Some(claim) = own_claims.find(|claim| claim.field("status")["phase"] != "Bound") {
        let class = claim.field("spec")["storageClassName"]
            .as_str()
            .map_or("no storage class".to_owned(), |class| format!("storage class {class}"));
        let mut message = format!("claim {} ({class}) of pod {name} is not bound", claim.name());
        // A claim that waits for its first consumer is unbound because the pod fits nowhere.
        message.extend(refusal.filter(|it| !it.contains("unbound")).map(|refusal| format!(": {refusal}")));
        return Some(Problem::new("ClaimUnbound", message));
    }
    if let Some(refusal) = refusal {
        return Some(Problem::new("Unschedulable", format!("pod {name} cannot be scheduled: {refusal}")));
    }
    items(&status["initContainerStatuses"])
        .chain(items(&status["containerStatuses"]))
        .find_map(|it| container(name, it))
}

fn container(pod: &str, status: &Value) -> Option<Problem> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (name, waiting) = (text(&status["name"]), &status["state"]["waiting"]);
    let ended = status["state"].get("terminated").or_else(|| status["lastState"].get("terminated"));
    match waiting["reason"].as_str() {
        Some(reason) if PULL_FAILURES.contains(&reason) => Some(Problem::new(
            "ImagePullFailed",
            format!("pod {pod} cannot pull image {}", text(&status["image"])),
        )),
        Some("CreateContainerConfigError" | "CreateContainerError") => {
            let message =
                format!("container {name} of pod {pod} cannot be created: {}", text(&waiting["message"]));
            Some(Problem::new("ContainerFailed", message))
        }
        reason => {
            let code = ended.and_then(|ended| ended["exitCode"].as_i64());
            let has_failed = reason == Some("CrashLoopBackOff") || code.is_some_and(|code| code != 0);
            let how = match (ended.map(|ended| &ended["reason"]), code) {
                (Some(reason), _) if reason == "OOMKilled" => "ran out of memory".to_owned(),
                (_, Some(code)) => format!("exited with code {code}"),
                _ => "keeps exiting".to_owned(),
            };
            let log = ended.and_then(|ended| ended["message"].as_str()).filter(|_| name == k0s::CONTAINER);
            let why = log.and_then(k0s::last_error).unwrap_or_else(|| "see its log".to_owned());
            let message = format!("container {name} of pod {pod} {how}: {why}");
            (has_failed && status["ready"] != true).then(|| Problem::new("ContainerFailed", message))
        }
    }
}

/// Why a StatefulSet lacks a ready pod that it should have, if it does.
pub async fn workload(api: &Api, workload: &Workload) -> Option<Problem> {
    let set = workload.set.as_ref()?;
    if let Some(problem) = workload.pods.iter().find_map(|it| pod(it, &workload.claims)) {
        return Some(problem);
    }
    if let Some(pod) = workload.pods.iter().find(|pod| !is_ready(pod)) {
        let is_stuck = !pod.is_deleting() && pod.field("status")["phase"] == "Pending";
        let told = if is_stuck { told_by_event(api, pod).await } else { None };
        let state = if pod.is_deleting() { "is stopping" } else { "is not ready yet" };
        return told.or_else(|| Some(Problem::new(STARTING, format!("pod {} {state}", pod.name()))));
    }
    if workload.spec["replicas"].as_u64()? <= workload.pods.len() as u64 {
        return None;
    }
    let absent = || Problem::new(STARTING, format!("StatefulSet {} has yet to make a pod", set.name()));
    Some(told_by_event(api, set).await.unwrap_or_else(absent))
}

/// Whether a problem is more than the usual wait for a pod to start.
pub fn is_fault(problem: &Problem) -> bool {
    problem.reason != STARTING
}

async fn told_by_event(api: &Api, object: &Object) -> Option<Problem> {
    let selector = ListParams::default().fields(&format!("regarding.uid={},type=Warning", object.uid()));
    let mut events = api.objects(&builtin::EVENT, object.namespace()).list_matching(selector).await.ok()?;
    events.sort_by_key(|event| std::cmp::Reverse(event.version()));
    events.iter().find_map(|event| {
        let reason = TOLD_BY_EVENT.into_iter().find(|reason| event.field("reason") == *reason)?;
        Some(Problem::new(reason, format!("{}: {}", object.name(), event.field("note").as_str()?)))
    })
}

fn condition<'a>(status: &'a Value, wanted: &str) -> &'a Value {
    items(&status["conditions"]).find(|condition| condition["type"] == wanted).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::control_plane::testing::object;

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
            (container(waiting("ErrImagePull"), json!({})), Some("pod p-0 cannot pull image k0s:x")),
            (container(waiting("ImagePullBackOff"), json!({})), Some("pod p-0 cannot pull image k0s:x")),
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
            let problem = pod(&object(&json!({"metadata": {"name": "p-0"}, "status": status})), &[]);
            assert_eq!(problem.map(|problem| problem.message).as_deref(), expected);
        }
    }
}

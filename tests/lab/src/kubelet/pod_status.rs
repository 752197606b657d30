//! The status that a kubelet would write.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::Placed;
use crate::Refusal;

/// An image with this tag cannot be pulled.
pub const UNPULLABLE_TAG: &str = ":missing";
const BACK_OFF: &str = "ImagePullBackOff";

/// The state of all of a pod's containers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// Not started, with a reason such as `ContainerCreating`, and a message.
    Waiting(&'static str, String),
    /// Running, with a failing readiness probe.
    Unready,
    /// Running and ready.
    Ready,
    /// In `CrashLoopBackOff`, having ended with this termination message.
    Crashing(String),
    /// Over for good: the exit code and termination message of each container that ran, init containers first.
    Ended(Vec<(i32, String)>),
}

impl State {
    pub(super) fn by_image(pod: &Value) -> Self {
        containers(pod)
            .next()
            .and_then(pull_failure)
            .map_or(Self::Ready, |message| Self::Waiting(BACK_OFF, message))
    }
}

fn pull_failure(container: &Value) -> Option<String> {
    let image = container["image"].as_str().filter(|image| image.ends_with(UNPULLABLE_TAG))?;
    Some(format!(r#"Back-off pulling image "{image}""#))
}

pub(super) fn write(placed: &Placed, state: &State) -> Result<(), Refusal> {
    let now = Time(Timestamp::now());
    // A sidecar that cannot be pulled keeps the pod Pending, but not the first container from running.
    let lacks_sidecar = containers(&placed.pod).skip(1).any(|container| pull_failure(container).is_some());
    let is_ready = *state == State::Ready && !lacks_sidecar;
    let (current, last) = match state {
        State::Waiting(reason, message) => {
            (json!({"waiting": {"reason": reason, "message": message}}), json!({}))
        }
        State::Unready | State::Ready | State::Ended(_) => {
            (json!({"running": {"startedAt": now}}), json!({}))
        }
        State::Crashing(message) => (
            json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"}}),
            json!({"terminated": {"exitCode": 1, "reason": "Error", "message": message}}),
        ),
    };
    let lacks_first = containers(&placed.pod).next().and_then(pull_failure).is_some();
    let statuses = containers(&placed.pod).enumerate().map(|(position, container)| {
        let (current, is_ready) = match pull_failure(container) {
            Some(message) if position > 0 => {
                (json!({"waiting": {"reason": BACK_OFF, "message": message}}), false)
            }
            None if lacks_first => (json!({"waiting": {"reason": "ContainerCreating"}}), is_ready),
            _ => (current.clone(), *state == State::Ready),
        };
        json!({
            "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "ready": is_ready, "state": current, "lastState": last,
        })
    });
    let mut conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", is_ready), ("Ready", is_ready)]
        .map(|(name, holds)| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now}));
    let scheduled = crate::condition(&placed.pod, "PodScheduled");
    if scheduled["status"] == "True" {
        conditions[0] = scheduled.clone();
    }
    let mut status = json!({
        "phase": if lacks_sidecar || matches!(state, State::Waiting(..)) { "Pending" } else { "Running" },
        "podIP": placed.ip,
        "podIPs": [{"ip": placed.ip}],
        "startTime": placed.pod["metadata"]["creationTimestamp"],
        "conditions": conditions,
        "containerStatuses": statuses.collect::<Vec<_>>(),
    });
    if let State::Ended(ends) = state {
        end(&mut status, &placed.pod, ends);
    }
    let metadata = &placed.pod["metadata"];
    let name = format!("{}/status", metadata["name"].as_str().unwrap());
    // A merge would leave the former state beside the new one.
    let mut steps = vec![json!({"op": "test", "path": "/metadata/uid", "value": metadata["uid"]})];
    let fields = status.as_object().unwrap();
    steps.extend(
        fields
            .iter()
            .map(|(key, value)| json!({"op": "add", "path": format!("/status/{key}"), "value": value})),
    );
    placed.kube.try_patch("pod", &name, &steps.into()).map(drop)
}

fn end(status: &mut Value, pod: &Value, ends: &[(i32, String)]) {
    status["phase"] = if ends.iter().all(|(code, _)| *code == 0) { "Succeeded" } else { "Failed" }.into();
    let mut ends = ends.iter();
    for (list, field) in [("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")] {
        let of = |container: &Value| {
            let waiting = json!({"waiting": {"reason": "PodInitializing"}});
            let state = ends.next().map_or(
                waiting,
                |(code, message)| json!({"terminated": {"exitCode": code, "message": message}}),
            );
            json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0, "ready": false, "state": state})
        };
        status[field] = pod["spec"][list].as_array().into_iter().flatten().map(of).collect();
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod["spec"]["containers"].as_array().into_iter().flatten()
}

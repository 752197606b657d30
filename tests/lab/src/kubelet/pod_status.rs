//! The status that a kubelet would write.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::Placed;
use crate::Refusal;

/// An image with this tag cannot be pulled.
pub const UNPULLABLE_TAG: &str = ":missing";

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
        let mut images = containers(pod).filter_map(|container| container["image"].as_str());
        images.find(|image| image.ends_with(UNPULLABLE_TAG)).map_or(Self::Ready, |image| {
            Self::Waiting("ImagePullBackOff", format!(r#"Back-off pulling image "{image}""#))
        })
    }
}

pub(super) fn write(placed: &Placed, state: &State) -> Result<(), Refusal> {
    let now = Time(Timestamp::now());
    let is_ready = *state == State::Ready;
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
    let is_unpullable =
        |container: &Value| container["image"].as_str().is_some_and(|it| it.ends_with(UNPULLABLE_TAG));
    let has_unpullable = containers(&placed.pod).any(is_unpullable);
    let statuses = containers(&placed.pod).map(|container| {
        let creating = json!({"waiting": {"reason": "ContainerCreating"}});
        let current = if has_unpullable && !is_unpullable(container) { &creating } else { &current };
        json!({
            "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "ready": is_ready, "state": current, "lastState": last,
        })
    });
    let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", is_ready), ("Ready", is_ready)]
        .map(|(name, holds)| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now}));
    let mut status = json!({
        "phase": if matches!(state, State::Waiting(..)) { "Pending" } else { "Running" },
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

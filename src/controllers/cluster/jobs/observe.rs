//! How the Job of a backup or a restore is doing, and what its containers have reported.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::JobStatus;
use k8s_openapi::api::core::v1::ContainerStatus;
use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::pods::{SCRIPT_CONTAINER, TREFOIL_CONTAINER};
use crate::backup::failure::{Failure, Reason};
use crate::backup::task::Report;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Host, pods};
use crate::k8s::typed::Pod;
use crate::k8s::{Object, builtin};
use crate::runtime::child::owner::check_owner;
use crate::runtime::{Problem, Whole};

pub struct JobView {
    pub job: Arc<Object>,
    pub pod: Option<Pod>,
    pub end: Option<End>,
    /// What keeps its pod from starting.
    pub problem: Option<Problem>,
}

pub struct End {
    /// By the clock of a node or of the controller manager.
    pub time: Timestamp,
    /// What Kubernetes says of a Job that failed.
    pub failure: Option<String>,
}

pub async fn observe(host: &Host<'_>, cluster: &Object, name: &str) -> Result<Option<JobView>, Error> {
    let jobs = host.caches.jobs(host.context);
    jobs.ready().await?;
    let Some(job) = jobs.get(&host.names.namespace, name).map(|job| job.object()) else { return Ok(None) };
    check_owner(cluster, "Job", &job, true)?;
    let selector = format!("batch.kubernetes.io/controller-uid={}", job.uid());
    let pod = host.objects(&builtin::POD).list(&selector).await?.pop().map(|pod| Pod::from(Arc::new(pod)));
    let (api, end) = (host.context.api(), pod.as_ref().and_then(end_of_work).or_else(|| end(&job)));
    let problem = match &pod {
        _ if end.is_some() => None,
        Some(pod) if pod.is_in_phase("Pending") => match pods::pod(pod, &[]) {
            // The Job's end follows, with a better account.
            Some(_)
                if containers(pod)
                    .any(|container| container.state.iter().any(|state| state.terminated.is_some())) =>
            {
                None
            }
            None => pods::told_by_event(api, pod).await,
            problem => problem,
        },
        Some(_) => None,
        None => pods::told_by_event(api, &job).await,
    };
    Ok(Some(JobView { job, pod, end, problem }))
}

/// A sidecar that a mesh injects keeps the Job from ending, so only Trefoil's own containers count.
fn end_of_work(pod: &Pod) -> Option<End> {
    let mut time = None;
    for status in
        containers(pod).filter(|status| [TREFOIL_CONTAINER, SCRIPT_CONTAINER].contains(&&*status.name))
    {
        let ended = status.state.as_ref()?.terminated.as_ref()?;
        let finished = ended.finished_at.as_ref().map_or(pod.created(), |time| time.0);
        if ended.exit_code != 0 {
            let failure = format!("container {} exited with code {}", status.name, ended.exit_code);
            return Some(End { time: finished, failure: Some(failure) });
        }
        time = Some(finished);
    }
    // The containers have no status yet while only the init containers do.
    pod.status.container_statuses.as_ref()?;
    Some(End { time: time?, failure: None })
}

fn end(job: &Object) -> Option<End> {
    let mut conditions = job.parse::<JobStatus>("status").ok()?.conditions?.into_iter();
    let end = conditions.find(|condition| {
        condition.status == "True" && ["Complete", "Failed"].contains(&&*condition.type_)
    })?;
    let failure = (end.type_ == "Failed").then(|| end.message.unwrap_or_default());
    Some(End { time: end.last_transition_time?.0, failure })
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.init_container_statuses.iter().chain(&pod.status.container_statuses).flatten()
}

impl JobView {
    pub fn deletion(&self) -> Action {
        Action::delete(Cached::Child(ChildKind::Job), &self.job)
    }

    pub fn has_succeeded(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.failure.is_none())
    }

    pub fn is_scheduled(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.spec.node_name.is_some())
    }

    /// Whether it is certain that a container never ran.
    pub fn never_reached(&self, container: &str) -> bool {
        let waits = |status: &ContainerStatus| {
            status.name == container && status.state.iter().any(|state| state.waiting.is_some())
        };
        self.pod.as_ref().is_some_and(|pod| containers(pod).any(waits))
    }

    /// A container's termination message.
    pub fn message(&self, container: &str) -> Option<&str> {
        let status = containers(self.pod.as_ref()?).find(|status| status.name == container)?;
        Some(status.state.as_ref()?.terminated.as_ref()?.message.as_deref()?.trim())
    }

    /// What Trefoil's container reported, for a Job that has ended.
    pub fn report<T: DeserializeOwned>(&self) -> Report<T> {
        let report = self.message(TREFOIL_CONTAINER).and_then(|text| serde_json::from_str(text).ok());
        report.unwrap_or_else(|| Err(self.failure(None)))
    }

    /// The best account of an end that its container gave no reason for.
    pub fn failure(&self, said: Option<&str>) -> Failure {
        let of_pod = self
            .pod
            .as_ref()
            .and_then(|pod| pod.status.message.clone().or(Some(pods::pod(pod, &[])?.message)));
        let cause = said.map(str::to_owned).or(of_pod).or_else(|| self.end.as_ref()?.failure.clone());
        Failure::new(
            Reason::JobFailed,
            format!("Job {}: {}", self.job.name(), cause.as_deref().unwrap_or("it left no report")),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn a_job_has_ended_when_its_own_containers_have_whatever_a_sidecar_does() {
        let running = |name: &str| json!({"name": name, "state": {"running": {}}});
        let ended =
            |name: &str, code: i32| json!({"name": name, "state": {"terminated": {"exitCode": code}}});
        for (first, others, has_failed) in [
            (Value::Null, json!([running("linkerd-proxy"), ended("trefoil", 0)]), Some(false)),
            (Value::Null, json!([running("linkerd-proxy"), ended("trefoil", 1)]), Some(true)),
            (Value::Null, json!([ended("linkerd-proxy", 1), running("trefoil")]), None),
            (json!([ended("trefoil", 0)]), json!([running("restore")]), None),
            (json!([ended("trefoil", 0)]), Value::Null, None),
            (json!([ended("trefoil", 0)]), json!([running("istio-proxy"), ended("restore", 0)]), Some(false)),
            (
                json!([ended("trefoil", 1)]),
                json!([{"name": "restore", "state": {"waiting": {}}}]),
                Some(true),
            ),
        ] {
            let status = json!({"initContainerStatuses": first, "containerStatuses": others});
            let end = end_of_work(&object(&json!({"status": status})).into());
            assert_eq!(end.map(|end| end.failure.is_some()), has_failed, "{status}");
        }
    }
}

//! The versions of one program that a Cluster has run: tags for k0s, whole images for etcd.

use k8s_openapi::api::core::v1::Container;

use crate::controllers::cluster::config::version::Release;
use crate::controllers::cluster::host::Workload;
use crate::crd::keys::{CERTIFICATES_ANNOTATION, IMAGE_ANNOTATION, START_INPUTS_ANNOTATION};
use crate::k8s::pod::{container, fault};
use crate::k8s::typed::StatefulSet;

#[derive(Default)]
pub struct Track {
    /// Those that were seen ready earlier.
    recorded: Vec<String>,
    /// That of the StatefulSet, unless it is held back from every pod.
    intended: Option<String>,
    /// Whether pods that Trefoil has not seen may have run the intended one.
    may_run_unseen: bool,
    is_unrecorded: bool,
    ready: Vec<String>,
    /// Those of the pods that run and are not ready.
    starting: Vec<String>,
    /// Those of the pods that do not run, as with a mistyped tag.
    failing: Vec<String>,
}

impl Track {
    pub fn new(
        workload: &Workload,
        container_name: &str,
        recorded: Vec<String>,
        version: fn(&str) -> Option<&str>,
    ) -> Self {
        // The default registry is no part of a version.
        let version_in = |original: Option<&str>, container: Option<&Container>| {
            let image = container?.image.as_deref()?;
            let path = |image: &'_ str| image.rsplit('/').next().map(str::to_owned);
            Some(
                version(original.filter(|original| path(original) == path(image)).unwrap_or(image))?
                    .to_owned(),
            )
        };
        let (set, is_unrecorded) = (workload.set.as_ref(), workload.is_unrecorded());
        let is_own_template = [START_INPUTS_ANNOTATION, CERTIFICATES_ANNOTATION]
            .into_iter()
            .any(|key| workload.template_annotation(key).is_some());
        let is_rolling = |set: &StatefulSet| {
            // As behind a pod that is not ready, or under a quota. A pod that comes after all changes the
            // StatefulSet's status, and that fails a write which was planned without it.
            let has_made_none = set.is_observed() && set.status.updated_replicas.unwrap_or(0) == 0;
            if workload.pods.is_empty() {
                // k0smotron's pods left no record.
                recorded.is_empty() && set.replicas() > 0 && !(is_own_template && has_made_none)
            } else {
                !set.is_on_delete() && !has_made_none
            }
        };
        let mut track = Self {
            may_run_unseen: is_unrecorded || set.is_some_and(is_rolling),
            recorded,
            intended: version_in(
                workload.template_annotation(IMAGE_ANNOTATION),
                if workload.is_staged() { None } else { set.and_then(|set| set.container(container_name)) },
            ),

            is_unrecorded,
            ..Self::default()
        };
        if is_unrecorded && workload.pods.is_empty() && track.recorded.is_empty() {
            // Nothing else tells what k0smotron ran on the data, once the template has been edited.
            track.recorded.extend(track.intended.clone());
        }
        for pod in &workload.pods {
            // A broken sidecar shows as the pod's fault, and can keep it Pending, while the program runs.
            let runs_steadily = pod.status.container_statuses.iter().flatten().any(|status| {
                let is_running = status.state.as_ref().is_some_and(|state| state.running.is_some());
                status.name == container_name && is_running && status.restart_count == 0
            });
            let list = match runs_steadily || pod.is_in_phase("Running") && fault(&pod.status).is_none() {
                true if pod.is_ready() => &mut track.ready,
                true => &mut track.starting,
                false => &mut track.failing,
            };
            list.extend(version_in(pod.annotation(IMAGE_ANNOTATION), container(&pod.spec, container_name)));
        }
        track
    }

    /// Whether a pod has been ready on `version`.
    pub fn has_run(&self, version: &String) -> bool {
        self.recorded.contains(version) || self.ready.contains(version)
    }

    /// Whether `version` is nothing new: it has run, or the StatefulSet has it already.
    pub fn knows(&self, version: &String) -> bool {
        self.has_run(version) || self.intended.as_ref() == Some(version)
    }

    /// Whether the pods have moved on to a newer version than `pin`, which had no time to follow.
    pub fn has_outrun(&self, pin: &str) -> bool {
        let ran = self.intended.as_ref().filter(|intended| self.has_run(intended));
        ran.and_then(|ran| Release::of_image(ran))
            .zip(Release::of_image(pin))
            .is_some_and(|(ran, pin)| ran > pin)
    }

    /// The version to stay on. It is never one that was only asked for.
    pub fn proven(&self) -> Option<&str> {
        let newest = self.newest_run(false);
        let is_proven = |intended: &&String| {
            let is_inherited = self.is_unrecorded && !self.failing.contains(intended);
            self.has_run(intended) || is_inherited || newest.is_none() && self.starting.contains(intended)
        };
        self.intended.as_ref().filter(is_proven).map(String::as_str).or(newest)
    }

    /// With `prefers_pods`, the record counts only while no pod is ready.
    pub fn newest_run(&self, prefers_pods: bool) -> Option<&str> {
        let recorded = if prefers_pods && !self.ready.is_empty() { &[][..] } else { &self.recorded };
        recorded
            .iter()
            .chain(&self.ready)
            .max_by_key(|version| Release::of_image(version))
            .map(String::as_str)
    }

    pub fn intended(&self) -> Option<&str> {
        self.intended.as_deref()
    }

    /// Those of the pods that run, whether they are ready or not.
    pub fn running(&self) -> impl Iterator<Item = &String> {
        self.ready.iter().chain(&self.starting)
    }

    /// Those that have been seen to run.
    pub fn past(&self) -> impl Iterator<Item = &String> {
        self.recorded.iter().chain(self.running())
    }

    /// The newest that may have written the data.
    pub fn latest(&self) -> Option<&String> {
        let unseen =
            self.intended.iter().filter(|intended| self.may_run_unseen && !self.failing.contains(intended));
        self.past().chain(unseen).max_by_key(|version| Release::of_image(version))
    }
}

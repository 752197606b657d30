//! One restore, with the means that its steps share.

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use crate::backup::catalogue::LATEST;
use crate::backup::failure::{Failure, NO_STORE};
use crate::backup::records::{Order, Record, RestoreRecord};
use crate::backup::task::{Fetch, Wanted};
use crate::controllers::cluster::config::{Config, etcd_arguments};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::controllers::cluster::plan::jobs::{self, AGAIN};
use crate::controllers::cluster::resources::jobs::{Jobs, Load, SCRIPT_CONTAINER};
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{INPUTS_ANNOTATION, JOB_STEP_ANNOTATION};
use crate::k8s::hash::hash;
use crate::k8s::{JsonPatch, StringMap};
use crate::runtime::child::write::Write;
use crate::runtime::{Event, Problem, Severity};

pub struct Run<'a> {
    pub config: &'a Config,
    pub seen: &'a Observed,
    pub record: RestoreRecord,
    pub jobs: Jobs<'a>,
}

impl<'a> Run<'a> {
    pub fn new(config: &'a Config, seen: &'a Observed, record: RestoreRecord) -> Result<Self, Error> {
        Ok(Self { config, seen, record, jobs: Jobs::new(config, &seen.job_image)? })
    }

    /// Names the folder of the earlier data, and makes the restored etcd another cluster.
    pub fn id(&self) -> &str {
        self.record.order.as_ref().map_or(self.seen.cluster.uid(), |order| &order.id)
    }

    pub fn is_founding(&self) -> bool {
        self.record.order.is_none()
    }

    pub fn is_clone(&self) -> bool {
        let source = self.config.restore_from.as_ref().and_then(|from| from.cluster.as_deref());
        self.is_founding() && source.is_some_and(|name| !name.is_empty() && name != self.config.names.cluster)
    }

    /// The failure of a restore whose ClusterRestore is being deleted.
    pub fn cancellation(&self) -> Option<Failure> {
        let is_ordered = Order::of(&self.seen.cluster).is_some_and(|order| order.id == self.id());
        (!self.is_founding() && !is_ordered)
            .then(|| Failure::new("Cancelled", "the ClusterRestore was deleted"))
    }

    /// The trial, which [`Load::credentials`] turns into the real thing.
    pub fn trial(&self) -> Result<Load<'_>, Failure> {
        let (names, from) = (&self.config.names, self.config.restore_from.as_ref());
        let given = |text: Option<&'_ String>| text.filter(|text| !text.is_empty()).cloned();
        let (store, from, backup, identity) = match &self.record.order {
            Some(order) => {
                let store = self.config.backup_store.as_ref().or(from.map(|from| &from.store));
                (store, None, Some(&order.backup), order.identity_secret_name.as_deref())
            }
            None => (
                from.map(|from| &from.store),
                from,
                from.and_then(|from| from.backup.as_ref()),
                from.and_then(|from| from.identity_secret_name.as_deref()),
            ),
        };
        let field = if self.is_founding() { "restoreFrom" } else { "backup" };
        let store =
            store.ok_or_else(|| Failure::new(NO_STORE, format!("the Cluster has no spec.{field}.store")))?;
        let namespace = given(from.and_then(|from| from.namespace.as_ref()));
        let wanted = Wanted {
            cluster: given(from.and_then(|from| from.cluster.as_ref())).unwrap_or(names.cluster.clone()),
            allows_any_namespace: self.is_founding() && namespace.is_none(),
            namespace: namespace.unwrap_or(names.namespace.clone()),
            // Once it has been verified, a newer one must not take its place.
            backup: given(self.record.backup.as_ref().or(backup)).unwrap_or(LATEST.into()),
        };
        Ok(Load {
            id: self.id(),
            fetch: Fetch { store: store.clone(), wanted, handover: None },
            identity_secret: identity.filter(|name| !name.is_empty()),
            quota: self.quota(),
            is_clone: self.is_clone(),
            credentials: None,
        })
    }

    fn quota(&self) -> u64 {
        let Some(etcd) = self.config.etcd() else { return 0 };
        let live = self.seen.etcd.set.as_ref().and_then(|set| set.container("etcd")?.args.as_deref());
        let users = etcd_arguments::quotas(&etcd_arguments::normalize(&etcd.args)).last();
        let own = etcd_arguments::quotas(live.unwrap_or_default())
            .last()
            .max(Some(etcd_arguments::quota_for(etcd.size_bytes)));
        users.or(own).filter(|quota| *quota > 0).unwrap_or(etcd_arguments::DEFAULT_QUOTA)
    }

    /// The Job of the present phase.
    pub fn job(&self) -> Option<&'a JobView> {
        self.seen
            .restore
            .job
            .as_ref()
            .filter(|view| view.job.annotation(JOB_STEP_ANNOTATION) == Some(&self.step()))
    }

    fn step(&self) -> String {
        format!("{}/{:?}", self.id(), self.record.phase)
    }

    /// The present phase's Job once it has ended, and until then the actions that get it there.
    pub fn ended(&self, pod: PodSpec, doing: &str) -> Result<&'a JobView, Vec<Action>> {
        let (inputs, name) = (hash(&json!(pod)), self.config.names.restore());
        let working = Problem::new(Severity::Queued, "Restoring", format!("Job {name} {doing}"));
        let Some(view) = self.job() else {
            let annotations = [(JOB_STEP_ANNOTATION, self.step()), (INPUTS_ANNOTATION, inputs)];
            let annotations: StringMap = annotations.map(|(key, value)| (key.to_owned(), value)).into();
            let job = Write::Create(self.jobs.job(&name, pod, annotations, &self.seen.owner));
            return Err(self.without_job([Action::Write(Cached::Job, job), wait(working)]));
        };
        // An edit may be the cure for a Job that cannot start. In a new Cluster it may also choose another backup.
        let has_failed = view.end.as_ref().is_some_and(|end| end.failure.is_some());
        let may_replace = view.problem.is_some()
            || self.is_founding() && (has_failed || self.record.phase == Phase::Verifying);
        if may_replace && view.job.annotation(INPUTS_ANNOTATION) != Some(&inputs) {
            return Err(vec![jobs::delete(view), AGAIN, wait(working)]);
        }
        view.end.as_ref().map(|_| view).ok_or_else(|| vec![wait(view.problem.clone().unwrap_or(working))])
    }

    /// Like [`Self::ended`], for a Job that must not hold up the restore. `Ok(Err(..))` says why it did not succeed.
    pub fn attempted(&self, pod: PodSpec, doing: &str) -> Result<Result<&'a JobView, String>, Vec<Action>> {
        // A pod can be unschedulable for a moment, as while its predecessor goes.
        let lasting = self.job().filter(|view| view.created() + SignedDuration::from_mins(1) < self.seen.now);
        match lasting.and_then(|view| view.problem.as_ref()) {
            Some(problem) => Ok(Err(problem.message.clone())),
            None => self.ended(pod, doing).map(Ok),
        }
    }

    /// Why the script failed, if it did.
    pub fn script_failure(view: &JobView) -> Option<Failure> {
        view.end.as_ref()?.failure.as_ref().map(|_| view.failure(view.message(SCRIPT_CONTAINER)))
    }

    /// Shows a failure, and runs the Job again in a while.
    pub fn retry(&self, view: &JobView, failure: &Failure) -> Vec<Action> {
        let time =
            jobs::retry_time(self.record.started, view.end.as_ref().map_or(self.seen.now, |end| end.time));
        let again = (time <= self.seen.now).then(|| [jobs::delete(view), AGAIN]);
        again.into_iter().flatten().chain([wait(failure.problem())]).collect()
    }

    pub fn without_job(&self, actions: impl IntoIterator<Item = Action>) -> Vec<Action> {
        self.seen.restore.job.iter().map(jobs::delete).chain(actions).collect()
    }

    /// Enters a phase, and sets further annotations in the same write.
    pub fn enter(
        &self,
        phase: Phase,
        edit: impl FnOnce(&mut RestoreRecord),
        annotations: &[(&str, String)],
    ) -> Vec<Action> {
        let (cluster, mut record) =
            (&self.seen.cluster, RestoreRecord { phase, wait: None, ..self.record.clone() });
        edit(&mut record);
        let annotate = |patch: JsonPatch, (key, value): &(&str, String)| patch.annotate(cluster, key, value);
        let patch = JsonPatch::if_any(cluster, |patch| {
            annotations.iter().fold(record.store(patch, cluster), annotate)
        });
        let backup = record.backup.as_deref().unwrap_or("a backup");
        let event = match (&record.failure, phase) {
            (Some(failure), Phase::Failed) => Some(Event::warning("RestoreFailed", &failure.message)),
            (_, Phase::Stopping) => {
                Some(Event::normal("RestoreStarted", format!("restoring {backup}, which has been verified")))
            }
            (_, Phase::Cleaning) => Some(Event::normal("Restored", format!("the data of {backup} serves"))),
            _ => None,
        };
        // The Job goes only after the write, since it is the proof of the step.
        let leftovers = self.seen.restore.job.iter().map(jobs::delete);
        let handover = self
            .seen
            .restore
            .handover
            .iter()
            .map(|it| Action::DeleteSecret { name: it.name().into(), uid: it.uid().into() });
        patch
            .map(Action::PatchCluster)
            .into_iter()
            .chain(event.map(Action::Publish))
            .chain([AGAIN])
            .chain(leftovers)
            .chain(handover)
            .collect()
    }

    /// For a failure that has left the earlier data in its place.
    pub fn fail(&self, failure: Failure) -> Vec<Action> {
        self.enter(Phase::Failed, |record| record.failure = Some(failure), &[])
    }
}

pub fn wait(problem: Problem) -> Action {
    Action::Stop(Error::Failed(problem))
}

pub fn wait_for(what: impl std::fmt::Display) -> Action {
    wait(Problem::new(Severity::Waiting, "Restoring", format!("the restore waits for {what}")))
}

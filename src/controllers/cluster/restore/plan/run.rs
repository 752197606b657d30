//! One restore, with the means that its steps share.

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::SignedDuration;

use super::{begin, keys};
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::recipient_of;
use crate::backup::records::RestoreRecord;
use crate::backup::task::{Encryption, Fetch, digest_of_cas};
use crate::controllers::cluster::backup::{backup_record, own_source, superseded};
use crate::controllers::cluster::config::backup::check_store;
use crate::controllers::cluster::config::{Config, etcd_arguments};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Observed};
use crate::controllers::cluster::jobs::{self, AGAIN, JobView, Jobs, SCRIPT_CONTAINER};
use crate::controllers::cluster::pki::Trust;
use crate::controllers::cluster::restore::observe::View;
use crate::controllers::cluster::restore::record;
use crate::controllers::cluster::restore::resources::{Load, Target};
use crate::controllers::cluster::restore::state::{self, State};
use crate::crd::cluster::CertificateType;
use crate::crd::cluster::SourceKeys;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{INPUTS_ANNOTATION, JOB_STEP_ANNOTATION};
use crate::k8s::{Object, StringMap};
use crate::runtime::{Event, Problem, Severity};

pub struct Run<'a> {
    pub config: &'a Config,
    pub seen: &'a Observed,
    pub data: &'a Data,
    pub state: &'a State,
    pub view: &'a View,
    pub record: RestoreRecord,
    pub jobs: Jobs<'a>,
}

/// Where the Job of a phase stands.
pub enum JobState<'a> {
    Ended(&'a JobView),
    /// With the actions that get it to its end.
    Pending(Vec<Action>),
}

impl<'a> Run<'a> {
    /// Names the folder of the earlier data, and makes the restored etcd another cluster.
    pub fn id(&self) -> &str {
        self.record.order.as_ref().map_or(self.seen.cluster.uid(), |order| &order.id)
    }

    /// Whether it gives a new Cluster its first data, by `restoreFrom`.
    pub fn is_initial(&self) -> bool {
        self.record.order.is_none()
    }

    /// The failure of a restore whose ClusterRestore is being deleted.
    pub fn cancellation(&self) -> Option<Failure> {
        let restore = state::restore_of(&self.view.restores, self.record.order.as_ref()?);
        restore.is_none_or(Object::is_deleting).then(Failure::cancelled)
    }

    /// What to fetch and where to put it. Once a backup has been verified, no edit and no newer one takes its place.
    pub fn load_into(&self, target: Target, hands_over_pairs: bool) -> Result<Load<'_>, Failure> {
        let (config, from, verified) =
            (self.config, self.config.restore_from.as_ref(), &self.record.verified);
        let own = own_source(config);
        let (field, store, source, backup, identity) = match (&self.record.order, &config.backup_store, from)
        {
            (Some(order), Some(store), _) => {
                ("backup", store, own.clone(), &*order.backup, &order.identity_secret_name)
            }
            (Some(order), None, Some(from)) => {
                ("restoreFrom", &from.store, own.clone(), &*order.backup, &order.identity_secret_name)
            }
            (None, _, Some(from)) => (
                "restoreFrom",
                &from.store,
                begin::source(config, from),
                begin::backup(from),
                &from.identity_secret_name,
            ),
            (order, _, None) => {
                let field = if order.is_some() { "backup" } else { "restoreFrom" };
                return Err(Failure::new(Reason::NoStore, format!("the Cluster has no spec.{field}.store")));
            }
        };
        check_store(field, store).map_err(|fault| Failure::new(Reason::NoStore, fault))?;
        let is_move = from.is_some_and(|from| from.keys == Some(SourceKeys::Keep));
        let is_clone = if verified.source.is_some() { verified.is_clone } else { source != own && !is_move };
        let handover = record::identity(self.seen).as_deref().and_then(recipient_of);
        // Only a trial can lack it, since a missing key is generated before the data is written.
        let lacks_key =
            config.manages_encryption() && self.view.pki.pair(CertificateType::Encryption).is_none();
        let (ca, is_bundle) =
            (self.view.pki.pair(CertificateType::Ca), self.view.pki.trusts_all(CertificateType::Ca));
        let fetch = Fetch {
            store: store.clone(),
            source: verified.source.clone().unwrap_or(source),
            backup: self.record.backup.as_deref().unwrap_or(backup).to_owned(),
            superseded: backup_record(self.seen)
                .map(|record| superseded(&record, self.seen))
                .unwrap_or_default(),
            is_clone,
            encryption: if lacks_key { Encryption::Off } else { config.encryption() },
            may_decrypt: lacks_key || !self.is_initial(),
            handover: handover.unwrap_or_default(),
            hands_over_pairs: hands_over_pairs && !is_clone,
            unaccepted: Trust::new(&self.view.pki).unaccepted(self.seen),
            published_cas: ca.map(|pair| digest_of_cas(&pair.certificate, is_bundle)),
        };
        let identity_secret = identity.as_deref().filter(|name| !name.is_empty());
        Ok(Load {
            id: self.id(),
            fetch,
            identity_secret,
            quota: self.quota(),
            is_initial: self.is_initial(),
            target,
        })
    }

    fn quota(&self) -> u64 {
        let Some(etcd) = self.config.etcd() else { return 0 };
        let live = self.seen.etcd.set.as_ref().and_then(|set| set.container("etcd")?.args.as_deref());
        let live = etcd_arguments::quotas(live.unwrap_or_default()).last();
        etcd_arguments::quota_in_force(&etcd.args, live.max(Some(etcd_arguments::quota_for(etcd.size_bytes))))
    }

    /// The Job of the present phase.
    pub fn job(&self) -> Option<&'a JobView> {
        self.view.job.as_ref().filter(|view| view.job.annotation(JOB_STEP_ANNOTATION) == Some(&self.step()))
    }

    /// That Job, if it has yet to start. One that runs may be writing.
    pub fn stuck_job(&self) -> Option<&'a JobView> {
        self.job().filter(|view| view.end.is_none() && (!view.is_scheduled() || view.problem.is_some()))
    }

    /// Why it has not started, once that has lasted too long.
    pub fn overdue_job(&self, patience: SignedDuration) -> Option<Failure> {
        let view = self.stuck_job().filter(|view| view.job.created() + patience < self.seen.now)?;
        Some(view.failure(view.problem.as_ref().map(|problem| &*problem.message)))
    }

    fn step(&self) -> String {
        format!("{}/{}", self.id(), self.record.phase)
    }

    /// Runs `pod` as the Job of the present phase.
    pub fn run(&self, pod: PodSpec, doing: &str) -> JobState<'a> {
        let (inputs, name) = (self.jobs.inputs(&pod), self.config.names.restore());
        let working = Problem::new(Severity::Queued, "Restoring", format!("Job {name} {doing}"));
        let Some(view) = self.job() else {
            let annotations = [(JOB_STEP_ANNOTATION, self.step()), (INPUTS_ANNOTATION, inputs)];
            let annotations: StringMap = annotations.map(|(key, value)| (key.to_owned(), value)).into();
            return JobState::Pending(match self.jobs.creation(&name, pod, annotations, &self.seen.owner) {
                Ok(creation) => self.without_job([creation, wait(working)]),
                Err(error) => vec![Action::Stop(error)],
            });
        };
        // An edit may be the cure for a Job that cannot start. In a new Cluster it may also choose another backup.
        let has_failed = view.end.is_some() && !view.has_succeeded();
        let may_replace = view.problem.is_some()
            || self.is_initial() && (has_failed || self.record.phase == Phase::Verifying);
        if may_replace && view.job.annotation(INPUTS_ANNOTATION) != Some(&inputs) {
            JobState::Pending(vec![view.deletion(), AGAIN, wait(working)])
        } else if view.end.is_some() {
            JobState::Ended(view)
        } else {
            JobState::Pending(vec![wait(view.problem.clone().unwrap_or(working))])
        }
    }

    /// Waits while the keys that the Job has handed over cannot be read.
    pub fn await_log(&self) -> Option<Vec<Action>> {
        let cause = self.view.log_failure.as_ref()?;
        Some(vec![wait_for(format!(
            "the archive's keys, which are in the Job's log. The kubelet has yet to serve that log: {cause}"
        ))])
    }

    /// Why the script failed, if it did.
    pub fn script_failure(view: &JobView) -> Option<Failure> {
        (!view.has_succeeded()).then(|| view.failure(view.message(SCRIPT_CONTAINER)))
    }

    /// Shows a failure, and runs the Job again in a while.
    pub fn retry(&self, view: &JobView, failure: &Failure) -> Vec<Action> {
        let ended = view.end.as_ref().map_or(self.seen.now, |end| end.time);
        let mut actions = Vec::new();
        if jobs::until_retry(self.record.started, ended, self.seen.now).is_none() {
            actions.extend([view.deletion(), AGAIN]);
        }
        actions.push(wait(failure.problem()));
        actions
    }

    pub fn without_job(&self, actions: impl IntoIterator<Item = Action>) -> Vec<Action> {
        self.view.job.iter().map(JobView::deletion).chain(actions).collect()
    }

    /// Writes the record, if it has changed.
    pub fn store(&self, record: RestoreRecord) -> Vec<Action> {
        record::store(self.seen, self.state, record)
    }

    pub fn enter(&self, phase: Phase, edit: impl FnOnce(&mut RestoreRecord)) -> Vec<Action> {
        let mut record = RestoreRecord { phase, ..self.record.clone() };
        edit(&mut record);
        let backup = record.backup.as_deref().unwrap_or("a backup");
        let event = match (&record.failure, phase) {
            (Some(failure), Phase::Failed) => Some(Event::warning("RestoreFailed", &failure.message)),
            (_, Phase::Stopping) => {
                Some(Event::normal("RestoreStarted", format!("restoring {backup}, which has been verified")))
            }
            (_, Phase::Cleaning) => {
                Some(Event::normal("Restored", format!("the Cluster now serves the data of {backup}")))
            }
            _ => None,
        };
        let mut actions = self.store(record);
        actions.extend(event.map(Action::Publish));
        actions.push(AGAIN);
        // The Job goes only after the write, since it is the proof of the step.
        actions.extend(self.view.job.iter().map(JobView::deletion));
        actions
    }

    /// For a failure that has left the earlier data in its place.
    pub fn fail(&self, failure: Option<Failure>) -> Vec<Action> {
        let mut actions = keys::put_back(self.config, self.seen, &self.view.pki, self.id());
        let failure = failure.or(self.record.failure.clone());
        let failure = failure.unwrap_or_else(|| Failure::new(Reason::JobFailed, "the restore was undone"));
        actions.extend(self.enter(Phase::Failed, |record| record.failure = Some(failure)));
        actions
    }
}

pub fn wait(problem: Problem) -> Action {
    Action::Stop(Error::Failed(problem))
}

pub fn wait_for(what: impl std::fmt::Display) -> Action {
    wait(Problem::new(Severity::Waiting, "Restoring", format!("the restore waits for {what}")))
}

//! The steps of a restore from the moment that the Cluster stops.

use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use super::keys;
use super::run::{JobState, Run, wait, wait_for};
use crate::backup::failure::Failure;
use crate::backup::records::RestoreRecord;
use crate::backup::task::{Fetched, Readability};
use crate::controllers::cluster::config::children::{
    ChildKind, Component, ETCD_VOLUME, etcd_claim, etcd_pod,
};
use crate::controllers::cluster::control_plane::sidecars::is_unready_only_for_monitoring;
use crate::controllers::cluster::data::protection;
use crate::controllers::cluster::etcd::plan::mark_bootstrapped;
use crate::controllers::cluster::host::{Action, Cached, update};
use crate::controllers::cluster::jobs::{self, AGAIN, JobView, SCRIPT_CONTAINER};
use crate::controllers::cluster::pki::trust;
use crate::controllers::cluster::restore::members::{
    earlier_claims, first_claim, first_member, other_claims, replicas,
};
use crate::controllers::cluster::restore::resources::{BUMPED, Target};
use crate::crd::cluster_restore::Phase;
use crate::k8s::typed::Pod;
use crate::k8s::wording::listed;
use crate::runtime::child::write::Write;
use crate::runtime::{Event, Problem, Severity};

/// How long the Cluster stays stopped for a Job that cannot start.
const PATIENCE: SignedDuration = SignedDuration::from_mins(15);
/// How long it stays stopped for a store that has gone away since the trial.
const STORE_PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// A pod can be unschedulable for a moment, as while its predecessor goes.
const CLEANING_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

impl Run<'_> {
    pub fn stop(&self) -> Vec<Action> {
        if let Some(failure) = self.cancellation() {
            return self.fail(Some(failure));
        }
        self.save().or_else(|| self.until_stopped()).unwrap_or_else(|| {
            self.enter(Phase::Loading, |record| {
                // No further claim comes once etcd has no pods.
                record.earlier_claims = other_claims(self.seen).map(|claim| claim.uid().to_owned()).collect();
                record.remarks.extend(record.undo.take().and_then(|undo| undo.outcome));
            })
        })
    }

    /// The restore scales both StatefulSets itself, since their own plans do not run without all certificates.
    fn until_stopped(&self) -> Option<Vec<Action>> {
        let (control_plane, etcd) = (&self.seen.control_plane, &self.seen.etcd);
        let Some(running) = [control_plane, etcd].into_iter().find(|workload| !workload.is_stopped()) else {
            let is_ready = !self.view.pki.lacks_authority(self.config) && etcd.set.is_some();
            return (!is_ready)
                .then(|| vec![wait_for("the Cluster's keys and etcd's StatefulSet to be created")]);
        };
        let scaled = running.set.iter().filter(|set| set.replicas() > 0);
        let stop = scaled.map(|set| update::adjust(set, "/spec/replicas", 0.into()));
        let what = running
            .pods
            .first()
            .map_or("the pods to stop".to_owned(), |pod| format!("pod {} to stop", pod.name()));
        Some(stop.chain([wait_for(what)]).collect())
    }

    pub fn load(&self) -> Vec<Action> {
        // The Job's own deadline would take its pod, and with it the proof that nothing has to be undone.
        let overdue = if self.is_initial() { None } else { self.overdue_job(PATIENCE) };
        match self.cancellation().or(overdue) {
            Some(failure) if self.stuck_job().is_some() => {
                // The Job goes first, or it could still start and write once the restore has failed.
                let mut rest = self.give_up(failure, 1);
                rest.retain(|action| {
                    !matches!(action, Action::Delete { kind: Cached::Child(ChildKind::Job), .. })
                });
                return self.without_job(rest);
            }
            Some(failure) if self.job().is_none() => return self.give_up(failure, 0),
            _ => {}
        }
        if let Some(actions) = self.until_stopped().or_else(|| self.until_claimed()) {
            return actions;
        }
        let target = Target::Claim { credentials: self.view.credentials.clone() };
        let load = match self.load_into(target, self.record.verified.replaces_keys) {
            Ok(load) => load,
            Err(failure) if self.is_initial() => return vec![wait(failure.problem())],
            Err(failure) => return self.undo(failure),
        };
        match self.run(self.jobs.load(load), "writes the backup to etcd's first claim") {
            JobState::Pending(actions) if self.job().is_none() => {
                let counted = RestoreRecord { loads: self.record.loads.min(1) + 1, ..self.record.clone() };
                self.store(counted).into_iter().chain(actions).collect()
            }
            JobState::Pending(actions) => actions,
            JobState::Ended(view) => match self.finish_loading(view) {
                Ok(actions) => actions,
                Err(_) if self.may_await_log(view) => self.await_log().unwrap_or_default(),
                Err(failure) if self.is_initial() => self.retry(view, &failure),
                Err(failure) if view.never_reached(SCRIPT_CONTAINER) => {
                    self.await_store(view, &failure).unwrap_or_else(|| self.give_up(failure, 1))
                }
                Err(failure) => self.undo(failure),
            },
        }
    }

    /// The tenant is down, so a kubelet gets as long to answer as a store does.
    fn may_await_log(&self, view: &JobView) -> bool {
        self.view.log_failure.is_some()
            && self.record.verified.replaces_keys
            && self.cancellation().is_none()
            && view.end.as_ref().is_some_and(|end| self.seen.now < end.time + STORE_PATIENCE)
    }

    /// The store served the trial a moment ago, so an outage gets some time to pass.
    fn await_store(&self, view: &JobView, failure: &Failure) -> Option<Vec<Action>> {
        let now = self.seen.now;
        let since = self.record.no_store_since.map_or(now, |since| since.min(now));
        if !failure.may_be_outage() || self.cancellation().is_some() || since + STORE_PATIENCE <= now {
            return None;
        }
        let mut actions = self.store(RestoreRecord { no_store_since: Some(since), ..self.record.clone() });
        // The pause does not grow, since the tenant is down.
        let ended = view.end.as_ref()?.time;
        if jobs::until_retry(ended, ended, now).is_none() {
            actions.extend([view.deletion(), AGAIN]);
        }
        let message = format!(
            "{}. The restore tries again for five minutes; deleting the ClusterRestore starts the Cluster on its \
             earlier data",
            failure.message.trim_end_matches('.')
        );
        actions.push(wait(Problem::new(Severity::Waiting, failure.problem().reason, message)));
        Some(actions)
    }

    fn finish_loading(&self, view: &JobView) -> Result<Vec<Action>, Failure> {
        let (config, seen, fetched) = (self.config, self.seen, view.report::<Fetched>()?);
        Self::script_failure(view).map_or(Ok(()), Err)?;
        // The EncryptionConfiguration has changed since the trial.
        if let Readability::Unreadable(objects) | Readability::NeedsArchivedKeys(objects) =
            &fetched.readability
        {
            return Err(keys::unreadable(&fetched.name, objects));
        }
        // Once the Cluster is marked as bootstrapped, nothing else withdraws the permit to start empty.
        let mut actions = Action::prune(seen, ChildKind::ConfigMap, Component::Etcd, &[]);
        actions.extend(mark_bootstrapped(&seen.cluster));
        if self.record.verified.replaces_keys {
            actions.extend(keys::replace(config, seen, self.view, self.id())?);
        }
        let remark = "this etcd cannot raise the revision, so restart the workers' kubelets and controllers";
        let is_bumped = view.message(SCRIPT_CONTAINER).is_none_or(|said| said == BUMPED);
        actions.extend(self.enter(Phase::Starting, |record| {
            if !is_bumped && !record.remarks.iter().any(|earlier| earlier == remark) {
                record.remarks.push(remark.into());
            }
        }));
        Ok(actions)
    }

    /// Makes the first member's claim as its StatefulSet would, and gives it the record before any Job writes to it.
    fn until_claimed(&self) -> Option<Vec<Action>> {
        let (etcd, name) = (&self.seen.etcd, etcd_claim(&self.config.names, 0));
        if let Some(claim) = first_claim(self.seen) {
            if claim.is_deleting() {
                return Some(self.without_job([wait_for(format!("the deleted claim {name} to go"))]));
            }
            if self.record.first_claim.as_deref() == Some(claim.uid()) {
                return None;
            }
            // A Job that ran before has written to a claim that has gone since.
            let record =
                RestoreRecord { first_claim: Some(claim.uid().to_owned()), loads: 0, ..self.record.clone() };
            return Some(self.without_job(self.store(record).into_iter().chain([AGAIN])));
        }
        let mut templates = etcd.set.as_ref()?.spec.volume_claim_templates.iter().flatten();
        let template = templates.find(|template| template.metadata.name.as_deref() == Some(ETCD_VOLUME))?;
        let mut labels = template.metadata.labels.clone().unwrap_or_default();
        labels.extend(etcd.selector()?);
        let metadata = json!({"name": name, "labels": labels, "annotations": template.metadata.annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template.spec});
        Some(vec![
            Action::Write(Cached::Claim, Write::Create(claim)),
            AGAIN,
            wait_for(format!("claim {name} to be created")),
        ])
    }

    fn server(&self) -> Option<&Pod> {
        self.seen.control_plane.pods.iter().find(|pod| pod.is_ready() || is_unready_only_for_monitoring(pod))
    }

    /// Once clients can have written to the restored data, there is no way back, whatever was asked meanwhile.
    fn commit(&self, pod: &Pod) -> Vec<Action> {
        self.enter(Phase::Cleaning, |record| (record.served, record.failure) = (Some(pod.created()), None))
    }

    pub fn start(&self) -> Vec<Action> {
        let member = first_member(self.seen).filter(|pod| pod.is_ready());
        let proof = if self.config.replicas == 0 { self.server().or(member) } else { self.server() };
        if let Some(pod) = proof {
            return self.commit(pod);
        }
        if let Some(failure) = self.cancellation() {
            return self.undo(failure);
        }
        let what = if member.is_some() { "the API server" } else { "etcd" };
        let way_back =
            if self.is_initial() { "" } else { "; deleting the ClusterRestore undoes the restore" };
        vec![wait_for(format!("{what} to start on the restored data{way_back}"))]
    }

    /// `idle_jobs` is how many of the Jobs that were started are known not to have written.
    fn give_up(&self, failure: Failure, idle_jobs: u8) -> Vec<Action> {
        if self.record.loads > idle_jobs { self.undo(failure) } else { self.fail(Some(failure)) }
    }

    fn undo(&self, failure: Failure) -> Vec<Action> {
        self.enter(Phase::Reverting, |record| record.failure = Some(failure))
    }

    pub fn revert(&self) -> Vec<Action> {
        // It got ready between the cancellation and its stop. No Job has run yet, since that waits for the stop.
        if let Some(pod) = self.server()
            && self.job().is_none()
        {
            return self.commit(pod);
        }
        if let Some(actions) = self.until_stopped().or_else(|| self.until_claimed()) {
            return actions;
        }
        match self.run(self.jobs.revert(self.id()), "puts the earlier data back") {
            JobState::Ended(view) => match Self::script_failure(view) {
                Some(failure) => self.retry(view, &failure),
                None => self.fail(None),
            },
            JobState::Pending(actions) => actions,
        }
    }

    pub fn clean(&self) -> Vec<Action> {
        let secrets = &self.seen.restore_secrets;
        let spent = [&secrets.earlier_keys, &secrets.encryption];
        let is_spent = |name: &str| !self.seen.control_plane.mounts(name);
        let spent = spent.into_iter().flatten().filter(|secret| is_spent(secret.name()));
        let mut actions = trust::end_trial(self.seen, &self.view.pki);
        actions.extend(spent.map(|secret| Action::delete_secret(secret)));
        let others: Vec<_> = earlier_claims(self.seen, &self.record).collect();
        let kept = others.iter().filter(|claim| !claim.is_deleting());
        actions.extend(kept.flat_map(|claim| protection::delete_claim(self.seen, claim.name(), claim.uid())));
        match others.first() {
            Some(other) => {
                actions.push(wait_for(format!("claim {} of the earlier data to go", other.name())));
            }
            None => actions.extend(self.clean_first_claim()),
        }
        actions
    }

    /// A failure here costs room and no data, so it does not hold up the restore.
    fn clean_first_claim(&self) -> Vec<Action> {
        let names = &self.config.names;
        if !first_member(self.seen).is_some_and(Pod::is_ready) {
            return vec![wait_for("etcd's first member to get ready")];
        }
        let stuck = self.job().filter(|view| view.job.created() + CLEANING_PATIENCE < self.seen.now);
        let failure = match stuck.and_then(|view| view.problem.as_ref()) {
            Some(problem) => Some(problem.message.clone()),
            None if self.is_initial() => None,
            None => {
                let pod = self.jobs.clean(self.id(), &jobs::etcd_url(names, &etcd_pod(names, 0)));
                match self.run(pod, "asks etcd's first member to delete the earlier data") {
                    JobState::Ended(view) => Self::script_failure(view).map(|failure| failure.message),
                    JobState::Pending(actions) => return actions,
                }
            }
        };
        let remark = failure.map(|cause| {
            format!(
                "the earlier data is still in the folder before-{} on claim {}: {cause}",
                self.id(),
                etcd_claim(names, 0)
            )
        });
        self.enter(Phase::Growing, |record| record.remarks.extend(remark))
    }

    /// Hands etcd back to its own plan with as many pods as it had, which that then admits one by one.
    pub fn grow(&self) -> Vec<Action> {
        if replicas(self.seen) < self.record.members {
            return vec![wait_for("etcd to be scaled back to its earlier size")];
        }
        let mut actions = self.enter(Phase::Succeeded, |_| {});
        actions.extend(self.late_cancellation().map(Action::Publish));
        actions
    }

    /// The ClusterRestore goes, and with it the only message that names the backup of the earlier data.
    fn late_cancellation(&self) -> Option<Event> {
        self.cancellation()?;
        let RestoreRecord { order, backup, remarks, .. } = &self.record;
        let late = format!(
            "ClusterRestore {} was deleted too late to cancel it, since the \
             Cluster already served the data of backup {}",
            order.as_ref()?.name,
            backup.as_ref()?
        );
        Some(Event::warning("CancelTooLate", listed([late].into_iter().chain(remarks.iter().cloned()))))
    }
}

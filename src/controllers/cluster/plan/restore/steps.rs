//! The steps of a restore from the moment that the Cluster stops.

use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use super::run::{Run, wait, wait_for};
use super::state::{first_claim, first_member};
use crate::backup::failure::Failure;
use crate::backup::records::{Order, RestoreRecord};
use crate::backup::task::Fetched;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::controllers::cluster::plan::{child, jobs};
use crate::controllers::cluster::resources::etcd::{DATA_VOLUME, claim_name};
use crate::controllers::cluster::resources::jobs::{BUMPED, Load, SCRIPT_CONTAINER};
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{FOUNDED_ANNOTATION, RESTORES_ANNOTATION};
use crate::k8s::typed::Pod;
use crate::runtime::child::write::Write;

/// The list travels in a termination message.
const REMEMBERED_RESTORES: usize = 100;

/// How long the Cluster stays stopped for a Job that cannot start.
const PATIENCE: SignedDuration = SignedDuration::from_mins(15);

impl Run<'_> {
    pub fn stop(&self) -> Vec<Action> {
        if let Some(failure) = self.cancellation() {
            return self.fail(failure);
        }
        self.until_stopped().unwrap_or_else(|| self.enter(Phase::Loading, |_| {}, &[]))
    }

    /// etcd's own phase scales its StatefulSet, and makes it for a new Cluster.
    fn until_stopped(&self) -> Option<Vec<Action>> {
        let (control_plane, etcd) = (&self.seen.control_plane, &self.seen.etcd);
        if self.seen.lacks_authority(self.config) || etcd.set.is_none() {
            return Some(vec![wait_for("the Cluster's keys and etcd's StatefulSet")]);
        }
        let running = control_plane.set.iter().filter(|set| set.replicas() > 0);
        let stop = running.map(|set| child::adjust(set, "/spec/replicas", 0.into()));
        let pod = control_plane.pods.iter().chain(&etcd.pods).next();
        let what = pod.map_or("the pods to stop".to_owned(), |pod| format!("pod {} to stop", pod.name()));
        (!control_plane.is_stopped() || !etcd.is_stopped()).then(|| stop.chain([wait_for(what)]).collect())
    }

    pub fn load(&self) -> Vec<Action> {
        // One that may be writing is left to end.
        let stuck =
            self.job().filter(|view| view.end.is_none() && (!view.is_scheduled() || view.problem.is_some()));
        // The Job's own deadline would take its pod, and with it the proof that nothing has to be undone.
        let overdue = stuck.filter(|view| !self.is_founding() && view.created() + PATIENCE < self.seen.now);
        let overdue =
            overdue.map(|view| view.failure(view.problem.as_ref().map(|problem| &*problem.message)));
        match self.cancellation().or(overdue) {
            Some(failure) if stuck.is_some() => return self.give_up(failure),
            Some(failure) if self.job().is_none() => return self.undo(failure),
            _ => {}
        }
        if let Some(actions) = self.until_stopped().or_else(|| self.until_claimed()) {
            return actions;
        }
        let load = match self.trial() {
            Ok(trial) => Load { credentials: Some(self.seen.restore.credentials.clone()), ..trial },
            Err(failure) if self.is_founding() => return vec![wait(failure.problem())],
            Err(failure) => return self.undo(failure),
        };
        let view = match self.ended(self.jobs.load(load), "writes the backup to etcd's first claim") {
            Ok(view) => view,
            Err(actions) if self.job().is_none() => {
                let record = RestoreRecord { loads: 2.min(self.record.loads + 1), ..self.record.clone() };
                return jobs::store(self.seen, &record).into_iter().chain(actions).collect();
            }
            Err(actions) => return actions,
        };
        match Self::script_failure(view).map(|failure| view.report::<Fetched>().err().unwrap_or(failure)) {
            Some(failure) if self.is_founding() => self.retry(view, &failure),
            Some(failure) if view.never_reached(SCRIPT_CONTAINER) => self.give_up(failure),
            Some(failure) => self.undo(failure),
            None => {
                let is_stale = view.message(SCRIPT_CONTAINER).is_some_and(|said| said != BUMPED);
                let remark =
                    "this etcd cannot raise the revision, so restart the workers' kubelets and controllers";
                let note =
                    |record: &mut RestoreRecord| record.remarks.extend(is_stale.then(|| remark.to_owned()));
                // Once the Cluster is marked as founded, nothing else withdraws the permit to start empty.
                let mut actions = Action::prune(self.seen, ChildKind::ConfigMap, Component::Etcd, &[]);
                actions.extend(self.enter(Phase::Starting, note, &[(FOUNDED_ANNOTATION, "true".into())]));
                actions
            }
        }
    }

    /// Makes the first member's claim as its StatefulSet would.
    fn until_claimed(&self) -> Option<Vec<Action>> {
        let (etcd, name) = (&self.seen.etcd, claim_name(&self.config.names, 0));
        if let Some(claim) = first_claim(self.seen) {
            return claim
                .is_deleting()
                .then(|| self.without_job([wait_for(format!("the deleted claim {name} to go"))]));
        }
        let mut templates = etcd.set.as_ref()?.spec.volume_claim_templates.iter().flatten();
        let template = templates.find(|it| it.metadata.name.as_deref() == Some(DATA_VOLUME))?;
        let mut labels = template.metadata.labels.clone().unwrap_or_default();
        labels.extend(etcd.selector()?);
        let metadata = json!({"name": name, "labels": labels, "annotations": template.metadata.annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template.spec});
        Some(vec![Action::Write(Cached::Claim, Write::Create(claim)), wait_for(format!("claim {name}"))])
    }

    pub fn start(&self) -> Vec<Action> {
        let has_etcd = first_member(self.seen).is_some_and(Pod::is_ready);
        // Once clients can have written to it, there is no way back, whatever was asked meanwhile.
        if self.seen.control_plane.pods.iter().any(Pod::is_ready) || has_etcd && self.config.replicas == 0 {
            let mut restores = self.seen.data.restores.clone();
            restores.extend(self.record.order.as_ref().map(Order::fingerprint));
            let restores = restores[restores.len().saturating_sub(REMEMBERED_RESTORES)..].join(",");
            let lineage = Vec::from_iter((!restores.is_empty()).then_some((RESTORES_ANNOTATION, restores)));
            let founded = self.is_founding().then_some(self.seen.now).or(self.record.founded);
            return self.enter(Phase::Cleaning, |record| record.founded = founded, &lineage);
        }
        if let Some(failure) = self.cancellation() {
            return self.undo(failure);
        }
        let what = if has_etcd { "the API server" } else { "etcd" };
        let way_back = if self.is_founding() {
            ""
        } else {
            "; deleting the ClusterRestore brings the earlier data back"
        };
        vec![wait_for(format!("{what} to start on the restored data{way_back}"))]
    }

    /// For a Job that has not written. An earlier one may have.
    fn give_up(&self, failure: Failure) -> Vec<Action> {
        if self.record.loads > 1 { self.undo(failure) } else { self.fail(failure) }
    }

    fn undo(&self, failure: Failure) -> Vec<Action> {
        self.enter(Phase::Reverting, |record| record.failure = Some(failure), &[])
    }

    pub fn revert(&self) -> Vec<Action> {
        if let Some(actions) = self.until_stopped().or_else(|| self.until_claimed()) {
            return actions;
        }
        match self.ended(self.jobs.revert(self.id()), "puts the earlier data back") {
            Ok(view) => match Self::script_failure(view) {
                Some(failure) => self.retry(view, &failure),
                None => self.enter(Phase::Failed, |_| {}, &[]),
            },
            Err(actions) => actions,
        }
    }

    pub fn clean(&self) -> Vec<Action> {
        let first = claim_name(&self.config.names, 0);
        let stem = first.trim_end_matches('0');
        let others: Vec<_> = self
            .seen
            .etcd
            .claims
            .iter()
            .filter(|it| it.name().starts_with(stem) && it.name() != first)
            .collect();
        if let Some(other) = others.first() {
            let deletions = others
                .iter()
                .filter(|it| !it.is_deleting())
                .map(|it| Action::DeleteClaim { name: it.name().into(), uid: it.uid().into() });
            return deletions
                .chain([wait_for(format!("claim {} of the earlier data to go", other.name()))])
                .collect();
        }
        if self.is_founding() {
            return self.enter(Phase::Growing, |_| {}, &[]);
        }
        let Some(node) = first_member(self.seen).and_then(|pod| pod.spec.node_name.as_deref()) else {
            return vec![wait_for("etcd's first member")];
        };
        let failure = match self.attempted(self.jobs.clean(self.id(), node), "deletes the earlier data") {
            Ok(ended) => ended.map_or_else(Some, |view| Some(Self::script_failure(view)?.message)),
            Err(actions) => return actions,
        };
        let remark = failure.map(|cause| {
            format!("the earlier data is still in before-{} on claim {first}: {cause}", self.id())
        });
        self.enter(Phase::Growing, |record| record.remarks.extend(remark), &[])
    }

    /// Hands etcd back to its own phase with as many pods as it had, which that then admits one by one.
    pub fn grow(&self) -> Vec<Action> {
        let replicas = self.seen.etcd.set.as_ref().and_then(|set| usize::try_from(set.replicas()).ok());
        if replicas < Some(self.record.members) {
            return vec![wait_for("etcd's other pods")];
        }
        self.enter(Phase::Succeeded, |_| {}, &[])
    }
}

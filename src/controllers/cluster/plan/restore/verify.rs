//! The steps of a restore while the Cluster runs on: a trial on the Job's own disk, and a last backup.

use super::fit;
use super::run::{Run, wait};
use crate::backup::catalogue::UNDO;
use crate::backup::failure::Failure;
use crate::backup::handover::recipient_of;
use crate::backup::records::{Record, RestoreRecord};
use crate::backup::task::{Backup, Fetched, Stored};
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::plan::action::Action;
use crate::controllers::cluster::plan::jobs::{self, AGAIN};
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{ETCD_PREFIX_ANNOTATION, RESTORES_ANNOTATION};
use crate::k8s::JsonPatch;
use crate::runtime::{Problem, Severity};

impl Run<'_> {
    pub fn verify(&self) -> Vec<Action> {
        let (config, seen) = (self.config, self.seen);
        if self.is_founding() && config.restore_from.is_none() {
            let erasure =
                JsonPatch::if_any(&seen.cluster, |patch| RestoreRecord::erase(patch, &seen.cluster));
            return self.without_job(erasure.map(Action::PatchCluster).into_iter().chain([AGAIN]));
        }
        let mut trial = match self.cancellation().map_or_else(|| self.trial(), Err) {
            Ok(trial) => trial,
            Err(failure) => return self.fail(failure),
        };
        if self.imports_keys() {
            trial.fetch.handover = seen.restore.identity().as_deref().and_then(recipient_of);
            if trial.fetch.handover.is_none() {
                return self.without_job([Action::CreateHandoverKey, AGAIN]);
            }
        }
        let view = match self.ended(self.jobs.load(trial), "fetches the backup and tries it") {
            Ok(view) => view,
            Err(actions) => return actions,
        };
        match self.accept(view) {
            Ok(actions) => actions,
            Err(failure) if self.is_founding() => self.retry(view, &failure),
            Err(failure) => self.fail(failure),
        }
    }

    /// Backs up the present data if that can be done, in case it is the wrong backup that is being restored.
    pub fn save(&self) -> Vec<Action> {
        if let Some(failure) = self.cancellation() {
            return self.fail(failure);
        }
        let member = self.seen.etcd.pods.iter().find(|pod| pod.is_ready());
        let saved = match (&self.config.backup, member) {
            (Some(Ok(spec)), Some(member)) => {
                let task =
                    jobs::backup_task(self.config, spec, self.seen, member.name(), self.record.started);
                let task = Backup { name: format!("{}{UNDO}", task.name), keep: usize::MAX, ..task };
                match self.attempted(self.jobs.backup(task), "backs up the present data") {
                    Ok(ended) => {
                        ended.and_then(|view| view.report::<Stored>().map_err(|failure| failure.message))
                    }
                    Err(actions) => return actions,
                }
            }
            (_, None) => Err("etcd had no quorum".to_owned()),
            _ => Err("spec.backup is missing or wrong".to_owned()),
        };
        let remark = saved.map_or_else(
            |cause| format!("the earlier data was not backed up: {cause}"),
            |stored| format!("the earlier data is in backup {}", stored.name),
        );
        self.enter(Phase::Stopping, |record| record.remarks.push(remark), &[])
    }

    fn is_trial(&self) -> bool {
        self.record.order.as_ref().is_some_and(|order| order.is_trial)
    }

    fn imports_keys(&self) -> bool {
        !self.is_clone() && !self.is_trial() && !fit::missing_pairs(self.config, self.seen).is_empty()
    }

    fn accept(&self, view: &JobView) -> Result<Vec<Action>, Failure> {
        let (config, seen, fetched) = (self.config, self.seen, view.report::<Fetched>()?);
        let (cluster, manifest) = (&seen.cluster, &fetched.manifest);
        let pins = if self.is_founding() { fit::pins(config, seen, manifest) } else { Vec::new() };
        let pin = |patch: JsonPatch, (key, value): &(&str, String)| patch.annotate(cluster, key, value);
        if let Some(patch) = JsonPatch::if_any(cluster, |patch| pins.iter().fold(patch, pin)) {
            // The trial counts only with the etcd that is going to run.
            return Ok(vec![jobs::delete(view), Action::PatchCluster(patch), AGAIN]);
        }
        fit::check(config, seen, &fetched, self.is_founding(), self.is_clone())?;
        Self::script_failure(view).map_or(Ok(()), Err)?;
        let name = |record: &mut RestoreRecord| record.backup = Some(fetched.name.clone());
        if self.is_trial() {
            return Ok(self.enter(Phase::Succeeded, name, &[]));
        }
        // Stopping its pod would end the earlier data before the restored data is proven.
        if let Some(advice) = seen.etcd.terminating_claim() {
            return Ok(vec![wait(Problem::new(Severity::Stalled, "ClaimTerminating", advice))]);
        }
        let mut actions = if self.imports_keys() {
            fit::import(config, seen, seen.restore.keys.as_ref())?
        } else {
            Vec::new()
        };
        let mut lineage = Vec::new();
        if self.is_founding() {
            lineage.push((ETCD_PREFIX_ANNOTATION, manifest.etcd_prefix.clone()));
            lineage.extend(
                (!self.is_clone() && !manifest.restores.is_empty())
                    .then(|| (RESTORES_ANNOTATION, manifest.restores.join(","))),
            );
        }
        // Where the spec names a size, etcd grows to that by itself.
        let unnamed =
            seen.etcd.set.as_ref().filter(|_| config.etcd().is_some_and(|etcd| etcd.members.is_none()));
        let members = unnamed.map_or(0, |set| set.replicas().try_into().unwrap_or(0));
        let begin = |record: &mut RestoreRecord| {
            name(record);
            record.members = members;
        };
        actions.extend(self.enter(
            if self.is_founding() { Phase::Stopping } else { Phase::Saving },
            begin,
            &lineage,
        ));
        Ok(actions)
    }
}

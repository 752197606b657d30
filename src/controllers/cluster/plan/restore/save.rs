//! Backs up the present data before a restore replaces it, in case it is the wrong backup that is being restored.

use k8s_openapi::jiff::SignedDuration;

use super::members;
use super::record;
use super::run::{JobState, Run, wait};
use crate::backup::catalogue::{Listing, UNDO};
use crate::backup::failure::{Failure, UNDO_FAILED};
use crate::backup::records::{Record, RestoreRecord};
use crate::backup::task::{Backup, Readability, Stored};
use crate::controllers::cluster::observe::jobs::JobView;
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::controllers::cluster::plan::jobs;
use crate::controllers::cluster::resources::etcd::DATA_VOLUME;
use crate::crd::cluster::CertificateType;
use crate::crd::cluster_restore::Phase;
use crate::runtime::child::write::Write;
use crate::runtime::{Problem, Severity};

/// How long members that still have their data get to form a quorum again, as after a restart.
const QUORUM_PATIENCE: SignedDuration = SignedDuration::from_mins(2);
const WAIVER: &str =
    "To restore without that backup, set spec.skipUndo (--skip-undo) on a new ClusterRestore";

impl Run<'_> {
    /// Nothing stops unless that backup has been verified, a person has waived it, or etcd has lost its quorum.
    pub fn save(&self) -> Vec<Action> {
        if let Some(failure) = self.cancellation() {
            return self.fail(Some(failure));
        }
        if self.record.order.as_ref().is_some_and(|order| order.skips_undo) {
            return self.go_on("the earlier data was not backed up, as skipUndo asked".into());
        }
        let ended = self.job().filter(|view| view.end.is_some());
        if let Some(Ok(stored)) = ended.map(JobView::report::<Stored>) {
            let caveat = match &stored.readability {
                Readability::Unreadable(objects) => {
                    format!(", which the Cluster's keys do not open: {objects}")
                }
                _ => String::new(),
            };
            let next = self.go_on(format!("the earlier data is in backup {}{caveat}", stored.name));
            return self.note_listing(stored.listing).into_iter().chain(next).collect();
        }
        let Some(member) = self.seen.etcd.pods.iter().find(|pod| pod.is_ready()) else {
            return self.await_quorum();
        };
        if self.record.no_quorum_since.is_some() {
            return self.enter(Phase::Saving, |record| record.no_quorum_since = None);
        }
        let spec = match &self.config.backup {
            Some(Ok(spec)) => spec,
            Some(Err(fault)) => return self.refuse_unsaved(fault),
            None => return self.refuse_unsaved("the Cluster has no spec.backup"),
        };
        if !self.seen.pairs.contains_key(&CertificateType::Etcd) {
            let secret = self.config.secret(CertificateType::Etcd);
            return self.refuse_unsaved(&format!("etcd cannot be asked without the CA in Secret {secret}"));
        }
        let task = jobs::backup_task(self.config, spec, self.seen, member.name(), self.record.started);
        let task = Backup { name: format!("{}{UNDO}", task.name), ..task };
        match (self.run(self.jobs.backup(task), "backs up the present data"), self.job()) {
            (JobState::Ended(view), _) => self
                .refuse_unsaved(&view.report::<Stored>().err().unwrap_or_else(|| view.failure(None)).message),
            (JobState::Pending(actions), Some(view)) if actions.len() == 1 => match view.problem.clone() {
                Some(problem) => {
                    let cause = problem.message.trim_end_matches('.');
                    let message = format!("the backup of the present data waits: {cause}. {WAIVER}");
                    vec![wait(Problem { message, ..problem })]
                }
                None => actions,
            },
            (JobState::Pending(actions), _) => actions,
        }
    }

    /// Lets status list that backup too. The plan of backups takes the record to the other claims.
    fn note_listing(&self, listing: Listing) -> Option<Action> {
        let mut record = jobs::backup_record(self.seen)?;
        let listed = record.listed.as_mut().filter(|listed| listed.listing != listing)?;
        (listed.listing, listed.time) = (listing, self.job()?.end.as_ref()?.time);
        record.serial += 1;
        let claim = *self.seen.etcd.claims_of(DATA_VOLUME).first()?;
        Some(Action::Write(Cached::Claim, Write::patch(claim, |patch| record.store(patch, claim))?))
    }

    fn await_quorum(&self) -> Vec<Action> {
        let now = self.seen.now;
        let since = self.record.no_quorum_since.map_or(now, |since| since.min(now));
        if members::have_lost_data(self.seen) || since + QUORUM_PATIENCE <= now {
            return self.go_on("the earlier data was not backed up: etcd had no quorum".into());
        }
        let mut actions =
            record::store(self.seen, RestoreRecord { no_quorum_since: Some(since), ..self.record.clone() });
        let message =
            "etcd has no quorum. The restore waits two minutes for one, so as to back up the present data";
        actions.push(wait(Problem::new(Severity::Queued, "Restoring", message)));
        actions
    }

    fn go_on(&self, remark: String) -> Vec<Action> {
        self.enter(Phase::Stopping, |record| record.remarks.push(remark))
    }

    fn refuse_unsaved(&self, cause: &str) -> Vec<Action> {
        let message =
            format!("the present data could not be backed up: {}. {WAIVER}", cause.trim_end_matches('.'));
        self.fail(Some(Failure::in_full(UNDO_FAILED, message)))
    }
}

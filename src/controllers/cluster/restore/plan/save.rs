//! Backs up the present data before a restore replaces it, in case it is the wrong backup that is being restored.
//!
//! It does so twice. A dry run while the tenant runs shows that the Job starts and that the store takes the archive.
//! The backup that counts follows once the API servers have stopped, so that it has every write, and replaces that one.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::run::{JobState, Run, wait};
use crate::backup::catalogue::{Listing, UNDO};
use crate::backup::failure::{Failure, Reason};
use crate::backup::records::{RestoreRecord, Undo};
use crate::backup::task::{Backup, Readability, Stored};
use crate::controllers::cluster::backup::{backup_record, backup_task};
use crate::controllers::cluster::host::{Action, Cached};
use crate::controllers::cluster::jobs::{AGAIN, JobView};
use crate::controllers::cluster::restore::members;
use crate::crd::cluster::CertificateType;
use crate::crd::cluster_restore::Phase;
use crate::hosted::record::Record;
use crate::k8s::typed::Pod;
use crate::runtime::{Problem, Severity};

/// How long members that still have their data get to form a quorum again, as after a restart.
const QUORUM_PATIENCE: SignedDuration = SignedDuration::from_mins(2);
/// How long the control plane stays stopped for a Job that cannot start.
const JOB_PATIENCE: SignedDuration = SignedDuration::from_mins(5);
const WAIVER: &str = "Mend that cause, or give the present data up for good with spec.skipUndo (--skip-undo) on a new ClusterRestore";

impl Run<'_> {
    /// Nothing stops unless the dry run has worked, a person has waived it, or etcd has lost its quorum.
    pub fn try_saving(&self) -> Vec<Action> {
        if let Some(failure) = self.cancellation() {
            return self.fail(Some(failure));
        }
        if self.record.order.as_ref().is_some_and(|order| order.skips_undo) {
            let remark = "the earlier data was not backed up, as skipUndo asked";
            return self.enter(Phase::Stopping, |record| record.remarks.push(remark.into()));
        }
        let go_on = |dry_run| {
            self.enter(Phase::Stopping, |record| {
                (record.undo, record.no_quorum_since) = (Some(Undo { dry_run, ..Undo::default() }), None);
            })
        };
        if let Some(stored) = self.stored() {
            return self.note_listing(stored.listing).into_iter().chain(go_on(Some(stored.name))).collect();
        }
        match self.ready_member() {
            Some(member) => self.back_up(member, self.record.started, None),
            None => self.await_quorum().unwrap_or_else(|| go_on(None)),
        }
    }

    /// The next step towards the backup that counts. `None` while the control plane runs, and once etcd may stop.
    pub fn save(&self) -> Option<Vec<Action>> {
        let undo = self.record.undo.as_ref()?;
        let noted = |stopped, outcome| {
            let undo = Some(Undo { stopped, outcome, ..undo.clone() });
            self.store(RestoreRecord { undo, ..self.record.clone() }).into_iter().chain([AGAIN])
        };
        if !self.seen.control_plane.is_stopped() {
            // Somebody has started it again, so what has been saved may lack writes.
            return undo.stopped.map(|_| noted(None, None).collect());
        }
        let Some(stopped) = undo.stopped else {
            // The dry run's name must not come again.
            let time = self.seen.now.max(self.record.started + SignedDuration::from_secs(1));
            return Some(self.without_job(noted(Some(time), None)));
        };
        if undo.outcome.is_some() {
            return None;
        }
        if let Some(Stored { name, readability, listing, .. }) = self.stored() {
            let caveat = match readability {
                Readability::Unreadable(objects) => {
                    format!(", which the Cluster's keys do not open: {objects}")
                }
                _ => String::new(),
            };
            let next = noted(Some(stopped), Some(format!("the earlier data is in backup {name}{caveat}")));
            return Some(self.note_listing(listing).into_iter().chain(next).collect());
        }
        if let Some(failure) = self.overdue_job(JOB_PATIENCE) {
            return Some(self.refuse_unsaved(&failure.message));
        }
        Some(match (self.ready_member(), &undo.dry_run) {
            (Some(member), dry_run) => self.back_up(member, stopped, dry_run.clone()),
            (None, Some(_)) => {
                self.await_quorum().unwrap_or_else(|| self.refuse_unsaved("etcd lost its quorum"))
            }
            (None, None) => {
                let outcome = "the earlier data was not backed up: etcd had no quorum";
                noted(Some(stopped), Some(outcome.into())).collect()
            }
        })
    }

    fn stored(&self) -> Option<Stored> {
        self.job().filter(|view| view.end.is_some()).map(JobView::report)?.ok()
    }

    fn ready_member(&self) -> Option<&Pod> {
        self.seen.etcd.pods.iter().find(|pod| pod.is_ready())
    }

    /// Runs the Job, and fails the restore if that does.
    fn back_up(&self, member: &Pod, time: Timestamp, replaces: Option<String>) -> Vec<Action> {
        if self.record.no_quorum_since.is_some() {
            let record = RestoreRecord { no_quorum_since: None, ..self.record.clone() };
            return self.without_job(self.store(record).into_iter().chain([AGAIN]));
        }
        let spec = match &self.config.backup {
            Some(Ok(spec)) => spec,
            Some(Err(fault)) => return self.refuse_unsaved(fault),
            None => return self.refuse_unsaved("the Cluster has no spec.backup"),
        };
        if self.view.pki.pair(CertificateType::Etcd).is_none() {
            let secret = self.config.secret(CertificateType::Etcd);
            return self.refuse_unsaved(&format!("etcd cannot be asked without the CA in Secret {secret}"));
        }
        let task = backup_task(self.config, spec, self.seen, self.data, member.name(), time);
        let task = Backup { name: format!("{}{UNDO}", task.name), replaces, ..task };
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
        let mut record = backup_record(self.seen)?;
        let listed = record.listed.as_mut().filter(|listed| listed.listing != listing)?;
        (listed.listing, listed.time) = (listing, self.job()?.end.as_ref()?.time);
        record.serial += 1;
        let claim = *self.seen.etcd_claims().first()?;
        Action::patch(Cached::Claim, claim, |patch| record.store(patch, claim))
    }

    /// `None` once the quorum counts as lost.
    fn await_quorum(&self) -> Option<Vec<Action>> {
        let now = self.seen.now;
        let since = self.record.no_quorum_since.map_or(now, |since| since.min(now));
        if members::have_lost_data(self.seen) || since + QUORUM_PATIENCE <= now {
            return None;
        }
        let mut actions = self.store(RestoreRecord { no_quorum_since: Some(since), ..self.record.clone() });
        let message =
            "etcd has no quorum. The restore waits two minutes for one, so as to back up the present data";
        actions.push(wait(Problem::new(Severity::Queued, "Restoring", message)));
        Some(actions)
    }

    fn refuse_unsaved(&self, cause: &str) -> Vec<Action> {
        let message =
            format!("the present data could not be backed up: {}. {WAIVER}", cause.trim_end_matches('.'));
        self.fail(Some(Failure::in_full(Reason::UndoFailed, message)))
    }
}

//! The first step of a restore: a trial on the Job's own disk, while the Cluster runs on.

use super::fit;
use super::keys::{self, Encryption};
use super::run::{JobState, Run, wait};
use crate::backup::failure::{Failure, Reason};
use crate::backup::records::{RestoreRecord, Verified};
use crate::backup::task::{Fetch, Fetched, Readability};
use crate::controllers::cluster::host::Action;
use crate::controllers::cluster::jobs::{AGAIN, JobView};
use crate::controllers::cluster::pki::renewal;
use crate::controllers::cluster::restore::members::{first_claim, replicas};
use crate::controllers::cluster::restore::resources::Target;
use crate::controllers::cluster::restore::state;
use crate::crd::cluster::CertificateType;
use crate::crd::cluster_restore::Phase;
use crate::k8s::JsonPatch;
use crate::k8s::typed::Claim;
use crate::runtime::{Problem, Severity};

impl Run<'_> {
    pub fn verify(&self) -> Vec<Action> {
        let (config, seen) = (self.config, self.seen);
        if self.is_initial() && config.restore_from.is_none() {
            return self
                .without_job(state::own_secret(seen).map(Action::delete_secret).into_iter().chain([AGAIN]));
        }
        if let Some(failure) = self.cancellation() {
            return self.fail(Some(failure));
        }
        let lacks_signer = config.has_admin_signer && self.view.pki.pair(CertificateType::Admin).is_none();
        let needs_pairs =
            !self.is_trial() && (lacks_signer || !self.view.pki.missing_archived(config).is_empty());
        let mut trial = match self.load_into(Target::Scratch, needs_pairs) {
            Ok(trial) => trial,
            Err(failure) if self.is_initial() => return vec![wait(failure.problem())],
            Err(failure) => return self.fail(Some(failure)),
        };
        // The archive would not show a key that the source has got since.
        if let Some(name) = &self.view.shared_encryption
            && trial.fetch.is_clone
        {
            let message = format!(
                "{name} has the EncryptionConfiguration of the source too, so the clone would hold its keys: name a \
                 Secret in spec.mounts that does not exist, and Trefoil makes it with fresh keys"
            );
            return vec![wait(Failure::in_full(Reason::IncompatibleBackup, message).problem())];
        }
        // The Job that writes needs both claims on one node, and finding none must not leave the Cluster stopped.
        let is_near = trial.fetch.store.persistent_volume_claim.is_some()
            && first_claim(seen).is_some_and(is_shareable);
        if is_near {
            trial.target = Target::ScratchNearClaim;
        }
        let fetch = trial.fetch.clone();
        match self.run(self.jobs.load(trial), "fetches the backup and tries a restore on its own disk") {
            JobState::Ended(view) => self.await_log().unwrap_or_else(|| {
                self.accept(view, &fetch).unwrap_or_else(|failure| self.refuse(view, failure))
            }),
            JobState::Pending(actions) => match self.job().and_then(|view| view.problem.clone()) {
                Some(problem) if is_near && problem.reason == "Unschedulable" && actions.len() == 1 => {
                    let message = format!(
                        "{}. A restore needs a node that can mount both the store's claim and etcd's first claim: copy the \
                         backup to S3, or to a claim in the zone of etcd's claim. Nothing has been stopped",
                        problem.message.trim_end_matches('.')
                    );
                    vec![wait(Problem { message, ..problem })]
                }
                _ => actions,
            },
        }
    }

    fn is_trial(&self) -> bool {
        self.record.order.as_ref().is_some_and(|order| order.is_trial)
    }

    fn refuse(&self, view: &JobView, failure: Failure) -> Vec<Action> {
        if self.is_initial() { self.retry(view, &failure) } else { self.fail(Some(failure)) }
    }

    fn accept(&self, view: &JobView, fetch: &Fetch) -> Result<Vec<Action>, Failure> {
        let (config, seen, fetched) = (self.config, self.seen, view.report::<Fetched>()?);
        let pins = if self.is_initial() { fit::pins(config, seen, &fetched.manifest) } else { Vec::new() };
        let pin = |patch: JsonPatch, (key, value): &(&str, String)| patch.annotate(&seen.cluster, key, value);
        if let Some(patch) = JsonPatch::if_any(&seen.cluster, |patch| pins.iter().fold(patch, pin)) {
            // The trial counts only with the etcd that is going to run.
            return Ok(vec![view.deletion(), Action::PatchCluster(patch), AGAIN]);
        }
        let replaces_keys = fit::check_keys(
            config,
            seen,
            &self.view.pki,
            &fetched,
            self.record.order.as_ref(),
            fetch.is_clone,
        )?;
        fit::check_settings(config, seen, &fetched)?;
        Self::script_failure(view).map_or(Ok(()), Err)?;

        let (mut actions, mut remarks) = (Vec::new(), Vec::new());
        match &fetched.readability {
            Readability::Proved => {}
            Readability::Unchecked(objects) => {
                remarks.push(format!("the backup's encryption keys were not tried: {objects}"));
            }
            Readability::Unreadable(objects) => return Err(keys::unreadable(&fetched.name, objects)),
            Readability::NeedsArchivedKeys(objects) => {
                match keys::encryption(config, seen, self.view, &fetched, objects, fetch.is_clone)? {
                    Encryption::Create(_) if self.is_trial() => {}
                    Encryption::Create(creation) => {
                        actions.push(creation);
                        let keys = if fetch.is_clone { "fresh keys" } else { "the backup's keys" };
                        remarks.push(format!(
                            "the missing Secret of the EncryptionConfiguration now has {keys}"
                        ));
                    }
                    Encryption::Offer(offer, failure) => {
                        return Ok([vec![offer], self.refuse(view, failure)].into_iter().flatten().collect());
                    }
                }
            }
        }
        if replaces_keys {
            remarks.extend(fit::moved_endpoint(seen, &fetched));
        }
        if let Some(later) = fetched.keys_from.as_ref().filter(|_| replaces_keys || fetch.hands_over_pairs) {
            remarks.push(format!(
                "a rotation has retired this backup's keys, so the keys are those of backup {later}"
            ));
        }
        let found = |record: &mut RestoreRecord| {
            record.backup = Some(fetched.name.clone());
            record.remarks = remarks;
        };
        if self.is_trial() {
            return Ok(self.enter(Phase::Succeeded, found));
        }
        if let Some(problem) = self.obstacle() {
            return Ok(vec![wait(problem)]);
        }
        if fetch.is_clone {
            actions.extend(keys::admin_signer_of_clone(config, seen, &self.view.pki));
        } else {
            actions.extend(keys::import(config, seen, self.view)?);
        }
        // Where the spec names a size, etcd grows to that by itself.
        let members =
            if config.etcd().is_some_and(|etcd| etcd.members.is_none()) { replicas(seen) } else { 0 };
        let next = if self.is_initial() { Phase::Stopping } else { Phase::Saving };
        actions.extend(self.enter(next, |record| {
            found(record);
            record.members = members;
            record.verified = self.verified(&fetched, fetch, replaces_keys);
        }));
        Ok(actions)
    }

    /// What would go wrong once the Cluster had stopped.
    fn obstacle(&self) -> Option<Problem> {
        // Stopping its pod would end the earlier data before the restored data is proven.
        if let Some(advice) = self.seen.etcd.terminating_claim() {
            return Some(Problem::new(Severity::Stalled, "ClaimTerminating", advice));
        }
        // Missing authorities come from the backup or are made anew, and any other fault would keep the pods down.
        renewal::due(self.config, &self.view.pki, false, self.seen.now).err().map(|error| error.problem())
    }

    fn verified(&self, fetched: &Fetched, fetch: &Fetch, replaces_keys: bool) -> Verified {
        let (earlier, manifest) = (&self.config.etcd_prefix, &fetched.manifest);
        let sets_prefix = self.is_initial() || manifest.etcd_prefix != *earlier;
        Verified {
            source: Some(fetch.source.clone()),
            is_clone: fetch.is_clone,
            replaces_keys,
            head: fetched.head.clone(),
            prefixes: sets_prefix.then(|| [earlier.clone(), manifest.etcd_prefix.clone()]),
            restores: if fetch.is_clone { Vec::new() } else { manifest.restores.clone() },
        }
    }
}

/// Whether a second pod may name the claim while its member runs.
fn is_shareable(claim: &Claim) -> bool {
    claim.is_bound()
        && !claim.is_deleting()
        && claim.spec.access_modes.iter().flatten().all(|mode| mode != "ReadWriteOncePod")
}

//! What each phase of a rotation waits for.

use k8s_openapi::jiff::SignedDuration;

use super::errand::{Errand, Findings, Proof, Survey};
use crate::backup::task::Readability;
use crate::controllers::cluster::backup::backup_record;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::host::{Observed, Workload};
use crate::controllers::cluster::keys::encryption;
use crate::controllers::cluster::keys::inputs::Inputs;
use crate::controllers::cluster::keys::stored::{self, Change};
use crate::controllers::cluster::pki::{Pki, Trust};
use crate::crd::Condition;
use crate::crd::cluster::CertificateType::{self, Admin, Ca, Encryption, Etcd, Proxy, Sa};
use crate::crd::cluster::{BACKED_UP, REWRITE_FAILED};
use crate::crd::key_rotation::RotationPhase::{
    self, BackingUp, Dropping, Failed, Reverting, Succeeded, Switching, Trusting,
};
use crate::crd::key_rotation::{AWAITING_TOKEN_REFRESH, KeyRotationStatus};
use crate::crd::keys::{PROMOTE_ANNOTATION, REQUESTS_SIGNER_ANNOTATION, ROTATION_FOR_ANNOTATION};
use crate::hosted::record::VERSION;
use crate::hosted::rotation::{Awaits, NEEDS_A_SERVER, Report, RotationRecord};
use crate::hosted::x509::key_ids;
use crate::k8s::Object;
use crate::k8s::object::conditions_of;
use crate::k8s::wording::listed;

/// A kubelet replaces a pod's token when that is 48 minutes old, and client libraries read it again within a minute.
const TOKEN_REFRESH: SignedDuration = SignedDuration::from_hours(1);
const MOST_PENDING: usize = 50;

pub enum Step {
    Wait(Report),
    /// Every pod has the keys of the phase.
    NoteRollout,
    Enter(RotationPhase),
    End(RotationPhase, [String; 2]),
}

pub struct Run<'a> {
    inputs: &'a Inputs<'a>,
    seen: &'a Observed,
    record: RotationRecord,
    changes: Vec<Change>,
}

pub fn ending(reason: &str, message: impl Into<String>) -> [String; 2] {
    [reason.to_owned(), message.into()]
}

/// Why the rotation can no longer write its keys.
pub fn obstacle(config: &Config, pki: &Pki, changes: &[Change]) -> Option<String> {
    changes.iter().find_map(|change| {
        let purpose = change.purpose;
        let is_lost = match pki.pair(purpose) {
            Some(pair) => !pki.is_generated(purpose) || !change.covers(pair),
            None => purpose == Admin && !config.can_trust_bundles() || config.is_provided(purpose),
        };
        is_lost.then(|| config.secret(purpose))
    })
}

impl<'a> Run<'a> {
    pub fn new(inputs: &'a Inputs<'a>, seen: &'a Observed, record: RotationRecord) -> Self {
        Self { inputs, seen, record, changes: stored::changes(seen) }
    }

    pub fn step(&self, findings: Option<Result<Findings, String>>) -> Step {
        let (Inputs { config, pki, .. }, phase) = (self.inputs, self.record.phase);
        if phase == BackingUp {
            return self.back_up();
        }
        let lost = if self.changes.is_empty() { Some(config.names.rotation()) } else { None };
        if let Some(secret) = lost.or_else(|| obstacle(config, pki, &self.changes)) {
            let message = format!(
                "something else has changed the keys in Secret {secret}, so the rotation has stopped"
            );
            return Step::End(Failed, ending("KeysChanged", message));
        }
        if phase == Trusting && self.is_deleted() {
            return Step::Enter(Reverting);
        }
        if !self.is_rolled_out() {
            return self.await_pods();
        }
        let cancelled = "the KeyRotation was deleted, and the Cluster has its earlier keys again";
        let next = match phase {
            Trusting => Step::Enter(Switching),
            Switching => Step::Enter(Dropping),
            Reverting => Step::End(Failed, ending("Cancelled", cancelled)),
            _ => Step::Enter(BackingUp),
        };
        if config.replicas == 0 {
            // An API server may have published the new CAs, and only an API server can take them back.
            if phase == Reverting && self.change(Ca).or(self.change(Admin)).is_none() {
                return next;
            }
            return self.wait(Awaits::Person, "ScaledToZero", NEEDS_A_SERVER);
        }
        if self.record.rolled_out.is_none() {
            return Step::NoteRollout;
        }
        let wait = match phase {
            Dropping | Reverting => self.await_proof(findings),
            Switching => self.await_rewrite().or_else(|| self.await_tenant(findings)),
            _ => self.await_tenant(findings),
        };
        wait.unwrap_or(next)
    }

    pub fn errand(&self) -> Option<Errand> {
        self.record.rolled_out.filter(|_| self.is_rolled_out() && self.inputs.config.replicas > 0)?;
        let (phase, ca) = (self.record.phase, self.change(Ca));
        if matches!(phase, Dropping | Reverting) {
            let gone =
                |purpose| self.change(purpose).map(|it| if phase == Dropping { &it.old } else { &it.new });
            let signers: Vec<_> = [Ca, Admin].into_iter().filter_map(gone).cloned().collect();
            let published = [Ca, Admin, Proxy].into_iter().filter_map(gone);
            let retired_ids = published.flat_map(|pair| key_ids(&pair.certificate)).collect();
            // A Service picks a pod for each connection.
            let connections = 2 * self.seen.control_plane.pods.len();
            return (!signers.is_empty()).then_some(Errand::Proof(Proof {
                signers,
                retired_ids,
                connections,
            }));
        }
        let new_signer = self.change(Sa).filter(|_| phase == Switching).map(Change::new_id);
        let is_due = matches!(phase, Trusting | Switching) && (ca.is_some() || new_signer.is_some());
        is_due.then(|| {
            Errand::Survey(Survey {
                gate: self.gate(),
                needs_nodes: ca.is_some(),
                new_ca: ca.filter(|_| phase == Trusting).map(Change::new_id),
                awaits_management: self.request().is_some_and(|request| {
                    request.annotation(ROTATION_FOR_ANNOTATION).is_some()
                        && request.annotation(REQUESTS_SIGNER_ANNOTATION) != new_signer.as_deref()
                }),
                new_signer,
                proxies: ca.and(self.inputs.proxies.clone()),
            })
        })
    }

    fn change(&self, purpose: CertificateType) -> Option<&Change> {
        self.changes.iter().find(|change| change.purpose == purpose)
    }

    fn request(&self) -> Option<&Object> {
        self.seen.rotation_request(&self.record.order.id)
    }

    fn is_deleted(&self) -> bool {
        self.request().is_none_or(Object::is_deleting)
    }

    fn is_rolled_out(&self) -> bool {
        self.changes.iter().all(|change| {
            self.inputs.pki.pair(change.purpose) == Some(&change.pair_in(self.record.phase))
                && self.inputs.is_rolled_out(self.seen, change.purpose)
        })
    }

    fn gate(&self) -> String {
        format!("{}-{}", if self.record.phase == Trusting { "switch" } else { "drop" }, self.record.nonce)
    }

    fn await_pods(&self) -> Step {
        let workloads =
            [&self.seen.control_plane].into_iter().chain(self.change(Etcd).map(|_| &self.seen.etcd));
        let (current, all) =
            workloads.map(Workload::rollout).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let aim = match self.record.phase {
            Trusting => "to trust both the earlier keys and the new ones",
            Switching => "to use the new keys",
            Reverting => "without the new keys",
            _ => "without the earlier keys",
        };
        // All are ready also in the moment before their restart begins.
        let done = if current == all { 0 } else { current };
        let message = match all {
            0 => "the Secrets and the StatefulSets get the keys of this phase".to_owned(),
            _ => format!("the pods restart {aim}: {done} of {all} are done"),
        };
        self.wait(Awaits::Work, &self.record.phase.to_string(), message)
    }

    fn await_rewrite(&self) -> Option<Step> {
        self.change(Encryption)?;
        Some(match encryption::rewritten(self.inputs, self.seen) {
            Some(Ok(())) => return None,
            Some(Err(cause)) => {
                let message =
                    format!("the earlier key stays, since the Secrets cannot be stored anew: {cause}");
                self.wait(Awaits::Person, REWRITE_FAILED, message)
            }
            None => {
                self.wait(Awaits::Time, "RewritingSecrets", "every Secret is being stored under the new key")
            }
        })
    }

    /// `findings` are `None` in a phase that no client of the hosted cluster notices.
    fn await_tenant(&self, findings: Option<Result<Findings, String>>) -> Option<Step> {
        let (findings, gate) = (findings?, self.gate());
        let command =
            self.request().and_then(|request| request.annotation(PROMOTE_ANNOTATION)).unwrap_or_default();
        let words: Vec<_> = command.split(',').map(str::trim).collect();
        let is_promoted = words[0] == gate;
        if is_promoted && words.contains(&"force") {
            return None;
        }
        let Findings { has_nodes, following, stuck } = match findings {
            Ok(findings) => findings,
            Err(cause) => return Some(self.await_answer(&cause)),
        };
        let refreshed = self.record.rolled_out? + TOKEN_REFRESH;
        let has_old_tokens = has_nodes
            && self.record.phase == Switching
            && self.change(Sa).is_some()
            && self.seen.now < refreshed;
        let (ca, is_clear) = (self.change(Ca), following.is_empty() && stuck.is_empty());
        if is_clear && (is_promoted || ca.is_none() && !has_old_tokens) {
            return None;
        }
        let next =
            if self.record.phase == Trusting { "switch to the new keys" } else { "drop the earlier keys" };
        let mut parts = Vec::new();
        if !is_clear {
            parts.push(format!(
                "to {next} now would cut off: {}",
                listed(stuck.iter().chain(&following).cloned())
            ));
        }
        if ca.is_some() && has_nodes {
            let token = if self.record.phase == Switching {
                "put a valid join token in its token file and "
            } else {
                ""
            };
            parts.push(format!("on each worker, {token}run the commands in status.workerCommands"));
        }
        if ca.is_some() && self.record.phase == Trusting {
            parts.push("replace each copy of a kubeconfig or join token, and restart pods that read the CA only once".into());
        }
        if ca.is_some() && self.record.phase == Switching {
            parts.push("replace each copy of the admin kubeconfig once more, since it now has a certificate of the new signer".into());
        }
        if self.change(Admin).is_some() {
            parts.push("earlier admin kubeconfigs work until the earlier keys are dropped".into());
        }
        if has_old_tokens {
            parts.push(format!("pods may use tokens of the earlier key until {refreshed}"));
        }
        let (namespace, name) = (self.seen.cluster.namespace(), &self.record.order.name);
        let promote = format!(
            "`kubectl annotate -n {namespace} keyrotation {name} --overwrite {PROMOTE_ANNOTATION}={gate}`"
        );
        parts.push(match (is_promoted, ca) {
            (true, _) => {
                format!("to {next} all the same, add `,force` to the annotation {PROMOTE_ANNOTATION}")
            }
            (false, Some(_)) => format!("to {next}, run {promote}"),
            (false, None) => format!("to {next} sooner, run {promote}"),
        });
        let (awaits, reason) = match (ca.is_some() && !is_promoted, stuck.is_empty(), following.is_empty()) {
            (_, false, _) => (Awaits::Person, "ClientsNotReady"),
            (true, true, _) => (Awaits::Person, "AwaitingPromotion"),
            (false, true, false) => (Awaits::Work, "ClientsFollowing"),
            (false, true, true) => (Awaits::Time, AWAITING_TOKEN_REFRESH),
        };
        let mut report = self.report(awaits, reason, parts.join("; "));
        report.status.pending = stuck.into_iter().chain(following).take(MOST_PENDING).collect();
        (report.needs_workers, report.status.gate) = (ca.is_some() && has_nodes, Some(gate));
        Some(Step::Wait(report))
    }

    fn await_proof(&self, findings: Option<Result<Findings, String>>) -> Option<Step> {
        Some(match findings? {
            Ok(Findings { stuck, .. }) if stuck.is_empty() => return None,
            Ok(Findings { stuck, .. }) => self.wait(Awaits::Person, "EarlierKeyAccepted", listed(stuck)),
            Err(cause) => self.await_answer(&cause),
        })
    }

    fn await_answer(&self, cause: &str) -> Step {
        self.wait(
            Awaits::Work,
            "AskingHostedCluster",
            format!("the hosted cluster has yet to answer: {cause}"),
        )
    }

    fn back_up(&self) -> Step {
        let (config, seen) = (self.inputs.config, self.seen);
        let changed = Trust::read(seen).and_then(|trust| trust.changed);
        let last = backup_record(seen).and_then(|record| record.last);
        let backup = last.filter(|last| {
            Some(last.time) > changed && !matches!(last.readability, Readability::Unreadable(_))
        });
        let remark = match backup {
            _ if config.backup.is_none() || config.etcd().is_none() => {
                "the Cluster has no backups to hold them".into()
            }
            _ if changed.is_none() || self.is_deleted() => {
                "take a backup now, since no earlier one has them".into()
            }
            Some(backup) => format!("backup {} has them", backup.name),
            None => {
                let conditions = conditions_of(&seen.cluster);
                let failure =
                    Condition::find(&conditions, BACKED_UP).filter(|backed_up| !backed_up.is_true());
                let cause = failure.map_or("a backup is being taken", |failure| &failure.message);
                let message =
                    format!("the earlier keys have gone, and no backup has the new ones yet: {cause}");
                return self.wait(Awaits::Work, "BackingUp", message);
            }
        };
        let keys = &self.record.order;
        let proof = if keys.has_client_signer() {
            ", and the API server has refused an earlier admin certificate"
        } else {
            ""
        };
        let message = format!("these keys have been replaced: {}{proof}; {remark}", keys.keys_in_words());
        Step::End(Succeeded, ending("Rotated", message))
    }

    fn wait(&self, awaits: Awaits, reason: &str, message: impl Into<String>) -> Step {
        Step::Wait(self.report(awaits, reason, message))
    }

    fn report(&self, awaits: Awaits, reason: &str, message: impl Into<String>) -> Report {
        let mut message = message.into();
        if self.is_deleted() && self.record.phase != Reverting {
            message.push_str(
                ". It is too late to go back, so the KeyRotation stays until the rotation has ended",
            );
        }
        let status = KeyRotationStatus { phase: Some(self.record.phase), ..KeyRotationStatus::default() };
        Report {
            version: VERSION,
            order: self.record.order.clone(),
            status,
            reason: reason.into(),
            message,
            awaits,
            needs_workers: false,
        }
    }
}

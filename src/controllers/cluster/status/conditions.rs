//! Words each of a Cluster's conditions.

use std::cmp::Ordering;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::findings::{Children, Findings};
use super::running::{Replicas, Running};
use crate::controllers::cluster::error::{CONFIG_REFUSED, Error};
use crate::controllers::cluster::host::pods::is_fault;
use crate::controllers::cluster::tenant::ProbeResult;
use crate::crd::cluster::{
    AVAILABLE, CERTIFICATES, DELETING, FUNCTIONAL, ROLLOUT_PENDING, SCALING, SPEC_ACCEPTED, UP_TO_DATE,
};
use crate::crd::{Condition, ConditionStatus};
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::runtime::{Problem, REFUSED, Severity, UNREACHABLE};

pub const ADD_ONS_MISSING: &str = "AddOnsMissing";
pub const EXPOSED: &str = "ControlPlaneExposed";
pub const KUBECONFIG: &str = "KubeconfigSecretAvailable";

const ANSWERS: &str = "KubeSystemNamespaceFound";
pub const ENDPOINTS_REFUSED: &str = "EndpointsRefused";
pub const PROXIES_REFUSED: &str = "ProxiesRefused";
pub const TLS_ENDED: &str = "TLSNotPassedThrough";
/// How long after its start k0s may take to apply its add-ons. It can wait a minute for its predecessor's lease.
const ADD_ON_GRACE: SignedDuration = SignedDuration::from_mins(3);
/// How long k0s may run before its API server is ready, in an ordinary start.
const START_GRACE: SignedDuration = SignedDuration::from_mins(2);

/// Everything that the conditions are judged from.
pub struct Evidence<'a> {
    pub cluster: &'a Object,
    pub previous: &'a [Condition],
    pub findings: &'a Findings,
    pub running: &'a Running,
    /// `spec.replicas`.
    pub wanted: i32,
    pub now: Timestamp,
}

impl Evidence<'_> {
    pub fn conditions(&self) -> Vec<Condition> {
        let inputs = [self.functional(), self.kubeconfig(), self.exposed()];
        let others =
            [self.certificates(), self.up_to_date(), self.scaling(), self.deleting(), self.spec_accepted()];
        [self.available(&inputs)]
            .into_iter()
            .chain(inputs)
            .chain(others)
            .chain(self.findings.children.storage.clone())
            .chain(self.findings.children.etcd.spread.clone())
            .chain(self.findings.children.keys.conditions.clone())
            .chain(self.add_ons_missing())
            .chain(self.rollout_pending())
            .collect()
    }

    fn available(&self, inputs: &[Condition]) -> Condition {
        if self.cluster.is_deleting() {
            return Condition::new(AVAILABLE, false, "Deleting", "the Cluster is being deleted");
        }
        let with_status = |status| inputs.iter().find(|input| input.status == status);
        let Some(worst) =
            with_status(ConditionStatus::False).or_else(|| with_status(ConditionStatus::Unknown))
        else {
            return Condition::new(AVAILABLE, true, "InfoReported", "");
        };
        let lines = inputs
            .iter()
            .filter(|input| !input.is_true())
            .map(|input| format!("* {}: {}", input.r#type, input.message));
        Condition::new(AVAILABLE, worst.status, &worst.reason, lines.collect::<Vec<_>>().join("\n"))
    }

    fn functional(&self) -> Condition {
        let Running { replicas, kubeconfig, probe, pod_problem, .. } = self.running;
        let outage = match (replicas.map(|replicas| replicas.ready), probe) {
            (None, _) => self.no_stateful_set(),
            // The last pod stops answering before the StatefulSet's status says that it has gone.
            (Some(ready), _)
                if self.wanted == 0 && (ready == 0 || replicas.is_some_and(|set| set.are_stopped)) =>
            {
                waiting("ScaledToZero", "spec.replicas is 0")
            }
            (Some(0), _) => {
                let starting = waiting("NoReadyReplicas", self.with_pod_problem("no pod is ready".into()));
                self.with_deeper_causes(pod_problem.clone().filter(is_fault).unwrap_or(starting))
            }
            _ if kubeconfig.is_none() => {
                waiting("NoKubeconfig", "the API server cannot be asked without the kubeconfig Secret")
            }
            (_, Some(ProbeResult { outage: Some(outage), .. }))
                if self.findings.spec.has_ingress && outage.is_of_another_issuer() =>
            {
                let message = "the proxy at spec.ingress.apiHost answers with a certificate that the cluster CA did not issue, \
                    so it ends TLS or has no route to this Cluster: turn on TLS passthrough";
                self.with_deeper_causes(Problem::failure(TLS_ENDED, message))
            }
            (_, Some(ProbeResult { outage: Some(outage), .. })) => {
                self.with_deeper_causes(outage.clone().into())
            }
            (_, Some(_)) => return Condition::new(FUNCTIONAL, true, ANSWERS, ""),
            (_, None) => {
                let message = "the API server has yet to answer Trefoil's first probe";
                let probing = Condition::new(FUNCTIONAL, ConditionStatus::Unknown, "Probing", message);
                return self
                    .recalled(FUNCTIONAL, &[ANSWERS, UNREACHABLE, REFUSED, TLS_ENDED])
                    .unwrap_or(probing);
            }
        };
        outage.condition(FUNCTIONAL)
    }

    /// An API server that lacks its etcd or its load balancer is the symptom, not the cause.
    fn with_deeper_causes(&self, mut outage: Problem) -> Problem {
        let storage = self.findings.unsettled_storage().map(|storage| &storage.message);
        let etcd_pod = self.running.etcd_problem.as_ref().map(|problem| &problem.message);
        for cause in
            [storage, etcd_pod, self.findings.children.exposure.notice.as_ref()].into_iter().flatten()
        {
            if !outage.message.contains(cause) {
                outage.message = format!("{}; {cause}", outage.message);
            }
        }
        outage
    }

    /// What the probe said before, for the moments after a restart in which it has yet to say it again.
    fn recalled(&self, condition_type: &str, reasons: &[&str]) -> Option<Condition> {
        let previous = Condition::find(self.previous, condition_type)?;
        let is_current = previous.observed_generation == Some(self.cluster.generation());
        (is_current && reasons.contains(&previous.reason.as_str())).then(|| previous.clone())
    }

    fn kubeconfig(&self) -> Condition {
        let findings = self.findings;
        let cause =
            findings.children.kubeconfig.iter().chain(findings.obstacles()).next().map(Error::problem);
        match &self.running.kubeconfig {
            Some(kubeconfig) if kubeconfig.expires_at.is_some_and(|end| self.now < end) => {
                Condition::new(KUBECONFIG, true, "Created", "")
            }
            Some(_) => {
                let mut message = "the certificate in the kubeconfig Secret has expired".to_owned();
                message.extend(cause.map(|cause| format!(": {}", cause.message)));
                Condition::new(KUBECONFIG, false, "CertificateExpired", message)
            }
            None => cause
                .unwrap_or_else(|| waiting("NotFound", "the kubeconfig Secret does not exist"))
                .condition(KUBECONFIG),
        }
    }

    fn exposed(&self) -> Condition {
        let error = self.findings.children.exposure.error.as_ref().or(self.findings.spec.unexamined.as_ref());
        // A change that cannot be made yet leaves the present Service at work.
        let is_at_work = self.running.is_served && self.running.kubeconfig.is_some();
        if let Some(error) = error.filter(|error| !is_at_work || **error == Error::NoNodeAddress) {
            return error.problem().condition(EXPOSED);
        }
        let notice = self.findings.children.exposure.notice.clone().unwrap_or_default();
        Condition::new(EXPOSED, true, "ClusterWithExternalAddress", notice)
    }

    fn certificates(&self) -> Condition {
        let report = &self.findings.children.certificates;
        match (&self.findings.spec.unexamined, &report.error) {
            (Some(error), _) => unknown(CERTIFICATES, error),
            (None, Some(error @ Error::Failed(failure))) if !failure.is_stalled() => {
                unknown(CERTIFICATES, error)
            }
            (None, Some(error)) => error.problem().condition(CERTIFICATES),
            (None, None) => Condition::new(
                CERTIFICATES,
                true,
                "Created",
                report.expiry_notice.clone().unwrap_or_default(),
            ),
        }
    }

    fn up_to_date(&self) -> Condition {
        let Some(replicas) = self.running.replicas else {
            return self.no_stateful_set().condition(UP_TO_DATE);
        };
        if let Some(obstacle) = self.findings.obstacles().next() {
            return obstacle.problem().condition(UP_TO_DATE);
        }
        if !replicas.are_current || replicas.updated != self.wanted || replicas.existing != self.wanted {
            let Replicas { existing, updated, .. } = replicas;
            let message = if replicas.are_current {
                format!("{updated} of {existing} pods run the current spec, and {} are wanted", self.wanted)
            } else {
                "the StatefulSet has yet to act on its last change".to_owned()
            };
            return Condition::new(UP_TO_DATE, false, "NotAllReplicasUpToDate", self.with_delays(message));
        }
        let refusal = match &self.running.probe {
            Some(ProbeResult { drift, .. }) => [
                (CONFIG_REFUSED, "spec.k0sConfig", &drift.config_refusal),
                (ENDPOINTS_REFUSED, "the port of its Endpoints default/kubernetes", &drift.endpoints_refusal),
                (
                    PROXIES_REFUSED,
                    "the proxies that spec.ingress needs on its workers",
                    &drift.proxies_refusal,
                ),
            ]
            .into_iter()
            .find_map(|(reason, what, refusal)| {
                let message = format!("the hosted cluster refuses {what}: {}", refusal.as_ref()?);
                Some(Condition::new(UP_TO_DATE, false, reason, message))
            }),
            None => self.recalled(UP_TO_DATE, &[CONFIG_REFUSED, ENDPOINTS_REFUSED, PROXIES_REFUSED]),
        };
        refusal.unwrap_or_else(|| Condition::new(UP_TO_DATE, true, "AllReplicasUpToDate", ""))
    }

    /// Present only while true. k0s applies a stack when it starts, and never looks at it again.
    fn add_ons_missing(&self) -> Option<Condition> {
        let Running { replicas, probe, ready_since, .. } = self.running;
        // Which add-ons there should be follows from the spec, so the pods must run it.
        let runs_spec = replicas
            .is_some_and(|replicas| replicas.are_current && replicas.updated == replicas.existing)
            && self.findings.obstacles().next().is_none();
        if !runs_spec || self.now.duration_since((*ready_since)?) < ADD_ON_GRACE {
            return None;
        }
        let Some(probe) = probe else { return self.recalled(ADD_ONS_MISSING, &[ADD_ONS_MISSING]) };
        let missing = &probe.drift.missing_add_ons;
        let message = format!(
            "the hosted cluster lacks objects of {}, which k0s applies only when it starts: {}",
            missing.join(", "),
            self.command_to_restart(&[Names::of(self.cluster).control_plane()])
        );
        (!missing.is_empty()).then(|| Condition::new(ADD_ONS_MISSING, true, ADD_ONS_MISSING, message))
    }

    /// Present only while true.
    fn rollout_pending(&self) -> Option<Condition> {
        let (names, Children { etcd, control_plane, .. }) =
            (Names::of(self.cluster), &self.findings.children);
        let those = |sets: [(String, bool); 2]| -> Vec<_> {
            sets.into_iter().filter(|(_, is_waiting)| *is_waiting).map(|(name, _)| name).collect()
        };
        let older =
            those([(names.control_plane(), self.running.lacks_fixes), (names.etcd(), etcd.pending.fixes)]);
        let defaults = those([
            (names.etcd(), etcd.pending.defaults),
            (names.control_plane(), control_plane.awaits_defaults),
        ]);
        let (reason, cause, command) = match (&older[..], &defaults[..]) {
            ([first, ..], _) => (
                "OlderPodTemplate",
                "were made by k0smotron or an older Trefoil, and get this release's fixes",
                self.command_to_restart(std::slice::from_ref(first)),
            ),
            ([], []) => return None,
            ([], sets) => {
                ("DefaultsChanged", "get the operator's present defaults", self.command_to_restart(sets))
            }
        };
        let message = format!("the pods {cause} with their next rollout. To start one: {command}");
        Some(Condition::new(ROLLOUT_PENDING, true, reason, message))
    }

    fn command_to_restart(&self, sets: &[String]) -> String {
        if self.running.is_ephemeral {
            return "first copy the data from its emptyDir to a claim, as docs/how-to/sqlite.md \
                shows, since a restart now would empty the cluster"
                .into();
        }
        format!(
            "kubectl -n {} rollout restart statefulset/{}",
            self.cluster.namespace(),
            sets.join(" statefulset/")
        )
    }

    fn scaling(&self) -> Condition {
        let Some(replicas) = self.running.replicas else { return self.no_stateful_set().condition(SCALING) };
        let reason = match replicas.existing.cmp(&self.wanted) {
            Ordering::Equal => {
                return Condition::new(SCALING, false, "ControlPlaneWithDesiredReplicas", "");
            }
            Ordering::Less => "ScalingUp",
            Ordering::Greater => "ScalingDown",
        };
        let message = format!("scaling from {} to {} replicas", replicas.existing, self.wanted);
        Condition::new(SCALING, true, reason, self.with_delays(message))
    }

    /// Adds what keeps the pods from becoming what the spec says.
    fn with_delays(&self, message: String) -> String {
        let obstacle = self.findings.obstacles().next().map(|obstacle| obstacle.problem().message);
        let cause = obstacle.or_else(|| Some(self.findings.restoring()?.message.clone()));
        self.with_pod_problem(message) + &cause.map(|cause| format!("; {cause}")).unwrap_or_default()
    }

    fn deleting(&self) -> Condition {
        match self.findings.deletion.as_ref().map(Error::problem) {
            Some(Problem { reason, message, .. }) => Condition::new(DELETING, true, reason, message),
            None => Condition::new(DELETING, false, "NotDeleting", ""),
        }
    }

    fn spec_accepted(&self) -> Condition {
        let ignored = self.findings.ignored();
        let found_later = self.findings.errors().find(|error| error.is_spec_fault());
        match self.findings.spec.refusal.as_ref().or(found_later).map(Error::problem) {
            Some(fault) => fault.condition(SPEC_ACCEPTED),
            None if ignored.is_empty() => Condition::new(SPEC_ACCEPTED, true, "Accepted", ""),
            None => Condition::new(SPEC_ACCEPTED, false, "FieldIgnored", ignored.join("\n")),
        }
    }

    fn no_stateful_set(&self) -> Problem {
        let obstacle = self.findings.obstacles().next().map(Error::problem);
        obstacle.unwrap_or_else(|| waiting("NotFound", "the control-plane StatefulSet does not exist"))
    }

    pub fn with_pod_problem(&self, mut message: String) -> String {
        message.extend(self.running.pod_problem.as_ref().map(|problem| format!(": {}", problem.message)));
        // An API server without the right keys keeps running and never gets ready, so no pod reports the cause.
        let may_lack_key = self.running.replicas.is_some_and(|replicas| replicas.ready == 0)
            && self.running.unready_since.is_some_and(|since| self.now.duration_since(since) >= START_GRACE)
            && self.findings.unsettled_storage().is_none();
        match &self.findings.spec.encryption_keys {
            Some(name) if may_lack_key => format!(
                "{message}. If a key was taken out of {name}, put it back: k0s must be able to decrypt every stored Secret"
            ),
            _ => message,
        }
    }
}

fn unknown(condition_type: &str, error: &Error) -> Condition {
    let Problem { reason, message, .. } = error.problem();
    Condition::new(condition_type, ConditionStatus::Unknown, reason, message)
}

fn waiting(reason: &'static str, message: impl Into<String>) -> Problem {
    Problem::new(Severity::Waiting, reason, message)
}

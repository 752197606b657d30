//! A Cluster's status, as a pure function of what a pass found and what is running.

mod conditions;
mod observed;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

pub use self::conditions::FUNCTIONAL;
use self::conditions::{
    ADD_ONS_MISSING, AVAILABLE, CERTIFICATES, DELETING, EXPOSED, Evidence, KUBECONFIG, SCALING,
    SPEC_ACCEPTED, UP_TO_DATE,
};
pub use self::observed::{KubeconfigFacts, Observed, Replicas, version};
use super::pass::Findings;
use super::problem::Halt;
use crate::crd::cluster::{Cluster, ClusterStatus, Deprecated, Summary};
use crate::crd::{Condition, Object, Truth};
use crate::manager::{Event, Failure, Outcome, Progress, Visit};

/// How long conditions stand while the host cluster fails to show a Cluster's objects.
const BLIND_GRACE: Duration = Duration::from_secs(20);

pub fn describe(
    cluster: &Object,
    previous: &[Condition],
    findings: &Findings,
    observed: &Observed,
    now: Timestamp,
) -> (ClusterStatus, Vec<Condition>, Progress) {
    let wanted =
        cluster.field("spec")["replicas"].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(1);
    let evidence = Evidence { cluster, previous, findings, observed, wanted, now };
    let conditions = evidence.conditions();
    let progress = progress(&evidence, &conditions);
    (fields(&evidence), conditions, progress)
}

fn fields(Evidence { findings, observed, wanted, .. }: &Evidence) -> ClusterStatus {
    let replicas = observed.replicas.unwrap_or_default();
    let kubeconfig = observed.kubeconfig.as_ref();
    let ending = findings.halts().next().map_or("Reconciliation successful".to_owned(), |halt| {
        let verb = if matches!(halt, Halt::Waiting(_)) { "Waiting" } else { "Failed reconciling" };
        format!("{verb}: {}", halt.problem().message)
    });
    let summary = Summary {
        ready: Some(observed.replicas.is_some() && replicas.ready == *wanted),
        reconciliation_status: Some(ending),
    };
    let selector = observed.selector.as_ref().map(|selector| {
        selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    });
    let ends = [findings.certificates_expire_at, kubeconfig.and_then(|kubeconfig| kubeconfig.expires_at)];
    ClusterStatus {
        replicas: Some(replicas.existing),
        ready_replicas: Some(replicas.ready),
        updated_replicas: Some(replicas.updated),
        selector,
        version: observed.version.clone(),
        endpoint: kubeconfig.map(|kubeconfig| kubeconfig.server.clone()),
        certificates_expire_at: ends.into_iter().flatten().min().map(Time),
        v1beta1: summary.clone(),
        deprecated: Some(Deprecated { v1beta1: Some(summary) }),
    }
}

/// Settled means that every wanted replica runs the spec and is ready, and that the API server answers.
fn progress(evidence: &Evidence, conditions: &[Condition]) -> Progress {
    let Evidence { findings, observed, wanted, .. } = evidence;
    let needing_a_person = findings.halts().find(|halt| halt.needs_a_person());
    if let Some(halt) = findings.deletion.as_ref().or(needing_a_person).or_else(|| findings.halts().next()) {
        return halt.progress();
    }
    if let Some(missing) = Condition::find(conditions, ADD_ONS_MISSING) {
        return Progress::stalled(&missing.reason, &missing.message);
    }
    let awaited = |condition_type, healthy: bool| {
        let condition =
            Condition::find(conditions, condition_type).filter(|it| it.status != Truth::from(healthy))?;
        Some(Progress::reconciling(&condition.reason, &condition.message))
    };
    let ready = observed.replicas.unwrap_or_default().ready;
    let unready = || {
        let message = evidence.with_pod_trouble(format!("{ready} of {wanted} replicas are ready"));
        (ready < *wanted).then(|| Progress::reconciling("ReplicasNotReady", message))
    };
    let storage = findings.unsettled_storage();
    awaited(SCALING, false)
        .or_else(|| awaited(UP_TO_DATE, true))
        .or_else(|| awaited(FUNCTIONAL, true).filter(|_| *wanted > 0))
        .or_else(unready)
        .or_else(|| storage.map(|storage| Progress::reconciling(&storage.reason, &storage.message)))
        .unwrap_or(Progress::Settled)
}

/// The outcome of a pass that could not look at the Cluster's objects.
pub fn unobserved(visit: &Visit, failure: Failure) -> Outcome<ClusterStatus> {
    let standing = still_standing(&visit.object, &visit.conditions, visit.now);
    Outcome {
        status: Some(visit.status::<Cluster>()),
        revisit: standing.is_some().then_some(BLIND_GRACE / 4),
        conditions: standing.unwrap_or_else(|| all_unknown(&visit.object, &failure)),
        progress: Progress::reconciling(failure.reason, &failure.message),
        failure: Some(failure),
        ..Outcome::default()
    }
}

/// The previous conditions, while the failure to look may be a passing one. `Reconciling` tells when it began.
fn still_standing(cluster: &Object, previous: &[Condition], now: Timestamp) -> Option<Vec<Condition>> {
    let is_current = Condition::find(previous, AVAILABLE)?.observed_generation == Some(cluster.generation());
    let since = Condition::find(previous, "Reconciling").and_then(|it| it.last_transition_time.as_ref());
    let is_recent = since.is_none_or(|since| now < since.0 + BLIND_GRACE);
    let is_own = |it: &&Condition| !["Reconciling", "Stalled", "Paused"].contains(&it.r#type.as_str());
    (is_current && is_recent && !cluster.is_deleting())
        .then(|| previous.iter().filter(is_own).cloned().collect())
}

fn all_unknown(cluster: &Object, failure: &Failure) -> Vec<Condition> {
    let unknown = [AVAILABLE, FUNCTIONAL, KUBECONFIG, EXPOSED, CERTIFICATES, UP_TO_DATE, SCALING].map(
        |condition_type| Condition::new(condition_type, Truth::Unknown, failure.reason, &failure.message),
    );
    let deleting = if cluster.is_deleting() {
        Condition::new(DELETING, true, failure.reason, &failure.message)
    } else {
        Condition::new(DELETING, false, "NotDeleting", "")
    };
    unknown.into_iter().chain([deleting]).collect()
}

/// One Event for each turn that a person would want to hear of.
pub fn events(previous: &[Condition], conditions: &[Condition]) -> Vec<Event> {
    let tell = |condition: &Condition| {
        let before = Condition::find(previous, &condition.r#type);
        let (was_true, is_false) = (before.is_some_and(Condition::is_true), condition.status == Truth::False);
        let is_reworded = before.is_none_or(|before| before.message != condition.message);
        let warning = |reason| Some(Event::warning(reason, &condition.message));
        match condition.r#type.as_str() {
            AVAILABLE if condition.is_true() && !was_true => {
                Some(Event::normal("Available", "the API server answers"))
            }
            AVAILABLE
                if is_false && was_true && !["Deleting", "ScaledToZero"].contains(&&*condition.reason) =>
            {
                warning("Unavailable")
            }
            SPEC_ACCEPTED if is_false && is_reworded => warning("SpecNotAccepted"),
            ADD_ONS_MISSING if is_reworded => warning(ADD_ONS_MISSING),
            CERTIFICATES if is_false && was_true => warning("CertificatesUnavailable"),
            CERTIFICATES if condition.is_true() && is_reworded && !condition.message.is_empty() => {
                warning("CertificateExpiring")
            }
            _ => None,
        }
    };
    conditions.iter().filter_map(tell).collect()
}

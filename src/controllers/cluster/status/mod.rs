//! A Cluster's status, as a pure function of what a reconcile found and what is running.

mod conditions;
mod findings;
mod running;
pub mod storage;
#[cfg(test)]
mod tests;
mod workers;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use self::conditions::{ADD_ONS_MISSING, ENDPOINTS_REFUSED, Evidence, PROXIES_REFUSED, TLS_ENDED};
pub use self::conditions::{EXPOSED, KUBECONFIG};
pub use self::findings::{Children, Findings};
pub use self::running::Running;
use super::error::{CONFIG_REFUSED, Error};
use super::etcd::status::{MEMBER_UNHEALTHY, QUORUM_LOST};
use crate::controllers::cluster::host::pods::is_fault;
use crate::crd::cluster::{
    AVAILABLE, BACKED_UP, CERTIFICATES, Cluster, ClusterStatus, DELETING, Deprecated, EARLIER_BACKUPS,
    FUNCTIONAL, KEYS_ROTATING, REWRITE_FAILED, SCALING, SECRETS_ENCRYPTED, SPEC_ACCEPTED, Summary,
    UP_TO_DATE, WORKERS_HEALTHY,
};
use crate::crd::{Condition, ConditionStatus, PAUSED, RECONCILING, STALLED};
use crate::k8s::Object;
use crate::runtime::{Event, Outcome, Problem, Progress, REFUSED, Request, Severity, UNREACHABLE};

const POLL: Duration = Duration::from_secs(15);
/// How long conditions stand while the host cluster fails to show a Cluster's objects.
const BLIND_GRACE: Duration = Duration::from_secs(20);

/// Its Events and its time to requeue come on top of the executor's.
pub fn outcome(request: &Request, findings: &Findings, running: &Running) -> Outcome<ClusterStatus> {
    let (mut status, mut conditions, progress) =
        describe(&request.object, &request.conditions, findings, running, request.now);
    if let Some(report) = findings.backup.clone() {
        conditions.extend(report.conditions);
        status.backup = Some(report.fields);
    } else if let Some(error) = &findings.spec.unexamined {
        // No spec is on record for backups to go on by, and the last one is what a person needs to know then.
        status.backup = request.status::<Cluster>().backup;
        conditions.extend(status.backup.as_ref().map(|_| error.problem().condition(BACKED_UP)));
    }
    let failure = findings.errors().find_map(|error| error.problem().retried());
    let awaits_add_ons = running.probe.as_ref().is_some_and(|probe| !probe.drift.missing_add_ons.is_empty());
    // No watch covers strangers' objects or etcd. A failure is retried with back-off, which a poll would cut short.
    let is_watched = progress == Progress::Settled || awaits_only_pods(findings, running);
    let polls = failure.is_none() && (awaits_add_ons || !is_watched);
    let requeue_after = findings.errors().filter_map(Error::poll).chain(polls.then_some(POLL)).min();
    let mut events = events(&request.conditions, &conditions);
    events.extend(stall_warning(&request.conditions, &progress, findings, &events));
    Outcome { status: Some(status), conditions, progress, events, failure, requeue_after }
}

/// Whether nothing is in the way, and no server runs that could be asked.
fn awaits_only_pods(findings: &Findings, running: &Running) -> bool {
    let members = findings.children.etcd.members.iter().flat_map(|members| members.state.pods.values());
    let mut asked = members.filter(|pod| pod.answer.is_some() || pod.silence.is_some());
    findings.errors().next().is_none()
        && findings.deletion.is_none()
        && running.replicas.is_some_and(|replicas| replicas.ready == 0)
        && running.unready_since.is_none()
        && (findings.unsettled_storage().is_none() || asked.next().is_none())
}

pub fn describe(
    cluster: &Object,
    previous: &[Condition],
    findings: &Findings,
    running: &Running,
    now: Timestamp,
) -> (ClusterStatus, Vec<Condition>, Progress) {
    let wanted =
        cluster.field("spec")["replicas"].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(1);
    let evidence = Evidence { cluster, previous, findings, running, wanted, now };
    let mut conditions = evidence.conditions();
    let stored: ClusterStatus = cluster.parse("status").unwrap_or_default();
    let counted = running.probe.as_ref().and_then(|probe| probe.workers.as_ref());
    let before = (Condition::find(previous, WORKERS_HEALTHY), stored.workers);
    let (condition, workers) = workers::describe(counted, &conditions, before);
    conditions.extend(condition);
    let progress = progress(&evidence, &conditions);
    (ClusterStatus { workers, ..fields(&evidence) }, conditions, progress)
}

fn fields(Evidence { cluster, findings, running, wanted, .. }: &Evidence) -> ClusterStatus {
    let replicas = running.replicas.unwrap_or_default();
    let kubeconfig = running.kubeconfig.as_ref();
    let ending = findings.errors().next().map(Error::problem).map_or(
        "Reconciliation successful".to_owned(),
        |problem| {
            let verb = if problem.severity <= Severity::Waiting && !problem.is_stale() {
                "Waiting"
            } else {
                "Failed reconciling"
            };
            format!("{verb}: {problem}")
        },
    );
    let summary = Summary {
        ready: Some(running.replicas.is_some() && replicas.ready == *wanted),
        reconciliation_status: Some(ending),
    };
    let selector = running.selector.as_ref().map(|selector| {
        selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    });
    let ends =
        [findings.children.certificates.expire_at, kubeconfig.and_then(|kubeconfig| kubeconfig.expires_at)];
    ClusterStatus {
        replicas: Some(replicas.existing),
        ready_replicas: Some(replicas.ready),
        updated_replicas: Some(replicas.updated),
        selector,
        version: running.version.clone(),
        versions: running.versions.clone(),
        // It stays through an outage, since it also tells that the Cluster has run.
        cluster_id: (running.probe.as_ref().and_then(|probe| probe.cluster_id.clone()))
            .or_else(|| cluster.parse::<ClusterStatus>("status").ok()?.cluster_id),
        lease_namespace: None,
        kubeconfig_hash: kubeconfig.map(|kubeconfig| kubeconfig.hash.clone()),
        host: None,
        endpoint: kubeconfig.map(|kubeconfig| kubeconfig.server.clone()),
        certificates_expire_at: ends.into_iter().flatten().min().map(Time),
        backup: None,
        last_restore: findings.last_restore.clone(),
        workers: None,
        ca_key_ids: kubeconfig.map(|kubeconfig| kubeconfig.ca_key_ids.clone()).unwrap_or_default(),
        service_account_key_id: running.service_account_key_id.clone(),
        v1beta1: summary.clone(),
        deprecated: Some(Deprecated { v1beta1: Some(summary) }),
    }
}

/// Settled means that every wanted replica runs the spec and is ready, and that the API server answers.
fn progress(evidence: &Evidence, conditions: &[Condition]) -> Progress {
    let Evidence { findings, running, wanted, .. } = evidence;
    let needing_a_person = findings.errors().find(|error| error.problem().is_stalled());
    if let Some(error) = findings.deletion.as_ref().or(needing_a_person) {
        return error.problem().progress();
    }
    let storage = findings.unsettled_storage();
    // A backup tool may bring the claims after the Cluster.
    let awaits_claims = findings.errors().any(|error| matches!(error, Error::AwaitingClaims { .. }));
    let damage =
        storage.filter(|storage| storage::NEEDS_A_PERSON.contains(&&*storage.reason) && !awaits_claims);
    // A member takes a while to say that its claim is empty, and that is the cause to report.
    let has_no_quorum = storage.is_some_and(|storage| storage.reason == QUORUM_LOST);
    let backups = if has_no_quorum { None } else { findings.backup.as_ref() };
    let earlier_backups = backups.and_then(|report| Condition::find(&report.conditions, EARLIER_BACKUPS));
    if let Some(damage) = damage.or(earlier_backups).or(Condition::find(conditions, ADD_ONS_MISSING)) {
        return Progress::stalled(&damage.reason, &damage.message);
    }
    let root_cause = (findings.errors().next().map(Error::problem))
        .or_else(|| running.etcd_problem.clone())
        .or_else(|| storage.and_then(fault).filter(|fault| fault.reason == QUORUM_LOST))
        .or_else(|| running.pod_problem.clone().filter(is_fault));
    if let Some(problem) = root_cause {
        return problem.progress();
    }
    let of = |condition: &Condition| {
        fault(condition).map_or_else(
            || Progress::reconciling(&condition.reason, &condition.message),
            |fault| fault.progress(),
        )
    };
    let awaited = |condition_type, healthy: bool| {
        Condition::find(conditions, condition_type)
            .filter(|condition| condition.status != ConditionStatus::from(healthy))
            .map(of)
    };
    let ready = running.replicas.unwrap_or_default().ready;
    let unready = || {
        let message = evidence.with_pod_problem(format!("{ready} of {wanted} replicas are ready"));
        (ready < *wanted).then(|| Progress::reconciling("ReplicasNotReady", message))
    };
    // Until then, a Cluster that has lost its data would pass for a new one.
    let listing = || {
        let message = "waiting to hear whether the store has backups of an earlier Cluster of this name";
        findings.backup.as_ref()?.awaits_listing.then(|| Progress::reconciling("ListingBackups", message))
    };
    // The pods are up to date for a moment between two phases.
    let rotation = || {
        let rotating =
            Condition::find(conditions, KEYS_ROTATING).filter(|_| findings.children.keys.is_moving)?;
        Some(Problem::new(Severity::Queued, "RotatingKeys", &rotating.message).progress())
    };
    // Between two of its steps a restore waits for nothing, and still decides the number of pods.
    (findings.restoring().map(of))
        .or_else(|| awaited(SCALING, false))
        .or_else(|| awaited(UP_TO_DATE, true))
        .or_else(|| if *wanted > 0 { awaited(FUNCTIONAL, true) } else { None })
        .or_else(unready)
        .or_else(|| storage.map(of))
        .or_else(|| if *wanted > 0 { awaited(SECRETS_ENCRYPTED, true) } else { None })
        .or_else(rotation)
        .or_else(listing)
        .unwrap_or(Progress::Settled)
}

/// The fault that a condition names, unless it only tells of work under way.
fn fault(condition: &Condition) -> Option<Problem> {
    let faults = [
        UNREACHABLE,
        REFUSED,
        CONFIG_REFUSED,
        ENDPOINTS_REFUSED,
        PROXIES_REFUSED,
        TLS_ENDED,
        QUORUM_LOST,
        MEMBER_UNHEALTHY,
        REWRITE_FAILED,
    ];
    let reason = faults.into_iter().find(|reason| *reason == condition.reason)?;
    Some(Problem::new(Severity::Failing, reason, &condition.message))
}

/// The outcome of a reconcile that could not look at the Cluster's objects.
pub fn unobserved(request: &Request, failure: Problem) -> Outcome<ClusterStatus> {
    // A paused Cluster has no `Reconciling` to time the failure by.
    let standing = if request.is_paused() {
        None
    } else {
        still_standing(&request.object, &request.conditions, request.now)
    };
    Outcome {
        status: Some(request.status::<Cluster>()),
        requeue_after: standing.is_some().then_some(BLIND_GRACE / 4),
        conditions: standing.unwrap_or_else(|| all_unknown(&request.object, &failure)),
        progress: failure.progress(),
        failure: Some(failure),
        ..Outcome::default()
    }
}

/// The previous conditions, while the failure to look may be a passing one. `Reconciling` tells when it began.
fn still_standing(cluster: &Object, previous: &[Condition], now: Timestamp) -> Option<Vec<Condition>> {
    let is_current = Condition::find(previous, AVAILABLE)?.observed_generation == Some(cluster.generation());
    let since =
        Condition::find(previous, RECONCILING).and_then(|condition| condition.last_transition_time.as_ref());
    let is_recent = since.is_none_or(|since| now < since.0 + BLIND_GRACE);
    let is_own =
        |condition: &&Condition| ![RECONCILING, STALLED, PAUSED].contains(&condition.r#type.as_str());
    (is_current && is_recent && !cluster.is_deleting())
        .then(|| previous.iter().filter(is_own).cloned().collect())
}

pub fn all_unknown(cluster: &Object, failure: &Problem) -> Vec<Condition> {
    let unknown = [AVAILABLE, FUNCTIONAL, KUBECONFIG, EXPOSED, CERTIFICATES, UP_TO_DATE, SCALING].map(
        |condition_type| {
            Condition::new(condition_type, ConditionStatus::Unknown, failure.reason, &failure.message)
        },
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
        let (was_true, is_false) =
            (before.is_some_and(Condition::is_true), condition.status == ConditionStatus::False);
        let is_reworded = condition.is_reworded(previous);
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
            WORKERS_HEALTHY if is_false && condition.has_new_reason(previous) => warning("WorkersUnhealthy"),
            ADD_ONS_MISSING if is_reworded => warning(ADD_ONS_MISSING),
            EARLIER_BACKUPS if is_reworded => warning(EARLIER_BACKUPS),
            CERTIFICATES if is_false && was_true => warning("CertificatesUnavailable"),
            CERTIFICATES if condition.is_true() && is_reworded && !condition.message.is_empty() => {
                warning("CertificateExpiring")
            }
            _ => None,
        }
    };
    conditions.iter().filter_map(tell).collect()
}

/// A Warning for each new reason that needs a person, unless the Event of a condition has just `told` it.
fn stall_warning(
    previous: &[Condition],
    progress: &Progress,
    findings: &Findings,
    told: &[Event],
) -> Option<Event> {
    let Progress::Stalled { reason, message } = progress else { return None };
    let is_new = Condition::new(STALLED, true, reason, message).has_new_reason(previous);
    let mut known = findings.errors().map(|error| error.problem().reason).chain(storage::NEEDS_A_PERSON);
    (is_new && told.iter().all(|event| event.note != *message))
        .then(|| Event::warning(known.find(|known| known == reason).unwrap_or(STALLED), message))
}

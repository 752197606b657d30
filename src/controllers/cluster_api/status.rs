//! A K0smotronControlPlane's status, from its Cluster's alone.

use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use crate::crd::cluster::{
    AVAILABLE, BACKED_UP, CERTIFICATES, ClusterStatus, DELETING, FUNCTIONAL, KEYS_ROTATING, ROLLOUT_PENDING,
    RunningVersion, SCALING, SECRETS_ENCRYPTED, SPEC_ACCEPTED, STORAGE_HEALTHY, UP_TO_DATE, WORKERS_HEALTHY,
    k0s_tag,
};
use crate::crd::control_plane::{ControlPlane, ControlPlaneStatus, Initialization};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::crd::{Condition, ConditionStatus, PAUSED};
use crate::hosted::front::mirrored_progress;
use crate::k8s::Object;
use crate::k8s::object::conditions_of;
use crate::k8s::wording::listed;
use crate::runtime::{Outcome, Problem, Progress, Request};

const PUBLISHED: &str = "EndpointPublished";
const POLL: Duration = Duration::from_secs(5);

/// What a reconcile has found.
#[derive(Default)]
pub struct Findings {
    /// The plane's own Cluster.
    pub cluster: Option<Arc<Object>>,
    /// Why that Cluster is missing, or its status is not about the plane's spec.
    pub lag: Option<Error>,
    pub is_paused: bool,
    pub is_owner_initialized: bool,
    pub ignored: Vec<String>,
    /// `None` if no attempt was made.
    pub publication: Option<Result<(), Error>>,
}

pub fn outcome(
    plane: &Object,
    previous: &ControlPlaneStatus,
    findings: &Findings,
) -> Outcome<ControlPlaneStatus> {
    let of_cluster = findings.cluster.as_deref().map(conditions_of).unwrap_or_default();
    let conditions = conditions(plane, &of_cluster, findings);
    let errors =
        || findings.lag.iter().chain(findings.publication.as_ref().and_then(|result| result.as_ref().err()));
    // The Cluster's own status says why it has no address.
    let gravest = errors()
        .filter(|error| **error != Error::NoEndpoint)
        .map(Error::problem)
        .max_by_key(|problem| problem.severity);
    let progress = match (gravest, mirrored_progress(&of_cluster)) {
        _ if findings.is_paused => Progress::Settled,
        (Some(problem), progress)
            if findings.lag.is_some() || !matches!(progress, Progress::Stalled { .. }) =>
        {
            problem.progress()
        }
        (_, progress) => progress,
    };
    Outcome {
        status: Some(fields(plane, previous, &of_cluster, findings)),
        conditions,
        progress,
        failure: errors().find_map(|error| error.problem().retried()),
        requeue_after: errors().any(Error::is_polled).then_some(POLL),
        events: Vec::new(),
    }
}

/// For a reconcile that could not look at the owner or the Cluster.
pub fn unobserved(request: &Request, failure: Problem) -> Outcome<ControlPlaneStatus> {
    let unknown = |r#type| Condition { status: ConditionStatus::Unknown, ..failure.condition(r#type) };
    Outcome {
        status: Some(ControlPlaneStatus {
            ready: false,
            external_managed_control_plane: true,
            ..request.status::<ControlPlane>()
        }),
        conditions: [AVAILABLE, "Ready"].map(unknown).into(),
        progress: failure.progress(),
        failure: Some(failure),
        ..Outcome::default()
    }
}

fn fields(
    plane: &Object,
    previous: &ControlPlaneStatus,
    of_cluster: &[Condition],
    findings: &Findings,
) -> ControlPlaneStatus {
    let status: ClusterStatus =
        findings.cluster.as_ref().and_then(|cluster| cluster.parse("status").ok()).unwrap_or_default();
    let holds = |r#type| Condition::find(of_cluster, r#type).is_some_and(Condition::is_true);
    let initialized = has_run(previous) || findings.is_owner_initialized || holds(FUNCTIONAL);
    let (replicas, ready) = (status.replicas.unwrap_or(0), status.ready_replicas.unwrap_or(0));
    // A ClusterClass would start on the workers too early.
    let updated = if findings.lag.is_some() || is_refused(of_cluster) {
        0
    } else {
        status.updated_replicas.unwrap_or(0)
    };
    let asked = plane.field("spec")["version"].as_str().map(str::to_owned);
    let spelt = |version: &str| spell(version, asked.as_deref());
    let versions: Vec<_> = status
        .versions
        .iter()
        .map(|own| RunningVersion { version: spelt(&own.version), replicas: own.replicas })
        .collect();
    let kept = || previous.version.as_deref().filter(|version| !version.is_empty()).map(spelt);
    ControlPlaneStatus {
        initialization: Initialization { control_plane_initialized: initialized },
        initialized,
        ready: holds(AVAILABLE),
        external_managed_control_plane: true,
        replicas,
        ready_replicas: ready,
        available_replicas: ready,
        unavailable_replicas: (replicas - ready).max(0),
        up_to_date_replicas: updated,
        updated_replicas: updated,
        selector: status.selector,
        version: versions.first().map(|lowest| lowest.version.clone()).or_else(kept),
        versions,
        cluster_uid: findings
            .cluster
            .as_ref()
            .map(|cluster| cluster.uid().to_owned())
            .or(previous.cluster_uid.clone()),
    }
}

pub fn has_run(previous: &ControlPlaneStatus) -> bool {
    previous.initialized || previous.initialization.control_plane_initialized
}

/// The pods of a Cluster whose spec is refused run their StatefulSet's template, which is not the spec.
fn is_refused(of_cluster: &[Condition]) -> bool {
    let up_to_date = Condition::find(of_cluster, UP_TO_DATE).filter(|condition| !condition.is_true());
    up_to_date.is_some_and(|condition| Condition::has_reason(of_cluster, SPEC_ACCEPTED, &condition.reason))
}

/// Cluster API orders versions as semantic versions, where `-k0s.0` comes before the version that was asked for.
fn spell(version: &str, asked: Option<&str>) -> String {
    let tag = k0s_tag(version);
    asked.filter(|asked| k0s_tag(asked) == tag).map_or_else(|| tag.replace("-k0s.", "+k0s."), str::to_owned)
}

fn conditions(plane: &Object, of_cluster: &[Condition], findings: &Findings) -> Vec<Condition> {
    let lag = findings.lag.as_ref().map(Error::problem);
    let own = |r#type| {
        Condition::find(of_cluster, r#type).map(|own| Condition { last_transition_time: None, ..own.clone() })
    };
    let absence = lag.clone().unwrap_or_else(|| Error::NoOwner.problem());
    let or_lag = |r#type| own(r#type).unwrap_or_else(|| absence.condition(r#type));
    let renamed =
        |condition: &Condition, r#type: &str| Condition { r#type: r#type.to_owned(), ..condition.clone() };
    let available = or_lag(AVAILABLE);
    let rolling_out = match (&lag, or_lag(UP_TO_DATE)) {
        (Some(lag), _) => {
            Condition { status: findings.cluster.is_some().into(), ..lag.condition("RollingOut") }
        }
        (None, up_to_date) => {
            Condition { status: opposite(up_to_date.status), ..renamed(&up_to_date, "RollingOut") }
        }
    };
    let scaling = ["ScalingUp", "ScalingDown"].map(|direction| match or_lag(SCALING) {
        scaling if scaling.is_true() && scaling.reason != direction => {
            Condition::new(direction, false, &scaling.reason, "")
        }
        scaling => renamed(&scaling, direction),
    });
    let published = match &findings.publication {
        Some(Ok(())) => Some(Condition::new(PUBLISHED, true, "Published", "")),
        Some(Err(error)) => Some(error.problem().condition(PUBLISHED)),
        None => Condition::find(&conditions_of(plane), PUBLISHED).cloned(),
    };
    let accepted =
        match (lag.as_ref().filter(|lag| lag.is_stalled() && !plane.is_deleting()), own(SPEC_ACCEPTED)) {
            (Some(refusal), _) => Some(refusal.condition(SPEC_ACCEPTED)),
            (None, accepted) if findings.ignored.is_empty() => accepted,
            (None, accepted) => {
                let refusal = accepted.filter(|accepted| !accepted.is_true());
                let remarks = refusal
                    .iter()
                    .map(|refusal| refusal.message.clone())
                    .chain(findings.ignored.iter().cloned());
                let reason = refusal.as_ref().map_or("FieldIgnored", |refusal| &refusal.reason);
                Some(Condition::new(SPEC_ACCEPTED, false, reason, listed(remarks)))
            }
        };
    let deleting = lag
        .filter(|_| plane.is_deleting())
        .map(|lag| Condition { status: true.into(), ..lag.condition(DELETING) });
    // The loop reports Trefoil's own annotation.
    let paused = if findings.is_paused {
        Some(Condition::new(PAUSED, true, "ClusterAPIPaused", Error::Paused.to_string()))
    } else {
        own(PAUSED).map(|paused| Condition { reason: "ClusterPaused".into(), ..paused })
    };
    let paused = paused.filter(|_| plane.annotation(PAUSED_ANNOTATION) != Some("true"));
    let copied = [
        STORAGE_HEALTHY,
        BACKED_UP,
        CERTIFICATES,
        ROLLOUT_PENDING,
        WORKERS_HEALTHY,
        SECRETS_ENCRYPTED,
        KEYS_ROTATING,
    ]
    .map(own);
    let ready = renamed(&available, "Ready");
    let further = [published, accepted, deleting, paused].into_iter().chain(copied).flatten();
    [available, ready, rolling_out].into_iter().chain(scaling).chain(further).collect()
}

fn opposite(status: ConditionStatus) -> ConditionStatus {
    match status {
        ConditionStatus::Unknown => status,
        _ => (status == ConditionStatus::False).into(),
    }
}

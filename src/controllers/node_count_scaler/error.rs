//! Everything that can keep a scaler from acting. Each becomes a reason of `ScaleReady`.

use kube::core::ApiResource;

use super::config::{Identity, Limit};
use crate::crd::node_count_scaler::MAX_COMPONENTS;
use crate::k8s::ParseError;
use crate::runtime::{ApiError, Problem, Severity, Unavailable};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("set spec.targetClusterName or spec.targetRef")]
    NoTarget,
    #[error("spec.targetComponentNames has {0} entries; the limit is {MAX_COMPONENTS}")]
    TooManyComponents(usize),
    #[error(transparent)]
    InvalidSpec(#[from] ParseError),
    #[error("cannot read {0}: {1}")]
    UnreadableTarget(Identity, ParseError),
    #[error("{0} does not exist in this namespace")]
    TargetNotFound(Identity),
    #[error("neither a KubeBlocks Cluster nor a hosted control plane in this namespace is named {0}")]
    NoSuchCluster(String),
    #[error("the API server does not serve {kind} in {api}; install its CRD or correct the target")]
    KindNotServed { kind: String, api: String },
    #[error("{kind} is cluster-scoped or has no scale subresource{}", hint_for(.kind))]
    NotScalable { kind: String },
    #[error(
        "Trefoil may not watch or scale {resource}; add {{apiGroup: \"{group}\", resource: {resource}}} to the chart value \
         nodeCountScaler.extraTargets"
    )]
    Forbidden { group: String, resource: String },
    #[error("spec.targetComponentNames is empty, so nothing is scaled; the Cluster has: {0}")]
    NoComponents(String),
    #[error("the Cluster has no component {name}; it has: {known}")]
    ComponentNotFound { name: String, known: String },
    #[error("{0} is a sharding, and resizing one moves data; only componentSpecs can be scaled")]
    Sharding(String),
    #[error("component {0} is stopped, and is left alone until it is started")]
    Stopped(String),
    #[error("{0} keeps its data in NATS, whose size cannot change")]
    FixedSize(Identity),
    #[error("{0} is being deleted")]
    Terminating(Identity),
    #[error("{component} is left to {rival}")]
    Conflict { component: String, rival: String },
    #[error("{0} has no readable pod template; use nodes.policy All, with a nodes.selector if need be")]
    NoPodTemplate(String),
    #[error(
        "{0} has no pod template until its StatefulSet exists; the Cluster's conditions say what delays that"
    )]
    TemplateAwaited(String),
    #[error(
        "no count suits {component}: {} needs at least {}, but {} allows at most {}",
        .floor.source, .floor.replicas, .ceiling.source, .ceiling.replicas
    )]
    ContradictoryLimits { component: String, floor: Limit, ceiling: Limit },
    #[error("{}", .0.message)]
    Failed(Problem),
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Unavailable> for Error {
    fn from(unavailable: Unavailable) -> Self {
        Self::Failed(unavailable.into())
    }
}

fn hint_for(kind: &str) -> &'static str {
    if kind == "Cluster" { "; name a KubeBlocks Cluster in spec.targetClusterName" } else { "" }
}

impl Error {
    /// For a request about a target's kind, where the chart can mend a refusal by RBAC.
    pub fn of_request(resource: &ApiResource, error: ApiError) -> Self {
        // An admission policy answers 403 too, in its own words.
        if error.is_forbidden() && error.to_string().contains(" in API group ") {
            Self::Forbidden { group: resource.group.clone(), resource: resource.plural.clone() }
        } else {
            error.into()
        }
    }

    /// Whether installing a CRD could end it.
    pub fn awaits_discovery(&self) -> bool {
        matches!(self, Self::NoSuchCluster(_) | Self::KindNotServed { .. } | Self::NotScalable { .. })
    }

    pub fn problem(&self) -> Problem {
        use Severity::{Failing, Queued, Stalled, Waiting};
        let (severity, reason) = match self {
            Self::NoTarget | Self::TooManyComponents(_) | Self::InvalidSpec(_) => (Stalled, "InvalidSpec"),
            Self::UnreadableTarget(..) => (Stalled, "TargetUnreadable"),
            // A missing target may come later in the same release.
            Self::TargetNotFound(_) | Self::NoSuchCluster(_) | Self::KindNotServed { .. } => {
                (Waiting, "TargetNotFound")
            }
            Self::NotScalable { .. } | Self::FixedSize(_) => (Stalled, "TargetNotScalable"),
            // No watch announces a new grant.
            Self::Forbidden { .. } => {
                return Problem { severity: Stalled, ..Problem::failure("Forbidden", self.to_string()) };
            }
            Self::NoComponents(_) => (Stalled, "NoComponents"),
            Self::ComponentNotFound { .. } => (Stalled, "ComponentNotFound"),
            Self::Sharding(_) => (Stalled, "ShardingUnsupported"),
            Self::Stopped(_) => (Queued, "TargetStopped"),
            Self::Terminating(_) => (Waiting, "TargetTerminating"),
            Self::Conflict { .. } => (Stalled, "Conflict"),
            Self::NoPodTemplate(_) => (Stalled, "NoPodTemplate"),
            Self::TemplateAwaited(_) => (Waiting, "NoPodTemplate"),
            Self::ContradictoryLimits { .. } => (Stalled, "ContradictoryLimits"),
            // A failed guard is answered as an invalid value is, so neither proves that a person is needed.
            Self::Failed(problem) => return Problem { severity: Failing, ..problem.clone() },
        };
        Problem::new(severity, reason, self.to_string())
    }
}

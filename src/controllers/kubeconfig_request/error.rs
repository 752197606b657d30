//! Everything that can keep a request from having its kubeconfig.

use k8s_openapi::jiff::Timestamp;

use crate::crd::keys::PAUSED_ANNOTATION;
use crate::hosted::client::HostedError;
use crate::runtime::child::owner::OwnerError;
use crate::runtime::{ApiError, Problem, Severity};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    InvalidSpec(String),
    #[error("the hosted cluster has no ClusterRole {0}")]
    RoleNotFound(String),
    #[error("the hosted cluster has no namespace {0}")]
    NamespaceNotFound(String),
    #[error("the kubeconfig waits until the annotation {PAUSED_ANNOTATION} is removed")]
    Paused,
    #[error("the kubeconfig expired at {0}: make a new request")]
    Expired(Timestamp),
    #[error("the hosted cluster no longer has the account {0} or its binding: make a new request")]
    Revoked(String),
    #[error(transparent)]
    Owner(#[from] OwnerError),
    #[error(transparent)]
    Hosted(#[from] HostedError),
    #[error(transparent)]
    Failed(#[from] Problem),
}

impl Error {
    pub fn problem(&self) -> Problem {
        let (severity, reason) = match self {
            Self::InvalidSpec(_) => (Severity::Stalled, "InvalidSpec"),
            Self::RoleNotFound(_) => (Severity::Waiting, "RoleNotFound"),
            Self::NamespaceNotFound(_) => (Severity::Waiting, "NamespaceNotFound"),
            Self::Paused => (Severity::Waiting, "Paused"),
            Self::Expired(_) => (Severity::Stalled, "Expired"),
            Self::Revoked(_) => (Severity::Stalled, "Revoked"),
            Self::Owner(error) => return error.problem(),
            Self::Hosted(error) => return error.problem(),
            Self::Failed(problem) => return problem.clone(),
        };
        Problem::new(severity, reason, self.to_string())
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.into())
    }
}

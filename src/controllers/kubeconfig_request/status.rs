//! A request's status.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::error::Error;
use super::observe::expiry;
use super::resources::user;
use crate::crd::Condition;
use crate::crd::kubeconfig_request::KubeconfigRequestStatus;
use crate::runtime::{Outcome, Problem, Progress, Request, sooner};

const READY: &str = "Ready";
/// No watch covers the hosted cluster, or a stranger's Secret.
const POLL: Duration = Duration::from_secs(15);
const SETTLED_POLL: Duration = Duration::from_mins(5);

pub fn outcome(request: &Request, error: Option<&Error>) -> Outcome<KubeconfigRequestStatus> {
    let (problem, end) = (error.map(Error::problem), expiry(&request.object));
    let issued = || {
        Condition::new(
            READY,
            true,
            "Issued",
            format!("Secret {} holds the kubeconfig", request.object.name()),
        )
    };
    let poll = match error {
        None => Some(SETTLED_POLL),
        Some(Error::RoleNotFound(_) | Error::NamespaceNotFound(_) | Error::Owner(_)) => Some(POLL),
        Some(_) => None,
    };
    let left = end
        .and_then(|end| Duration::try_from(end.duration_since(request.now)).ok())
        .filter(|it| !it.is_zero());
    Outcome {
        status: Some(KubeconfigRequestStatus {
            user: end.map(|_| user(&request.object)),
            expires_at: end.map(Time),
        }),
        conditions: vec![problem.as_ref().map_or_else(issued, |problem| problem.condition(READY))],
        progress: match error {
            // A kubeconfig that has run its course is as its request wished.
            None | Some(Error::Expired(_)) => Progress::Settled,
            Some(error) => error.problem().progress(),
        },
        failure: problem.and_then(Problem::retried),
        requeue_after: sooner(poll, left),
        events: Vec::new(),
    }
}

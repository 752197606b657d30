//! A request's status.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::config::Config;
use super::error::Error;
use super::observe::Issued;
use crate::crd::Condition;
use crate::crd::cluster::Deprecated;
use crate::crd::join_token_request::{JoinTokenRequestStatus, Summary};
use crate::crd::keys::CLUSTER_UID_LABEL;
use crate::runtime::{Outcome, Problem, Progress, Request};

const CREATED: &str = "JoinTokenSecretCreated";
/// How often to look at a stranger's Secret, which no watch covers.
const POLL: Duration = Duration::from_secs(15);

pub fn outcome(
    request: &Request,
    issued: Issued,
    result: &Result<Config, Error>,
) -> Outcome<JoinTokenRequestStatus> {
    let problem = result.as_ref().err().map(Error::problem);
    let condition = match result {
        Ok(config) => {
            Condition::new(CREATED, true, "Created", config.disagreement.as_deref().unwrap_or_default())
        }
        Err(error) => error.problem().condition(CREATED),
    };
    let progress = match result {
        // A token that has run its course is as its request wished.
        Ok(_) | Err(Error::Expired(_)) => Progress::Settled,
        Err(error) => error.problem().progress(),
    };
    let deleting = request
        .object
        .is_deleting()
        .then(|| Condition::new("Deleting", true, &condition.reason, &condition.message));
    let summary = Summary {
        cluster_uid: request.object.label(CLUSTER_UID_LABEL).map(str::to_owned),
        reconciliation_status: Some(
            problem.as_ref().map_or("Reconciliation successful".into(), Problem::to_string),
        ),
    };
    let until_expiry =
        issued.expires_at.and_then(|end| Duration::try_from(end.duration_since(request.now)).ok());
    Outcome {
        status: Some(JoinTokenRequestStatus {
            token_id: issued.id,
            expires_at: issued.expires_at.map(Time),
            v1beta1: summary.clone(),
            deprecated: Some(Deprecated { v1beta1: Some(summary) }),
        }),
        conditions: [condition].into_iter().chain(deleting).collect(),
        progress,
        failure: problem.and_then(Problem::retried),
        requeue_after: if matches!(result, Err(Error::Owner(_))) {
            Some(POLL)
        } else {
            until_expiry.filter(|left| !left.is_zero())
        },
        events: Vec::new(),
    }
}

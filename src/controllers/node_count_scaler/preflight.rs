//! What a scaler would do, before any controller serves it.

use super::observe::scalers::Memory;
use super::{Controller, before, status};
use crate::crd::node_count_scaler::NodeCountScaler;
use crate::k8s::Object;
use crate::runtime::{Preflight, Problem, Request, Takeover};

impl Preflight for Controller {
    async fn preflight(&self, request: &mut Request) -> Result<Takeover, Problem> {
        let (spec, before) = match request.spec::<NodeCountScaler>() {
            Ok(spec) => (spec, before(request)),
            Err(fault) => return Ok(Takeover::refused(fault)),
        };
        let (outcome, decisions) = match self.decide(request, &spec, &before, &mut Memory::default()).await {
            Ok((plan, _)) => (status::of_plan(&plan, None, &before), plan.decisions),
            Err(error) => (status::of_error(&error, &before), Vec::new()),
        };
        if let Some(failure) = outcome.failure {
            return Err(failure);
        }
        let mut takeover = Takeover::default();
        if decisions.is_empty() || decisions.iter().any(|decision| decision.reasoning.is_none()) {
            takeover.refusals.extend(outcome.conditions.first().map(|condition| condition.message.clone()));
        }
        for decision in decisions.iter().filter(|decision| decision.desired != decision.current) {
            let (name, present, wanted) = (&decision.name, decision.current, decision.desired);
            let list = if wanted < present { &mut takeover.restarts } else { &mut takeover.notes };
            list.push(format!("{name} would go from {present} to {wanted} replicas"));
        }
        Ok(takeover)
    }
}

/// The rules that span several fields, which the CRD has as CEL. Returns warnings.
pub fn check(object: &Object) -> Result<Vec<String>, String> {
    let spec = object.spec::<NodeCountScaler>().map_err(|fault| fault.to_string())?;
    let is_positive = |ratio: Option<f64>| ratio.is_some_and(|ratio| ratio > 0.0);
    let mut requirements = spec.selector().into_iter().flat_map(|selector| &selector.match_expressions);
    let faults = [
        (
            spec.target_cluster_name.is_some() == spec.target_ref.is_some(),
            "spec: set exactly one of targetClusterName and targetRef",
        ),
        (
            spec.target_ref.is_some() && !spec.target_component_names.is_empty(),
            "spec.targetComponentNames: goes with targetClusterName, not with targetRef",
        ),
        (spec.linear.is_some() && spec.ladder.is_some(), "spec: set at most one of linear and ladder"),
        (
            spec.min_replicas.zip(spec.max_replicas).is_some_and(|(least, most)| least > most),
            "spec.minReplicas: must not be above maxReplicas",
        ),
        (
            spec.linear.as_ref().is_some_and(|linear| {
                !is_positive(linear.nodes_per_replica) && !is_positive(linear.cores_per_replica)
            }),
            "spec.linear: nodesPerReplica or coresPerReplica must be above 0",
        ),
        (
            spec.ladder.as_ref().is_some_and(|ladder| {
                ladder.nodes_to_replicas.is_empty() && ladder.cores_to_replicas.is_empty()
            }),
            "spec.ladder: nodesToReplicas or coresToReplicas must have a step",
        ),
        (
            requirements.any(|term| matches!(&*term.operator, "In" | "NotIn") == term.values.is_empty()),
            "spec.nodes.selector.matchExpressions: In and NotIn need values; Exists and DoesNotExist take none",
        ),
    ];
    faults
        .into_iter()
        .find(|(is_broken, _)| *is_broken)
        .map_or(Ok(Vec::new()), |(_, fault)| Err(fault.into()))
}

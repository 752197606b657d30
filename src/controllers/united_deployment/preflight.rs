//! What taking a UnitedDeployment over from Kruise would do to its pods.

use super::Controller;
use super::config::Config;
use super::config::workload::Body;
use super::error::Error;
use super::observe::LiveWorkload;
use super::observe::assignment::Assignment;
use super::plan::history::Revisions;
use super::plan::rollout::Rollout;
use super::plan::schedulability::Clock;
use super::plan::{self, SubsetPlan, WorkloadChange, adoption, allocation, changes, sizing};
use crate::crd::united_deployment::UnitedDeployment;
use crate::runtime::{Preflight, Problem, Request, Retry, Takeover};

impl Preflight for Controller {
    async fn preflight(&self, request: &mut Request) -> Result<Takeover, Problem> {
        let (object, clone_set) = (&request.object.clone(), self.caches.settle().await);
        let status = request.status::<UnitedDeployment>();
        let (spec, mut resolved) = match self.resolve(request, &status, clone_set).await {
            Ok(resolved) => resolved,
            Err(problem) if problem.retry == Retry::OnChange => return Ok(Takeover::refused(problem)),
            Err(failure) => return Err(failure),
        };
        let wanted = match Config::new(object.name(), &spec, Some(clone_set)) {
            Ok(config) => config,
            Err(fault) => {
                return Ok(resolved
                    .discovery
                    .refusal()
                    .map_or_else(|| Takeover::refused(fault), Takeover::refused));
            }
        };
        let history = Revisions::new(&wanted, resolved.revisions, Vec::new());
        let rollout = Rollout::new(object, &history, resolved.stored, &status, request.now.as_second());
        let restored = self.way_back(request, &rollout, &spec, &mut resolved.discovery, clone_set).await?;
        if let Some(refusal) = resolved.discovery.refusal() {
            return Ok(Takeover::refused(refusal));
        }
        let restored =
            restored.as_ref().and_then(|spec| Config::new(wanted.name, spec, Some(clone_set)).ok());
        let config = restored.as_ref().unwrap_or(&wanted);
        let spec = config.spec;
        self.caches.ready_for(config.kind).await?;
        let Assignment { mut subsets, leftovers, .. } = self.caches.assign(object, config, clone_set);
        self.caches.claims.add_to(object.namespace(), config, &mut subsets).await?;
        let revisions = history.with_template_of(rollout.running());

        let mut templates = Vec::new();
        for state in &mut subsets {
            let workloads = self.api.objects(config.kind.resource(), object.namespace());
            let live = if let Some(child) = &state.child { workloads.get(&child.name).await? } else { None };
            templates
                .push(live.as_ref().map(|live| live.field("spec")["template"].take()).unwrap_or_default());
            if let Some(mut live) = live
                && state.child.as_ref().is_some_and(|child| child.hashes.inputs.is_none())
            {
                live.metadata.annotations =
                    Some(adoption::adopt(config, state.subset, &revisions, Body::of(&live)).annotations);
                state.child = LiveWorkload::of(config.kind, &live);
            }
        }
        let present = sizing::present_total(&subsets, &leftovers.retiring);
        let total =
            allocation::stated_total(spec).unwrap_or_else(|| allocation::assumed_total(spec, present));
        let clock = spec.adaptive().map(|adaptive| Clock::new(adaptive, request.now.as_second(), None));
        let ledger = &mut resolved.discovery.topology.ledger;
        let (planned, mismatch) =
            plan::plan(config, subsets, &leftovers.retiring, total, &status, clock.as_ref(), ledger);

        let mut takeover = Takeover { notes: config.ineffective_settings(), ..Takeover::default() };
        takeover.notes.extend(mismatch.map(|mismatch| mismatch.to_string()));
        for child in &leftovers.retiring {
            takeover.restarts.push(format!("{} belongs to no subset, and would be deleted", child.title()));
        }
        for child in &leftovers.contested {
            let duplicate = Error::Duplicate { subset: child.subset.to_string(), workload: child.title() };
            takeover.refusals.push(duplicate.to_string());
        }
        for (planned, pods) in planned.zip(templates) {
            judge(config, &planned, &pods, &mut takeover);
        }
        if config.kind.is_kruises() {
            takeover.notes.push(
                "its workloads need Kruise, so keep Kruise and run Trefoil under another API group".into(),
            );
        }
        Ok(takeover)
    }
}

/// `pods` is the live pod template.
fn judge(config: &Config, planned: &SubsetPlan, pods: &serde_json::Value, takeover: &mut Takeover) {
    let about = |remark: String| format!("subset {}: {remark}", planned.subset.name);
    // Adoption hides a bad patch for as long as nothing needs rendering.
    let rendered = planned.render(config);
    match (&planned.change, &rendered) {
        (WorkloadChange::Blocked(error), _) | (_, Err(error)) => {
            takeover.refusals.push(about(error.problem().message));
        }
        (WorkloadChange::Roll | WorkloadChange::Repair, Ok(rendered)) if !planned.subset.hold => {
            let changes = changes::describe(pods, &rendered.body.spec["template"]);
            takeover.restarts.push(about(format!("its pods would roll because of this change: {changes}")));
        }
        (WorkloadChange::Create, _) => takeover.notes.push(about("its workload would be created".into())),
        _ => {}
    }
    takeover.notes.extend(rendered.into_iter().flat_map(|rendered| rendered.warnings).map(about));
    if planned.child.is_some() && planned.allocated() != planned.size() {
        let list =
            if planned.allocated() < planned.size() { &mut takeover.restarts } else { &mut takeover.notes };
        list.push(about(format!("it would go from {} to {} pods", planned.size(), planned.allocated())));
    }
}

//! The UnitedDeployment controller: runs one workload per subset of nodes.

mod apply;
pub mod compare;
mod config;
mod discover;
mod error;
#[cfg(test)]
mod fixtures;
pub mod history;
mod observe;
mod plan;
mod preflight;
pub mod preview;
mod resources;
mod status;
pub mod undo;

use std::time::Duration;

use self::apply::spacing::StatusSpacing;
use self::apply::{Executor, Journal};
use self::config::Config;
use self::config::revision::Content;
use self::config::workload::WorkloadKind;
use self::discover::{Discovery, Resolved};
use self::error::Error;
use self::observe::assignment::{Assignment, SubsetState};
use self::observe::{Caches, FoundCompanions};
use self::plan::Plan;
use self::plan::companions::wanted_kinds;
use self::plan::history::Revisions;
use self::plan::ledger::Ledger;
use self::plan::rollout::{Rollout, excuse_lack_of_room};
use self::plan::schedulability::Clock;
use self::status::Reconciled;
use crate::crd::united_deployment::Spec;
use crate::crd::united_deployment::{Status, UnitedDeployment};
use crate::k8s::{Object, builtin};
use crate::runtime::{Api, Context, Outcome, Problem, Queue, Reconciler, Request};

pub struct Controller {
    api: Api,
    caches: Caches,
    spacing: StatusSpacing,
}

impl Reconciler for Controller {
    type Kind = UnitedDeployment;

    const NAME: &'static str = "united-deployment";

    fn start(context: Context, queue: Queue) -> Self {
        Self {
            api: context.api().clone(),
            caches: Caches::start(&context, &queue),
            spacing: StatusSpacing::default(),
        }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<Status> {
        let object = request.object.clone();
        if object.is_deleting() {
            return Outcome::default();
        }
        let (clone_set, previous) = (self.caches.settle().await, request.status::<UnitedDeployment>());
        let (spec, resolved) = match self.resolve(request, &previous, clone_set).await {
            Ok(resolved) => resolved,
            Err(problem) => return self.refuse(request, &problem, previous, clone_set),
        };
        match self.check(&object, &spec, clone_set).await {
            Ok(config) => (self.converge(request, &config, resolved, &previous).await)
                .unwrap_or_else(|failure| Outcome { failure: Some(failure), ..Outcome::default() }),
            Err(problem) => {
                self.refuse(request, &resolved.discovery.refusal().unwrap_or(problem), previous, clone_set)
            }
        }
    }

    fn forget(&self, namespace: &str, name: &str) {
        self.caches.sites.forget(namespace, name);
        self.caches.outlines.forget(namespace, name);
        self.spacing.forget(namespace, name);
    }
}

impl Controller {
    /// Reports a spec that cannot be followed, and leaves the workloads alone.
    fn refuse(
        &self,
        request: &Request,
        problem: &Problem,
        previous: Status,
        clone_set: WorkloadKind,
    ) -> Outcome<Status> {
        let mut children = self.caches.children(&request.object, "", clone_set);
        children.retain(|child| child.owner.is(&request.object));
        status::unobserved(problem, &children, previous, &request.conditions)
    }

    async fn check<'a>(
        &self,
        owner: &'a Object,
        spec: &'a Spec,
        clone_set: WorkloadKind,
    ) -> Result<Config<'a>, Problem> {
        let config = Config::new(owner.name(), spec, Some(clone_set));
        let config = config.map_err(|fault| Error::InvalidSpec(fault).problem())?;
        self.caches.ready_for(config.kind).await.map(|()| config)
    }

    /// `wanted` is the spec. During an abort, the subsets are planned from the stable revision in its place.
    async fn converge(
        &self,
        request: &mut Request,
        wanted: &Config<'_>,
        Resolved { mut discovery, stored, revisions, clone_set }: Resolved,
        previous: &Status,
    ) -> Result<Outcome<Status>, Problem> {
        let (object, now) = (request.object.clone(), request.now.as_second());
        let mut assignment = self.caches.assign(&object, wanted, clone_set);
        let reported = previous.current_revision.as_deref().filter(|name| !name.is_empty());
        let in_use = assignment.revisions().chain(reported).map(Box::from).collect();
        let mut history = Revisions::new(wanted, revisions, in_use);
        let mut rollout = Rollout::new(&object, &history, stored, previous, now);
        history.in_use.extend(rollout.needed_revisions().map(Box::from));
        history.earlier_stable = rollout.earlier().to_vec();

        let restored = self.way_back(request, &rollout, wanted.spec, &mut discovery, clone_set).await?;
        if let Some(refusal) = discovery.refusal() {
            return Ok(self.refuse(request, &refusal, previous.clone(), clone_set));
        }
        let Discovery { topology, blindness } = discovery;
        *rollout.ledger_mut() = topology.ledger;
        let restored =
            restored.as_ref().and_then(|spec| Config::new(wanted.name, spec, Some(clone_set)).ok());
        match &restored {
            Some(config) => {
                self.caches.ready_for(config.kind).await?;
                assignment = self.caches.assign(&object, config, clone_set);
            }
            None if rollout.is_aborted() => rollout.note_missing_stable(),
            None => {}
        }
        let config = restored.as_ref().unwrap_or(wanted);
        if rollout.down_at_removal().is_some() {
            assignment.resume_retirement(config);
        }
        self.caches.claims.add_to(object.namespace(), config, &mut assignment.subsets).await?;
        let companions =
            self.find_companions(&object, config, &mut assignment.subsets, rollout.ledger_mut()).await;
        rollout.mark_subsets(config, &mut assignment.subsets);
        rollout.mark_aborted_workloads(config, &history, &mut assignment.subsets);
        let updating_since = status::updating_since(&request.conditions);
        let clock = config.spec.adaptive().map(|adaptive| Clock::new(adaptive, now, updating_since));

        let mut executor =
            Executor { api: &self.api, caches: &self.caches, request, config, journal: Journal::default() };
        executor.journal.events.extend(topology.warning);
        if executor.drop_total(&assignment.subsets, rollout.ledger()).await? {
            return Ok(executor.journal.add_to(Outcome::default()));
        }
        // Until a workload is adopted, its record does not say whether it is up to date.
        executor.adopt(&mut assignment.subsets, &history, rollout.running()).await?;
        executor.explain_missing_pods(&mut assignment.subsets).await;
        executor.find_lost_nodes(&mut assignment.subsets).await;
        let must_compare = rollout.must_compare_demands(&assignment.subsets);
        if let Some(stable) = self.stable_spec(must_compare, &object, wanted, &rollout).await?
            && let Ok(stable) = Config::new(wanted.name, &stable, Some(clone_set))
        {
            excuse_lack_of_room(config, &stable, &mut assignment.subsets);
        }
        let total = executor.total(&assignment).await?;
        let Assignment { mut subsets, mut leftovers, .. } = assignment;
        let is_retiring = !leftovers.retiring.is_empty();
        self.caches.outlines.hand_out(&object, &mut subsets);
        let ledger = rollout.ledger_mut();
        plan::note_outages(config, &subsets, previous, ledger, now);
        let (subsets, mismatch) =
            plan::plan(config, subsets, &leftovers.retiring, total, previous, clock.as_ref(), ledger);
        let subsets = executor.assess(subsets).await;
        let mut plan = Plan { subsets, total, mismatch, rollout, is_retiring };
        plan.advance(config);
        let stable =
            self.stable_spec(plan.creates_from_stable(config), &object, wanted, &plan.rollout).await?;
        let stable = stable.as_ref().and_then(|spec| Config::new(wanted.name, spec, Some(clone_set)).ok());
        let stable = stable.as_ref().filter(|stable| stable.kind == config.kind);
        executor.run(&mut plan, &mut leftovers, &history, stable, previous).await?;
        let waiting = plan.subsets.iter().filter(|planned| planned.must_roll());
        self.caches.outlines.keep(&object, waiting.map(|planned| &**planned));
        let faults = topology.fault.into_iter().chain(wanted.sequence_fault()).map(|fault| fault.problem());
        let mut faults: Vec<_> = blindness.into_iter().chain(faults).collect();
        if !plan.rollout.has_unstored_ledger() || executor.request.is_paused() {
            faults.extend(executor.keep_companions(&plan.subsets, &leftovers.retiring, &companions).await);
        }

        let Executor { mut journal, request, .. } = executor;
        if let Some(moment) = topology.next_change {
            journal.requeue_within(Duration::from_secs((moment - now).unsigned_abs()));
        }
        let reconciled = Reconciled {
            config: wanted,
            running: config.spec,
            plan: &plan,
            leftovers: &leftovers,
            faults,
            companions: &companions,
            // This search scans the whole namespace.
            overlapping: if is_edited(request) { self.caches.overlapping(&object, wanted) } else { None },
            is_paused: request.is_paused(),
            previous,
            previous_conditions: &request.conditions,
        };
        let mut outcome = journal.add_to(reconciled.outcome());
        self.spacing.hold_back(&mut outcome, request, previous);
        Ok(outcome)
    }

    /// Watches only the kinds that the object asks for or may still have, and keeps the ledger's list of those.
    async fn find_companions(
        &self,
        owner: &Object,
        config: &Config<'_>,
        subsets: &mut [SubsetState<'_>],
        ledger: &mut Ledger,
    ) -> FoundCompanions {
        let wanted = wanted_kinds(config);
        let found = self.caches.companions.find(owner, &(&wanted | &ledger.companions), subsets).await;
        found.mark_scaled(subsets);
        ledger.companions = wanted.into_iter().chain(found.kinds()).collect();
        found
    }

    /// The spec with the pods of the stable revision, if that `is_needed` and still there.
    async fn stable_spec(
        &self,
        is_needed: bool,
        owner: &Object,
        wanted: &Config<'_>,
        rollout: &Rollout,
    ) -> Result<Option<Spec>, Problem> {
        let stable = if is_needed { self.stable_content(owner, rollout).await? } else { None };
        Ok(stable.and_then(|stable| stable.restore(wanted.spec)))
    }

    async fn stable_content(&self, owner: &Object, rollout: &Rollout) -> Result<Option<Content>, Problem> {
        let known = self.caches.revisions.get(owner.namespace(), rollout.stable());
        if known.is_none_or(|known| !known.owner.is(owner) && !known.owner.is_nobody()) {
            return Ok(None);
        }
        let revision =
            self.api.objects(&builtin::CONTROLLER_REVISION, owner.namespace()).get(rollout.stable()).await?;
        Ok(revision.and_then(|revision| Content::of(&revision)))
    }
}

/// Whether status has yet to describe the present spec.
fn is_edited(request: &Request) -> bool {
    request.conditions.first().is_none_or(|condition| {
        condition.observed_generation.is_some_and(|observed| observed != request.object.generation())
    })
}

//! The NodeCountScaler controller: keeps a target's replicas in step with the number of nodes.

mod apply;
mod config;
mod error;
#[cfg(test)]
mod fixtures;
mod observe;
mod plan;
pub mod preflight;
mod status;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use self::error::Error;
use self::observe::scalers::{Memory, Scalers};
use self::observe::{Handle, Observer, Target};
use self::plan::record::{Evidence, Record};
use self::plan::{Inputs, Plan};
use self::status::Before;
use crate::crd::node_count_scaler::{NodeCountScaler, Spec, Status};
use crate::k8s::node::Node;
use crate::runtime::{Cache, Change, Context, Outcome, Queue, Reconciler, Request, sooner};

pub struct Controller {
    context: Context,
    scalers: Scalers,
    observer: Observer,
    /// Started by the first scaler: without one, nodes cost nothing.
    nodes: OnceLock<Cache<Node>>,
}

impl Reconciler for Controller {
    type Kind = NodeCountScaler;

    const NAME: &'static str = "node-count-scaler";

    fn start(context: Context, queue: Queue) -> Self {
        let scalers = Scalers::new(queue);
        Self { observer: Observer::new(&context, &scalers), context, scalers, nodes: OnceLock::new() }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<Status> {
        let before = before(request);
        let spec = match request.spec::<NodeCountScaler>() {
            Ok(spec) if !request.object.is_deleting() => spec,
            deleting_or_broken => {
                self.forget(request.object.namespace(), request.object.name());
                let Err(error) = deleting_or_broken else { return Outcome::default() };
                return status::of_error(&error.into(), &before);
            }
        };
        let mut memory = match self.scalers.begin(request, &spec) {
            Ok(memory) => memory,
            Err(wait) => return postpone(wait),
        };
        let outcome = self.converge(request, &spec, &before, &mut memory).await;
        let mut outcome = outcome.unwrap_or_else(|error| status::of_error(&error, &before));
        if let Some(reported) = memory.reported {
            status::pace(&mut outcome, &before, reported.elapsed());
        }
        if outcome.status.as_ref().is_some_and(|status| *status != before.status) {
            memory.reported = Some(Instant::now());
        }
        self.scalers.end(request, memory);
        outcome
    }

    fn forget(&self, namespace: &str, name: &str) {
        self.scalers.forget(namespace, name);
    }
}

impl Controller {
    async fn converge(
        &self,
        request: &mut Request,
        spec: &Spec,
        before: &Before,
        memory: &mut Memory,
    ) -> Result<Outcome<Status>, Error> {
        let (mut plan, handle) = self.decide(request, spec, before, memory).await?;
        if let Some(wait) = self.scalers.wait_before_scale_in(request)
            && plan.removes_replicas()
        {
            return Ok(postpone(wait));
        }
        apply::store_record(&self.observer, request, &mut plan).await?;
        let refusal = apply::scale(&self.observer, request, &mut memory.backoffs, &handle, &plan).await.err();
        let mut outcome = status::of_plan(&plan, refusal.as_ref(), before);
        if plan.has_full_nodes() {
            outcome.requeue_after = sooner(outcome.requeue_after, Some(memory.loads.lifetime()));
        }
        Ok(outcome)
    }

    /// Observes and plans, and writes nothing.
    async fn decide(
        &self,
        request: &Request,
        spec: &Spec,
        before: &Before,
        memory: &mut Memory,
    ) -> Result<(Plan, Handle), Error> {
        let (nodes, stored) = (self.nodes(), Record::of(&request.object));
        let bound = stored.as_ref().map(|record| &record.target);
        let Target { identity, components, handle, .. } =
            self.observer.observe(&request.object, spec, bound, &mut memory.subscriptions).await?;
        nodes.ready().await?;
        let evidence = Evidence {
            scaler: &request.object,
            status: &before.status,
            held_a_large_drop: before.held_a_large_drop(),
            had_rejected_nodes: before.had_rejected_nodes(),
        };
        let names: Vec<_> = components.iter().flatten().map(|component| &*component.name).collect();
        let record = Record::recall(&evidence, &identity, &names, request.now);
        memory.loads.forget_outdated(&components.iter().flatten().collect::<Vec<_>>());
        let decide = |memory: &Memory| {
            nodes.scan("", |nodes| {
                let nodes: Vec<_> = nodes.map(|(_, node)| node).collect();
                let inputs = Inputs {
                    spec,
                    paused: request.is_paused(),
                    nodes: &nodes,
                    loads: &memory.loads.by_node,
                    record: &record,
                    backoffs: &memory.backoffs,
                    now: request.now,
                };
                plan::plan(&inputs, components.clone())
            })
        };
        // The first plan says which nodes' loads matter, and stands if all of those were known.
        let mut plan = decide(memory);
        if memory.loads.complete(&self.context, plan.nodes_to_read()).await? {
            nodes.ready().await?;
            plan = decide(memory);
        }
        Ok((plan, handle))
    }

    fn nodes(&self) -> &Cache<Node> {
        self.nodes.get_or_init(|| {
            let scalers = self.scalers.clone();
            self.context.nodes(move |change| match *change {
                Change::Object { name, old, new, .. } => scalers.enqueue_by_node(name, [old, new]),
                Change::Availability => scalers.queue().enqueue_all(),
            })
        })
    }
}

fn before(request: &Request) -> Before {
    Before {
        status: request.status::<NodeCountScaler>(),
        conditions: request.conditions.clone(),
        now: request.now,
    }
}

fn postpone(wait: Duration) -> Outcome<Status> {
    Outcome { requeue_after: Some(wait), ..Outcome::default() }
}

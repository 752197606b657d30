//! The UnitedDeployment controller: runs one workload per subset of nodes.

mod apply;
mod config;
mod error;
#[cfg(test)]
mod fixtures;
mod observe;
mod plan;
pub mod preview;
mod resources;
mod status;

use self::apply::{Executor, Journal};
use self::config::{Config, names};
use self::error::Error;
use self::observe::Caches;
use self::observe::assignment::Assignment;
use self::plan::Plan;
use self::plan::history::Revisions;
use self::plan::schedulability::Clock;
pub use self::preview::preview;
use self::status::Reconciled;
use crate::crd::united_deployment::{Status, UnitedDeployment};
use crate::runtime::{Api, Context, Outcome, Problem, Queue, Reconciler, Request, TimeSlice};

pub struct Controller {
    api: Api,
    caches: Caches,
}

impl Reconciler for Controller {
    type Kind = UnitedDeployment;

    const NAME: &'static str = "united-deployment";

    fn start(context: Context, queue: Queue) -> Self {
        Self { api: context.api().clone(), caches: Caches::start(&context, &queue) }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<Status> {
        let object = request.object.clone();
        if object.is_deleting() {
            return Outcome::default();
        }
        let (clone_set, spec) = (self.caches.settle().await, request.spec::<UnitedDeployment>());
        let config = async {
            let config = spec
                .as_ref()
                .map_err(ToString::to_string)
                .and_then(|spec| Config::new(object.name(), spec, Some(clone_set)));
            let config = config.map_err(|fault| Error::InvalidSpec(fault).problem())?;
            self.caches.ready_for(config.kind).await.map(|()| config)
        };
        match config.await {
            Ok(config) => {
                let outcome =
                    self.converge(request, &config, self.caches.assign(&object, &config, clone_set)).await;
                outcome.unwrap_or_else(|failure| Outcome { failure: Some(failure), ..Outcome::default() })
            }
            Err(problem) => {
                let mut children = self.caches.children(&object, "", clone_set);
                children.retain(|child| child.owner.is(&object));
                status::unobserved(
                    &problem,
                    &children,
                    request.status::<UnitedDeployment>(),
                    &request.conditions,
                )
            }
        }
    }
}

impl Controller {
    async fn converge(
        &self,
        request: &mut Request,
        config: &Config<'_>,
        mut assignment: Assignment<'_>,
    ) -> Result<Outcome<Status>, Problem> {
        self.caches.claims.block_doomed(request.object.namespace(), &mut assignment.subsets).await?;
        let previous = request.status::<UnitedDeployment>();
        let children = assignment
            .subsets
            .iter()
            .filter_map(|state| state.child.as_ref())
            .chain(&assignment.leftovers.retiring);
        let revisions: Vec<_> = children.map(|child| child.revision.clone()).collect();
        let in_use: Vec<_> =
            revisions.iter().map(AsRef::as_ref).chain(previous.current_revision.as_deref()).collect();
        let history = Revisions::new(
            config,
            self.caches.revisions_of(&request.object, &names::stem(config.name)),
            &in_use,
        );
        let clock = config
            .spec
            .adaptive()
            .map(|it| Clock::new(it, request.now.as_second(), status::updating_since(&request.conditions)));

        let mut executor =
            Executor { api: &self.api, caches: &self.caches, request, config, journal: Journal::default() };
        // Until a workload is adopted, its record does not say whether it is up to date.
        executor.adopt(&mut assignment.subsets, &history).await?;
        let total = executor.total(&assignment).await?;
        let Assignment { subsets, mut leftovers } = assignment;
        let (subsets, mismatch) = plan::plan(config, subsets, total, &previous, clock.as_ref());
        let (mut plan, mut slice) = (Plan { subsets: Vec::new(), total, mismatch }, TimeSlice::start());
        for planned in subsets {
            plan.subsets.push(planned);
            slice.yield_if_spent().await;
        }
        executor.run(&mut plan, &mut leftovers, &history, &in_use, &previous).await?;

        let Executor { journal, request, .. } = executor;
        let reconciled = Reconciled {
            config,
            plan: &plan,
            leftovers: &leftovers,
            revision: &history.target,
            is_paused: request.is_paused(),
            previous: &previous,
            previous_conditions: &request.conditions,
        };
        Ok(journal.add_to(reconciled.outcome()))
    }
}

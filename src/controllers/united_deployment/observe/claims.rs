//! Finds the claims of the subsets' StatefulSets.

use std::sync::OnceLock;

use super::assignment::SubsetState;
use super::claim::ClaimSummary;
use crate::controllers::united_deployment::config::{Config, names};
use crate::controllers::united_deployment::error::Error;
use crate::crd::keys::SUBSET_LABEL;
use crate::k8s::stateful_set::{is_claim_of, rescue_advice};
use crate::k8s::{Object, builtin};
use crate::runtime::{Cache, Change, Context, Queue, Unavailable};

pub struct Claims {
    context: Context,
    queue: Queue,
    /// Started by the first workload that has claims.
    cache: OnceLock<Cache<ClaimSummary>>,
}

impl Claims {
    pub fn new(context: &Context, queue: &Queue) -> Self {
        Self { context: context.clone(), queue: queue.clone(), cache: OnceLock::new() }
    }

    /// Also stops all writes for a subset in which a pod would lose its data if it were replaced.
    pub async fn add_to(
        &self,
        namespace: &str,
        config: &Config<'_>,
        subsets: &mut [SubsetState<'_>],
    ) -> Result<(), Unavailable> {
        for state in subsets {
            let stems = claim_stems(config, state);
            if stems.is_empty() {
                continue;
            }
            let cache = self.cache.get_or_init(|| self.start());
            cache.ready().await?;
            for stem in stems {
                state.claims.append(cache.cohorts(namespace, &format!("{stem}/")));
            }
            let advice = state.claims.those(|claim| claim.terminating_volume.is_some()).find_map(|claim| {
                let volume = claim.terminating_volume.as_ref()?;
                let pod =
                    state.pods.iter().find(|pod| pod.has_node && is_claim_of(&claim.name, &pod.name))?;
                Some(rescue_advice(&claim.name, &pod.name, volume))
            });
            state.blocker = advice.map(Error::ClaimTerminating).or(state.blocker.take());
        }
        Ok(())
    }

    pub fn record(&self, claim: &Object) {
        self.cache.get().inspect(|cache| cache.record(claim));
    }

    fn start(&self) -> Cache<ClaimSummary> {
        let queue = self.queue.clone();
        self.context.cache(
            self.context.watch(&builtin::CLAIM).labels(SUBSET_LABEL),
            move |change: Change<'_, ClaimSummary>| {
                let Change::Object { namespace, name, old, new } = change else { return queue.enqueue_all() };
                // An adopted workload may have any name, and a terminating claim must not be missed.
                let is_terminating =
                    old.into_iter().chain(new).any(|claim| claim.terminating_volume.is_some());
                let may_own = |owner: &str| {
                    is_terminating
                        || name
                            .match_indices('-')
                            .any(|(at, _)| names::may_derive_from(&name[at + 1..], owner))
                };
                let owners = queue
                    .objects()
                    .into_iter()
                    .filter(|owner| owner.namespace() == namespace && may_own(owner.name()));
                owners.for_each(|owner| queue.enqueue(namespace, owner.name()));
            },
        )
    }
}

/// What the names of a subset's claims start with. One that has no workload may have the claims of an earlier one.
fn claim_stems(config: &Config, state: &SubsetState) -> Vec<String> {
    if let Some(child) = &state.child {
        return child.layout.claims.iter().map(|template| format!("{template}-{}", child.name)).collect();
    }
    let name = names::usual(config.kind, config.name, &state.subset.name);
    config.claim_sizes(state.subset).map(|(template, _)| format!("{template}-{name}")).collect()
}

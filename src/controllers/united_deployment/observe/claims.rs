//! Finds the claims that are being deleted under a subset's pods.

use std::sync::OnceLock;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;

use super::assignment::SubsetState;
use crate::controllers::united_deployment::error::Error;
use crate::crd::keys::SUBSET_LABEL;
use crate::k8s::stateful_set::{is_claim_of, rescue_advice};
use crate::k8s::{Object, builtin};
use crate::runtime::{Cache, Change, Context, Projection, Queue, Unavailable};

pub struct Claims {
    context: Context,
    queue: Queue,
    /// Started by the first workload that has claims.
    terminating: OnceLock<Cache<Terminating>>,
}

/// No other claim is kept.
#[derive(PartialEq)]
struct Terminating {
    volume: String,
}

impl Projection for Terminating {
    fn project(claim: &Object) -> Option<Self> {
        let spec = claim.is_deleting().then(|| claim.parse::<PersistentVolumeClaimSpec>("spec"))?;
        Some(Self { volume: spec.ok()?.volume_name? })
    }
}

impl Claims {
    pub fn new(context: &Context, queue: &Queue) -> Self {
        Self { context: context.clone(), queue: queue.clone(), terminating: OnceLock::new() }
    }

    /// Stops all writes for a subset in which a pod would lose its data if it were replaced.
    pub async fn block_doomed(
        &self,
        namespace: &str,
        subsets: &mut [SubsetState<'_>],
    ) -> Result<(), Unavailable> {
        for state in
            subsets.iter_mut().filter(|state| state.child.as_ref().is_some_and(|it| it.layout.has_claims))
        {
            let cache = self.terminating.get_or_init(|| self.start());
            match cache.ready().await {
                // A role that was written for the first release does not cover claims.
                Err(Unavailable::Forbidden(_)) => return Ok(()),
                ready => ready?,
            }
            let advice = cache.scan(namespace, |mut claims| {
                let advise = |(claim, Terminating { volume }): (&str, &Terminating)| {
                    let pod = state.pods.iter().find(|pod| pod.has_node && is_claim_of(claim, &pod.name))?;
                    Some(rescue_advice(claim, &pod.name, volume))
                };
                (&mut claims).find_map(advise)
            });
            state.blocker = advice.map(Error::ClaimTerminating).or(state.blocker.take());
        }
        Ok(())
    }

    fn start(&self) -> Cache<Terminating> {
        let queue = self.queue.clone();
        self.context.cache(self.context.watch(&builtin::CLAIM).labels(SUBSET_LABEL), move |change| {
            let Change::Object { namespace, .. } = change else { return queue.enqueue_all() };
            let neighbours = queue.objects().into_iter().filter(|object| object.namespace() == namespace);
            neighbours.for_each(|object| queue.enqueue(namespace, object.name()));
        })
    }
}

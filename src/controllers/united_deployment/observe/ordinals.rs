//! The pods of a StatefulSet by their positions from 0. A smaller size removes the highest.

use super::pod::{PodSummary, Pods};
use crate::k8s::stateful_set::split_ordinal;

/// Each `has_trait` reads only what the pods of a cohort share.
pub struct Ordinals<'a> {
    pods: &'a Pods,
    first: i32,
    /// All ordinals in order, if they are ranked and some are skipped.
    sparse: Option<Vec<i32>>,
}

impl<'a> Ordinals<'a> {
    pub fn from_first(pods: &'a Pods, first: i32) -> Self {
        Self { pods, first, sparse: None }
    }

    /// For an Advanced StatefulSet, which may skip ordinals.
    pub fn by_rank(pods: &'a Pods) -> Self {
        let by_ordinal = Self::from_first(pods, 0);
        let first = pods.samples().filter_map(ordinal).min().unwrap_or(0);
        let is_dense =
            by_ordinal.highest(|_| true, i32::MAX).is_none_or(|(last, _)| last - first == pods.count() - 1);
        let sparse =
            (!is_dense).then(|| by_ordinal.all(|_| true).into_iter().map(|(ordinal, _)| ordinal).collect());
        Self { pods, first, sparse }
    }

    /// From the lowest up.
    pub fn all(&self, has_trait: impl Fn(&PodSummary) -> bool + Clone) -> Vec<(i32, &'a PodSummary)> {
        let mut pods: Vec<_> = self.pods.those(has_trait).filter_map(|pod| self.placed(pod)).collect();
        pods.sort_by_key(|(position, _)| *position);
        pods
    }

    /// The last of those that a StatefulSet of this size keeps.
    pub fn highest(
        &self,
        has_trait: impl Fn(&PodSummary) -> bool + Clone,
        size: i32,
    ) -> Option<(i32, &'a PodSummary)> {
        let cohorts = self.pods.each(has_trait);
        let last = cohorts
            .filter_map(|cohort| cohort.rev().filter_map(|pod| self.placed(pod)).find(|(at, _)| *at < size));
        last.max_by_key(|(position, _)| *position)
    }

    /// How many of them a StatefulSet of this size keeps.
    pub fn count(&self, has_trait: impl Fn(&PodSummary) -> bool + Clone, size: i32) -> i32 {
        let kept = self.pods.each(has_trait).map(|cohort| {
            cohort.len()
                - cohort.rev().take_while(|pod| self.placed(pod).is_none_or(|(at, _)| at >= size)).count()
        });
        i32::try_from(kept.sum::<usize>()).unwrap_or(i32::MAX)
    }

    fn placed(&self, pod: &'a PodSummary) -> Option<(i32, &'a PodSummary)> {
        let own = ordinal(pod)?;
        let position = match &self.sparse {
            Some(all) => all.binary_search(&own).ok()?.try_into().ok()?,
            None => own.saturating_sub(self.first),
        };
        Some((position, pod))
    }
}

fn ordinal(pod: &PodSummary) -> Option<i32> {
    Some(split_ordinal(&pod.name)?.1)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn the_cohorts_give_the_answers_that_a_look_at_every_pod_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let gaps = [0, 3, 9][round % 3];
            let ordinals: Vec<i32> =
                (random.i32(0..12)..random.i32(0..120)).filter(|_| random.u32(..10) >= gaps).collect();
            let ready: Vec<_> = ordinals.iter().map(|_| random.bool()).collect();
            let pod = |(ordinal, is_ready): (&i32, &bool)| {
                let (name, revision) = (format!("web-{ordinal}").into(), (ordinal % 3).to_string().into());
                Arc::new(PodSummary {
                    name,
                    revision,
                    ready_since: is_ready.then_some(0),
                    ..PodSummary::default()
                })
            };
            let (pods, size) = (ordinals.iter().zip(&ready).map(pod).collect(), random.i32(0..130));
            for (is_ranked, found) in
                [(true, Ordinals::by_rank(&pods)), (false, Ordinals::from_first(&pods, 0))]
            {
                let positions = (0..).zip(&ordinals).map(|(rank, own)| if is_ranked { rank } else { *own });
                let mut expected: Vec<_> =
                    positions.zip(&ready).filter(|(_, it)| **it).map(|(at, _)| at).collect();
                assert_eq!(
                    found.all(PodSummary::is_ready).iter().map(|(at, _)| *at).collect::<Vec<_>>(),
                    expected
                );
                expected.retain(|at| *at < size);
                assert_eq!(
                    found.highest(PodSummary::is_ready, size).map(|(at, _)| at),
                    expected.last().copied()
                );
                assert_eq!(usize::try_from(found.count(PodSummary::is_ready, size)), Ok(expected.len()));
            }
        }
    }
}

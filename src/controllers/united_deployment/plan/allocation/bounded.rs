//! Allocation in two rounds over the subsets in list order: first the minimums, then up to the maximums.

use super::{Allocation, Bounds, Mismatch, Occupancy, resolve, sum, take, weighted};
use crate::crd::united_deployment::Spec;

pub fn allocate(spec: &Spec, total: i32, occupancy: &[Occupancy]) -> Allocation {
    let mut crossed = None;
    let bounds: Vec<_> = (spec.subsets().iter())
        .map(|subset| {
            if subset.drain {
                return Bounds { min: 0, max: 0 };
            }
            let min = subset.min_replicas.map_or(0, |share| resolve(share, total));
            let max = subset.max_replicas.map_or(i32::MAX, |share| resolve(share, total));
            if min > max {
                crossed.get_or_insert(Mismatch::CrossedBounds { subset: subset.name.clone(), min, max });
            }
            Bounds { min: min.min(max), max }
        })
        .collect();

    let weights: Vec<_> = spec.subsets().iter().map(|subset| subset.weight.unwrap_or(1)).collect();
    let divide = |bounds: &[Bounds]| {
        if spec.has_weights() { weighted::divide(&weights, bounds, total) } else { fill(bounds, total) }
    };
    let (mut replicas, unplaced) = if spec.reserves_pods() && spec.has_weights() {
        let shares: Vec<_> =
            bounds.iter().zip(divide(&bounds).0).map(|(bounds, min)| Bounds { min, ..*bounds }).collect();
        with_stand_ins(&shares, total, occupancy)
    } else if spec.reserves_pods() {
        with_stand_ins(&bounds, total, occupancy)
    } else if spec.adaptive().is_some() {
        let mut moved: Vec<_> =
            bounds.iter().zip(occupancy).map(|(bounds, seen)| adapt(*bounds, seen)).collect();
        // A lower total is divided by weight too, and not taken from the last subsets alone.
        if spec.has_weights() && sum(moved.iter().map(|it| it.min)) > i64::from(total) {
            moved
                .iter_mut()
                .zip(&bounds)
                .for_each(|(it, stated)| *it = Bounds { min: stated.min, max: it.min });
        }
        divide(&moved)
    } else {
        divide(&bounds)
    };
    // Pods that fit nowhere are still asked for: a cluster autoscaler adds nodes only for pending pods.
    let mut missing = i32::try_from(i64::from(total) - sum(replicas.iter().copied())).unwrap_or(0);
    for (count, bounds) in replicas.iter_mut().zip(&bounds) {
        *count += take(&mut missing, bounds.max - *count);
    }
    let is_drained = |position: usize| spec.subsets()[position].drain;
    if missing > 0 && (0..bounds.len()).any(is_drained) {
        weighted::spread(&mut replicas, |position| !is_drained(position), missing);
        return Allocation { replicas, mismatch: Some(Mismatch::AboveMaximum { pods: missing }) };
    }
    let shortfall = (missing > 0).then(|| Mismatch::Shortfall { placed: total - missing, total });
    let no_room = (unplaced > 0).then_some(Mismatch::NoRoom { pods: unplaced });
    Allocation { replicas, mismatch: crossed.or(shortfall).or(no_room) }
}

/// The counts, and how many pods are left over.
fn fill(bounds: &[Bounds], total: i32) -> (Vec<i32>, i32) {
    let mut budget = total;
    let mut replicas: Vec<_> = bounds.iter().map(|bounds| take(&mut budget, bounds.min)).collect();
    for (count, bounds) in replicas.iter_mut().zip(bounds) {
        *count += take(&mut budget, bounds.max - bounds.min);
    }
    (replicas, budget)
}

/// Pods that have a place keep it, and a full subset gets no more.
fn adapt(bounds: Bounds, occupancy: &Occupancy) -> Bounds {
    let min = bounds.min.max(occupancy.ready);
    if occupancy.unschedulable && bounds.max > 0 {
        Bounds { min, max: min }
    } else {
        Bounds { min: min.min(bounds.max), ..bounds }
    }
}

/// Like [`fill`], but only pods that are expected to run are charged, so the counts may exceed the total.
fn with_stand_ins(bounds: &[Bounds], total: i32, occupancy: &[Occupancy]) -> (Vec<i32>, i32) {
    let mut replicas = vec![0_i32; bounds.len()];
    let mut budget = total;
    for first_round in [true, false] {
        for ((count, bounds), seen) in replicas.iter_mut().zip(bounds).zip(occupancy) {
            if budget == 0 {
                break;
            }
            let goal = match (first_round, seen.reserved > 0) {
                (true, _) => bounds.min,
                (false, true) if bounds.max > 0 => seen.size,
                (false, _) => bounds.max,
            };
            let proven = !seen.unschedulable && seen.reserved == 0;
            let capacity = if proven { i32::MAX } else { (seen.size - seen.reserved).max(0) };
            let grown = goal.min(count.saturating_add(budget));
            budget -= (grown.min(capacity) - capacity.min(*count)).max(0);
            *count = grown;
        }
    }
    (replicas, budget)
}

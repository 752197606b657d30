//! Which workload belongs to which subset, and what becomes of the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::LiveWorkload;
use super::claim::ClaimSummary;
use super::ordinals::Ordinals;
use super::pod::Pods;
use crate::controllers::united_deployment::config::workload::WorkloadKind;
use crate::controllers::united_deployment::config::{Config, names};
use crate::controllers::united_deployment::error::Error;
use crate::crd::united_deployment::Subset;
use crate::k8s::Object;
use crate::k8s::stateful_set::split_ordinal;
use crate::runtime::Cohorts;

#[derive(Default)]
pub struct Assignment<'a> {
    /// In list order.
    pub subsets: Vec<SubsetState<'a>>,
    pub leftovers: Leftovers,
    /// Workloads that an earlier object of this name ran, and that no subset has.
    left_behind: Vec<LiveWorkload>,
}

/// What one subset has.
#[expect(clippy::struct_excessive_bools, reason = "they are independent findings")]
pub struct SubsetState<'a> {
    pub subset: &'a Subset,
    pub child: Option<LiveWorkload>,
    /// The workload of another kind that it still has.
    pub predecessor: Option<LiveWorkload>,
    pub pods: Pods,
    /// The bound claims of a StatefulSet, those of former pods included.
    pub claims: Cohorts<ClaimSummary>,
    /// The size of a workload that is not this owner's yet: an orphan, or one that is in the way.
    pub inherited_size: Option<i32>,
    /// Why nothing may be written for this subset.
    pub blocker: Option<Error>,
    /// Whether it has yet to prove a revision, and so needs its pods.
    pub is_on_trial: bool,
    /// Whether its trial has failed for so long that its nodes are read, in case they are the cause.
    pub needs_node_check: bool,
    /// Whether it lacks room although the revision asks for no more than the stable one.
    pub is_crowded_out: bool,
    /// Whether its workload must wait for its turn to be created, since the stable revision cannot stand in.
    pub awaits_turn: bool,
    /// Whether its workload could make a new pod from an aborted template, and so must not grow.
    pub is_on_aborted_template: bool,
    /// Whether it has, or is due to get, another template in place of that.
    pub is_leaving_aborted_template: bool,
    /// Whether a scaler that Trefoil made for it exists, or may.
    pub has_scaler: bool,
    /// From the last time that its workload was rendered.
    pub outline: Option<Arc<Outline>>,
}

/// As much of a rendered workload as it takes to plan.
pub struct Outline {
    /// What it was rendered from, with `adopted`.
    pub inputs: String,
    pub adopted: Option<Box<str>>,
    pub pod_revision: String,
    pub warnings: Vec<String>,
}

/// The workloads that no subset has.
#[derive(Default)]
pub struct Leftovers {
    /// These go once the subsets are ready: of a removed subset or another kind, and duplicates.
    pub retiring: Vec<LiveWorkload>,
    /// Duplicates with claims. Only a person can tell which of the two has the data.
    pub contested: Vec<LiveWorkload>,
}

impl Assignment<'_> {
    /// Resumes the retirement of workloads that an orphan delete has interrupted.
    pub fn resume_retirement(&mut self, config: &Config) {
        self.leftovers.retiring.append(&mut self.left_behind);
        self.find_predecessors(config);
    }

    fn find_predecessors(&mut self, config: &Config) {
        for child in self.leftovers.retiring.iter().filter(|child| child.kind != config.kind) {
            if let Some(state) = self.subsets.iter_mut().find(|state| state.subset.name == *child.subset) {
                state.predecessor = Some(child.clone());
            }
        }
    }

    /// The revisions that the workloads were rendered from.
    pub fn revisions(&self) -> impl Iterator<Item = &str> {
        let children = self.subsets.iter().filter_map(|state| state.child.as_ref());
        children.chain(&self.leftovers.retiring).map(|child| &*child.revision)
    }
}

impl<'a> SubsetState<'a> {
    pub fn new(subset: &'a Subset, child: Option<LiveWorkload>, pods: Pods) -> Self {
        let inherited_size =
            child.as_ref().filter(|child| child.owner.is_nobody()).map(|child| child.layout.size);
        Self {
            subset,
            child,
            predecessor: None,
            pods,
            claims: Cohorts::default(),
            inherited_size,
            blocker: None,
            is_on_trial: false,
            needs_node_check: false,
            is_crowded_out: false,
            awaits_turn: false,
            is_on_aborted_template: false,
            is_leaving_aborted_template: false,
            has_scaler: false,
            outline: None,
        }
    }

    /// `None` unless it is a StatefulSet.
    pub fn ordinals(&self) -> Option<Ordinals<'_>> {
        let child = self.child.as_ref().filter(|child| child.kind.is_stateful())?;
        Some(if child.kind.is_kruises() {
            Ordinals::by_rank(&self.pods)
        } else {
            Ordinals::from_first(&self.pods, child.layout.first_ordinal)
        })
    }

    /// The size that keeps every pod whose claim is bound, since in another subset it would have another volume.
    pub fn anchored_pods(&self) -> i32 {
        if self.has_unnumbered_claims() {
            self.placed_pods().min(self.size())
        } else {
            self.claimed_pods(self.size())
        }
    }

    /// Whether it is a CloneSet with claims. Those are not read, and go with their pods.
    pub fn has_unnumbered_claims(&self) -> bool {
        self.child.as_ref().is_some_and(|child| !child.kind.is_stateful() && !child.layout.claims.is_empty())
    }

    /// The pods that have a node, ready or not.
    pub fn placed_pods(&self) -> i32 {
        self.pods.count_of(|pod| pod.has_node)
    }

    /// The least size, up to `most`, that has a pod for each bound claim within that.
    pub fn claimed_pods(&self, most: i32) -> i32 {
        let first = self.child.as_ref().map_or(0, |child| child.layout.first_ordinal);
        let position = |claim: &Arc<ClaimSummary>| Some(split_ordinal(&claim.name)?.1.saturating_sub(first));
        let highest = self
            .claims
            .each(|_| true)
            .filter_map(|cohort| cohort.rev().filter_map(position).find(|at| *at < most));
        highest.max().map_or(0, |last| last + 1)
    }

    /// Whether its workload's status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.child.as_ref().is_none_or(|child| child.status.is_current)
    }

    /// Whether it has pods, and none of them has a node that works.
    pub fn is_dark(&self) -> bool {
        self.pods.count() > 0 && self.pods.iter().all(|pod| !pod.has_working_node())
    }

    /// Whether a Deployment keeps pods of an aborted template that would start as soon as a node returns. It does not
    /// give those up before their replacements are available, unless its `maxUnavailable` is raised.
    pub fn has_stranded_aborted_pods(&self) -> bool {
        let is_deployment = self.child.as_ref().is_some_and(|child| child.kind == WorkloadKind::Deployment);
        is_deployment && self.is_leaving_aborted_template && self.is_dark()
    }

    /// Whether the scheduler or a quota turns its pods away.
    pub fn is_short_of_room(&self) -> bool {
        self.pods.unready().any(|pod| pod.is_unschedulable()) || self.is_over_quota()
    }

    pub fn is_over_quota(&self) -> bool {
        self.child.as_ref().is_some_and(|child| child.status.is_over_quota())
    }

    /// The pods that are ready, and have been for `minReadySeconds`.
    pub fn available_pods(&self) -> i32 {
        self.child.as_ref().map_or(0, LiveWorkload::available_pods)
    }

    /// Whether its workload is marked for the sizing `PerSubset`.
    pub fn is_left_to_scaler(&self) -> bool {
        self.child.as_ref().is_some_and(|child| child.layout.overrides.is_left_to_scaler)
    }

    pub fn size(&self) -> i32 {
        self.child.as_ref().map_or(0, |child| child.layout.size)
    }
}

pub fn assign<'a>(
    config: &Config<'a>,
    owner: &Object,
    found: Vec<LiveWorkload>,
    pods_of: impl Fn(&LiveWorkload) -> Pods,
) -> Assignment<'a> {
    let mut by_subset = BTreeMap::<_, Vec<_>>::new();
    let mut assignment = Assignment::default();
    let listed: BTreeSet<_> = config.spec.subsets().iter().map(|subset| &*subset.name).collect();
    for child in found {
        if listed.contains(&*child.subset) && child.kind == config.kind {
            by_subset.entry(child.subset.clone()).or_default().push(child);
        } else if child.owner.is(owner) && !child.is_deleting {
            assignment.leftovers.retiring.push(child);
        } else if was_left_behind(&child, owner) && !child.is_deleting {
            assignment.left_behind.push(child);
        }
    }
    for subset in config.spec.subsets() {
        let candidates = by_subset.remove(subset.name.as_str()).unwrap_or_default();
        let is_obstacle = |child: &LiveWorkload| child.is_deleting || child.owner.is_namesake_of(owner);
        let (obstacles, mut usable): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_obstacle);
        usable.sort_by_key(|child| {
            let has_other_selector = *child.selector != config.selector;
            (has_other_selector, !is_inherited(child, owner), child.created, child.name.clone())
        });
        let mut usable = usable.into_iter();
        let state = match (usable.next(), obstacles.into_iter().next()) {
            (None, Some(obstacle)) => SubsetState {
                inherited_size: Some(obstacle.layout.size),
                blocker: Some(in_the_way(&obstacle)),
                ..SubsetState::new(subset, None, Pods::default())
            },
            (kept, _) => {
                let pods = kept.as_ref().map(&pods_of).unwrap_or_default();
                SubsetState::new(subset, kept, pods)
            }
        };
        assignment.subsets.push(state);
        for duplicate in usable {
            if duplicate.layout.claims.is_empty() {
                &mut assignment.leftovers.retiring
            } else {
                &mut assignment.leftovers.contested
            }
            .push(duplicate);
        }
    }
    assignment.find_predecessors(config);
    assignment
}

/// Whether an earlier object of this name ran an ownerless workload under Trefoil, and was deleted without it.
fn was_left_behind(child: &LiveWorkload, owner: &Object) -> bool {
    let is_of_owner =
        child.revision.rsplit_once('-').is_some_and(|(stem, _)| stem == names::stem(owner.name()));
    child.owner.is_nobody() && child.hashes.inputs.is_some() && is_of_owner
}

/// A workload of Kruise's is older than any of Trefoil's, although a restore from backup may bring it back later.
fn is_inherited(child: &LiveWorkload, owner: &Object) -> bool {
    let is_restored = child.owner.is_nobody() && child.hashes.inputs.is_none();
    (is_restored || child.hashes.adopted.is_some())
        && names::is_generated(&child.name, owner.name(), &child.subset)
}

/// Making a second workload beside this one would double the pods, or part a StatefulSet from its claims.
pub fn in_the_way(child: &LiveWorkload) -> Error {
    if child.is_deleting {
        Error::WorkloadTerminating(child.title())
    } else {
        Error::HeldByAnother(child.title())
    }
}

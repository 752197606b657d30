//! The plan for one subset.

use std::ops::Deref;
use std::sync::Arc;

use super::schedulability::Schedulability;
use super::sizing::{Scaling, Sizing};
use crate::controllers::united_deployment::config::overrides::{ABOVE_ALL_PODS, Overrides};
use crate::controllers::united_deployment::config::{Config, Headroom, pod_half};
use crate::controllers::united_deployment::error::{Error, Remedy};
use crate::controllers::united_deployment::observe::assignment::{Outline, SubsetState};
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary, Pods};
use crate::controllers::united_deployment::resources::{AdoptedPods, Rendered};
use crate::runtime::Problem;
use crate::runtime::child::hashes::SyncState;

/// What one subset has, what it is due, and the difference.
#[expect(clippy::struct_excessive_bools, reason = "they are independent findings")]
pub struct SubsetPlan<'a> {
    pub state: SubsetState<'a>,
    pub schedulability: Schedulability,
    /// The size that its workload should have now.
    pub share: i32,
    /// How much of that it keeps only until the replacements in other subsets are available.
    pub kept: i32,
    /// How many further pods it is due, and gets only once it has left an aborted template.
    pub withheld: i32,
    /// It is there under the sizing `PerSubset`.
    pub scaling: Option<Scaling>,
    pub(super) keeps_claims: bool,
    /// Why it may not take the new revision yet.
    pub wait: Option<Error>,
    /// The partition or pause that keeps its workload to `maxUnavailableSubsets`.
    pub brake: Option<i32>,
    /// Why that brake may not be loosened, or an abort cannot take its patches off.
    pub restraint: Option<Error>,
    /// Whether a whole write is known to leave its pod template as it is, although a webhook changes every write.
    pub survives_rewrite: bool,
    /// Whether it has missed the deadline of a rollout.
    pub is_overdue: bool,
    /// Whether a lack of room that is not the revision's fault has lasted as long as that deadline.
    pub has_waited_for_room: bool,
    /// Whether it was down before the rollout, which goes on without it.
    pub is_skipped: bool,
    /// Whether it is skipped, and others have waited for it as long as the deadline.
    pub is_in_the_way: bool,
    /// When its soak ends, in seconds since the epoch.
    pub soak_end: Option<i64>,
    pub claim_failure: Option<Error>,
    pub partition: i32,
    pub headroom: Option<Headroom>,
    /// The hash of what the workload should be rendered from.
    pub inputs: String,
    pub change: WorkloadChange,
    /// About the rendering that the change needs.
    pub warnings: Vec<String>,
    /// Whether the workload has the pod template that the subset asks for.
    pub pods_are_current: bool,
    /// Nothing more is written to the workload in this reconcile.
    pub is_frozen: bool,
}

impl<'a> Deref for SubsetPlan<'a> {
    type Target = SubsetState<'a>;

    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

/// One write to a subset's workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Create,
    /// Brings it to the subset's rendering, size and partition.
    Rewrite,
    /// Sets its partition and size.
    Repartition,
    /// Sets its overrides and size.
    Override,
    Scale,
    /// Records the hash of what the server made of the last write.
    RecordSpecHash,
}

/// What a workload lacks, apart from size and partition.
#[derive(Debug, Clone, PartialEq)]
pub enum WorkloadChange {
    Nothing,
    Create,
    /// A new pod template.
    Roll,
    /// The pod template that it had before someone edited it.
    Repair,
    /// A change that leaves the pod template alone.
    Amend,
    /// It keeps the template that it has.
    Blocked(Error),
}

impl<'a> SubsetPlan<'a> {
    pub fn new(
        config: &Config,
        state: SubsetState<'a>,
        Sizing { schedulability, share, kept, headroom, scaling }: Sizing,
    ) -> Self {
        let due = share + kept;
        let share = if state.is_on_aborted_template { due.min(state.size()) } else { due };
        let for_all_pods = Headroom { pods: state.size(), of: state.size() };
        let headroom = if state.has_stranded_aborted_pods() { Some(for_all_pods) } else { headroom };
        let mut planned = Self {
            schedulability,
            share,
            kept,
            withheld: due - share,
            scaling,
            keeps_claims: config.keeps_claims(state.subset),
            wait: None,
            brake: None,
            restraint: None,
            survives_rewrite: false,
            is_overdue: false,
            has_waited_for_room: false,
            is_skipped: false,
            is_in_the_way: false,
            soak_end: None,
            claim_failure: None,
            partition: 0,
            headroom,
            inputs: config.inputs(state.subset, headroom),
            change: state.blocker.clone().map_or(WorkloadChange::Nothing, WorkloadChange::Blocked),
            warnings: Vec::new(),
            pods_are_current: false,
            is_frozen: state.blocker.is_some(),
            state,
        };
        planned.assess(config);
        planned
    }

    /// The plan to create the same subset from another revision.
    pub fn under<'b>(&self, config: &Config<'b>) -> Option<SubsetPlan<'b>> {
        let subset = config.subset(&self.subset.name)?;
        let (share, headroom, scaling) = (self.share, self.headroom, self.scaling.clone());
        let sizing = Sizing { share, headroom, scaling, ..Sizing::default() };
        let planned = SubsetPlan::new(config, SubsetState::new(subset, None, Pods::default()), sizing);
        Some(SubsetPlan { brake: self.brake, ..planned })
    }

    /// Updates the plan with the workload that a write returned.
    pub fn written(&mut self, config: &Config, child: LiveWorkload) {
        if self.scaling.is_some() {
            // The answer may have a size that the scaler has set meanwhile.
            self.share = child.layout.size;
            self.kept = if self.subset.drain { self.share } else { 0 };
        }
        self.state.child = Some(child);
        self.assess(config);
    }

    /// Updates the plan after a write failed. The first cause is the one that is reported.
    pub fn failed(&mut self, step: Step, failure: &Problem) {
        // A workload whose new template is refused still scales.
        self.is_frozen = step != Step::Rewrite || failure.is_stale();
        if !matches!(self.change, WorkloadChange::Blocked(_)) {
            self.change = WorkloadChange::Blocked(Error::Failed(failure.clone()));
        }
    }

    /// Compares the workload with its inputs. It is rendered only if they, or it, have changed.
    fn assess(&mut self, config: &Config) {
        let recorded = self.child.as_ref().and_then(|child| child.hashes.inputs.as_deref());
        self.pods_are_current = recorded.is_some_and(|recorded| pod_half(recorded) == pod_half(&self.inputs));
        self.settle_partition(config);
        if !matches!(self.change, WorkloadChange::Blocked(_)) {
            self.change = self.find_change(config).unwrap_or_else(WorkloadChange::Blocked);
        }
        match self.change {
            WorkloadChange::Amend => self.pods_are_current = true,
            WorkloadChange::Repair => self.pods_are_current = false,
            _ => {}
        }
    }

    /// A partition keeps pods on the last revision that all of them had. When the template has returned to that
    /// revision, it would only keep the pods of the abandoned one.
    pub fn settle_partition(&mut self, config: &Config) {
        let has_abandoned_pods = self.child.as_ref().is_some_and(|child| {
            let status = &child.status;
            (status.is_current || child.layout.partition == 0)
                && status.current_revision == status.update_revision
                && !status.current_revision.is_empty()
                && status.updated < status.replicas
        });
        let is_lifted = has_abandoned_pods && self.pods_are_current;
        self.partition = if is_lifted { 0 } else { config.partition(self.subset, self.share) };
    }

    /// The workload that the subset asks for. It is not kept, since hundreds of them would fill the memory.
    pub fn render(&self, config: &Config) -> Result<Rendered, Error> {
        let adopted =
            self.child.as_ref().and_then(|child| AdoptedPods::parse(child.hashes.adopted.as_deref()?));
        Ok(config.render(self.subset, adopted.as_ref())?.with_headroom(config.kind, self.headroom))
    }

    /// Whether all that is wrong with the workload is that someone has edited it.
    pub fn has_only_drifted(&self) -> bool {
        self.child.as_ref().is_some_and(|child| {
            child.hashes.sync_state == SyncState::Drifted
                && child.hashes.inputs.as_deref() == Some(&self.inputs)
        })
    }

    fn find_change(&mut self, config: &Config) -> Result<WorkloadChange, Error> {
        if let Some(child) = &self.child {
            if *child.selector != config.selector {
                return Err(Error::SelectorChanged(child.title()));
            }
            let (hashes, must_resize) = (
                &child.hashes,
                child.layout.size != self.share || self.must_repartition() || self.must_mark(),
            );
            // Under such a webhook only the generation tells of an edit, and a scaler moves that too.
            let is_edited =
                hashes.sync_state == SyncState::Drifted && !(hashes.is_mutated && self.scaling.is_some());
            let is_intact = hashes.inputs.as_deref() == Some(&self.inputs) && !is_edited;
            if is_intact && !(hashes.is_mutated && must_resize) {
                return Ok(WorkloadChange::Nothing);
            }
        }
        let outline = self.outlined(config)?;
        self.warnings.clone_from(&outline.warnings);
        Ok(match &self.child {
            None => WorkloadChange::Create,
            Some(child) if !self.pods_are_current && *child.pod_revision != outline.pod_revision => {
                WorkloadChange::Roll
            }
            Some(child) if child.hashes.pods_are_intact => WorkloadChange::Amend,
            Some(_) => WorkloadChange::Repair,
        })
    }

    /// Renders the workload, unless it has been rendered from the same inputs before.
    fn outlined(&mut self, config: &Config) -> Result<Arc<Outline>, Error> {
        let adopted = self.child.as_ref().and_then(|child| child.hashes.adopted.clone());
        if let Some(known) = &self.outline
            && (&known.inputs, &known.adopted) == (&self.inputs, &adopted)
        {
            return Ok(known.clone());
        }
        let Rendered { pod_revision, warnings, .. } = self.render(config)?;
        let outline = Outline { inputs: self.inputs.clone(), adopted, pod_revision, warnings };
        Ok(self.state.outline.insert(Arc::new(outline)).clone())
    }

    pub fn must_repartition(&self) -> bool {
        self.child.as_ref().is_some_and(|child| {
            child.kind.has_partition(child.layout.is_on_delete) && child.layout.partition != self.partition
        })
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            brake: self.brake,
            keeps_claims: self.keeps_claims,
            is_left_to_scaler: self.scaling.is_some(),
        }
    }

    pub fn must_override(&self) -> bool {
        let must_brake = |child: &LiveWorkload| {
            let wanted = match self.brake {
                Some(brake) if child.can_brake() => Some(brake.max(child.no_brake())),
                _ => None,
            };
            if child.hashes.is_mutated {
                // A write may restart its pods, and is not worth that for the annotation alone.
                child.brake() != wanted.unwrap_or(child.no_brake())
            } else {
                child.layout.overrides.brake != wanted
            }
        };
        self.must_mark() || self.child.as_ref().is_some_and(must_brake)
    }

    /// Whether its brake is set by writing the workload whole, since a webhook would add to any partial write.
    pub fn is_written_whole(&self) -> bool {
        self.change == WorkloadChange::Nothing
            && self.child.as_ref().is_some_and(|child| child.hashes.is_mutated)
    }

    /// Whether its brake depends on what such a write does to its pod template.
    pub fn needs_dry_run(&self) -> bool {
        let may_move = |child: &LiveWorkload| child.brake() != ABOVE_ALL_PODS || !self.has_its_pods();
        self.is_written_whole()
            && self.child.as_ref().is_some_and(|child| child.can_brake() && may_move(child))
    }

    /// Whether its size, partition or claims are to be set, which waits for no turn.
    pub fn awaits_partial_write(&self) -> bool {
        self.size() != self.share
            || self.must_mark()
            || self.must_repartition() && (self.subset.hold || !self.exposes_pods())
    }

    /// Whether moving its brake may give it another pod template.
    pub fn is_changed_by_writes(&self) -> bool {
        !self.survives_rewrite && self.child.as_ref().is_some_and(|child| child.hashes.is_mutated)
    }

    /// Whether the workload has yet to be told who sizes it, or to keep the claims of the pods that it gives up.
    pub fn must_mark(&self) -> bool {
        self.child.as_ref().map(|child| &child.layout).is_some_and(|layout| {
            layout.overrides.keeps_claims != (self.keeps_claims && layout.deletes_claims_when_scaled)
                || layout.overrides.is_left_to_scaler != self.scaling.is_some()
        })
    }

    /// How many pods the workload has to give up.
    pub fn surplus(&self) -> i32 {
        (self.size() - self.share).max(0)
    }

    /// Says that the subset does not grow, and what it takes if that will not end by itself.
    pub fn withheld_growth(&self) -> Option<Error> {
        let remedy = if self.subset.hold && !self.pods_are_current {
            Remedy::ReleaseHold
        } else if self.pods_are_current && self.partition > 0 && self.has_its_pods() {
            Remedy::RemovePartition
        } else {
            Remedy::None
        };
        (self.withheld > 0).then_some(Error::GrowthWithheld { pods: self.withheld, remedy })
    }

    /// How many pods must be ready. Reserved ones have stand-ins elsewhere.
    pub fn expected_pods(&self) -> i32 {
        self.share - self.schedulability.reserved.min(self.share)
    }

    /// How many pods must run the workload's template.
    pub fn expected_updated(&self) -> i32 {
        let has_partition = |child: &LiveWorkload| child.kind.has_partition(child.layout.is_on_delete);
        self.share - if self.child.as_ref().is_some_and(has_partition) { self.partition } else { 0 }
    }

    /// The available pods of its workload, or of the workload of another kind that it has until its turn.
    pub fn serving_pods(&self) -> i32 {
        self.child.as_ref().or(self.predecessor.as_ref()).map_or(0, LiveWorkload::available_pods)
    }

    /// The pods that are available by both the workload's status and the watch of pods, either of which may lag.
    pub fn sure_pods(&self) -> i32 {
        let ready = self.pods.count_of(PodSummary::is_ready);
        if self.child.is_some() { self.available_pods().min(ready) } else { self.serving_pods() }
    }

    /// Whether it counts towards `maxUnavailableSubsets`.
    pub fn is_in_budget(&self) -> bool {
        !self.subset.hold && self.allocated() > 0
    }

    /// The pods that are allocated to it.
    pub fn allocated(&self) -> i32 {
        self.share - self.kept + self.withheld
    }

    /// The pods on the subset's template, and the ready ones among them.
    pub fn updated_pods(&self) -> (i32, i32) {
        match &self.child {
            None => (0, 0),
            Some(_) if !self.pods_are_current => (0, 0),
            // The workload's own numbers, where they tell, agree with `Ready` however far the watch of pods lags.
            Some(child) if self.has_rolled() => (child.status.replicas, child.status.ready),
            Some(child) => {
                let is_updated = |pod: &PodSummary| pod.revision == child.pod_revision;
                (self.pods.count_of(is_updated), self.pods.count_of(|pod| is_updated(pod) && pod.is_ready()))
            }
        }
    }

    /// Whether all pods are on the template that the workload has.
    pub fn has_rolled(&self) -> bool {
        self.child
            .as_ref()
            .is_some_and(|child| child.status.is_current && child.status.updated == child.status.replicas)
    }

    /// Whether it lacks available pods for another reason than a change of size that is yet to be made.
    pub fn is_down(&self) -> bool {
        let is_observed = self.child.as_ref().is_some_and(|child| child.status.is_current);
        is_observed && self.available_pods() < self.expected_pods().min(self.size())
    }

    /// Whether the workload has its share of pods, ready and on the template that it has.
    pub fn has_its_pods(&self) -> bool {
        self.child.as_ref().is_some_and(|child| {
            child.status.is_current
                && child.layout.size == self.share
                && child.status.replicas == self.share
                && child.status.updated >= self.expected_updated()
                && self.available_pods() >= self.expected_pods()
        })
    }

    /// Whether a lower partition would put more pods on the workload's template.
    pub fn exposes_pods(&self) -> bool {
        let is_lowered = self.child.as_ref().is_some_and(|child| child.layout.partition > self.partition);
        is_lowered && self.must_repartition() && self.expected_updated() > 0 && !self.has_rolled()
    }

    /// Whether it has its pods, or lacks only the lower partition or the repair that it waits for.
    pub fn is_steady(&self) -> bool {
        let has_reached_partition = |child: &LiveWorkload| {
            child.status.is_current && child.status.updated >= self.share - child.layout.partition
        };
        let holds_back_edit = |child: &LiveWorkload| {
            let is_edited = !child.hashes.pods_are_intact && !child.hashes.is_mutated;
            is_edited && child.status.is_current && child.brake() == ABOVE_ALL_PODS && self.must_roll()
        };
        self.has_its_pods()
            || self.child.as_ref().is_some_and(holds_back_edit)
                && self.available_pods() >= self.expected_pods()
            || self.child.is_none() && self.serving_pods() >= self.expected_pods()
            || self.exposes_pods()
                && self.child.as_ref().is_some_and(has_reached_partition)
                && self.available_pods() >= self.expected_pods()
    }

    /// Whether its pods need a new template or a workload of another kind, and may get it.
    pub fn must_roll(&self) -> bool {
        (self.change == WorkloadChange::Roll || self.exposes_pods()) && !self.subset.hold
            || self.change == WorkloadChange::Create && (self.predecessor.is_some() || self.awaits_turn)
    }

    pub fn awaits_first_workload(&self) -> bool {
        self.child.is_none() && self.predecessor.is_none() && self.awaits_turn
    }

    /// Whether a hand edit of its pod template is to be undone.
    pub fn must_repair(&self) -> bool {
        self.change == WorkloadChange::Repair && !self.subset.hold
    }

    /// Whether the template that the workload has is known to work, and nothing says otherwise.
    pub fn is_advancing(&self) -> bool {
        self.child.as_ref().is_some_and(|child| {
            child.status.failure.is_none()
                && self.pods.unready().all(|pod| pod.problem.is_none())
                && self.pods.samples().any(|pod| pod.is_ready() && pod.revision == child.pod_revision)
        })
    }

    pub fn has_broken_pod(&self) -> bool {
        self.pods.unready().any(|pod| pod.is_broken())
    }

    /// Whether `maxUnavailableSubsets` holds it back, and nothing is wrong with the template that it has.
    pub fn lacks_only_the_limit(&self) -> bool {
        self.restraint.is_some()
            && self.child.as_ref().is_none_or(|child| {
                // A paused Deployment keeps the missed deadline of an earlier template.
                matches!(child.status.failure, None | Some(Error::ProgressDeadlineExceeded(_)))
                    && self.pods.unready().all(|pod| pod.revision != child.pod_revision)
            })
    }

    /// Whether the workload is caught in an earlier rollout. Merely growing or losing a node is not that.
    pub fn is_stuck(&self) -> bool {
        self.child.as_ref().is_some_and(|child| {
            let (status, layout) = (&child.status, &child.layout);
            let is_unfinished = status.ready < status.replicas.min(layout.size)
                || (status.updated < status.replicas - layout.partition && !layout.is_on_delete);
            let never_ran = status.ready == 0 && self.has_broken_pod();
            (status.is_rolling && is_unfinished && layout.partition < layout.size) || never_ran
        })
    }
}

impl WorkloadChange {
    /// Whether the workload is to be written from a fresh rendering.
    pub fn needs_rendering(&self) -> bool {
        !matches!(self, Self::Nothing | Self::Blocked(_))
    }
}

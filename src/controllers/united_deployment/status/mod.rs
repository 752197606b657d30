//! Status and conditions, from the state that a reconcile leaves.

mod readiness;
mod scalers;

use std::cmp::Reverse;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::config::discovery::node_label;
use super::config::{Config, pod_half};
use super::error::{PROGRESSING, ROLLOUT_PAUSED, WAITING_FOR_PROMOTION};
use super::observe::assignment::Leftovers;
use super::observe::{FoundCompanions, LiveWorkload};
use super::plan::allocation::sum;
use super::plan::rollout::Checkpoint;
use super::plan::schedulability::count;
use super::plan::{Plan, SubsetPlan, WorkloadChange};
use crate::crd::keys::{ABORT_ANNOTATION, RESERVED_LABEL};
use crate::crd::united_deployment::Spec;
use crate::crd::united_deployment::{PROMOTABLE, ROLLED_BACK, Status, SubsetStatus, UpdateStatus};
use crate::crd::{Condition, PAUSED, STALLED};
use crate::k8s::wording::listed;
use crate::runtime::{Deadline, Event, Outcome, Problem, Progress, Severity};

const UPDATED: &str = "UnitedDeploymentUpdated";
const READY: &str = "Ready";
const FAILURE: &str = "SubsetFailure";

/// Everything that status is made from.
pub struct Reconciled<'a> {
    pub config: &'a Config<'a>,
    /// What the subsets were planned from, which differs during an abort.
    pub running: &'a Spec,
    pub plan: &'a Plan<'a>,
    pub leftovers: &'a Leftovers,
    /// What is wrong with the discovery, the sequence or the companions.
    pub faults: Vec<Problem>,
    pub companions: &'a FoundCompanions,
    /// Another UnitedDeployment that selects the same pods.
    pub overlapping: Option<String>,
    pub is_paused: bool,
    pub previous: &'a Status,
    pub previous_conditions: &'a [Condition],
}

impl Reconciled<'_> {
    pub fn outcome(&self) -> Outcome<Status> {
        let status = self.status();
        let mut problems = readiness::problems(self, |_| true);
        problems.extend(self.faults.iter().cloned());
        problems.sort_by_key(|problem| Reverse(problem.severity));
        let ready = condition_of(READY, &problems).unwrap_or_else(|| {
            Condition::new(READY, true, "SubsetsReady", readiness::ready_message(&self.plan.subsets))
        });
        // The user asked for these waits, so they are no work in progress.
        let pause = problems
            .first()
            .filter(|problem| [ROLLOUT_PAUSED, WAITING_FOR_PROMOTION].contains(&problem.reason));
        let progress = match problems.first() {
            None => Progress::Settled,
            Some(_) if pause.is_some() => Progress::Settled,
            Some(gravest) if gravest.reason == PROGRESSING => {
                Progress::reconciling(PROGRESSING, &ready.message)
            }
            Some(gravest) => Problem { message: ready.message.clone(), ..*gravest }.progress(),
        };
        let deadline =
            self.config.sequential().and_then(|settings| settings.progress_deadline_seconds).unwrap_or(0);
        let progress = progress
            .allowing(self.config.stated_patience().max(Duration::from_secs(deadline.unsigned_abs().into())));
        let progress = self.keep_stalled(progress);
        let pause = pause.map(|problem| Condition::new(PAUSED, true, problem.reason, &problem.message));
        let pause = if self.is_paused { None } else { pause };
        // The abort itself is the gravest problem, and never ends.
        let rolled_back = self.plan.rollout.is_aborted().then(|| {
            let notice = self.plan.rollout.notice().map(|notice| notice.problem());
            let mut rest = readiness::problems(self, readiness::is_reached_by_abort);
            rest.retain(|problem| problem.reason != "Aborted" || Some(problem) != notice.as_ref());
            condition_of(ROLLED_BACK, &rest).unwrap_or_else(|| {
                Condition::new(
                    ROLLED_BACK,
                    true,
                    "StableRevisionReady",
                    "every subset that is not held runs the stable revision",
                )
            })
        });
        let failures: Vec<_> =
            problems.into_iter().filter(|problem| problem.severity >= Severity::Failing).collect();
        let failure =
            condition_of(FAILURE, &failures).map(|failure| Condition { status: true.into(), ..failure });
        let mut events =
            Vec::from_iter(warning(failure.as_ref(), self.previous_conditions, "FailedUpdateSubset"));
        if let Some(other) = &self.overlapping {
            let note = format!(
                "the selector overlaps with that of UnitedDeployment {other}, so autoscalers and disruption budgets \
                 count the pods of both"
            );
            events.push(Event::warning("SelectorOverlap", note));
        }

        let mut conditions =
            vec![ready, self.provisioned(), self.written(), self.updated(&status), self.allocated()];
        conditions.extend(failure.into_iter().chain(pause).chain(rolled_back).chain(self.promotable()));
        conditions.extend(scalers::condition(self.config.spec, &self.plan.subsets, self.companions));
        let late_abort = self.plan.rollout.is_abort_late.then(|| {
            format!("{ABORT_ANNOTATION} names a revision that has finished its rollout; apply the previous manifest")
        });
        let ineffective = listed(self.config.ineffective_settings().into_iter().chain(late_abort));
        if !ineffective.is_empty() {
            conditions.push(Condition::new("SettingsApplied", false, "SettingWithoutEffect", ineffective));
        }
        Outcome { status: Some(status), conditions, progress, events, ..Outcome::default() }
    }

    /// An edit gives a stalled object another chance, but not one that leaves the revision as it is, such as scaling.
    fn keep_stalled(&self, progress: Progress) -> Progress {
        let is_same_revision = self.previous.updated_revision.as_ref() == Some(&self.plan.rollout.target);
        let stalled = Condition::find(self.previous_conditions, STALLED);
        match progress {
            Progress::Reconciling { reason, message, deadline: Deadline::Cause(_) }
                if is_same_revision && stalled.is_some_and(|stalled| stalled.reason == reason) =>
            {
                Progress::Stalled { reason, message }
            }
            other => other,
        }
    }

    fn status(&self) -> Status {
        let subsets = &self.plan.subsets;
        let subset_statuses: Vec<_> = subsets.iter().map(|planned| self.subset_status(planned)).collect();
        let over_subsets = |part: fn(&SubsetStatus) -> i32| clamp(sum(subset_statuses.iter().map(part)));
        let children = subsets.iter().filter_map(|planned| planned.child.as_ref());
        let (pods, ready) =
            pod_counts(children.chain(&self.leftovers.retiring).chain(&self.leftovers.contested));
        let reserved = over_subsets(|subset| subset.reserved_pods);
        let replicas = (pods - reserved).max(0);
        let held = subset_statuses.iter().filter(|subset| subset.held);
        let held: Vec<_> = held.map(|subset| &*subset.name).collect();
        let rollout = &self.plan.rollout;
        let mut selector = self.config.matcher.to_string();
        if self.config.spec.reserves_pods() {
            selector = format!("{selector},{RESERVED_LABEL}=false");
        }
        let by_name = |part: fn(&SubsetStatus) -> i32| {
            subset_statuses.iter().map(|subset| (subset.name.clone(), part(subset))).collect()
        };
        Status {
            replicas: Some(replicas),
            ready_replicas: Some(ready),
            updated_replicas: Some(over_subsets(|subset| subset.updated_replicas)),
            updated_ready_replicas: Some(over_subsets(|subset| subset.updated_ready_replicas)),
            reserved_pods: Some(reserved),
            current_revision: Some(rollout.stable().to_owned()),
            updated_revision: Some(rollout.target.clone()),
            collision_count: self.previous.collision_count,
            label_selector: Some(selector),
            held_subsets: (!held.is_empty()).then(|| held.join(",")),
            switches: rollout.ledger().switches.clone(),
            subset_replicas: by_name(|subset| subset.replicas),
            update: Some(UpdateStatus {
                updated_revision: Some(rollout.target.clone()),
                current_partitions: by_name(|subset| subset.partition),
            }),
            subset_statuses,
        }
    }

    fn subset_status(&self, planned: &SubsetPlan) -> SubsetStatus {
        let (updated, updated_ready) =
            if self.is_reverted(planned) { (0, 0) } else { planned.updated_pods() };
        // A workload keeps the label of an older revision for as long as the newer ones do not change it.
        let revision = |child: &LiveWorkload| {
            if planned.change == WorkloadChange::Nothing {
                self.plan.rollout.running().to_owned()
            } else {
                child.revision.to_string()
            }
        };
        let empty_since = planned.subset.site.as_ref().and_then(|site| site.empty_since);
        SubsetStatus {
            name: planned.subset.name.clone(),
            node_label: node_label(self.running, planned.subset),
            no_nodes_since: empty_since.and_then(|second| Timestamp::from_second(second).ok()).map(Time),
            replicas: planned.allocated(),
            ready_replicas: planned.child.as_ref().map_or(0, |child| child.status.ready),
            updated_replicas: updated,
            updated_ready_replicas: updated_ready,
            revision: planned.child.as_ref().map(revision).unwrap_or_default(),
            held: planned.subset.hold,
            drained: planned.subset.drain,
            partition: planned.partition,
            reserved_pods: reserved_pods(planned),
            conditions: Vec::from_iter(planned.schedulability.condition.clone()),
        }
    }

    /// Whether an abort gives a subset other pods than the spec does.
    fn is_reverted(&self, planned: &SubsetPlan) -> bool {
        let differs = |subset| pod_half(&self.config.inputs(subset, None)) != pod_half(&planned.inputs);
        self.plan.rollout.is_aborted() && self.config.subset(&planned.subset.name).is_some_and(differs)
    }

    fn provisioned(&self) -> Condition {
        const TYPE: &str = "SubsetProvisioned";
        let missing = self.plan.subsets.iter().filter(|planned| planned.child.is_none());
        let problems: Vec<_> =
            missing.map(|planned| readiness::named(planned, readiness::unwritten(planned))).collect();
        condition_of(TYPE, &problems)
            .unwrap_or_else(|| Condition::new(TYPE, true, "WorkloadsExist", "every subset has its workload"))
    }

    fn written(&self) -> Condition {
        const TYPE: &str = "SubsetUpdated";
        let blocked =
            self.plan.subsets.iter().filter(|planned| matches!(planned.change, WorkloadChange::Blocked(_)));
        let problems: Vec<_> =
            blocked.map(|planned| readiness::named(planned, readiness::unwritten(planned))).collect();
        condition_of(TYPE, &problems).unwrap_or_else(|| {
            Condition::new(TYPE, true, "WritesAccepted", "all writes to workloads went through")
        })
    }

    fn updated(&self, status: &Status) -> Condition {
        let behind =
            self.plan.subsets.iter().filter(|planned| !is_updated(planned) || self.is_reverted(planned));
        let behind =
            listed(behind.map(|planned| format!("subset {} is not updated yet", planned.subset.name)));
        // Without pods a revision cannot prove itself, and so does not become stable.
        if behind.is_empty() && (status.current_revision == status.updated_revision || self.plan.total == 0) {
            return Condition::new(
                UPDATED,
                true,
                "UnitedDeploymentRevisionUpdated",
                "all pods are up to date",
            );
        }
        let message =
            if behind.is_empty() { "waiting for the updated pods to be ready".to_owned() } else { behind };
        Condition::new(UPDATED, false, "UnitedDeploymentRevisionUpdating", message)
    }

    fn promotable(&self) -> Option<Condition> {
        let checkpoint = self.plan.rollout.checkpoint.as_ref()?;
        let (is_plain, reason, promotion) = match checkpoint {
            Checkpoint::Gate(_) => (true, "AtGate", "a promotion"),
            Checkpoint::Soak(_) => (true, "Soaking", "a promotion"),
            Checkpoint::Unproven(_) => (false, "SubsetUnproven", "only a forced promotion"),
        };
        Some(Condition::new(PROMOTABLE, is_plain, reason, format!("{promotion} passes {checkpoint}")))
    }

    fn allocated(&self) -> Condition {
        const TYPE: &str = "ReplicasAllocated";
        match &self.plan.mismatch {
            Some(mismatch) => Condition::new(TYPE, false, mismatch.reason(), mismatch.to_string()),
            None if self.config.spec.is_sized_per_subset() => Condition::new(
                TYPE,
                true,
                "SizedPerSubset",
                "each subset has the size that its own scaler sets",
            ),
            None => Condition::new(TYPE, true, "AllAllocated", "every pod is allocated to a subset"),
        }
    }
}

/// The outcome of a reconcile that could not look at the subsets. What was known of them stays, with fresh counts.
pub fn unobserved(
    problem: &Problem,
    children: &[LiveWorkload],
    previous: Status,
    conditions: &[Condition],
) -> Outcome<Status> {
    let Problem { reason, message, .. } = problem;
    let ready = Condition::new(READY, false, reason, message);
    let (pods, ready_pods) = pod_counts(children.iter());
    let status = Status {
        replicas: Some((pods - previous.reserved_pods.unwrap_or(0)).max(0)),
        ready_replicas: Some(ready_pods),
        // Kruise's CRD requires these two.
        updated_replicas: previous.updated_replicas.or(Some(0)),
        current_revision: Some(previous.current_revision.unwrap_or_default()),
        ..previous
    };
    Outcome {
        status: Some(status),
        events: Vec::from_iter(warning(Some(&ready), conditions, reason)),
        conditions: vec![
            ready,
            Condition::new("SubsetUpdated", false, reason, message),
            Condition::new(FAILURE, true, reason, message),
        ],
        progress: problem.progress(),
        ..Outcome::default()
    }
}

/// A False condition with the first problem's reason, if there is any problem.
fn condition_of(r#type: &str, problems: &[Problem]) -> Option<Condition> {
    let message = listed(problems.iter().map(|problem| problem.message.clone()));
    Some(Condition::new(r#type, false, problems.first()?.reason, message))
}

/// Warns only of what the stored status does not say yet, so that a restart repeats nothing.
fn warning(condition: Option<&Condition>, previous: &[Condition], reason: &'static str) -> Option<Event> {
    let condition = condition?;
    condition.is_reworded(previous).then(|| Event::warning(reason, &condition.message))
}

/// All pods, and the ready ones.
fn pod_counts<'a>(children: impl Iterator<Item = &'a LiveWorkload>) -> (i32, i32) {
    children.fold((0, 0), |(pods, ready), child| {
        (pods.saturating_add(child.status.replicas), ready.saturating_add(child.status.ready))
    })
}

fn reserved_pods(planned: &SubsetPlan) -> i32 {
    count(planned.schedulability.reserved_pods())
}

fn is_updated(planned: &SubsetPlan) -> bool {
    let has_only_new_pods =
        |child: &LiveWorkload| planned.pods.samples().all(|pod| pod.revision == child.pod_revision);
    planned.pods_are_current
        && planned.child.as_ref().is_some_and(|child| planned.has_rolled() || has_only_new_pods(child))
}

fn clamp(count: i64) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

/// When the rollout that is under way began, in seconds since the epoch.
pub fn updating_since(conditions: &[Condition]) -> Option<i64> {
    let updating = Condition::find(conditions, UPDATED).filter(|updated| !updated.is_true())?;
    Some(updating.last_transition_time.as_ref()?.0.as_second())
}

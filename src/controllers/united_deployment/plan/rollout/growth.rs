//! Keeps a workload from growing while it could make its new pods from an aborted template.
//!
//! That lasts beyond the write that replaces the template. A Deployment scales its old ReplicaSet too, and the other
//! kinds make the pods below their partition from their current revision.

use std::collections::BTreeSet;

use super::abort::Abort;
use super::{Phase, Rollout};
use crate::controllers::united_deployment::config::{Config, pod_half};
use crate::controllers::united_deployment::observe::LiveWorkload;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::controllers::united_deployment::plan::history::Revisions;
use crate::crd::united_deployment::Subset;
use crate::runtime::Event;

impl Rollout {
    /// Marks the subsets that must not grow, and keeps the record's list of them.
    pub fn mark_aborted_workloads(
        &mut self,
        config: &Config,
        history: &Revisions,
        states: &mut [SubsetState],
    ) {
        self.assume_lost_aborts(config, history, states);
        let mut before = std::mem::take(&mut self.record.on_aborted);
        for state in states {
            let (name, Some(child)) = (&state.subset.name, &state.child) else { continue };
            let mut natives = before.remove(name);
            if self.has_aborted_template(config, history, state.subset, child) {
                let pods = state.pods.samples().filter(|pod| pod.revision == child.pod_revision);
                let own = child.status.is_current.then_some(&child.status.update_revision);
                let found =
                    pods.map(|pod| &pod.native_revision).chain(own).filter(|native| !native.is_empty());
                natives.get_or_insert_default().extend(found.cloned());
            } else {
                natives = natives.filter(|natives| uses_former_template(child, natives));
            }
            if let Some(natives) = natives {
                state.is_on_aborted_template = true;
                state.is_leaving_aborted_template = self.phase != Phase::NoStableRevision;
                self.record.on_aborted.insert(name.clone(), natives);
            }
        }
    }

    fn has_aborted_template(
        &self,
        config: &Config,
        history: &Revisions,
        subset: &Subset,
        child: &LiveWorkload,
    ) -> bool {
        let aborts = &self.record.aborts;
        match history.fingerprint(&child.revision) {
            _ if aborts.is_empty() || *child.revision == *self.stable() => false,
            Some(fingerprint) => aborts.iter().any(|abort| abort.covers_pods_of(subset, fingerprint)),
            // Its label or its revision has been removed, so any template but the one that is due may be aborted.
            None => has_due_pods(config, subset, child) != Some(true),
        }
    }

    /// Without a record, nothing says whether a revision that the spec has gone back from was aborted.
    fn assume_lost_aborts(&mut self, config: &Config, history: &Revisions, states: &[SubsetState]) {
        if self.stored.is_some() || self.unreadable.is_some() || self.record.stable != self.target {
            return;
        }
        for state in states {
            let Some(child) = &state.child else { continue };
            let revision = history.all().find(|revision| revision.name == child.revision);
            if has_due_pods(config, state.subset, child) != Some(false)
                || revision.is_some_and(|revision| revision.is_inherited || *revision.name == self.target)
            {
                continue;
            }
            match revision {
                Some(revision) => self.abort(&revision.name, history),
                None => self.remember(Abort::of_deleted(&child.revision)),
            }
            let note = format!(
                "the record of the rollout is gone, so Trefoil treats the template of {} as aborted, to be safe",
                child.title()
            );
            self.events.push(Event::warning("RolloutRecordLost", note));
        }
    }
}

/// Whether the workload has the pod template that `config` gives its subset. `None` if it has no record of that.
fn has_due_pods(config: &Config, subset: &Subset, child: &LiveWorkload) -> Option<bool> {
    Some(pod_half(child.hashes.inputs.as_deref()?) == pod_half(&config.inputs(subset, None)))
}

/// Whether a workload could still make a pod from the template that its own controller knows by one of these revisions.
fn uses_former_template(child: &LiveWorkload, natives: &BTreeSet<Box<str>>) -> bool {
    let status = &child.status;
    if child.layout.is_on_delete {
        false
    } else if !status.is_current {
        true
    } else if status.current_revision.is_empty() {
        status.updated < status.replicas
    } else {
        status.current_revision != status.update_revision && natives.contains(&status.current_revision)
    }
}

//! Labels reserved pods, deletes those that block a StatefulSet, and finds out why pods are missing.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::{Executor, PARALLEL_WRITES};
use crate::controllers::united_deployment::config::workload::WorkloadKind;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::controllers::united_deployment::observe::{LiveWorkload, PodSummary, Pods};
use crate::controllers::united_deployment::plan::{self, SubsetPlan};
use crate::crd::keys::RESERVED_LABEL;
use crate::k8s::patch::LABELS;
use crate::k8s::{JsonPatch, builtin};
use crate::runtime::child::events::latest_warning;
use crate::runtime::{ApiError, Propagation};

/// No watch tells of a pod that could not be created.
const EVENT_POLL: Duration = Duration::from_secs(5);
const KNOWN_FAILURE_POLL: Duration = Duration::from_mins(1);

impl Executor<'_> {
    pub(super) async fn label_and_unblock_pods(&mut self, subsets: &[SubsetPlan<'_>]) {
        let mut mislabelled = Vec::new();
        for planned in subsets.iter().filter(|planned| !planned.is_frozen) {
            match &planned.schedulability.reservations {
                None => mislabelled
                    .extend(planned.pods.those(|pod| pod.reserved.is_some()).map(|pod| (pod, None))),
                Some(reservations) => {
                    let wanted = reservations.iter().map(|(pod, is_reserved)| (pod, Some(*is_reserved)));
                    mislabelled.extend(wanted.filter(|(pod, wanted)| pod.reserved != *wanted));
                }
            }
        }
        for round in mislabelled.chunks(PARALLEL_WRITES) {
            let results = join_all(round.iter().map(|(pod, reserved)| self.label(pod, *reserved))).await;
            let errors = results.into_iter().filter_map(Result::err).filter(|error| !error.is_not_found());
            errors.for_each(|error| self.journal.fail(error));
        }
        for pod in subsets.iter().flat_map(plan::blocking_pods).collect::<Vec<_>>() {
            match self.objects(&builtin::POD).delete(&pod.name, &pod.uid, Propagation::Background).await {
                Ok(()) => {
                    self.caches.pods.forget(self.namespace(), &pod.name);
                    self.journal
                        .changes
                        .push(format!("deleted pod {}, which blocked its StatefulSet", pod.name));
                }
                Err(error) => self.journal.fail(error),
            }
        }
    }

    async fn label(&self, pod: &PodSummary, reserved: Option<bool>) -> Result<(), ApiError> {
        let value = reserved.map(|reserved| reserved.to_string());
        let patch = JsonPatch::default().test("/metadata/uid", &*pod.uid).set_entry(
            LABELS,
            RESERVED_LABEL,
            value.as_deref(),
        );
        self.caches.pods.record(&self.objects(&builtin::POD).patch(&pod.name, &patch).await?);
        Ok(())
    }

    /// A StatefulSet tells only through Events that a quota or a policy refuses its pods.
    pub async fn explain_missing_pods(&mut self, subsets: &mut [SubsetState<'_>]) {
        for state in subsets {
            let Some(child) = state.child.as_mut().filter(|child| is_short_of_pods(child, &state.pods))
            else {
                continue;
            };
            let refusal = latest_warning(self.api, self.namespace(), &child.uid, &["FailedCreate"]).await;
            self.journal.requeue_within(if refusal.is_some() { KNOWN_FAILURE_POLL } else { EVENT_POLL });
            Arc::make_mut(&mut child.workload).status.failure =
                refusal.map(|(_, note)| Error::PodCreationFailed(note));
        }
    }
}

/// Whether a StatefulSet should have made another pod by now.
fn is_short_of_pods(child: &LiveWorkload, pods: &Pods) -> bool {
    let status = &child.status;
    child.kind == WorkloadKind::StatefulSet
        && status.is_current
        && status.replicas < child.layout.size
        && status.available == status.replicas
        && pods.count() == status.replicas
}

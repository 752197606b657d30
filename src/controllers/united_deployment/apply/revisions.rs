//! Writes the ControllerRevisions, and the record of a rollout.

use std::time::Duration;

use serde_json::json;

use super::Executor;
use crate::controllers::united_deployment::plan::history::{RevisionWrite, Revisions};
use crate::controllers::united_deployment::plan::rollout::Rollout;
use crate::crd::keys::CHANGE_CAUSE_ANNOTATION;
use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object, builtin};
use crate::runtime::{ApiError, Propagation};

impl Executor<'_> {
    /// The workloads do not depend on this, so a failure only asks for another reconcile.
    pub(super) async fn keep_history(&mut self, history: &Revisions<'_>) {
        if let Err(error) = self.write_history(history).await {
            self.journal.fail(error);
        }
    }

    async fn write_history(&self, history: &Revisions<'_>) -> Result<(), ApiError> {
        let (revisions, cache) = (self.objects(&builtin::CONTROLLER_REVISION), &self.caches.revisions);
        match history.write(self.request.object.annotation(CHANGE_CAUSE_ANNOTATION)) {
            Some(RevisionWrite::Create(mut manifest)) => {
                manifest["metadata"]["ownerReferences"] = json!([self.request.owner_reference()]);
                cache.record(&revisions.create(&manifest).await?);
            }
            Some(RevisionWrite::Amend { number, annotations }) => {
                if let Some(live) = revisions.get(&history.target).await? {
                    let patch = JsonPatch::guarded(live.resource_version()).set("/revision", number);
                    let patch = annotations
                        .iter()
                        .fold(patch, |patch, (key, value)| patch.annotate(&live, key, value));
                    cache.record(&revisions.patch(&history.target, &patch).await?);
                }
            }
            None => {}
        }
        for revision in history.expired() {
            revisions.delete(&revision.name, &revision.uid, Propagation::Background).await?;
            cache.forget(self.namespace(), &revision.name);
        }
        Ok(())
    }

    /// Returns whether the UnitedDeployment now has the rollout's annotations.
    pub(super) async fn store_rollout(&mut self, rollout: &mut Rollout) -> bool {
        let mut changes = rollout.annotations();
        changes.retain(|(key, value)| self.request.object.annotation(key) != value.as_deref());
        if changes.is_empty() {
            return true;
        }
        let edit = |patch, owner: &Object| {
            changes.iter().fold(patch, |patch: JsonPatch, (key, value)| match value {
                Some(value) => patch.annotate(owner, key, value),
                None => patch.set_entry(ANNOTATIONS, key, None),
            })
        };
        if let Err(error) = self.request.patch(edit).await {
            self.journal.fail(error);
            return false;
        }
        self.journal.events.extend(rollout.take_event());
        if rollout.gives_up {
            self.journal.requeue_within(Duration::ZERO);
        }
        true
    }
}

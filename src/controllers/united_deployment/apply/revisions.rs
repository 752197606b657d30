//! Writes the ControllerRevisions.

use serde_json::json;

use super::Executor;
use crate::controllers::united_deployment::plan::history::{Promotion, Revisions};
use crate::k8s::{JsonPatch, builtin};
use crate::runtime::{ApiError, Propagation};

impl Executor<'_> {
    /// The workloads do not depend on this, so a failure only asks for another reconcile.
    pub(super) async fn keep_history(&mut self, history: &Revisions, in_use: &[&str]) {
        if let Err(error) = self.write_history(history, in_use).await {
            self.journal.fail(error);
        }
    }

    async fn write_history(&self, history: &Revisions, in_use: &[&str]) -> Result<(), ApiError> {
        let (promotion, expired) = (history.promotion(self.config), history.expired(self.config, in_use));
        if promotion.is_none() && expired.is_empty() {
            return Ok(());
        }
        let (revisions, cache) = (self.objects(&builtin::CONTROLLER_REVISION), &self.caches.revisions);
        match promotion {
            Some(Promotion::Create(mut manifest)) => {
                manifest["metadata"]["ownerReferences"] = json!([self.request.owner_reference()]);
                cache.record(&revisions.create(&manifest).await?);
            }
            Some(Promotion::Renumber(number)) => {
                cache.record(
                    &revisions.patch(&history.target, &JsonPatch::default().set("/revision", number)).await?,
                );
            }
            None => {}
        }
        for revision in expired {
            revisions.delete(&revision.name, &revision.uid, Propagation::Background).await?;
            cache.forget(self.namespace(), &revision.name);
        }
        Ok(())
    }
}

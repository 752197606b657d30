//! Grows claims.

use super::Executor;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::plan::{SubsetPlan, claims};
use crate::k8s::{JsonPatch, builtin};

impl<'a> Executor<'a> {
    /// One refusal ends the work on a subset, since its other claims have the same storage class.
    pub(super) async fn grow_claims(&mut self, planned: &mut SubsetPlan<'a>) {
        let mut failure = None;
        for (claim, size) in claims::outgrown(self.config, planned) {
            let patch = JsonPatch::default()
                .test("/metadata/uid", &*claim.uid)
                .set("/spec/resources/requests/storage", size.clone());
            match self.objects(&builtin::CLAIM).patch(&claim.name, &patch).await {
                Ok(grown) => {
                    self.caches.claims.record(&grown);
                    self.journal.changes.push(format!(
                        "grew claim {} to {}",
                        claim.name,
                        size.as_str().unwrap_or("the new size")
                    ));
                }
                Err(error) => {
                    failure = error.is_forbidden().then(|| Error::ClaimNotExpandable {
                        claim: claim.name.to_string(),
                        cause: error.to_string(),
                    });
                    self.journal.fail(error);
                    break;
                }
            }
        }
        planned.claim_failure = failure.or_else(|| claims::resize_failure(planned));
    }
}

//! What is kept of a subset's claim, once it is bound.

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, PersistentVolumeClaimStatus};

use crate::k8s::Object;
use crate::k8s::quantity::quantity_bytes;
use crate::k8s::stateful_set::split_ordinal;
use crate::k8s::typed::requested_size;
use crate::runtime::Projection;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClaimSummary {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub requested_bytes: u64,
    /// Its volume, if the claim is being deleted.
    pub terminating_volume: Option<Box<str>>,
    /// Why the driver could not give it the requested size.
    pub resize_error: Option<Box<str>>,
}

impl Projection for ClaimSummary {
    fn project(claim: &Object) -> Option<Self> {
        let spec: PersistentVolumeClaimSpec = claim.parse("spec").ok()?;
        let status: PersistentVolumeClaimStatus = claim.parse("status").ok()?;
        let (Some(volume), Some("Bound")) = (spec.volume_name.as_deref(), status.phase.as_deref()) else {
            return None;
        };
        let mut conditions = status.conditions.into_iter().flatten();
        let resize_error = conditions
            .find(|condition| condition.type_.ends_with("ResizeError") && condition.status == "True");
        Some(Self {
            name: claim.name().into(),
            uid: claim.uid().into(),
            requested_bytes: requested_size(&spec).and_then(quantity_bytes)?,
            resize_error: resize_error.map(|condition| condition.message.unwrap_or(condition.type_).into()),
            terminating_volume: claim.is_deleting().then(|| volume.into()),
        })
    }

    /// A cohort is alike in `<claim template>-<StatefulSet>`, in size, in its troubles and in the length of its names.
    fn index_keys(&self) -> impl Iterator<Item = String> {
        let traits = (
            self.name.len(),
            self.requested_bytes,
            self.terminating_volume.is_some(),
            self.resize_error.is_some(),
        );
        split_ordinal(&self.name).map(|(stem, _)| format!("{stem}/{traits:?}")).into_iter()
    }
}

//! What the record of a rollout says about an object's revisions, for the plugin.

use super::observe::Revision;
use super::plan::rollout::Stored;
use crate::k8s::Object;
use crate::runtime::Projection;

#[derive(Debug, Default)]
pub struct Lineage {
    /// The stable revisions before the present one, newest first. `None` for an object that has no record.
    pub earlier: Option<Vec<String>>,
    /// The revisions that do not run without a retry.
    pub aborted: Vec<String>,
    /// How many promotions have passed something.
    pub promotions: u32,
}

impl Lineage {
    /// `revisions` are all ControllerRevisions of one UnitedDeployment.
    pub fn of(revisions: &[Object]) -> Self {
        let revisions: Vec<_> = revisions.iter().filter_map(Revision::project).collect();
        let Some(record) = Stored::among(revisions.iter()).latest else { return Self::default() };
        let is_aborted = |it: &&Revision| {
            *it.name != record.stable
                && record.aborts.iter().any(|abort| abort.covers(&it.name, &it.fingerprint))
        };
        let aborted = revisions.iter().filter(is_aborted).map(|it| it.name.to_string()).collect();
        Self { earlier: Some(record.earlier), aborted, promotions: record.promotions }
    }
}

//! Carries out a plan.

use super::config::Config;
use super::plan::Action;
use crate::crd::keys::RESTORE_FINALIZER;
use crate::hosted::clusters::Clusters;
use crate::runtime::child::write::Write;
use crate::runtime::{Api, FullObject, Problem, Request};

pub async fn run(
    actions: Vec<Action>,
    api: &Api,
    clusters: &Clusters<FullObject>,
    request: &mut Request,
    config: &Config,
) -> Result<(), Problem> {
    for action in actions {
        match action {
            Action::PatchRestore(patch) => request.patch(|_, _| patch).await?,
            Action::PatchCluster(patch) => {
                let ((resource, cache), names) = (clusters.cache().await?, &config.cluster);
                let write = Write::Patch { name: names.cluster.clone(), patch };
                write.send(&api.objects(resource, &names.namespace), cache).await?;
            }
            Action::RemoveFinalizer => request.remove_finalizer(RESTORE_FINALIZER).await?,
        }
    }
    Ok(())
}

//! The restore of a remote Cluster: a ClusterRestore of the same name in the host does the work.

mod plan;

use self::plan::Step;
use super::config::Config;
use super::observe::Observed;
use super::status;
use crate::crd::cluster_restore::{ClusterRestore, ClusterRestoreStatus};
use crate::crd::keys::{RESTORE_FINALIZER, RESTORE_FOR_ANNOTATION, RESTORE_KEEPS_ANNOTATION};
use crate::hosted::remote::delegation::{Delegation, poll, retried};
use crate::hosted::requests::live_credentials;
use crate::k8s::Object;
use crate::runtime::{Context, Outcome, Problem, Request};

pub async fn converge(
    context: &Context,
    request: &mut Request,
    config: &Config,
    seen: &Observed,
    cluster: &Object,
) -> Result<Outcome<ClusterRestoreStatus>, Problem> {
    let has_finalizer = request.object.has_finalizer(RESTORE_FINALIZER);
    if !has_finalizer && (seen.is_over || request.object.is_deleting()) {
        return Ok(status::outcome(config, seen));
    }
    let delegation =
        Delegation::open::<ClusterRestore>(context, cluster, &seen.restore, RESTORE_FOR_ANNOTATION).await?;
    let (host, (steps, mut outcome)) = (&delegation.host, plan::plan(config, seen, delegation.copy()));
    let is_cancelled = request.object.is_deleting() && seen.report.is_none();
    if is_cancelled && matches!(steps.last(), Some(Step::RemoveFinalizer)) {
        let clusters = host.clusters().await.map_err(retried)?;
        let clusters = host.context.api().objects(&clusters, cluster.namespace());
        let live = host.ask(clusters.get(cluster.name())).await.map_err(retried)?;
        outcome.events.extend(live.and_then(|live| plan::late_cancellation(config, &live)));
    }
    for step in steps {
        match step {
            Step::Patch(patch) => request.patch(|_, _| patch).await?,
            Step::Create => {
                let mut copy = delegation.new_copy(cluster)?;
                // Read after the finalizer is on, since that makes revocations wait.
                let kept = live_credentials(context, cluster).await?.join(" ");
                copy["metadata"]["annotations"][RESTORE_KEEPS_ANNOTATION] = kept.into();
                delegation.create(copy).await?;
            }
            Step::Delete(copy) => delegation.delete(copy).await?,
            Step::RemoveFinalizer => request.remove_finalizer(RESTORE_FINALIZER).await?,
        }
    }
    let requeue_after = request.object.has_finalizer(RESTORE_FINALIZER).then(|| poll(&outcome));
    Ok(Outcome { requeue_after, ..outcome })
}

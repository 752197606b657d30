//! The rotation of a remote Cluster: a KeyRotation of the same name in the host does the work.

use super::status;
use crate::crd::cluster::ClusterStatus;
use crate::crd::key_rotation::{Key, KeyRotation, KeyRotationStatus, RotationPhase};
use crate::crd::keys::{
    PAUSED_ANNOTATION, PROMOTE_ANNOTATION, REQUESTS_SIGNER_ANNOTATION, ROTATION_FINALIZER,
    ROTATION_FOR_ANNOTATION,
};
use crate::hosted::names::Names;
use crate::hosted::record::Record;
use crate::hosted::remote::{Delegation, delegation};
use crate::hosted::requests::behind_signer;
use crate::hosted::rotation::{Report, has_ended};
use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::{Context, Outcome, Problem, Request};

pub async fn converge(
    context: &Context,
    request: &mut Request,
    cluster: &Object,
) -> Result<Outcome<KeyRotationStatus>, Problem> {
    let own = request.object.clone();
    let own_account = status::outcome(&own, &Names::of(cluster), Some(cluster));
    let is_done = has_ended(&own) || own.is_deleting();
    if is_done && !own.has_finalizer(ROTATION_FINALIZER) {
        return Ok(own_account);
    }
    let delegation = Delegation::open::<KeyRotation>(context, cluster, &own, ROTATION_FOR_ANNOTATION).await?;
    let copy = delegation.copy();
    match copy {
        Some(copy) if is_done && !copy.is_deleting() => delegation.delete(copy).await?,
        Some(copy) => {
            let signer = signer_of_requests(context, cluster, copy).await;
            let commands = JsonPatch::if_any(copy, |patch| match &signer {
                Ok(Some(id)) => {
                    pass_commands(patch, &own, copy).annotate(copy, REQUESTS_SIGNER_ANNOTATION, id)
                }
                _ => pass_commands(patch, &own, copy),
            });
            delegation.patch(copy, commands).await?;
            // Only now, since a pause must reach the host in any case.
            signer?;
        }
        None => {}
    }
    if has_ended(&own) || is_done && copy.is_none() {
        request.remove_finalizer(ROTATION_FINALIZER).await?;
        return Ok(own_account);
    }
    let end = copy.and_then(Report::on).filter(|report| report.phase().is_over());
    let patch = JsonPatch::if_any(&own, |patch| {
        let patch = if own.is_deleting() { patch } else { patch.add_finalizer(&own, ROTATION_FINALIZER) };
        if let Some(report) = &end { report.store(patch, &own) } else { patch }
    });
    if let Some(patch) = patch {
        request.patch(|_, _| patch).await?;
    }
    if copy.is_none() && !request.is_paused() {
        delegation.create(delegation.new_copy(cluster)?).await?;
    }
    let outcome = copy.and_then(delegation::mirrored).unwrap_or(own_account);
    Ok(Outcome { requeue_after: Some(delegation::poll(&outcome)), ..outcome })
}

/// The Cluster's key for service accounts, once the KubeconfigRequests follow it and if the host has yet to hear that.
async fn signer_of_requests(
    context: &Context,
    cluster: &Object,
    copy: &Object,
) -> Result<Option<String>, Problem> {
    let is_awaited = Report::on(copy).is_some_and(|report| {
        report.phase() == RotationPhase::Switching && report.order.keys.contains(&Key::ServiceAccount)
    });
    let id = cluster.parse::<ClusterStatus>("status").unwrap_or_default().service_account_key_id;
    let Some(id) = id.filter(|id| is_awaited && copy.annotation(REQUESTS_SIGNER_ANNOTATION) != Some(id))
    else {
        return Ok(None);
    };
    Ok(behind_signer(context, cluster, &id).await?.is_empty().then_some(id))
}

fn pass_commands(patch: JsonPatch, own: &Object, copy: &Object) -> JsonPatch {
    let differing = [PROMOTE_ANNOTATION, PAUSED_ANNOTATION]
        .into_iter()
        .filter(|key| own.annotation(key) != copy.annotation(key));
    differing.fold(patch, |patch, key| patch.set_entry(ANNOTATIONS, key, own.annotation(key)))
}

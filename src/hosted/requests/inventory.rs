//! Which credentials a Cluster's requests still ask for. A restore drops all others, so that none which was revoked comes back.

use kube::core::ApiResource;

use crate::crd::cluster_restore::ClusterRestore;
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::keys::{
    CLUSTER_UID_LABEL, EXPIRY_ANNOTATION, KEY_ID_ANNOTATION, RESTORE_FINALIZER, REVOKED_ANNOTATION,
    TOKEN_ID_ANNOTATION,
};
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::crd::{Condition, Kind, STALLED};
use crate::hosted::names::{Names, bootstrap_token, kubeconfig_account};
use crate::k8s::Object;
use crate::k8s::object::conditions_of;
use crate::runtime::{ApiError, Context};

/// A Cluster's requests of both kinds, each with its kind's resource.
pub async fn all_requests(
    context: &Context,
    cluster: &Object,
) -> Result<Vec<(ApiResource, Object)>, ApiError> {
    let mut requests = requests_of::<JoinTokenRequest>(context, cluster).await?;
    requests.extend(requests_of::<KubeconfigRequest>(context, cluster).await?);
    Ok(requests)
}

async fn requests_of<K: Kind>(
    context: &Context,
    cluster: &Object,
) -> Result<Vec<(ApiResource, Object)>, ApiError> {
    let Some(resource) = context.served::<K>().await? else { return Ok(Vec::new()) };
    let namespace = context.options().namespace.as_deref().unwrap_or_default();
    let selector = format!("{CLUSTER_UID_LABEL}={}", cluster.uid());
    let requests = context.api().objects(&resource, namespace).list(&selector).await?;
    Ok(requests.into_iter().map(|request| (resource.clone(), request)).collect())
}

/// The names of the hosted tokens and accounts.
pub async fn live_credentials(context: &Context, cluster: &Object) -> Result<Vec<String>, ApiError> {
    let live = |requests: Vec<(ApiResource, Object)>| {
        let requests = requests.into_iter().map(|(_, request)| request);
        requests.filter(|request| !request.is_deleting() && request.annotation(REVOKED_ANNOTATION).is_none())
    };
    let tokens = live(requests_of::<JoinTokenRequest>(context, cluster).await?);
    let kubeconfigs = live(requests_of::<KubeconfigRequest>(context, cluster).await?);
    let tokens = tokens.filter_map(|request| request.annotation(TOKEN_ID_ANNOTATION).map(bootstrap_token));
    Ok(tokens.chain(kubeconfigs.map(|request| kubeconfig_account(request.uid()))).collect())
}

/// The names of the working KubeconfigRequests whose token is not signed with the key that has this ID.
pub async fn behind_signer(context: &Context, cluster: &Object, id: &str) -> Result<Vec<String>, ApiError> {
    let is_behind = |request: &Object| {
        // It is not Ready while the pods restart, and its token works all the same.
        let end = request.annotation(EXPIRY_ANNOTATION).and_then(|text| text.parse().ok());
        end > Some(context.now())
            && Condition::find(&conditions_of(request), STALLED).is_none()
            && request.annotation(KEY_ID_ANNOTATION) != Some(id)
    };
    let requests =
        requests_of::<KubeconfigRequest>(context, cluster).await?.into_iter().map(|(_, request)| request);
    Ok(requests.filter(is_behind).map(|request| request.name().to_owned()).collect())
}

/// A restore of a remote Cluster that has taken [`live_credentials`] to the host, or is about to.
pub(super) async fn restore_under_way(context: &Context, names: &Names) -> Result<Option<Object>, ApiError> {
    let Some(resource) = context.served::<ClusterRestore>().await? else { return Ok(None) };
    let restores = context.api().objects(&resource, &names.namespace).list("").await?;
    Ok(restores.into_iter().find(|restore| {
        restore.has_finalizer(RESTORE_FINALIZER) && restore.field("spec")["clusterName"] == names.cluster
    }))
}

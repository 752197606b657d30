//! What a restore needs to know besides the Cluster's children.

use std::sync::Arc;

use kube::core::ApiResource;

use super::host::Host;
use super::jobs::{self, JobView};
use crate::backup::handover::Keys;
use crate::backup::records::{Record, RestoreRecord};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::resources::jobs::TREFOIL_CONTAINER;
use crate::crd::Kind;
use crate::crd::cluster_restore::Phase;
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::keys::{CLUSTER_UID_LABEL, REVOKED_ANNOTATION, TOKEN_ID_ANNOTATION};
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::hosted::names::{bootstrap_token, kubeconfig_account};
use crate::k8s::{Object, builtin, secret};
use crate::runtime::{ApiError, Context};

pub const HANDOVER_KEY: &str = "identity";

#[derive(Default)]
pub struct RestoreView {
    pub job: Option<JobView>,
    /// The Secret whose identity opens `keys`.
    pub handover: Option<Arc<Object>>,
    /// The archive's, once the Job has handed them over.
    pub keys: Option<Keys>,
    /// The names of the hosted tokens and accounts that a request still asks for.
    pub credentials: Vec<String>,
}

pub async fn observe(host: &Host<'_>, cluster: &Object) -> Result<RestoreView, Error> {
    let job = jobs::observe(host, cluster, &host.names.restore()).await?;
    let mut view =
        RestoreView { job, handover: host.cached_secret(&host.names.restore()), ..RestoreView::default() };
    match RestoreRecord::of(cluster).map(|record| record.phase) {
        Some(Phase::Verifying) => {
            let ended =
                view.job.as_ref().filter(|job| job.end.as_ref().is_some_and(|end| end.failure.is_none()));
            if let (Some(pod), Some(identity)) = (ended.and_then(|job| job.pod.as_ref()), view.identity()) {
                let log = host.objects(&builtin::POD).log(pod.name(), TREFOIL_CONTAINER).await?;
                view.keys = Keys::open(&log, &identity);
            }
        }
        Some(Phase::Loading) => {
            let (_, tokens) = requests::<JoinTokenRequest>(host.context, cluster).await?.unzip();
            let (_, kubeconfigs) = requests::<KubeconfigRequest>(host.context, cluster).await?.unzip();
            let live = |requests: Option<Vec<Object>>| {
                requests
                    .into_iter()
                    .flatten()
                    .filter(|it| !it.is_deleting() && it.annotation(REVOKED_ANNOTATION).is_none())
            };
            let tokens =
                live(tokens).filter_map(|it| it.annotation(TOKEN_ID_ANNOTATION).map(bootstrap_token));
            view.credentials =
                tokens.chain(live(kubeconfigs).map(|it| kubeconfig_account(it.uid()))).collect();
        }
        _ => {}
    }
    Ok(view)
}

impl RestoreView {
    pub fn identity(&self) -> Option<String> {
        secret::text(self.handover.as_ref()?, HANDOVER_KEY)
    }
}

/// A Cluster's requests of one kind, if that is served.
pub async fn requests<K: Kind>(
    context: &Context,
    cluster: &Object,
) -> Result<Option<(ApiResource, Vec<Object>)>, ApiError> {
    let Some(resource) = context.served::<K>().await? else { return Ok(None) };
    let everywhere =
        context.api().objects(&resource, context.options().namespace.as_deref().unwrap_or_default());
    let requests = everywhere.list(&format!("{CLUSTER_UID_LABEL}={}", cluster.uid())).await?;
    Ok(Some((resource, requests)))
}

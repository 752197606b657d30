//! What a restore needs to know besides the Cluster's children.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::core::ApiResource;

use super::host::Host;
use super::jobs::{self, JobView};
use super::workload::Workload;
use crate::backup::handover::Keys;
use crate::backup::records::{Order, Record, RestoreRecord};
use crate::backup::task::Fetched;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::resources::jobs::TREFOIL_CONTAINER;
use crate::crd::Kind;
use crate::crd::cluster_restore::{ClusterRestore, Phase};
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::keys::{CLUSTER_UID_LABEL, REVOKED_ANNOTATION, TOKEN_ID_ANNOTATION};
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::hosted::names::{Names, bootstrap_token, kubeconfig_account};
use crate::k8s::names::is_host;
use crate::k8s::{Object, builtin, secret};
use crate::runtime::{ApiError, Context};

pub const HANDOVER_KEY: &str = "identity";

/// The Secrets that exist only for a restore. They are cached, so every reconcile has them.
#[derive(Default)]
pub struct RestoreSecrets {
    /// Holds the record until a claim does, and the identity that opens what a Job hands over.
    pub handover: Option<Arc<Object>>,
    /// The Cluster's own keys, while it has the backup's in their place.
    pub earlier_keys: Option<Arc<Object>>,
    /// The EncryptionConfiguration that a backup needs, for a person to take over.
    pub encryption: Option<Arc<Object>>,
}

impl RestoreSecrets {
    pub fn read(host: &Host<'_>) -> Self {
        Self {
            handover: host.cached_secret(&host.names.restore()),
            earlier_keys: host.cached_secret(&host.names.earlier_keys()),
            encryption: host.cached_secret(&host.names.backup_encryption()),
        }
    }

    pub fn identity(&self) -> Option<String> {
        secret::text(self.handover.as_ref()?, HANDOVER_KEY)
    }
}

#[derive(Default)]
pub struct RestoreView {
    /// The ClusterRestores that the Cluster's order and its records name, as the server has them now.
    pub restores: Vec<Object>,
    pub job: Option<JobView>,
    /// What the Job has handed over of the archive.
    pub keys: Keys,
    /// Why those could not be read from the Job's log.
    pub log_failure: Option<String>,
    /// Whether the Secret that `mounts` names for the EncryptionConfiguration is known not to exist.
    pub lacks_encryption_secret: bool,
    /// The object with the EncryptionConfiguration, if the Cluster that `restoreFrom` names mounts it too.
    pub shared_encryption: Option<String>,
    /// The names of the hosted tokens and accounts that a request still asks for.
    pub credentials: Vec<String>,
}

pub async fn observe(
    host: &Host<'_>,
    config: &Config,
    cluster: &Object,
    etcd: &Workload,
    secrets: &RestoreSecrets,
) -> Result<RestoreView, Error> {
    let holders =
        etcd.claims.iter().map(|claim| &**claim).chain(secrets.handover.as_deref()).chain([cluster]);
    let records: Vec<_> = holders.filter_map(RestoreRecord::of).collect();
    let orders = records.iter().filter_map(|record| record.order.clone()).chain(Order::of(cluster));
    let mut view = RestoreView {
        restores: restores(host, orders.map(|order| order.name).collect()).await?,
        job: jobs::observe(host, cluster, &host.names.restore()).await?,
        shared_encryption: shared_encryption(host, config),
        ..RestoreView::default()
    };
    let ended = view.job.as_ref().filter(|job| job.has_succeeded());
    let handing = ended.filter(|job| job.report::<Fetched>().is_ok_and(|fetched| fetched.has_handed_over));
    if let (Some(pod), Some(identity)) = (handing.and_then(|job| job.pod.as_ref()), secrets.identity()) {
        // A kubelet that does not answer must not keep a restore from being cancelled or undone.
        match host.objects(&builtin::POD).log(pod.name(), TREFOIL_CONTAINER).await {
            Ok(log) => view.keys = Keys::open(&log, &identity).unwrap_or_default(),
            Err(error) => view.log_failure = Some(error.to_string()),
        }
        if let Some(file) = config.encryption_file().filter(|file| file.is_secret) {
            view.lacks_encryption_secret = host.secret(&file.name).await?.is_none();
        }
    }
    if records.iter().any(|record| matches!(record.phase, Phase::Loading | Phase::Starting)) {
        view.credentials = credentials(host.context, cluster).await?;
    }
    Ok(view)
}

fn shared_encryption(host: &Host<'_>, config: &Config) -> Option<String> {
    let (from, namespace) = (config.restore_from.as_ref()?, &host.names.namespace);
    let is_near = from.namespace.as_ref().is_none_or(|given| given.is_empty() || given == namespace);
    let source = Names { cluster: from.cluster.clone().filter(|_| is_near)?, namespace: namespace.clone() };
    let set = host.cached(ChildKind::StatefulSet, &source.control_plane()).map(Into::into);
    let name = config.encryption_file()?.name;
    Workload { set, ..Workload::default() }.mounts(&name).then_some(name)
}

async fn restores(host: &Host<'_>, names: BTreeSet<String>) -> Result<Vec<Object>, ApiError> {
    let mut found = Vec::new();
    if let (false, Some(resource)) = (names.is_empty(), host.context.served::<ClusterRestore>().await?) {
        for name in names.iter().filter(|name| is_host(name)) {
            found.extend(host.context.api().objects(&resource, &host.names.namespace).get(name).await?);
        }
    }
    Ok(found)
}

async fn credentials(context: &Context, cluster: &Object) -> Result<Vec<String>, ApiError> {
    let (_, tokens) = requests::<JoinTokenRequest>(context, cluster).await?.unzip();
    let (_, kubeconfigs) = requests::<KubeconfigRequest>(context, cluster).await?.unzip();
    let live = |requests: Option<Vec<Object>>| {
        let all = requests.into_iter().flatten();
        all.filter(|request| !request.is_deleting() && request.annotation(REVOKED_ANNOTATION).is_none())
    };
    let tokens =
        live(tokens).filter_map(|request| request.annotation(TOKEN_ID_ANNOTATION).map(bootstrap_token));
    Ok(tokens.chain(live(kubeconfigs).map(|request| kubeconfig_account(request.uid()))).collect())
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

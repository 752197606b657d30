//! What a restore needs to know besides the Cluster's children.

use std::collections::BTreeSet;

use super::record;
use crate::backup::handover::Keys;
use crate::backup::records::{Order, RestoreRecord};
use crate::backup::task::Fetched;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Host, Observed, Workload};
use crate::controllers::cluster::jobs::{self, JobView, TREFOIL_CONTAINER};
use crate::controllers::cluster::pki::{self, Pki};
use crate::crd::cluster_restore::{ClusterRestore, Phase};
use crate::crd::keys::RESTORE_KEEPS_ANNOTATION;
use crate::hosted::names::Names;
use crate::hosted::record::Record;
use crate::hosted::requests::live_credentials;
use crate::k8s::names::is_host;
use crate::k8s::{Object, builtin};
use crate::runtime::ApiError;

#[derive(Default)]
pub struct View {
    pub pki: Pki,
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

pub async fn view(host: &Host<'_>, config: &Config, seen: &Observed) -> Result<View, Error> {
    let cluster = &*seen.cluster;
    let claims = seen.etcd.claims.iter().map(|claim| &**claim);
    let holders = claims.chain(seen.restore_secrets.handover.as_deref()).chain([cluster]);
    let records: Vec<_> = holders.filter_map(RestoreRecord::of).collect();
    let orders = records.iter().filter_map(|record| record.order.clone()).chain(Order::of(cluster));
    let mut view = View {
        pki: pki::observe(host, config, cluster).await?,
        restores: restores(host, orders.map(|order| order.name).collect()).await?,
        job: jobs::observe(host, cluster, &host.names.restore()).await?,
        shared_encryption: shared_encryption(host, config),
        ..View::default()
    };
    let ended = view.job.as_ref().filter(|job| job.has_succeeded());
    let handing = ended.filter(|job| job.report::<Fetched>().is_ok_and(|fetched| fetched.has_handed_over));
    if let (Some(pod), Some(identity)) = (handing.and_then(|job| job.pod.as_ref()), record::identity(seen)) {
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
        view.credentials = live_credentials(host.context, cluster).await?;
        // The requests of a remote Cluster are in its management cluster.
        let afar = view.restores.iter().filter_map(|restore| restore.annotation(RESTORE_KEEPS_ANNOTATION));
        view.credentials
            .extend(afar.flat_map(str::split_whitespace).filter(|name| is_host(name)).map(str::to_owned));
    }
    Ok(view)
}

fn shared_encryption(host: &Host<'_>, config: &Config) -> Option<String> {
    let (from, namespace) = (config.restore_from.as_ref()?, &host.names.namespace);
    let is_near = from.namespace.as_ref().is_none_or(|given| given.is_empty() || given == namespace);
    if !is_near {
        return None;
    }
    let source = Names { cluster: from.cluster.clone()?, namespace: namespace.clone() };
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

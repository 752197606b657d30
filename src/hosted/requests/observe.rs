//! The Cluster and the Secret of a request.

use std::sync::{Arc, OnceLock};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;

use super::error::Error;
use crate::crd::Condition;
use crate::crd::cluster::{FUNCTIONAL, RESTORING, STORAGE_HEALTHY};
use crate::crd::keys::{CLUSTER_UID_LABEL, RESTORES_ANNOTATION};
use crate::hosted::client::ApiServer;
use crate::hosted::clusters::{self, ClusterOf, Clusters};
use crate::hosted::names::Names;
use crate::hosted::remote::is_remote;
use crate::k8s::names::{LABEL_LIMIT, shorten};
use crate::k8s::{Object, builtin};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::owner::check_owner;
use crate::runtime::{ApiError, Cache, Change, Context, FullObject, Problem, Projection, Queue, Request};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

pub struct Observed {
    pub request: Arc<Object>,
    /// The reference by which the request controls its Secret.
    pub owner: OwnerReference,
    pub is_paused: bool,
    pub now: Timestamp,
    pub cluster: Option<Arc<ClusterSummary>>,
    pub cluster_resource: ApiResource,
    /// The Secret that has the request's name, whoever owns it.
    pub secret: Option<Arc<Object>>,
}

/// What the requests for a Cluster depend on.
#[derive(Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct ClusterSummary {
    pub uid: String,
    pub is_deleting: bool,
    pub is_functional: bool,
    pub is_remote: bool,
    /// Whether `clusterctl move` would take it along.
    pub has_plane: bool,
    pub endpoint: Option<String>,
    /// A new one may have taken credentials away.
    pub last_restore: Option<String>,
    /// The CAs that a kubeconfig or a join token is to trust.
    pub ca_key_ids: Vec<String>,
    pub service_account_key_id: Option<String>,
}

impl Projection for ClusterSummary {
    fn project(cluster: &Object) -> Option<Self> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            conditions: Vec<Condition>,
            endpoint: Option<String>,
            last_restore: Option<String>,
            #[serde(rename = "caKeyIDs")]
            ca_key_ids: Vec<String>,
            #[serde(rename = "serviceAccountKeyID")]
            service_account_key_id: Option<String>,
        }

        let Status { conditions, endpoint, last_restore, ca_key_ids, service_account_key_id } =
            cluster.parse("status").unwrap_or_default();
        // Until a restore is on record, a credential that it took away would look revoked.
        let is_restoring = Condition::has_reason(&conditions, STORAGE_HEALTHY, RESTORING);
        // An earlier release kept it in an annotation, and status has it only once the Cluster has been reconciled.
        let annotated = || Some(cluster.annotation(RESTORES_ANNOTATION)?.rsplit(',').next()?.to_owned());
        Some(Self {
            uid: cluster.uid().to_owned(),
            is_deleting: cluster.is_deleting(),
            is_functional: !is_restoring
                && Condition::find(&conditions, FUNCTIONAL).is_some_and(Condition::is_true),
            is_remote: is_remote(cluster),
            has_plane: clusters::owning_control_plane(cluster).is_some(),
            endpoint,
            last_restore: last_restore.or_else(annotated),
            ca_key_ids,
            service_account_key_id,
        })
    }
}

impl Observed {
    /// The Cluster, unless it is going or a Secret that lacks `secret_label` is in the way.
    pub fn usable_cluster(&self, names: &Names, secret_label: &str) -> Result<&ClusterSummary, Error> {
        let cluster = self.cluster.as_deref().filter(|cluster| !cluster.is_deleting);
        let cluster = cluster.ok_or_else(|| clusters::not_found(names))?;
        if let Some(secret) = &self.secret {
            let is_labelled = secret.label(secret_label) == Some(&shorten(self.request.name(), LABEL_LIMIT));
            check_owner(&self.request, "Secret", secret, is_labelled)?;
        }
        Ok(cluster)
    }

    /// What the request passes on to its Secret, with the label that `Action::bind` may have given it only just now.
    pub fn secret_metadata(&self) -> Metadata {
        let mut metadata =
            Metadata { owner: Some(self.owner.clone()), ..Metadata::inherited_from(&self.request) };
        metadata
            .labels
            .extend(self.cluster.as_ref().map(|cluster| (CLUSTER_UID_LABEL.into(), cluster.uid.clone())));
        metadata
    }

    pub fn last_restore(&self) -> Option<&str> {
        self.cluster.as_ref()?.last_restore.as_deref()
    }
}

pub struct Caches {
    pub(super) context: Context,
    pub(super) cluster_of: ClusterOf,
    queue: Queue,
    clusters: Clusters<ClusterSummary>,
    secret_label: &'static str,
    secrets: OnceLock<Cache<FullObject>>,
    lookups: Mutex<HashMap<Names, Arc<Lookup>>>,
}

/// A read of a Cluster's kubeconfig and Service, for all the requests that one change of the Cluster has woken.
struct Lookup {
    cluster: Option<Arc<ClusterSummary>>,
    began: Instant,
    found: OnceCell<Option<ApiServer>>,
}

impl Caches {
    pub fn new(context: &Context, queue: Queue, cluster_of: ClusterOf, secret_label: &'static str) -> Self {
        let clusters = Clusters::new(context, &queue, cluster_of);
        Self {
            context: context.clone(),
            cluster_of,
            queue,
            clusters,
            secret_label,
            secrets: OnceLock::new(),
            lookups: Mutex::default(),
        }
    }

    pub async fn observe(&self, request: &Request, names: &Names) -> Result<Observed, Problem> {
        let (secrets, object) = (self.secrets(), &request.object);
        let (cluster_resource, cluster) = self.clusters.get(names).await?;
        secrets.ready().await?;
        let mut secret = None;
        if cluster.is_some() && !object.is_deleting() {
            secret = secrets
                .get_or_fetch(self.context.api(), &builtin::SECRET, object.namespace(), object.name())
                .await?;
        }
        let (owner, is_paused) = (request.owner_reference(), request.is_paused());
        Ok(Observed {
            request: object.clone(),
            owner,
            is_paused,
            now: request.now,
            cluster,
            cluster_resource,
            secret,
        })
    }

    pub(super) async fn api_server(
        &self,
        names: &Names,
        seen: &Observed,
    ) -> Result<Option<ApiServer>, ApiError> {
        const SHARED_FOR: Duration = Duration::from_secs(1);
        let lookup = {
            let mut lookups = self.lookups.lock();
            lookups.retain(|own, it| {
                it.began.elapsed() < SHARED_FOR && (own != names || it.cluster == seen.cluster)
            });
            let new =
                || Lookup { cluster: seen.cluster.clone(), began: Instant::now(), found: OnceCell::new() };
            lookups.entry(names.clone()).or_insert_with(|| new().into()).clone()
        };
        lookup.found.get_or_try_init(|| ApiServer::find(self.context.api(), names)).await.cloned()
    }

    pub(super) fn secrets(&self) -> &Cache<FullObject> {
        self.secrets.get_or_init(|| {
            let (queue, watch) =
                (self.queue.clone(), self.context.watch(&builtin::SECRET).labels(self.secret_label));
            self.context.cache(watch, move |change| match change {
                Change::Object { namespace, name, .. } => queue.enqueue(namespace, name),
                Change::Availability => queue.enqueue_all(),
            })
        })
    }
}

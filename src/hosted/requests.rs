//! What the kinds share that put a credential for a Cluster into a Secret of their own name.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::core::ApiResource;

use super::client::{ApiServer, Hosted};
use super::clusters::{ClusterOf, Clusters};
use super::kubeconfig::Kubeconfig;
use super::names::Names;
use crate::crd::Condition;
use crate::crd::cluster::{FUNCTIONAL, RESTORING, STORAGE_HEALTHY};
use crate::crd::keys::{CLUSTER_UID_LABEL, RESTORES_ANNOTATION};
use crate::k8s::patch::LABELS;
use crate::k8s::{JsonPatch, Object, builtin};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::owner::{controller_reference, set_controller};
use crate::runtime::child::write::Write;
use crate::runtime::{
    Api, ApiError, Cache, Change, Context, FullObject, Problem, Projection, Queue, Request, Retry, Severity,
};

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
pub struct ClusterSummary {
    pub uid: String,
    pub is_deleting: bool,
    pub is_functional: bool,
    pub endpoint: Option<String>,
    /// A new one may have taken credentials away.
    pub last_restore: Option<String>,
}

impl Projection for ClusterSummary {
    fn project(cluster: &Object) -> Option<Self> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            conditions: Vec<Condition>,
            endpoint: Option<String>,
            last_restore: Option<String>,
        }

        let Status { conditions, endpoint, last_restore } = cluster.parse("status").unwrap_or_default();
        // Until a restore is on record, a credential that it took away would look revoked.
        let is_restoring =
            Condition::find(&conditions, STORAGE_HEALTHY).is_some_and(|it| it.reason == RESTORING);
        // An earlier release kept it in an annotation, and status has it only once the Cluster has been reconciled.
        let annotated = || Some(cluster.annotation(RESTORES_ANNOTATION)?.rsplit(',').next()?.to_owned());
        Some(Self {
            uid: cluster.uid().to_owned(),
            is_deleting: cluster.is_deleting(),
            is_functional: !is_restoring
                && Condition::find(&conditions, FUNCTIONAL).is_some_and(Condition::is_true),
            endpoint,
            last_restore: last_restore.or_else(annotated),
        })
    }
}

impl Observed {
    /// Extends `edit` to label the request with its Cluster, and to have that adopt it. Confirm the owner first.
    pub fn bind(
        &self,
        names: &Names,
        cluster: &ClusterSummary,
        edit: impl FnOnce(JsonPatch) -> JsonPatch,
    ) -> (Option<OwnerReference>, Option<JsonPatch>) {
        let request = &self.request;
        let is_adopted = request.controller().is_none() && request.namespace() == names.namespace;
        let owner =
            is_adopted.then(|| controller_reference(&self.cluster_resource, &names.cluster, &cluster.uid));
        let mut labels = request.metadata.labels.clone().unwrap_or_default();
        labels.insert(CLUSTER_UID_LABEL.into(), cluster.uid.clone());
        let patch = JsonPatch::if_any(request, |patch| {
            let patch = edit(patch).set_map(LABELS, request.metadata.labels.as_ref(), &labels);
            if is_adopted { set_controller(patch, request, owner.as_ref()) } else { patch }
        });
        (owner, patch)
    }

    /// What the request passes on to its Secret, with the label that [`Self::bind`] may have given it only just now.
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

    pub async fn connect(&self, api: &Api, names: &Names) -> Result<(Hosted, Kubeconfig), Problem> {
        let message = format!("waiting for the API server of Cluster {} to answer", names.cluster);
        let unavailable = Problem::new(Severity::Waiting, "ClusterNotFunctional", message);
        if !self.cluster.as_ref().is_some_and(|cluster| cluster.is_functional) {
            return Err(unavailable);
        }
        // No watch of these controllers reports that the kubeconfig is back.
        let target =
            ApiServer::find(api, names).await?.ok_or(Problem { retry: Retry::BackOff, ..unavailable })?;
        Ok((target.connect(api.fence()).map_err(|error| error.problem())?, target.kubeconfig))
    }
}

pub struct Caches {
    context: Context,
    queue: Queue,
    clusters: Clusters<ClusterSummary>,
    secret_label: &'static str,
    secrets: OnceLock<Cache<FullObject>>,
}

impl Caches {
    pub fn new(context: &Context, queue: Queue, cluster_of: ClusterOf, secret_label: &'static str) -> Self {
        let clusters = Clusters::new(context, &queue, cluster_of);
        Self { context: context.clone(), queue, clusters, secret_label, secrets: OnceLock::new() }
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

    pub async fn write_secret(&self, namespace: &str, write: &Write) -> Result<(), ApiError> {
        write.send(&self.context.api().objects(&builtin::SECRET, namespace), self.secrets()).await.map(drop)
    }

    fn secrets(&self) -> &Cache<FullObject> {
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

/// Reads a Go duration such as `1.5h` or `2h45m`, rounded up to seconds.
pub fn parse_expiry(text: &str) -> Result<SignedDuration, &'static str> {
    const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);
    let parsed = text.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative());
    let length = parsed.map(Duration::from).filter(|length| *length <= LONGEST);
    let length =
        length.ok_or("spec.expiry: must be a duration such as 1.5h or 2h45m, of at most 100 years")?;
    Ok(SignedDuration::from_secs_f64(length.as_secs_f64().ceil()))
}

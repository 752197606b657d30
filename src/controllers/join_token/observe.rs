//! Reads what a request depends on: its Cluster and its Secret.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;

use super::config::Config;
use super::error::Error;
use super::resources::is_id;
use crate::crd::cluster::{Cluster, FUNCTIONAL};
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::keys::REQUEST_LABEL;
use crate::crd::{Condition, Kind};
use crate::k8s::{Object, builtin};
use crate::runtime::{Api, Cache, Change, Context, FullObject, Projection, Queue, Request};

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

/// The token that a request is known to have been given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Issued {
    pub id: Option<String>,
    pub expires_at: Option<Timestamp>,
}

impl Issued {
    pub fn recall(request: &Request) -> Self {
        let status = request.status::<JoinTokenRequest>();
        Self { id: status.token_id.filter(|id| is_id(id)), expires_at: status.expires_at.map(|time| time.0) }
    }
}

/// What the requests for a Cluster depend on.
#[derive(PartialEq)]
pub struct ClusterSummary {
    pub uid: String,
    pub is_deleting: bool,
    pub is_functional: bool,
    pub endpoint: Option<String>,
}

impl Projection for ClusterSummary {
    fn project(cluster: &Object) -> Option<Self> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct Status {
            conditions: Vec<Condition>,
            endpoint: Option<String>,
        }
        let Status { conditions, endpoint } = cluster.parse("status").unwrap_or_default();
        Some(Self {
            uid: cluster.uid().to_owned(),
            is_deleting: cluster.is_deleting(),
            is_functional: Condition::find(&conditions, FUNCTIONAL).is_some_and(Condition::is_true),
            endpoint,
        })
    }
}

pub struct Caches {
    cluster_resource: ApiResource,
    clusters: Cache<ClusterSummary>,
    pub secrets: Cache<FullObject>,
}

impl Caches {
    pub fn start(context: &Context, queue: Queue) -> Self {
        let cluster_resource =
            Cluster::resource(context.options().api_group.as_deref(), &queue.resource().version);
        let on_cluster = queue.clone();
        let clusters = context
            .cache(context.watch(&cluster_resource), move |change| enqueue_for_cluster(&on_cluster, &change));
        let secrets =
            context.cache(
                context.watch(&builtin::SECRET).labels(REQUEST_LABEL),
                move |change| match change {
                    Change::Object { namespace, name, .. } => queue.enqueue(namespace, name),
                    Change::Availability => queue.enqueue_all(),
                },
            );
        Self { cluster_resource, clusters, secrets }
    }

    pub async fn observe(&self, api: &Api, request: &Request, config: &Config) -> Result<Observed, Error> {
        tokio::try_join!(self.clusters.ready(), self.secrets.ready())?;
        let (object, cluster) =
            (&request.object, self.clusters.get(&config.cluster.namespace, &config.cluster.cluster));
        let mut secret = None;
        if cluster.is_some() && !object.is_deleting() {
            secret =
                self.secrets.get_or_fetch(api, &builtin::SECRET, object.namespace(), object.name()).await?;
        }
        Ok(Observed {
            request: object.clone(),
            owner: request.owner_reference(),
            is_paused: request.is_paused(),
            now: request.now,
            cluster,
            cluster_resource: self.cluster_resource.clone(),
            secret,
        })
    }
}

fn enqueue_for_cluster(queue: &Queue, change: &Change<'_, ClusterSummary>) {
    let Change::Object { namespace, name, .. } = change else { return queue.enqueue_all() };
    for object in
        queue.objects().iter().filter(|object| object.raw("spec").is_some_and(|spec| spec.contains(name)))
    {
        if Config::read(object)
            .is_ok_and(|it| it.cluster.namespace == *namespace && it.cluster.cluster == *name)
        {
            queue.enqueue(object.namespace(), object.name());
        }
    }
}

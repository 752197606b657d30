//! What every controller is handed.

use std::cmp::Reverse;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::core::{ApiResource, Version};
use parking_lot::RwLock;

use super::metrics::Metrics;
use super::watch::follow;
use super::{Api, ApiError, Cache, Change, Fence, Projection, Readings, Task, Watch};
use crate::crd::Kind;
use crate::crd::cluster::FleetDefaults;
use crate::k8s::Object;
use crate::k8s::builtin;
use crate::k8s::node::Node;
use kube::runtime::watcher::Event;

type NodeListener = Box<dyn Fn(&Change<'_, Node>) + Send + Sync>;

/// How the process runs.
#[derive(Debug, Clone)]
pub struct Options {
    /// The one namespace to serve, or all.
    pub namespace: Option<String>,
    /// The group that replaces the originals' groups.
    pub api_group: Option<String>,
    pub leader_elect: bool,
    pub leader_elect_namespace: Option<String>,
    /// The pod's, or that of the kubeconfig's context. It is filled in at the start.
    pub own_namespace: String,
    pub http_addr: SocketAddr,
    pub allow_cross_namespace_join_tokens: bool,
    /// Trefoil's own image, for the Jobs of backups and restores.
    pub job_image: String,
    pub control_plane_defaults: Arc<FleetDefaults>,
}

impl Options {
    /// Where the Lease is that this process renews, if it has one.
    pub fn lease_namespace(&self) -> Option<&str> {
        self.leader_elect_namespace.as_deref().filter(|_| self.leader_elect)
    }
}

/// The client, options and shared caches of the process. Cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    api: Api,
    options: Options,
    metrics: Arc<Metrics>,
    clock_offset: SignedDuration,
    nodes: OnceLock<Cache<Node>>,
    node_listeners: Arc<RwLock<Vec<NodeListener>>>,
}

impl Context {
    pub(super) fn new(api: Api, options: Options, metrics: Arc<Metrics>) -> Self {
        let (nodes, node_listeners) = Default::default();
        Self(Arc::new(Inner { api, options, metrics, clock_offset: clock_offset(), nodes, node_listeners }))
    }

    /// For a look at a cluster from outside. Its client refuses every write.
    pub(super) fn read_only(api: &Api, namespace: Option<&str>) -> Self {
        let options = Options {
            namespace: namespace.map(str::to_owned),
            api_group: None,
            leader_elect: false,
            leader_elect_namespace: None,
            own_namespace: String::new(),
            http_addr: (Ipv4Addr::LOCALHOST, 0).into(),
            allow_cross_namespace_join_tokens: false,
            job_image: String::new(),
            control_plane_defaults: Arc::default(),
        };
        let fence = Fence::default();
        fence.close_at(tokio::time::Instant::now());
        Self::new(api.fenced(fence), options, Arc::new(Metrics::new()))
    }

    /// The same process at work in another cluster, of which it sees one namespace.
    pub fn abroad(&self, api: Api, namespace: &str) -> Self {
        let options = Options { namespace: Some(namespace.to_owned()), ..self.options().clone() };
        Self::new(api, options, self.metrics().clone())
    }

    pub fn api(&self) -> &Api {
        &self.0.api
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub(super) fn metrics(&self) -> &Arc<Metrics> {
        &self.0.metrics
    }

    pub fn readings(&self) -> &Readings {
        &self.0.metrics.readings
    }

    /// The time in whole seconds, which is all that Kubernetes stores.
    pub fn now(&self) -> Timestamp {
        let second = Timestamp::now().as_second() + self.0.clock_offset.as_secs();
        Timestamp::from_second(second).unwrap_or_default()
    }

    /// One of Trefoil's own kinds, in the first of its versions that the installed CRD serves.
    pub async fn served<K: Kind>(&self) -> Result<Option<ApiResource>, ApiError> {
        self.first_served::<K>(K::VERSIONS).await
    }

    /// The version by which kubectl knows the kind.
    pub(super) async fn preferred<K: Kind>(&self) -> Result<Option<ApiResource>, ApiError> {
        let mut versions = K::VERSIONS.to_vec();
        versions.sort_by_key(|version| Reverse(Version::parse(version).priority()));
        self.first_served::<K>(&versions).await
    }

    async fn first_served<K: Kind>(&self, versions: &[&str]) -> Result<Option<ApiResource>, ApiError> {
        for version in versions {
            let resource = K::resource(self.0.options.api_group.as_deref(), version);
            if self.api().discover(&resource.api_version, &resource.kind).await?.is_some() {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// All objects of a kind in the namespaces that this process serves.
    pub fn watch(&self, resource: &ApiResource) -> Watch {
        Watch::new(resource, self.0.options.namespace.as_deref())
    }

    /// Starts a cache. `listener` runs on the watch's task, so it must be quick.
    pub fn cache<P: Projection>(
        &self,
        watch: Watch,
        listener: impl Fn(Change<'_, P>) + Send + Sync + 'static,
    ) -> Cache<P> {
        Cache::start(self.api().clone(), self.metrics().clone(), watch, listener)
    }

    /// Passes on each object that changes from now on, and keeps none. `None` says that changes may have been missed.
    pub fn changes(
        &self,
        mut watch: Watch,
        listener: impl Fn(Option<&Object>) + Send + Sync + 'static,
    ) -> Task {
        let (api, metrics) = (self.api().clone(), self.metrics().clone());
        watch.skips_list = true;
        let sink = move |event| match event {
            Ok(Event::Apply(object) | Event::Delete(object)) => listener(Some(&object)),
            Ok(Event::InitDone) => listener(None),
            _ => {}
        };
        Task::spawn(async move { follow(&api, &metrics, &watch, sink).await })
    }

    /// The one cache of Nodes, started by the first call. Each call adds a listener for good.
    pub fn nodes(&self, listener: impl Fn(&Change<'_, Node>) + Send + Sync + 'static) -> Cache<Node> {
        self.0.node_listeners.write().push(Box::new(listener));
        let start = || {
            let listeners = self.0.node_listeners.clone();
            self.cache(self.watch(&builtin::NODE).cluster_scoped(), move |change| {
                listeners.read().iter().for_each(|listener| listener(&change));
            })
        };
        self.0.nodes.get_or_init(start).clone()
    }
}

/// Lets tests move the clock, to reach an expiry without waiting for it. Release builds ignore it.
fn clock_offset() -> SignedDuration {
    let seconds = if cfg!(debug_assertions) { std::env::var("TREFOIL_TEST_CLOCK_OFFSET").ok() } else { None };
    SignedDuration::from_secs(seconds.and_then(|seconds| seconds.parse().ok()).unwrap_or_default())
}

//! The watches on everything that Clusters own. All select by label, so nothing unrelated enters memory.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use kube::core::ApiResource;
use parking_lot::Mutex;

use super::packed::Packed;
use super::pods::TOLD_BY_EVENT;
use crate::controllers::cluster::config::children::{ChildKind, WATCH_SELECTOR};
use crate::controllers::cluster::error::NO_NODE_ADDRESS;
use crate::crd::Kind;
use crate::crd::key_rotation::KeyRotation;
use crate::crd::keys::CLUSTER_LABEL;
use crate::hosted::names::Names;
use crate::k8s::node::Node;
use crate::k8s::stateful_set::split_ordinal;
use crate::k8s::{Object, builtin};
use crate::runtime::{ApiError, Cache, Change, Context, Queue, Task, Unavailable, Whole};

/// The names of a Cluster's children keep at least this much of a long name.
const KEPT_OF_NAME: usize = 24;

pub struct Caches {
    /// One for each of [`ChildKind::USUAL`].
    usual: BTreeMap<ChildKind, Cache<Packed>>,
    pub pods: Cache<Packed>,
    pub claims: Cache<Packed>,
    /// Only those that Trefoil maintains. The user's own are fetched by name.
    pub secrets: Cache<Packed>,
    pub rotations: Cache<Packed>,
    pub rotation_resource: ApiResource,
    /// Started by the first NodePort Cluster that has no address, or the first etcd with several members.
    nodes: OnceLock<Cache<Node>>,
    /// Started by the first backup or restore, with a watch on the Jobs' pods.
    jobs: OnceLock<(Cache<Packed>, Task)>,
    _warnings: Task,
    /// Both are started by the first Cluster that has, or had, an ingress.
    ingresses: OnceLock<Cache<Packed>>,
    /// It is replaced when the server stops serving its version.
    tls_routes: Mutex<Option<(&'static ApiResource, Cache<Packed>)>>,
    queue: Queue,
}

impl Caches {
    pub fn start(context: &Context, queue: &Queue) -> Self {
        let watch = |resource: &ApiResource, selector| {
            let queue = queue.clone();
            context.cache(context.watch(resource).labels(selector), move |change| enqueue(&queue, &change))
        };
        let rotation_resource =
            KeyRotation::resource(context.options().api_group.as_deref(), KeyRotation::VERSIONS[0]);
        let for_rotations = queue.clone();
        Self {
            rotations: context.cache(context.watch(&rotation_resource), move |change| {
                enqueue_for_rotation(&for_rotations, &change);
            }),
            rotation_resource,
            usual: ChildKind::USUAL.map(|kind| (kind, watch(kind.resource(), WATCH_SELECTOR))).into(),
            pods: watch(&builtin::POD, WATCH_SELECTOR),
            claims: watch(&builtin::CLAIM, WATCH_SELECTOR),
            secrets: watch(&builtin::SECRET, CLUSTER_LABEL),
            nodes: OnceLock::new(),
            jobs: OnceLock::new(),
            _warnings: context
                .changes(context.watch(&builtin::EVENT).fields("type=Warning"), by_name(queue, subject)),
            ingresses: OnceLock::new(),
            tls_routes: Mutex::default(),
            queue: queue.clone(),
        }
    }

    /// The kind as the server has it, and its cache. `None` for a kind that is not watched.
    pub fn children(&self, kind: ChildKind) -> Option<(&'static ApiResource, Cache<Packed>)> {
        let cache = match kind {
            ChildKind::Job => &self.jobs.get()?.0,
            ChildKind::Ingress => self.ingresses.get()?,
            ChildKind::TlsRoute => return self.tls_routes.lock().clone(),
            _ => self.usual.get(&kind)?,
        };
        Some((kind.resource(), cache.clone()))
    }

    pub fn rotations_of(&self, cluster: &Names) -> Vec<Arc<Object>> {
        self.rotations
            .indexed(&cluster.namespace, &cluster.cluster)
            .iter()
            .map(|request| request.object())
            .collect()
    }

    pub fn jobs(&self, context: &Context) -> &Cache<Packed> {
        let start = || {
            let pods = context.watch(&builtin::POD).labels("component=etcd-backup").metadata_only();
            (
                self.watch(context, &builtin::JOB),
                context.changes(pods, by_name(&self.queue, |pod| Some(pod.name().to_owned()))),
            )
        };
        &self.jobs.get_or_init(start).0
    }

    /// Watches Ingresses, and TLSRoutes if the server has them.
    pub async fn watch_routes(&self, context: &Context) -> Result<(), ApiError> {
        self.ingresses.get_or_init(|| self.watch(context, &builtin::INGRESS));
        if let Some((_, cache)) = self.children(ChildKind::TlsRoute)
            && !matches!(cache.ready().await, Err(Unavailable::Absent(_)))
        {
            return Ok(());
        }
        let mut served = None;
        for resource in &*builtin::TLS_ROUTES {
            if context.api().discover(&resource.api_version, &resource.kind).await?.is_some() {
                served = Some(resource);
                break;
            }
        }
        let mut watched = self.tls_routes.lock();
        if watched.as_ref().map(|(resource, _)| *resource) != served {
            *watched = served.map(|resource| (resource, self.watch(context, resource)));
        }
        Ok(())
    }

    fn watch(&self, context: &Context, resource: &ApiResource) -> Cache<Packed> {
        let queue = self.queue.clone();
        context.cache(context.watch(resource).labels(WATCH_SELECTOR), move |change| enqueue(&queue, &change))
    }

    pub fn nodes(&self, context: &Context) -> &Cache<Node> {
        let queue = self.queue.clone();
        self.nodes.get_or_init(|| context.nodes(move |change| enqueue_for_node(&queue, change)))
    }

    /// Nodes are left out: only a NodePort Cluster without an address needs them.
    pub async fn ready(&self) -> Result<(), Unavailable> {
        for (kind, cache) in &self.usual {
            // A role that predates NetworkPolicies must hold up only the Clusters that write them.
            cache
                .ready()
                .await
                .or_else(|error| (*kind == ChildKind::NetworkPolicy).then_some(()).ok_or(error))?;
        }
        for cache in [&self.pods, &self.claims, &self.secrets] {
            cache.ready().await?;
        }
        Ok(())
    }
}

fn enqueue(queue: &Queue, change: &Change<'_, Packed>) {
    let Change::Object { namespace, old, new, .. } = change else { return queue.enqueue_all() };
    for object in old.iter().chain(new).map(|packed| packed.object()) {
        possible_clusters(&object).for_each(|cluster| queue.enqueue(namespace, cluster));
    }
}

/// Enqueues each Cluster that could have a child with the name which `child` finds in an object.
fn by_name(queue: &Queue, child: fn(&Object) -> Option<String>) -> impl Fn(Option<&Object>) + use<> {
    let queue = queue.clone();
    move |changed| {
        let Some(object) = changed else { return queue.enqueue_all() };
        let name = child(object).unwrap_or_default();
        let Some(rest) = name.strip_prefix("kmc-") else { return };
        for cluster in queue.objects().iter().filter(|cluster| cluster.namespace() == object.namespace()) {
            let is_named = match cluster.name().get(..KEPT_OF_NAME) {
                Some(start) => rest.starts_with(start),
                None => rest
                    .strip_prefix(cluster.name())
                    .is_some_and(|end| end.is_empty() || end.starts_with('-')),
            };
            if is_named {
                queue.enqueue(cluster.namespace(), cluster.name());
            }
        }
    }
}

/// What an Event is about, if status would quote it.
fn subject(event: &Object) -> Option<String> {
    let reason = event.parse::<String>("reason").ok()?;
    TOLD_BY_EVENT.contains(&&*reason).then(|| event.field("regarding")["name"].as_str().map(str::to_owned))?
}

fn enqueue_for_rotation(queue: &Queue, change: &Change<'_, Packed>) {
    let Change::Object { namespace, old, new, .. } = change else { return queue.enqueue_all() };
    if let Some(request) = new.or(*old).map(Whole::object) {
        queue.enqueue(namespace, request.field("spec")["clusterName"].as_str().unwrap_or_default());
    }
}

/// The names of the Clusters that an object may belong to.
///
/// An adopted pod or claim may carry the user's own `cluster` label, and then only its name tells.
fn possible_clusters(object: &Object) -> impl Iterator<Item = &str> {
    let stem = split_ordinal(object.name()).and_then(|(name, _)| Some(name.split_once("kmc-")?.1));
    let is_etcd = object.label("component") == Some("etcd");
    let by_name = stem.and_then(|stem| if is_etcd { stem.strip_suffix("-etcd") } else { Some(stem) });
    [object.label("cluster"), object.label(CLUSTER_LABEL), by_name].into_iter().flatten()
}

/// Enqueues the Clusters whose endpoint was on a node that lost its address, and those that await one.
fn enqueue_for_node(queue: &Queue, change: &Change<'_, Node>) {
    let Change::Object { old, new, .. } = change else { return queue.enqueue_all() };
    let addresses = |node: Option<&Node>| {
        node.iter()
            .flat_map(|node| node.external_addresses().chain(node.internal_addresses()))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (before, after) = (addresses(*old), addresses(*new));
    if before == after {
        return;
    }
    for cluster in queue.objects() {
        // A search of the text spares parsing every status when thousands of nodes join.
        let status = cluster.raw("status").unwrap_or_default();
        // k0smotron's CRD has no endpoint in status, and then any address may be the one.
        let may_use = |address: &String| status.contains(address) || !status.contains(r#""endpoint""#);
        if status.contains(NO_NODE_ADDRESS) || before.iter().any(may_use) {
            queue.enqueue(cluster.namespace(), cluster.name());
        }
    }
}

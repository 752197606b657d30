//! Looks after what no cache covers, and enqueues a Cluster when that changes. It costs far less than a reconcile.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_all;
use kube::core::ApiResource;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::control_plane::observe::Polled;
use super::etcd::observe::connect;
use super::etcd::observe::gateway::Gateway;
use super::gauges::Gauges;
use super::host::{Host, Tasks};
use super::pki::Pki;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::CLUSTER_LABEL;
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::runtime::{Api, Context, Queue, Task, nap};

/// With the deadline of the request, an alarm shows within 30 s.
const LEADER_INTERVAL: Duration = Duration::from_secs(24);
const RETRY: Duration = Duration::from_secs(15);

pub struct Polls {
    queue: Queue,
    /// The user's own Secrets and ConfigMaps, as the last reconcile saw them.
    objects: Tasks<Vec<Polled>>,
    /// The address of etcd's leader, and a digest of the certificates by which it is asked.
    leaders: Tasks<(IpAddr, String)>,
    /// By kind. Each is started by the first Cluster that names such an object.
    edits: Mutex<HashMap<&'static str, Edits>>,
}

impl Polls {
    pub fn new(queue: Queue) -> Self {
        Self { queue, objects: Tasks::default(), leaders: Tasks::default(), edits: Mutex::default() }
    }

    /// Follows etcd's `leader`, the user's own key pairs and the other `objects`, until it is called with others.
    pub fn watch(&self, host: &Host<'_>, pki: &Pki, leader: Option<IpAddr>, mut objects: Vec<Polled>) {
        let (names, context) = (&host.names, host.context);
        let enqueue = || {
            let (queue, names) = (self.queue.clone(), names.clone());
            move || queue.enqueue(&names.namespace, &names.cluster)
        };
        let secrets = pki.pairs.values().map(|found| &*found.secret);
        objects.extend(secrets.filter(|secret| secret.label(CLUSTER_LABEL).is_none()).map(Polled::secret));
        if objects.is_empty() {
            self.objects.stop(names);
        } else {
            self.objects.keep(names, objects, |objects| {
                let edits = objects.iter().map(|object| self.subscribe(context, names, object)).collect();
                (
                    (),
                    Task::spawn(follow_objects(
                        context.api().clone(),
                        names.namespace.clone(),
                        objects,
                        edits,
                        enqueue(),
                    )),
                )
            });
        }
        let Some(address) = leader else { return self.leaders.stop(names) };
        let certificates = pki.digest([CertificateType::Etcd, CertificateType::ApiserverEtcdClient]);
        self.leaders.keep(names, (address, certificates), |_| {
            let (leader, gauges) = (connect(address, host, pki).ok(), Gauges::new(context.readings(), names));
            ((), Task::spawn(follow_leader(leader, gauges, enqueue())))
        });
    }

    pub fn stop(&self, cluster: &Names) {
        self.objects.stop(cluster);
        self.leaders.stop(cluster);
    }

    fn subscribe(&self, context: &Context, names: &Names, object: &Polled) -> watch::Receiver<()> {
        let mut edits = self.edits.lock();
        let edits =
            edits.entry(&object.resource.kind).or_insert_with(|| Edits::start(context, object.resource));
        let mut signals = edits.signals.lock();
        signals.retain(|_, signal| !signal.is_closed());
        signals.entry((names.namespace.clone(), object.name.clone())).or_default().subscribe()
    }
}

type Signals = HashMap<(String, String), watch::Sender<()>>;

/// Tells which objects of a kind change, by namespace and name. It reads no contents, and keeps no object.
struct Edits {
    signals: Arc<Mutex<Signals>>,
    _watch: Task,
}

impl Edits {
    fn start(context: &Context, resource: &ApiResource) -> Self {
        let signals = Arc::new(Mutex::new(Signals::new()));
        let shared = signals.clone();
        let listener = move |changed: Option<&Object>| {
            let (signals, tell) = (shared.lock(), |signal: &watch::Sender<()>| signal.send_replace(()));
            match changed {
                Some(object) => {
                    signals
                        .get(&(object.namespace().into(), object.name().into()))
                        .into_iter()
                        .for_each(tell);
                }
                None => signals.values().for_each(tell),
            }
        };
        Self { signals, _watch: context.changes(context.watch(resource).metadata_only(), listener) }
    }
}

/// The first look finds an edit that came between the reconcile's read and the subscription.
async fn follow_objects(
    api: Api,
    namespace: String,
    objects: Vec<Polled>,
    mut edits: Vec<watch::Receiver<()>>,
    enqueue: impl Fn(),
) {
    loop {
        // Boxed, so that the task is small while it waits.
        match Box::pin(are_unchanged(&api, &namespace, &objects)).await {
            Some(true) => drop(select_all(edits.iter_mut().map(|edit| Box::pin(edit.changed()))).await),
            Some(false) => {
                enqueue();
                nap(RETRY).await;
            }
            None => nap(RETRY).await,
        }
    }
}

async fn are_unchanged(api: &Api, namespace: &str, objects: &[Polled]) -> Option<bool> {
    let mut answer = Some(true);
    for Polled { resource, name, resource_version } in objects {
        match api.objects(resource, namespace).get(name).await {
            Ok(live) if live.as_ref().map(Object::resource_version) != resource_version.as_deref() => {
                return Some(false);
            }
            Ok(_) => {}
            Err(_) => answer = None,
        }
    }
    answer
}

async fn follow_leader(leader: Option<Gateway>, gauges: Gauges, enqueue: impl Fn()) {
    let Some(leader) = leader else { return };
    loop {
        nap(LEADER_INTERVAL).await;
        let answer = Box::pin(leader.status()).await.ok();
        if let Some(answer) = &answer {
            gauges.etcd_size(Some(answer.database_bytes));
        }
        if answer.is_none_or(|answer| answer.leader.is_none() || answer.out_of_space || answer.corrupt) {
            enqueue();
        }
    }
}

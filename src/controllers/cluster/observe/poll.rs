//! Looks at what no watch covers, and enqueues a Cluster when that changes. It costs far less than a reconcile.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use parking_lot::Mutex;

use super::Observed;
use super::etcd::connect;
use super::etcd::gateway::Gateway;
use super::gauges::Gauges;
use super::host::Host;
use super::mounted::Polled;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::crd::cluster::CertificateType::{ApiserverEtcdClient, Etcd};
use crate::crd::keys::CLUSTER_LABEL;
use crate::hosted::names::Names;
use crate::k8s::{Object, builtin};
use crate::runtime::{Api, Queue, Task};

pub const INTERVAL: Duration = Duration::from_secs(15);

pub struct Polls {
    queue: Queue,
    running: Mutex<HashMap<Names, (Expected, Task)>>,
}

/// What the last reconcile saw.
#[derive(Clone, PartialEq)]
struct Expected {
    /// The Secrets and ConfigMaps that the user keeps.
    objects: Vec<Polled>,
    /// etcd's leader, which should have no alarm, and a digest of the certificates by which it is asked.
    leader: Option<(IpAddr, String)>,
}

impl Polls {
    pub fn new(queue: Queue) -> Self {
        Self { queue, running: Mutex::default() }
    }

    pub fn watch(&self, host: &Host<'_>, seen: &Observed) {
        let (expected, mut running) = (Expected::of(seen), self.running.lock());
        if expected.objects.is_empty() && expected.leader.is_none() {
            running.remove(&host.names);
        } else if running.get(&host.names).is_none_or(|(known, _)| *known != expected) {
            let leader =
                expected.leader.as_ref().and_then(|(address, _)| connect(*address, host, &seen.pairs).ok());
            let (api, queue, names, copy) =
                (host.context.api().clone(), self.queue.clone(), host.names.clone(), expected.clone());
            let gauges = Gauges::new(host.context.readings(), &names);
            let task = Task::spawn(async move {
                loop {
                    tokio::time::sleep(INTERVAL).await;
                    // Boxed, so that the task is small while it waits.
                    if !Box::pin(copy.still_holds(&api, &names.namespace, leader.as_ref(), &gauges)).await {
                        queue.enqueue(&names.namespace, &names.cluster);
                    }
                }
            });
            running.insert(host.names.clone(), (expected, task));
        }
    }

    pub fn stop(&self, cluster: &Names) {
        self.running.lock().remove(cluster);
    }
}

impl Expected {
    fn of(seen: &Observed) -> Self {
        let users = seen
            .secrets
            .values()
            .filter(|secret| secret.label(CLUSTER_LABEL).is_none())
            .chain(&seen.data_source_secret);
        let leader = seen.members.as_ref().and_then(|members| members.leader);
        Self {
            objects: users
                .map(|secret| Polled {
                    resource: &builtin::SECRET,
                    name: secret.name().to_owned(),
                    resource_version: Some(secret.resource_version().to_owned()),
                })
                .chain(seen.mounted.versions.iter().cloned())
                .collect(),
            leader: leader.map(|address| (address, digest_of(&seen.pairs, [Etcd, ApiserverEtcdClient]))),
        }
    }

    async fn still_holds(
        &self,
        api: &Api,
        namespace: &str,
        leader: Option<&Gateway>,
        gauges: &Gauges,
    ) -> bool {
        for Polled { resource, name, resource_version } in &self.objects {
            if let Ok(live) = api.objects(resource, namespace).get(name).await
                && live.as_ref().map(Object::resource_version) != resource_version.as_deref()
            {
                return false;
            }
        }
        let Some(leader) = leader else { return true };
        let Ok(answer) = leader.status().await else { return false };
        gauges.etcd_size(Some(answer.database_bytes));
        answer.leader.is_some() && !answer.out_of_space && !answer.corrupt
    }
}

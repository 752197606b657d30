//! Gathers etcd's [`State`] from the caches and from the members themselves.

pub mod gateway;
mod replay;
pub mod views;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use self::gateway::{Gateway, GatewayError};
use self::views::SetView;
use super::spread::Place;
use super::state::{Answer, MAX_MEMBERS, Size, State};
use crate::controllers::cluster::config::children::{ChildKind, Component, ETCD_VOLUME, etcd_claim};
use crate::controllers::cluster::config::{Config, Etcd, etcd_arguments};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Host, Observed, check_child, pods};
use crate::controllers::cluster::pki::Pki;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::k8s::builtin;
use crate::k8s::typed::Pod;

pub struct Members {
    pub state: State,
    pub set: Option<SetView>,
    /// How many members the spec asks for.
    pub size: Size,
    /// The address of the member that gave the member list.
    pub leader: Option<IpAddr>,
    /// The pods that need a snapshot before they restart: the address of each, and the entries that bring one about.
    pub snapshots_due: BTreeMap<usize, (IpAddr, u64)>,
}

pub async fn members(
    host: &Host<'_>,
    config: &Config,
    etcd: &Etcd,
    seen: &Observed,
    pki: &Pki,
) -> Result<Members, Error> {
    let (cluster, live, names) = (&seen.cluster, &seen.etcd, &config.names);
    if let Some(set) = host.cached(ChildKind::StatefulSet, &names.etcd()) {
        check_child(cluster, Component::Etcd, "StatefulSet", &set)?;
    }
    let size = Size::of(etcd.members, config.replicas);
    let set = live.set.as_ref().map(|set| SetView::new(set, etcd));
    let bootstrapped = cluster.annotation(FOUNDED_ANNOTATION).is_some();
    let permit = seen.child(ChildKind::ConfigMap, &names.etcd());
    let is_founding = !bootstrapped && permit.is_some_and(|permit| views::is_bootstrap_config_map(permit));
    let mut state =
        State { bootstrapped, is_founding, set: set.as_ref().map(|view| view.set), ..State::default() };

    // The caches may lag, and miss a claim without labels. Neither may lead to a second bootstrap.
    let mut uncached = Vec::new();
    if set.is_none() {
        let claims = host.objects(&builtin::CLAIM);
        let wanted: Vec<_> = (0..MAX_MEMBERS).map(|ordinal| etcd_claim(names, ordinal)).collect();
        let found = try_join_all(wanted.iter().map(|name| claims.get(name))).await?;
        uncached.extend(found.into_iter().flatten().map(|claim| Arc::new(claim).into()));
    }
    let prefix = format!("{ETCD_VOLUME}-{}", names.etcd());
    for claim in live.claims.iter().chain(&uncached) {
        if let Some(ordinal) = views::ordinal(claim.name(), &prefix) {
            state.claims.insert(ordinal, views::claim(claim, etcd.storage_class.as_deref()));
        }
    }
    let (mut addresses, mut snapshots_due) = (Vec::new(), BTreeMap::new());
    let next = live.set.as_ref().and_then(|set| set.container("etcd"));
    for object in &live.pods {
        let Some(ordinal) = views::ordinal(object.name(), &names.etcd()) else { continue };
        let mut pod = views::pod(object, set.as_ref().and_then(|view| view.revision.as_deref()));
        pod.problem = pods::pod(object, &live.claims).map(|problem| problem.message);
        state.pods.insert(ordinal, pod);
        addresses.extend(views::address(object).map(|address| (ordinal, address)));
        let running = object.spec.containers.iter().find(|container| container.name == "etcd");
        let entries = running.zip(next).and_then(|(running, next)| replay::entries_to_write(running, next));
        snapshots_due.extend(views::address(object).zip(entries).map(|due| (ordinal, due)));
    }
    let mut members = Members { state, set, size, leader: None, snapshots_due };
    members.ask_members(host, &addresses, pki).await;
    Ok(members)
}

/// Where the members run. It is empty until each has a node.
pub async fn places(host: &Host<'_>, seen: &Observed) -> Vec<Place> {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let (pods, (_, wanted)) = (&seen.etcd.pods, seen.etcd.rollout());
    if wanted < 3 || pods.len() < wanted {
        return Vec::new();
    }
    let nodes = host.caches.nodes(host.context);
    // Without the right to list nodes, the cache stays empty and no zone is known.
    drop(nodes.ready().await);
    let has_zones = nodes.scan("", |all| {
        let mut zones = all.filter_map(|(_, node)| node.label(ZONE));
        zones.next().is_some_and(|first| zones.any(|zone| zone != first))
    });
    let place = |pod: &Pod| {
        let node = pod.spec.node_name.clone()?;
        let zone =
            nodes.get("", &node).filter(|_| has_zones).and_then(|node| Some(node.label(ZONE)?.to_owned()));
        Some(Place { pod: pod.name().to_owned(), node, zone })
    };
    pods.iter().map(place).collect::<Option<_>>().unwrap_or_default()
}

pub fn connect(address: IpAddr, host: &Host<'_>, pki: &Pki) -> Result<Gateway, GatewayError> {
    let (authority, client) =
        (pki.authority(CertificateType::Etcd), pki.pair(CertificateType::ApiserverEtcdClient));
    let (Some(authority), Some(client)) = (authority, client) else {
        return Err(GatewayError::NoCertificate);
    };
    Gateway::new(address, &host.names.etcd_service(), authority.trusted(), client, host.context.api().fence())
}

impl Members {
    async fn ask_members(&mut self, host: &Host<'_>, addresses: &[(usize, IpAddr)], pki: &Pki) {
        let replies = join_all(addresses.iter().map(|(_, address)| ask(*address, host, pki))).await;
        let mut gateways = Vec::new();
        for ((ordinal, address), reply) in addresses.iter().zip(replies) {
            let Some(pod) = self.state.pods.get_mut(ordinal) else { continue };
            match reply {
                Ok((gateway, answer)) => {
                    pod.answer = Some(answer);
                    gateways.push((*ordinal, *address, gateway));
                }
                Err(error) => (pod.silence, pod.mistrust) = (Some(error.to_string()), error.mistrust()),
            }
        }
        let leader = self.state.leader();
        let Some((leader, address, gateway)) =
            gateways.into_iter().find(|(ordinal, ..)| Some(*ordinal) == leader)
        else {
            return;
        };
        match gateway.members().await {
            Ok(listed) => {
                let members = listed.iter().map(|member| views::member(member, &host.names.etcd()));
                (self.state.members, self.leader) = (Some(members.collect()), Some(address));
            }
            Err(error) => {
                self.state.pods.entry(leader).and_modify(|pod| pod.silence = Some(error.to_string()));
            }
        }
    }

    pub fn smallest_claim(&self) -> Option<u64> {
        self.state
            .claims
            .values()
            .filter(|claim| !claim.deleting)
            .filter_map(|claim| claim.usable_bytes)
            .min()
    }

    /// The quota for the pod template. It never falls, since the database may have grown into it.
    pub fn quota(&self, claim_bytes: u64) -> u64 {
        let largest = self.state.answers().map(|(_, answer)| answer.database_bytes).max();
        let fitting = etcd_arguments::quota_for(claim_bytes);
        match &self.set {
            Some(view) if view.set.inherited => etcd_arguments::quota_on_takeover(claim_bytes, largest),
            Some(view) => fitting.max(view.given_quota.unwrap_or_default()),
            // The pods have outlived their StatefulSet, and with it the record of their quota.
            None if largest > Some(fitting) => etcd_arguments::quota_on_takeover(claim_bytes, largest),
            None => fitting,
        }
    }
}

async fn ask(address: IpAddr, host: &Host<'_>, pki: &Pki) -> Result<(Gateway, Answer), GatewayError> {
    let gateway = connect(address, host, pki)?;
    let answer = gateway.status().await?;
    Ok((gateway, answer))
}

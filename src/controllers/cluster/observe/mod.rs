//! Reads a Cluster's children, its Secrets and its etcd into plain data.

pub mod address;
pub mod caches;
pub mod certificates;
pub mod data;
pub mod etcd;
pub mod gauges;
pub mod host;
pub mod jobs;
mod last_error;
pub mod mounted;
pub mod pods;
pub mod poll;
pub mod restore;
pub mod rewrite;
pub mod running;
pub mod service_records;
pub mod sidecars;
mod workers;
pub mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;
use serde::de::DeserializeOwned;

use self::data::DataState;
use self::etcd::Members;
use self::host::{Host, check_child};
use self::jobs::JobView;
use self::mounted::Mounted;
use self::restore::{RestoreSecrets, RestoreView};
use self::rewrite::Rewritten;
use self::service_records::{ApiPorts, ClusterIps, FORMER_PORT_PREFIX};
use self::workload::Workload;
use super::config::children::{ChildId, ChildKind, Component};
use super::config::{Config, FEATURE_LEAVES, Pins, is_leaf, issuer_of};
use super::error::Error;
use super::resources::certificates::Inventory;
use super::resources::etcd::claim_name;
use crate::crd::cluster::{CertificateType, ClusterStatus, FleetDefaults, ServiceType};
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::keys::{
    ADDRESS_ANNOTATION, API_PORTS_ANNOTATION, CLUSTER_IPS_ANNOTATION, DEFAULT_REQUESTS_ANNOTATION,
    ISSUED_ANNOTATION, NODE_PORTS_ANNOTATION,
};
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::hosted::address::host_of;
use crate::hosted::client::ApiServer;
use crate::hosted::kubeconfig::Kubeconfig;
use crate::hosted::names::Names;
use crate::k8s::typed::Service;
use crate::k8s::{Object, StringMap, builtin};
use crate::runtime::{ApiError, Context, Problem, Request, Unavailable};

/// What is known of a Cluster. The fields from `secrets` on are filled when a phase names their [`Source`].
#[derive(Default)]
pub struct Observed {
    pub cluster: Arc<Object>,
    pub owner: OwnerReference,
    pub now: Timestamp,
    pub is_paused: bool,
    pub job_image: String,
    pub defaults: Arc<FleetDefaults>,
    pub children: Vec<(ChildId, Arc<Object>)>,
    pub control_plane: Workload,
    pub etcd: Workload,
    /// The Secret that has the kubeconfig's name, whoever owns it.
    pub kubeconfig: Option<Arc<Object>>,
    pub generated_authorities: Vec<Arc<Object>>,
    /// Those that exist, whether or not the spec still has their feature.
    pub feature_leaves: Vec<Arc<Object>>,
    pub restore_secrets: RestoreSecrets,
    /// For a Cluster that is being deleted: the Secrets in its namespace that are too.
    pub going_secrets: Vec<Arc<Object>>,
    /// As it was before this reconcile wrote anything.
    pub data: DataState,
    /// What kine's Secret holds.
    pub data_source: Option<String>,
    pub data_source_secret: Option<Arc<Object>>,
    pub rewritten: Option<Rewritten>,

    pub secrets: BTreeMap<CertificateType, Arc<Object>>,
    pub pairs: Inventory,
    /// Whether etcd's first claim exists without the labels that would bring it into the cache.
    pub has_unlabelled_claim: bool,
    pub node_address: Option<String>,
    /// When the hosted cluster's oldest Node was created, if a former API port depends on that and it is known.
    pub oldest_node: Option<Timestamp>,
    pub mounted: Mounted,
    pub nats_token: Option<Arc<Object>>,
    pub members: Option<Members>,
    pub backup_job: Option<JobView>,
    pub restore: RestoreView,
    /// Its JoinTokenRequests and KubeconfigRequests.
    pub requests: Vec<(ApiResource, Object)>,
}

/// What only some phases need, since it takes requests or time.
#[derive(Clone, Copy)]
pub enum Source {
    KeyPairs,
    Nodes,
    Workers,
    Mounted,
    Routes,
    NatsToken,
    EtcdMembers,
    BackupJob,
    Restore,
}

impl Observed {
    pub async fn read(host: &Host<'_>, request: &Request) -> Result<Self, Problem> {
        host.caches.ready().await?;
        let mut seen = Self {
            owner: request.owner_reference(),
            now: request.now,
            is_paused: request.is_paused(),
            job_image: host.context.options().job_image.clone(),
            defaults: host.context.options().control_plane_defaults.clone(),
            ..Self::default()
        };
        if request.object.is_deleting() {
            seen.going_secrets = host.going_secrets();
        } else {
            seen.kubeconfig = host.secret(&host.names.kubeconfig()).await?;
        }
        seen.refresh(host, request.object.clone());
        seen.data = DataState::trace(
            &seen.cluster,
            &seen.control_plane,
            &seen.etcd,
            seen.generated_authorities.first(),
        );
        Ok(seen)
    }

    /// Reads the caches again, and so takes in this reconcile's writes. The key pairs stay as they were checked.
    pub fn refresh(&mut self, host: &Host<'_>, cluster: Arc<Object>) {
        let names = &host.names;
        self.children = host.children(&cluster);
        self.control_plane = host.workload(&cluster, Component::ControlPlane, &names.control_plane());
        self.etcd = host.workload(&cluster, Component::Etcd, &names.etcd());
        self.kubeconfig = host.cached_secret(&names.kubeconfig()).or(self.kubeconfig.take());
        self.generated_authorities = host.generated_authorities();
        self.feature_leaves = host.generated(FEATURE_LEAVES);
        self.restore_secrets = RestoreSecrets::read(host);
        self.cluster = cluster;
    }

    /// Takes in the server's answer to a write, if that was to a key pair's Secret.
    pub fn record_secret(&mut self, config: &Config, written: Object) {
        if let Some(purpose) = config.pairs().into_iter().find(|pair| config.secret(*pair) == written.name())
        {
            self.secrets.insert(purpose, Arc::new(written));
            self.pairs = certificates::inventory(&self.cluster, config, &self.secrets);
        }
    }

    pub async fn add(&mut self, source: Source, host: &Host<'_>, config: &Config) -> Result<(), Error> {
        match source {
            Source::KeyPairs => self.add_key_pairs(host, config).await?,
            Source::Nodes
                if config.service.type_ == ServiceType::NodePort
                    && config.external_address.is_none()
                    && config.ingress.is_none() =>
            {
                let (nodes, present) = (host.caches.nodes(host.context), self.present_address());
                nodes.ready().await?;
                let families =
                    self.service(ServiceType::NodePort).and_then(|service| service.spec.ip_families);
                // A new address restarts the pods, so older ones get it with their next rollout.
                let is_usable = |address: &str| {
                    address::is_of_family(address, families.as_deref())
                        || self.control_plane.lacks_fixes() && Some(address) == present.as_deref()
                };
                self.node_address = nodes.scan("", |nodes| {
                    address::of_nodes(nodes.map(|(_, node)| node), present.as_deref(), is_usable)
                });
            }
            Source::Workers => self.oldest_node = self.ask_for_oldest_node(host, config).await,
            Source::Mounted => {
                let config_map = self.child(ChildKind::ConfigMap, &config.names.config());
                self.mounted =
                    mounted::observe(host, config, &self.pairs, config_map.map(Arc::as_ref)).await?;
            }
            Source::EtcdMembers if config.etcd().is_some() => {
                self.members = etcd::observe(host, config, &self.cluster, &self.etcd, &self.pairs).await?;
                // That can take seconds, and pods must not be judged by what they were before.
                self.refresh(host, self.cluster.clone());
            }
            Source::BackupJob => {
                self.backup_job = jobs::observe(host, &self.cluster, &host.names.backup()).await?;
            }
            Source::Restore => {
                self.add_key_pairs(host, config).await?;
                self.restore =
                    restore::observe(host, config, &self.cluster, &self.etcd, &self.restore_secrets).await?;
            }
            Source::Routes => self.add_routes(host, config).await?,
            Source::NatsToken if config.nats().is_some() => {
                self.nats_token = host.secret(&host.names.nats_token()).await?;
            }
            Source::Nodes | Source::EtcdMembers | Source::NatsToken => {}
        }
        Ok(())
    }

    async fn add_key_pairs(&mut self, host: &Host<'_>, config: &Config) -> Result<(), ApiError> {
        for purpose in config.pairs() {
            self.secrets.extend(host.secret(&config.secret(purpose)).await?.map(|secret| (purpose, secret)));
        }
        self.pairs = certificates::inventory(&self.cluster, config, &self.secrets);
        // It matters only for whether an authority may be generated.
        if self.lacks_authority(config) && !self.data.has_data() {
            self.has_unlabelled_claim =
                host.objects(&builtin::CLAIM).get(&claim_name(&host.names, 0)).await?.is_some();
        }
        Ok(())
    }

    /// The proxies' leaf goes last when an ingress is removed, so it tells where routes may remain.
    async fn add_routes(&mut self, host: &Host<'_>, config: &Config) -> Result<(), Error> {
        let leaf = host.names.generated_secret(CertificateType::IngressProxy);
        if config.ingress.is_none() && self.feature_leaves.iter().all(|secret| secret.name() != leaf) {
            return Ok(());
        }
        host.caches.watch_routes(host.context).await?;
        for (_, cache) in [ChildKind::Ingress, ChildKind::TlsRoute]
            .into_iter()
            .filter_map(|kind| host.caches.children(kind))
        {
            match cache.ready().await {
                Ok(()) | Err(Unavailable::Absent(_)) => {}
                Err(unavailable) => return Err(unavailable.into()),
            }
        }
        self.children = host.children(&self.cluster);
        Ok(())
    }

    /// Asks only once a former port could be closed, and the pods have moved to the present one.
    async fn ask_for_oldest_node(&self, host: &Host<'_>, config: &Config) -> Option<Timestamp> {
        let first = self.api_ports(config)?.last_joins().map(|(_, time)| time).min()?;
        let set = self.control_plane.set.as_ref()?;
        let is_rolled_out = set.is_observed() && set.status.updated_replicas == Some(set.status.replicas);
        if self.now <= first || !is_rolled_out {
            return None;
        }
        let secret = self.kubeconfig.as_ref()?;
        check_child(&self.cluster, Component::Kubeconfig, "Secret", secret).ok()?;
        let server = ApiServer::new(
            Kubeconfig::read(secret)?,
            &host.names,
            self.service(ServiceType::ClusterIP).as_ref(),
        );
        Box::pin(workers::oldest_node(&server, host.context.api().fence(), first)).await
    }

    pub async fn add_requests(&mut self, context: &Context) -> Result<(), ApiError> {
        let tokens = restore::requests::<JoinTokenRequest>(context, &self.cluster).await?;
        let kubeconfigs = restore::requests::<KubeconfigRequest>(context, &self.cluster).await?;
        for (resource, requests) in tokens.into_iter().chain(kubeconfigs) {
            self.requests.extend(requests.into_iter().map(|request| (resource.clone(), request)));
        }
        Ok(())
    }

    pub fn child(&self, kind: ChildKind, name: &str) -> Option<&Arc<Object>> {
        self.children.iter().find(|(id, _)| id.kind == kind && id.name == name).map(|(_, live)| live)
    }

    pub fn service(&self, service_type: ServiceType) -> Option<Service> {
        Some(self.child(ChildKind::Service, &Names::of(&self.cluster).service(service_type))?.clone().into())
    }

    /// The ports through which workers may have joined. `None` for a Cluster that has never had pods.
    pub fn api_ports(&self, config: &Config) -> Option<ApiPorts> {
        let kept = self.service_record(config, API_PORTS_ANNOTATION);
        let Some(service) = self.service(config.service.type_) else { return kept };
        if kept.is_none() && self.control_plane.set.is_none() {
            return None;
        }
        service_records::decode(config, &service, API_PORTS_ANNOTATION).or_else(|| {
            let ports = service.spec.ports.iter().flatten();
            let named = ports.filter_map(|port| Some((port.name.as_deref()?, port.port)));
            let former = named.clone().filter(|(name, _)| name.starts_with(FORMER_PORT_PREFIX));
            Some(ApiPorts {
                former: former.map(|(_, port)| (port, Time(self.now))).collect(),
                present: named.clone().find(|(name, _)| *name == "api")?.1,
            })
        })
    }

    /// The cluster IPs that the pods were last given.
    pub fn certified_ips(&self, config: &Config) -> Option<Vec<String>> {
        Some(self.service_record::<ClusterIps>(config, CLUSTER_IPS_ANNOTATION)?.addresses)
    }

    fn service_record<T: DeserializeOwned>(&self, config: &Config, key: &str) -> Option<T> {
        let config_map = self.child(ChildKind::ConfigMap, &config.names.config()).map(|live| &**live);
        let claims = self.etcd.claims.iter().chain(&self.control_plane.claims).map(|claim| &**claim);
        let authorities = self.generated_authorities.iter().map(|secret| &**secret);
        let mut keepers = config_map.into_iter().chain(claims).chain(authorities);
        service_records::decode(config, keepers.find(|keeper| keeper.annotation(key).is_some())?, key)
    }

    /// The selector that the pods of a component have, or else the one for new pods.
    pub fn selector(&self, component: Component) -> StringMap {
        let names = Names::of(&self.cluster);
        let present = if component == Component::Etcd {
            // The Service remembers it while the StatefulSet is being replaced.
            let of_service = || {
                Service::from(self.child(ChildKind::Service, &names.etcd_service())?.clone()).spec.selector
            };
            self.etcd.selector().or_else(of_service)
        } else {
            self.control_plane.selector()
        };
        present.unwrap_or_else(|| component.selector(&names))
    }

    /// The address that the pods were given, or else the one in status.
    pub fn present_address(&self) -> Option<String> {
        let given = self.control_plane.set.as_ref().and_then(|set| set.annotation(ADDRESS_ANNOTATION));
        given.map(str::to_owned).or_else(|| {
            let endpoint = self.cluster.parse::<ClusterStatus>("status").ok()?.endpoint?;
            Some(host_of(&endpoint)?.trim_matches(['[', ']']).to_owned())
        })
    }

    /// What the Cluster runs where its spec names nothing.
    pub fn pins(&self) -> Pins {
        let recorded = self.cluster.annotation(NODE_PORTS_ANNOTATION).or(self.data.node_ports.as_deref());
        let recorded = recorded
            .and_then(|ports| ports.split_once(','))
            .and_then(|(api, agents)| Some([api.parse().ok()?, agents.parse().ok()?]));
        let of_service = || {
            let ports = self.service(ServiceType::NodePort)?.spec.ports?;
            let port = |name| ports.iter().find(|port| port.name.as_deref() == Some(name))?.node_port;
            Some([port("api")?, port("konnectivity")?])
        };
        // A LimitRange might refuse them, which must not be found out in the middle of an older Cluster's rollout.
        let requests = self.cluster.annotation(DEFAULT_REQUESTS_ANNOTATION);
        Pins {
            node_ports: recorded.or_else(of_service),
            defaults: self.defaults.clone(),
            has_default_requests: requests.map_or(!self.data.has_data(), |given| given == "true"),
            ..self.data.pins(&self.cluster)
        }
    }

    pub fn lacks_authority(&self, config: &Config) -> bool {
        config.pairs().iter().any(|pair| !is_leaf(*pair) && !self.pairs.contains_key(pair))
    }

    /// Whether Trefoil has issued one of etcd's leaves, which adopted pods then have yet to read.
    pub fn has_issued_leaves(&self) -> bool {
        self.secrets.iter().any(|(pair, secret)| {
            issuer_of(*pair) == Some(CertificateType::Etcd) && secret.annotation(ISSUED_ANNOTATION).is_some()
        })
    }
}

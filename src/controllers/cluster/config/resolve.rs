//! Turns a Cluster into [`Config`], or says which field is wrong.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::backup::Backup;
use super::patches::Patch;
use super::spellings::{Ignored, given};
use super::version::k0s_tag;
use super::{
    ApiService, Config, DataVolume, Pins, etcd_arguments, flags, k0s_config, k0s_schema, storage, volumes,
};
use crate::controllers::cluster::error::Error;
use crate::crd::Json;
use crate::crd::cluster::{
    ClusterSpec, DEFAULT_API_PORT, DEFAULT_IMAGE, DEFAULT_KONNECTIVITY_PORT, ExtraMetadata, ServiceSpec,
    ServiceType, StorageType,
};
use crate::crd::keys::DROPPED_SERVICE_PREFIX;
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::k8s::names::{is_dns_label, is_host};
use crate::runtime::child::metadata::Metadata;

/// Ports on which k0s and its components listen inside the pod.
const RESERVED_PORTS: [i32; 5] = [8092, 8133, 9443, 10257, 10259];

/// Every child gets a copy of the Cluster's labels and annotations.
const MAX_INHERITED: usize = 1000;

/// Names the fields of `spec` that Trefoil does not implement.
pub fn unsupported(spec: &ClusterSpec) -> Option<Error> {
    let field = |json: &Option<Json>, name| json.as_ref().and_then(|json| json.0.get(name).cloned());
    let features = [
        ("spec.ingress", spec.ingress.is_some()),
        ("spec.monitoring", field(&spec.monitoring, "enabled") == Some(json!(true))),
        ("spec.storage.type nats", spec.storage.as_ref().and_then(|it| it.type_) == Some(StorageType::Nats)),
        ("spec.remoteHostCluster", field(&spec.remote_host_cluster, "kubeconfigRef").is_some()),
        ("spec.kubeconfigRef", spec.kubeconfig_ref.is_some()),
    ];
    let used: Vec<_> = features.into_iter().filter_map(|(name, used)| used.then_some(name)).collect();
    (!used.is_empty()).then(|| Error::Unsupported(used.join(" or ")))
}

impl Config {
    /// Checks everything that the schema does as well, because the installed CRD may be k0smotron's.
    pub fn resolve(cluster: &Object, mut spec: ClusterSpec, pins: &Pins) -> Result<Self, Error> {
        let names = Names::of(cluster);
        if !is_dns_label(&names.cluster) {
            let message = "metadata.name must have at most 63 characters and no dot: it names Services";
            return Err(Error::InvalidSpec(message.into()));
        }
        let mut ignored = Ignored::default();
        let storage = storage::resolve(&mut spec, pins, &mut ignored)?;
        let version = k0s_tag(&given(spec.version).unwrap_or_else(|| pins.k0s_version.clone()));
        let older_flags = ("controllerPlaneFlags", spec.controller_plane_flags);
        let flags =
            ignored.pick(older_flags, ("controlPlaneFlags", spec.control_plane_flags)).unwrap_or_default();
        let certificate_refs = spec
            .certificate_refs
            .into_iter()
            .flatten()
            .map(|it| (it.type_, given(it.name).unwrap_or_else(|| names.generated_secret(it.type_))));
        let mut config = Self {
            inherited: Metadata::inherited_from(cluster),
            replicas: spec.replicas.unwrap_or(1),
            image: image(given(spec.image).as_deref().unwrap_or(DEFAULT_IMAGE), &version)?,
            version,
            external_address: given(spec.external_address),
            service: service(cluster, spec.service.unwrap_or_default(), &mut ignored)?,
            k0s_config: k0s_config::resolve(spec.k0s_config)?,
            arguments: flags::arguments(&flags, &mut ignored)?,
            flags,
            storage,
            has_sqlite_secret: false,
            data_volume: volumes::data_volume(&names, spec.persistence.unwrap_or_default(), &mut ignored)?,
            certificate_refs: certificate_refs.collect(),
            manifests: volumes::manifests(&names, spec.manifests.unwrap_or_default())?,
            mounts: volumes::mounts(spec.mounts.unwrap_or_default())?,
            resources: spec.resources.map_or_else(|| json!({}), |resources| resources.0),
            service_account: given(spec.service_account),
            topology_spread_constraints: values(spec.topology_spread_constraints),
            kubeconfig_metadata: spec.kubeconfig_secret_metadata.unwrap_or_default(),
            patches: Patch::parse_all(spec.patches.unwrap_or_default())?,
            etcd_prefix: pins.etcd_prefix.clone().unwrap_or_else(|| names.cluster.clone()),
            backup_store: spec.backup.as_ref().map(|backup| backup.store.clone()),
            backup: spec.backup.map(Backup::resolve),
            restore_from: spec.restore_from,
            ignored: Vec::new(),
            names,
        };
        config.check()?;
        k0s_schema::check(&config.k0s_config, &config.version, &mut ignored)?;
        k0s_config::check(&config)?;
        k0s_config::note_overridden(&config, &mut ignored);
        for patch in config.patches.iter().filter(|patch| !patch.has_target(config.etcd().is_some())) {
            ignored.note(&format!("patches[{}]", patch.position), "no child has that kind and component");
        }
        config.ignored = ignored.0;
        Ok(config)
    }

    /// The rules that span several fields.
    fn check(&self) -> Result<(), Error> {
        if self.inherited.labels.len() + self.inherited.annotations.len() > MAX_INHERITED {
            return Err(Error::InvalidSpec(format!(
                "metadata has more labels and annotations than the limit of {MAX_INHERITED}"
            )));
        }
        if self.replicas < 0 {
            return Err(Error::invalid("replicas", "must not be negative"));
        }
        if self.uses_sqlite() {
            storage::check_sqlite_replicas(self.replicas)?;
        }
        if self.external_address.as_deref().is_some_and(|address| !is_host(address)) {
            return Err(Error::invalid(
                "externalAddress",
                "must be an IP address or a host name, with no port",
            ));
        }
        if self.certificate_refs.values().any(|name| !is_host(name)) {
            return Err(Error::invalid("certificateRefs", "each name must be the name of a Secret"));
        }
        if let Some(etcd) = self.etcd() {
            etcd_arguments::check(&etcd.args)
                .map_err(|complaint| Error::invalid("storage.etcd.args", complaint))?;
        }
        volumes::check(self)
    }

    /// Whether every restart of the pod empties the hosted cluster.
    pub fn is_ephemeral(&self) -> bool {
        self.uses_sqlite() && self.data_volume == DataVolume::EmptyDir
    }
}

fn values(list: Option<Vec<Json>>) -> Vec<Value> {
    list.into_iter().flatten().map(|json| json.0).collect()
}

fn image(repository: &str, tag: &str) -> Result<String, Error> {
    let last_part = repository.rsplit('/').next().unwrap_or_default();
    if last_part.contains([':', '@']) || repository.contains(char::is_whitespace) {
        return Err(Error::invalid("image", "must be an image without a tag: spec.version gives the tag"));
    }
    if tag.len() > 128 || !tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        return Err(Error::invalid("version", "must be a k0s version, such as v1.35.7-k0s.0"));
    }
    Ok(format!("{repository}:{tag}"))
}

fn service(cluster: &Object, spec: ServiceSpec, ignored: &mut Ignored) -> Result<ApiService, Error> {
    let port =
        |field: &str, port: Option<i32>, default| match port.filter(|port| *port != 0).unwrap_or(default) {
            port if RESERVED_PORTS.contains(&port) => Err(Error::invalid(field, "k0s uses this port itself")),
            port @ 1..=65535 => Ok(port),
            _ => Err(Error::invalid(field, "must be between 1 and 65535")),
        };
    let mut service = ApiService {
        type_: spec.type_.unwrap_or_default(),
        api_port: port("service.apiPort", spec.api_port, DEFAULT_API_PORT)?,
        konnectivity_port: port(
            "service.konnectivityPort",
            spec.konnectivity_port,
            DEFAULT_KONNECTIVITY_PORT,
        )?,
        metadata: ExtraMetadata {
            labels: spec.labels.or_else(|| dropped(cluster, "labels")).unwrap_or_default(),
            annotations: spec.annotations.or_else(|| dropped(cluster, "annotations")).unwrap_or_default(),
        },
        load_balancer_class: given(
            spec.load_balancer_class.or_else(|| dropped(cluster, "loadBalancerClass")),
        ),
        external_traffic_policy: given(
            spec.external_traffic_policy.or_else(|| dropped(cluster, "externalTrafficPolicy")),
        ),
    };
    if service.api_port == service.konnectivity_port {
        return Err(Error::invalid("service.konnectivityPort", "must differ from apiPort"));
    }
    if service.type_ != ServiceType::LoadBalancer && service.load_balancer_class.take().is_some() {
        ignored.note("service.loadBalancerClass", "it needs type LoadBalancer");
    }
    if service.type_ == ServiceType::ClusterIP && service.external_traffic_policy.take().is_some() {
        ignored.note("service.externalTrafficPolicy", "it needs type NodePort or LoadBalancer");
    }
    Ok(service)
}

fn dropped<T: DeserializeOwned>(cluster: &Object, field: &str) -> Option<T> {
    serde_json::from_str(cluster.annotation(&format!("{DROPPED_SERVICE_PREFIX}{field}"))?).ok()
}

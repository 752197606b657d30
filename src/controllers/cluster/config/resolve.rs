//! Turns a Cluster into [`Config`], or says which field is wrong.

use serde_json::{Value, json};

use super::audit::Audit;
use super::backup::Backup;
use super::patches::Patch;
use super::spellings::{Ignored, given};
use super::{
    Config, DataVolume, Monitoring, Pins, etcd_arguments, flags, images, ingress, k0s_config, k0s_schema,
    mounted, service, storage, volumes,
};
use crate::controllers::cluster::error::Error;
use crate::crd::Json;
use crate::crd::cluster::{ClusterSpec, MonitoringSpec};
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::k8s::names::{is_dns_label, is_host};
use crate::runtime::child::metadata::Metadata;

/// Every child gets a copy of the Cluster's labels and annotations.
const MAX_INHERITED: usize = 1000;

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
        let (image, version) = images::k0s(spec.image, spec.version, &pins.k0s_version)?;
        let older_flags = ("controllerPlaneFlags", spec.controller_plane_flags);
        let flags =
            ignored.pick(older_flags, ("controlPlaneFlags", spec.control_plane_flags)).unwrap_or_default();
        let certificate_refs = spec.certificate_refs.into_iter().flatten().map(|reference| {
            (
                reference.type_,
                given(reference.name).unwrap_or_else(|| names.generated_secret(reference.type_)),
            )
        });
        let persistence = spec.persistence.unwrap_or_default();
        let mut config = Self {
            inherited: inherited(cluster),
            replicas: spec.replicas.unwrap_or(1),
            image,
            version,
            external_address: given(spec.external_address),
            service: service::resolve(cluster, spec.service.unwrap_or_default(), pins, &mut ignored)?,
            ingress: spec.ingress.map(|ingress| ingress::resolve(ingress, &mut ignored)).transpose()?,
            monitoring: spec
                .monitoring
                .filter(|monitoring| monitoring.enabled == Some(true))
                .map(monitoring)
                .transpose()?,
            defaults: pins.defaults.clone(),
            has_default_requests: pins.has_default_requests,
            k0s_config: k0s_config::resolve(spec.k0s_config)?,
            arguments: flags::arguments(&flags, &mut ignored)?,
            flags,
            storage,
            data_source: None,
            has_sqlite_secret: false,
            default_claim: if pins.has_default_claim {
                volumes::default_claim(&names, &persistence)
            } else {
                None
            },
            data_volume: volumes::data_volume(&names, persistence, &mut ignored)?,
            certificate_refs: certificate_refs.collect(),
            has_admin_signer: false,
            wants_encryption: spec.encryption.is_some_and(|encryption| encryption.enabled == Some(true)),
            has_encryption_key: pins.has_encryption_key,
            audit: spec.audit.map(Audit::resolve).transpose()?,
            has_network_policies: (spec.network_policy.and_then(|policy| policy.enabled))
                .unwrap_or(pins.defaults.network_policy.enabled),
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
        // A backup's kubeconfigs may be signed by its CA, so a restore decides whether there is a signer.
        let gets_signer = pins.is_new && config.restore_from.is_none();
        config.has_admin_signer = (pins.has_admin_signer || gets_signer) && config.can_trust_bundles();
        config.check_encryption()?;
        config.check_audit()?;
        config.check()?;
        config.set_sqlite_secret(pins.has_sqlite_data);
        if config.ingress.is_some() {
            ingress::complete(&mut config)?;
        }
        k0s_schema::check(&config.k0s_config, &config.version, &mut ignored)?;
        k0s_config::check(&config)?;
        k0s_config::note_overridden(&config, &mut ignored);
        for patch in config.patches.iter().filter(|patch| !patch.has_target(&config)) {
            ignored.note(&format!("patches[{}]", patch.position), "no child has that kind and component");
        }
        if mounted::references(&config).1 > 0 {
            ignored.0.push(format!(
                "spec.manifests and spec.mounts name more than {} ConfigMaps and Secrets, so Trefoil \
                 does not restart the pods for an edit of those beyond that number",
                mounted::MOST_FOLLOWED
            ));
        }
        if config.backup.iter().flatten().any(Backup::is_never_due) {
            ignored.note("backup.schedule", "that day never comes, so only a request takes a backup");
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
        let ports = [self.service.api_port, self.service.konnectivity_port];
        if let Some(position) =
            ports.iter().position(|port| self.monitoring.is_some() && Monitoring::PORTS.contains(port))
        {
            return Err(Error::invalid(
                service::PORT_FIELDS[position],
                "the monitoring sidecars use this port",
            ));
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

fn monitoring(spec: MonitoringSpec) -> Result<Monitoring, Error> {
    Ok(Monitoring {
        prometheus_image: images::checked("monitoring.prometheusImage", spec.prometheus_image)?,
        proxy_image: images::checked("monitoring.proxyImage", spec.proxy_image)?,
    })
}

/// k0smotron leaves the scrape annotations of its pods on the Cluster, and they are wrong for any other child.
fn inherited(cluster: &Object) -> Metadata {
    let (mut metadata, scrape) = (Metadata::inherited_from(cluster), Monitoring::annotations());
    if scrape.iter().all(|(key, value)| metadata.annotations.get(key) == Some(value)) {
        metadata.annotations.retain(|key, _| !scrape.contains_key(key));
    }
    metadata
}

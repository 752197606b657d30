//! Renders the control plane's children, and marks those that must be written although no input has changed.

use serde_json::{Value, json};

use super::contents::Contents;
use super::rollout;
use crate::controllers::cluster::config::audit::{Audit, POLICY_FILE, policy_at};
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::k0s_config::DATA_SOURCE_KEY;
use crate::controllers::cluster::config::{Config, Kine, Storage, check_data_source};
use crate::controllers::cluster::control_plane::hosted_spec::Rewritten;
use crate::controllers::cluster::control_plane::observe::Mounted;
use crate::controllers::cluster::control_plane::resources::{self, RuntimeInputs};
use crate::controllers::cluster::control_plane::service_records::{self, ClusterIps};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::{Child, Observed, update};
use crate::controllers::cluster::pki::{Pki, Trust, start_check};
use crate::crd::cluster::CertificateType::Encryption;
use crate::crd::keys::{
    ADDRESS_ANNOTATION, API_PORTS_ANNOTATION, CLUSTER_IPS_ANNOTATION, START_INPUTS_ANNOTATION,
    TRUST_ANNOTATION,
};
use crate::hosted::record::Record;
use crate::k8s::StringMap;
use crate::k8s::hash::digest;
use crate::runtime::Problem;

/// What the earlier features have settled.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub config: &'a Config,
    pub data: &'a Data,
    pub pki: &'a Pki,
    pub holds: &'a Holds,
    /// The provider of `spec.encryption` with which every new pod must write.
    pub writer: Option<&'a str>,
}

/// Where the API server is reached.
#[derive(Clone, Default)]
pub struct Address {
    /// A host name or an IP address.
    pub host: String,
    /// Whether the pods have yet to be given it.
    pub is_new: bool,
    /// The cluster IPs of the Service behind it.
    pub service_ips: Vec<String>,
}

pub struct Rendered {
    pub runtime: RuntimeInputs,
    /// With the user's patches, in the order of writing.
    pub children: Vec<Child>,
    /// A copy of the StatefulSet among them.
    pub set: Child,
}

pub struct Renderer<'a> {
    pub inputs: Inputs<'a>,
    pub seen: &'a Observed,
    pub contents: Contents<'a>,
    pub mounted: &'a Mounted,
}

impl<'a> Renderer<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        seen: &'a Observed,
        mounted: &'a Mounted,
        rewritten: Option<&'a Rewritten>,
    ) -> Self {
        Self {
            inputs,
            seen,
            mounted,
            contents: Contents::new(inputs.config, seen, inputs.pki, mounted, rewritten),
        }
    }

    /// Keeps the former cluster IPs where a change of those alone would restart pods that do not need them.
    pub fn render(&self, address: &Address) -> Result<Rendered, Error> {
        if let Some(former) = service_records::certified_ips(self.inputs.config, self.seen)
            && former != address.service_ips
            && !resources::is_name_of_service(self.inputs.config, &address.host)
        {
            let unchanged = self.render_at(&address.host, former)?;
            if !update::would_rewrite(&unchanged.set, self.seen) {
                return Ok(unchanged);
            }
        }
        self.render_at(&address.host, address.service_ips.clone())
    }

    pub fn render_at(&self, host: &str, service_ips: Vec<String>) -> Result<Rendered, Error> {
        let (config, seen) = (self.inputs.config, self.seen);
        let runtime = self.runtime_inputs(host, service_ips)?;
        if let Some(advice) = seen.control_plane.terminating_claim() {
            return Err(Error::ClaimTerminating(advice));
        }
        let children =
            resources::workload(config, &seen.selector(Component::ControlPlane), &runtime).into_iter();
        let mut children: Vec<_> = children.map(|child| child.patched(config)).collect::<Result<_, _>>()?;
        let set = children.iter_mut().find(|child| child.kind == ChildKind::StatefulSet);
        let set = set.ok_or_else(|| Problem::failure("InternalError", "no StatefulSet was rendered"))?;
        let mut record = self.inputs.data.record(config);
        record.insert(ADDRESS_ANNOTATION.into(), runtime.address.clone());
        annotate(set, &record);
        let adopts_old_pods = self.adopts_old_pods(set, &runtime);
        set.force = adopts_old_pods || self.wakes_on_old_template(set);

        // A pod template of this release needs this release's config and entrypoint.
        let (rolls_out, set) = (update::would_rewrite(set, seen), set.clone());
        for child in children.iter_mut().filter(|child| child.kind != ChildKind::StatefulSet) {
            if child.component == Component::Config {
                annotate(child, &self.records(&runtime, &set));
            }
            child.force = adopts_old_pods || rolls_out && has_other_data(child, seen);
        }
        Ok(Rendered { runtime, children, set })
    }

    fn runtime_inputs(&self, host: &str, service_ips: Vec<String>) -> Result<RuntimeInputs, Error> {
        let Inputs { config, pki, writer, .. } = self.inputs;
        let mut data_source = "";
        if let Storage::Kine(Kine::Secret(name)) = &config.storage {
            let missing = || Error::DataSourceMissing { secret: name.clone(), key: DATA_SOURCE_KEY };
            data_source = config.data_source.as_deref().ok_or_else(missing)?;
            check_data_source(name, data_source, config.replicas)?;
        }
        // A lone key is the writer anyway. Of two, the pods that may have started with either first must go.
        let chosen = writer.filter(|_| pki.trusted_ids(Encryption).len() > 1);
        Ok(RuntimeInputs {
            address: host.to_owned(),
            service_ips,
            // Hashed with the private keys, so that the digest is no help in guessing a database password.
            secrets: digest([&pki.digest(config.mounted_pairs()), data_source].into_iter().chain(chosen)),
            writer_check: writer.and_then(|name| start_check::of_writer(name, pki)),
            renewed_at: rollout::renewed_at(config, &self.seen.control_plane, self.seen.now),
            contents: self.contents.digest(),
            bundles: pki.bundles(),
            audit_policy: config.audit.as_ref().map(|audit| self.audit_policy(audit)).transpose()?,
        })
    }

    /// The pods keep the copy that they have while the user's is missing or invalid.
    fn audit_policy(&self, audit: &Audit) -> Result<Value, Error> {
        let copy = || {
            let live = self.seen.child(ChildKind::ConfigMap, &self.inputs.config.names.audit())?;
            serde_json::from_str(live.field("data")[POLICY_FILE].as_str()?).ok()
        };
        match (audit, self.mounted.audit_policy.clone()) {
            (Audit::Level(level), _) => Ok(policy_at(*level)),
            (_, Some(read)) => read.or_else(|refusal| copy().ok_or(refusal)),
            (_, None) => Ok(copy().unwrap_or_default()),
        }
    }

    /// Adoption takes the pods to be up to date, unless there is evidence that they are not.
    fn adopts_old_pods(&self, wanted: &Child, runtime: &RuntimeInputs) -> bool {
        let live = &self.seen.control_plane;
        live.is_unrecorded()
            && (self.inputs.pki.has_issued_etcd_leaf()
                || runtime.renewed_at.is_some()
                || live.set.as_ref().is_some_and(|set| rollout::differs_plainly(set, wanted)))
    }

    /// A Cluster that scales up from zero has no pod to restart, so it gets whatever was waiting for a rollout.
    fn wakes_on_old_template(&self, wanted: &Child) -> bool {
        let live = &self.seen.control_plane;
        let is_waking = live.pods.is_empty()
            && self.inputs.config.replicas > 0
            && live.set.as_ref().is_some_and(|set| set.replicas() == 0);
        is_waking
            && (resources::lacks_fixes(live)
                || update::awaits_defaults(wanted, self.seen)
                || self.inputs.holds.stopped_template)
    }

    /// What the config ConfigMap remembers. On a StatefulSet that a webhook changes, a new annotation would restart pods.
    fn records(&self, runtime: &RuntimeInputs, set: &Child) -> StringMap {
        let config = self.inputs.config;
        let ips = service_records::encode(config, &ClusterIps { addresses: runtime.service_ips.clone() });
        let service = self.seen.service(config.service.type_);
        let ports = service.and_then(|service| Some(service.annotation(API_PORTS_ANNOTATION)?.to_owned()));
        let of_contents = self.contents.records(set.template_annotation(START_INPUTS_ANNOTATION));
        let trust = Trust::read(self.seen).unwrap_or_else(|| Trust::new(self.inputs.pki)).text();
        let entries = [
            (CLUSTER_IPS_ANNOTATION, Some(ips)),
            (API_PORTS_ANNOTATION, ports),
            (TRUST_ANNOTATION, Some(trust)),
        ]
        .into_iter()
        .chain(of_contents);
        entries.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

fn annotate(child: &mut Child, annotations: &StringMap) {
    json_patch::merge(&mut child.object, &json!({"metadata": {"annotations": annotations}}));
}

fn has_other_data(child: &Child, seen: &Observed) -> bool {
    let live = seen.child(child.kind, &child.name);
    child.kind == ChildKind::ConfigMap && live.is_some_and(|live| live.field("data") != child.object["data"])
}

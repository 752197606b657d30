//! The checks of a spec that need more than the spec itself.

use super::versions;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::config::k0s_config::DATA_SOURCE_KEY;
use crate::controllers::cluster::config::{Config, Kine, Storage, is_sqlite};
use crate::controllers::cluster::control_plane::nats;
use crate::controllers::cluster::control_plane::resources::ingress::routes;
use crate::controllers::cluster::control_plane::resources::{self, RuntimeInputs};
use crate::controllers::cluster::data::{Data, pins, record};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::etcd::resources::Builder;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::jobs::Jobs;
use crate::controllers::cluster::network_policy;
use crate::controllers::cluster::restore;
use crate::crd::cluster::{Cluster, ClusterSpec};
use crate::k8s::{Object, secret};

/// What is known of a spec before the first write.
#[derive(Default)]
pub struct Verdict {
    /// Why the spec cannot be acted on.
    pub refusal: Option<Error>,
    /// Why no feature was even looked at.
    pub unexamined: Option<Error>,
    /// Parts of the spec that have no effect.
    pub ignored: Vec<String>,
    pub has_ingress: bool,
    /// The Secret or ConfigMap with the keys of the encryption at rest.
    pub encryption_keys: Option<String>,
}

impl Verdict {
    /// For a spec that has no config, or could not be pinned.
    pub fn unexamined(error: Error) -> Self {
        let refusal = if matches!(error, Error::Failed(_)) { None } else { Some(error.clone()) };
        Self { refusal, unexamined: Some(error), ..Self::default() }
    }
}

/// The config. Where kine's data source is in a Secret, [`with_data_source`] completes it.
pub fn resolve(seen: &Observed, data: &Data) -> Result<Config, Error> {
    resolve_part(seen, data, |spec| spec)
}

pub fn resolve_storage(seen: &Observed, data: &Data) -> Result<Config, Error> {
    resolve_part(seen, data, |spec| ClusterSpec {
        storage: spec.storage,
        etcd: spec.etcd,
        kine_data_source_url: spec.kine_data_source_url,
        kine_data_source_secret_name: spec.kine_data_source_secret_name,
        persistence: spec.persistence,
        certificate_refs: spec.certificate_refs,
        ..ClusterSpec::default()
    })
}

fn resolve_part(seen: &Observed, data: &Data, part: fn(ClusterSpec) -> ClusterSpec) -> Result<Config, Error> {
    let spec = part(seen.cluster.spec::<Cluster>().map_err(|error| Error::InvalidSpec(error.to_string()))?);
    Config::resolve(&seen.cluster, spec, &pins::read(seen, data))
}

/// Takes in kine's Secret, and fails if the config does not lead to the data.
pub fn with_data_source(mut config: Config, secret: Option<&Object>, data: &Data) -> Result<Config, Error> {
    if matches!(config.storage, Storage::Kine(Kine::Secret(_))) {
        config.data_source = secret.and_then(|secret| secret::text(secret, DATA_SOURCE_KEY));
        // While the Secret is missing, the data is taken to be where it was.
        config.set_sqlite_secret(config.data_source.as_deref().map_or(data.has_sqlite_data(), is_sqlite));
    }
    data.check_store(&config)?;
    Ok(config)
}

pub fn judge(config: &Config, seen: &Observed, data: &Data) -> Verdict {
    let (warnings, refusal) = match check(config, seen, data) {
        Ok(warnings) => (warnings, None),
        Err(refusal) => (Vec::new(), Some(refusal)),
    };
    let unused_source = restore::unused_source(config, seen, data);
    Verdict {
        refusal,
        unexamined: None,
        ignored: config.ignored.iter().cloned().chain(warnings).chain(unused_source).collect(),
        has_ingress: config.ingress.is_some(),
        encryption_keys: config.encryption_file().map(|file| file.name),
    }
}

/// Why nothing may be written for the spec, if that is so. `makes_claim` is that of `Holds`.
pub fn read_only(config: &Config, seen: &Observed, verdict: &Verdict, makes_claim: bool) -> Option<Error> {
    if seen.cluster.is_deleting() {
        Some(Error::Deleting)
    } else if verdict.refusal.is_some() {
        verdict.refusal.clone()
    } else if seen.is_paused {
        Some(Error::Paused)
    } else if makes_claim {
        None
    } else {
        record::check_claims(config, seen).err()
    }
}

/// Adds a fault of the certificates to `read_only`, since pods without them could not follow a change to the Service.
pub fn read_only_without_keys(
    read_only: Option<Error>,
    seen: &Observed,
    fault: Option<&Error>,
) -> Option<Error> {
    if seen.control_plane.set.is_some() { read_only.or(fault.cloned()) } else { read_only }
}

/// Why nothing at all may be written, whatever the spec.
pub fn pause(seen: &Observed) -> Option<Error> {
    if seen.cluster.is_deleting() { Some(Error::Deleting) } else { seen.is_paused.then_some(Error::Paused) }
}

/// Returns the warnings of the patches.
fn check(config: &Config, seen: &Observed, data: &Data) -> Result<Vec<String>, Error> {
    versions::check(config, seen, data)?;
    nats::check_replicas(config)?;
    check_patches(config, seen)
}

/// Tries the patches on every child, so that a bad one stops an edit before its first write. Returns their warnings.
fn check_patches(config: &Config, seen: &Observed) -> Result<Vec<String>, Error> {
    if config.patches.is_empty() {
        return Ok(Vec::new());
    }
    let selector = seen.selector(Component::ControlPlane);
    let mut children = resources::workload(config, &selector, &RuntimeInputs::stand_in(config));
    children.push(resources::service(config, &selector));
    children.extend(routes(config));
    children.extend(network_policy::children(config, seen));
    if let Some(etcd) = config.etcd() {
        let selector = seen.selector(Component::Etcd);
        children.extend(Builder::stand_in(config, etcd, &selector).children(Some(1), false, None));
    }
    let warnings = children.into_iter().map(|child| Ok(child.patched(config)?.warnings));
    let of_jobs = config.etcd().map(|_| Jobs::check_patches(config));
    Ok(warnings.chain(of_jobs).collect::<Result<Vec<_>, Error>>()?.concat())
}

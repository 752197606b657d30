//! Judges the spec before anything is written, and pins what it leaves open.

use super::action::{Action, Plan};
use super::results::PhaseResults;
use super::{data, nats, restore};
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::config::version::tag_of;
use crate::controllers::cluster::config::{Config, Kine, Storage, images, is_sqlite, unsupported};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::etcd::Builder;
use crate::controllers::cluster::resources::hosted::HostedSpec;
use crate::controllers::cluster::resources::ingress::routes;
use crate::controllers::cluster::resources::jobs::Jobs;
use crate::controllers::cluster::resources::k0s::{self, RuntimeInputs};
use crate::crd::cluster::{Cluster, ClusterSpec};
use crate::crd::keys::{
    ANY_VERSION_ANNOTATION, CLUSTER_FINALIZER, DEFAULT_REQUESTS_ANNOTATION, ETCD_IMAGE_ANNOTATION,
    K0S_VERSION_ANNOTATION,
};
use crate::k8s::{JsonPatch, json};

/// The config. Where kine's data source is in a Secret, [`with_data_source`] completes it.
pub fn resolve(seen: &Observed) -> Result<Config, Error> {
    resolve_part(seen, |spec| spec)
}

/// The config of just the fields that say where the data is, so that a fault in any other does not decide its fate.
pub fn resolve_storage(seen: &Observed) -> Result<Config, Error> {
    resolve_part(seen, |spec| ClusterSpec {
        storage: spec.storage,
        etcd: spec.etcd,
        kine_data_source_url: spec.kine_data_source_url,
        kine_data_source_secret_name: spec.kine_data_source_secret_name,
        persistence: spec.persistence,
        certificate_refs: spec.certificate_refs,
        ..ClusterSpec::default()
    })
}

fn resolve_part(seen: &Observed, part: fn(ClusterSpec) -> ClusterSpec) -> Result<Config, Error> {
    let spec = part(seen.cluster.spec::<Cluster>().map_err(|error| Error::InvalidSpec(error.to_string()))?);
    unsupported(&spec).map_or(Ok(()), Err)?;
    Config::resolve(&seen.cluster, spec, &seen.pins())
}

pub fn with_data_source(mut config: Config, seen: &Observed) -> Result<Config, Error> {
    if matches!(config.storage, Storage::Kine(Kine::Secret(_))) {
        // While the Secret is missing, the data is taken to be where it was.
        config.set_sqlite_secret(seen.data_source.as_deref().map_or(seen.data.has_sqlite_data(), is_sqlite));
    }
    seen.data.check_store(&config)?;
    Ok(config)
}

/// The results that the phases start from.
pub fn judge(config: &Config, seen: &Observed) -> PhaseResults {
    let checked = (seen.data.check_versions(config))
        .and_then(|()| check_tag(config, seen))
        .and_then(|()| check_digest(config, seen))
        .and_then(|()| nats::check_replicas(config))
        .and_then(|()| check_patches(config, seen));
    let ignored = config.ignored.iter().chain(checked.iter().flatten()).cloned();
    PhaseResults {
        ignored: ignored.chain(restore::unused_source(config, seen)).collect(),
        refusal: checked.err(),
        has_ingress: config.ingress.is_some(),
        encryption_keys: config.encryption_file().map(|file| file.name),
        hosted: HostedSpec {
            add_ons: k0s::stacks::add_ons(config),
            static_network: k0s::static_network(config),
            ..HostedSpec::default()
        },

        ..PhaseResults::default()
    }
}

/// A tag that the Cluster has already is left alone, whatever its form.
fn check_tag(config: &Config, seen: &Observed) -> Result<(), Error> {
    if seen.data.k0s.knows(&config.version) || seen.cluster.annotation(ANY_VERSION_ANNOTATION) == Some("true")
    {
        return Ok(());
    }
    images::check_k0s_tag(&config.image, &config.version)
}

/// A digest wins over a tag, so the pods would go on as they are under the name of another version.
fn check_digest(config: &Config, seen: &Observed) -> Result<(), Error> {
    let live =
        seen.control_plane.set.as_ref().and_then(|set| set.container(k0s::CONTAINER)?.image.as_deref());
    let digests = live.and_then(|live| live.split_once('@')).zip(config.image.split_once('@'));
    match (digests, live.and_then(tag_of)) {
        (Some(((_, present), (_, wanted))), Some(tag)) if present == wanted && tag != config.version => {
            Err(Error::invalid(
                "version",
                format!("the digest is still that of {tag}: change both, or remove the digest"),
            ))
        }
        _ => Ok(()),
    }
}

/// Tries the patches on every child, so that a bad one stops an edit before its first write. Returns their warnings.
fn check_patches(config: &Config, seen: &Observed) -> Result<Vec<String>, Error> {
    if config.patches.is_empty() {
        return Ok(Vec::new());
    }
    let selector = seen.selector(Component::ControlPlane);
    let mut children = k0s::workload(config, &selector, &RuntimeInputs::stand_in(config));
    children.push(k0s::service(config, &selector));
    children.extend(routes(config));
    if let Some(etcd) = config.etcd() {
        children.extend(Builder::stand_in(config, etcd, &seen.selector(Component::Etcd)).children(
            Some(1),
            false,
            None,
        ));
    }
    let warnings = children.into_iter().map(|child| Ok(child.patched(config)?.warnings));
    let of_jobs = config.etcd().map(|_| Jobs::check_patches(config));
    Ok(warnings.chain(of_jobs).collect::<Result<Vec<_>, Error>>()?.concat())
}

/// Adds the finalizer, and pins the versions that the spec leaves open, before any child exists.
#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn pin(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let (cluster, spec) = (&seen.cluster, seen.cluster.field("spec"));
    let names = |path| json::get(&spec, path).as_str().is_some_and(|text| !text.is_empty());
    let pins = [
        (K0S_VERSION_ANNOTATION, Some(&config.version), &seen.data.k0s, names("version")),
        (
            ETCD_IMAGE_ANNOTATION,
            config.etcd().map(|etcd| &etcd.image),
            &seen.data.etcd,
            names("etcd.image") || names("storage.etcd.image"),
        ),
    ];
    let patch = JsonPatch::if_any(cluster, |mut patch| {
        if config.has_default_requests {
            patch = patch.annotate(cluster, DEFAULT_REQUESTS_ANNOTATION, "true");
        }
        pins.into_iter().fold(
            patch.add_finalizer(cluster, CLUSTER_FINALIZER),
            |patch, (key, value, track, is_in_spec)| {
                // An existing pin follows what has run, so that taking the field out again keeps just that.
                let followed = |value: &'_ String| {
                    cluster.annotation(key)?;
                    if track.has_run(value) { Some(value.clone()) } else { track.proven().map(str::to_owned) }
                };
                match if is_in_spec { value.and_then(followed) } else { value.cloned() } {
                    Some(pin) => patch.annotate(cluster, key, &pin),
                    None => patch,
                }
            },
        )
    });
    Ok(Plan::optional(
        patch
            .map(Action::PatchCluster)
            .into_iter()
            .chain(data::reuse_warning(config, seen).map(Action::Publish)),
    ))
}

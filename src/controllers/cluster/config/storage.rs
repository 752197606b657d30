//! Resolves the data store from its two spellings.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::k0s_config::DATA_SOURCE_PLACEHOLDER;
use super::spellings::{Ignored, given};
use super::{Defrag, Etcd, Kine, Nats, Pins, Storage, images};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::{ClusterSpec, EtcdSpec, NatsSpec, StorageType};
use crate::k8s::names::is_host;
use crate::k8s::quantity::quantity_bytes;

pub const DEFAULT_CLAIM_SIZE: &str = "1Gi";
const DEFAULT_DEFRAG_SCHEDULE: &str = "0 12 * * *";
const DEFAULT_DEFRAG_RULE: &str = "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse > 200*1024*1024";

pub fn resolve(spec: &mut ClusterSpec, pins: &Pins, ignored: &mut Ignored) -> Result<Storage, Error> {
    let newer = spec.storage.take().unwrap_or_default();
    let kine = newer.kine.unwrap_or_default();
    // k0smotron writes its placeholder into the spec when the data source is in a Secret.
    let real_url = |url| given(url).filter(|url| url != DATA_SOURCE_PLACEHOLDER);
    let older_url = real_url(spec.kine_data_source_url.take());
    let older_secret = given(spec.kine_data_source_secret_name.take());
    let implied_type = (older_url.is_some() || older_secret.is_some()).then_some(StorageType::Kine);

    let storage_type = ignored.pick(("kineDataSource*", implied_type), ("storage.type", newer.type_));
    let url = ignored.pick(
        ("kineDataSourceURL", older_url),
        ("storage.kine.dataSourceURL", real_url(kine.data_source_url)),
    );
    let secret = ignored.pick(
        ("kineDataSourceSecretName", older_secret),
        ("storage.kine.dataSourceSecretName", given(kine.data_source_secret_name)),
    );
    if storage_type != Some(StorageType::Kine) {
        if url.is_some() || secret.is_some() {
            ignored.note("storage.kine", "it needs storage.type kine");
        }
        if storage_type == Some(StorageType::Nats) {
            return Ok(Storage::Kine(Kine::Nats(nats(newer.nats.unwrap_or_default(), pins)?)));
        }
        let older = spec.etcd.take().unwrap_or_default();
        return Ok(Storage::Etcd(Box::new(etcd(older, newer.etcd.unwrap_or_default(), pins, ignored)?)));
    }
    Ok(Storage::Kine(match (secret, url) {
        (Some(secret), _) if !is_host(&secret) => {
            return Err(Error::invalid("storage.kine.dataSourceSecretName", "must be the name of a Secret"));
        }
        (Some(secret), _) => Kine::Secret(secret),
        (None, Some(url)) if !has_backend(&url) => {
            return Err(Error::invalid("storage.kine.dataSourceURL", "must have the form <backend>://..."));
        }
        (None, Some(url)) => Kine::Url(url),
        (None, None) => Kine::Sqlite,
    }))
}

fn etcd(older: EtcdSpec, newer: EtcdSpec, pins: &Pins, ignored: &mut Ignored) -> Result<Etcd, Error> {
    macro_rules! pick {
        ($path:literal, $older:expr, $newer:expr) => {
            ignored.pick((concat!("etcd.", $path), $older), (concat!("storage.etcd.", $path), $newer))
        };
    }
    let (older_claim, newer_claim) =
        (older.persistence.unwrap_or_default(), newer.persistence.unwrap_or_default());
    let size = pick!("persistence.size", size(older_claim.size), size(newer_claim.size))
        .unwrap_or_else(|| DEFAULT_CLAIM_SIZE.into());
    let size_bytes = quantity_bytes(&size)
        .ok_or_else(|| Error::invalid("storage.etcd.persistence.size", "must be a quantity, such as 2Gi"))?;
    let members = pick!("members", older.members, newer.members);
    if members.is_some_and(|members| ![0, 1, 3, 5, 7].contains(&members)) {
        return Err(Error::invalid(
            "storage.etcd.members",
            "must be 1, 3, 5 or 7, or 0 to stop with the control plane",
        ));
    }
    let (older_job, newer_job) = (older.defrag_job.unwrap_or_default(), newer.defrag_job.unwrap_or_default());
    let defrag =
        pick!("defragJob.enabled", older_job.enabled, newer_job.enabled).unwrap_or_default().then(|| {
            Defrag {
                schedule: pick!("defragJob.schedule", given(older_job.schedule), given(newer_job.schedule))
                    .unwrap_or_else(|| DEFAULT_DEFRAG_SCHEDULE.into()),
                image: pick!("defragJob.image", given(older_job.image), given(newer_job.image))
                    .unwrap_or_else(|| images::DEFRAG.into()),
                rule: pick!("defragJob.rule", given(older_job.rule), given(newer_job.rule))
                    .unwrap_or_else(|| DEFAULT_DEFRAG_RULE.into()),
            }
        });
    Ok(Etcd {
        image: pick!("image", given(older.image), given(newer.image))
            .unwrap_or_else(|| pins.etcd_image.clone()),
        members: members.filter(|members| *members > 0),
        may_stop: members == Some(0),
        args: pick!("args", older.args, newer.args).unwrap_or_default(),
        resources: pick!("resources", older.resources, newer.resources)
            .map_or_else(|| json!({}), |resources| resources.0),
        size,
        size_bytes,
        storage_class: pick!(
            "persistence.storageClass",
            given(older_claim.storage_class),
            given(newer_claim.storage_class)
        ),
        auto_delete_claims: pick!("autoDeletePVCs", older.auto_delete_pvcs, newer.auto_delete_pvcs)
            .unwrap_or_default(),
        defrag,
    })
}

fn nats(spec: NatsSpec, pins: &Pins) -> Result<Nats, Error> {
    let claim = spec.persistence.unwrap_or_default();
    let size = size(claim.size).unwrap_or_else(|| DEFAULT_CLAIM_SIZE.into());
    if quantity_bytes(&size).is_none() {
        return Err(Error::invalid("storage.nats.persistence.size", "must be a quantity, such as 2Gi"));
    }
    Ok(Nats { members: pins.nats_members.unwrap_or(1), size, storage_class: given(claim.storage_class) })
}

/// k0smotron stores a size of 0 where the user wrote nothing.
fn size(size: Option<IntOrString>) -> Option<String> {
    let text = size.map(|size| match size {
        IntOrString::Int(bytes) => bytes.to_string(),
        IntOrString::String(text) => text,
    });
    given(text).filter(|text| text != "0")
}

fn has_backend(data_source: &str) -> bool {
    data_source.split_once("://").is_some_and(|(backend, _)| {
        !backend.is_empty() && backend.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

pub fn is_sqlite(data_source: &str) -> bool {
    data_source.starts_with("sqlite:")
}

pub fn check_sqlite_replicas(replicas: i32) -> Result<(), Error> {
    if replicas > 1 {
        let why = "must be 0 or 1 on SQLite: each replica would keep a database of its own";
        return Err(Error::invalid("replicas", why));
    }
    Ok(())
}

/// Holds the data source in Secret `secret` to the rules for one in the spec.
pub fn check_data_source(secret: &str, data_source: &str, replicas: i32) -> Result<(), Error> {
    if !has_backend(data_source) || data_source.contains('\0') {
        return Err(Error::InvalidDataSource(secret.to_owned()));
    }
    if is_sqlite(data_source) { check_sqlite_replicas(replicas) } else { Ok(()) }
}

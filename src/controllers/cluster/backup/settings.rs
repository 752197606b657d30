//! The config by which backups are taken. While an edit is refused, they go on by the last spec that was accepted.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::stored::backup_record;
use crate::backup::records::BackupRecord;
use crate::backup::task::Encryption;
use crate::controllers::cluster::config::backup::Backup;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::{Config, encryption};
use crate::controllers::cluster::data::{Data, pins};
use crate::controllers::cluster::host::Observed;
use crate::crd::cluster::BackupSpec;
use crate::crd::keys::BACKUP_REQUESTED_ANNOTATION;
use crate::hosted::record::Record;
use crate::k8s::json;

/// It is kept in an annotation, and all of an object's hold 256 KiB.
const SPEC_LIMIT: usize = 32 << 10;

pub struct Settings<'a> {
    pub config: Cow<'a, Config>,
    /// Whether the spec as it stands has been accepted.
    pub is_accepted: bool,
    /// What is wrong with `spec.backup` as it stands.
    pub fault: Option<String>,
}

impl<'a> Settings<'a> {
    /// `resolved` is the config of the spec as it stands, if it has one. `None` if there is nothing to do or to report.
    pub fn choose(
        resolved: Option<&'a Config>,
        is_refused: bool,
        seen: &Observed,
        data: &Data,
    ) -> Option<Self> {
        if !is_due(seen) {
            return None;
        }
        let fault = resolved.and_then(|config| config.backup.as_ref()?.as_ref().err().cloned());
        let is_accepted = !is_refused && fault.is_none();
        let recorded = if is_accepted && resolved.is_some() { None } else { recorded(seen, data) };
        match recorded {
            Some(config) => Some(Self { config: Cow::Owned(config), is_accepted: false, fault }),
            None => Some(Self { config: Cow::Borrowed(resolved?), is_accepted, fault }),
        }
    }

    pub fn backup(&self) -> Option<&Backup> {
        self.config.etcd()?;
        self.config.backup.as_ref()?.as_ref().ok()
    }
}

/// Cheap, and true whenever there may be something to do or to report.
fn is_due(seen: &Observed) -> bool {
    seen.cluster.raw("spec").is_some_and(|spec| spec.contains(r#""backup""#))
        || seen.cluster.annotation(BACKUP_REQUESTED_ANNOTATION).is_some()
        || BackupRecord::is_on(&seen.cluster)
        || seen.etcd.claims.iter().any(|claim| BackupRecord::is_on(claim))
}

/// The config of the recorded spec. An edit of `spec.backup` that is right in itself counts at once.
fn recorded(seen: &Observed, data: &Data) -> Option<Config> {
    let (mut spec, present) = (backup_record(seen)?.spec?, seen.cluster.field("spec")["backup"].take());
    let is_valid =
        serde_json::from_value::<BackupSpec>(present.clone()).is_ok_and(|spec| Backup::resolve(spec).is_ok());
    if is_valid || present.is_null() {
        *json::entry(&mut spec, "backup") = present;
    }
    Config::resolve(&seen.cluster, serde_json::from_value(spec).ok()?, &pins::read(seen, data)).ok()
}

/// The part of an accepted spec that a backup depends on.
pub fn essentials(config: &Config, seen: &Observed) -> Option<Value> {
    let spec = seen.cluster.field("spec");
    let for_jobs = |patch: &&Value| {
        patch["target"]["kind"] == ChildKind::Job.name()
            && patch["target"]["component"] == Component::Backup.name()
    };
    let mut part = json!({
        "backup": spec["backup"],
        "k0sConfig": {"spec": {"network": {"serviceCIDR": config.service_cidr()}}},
    });
    let patches: Vec<_> = json::items(&spec, "patches").iter().filter(for_jobs).collect();
    let mut additions = json!({
        "certificateRefs": spec["certificateRefs"],
        "patches": (!patches.is_empty()).then_some(patches),
        // Whatever hid the EncryptionConfiguration, this hides it too.
        "controlPlaneFlags": (config.encryption() == Encryption::Unknown).then_some(["--config=its-own"]),
    });
    if let Some(path) = config.encryption_path() {
        additions["mounts"] = spec["mounts"].clone();
        additions["k0sConfig"] = json!({"spec": {"api": {"extraArgs": {encryption::FLAG: path}}}});
    }
    json_patch::merge(&mut part, &additions);
    (part.to_string().len() <= SPEC_LIMIT).then_some(part)
}

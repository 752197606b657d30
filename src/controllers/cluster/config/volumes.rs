//! Resolves the data volume, `manifests` and `mounts`.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Map, Value, json};

use super::built_in_volumes::{self, MANIFESTS_DIR};
use super::spellings::{Ignored, given};
use super::storage::DEFAULT_CLAIM_SIZE;
use super::{Config, DataVolume, Volume};
use crate::controllers::cluster::error::Error;
use crate::crd::Json;
use crate::crd::cluster::Persistence;
use crate::hosted::names::Names;
use crate::k8s::hash::hex_prefix;
use crate::k8s::json;
use crate::k8s::names::{LABEL_LIMIT, is_dns_label};
use crate::k8s::quantity::size_bytes;

/// Manifest directories that k0s writes itself, each with the component that does so.
const K0S_DIRECTORIES: [(&str, &str); 7] = [
    ("autopilot", "autopilot"),
    ("bootstraprbac", "system-rbac"),
    ("coredns", "coredns"),
    ("helm", "helm"),
    ("konnectivity", "konnectivity-server"),
    ("kubeproxy", "kube-proxy"),
    ("metricserver", "metrics-server"),
];

pub fn data_volume(names: &Names, spec: Persistence, ignored: &mut Ignored) -> Result<DataVolume, Error> {
    match spec.type_.as_deref().unwrap_or_default() {
        "" if spec.persistent_volume_claim.is_some() => {
            ignored.note("persistence.persistentVolumeClaim", "it needs persistence.type pvc");
            Ok(DataVolume::EmptyDir)
        }
        "" | "emptyDir" => Ok(DataVolume::EmptyDir),
        "hostPath" => given(spec.host_path)
            .map(DataVolume::HostPath)
            .ok_or_else(|| Error::invalid("persistence.hostPath", "is required for type hostPath")),
        "pvc" => {
            let claim = spec.persistent_volume_claim.unwrap_or_default().0;
            claim_template(names, &claim, spec.auto_delete_pvcs.unwrap_or_default())
        }
        _ => {
            ignored.note("persistence.type", "it is not emptyDir, hostPath or pvc, so the default is used");
            Ok(DataVolume::EmptyDir)
        }
    }
}

/// The claim for a SQLite database, unless the spec chooses a volume.
pub fn default_claim(names: &Names, spec: &Persistence) -> Option<DataVolume> {
    if matches!(spec.type_.as_deref(), Some("emptyDir" | "hostPath" | "pvc")) {
        return None;
    }
    let claim = json!({"spec": {"resources": {"requests": {"storage": DEFAULT_CLAIM_SIZE}}}});
    claim_template(names, &claim, spec.auto_delete_pvcs.unwrap_or_default()).ok()
}

fn claim_template(names: &Names, claim: &Value, auto_delete: bool) -> Result<DataVolume, Error> {
    if size_bytes(json::get(claim, "spec.resources.requests.storage")).is_none() {
        let field = "persistence.persistentVolumeClaim.spec.resources.requests.storage";
        return Err(Error::invalid(field, "must be a quantity, such as 2Gi"));
    }
    let name =
        given(claim["metadata"]["name"].as_str().map(str::to_owned)).unwrap_or_else(|| names.data_volume());
    let mut template = json!({"metadata": {"name": name}, "spec": claim["spec"]});
    for field in ["labels", "annotations", "finalizers"] {
        if let Some(value) = claim["metadata"].get(field) {
            template["metadata"][field] = value.clone();
        }
    }
    if claim["spec"]["accessModes"].is_null() {
        template["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
    }
    Ok(DataVolume::Claim { name, template, auto_delete })
}

pub fn manifests(names: &Names, entries: Vec<Json>) -> Result<Vec<Volume>, Error> {
    // k0smotron writes its own manifests into the spec; Trefoil sees to those anyway.
    let built_in = [names.endpoint(), names.telemetry(), names.ingress_stack(), names.ingress_agents()];
    let is_built_in = |entry: &Json| built_in.iter().any(|name| entry.0["configMap"]["name"] == **name);
    let volume = |(position, entry): (usize, Json)| {
        let mut source = fields(entry);
        let name = take_text(&mut source, "name").filter(|name| is_dns_label(name)).ok_or_else(|| {
            Error::invalid(&format!("manifests[{position}].name"), "must be a DNS label, such as my-addons")
        })?;
        Ok(Volume { path: format!("{MANIFESTS_DIR}/{name}"), name, read_only: true, source })
    };
    entries.into_iter().enumerate().filter(|(_, entry)| !is_built_in(entry)).map(volume).collect()
}

pub fn mounts(entries: Vec<Json>) -> Result<Vec<Volume>, Error> {
    let volume = |(position, entry): (usize, Json)| {
        let mut source = fields(entry);
        let path = take_text(&mut source, "path")
            .ok_or_else(|| Error::invalid(&format!("mounts[{position}].path"), "is required"))?;
        let read_only = source.remove("readOnly") == Some(json!(true))
            || source.contains_key("configMap")
            || source.contains_key("secret");
        Ok(Volume { name: mount_name(&path), path, read_only, source })
    };
    entries.into_iter().enumerate().map(volume).collect()
}

fn fields(entry: Json) -> Map<String, Value> {
    match entry.0 {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

fn take_text(fields: &mut Map<String, Value>, key: &str) -> Option<String> {
    given(fields.remove(key)?.as_str().map(str::to_owned))
}

fn mount_name(path: &str) -> String {
    let plain = path.strip_prefix('/').unwrap_or(path).replace('/', "-");
    if is_dns_label(&plain) {
        return plain;
    }
    let lower = plain.to_lowercase();
    let words =
        lower.split(|letter| !matches!(letter, 'a'..='z' | '0'..='9' | '-')).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("-");
    let head: String = joined.trim_matches('-').chars().take(LABEL_LIMIT - 6).collect();
    let hash = hex_prefix(digest(&SHA256, path.as_bytes()), 5);
    format!("{}-{hash}", head.trim_end_matches('-')).trim_start_matches('-').to_owned()
}

/// Refuses volumes that would collide with each other, with Trefoil's or with k0s's directories.
pub fn check(config: &Config) -> Result<(), Error> {
    let built_in = built_in_volumes::of(config, &[]);
    let mut names: BTreeSet<_> = built_in.iter().map(|volume| &volume.name).collect();
    let mut paths: BTreeSet<_> = built_in.iter().map(|volume| &volume.path).collect();
    for (field, volumes) in [("manifests", &config.manifests), ("mounts", &config.mounts)] {
        if let Some(twin) =
            volumes.iter().find(|volume| !names.insert(&volume.name) || !paths.insert(&volume.path))
        {
            let complaint =
                format!("another volume already has the name {} or the path {}", twin.name, twin.path);
            return Err(Error::invalid(field, complaint));
        }
    }
    let clash = K0S_DIRECTORIES.into_iter().find(|(directory, component)| {
        config.manifests.iter().any(|volume| volume.name == *directory) && !config.disables(component)
    });
    clash.map_or(Ok(()), |(directory, _)| {
        Err(Error::invalid(
            "manifests",
            format!("k0s writes the directory {directory} itself; use another name"),
        ))
    })
}

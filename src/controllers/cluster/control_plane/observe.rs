//! Reads the ConfigMaps and Secrets that `manifests` and `mounts` name, one at a time, and keeps only digests and faults.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::core::ApiResource;
use serde_json::Value;

use crate::backup::at_rest::key_ring::KeyRing;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::audit::{Audit, POLICY_FILE, read_policy};
use crate::controllers::cluster::config::encryption::File;
use crate::controllers::cluster::config::mounted::{Reference, is_manifest, references};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::Host;
use crate::controllers::cluster::pki::Pki;
use crate::crd::keys::{ENCRYPTION_KEYS_ANNOTATION, MOUNTED_OBJECTS_ANNOTATION};
use crate::k8s::hash::digest;
use crate::k8s::names::is_host;
use crate::k8s::{Object, StringMap, builtin, yaml};
use crate::runtime::ApiError;

/// What tells a poll that an object has changed.
#[derive(Clone, PartialEq)]
pub struct Polled {
    pub resource: &'static ApiResource,
    pub name: String,
    /// `None` while the object does not exist.
    pub resource_version: Option<String>,
}

impl Polled {
    pub fn secret(secret: &Object) -> Self {
        let resource_version = Some(secret.resource_version().to_owned());
        Self { resource: &builtin::SECRET, name: secret.name().to_owned(), resource_version }
    }
}

/// The default stands for files that have not been read, which leaves the pod template's digest as it is.
#[derive(Default)]
pub struct Mounted {
    pub versions: Vec<Polled>,
    /// Of all files. `None` before they have been read, and while one is missing without which no pod starts.
    pub digest: Option<String>,
    /// A digest of each object that can be mounted.
    pub objects: Vec<String>,
    /// The kind and name of those that have changed since the pods were last given them.
    pub edited: Vec<String>,
    /// The keys of the EncryptionConfiguration, and the resource version of the object that has it.
    pub keys: Option<KeyRing>,
    pub keys_version: Option<String>,
    /// Why an edited EncryptionConfiguration would keep an API server from getting ready.
    pub encryption_fault: Option<String>,
    /// Why k0s could not apply an edited manifest.
    pub manifest_fault: Option<String>,
    /// The user's audit policy, if `spec.audit` names one.
    pub audit_policy: Option<Result<Value, Error>>,
}

/// What the config ConfigMap says that the pods were last given.
struct Given<'a> {
    /// A private key, so that no digest helps in guessing a Secret.
    salt: String,
    objects: Option<&'a str>,
    keys: Option<KeyRing>,
}

pub async fn mounted(
    host: &Host<'_>,
    config: &Config,
    pki: &Pki,
    config_map: Option<&Object>,
) -> Result<Mounted, ApiError> {
    let noted = |key| config_map.and_then(|config_map| config_map.annotation(key));
    let given = Given {
        salt: pki.salt(),
        objects: noted(MOUNTED_OBJECTS_ANNOTATION),
        keys: noted(ENCRYPTION_KEYS_ANNOTATION).and_then(|text| serde_json::from_str(text).ok()),
    };
    let (mut mounted, mut digests) = (Mounted::default(), Vec::new());
    for reference in references(config).0 {
        let (resource, mut object) = (resource_of(&reference), None);
        if is_host(&reference.name) {
            object = host.objects(resource).get(&reference.name).await?;
            let resource_version = object.as_ref().map(|object| object.resource_version().to_owned());
            mounted.versions.push(Polled { resource, name: reference.name.clone(), resource_version });
        }
        let files = digest_of_files(&reference, object.as_ref());
        if let Some(files) = &files {
            mounted.add(config, &given, &reference, object.as_ref(), files);
        }
        digests.push(files);
    }
    if let Some(Audit::ConfigMap(name)) = &config.audit {
        let (resource, object) = (&*builtin::CONFIG_MAP, host.objects(&builtin::CONFIG_MAP).get(name).await?);
        let resource_version = object.as_ref().map(|object| object.resource_version().to_owned());
        mounted.versions.push(Polled { resource, name: name.clone(), resource_version });
        let refusal = |cause| Error::AuditPolicyRefused { config_map: name.clone(), cause };
        mounted.audit_policy = Some(audit_policy(object.as_ref()).map_err(refusal));
    }
    Ok(Mounted { digest: digests.into_iter().collect::<Option<Vec<_>>>().map(digest), ..mounted })
}

impl Mounted {
    /// Only an edit can be at fault: whatever else an object holds, the pods run with it already.
    fn add(
        &mut self,
        config: &Config,
        given: &Given,
        reference: &Reference,
        object: Option<&Object>,
        files: &str,
    ) {
        let name = format!("{} {}", resource_of(reference).kind, reference.name);
        let own = digest([&*given.salt, &name, files]);
        let is_edited = given.objects.is_some_and(|before| !before.contains(&own));
        self.objects.push(own);
        let is_this = |file: &File| file.is_secret == reference.is_secret && file.name == reference.name;
        if let Some(File { key, .. }) = config.encryption_file().filter(is_this) {
            let text = contents(reference, object, |name| name == key).pop().map(|(_, text)| text);
            self.keys_version = object.map(|object| object.resource_version().to_owned());
            self.encryption_fault = match self.read_keys(given, text.as_deref()) {
                Err(fault) if is_edited => Some(format!("{key} in {name}: {fault}")),
                _ => None,
            };
        }
        if !is_edited {
            return;
        }
        if self.manifest_fault.is_none() {
            let manifests = contents(reference, object, is_manifest(config, reference));
            self.manifest_fault = manifests.iter().find_map(|(key, text)| {
                Some(format!("{key} in {name}: {}", yaml::check_objects(text).err()?))
            });
        }
        self.edited.push(name);
    }

    fn read_keys(&mut self, given: &Given, text: Option<&[u8]>) -> Result<(), String> {
        let text = text.ok_or("it is missing")?;
        if text.len() > KeyRing::MOST_BYTES {
            return Ok(());
        }
        let keys = self.keys.insert(KeyRing::read(text, &given.salt)?);
        given.keys.as_ref().map_or(Ok(()), |earlier| keys.check_follows(earlier))
    }
}

fn audit_policy(config_map: Option<&Object>) -> Result<Value, String> {
    let files: StringMap = config_map.ok_or("there is no such ConfigMap")?.parse("data").unwrap_or_default();
    let only = files.values().next().filter(|_| files.len() == 1);
    read_policy(files.get(POLICY_FILE).or(only).ok_or_else(|| format!("it has no key {POLICY_FILE}"))?)
}

fn resource_of(reference: &Reference) -> &'static ApiResource {
    if reference.is_secret { &builtin::SECRET } else { &builtin::CONFIG_MAP }
}

fn contents(
    reference: &Reference,
    object: Option<&Object>,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for (field, is_base64) in [("data", reference.is_secret), ("binaryData", true)] {
        let entries = object.and_then(|object| object.parse::<StringMap>(field).ok()).unwrap_or_default();
        files.extend(entries.into_iter().filter(|(key, _)| is_wanted(key)).filter_map(|(key, text)| {
            Some((key, if is_base64 { BASE64_STANDARD.decode(text).ok()? } else { text.into_bytes() }))
        }));
    }
    files
}

/// `None` if the kubelet would refuse to mount them.
fn digest_of_files(reference: &Reference, object: Option<&Object>) -> Option<String> {
    let mut files = serde_json::Map::new();
    for field in ["data", "binaryData"] {
        if let Some(Value::Object(entries)) = object.map(|object| object.field(field)) {
            files.extend(entries);
        }
    }
    let is_complete = object.is_some() && reference.keys.iter().all(|key| files.contains_key(key));
    if !reference.keys.is_empty() {
        files.retain(|key, _| reference.keys.contains(key));
    }
    (is_complete || reference.is_optional).then(|| digest([Value::Object(files).to_string()]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controllers::cluster::config::fixture;
    use crate::k8s::fixtures::object;

    #[test]
    fn only_an_edited_file_that_k0s_applies_is_checked_as_a_manifest() {
        let item = |key, path| json!([{"key": key, "path": path}]);
        for (field, items, key, before, is_faulty) in [
            ("manifests", Value::Null, "a.yaml", Some(""), true),
            ("manifests", item("a", "b.yaml"), "a", Some(""), true),
            ("manifests", item("a.yaml", "b.txt"), "a.yaml", Some(""), false),
            ("manifests", Value::Null, "a.txt", Some(""), false),
            ("manifests", Value::Null, "a.yaml", None, false),
            ("mounts", Value::Null, "a.yaml", Some(""), false),
        ] {
            let volume = json!({"name": "a", "path": "/a", "configMap": {"name": "a", "items": items}});
            let (config, mut mounted) = (fixture(json!({field: [volume]})), Mounted::default());
            let given = Given { salt: String::new(), objects: before, keys: None };
            let content = object(&json!({"data": {key: "kind: ["}}));
            mounted.add(&config, &given, &references(&config).0[0], Some(&content), "files");
            assert_eq!(mounted.manifest_fault.is_some(), is_faulty, "{field} {volume} {key} {before:?}");
        }
    }

    #[test]
    fn only_the_files_that_are_mounted_count() {
        let of = |keys: &[&str], is_optional, content: Option<Value>| {
            let keys = keys.iter().map(|key| (*key).to_owned()).collect();
            let reference = Reference { is_secret: false, name: "a".into(), keys, is_optional };
            digest_of_files(&reference, content.as_ref().map(object).as_deref())
        };
        let one = || Some(json!({"data": {"a": "1"}}));
        let two = || Some(json!({"data": {"a": "1"}, "binaryData": {"b": "Mg=="}}));
        let labelled = Some(json!({"metadata": {"labels": {"a": "b"}}, "data": {"a": "1"}}));
        assert_eq!(of(&[], false, one()), of(&[], false, labelled));
        assert_ne!(of(&[], false, one()), of(&[], false, two()));
        assert_eq!(of(&["a"], false, one()), of(&["a"], false, two()));
        assert_eq!([of(&[], false, None), of(&["b"], false, one())], [None, None]);
        assert!(of(&[], true, None).is_some() && of(&[], true, None) != of(&[], true, one()));
        // Clusters store it, and a change would restart their pods.
        assert_eq!(of(&[], false, one()), Some(digest([r#"{"a":"1"}"#])));
    }
}

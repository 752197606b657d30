//! Reads the ConfigMaps and Secrets that `manifests` and `mounts` name, one at a time, and keeps only digests.

use kube::core::ApiResource;
use serde_json::Value;

use super::host::Host;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::mounted::{Reference, references};
use crate::k8s::hash::digest;
use crate::k8s::names::is_host;
use crate::k8s::{Object, builtin};
use crate::runtime::ApiError;

/// What tells a poll that an object has changed.
#[derive(Clone, PartialEq)]
pub struct Polled {
    pub resource: &'static ApiResource,
    pub name: String,
    /// `None` while the object does not exist.
    pub resource_version: Option<String>,
}

#[derive(Default)]
pub struct Mounted {
    pub versions: Vec<Polled>,
    /// Of all files. `None` before they have been read, and while one is missing without which no pod starts.
    pub digest: Option<String>,
}

pub async fn observe(host: &Host<'_>, config: &Config) -> Result<Mounted, ApiError> {
    let (mut versions, mut digests) = (Vec::new(), Vec::new());
    for reference in references(config).0 {
        let resource = if reference.is_secret { &*builtin::SECRET } else { &*builtin::CONFIG_MAP };
        let mut object = None;
        if is_host(&reference.name) {
            object = host.objects(resource).get(&reference.name).await?;
            let resource_version = object.as_ref().map(|object| object.resource_version().to_owned());
            versions.push(Polled { resource, name: reference.name.clone(), resource_version });
        }
        digests.push(digest_of_files(&reference, object.as_ref()));
    }
    Ok(Mounted { versions, digest: digests.into_iter().collect::<Option<Vec<_>>>().map(digest) })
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
    use crate::k8s::fixtures::object;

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

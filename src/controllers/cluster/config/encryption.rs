//! Finds the EncryptionConfiguration that the spec gives to the API server.

use serde_json::Value;

use super::{Config, Volume};
use crate::backup::task::Encryption;
use crate::controllers::cluster::error::Error;
use crate::k8s::json;

pub const FLAG: &str = "encryption-provider-config";

/// One key of a Secret or a ConfigMap.
#[derive(Debug, PartialEq, Eq)]
pub struct File {
    pub is_secret: bool,
    pub name: String,
    pub key: String,
}

impl Config {
    pub fn encryption(&self) -> Encryption {
        if self.manages_encryption() { Encryption::Managed } else { self.users_encryption() }
    }

    fn users_encryption(&self) -> Encryption {
        if self.encryption_file().is_some() {
            Encryption::Mounted
        } else if self.encryption_path().is_some()
            || self.has_own_config_file()
            || self.patches_to_k0s_files_name(FLAG)
        {
            Encryption::Unknown
        } else {
            Encryption::Off
        }
    }

    /// Refuses `spec.encryption` where it would have no effect, or where a backup would undo it.
    pub(super) fn check_encryption(&mut self) -> Result<(), Error> {
        const EXPOSED: &str =
            "needs ageRecipients while Secrets are encrypted at rest, since each backup holds their key";
        if !self.manages_encryption() {
            return Ok(());
        }
        if self.users_encryption() != Encryption::Off || !self.writes_k0s_files() {
            let complaint = "cannot be used beside an EncryptionConfiguration, a config file or an entrypoint of your \
                own. To change to one of those, turn it off first, and wait until the condition SecretsEncrypted has gone";
            return Err(Error::invalid("encryption", complaint));
        }
        if self.backup.iter().flatten().any(|backup| backup.recipients.is_empty()) {
            if self.wants_encryption {
                return Err(Error::invalid("backup", EXPOSED));
            }
            self.backup = Some(Err(format!("spec.backup: {EXPOSED}")));
        }
        Ok(())
    }

    /// Where the API server reads the user's.
    pub fn encryption_path(&self) -> Option<&str> {
        self.api_flag(FLAG)
    }

    /// What `mounts` puts there, if a Job can mount it too.
    pub fn encryption_file(&self) -> Option<File> {
        let path = std::path::Path::new(self.encryption_path()?);
        let inside = |volume: &'_ Volume| path.strip_prefix(&volume.path).ok()?.to_str();
        let volume = self
            .mounts
            .iter()
            .filter(|volume| inside(volume).is_some())
            .max_by_key(|volume| volume.path.len())?;
        let (source, file) = (Value::Object(volume.source.clone()), inside(volume)?);
        let sources = json::items(&source, "projected.sources").iter().chain([&source]);
        let (named, whole): (Vec<_>, Vec<_>) =
            sources.filter_map(|source| file_of(source, file)).partition(|(_, is_named)| *is_named);
        // Of several whole Secrets, any might have it.
        let [(file, _)] = <[_; 1]>::try_from(if named.is_empty() { whole } else { named }).ok()?;
        Some(file)
    }
}

/// With whether the source names the file among its `items`.
fn file_of(source: &Value, path: &str) -> Option<(File, bool)> {
    let is_secret = source["secret"].is_object();
    let source = &source[if is_secret { "secret" } else { "configMap" }];
    let name = source["secretName"].as_str().or(source["name"].as_str())?;
    let items = json::items(source, "items");
    let key = if items.is_empty() {
        path
    } else {
        items.iter().find(|item| item["path"] == path)?["key"].as_str()?
    };
    let is_key =
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    is_key.then(|| (File { is_secret, name: name.to_owned(), key: key.to_owned() }, !items.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controllers::cluster::config::tests::fixture;

    #[test]
    fn the_file_is_found_in_each_kind_of_mount_that_a_job_can_have() {
        let extra = json!({"extraArgs": {FLAG: "/etc/enc/c.yaml"}});
        let items = json!([{"key": "k", "path": "c.yaml"}]);
        let projected = |sources: Value| json!({"projected": {"sources": sources}});
        let two = json!([{"secret": {"name": "a"}}, {"secret": {"name": "b"}}]);
        for (api, mut mount, expected) in [
            (&extra, json!({"secret": {"secretName": "s"}}), Some("true s c.yaml")),
            (&extra, json!({"configMap": {"name": "m", "items": items}}), Some("false m k")),
            (&extra, projected(json!([two[0], {"secret": {"name": "b", "items": items}}])), Some("true b k")),
            (
                &json!({"rawArgs": [format!("--{FLAG}"), "/etc/enc//c"]}),
                json!({"secret": {"secretName": "s"}}),
                Some("true s c"),
            ),
            (
                &json!({"rawArgs": [format!("--{FLAG}=/etc/enc/c")]}),
                json!({"secret": {"secretName": "s"}}),
                Some("true s c"),
            ),
            (&extra, projected(two.clone()), None),
            (&extra, json!({"hostPath": {"path": "/keys"}}), None),
        ] {
            mount["path"] = "/etc/enc/".into();
            let config = fixture(json!({"k0sConfig": {"spec": {"api": api}}, "mounts": [mount]}));
            let found = config.encryption_file().map(|it| format!("{} {} {}", it.is_secret, it.name, it.key));
            assert_eq!(found.as_deref(), expected, "{mount}");
            assert_eq!(
                config.encryption(),
                if found.is_some() { Encryption::Mounted } else { Encryption::Unknown }
            );
        }
        assert_eq!(fixture(json!({})).encryption(), Encryption::Off);
        let patch = json!({"type": "merge", "content": format!("data: {{k0s: {FLAG}}}")});
        let patches =
            json!([{"target": {"kind": "ConfigMap", "component": "cluster-config"}, "patch": patch}]);
        assert_eq!(fixture(json!({"patches": patches})).encryption(), Encryption::Unknown);
    }
}

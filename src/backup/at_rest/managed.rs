//! The EncryptionConfiguration that Trefoil keeps for `spec.encryption`: one list of keys for Secrets.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::providers::{keys_of, random};
use crate::k8s::hash::hex_prefix;
use crate::k8s::json;

/// Stands for the provider that stores a Secret as it is.
pub const PLAIN: &str = "identity";
pub const RESOURCE: &str = "secrets";
/// A key's name ends in this many digits of the key's digest, so that a name stands for one key alone.
pub const NAME_DIGITS: usize = 12;

/// Providers with one key each, of which the first writes. It has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct ManagedKeys(Vec<Value>);

impl ManagedKeys {
    pub fn plain() -> Self {
        Self(vec![json!({PLAIN: {}})])
    }

    /// secretbox authenticates what it stores, and has no limit on the writes under one key.
    pub fn generate() -> Option<Self> {
        let secret = random::<32>()?;
        let key = json!({"name": name_for(&secret), "secret": BASE64_STANDARD.encode(secret)});
        Some(Self(vec![json!({"secretbox": {"keys": [key]}})]))
    }

    /// `None` for a configuration that Trefoil did not write.
    pub fn read(config: &str) -> Option<Self> {
        let config: Value = serde_json::from_str(config).ok()?;
        let providers = json::items(json::items(&config, "resources").first()?, "providers");
        let is_own = |provider: &Value| match &keys_of(provider)[..] {
            [key] => key.name == name_for(&key.secret) && key.secret.len() == 32,
            others => others.is_empty() && provider[PLAIN].is_object(),
        };
        (!providers.is_empty() && providers.iter().all(is_own)).then(|| Self(providers.to_vec()))
    }

    pub fn text(&self) -> String {
        let rule = json!({"resources": [RESOURCE], "providers": self.0});
        let (version, kind) = ("apiserver.config.k8s.io/v1", "EncryptionConfiguration");
        format!("{:#}\n", json!({"apiVersion": version, "kind": kind, "resources": [rule]}))
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(name_of).collect()
    }

    /// Whether anything that it stores, or has stored, may be encrypted.
    pub fn has_key(&self) -> bool {
        *self != Self::plain()
    }

    /// These keys, and after them those of `other`.
    pub fn followed_by(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(other.0.iter().filter(|key| !self.0.contains(key))).cloned().collect())
    }

    /// The first key whose name passes the test, alone.
    pub fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Self> {
        Some(Self(vec![self.0.iter().find(|key| is_wanted(&name_of(key)))?.clone()]))
    }
}

/// The digest is of the key's base64, which a pod's shell can check.
fn name_for(secret: &[u8]) -> String {
    format!("trefoil-{}", hex_prefix(digest(&SHA256, BASE64_STANDARD.encode(secret).as_bytes()), NAME_DIGITS))
}

fn name_of(provider: &Value) -> String {
    keys_of(provider).pop().map_or(PLAIN.to_owned(), |key| key.name)
}

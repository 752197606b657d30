//! What becomes of each object of a backup in a Cluster that has other keys. A clone also holds none of its source's tokens.

use super::providers::{Providers, Reading, is_encrypted, is_object};
use crate::backup::failure::{Failure, Reason};

/// The `type` of such a Secret as protobuf has it: the field's tag, its length, and the text.
const ACCOUNT_TOKEN_TYPE: &[u8] = b"\x1a\x23kubernetes.io/service-account-token";
const ACCOUNT_TOKEN_TYPE_IN_JSON: &[u8] = br#""type":"kubernetes.io/service-account-token""#;
const MOVE: &str = "To move the Cluster instead, set spec.restoreFrom.keys: Keep";

#[derive(Debug, PartialEq, Eq)]
pub enum Edit {
    Keep,
    Delete,
    Replace(Vec<u8>),
}

pub struct Rekeying {
    sources: Vec<Providers>,
    own: Providers,
    is_clone: bool,
    may_decrypt: bool,
}

impl Rekeying {
    /// `sources` are the EncryptionConfigurations of the source, and `own` is the clone's, if a Job can read one.
    pub fn for_clone(sources: &[String], own: Option<&str>) -> Result<Self, Failure> {
        let sources: Vec<_> = sources.iter().map(|config| Providers::read(Some(config))).collect();
        let own = Providers::read(own);
        if sources.iter().any(|source| source.shares_key_with(&own)) {
            let message = format!(
                "the clone's EncryptionConfiguration has a key of its source. Give it other keys, or name a Secret \
                 in spec.mounts that does not exist, and Trefoil makes it with fresh keys. {MOVE}"
            );
            return Err(Failure::new(Reason::IncompatibleBackup, message));
        }
        Ok(Self { sources, own, is_clone: true, may_decrypt: false })
    }

    /// For the Cluster that took the backup, whose own keys may have changed since. Only the encryption changes.
    pub fn in_place(sources: &[String], own: Option<&str>) -> Self {
        let sources =
            sources.iter().map(|config| Some(&**config)).chain([own]).map(Providers::read).collect();
        Self { sources, own: Providers::read(own), is_clone: false, may_decrypt: true }
    }

    /// Lets an object be stored plain where the Cluster has no keys.
    pub fn decrypting(self) -> Self {
        Self { may_decrypt: true, ..self }
    }

    /// `path` is the part of etcd's `key` after the Cluster's prefix.
    pub fn edit(&self, path: &str, key: &[u8], value: &[u8]) -> Result<Edit, Failure> {
        // The addresses of the source's API servers. They lapse within seconds, and so could not be rewritten.
        if self.is_clone && path.starts_with("masterleases/") {
            return Ok(Edit::Delete);
        }
        let opened = if is_encrypted(value) { Some(self.open(path, key, value)?) } else { None };
        let object = opened.as_deref().unwrap_or(value);
        let has = |text: &[u8]| object.windows(text.len()).any(|window| window == text);
        let is_token =
            path.starts_with("secrets/") && (has(ACCOUNT_TOKEN_TYPE) || has(ACCOUNT_TOKEN_TYPE_IN_JSON));
        if self.is_clone && is_token {
            return Ok(Edit::Delete);
        }
        if opened.is_none() && (!is_object(value) || self.own.reads_plain(path, value)) {
            return Ok(Edit::Keep);
        }
        // To store it plain would undo the encryption unasked.
        if self.own.is_empty() && !self.may_decrypt {
            let message = format!(
                "the source encrypts {path:.80}, and the clone has no EncryptionConfiguration that a Job can read. \
                 Set spec.encryption.enabled, or add a Secret to spec.mounts and name its file in \
                 spec.k0sConfig.spec.api.extraArgs.encryption-provider-config. If that Secret does not exist, \
                 Trefoil makes it with fresh keys. {MOVE}"
            );
            return Err(Failure::new(Reason::EncryptionKeyMissing, message));
        }
        self.own.encrypt(path, key, object).map(Edit::Replace).ok_or_else(|| {
            let message = format!(
                "the clone's EncryptionConfiguration has no key with which a Job can encrypt {path:.80}: add a valid \
                 aescbc, aesgcm or secretbox key. It may come after a KMS plugin"
            );
            Failure::new(Reason::EncryptionKeyMissing, message)
        })
    }

    /// The object that a stored value holds.
    pub fn open(&self, path: &str, key: &[u8], value: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut described = None;
        // Without any configuration, the empty one still says how the value is stored.
        for source in self.sources.iter().chain([&Providers::read(None)]) {
            match source.open(path, key, value) {
                Reading::Plain(object) => return Ok(object),
                Reading::InPlugin(how) | Reading::Unreadable(how) => described = Some(how),
            }
        }
        let how = described.unwrap_or_default();
        Err(if value.starts_with(b"k8s:enc:kms:") {
            let message = format!(
                "{path:.80} is {how}. No Job can ask that plugin, so a clone would need its source's key. {MOVE}"
            );
            Failure::new(Reason::IncompatibleBackup, message)
        } else {
            let message = format!(
                "{path:.80} is {how}, which the archive does not have. Put the source's EncryptionConfiguration under \
                 any key of the Secret that spec.restoreFrom.identitySecretName names, and not in the clone's own"
            );
            Failure::new(Reason::EncryptionKeyMissing, message)
        })
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::super::providers::with_fresh_keys;
    use super::*;

    const SECRET: (&str, &[u8]) = ("secrets/n/s", b"k8s\0\x0a\x0c\x0a\x02v1\x12\x06Secret");
    const DEPLOYMENT: (&str, &[u8]) = ("deployments/n/d", b"k8s\0\x0a\x15\x0a\x07apps/v1\x12\x0aDeployment");
    const PANDA: (&str, &[u8]) = ("zoo.example/pandas/n/p", br#"{"apiVersion":"zoo.example/v1"}"#);

    /// Rules such as `secrets: aescbc=1 identity`, where the number makes the secret, with commas between them.
    fn config(rules: &str) -> String {
        let provider = |word: &str| match word.split_once('=') {
            Some((provider, byte)) => {
                let secret = BASE64_STANDARD.encode([byte.parse::<u8>().unwrap(); 32]);
                json!({provider: {"keys": [{"name": "key", "secret": secret}]}})
            }
            None => json!({word: {"name": "vault"}}),
        };
        let rules = rules.split(", ").filter_map(|rule| rule.split_once(": ")).map(|(resource, providers)| {
            json!({"resources": [resource], "providers": providers.split(' ').map(provider).collect::<Vec<_>>()})
        });
        json!({"resources": rules.collect::<Vec<_>>()}).to_string()
    }

    fn stored(config: &str, (path, object): (&str, &[u8])) -> Vec<u8> {
        Providers::read(Some(config)).encrypt(path, path.as_bytes(), object).unwrap()
    }

    fn opens(config: &str, (path, object): (&str, &[u8]), value: &[u8]) -> bool {
        Providers::read(Some(config)).open(path, path.as_bytes(), value) == Reading::Plain(object.into())
    }

    fn edit(source: &str, own: &str, path: &str, value: &[u8]) -> Result<Edit, Failure> {
        Rekeying::for_clone(&[source.to_owned()], Some(own))?.edit(path, path.as_bytes(), value)
    }

    #[test]
    fn a_clone_reads_each_object_with_its_own_keys_and_its_sources_open_none() {
        for (source, own, object, provider) in [
            ("secrets: aescbc=1", "secrets: aescbc=2", SECRET, "aescbc"),
            ("secrets: aesgcm=1", "secrets: secretbox=2 aescbc=3", SECRET, "secretbox"),
            ("secrets: secretbox=1", "secrets: kms aesgcm=2", SECRET, "aesgcm"),
            ("secrets: identity", "secrets: aesgcm=2", SECRET, "aesgcm"),
            ("*.*: aescbc=1", "*.apps: aesgcm=2, *.*: secretbox=3", DEPLOYMENT, "aesgcm"),
            ("*.*: aescbc=1", "*.apps: aesgcm=2, *.: secretbox=3", SECRET, "secretbox"),
            ("*.*: aescbc=1", "*.: aescbc=2, *.zoo.example: aesgcm=3", PANDA, "aesgcm"),
            ("secrets: aesgcm=1 aescbc=4", "fresh", SECRET, "aesgcm"),
            ("secrets: kms aescbc=1", "fresh", SECRET, "aescbc"),
            ("secrets: aescbc=1", "secrets: identity aescbc=2", SECRET, "none"),
            ("*.*: aescbc=1", "secrets: aescbc=2", DEPLOYMENT, "none"),
        ] {
            let (case, source) = (format!("{source} to {own}"), config(source));
            let own = if own == "fresh" { with_fresh_keys(&source).unwrap() } else { config(own) };
            let Ok(Edit::Replace(value)) = edit(&source, &own, object.0, &stored(&source, object)) else {
                panic!("{case} is not rewritten");
            };
            assert!(opens(&own, object, &value), "{case}");
            if provider == "none" {
                assert_eq!(value, object.1, "{case}");
            } else {
                assert!(value.starts_with(format!("k8s:enc:{provider}:v1:").as_bytes()), "{case}");
                assert!(!opens(&source, object, &value), "{case}");
            }
        }
    }

    #[test]
    fn a_clone_that_would_need_its_sources_key_or_lose_the_encryption_is_refused() {
        let local = stored(&config("secrets: aescbc=1"), SECRET);
        for (source, own, value, mention) in [
            ("secrets: aescbc=1", "secrets: aescbc=1", &local[..], "has a key of its source"),
            (
                "secrets: aescbc=1 aescbc=3",
                "secrets: aescbc=2, pods: secretbox=3",
                &local,
                "has a key of its source",
            ),
            ("", "secrets: aescbc=1", &local, "identitySecretName"),
            ("secrets: aescbc=1", "", &local, "no EncryptionConfiguration"),
            ("secrets: aescbc=1", "secrets: kms identity", &local, "no key with which"),
            ("secrets: kms", "secrets: kms aescbc=2", b"k8s:enc:kms:v2:vault:x", "No Job can ask"),
        ] {
            let refusal = edit(&config(source), &config(own), SECRET.0, value).unwrap_err();
            assert!(refusal.message.contains(mention), "{source} to {own}: {refusal}");
        }
    }

    #[test]
    fn tokens_go_and_plain_objects_that_the_clone_reads_stay() {
        let (source, own) = (config("secrets: aescbc=1"), config("secrets: aescbc=2 identity"));
        let token = [SECRET.1, ACCOUNT_TOKEN_TYPE].concat();
        for (value, expected) in [
            (stored(&source, (SECRET.0, &token)), Edit::Delete),
            (token, Edit::Delete),
            (SECRET.1.into(), Edit::Keep),
        ] {
            assert_eq!(edit(&source, &own, SECRET.0, &value), Ok(expected));
        }
    }
}

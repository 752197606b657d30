//! An API server's EncryptionConfiguration, as far as a Job can use it.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::cipher::{
    self, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};
use serde_json::{Value, json};

use crate::k8s::{json, yaml};

const MARK: &[u8] = b"k8s:enc:";
/// The resources whose folder in etcd has another name.
const FOLDERS: [(&str, &str); 5] = [
    ("nodes", "minions"),
    ("ingresses", "ingress"),
    ("replicationcontrollers", "controllers"),
    ("endpoints", "services/endpoints"),
    ("services", "services/specs"),
];

/// Without a configuration there are no rules, and only plain values can be read.
pub struct Providers(Vec<Rule>);

struct Rule {
    /// The start of each named resource's keys, after the etcd prefix.
    folders: Vec<String>,
    /// The API groups that it names as a whole, with `*` for all.
    groups: Vec<String>,
    reads_plain: bool,
    writes_plain: bool,
    keys: Vec<Key>,
}

pub struct Key {
    pub provider: String,
    pub name: String,
    pub secret: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    Plain(Vec<u8>),
    /// The configuration names its KMS plugin, which only the API server can ask.
    InPlugin(String),
    /// Says how the value is stored.
    Unreadable(String),
}

impl Providers {
    /// A configuration that cannot be parsed has no keys, just as the API server would not start with it.
    pub fn read(config: Option<&str>) -> Self {
        Self(json::items(&parse(config.unwrap_or_default()), "resources").iter().map(Rule::new).collect())
    }

    /// `path` is the part of etcd's `key` after the Cluster's prefix.
    pub fn open(&self, path: &str, key: &[u8], value: &[u8]) -> Reading {
        let named = self.named(path);
        let Some((provider, name, ciphertext)) = split(value) else {
            if named.is_some_and(|rule| !rule.reads_plain) {
                return Reading::Unreadable("not encrypted, which needs the provider identity".into());
            }
            return Reading::Plain(value.to_vec());
        };
        let rules =
            named.into_iter().chain(self.0.iter().filter(|rule| !rule.groups.is_empty() && named.is_none()));
        let keys = rules.flat_map(|rule| &rule.keys);
        let mut keys = keys.filter(|known| known.provider == provider && known.name == name);
        let described = format!("encrypted with the {provider:.20} key {name:.63}");
        if provider == "kms" {
            return if keys.next().is_some() {
                Reading::InPlugin(described)
            } else {
                Reading::Unreadable(described)
            };
        }
        // As in the API server, the first key that decrypts wins. A wrong aescbc key can decrypt to noise.
        match keys.find_map(|candidate| candidate.decrypt(key, ciphertext)) {
            Some(plain) if is_object(&plain) => Reading::Plain(plain),
            _ => Reading::Unreadable(described),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the two have the same secret, under whatever names.
    pub fn shares_key_with(&self, other: &Self) -> bool {
        let secrets = |providers: &'_ Self| -> Vec<_> {
            providers.0.iter().flat_map(|rule| &rule.keys).map(|key| key.secret.clone()).collect()
        };
        let others = secrets(other);
        secrets(self).iter().any(|secret| !secret.is_empty() && others.contains(secret))
    }

    /// Whether an API server would take `object` from etcd as it is.
    pub fn reads_plain(&self, path: &str, object: &[u8]) -> bool {
        self.rule_of(path, object).is_none_or(|rule| rule.reads_plain)
    }

    /// `object` as an API server would store it. Where a plugin writes, the first key after that stands in.
    ///
    /// `None` if there is no such key.
    pub fn encrypt(&self, path: &str, key: &[u8], object: &[u8]) -> Option<Vec<u8>> {
        let Some(rule) = self.rule_of(path, object).filter(|rule| !rule.writes_plain) else {
            return Some(object.to_vec());
        };
        let writer = rule.keys.iter().find(|key| key.provider != "kms")?;
        let head = format!("{}:v1:{}:", writer.provider, writer.name);
        Some([MARK, head.as_bytes(), &writer.encrypt(key, object)?].concat())
    }

    fn named(&self, path: &str) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.folders.iter().any(|folder| path.starts_with(folder)))
    }

    fn rule_of(&self, path: &str, object: &[u8]) -> Option<&Rule> {
        let covers =
            |rule: &&Rule| rule.groups.iter().any(|group| group == "*" || *group == group_of(path, object));
        self.named(path).or_else(|| self.0.iter().find(covers))
    }
}

impl Rule {
    fn new(rule: &Value) -> Self {
        let resources: Vec<_> = json::items(rule, "resources").iter().filter_map(Value::as_str).collect();
        let mut folders = Vec::new();
        for resource in &resources {
            let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
            let renamed = FOLDERS.iter().find(|(name, _)| *name == plural).map(|(_, folder)| *folder);
            // Only custom resources have their group in their keys.
            let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
            if is_built_in {
                folders.push(format!("{}/", renamed.unwrap_or(plural)));
            }
            folders.push(format!("{group}/{plural}/"));
        }
        let providers = json::items(rule, "providers");
        Self {
            folders,
            groups: resources.iter().filter_map(|name| Some(name.strip_prefix("*.")?.to_owned())).collect(),
            writes_plain: providers.first().is_some_and(|provider| provider.get("identity").is_some()),
            reads_plain: providers.iter().any(|provider| provider.get("identity").is_some()),
            keys: providers.iter().flat_map(keys_of).collect(),
        }
    }
}

pub fn keys_of(entry: &Value) -> Vec<Key> {
    let mut keys = Vec::new();
    for (provider, settings) in entry.as_object().into_iter().flatten() {
        // A plugin has a name and no list of keys.
        let listed =
            if provider == "kms" { std::slice::from_ref(settings) } else { json::items(settings, "keys") };
        keys.extend(listed.iter().map(|key| Key {
            provider: provider.clone(),
            name: key["name"].as_str().map_or_else(|| key["name"].to_string(), str::to_owned),
            secret:
                BASE64_STANDARD.decode(key["secret"].as_str().unwrap_or_default().trim()).unwrap_or_default(),
        }));
    }
    keys
}

impl Key {
    fn decrypt(&self, etcd_key: &[u8], ciphertext: &[u8]) -> Option<Vec<u8>> {
        let size = [16, 24, 32].iter().position(|length| *length == self.secret.len())?;
        match &*self.provider {
            "aescbc" => {
                let algorithm = [&cipher::AES_128, &cipher::AES_192, &cipher::AES_256][size];
                let key =
                    PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, &self.secret).ok()?);
                let (start, text) = ciphertext.split_first_chunk::<16>()?;
                let context = DecryptionContext::Iv128(start.into());
                Some(key.ok()?.decrypt(&mut text.to_vec(), context).ok()?.to_vec())
            }
            "aesgcm" => {
                let algorithm = [&aead::AES_128_GCM, &aead::AES_192_GCM, &aead::AES_256_GCM][size];
                let key = LessSafeKey::new(UnboundKey::new(algorithm, &self.secret).ok()?);
                let (nonce, text) = ciphertext.split_first_chunk::<12>()?;
                let nonce = Nonce::assume_unique_for_key(*nonce);
                Some(key.open_in_place(nonce, Aad::from(etcd_key), &mut text.to_vec()).ok()?.to_vec())
            }
            "secretbox" => {
                let (nonce, text) = ciphertext.split_first_chunk::<24>()?;
                XSalsa20Poly1305::new_from_slice(&self.secret).ok()?.decrypt(nonce.into(), text).ok()
            }
            _ => None,
        }
    }

    fn encrypt(&self, etcd_key: &[u8], object: &[u8]) -> Option<Vec<u8>> {
        let size = [16, 24, 32].iter().position(|length| *length == self.secret.len())?;
        let mut text = object.to_vec();
        match &*self.provider {
            "aescbc" => {
                let algorithm = [&cipher::AES_128, &cipher::AES_192, &cipher::AES_256][size];
                let key =
                    PaddedBlockEncryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, &self.secret).ok()?);
                let start = random::<16>()?;
                key.ok()?.less_safe_encrypt(&mut text, EncryptionContext::Iv128(start.into())).ok()?;
                Some([&start[..], &text].concat())
            }
            "aesgcm" => {
                let algorithm = [&aead::AES_128_GCM, &aead::AES_192_GCM, &aead::AES_256_GCM][size];
                let key = LessSafeKey::new(UnboundKey::new(algorithm, &self.secret).ok()?);
                let start = random::<12>()?;
                let nonce = Nonce::assume_unique_for_key(start);
                key.seal_in_place_append_tag(nonce, Aad::from(etcd_key), &mut text).ok()?;
                Some([&start[..], &text].concat())
            }
            "secretbox" => {
                let (key, nonce) = (XSalsa20Poly1305::new_from_slice(&self.secret).ok()?, random::<24>()?);
                Some([&nonce[..], &key.encrypt((&nonce).into(), object).ok()?].concat())
            }
            _ => None,
        }
    }
}

pub(super) fn random<const LENGTH: usize>() -> Option<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    aws_lc_rs::rand::fill(&mut bytes).ok().map(|()| bytes)
}

/// A built-in kind has its API group in the object alone, and a custom one in its path.
fn group_of<'a>(path: &'a str, object: &'a [u8]) -> &'a str {
    // Protobuf's envelope begins with the `apiVersion`, in two fields that are short enough for lengths of one byte.
    if let Some([0x0a, _, 0x0a, length, rest @ ..]) = object.strip_prefix(b"k8s\0") {
        let version = rest.get(..usize::from(*length)).and_then(|text| str::from_utf8(text).ok());
        return version.and_then(|text| text.split_once('/')).map_or("", |(group, _)| group);
    }
    path.split('/').next().filter(|folder| folder.contains('.')).unwrap_or_default()
}

pub fn is_encrypted(value: &[u8]) -> bool {
    value.starts_with(MARK)
}

/// The provider, the key's name and the rest of `k8s:enc:<provider>:<version>:<name>:<rest>`.
fn split(value: &[u8]) -> Option<(&str, &str, &[u8])> {
    let mut parts = value.strip_prefix(MARK)?.splitn(4, |byte| *byte == b':');
    let (provider, _, name) = (parts.next()?, parts.next()?, parts.next()?);
    Some((str::from_utf8(provider).ok()?, str::from_utf8(name).ok()?, parts.next()?))
}

/// Protobuf, JSON or CBOR.
pub fn is_object(plain: &[u8]) -> bool {
    [&b"k8s\0"[..], b"{\"", b"\xd9\xd9\xf7"].iter().any(|start| plain.starts_with(start))
}

fn parse(config: &str) -> Value {
    let first = yaml::read(config.as_bytes()).ok().and_then(|documents| documents.into_iter().next());
    first.map(|document| document.value).unwrap_or_default()
}

/// A configuration that encrypts the same resources as `model`, and has none of its keys or plugins.
pub fn with_fresh_keys(model: &str) -> Option<String> {
    let mut rules = Vec::new();
    for rule in json::items(&parse(model), "resources") {
        let Rule { keys, reads_plain, writes_plain, .. } = Rule::new(rule);
        let mut providers = Vec::new();
        if !writes_plain {
            let local = keys.iter().map(|key| &*key.provider).find(|provider| *provider != "kms");
            let name = format!("clone-{}", hex::encode(random::<4>()?));
            let key = json!({"name": name, "secret": BASE64_STANDARD.encode(random::<32>()?)});
            providers.push(json!({local.unwrap_or("secretbox"): {"keys": [key]}}));
        }
        if reads_plain {
            providers.push(json!({"identity": {}}));
        }
        rules.push(json!({"resources": rule["resources"], "providers": providers}));
    }
    let (version, kind) = ("apiserver.config.k8s.io/v1", "EncryptionConfiguration");
    Some(format!("{:#}\n", json!({"apiVersion": version, "kind": kind, "resources": rules})))
}

/// A configuration that reads what either of the two reads.
///
/// The present one comes first, so that it goes on writing with its own key. Where both have a key of one name, the
/// archived one does, since the API server takes the first that gives anything.
pub fn join(present: Option<&str>, archived: String) -> String {
    let names = |config| -> Vec<_> {
        let keys = Providers::read(config).0.into_iter().flat_map(|rule| rule.keys);
        keys.map(|key| (key.provider, key.name)).collect()
    };
    let (present_names, archived_names) = (names(present), names(Some(&archived)));
    let (mut first, mut second) = (parse(present.unwrap_or_default()), parse(&archived));
    if json::items(&first, "resources").is_empty() {
        return archived;
    }
    if archived_names.iter().any(|name| present_names.contains(name)) {
        std::mem::swap(&mut first, &mut second);
    }
    let (mut rules, others) = (json::items(&first, "resources").to_vec(), json::items(&second, "resources"));
    for rule in rules.iter_mut().filter_map(|rule| rule.get_mut("providers")?.as_array_mut()) {
        for provider in others.iter().flat_map(|other| json::items(other, "providers")) {
            if !rule.contains(provider) {
                rule.push(provider.clone());
            }
        }
    }
    let covered: Vec<_> = rules.iter().flat_map(|rule| json::items(rule, "resources")).cloned().collect();
    for other in others {
        let rest: Vec<_> =
            json::items(other, "resources").iter().filter(|resource| !covered.contains(resource)).collect();
        // What the first has not encrypted is plain in its data.
        let mut providers = json::items(other, "providers").to_vec();
        if providers.iter().all(|provider| provider.get("identity").is_none()) {
            providers.push(json!({"identity": {}}));
        }
        // The API server refuses a rule that a wildcard before it hides.
        if !rest.is_empty() && !covered.contains(&json!("*.*")) {
            rules.push(json!({"resources": rest, "providers": providers}));
        }
    }
    format!("{:#}\n", json!({"apiVersion": first["apiVersion"], "kind": first["kind"], "resources": rules}))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: &[u8] = b"k8s\0an object";

    fn config(resource: &str, providers: &str) -> String {
        let [one, two] = [1, 2].map(|byte| BASE64_STANDARD.encode([byte; 32]));
        let providers = providers.replace("ONE", &one).replace("TWO", &two);
        format!(
            "kind: EncryptionConfiguration\nresources:\n- resources: ['{resource}']\n  providers: [{providers}]\n"
        )
    }

    fn encrypted(name: &str, secret: u8) -> Vec<u8> {
        let key = UnboundCipherKey::new(&cipher::AES_256, &[secret; 32]).unwrap();
        let (mut text, key) = (OBJECT.to_vec(), PaddedBlockEncryptingKey::cbc_pkcs7(key).unwrap());
        key.less_safe_encrypt(&mut text, EncryptionContext::Iv128([0; 16].into())).unwrap();
        [format!("k8s:enc:aescbc:v1:{name}:").as_bytes(), &[0; 16], &text].concat()
    }

    fn opens(config: &str, path: &str, value: &[u8]) -> bool {
        Providers::read(Some(config)).open(path, b"", value) == Reading::Plain(OBJECT.into())
    }

    #[test]
    fn a_value_opens_only_with_the_right_key_under_a_rule_for_its_resource() {
        let (own, plain) = ("{aescbc: {keys: [{name: a, secret: ONE}]}}", "{identity: {}}");
        for (resource, providers, path, value, expected) in [
            ("secrets", own, "secrets/n/s", encrypted("a", 1), true),
            ("secrets", own, "secrets/n/s", encrypted("a", 2), false),
            ("secrets", own, "secrets/n/s", encrypted("b", 1), false),
            ("secrets", own, "configmaps/n/s", encrypted("a", 1), false),
            ("*.*", own, "configmaps/n/s", encrypted("a", 1), true),
            ("nodes", own, "minions/n", encrypted("a", 1), true),
            ("pandas.zoo.example", own, "zoo.example/pandas/n/p", encrypted("a", 1), true),
            ("secrets.zoo.example", own, "secrets/n/s", OBJECT.into(), true),
            ("secrets", own, "configmaps/n/s", OBJECT.into(), true),
            ("secrets", own, "secrets/n/s", OBJECT.into(), false),
            ("secrets", plain, "secrets/n/s", OBJECT.into(), true),
        ] {
            assert_eq!(
                opens(&config(resource, providers), path, &value),
                expected,
                "{resource} {providers} {path}"
            );
        }
    }

    #[test]
    fn a_plugin_is_known_by_its_name_alone() {
        let providers = Providers::read(Some(&config("secrets", "{kms: {name: vault, endpoint: x}}")));
        let open = |value: &[u8]| providers.open("secrets/n/s", b"", value);
        assert!(matches!(open(b"k8s:enc:kms:v2:vault:x"), Reading::InPlugin(_)));
        assert!(matches!(open(b"k8s:enc:kms:v2:other:x"), Reading::Unreadable(_)));
    }

    #[test]
    fn a_joined_configuration_reads_what_either_did() {
        let archived = config("secrets", "{aescbc: {keys: [{name: a, secret: ONE}]}}");
        assert_eq!(join(None, archived.clone()), archived);
        for (resource, name, writer) in [("secrets", "a", 1), ("secrets", "b", 2), ("configmaps", "b", 2)] {
            let present = config(resource, &format!("{{aescbc: {{keys: [{{name: {name}, secret: TWO}}]}}}}"));
            let joined = join(Some(&present), archived.clone());
            assert!(opens(&joined, "secrets/n/s", &encrypted("a", 1)), "{joined}");
            assert!(opens(&joined, &format!("{resource}/n/s"), &encrypted(name, 2)), "{joined}");
            assert_eq!(Providers::read(Some(&joined)).0[0].keys[0].secret, [writer; 32]);
        }
    }
}

//! Carries an archive's keys from a Job, which has no API token, to the operator.
//!
//! They are too large for a termination message. So they go through the Job's log, encrypted to a key that exists
//! only for this restore.

use std::collections::BTreeMap;

use age::pq::{Identity, Recipient};
use age::secrecy::ExposeSecret;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::task::paths;
use crate::crd::cluster::CertificateType;
use crate::hosted::x509::{self, Pair};
use crate::k8s::hash::digest;

const MARK: &str = "sealed keys: ";

/// Where the archive has the API server's EncryptionConfiguration.
pub const ENCRYPTION_CONFIG: &str = "secrets/encryption/config.yaml";

/// The archive's files by path. It has no `Debug`.
#[derive(Default)]
pub struct Keys(pub BTreeMap<String, String>);

pub fn new_identity() -> String {
    Identity::generate().to_string().expose_secret().to_owned()
}

pub fn recipient_of(identity: &str) -> Option<String> {
    Some(identity.parse::<Identity>().ok()?.to_public().to_string())
}

/// Where a key pair's two files are, in the archive and in the backup's pod.
pub fn paths_of(pair: CertificateType) -> [String; 2] {
    ["tls.crt", "tls.key"].map(|file| format!("{}/{}/{file}", paths::SECRETS, pair.as_str()))
}

/// Identifies a CA by its key, so that a renewed certificate changes nothing.
pub fn fingerprint(authority: &Pair) -> String {
    digest(x509::only_key(&authority.key))
}

impl From<BTreeMap<String, Vec<u8>>> for Keys {
    fn from(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self(files.into_iter().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into())).collect())
    }
}

impl Keys {
    pub fn pair(&self, pair: CertificateType) -> Option<Pair> {
        let [certificate, key] = paths_of(pair).map(|path| self.0.get(&path).cloned());
        Some(Pair { certificate: certificate?, key: key? })
    }

    /// Those of these IDs whose keys they trust.
    pub fn trusted_among(&self, ids: &[String]) -> impl Iterator<Item = String> {
        let certificates = self.0.iter().filter(|(path, _)| path.ends_with("/tls.crt"));
        // The CAs above the first of a chain are not trusted.
        let trusted = |text: &str| {
            let is_chain = x509::certificates(text).next().is_some() && x509::is_one_chain(text);
            x509::key_ids(text).into_iter().take(if is_chain { 1 } else { usize::MAX })
        };
        certificates.flat_map(move |(_, text)| trusted(text)).filter(|id| ids.contains(id))
    }

    /// The keys, encrypted to `recipient`, as one line for the Job's log.
    pub fn encrypt(&self, recipient: &str) -> Option<String> {
        let ciphertext =
            age::encrypt(&recipient.parse::<Recipient>().ok()?, &serde_json::to_vec(&self.0).ok()?).ok()?;
        Some(format!("{MARK}{}", BASE64_STANDARD.encode(ciphertext)))
    }

    pub fn open(log: &str, identity: &str) -> Option<Self> {
        let ciphertext =
            BASE64_STANDARD.decode(log.lines().find_map(|line| line.strip_prefix(MARK))?).ok()?;
        serde_json::from_slice(&age::decrypt(&identity.parse::<Identity>().ok()?, &ciphertext).ok()?)
            .ok()
            .map(Self)
    }
}

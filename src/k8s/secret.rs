//! The data of a Secret, as text.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{KeyToPath, SecretProjection, VolumeProjection};

use super::object::Object;

pub type SecretData = BTreeMap<String, ByteString>;

pub fn text(secret: &Object, key: &str) -> Option<String> {
    String::from_utf8(secret.parse::<SecretData>("data").ok()?.remove(key)?.0).ok()
}

pub fn data(entries: &[(&str, &str)]) -> SecretData {
    entries.iter().map(|(key, text)| ((*key).to_owned(), ByteString(text.as_bytes().to_vec()))).collect()
}

/// One source of a projected volume: a key pair's Secret, under the given file names.
pub fn projected_pair(secret: &str, certificate: &str, key: Option<&str>) -> VolumeProjection {
    let files: Vec<_> =
        [("tls.crt", certificate)].into_iter().chain(key.map(|file| ("tls.key", file))).collect();
    projected_keys(secret, &files)
}

/// The same for any keys of a Secret, each with its file name.
pub fn projected_keys(secret: &str, files: &[(&str, &str)]) -> VolumeProjection {
    let item = |&(key, path): &(&str, &str)| KeyToPath { key: key.into(), path: path.into(), mode: None };
    let items = Some(files.iter().map(item).collect());
    let secret = Some(SecretProjection { name: secret.into(), items, optional: None });
    VolumeProjection { secret, ..VolumeProjection::default() }
}

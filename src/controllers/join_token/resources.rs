//! Bootstrap tokens, in the forms that Kubernetes stores and that k0s takes.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;
use secrecy::ExposeSecret;
use serde_json::json;

use super::config::Config;
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, COMPONENT_LABEL, EXPIRY_ANNOTATION, REQUEST_ANNOTATION, REQUEST_LABEL,
    TOKEN_CLUSTER_LABEL, TOKEN_ROLE_LABEL,
};
use crate::hosted::kubeconfig::{self, Kubeconfig};
use crate::hosted::names::bootstrap_token;
use crate::hosted::requests::Observed;
use crate::hosted::x509::key_ids;
use crate::k8s::Object;
use crate::k8s::names::{LABEL_LIMIT, shorten};
use crate::runtime::child::metadata::Metadata;

/// The key of the request's own Secret.
pub const KEY: &str = "token";
const ALPHABET: &[u8; 36] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const ID_LENGTH: usize = 6;
const SECRET_LENGTH: usize = 16;
/// Users can edit the Secret, and a small archive can unpack to any size.
const UNPACKED_LIMIT: u64 = 1 << 20;

/// A bootstrap token. It has no `Debug`, so that no log can hold it.
pub struct Token {
    pub id: String,
    secret: String,
    pub expires_at: Option<Timestamp>,
}

pub fn new_id() -> Option<String> {
    draw(ID_LENGTH)
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

/// The request that a hosted Secret was issued for, if Trefoil issued it.
pub fn request_of(hosted: &Secret) -> Option<&str> {
    hosted.metadata.annotations.as_ref()?.get(REQUEST_ANNOTATION).map(String::as_str)
}

impl Token {
    pub fn new(id: &str, expires_at: Option<Timestamp>) -> Option<Self> {
        Some(Self { id: id.to_owned(), secret: draw(SECRET_LENGTH)?, expires_at })
    }

    pub fn from_hosted(hosted: &Secret) -> Option<Self> {
        let text = |key: &str| String::from_utf8(hosted.data.as_ref()?.get(key)?.0.clone()).ok();
        let expires_at = text("expiration").and_then(|time| time.parse().ok());
        Some(Self { id: text("token-id")?, secret: text("token-secret")?, expires_at })
    }

    /// The Secret that makes the hosted API server accept the token.
    pub fn to_hosted(&self, request: &str) -> Secret {
        let mut entries = vec![
            ("token-id", self.id.clone()),
            ("token-secret", self.secret.clone()),
            ("description", format!("Issued for JoinTokenRequest {request}")),
            ("usage-bootstrap-authentication", "true".to_owned()),
        ];
        entries.extend(self.expires_at.map(|time| ("expiration", time.to_string())));
        Secret {
            metadata: ObjectMeta {
                name: Some(bootstrap_token(&self.id)),
                annotations: Some([(REQUEST_ANNOTATION.to_owned(), request.to_owned())].into()),
                ..ObjectMeta::default()
            },
            type_: Some("bootstrap.kubernetes.io/token".into()),
            string_data: Some(entries.into_iter().map(|(key, text)| (key.to_owned(), text)).collect()),
            ..Secret::default()
        }
    }

    /// What `k0s worker` is given: a kubeconfig, gzipped and in base64.
    pub fn encode(&self, cluster: &Kubeconfig) -> String {
        // k0s knows a worker's token by the user's name.
        let user = "kubelet-bootstrap";
        let credentials = json!({"token": format!("{}.{}", self.id, self.secret)});
        let names = ["k0s", user, "k0s"];
        let text = kubeconfig::document(&cluster.server, &cluster.authority, names, &credentials, None);
        let mut archive = GzEncoder::new(Vec::new(), Compression::default());
        // Writing to memory cannot fail.
        BASE64_STANDARD
            .encode(archive.write_all(text.as_bytes()).and_then(|()| archive.finish()).unwrap_or_default())
    }
}

/// What an encoded token tells, apart from its secret.
#[derive(Debug, PartialEq, Eq)]
pub struct Delivered {
    pub id: String,
    pub server: String,
    pub ca_key_ids: Vec<String>,
}

pub fn inspect(encoded: &str) -> Option<Delivered> {
    let (archive, mut text) = (BASE64_STANDARD.decode(encoded.trim()).ok()?, String::new());
    GzDecoder::new(archive.as_slice()).take(UNPACKED_LIMIT).read_to_string(&mut text).ok()?;
    let (cluster, user) = kubeconfig::first_entries(&text)?;
    let authority = BASE64_STANDARD.decode(cluster.certificate_authority_data.unwrap_or_default()).ok()?;
    Some(Delivered {
        id: user.token?.expose_secret().split_once('.')?.0.to_owned(),
        server: cluster.server?,
        ca_key_ids: key_ids(&String::from_utf8_lossy(&authority)),
    })
}

fn draw(length: usize) -> Option<String> {
    let mut text = String::new();
    while text.len() < length {
        let mut byte = [0];
        aws_lc_rs::rand::fill(&mut byte).ok()?;
        // Six bits, of which values past the alphabet are dropped, keep every letter equally likely.
        text.extend(ALPHABET.get(usize::from(byte[0] & 63)).map(|letter| char::from(*letter)));
    }
    Some(text)
}

/// The metadata of the request's own Secret.
pub fn secret_metadata(config: &Config, seen: &Observed, expires_at: Option<Timestamp>) -> Metadata {
    let (request, mut metadata) = (&seen.request, seen.secret_metadata());
    let labels = [
        (TOKEN_CLUSTER_LABEL, &*config.cluster.cluster),
        (TOKEN_ROLE_LABEL, "worker"),
        (REQUEST_LABEL, &shorten(request.name(), LABEL_LIMIT)),
        (COMPONENT_LABEL, "jointoken"),
    ];
    metadata.labels.extend(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
    if let Some(end) = expires_at {
        metadata.annotate(EXPIRY_ANNOTATION, end.to_string());
    }
    if let Some(restore) = seen.last_restore() {
        metadata.annotate(CHECKED_RESTORE_ANNOTATION, restore);
    }
    metadata
}

/// How a hosted token names its request.
pub fn key_of(request: &Object) -> String {
    format!("{}/{}", request.namespace(), request.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::x509::Pair;

    #[test]
    fn a_token_names_its_server_and_authenticates_for_ever() {
        let client = Pair { certificate: String::new(), key: String::new() };
        let cluster = Kubeconfig { server: "https://[fd00::1]:30443".into(), authority: "CA".into(), client };
        let token = Token::new(&new_id().unwrap(), None).unwrap();
        assert!(is_id(&token.id));
        let expected =
            Delivered { id: token.id.clone(), server: cluster.server.clone(), ca_key_ids: Vec::new() };
        assert_eq!(inspect(&token.encode(&cluster)), Some(expected));
        let data = token.to_hosted("a/b").string_data.unwrap();
        assert_eq!((&*data["usage-bootstrap-authentication"], data.get("expiration")), ("true", None));
    }
}

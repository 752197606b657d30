//! Makes and reads keys and certificates, as PEM.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use pem::Pem;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use crate::k8s::hash::hex_prefix;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Allows for clocks that are behind the operator's.
pub const BACKDATING: SignedDuration = SignedDuration::from_mins(5);
const AUTHORITY_DAYS: i32 = 3650;
const LEAF_DAYS: i32 = 365;
const KEY_ID_DIGITS: usize = 16;
/// Enough to tell public keys apart, even though RSA's all end in the same exponent.
const TAIL_BYTES: usize = 16;

/// A certificate, or a public key, with its private key. It has no `Debug`, so that no log can hold the key.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub certificate: String,
    /// Empty for a CA whose key the user keeps.
    pub key: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SigningError {
    #[error("{0}")]
    Library(#[from] rcgen::Error),
    #[error("the system gave no random numbers")]
    NoRandomness,
    #[error("the key is not that of the certificate")]
    WrongKey,
}

/// Who a leaf certificate is for.
pub struct Subject {
    pub common_name: &'static str,
    pub organization: &'static str,
    pub hosts: Vec<String>,
    pub usage: Usage,
}

/// The ends of a connection that a leaf may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Server,
    Client,
    Both,
}

/// When a certificate is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// Of the first certificate in `pem`.
    pub fn of(pem: &str) -> Option<Self> {
        inspect(pem, |certificate| {
            let time = |time: x509_parser::time::ASN1Time| {
                Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
            };
            Self {
                from: time(certificate.validity().not_before),
                until: time(certificate.validity().not_after),
            }
        })
    }

    /// The time at which `share` of the lifetime has passed.
    pub fn after(self, share: f64) -> Timestamp {
        self.from + self.until.duration_since(self.from).mul_f64(share)
    }
}

/// An ECDSA P-256 key. An RSA key would take a tenth of a second, and a Cluster needs eight.
fn generate_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// A key with its public half, as the API server signs service-account tokens with.
pub fn signing_pair() -> Result<Pair, SigningError> {
    let key = generate_key()?;
    Ok(Pair { certificate: key.public_key_pem(), key: key.serialize_pem() })
}

pub fn authority(common_name: &str, now: Timestamp) -> Result<Pair, SigningError> {
    let key = generate_key()?;
    let mut parameters = parameters(common_name, Vec::new(), now, AUTHORITY_DAYS)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages.push(KeyUsagePurpose::KeyCertSign);
    Ok(Pair { certificate: parameters.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

pub fn leaf(subject: Subject, authority: &Pair, now: Timestamp) -> Result<Pair, SigningError> {
    let key = generate_key()?;
    let mut parameters = parameters(subject.common_name, subject.hosts, now, LEAF_DAYS)?;
    parameters.distinguished_name.push(DnType::OrganizationName, subject.organization);
    parameters.extended_key_usages = match subject.usage {
        Usage::Server => vec![ServerAuth],
        Usage::Client => vec![ClientAuth],
        Usage::Both => vec![ServerAuth, ClientAuth],
    };
    parameters.use_authority_key_identifier_extension = true;
    let issuer =
        Issuer::from_ca_cert_pem(&only_certificates(&authority.certificate), read_key(&authority.key)?)?;
    let certificate = parameters.signed_by(&key, &issuer)?.pem();
    if !is_signed_by(&certificate, &authority.certificate) {
        return Err(SigningError::WrongKey);
    }
    Ok(Pair { certificate, key: key.serialize_pem() })
}

/// Whether the first certificate in `authority` signed the first in `certificate`.
pub fn is_signed_by(certificate: &str, authority: &str) -> bool {
    let verify = |leaf: &X509Certificate| {
        inspect(authority, |it| leaf.verify_signature(Some(it.public_key())).is_ok())
    };
    inspect(certificate, verify).flatten().unwrap_or_default()
}

/// Whether the first certificate in `pem` names each of these hosts.
pub fn has_hosts(pem: &str, hosts: &[String]) -> bool {
    let is = |name: &GeneralName, host: &String| match (name, host.parse()) {
        (GeneralName::IPAddress(bytes), Ok(IpAddr::V4(address))) => *bytes == address.octets(),
        (GeneralName::IPAddress(bytes), Ok(IpAddr::V6(address))) => *bytes == address.octets(),
        (GeneralName::DNSName(name), _) => name == host,
        _ => false,
    };
    let has_all = |certificate: &X509Certificate| {
        let names = &certificate.subject_alternative_name().ok()??.value.general_names;
        Some(hosts.iter().all(|host| names.iter().any(|name| is(name, host))))
    };
    inspect(pem, has_all).flatten().unwrap_or_default()
}

/// Whether the key is known not to be that of the first certificate.
pub fn is_mismatched(pair: &Pair) -> bool {
    id_of_key(pair) != certificates(&pair.certificate).find_map(|block| key_id(&block))
        && read_key(&pair.key).is_ok()
}

/// Whether the key is known to belong to none of the certificates or public keys.
pub fn has_stray_key(pair: &Pair) -> bool {
    id_of_key(pair).is_none() && read_key(&pair.key).is_ok()
}

/// The ID of the certificate or public key that belongs to the pair's key.
pub fn id_of_key(pair: &Pair) -> Option<String> {
    let find = |bytes: &[u8]| {
        let is_within = |tail: &[u8]| bytes.windows(TAIL_BYTES).any(|part| part == tail);
        public_keys(&pair.certificate).find(|(_, key)| tail(key).is_some_and(is_within)).map(|(id, _)| id)
    };
    // Most private keys hold their public half, and to work that out is slow.
    find(blocks(&only_key(&pair.key)?).next()?.contents())
        .or_else(|| find(read_key(&pair.key).ok()?.public_key_raw()))
}

/// The end of a public key, which is the same in a certificate and in most private keys.
pub fn tail(public_key: &[u8]) -> Option<&[u8]> {
    public_key.get(public_key.len().checked_sub(TAIL_BYTES)?..)
}

/// The IDs of the public keys in a file of certificates or public keys, in order. A renewed certificate keeps its ID.
pub fn key_ids(pem: &str) -> Vec<String> {
    blocks(pem).filter_map(|block| key_id(&block)).collect()
}

/// The ID of the key that has signed a service-account token. Kubernetes names it by the same hash.
pub fn signer_of_token(token: &str) -> Option<String> {
    let header = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next()?).ok()?;
    let header: serde_json::Value = serde_json::from_slice(&header).ok()?;
    Some(hex_prefix(BASE64_URL_SAFE_NO_PAD.decode(header["kid"].as_str()?).ok()?, KEY_ID_DIGITS))
}

/// The certificates and public keys in `pem` whose IDs pass the test.
pub fn only_keys(pem: &str, is_kept: impl Fn(&String) -> bool) -> String {
    blocks(pem)
        .filter(|block| key_id(block).is_some_and(|id| is_kept(&id)))
        .map(|block| encode(&block))
        .collect()
}

/// The public keys in a file of certificates or public keys, as DER, each after its ID.
pub fn public_keys(pem: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
    blocks(pem).filter_map(|block| Some((key_id(&block)?, public_key(&block)?.to_vec())))
}

fn key_id(block: &Pem) -> Option<String> {
    Some(hex_prefix(digest(&SHA256, public_key(block)?), KEY_ID_DIGITS))
}

fn public_key(block: &Pem) -> Option<&[u8]> {
    match block.tag() {
        "CERTIFICATE" => Some(
            x509_parser::parse_x509_certificate(block.contents()).ok()?.1.tbs_certificate.subject_pki.raw,
        ),
        tag => tag.ends_with("PUBLIC KEY").then(|| block.contents()),
    }
}

/// Whether each certificate in `pem` repeats or signed the one before it.
pub fn is_one_chain(pem: &str) -> bool {
    let blocks: Vec<_> = certificates(pem).map(|block| encode(&block)).collect();
    blocks.is_sorted_by(|earlier, later| earlier == later || is_signed_by(earlier, later))
}

fn parameters(
    name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    days: i32,
) -> Result<CertificateParams, SigningError> {
    let time = |time: Timestamp| {
        OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
    };
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = time(now - BACKDATING)?;
    parameters.not_after = time(now + DAY * days)?;
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(parameters)
}

fn inspect<T>(pem: &str, read: impl FnOnce(&X509Certificate) -> T) -> Option<T> {
    let block = certificates(pem).next()?;
    x509_parser::parse_x509_certificate(block.contents()).ok().map(|(_, certificate)| read(&certificate))
}

/// The certificates in a file. Tools also put keys, parameters and notes in one.
pub fn certificates(text: &str) -> impl Iterator<Item = Pem> {
    blocks(text).filter(|block| block.tag() == "CERTIFICATE")
}

pub fn only_certificates(text: &str) -> String {
    certificates(text).map(|block| encode(&block)).collect()
}

/// The first private key in a file that needs no passphrase.
pub fn only_key(text: &str) -> Option<String> {
    let is_key = |block: &Pem| matches!(block.tag(), "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY");
    blocks(text)
        .find(|block| is_key(block) && block.headers().get("DEK-Info").is_none())
        .map(|key| encode(&key))
}

pub fn certificates_for_tls(text: &str) -> Vec<CertificateDer<'static>> {
    certificates(text).map(|block| block.into_contents().into()).collect()
}

pub fn key_for_tls(text: &str) -> Result<PrivateKeyDer<'static>, rustls::pki_types::pem::Error> {
    PrivateKeyDer::from_pem_slice(only_key(text).unwrap_or_default().as_bytes())
}

fn read_key(text: &str) -> Result<KeyPair, rcgen::Error> {
    KeyPair::from_pem(&only_key(text).unwrap_or_default())
}

fn blocks(text: &str) -> impl Iterator<Item = Pem> {
    pem::parse_many(text).into_iter().flatten()
}

fn encode(block: &Pem) -> String {
    pem::encode_config(block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_read_however_a_tool_saved_it() {
        let key = || KeyPair::generate().unwrap().serialize_pem();
        let clean = authority("ca", Timestamp::now()).unwrap();
        let parameters = encode(&Pem::new("EC PARAMETERS", [6, 8, 42, 134, 72, 206, 61, 3, 1, 7]));
        let savings: [&dyn Fn(&str) -> String; 6] = [
            &|text| format!("{parameters}{text}"),
            &|text| format!("Bag Attributes\n    localKeyID: 01 00\nsubject=CN = ca\n{text}"),
            &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
            &|text| text.trim_end().to_owned(),
            &|_| format!("{}{}", clean.key, clean.certificate),
            &|_| format!("{}{}", clean.certificate, clean.key),
        ];
        for (position, save) in savings.iter().enumerate() {
            let saved = Pair { certificate: save(&clean.certificate), key: save(&clean.key) };
            assert_eq!(only_certificates(&saved.certificate), clean.certificate, "{position}");
            let subject =
                Subject { common_name: "a", organization: "b", hosts: Vec::new(), usage: Usage::Both };
            assert!(
                leaf(subject, &saved, Timestamp::now()).is_ok() && is_one_chain(&saved.certificate),
                "{position}"
            );
            assert!(is_mismatched(&Pair { key: save(&key()), ..saved }) || position > 3, "{position}");
        }
        assert_eq!(only_key(&clean.key.replace("PRIVATE", "ENCRYPTED PRIVATE")), None);
    }
}

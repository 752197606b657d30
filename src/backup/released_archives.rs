//! Archives that a release wrote, which every later one must read. They are never written again.

#![cfg(test)]

use std::io::Read;

use age::Decryptor;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;

use super::{age_keys, archive};

const PLAIN: &[u8] = include_bytes!("../../tests/upgrade/archives/format-1.tar");
const ENCRYPTED: &[u8] = include_bytes!("../../tests/upgrade/archives/format-1.tar.age");
/// It was made for this archive, and opens nothing else.
const IDENTITY: &str = include_str!("../../tests/upgrade/archives/identity.txt");

fn assert_is_format_1(input: impl Read) {
    let mut snapshot = Vec::new();
    let (manifest, files) = archive::read(input, &mut snapshot).unwrap();

    assert_eq!(manifest.format, 1);
    assert_eq!(manifest.cluster, "shop");
    assert_eq!(manifest.namespace, "prod");
    assert_eq!(json!(manifest.taken_at), "2026-01-02T03:04:05Z");
    assert_eq!(manifest.k0s_version, "v1.35.7-k0s.0");
    assert_eq!(manifest.etcd_image, "example.test/etcd:v3.6.5");
    assert_eq!(manifest.etcd_prefix, "first-shop");
    assert_eq!(manifest.service_cidr, "10.96.0.0/12");
    assert_eq!(manifest.restores, ["0123456789abcdef", "fedcba9876543210"]);

    let texts: Vec<_> = files.iter().map(|(path, bytes)| (&**path, str::from_utf8(bytes).unwrap())).collect();
    assert_eq!(
        texts,
        [
            ("secrets/ca/tls.crt", "dummy ca certificate\n"),
            ("secrets/ca/tls.key", "dummy ca key\n"),
            ("secrets/proxy/tls.crt", "dummy proxy certificate\n"),
            ("secrets/proxy/tls.key", "dummy proxy key\n"),
            ("secrets/sa/tls.crt", "dummy sa certificate\n"),
            ("secrets/sa/tls.key", "dummy sa key\n"),
        ]
    );

    let database: Vec<u8> = (0..=255).cycle().take(512).collect();
    assert_eq!(snapshot, [&database, digest(&SHA256, &database).as_ref()].concat());
}

#[test]
fn a_plain_archive_of_format_1_is_read() {
    assert_is_format_1(PLAIN);
}

#[test]
fn an_encrypted_archive_of_format_1_is_read() {
    let identity = IDENTITY.split_whitespace().find_map(age_keys::identity).unwrap();
    assert_is_format_1(Decryptor::new(ENCRYPTED).unwrap().decrypt([&*identity].into_iter()).unwrap());
}

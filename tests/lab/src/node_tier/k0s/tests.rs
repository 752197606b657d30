use std::{fs, path::Path};

use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};

use super::{Result, Version, config::Config, flags::Flags, hosted, pki};

const OLD: Version = Version(1, 27, 9);
const NEW: Version = Version(1, 35, 7);

fn config(spec: &Value, version: Version) -> Result<Config> {
    let document = json!({"apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig", "spec": spec});
    Config::parse(&document.to_string(), version)
}

fn flags(line: &str) -> Result<Flags> {
    Flags::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
}

#[test]
fn a_version_is_read_from_a_k0s_tag_only() {
    assert_eq!(Version::parse("v1.35.7-k0s.0").unwrap(), NEW);
    for tag in ["v1.35.7", "1.35.7-k0s.0", "v1.35.7+k0s.0", "v1.35-k0s.0"] {
        assert!(Version::parse(tag).is_err(), "{tag}");
    }
}

#[test]
fn the_last_flag_wins_and_an_unknown_one_is_fatal() {
    let parsed = flags("--enable-dynamic-config -c /a --config=/b --enable-dynamic-config=false").unwrap();
    assert_eq!(parsed, Flags { config: "/b".into(), dynamic_config: false, disabled: Vec::new() });
    assert_eq!(flags("--dynamic").unwrap_err().to_string(), "unknown flag: --dynamic");
    assert!(flags("--labels=a=b c").is_err());
}

#[test]
fn a_config_that_k0s_would_refuse_is_refused() {
    let etcd = |cluster: Value| json!({"storage": {"etcd": {"externalCluster": cluster}}});
    let balanced = json!({"nodeLocalLoadBalancing": {"enabled": true}});
    for (spec, complaint) in [
        (json!({"api": {"prot": 1}}), "unknown field /spec/api/prot"),
        (json!({"api": {"port": "6443"}}), "spec.api.port"),
        (json!({"api": {"port": 9443}}), "9443 is already in use"),
        (json!({"api": {"sans": [""]}}), "neither an IP address nor a DNS name"),
        (json!({"api": {"sans": ["*.example"]}}), "neither an IP address nor a DNS name"),
        (json!({"api": {"address": "127.0.0.1"}}), "spec.api.address"),
        (json!({"api": {"externalAddress": "a.example"}, "network": balanced}), "node-local"),
        (etcd(json!({"endpoints": ["https://e"]})), "etcdPrefix"),
        (etcd(json!({"endpoints": ["https://e"], "etcdPrefix": "p", "caFile": "/ca"})), "all three"),
        (json!({"storage": {"type": "kine", "kine": {"dataSource": "PLACEHOLDER"}}}), "<backend>://"),
    ] {
        let error = config(&spec, NEW).unwrap_err().to_string();
        assert!(error.contains(complaint), "{spec}: {error}");
    }
}

#[test]
fn ingress_settings_need_a_recent_version() {
    let with_port = json!({"api": {"externalAddress": "a.example:443"}});
    assert_eq!(config(&with_port, NEW).unwrap().names, ["a.example"]);
    assert!(config(&with_port, OLD).is_err());
    assert!(config(&json!({"konnectivity": {"externalAddress": "k.example"}}), OLD).is_err());
}

#[test]
fn the_hosted_config_leaves_out_what_only_the_file_decides() {
    let file = json!({"spec": {"api": {}, "network": {"provider": "calico", "serviceCIDR": "10.0.0.0/8"}}});
    assert_eq!(hosted::cluster_wide(&file)["spec"], json!({"network": {"provider": "calico"}}));
}

fn folder_with_authority(name: &str) -> tempfile::TempDir {
    let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap());
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    fs::write(folder.path().join("ca.crt"), params.self_signed(&key).unwrap().pem()).unwrap();
    fs::write(folder.path().join("ca.key"), key.serialize_pem()).unwrap();
    folder
}

fn start_changes(folder: &Path, file: &str, version: Version) -> bool {
    let before = fs::read(folder.join(file)).ok();
    pki::prepare(folder, &["localhost".into()], 6443, time::Duration::DAY, version).unwrap();
    fs::read(folder.join(file)).ok() != before
}

#[test]
fn an_authority_is_kept_only_when_both_halves_exist() {
    let folder = folder_with_authority("mine");
    assert!(!start_changes(folder.path(), "ca.crt", NEW));
    fs::remove_file(folder.path().join("ca.key")).unwrap();
    assert!(start_changes(folder.path(), "ca.crt", NEW));
}

#[test]
fn an_authority_with_two_certificates_is_refused() {
    let folder = folder_with_authority("mine");
    let file = folder.path().join("ca.crt");
    fs::write(&file, fs::read_to_string(&file).unwrap().repeat(2)).unwrap();
    let refusal = pki::prepare(folder.path(), &[], 6443, time::Duration::DAY, NEW).unwrap_err();
    assert!(refusal.to_string().contains("only one object"), "{refusal}");
}

#[test]
fn a_leaf_is_reissued_only_under_an_issuer_that_k0s_recognizes() {
    for (issuer, version, reissued) in
        [("kubernetes-ca", OLD, true), ("kubernetes", OLD, false), ("kubernetes", NEW, true)]
    {
        let folder = folder_with_authority(issuer);
        assert!(start_changes(folder.path(), "server.crt", version));
        assert_eq!(start_changes(folder.path(), "server.crt", version), reissued, "{issuer} {version:?}");
    }
}

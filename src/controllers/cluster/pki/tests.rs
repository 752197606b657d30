use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::issue;
use super::kubeconfig::is_due;
use super::renewal::{Due, due, expiry_notice, ignored_authorities, renewal_time};
use super::secrets::{Found, Pki};
use crate::controllers::cluster::config::{fixture, is_leaf};
use crate::crd::cluster::CertificateType::{ApiserverEtcdClient, Ca, Etcd, EtcdPeer, EtcdServer, Proxy, Sa};
use crate::hosted::kubeconfig::{Kubeconfig, administrator};
use crate::hosted::names::Names;
use crate::hosted::x509::{self, DAY, Pair, Validity};
use crate::k8s::fixtures::object;
use crate::k8s::secret;

fn day(number: i32) -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap() + DAY * number
}

/// Every pair of a Cluster that was founded on day 0.
fn inventory() -> Pki {
    let (config, mut found) = (fixture(json!({})), Pki::default());
    for purpose in config.pairs() {
        let pair = issue::pair(purpose, &config, &found, day(0)).unwrap();
        found.pairs.insert(purpose, Found { secret: Arc::default(), pair, is_generated: true });
    }
    found
}

fn reason(spec: serde_json::Value, found: &Pki, has_history: bool, today: i32) -> &'static str {
    due(&fixture(spec), found, has_history, day(today)).unwrap_err().problem().reason
}

#[test]
fn certificates_have_the_names_and_usages_that_k0s_and_etcd_need() {
    let found = inventory();
    let describe = |purpose| {
        let block = pem::parse(&found.pairs[&purpose].pair.certificate).unwrap();
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).unwrap();
        let usage =
            certificate.extended_key_usage().unwrap().map(|it| it.value.client_auth && it.value.server_auth);
        let hosts =
            certificate.subject_alternative_name().unwrap().map_or(0, |it| it.value.general_names.len());
        (certificate.subject().to_string(), certificate.is_ca(), usage, hosts)
    };
    assert_eq!(describe(Ca), ("CN=kubernetes-ca".into(), true, None, 0));
    assert_eq!(describe(Proxy).0, "CN=kubernetes-front-proxy-ca");
    assert_eq!(describe(EtcdPeer), ("CN=etcd-peer, O=etcd-peer".into(), false, Some(true), 8));
    assert!(found.pairs[&Sa].pair.certificate.starts_with("-----BEGIN PUBLIC KEY-----\n"));
    assert!(found.pairs[&Sa].pair.key.starts_with("-----BEGIN PRIVATE KEY-----\n"));
}

#[test]
fn what_the_user_does_not_provide_is_generated() {
    let mut found = inventory();
    found.pairs.retain(|purpose, _| *purpose == Ca);
    let spec = json!({"certificateRefs": [{"type": "ca", "name": "mine"}]});
    let issued = due(&fixture(spec.clone()), &found, false, day(0)).unwrap().issue;
    assert_eq!(issued, [Sa, Proxy, Etcd, ApiserverEtcdClient, EtcdServer, EtcdPeer]);
    assert_eq!(reason(spec, &Pki::default(), false, 0), "CertificateMissing");
}

#[test]
fn a_lost_authority_is_reported_and_a_lost_leaf_is_reissued() {
    for lost in fixture(json!({})).pairs() {
        let mut found = inventory();
        found.pairs.remove(&lost);
        if is_leaf(lost) {
            assert_eq!(due(&fixture(json!({})), &found, true, day(1)).unwrap().issue, [lost]);
        } else {
            assert_eq!(reason(json!({}), &found, true, 1), "AuthorityMissing");
        }
    }
}

#[test]
fn generated_leaves_are_renewed_ahead_and_together() {
    let (config, found) = (fixture(json!({})), inventory());
    let leaves = vec![ApiserverEtcdClient, EtcdServer, EtcdPeer];
    let on = |today| due(&config, &found, true, day(today)).unwrap();
    assert_eq!(on(218), Due::default());
    assert_eq!(on(274), Due { renew: leaves.clone(), ..Due::default() });
    assert_eq!(on(366), Due { issue: leaves, ..Due::default() });
}

#[test]
fn a_fleet_renews_over_many_weeks() {
    let validity = Validity { from: day(0), until: day(365) };
    let mut per_day = std::collections::BTreeMap::<_, u32>::new();
    for number in 0..200 {
        let due =
            renewal_time(validity, &Names { cluster: format!("tenant-{number}"), namespace: "a".into() });
        *per_day.entry(due.as_second() / DAY.as_secs()).or_default() += 1;
    }
    assert!(per_day.len() > 45 && per_day.values().all(|count| *count <= 12), "{per_day:?}");
}

#[test]
fn leaves_follow_a_replaced_etcd_authority() {
    let mut found = inventory();
    found.pairs.get_mut(&Etcd).unwrap().pair = x509::authority("other", day(0)).unwrap();
    assert_eq!(due(&fixture(json!({})), &found, true, day(1)).unwrap().issue.len(), 3);
}

#[test]
fn the_users_own_certificates_are_reported_and_never_replaced() {
    let (config, mut found) = (fixture(json!({})), inventory());
    for held in found.pairs.values_mut() {
        held.is_generated = false;
    }
    found.pairs.get_mut(&Etcd).unwrap().pair.key.clear();
    assert_eq!(due(&config, &found, true, day(364)), Ok(Due::default()));
    assert_eq!(expiry_notice(&config, &found, day(300)), None);
    assert!(
        expiry_notice(&config, &found, day(310)).unwrap().contains("demo-apiserver-etcd-client expires at")
    );
    assert_eq!(reason(json!({}), &found, true, 366), "CertificateExpired");
    found.pairs.get_mut(&Ca).unwrap().pair.certificate = "text".into();
    assert_eq!(reason(json!({}), &found, true, 1), "CertificateInvalid");
}

#[test]
fn an_authority_with_the_wrong_key_signs_nothing() {
    let mut found = inventory();
    found.pairs.get_mut(&Etcd).unwrap().pair.key = x509::signing_pair().unwrap().key;
    let problem = issue::pair(EtcdPeer, &fixture(json!({})), &found, day(0)).err().unwrap();
    assert_eq!(
        problem.to_string(),
        "cannot sign with the key in Secret demo-etcd: the key is not that of the certificate"
    );
}

#[test]
fn a_kubeconfig_reads_back_and_is_due_by_half_its_life() {
    let (names, authority) = (fixture(json!({})).names, inventory().pairs.remove(&Ca).unwrap().pair);
    let client = x509::leaf(administrator(), &authority, day(0)).unwrap();
    let kubeconfig =
        Kubeconfig { server: "https://[fd00::1]:443".into(), authority: authority.certificate, client };
    let secret = object(&json!({"data": secret::data(&[("value", &kubeconfig.to_yaml(&names))])}));
    assert!(Kubeconfig::read(&secret).as_ref() == Some(&kubeconfig));
    assert_eq!([145, 183].map(|today| is_due(&kubeconfig, &names, day(today))), [false, true]);
}

#[test]
fn a_ca_may_come_with_its_chain_but_its_own_certificate_comes_first() {
    let (config, mut found) = (fixture(json!({})), inventory());
    let own = found.pairs[&Ca].pair.clone();
    let root = x509::authority("root", day(0)).unwrap();
    let issuer =
        rcgen::Issuer::from_ca_cert_pem(&root.certificate, rcgen::KeyPair::from_pem(&root.key).unwrap())
            .unwrap();
    let signed =
        rcgen::CertificateParams::default().signed_by(&rcgen::KeyPair::from_pem(&own.key).unwrap(), &issuer);
    let intermediate = Pair { certificate: signed.unwrap().pem(), key: own.key.clone() };
    for (first, second, refusal, warnings) in [
        (&intermediate, &root, None, 0),
        (&own, &root, None, 1),
        (&root, &intermediate, Some("CertificateInvalid"), 1),
    ] {
        let pair = Pair {
            certificate: format!("{}{}", first.certificate, second.certificate),
            key: own.key.clone(),
        };
        found.pairs.insert(Ca, Found { secret: Arc::default(), pair, is_generated: false });
        assert_eq!(due(&config, &found, true, day(1)).err().map(|it| it.problem().reason), refusal);
        assert_eq!(ignored_authorities(&config, &found).len(), warnings);
    }
}

//! Certificates: the user's own, renewal, and loss.

use serde_json::{Value, json};
use trefoil_lab::{Lab, Scenario, condition, host_control_planes};

use crate::control_plane::fixture::*;

const AUTHORITIES: [&str; 4] = ["demo-ca", "demo-etcd", "demo-proxy", "demo-sa"];
const LEAVES: [&str; 4] =
    ["demo-apiserver-etcd-client", "demo-etcd-peer", "demo-etcd-server", "demo-kubeconfig"];

#[test]
fn leaves_are_renewed_ahead_of_expiry_and_their_consumers_roll() {
    // Founded 300 days ago, so that real servers accept the certificates from before and after.
    let mut s = Scenario::prepare(&Lab::shared());
    host_control_planes(s.lab(), s.namespace());
    s.restart_with_clock(-300 * DAY);
    s.create(&cluster("demo", &json!({})));
    s.expect("StorageHealthy=True");
    let before = s.expect("Available=True");
    let (secrets, pods) = (secret_versions(&s), s.list("pod", ""));

    s.restart_with_clock(0);
    for pod in &pods {
        s.wait("pod", pod["metadata"]["name"].as_str().unwrap(), |now| uid(now) != uid(pod));
    }
    let after = s.wait(KMC, "demo", |cluster| condition(cluster, "Reconciling").is_null());
    assert_eq!(condition(&after, "Available")["status"], "True");
    assert!(
        after["status"]["certificatesExpireAt"].as_str() > before["status"]["certificatesExpireAt"].as_str()
    );
    let renewed = secret_versions(&s);
    assert!(AUTHORITIES.iter().all(|name| renewed[name] == secrets[name]));
    assert!(LEAVES.iter().all(|name| renewed[name] != secrets[name]));
    s.assert_settled();
}

#[test]
fn pods_restart_before_the_certificates_that_k0s_issued_lapse() {
    let mut s = Scenario::start();
    s.launch(&on_kine(&json!({})));
    let (pod, kubeconfig) = (s.pod_uid(), s.secret_text("demo-kubeconfig", "value"));
    s.restart_with_clock(340 * DAY);
    s.wait("pod", "kmc-demo-0", |now| uid(now) != pod);

    s.wait("secret", "demo-kubeconfig", |_| s.secret_text("demo-kubeconfig", "value") != kubeconfig);
    s.wait_rolled_out();
    s.assert_settled();
}

#[test]
fn a_lost_authority_is_reported_and_never_regenerated() {
    let mut s = Scenario::start();
    s.launch(&json!({}));
    let pod = s.pod_uid();
    for name in AUTHORITIES {
        let backup = backed_up(&s.get("secret", name));
        s.delete("secret", name);
        let cause = format!("Secret {name} is missing");
        let stalled =
            s.wait(KMC, "demo", |cluster| message(cluster, "CertificatesAvailable").starts_with(&cause));
        assert_eq!(condition(&stalled, "Stalled")["reason"], "AuthorityMissing");
        s.restart();
        s.operator().wait_idle(1);
        s.create(&backup);
        s.expect("CertificatesAvailable=True");
    }
    assert_eq!(s.pod_uid(), pod);

    s.delete("secret", "demo-apiserver-etcd-client");
    s.wait("pod", "kmc-demo-0", |now| uid(now) != pod);
}

#[test]
fn the_users_authority_is_awaited_used_watched_and_never_touched() {
    let mut s = Scenario::start();
    let refs = json!([{"type": "ca", "name": "mine"}]);
    s.create(&cluster("demo", &on_kine(&json!({"certificateRefs": refs}))));
    let waiting = s.expect("CertificatesAvailable=False/CertificateMissing");
    assert!(message(&waiting, "Available").contains("Secret mine"));
    assert_eq!(s.list("secret", ""), [] as [Value; 0]);

    let (certificate, key) = authority("mine");
    let mine = s.create(&secret("mine", &json!({"tls.crt": certificate, "tls.key": key})));
    s.wait_rolled_out();
    assert_eq!(
        names(&s.list("secret", "")),
        ["demo-admin-signer", "demo-kubeconfig", "demo-proxy", "demo-sa", "mine"]
    );
    assert!(s.secret_text("demo-kubeconfig", "value").contains(mine["data"]["tls.crt"].as_str().unwrap()));

    s.restart_with_clock(100 * DAY);
    assert!(s.wait_event("demo", "CertificateExpiring").contains("Secret mine expires at"));
    s.restart_with_clock(200 * DAY);
    let expired = s.expect("CertificatesAvailable=False/CertificateExpired");
    assert!(message(&expired, "Stalled").contains("Secret mine expired at"));
    s.delete(KMC, "demo");
    s.wait_gone("secret", "demo-kubeconfig");
    assert_eq!(s.get("secret", "mine"), mine);
}

#[test]
fn the_users_etcd_certificates_are_mounted_and_need_no_authority_key() {
    let s = Scenario::start();
    let (certificate, key) = authority("etcd");
    s.create(&secret("my-ca", &json!({"tls.crt": certificate})));
    let reference = |purpose: &str, name: &str| json!({"type": purpose, "name": name});
    s.create(&cluster("demo", &json!({"certificateRefs": [reference("etcd", "my-ca")]})));
    assert!(
        message(&s.expect("Stalled=True/CertificateInvalid"), "Stalled")
            .contains("Secret my-ca has no tls.key")
    );

    let mut refs = vec![reference("etcd", "my-ca")];
    for purpose in ["etcd-server", "etcd-peer", "apiserver-etcd-client"] {
        s.create(&secret(&format!("my-{purpose}"), &json!({"tls.crt": certificate, "tls.key": key})));
        refs.push(reference(purpose, &format!("my-{purpose}")));
    }
    s.edit(&json!({"certificateRefs": refs}));
    s.expect("ControlPlaneUpToDate=True");
    let mounted = format!("{:?}", s.list("sts", ""));
    assert!(
        ["my-ca", "my-etcd-server", "my-etcd-peer", "my-apiserver-etcd-client"]
            .iter()
            .all(|it| mounted.contains(it))
    );
    assert_eq!(
        names(&s.list("secret", "trefoil.dev/cluster")),
        ["demo-admin-signer", "demo-ca", "demo-kubeconfig", "demo-proxy", "demo-sa"]
    );
}

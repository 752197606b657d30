//! What the scenarios share. Their Cluster is called `demo`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use trefoil_lab::{Kube, Scenario, condition, eventually, eventually_within};

pub const ROTATION: &str = "keyrotations";
pub const SECRETS: &str = "/api/v1/namespaces/default/secrets";

pub fn request_rotation(s: &Kube, name: &str, keys: &[&str]) {
    let spec = json!({"clusterName": "demo", "keys": keys});
    s.create(&json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": "KeyRotation", "metadata": {"name": name}, "spec": spec}));
}

/// Waits for a phase, and for a reason of `Ready` within it.
#[track_caller]
pub fn wait_rotation(s: &Kube, name: &str, phase: &str, reason: &str) -> Value {
    eventually_within(std::time::Duration::from_mins(15), &format!("{phase}/{reason}"), || {
        let rotation = s.get(ROTATION, name);
        let (status, ready) = (&rotation["status"], condition(&rotation, "Ready"));
        assert!(status["phase"] != "Failed" || phase == "Failed", "{status}");
        if status["phase"] == phase && ready["reason"] == reason {
            Ok(rotation)
        } else {
            Err(status.to_string())
        }
    })
}

/// `suffix` follows the name of the gate.
pub fn promote(s: &Kube, rotation: &Value, suffix: &str) {
    let value = format!("{}{suffix}", rotation["status"]["gate"].as_str().unwrap());
    let patch = json!({"metadata": {"annotations": {"trefoil.dev/promote": value}}});
    s.patch(ROTATION, rotation["metadata"]["name"].as_str().unwrap(), &patch);
}

/// A client that keeps the credentials of a kubeconfig, and trusts whichever CAs the Cluster has now.
pub fn with_present_cas(s: &Scenario, kubeconfig: &str) -> Kube {
    let mut config: Value = serde_saphyr::from_str(kubeconfig).unwrap();
    let authorities = BASE64_STANDARD.encode(s.secret_text("demo-ca", "tls.crt"));
    config["clusters"][0]["cluster"]["certificate-authority-data"] = authorities.into();
    Kube::connect(&s.lab().sandbox().write(&format!("{}.kubeconfig", fastrand::u64(..)), config.to_string()))
}

pub fn store_secret(guest: &Kube, name: &str) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"word": "swordfish"}});
    guest.create_patiently(SECRETS, &secret);
}

#[track_caller]
pub fn assert_readable(guest: &Kube, name: &str) {
    let secret = eventually("the Secret", || guest.read(&format!("{SECRETS}/{name}")));
    assert_eq!(secret["data"]["word"], BASE64_STANDARD.encode("swordfish"));
}

pub fn certificates(s: &Kube, secret: &str) -> usize {
    s.secret_text(secret, "tls.crt").matches("-----BEGIN").count()
}

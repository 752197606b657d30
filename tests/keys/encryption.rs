//! `spec.encryption`, as etcd itself shows it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use trefoil_lab::{condition, eventually, hosted_etcd};

use crate::backups::site::{NAME, Site};
use crate::control_plane::fixture::{Clusters, backed_up, message};
use crate::keys::fixture::*;

/// The name of the key under which etcd has a Secret, or `plain`.
fn stored_under(site: &Site, cluster: &str, secret: &str) -> String {
    let key = BASE64_STANDARD.encode(format!("/{NAME}/secrets/default/{secret}"));
    let member = hosted_etcd::seat(site.namespace(), &format!("kmc-{cluster}-etcd-0"));
    let answer = eventually("etcd", || member.call("kv/range", &json!({"key": key})));
    let value = BASE64_STANDARD.decode(answer["kvs"][0]["value"].as_str().unwrap()).unwrap();
    let value = String::from_utf8_lossy(&value);
    let name = value.strip_prefix("k8s:enc:secretbox:v1:").and_then(|rest| rest.split(':').next());
    assert_eq!(value.contains("swordfish"), name.is_none());
    name.unwrap_or("plain").to_owned()
}

#[test]
fn secrets_are_rewritten_when_encryption_is_turned_on_and_off_and_no_clone_or_restore_gets_the_key() {
    let mut site = Site::start(&json!({}));
    site.wait_healthy_cluster(NAME);
    let guest = site.hosted(NAME);
    store_secret(&guest, "old");
    assert_eq!(stored_under(&site, NAME, "old"), "plain");

    let (pods, recipients) = (site.pod_uids(), json!([site.recipient]));
    site.edit(
        &json!({"encryption": {"enabled": true}, "backup": {"ageRecipients": null, "unencrypted": true}}),
    );
    assert!(
        message(&site.expect("SpecAccepted=False/InvalidSpec"), "SpecAccepted")
            .contains("needs ageRecipients")
    );
    assert_eq!((site.pod_uids(), site.find("secret", "demo-encryption-keys")), (pods, None));
    site.edit(&json!({"backup": {"ageRecipients": recipients, "unencrypted": null}}));
    site.expect("SecretsEncrypted=False/Encrypting");
    site.restart();
    site.expect("SecretsEncrypted=True");
    let key = stored_under(&site, NAME, "old");
    assert!(key.starts_with("trefoil-"));
    let init = site.get("pod", "kmc-demo-0")["spec"]["initContainers"][0]["command"].to_string();
    assert!(init.contains(&format!("The provider {key} is not the first")), "{init}");
    let backup = site.expect("BackedUp=True")["status"]["backup"]["name"].take();

    let (kept, pods) = (backed_up(&site.get("secret", "demo-encryption-keys")), site.pod_uids());
    site.delete("secret", "demo-encryption-keys");
    site.expect("Stalled=True/AuthorityMissing");
    site.create(&kept);
    site.expect("CertificatesAvailable=True");
    assert_eq!(site.pod_uids(), pods);

    site.add_cluster("copy", &json!({"restoreFrom": site.restore_from(NAME), "backup": null}));
    site.wait("kmc", "copy", |it| it["status"].to_string().contains("set spec.encryption.enabled"));
    site.patch("kmc", "copy", &json!({"spec": {"encryption": {"enabled": true}}}));
    site.edit(&json!({"encryption": null}));
    // An old export comes back once pods store Secrets plain.
    site.wait("configmap", "kmc-demo-config", |it| {
        let record = it["metadata"]["annotations"]["trefoil.dev/trusted-keys"].as_str().unwrap();
        record.contains(r#"["identity""#)
    });
    site.patch("secret", "demo-encryption-keys", &json!({"data": kept["data"]}));
    site.wait_event(NAME, "KeysOverwritten");
    site.wait_healthy_cluster("copy");
    assert_readable(&site.hosted("copy"), "old");
    assert!(![&*key, "plain"].contains(&&*stored_under(&site, "copy", "old")));
    site.delete("kmc", "copy");

    let plain = site.wait("kmc", NAME, |it| condition(it, "SecretsEncrypted").is_null());
    assert_eq!(plain["status"]["readyReplicas"], 1, "the last restart has yet to end");
    site.wait_gone("secret", "demo-encryption-keys");
    site.create(&kept);
    let held = site.expect("Stalled=True/KeyChangeHeld");
    let said = message(&held, "Stalled");
    assert!(said.contains("were decrypted") && !said.contains("accept-keys"), "{said}");
    assert!(condition(&held, "SecretsEncrypted").is_null(), "{held}");
    site.delete("secret", "demo-encryption-keys");
    site.expect("CertificatesAvailable=True");
    assert_eq!(stored_under(&site, NAME, "old"), "plain");
    assert_eq!(site.restore("back", &json!({"backup": backup, "skipUndo": true}))["reason"], "Restored");
    assert_readable(&guest, "old");
}

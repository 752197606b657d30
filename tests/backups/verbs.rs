//! `kubectl trefoil` on a Cluster. The tutorial takes the good path.

use serde_json::json;
use trefoil_lab::{Kube, Run, condition, kubelet::State};

use crate::backups::site::*;

#[test]
fn backups_are_taken_listed_and_tried_and_each_failure_is_named() {
    let site = Site::start(&json!({}));
    assert_eq!(site.plugin("backups demo -o json").json(), json!([]));
    let [older, newer] =
        [(); 2].map(|()| site.plugin("backup kmc/demo -o json").json()["status"]["backup"]["name"].take());
    let listed = site.plugin("backups kmc/demo -o json").json();
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], [&newer, &older]);
    assert_eq!(files(&site.s3.folder(NAME, site.namespace())).len(), 2);

    let (pods, older) = (site.pod_uids(), older.as_str().unwrap());
    site.plugin("restore kmc/demo").fails(2, "add --yes");
    let ended = site.plugin("restore kmc/demo yesterday --yes --identity-secret key");
    ended.fails(1, "BackupNotFound");
    assert!(!ended.err.contains("has not ended"), "{ended:?}");
    site.edit(&json!({"version": "v1.33.1-k0s.0"}));
    site.wait_condition("kmc", NAME, "SpecAccepted=False");
    let blocked = site.plugin("restore kmc/demo --yes --identity-secret key");
    blocked.fails(1, "The restore has not ended");
    let cancel = blocked.err.trim().rsplit_once("To cancel it: ").unwrap().1;
    site.follow_advice(&format!("{cancel} --wait=false")).ok();
    site.edit(&json!({"version": null}));
    site.follow_advice(&format!("{cancel} --ignore-not-found --timeout=4m")).ok();
    site.wait_rest(NAME);
    let trial = site.plugin(&format!("restore kmc/demo {older} --trial --identity-secret key")).ok();
    assert!(trial.contains(&format!("{older} can be restored")), "{trial}");
    assert_eq!(site.pod_uids(), pods);

    let restores = site.list("clusterrestores", "").len();
    for line in ["backup kmc demo", "restore kmc demo latest", "kubeconfig kmc demo --role view"] {
        let run = site.plugin(&format!("{line} --dry-run"));
        assert!(run.code == 0 && (run.out.clone() + &run.err).ends_with("(dry run)\n"), "{run:?}");
    }
    assert_eq!((site.list("clusterrestores", "").len(), site.list("kcr", "").len()), (restores, 0));
    assert_eq!(site.plugin("backups kmc demo --cached -o json").json(), listed);

    site.plugin("kubeconfig kmc/demo").fails(2, "add --role");
    assert_eq!(site.plugin("kubeconfig kmc/demo --admin").ok(), site.secret_text("demo-kubeconfig", "value"));
    let issued = site.plugin("kubeconfig kmc/demo --role cluster-admin --role-namespace default --expiry 1h");
    let holder = Kube::connect(&site.lab().sandbox().write("issued", &issued.out));
    wait_code(&holder, 200);
    assert_eq!(code(&holder, "/api/v1/nodes"), 403);
    let revocation = issued.err.lines().next().unwrap().split_once("kubectl ").unwrap().1;
    site.kubectl(&revocation.split(' ').collect::<Vec<_>>());
    wait_code(&holder, 401);

    let settings = site.get("kmc", NAME)["spec"]["backup"].take();
    // The condition is True when this asks, and must not pass for the answer.
    site.edit(&json!({"backup": {"store": {"s3": {"bucket": "absent"}}}}));
    site.plugin("backup kmc/demo").fails(1, "BucketNotFound");
    assert!(site.plugin("status kmc").ok().contains("Ready   1/1     BucketNotFound"));
    site.edit(&json!({"backup": null}));
    site.plugin("backup kmc/demo").fails(1, "set spec.backup");

    site.wait_condition("kmc", NAME, "BackedUp=False/NotConfigured");
    site.patch("kmc", NAME, &json!({"metadata": {"annotations": {"trefoil.dev/backup-requested": null}}}));
    site.edit(&json!({"backup": settings}));
    let remembers = format!("though the store has {}", newer.as_str().unwrap());
    site.wait("kmc", NAME, |it| condition(it, "BackedUp")["message"].to_string().contains(&remembers));
}

#[test]
fn a_restore_is_cancelled_and_the_cached_listing_has_what_the_next_one_replaced() {
    let site = Site::start(&json!({}));
    site.plugin("backup kmc demo").ok();
    cancel_under_a_waiting_command(&site);
    site.plugin("restore kmc demo --yes --identity-secret key").ok();
    site.wait_rest(NAME);
    site.kubectl(&["delete", "clusterrestores", "--all"]);
    let cached = site.plugin("backups kmc demo --cached -o json").json();
    assert_eq!(cached[0]["note"], "what a restore replaced");
    assert_eq!(site.plugin("backups kmc demo -o json").json(), cached);
    assert_eq!(site.plugin("backups kmc demo --cached -o json").json(), cached);
}

fn cancel_under_a_waiting_command(site: &Site) {
    site.lab().kubelet().set_rule(site.namespace(), |pod| {
        pod["metadata"]["name"].as_str()?.starts_with("kmc-demo-restore").then_some(State::Unready)
    });
    let mut command = site.plugin_command("restore kmc demo --yes --identity-secret key");
    let waiting = std::thread::spawn(move || Run::of(&mut command));
    site.wait("job", "kmc-demo-restore", |_| true);
    site.kubectl(&["delete", "clusterrestores", "--all", "--timeout=4m"]);
    let cancelled = waiting.join().unwrap();
    assert!(cancelled.code == 1 && !cancelled.err.contains("has not ended"), "{cancelled:?}");
    // It may see the restore's last status before the object goes.
    assert!(["CancelTooLate", "Cancelled"].iter().any(|word| cancelled.err.contains(word)), "{cancelled:?}");
    site.lab().kubelet().set_rule(site.namespace(), |_| None);
}

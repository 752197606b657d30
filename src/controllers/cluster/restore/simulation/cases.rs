//! Single records that a random history meets too seldom.

use serde_json::{Value, json};

use super::History;
use super::world::*;
use crate::backup::catalogue::UNDO;
use crate::backup::records::RestoreRecord;
use crate::controllers::cluster::backup::backup_record;
use crate::controllers::cluster::pki::Trust;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::RESTORE_RECORD_ANNOTATION;
use crate::hosted::record::Record;

impl History {
    /// Three members that serve, and no restore.
    fn healthy() -> Self {
        let mut history = Self::new(1);
        history.run_until(|history| history.world.running().len() == 3 && history.world.is_ready(SERVER));
        history
    }

    fn run_until(&mut self, is_reached: impl Fn(&mut Self) -> bool) {
        assert!((0..100).any(|_| {
            self.step(true);
            is_reached(self)
        }));
    }

    /// The first claim has restored data, and the others the earlier. Returns the ClusterRestore.
    fn start_restore(&mut self) -> String {
        let restore = self.order(super::EARLIER, false);
        self.run_until(|history| history.restore().is_some_and(|record| record.phase == Phase::Starting));
        restore
    }

    fn record_on_claim(&self) -> Value {
        self.world.objects[&claim(0)]["metadata"]["annotations"][RESTORE_RECORD_ANNOTATION].clone()
    }

    fn is_in_doubt(&self) -> bool {
        self.world.state().doubt.is_some()
    }
}

#[test]
fn an_old_copy_of_the_record_of_a_restore_that_has_ended_stops_nothing() {
    for is_cancelled in [true, false] {
        let mut history = History::healthy();
        let (restore, time) = (history.start_restore(), history.world.time());
        let exported = history.record_on_claim();
        if is_cancelled {
            history.world.edit(&restore, &json!({"metadata": {"deletionTimestamp": time}}));
            history.world.objects.retain(|key, _| !key.starts_with("Pod/"));
        }
        history.run_until(|it| !it.world.objects.contains_key(SECRET) && it.world.running().len() == 3);
        history.world.objects.remove(&restore);
        history.annotate(&claim(0), RESTORE_RECORD_ANNOTATION, exported);
        for _ in 0..10 {
            history.step(true);
            assert_eq!(history.world.running().len(), 3, "cancelled: {is_cancelled}");
        }
    }
}

#[test]
fn the_undo_backup_is_listed_at_once_and_named_when_a_cancellation_comes_too_late() {
    for is_cancelled in [true, false] {
        let mut history = History::healthy();
        let listed = |history: &History| backup_record(&history.world.cached())?.listed;
        history.run_until(|history| listed(history).is_some());
        let (restore, time) = (history.start_restore(), history.world.time());
        let undo =
            listed(&history).unwrap().listing.kept.into_iter().find(|name| name.ends_with(UNDO)).unwrap();
        history.run_until(|history| history.world.is_ready(SERVER));
        if is_cancelled {
            history.world.edit(&restore, &json!({"metadata": {"deletionTimestamp": time}}));
        }
        history.run_until(|history| history.restore().is_none());
        let warnings = history.log.iter().filter(|line| line.starts_with("CancelTooLate"));
        let name_it: Vec<_> = warnings.map(|warning| warning.contains(&undo)).collect();
        assert_eq!(name_it, Vec::from_iter(is_cancelled.then_some(true)));
    }
}

#[test]
fn the_record_of_keys_follows_a_restore_only_once_there_is_no_way_back() {
    for (is_cancelled, writes) in
        [true, false].into_iter().flat_map(|it| [1, 2, 99].map(|writes| (it, writes)))
    {
        let mut history = History::healthy();
        let in_secrets = |history: &History| Trust::new(&history.world.view(&history.config).pki);
        let mut earlier = json!(in_secrets(&history));
        (earlier["serial"], earlier["retired"]) = (json!(1), json!(["leaked"]));
        history.annotate(&claim(0), Trust::ANNOTATION, earlier.to_string());
        let (restore, time) = (history.start_restore(), history.world.time());
        if is_cancelled {
            history.world.edit(&restore, &json!({"metadata": {"deletionTimestamp": time}}));
            history.world.objects.retain(|key, _| !key.starts_with("Pod/"));
        }
        history.run_until(|it| {
            it.reconcile(writes);
            !it.world.objects.contains_key(SECRET) && it.world.running().len() == 3
        });
        let trust = Trust::read(&history.world.cached()).unwrap();
        assert_eq!(json!(trust)["keys"], json!(in_secrets(&history))["keys"]);
        assert_eq!(
            (history.world.keys() == Some(1), trust.retired == ["leaked"]),
            (is_cancelled, is_cancelled)
        );
    }
}

#[test]
fn the_data_is_replaced_only_after_a_backup_that_no_api_server_could_outrun() {
    for mishap in ["none", "restarted", "failed", "stuck", "no quorum"] {
        let mut history = History::healthy();
        let earlier = history.world.served().unwrap().etcd_cluster;
        history.order(super::EARLIER, false);
        history.run_until(|it| it.restore().and_then(|record| record.undo?.stopped).is_some());
        history.reconcile(usize::MAX);
        assert!(!history.world.objects.contains_key(SERVER) && history.world.running().len() == 3);
        match mishap {
            "restarted" => {
                history.world.run_job(JOBS[0], false);
                history.world.edit(PLANE, &json!({"spec": {"replicas": 1}}));
                history.world.run_pods(None, false);
                history.write();
            }
            "failed" => history.world.run_job(JOBS[0], true),
            "stuck" => {
                history.world.edit(JOBS[0], &json!({"run": {"stuck": true}}));
                history.world.seconds += 6 * 60;
                history.reconcile(usize::MAX);
            }
            "no quorum" => {
                history.world.objects.retain(|key, _| !key.starts_with("Pod/"));
                for _ in 0..2 {
                    history.reconcile(usize::MAX);
                    history.world.seconds += 3 * 60;
                }
            }
            _ => {}
        }
        history.run_until(|history| history.restore().is_none() && history.world.is_ready(SERVER));
        let is_replaced = history.world.served().unwrap().etcd_cluster != earlier;
        let has_failed = history.log.iter().any(|line| line.contains("could not be backed up"));
        let expected = ["none", "restarted"].contains(&mishap);
        assert_eq!((is_replaced, has_failed), (expected, !expected), "{mishap}");
        let undos = history.world.catalogue().listing().kept.into_iter().filter(|it| it.ends_with(UNDO));
        assert!(mishap != "none" || undos.count() == 1, "the trial backup is left in the store");
    }
}

#[test]
fn a_restore_outlasts_a_short_outage_of_the_store_and_gives_the_earlier_data_back_in_a_long_one() {
    // A step takes 70 s.
    for (steps, is_cancelled, expected) in
        [(3, false, Phase::Succeeded), (12, false, Phase::Failed), (3, true, Phase::Failed)]
    {
        let mut history = History::healthy();
        let (earlier, restore) = (history.world.served().unwrap(), history.order(super::EARLIER, false));
        history.run_until(|history| history.restore().is_some_and(|record| record.phase == Phase::Stopping));
        history.world.is_store_down = true;
        history.run_until(|history| history.restore().is_some_and(|record| record.no_store_since.is_some()));
        if is_cancelled {
            let time = history.world.time();
            history.world.edit(&restore, &json!({"metadata": {"deletionTimestamp": time}}));
        }
        (0..steps).for_each(|_| history.step(true));
        history.world.is_store_down = false;
        history.run_until(|history| history.restore().is_none() && history.world.is_ready(SERVER));
        assert_eq!(history.world.state().latest.unwrap().phase, expected, "{steps} steps");
        let has_earlier_data = history.world.served().unwrap().etcd_cluster == earlier.etcd_cluster;
        assert_eq!(has_earlier_data, expected == Phase::Failed);
    }
}

#[test]
fn a_log_that_cannot_be_read_holds_a_restore_for_a_while_and_never_its_cancellation() {
    // A step takes 70 s.
    for (steps, is_cancelled, expected) in
        [(2, false, Phase::Succeeded), (12, false, Phase::Failed), (2, true, Phase::Failed)]
    {
        let mut history = History::healthy();
        let restore = history.order(super::EARLIER, false);
        history.run_until(|history| history.restore().is_some_and(|record| record.phase == Phase::Stopping));
        history.world.is_kubelet_down = true;
        history.run_until(|history| history.world.view(&history.config).log_failure.is_some());
        if is_cancelled {
            let time = history.world.time();
            history.world.edit(&restore, &json!({"metadata": {"deletionTimestamp": time}}));
        }
        (0..steps).for_each(|_| history.step(true));
        let is_loading = history.restore().is_some_and(|record| record.phase == Phase::Loading);
        assert_eq!(is_loading, expected == Phase::Succeeded, "{steps} steps");
        history.world.is_kubelet_down = false;
        history.run_until(|history| history.restore().is_none() && history.world.is_ready(SERVER));
        assert_eq!(history.world.state().latest.unwrap().phase, expected, "{steps} steps");
    }
}

#[test]
fn a_record_that_is_garbled_or_copied_and_has_no_twin_leaves_etcd_as_it_is_until_a_new_restore() {
    for is_garbled in [true, false] {
        let mut history = History::healthy();
        let restore = history.start_restore();
        let record =
            history.record_on_claim().as_str().unwrap().replace(r#""holder":""#, r#""holder":"other-"#);
        history.annotate(&claim(0), RESTORE_RECORD_ANNOTATION, if is_garbled { "{}" } else { &record });
        history.world.objects.retain(|key, _| key != SECRET && *key != restore);
        for _ in 0..10 {
            history.step(true);
            assert!(history.is_in_doubt() && history.world.replicas(ETCD) <= 1);
        }
        history.settle();
        assert!(!history.is_in_doubt());
    }
}

#[test]
fn a_record_of_the_release_before_counts_only_where_other_objects_bear_it_out() {
    for (phase, replicas, has_restore, expected) in [
        ("Starting", 1, true, "goes on"),
        ("Loading", 0, true, "goes on"),
        ("Cleaning", 1, true, "goes on"),
        ("Starting", 1, false, "is in doubt"),
        ("Cleaning", 1, false, "is in doubt"),
        ("Cleaning", 3, true, "is dropped"),
        ("Loading", 3, false, "is dropped"),
        ("Saving", 3, true, "is dropped"),
    ] {
        let mut history = History::healthy();
        let restore = history.order(super::EARLIER, false);
        let (id, time) = (history.world.get(&restore).unwrap().uid().to_owned(), history.world.time());
        history.world.objects.retain(|key, _| has_restore || *key != restore);
        let order = json!({"id": id, "name": "n", "backup": "latest", "isTrial": false, "created": time});
        let record =
            json!({"order": order, "phase": phase, "started": time, "members": 3, "loads": 1, "remarks": []});
        history.annotate(CLUSTER, RESTORE_RECORD_ANNOTATION, record.to_string());
        history.world.edit(ETCD, &json!({"spec": {"replicas": replicas}}));
        history.reconcile(usize::MAX);
        let outcome = match history.restore() {
            Some(record) if record.earlier_claims.len() == 2 => "goes on",
            None if history.is_in_doubt() => "is in doubt",
            None if !RestoreRecord::is_on(&history.world.get(CLUSTER).unwrap()) => "is dropped",
            _ => "is misread",
        };
        assert_eq!(
            (outcome, history.world.replicas(ETCD)),
            (expected, replicas),
            "{phase}, {replicas}, {has_restore}"
        );
    }
}

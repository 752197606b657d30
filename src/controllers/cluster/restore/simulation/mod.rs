//! Takes the planners of backups and restores through random histories: failing Jobs, a killed operator, replaced
//! and copied objects, stale and garbled records, lost claims, and a clock that jumps.

mod cases;
mod kubernetes;
mod operator;
mod world;

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use self::operator::Reconcile;
use self::world::*;
use crate::backup::catalogue::{LATEST, UNDO, is_by};
use crate::backup::records::RestoreRecord;
use crate::controllers::cluster::backup::record::earlier_backups;
use crate::controllers::cluster::backup::{backup_record, backup_task, superseded};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::{data, spec};
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{
    BACKUP_RECORD_ANNOTATION, BACKUP_REQUESTED_ANNOTATION, IGNORE_BACKUPS_ANNOTATION,
    RESTORE_ORDER_ANNOTATION, RESTORE_RECORD_ANNOTATION,
};

const EARLIER: &str = "20270101T000000Z-eeeeeeee";
const STEPS: usize = 160;
const DAY: i64 = 86_400;

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
struct History {
    world: World,
    config: Config,
    random: Rng,
    log: Vec<String>,
    /// The acknowledged writes that nobody has agreed to lose.
    owed: BTreeSet<u64>,
    /// The last write to the earlier data during a restore, with that restore's record.
    last_write: Option<(RestoreRecord, u64)>,
    /// Whether etcd had no quorum each time that the present restore was to back it up.
    lacked_quorum: bool,
    /// Annotations as somebody exported them, by object.
    exports: Vec<(String, Value)>,
    is_refused: bool,
    is_frail: bool,
    admits_members: bool,
    phases: BTreeSet<String>,
}

impl History {
    /// The store has a backup of an earlier Cluster of the name. The present one starts from that, or empty.
    fn new(seed: u64) -> Self {
        let (mut world, store) = (World::default(), json!({"persistentVolumeClaim": {"claimName": "vault"}}));
        let backup = json!({"store": store, "unencrypted": true, "schedule": "*/20 * * * *", "keep": 2});
        let from = seed.is_multiple_of(3).then(|| json!({"store": store}));
        world.create(CLUSTER, json!({"spec": {"backup": backup, "restoreFrom": from}}));
        let observed = Observed { cluster: world.get(CLUSTER).unwrap(), ..Observed::default() };
        let config =
            Config { has_admin_signer: true, ..spec::resolve(&observed, &data::Data::default()).unwrap() };
        let task = backup_task(
            &config,
            config.backup.as_ref().unwrap().as_ref().unwrap(),
            &observed,
            &data::Data::default(),
            "",
            world.time(),
        );
        let data = Data { etcd_cluster: 0, voters: 3, writes: [0].into(), keys: 0 };
        world.store.insert(format!("demo/shop/{EARLIER}.tar"), Some((task.manifest, data.clone())));
        if from.is_none() {
            world.give_keys(1);
            world.create(&claim(0), json!({}));
            world.volume(0).unwrap().member =
                Some(Data { etcd_cluster: 1, voters: 1, writes: [].into(), keys: 1 });
        }
        Self {
            world,
            config,
            random: Rng::with_seed(seed),
            log: vec![format!("seed {seed}")],
            owed: data.writes,
            last_write: None,
            lacked_quorum: false,
            exports: Vec::new(),
            is_refused: false,
            is_frail: seed.is_multiple_of(2),
            admits_members: false,
            phases: BTreeSet::new(),
        }
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> Option<T> {
        (!from.is_empty()).then(|| from[self.random.usize(..from.len())].clone())
    }

    fn restore(&self) -> Option<RestoreRecord> {
        self.world.state().active().cloned()
    }

    /// Returns whether it ran to its end and wrote nothing.
    fn reconcile(&mut self, writes: usize) -> bool {
        let (before, has_quorum) =
            (self.restore(), self.world.all("Pod/kmc-demo-etcd").iter().any(|it| self.world.is_ready(it)));
        let mut reconcile = Reconcile {
            world: &mut self.world,
            config: &self.config,
            writes_left: writes,
            log: &mut self.log,
        };
        let admits_members = reconcile.run(self.is_refused);
        let is_quiet = admits_members.is_some() && reconcile.writes_left == writes;
        self.admits_members = admits_members == Some(true);
        let (Some(before), Some(after)) = (before, self.restore()) else { return is_quiet };
        if before.phase != after.phase {
            self.log.push(format!("== {:?}", after.phase));
            self.phases.insert(format!("{:?}", after.phase));
        }
        let is_saved = |record: &RestoreRecord| record.undo.as_ref().is_some_and(|it| it.outcome.is_some());
        let skips_undo = after.order.as_ref().is_some_and(|order| order.skips_undo);
        match (before.phase, after.phase) {
            (Phase::Saving, Phase::Stopping) => self.lacked_quorum = !has_quorum,
            (Phase::Stopping, Phase::Stopping) if !is_saved(&before) && is_saved(&after) => {
                self.lacked_quorum &= !has_quorum;
            }
            (Phase::Stopping, Phase::Loading) if after.order.is_none() => {}
            (Phase::Stopping, Phase::Loading) if skips_undo || self.lacked_quorum => {
                self.forgive_what_is_only_on_claims();
            }
            (Phase::Stopping, Phase::Loading) => self.check_undo(&after),
            _ => {}
        }
        is_quiet
    }

    /// The backup that a restore names is verified, and has the last write before the tenant stopped.
    fn check_undo(&self, restore: &RestoreRecord) {
        let (catalogue, log) = (self.world.catalogue(), self.log.join("\n"));
        let name = restore.remarks.iter().flat_map(|it| it.split(' ')).find(|word| word.ends_with(UNDO));
        let entry = name.and_then(|name| catalogue.find(name, &[]).ok()).filter(|it| it.is_verified);
        let entry = entry.unwrap_or_else(|| panic!("the data is replaced without a backup:\n{log}"));
        let (_, data) = self.world.store[&catalogue.key(entry)].as_ref().unwrap();
        let last = self.last_write.as_ref().filter(|(during, _)| during.id() == restore.id());
        assert!(last.is_none_or(|(_, write)| data.writes.contains(write)), "{name:?} lacks a write:\n{log}");
    }

    fn forgive_what_is_only_on_claims(&mut self) {
        let for_good = self.world.store.iter().filter(|(key, _)| key.contains(UNDO) || key.contains(EARLIER));
        let kept: BTreeSet<_> =
            for_good.flat_map(|(_, archive)| archive).flat_map(|(_, data)| &data.writes).collect();
        self.owed.retain(|write| kept.contains(write));
    }

    fn write(&mut self) {
        let Some(mut data) = self.world.served().filter(|_| self.world.is_ready(SERVER)) else { return };
        assert_eq!(
            self.world.keys(),
            Some(data.keys),
            "data is served under other keys:\n{}",
            self.log.join("\n")
        );
        let write = self.world.next_number();
        data.writes.insert(write);
        for (ordinal, _) in self.world.running() {
            self.world.volume(ordinal).unwrap().member = Some(data.clone());
        }
        match self.restore() {
            // A cancellation may yet take the restored data back.
            Some(restore) if restore.phase == Phase::Starting => return,
            Some(restore) if !restore.is_committed() => self.last_write = Some((restore, write)),
            _ => {}
        }
        self.owed.insert(write);
    }

    fn order(&mut self, backup: &str, skips_undo: bool) -> String {
        let key = format!("ClusterRestore/restore-{}", self.world.next_number());
        let spec =
            json!({"clusterName": "demo", "backup": backup, "skipUndo": skips_undo, "replaceKeys": true});
        self.log.push(format!("!! {key} {spec}"));
        self.world.create(&key, json!({"spec": spec}));
        key
    }

    fn annotate(&mut self, key: &str, annotation: &str, value: impl Into<Value>) {
        self.world.edit(key, &json!({"metadata": {"annotations": {annotation: value.into()}}}));
    }

    /// What a person or a tool does. `is_quiet` says that the operator has caught up with the last damage.
    fn interfere(&mut self, is_quiet: bool) -> Option<()> {
        let (restores, time) = (self.world.all("ClusterRestore/"), self.world.time());
        let holders = [CLUSTER.to_owned(), claim(0), SECRET.to_owned()];
        let choice = self.random.u8(..24);
        self.log.push(format!("!! choice {choice}"));
        match choice {
            0..4 if self.restore().is_none() || self.one_in(4) => {
                let names =
                    [self.world.catalogue().listing().kept, vec![LATEST.into(), "absent".into()]].concat();
                let (backup, skips_undo) = (self.pick(&names)?, self.one_in(6));
                self.order(&backup, skips_undo);
            }
            4 | 5 => {
                let restore = restores.last()?;
                self.world.edit(restore, &json!({"metadata": {"deletionTimestamp": time}}));
            }
            6 | 7 => {
                let replaced = self.pick(&[CLUSTER, restores.last().map_or(CLUSTER, |it| it)])?;
                self.world.edit(replaced, &json!({"metadata": {"annotations": null}}));
            }
            8..11 => {
                let annotations = |key: &String| {
                    Some((key.clone(), self.world.objects.get(key)?["metadata"]["annotations"].clone()))
                };
                self.exports.extend(holders.iter().filter_map(annotations).collect::<Vec<_>>());
            }
            11..14 if is_quiet => {
                let exports = self.exports.clone();
                let (key, annotations) = self.pick(&exports)?;
                self.log.push(format!("!! {key} is replaced by its export"));
                self.world.objects.get_mut(&key)?["metadata"]["annotations"] = annotations;
            }
            14 | 15 if is_quiet => {
                // A record of the release before, as in a manifest that was exported in the middle of a restore.
                let order = json!({"id": "other", "name": "other", "backup": LATEST, "isTrial": false, "created": time});
                let phase = self.pick(&["Loading", "Starting", "Cleaning"])?;
                let stale = json!({"order": order, "phase": phase, "started": time, "members": 3, "loads": 1, "remarks": []});
                let text =
                    self.pick(&["{}".into(), "{\"phase\": ".into(), stale.to_string(), order.to_string()])?;
                let annotation = self.pick(&[
                    RESTORE_RECORD_ANNOTATION,
                    RESTORE_ORDER_ANNOTATION,
                    BACKUP_RECORD_ANNOTATION,
                ])?;
                let key = self.pick(&holders).filter(|key| key == CLUSTER || !text.contains("started"))?;
                self.log.push(format!("!! {key} gets {annotation}: {text}"));
                self.annotate(&key, annotation, text);
            }
            16 if is_quiet => {
                let spec = self.world.objects[CLUSTER]["spec"].clone();
                let is_child = |key: &str| {
                    [CLUSTER, ETCD, PLANE, SECRET, JOBS[0], JOBS[1]].contains(&key) || key.starts_with("Pod/")
                };
                self.world.objects.retain(|key, _| !is_child(key));
                self.world.create(CLUSTER, json!({"spec": spec}));
            }
            17 => self.world.skew = self.pick(&[30 * DAY, -2 * DAY, 0, 0])?,
            18 => self.is_refused = !self.is_refused && self.one_in(2),
            19 => self.annotate(CLUSTER, BACKUP_REQUESTED_ANNOTATION, time.to_string()),
            20 => {
                let job = self
                    .pick(&JOBS)
                    .filter(|job| self.world.objects.get(*job).is_some_and(|it| it["run"].is_null()))?;
                self.world.edit(job, &json!({"run": {"stuck": true}}));
                self.world.seconds += 20 * 60;
            }
            21 => {
                let job = self.pick(&JOBS)?;
                self.world.objects.remove(job);
            }
            22 if is_quiet
                && self.restore().is_some_and(|it| it.phase == Phase::Loading && it.order.is_some()) =>
            {
                self.world.edit(&claim(0), &json!({"metadata": {"deletionTimestamp": time}}));
                self.forgive_what_is_only_on_claims();
            }
            23 if self.restore().is_some_and(|it| it.phase == Phase::Stopping) && is_quiet => {
                self.world.edit(PLANE, &json!({"spec": {"replicas": 1}}));
            }
            _ => {}
        }
        Some(())
    }

    fn check(&mut self) {
        let clusters: BTreeSet<_> = self.world.running().iter().map(|(_, data)| data.etcd_cluster).collect();
        assert!(clusters.len() <= 1, "members of two etcd clusters run together:\n{}", self.log.join("\n"));
        let on_claims =
            self.world.volumes.values().flat_map(|it| it.before.values().chain([&it.member]).flatten());
        let catalogue = self.world.catalogue();
        let listing = catalogue.listing();
        let verified =
            listing.kept.iter().filter_map(|name| catalogue.find(name, &[]).ok()).filter(|it| it.is_verified);
        let in_archives =
            verified.flat_map(|entry| &self.world.store[&catalogue.key(entry)]).map(|(_, data)| data);
        let kept: BTreeSet<_> =
            on_claims.chain(in_archives).flat_map(|data| data.writes.iter().copied()).collect();
        assert!(self.owed.is_subset(&kept), "writes are lost:\n{}", self.log.join("\n"));
    }

    fn step(&mut self, is_calm: bool) {
        self.world.seconds += if is_calm { 70 } else { self.random.i64(1..20) };
        // Even an operator that is killed after each write must get to the end.
        let writes = match is_calm {
            true if self.is_frail => 1,
            false if self.one_in(3) => self.random.usize(..3),
            _ => usize::MAX,
        };
        let is_quiet = self.reconcile(writes) && !self.is_refused;
        self.check();
        if !is_calm && self.one_in(3) {
            self.interfere(is_quiet);
        }
        self.world.run_pods((!is_calm).then_some(&mut self.random), self.admits_members);
        self.world.take_turns();
        for job in JOBS {
            let is_stuck = self.world.objects.get(job).is_some_and(|it| it["run"]["stuck"] == true);
            if is_calm || self.one_in(if is_stuck { 6 } else { 2 }) {
                let fails = !is_calm && self.one_in(6);
                self.world.run_job(job, fails);
            }
        }
        self.write();
        self.check();
    }

    /// Once nothing more goes wrong, and a person has done what status says, the Cluster serves and is backed up.
    fn settle(&mut self) {
        (self.is_refused, self.world.skew) = (false, 0);
        self.order(EARLIER, false);
        let mut recent = Vec::new();
        for _ in 0..400 {
            self.step(true);
            let seen = self.world.cached();
            let is_busy = self
                .world
                .all("ClusterRestore/")
                .iter()
                .any(|it| RestoreRecord::end_of(&self.world.get(it).unwrap()).is_none());
            let record = backup_record(&seen).unwrap_or_default();
            if is_busy || self.restore().is_some() {
                recent.clear();
                continue;
            }
            recent.push(self.owed.last().copied());
            if self.world.state().doubt.is_some() || recent.len() > 3 && self.world.served().is_none() {
                self.order(EARLIER, false);
            }
            self.annotate(CLUSTER, IGNORE_BACKUPS_ANNOTATION, earlier_backups(&record).join(","));
            let catalogue = self.world.catalogue();
            let latest = catalogue
                .find(LATEST, &superseded(&record, &seen))
                .ok()
                .filter(|it| is_by(&it.name, seen.cluster.uid()));
            let latest = latest.and_then(|entry| self.world.store[&catalogue.key(entry)].as_ref());
            let is_backed_up =
                latest.is_some_and(|(_, data)| recent[1..].contains(&data.writes.last().copied()));
            if is_backed_up && self.world.running().len() == 3 && !self.world.objects.contains_key(SECRET) {
                return;
            }
        }
        panic!("it does not settle:\n{}", self.log.join("\n"));
    }
}

#[test]
fn no_history_loses_data_or_runs_two_etcd_clusters_together() {
    let seeds = std::env::var("TREFOIL_HISTORIES").map_or(8, |count| count.parse().unwrap());
    let mut phases = BTreeSet::new();
    for seed in 0..seeds {
        let mut history = History::new(seed);
        for _ in 0..STEPS {
            history.step(false);
        }
        history.settle();
        phases.extend(history.phases);
    }
    let all = ["Cleaning", "Growing", "Loading", "Reverting", "Saving", "Starting", "Stopping"];
    assert!(all.iter().all(|phase| phases.contains(*phase)), "the histories reach only {phases:?}");
}

//! What happens without the Cluster's controller: pods come and go, Jobs run, and ClusterRestores take turns.

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::*;
use crate::backup::catalogue::{Catalogue, Mark, Source};
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::fingerprint;
use crate::backup::records::{Order, RestoreRecord};
use crate::backup::task::{Backup, Fetch, Fetched, Readability, Report, Stored, Task};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::RESTORE_ORDER_ANNOTATION;
use crate::hosted::record::Record;
use crate::k8s::json;

impl World {
    /// With a `random`, some of it is left for later. `admits` is whether etcd's own planner may add members.
    pub fn run_pods(&mut self, mut random: Option<&mut Rng>, admits: bool) {
        let mut is_now = || random.as_mut().is_none_or(|random| random.u8(..5) < 3);
        for ordinal in 0..3 {
            let (is_wanted, pod, claim) = (ordinal < self.replicas(ETCD), member(ordinal), claim(ordinal));
            let is_going = self.get(&claim).is_some_and(|claim| claim.is_deleting());
            if !is_now() {
                continue;
            }
            if !is_wanted || is_going {
                self.objects.remove(&pod);
            }
            if is_going {
                self.volumes.remove(self.get(&claim).unwrap().uid());
                self.objects.remove(&claim);
            } else if is_wanted && !self.objects.contains_key(&pod) {
                if !self.objects.contains_key(&claim) {
                    self.create(&claim, json!({}));
                }
                self.create(&pod, json!({}));
            }
        }
        if is_now() {
            match (self.replicas(PLANE), self.objects.contains_key(SERVER)) {
                (0, _) => drop(self.objects.remove(SERVER)),
                (_, false) => drop(self.create(SERVER, json!({}))),
                _ => {}
            }
        }
        let served = self.served();
        if let Some(mut data) = served.clone().filter(|_| admits) {
            let pods: Vec<_> =
                (0..3).filter(|ordinal| self.objects.contains_key(&member(*ordinal))).collect();
            data.voters = data.voters.max(pods.len());
            for ordinal in pods {
                self.volume(ordinal).unwrap().member = Some(data.clone());
            }
        }
        let running: Vec<_> = self.running().into_iter().map(|(ordinal, _)| member(ordinal)).collect();
        for pod in self.all("Pod/") {
            // Readiness lags.
            if is_now() {
                let is_ready = served.is_some() && (pod == SERVER || running.contains(&pod));
                let condition = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
                self.edit(&pod, &json!({"status": {"conditions": [condition]}}));
            }
        }
        for (set, pods) in [(ETCD, self.all("Pod/kmc-demo-etcd-").len()), (PLANE, self.all(SERVER).len())] {
            self.edit(set, &json!({"status": {"observedGeneration": 0, "replicas": pods}}));
        }
    }

    /// As the ClusterRestore's controller does.
    pub fn take_turns(&mut self) {
        for key in self.all("ClusterRestore/") {
            let (restore, placed) = (self.get(&key).unwrap(), Order::of(&self.get(CLUSTER).unwrap()));
            let (report, (order, _)) = (RestoreRecord::reported_on(&restore), Order::read(&restore).unwrap());
            if let Some(report) = &report {
                self.edit(&key, &json!({"status": {"phase": report.phase}}));
            }
            let mut place = |order: Value| {
                self.edit(CLUSTER, &json!({"metadata": {"annotations": {RESTORE_ORDER_ANNOTATION: order}}}));
            };
            if RestoreRecord::end_of(&restore).is_some() || restore.is_deleting() && report.is_none() {
                if placed.is_some_and(|placed| placed.id == order.id) {
                    place(Value::Null);
                }
                self.objects.retain(|other, _| *other != key || !restore.is_deleting());
            } else if placed.is_none() {
                place(order.text().into());
            }
        }
    }

    /// Runs a Job to its end. With `fails`, that comes at the worst moment.
    pub fn run_job(&mut self, key: &str, fails: bool) {
        let Some(job) = self.objects.get(key).filter(|job| job["run"]["ended"].is_null()).cloned() else {
            return;
        };
        let pod = json::get(&job, "spec.template.spec");
        let containers = || json::items(pod, "initContainers").iter().chain(json::items(pod, "containers"));
        let task =
            containers().find(|it| it["name"] == "trefoil").map(|it| it["env"][0]["value"].as_str().unwrap());
        let script = containers().find(|it| it["name"] == "restore").map(|it| &it["args"]);
        let (verb, id) =
            script.map_or(("", ""), |args| (args[0].as_str().unwrap(), args[1].as_str().unwrap()));
        let refusal = || Failure::new(Reason::StoreFailed, "the store refused");
        let mut run = json!({"ended": self.time(), "failed": fails, "stuck": null, "restore": "bumped"});
        let mut fetched = None;
        let report = match task.map(|task| serde_json::from_str(task).unwrap()) {
            None => json!({"Ok": null}),
            Some(Task::List(_)) if fails => json!(Report::<()>::Err(refusal())),
            Some(Task::List(_)) => json!(Report::Ok(self.catalogue().listing())),
            Some(Task::Backup(task)) => json!(self.back_up(&task, fails).ok_or_else(refusal)),
            Some(Task::Fetch(_)) if self.is_store_down => json!(Report::<()>::Err(refusal())),
            Some(Task::Fetch(task)) => json!(self.fetch(&task).map(|(report, data)| {
                run["keys"] = task.hands_over_pairs.then_some(data.keys).into();
                fetched = Some(data);
                report
            })),
        };
        if report.get("Err").is_some() {
            run["failed"] = true.into();
        } else {
            self.run_script(verb, id, fetched, fails);
        }
        run["trefoil"] = report.to_string().into();
        self.edit(key, &json!({"run": run}));
    }

    fn run_script(&mut self, verb: &str, id: &str, fetched: Option<Data>, fails: bool) {
        let (etcd_cluster, has_pods) = (self.next_number(), !self.all("Pod/").is_empty());
        assert!(
            !has_pods || !["load", "revert"].contains(&verb),
            "a Job writes to the claim while a pod runs"
        );
        let Some(volume) = self.volume(0) else { return };
        match verb {
            "load" => {
                let earlier = volume.member.take();
                volume.before.entry(id.to_owned()).or_insert(earlier);
                volume.member =
                    fetched.filter(|_| !fails).map(|data| Data { etcd_cluster, voters: 1, ..data });
            }
            "revert" if !fails => volume.member = volume.before.remove(id).unwrap_or(volume.member.take()),
            "clean" if !fails => volume.before.clear(),
            _ => {}
        }
    }

    pub fn catalogue(&self) -> Catalogue {
        let source = Source { cluster: "demo".into(), namespace: "shop".into() };
        Catalogue::new(&source, &self.store.keys().cloned().collect::<Vec<_>>())
    }

    fn back_up(&mut self, task: &Backup, fails: bool) -> Option<Stored> {
        let (catalogue, data) = (self.catalogue(), self.served()?);
        let mut entry = catalogue.next(&task.name, false);
        self.store.insert(catalogue.mark_key(&entry.name, entry.sequence, Mark::Begun), None);
        if fails {
            // What a killed Job leaves opens, and has nothing of the data.
            let remains = Data { writes: [].into(), ..data };
            self.store.entry(catalogue.key(&entry)).or_insert(Some((task.manifest.clone(), remains)));
            return None;
        }
        self.store.insert(catalogue.key(&entry), Some((task.manifest.clone(), data)));
        self.store.insert(catalogue.mark_key(&entry.name, entry.sequence, Mark::Verified), None);
        self.store.extend(catalogue.missing_marks(&task.superseded).into_iter().map(|key| (key, None)));
        entry.is_verified = true;
        let catalogue = self.catalogue();
        let replaced = catalogue.replaced(&entry, task.replaces.as_deref());
        for key in catalogue.outdated(&entry, task.keep).into_iter().chain(replaced).flatten() {
            self.store.remove(&key);
        }
        let listing = self.catalogue().listing();
        Some(Stored { name: entry.name, time: task.manifest.taken_at, listing, ..Stored::default() })
    }

    fn fetch(&self, task: &Fetch) -> Report<(Fetched, Data)> {
        let catalogue = self.catalogue();
        let entry = catalogue.find(&task.backup, &task.superseded)?;
        assert!(entry.is_verified || task.backup == entry.name, "the latest was never verified");
        let (manifest, data) = self.store[&catalogue.key(entry)].clone().unwrap();
        let fetched = Fetched {
            authority_id: String::new(),
            keys_from: None,
            name: entry.name.clone(),
            manifest,
            authority: fingerprint(&KEYS[data.keys][&CertificateType::Ca]),
            head: catalogue.head_of(&entry.name).map(|head| head.name.clone()),
            readability: Readability::Proved,
            has_handed_over: task.hands_over_pairs,
        };
        Ok((fetched, data))
    }
}

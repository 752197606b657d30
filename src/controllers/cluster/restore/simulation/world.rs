//! A Cluster's objects, the data on its volumes, and its store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::backup::handover::{Keys, paths_of};
use crate::backup::task::{ARCHIVED_PAIRS, Manifest};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::data;
use crate::controllers::cluster::host::{Observed, RestoreSecrets, Workload};
use crate::controllers::cluster::jobs::{End, JobView};
use crate::controllers::cluster::pki::Pki;
use crate::controllers::cluster::restore::observe::View;
use crate::controllers::cluster::restore::state::State;
use crate::crd::cluster::CertificateType;
use crate::hosted::names::Names;
use crate::hosted::x509::{self, Pair};
use crate::k8s::fixtures::object;
use crate::k8s::{Object, builtin, secret};
use crate::runtime::child::owner::controller_reference;
use crate::runtime::{Problem, Severity};

pub const CLUSTER: &str = "Cluster/demo";
pub const ETCD: &str = "StatefulSet/kmc-demo-etcd";
pub const PLANE: &str = "StatefulSet/kmc-demo";
pub const SERVER: &str = "Pod/kmc-demo-0";
pub const SECRET: &str = "Secret/kmc-demo-restore";
pub const JOBS: [&str; 2] = ["Job/kmc-demo-restore", "Job/kmc-demo-backup"];
const START: i64 = 1_800_000_000;

/// The keys of an earlier Cluster of the name, and of the present one.
pub static KEYS: LazyLock<[BTreeMap<CertificateType, Pair>; 2]> = LazyLock::new(|| {
    let make = |pair| match pair {
        CertificateType::Sa => (pair, x509::signing_pair().unwrap()),
        _ => (pair, x509::authority("ca", Timestamp::from_second(START - 86_400 * 40).unwrap()).unwrap()),
    };
    [(); 2].map(|()| {
        ARCHIVED_PAIRS.into_iter().chain([CertificateType::Etcd, CertificateType::Admin]).map(make).collect()
    })
});

pub fn claim(ordinal: usize) -> String {
    format!("Claim/etcd-data-kmc-demo-etcd-{ordinal}")
}

pub fn member(ordinal: usize) -> String {
    format!("Pod/kmc-demo-etcd-{ordinal}")
}

/// What one member of etcd has on its disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    /// Members of two of these must never run together.
    pub etcd_cluster: u64,
    pub voters: usize,
    pub writes: BTreeSet<u64>,
    /// Its place in [`KEYS`].
    pub keys: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub member: Option<Data>,
    /// By the restore that put it aside.
    pub before: BTreeMap<String, Option<Data>>,
}

#[derive(Default)]
pub struct World {
    /// By `<kind>/<name>`.
    pub objects: BTreeMap<String, Value>,
    /// By the claim's UID.
    pub volumes: BTreeMap<String, Volume>,
    /// The archives and marks, by key.
    pub store: BTreeMap<String, Option<(Manifest, Data)>>,
    /// The true time, and how far the operator's clock is off.
    pub seconds: i64,
    pub skew: i64,
    pub is_store_down: bool,
    pub is_kubelet_down: bool,
    counter: u64,
}

impl World {
    pub fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(START + self.seconds).unwrap()
    }

    /// Returns its UID.
    pub fn create(&mut self, key: &str, mut value: Value) -> String {
        let uid = format!("{:08x}-uid", self.next_number());
        let name = key.split_once('/').unwrap().1;
        let metadata = json!({"name": name, "namespace": "shop", "uid": uid, "resourceVersion": "1", "creationTimestamp": self.time()});
        json_patch::merge(&mut value, &json!({"metadata": metadata}));
        assert!(self.objects.insert(key.to_owned(), value).is_none(), "{key} exists");
        uid
    }

    pub fn get(&self, key: &str) -> Option<Arc<Object>> {
        self.objects.get(key).map(object)
    }

    pub fn edit(&mut self, key: &str, patch: &Value) {
        if let Some(value) = self.objects.get_mut(key) {
            json_patch::merge(value, patch);
        }
    }

    pub fn all(&self, prefix: &str) -> Vec<String> {
        self.objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub fn replicas(&self, set: &str) -> usize {
        self.objects.get(set).map_or(0, |set| set["spec"]["replicas"].as_u64().unwrap().try_into().unwrap())
    }

    pub fn is_ready(&self, pod: &str) -> bool {
        self.objects.get(pod).is_some_and(|pod| pod["status"]["conditions"][0]["status"] == "True")
    }

    pub fn volume(&mut self, ordinal: usize) -> Option<&mut Volume> {
        let uid = self.objects.get(&claim(ordinal))?["metadata"]["uid"].as_str()?.to_owned();
        Some(self.volumes.entry(uid).or_default())
    }

    /// The members whose pods exist and have data.
    pub fn running(&mut self) -> Vec<(usize, Data)> {
        let with_pods: Vec<_> =
            (0..3).filter(|ordinal| self.objects.contains_key(&member(*ordinal))).collect();
        with_pods
            .into_iter()
            .filter_map(|ordinal| Some((ordinal, self.volume(ordinal)?.member.clone()?)))
            .collect()
    }

    /// The data that clients get, if its members have a quorum.
    pub fn served(&mut self) -> Option<Data> {
        let running = self.running();
        let (_, data) = running.iter().max_by_key(|(_, data)| data.writes.len())?;
        (running.len() > data.voters / 2).then(|| data.clone())
    }

    pub fn give_keys(&mut self, keys: usize) {
        for (pair, Pair { certificate, key }) in &KEYS[keys] {
            let name = format!("Secret/{}", Names::of(&self.get(CLUSTER).unwrap()).generated_secret(*pair));
            let data = secret::data(&[("tls.crt", certificate), ("tls.key", key)]);
            if !self.objects.contains_key(&name) {
                self.create(
                    &name,
                    json!({"metadata": {"labels": {"trefoil.dev/cluster": "demo"}}, "data": data}),
                );
            }
        }
    }

    /// The place in [`KEYS`] of the Cluster's own, if all are from one.
    pub fn keys(&self) -> Option<usize> {
        let has = |(name, pair): &(&str, CertificateType), keys: usize| {
            let live = self.get(&format!("Secret/demo-{name}"));
            live.and_then(|live| secret::text(&live, "tls.key")).as_ref() == Some(&KEYS[keys][pair].key)
        };
        let pairs = [
            ("ca", CertificateType::Ca),
            ("sa", CertificateType::Sa),
            ("proxy", CertificateType::Proxy),
            ("admin-signer", CertificateType::Admin),
        ];
        (0..2).find(|keys| pairs.iter().all(|pair| has(pair, *keys)))
    }

    /// All that the state of a restore follows from.
    pub fn cached(&self) -> Observed {
        let cluster = self.get(CLUSTER).unwrap();
        let list = |prefix: &str| self.all(prefix).into_iter().filter_map(|key| self.get(&key));
        Observed {
            owner: controller_reference(&builtin::POD, "demo", cluster.uid()),
            now: Timestamp::from_second(START + self.seconds + self.skew).unwrap(),
            etcd: Workload {
                set: self.get(ETCD).map(Into::into),
                pods: list("Pod/kmc-demo-etcd-").map(Into::into).collect(),
                claims: list("Claim/").map(Into::into).collect(),
            },
            control_plane: Workload {
                set: self.get(PLANE).map(Into::into),
                pods: list(SERVER).map(Into::into).collect(),
                claims: Vec::new(),
            },
            restore_secrets: RestoreSecrets {
                handover: self.get(SECRET),
                earlier_keys: self.get("Secret/kmc-demo-earlier-keys"),
                encryption: None,
            },
            cluster,
            ..Observed::default()
        }
    }

    pub fn state(&self) -> State {
        let seen = self.cached();
        State::read(&seen, &data::Data::of(&seen))
    }

    pub fn view(&self, config: &Config) -> View {
        let restores = self.all("ClusterRestore/").into_iter().map(|key| (*self.get(&key).unwrap()).clone());
        let mut pki = Pki::default();
        for secret in self.all("Secret/") {
            pki.insert(config, &self.get(CLUSTER).unwrap(), &self.get(&secret).unwrap());
        }
        View {
            pki,
            restores: restores.collect(),
            job: self.job(JOBS[0]),
            keys: if self.is_kubelet_down { Keys::default() } else { self.handed_over() },
            log_failure: (self.is_kubelet_down && !self.handed_over().0.is_empty())
                .then(|| "no route".into()),
            ..View::default()
        }
    }

    /// A Job's `run` has what its pod would show.
    pub fn job(&self, key: &str) -> Option<JobView> {
        let run = &self.objects.get(key)?["run"];
        let status = |name: &str| json!({"name": name, "state": {"terminated": {"message": run[name]}}});
        let is_unreached = run["trefoil"].as_str().is_some_and(|report| report.starts_with(r#"{"Err""#));
        let script = if is_unreached {
            json!({"name": "restore", "state": {"waiting": {}}})
        } else {
            status("restore")
        };
        let pod = json!({"spec": {"nodeName": "node", "containers": []}, "status": {"containerStatuses": [status("trefoil"), script]}});
        let end = run["ended"].as_str().map(|time| End {
            time: time.parse().unwrap(),
            failure: (run["failed"] == true).then(|| "it failed".to_owned()),
        });
        let problem =
            (run["stuck"] == true).then(|| Problem::new(Severity::Unhealthy, "Unschedulable", "no room"));
        Some(JobView {
            job: object(&json!({"metadata": self.objects[key]["metadata"]})),
            pod: Some(object(&pod).into()),
            end,
            problem,
        })
    }

    fn handed_over(&self) -> Keys {
        let keys = self.objects.get(JOBS[0]).and_then(|job| job["run"]["keys"].as_u64());
        let pairs = keys.iter().flat_map(|keys| &KEYS[usize::try_from(*keys).unwrap()]);
        let files = pairs
            .flat_map(|(purpose, pair)| paths_of(*purpose).into_iter().zip([&pair.certificate, &pair.key]));
        Keys(files.map(|(path, text)| (path, text.clone())).collect())
    }
}

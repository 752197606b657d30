//! Whether a Cluster has data, where that is, and what it has been through.
//!
//! The record is kept on whatever holds or outlasts the data, never in status, so that it is still there after
//! a restore from backup, or when the Cluster is deleted and applied again.

use std::sync::Arc;

use serde_json::json;

use super::restores::History;
use super::sqlite;
use super::store::Store;
use super::track::Track;
use crate::controllers::cluster::config::children::K0S_CONTAINER;
use crate::controllers::cluster::config::version::tag_of;
use crate::controllers::cluster::config::{Config, Nats};
use crate::controllers::cluster::error::{EphemeralPod, Error};
use crate::controllers::cluster::host::{Observed, Workload};
use crate::crd::cluster::ServiceType;
use crate::crd::keys::{
    ANY_VERSION_ANNOTATION, DATA_CLAIMS_ANNOTATION, DISCARD_ANNOTATION, ENCRYPTED_ANNOTATION,
    ETCD_IMAGE_ANNOTATION, ETCD_PREFIX_ANNOTATION, FOUNDED_ANNOTATION, K0S_VERSION_ANNOTATION,
    NODE_PORTS_ANNOTATION, ORIGIN_ANNOTATION, RESTORES_ANNOTATION, SQLITE_FILE_ANNOTATION, STORE_ANNOTATION,
    UNDONE_ANNOTATION,
};
use crate::hosted::names::Names;
use crate::hosted::record::Record;
use crate::k8s::typed::StatefulSet;
use crate::k8s::{Object, StringMap};

/// The past of one Cluster, as its objects told it before this reconcile wrote anything.
#[derive(Default)]
pub struct Data {
    /// Where the data is, and the object that shows it.
    store: Option<(Store, String)>,
    /// Whether etcd's first claim exists without the labels that would bring it into the cache.
    pub has_unlabelled_claim: bool,
    /// The pod that has run on an emptyDir, whatever it keeps there, unless a person has given it up.
    pod_on_empty_dir: Option<EphemeralPod>,
    /// Whether there is a StatefulSet, and it was made without the default claim.
    lacks_default_claim: bool,
    pub sqlite_file: Option<String>,
    pub k0s: Track,
    pub etcd: Track,
    pub allows_any_version: bool,
    pub node_ports: Option<String>,
    /// Whether it may need the key of `spec.encryption`. `None` if it never has.
    pub is_encrypted: Option<bool>,
    pub history: History,
}

impl Data {
    pub fn of(seen: &Observed) -> Self {
        Self::trace(&seen.cluster, &seen.control_plane, &seen.etcd, seen.generated_authorities.first())
    }

    /// `authority` is a generated Secret, which has the record when no claim holds the data.
    pub fn trace(
        cluster: &Object,
        control_plane: &Workload,
        etcd: &Workload,
        authority: Option<&Arc<Object>>,
    ) -> Self {
        // The data of a claim that is being deleted no longer counts.
        let claims = etcd.claims.iter().chain(&control_plane.claims).filter(|claim| !claim.is_deleting());
        let claims = claims.map(|claim| ("claim", &**claim));
        let authority = authority.map(|secret| ("Secret", &**secret));
        let set = control_plane.set.iter().map(|set| ("StatefulSet", &**set));
        let holders: Vec<_> = set.chain(claims).chain(authority).collect();
        let recorded = |key| -> Vec<_> {
            holders.iter().filter_map(|(_, holder)| holder.annotation(key)).map(str::to_owned).collect()
        };
        let recorded_store = holders.iter().find_map(|&(kind, holder)| {
            Some((Store::parse(holder.annotation(STORE_ANNOTATION)?), kind, holder))
        });
        let store = recorded_store.or_else(|| unrecorded_store(control_plane, etcd));
        let sqlite_file = recorded(SQLITE_FILE_ANNOTATION).pop();
        let file = sqlite_file.as_deref().unwrap_or(sqlite::DEFAULT_FILE);
        let own_ports = cluster.annotation(NODE_PORTS_ANNOTATION).map(str::to_owned);
        Self {
            store: store.map(|(store, kind, object)| (store, format!("{kind} {}", object.name()))),
            has_unlabelled_claim: false,
            pod_on_empty_dir: sqlite::pod_on_empty_dir(control_plane, file)
                .filter(|pod| cluster.annotation(DISCARD_ANNOTATION) != Some(pod.uid()))
                .map(|pod| EphemeralPod { name: pod.name().to_owned(), uid: pod.uid().to_owned() }),
            lacks_default_claim: control_plane.set.as_ref().is_some_and(|set| {
                !set.claim_template_names().contains(&Names::of(cluster).data_volume().as_str())
            }),
            sqlite_file,
            k0s: Track::new(control_plane, K0S_CONTAINER, recorded(K0S_VERSION_ANNOTATION), tag_of),
            etcd: Track::new(etcd, "etcd", recorded(ETCD_IMAGE_ANNOTATION), |image| Some(image)),
            allows_any_version: cluster.annotation(ANY_VERSION_ANNOTATION) == Some("true"),
            node_ports: own_ports.or_else(|| recorded(NODE_PORTS_ANNOTATION).pop()),
            is_encrypted: recorded(ENCRYPTED_ANNOTATION).first().map(|text| text == "true"),
            history: History::trace(cluster, &holders.iter().map(|(_, holder)| *holder).collect::<Vec<_>>()),
        }
    }

    /// Whether an object shows that the Cluster has held data.
    pub fn has_data(&self) -> bool {
        self.store.is_some()
    }

    /// Whether data may exist, or have existed, under the Cluster's present authorities. Any sign is enough.
    pub fn may_exist(&self, config: &Config, seen: &Observed) -> bool {
        self.has_data()
            || self.has_unlabelled_claim
            || seen.control_plane.set.is_some()
            || recorded_claims(config, seen).is_some()
            || seen.cluster.annotation(FOUNDED_ANNOTATION).is_some()
    }

    fn store(&self) -> Option<&Store> {
        self.store.as_ref().map(|(store, _)| store)
    }

    pub fn is_in_external_database(&self) -> bool {
        self.store() == Some(&Store::External)
    }

    pub fn has_sqlite_data(&self) -> bool {
        self.store().is_some_and(Store::is_sqlite)
    }

    /// The size with which the Cluster's NATS was made, if that is more than one.
    pub fn nats_members(&self) -> Option<i32> {
        match self.store() {
            Some(&Store::Nats { members }) if members > 1 => Some(members),
            _ => None,
        }
    }

    /// Whether SQLite gets a claim where `persistence` names no type: not while its data may be in an emptyDir.
    pub fn gets_default_claim(&self) -> bool {
        !self.lacks_default_claim && (self.pod_on_empty_dir.is_none() || self.sqlite_file.is_some())
    }

    /// The pod that holds the only copy of the data, and so must not be replaced.
    pub fn ephemeral_pod(&self, config: &Config) -> Option<&EphemeralPod> {
        let is_on_sqlite = match self.store() {
            None | Some(Store::SomeKine) => config.uses_sqlite(),
            Some(store) => store.is_sqlite(),
        };
        if is_on_sqlite { self.pod_on_empty_dir.as_ref() } else { None }
    }

    /// Whether a restart may empty the cluster, as far as can be told without a usable spec.
    pub fn may_be_ephemeral(&self) -> bool {
        self.pod_on_empty_dir.is_some() && (self.store() == Some(&Store::SomeKine) || self.has_sqlite_data())
    }

    /// Refuses config under which the control plane would start without its data.
    pub fn check_store(&self, config: &Config) -> Result<(), Error> {
        let Some((present, evidence)) = &self.store else { return Ok(()) };
        match (present, Store::of(config)) {
            (present, wanted) if *present == wanted => Ok(()),
            (Store::EphemeralSqlite, wanted) => match self.ephemeral_pod(config) {
                Some(pod) => {
                    Err(Error::EphemeralStoreChanged { wanted: wanted.to_string(), pod: pod.clone() })
                }
                None => Ok(()),
            },
            (Store::SomeKine, Store::External | Store::EphemeralSqlite | Store::Sqlite(_)) => Ok(()),
            (present, wanted) => Err(Error::StoreChanged {
                present: present.to_string(),
                evidence: evidence.clone(),
                wanted: wanted.to_string(),
            }),
        }
    }

    /// Named ports are recorded only in place of found ones, so that taking the fields out again moves nothing.
    pub fn node_ports_to_keep(&self, config: &Config) -> Option<String> {
        let service = &config.service;
        let is_kept = service.unnamed.contains(&true)
            || service.type_ == ServiceType::NodePort && self.node_ports.is_some();
        is_kept.then(|| format!("{},{}", service.api_port, service.konnectivity_port))
    }

    /// The annotations that keep the record.
    pub fn record(&self, config: &Config) -> StringMap {
        // Once older pods have been allowed to run, theirs is the version that the data has.
        let ran = |track: &Track| track.newest_run(self.allows_any_version).map(str::to_owned);
        let joined = |list: &[String]| if list.is_empty() { None } else { Some(list.join(",")) };
        let History { restores, undone, origin, etcd_prefix } = &self.history;
        let has_had_key = config.has_encryption_key || self.is_encrypted.is_some();
        let entries = [
            (STORE_ANNOTATION, Some(Store::of(config).to_string())),
            (K0S_VERSION_ANNOTATION, ran(&self.k0s)),
            (ETCD_IMAGE_ANNOTATION, ran(&self.etcd)),
            (ETCD_PREFIX_ANNOTATION, etcd_prefix.clone()),
            (NODE_PORTS_ANNOTATION, self.node_ports_to_keep(config)),
            (ENCRYPTED_ANNOTATION, has_had_key.then(|| config.has_encryption_key.to_string())),
            (RESTORES_ANNOTATION, joined(restores)),
            (UNDONE_ANNOTATION, joined(undone)),
            (ORIGIN_ANNOTATION, origin.as_ref().map(Record::text)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// How many claims held the data when the Cluster last ran, if it ever has.
pub fn recorded_claims(config: &Config, seen: &Observed) -> Option<usize> {
    let has_run = config.etcd().is_none() || seen.cluster.annotation(FOUNDED_ANNOTATION).is_some();
    if has_run { seen.cluster.annotation(DATA_CLAIMS_ANNOTATION)?.parse().ok() } else { None }
}

/// The store of a Cluster that has no record yet, such as k0smotron's, with the kind and object that show it.
fn unrecorded_store<'a>(
    control_plane: &'a Workload,
    etcd: &'a Workload,
) -> Option<(Store, &'static str, &'a Object)> {
    let set = etcd.set.iter().map(|set| ("StatefulSet", &**set));
    let mut objects = set.chain(etcd.claims.iter().map(|claim| ("claim", &**claim)));
    if let Some((kind, object)) = objects.find(|(_, object)| !object.is_deleting()) {
        return Some((Store::Etcd, kind, object));
    }
    if let Some((members, kind, object)) = unrecorded_nats(control_plane) {
        return Some((Store::nats(members), kind, object));
    }
    let set = control_plane.set.as_ref().filter(|set| runs_without_etcd(set))?;
    Some((Store::SomeKine, "StatefulSet", set))
}

/// Whether the pods get no certificate for etcd.
fn runs_without_etcd(control_plane: &StatefulSet) -> bool {
    let volumes = control_plane.spec.template.spec.as_ref().map(|pod| &pod.volumes);
    !json!(volumes).to_string().contains("apiserver-etcd-client")
}

/// The size of a NATS that k0smotron made, and what shows it. The variable is 0 while the Cluster is scaled to zero.
fn unrecorded_nats(control_plane: &Workload) -> Option<(i32, &'static str, &Object)> {
    let claims = control_plane.claims_of(Nats::VOLUME);
    let by_claims = i32::try_from(claims.len()).ok()?;
    let Some(set) = &control_plane.set else { return Some((by_claims, "claim", claims.first()?)) };
    let mut variables = set.container(K0S_CONTAINER)?.env.iter().flatten();
    let variable = variables.find(|variable| variable.name == Nats::MEMBERS_VARIABLE)?;
    let members: i32 = variable.value.as_ref()?.parse().ok()?;
    Some((if members > 0 { members } else { by_claims }, "StatefulSet", set))
}

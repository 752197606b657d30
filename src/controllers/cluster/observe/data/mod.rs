//! What a Cluster's data has been through, and the edits that it would not survive.
//!
//! The record is kept on whatever holds or outlasts the data, never in status, so that it is still there after
//! a restore from backup, or when the Cluster is deleted and applied again.

pub mod sqlite;
#[cfg(test)]
mod tests;
mod track;

use std::sync::Arc;

use serde_json::json;

use self::track::Track;
use super::workload::Workload;
use crate::controllers::cluster::config::version::{
    DEFAULT_ETCD_IMAGE, DEFAULT_K0S_VERSION, ETCD_STEPPING_STONES, Release, tag_of,
};
use crate::controllers::cluster::config::{Config, DataVolume, Kine, Nats, Pins, Storage};
use crate::controllers::cluster::error::{EphemeralPod, Error};
use crate::controllers::cluster::resources::k0s;
use crate::crd::cluster::ServiceType;
use crate::crd::keys::{
    ANY_VERSION_ANNOTATION, DISCARD_ANNOTATION, ETCD_IMAGE_ANNOTATION, ETCD_PREFIX_ANNOTATION,
    K0S_VERSION_ANNOTATION, NODE_PORTS_ANNOTATION, RESTORES_ANNOTATION, SQLITE_FILE_ANNOTATION,
    STORE_ANNOTATION,
};
use crate::hosted::names::Names;
use crate::k8s::names::is_dns_label;
use crate::k8s::typed::StatefulSet;
use crate::k8s::{Object, StringMap};

const ETCD: &str = "etcd";
const EXTERNAL: &str = "kine";
const NATS: &str = "NATS";
const EPHEMERAL: &str = "SQLite in an emptyDir";

/// The past of one Cluster, as its objects tell it.
#[derive(Default)]
pub struct DataState {
    /// Where the data is, and the object that says so.
    store: Option<(String, String)>,
    /// The pod that has run on an emptyDir, whatever it keeps there, unless a person has given it up.
    pod_on_empty_dir: Option<EphemeralPod>,
    /// Whether there is a StatefulSet, and it was made without the default claim.
    lacks_default_claim: bool,
    pub sqlite_file: Option<String>,
    pub k0s: Track,
    pub etcd: Track,
    allows_any_version: bool,
    etcd_prefix: Option<String>,
    pub node_ports: Option<String>,
    /// The fingerprints of the ClusterRestores that have been carried out, oldest first.
    pub restores: Vec<String>,
}

impl DataState {
    /// `authority` is a generated Secret, which keeps the record when no claim holds the data.
    pub fn trace(
        cluster: &Object,
        control_plane: &Workload,
        etcd: &Workload,
        authority: Option<&Arc<Object>>,
    ) -> Self {
        // The data of a claim that is being deleted no longer counts.
        let claims = etcd.claims.iter().chain(&control_plane.claims).filter(|claim| !claim.is_deleting());
        let keepers = control_plane.set.iter().map(|set| ("StatefulSet", &**set));
        let keepers: Vec<_> = keepers
            .chain(claims.map(|it| ("claim", &**it)))
            .chain(authority.map(|it| ("Secret", &**it)))
            .collect();
        let recorded = |key| -> Vec<_> {
            keepers.iter().filter_map(|(_, it)| it.annotation(key)).map(str::to_owned).collect()
        };
        let own = |key| cluster.annotation(key).map(str::to_owned);
        let restores = own(RESTORES_ANNOTATION).or_else(|| recorded(RESTORES_ANNOTATION).pop());
        let told = |store: &str, kind: &str, object: &Object| {
            (store.to_owned(), format!("{kind} {}", object.name()))
        };

        let stamped =
            keepers.iter().find_map(|(kind, it)| Some(told(it.annotation(STORE_ANNOTATION)?, kind, it)));
        let etcd_objects = etcd
            .set
            .iter()
            .map(|it| ("StatefulSet", &**it))
            .chain(etcd.claims.iter().map(|it| ("claim", &**it)));
        let of_etcd =
            etcd_objects.filter(|(_, it)| !it.is_deleting()).map(|(kind, it)| told(ETCD, kind, it)).next();
        let of_nats =
            unstamped_nats(control_plane).map(|(members, kind, it)| told(&nats_store(members), kind, it));
        let sqlite_file = recorded(SQLITE_FILE_ANNOTATION).pop();
        let file = sqlite_file.as_deref().unwrap_or(sqlite::DEFAULT_FILE);
        let unstamped_kine = control_plane.set.as_ref().filter(|set| runs_without_etcd(set));
        Self {
            store: stamped
                .or(of_etcd)
                .or(of_nats)
                .or_else(|| unstamped_kine.map(|set| told("", "StatefulSet", set))),
            pod_on_empty_dir: sqlite::pod_on_empty_dir(control_plane, file)
                .filter(|pod| cluster.annotation(DISCARD_ANNOTATION) != Some(pod.uid()))
                .map(|pod| EphemeralPod { name: pod.name().to_owned(), uid: pod.uid().to_owned() }),
            lacks_default_claim: control_plane.set.as_ref().is_some_and(|set| {
                !set.claim_template_names().contains(&Names::of(cluster).data_volume().as_str())
            }),
            sqlite_file,
            k0s: Track::new(control_plane, k0s::CONTAINER, recorded(K0S_VERSION_ANNOTATION), tag_of),
            etcd: Track::new(etcd, ETCD, recorded(ETCD_IMAGE_ANNOTATION), |image| Some(image)),
            // What is on the data comes first, since any other prefix hides all of it.
            etcd_prefix: recorded(ETCD_PREFIX_ANNOTATION)
                .pop()
                .or_else(|| own(ETCD_PREFIX_ANNOTATION))
                .filter(|it| is_dns_label(it)),
            node_ports: own(NODE_PORTS_ANNOTATION).or_else(|| recorded(NODE_PORTS_ANNOTATION).pop()),
            restores: restores.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
            allows_any_version: cluster.annotation(ANY_VERSION_ANNOTATION) == Some("true"),
        }
    }

    /// Whether anything shows that the Cluster has held data.
    pub fn has_data(&self) -> bool {
        self.store.is_some()
    }

    pub fn has_sqlite_data(&self) -> bool {
        self.store.as_ref().is_some_and(|(store, _)| store.starts_with("SQLite"))
    }

    /// The pod that holds the only copy of the data, and so must not be replaced.
    pub fn ephemeral_pod(&self, config: &Config) -> Option<&EphemeralPod> {
        let is_ephemeral = match &self.store {
            Some((store, _)) if !store.is_empty() => self.has_sqlite_data(),
            _ => config.uses_sqlite(),
        };
        self.pod_on_empty_dir.as_ref().filter(|_| is_ephemeral)
    }

    /// Whether a restart may empty the cluster, as far as can be told without a usable spec.
    pub fn may_be_ephemeral(&self) -> bool {
        self.pod_on_empty_dir.is_some()
            && self.store.as_ref().is_some_and(|(store, _)| store.is_empty() || self.has_sqlite_data())
    }

    /// What to run where the spec names nothing: the Cluster's annotation, else what ran before, else the default.
    pub fn pins(&self, cluster: &Object) -> Pins {
        let pin = |key, track: &Track, default: &str| {
            let annotated = cluster.annotation(key).filter(|value| !value.is_empty());
            annotated
                .filter(|pin| self.allows_any_version || !track.has_outrun(pin))
                .or(track.proven())
                .unwrap_or(default)
                .to_owned()
        };
        Pins {
            k0s_version: pin(K0S_VERSION_ANNOTATION, &self.k0s, DEFAULT_K0S_VERSION),
            etcd_image: pin(ETCD_IMAGE_ANNOTATION, &self.etcd, DEFAULT_ETCD_IMAGE),
            etcd_prefix: self.etcd_prefix.clone(),
            nats_members: self
                .store
                .as_ref()
                .and_then(|(store, _)| store.strip_prefix("NATS of ")?.parse().ok()),
            has_default_claim: !self.lacks_default_claim
                && (self.pod_on_empty_dir.is_none() || self.sqlite_file.is_some()),
            has_sqlite_data: self.has_sqlite_data(),
            ..Pins::default()
        }
    }

    /// Refuses config under which the control plane would start without its data.
    pub fn check_store(&self, config: &Config) -> Result<(), Error> {
        let wanted = store(config);
        let Some((present, witness)) = &self.store else { return Ok(()) };
        if let Some(pod) = self.ephemeral_pod(config).filter(|_| present == EPHEMERAL && wanted != EPHEMERAL)
        {
            return Err(Error::EphemeralStoreChanged { wanted, pod: pod.clone() });
        }
        // k0smotron's objects show that kine is in use, but not on what.
        if *present == wanted
            || present == EPHEMERAL
            || present.is_empty() && wanted != ETCD && wanted != NATS
        {
            return Ok(());
        }
        let present = if present.is_empty() { EXTERNAL } else { present };
        Err(Error::StoreChanged { present: present.to_owned(), witness: witness.clone(), wanted })
    }

    /// Refuses downgrades, and upgrades that skip a version which the data must pass through.
    pub fn check_versions(&self, config: &Config) -> Result<(), Error> {
        if self.allows_any_version {
            return Ok(());
        }
        self.k0s.check("k0s", &config.version, |release| release, &[])?;
        // Within a minor version, etcd reads newer data.
        config
            .etcd()
            .map_or(Ok(()), |etcd| self.etcd.check(ETCD, &etcd.image, Release::series, &ETCD_STEPPING_STONES))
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
        let entries = [
            (STORE_ANNOTATION, Some(store(config))),
            (K0S_VERSION_ANNOTATION, ran(&self.k0s)),
            (ETCD_IMAGE_ANNOTATION, ran(&self.etcd)),
            (ETCD_PREFIX_ANNOTATION, self.etcd_prefix.clone()),
            (NODE_PORTS_ANNOTATION, self.node_ports_to_keep(config)),
            (RESTORES_ANNOTATION, (!self.restores.is_empty()).then(|| self.restores.join(","))),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// Whether the pods get no certificate for etcd.
fn runs_without_etcd(control_plane: &StatefulSet) -> bool {
    let volumes = control_plane.spec.template.spec.as_ref().map(|pod| &pod.volumes);
    !json!(volumes).to_string().contains("apiserver-etcd-client")
}

/// The size of a NATS that k0smotron made, and what shows it. Its variable follows a scale to zero.
fn unstamped_nats(control_plane: &Workload) -> Option<(i32, &'static str, &Object)> {
    let claims = control_plane.claims_of(Nats::VOLUME);
    let by_claims = i32::try_from(claims.len()).ok()?;
    let Some(set) = &control_plane.set else { return Some((by_claims, "claim", claims.first()?)) };
    let mut variables = set.container(k0s::CONTAINER)?.env.iter().flatten();
    let told: i32 = variables.find(|it| it.name == Nats::MEMBERS_VARIABLE)?.value.as_ref()?.parse().ok()?;
    Some((if told > 0 { told } else { by_claims }, "StatefulSet", set))
}

fn nats_store(members: i32) -> String {
    if members > 1 { format!("{NATS} of {members}") } else { NATS.into() }
}

/// Where the data is. Two configs reach the same data only if this is equal.
fn store(config: &Config) -> String {
    if let Some(nats) = config.nats() {
        return nats_store(nats.members);
    }
    let file = sqlite_file(config).map(|file| format!(", file {file}")).unwrap_or_default();
    match &config.data_volume {
        _ if config.etcd().is_some() => ETCD.into(),
        _ if !config.uses_sqlite() => EXTERNAL.into(),
        DataVolume::EmptyDir => EPHEMERAL.into(),
        DataVolume::HostPath(path) => format!("SQLite in hostPath {path}{file}"),
        DataVolume::Claim { name, .. } => format!("SQLite in claim template {name}{file}"),
    }
}

/// The database file that the spec names, unless it is the one that k0s uses anyway.
fn sqlite_file(config: &Config) -> Option<&str> {
    let Storage::Kine(Kine::Url(url)) = &config.storage else { return None };
    url.strip_prefix("sqlite://")?.split('?').next().filter(|file| *file != sqlite::DEFAULT_FILE)
}

//! What a Cluster's data has been through, and the edits that it would not survive.
//!
//! The record is kept on whatever holds or outlasts the data, never in status, so that it is still there after
//! a restore from backup, or when the Cluster is deleted and applied again.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::child::Labels;
use super::family::{Workload, container};
use super::k0s;
use super::problem::Problem;
use super::settings::{DataVolume, Kine, Pins, Settings, Storage};
use super::version::{DEFAULT_ETCD_IMAGE, DEFAULT_K0S_VERSION, ETCD_STEPPING_STONES, Release, tag_of};
use crate::crd::Object;

/// On a Cluster: the version to run while its spec names none. Elsewhere: the newest that has run.
pub const K0S_VERSION_ANNOTATION: &str = "trefoil.dev/k0s-version";
/// The same for the etcd image.
pub const ETCD_IMAGE_ANNOTATION: &str = "trefoil.dev/etcd-image";
/// Where the data is, as [`store`] words it.
const STORE_ANNOTATION: &str = "trefoil.dev/storage";
/// With the value `"true"` on a Cluster, lifts the rules on versions, as after restoring an older snapshot.
const ANY_VERSION_ANNOTATION: &str = "trefoil.dev/allow-any-version";

const ETCD: &str = "etcd";
const EXTERNAL: &str = "kine";
const EPHEMERAL: &str = "SQLite in an emptyDir";
const DEFAULT_SQLITE_FILE: &str = "/var/lib/k0s/db/state.db";

/// The past of one Cluster, as its objects tell it.
pub struct Lineage {
    /// Where the data is, and the object that says so.
    store: Option<(String, String)>,
    k0s: Track,
    etcd: Track,
    allows_any_version: bool,
}

/// The versions of one program: tags for k0s, whole images for etcd.
struct Track {
    release: fn(&str) -> Option<Release>,
    recorded: Vec<String>,
    /// That of the StatefulSet, unless it is held back from every pod.
    intended: Option<String>,
    /// Those of the pods that have started, and of those that have not.
    started: Vec<String>,
    unstarted: Vec<String>,
}

impl Lineage {
    /// `authority` is a generated Secret, which keeps the record when no claim holds the data.
    pub fn trace(
        cluster: &Object,
        control_plane: &Workload,
        etcd: &Workload,
        authority: Option<&Arc<Object>>,
    ) -> Self {
        // The data of a claim that is being deleted no longer counts.
        let claims = etcd.claims.iter().chain(&control_plane.claims).filter(|claim| !claim.is_deleting());
        let keepers = control_plane.set.iter().map(|set| ("StatefulSet", set));
        let keepers: Vec<_> =
            keepers.chain(claims.map(|it| ("claim", it))).chain(authority.map(|it| ("Secret", it))).collect();
        let recorded =
            |key| keepers.iter().filter_map(|(_, it)| it.annotation(key)).map(str::to_owned).collect();
        let told = |store: &str, kind: &str, object: &Object| {
            (store.to_owned(), format!("{kind} {}", object.name()))
        };

        let stamped =
            keepers.iter().find_map(|(kind, it)| Some(told(it.annotation(STORE_ANNOTATION)?, kind, it)));
        let etcd_objects =
            etcd.set.iter().map(|it| ("StatefulSet", it)).chain(etcd.claims.iter().map(|it| ("claim", it)));
        let of_etcd =
            etcd_objects.filter(|(_, it)| !it.is_deleting()).map(|(kind, it)| told(ETCD, kind, it)).next();
        let unstamped_kine = control_plane.set.as_ref().filter(|_| runs_without_etcd(control_plane));
        Self {
            store: stamped.or(of_etcd).or_else(|| unstamped_kine.map(|set| told("", "StatefulSet", set))),
            k0s: Track::new(
                control_plane,
                k0s::CONTAINER,
                recorded(K0S_VERSION_ANNOTATION),
                tag_of,
                Release::parse,
            ),
            etcd: Track::new(
                etcd,
                ETCD,
                recorded(ETCD_IMAGE_ANNOTATION),
                |image| Some(image),
                Release::of_image,
            ),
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

    /// What to run where the spec names nothing: the Cluster's annotation, else what ran before, else the default.
    pub fn pins(&self, cluster: &Object) -> Pins {
        let pin = |key, track: &Track, default: &str| {
            let annotated = cluster.annotation(key).filter(|value| !value.is_empty());
            annotated
                .or(track.intended.as_deref())
                .or(track.newest(track.recorded.iter()))
                .unwrap_or(default)
                .to_owned()
        };
        Pins {
            k0s_version: pin(K0S_VERSION_ANNOTATION, &self.k0s, DEFAULT_K0S_VERSION),
            etcd_image: pin(ETCD_IMAGE_ANNOTATION, &self.etcd, DEFAULT_ETCD_IMAGE),
        }
    }

    /// Refuses settings under which the control plane would start without its data.
    pub fn check_store(&self, settings: &Settings) -> Result<(), Problem> {
        let wanted = store(settings);
        let Some((present, witness)) = &self.store else { return Ok(()) };
        // k0smotron's objects show that kine is in use, but not on what.
        if *present == wanted || present == EPHEMERAL || present.is_empty() && wanted != ETCD {
            return Ok(());
        }
        let present = if present.is_empty() { EXTERNAL } else { present };
        let message = format!(
            "the data is in {present}, as {witness} shows, so a control plane on {wanted} would start empty: \
             undo the edit, or make a new Cluster"
        );
        Err(Problem::new("StorageChangeRefused", message))
    }

    /// Refuses downgrades, and upgrades that skip a version which the data must pass through.
    pub fn check_versions(&self, settings: &Settings) -> Result<(), Problem> {
        if self.allows_any_version {
            return Ok(());
        }
        self.k0s.check("k0s", &settings.version, |release| release, &[])?;
        // Within a minor version, etcd reads newer data.
        settings
            .etcd()
            .map_or(Ok(()), |etcd| self.etcd.check(ETCD, &etcd.image, Release::series, &ETCD_STEPPING_STONES))
    }

    /// The annotations that keep the record.
    pub fn record(&self, settings: &Settings) -> Labels {
        let ran = |track: &Track| {
            // Once older pods have been allowed to run, theirs is the version that the data has.
            let forgets = self.allows_any_version && !track.started.is_empty();
            track.newest(track.recorded.iter().filter(|_| !forgets).chain(&track.started)).map(str::to_owned)
        };
        let entries = [
            (STORE_ANNOTATION, Some(store(settings))),
            (K0S_VERSION_ANNOTATION, ran(&self.k0s)),
            (ETCD_IMAGE_ANNOTATION, ran(&self.etcd)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

impl Track {
    fn new(
        workload: &Workload,
        container_name: &str,
        recorded: Vec<String>,
        version: fn(&str) -> Option<&str>,
        release: fn(&str) -> Option<Release>,
    ) -> Self {
        let version_in = |pod_spec: &serde_json::Value| {
            Some(version(container(pod_spec, container_name)["image"].as_str()?)?.to_owned())
        };
        let (mut started, mut unstarted) = (Vec::new(), Vec::new());
        for pod in &workload.pods {
            let list = if pod.field("status")["phase"] == "Running" { &mut started } else { &mut unstarted };
            list.extend(version_in(&pod.field("spec")));
        }
        Self {
            release,
            recorded,
            intended: version_in(&workload.spec["template"]["spec"])
                .filter(|_| !k0s::rollout::is_staged(&workload.spec)),
            started,
            unstarted,
        }
    }

    fn newest<'a>(&self, versions: impl Iterator<Item = &'a String>) -> Option<&'a str> {
        versions.max_by_key(|version| (self.release)(version)).map(String::as_str)
    }

    /// `stones` are the releases that must have run before their minor version is left.
    fn check(
        &self,
        program: &str,
        wanted: &str,
        rank: fn(Release) -> Release,
        stones: &[Release],
    ) -> Result<(), Problem> {
        let Some(release) = (self.release)(wanted).filter(|_| self.intended.as_deref() != Some(wanted))
        else {
            return Ok(());
        };
        // A version whose pods never started, as with a mistyped tag, has not touched the data.
        let may_have_run = self.intended.iter().filter(|intended| !self.unstarted.contains(intended));
        let releases = |versions: &mut dyn Iterator<Item = &String>| {
            versions.filter_map(|version| (self.release)(version)).collect::<Vec<_>>()
        };
        let past = releases(&mut self.recorded.iter().chain(&self.started).chain(may_have_run));
        let Some(&newest) = past.iter().max() else { return Ok(()) };
        let oldest = releases(&mut self.started.iter()).into_iter().min().unwrap_or(newest);
        let refuse =
            |reason, complaint: String| Err(Problem::new(reason, format!("{program} {release} {complaint}")));
        // Once the next minor version has run, there is no way back to the stone.
        let is_ahead = |stone: &&Release| {
            oldest < **stone && oldest.series() == stone.series() && newest.series() == stone.series()
        };
        let skipped_stone = stones.iter().filter(is_ahead).find(|stone| release.series() > stone.series());
        if rank(release) < rank(newest) {
            refuse(
                "DowngradeRefused",
                format!("is older than {newest}, which has written the data: undo the edit"),
            )
        } else if let Some(stone) = skipped_stone {
            let complaint =
                format!("cannot follow {oldest}: first run {stone} or a later patch on every member");
            refuse("VersionSkipRefused", complaint)
        } else if release.skips_from(oldest) {
            let stone =
                stones.iter().find(|stone| stone.series() > oldest.series() && !stone.skips_from(oldest));
            let next =
                stone.map_or_else(|| oldest.next_series(), |stone| format!("{stone} or a later patch"));
            refuse("VersionSkipRefused", format!("skips a minor version from {oldest}: run {next} first"))
        } else {
            Ok(())
        }
    }
}

/// Whether the pods get no certificate for etcd.
fn runs_without_etcd(control_plane: &Workload) -> bool {
    !control_plane.spec["template"]["spec"]["volumes"].to_string().contains("apiserver-etcd-client")
}

/// Where the data is. Two Clusters' settings reach the same data only if this is equal.
fn store(settings: &Settings) -> String {
    let file = sqlite_file(settings).map(|file| format!(", file {file}")).unwrap_or_default();
    match &settings.data_volume {
        _ if settings.etcd().is_some() => ETCD.into(),
        _ if !settings.uses_sqlite() => EXTERNAL.into(),
        DataVolume::EmptyDir => EPHEMERAL.into(),
        DataVolume::HostPath(path) => format!("SQLite in hostPath {path}{file}"),
        DataVolume::Claim { name, .. } => format!("SQLite in claim template {name}{file}"),
    }
}

/// The database file that the spec names, unless it is the one that k0s uses anyway.
fn sqlite_file(settings: &Settings) -> Option<&str> {
    let Storage::Kine(Kine::Url(url)) = &settings.storage else { return None };
    url.strip_prefix("sqlite://")?.split('?').next().filter(|file| *file != DEFAULT_SQLITE_FILE)
}

//! What a store holds for one Cluster's name, which backup is the latest, and which may be pruned.
//!
//! An archive lies at `<cluster>/<namespace>/<time>-<incarnation>.tar[.age]`. Empty objects in
//! `<cluster>/<namespace>.marks/` say in which order the archives were begun and which were verified, so that neither
//! a wrong clock nor a killed Job decides what is the latest. An archive without marks is of an earlier release, or
//! was put there by a person, and counts as verified. Other marks name the keys that rotations have dropped.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Reason};

pub const LATEST: &str = "latest";
/// Ends the name of a backup of what a restore replaced. It is never the latest, and never pruned.
pub const UNDO: &str = "-undo";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const DROPPED: &str = ".dropped";
const PLAIN: &str = ".tar";
const ENCRYPTED: &str = ".tar.age";
/// A listing must fit in a termination message, which holds 4 KiB.
const LISTED: usize = 60;
const LISTED_SPECIALLY: usize = 10;

/// The start of the Cluster's UID tells it from an earlier one of the same name.
pub fn name(time: Timestamp, cluster_uid: &str) -> String {
    format!("{}-{cluster_uid:.8}", time.strftime(TIME_FORMAT))
}

/// When the backup of this name was begun, by the operator's clock.
pub fn time_of(name: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(TIME_FORMAT, name.split_once('-')?.0).ok()?;
    format!("{time}Z").parse().ok()
}

/// The part of a name that stands for one Cluster object.
pub fn incarnation(name: &str) -> &str {
    name.split_once('-').map_or("", |(_, rest)| rest.trim_end_matches(UNDO))
}

pub fn is_by(name: &str, cluster_uid: &str) -> bool {
    incarnation(name) == format!("{cluster_uid:.8}")
}

fn is_name(text: &str) -> bool {
    let incarnation = incarnation(text);
    time_of(text).is_some()
        && incarnation.len() == 8
        && incarnation.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn without_extension(file: &str) -> Option<&str> {
    file.strip_suffix(ENCRYPTED).or_else(|| file.strip_suffix(PLAIN))
}

/// The Cluster after which a folder of the store is named.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub cluster: String,
    pub namespace: String,
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.cluster)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Rises with each backup in the folder. 0 for an archive without marks.
    pub sequence: u64,
    pub name: String,
    pub is_encrypted: bool,
    pub is_verified: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// Written before the archive, which does not count until it is `Verified` too.
    Begun,
    Verified,
    /// On the newest backup of an incarnation whose data a later one continues, or which a person left behind.
    Superseded,
}

impl Mark {
    const ALL: [Self; 3] = [Self::Begun, Self::Verified, Self::Superseded];

    fn word(self) -> &'static str {
        match self {
            Self::Begun => "begun",
            Self::Verified => "verified",
            Self::Superseded => "superseded",
        }
    }
}

#[derive(Debug)]
pub struct Catalogue {
    source: Source,
    /// Newest first.
    entries: Vec<Entry>,
    /// By the backup's name, each with its sequence number.
    marks: BTreeMap<String, Vec<(u64, Mark)>>,
    /// The other namespaces that have backups of a Cluster of this name.
    neighbours: BTreeSet<String>,
    /// The IDs of the keys that no restore may bring back. Unlike a manifest, they can be read without an identity.
    pub dropped_keys: Vec<String>,
}

impl Catalogue {
    /// `keys` are all those below the Cluster's name. Whatever Trefoil did not write is left out.
    pub fn new(source: &Source, keys: &[String]) -> Self {
        let (mut archives, mut neighbours, mut dropped_keys) = (Vec::new(), BTreeSet::new(), Vec::new());
        let mut marks = BTreeMap::<_, Vec<_>>::new();
        for key in keys {
            let [cluster, folder, file] = key.split('/').collect::<Vec<_>>()[..] else { continue };
            if cluster != source.cluster {
                continue;
            }
            if let Some(name) = without_extension(file).filter(|name| is_name(name)) {
                if folder == source.namespace {
                    archives.push((name, file.ends_with(ENCRYPTED)));
                } else {
                    neighbours.insert(folder.to_owned());
                }
            } else if folder.strip_suffix(".marks") == Some(&source.namespace) {
                dropped_keys.extend(file.strip_suffix(DROPPED).map(str::to_owned));
                if let Some((name, sequence, mark)) = parse_mark(file) {
                    marks.entry(name.to_owned()).or_default().push((sequence, mark));
                }
            }
        }
        let entry = |(name, is_encrypted): (&str, bool)| {
            let marks = marks.get(name).map(Vec::as_slice).unwrap_or_default();
            let sequence = marks.iter().map(|(sequence, _)| *sequence).max().unwrap_or(0);
            let is_verified = sequence == 0 || marks.contains(&(sequence, Mark::Verified));
            Entry { sequence, name: name.to_owned(), is_encrypted, is_verified }
        };
        let mut entries: Vec<_> = archives.into_iter().map(entry).collect();
        entries.sort_by(|one, other| other.cmp(one));
        Self { source: source.clone(), entries, marks, neighbours, dropped_keys }
    }

    pub fn key(&self, entry: &Entry) -> String {
        let extension = if entry.is_encrypted { ENCRYPTED } else { PLAIN };
        format!("{}/{}/{}{extension}", self.source.cluster, self.source.namespace, entry.name)
    }

    pub fn mark_key(&self, name: &str, sequence: u64, mark: Mark) -> String {
        format!("{}/{}.marks/{name}.{sequence}.{}", self.source.cluster, self.source.namespace, mark.word())
    }

    pub fn dropped_mark(&self, id: &str) -> String {
        format!("{}/{}.marks/{id}{DROPPED}", self.source.cluster, self.source.namespace)
    }

    /// The entry that a backup which is begun now will have.
    pub fn next(&self, name: &str, is_encrypted: bool) -> Entry {
        let highest = self.marks.values().flatten().map(|(sequence, _)| *sequence).max().unwrap_or(0);
        Entry { sequence: highest.saturating_add(1), name: name.to_owned(), is_encrypted, is_verified: false }
    }

    /// The newest verified backup of each incarnation, newest first.
    fn heads(&self) -> Vec<&Entry> {
        let mut seen = BTreeSet::new();
        let regular = self.entries.iter().filter(|entry| entry.is_verified && !entry.name.ends_with(UNDO));
        regular.filter(|entry| seen.insert(incarnation(&entry.name))).collect()
    }

    /// The newest verified backup of the incarnation that took `name`.
    pub fn head_of(&self, name: &str) -> Option<&Entry> {
        self.heads().into_iter().find(|head| incarnation(&head.name) == incarnation(name))
    }

    /// The verified backups that were taken after `entry`, oldest first.
    pub fn after<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().rev().filter(move |later| later.is_verified && *later > entry)
    }

    fn is_superseded(&self, entry: &Entry) -> bool {
        self.marks.get(&entry.name).into_iter().flatten().any(|(_, mark)| *mark == Mark::Superseded)
    }

    /// The marks that are missing for the store to know what the Cluster knows.
    pub fn missing_marks(&self, superseded: &[String]) -> Vec<String> {
        let heads = self.heads().into_iter();
        let unmarked = heads.filter(|head| superseded.contains(&head.name) && !self.is_superseded(head));
        unmarked.map(|head| self.mark_key(&head.name, head.sequence, Mark::Superseded)).collect()
    }

    /// `backup` is a name or `latest`. `superseded` is what the asking Cluster knows beyond the marks.
    pub fn find(&self, backup: &str, superseded: &[String]) -> Result<&Entry, Failure> {
        if backup != LATEST {
            let name = without_extension(backup).unwrap_or(backup);
            let named = self.entries.iter().find(|entry| entry.name == name);
            return named.ok_or_else(|| self.not_found(backup));
        }
        let mut candidates = self.heads();
        narrow(&mut candidates, |head| !self.is_superseded(head));
        narrow(&mut candidates, |head| !superseded.contains(&head.name));
        match candidates[..] {
            [] => Err(self.not_found(backup)),
            [only] => Ok(only),
            _ => Err(Failure::new(
                Reason::AmbiguousBackup,
                format!(
                    "several Clusters called {} have backups in the store, and a newer one may have started empty. \
                     Name a backup in place of latest. The last of each, newest first: {}",
                    self.source,
                    first_names(candidates)
                ),
            )),
        }
    }

    fn not_found(&self, backup: &str) -> Failure {
        let source = &self.source;
        let message = if !self.entries.is_empty() {
            let which = if backup == LATEST { "verified backup".into() } else { format!("backup {backup}") };
            format!(
                "the store has no {which} of Cluster {source}; the newest are {}",
                first_names(&self.entries)
            )
        } else if self.neighbours.is_empty() {
            format!("the store has no backup of Cluster {source}")
        } else {
            let namespaces: Vec<_> = self.neighbours.iter().take(5).map(String::as_str).collect();
            format!(
                "the store has no backup of Cluster {source}, but has backups of a Cluster of that name \
                 from namespace {}; to clone one of those, set spec.restoreFrom.namespace",
                namespaces.join(", ")
            )
        };
        Failure::new(Reason::BackupNotFound, message)
    }

    /// The backups of its own incarnation that `newest` makes prunable: for each, the keys of its archive and its marks.
    pub fn outdated(&self, newest: &Entry, keep: usize) -> Vec<Vec<String>> {
        let is_own = |name: &str| incarnation(name) == incarnation(&newest.name) && !name.ends_with(UNDO);
        if !is_own(&newest.name) {
            return Vec::new();
        }
        let own = self.entries.iter().filter(|entry| is_own(&entry.name) && entry.name != newest.name);
        let (verified, unverified): (Vec<_>, Vec<_>) = own.partition(|entry| entry.is_verified);
        let older = keep.saturating_sub(1);
        // Only a verified backup takes the place of a verified one.
        let gone: Vec<_> = if newest.is_verified {
            verified.into_iter().skip(older).chain(unverified).collect()
        } else {
            unverified.into_iter().skip(older).collect()
        };
        let with_marks = |entry: &Entry| [vec![self.key(entry)], self.mark_keys(&entry.name)].concat();
        let has_archive = |name: &str| self.entries.iter().any(|entry| entry.name == name);
        let strays = self.marks.keys().filter(|name| is_own(name) && !has_archive(name));
        gone.into_iter().map(with_marks).chain(strays.map(|name| self.mark_keys(name))).collect()
    }

    /// The archive and marks of the backup `earlier`, if `newest` can stand in for it.
    pub fn replaced(&self, newest: &Entry, earlier: Option<&str>) -> Option<Vec<String>> {
        let earlier = earlier.filter(|name| newest.is_verified && *name != newest.name)?;
        let entry = self.entries.iter().find(|entry| entry.name == earlier)?;
        Some([vec![self.key(entry)], self.mark_keys(earlier)].concat())
    }

    fn mark_keys(&self, name: &str) -> Vec<String> {
        let marks = self.marks.get(name).into_iter().flatten();
        marks.map(|(sequence, mark)| self.mark_key(name, *sequence, *mark)).collect()
    }

    pub fn listing(&self) -> Listing {
        let (closed, mut open): (Vec<_>, Vec<_>) =
            self.heads().into_iter().partition(|head| self.is_superseded(head));
        open.truncate(LISTED_SPECIALLY);
        let mut listing = Listing::default();
        for entry in &self.entries {
            // An incarnation that nobody has continued is listed however many backups are newer.
            if listing.kept.len() >= LISTED && !open.contains(&entry) {
                continue;
            }
            let special = if !entry.is_verified {
                Some(&mut listing.unverified)
            } else if closed.contains(&entry) {
                Some(&mut listing.superseded)
            } else {
                None
            };
            match special {
                Some(names) if names.len() < LISTED_SPECIALLY => names.push(entry.name.clone()),
                Some(_) if entry.is_verified => break,
                Some(_) => continue,
                None => {}
            }
            listing.kept.push(entry.name.clone());
        }
        let unlisted = open.into_iter().filter(|head| !listing.kept.contains(&head.name));
        listing.kept.extend(unlisted.map(|head| head.name.clone()).collect::<Vec<_>>());
        listing.omitted = self.entries.len() - listing.kept.len();
        listing
    }
}

fn parse_mark(file: &str) -> Option<(&str, u64, Mark)> {
    let [name, sequence, word] = file.split('.').collect::<Vec<_>>()[..] else { return None };
    Some((name, sequence.parse().ok()?, Mark::ALL.into_iter().find(|mark| mark.word() == word)?))
}

/// Keeps those that pass, unless none does.
fn narrow(candidates: &mut Vec<&Entry>, passes: impl Fn(&Entry) -> bool) {
    if candidates.iter().any(|entry| passes(entry)) {
        candidates.retain(|entry| passes(entry));
    }
}

fn first_names<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    entries.into_iter().take(5).map(|entry| &*entry.name).collect::<Vec<_>>().join(", ")
}

/// As much of a catalogue as a Job can report. Its keys are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    /// The names, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<String>,
    /// How many more the store has.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted: usize,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Listing {
    /// The newest verified backup of each incarnation that no other has superseded, newest first.
    pub fn heads(&self) -> Vec<&String> {
        let mut seen = BTreeSet::new();
        let regular =
            self.kept.iter().filter(|name| !self.unverified.contains(name) && !name.ends_with(UNDO));
        regular.filter(|name| seen.insert(incarnation(name)) && !self.superseded.contains(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn source() -> Source {
        Source { cluster: "demo".into(), namespace: "shop".into() }
    }

    fn named(day: i64, uid: &str) -> String {
        name(Timestamp::from_second(day * 86_400).unwrap(), &uid.repeat(8))
    }

    /// Each backup is its day, its incarnation, and its marks.
    fn catalogue(backups: &[(i64, &str, &[&str])]) -> Catalogue {
        let mut keys = Vec::new();
        for (day, uid, marks) in backups {
            let name = named(*day, uid);
            keys.push(format!("demo/shop/{name}.tar.age"));
            keys.extend(marks.iter().map(|mark| format!("demo/shop.marks/{name}.{mark}")));
        }
        Catalogue::new(&source(), &keys)
    }

    fn latest(catalogue: &Catalogue, superseded: &[String]) -> Result<String, Reason> {
        catalogue.find(LATEST, superseded).map(|entry| entry.name.clone()).map_err(|failure| failure.reason)
    }

    #[test]
    fn the_keys_are_a_stored_format_and_a_strangers_are_left_out() {
        let keys = [
            "demo/shop/19700103T000000Z-01234567.tar.age",
            "demo/shop/notes-01234567.tar",
            "demo/19700103T000000Z-01234567.tar",
            "demo/shop/19700103T000000Z-01234567-copy.tar",
            "demo-2/shop/19700103T000000Z-01234567.tar",
        ];
        let catalogue = Catalogue::new(&source(), &keys.map(str::to_owned));
        let [entry] = &catalogue.entries[..] else { panic!("{:?}", catalogue.entries) };
        assert_eq!(catalogue.key(entry), keys[0]);
        assert_eq!(
            Mark::ALL.map(|mark| catalogue.mark_key(&entry.name, 7, mark)),
            ["begun", "verified", "superseded"]
                .map(|word| format!("demo/shop.marks/19700103T000000Z-01234567.7.{word}"))
        );
    }

    #[test]
    fn another_namespace_is_named_and_never_taken() {
        let catalogue = Catalogue::new(&source(), &[format!("demo/prod/{}.tar", named(1, "a"))]);
        for backup in [LATEST, &named(1, "a")] {
            let failure = catalogue.find(backup, &[]).unwrap_err();
            assert!(
                failure.reason == Reason::BackupNotFound && failure.message.contains("namespace prod"),
                "{failure}"
            );
        }
    }

    #[test]
    fn the_latest_is_the_last_that_was_verified_whatever_the_clock_said() {
        let (first, second) = (&["1.begun", "1.verified"][..], &["2.begun", "2.verified"][..]);
        for (backups, expected) in [
            (vec![(1, "a", &[][..]), (2, "a", &[])], Ok(named(2, "a"))),
            (vec![(1, "a", first), (2, "a", &["2.begun"])], Ok(named(1, "a"))),
            (vec![(31, "a", first), (2, "a", second)], Ok(named(2, "a"))),
            (vec![(31, "a", &[]), (2, "a", first)], Ok(named(2, "a"))),
            (vec![(1, "a", &["1.begun", "1.verified", "2.begun"])], Err(Reason::BackupNotFound)),
        ] {
            assert_eq!(latest(&catalogue(&backups), &[]), expected, "{backups:?}");
        }
    }

    #[test]
    fn the_latest_of_several_incarnations_is_refused_unless_one_continues_the_others() {
        let apart = catalogue(&[(1, "a", &[]), (2, "b", &[])]);
        let refusal = apart.find(LATEST, &[]).unwrap_err();
        assert_eq!(refusal.reason, Reason::AmbiguousBackup);
        assert!(refusal.message.ends_with(&format!("{}, {}", named(2, "b"), named(1, "a"))), "{refusal}");
        assert_eq!(apart.find(&format!("{}.tar.age", named(1, "a")), &[]).unwrap().name, named(1, "a"));
        assert_eq!(latest(&apart, &[named(1, "a")]), Ok(named(2, "b")));

        let continued = [(1, "a", &["0.superseded"][..]), (2, "b", &[])];
        assert_eq!(latest(&catalogue(&continued), &[]), Ok(named(2, "b")));
        assert_eq!(latest(&catalogue(&continued), &[named(2, "b")]), Ok(named(2, "b")));
        // The earlier one turns out to be alive.
        let revived = catalogue(&[&continued[..], &[(3, "a", &[])]].concat());
        assert_eq!(latest(&revived, &[named(1, "a")]), Err(Reason::AmbiguousBackup));
    }

    fn drawn_catalogue(most: usize) -> impl Strategy<Value = Catalogue> {
        prop::collection::btree_map((0..200_i64, 0..14_u32), 0..4_usize, 1..most).prop_map(|drawn| {
            let mut keys = Vec::new();
            for (position, ((day, uid), marks)) in drawn.into_iter().enumerate() {
                let (name, sequence) = (named(day, &format!("{uid:x}")), position * 7919 % 1000 + 1);
                keys.push(format!("demo/shop/{name}.tar"));
                let words = Mark::ALL.into_iter().take(marks).map(Mark::word);
                keys.extend(words.map(|word| format!("demo/shop.marks/{name}.{sequence}.{word}")));
            }
            Catalogue::new(&source(), &keys)
        })
    }

    proptest! {
        #![proptest_config(crate::k8s::fixtures::seeded(200))]

        #[test]
        fn pruning_keeps_the_newest_verified_of_its_own_and_all_of_everyone_else(
            catalogue in drawn_catalogue(120),
            pick: prop::sample::Index,
            keep in 1..5_usize,
        ) {
            let newest = pick.get(&catalogue.entries);
            let keys = catalogue.outdated(newest, keep).concat();
            let (gone, kept): (Vec<_>, Vec<_>) = catalogue.entries.iter().partition(|entry| keys.contains(&catalogue.key(entry)));
            let is_own = |entry: &&Entry| incarnation(&entry.name) == incarnation(&newest.name);
            prop_assert!(gone.iter().all(|entry| is_own(entry) && *entry != newest));
            prop_assert!(keys.iter().all(|key| gone.iter().any(|entry| key.contains(&entry.name))));
            let good = |entries: &[&Entry]| entries.iter().filter(|entry| is_own(entry) && entry.is_verified).count();
            let before = good(&gone) + good(&kept);
            prop_assert_eq!(good(&kept), if newest.is_verified { keep.min(before) } else { before });
            let others = || kept.iter().filter(|entry| is_own(entry) && entry.is_verified && **entry != newest);
            prop_assert!(gone.iter().all(|old| !old.is_verified || others().all(|other| old < other)));
        }

        #[test]
        fn a_listing_fits_a_termination_message_and_has_the_incarnations_that_nobody_continues(
            catalogue in drawn_catalogue(300),
        ) {
            let listing = catalogue.listing();
            prop_assert!(serde_json::to_string(&listing).unwrap().len() < 2600);
            prop_assert_eq!(listing.kept.len() + listing.omitted, catalogue.entries.len());
            let open: Vec<_> = catalogue.heads().into_iter().filter(|head| !catalogue.is_superseded(head)).map(|head| &head.name).collect();
            prop_assert!(listing.heads().iter().all(|name| open.contains(name)));
            prop_assert!(open.iter().take(LISTED_SPECIALLY).all(|name| listing.heads().contains(name)));
        }
    }
}

//! Where backups lie in a store: `<cluster>/<namespace>/<time>-<incarnation>.tar[.age]`.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::DateTime;

use super::failure::{BACKUP_NOT_FOUND, Failure};
use super::task::Wanted;

pub const LATEST: &str = "latest";
/// Ends the name of a backup of what a restore replaced. It is never the latest, and never pruned.
pub const UNDO: &str = "-undo";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const PLAIN: &str = ".tar";
const ENCRYPTED: &str = ".tar.age";

/// Entries of one Cluster sort by namespace, and then by time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub cluster: String,
    pub namespace: String,
    pub name: String,
    pub is_encrypted: bool,
}

/// The start of the Cluster's UID tells it from an earlier one of the same name.
pub fn name(time: Timestamp, cluster_uid: &str) -> String {
    format!("{}-{cluster_uid:.8}", time.strftime(TIME_FORMAT))
}

/// When the backup of this name was begun.
pub fn time_of(name: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(TIME_FORMAT, name.split_once('-')?.0).ok()?;
    format!("{time}Z").parse().ok()
}

impl Entry {
    pub fn key(&self) -> String {
        let extension = if self.is_encrypted { ENCRYPTED } else { PLAIN };
        format!("{}/{}/{}{extension}", self.cluster, self.namespace, self.name)
    }

    /// `None` for anything that Trefoil did not write.
    pub fn parse(key: &str) -> Option<Self> {
        let [cluster, namespace, file] = key.split('/').collect::<Vec<_>>()[..] else { return None };
        let name = stem(file)?;
        let (time, incarnation) = name.split_once('-')?;
        let is_ours =
            DateTime::strptime(TIME_FORMAT, time).is_ok() && incarnation.trim_end_matches(UNDO).len() == 8;
        is_ours.then(|| Self {
            cluster: cluster.into(),
            namespace: namespace.into(),
            name: name.into(),
            is_encrypted: file.ends_with(ENCRYPTED),
        })
    }

    fn series(&self) -> (&str, &str, Option<&str>) {
        (&self.cluster, &self.namespace, self.name.split_once('-').map(|(_, rest)| rest))
    }
}

fn stem(file: &str) -> Option<&str> {
    file.strip_suffix(ENCRYPTED).or_else(|| file.strip_suffix(PLAIN))
}

/// The backups that `newest` puts beyond the count. It stays itself, even if a clock has gone back.
pub fn outdated<'a>(all: &'a [Entry], newest: &Entry, keep: usize) -> Vec<&'a Entry> {
    let others: BTreeSet<_> =
        all.iter().filter(|it| it.series() == newest.series() && *it != newest).collect();
    others.into_iter().rev().skip(keep.saturating_sub(1)).collect()
}

pub fn find<'a>(all: &'a [Entry], wanted: &Wanted) -> Result<&'a Entry, Failure> {
    let Wanted { cluster, namespace, backup, .. } = wanted;
    let missing = |message: String| Failure::new(BACKUP_NOT_FOUND, message);
    let of_cluster = || all.iter().filter(|it| it.cluster == *cluster);
    let namespaces: Vec<_> =
        of_cluster().map(|it| &*it.namespace).collect::<BTreeSet<_>>().into_iter().collect();
    let namespace = match namespaces[..] {
        [] => return Err(missing(format!("the store has no backup of Cluster {cluster}"))),
        _ if namespaces.contains(&&**namespace) => namespace,
        [only] if wanted.allows_any_namespace => only,
        _ => {
            return Err(missing(format!(
                "the store has no backup of Cluster {cluster} from namespace {namespace}, only from {}; \
                 spec.restoreFrom.namespace chooses one",
                namespaces.join(", ")
            )));
        }
    };
    let newest_first: Vec<_> = of_cluster()
        .filter(|it| it.namespace == namespace)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .rev()
        .collect();
    let name = stem(backup).unwrap_or(backup);
    newest_first
        .iter()
        .copied()
        .find(|it| name == LATEST && !it.name.ends_with(UNDO) || it.name == name)
        .ok_or_else(|| {
            let names: Vec<_> = newest_first.iter().take(5).map(|it| &*it.name).collect();
            missing(format!(
                "the store has no backup {backup} of Cluster {cluster}; the newest are {}",
                names.join(", ")
            ))
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn entry(cluster: &str, namespace: &str, uid: &str, day: i64) -> Entry {
        let name = name(Timestamp::from_second(day * 86_400).unwrap(), uid);
        Entry { cluster: cluster.into(), namespace: namespace.into(), name, is_encrypted: day % 2 == 0 }
    }

    #[test]
    fn a_key_is_read_back_and_a_strangers_is_not() {
        let own = entry("demo", "shop", "0123456789", 2);
        assert_eq!(own.key(), "demo/shop/19700103T000000Z-01234567.tar.age");
        assert_eq!(Entry::parse(&own.key()), Some(own));
        for key in [
            "demo/shop/notes-01234567.tar",
            "demo/19700103T000000Z-01234567.tar",
            "a/b/19700103T000000Z-01234567-copy.tar",
        ] {
            assert_eq!(Entry::parse(key), None);
        }
    }

    #[test]
    fn another_namespace_is_taken_only_if_there_is_no_doubt() {
        let all = [
            entry("demo", "a", "11111111", 1),
            entry("demo", "a", "22222222", 2),
            entry("demo", "b", "33333333", 3),
        ];
        let found = |all: &[Entry], namespace: &str, allows_any_namespace, backup: &str| {
            let wanted = Wanted {
                cluster: "demo".into(),
                namespace: namespace.into(),
                allows_any_namespace,
                backup: backup.into(),
            };
            find(all, &wanted).cloned().map_err(|failure| failure.message)
        };
        assert_eq!(found(&all, "a", true, LATEST).unwrap(), all[1]);
        assert_eq!(found(&all, "a", true, "19700102T000000Z-11111111.tar").unwrap(), all[0]);
        assert_eq!(found(&all[..2], "c", true, LATEST).unwrap(), all[1]);
        assert!(found(&all[..2], "c", false, LATEST).is_err());
        assert!(found(&all, "c", true, LATEST).unwrap_err().contains("only from a, b"));
        assert!(found(&all, "a", true, "yesterday").unwrap_err().contains(&all[1].name));
    }

    proptest! {
        #![proptest_config(crate::k8s::fixtures::seeded(200))]

        #[test]
        fn pruning_keeps_the_newest_of_its_own_and_all_of_everyone_else(
            drawn in prop::collection::btree_set((0..2_usize, 0..2_usize, 0..2_usize, 0..9_i64), 1..40),
            pick: prop::sample::Index,
            keep in 1..5_usize,
        ) {
            let all: Vec<_> = drawn.iter().map(|(c, n, u, day)| entry(["a", "a-b"][*c], ["x", "y"][*n], ["11111111", "22222222"][*u], *day)).collect();
            let newest = pick.get(&all);
            let gone = outdated(&all, newest, keep);
            let own: Vec<_> = all.iter().filter(|it| it.series() == newest.series()).collect();
            prop_assert!(gone.iter().all(|it| own.contains(it) && *it != newest));
            prop_assert_eq!(own.len() - gone.len(), keep.min(own.len()));
            prop_assert!(own.iter().all(|it| *it == newest || gone.contains(it) || gone.iter().all(|old| old < it)));
        }
    }
}

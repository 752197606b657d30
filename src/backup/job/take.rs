//! Takes a backup, finds and opens it as a restore would, and only then marks it as verified and prunes.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use age::Identity;
use age::secrecy::ExposeSecret;

use super::open::{open, present_encryption_config, snapshot_path};
use super::{held_keys, stores};
use crate::backup::age_keys;
use crate::backup::archive::{self, Files};
use crate::backup::at_rest::{self, Providers};
use crate::backup::catalogue::{Entry, Mark, UNDO};
use crate::backup::encryption::encrypt;
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::{self, ENCRYPTION_CONFIG, Keys, paths_of};
use crate::backup::snapshot::Snapshot;
use crate::backup::store::Store;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, Encryption, Readability, Report, Stored};
use crate::crd::cluster::CertificateType;
use crate::k8s::names::is_dns_label;

pub fn run(task: &Backup) -> Report<Stored> {
    let (store, source) = (stores::open(&task.store)?, task.manifest.source());
    let store = &*store;
    let catalogue = stores::catalogue(store, &source)?;
    held_keys::check(task.unaccepted.as_ref(), &catalogue.dropped_keys)?;
    let pairs = read_pairs().map_err(snapshot_failure)?;
    held_keys::check_mounted(task, &Keys::from(pairs.clone()))?;
    let mut entry = catalogue.next(&task.name, !task.recipients.is_empty());
    let begun = catalogue.mark_key(&entry.name, entry.sequence, Mark::Begun);
    mark(store, &begun)?;
    let unmarked = |id: &&String| !catalogue.dropped_keys.contains(id) && is_dns_label(id);
    task.manifest
        .retired_keys
        .iter()
        .filter(unmarked)
        .try_for_each(|id| mark(store, &catalogue.dropped_mark(id)))?;

    let (identity, own_recipient) = passing_key(&task.recipients);
    let size_bytes = upload(store, &catalogue.key(&entry), task, &pairs, &own_recipient)?;
    let identities = Vec::from_iter(age_keys::identity(&identity));
    let (readability, keys) = verify(store, task, &entry, &identities).inspect_err(|_| {
        // The mark outlasts an archive that cannot be deleted, and keeps it from counting.
        drop(store.delete(&catalogue.key(&entry)).and_then(|()| store.delete(&begun)));
    })?;
    entry.is_verified = !matches!(readability, Readability::Unreadable(_));
    if entry.is_verified {
        mark(store, &catalogue.mark_key(&entry.name, entry.sequence, Mark::Verified))?;
        if !entry.name.ends_with(UNDO) {
            catalogue.missing_marks(&task.superseded).iter().try_for_each(|key| mark(store, key))?;
        }
    }

    let catalogue = stores::catalogue(store, &source)?;
    let replaced = catalogue.replaced(&entry, task.replaces.as_deref());
    // A person has taken these keys back into use, so this very backup has them.
    let revived = keys
        .trusted_among(&catalogue.dropped_keys)
        .filter(|_| task.unaccepted.is_none())
        .map(|id| vec![catalogue.dropped_mark(&id)]);
    let prune_failure =
        prune(store, catalogue.outdated(&entry, task.keep).into_iter().chain(replaced).chain(revived));
    let listing = stores::catalogue(store, &source)?.listing();
    Ok(Stored {
        name: entry.name,
        time: task.manifest.taken_at,
        size_bytes,
        prune_failure,
        readability,
        listing,
    })
}

fn mark(store: &dyn Store, key: &str) -> Result<(), Failure> {
    store.put(key, &mut |_| Ok(())).map_err(stores::failure)
}

/// An identity that ends with the Job, and its recipient. The Job has none of the user's, and must open the archive.
fn passing_key(recipients: &[String]) -> (String, String) {
    // age does not mix the two kinds.
    if recipients.iter().any(|recipient| age_keys::is_post_quantum(recipient)) {
        let identity = handover::new_identity();
        let recipient = handover::recipient_of(&identity).unwrap_or_default();
        return (identity, recipient);
    }
    #[expect(deprecated, reason = "the user's recipients are of this kind")]
    let identity = age::x25519::Identity::generate();
    (identity.to_string().expose_secret().to_owned(), identity.to_public().to_string())
}

/// Returns the archive's size.
fn upload(
    store: &dyn Store,
    key: &str,
    task: &Backup,
    pairs: &Files,
    own_recipient: &str,
) -> Result<u64, Failure> {
    let (mut bytes, mut refusal) = (0, None);
    let stored = store.put(key, &mut |store| {
        pack(task, pairs.clone(), own_recipient, Output { store, bytes: &mut bytes, refusal: &mut refusal })
    });
    match stored {
        Ok(()) => Ok(bytes),
        Err(error) => Err(refusal.unwrap_or_else(|| snapshot_failure(error))),
    }
}

fn snapshot_failure(error: io::Error) -> Failure {
    Failure::behind(error, Reason::SnapshotFailed, "cannot take a snapshot of etcd")
}

fn read_pairs() -> io::Result<Files> {
    let admin = paths_of(CertificateType::Admin).into_iter().filter(|path| Path::new(path).exists());
    let paths = ARCHIVED_PAIRS.into_iter().flat_map(paths_of).chain(admin);
    paths.map(|path| fs::read(&path).map(|content| (path, content))).collect()
}

fn pack(task: &Backup, mut files: Files, own_recipient: &str, output: impl Write) -> io::Result<()> {
    let snapshot = Snapshot::open(&task.etcd_url, task.name.ends_with(UNDO))?;
    let size = snapshot.size;
    // Beside the data in a plain archive, the keys would undo the encryption at rest.
    if task.recipients.is_empty() {
        return archive::write(output, &task.manifest, files, snapshot, size);
    }
    files.extend(present_encryption_config().map(|config| (ENCRYPTION_CONFIG.into(), config.into_bytes())));
    let mut output = encrypt(output, &[&task.recipients[..], &[own_recipient.to_owned()]].concat())?;
    archive::write(&mut output, &task.manifest, files, snapshot, size)?;
    output.finish().map(drop)
}

fn verify(
    store: &dyn Store,
    task: &Backup,
    entry: &Entry,
    identities: &[Box<dyn Identity>],
) -> Result<(Readability, Keys), Failure> {
    let unlike =
        |how: &str| Failure::new(Reason::StoreFailed, format!("the store took the archive, but {how}"));
    let catalogue = stores::catalogue(store, &task.manifest.source())?;
    if catalogue.find(&entry.name, &[]).ok() != Some(entry) {
        return Err(unlike("does not list it, so no restore would find it"));
    }
    let (manifest, keys) = open(store, &catalogue, entry, identities).map_err(|failure| {
        if failure.is_archive_fault() {
            unlike(&format!("gave back other bytes: {failure}"))
        } else {
            failure
        }
    })?;
    if manifest != task.manifest {
        return Err(unlike("gave back another archive"));
    }
    // Also without encryption, since a restore reads every object in this way.
    let providers = Providers::read(present_encryption_config().as_deref());
    let readability = at_rest::check(&snapshot_path(), &manifest.etcd_prefix, &providers)?;
    let readability = match task.encryption {
        Encryption::Off | Encryption::Mounted | Encryption::Managed => readability,
        Encryption::Unknown => Readability::Unchecked(
            "a Job cannot mount the API server's EncryptionConfiguration, so the archive lacks it".into(),
        ),
    };
    Ok((readability, keys))
}

/// Goes on past a backup that the store will not let go, as under a lock. Gives the first refusal.
fn prune(store: &dyn Store, backups: impl IntoIterator<Item = Vec<String>>) -> Option<String> {
    let mut refusal = None;
    for keys in backups {
        // An archive that stays keeps its marks.
        if let Err(error) = keys.iter().try_for_each(|key| store.delete(key)) {
            refusal.get_or_insert(stores::failure(error).message);
        }
    }
    refusal
}

struct Output<'a> {
    store: &'a mut dyn Write,
    bytes: &'a mut u64,
    /// Kept here, since age rewords some errors on their way up.
    refusal: &'a mut Option<Failure>,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length =
            self.store.write(bytes).map_err(|error| self.refusal.insert(stores::failure(error)).clone())?;
        *self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.store.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::backup::catalogue::Source;
    use crate::backup::store::Writing;
    use crate::backup::store::folder::Folder;

    /// Refuses to delete whatever has this text in its key.
    struct Locked(Folder, &'static str);

    impl Store for Locked {
        fn put(&self, key: &str, write: Writing) -> io::Result<()> {
            self.0.put(key, write)
        }

        fn get(&self, key: &str) -> io::Result<Box<dyn Read>> {
            self.0.get(key)
        }

        fn list(&self, folder: &str) -> io::Result<Vec<String>> {
            self.0.list(folder)
        }

        fn delete(&self, key: &str) -> io::Result<()> {
            if key.contains(self.1) { Err(io::Error::other("it is locked")) } else { self.0.delete(key) }
        }
    }

    #[test]
    fn pruning_goes_on_past_a_refused_delete_and_that_archive_keeps_its_marks() {
        let folder = tempfile::tempdir().unwrap();
        let store = Locked(Folder(folder.path().into()), "shop/19700103");
        let name = |day| format!("1970010{day}T000000Z-01234567");
        for day in 1..=4 {
            mark(&store, &format!("demo/shop/{}.tar", name(day))).unwrap();
            mark(&store, &format!("demo/shop.marks/{}.{day}.verified", name(day))).unwrap();
        }
        let read = || {
            stores::catalogue(&store, &Source { cluster: "demo".into(), namespace: "shop".into() }).unwrap()
        };
        let refusal = prune(&store, read().outdated(read().find("latest", &[]).unwrap(), 1));
        assert!(refusal.unwrap().contains("it is locked"));
        assert_eq!(read().listing().kept, [name(4), name(3)]);
        assert_eq!(store.list("demo").unwrap().len(), 4);
    }
}

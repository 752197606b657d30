//! Takes a backup, reads it back, and only then prunes.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};

use aws_lc_rs::digest::{Context, SHA256};

use super::stores;
use crate::backup::archive::{self, Files};
use crate::backup::catalogue::{self, Entry};
use crate::backup::encryption::encrypt;
use crate::backup::failure::{Failure, SNAPSHOT_FAILED, STORE_FAILED};
use crate::backup::handover::paths_of;
use crate::backup::snapshot::Snapshot;
use crate::backup::store::Store;
use crate::backup::task::{ARCHIVED_PAIRS, Backup, Report, Stored};

/// The report must fit in a termination message, which holds 4 KiB.
const LISTED: usize = 60;

pub fn run(task: &Backup) -> Report<Stored> {
    let (store, manifest) = (stores::open(&task.store)?, &task.manifest);
    let entry = Entry {
        cluster: manifest.cluster.clone(),
        namespace: manifest.namespace.clone(),
        name: task.name.clone(),
        is_encrypted: !task.recipients.is_empty(),
    };
    let (key, mut written) = (entry.key(), Tally::new());
    let mut refusal = None;
    let stored = store
        .put(&key, &mut |store| pack(task, Output { store, written: &mut written, refusal: &mut refusal }));
    stored.map_err(|error| {
        refusal.unwrap_or_else(|| Failure::behind(error, SNAPSHOT_FAILED, "cannot take a snapshot of etcd"))
    })?;
    // One that is not known to be whole must not become the latest.
    read_back(&*store, &key, &written).inspect_err(|_| drop(store.delete(&key)))?;
    let prune_failure = prune(&*store, &entry, task.keep).err().map(|failure| failure.message);
    let all = stores::entries(&*store, &entry.cluster).unwrap_or_default();
    let names: BTreeSet<_> =
        all.into_iter().filter(|it| it.namespace == entry.namespace).map(|it| it.name).collect();
    let kept = names.into_iter().rev().take(LISTED).collect();
    Ok(Stored { name: entry.name, time: manifest.taken_at, size_bytes: written.bytes, prune_failure, kept })
}

fn pack(task: &Backup, output: impl Write) -> io::Result<()> {
    let paths = ARCHIVED_PAIRS.into_iter().flat_map(paths_of);
    let files: Files =
        paths.map(|path| fs::read(&path).map(|content| (path, content))).collect::<io::Result<_>>()?;
    let snapshot = Snapshot::open(&task.etcd_url)?;
    let size = snapshot.size;
    if task.recipients.is_empty() {
        return archive::write(output, &task.manifest, files, snapshot, size);
    }
    let mut output = encrypt(output, &task.recipients)?;
    archive::write(&mut output, &task.manifest, files, snapshot, size)?;
    output.finish().map(drop)
}

fn read_back(store: &dyn Store, key: &str, written: &Tally) -> Result<(), Failure> {
    let mut read = Tally::new();
    store.get(key).and_then(|mut stored| io::copy(&mut stored, &mut read)).map_err(stores::failure)?;
    let is_same = read.hash.finish().as_ref() == written.hash.clone().finish().as_ref();
    is_same
        .then_some(())
        .ok_or_else(|| Failure::new(STORE_FAILED, "the store gave back other bytes than were written"))
}

fn prune(store: &dyn Store, newest: &Entry, keep: usize) -> Result<(), Failure> {
    let all = stores::entries(store, &newest.cluster)?;
    catalogue::outdated(&all, newest, keep)
        .iter()
        .try_for_each(|it| store.delete(&it.key()).map_err(stores::failure))
}

struct Tally {
    hash: Context,
    bytes: u64,
}

impl Tally {
    fn new() -> Self {
        Self { hash: Context::new(&SHA256), bytes: 0 }
    }
}

impl Write for Tally {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Output<'a> {
    store: &'a mut dyn Write,
    written: &'a mut Tally,
    /// Kept here, since age rewords some errors on their way up.
    refusal: &'a mut Option<Failure>,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length =
            self.store.write(bytes).map_err(|error| self.refusal.insert(stores::failure(error)).clone())?;
        self.written.write(&bytes[..length])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.store.flush()
    }
}

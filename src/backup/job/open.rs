//! Opens an archive. A restore does it, and so does each backup before it counts.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use age::Identity;

use super::stores;
use crate::backup::archive;
use crate::backup::catalogue::{Catalogue, Entry};
use crate::backup::encryption::decrypt;
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::Keys;
use crate::backup::store::{MapErr, Store};
use crate::backup::task::{ARCHIVED_PAIRS, Manifest, paths};
use crate::backup::transport::read_text;
use crate::k8s::names::is_dns_label;

/// Checks every byte, and leaves the snapshot at [`snapshot_path`].
pub fn open(
    store: &dyn Store,
    catalogue: &Catalogue,
    entry: &Entry,
    identities: &[Box<dyn Identity>],
) -> Result<(Manifest, Keys), Failure> {
    let input = begin(store, catalogue, entry, identities)?;
    let file = File::create(snapshot_path()).map_err(scratch_failure)?;
    let mut snapshot = MapErr(BufWriter::new(file), |error| scratch_failure(error).into());
    let (manifest, files) = archive::read(input, &mut snapshot)?;
    snapshot.flush().map_err(scratch_failure)?;
    let keys = Keys::from(files);
    if ARCHIVED_PAIRS.iter().any(|pair| keys.pair(*pair).is_none()) || !is_dns_label(&manifest.etcd_prefix) {
        return Err(Failure::new(
            Reason::ArchiveCorrupt,
            "the archive lacks one of the Cluster's key pairs, or a valid etcd prefix",
        ));
    }
    Ok((manifest, keys))
}

/// The manifest and the keys alone.
pub fn open_front(
    store: &dyn Store,
    catalogue: &Catalogue,
    entry: &Entry,
    identities: &[Box<dyn Identity>],
) -> Result<(Manifest, Keys), Failure> {
    let (manifest, files) = archive::read_front(begin(store, catalogue, entry, identities)?)?;
    Ok((manifest, files.into()))
}

fn begin(
    store: &dyn Store,
    catalogue: &Catalogue,
    entry: &Entry,
    identities: &[Box<dyn Identity>],
) -> Result<Box<dyn Read>, Failure> {
    let input = store.get(&catalogue.key(entry)).map_err(stores::failure)?;
    if entry.is_encrypted { decrypt(input, identities) } else { Ok(input) }
}

pub fn snapshot_path() -> PathBuf {
    Path::new(paths::WORK).join(archive::SNAPSHOT)
}

/// The Cluster's EncryptionConfiguration, if the Job has one.
pub fn present_encryption_config() -> Option<String> {
    read_text(&Path::new(paths::ENCRYPTION).join(paths::ENCRYPTION_FILE)).ok()
}

pub fn scratch_failure(error: io::Error) -> Failure {
    Failure::behind(error, Reason::JobFailed, "cannot write the snapshot to the node's disk")
}

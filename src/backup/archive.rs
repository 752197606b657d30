//! The archive: a tar file, which age may encrypt. `docs/reference/backups.md` describes the format.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN, digest};
use serde::Deserialize;

use super::failure::{Failure, Reason};
use super::task::{FORMAT, Manifest};

const MANIFEST: &str = "manifest.json";
const CHECKSUMS: &str = "SHA256SUMS";
pub const SNAPSHOT: &str = "snapshot.db";
/// For all that comes before the snapshot's bytes, tar's headers included, since it is held in memory.
const FRONT_LIMIT: u64 = 2 << 20;
/// More than tar adds to a file with a short path: a header, padding, and an entry for a long name.
const FILE_OVERHEAD: usize = 2048;

/// The small files, by path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// `size` is that of the snapshot, whose last bytes are etcd's hash of the rest.
pub fn write(
    output: impl Write,
    manifest: &Manifest,
    mut files: Files,
    snapshot: impl Read,
    size: u64,
) -> io::Result<()> {
    files.insert(MANIFEST.into(), serde_json::to_vec_pretty(manifest)?);
    let sums = checksums(&files).into_bytes();
    let front: usize = files.iter().map(|(path, content)| path.len() + content.len() + FILE_OVERHEAD).sum();
    if (front + sums.len() + 2 * FILE_OVERHEAD) as u64 > FRONT_LIMIT {
        return Err(io::Error::other("the keys take more than the 2 MiB that a restore reads"));
    }
    let mut archive = tar::Builder::new(output);
    let mut add = |path: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(manifest.taken_at.as_second().unsigned_abs());
        archive.append_data(&mut header, path, content)
    };
    for (path, content) in files.into_iter().chain([(CHECKSUMS.to_owned(), sums)]) {
        add(&path, content.len() as u64, &mut content.as_slice())?;
    }
    add(SNAPSHOT, size, &mut HashChecked::new(snapshot, size))?;
    archive.finish()
}

/// Copies the snapshot to `snapshot`. It succeeds only once every byte of `input` has been checked.
pub fn read(input: impl Read, snapshot: &mut impl Write) -> Result<(Manifest, Files), Failure> {
    read_parts(input, Some(snapshot))
}

/// Stops before the snapshot. What it returns has passed its checksums.
pub fn read_front(input: impl Read) -> Result<(Manifest, Files), Failure> {
    read_parts(input, None)
}

fn read_parts(input: impl Read, snapshot: Option<&mut dyn Write>) -> Result<(Manifest, Files), Failure> {
    let corrupt = |error| Failure::behind(error, Reason::ArchiveCorrupt, "the archive is damaged");
    let allowance = Cell::new(FRONT_LIMIT);
    let mut archive = tar::Archive::new(Rationed { input, allowance: &allowance });
    let (mut files, mut manifest) = (Files::new(), None);
    for entry in archive.entries().map_err(corrupt)? {
        let mut entry = entry.map_err(corrupt)?;
        // Its holes would be read as any number of zeros.
        if entry.header().entry_type().is_gnu_sparse() {
            return Err(damaged("it has a sparse file"));
        }
        let (path, size) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.size());
        if path == SNAPSHOT {
            let checked = checked_manifest(&mut files)?;
            let Some(snapshot) = snapshot else { return Ok((checked, files)) };
            manifest = Some(checked);
            allowance.set(u64::MAX);
            io::copy(&mut HashChecked::new(entry, size), snapshot).map_err(corrupt)?;
            break;
        }
        entry.read_to_end(files.entry(path).or_default()).map_err(corrupt)?;
    }
    // age proves that nothing was cut off only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(corrupt)?;
    Ok((manifest.ok_or_else(|| damaged("it has no snapshot"))?, files))
}

/// Fails once its allowance is spent. tar reads a long name or a pax header whole, whatever size it claims.
struct Rationed<'a, R> {
    input: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let allowance = self.allowance.get();
        if allowance == 0 {
            return Err(io::Error::other("more than 2 MiB come before its snapshot"));
        }
        let length = (&mut self.input).take(allowance).read(buffer)?;
        self.allowance.set(allowance - length as u64);
        Ok(length)
    }
}

/// What the manifest of every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

fn checked_manifest(files: &mut Files) -> Result<Manifest, Failure> {
    if files.remove(CHECKSUMS) != Some(checksums(files).into_bytes()) {
        return Err(damaged("its files do not match their checksums"));
    }
    let manifest = files.remove(MANIFEST).unwrap_or_default();
    if let Ok(Versioned { format }) = serde_json::from_slice(&manifest)
        && format > FORMAT.into()
    {
        let message = format!("the archive has format {format}, which needs a newer Trefoil");
        return Err(Failure::new(Reason::IncompatibleBackup, message));
    }
    serde_json::from_slice(&manifest).map_err(|_| damaged("its manifest cannot be read"))
}

fn damaged(how: &str) -> Failure {
    Failure::new(Reason::ArchiveCorrupt, format!("the archive is damaged: {how}"))
}

/// As `sha256sum` prints them.
fn checksums(files: &Files) -> String {
    files.iter().fold(String::new(), |mut text, (path, content)| {
        let _ = writeln!(text, "{}  {path}", hex::encode(digest(&SHA256, content)));
        text
    })
}

/// Passes a snapshot on, and fails at its end unless it has its size and its hash.
struct HashChecked<R> {
    snapshot: R,
    unhashed: u64,
    hash: Context,
    trailer: Vec<u8>,
}

impl<R> HashChecked<R> {
    fn new(snapshot: R, size: u64) -> Self {
        let unhashed = size.saturating_sub(SHA256_OUTPUT_LEN as u64);
        Self { snapshot, unhashed, hash: Context::new(&SHA256), trailer: Vec::new() }
    }
}

impl<R: Read> Read for HashChecked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.snapshot.read(buffer)?;
        let (data, trailer) =
            buffer[..length].split_at(length.min(self.unhashed.try_into().unwrap_or(length)));
        self.hash.update(data);
        self.unhashed -= data.len() as u64;
        self.trailer.extend(trailer);
        let has_ended = length == 0 && !buffer.is_empty() || self.trailer.len() > SHA256_OUTPUT_LEN;
        if has_ended && self.trailer != self.hash.clone().finish().as_ref() {
            return Err(io::Error::other("the snapshot does not match etcd's hash"));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// These keys are stored in archives.
    fn manifest(format: u32) -> Manifest {
        let stored = json!({
            "format": format, "cluster": "a", "namespace": "n", "takenAt": "2026-01-01T00:00:00Z", "k0sVersion": "v1",
            "etcdImage": "etcd:v3", "etcdPrefix": "a", "serviceCIDR": "10.96.0.0/12", "restores": [],
        });
        serde_json::from_value(stored).unwrap()
    }

    fn files() -> Files {
        [("secrets/ca/tls.key".to_owned(), b"key".to_vec())].into()
    }

    fn snapshot() -> Vec<u8> {
        let data: Vec<_> = (0..=255).cycle().take(2048).collect();
        [&data, digest(&SHA256, &data).as_ref()].concat()
    }

    fn pack(format: u32, snapshot: &[u8]) -> io::Result<Vec<u8>> {
        let mut archive = Vec::new();
        write(&mut archive, &manifest(format), files(), snapshot, 2080).map(|()| archive)
    }

    #[test]
    fn a_snapshot_that_is_short_long_or_altered_is_not_written() {
        let good = snapshot();
        assert!(pack(1, &good).is_ok());
        for bad in [&good[..2048], &good[..100], &[&good[..], &[0]].concat(), &[&[9], &good[1..]].concat()] {
            assert!(pack(1, bad).unwrap_err().to_string().contains("hash"));
        }
    }

    #[test]
    fn a_newer_format_is_named() {
        assert_eq!(
            read(&*pack(2, &snapshot()).unwrap(), &mut io::sink()).unwrap_err().reason,
            Reason::IncompatibleBackup
        );
    }

    #[test]
    fn a_huge_header_or_file_is_refused_before_it_is_read() {
        use tar::EntryType::{GNULongLink, GNULongName, Regular, XGlobalHeader, XHeader};
        const SIZE: u64 = 300 << 20;
        for kind in [GNULongName, GNULongLink, XHeader, XGlobalHeader, Regular] {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(SIZE);
            header.set_cksum();
            let mut filler = io::repeat(b'a').take(SIZE);
            let failure = read(header.as_bytes().chain(&mut filler), &mut io::sink()).unwrap_err();
            assert_eq!(failure.reason, Reason::ArchiveCorrupt);
            assert!(SIZE - filler.limit() <= FRONT_LIMIT, "{kind:?}");
        }
    }

    #[test]
    fn files_are_written_only_if_they_can_be_read_back() {
        let pack = |count: usize, size: usize| {
            let files: Files = (0..count).map(|number| (format!("{number:0>200}"), vec![1; size])).collect();
            let mut archive = Vec::new();
            write(&mut archive, &manifest(1), files.clone(), &*snapshot(), 2080).ok()?;
            assert_eq!(read(&*archive, &mut io::sink()).unwrap().1, files);
            Some(())
        };
        assert!(pack(1, 2_080_000).and(pack(800, 1)).is_some());
        assert!(pack(2, 1 << 20).or(pack(1100, 1)).is_none());
    }

    proptest! {
        #![proptest_config(crate::k8s::fixtures::seeded(500))]

        #[test]
        fn damage_is_either_found_or_harmless(at: prop::sample::Index, bit in 0..8_u8, is_cut: bool) {
            let (mut archive, mut copy) = (pack(1, &snapshot()).unwrap(), Vec::new());
            let at = at.index(archive.len());
            if is_cut { archive.truncate(at) } else { archive[at] ^= 1 << bit }
            match read(&*archive, &mut copy) {
                Ok(found) => prop_assert_eq!((found, copy), ((manifest(1), files()), snapshot())),
                Err(failure) => prop_assert_eq!(failure.reason, Reason::ArchiveCorrupt),
            }
        }
    }
}

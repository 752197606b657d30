//! Leaves the edits that give a backup other keys in the work folder, where the restore's script carries them out.
//!
//! `deletions` has a key to delete on each line. `rewrites-0`, `rewrites-1` and so on are input for `etcdctl txn`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::open::{scratch_failure, snapshot_path};
use crate::backup::at_rest::read_objects;
use crate::backup::at_rest::rekeying::{Edit, Rekeying};
use crate::backup::failure::Failure;
use crate::backup::task::{digest_of_cas, paths};

const DELETIONS: &str = "deletions";
/// Within etcd's limits for one transaction, which are 128 operations and 1.5 MiB.
const MOST_PUTS: usize = 100;
const MOST_BYTES: usize = 1 << 20;

/// It comes after [`write_stale`], which begins the list of deletions.
pub fn write(prefix: &str, rekeying: &Rekeying) -> Result<(), Failure> {
    let work = Path::new(paths::WORK);
    let (mut deletions, mut rewrites, mut result) = (Vec::new(), Rewrites::new(work), Ok(()));
    read_objects(&snapshot_path(), prefix, |path, key, value| {
        if result.is_ok() {
            result = rekeying.edit(path, key, value).and_then(|fate| {
                match fate {
                    Edit::Keep => {}
                    Edit::Delete => deletions.extend([key, b"\n"].concat()),
                    Edit::Replace(value) => rewrites.put(key, &value).map_err(scratch_failure)?,
                }
                Ok(())
            });
        }
    })?;
    result?;
    let list = || fs::File::options().append(true).open(work.join(DELETIONS));
    rewrites.flush().and_then(|()| list()?.write_all(&deletions)).map_err(scratch_failure)
}

/// Most pods read their CA once. Without its ConfigMap, a pod waits until the controller manager has made it again.
pub fn write_stale(prefix: &str, keys: &Rekeying, published_cas: Option<&str>) -> Result<(), Failure> {
    let mut stale = Vec::new();
    read_objects(&snapshot_path(), prefix, |path, key, value| {
        if is_stale(path, || keys.open(path, key, value).ok(), published_cas) {
            stale.extend([key, b"\n"].concat());
        }
    })?;
    fs::write(Path::new(paths::WORK).join(DELETIONS), stale).map_err(scratch_failure)
}

/// One that only a KMS plugin could `open` may have any CA.
fn is_stale(path: &str, open: impl FnOnce() -> Option<Vec<u8>>, published_cas: Option<&str>) -> bool {
    let is_right =
        |object: Vec<u8>| published_cas == Some(&digest_of_cas(&String::from_utf8_lossy(&object), true));
    path.starts_with("configmaps/") && path.ends_with("/kube-root-ca.crt") && !open().is_some_and(is_right)
}

struct Rewrites<'a> {
    folder: &'a Path,
    files: usize,
    puts: Vec<String>,
    bytes: usize,
}

impl<'a> Rewrites<'a> {
    fn new(folder: &'a Path) -> Self {
        Self { folder, files: 0, puts: Vec::new(), bytes: 0 }
    }

    fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let bytes = key.len() + value.len();
        if self.puts.len() == MOST_PUTS || self.bytes + bytes > MOST_BYTES {
            self.flush()?;
        }
        self.bytes += bytes;
        // An Event keeps its lease, and so still expires.
        self.puts.push(format!("put --ignore-lease {} {}\n", quoted(key), quoted(value)));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.puts.is_empty() {
            // An empty line ends each part: the conditions, the writes, and those for the other case.
            let text = format!("\n{}\n\n", self.puts.concat());
            fs::write(self.folder.join(format!("rewrites-{}", self.files)), text)?;
            *self = Self { files: self.files + 1, ..Self::new(self.folder) };
        }
        Ok(())
    }
}

/// As a string of Go's, which has no `\'`.
fn quoted(bytes: &[u8]) -> String {
    let parts: Vec<_> =
        bytes.split(|byte| *byte == b'\'').map(|part| part.escape_ascii().to_string()).collect();
    format!("\"{}\"", parts.join("'"))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;
    use crate::hosted::x509;

    #[test]
    fn no_pod_starts_with_other_cas_than_the_cluster_has() {
        let [old, new] = [(); 2].map(|()| x509::authority("ca", Timestamp::now()).unwrap().certificate);
        let (path, both, present) = (
            "configmaps/n/kube-root-ca.crt",
            new.clone() + &old,
            digest_of_cas(&(new.clone() + &old), false),
        );
        for (path, stored, published, expected) in [
            (path, &*new, Some(&*present), false),
            (path, &old, Some(&present), true),
            (path, &both, Some(&present), true),
            (path, &new, None, true),
            ("configmaps/n/my-kube-root-ca.crt", &old, Some(&present), false),
            ("secrets/n/kube-root-ca.crt", &old, Some(&present), false),
        ] {
            let value = [b"k8s\0\x0a\x06ca.crt\x12\xd3\x08", stored.as_bytes(), b"\x1a\0"].concat();
            assert_eq!(is_stale(path, || Some(value), published), expected, "{path}: {stored}");
        }
        assert!(is_stale(path, || None, Some(&present)));
    }

    #[test]
    fn any_bytes_are_quoted_on_one_line() {
        assert_eq!(quoted(b"a'\\'\"\n\0\xff"), r#""a'\\'\"\n\x00\xff""#);
    }

    #[test]
    fn no_transaction_is_more_than_etcd_takes_and_none_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let mut rewrites = Rewrites::new(folder.path());
        for size in [[1].repeat(MOST_PUTS + 1), vec![MOST_BYTES, MOST_BYTES / 2, 1]].concat() {
            rewrites.put(b"key", &vec![b'a'; size]).unwrap();
        }
        rewrites.flush().unwrap();
        let files =
            (0..).map_while(|file| fs::read_to_string(folder.path().join(format!("rewrites-{file}"))).ok());
        assert_eq!(files.map(|text| text.matches("put ").count()).collect::<Vec<_>>(), [MOST_PUTS, 1, 1, 2]);
    }
}

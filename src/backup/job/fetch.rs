//! Fetches, decrypts and checks a backup.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use age::Identity;

use super::stores;
use crate::backup::failure::{ARCHIVE_CORRUPT, Failure, JOB_FAILED};
use crate::backup::handover::{Keys, fingerprint};
use crate::backup::store::Blamed;
use crate::backup::task::{Fetch, Fetched, Report, paths};
use crate::backup::transport::read_text;
use crate::backup::{age_keys, archive, catalogue, encryption};
use crate::crd::cluster::CertificateType;
use crate::k8s::names::is_dns_label;

pub fn run(task: &Fetch) -> Report<Fetched> {
    let store = stores::open(&task.store)?;
    let all = stores::entries(&*store, &task.wanted.cluster)?;
    let entry = catalogue::find(&all, &task.wanted)?;
    let mut input = store.get(&entry.key()).map_err(stores::failure)?;
    if entry.is_encrypted {
        input = encryption::decrypt(input, &identities())?;
    }
    let work = Path::new(paths::WORK);
    let file = File::create(work.join(archive::SNAPSHOT)).map_err(scratch_failure)?;
    let mut snapshot = Blamed(BufWriter::new(file), |error| scratch_failure(error).into());
    let (manifest, files) = archive::read(input, &mut snapshot)?;
    snapshot
        .flush()
        .and_then(|()| fs::write(work.join("prefix"), &manifest.etcd_prefix))
        .map_err(scratch_failure)?;

    let keys =
        Keys(files.into_iter().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into())).collect());
    let authority = keys.pair(CertificateType::Ca).filter(|_| is_dns_label(&manifest.etcd_prefix));
    let authority =
        authority.ok_or_else(|| Failure::new(ARCHIVE_CORRUPT, "the archive lacks its CA or its prefix"))?;
    if let Some(line) = task.handover.as_deref().and_then(|recipient| keys.seal(recipient)) {
        println!("{line}");
    }
    Ok(Fetched { name: entry.name.clone(), manifest, authority: fingerprint(&authority) })
}

/// Every identity under any key of the Secret, so that one Secret can hold those from before a rotation too.
fn identities() -> Vec<Box<dyn Identity>> {
    let files = fs::read_dir(paths::IDENTITY).into_iter().flatten().flatten();
    let texts: Vec<_> = files.filter_map(|file| read_text(&file.path()).ok()).collect();
    texts.iter().flat_map(|text| text.split_whitespace()).filter_map(age_keys::identity).collect()
}

fn scratch_failure(error: io::Error) -> Failure {
    Failure::behind(error, JOB_FAILED, "cannot write the snapshot to the node's disk")
}

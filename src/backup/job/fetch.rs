//! Fetches and checks a backup, for etcd's programs to restore.

use std::fs;
use std::path::Path;

use age::Identity;

use super::open::{open, open_front, present_encryption_config, scratch_failure, snapshot_path};
use super::{edits, held_keys, stores};
use crate::backup::age_keys;
use crate::backup::at_rest::managed::ManagedKeys;
use crate::backup::at_rest::rekeying::Rekeying;
use crate::backup::at_rest::{self, Providers};
use crate::backup::catalogue::{Catalogue, Entry};
use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::{ENCRYPTION_CONFIG, Keys, fingerprint};
use crate::backup::store::Store;
use crate::backup::task::{Encryption, Fetch, Fetched, Readability, Report, digest_of_cas, paths};
use crate::backup::transport::read_text;
use crate::crd::cluster::CertificateType;
use crate::hosted::x509::{is_one_chain, key_ids};

const NO_CONFIG: &str = "the API server's EncryptionConfiguration is missing";

pub fn run(task: &Fetch) -> Report<Fetched> {
    let store = stores::open(&task.store)?;
    let catalogue = stores::catalogue(&*store, &task.source)?;
    held_keys::check(task.unaccepted.as_ref(), &catalogue.dropped_keys)?;
    let entry = catalogue.find(&task.backup, &task.superseded)?;
    let (mut manifest, mut keys) = open(&*store, &catalogue, entry, &identities())?;
    // The folder decides who gets the keys, so an archive that was copied there must not pass for its own.
    if manifest.source() != task.source {
        let (name, source) = (&entry.name, manifest.source());
        let message = format!(
            "backup {name} lies in the folder of Cluster {}, but is of Cluster {source}: move it back, and name \
             that Cluster in spec.restoreFrom",
            task.source
        );
        return Err(Failure::new(Reason::IncompatibleBackup, message));
    }
    let archived = keys.0.remove(ENCRYPTION_CONFIG);
    let keys_from =
        if task.is_clone { None } else { follow_rotations(&*store, &catalogue, entry, &mut keys)? };
    if let Some(id) = keys.trusted_among(&catalogue.dropped_keys).next().filter(|_| task.hands_over_pairs) {
        let message = format!(
            "backup {} has a key that a rotation has dropped, and no later backup could be opened for its successor. \
             Add the identity of a later backup to the identity's Secret. To let the credentials of that key work again \
             instead, delete {} from the store",
            entry.name,
            catalogue.dropped_mark(&id)
        );
        return Err(Failure::new(Reason::IncompatibleBackup, message));
    }
    let own = keys.pair(CertificateType::Ca);
    let authority = own.as_ref().map(fingerprint).unwrap_or_default();
    let authority_id = own.and_then(|own| key_ids(&own.certificate).into_iter().next()).unwrap_or_default();
    let every_key =
        Rekeying::in_place(&source_configs(archived.clone()), present_encryption_config().as_deref());
    edits::write_stale(&manifest.etcd_prefix, &every_key, published_cas(task, &keys).as_deref())?;
    let (readability, config) = prepare(task, &manifest.etcd_prefix, archived)?;
    fs::write(Path::new(paths::WORK).join("prefix"), &manifest.etcd_prefix).map_err(scratch_failure)?;

    if !task.hands_over_pairs {
        keys.0.clear();
    }
    if let (Readability::NeedsArchivedKeys(_), Some(config)) = (&readability, config) {
        keys.0.insert(ENCRYPTION_CONFIG.into(), config);
    }
    let has_handed_over = !keys.0.is_empty();
    if has_handed_over {
        let line = keys.encrypt(&task.handover);
        let line =
            line.ok_or_else(|| Failure::new(Reason::JobFailed, "the archive's keys cannot be handed over"))?;
        println!("{line}");
    }
    let head = catalogue.head_of(&entry.name).map(|head| head.name.clone());
    // A termination message has little room.
    manifest.retired_keys.clear();
    let name = entry.name.clone();
    Ok(Fetched { name, manifest, authority, authority_id, keys_from, head, readability, has_handed_over })
}

/// Those of the archive, if the Cluster is going to take its `keys`.
fn published_cas(task: &Fetch, keys: &Keys) -> Option<String> {
    let brought = keys.pair(CertificateType::Ca).filter(|_| task.hands_over_pairs);
    let brought = brought.map(|ca| digest_of_cas(&ca.certificate, !is_one_chain(&ca.certificate)));
    brought.or_else(|| task.published_cas.clone())
}

/// Puts the keys of a later backup in the place of those that it names as retired. Returns that backup's name.
///
/// A later backup that is damaged, or is for another identity, is passed over: that may be why this one was chosen.
fn follow_rotations(
    store: &dyn Store,
    catalogue: &Catalogue,
    entry: &Entry,
    keys: &mut Keys,
) -> Result<Option<String>, Failure> {
    let (identities, mut source) = (identities(), None);
    for later in catalogue.after(entry) {
        match open_front(store, catalogue, later, &identities) {
            Ok((manifest, successors)) if keys.trusted_among(&manifest.retired_keys).next().is_some() => {
                (*keys, source) = (successors, Some(later.name.clone()));
                keys.0.remove(ENCRYPTION_CONFIG);
            }
            Err(failure) if failure.may_be_outage() => return Err(failure),
            _ => {}
        }
    }
    Ok(source)
}

/// Makes the snapshot readable for the Cluster, or says what that takes. Gives the configuration that it then needs.
fn prepare(
    task: &Fetch,
    prefix: &str,
    archived: Option<String>,
) -> Result<(Readability, Option<String>), Failure> {
    let was_managed = archived.as_deref().and_then(ManagedKeys::read).is_some();
    let present = present_encryption_config();
    match task.encryption {
        Encryption::Managed if present.is_none() => return Err(Failure::new(Reason::JobFailed, NO_CONFIG)),
        Encryption::Off if was_managed && !task.may_decrypt => {
            let message = "the backup's Secrets are encrypted at rest: set spec.encryption.enabled to true";
            return Err(Failure::new(Reason::EncryptionKeyMissing, message));
        }
        Encryption::Managed => {}
        Encryption::Off if was_managed || task.is_clone && task.may_decrypt => {}
        other if task.is_clone => return prepare_clone(other, prefix, archived),
        other => return choose_config(other, prefix, archived),
    }
    // The archive's key serves only here, so one that has been retired never reaches an API server again.
    let rekeying = if task.is_clone {
        Rekeying::for_clone(&source_configs(archived), present.as_deref())?.decrypting()
    } else {
        Rekeying::in_place(&source_configs(archived), present.as_deref())
    };
    edits::write(prefix, &rekeying).map(|()| (Readability::Proved, None))
}

/// An archive that is not encrypted lacks the source's configuration, and no pod of the Cluster mounts this Secret.
fn source_configs(archived: Option<String>) -> Vec<String> {
    let given = identity_files().into_iter().filter(|text| !Providers::read(Some(text)).is_empty());
    archived.into_iter().chain(given).collect()
}

/// Tries the Cluster's EncryptionConfiguration on the snapshot, and then the archive's. Gives the one that opens it.
fn choose_config(
    encryption: Encryption,
    prefix: &str,
    archived: Option<String>,
) -> Result<(Readability, Option<String>), Failure> {
    let check = |config: Option<&str>| at_rest::check(&snapshot_path(), prefix, &Providers::read(config));
    let present = present_encryption_config();
    let complaint = match check(present.as_deref())? {
        Readability::Unreadable(complaint) if encryption == Encryption::Unknown => {
            return Ok((Readability::Unchecked(complaint), archived));
        }
        // The API server does not start without the file, even if nothing was encrypted yet.
        Readability::Proved
            if encryption == Encryption::Mounted && present.is_none() && archived.is_some() =>
        {
            NO_CONFIG.to_owned()
        }
        Readability::Unreadable(complaint) => complaint,
        readability => return Ok((readability, present)),
    };
    let joined = archived.map(|archived| at_rest::join(present.as_deref(), archived));
    if joined.is_none() || matches!(check(joined.as_deref())?, Readability::Unreadable(_)) {
        return Ok((Readability::Unreadable(complaint), None));
    }
    Ok((Readability::NeedsArchivedKeys(complaint), joined))
}

/// Has every object encrypted with the clone's own keys. Gives a configuration with fresh ones if it has none yet.
fn prepare_clone(
    encryption: Encryption,
    prefix: &str,
    archived: Option<String>,
) -> Result<(Readability, Option<String>), Failure> {
    let sources = source_configs(archived);
    let present = present_encryption_config();
    let no_keys = || Failure::new(Reason::JobFailed, "the system gave no random numbers");
    let fresh = match sources.first() {
        Some(model) if encryption == Encryption::Mounted && present.is_none() => {
            Some(at_rest::with_fresh_keys(model).ok_or_else(no_keys)?)
        }
        _ => None,
    };
    edits::write(prefix, &Rekeying::for_clone(&sources, present.as_deref().or(fresh.as_deref()))?)?;
    let readability = fresh.as_ref().map(|_| Readability::NeedsArchivedKeys(NO_CONFIG.into()));
    Ok((readability.unwrap_or_default(), fresh))
}

/// Every identity under any key of the Secret, so that one Secret can hold those from before a rotation too.
fn identities() -> Vec<Box<dyn Identity>> {
    identity_files().iter().flat_map(|text| text.split_whitespace()).filter_map(age_keys::identity).collect()
}

fn identity_files() -> Vec<String> {
    let files = fs::read_dir(paths::IDENTITY).into_iter().flatten().flatten();
    files.filter_map(|file| read_text(&file.path()).ok()).collect()
}

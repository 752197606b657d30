//! Gives a Cluster the keys that a backup's data depends on, and takes them back if the restore is undone.

use serde_json::json;

use crate::backup::failure::{ENCRYPTION_KEY_MISSING, Failure, JOB_FAILED};
use crate::backup::handover::{ENCRYPTION_CONFIG, Keys};
use crate::backup::task::{ARCHIVED_PAIRS, Fetched};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::controllers::cluster::plan::data;
use crate::controllers::cluster::resources::certificates::{SECRET_TYPE, owned_metadata, pair_metadata};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::JOB_STEP_ANNOTATION;
use crate::hosted::x509::Pair;
use crate::k8s::{Object, secret};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::write::Write;

/// Writes those that the Cluster lacks.
pub fn import(config: &Config, seen: &Observed) -> Result<Vec<Action>, Failure> {
    let write = |purpose| Ok(write_pair(config, seen, purpose, &handed_over(&seen.restore.keys, purpose)?));
    data::missing_pairs(config, seen).into_iter().filter_map(|purpose| write(purpose).transpose()).collect()
}

/// Writes the backup's over those that Trefoil generated, and keeps these aside first.
pub fn replace(config: &Config, seen: &Observed, id: &str) -> Result<Vec<Action>, Failure> {
    let generated =
        || ARCHIVED_PAIRS.into_iter().filter(|pair| seen.pairs.get(pair).is_some_and(|it| it.is_generated));
    let mut actions = Vec::new();
    if kept_aside(seen, id).is_none() {
        let mut data = secret::SecretData::new();
        for (purpose, held) in generated().filter_map(|purpose| Some((purpose, seen.pairs.get(&purpose)?))) {
            let [certificate, key] = entries_of(purpose);
            data.extend(secret::data(&[(&certificate, &held.pair.certificate), (&key, &held.pair.key)]));
        }
        // It has no owner, since the Cluster may be deleted and made again in the middle.
        let mut metadata = Metadata { owner: None, ..owned_metadata(&config.names, &seen.owner) };
        metadata.annotate(JOB_STEP_ANNOTATION, id);
        let (live, name) = (seen.restore_secrets.earlier_keys.as_deref(), config.names.earlier_keys());
        actions.push(Action::Write(Cached::Secret, Write::secret(live, &name, "Opaque", &metadata, data)));
    }
    for purpose in generated() {
        actions.extend(write_pair(config, seen, purpose, &handed_over(&seen.restore.keys, purpose)?));
    }
    Ok(actions)
}

/// Undoes [`replace`].
pub fn put_back(config: &Config, seen: &Observed, id: &str) -> Vec<Action> {
    let Some(aside) = kept_aside(seen, id) else { return Vec::new() };
    let write = |purpose| {
        let [certificate, key] = entries_of(purpose).map(|entry| secret::text(aside, &entry));
        write_pair(config, seen, purpose, &Pair { certificate: certificate?, key: key? })
    };
    ARCHIVED_PAIRS.into_iter().filter_map(write).collect()
}

fn kept_aside<'a>(seen: &'a Observed, id: &str) -> Option<&'a Object> {
    seen.restore_secrets
        .earlier_keys
        .as_deref()
        .filter(|secret| secret.annotation(JOB_STEP_ANNOTATION) == Some(id))
}

fn entries_of(purpose: CertificateType) -> [String; 2] {
    ["crt", "key"].map(|extension| format!("{}.{extension}", purpose.as_str()))
}

fn handed_over(keys: &Keys, purpose: CertificateType) -> Result<Pair, Failure> {
    keys.pair(purpose).ok_or_else(not_handed_over)
}

fn not_handed_over() -> Failure {
    Failure::new(JOB_FAILED, "the archive's keys could not be read from the log of the Job")
}

/// `None` if the Cluster has the pair.
fn write_pair(config: &Config, seen: &Observed, purpose: CertificateType, pair: &Pair) -> Option<Action> {
    if seen
        .pairs
        .get(&purpose)
        .is_some_and(|it| it.pair.certificate == pair.certificate && it.pair.key == pair.key)
    {
        return None;
    }
    let data = secret::data(&[("tls.crt", &pair.certificate), ("tls.key", &pair.key)]);
    let (live, metadata) =
        (seen.secrets.get(&purpose).map(AsRef::as_ref), pair_metadata(config, purpose, &seen.owner));
    Some(Action::Write(
        Cached::Secret,
        Write::secret(live, &config.secret(purpose), SECRET_TYPE, &metadata, data),
    ))
}

/// How the API server gets the keys of the encryption at rest, when only the archive has them.
pub enum Encryption {
    /// The Secret that `mounts` names is missing, and this makes it.
    Create(Action),
    /// The user's own objects must change. This gives the keys to the user, and the failure says what to do.
    Offer(Action, Failure),
}

pub fn encryption(
    config: &Config,
    seen: &Observed,
    fetched: &Fetched,
    objects: &str,
    is_clone: bool,
) -> Result<Encryption, Failure> {
    let text = seen.restore.keys.0.get(ENCRYPTION_CONFIG).ok_or_else(not_handed_over)?;
    let (file, names) = (config.encryption_file(), &config.names);
    if let Some(file) = file.as_ref().filter(|_| seen.restore.lacks_encryption_secret) {
        let data = secret::data(&[(&file.key, text)]);
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": file.name}, "data": data});
        return Ok(Encryption::Create(Action::CreateMountedSecret(secret)));
    }
    let (offer, namespace) = (names.backup_encryption(), &names.namespace);
    let advice = match file {
        Some(file) if file.is_secret => format!(
            "Put it in Secret {name}, and wherever that comes from, and restore again: kubectl patch -n {namespace} secret \
             {name} -p \"$(kubectl get -n {namespace} secret {offer} -o go-template='{{\"data\":{{\"{key}\":\"{{{{.data.config}}}}\"}}}}')\"",
            name = file.name,
            key = file.key
        ),
        Some(file) => format!("Put it under {} in ConfigMap {}, and restore again", file.key, file.name),
        None => "Copy it to a Secret of your own, add that to spec.mounts, name the file in \
            spec.k0sConfig.spec.api.extraArgs.encryption-provider-config, and restore again"
            .to_owned(),
    };
    let keys = if is_clone { "fresh keys" } else { "the backup's keys and the present ones" };
    let message = format!(
        "the Cluster's API server could not read backup {}: {objects}. Secret {offer} now has an EncryptionConfiguration \
         with {keys}. {advice}",
        fetched.name
    );
    let (live, data) = (seen.restore_secrets.encryption.as_deref(), secret::data(&[("config", text)]));
    let write = Write::secret(live, &offer, "Opaque", &owned_metadata(names, &seen.owner), data);
    Ok(Encryption::Offer(
        Action::Write(Cached::Secret, write),
        Failure::in_full(ENCRYPTION_KEY_MISSING, message),
    ))
}

/// For a backup whose archive does not have the keys either.
pub fn unreadable(backup: &str, objects: &str) -> Failure {
    let message = format!(
        "the Cluster's API server could not read backup {backup}: {objects}. The archive does not have that key: add it \
         to the EncryptionConfiguration in spec.mounts, and restore again"
    );
    Failure::in_full(ENCRYPTION_KEY_MISSING, message)
}

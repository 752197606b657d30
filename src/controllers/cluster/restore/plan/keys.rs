//! Gives a Cluster the keys that a backup's data depends on, and takes them back if the restore is undone.

use serde_json::json;

use crate::backup::failure::{Failure, Reason};
use crate::backup::handover::{ENCRYPTION_CONFIG, Keys};
use crate::backup::task::{ARCHIVED_PAIRS, Fetched};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::controllers::cluster::pki::{Pki, issue, owned_metadata, write_pair};
use crate::controllers::cluster::restore::observe::View;
use crate::crd::cluster::CertificateType::{self, Admin, Ca};
use crate::crd::keys::JOB_STEP_ANNOTATION;
use crate::hosted::x509::Pair;
use crate::k8s::{Object, secret};
use crate::runtime::child::metadata::Metadata;
use crate::runtime::child::write::Write;

/// Writes those that the Cluster lacks.
pub fn import(config: &Config, seen: &Observed, view: &View) -> Result<Vec<Action>, Failure> {
    let (mut writes, missing) = (Vec::new(), view.pki.missing_archived(config));
    // Before the CA, whose presence says that the Cluster needs nothing more.
    if view.pki.pair(Admin).is_none()
        && (config.has_admin_signer || !missing.is_empty() && config.can_trust_bundles())
    {
        writes.extend(view.keys.pair(Admin).and_then(|pair| write(config, seen, &view.pki, Admin, &pair)));
    }
    for purpose in missing {
        writes.extend(write(config, seen, &view.pki, purpose, &handed_over(&view.keys, purpose)?));
    }
    Ok(writes)
}

/// A clone has no kubeconfig yet, so it can have an admin signer as any new Cluster does.
pub fn admin_signer_of_clone(config: &Config, seen: &Observed, pki: &Pki) -> Option<Action> {
    let is_due = config.can_trust_bundles() && !config.has_admin_signer;
    let pair = is_due.then(|| issue::pair(Admin, config, pki, seen.now))?;
    Some(pair.map_or_else(Action::Stop, |pair| write_pair(config, seen, pki, Admin, &pair, Some(seen.now))))
}

/// Writes the backup's over those that Trefoil generated, and keeps these aside first.
pub fn replace(config: &Config, seen: &Observed, view: &View, id: &str) -> Result<Vec<Action>, Failure> {
    let generated =
        ARCHIVED_PAIRS.into_iter().chain([Admin]).filter(|purpose| view.pki.is_generated(*purpose));
    let mut actions = Vec::new();
    if kept_aside(seen, id).is_none() {
        let mut data = secret::SecretData::new();
        for (purpose, pair) in generated.filter_map(|purpose| Some((purpose, view.pki.pair(purpose)?))) {
            let [certificate, key] = entries_of(purpose);
            data.extend(secret::data(&[(&certificate, &pair.certificate), (&key, &pair.key)]));
        }
        // It has no owner, since the Cluster may be deleted and made again in the middle.
        let mut metadata = Metadata { owner: None, ..owned_metadata(&config.names, &seen.owner) };
        metadata.annotate(JOB_STEP_ANNOTATION, id);
        let (live, name) = (seen.restore_secrets.earlier_keys.as_deref(), config.names.earlier_keys());
        actions.push(Action::Write(Cached::Secret, Write::secret(live, &name, "Opaque", &metadata, data)));
    }
    for purpose in ARCHIVED_PAIRS.into_iter().filter(|purpose| view.pki.is_generated(*purpose)) {
        actions.extend(write(config, seen, &view.pki, purpose, &handed_over(&view.keys, purpose)?));
    }
    // Where one side has no admin signer, its CA has signed its kubeconfigs, and so stands in.
    let signer = view.keys.pair(Admin).filter(|_| config.can_trust_bundles());
    let signer = signer.or_else(|| view.keys.pair(Ca).filter(|_| config.has_admin_signer));
    actions.extend(signer.and_then(|pair| write(config, seen, &view.pki, Admin, &pair)));
    Ok(actions)
}

/// Undoes [`replace`].
pub fn put_back(config: &Config, seen: &Observed, pki: &Pki, id: &str) -> Vec<Action> {
    let Some(aside) = kept_aside(seen, id) else { return Vec::new() };
    let earlier = |purpose| {
        let [certificate, key] = entries_of(purpose).map(|entry| secret::text(aside, &entry));
        Some(Pair { certificate: certificate?, key: key? })
    };
    let signer = earlier(Admin).or_else(|| earlier(Ca)).filter(|_| pki.pair(Admin).is_some());
    let pairs =
        ARCHIVED_PAIRS.map(|purpose| (purpose, earlier(purpose))).into_iter().chain([(Admin, signer)]);
    pairs.filter_map(|(purpose, pair)| write(config, seen, pki, purpose, &pair?)).collect()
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
    Failure::new(Reason::JobFailed, "the archive's keys could not be read from the log of the Job")
}

/// `None` if the Cluster has the pair.
fn write(
    config: &Config,
    seen: &Observed,
    pki: &Pki,
    purpose: CertificateType,
    pair: &Pair,
) -> Option<Action> {
    (pki.pair(purpose) != Some(pair)).then(|| write_pair(config, seen, pki, purpose, pair, None))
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
    view: &View,
    fetched: &Fetched,
    objects: &str,
    is_clone: bool,
) -> Result<Encryption, Failure> {
    let text = view.keys.0.get(ENCRYPTION_CONFIG).ok_or_else(not_handed_over)?;
    let (file, names) = (config.encryption_file(), &config.names);
    if let Some(file) = &file
        && view.lacks_encryption_secret
    {
        let data = secret::data(&[(&file.key, text)]);
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": file.name}, "data": data});
        return Ok(Encryption::Create(Action::CreateMountedSecret(secret)));
    }
    let (offer, namespace) = (names.backup_encryption(), &names.namespace);
    let advice = match file {
        Some(file) if file.is_secret => format!(
            "Put it in Secret {name}, and in any source that Secret is synced from, and restore again: \
             kubectl patch -n {namespace} secret {name} -p \"$(kubectl get -n {namespace} secret {offer} -o \
             go-template='{{\"data\":{{\"{key}\":\"{{{{.data.config}}}}\"}}}}')\"",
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
        Failure::in_full(Reason::EncryptionKeyMissing, message),
    ))
}

/// For a backup whose archive does not have the keys either.
pub fn unreadable(backup: &str, objects: &str) -> Failure {
    let message = format!(
        "the Cluster's API server could not read backup {backup}: {objects}. The archive does not have that key: add it \
         to the EncryptionConfiguration in spec.mounts, and restore again"
    );
    Failure::in_full(Reason::EncryptionKeyMissing, message)
}

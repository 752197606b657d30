//! Restarts the pods for an edit of what `manifests` and `mounts` name, which k0s reads only at start.
//!
//! The first digest is only noted, on the config ConfigMap, so that pods which run already need no restart to get
//! one. From the first edit on, the digest is in the pod template.

use serde_json::json;

use super::key_removal;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::config::mounted::references;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{
    CONTENTS_ANNOTATION, ENCRYPTION_KEYS_ANNOTATION, KEYS_IN_USE_ANNOTATION, MOUNTED_OBJECTS_ANNOTATION,
};
use crate::k8s::hash::digest;
use crate::k8s::typed::Pod;
use crate::k8s::wording::listed;
use crate::runtime::Event;

/// The digest for the pod template.
pub fn input(config: &Config, seen: &Observed) -> Option<String> {
    if references(config).0.is_empty() {
        return None;
    }
    let in_template = seen.control_plane.template_annotation(CONTENTS_ANNOTATION);
    // A pod that runs is not given up for one that could not mount its volumes, or use them.
    let Some(present) = usable(config, seen) else { return in_template.map(str::to_owned) };
    let first = noted(config, seen, CONTENTS_ANNOTATION);
    (in_template.is_some() || first.is_some_and(|first| first != present)).then_some(present)
}

/// Why the pods are not given an edit. While none of them serves, any edit may be the cure.
pub fn refusal(config: &Config, seen: &Observed) -> Option<Error> {
    let (live, mounted) = (&seen.control_plane, &seen.mounted);
    let serves = live.set.is_some() && live.pods.iter().any(Pod::is_ready);
    let of_keys = mounted.encryption_fault.clone().map(Error::EncryptionConfigRefused);
    let of_manifests = mounted.manifest_fault.clone().map(Error::ManifestRefused);
    of_keys
        .filter(|_| serves)
        .or_else(|| key_removal::refusal(config, seen))
        .or(of_manifests.filter(|_| serves))
}

/// For the config ConfigMap: the first digest, and what the next edit is compared with. `template` is the digest of
/// the pod template that is wanted.
pub fn records(
    config: &Config,
    seen: &Observed,
    template: Option<&str>,
) -> Vec<(&'static str, Option<String>)> {
    let (present, kept) = (usable(config, seen), |key| noted(config, seen, key).map(str::to_owned));
    let in_use =
        (KEYS_IN_USE_ANNOTATION, key_removal::record(config, seen, template.filter(|_| present.is_some())));
    if references(config).0.is_empty() {
        return vec![in_use];
    }
    let latest = |key, value| (key, if present.is_some() { value } else { kept(key) });
    // The write of the template may fail, and its next try must still know which objects were edited.
    let has_arrived =
        input(config, seen).as_deref() == seen.control_plane.template_annotation(CONTENTS_ANNOTATION);
    let objects =
        if has_arrived { Some(seen.mounted.objects.join(",")) } else { kept(MOUNTED_OBJECTS_ANNOTATION) };
    let writers = seen.mounted.keys.as_ref().map(|keys| json!(keys.writers()).to_string());
    vec![
        in_use,
        latest(MOUNTED_OBJECTS_ANNOTATION, objects),
        latest(ENCRYPTION_KEYS_ANNOTATION, writers),
        (CONTENTS_ANNOTATION, kept(CONTENTS_ANNOTATION).or(present)),
    ]
}

/// Names the objects for whose content the pods restart, if the template is to get another digest.
pub fn restart_event(seen: &Observed, wanted: Option<&str>) -> Option<Event> {
    wanted.filter(|wanted| seen.control_plane.template_annotation(CONTENTS_ANNOTATION) != Some(wanted))?;
    let edited = listed(seen.mounted.edited.iter().cloned());
    let note = format!("the pods restart to read the new content of {edited}");
    (!edited.is_empty()).then(|| Event::normal("MountedContentChanged", note))
}

fn noted<'a>(config: &Config, seen: &'a Observed, key: &str) -> Option<&'a str> {
    seen.child(ChildKind::ConfigMap, &config.names.config())?.annotation(key)
}

/// Hashed with a private key, so that it is no help in guessing a Secret.
fn usable(config: &Config, seen: &Observed) -> Option<String> {
    let files = seen.mounted.digest.as_ref().filter(|_| refusal(config, seen).is_none())?;
    Some(digest([&digest_of(&seen.pairs, [CertificateType::Sa]), files]))
}

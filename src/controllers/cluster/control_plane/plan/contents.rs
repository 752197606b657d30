//! Restarts the pods for an edit of what `manifests` and `mounts` name, which k0s reads only at start.
//!
//! The first digest is only noted, on the config ConfigMap, so that pods which run already need no restart to get
//! one. From the first edit on, the digest is in the pod template.

use serde_json::json;

use super::key_removal::KeyRemoval;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::mounted::references;
use crate::controllers::cluster::control_plane::hosted_spec::Rewritten;
use crate::controllers::cluster::control_plane::observe::Mounted;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::pki::Pki;
use crate::crd::keys::{
    CONTENTS_ANNOTATION, ENCRYPTION_KEYS_ANNOTATION, KEYS_IN_USE_ANNOTATION, MOUNTED_OBJECTS_ANNOTATION,
};
use crate::k8s::hash::digest;
use crate::k8s::typed::Pod;
use crate::k8s::wording::listed;
use crate::runtime::Event;

pub struct Contents<'a> {
    config: &'a Config,
    seen: &'a Observed,
    mounted: &'a Mounted,
    pub keys: KeyRemoval<'a>,
    /// Why the pods are not given an edit.
    pub refusal: Option<Error>,
    /// The digest of the files, if the pods may be given them.
    usable: Option<String>,
}

impl<'a> Contents<'a> {
    pub fn new(
        config: &'a Config,
        seen: &'a Observed,
        pki: &Pki,
        mounted: &'a Mounted,
        rewritten: Option<&'a Rewritten>,
    ) -> Self {
        let (live, salt) = (&seen.control_plane, pki.salt());
        let keys = KeyRemoval::new(config, seen, &salt, mounted, rewritten);
        // While no pod serves, any edit may be the cure.
        let refusal = if live.set.is_some() && live.pods.iter().any(Pod::is_ready) {
            let of_keys = mounted.encryption_fault.clone().map(Error::EncryptionConfigRefused);
            of_keys.or_else(|| keys.refusal()).or(mounted.manifest_fault.clone().map(Error::ManifestRefused))
        } else {
            keys.refusal()
        };
        let usable = match (&mounted.digest, &refusal) {
            (Some(files), None) => Some(digest([&salt, files])),
            _ => None,
        };
        Self { config, seen, mounted, keys, refusal, usable }
    }

    /// The digest for the pod template.
    pub fn digest(&self) -> Option<String> {
        if references(self.config).0.is_empty() {
            return None;
        }
        // A pod that runs is not given up for one that could not mount its volumes, or use them.
        let Some(present) = &self.usable else { return self.in_template().map(str::to_owned) };
        let is_edited = self.noted(CONTENTS_ANNOTATION).is_some_and(|first| first != *present);
        (self.in_template().is_some() || is_edited).then(|| present.clone())
    }

    /// For the config ConfigMap: the first digest, and what the next edit is compared with. `template` is the digest
    /// of the pod template that is wanted.
    pub fn records(&self, template: Option<&str>) -> Vec<(&'static str, Option<String>)> {
        let is_usable = self.usable.is_some();
        let in_use = (KEYS_IN_USE_ANNOTATION, self.keys.record(if is_usable { template } else { None }));
        if references(self.config).0.is_empty() {
            return vec![in_use];
        }
        // The write of the template may fail, and its next try must still know which objects were edited.
        let has_arrived = is_usable && self.digest().as_deref() == self.in_template();
        let objects = if has_arrived {
            Some(self.mounted.objects.join(","))
        } else {
            self.noted(MOUNTED_OBJECTS_ANNOTATION)
        };
        let writers = if is_usable {
            self.mounted.keys.as_ref().map(|keys| json!(keys.writers()).to_string())
        } else {
            self.noted(ENCRYPTION_KEYS_ANNOTATION)
        };
        vec![
            in_use,
            (MOUNTED_OBJECTS_ANNOTATION, objects),
            (ENCRYPTION_KEYS_ANNOTATION, writers),
            (CONTENTS_ANNOTATION, self.noted(CONTENTS_ANNOTATION).or(self.usable.clone())),
        ]
    }

    /// Names the objects for whose content the pods restart, if the template is to get another digest.
    pub fn restart_event(&self) -> Option<Event> {
        if self.mounted.edited.is_empty() || Some(&*self.digest()?) == self.in_template() {
            return None;
        }
        let note = format!(
            "the pods restart to read the new content of {}",
            listed(self.mounted.edited.iter().cloned())
        );
        Some(Event::normal("MountedContentChanged", note))
    }

    fn in_template(&self) -> Option<&str> {
        self.seen.control_plane.template_annotation(CONTENTS_ANNOTATION)
    }

    fn noted(&self, key: &str) -> Option<String> {
        self.seen.config_map()?.annotation(key).map(str::to_owned)
    }
}

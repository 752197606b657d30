//! Restarts the pods for an edit of what `manifests` and `mounts` name, which k0s reads only at start.
//!
//! The first digest is only noted, on the config ConfigMap, so that pods which run already need no restart to get
//! one. From the first edit on, the digest is in the pod template.

use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::config::mounted::references;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::CONTENTS_ANNOTATION;
use crate::k8s::hash::digest;

/// The digest for the pod template.
pub fn input(config: &Config, seen: &Observed) -> Option<String> {
    if references(config).0.is_empty() {
        return None;
    }
    let in_template = seen.control_plane.template_annotation(CONTENTS_ANNOTATION);
    // A pod that runs is not given up for one that could not mount its volumes.
    let Some(present) = present(seen) else { return in_template.map(str::to_owned) };
    let is_edited = in_template.is_some() || noted(config, seen).is_some_and(|first| first != present);
    is_edited.then_some(present)
}

/// The digest for the config ConfigMap.
pub fn first(config: &Config, seen: &Observed) -> Option<String> {
    if references(config).0.is_empty() {
        return None;
    }
    noted(config, seen).map(str::to_owned).or_else(|| present(seen))
}

fn noted<'a>(config: &Config, seen: &'a Observed) -> Option<&'a str> {
    seen.child(ChildKind::ConfigMap, &config.names.config())?.annotation(CONTENTS_ANNOTATION)
}

/// Hashed with a private key, so that it is no help in guessing a Secret.
fn present(seen: &Observed) -> Option<String> {
    Some(digest([&digest_of(&seen.pairs, [CertificateType::Sa]), seen.mounted.digest.as_ref()?]))
}

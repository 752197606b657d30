//! Keeps a change to the control plane from costing it a SQLite database.

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;

use super::child;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::built_in_volumes::DATA_DIR;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::data::sqlite::{self, Location};
use crate::controllers::cluster::resources::child::Child;
use crate::crd::keys::{
    ADDRESS_ANNOTATION, CONTENTS_ANNOTATION, RENEWED_ANNOTATION, SQLITE_FILE_ANNOTATION, STORE_ANNOTATION,
};

/// Fails if applying the `wanted` StatefulSet would start k0s without its database.
pub fn check(config: &Config, seen: &Observed, wanted: &Child) -> Result<(), Error> {
    check_location(config, seen, wanted)?;
    if config.replicas == 0 {
        check_restart(config, seen, "scaling to 0")
    } else if seen.data.ephemeral_pod(config).is_some() && child::would_rewrite(wanted, seen) {
        check_restart(config, seen, cause_of_rewrite(seen, wanted))
    } else {
        Ok(())
    }
}

/// Fails if the data would go with the pod that `cause` has to replace.
pub fn check_restart(config: &Config, seen: &Observed, cause: &'static str) -> Result<(), Error> {
    match seen.data.ephemeral_pod(config) {
        Some(pod) => Err(Error::RestartWouldLoseData { cause, pod: pod.clone() }),
        None => Ok(()),
    }
}

fn cause_of_rewrite(seen: &Observed, wanted: &Child) -> &'static str {
    let Some(live) = &seen.control_plane.set else { return "making the StatefulSet again" };
    let in_template = &wanted.object["spec"]["template"]["metadata"]["annotations"];
    let differs = |key: &str| live.template_annotation(key) != in_template[key].as_str();
    let address = wanted.object["metadata"]["annotations"][ADDRESS_ANNOTATION].as_str();
    if differs(RENEWED_ANNOTATION) {
        "the renewal of k0s's own certificates, which expire soon,"
    } else if live.annotation(ADDRESS_ANNOTATION).is_some_and(|present| Some(present) != address) {
        "the new address"
    } else if differs(CONTENTS_ANNOTATION) {
        "a change in spec.manifests or spec.mounts, or in what they name,"
    } else if child::is_outdated(wanted, seen) {
        "a change to the spec, the Service or a key"
    } else {
        "bringing the StatefulSet in line with the spec"
    }
}

/// kine's Secret can name another file, and a mount or a patch can put another volume under it, while
/// `persistence` stays the same.
fn check_location(config: &Config, seen: &Observed, wanted: &Child) -> Result<(), Error> {
    let Some(file) = sqlite::file(config, seen.data_source.as_deref()) else { return Ok(()) };
    if let Some(recorded) = seen.data.sqlite_file.as_ref().filter(|recorded| **recorded != file) {
        return Err(Error::StoreChanged {
            present: format!("SQLite file {recorded}"),
            witness: format!("the annotation {SQLITE_FILE_ANNOTATION} of its claim or CA"),
            wanted: format!("SQLite file {file}"),
        });
    }
    // The server refuses a pod that cannot be read.
    let Ok(successor) = PodSpec::deserialize(&wanted.object["spec"]["template"]["spec"]) else {
        return Ok(());
    };
    let successor = Location::of(&successor, &file);
    let Some(live) = &seen.control_plane.set else {
        if successor == Location::Pod && !config.is_ephemeral() && !seen.data.has_data() {
            let complaint =
                format!("the SQLite file {file} would go with the pod: put it under {DATA_DIR}/db");
            return Err(Error::invalid("storage.kine", complaint));
        }
        return Ok(());
    };
    let store = wanted.object["metadata"]["annotations"][STORE_ANNOTATION].as_str();
    let is_edited = live.annotation(STORE_ANNOTATION) == store && child::is_outdated(wanted, seen);
    match live.spec.template.spec.as_ref().map(|pod| Location::of(pod, &file)) {
        Some(present) if is_edited && present != successor && present != Location::Pod => {
            Err(Error::StoreChanged {
                present: present.to_string(),
                witness: format!("StatefulSet {}", live.name()),
                wanted: successor.to_string(),
            })
        }
        _ => Ok(()),
    }
}

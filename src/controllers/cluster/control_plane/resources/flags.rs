//! The flags and files by which the API server gets Trefoil's further keys, and its audit policy.
//!
//! k0s refuses a CA file with two certificates, so whatever is trusted beside its own CA goes into files of Trefoil's.

use super::{RuntimeInputs, audit};
use crate::controllers::cluster::config::api_flags::{CLIENT_CA, KUBELET_CA, PROXY_CA};
use crate::controllers::cluster::config::built_in_volumes::{
    ADMIN_SIGNER_FILE, ENCRYPTION_FILE, bundle_file,
};
use crate::controllers::cluster::config::k0s_config::PKI_DIR;
use crate::controllers::cluster::config::{Config, encryption};
use crate::crd::cluster::CertificateType::{self, Ca, Proxy};

const CLIENT_BUNDLE_FILE: &str = "client-ca-bundle.crt";
/// Unlike `spec.controllerManager`, it reaches only the pods that have the files.
const MANAGER_FLAG: &str = "--kube-controller-manager-extra-args";

pub fn of_api_server(config: &Config, runtime: &RuntimeInputs) -> Vec<(&'static str, String)> {
    let files = [
        (CLIENT_CA, client_bundle(config, runtime).map(|_| path(CLIENT_BUNDLE_FILE))),
        (KUBELET_CA, bundle(runtime, Ca)),
        (PROXY_CA, bundle(runtime, Proxy)),
        (encryption::FLAG, config.manages_encryption().then(|| path(ENCRYPTION_FILE))),
    ];
    let files = files.into_iter().filter_map(|(flag, file)| Some((flag, file?)));
    files.chain(config.audit.iter().flat_map(|_| audit::flags())).collect()
}

/// The argument of k0s by which the controller manager publishes both CAs to pods. It takes the place of the user's.
pub fn of_controller_manager(config: &Config, runtime: &RuntimeInputs) -> Option<String> {
    let own = [("root-ca-file", Ca), (CLIENT_CA, Ca), (PROXY_CA, Proxy)].into_iter();
    let own = own.filter_map(|(flag, purpose)| Some(format!("--{flag}={}", bundle(runtime, purpose)?)));
    let all: Vec<_> = own.chain(config.flag_values(MANAGER_FLAG).last().map(str::to_owned)).collect();
    (!runtime.bundles.is_empty()).then(|| format!("{MANAGER_FLAG}={}", all.join(" ")))
}

/// The part of the entrypoint that joins the CAs of clients in one file, if there are several.
pub fn client_bundle(config: &Config, runtime: &RuntimeInputs) -> Option<String> {
    let (cluster, signer) = (bundle(runtime, Ca), config.has_admin_signer.then(|| path(ADMIN_SIGNER_FILE)));
    cluster.as_ref().or(signer.as_ref())?;
    let sources: Vec<_> = [cluster.unwrap_or_else(|| path("ca.crt"))].into_iter().chain(signer).collect();
    let joined = path(CLIENT_BUNDLE_FILE);
    // Unlike cat, awk ends a last line that has no newline.
    Some(format!("awk 1 {} >{joined}\nchmod 0644 {joined}\n", sources.join(" ")))
}

fn bundle(runtime: &RuntimeInputs, purpose: CertificateType) -> Option<String> {
    runtime.bundles.contains(&purpose).then(|| path(&bundle_file(purpose)))
}

fn path(file: &str) -> String {
    format!("{PKI_DIR}/{file}")
}

//! The commands that prepare a worker for the next phase of a rotation of the cluster CA.
//!
//! A k0s worker learns the CA once, from its join token, and keeps it in `kubelet.conf`. Status has no line breaks.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::rotation::Report;
use super::x509::{key_ids, only_keys};
use crate::crd::key_rotation::RotationPhase;
use crate::crd::keys::ROTATION_GATE_LABEL;
use crate::k8s::names::is_dns_label;

const CONFIG: &str = "/var/lib/k0s/kubelet.conf";

/// `authorities` are the certificates in the CA's Secret.
///
/// They run as root, and whoever may edit a KeyRotation can write its report, so no other text of that gets in.
pub fn for_gate(report: &Report, authorities: &str) -> Option<String> {
    let gate = report.status.gate.as_ref().filter(|gate| report.needs_workers && is_dns_label(gate))?;
    let signer = key_ids(authorities).into_iter().next()?;
    Some(match report.phase() {
        RotationPhase::Trusting => trust(&only_keys(authorities, |_| true), gate),
        _ => rejoin(&only_keys(authorities, |id| *id == signer), gate),
    })
}

/// Has the worker trust the certificates in `trusted` and no others, and then marks its Node.
fn trust(trusted: &str, gate: &str) -> String {
    let (data, kubectl) = (BASE64_STANDARD.encode(trusted), format!("k0s kubectl --kubeconfig {CONFIG}"));
    format!(
        "sed -i 's|certificate-authority-data: .*|certificate-authority-data: {data}|' {CONFIG} && \
         k0s stop && k0s start && \
         user=$({kubectl} auth whoami -o 'jsonpath={{.status.userInfo.username}}') && \
         {kubectl} label node \"${{user#system:node:}}\" --overwrite {ROTATION_GATE_LABEL}={gate}"
    )
}

/// The same after a new join, from which the kubelet gets certificates of the new CA.
fn rejoin(trusted: &str, gate: &str) -> String {
    format!(
        "k0s stop && rm -rf {CONFIG} /var/lib/k0s/kubelet/pki && k0s start && \
         {{ timeout 300 sh -c 'until [ -s {CONFIG} ]; do sleep 1; done' || \
         ! echo 'the worker has not joined: put a valid join token in the file that --token-file names, and run this again'; }} && \
         {}",
        trust(trusted, gate)
    )
}

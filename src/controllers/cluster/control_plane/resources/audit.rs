//! The audit log. k0s wraps each line that the API server prints, so a sidecar prints the log from a file.

use k8s_openapi::api::core::v1::{ConfigMapVolumeSource, Container, Volume, VolumeMount};

use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::audit::{LOG_FLAG, POLICY_FILE, POLICY_FLAG};
use crate::controllers::cluster::host::parts::scratch;
use crate::k8s::build::{container_of, default, literal, mount, strings};

const POLICY: &str = "audit-policy";
const LOG: &str = "audit-log";
const POLICY_DIR: &str = "/etc/trefoil/audit";
const LOG_DIR: &str = "/var/log/trefoil";

/// The disk holds the present file and one earlier file.
pub fn flags() -> [(&'static str, String); 4] {
    [
        (POLICY_FLAG, format!("{POLICY_DIR}/{POLICY_FILE}")),
        (LOG_FLAG, format!("{LOG_DIR}/audit.log")),
        ("audit-log-maxsize", "50".into()),
        ("audit-log-maxbackup", "1".into()),
    ]
}

/// Of the k0s container.
pub fn mounts() -> [VolumeMount; 2] {
    [mount(POLICY, POLICY_DIR, Some(true)), mount(LOG, LOG_DIR, None)]
}

/// Kubernetes stops it only after k0s, so it prints the last requests too.
pub fn sidecar(config: &Config) -> Container {
    let script = literal(include_str!("audit_log.sh"));
    Container {
        command: Some(strings(&["/bin/sh", "-c", &script, LOG, &format!("{LOG_DIR}/audit.log")])),
        restart_policy: Some("Always".into()),
        volume_mounts: Some(vec![mount(LOG, LOG_DIR, Some(true))]),
        ..container_of(LOG, &config.image)
    }
}

pub fn volumes(config: &Config) -> [Volume; 2] {
    let config_map = Some(ConfigMapVolumeSource { name: config.names.audit(), ..default() });
    [Volume { name: POLICY.into(), config_map, ..default() }, scratch(LOG, "256Mi")]
}

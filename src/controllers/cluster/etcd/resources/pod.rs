//! The pods of etcd's members, and of the job that defragments them.

use k8s_openapi::api::core::v1::{Container, PodSecurityContext, PodSpec, Volume};

use super::{Builder, CLIENT_PORT, ETCD_ID, FOUNDER_KEY, PEER_PORT, PORTS, shell};
use crate::controllers::cluster::config::children::{Component, ETCD_VOLUME};
use crate::controllers::cluster::config::etcd_arguments::{self, QUOTA_FLAG};
use crate::controllers::cluster::config::{Defrag, images};
use crate::controllers::cluster::host::parts::{projected, spread_apart};
use crate::controllers::cluster::pki::start_check;
use crate::k8s::build::{
    container_of, container_port, default, exec_probe, field_variable, literal, mount, optional_variable,
    strings, variable,
};
use crate::k8s::secret::projected_pair;

const DATA_DIR: &str = "/var/lib/k0s/etcd";
const PKI: &str = "/var/lib/k0s/pki/etcd";
/// A member works on a copy, since etcd and its probe would follow any edit of the Secrets at once. This folder is
/// in memory and writable in any container, and unlike an emptyDir it does not stop `kubectl drain`.
const COPY: &str = "/dev/shm/pki";

pub fn member(builder: &Builder) -> PodSpec {
    let [ca, server, peer] = builder.secrets();
    let mut pod = PodSpec {
        automount_service_account_token: Some(false),
        // etcd reads every variable that starts with ETCD_, as those of a Service called etcd do.
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext { fs_group: Some(ETCD_ID), ..default() }),
        affinity: Some(spread_apart(builder.selector)),
        containers: vec![etcd_container(builder)],
        volumes: Some(vec![certificates_volume(&ca, &[(&server, "server"), (&peer, "peer")])]),
        service_account_name: builder.config.service_account.clone(),
        ..default()
    };
    if images::lacks_shell(&builder.etcd.image) {
        // These images run as root, and would leave files that the next image cannot open.
        let context = pod.security_context.get_or_insert_default();
        (context.run_as_user, context.run_as_group) = (Some(ETCD_ID), Some(ETCD_ID));
        shell::lend(&mut pod, images::BUSYBOX);
    }
    pod
}

pub fn defrag(builder: &Builder, defrag: &Defrag, quota: u64) -> PodSpec {
    let [ca, server, _] = builder.secrets();
    let container = Container {
        args: Some(vec![
            format!("--endpoints=https://{}:{CLIENT_PORT}", builder.config.names.etcd_service()),
            format!("--cacert={PKI}/ca.crt"),
            format!("--cert={PKI}/client.crt"),
            format!("--key={PKI}/client.key"),
            "--cluster".to_owned(),
            format!("--etcd-storage-quota-bytes={quota}"),
            "--defrag-rule".to_owned(),
            literal(&defrag.rule),
        ]),
        volume_mounts: Some(vec![mount("certs", PKI, Some(true))]),
        ..container_of("etcd-defrag", &defrag.image)
    };
    PodSpec {
        restart_policy: Some("OnFailure".into()),
        automount_service_account_token: Some(false),
        containers: vec![container],
        volumes: Some(vec![certificates_volume(&ca, &[(&server, "client")])]),
        service_account_name: builder.config.service_account.clone(),
        ..default()
    }
}

pub fn start_script() -> String {
    format!("{}\n{}", start_check::SCRIPT, include_str!("start.sh"))
}

fn etcd_container(builder: &Builder) -> Container {
    let names = &builder.config.names;
    let [dropped_keys, trusted_keys] = start_check::variables(names, Component::Etcd);
    Container {
        command: Some(strings(&["/bin/sh", "-c", &start_script(), "start"])),
        args: Some(arguments(builder)),
        env: Some(vec![
            field_variable("POD_NAME", "metadata.name"),
            variable("SVC_NAME", names.etcd_service()),
            variable("DATA_DIR", DATA_DIR),
            variable("MOUNTED_PKI", PKI),
            optional_variable("FOUNDER", &names.etcd(), FOUNDER_KEY),
            dropped_keys,
            trusted_keys,
            variable("ETCDCTL_ENDPOINTS", format!("https://127.0.0.1:{CLIENT_PORT}")),
            variable("ETCDCTL_CACERT", format!("{COPY}/ca.crt")),
            variable("ETCDCTL_CERT", format!("{COPY}/server.crt")),
            variable("ETCDCTL_KEY", format!("{COPY}/server.key")),
        ]),
        ports: Some(PORTS.map(|(name, port)| container_port(name, port.into())).into()),
        // A read needs a quorum. `endpoint health` also fails on a full database, which would hold up
        // the restart that raises the quota.
        readiness_probe: Some(exec_probe(&["etcdctl", "get", "health", "--command-timeout=4s"], 5, 5)),
        volume_mounts: Some(vec![mount("certs", PKI, Some(true)), mount(ETCD_VOLUME, DATA_DIR, None)]),
        ..container_of("etcd", &builder.etcd.image)
    }
}

/// Only flags that etcd 3.4 to 3.7 all know. The user's come last and so win.
fn arguments(builder: &Builder) -> Vec<String> {
    let mut all = vec![
        "--name=$(POD_NAME)".to_owned(),
        format!("--data-dir={DATA_DIR}"),
        format!("--listen-peer-urls=https://0.0.0.0:{PEER_PORT}"),
        format!("--listen-client-urls=https://0.0.0.0:{CLIENT_PORT}"),
        format!("--initial-advertise-peer-urls=https://$(POD_NAME).$(SVC_NAME):{PEER_PORT}"),
        format!("--advertise-client-urls=https://$(POD_NAME).$(SVC_NAME):{CLIENT_PORT}"),
        "--client-cert-auth=true".to_owned(),
        format!("--trusted-ca-file={COPY}/ca.crt"),
        format!("--cert-file={COPY}/server.crt"),
        format!("--key-file={COPY}/server.key"),
        "--peer-client-cert-auth=true".to_owned(),
        format!("--peer-trusted-ca-file={COPY}/ca.crt"),
        format!("--peer-cert-file={COPY}/peer.crt"),
        format!("--peer-key-file={COPY}/peer.key"),
        "--pre-vote=true".to_owned(),
        "--auto-compaction-mode=periodic".to_owned(),
        "--auto-compaction-retention=5m".to_owned(),
        format!(
            "--snapshot-count={}",
            etcd_arguments::snapshot_count(builder.claim_bytes, &builder.etcd.args)
        ),
        // etcd keeps the files that it still needs in any case.
        "--max-wals=1".to_owned(),
        format!("--{QUOTA_FLAG}={}", builder.quota),
    ];
    all.extend(etcd_arguments::normalize(&builder.etcd.args).iter().map(|argument| literal(argument)));
    all
}

/// The CA's certificate without its key, and each leaf's Secret under the given file stem.
fn certificates_volume(ca: &str, leaves: &[(&str, &str)]) -> Volume {
    let leaves = leaves
        .iter()
        .map(|(secret, stem)| projected_pair(secret, &format!("{stem}.crt"), Some(&format!("{stem}.key"))));
    projected("certs", [projected_pair(ca, "ca.crt", None)].into_iter().chain(leaves).collect())
}

//! `k0s controller`: prepares the pod's folders and keeps the API server running.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    net::{Ipv4Addr, TcpStream},
    os::unix::{
        fs::{PermissionsExt, chown},
        net::UnixListener,
        process::CommandExt,
    },
    path::Path,
    process::{Child, Command},
    sync::mpsc::{self, Sender},
    thread,
    time::{Duration, Instant},
};

use tokio::signal::unix::{SignalKind, signal};

use super::{
    API_SERVER_USER, Context, DATA, EMBEDDED, ENTRYPOINT_VARIABLE, PKI, Result, STATUS_SOCKET, Version,
    config::{Config, Storage},
    flags::Flags,
    hosted, members, pki, stacks,
};
use crate::Kube;

const START_LIMIT: Duration = Duration::from_mins(2);
const STOP_LIMIT: Duration = Duration::from_secs(2);
const RESTART_DELAY: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(250);
const LOCAL_DATABASE: &str = "http://127.0.0.1:2379";

/// The flags that name a file in the certificate folder. k0s hands these files to the API server's user.
const PKI_FLAGS: [(&str, &str); 10] = [
    ("client-ca-file", "ca.crt"),
    ("tls-cert-file", "server.crt"),
    ("tls-private-key-file", "server.key"),
    ("service-account-key-file", "sa.pub"),
    ("service-account-signing-key-file", "sa.key"),
    ("kubelet-client-certificate", "apiserver-kubelet-client.crt"),
    ("kubelet-client-key", "apiserver-kubelet-client.key"),
    ("requestheader-client-ca-file", "front-proxy-ca.crt"),
    ("proxy-client-cert-file", "front-proxy-client.crt"),
    ("proxy-client-key-file", "front-proxy-client.key"),
];

pub fn run(arguments: &[String], version: Version) -> Result {
    if std::env::var_os(ENTRYPOINT_VARIABLE).is_none() {
        return Err("the pod replaced the image's entrypoint, which runs the init process".into());
    }
    let flags = Flags::parse(arguments)?;
    let yaml = fs::read_to_string(&flags.config).context(&flags.config)?;
    let config = Config::parse(&yaml, version).context(&flags.config)?;
    let (outcome, ended) = mpsc::channel();
    stop_on_sigterm(outcome.clone())?;
    prepare_folders(&config, version)?;
    stacks::make_folders(&flags)?;
    if let Storage::External(etcd) = &config.storage {
        // k0s checks etcd's health, as often as it takes.
        members::connect(etcd).and_then(|()| members::connect(etcd))?;
    }

    // Whatever still runs when this process ends goes with the container.
    if config.storage == Storage::Local {
        let data = format!("--data-dir={DATA}/db");
        Command::new("etcd").args([&data, "--logger=zap", "--log-level=warn"]).spawn()?;
    }
    let mut command = Command::new(format!("{DATA}/bin/kube-apiserver"));
    command.args(api_server_flags(&config)).current_dir(DATA).uid(API_SERVER_USER).gid(0);
    let mut api_server = command.spawn().context("cannot run the unpacked API server")?;
    fs::write("/run/k0s/kube-apiserver.pid", api_server.id().to_string())?;
    thread::spawn(move || outcome.send(serve(&config, &flags, version)));
    loop {
        if let Ok(outcome) = ended.recv_timeout(RESTART_DELAY) {
            stop(&mut api_server)?;
            return outcome;
        }
        if let Some(status) = api_server.try_wait()? {
            eprintln!("restarting the API server after {status}");
            api_server = command.spawn()?;
        }
    }
}

fn stop_on_sigterm(outcome: Sender<Result>) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut sigterm = runtime.block_on(async { signal(SignalKind::terminate()) })?;
    thread::spawn(move || {
        runtime.block_on(sigterm.recv());
        outcome.send(Ok(()))
    });
    Ok(())
}

fn stop(api_server: &mut Child) -> Result {
    Command::new("kill").arg(api_server.id().to_string()).status()?;
    let asked = Instant::now();
    while api_server.try_wait()?.is_none() && asked.elapsed() < STOP_LIMIT {
        thread::sleep(TICK);
    }
    Ok(())
}

fn prepare_folders(config: &Config, version: Version) -> Result {
    for folder in ["/run/k0s", "/etc/k0s", &format!("{DATA}/bin")] {
        fs::create_dir_all(folder).context(folder)?;
    }
    // k0s unpacks its programs here, so the volume must allow execution.
    let unpacked = format!("{DATA}/bin/kube-apiserver");
    fs::write(&unpacked, format!("#!/bin/sh\nexec {EMBEDDED}/kube-apiserver \"$@\"\n")).context(&unpacked)?;
    fs::set_permissions(&unpacked, fs::Permissions::from_mode(0o755))?;

    pki::prepare(Path::new(PKI), &serving_names(config)?, config.port, config.certificate_lifetime, version)
        .context(PKI)?;
    for (_, file) in PKI_FLAGS {
        let path = format!("{PKI}/{file}");
        chown(&path, Some(API_SERVER_USER), None).context(&path)?;
    }
    Ok(())
}

fn serving_names(config: &Config) -> Result<Vec<String>> {
    let pod_address = String::from_utf8(Command::new("hostname").arg("-i").output()?.stdout)?;
    let network = config.service_cidr.split('/').next().unwrap_or_default();
    let network: Ipv4Addr = network.parse().context("spec.network.serviceCIDR")?;
    let mut names = config.names.clone();
    names.extend(
        ["localhost", "127.0.0.1", "kubernetes", "kubernetes.default", "kubernetes.default.svc"]
            .map(String::from),
    );
    names.extend(pod_address.split_whitespace().map(String::from));
    names.push(format!("kubernetes.default.svc.{}", config.cluster_domain));
    names.push(Ipv4Addr::from_bits(network.to_bits() + 1).to_string());
    Ok(names)
}

fn api_server_flags(config: &Config) -> Vec<String> {
    let mut flags = BTreeMap::from([
        ("secure-port", config.port.to_string()),
        ("service-cluster-ip-range", config.service_cidr.clone()),
        ("service-account-issuer", "https://kubernetes.default.svc".to_owned()),
        ("anonymous-auth", "false".to_owned()),
        ("authorization-mode", "Node,RBAC".to_owned()),
        ("enable-bootstrap-token-auth", "true".to_owned()),
        // These two save processor time.
        ("enable-priority-and-fairness", "false".to_owned()),
        ("watch-cache", "false".to_owned()),
        ("requestheader-allowed-names", "front-proxy-client".to_owned()),
        ("etcd-servers", LOCAL_DATABASE.to_owned()),
    ]);
    flags.extend(PKI_FLAGS.map(|(flag, file)| (flag, format!("{PKI}/{file}"))));
    if let Storage::External(etcd) = &config.storage {
        flags.extend([
            ("etcd-servers", etcd.endpoints.join(",")),
            ("etcd-prefix", etcd.etcd_prefix.clone()),
            ("etcd-cafile", etcd.ca_file.clone()),
            ("etcd-certfile", etcd.client_cert_file.clone()),
            ("etcd-keyfile", etcd.client_key_file.clone()),
        ]);
    }
    flags.extend(config.external_address.as_ref().map(|_| ("endpoint-reconciler-type", "none".to_owned())));
    flags.extend(config.extra_args.iter().map(|(flag, value)| (flag.as_str(), value.clone())));
    flags.iter().map(|(flag, value)| format!("--{flag}={value}")).collect()
}

/// Opens the status socket once the API server has been ready, and keeps it open whatever happens later.
fn serve(config: &Config, flags: &Flags, version: Version) -> Result {
    let started = Instant::now();
    while !is_ready(config.port) {
        if started.elapsed() > START_LIMIT {
            return Err("the API server was not ready within two minutes".into());
        }
        thread::sleep(2 * TICK);
    }
    let _ = fs::remove_file(STATUS_SOCKET);
    let socket = UnixListener::bind(STATUS_SOCKET).context(STATUS_SOCKET)?;
    thread::spawn(move || {
        for mut client in socket.incoming().flatten() {
            let _ = client.write_all(b"Role: controller\nWorkloads: false\n");
        }
    });
    hosted::maintain(config, flags, version)
}

fn is_ready(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        && Kube::connect(Path::new(&format!("{PKI}/admin.conf"))).read("/readyz").is_ok()
}

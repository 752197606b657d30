//! A real `k0s worker`: a second machine on the node's bridge, made of namespaces.

use std::{
    fs::{self, File},
    io::{self, BufWriter},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    NODE_ADDRESS,
    images::Images,
    sandbox::{self, BRIDGE, KERNEL_SETTINGS},
};
use crate::{
    Kube, Lab, Process, condition, eventually_within,
    image::{Image, write_archive},
    output_of, programs,
};

const NAME: &str = "worker";
const ADDRESS: &str = "10.99.0.200";
const POD_RANGE: &str = "10.244.0.0/24";
const WORKLOAD_IMAGE: &str = "lab.invalid/workload:1";
const CLIENT_IMAGE: &str = "lab.invalid/curl:1";
/// What a Cluster behind an ingress asks for.
const PROXY_IMAGE: &str = "docker.io/library/haproxy:3.2-alpine";
/// CoreDNS alone takes half a minute to report ready.
const PATIENCE: Duration = Duration::from_mins(5);

/// Gives the worker its own copy of each folder that k0s writes to, from the folder `$1`, and runs the rest.
const BOOT: &str = r#"
set -eu
files=$1
shift
hostname worker
for folder in etc opt usr/libexec; do
  mkdir -p "$files/$folder" "$files/work/$folder"
  mount -t overlay -o "lowerdir=/$folder,upperdir=$files/$folder,workdir=$files/work/$folder" overlay "/$folder"
done
(cd "$files/sysctl" && find . -type f -exec mount --bind {} /proc/sys/{} \;)
mkdir -p /var/lib/k0s
mount --bind "$files/data" /var/lib/k0s
for folder in /var/lib/cni /var/lib/kubelet /var/log /run; do
  mount -t tmpfs tmpfs $folder
done
mount --make-rshared /
while :; do
  if [ ! -e /run/stopped ]; then
    "$@" &
    echo $! >/run/service.pid
    wait $! || true
    rm /run/service.pid
  fi
  sleep 0.2
done
"#;
/// Stands in for the service manager behind `k0s stop` and `k0s start`. `$1` is the real program.
const SERVICE: &str = r#"
real=$1
k0s() {
  case $1 in
    stop) touch /run/stopped && kill "$(cat /run/service.pid)" && while [ -e /run/service.pid ]; do sleep 0.2; done ;;
    start) rm /run/stopped && until [ -e /run/service.pid ]; do sleep 0.2; done ;;
    *) "$real" "$@" ;;
  esac
}
"#;

/// The spec of a Cluster that asks its worker for no image which the lab lacks.
pub fn spec_for_worker() -> Value {
    json!({
        "service": {"type": "ClusterIP"},
        "controlPlaneFlags": ["--disable-components=metrics-server"],
        "k0sConfig": {
            "apiVersion": "k0s.k0sproject.io/v1beta1",
            "kind": "ClusterConfig",
            "spec": {"network": {"provider": "custom"}},
        },
    })
}

/// A running worker. Its pods end with it.
pub struct Worker {
    process: Process,
}

impl Worker {
    pub(super) fn start(lab: &Lab, images: &Images, token: &str) -> io::Result<Self> {
        let real = programs::real_k0s().ok_or_else(|| io::Error::other("a worker needs TREFOIL_LAB_K0S"))?;
        let files = lab.sandbox().path(NAME);
        write_configuration(lab, token);
        link_programs(&files)?;
        fs::create_dir_all(files.join("data/images"))?;
        let archive = BufWriter::new(File::create(files.join("data/images/all.tar"))?);
        write_archive(&worker_images(&real, images)?, archive)?;
        connect()?;

        // Below the node's cgroup, so that the pods' cgroups are removed with it.
        let cgroup = format!("{}/{NAME}", sandbox::cgroup().unwrap_or_default());
        sandbox::create_cgroup(&cgroup)?;
        let kubelet = format!(
            "--cgroup-root=/{cgroup} --enforce-node-allocatable= --runtime-cgroups= --kubelet-cgroups= \
             --kube-reserved-cgroup= --eviction-hard= --image-gc-high-threshold=100 --fail-swap-on=false"
        );
        let mut command = Command::new("nsenter");
        command.env("TMPDIR", "/run").arg(format!("--net=/run/netns/{NAME}"));
        command.args(["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]);
        command.args(["sh", "-c", BOOT, "boot"]).arg(&files).arg(real.join("k0s"));
        command.args(["worker", "--token-file=/etc/k0s/token", "--ignore-pre-flight-checks"]);
        Ok(Self { process: lab.sandbox().spawn(command.arg(format!("--kubelet-extra-args={kubelet}"))) })
    }

    /// Runs shell commands as root on the worker.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let outer = self.process.id();
        let init = fs::read_to_string(format!("/proc/{outer}/task/{outer}/children")).unwrap();
        let mut command = Command::new("nsenter");
        command.args(["--target", init.trim(), "--mount", "--uts", "--net", "--pid", "sh", "-c"]);
        command.arg(format!("{SERVICE}{script}")).arg("sh").arg(programs::beside_real_k0s("k0s"));
        output_of(&mut command, "").unwrap()
    }

    /// Starts a pod on the worker, and waits until it is ready.
    pub fn run_pod(&self, tenant: &Kube, name: &str) {
        let command = ["sh", "-c", "trap 'exit 0' TERM; echo hello from $HOSTNAME; sleep 2147483647 & wait"];
        let container = json!({"name": "main", "image": WORKLOAD_IMAGE, "command": command});
        tenant.wait("serviceaccount", "default", |_| true);
        tenant.create(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}),
        );
        eventually_within(PATIENCE, &format!("pod {name}"), || {
            let pod = tenant.get("pod", name);
            (condition(&pod, "Ready")["status"] == "True").then_some(()).ok_or(pod["status"].to_string())
        });
    }

    /// Runs a pod that asks the `kubernetes` Service for its version, as any client in a pod would.
    pub fn check_api_from_pod(&self, tenant: &Kube, name: &str) {
        let script = "cd /var/run/secrets/kubernetes.io/serviceaccount
            until curl -fsSm5 --cacert ca.crt -H \"Authorization: Bearer $(cat token)\" https://$KUBERNETES_SERVICE_HOST/version
            do sleep 1; done";
        let container = json!({"name": "main", "image": CLIENT_IMAGE, "command": ["sh", "-c", script]});
        let spec = json!({"containers": [container], "restartPolicy": "Never"});
        tenant.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}));
        eventually_within(PATIENCE, &format!("pod {name} to reach its API server"), || {
            let log = tenant.try_kubectl(&["logs", "--tail=20", name], "")?;
            if log.contains("gitVersion") { Ok(()) } else { Err(log) }
        });
    }

    /// Waits until the log of a pod can be read, and the pod can find and reach its API server.
    pub fn check_pod(&self, tenant: &Kube, name: &str) {
        let host = "kubernetes.default.svc.cluster.local";
        for (arguments, expected) in [
            (vec!["logs", name], format!("hello from {name}")),
            (vec!["exec", name, "--", "nslookup", "-type=a", host], "Address: 10.96.0.1\n".to_owned()),
            (
                vec!["exec", name, "--", "sh", "-c", "nc -w 3 10.96.0.1 443 -e true && echo open"],
                "open".to_owned(),
            ),
        ] {
            eventually_within(PATIENCE, &format!("kubectl {}", arguments.join(" ")), || {
                let output = tenant.try_kubectl(&arguments, "")?;
                if output.contains(&expected) { Ok(()) } else { Err(output) }
            });
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The worker's log:\n{}", self.process.log_tail());
        }
    }
}

fn write_configuration(lab: &Lab, token: &str) {
    let write = |path: &str, text: &str| drop(lab.sandbox().write(&format!("{NAME}/{path}"), text));
    write("etc/k0s/token", token);
    write("etc/resolv.conf", &sandbox::resolver_configuration());
    write(
        "etc/k0s/containerd.d/lab.toml",
        "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\n\
         restrict_oom_score_adj = true\nenable_unprivileged_ports = true\ndisable_apparmor = true\n",
    );
    // In place of kube-router, whose image cannot be pulled.
    let network = json!({"cniVersion": "1.0.0", "name": "tenant", "plugins": [{
        "type": "bridge",
        "isDefaultGateway": true,
        "ipMasq": true,
        "hairpinMode": true,
        "ipam": {"type": "host-local", "subnet": POD_RANGE},
    }]});
    write("etc/cni/net.d/tenant.conflist", &network.to_string());
    for (setting, value) in KERNEL_SETTINGS {
        write(&format!("sysctl/{setting}"), value);
    }
}

fn link_programs(files: &Path) -> io::Result<()> {
    let (bin, plugins) = (files.join("data/bin"), files.join("opt/cni/bin"));
    fs::create_dir_all(&bin)?;
    fs::create_dir_all(&plugins)?;
    symlink(programs::path("kubelet"), bin.join("kubelet"))?;
    for name in ["xtables-legacy-multi", "xtables-nft-multi"] {
        symlink(sandbox::program(name)?, bin.join(name))?;
    }
    for name in ["bridge", "host-local", "loopback"] {
        fs::copy(Path::new(sandbox::cni_plugins().unwrap_or_default()).join(name), plugins.join(name))?;
    }
    Ok(())
}

/// The images of k0s's own pods, under the names that this k0s asks for.
fn worker_images(real: &Path, images: &Images) -> io::Result<Vec<Image>> {
    let listed = output_of(Command::new(real.join("k0s")).args(["airgap", "list-images", "--all"]), "")
        .map_err(io::Error::other)?;
    let name = |repository: &str| {
        let found = listed.lines().find(|name| name.contains(&format!("/{repository}:")));
        found.ok_or_else(|| io::Error::other(format!("k0s lists no image {repository}")))
    };
    Ok(vec![
        Image { name: name("pause")?.to_owned(), ..images.pause() },
        images.kube_proxy(name("kube-proxy")?)?,
        images.program(name("coredns")?, &programs::path("coredns"), "65532")?,
        images.program(name("apiserver-network-proxy-agent")?, &real.join("konnectivity-agent"), "65532")?,
        images.workload(WORKLOAD_IMAGE),
        images.program(
            "quay.io/k0sproject/apiserver-network-proxy-agent:lab",
            &real.join("konnectivity-agent"),
            "65532",
        )?,
        images.server(PROXY_IMAGE, "haproxy")?,
        images.server(CLIENT_IMAGE, "curl")?,
    ])
}

/// The default route ends at the node, which has none.
fn connect() -> io::Result<()> {
    for step in [
        format!("netns add {NAME}"),
        format!("link add {NAME} type veth peer name eth0 netns {NAME}"),
        format!("link set {NAME} master {BRIDGE} up"),
        format!("-n {NAME} link set lo up"),
        format!("-n {NAME} link set eth0 up"),
        format!("-n {NAME} address add {ADDRESS}/24 dev eth0"),
        format!("-n {NAME} route add default via {NODE_ADDRESS}"),
    ] {
        sandbox::command(&format!("ip {step}"))?;
    }
    Ok(())
}

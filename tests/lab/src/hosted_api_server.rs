//! Runs a real `kube-apiserver` for a control-plane pod of the API tier, with the Cluster's own certificates.
//!
//! An API server is costly, so only a Cluster's first pod gets one. With no kube-proxy here, it listens on the
//! address in the kubeconfig itself, which must be on loopback. A private etcd stands in for kine.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    path::PathBuf,
    process::Command,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rcgen::{CertificateParams, Issuer, KeyPair};
use serde_json::Value;

use crate::{
    Kube, Lab, Process, Sandbox, cluster, free_port, hosted_etcd,
    hosted_jobs::HostedJobs,
    json::{items, text},
    kubelet::{Container, Placed, Runner, State, UNPULLABLE_TAG},
    output_of,
    ports::random,
    programs,
};

const PKI: &str = "/var/lib/k0s/pki/";
const MOUNTED_FILE_FLAGS: [&str; 2] = ["encryption-provider-config", "audit-policy-file"];
const PROBE_PERIOD: Duration = Duration::from_millis(200);

/// Runs a real etcd, a real API server and the Jobs of each Cluster that is made in `namespace` from now on.
pub fn host_control_planes(lab: &Lab, namespace: &str) {
    lab.kubelet().add_runner(namespace, hosted_etcd::HostedEtcd);
    lab.kubelet().add_runner(namespace, HostedApiServer::default());
    lab.kubelet().add_runner(namespace, HostedJobs);
}

/// Give a clone to [`Kubelet::add_runner`](crate::kubelet::Kubelet::add_runner).
#[derive(Clone, Default)]
pub struct HostedApiServer {
    servers: Arc<Mutex<Vec<Weak<Mutex<Server>>>>>,
    /// The stand-ins for kine's databases, with their URLs, by pod name. They outlive the pods.
    databases: Arc<Mutex<HashMap<String, (Process, String)>>>,
}

struct Server {
    process: Option<Process>,
    state: State,
}

impl HostedApiServer {
    /// Sends a signal such as `STOP` to every API server. Their pods stay Ready.
    pub fn signal(&self, signal: &str) {
        for server in self.servers.lock().iter().filter_map(Weak::upgrade) {
            server.lock().process.iter().for_each(|process| process.signal(signal));
        }
    }

    fn database(&self, pod: &Pod) -> String {
        let start = || {
            let url = format!("http://127.0.0.1:{}", free_port());
            (cluster::start_etcd(&pod.sandbox, &pod.folder("database"), &url, false), url)
        };
        self.databases.lock().entry(pod.name.clone()).or_insert_with(start).1.clone()
    }

    /// Starts the server as soon as the pod's volumes are complete, and ends when it is ready or the pod is gone.
    fn boot(&self, pod: &Pod, server: &Weak<Mutex<Server>>) {
        let mut probe: Option<Kube> = None;
        loop {
            let is_ready = probe.as_ref().is_some_and(|probe| probe.read("/readyz").is_ok());
            let launch = probe.is_none().then(|| pod.launch(self));
            let Some(server) = server.upgrade() else { return };
            let mut server = server.lock();
            match launch {
                Some(Ok((mut command, client))) => {
                    *server =
                        Server { process: Some(pod.sandbox.spawn(&mut command)), state: State::Unready };
                    probe = Some(client);
                }
                Some(Err(obstacle)) => server.state = State::Waiting("ContainerCreating", obstacle),
                None if is_ready => {
                    server.state = State::Ready;
                    return;
                }
                // As a kubelet would, start it again: it gives up when its etcd is slow to come.
                None if server.process.as_mut().is_some_and(|process| process.exit_status().is_some()) => {
                    server.state = State::Crashing(server.process.take().unwrap().log_tail());
                    probe = None;
                }
                None => {}
            }
            drop(server);
            thread::sleep(PROBE_PERIOD);
        }
    }
}

impl Runner for HostedApiServer {
    fn start(&self, placed: &Placed) -> Option<Box<dyn Container>> {
        let (name, spec) = (placed.pod["metadata"]["name"].as_str()?, &placed.pod["spec"]);
        let container = &spec["containers"][0];
        if container["name"] != "controller"
            || !name.ends_with("-0")
            || text(&container["image"]).ends_with(UNPULLABLE_TAG)
        {
            return None;
        }
        let pod = Pod {
            name: name.to_owned(),
            spec: spec.clone(),
            kube: placed.kube.clone(),
            sandbox: placed.sandbox.clone(),
        };
        let server = Arc::new(Mutex::new(Server {
            process: None,
            state: State::Waiting("ContainerCreating", String::new()),
        }));
        let (runner, handle) = (self.clone(), Arc::downgrade(&server));
        self.servers.lock().push(handle.clone());
        thread::spawn(move || runner.boot(&pod, &handle));
        Some(Box::new(server))
    }
}

impl Container for Arc<Mutex<Server>> {
    fn state(&mut self) -> State {
        self.lock().state.clone()
    }
}

struct Pod {
    name: String,
    spec: Value,
    kube: Kube,
    sandbox: Arc<Sandbox>,
}

impl Pod {
    fn folder(&self, name: &str) -> String {
        format!("hosted/{}/{}/{name}", self.kube.namespace(), self.name)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.sandbox.path(&self.folder(file))
    }

    fn read(&self, kind: &str, name: &Value) -> Result<Value, String> {
        self.kube
            .read(&format!("{}/{}", self.kube.collection(kind), text(name)))
            .map_err(|refusal| refusal.message)
    }

    /// The command that starts the API server, and a client with which to probe it.
    fn launch(&self, runner: &HostedApiServer) -> Result<(Command, Kube), String> {
        let config_map =
            self.read("configmap", &self.spec["containers"][0]["envFrom"][0]["configMapRef"]["name"])?;
        let config: Value = serde_saphyr::from_str(text(&config_map["data"]["K0SMOTRON_K0S_YAML"])).unwrap();
        let (api, storage) = (&config["spec"]["api"], &config["spec"]["storage"]);
        let hosts: Vec<String> = serde_json::from_value(api["sans"].clone()).unwrap();
        // The external address of a ClusterIP Cluster is its Service's name, which stands for the cluster IP.
        let mut candidates =
            [text(&api["externalAddress"])].into_iter().chain(hosts.iter().map(String::as_str));
        let address = candidates.find_map(|host| host.parse::<Ipv4Addr>().ok()).filter(Ipv4Addr::is_loopback);
        let address = address.ok_or("the Cluster's address is not on loopback")?;
        let authority = self.install_certificates(&hosts)?;

        let mut command = programs::command("kube-apiserver");
        command.args([format!("--bind-address={address}"), format!("--advertise-address={address}")]);
        command.arg(format!("--secure-port={}", api["port"])).args(FLAGS);
        let mut files = FILES.to_vec();
        if storage["type"] == "etcd" {
            let etcd = format!("{}-etcd", self.name.trim_end_matches("-0"));
            command.arg(format!("--etcd-servers={}", hosted_etcd::endpoint(self.kube.namespace(), &etcd)));
            command.arg(format!("--etcd-prefix={}", text(&storage["etcd"]["externalCluster"]["etcdPrefix"])));
            files.extend(ETCD_FILES);
        } else {
            command.arg(format!("--etcd-servers={}", runner.database(self)));
        }
        self.check_writer()?;
        self.join_client_cas()?;
        for (flag, value) in api["extraArgs"].as_object().into_iter().flatten() {
            files.retain(|(own, _)| own != flag);
            let value = match text(value).strip_prefix(PKI) {
                Some(file) => self.path(file),
                None if flag == "audit-log-path" => self.path("audit.log"),
                None if MOUNTED_FILE_FLAGS.contains(&flag.as_str()) => {
                    self.install_mounted_file(text(value))?
                }
                None => continue,
            };
            command.arg(format!("--{flag}={}", value.display()));
        }
        let token = format!("{:x}{:x}", random(), random());
        self.sandbox.write(&self.folder("tokens.csv"), format!("{token},probe,probe,system:masters\n"));
        command.args(files.iter().map(|(flag, file)| format!("--{flag}={}", self.path(file).display())));
        let kubeconfig =
            cluster::kubeconfig(&format!("https://{address}:{}", api["port"]), &authority, &token);
        Ok((command, Kube::connect(&self.sandbox.write(&self.folder("probe.kubeconfig"), kubeconfig))))
    }

    /// Runs the line of the pod's entrypoint that does so, if it has one.
    fn join_client_cas(&self) -> Result<(), String> {
        let mut volumes = items(&self.spec["volumes"]).map(|volume| &volume["configMap"]["name"]);
        let name = volumes.find(|name| name.as_str().is_some_and(|name| name.starts_with("kmc-entrypoint-")));
        let entrypoint = self.read("configmap", name.ok_or("no entrypoint")?)?;
        let script = text(&entrypoint["data"]["k0smotron-entrypoint.sh"]);
        let Some(line) = script.lines().find(|line| line.starts_with("awk 1 ")) else { return Ok(()) };
        self.run(&line.replace(PKI, ""))
    }

    /// Runs the line by which the init container refuses a stale EncryptionConfiguration, with the functions above it.
    fn check_writer(&self) -> Result<(), String> {
        let init = items(&self.spec["initContainers"]).find(|container| container["name"] == "certs-init");
        let script = init.and_then(|container| container["command"][2].as_str()).unwrap_or_default();
        let Some(line) = script.lines().find(|line| line.starts_with("has_trace ")) else { return Ok(()) };
        self.run(&format!("{}\n{line}", script.split("\nmkdir ").next().unwrap()))
    }

    fn run(&self, script: &str) -> Result<(), String> {
        output_of(Command::new("sh").args(["-ec", script]).current_dir(self.path("")), "").map(drop)
    }

    /// Writes the file that the volume of a Secret or a ConfigMap puts at `path`. Returns where it is here.
    fn install_mounted_file(&self, path: &str) -> Result<PathBuf, String> {
        let (folder, key) = path.rsplit_once('/').ok_or("the path is not absolute")?;
        let mut mounts = items(&self.spec["containers"][0]["volumeMounts"]);
        let name =
            &mounts.find(|mount| mount["mountPath"] == folder).ok_or("nothing is mounted there")?["name"];
        let volume = items(&self.spec["volumes"]).find(|volume| volume["name"] == *name).unwrap();
        if volume["configMap"].is_object() {
            let config_map = self.read("configmap", &volume["configMap"]["name"])?;
            return Ok(self.sandbox.write(&self.folder(key), text(&config_map["data"][key])));
        }
        let secret = self.read("secret", &volume["secret"]["secretName"])?;
        Ok(self.sandbox.write(&self.folder(key), BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap()))
    }

    /// Writes the files of the pod's `certs` volume and issues the serving certificate, as k0s does. Returns the CA.
    fn install_certificates(&self, hosts: &[String]) -> Result<String, String> {
        let volume =
            items(&self.spec["volumes"]).find(|volume| volume["name"] == "certs").ok_or("no volume certs")?;
        for source in items(&volume["projected"]["sources"]).map(|source| &source["secret"]) {
            let secret = self.read("secret", &source["name"])?;
            for item in items(&source["items"]) {
                let content = BASE64_STANDARD.decode(text(&secret["data"][text(&item["key"])])).unwrap();
                self.sandbox.write(&self.folder(text(&item["path"])), content);
            }
        }
        let [authority, signer] =
            ["ca.crt", "ca.key"].map(|file| std::fs::read_to_string(self.path(file)).unwrap());
        // The init container leaves k0s only the certificate that it signs with.
        let authority =
            authority.split_inclusive("-----END CERTIFICATE-----").next().unwrap().to_owned() + "\n";
        self.sandbox.write(&self.folder("ca.crt"), &authority);
        let issuer = Issuer::from_ca_cert_pem(&authority, KeyPair::from_pem(&signer).unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(hosts).unwrap().signed_by(&key, &issuer).unwrap();
        self.sandbox.write(&self.folder("server.crt"), certificate.pem());
        self.sandbox.write(&self.folder("server.key"), key.serialize_pem());
        Ok(authority)
    }
}

/// Leaving out the API groups that no scenario uses, and the plugins that need them, saves a third of each start.
const FLAGS: [&str; 10] = [
    "--runtime-config=api/all=false,v1=true,admissionregistration.k8s.io/v1=true,apiextensions.k8s.io/v1=true,\
     apiregistration.k8s.io/v1=true,apps/v1=true,authentication.k8s.io/v1=true,authorization.k8s.io/v1=true,\
     coordination.k8s.io/v1=true,discovery.k8s.io/v1=true,networking.k8s.io/v1=true,rbac.authorization.k8s.io/v1=true",
    "--disable-admission-plugins=DefaultStorageClass,PersistentVolumeClaimResize,Priority,RuntimeClass",
    "--anonymous-auth=false",
    "--authorization-mode=RBAC",
    "--enable-bootstrap-token-auth",
    "--enable-priority-and-fairness=false",
    "--endpoint-reconciler-type=none",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=127.97.0.0/24",
    "--watch-cache=false",
];
const FILES: [(&str, &str); 6] = [
    ("client-ca-file", "ca.crt"),
    ("service-account-key-file", "sa.pub"),
    ("service-account-signing-key-file", "sa.key"),
    ("tls-cert-file", "server.crt"),
    ("tls-private-key-file", "server.key"),
    ("token-auth-file", "tokens.csv"),
];
const ETCD_FILES: [(&str, &str); 3] = [
    ("etcd-cafile", "etcd-ca.crt"),
    ("etcd-certfile", "apiserver-etcd-client.crt"),
    ("etcd-keyfile", "apiserver-etcd-client.key"),
];

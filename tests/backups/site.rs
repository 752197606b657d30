//! A namespace with an operator, an S3 server and an age key.

use std::{
    fs,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use trefoil_lab::{
    Kube, Run, Scenario, condition, eventually, eventually_within, free_port, host_control_planes,
    s3::{S3, age_key},
};

/// The name that the runbooks use.
pub const NAME: &str = "demo";

pub struct Site {
    scenario: Scenario,
    pub s3: S3,
    pub identity: String,
    pub recipient: String,
}

impl Deref for Site {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Scenario {
        &mut self.scenario
    }
}

impl Site {
    /// In the API tier, with no Cluster yet.
    pub fn empty() -> Self {
        let scenario = Scenario::start();
        host_control_planes(scenario.lab(), scenario.namespace());
        let sandbox = scenario.lab().sandbox();
        let s3 = S3::start(sandbox, "127.0.0.1", &sandbox.path(&format!("s3-{}", scenario.namespace())));
        Self::with(scenario, s3, age_key(&[]))
    }

    pub fn with(scenario: Scenario, s3: S3, (identity, recipient): (String, String)) -> Self {
        scenario.create(&S3::credentials());
        scenario.create(&secret("key", &identity.replace('\n', "\r\n")));
        Self { scenario, s3, identity, recipient }
    }

    /// With a healthy Cluster.
    pub fn start(spec: &Value) -> Self {
        let site = Self::empty();
        site.add_cluster(NAME, spec);
        site.wait_rest(NAME);
        site
    }

    pub fn add_cluster(&self, name: &str, spec: &Value) {
        let backup = json!({"store": self.s3.store(), "ageRecipients": [self.recipient]});
        let mut all = json!({"service": {"type": "ClusterIP"}, "backup": backup});
        // No Service leads anywhere in the API tier.
        if self.lab().server().contains("127.0.0.1") {
            (all["externalAddress"], all["service"]["apiPort"]) = ("127.0.0.1".into(), free_port().into());
        }
        json_patch::merge(&mut all, spec);
        self.create(&json!({"apiVersion": "k0smotron.io/v1beta2", "kind": "Cluster", "metadata": {"name": name}, "spec": all}));
    }

    pub fn restore_from(&self, cluster: &str) -> Value {
        json!({"store": self.s3.store(), "cluster": cluster, "backup": "latest", "identitySecretName": "key"})
    }

    pub fn edit(&self, spec: &Value) {
        self.patch("kmc", NAME, &json!({"spec": spec}));
    }

    /// Unlike `wait_healthy_cluster`, it accepts a parked one.
    #[track_caller]
    pub fn wait_rest(&self, name: &str) -> Value {
        eventually_within(Duration::from_mins(5), "the Cluster to be at rest", || {
            let cluster = self.get("kmc", name);
            let is = |r#type| condition(&cluster, r#type)["status"] == "True";
            let is_current = cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"];
            if is_current && is("StorageHealthy") && !is("Reconciling") && !is("Stalled") {
                Ok(cluster)
            } else {
                Err(cluster["status"].to_string())
            }
        })
    }

    /// Asks for a backup, and returns the Cluster once that has ended.
    #[track_caller]
    pub fn request_backup(&self) -> Value {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let request = COUNT.fetch_add(1, Ordering::Relaxed).to_string();
        self.patch(
            "kmc",
            NAME,
            &json!({"metadata": {"annotations": {"trefoil.dev/backup-requested": request}}}),
        );
        self.wait("kmc", NAME, |cluster| cluster["status"]["backup"]["lastRequest"] == request)
    }

    /// Returns its name.
    #[track_caller]
    pub fn back_up(&self) -> String {
        let cluster = self.request_backup();
        assert_eq!(condition(&cluster, "BackedUp")["status"], "True", "{}", condition(&cluster, "BackedUp"));
        cluster["status"]["backup"]["name"].as_str().unwrap().to_owned()
    }

    pub fn archive(&self, backup: &str) -> PathBuf {
        self.s3.folder(NAME, self.namespace()).join(format!("{backup}.tar.age"))
    }

    pub fn order_restore(&self, name: &str, spec: &Value) {
        let mut all = json!({"clusterName": NAME, "backup": "latest", "identitySecretName": "key"});
        json_patch::merge(&mut all, spec);
        self.create(&own_object("ClusterRestore", name, &all));
    }

    /// Returns the condition `Ready` once it is over.
    #[track_caller]
    pub fn restore(&self, name: &str, spec: &Value) -> Value {
        self.order_restore(name, spec);
        eventually_within(Duration::from_mins(5), "the restore to end", || self.restore_end(name))
    }

    /// Waits for what a restore tidies up after it has ended.
    #[track_caller]
    pub fn wait_tidied(&self, restore: &str) {
        self.wait("clusterrestores", restore, |it| it["metadata"]["finalizers"][0].is_null());
        for kind in ["secret", "job"] {
            self.wait_gone(kind, &format!("kmc-{NAME}-restore"));
        }
    }

    pub fn restore_end(&self, name: &str) -> Result<Value, Value> {
        let mut restore = self.get("clusterrestores", name);
        let is_over = ["Succeeded", "Failed"].iter().any(|phase| restore["status"]["phase"] == *phase);
        if is_over { Ok(condition(&restore, "Ready").clone()) } else { Err(restore["status"].take()) }
    }

    /// Runs a command that a message gives.
    #[track_caller]
    pub fn follow_advice(&self, command: &str) -> Run {
        Run::of(self.with_plugin(Path::new("sh")).args(["-ec", &command.replace("SECRET", "key")]))
    }

    /// The commands of `EarlierBackups`: to bring the data back, and to go on without it.
    #[track_caller]
    pub fn wait_earlier_backups(&self) -> [String; 2] {
        let cluster = self.wait_condition("kmc", NAME, "Stalled=True/EarlierBackupsFound");
        let parts: Vec<_> = condition(&cluster, "Stalled")["message"].as_str().unwrap().split('`').collect();
        [parts[1].to_owned(), parts[3].to_owned()]
    }

    pub fn pod_uids(&self) -> Vec<Value> {
        self.list("pod", "component in (cluster,etcd)")
            .iter()
            .map(|pod| pod["metadata"]["uid"].clone())
            .collect()
    }

    /// A client with the kubeconfig of a new request.
    #[track_caller]
    pub fn grant(&self, name: &str, spec: &Value) -> Kube {
        self.request_kubeconfig(name, spec);
        self.holder(name)
    }

    pub fn request_kubeconfig(&self, name: &str, spec: &Value) {
        let mut all = json!({"clusterName": NAME, "clusterRole": "cluster-admin"});
        json_patch::merge(&mut all, spec);
        self.create(&own_object("KubeconfigRequest", name, &all));
    }

    #[track_caller]
    pub fn holder(&self, request: &str) -> Kube {
        let uid = self.wait_condition("kcr", request, "Ready=True")["metadata"]["uid"].take();
        Kube::connect(&self.lab().sandbox().write(uid.as_str().unwrap(), self.secret_text(request, "value")))
    }

    /// Returns the token's id.
    #[track_caller]
    pub fn issue_join_token(&self, name: &str) -> String {
        let spec = json!({"clusterName": NAME});
        self.create(&json!({"apiVersion": "k0smotron.io/v1beta2", "kind": "JoinTokenRequest", "metadata": {"name": name}, "spec": spec}));
        self.wait_condition("jtr", name, "JoinTokenSecretCreated=True")["status"]["tokenID"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

fn own_object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "trefoil.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"keys.txt": text}})
}

/// A Secret with a provider of each kind. `letter` makes the keys, whose names stay the same.
pub fn encryption_config(name: &str, letter: char) -> Value {
    let keys = json!({"keys": [{"name": "key1", "secret": format!("{}A=", letter.to_string().repeat(42))}]});
    let rule = |(resource, provider): (&str, &str)| json!({"resources": [resource], "providers": [{provider: keys}]});
    let rules = [("secrets", "aescbc"), ("configmaps", "secretbox"), ("serviceaccounts", "aesgcm")].map(rule);
    let config = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules});
    secret(name, &config.to_string())
}

/// The part of a spec that gives such a Secret to the API server.
pub fn encrypted_by(secret: &str) -> Value {
    let api = json!({"extraArgs": {"encryption-provider-config": "/etc/encryption/keys.txt"}});
    json!({"k0sConfig": {"spec": {"api": api}}, "mounts": [{"path": "/etc/encryption", "secret": {"secretName": secret}}]})
}

const NOTES: &str = "/api/v1/namespaces/default/configmaps";

#[track_caller]
pub fn write_note(guest: &Kube, name: &str) {
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"note": "yes"}}});
    guest.create_patiently(NOTES, &note);
}

#[track_caller]
pub fn notes(guest: &Kube) -> Vec<String> {
    names(guest, &format!("{NOTES}?labelSelector=note"))
}

#[track_caller]
pub fn names(guest: &Kube, collection: &str) -> Vec<String> {
    let list = eventually("a list", || guest.read(collection));
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

/// The HTTP status with which a client is answered.
pub fn code(client: &Kube, path: &str) -> u16 {
    client.read(path).map_or_else(|refusal| refusal.code, |_| 200)
}

#[track_caller]
pub fn wait_code(client: &Kube, expected: u16) {
    eventually("the answer", || Some(code(client, NOTES)).filter(|it| *it != expected).map_or(Ok(()), Err));
}

pub fn files(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub const ROOT_CA: &str = "kube-root-ca.crt";

/// Does so for the controller manager, which a simulated control plane lacks.
pub fn publish_cas(site: &Site) -> Value {
    let data = json!({"ca.crt": site.secret_text("demo-ca", "tls.crt")});
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": ROOT_CA}, "data": data});
    site.hosted(NAME).create(&object)
}

//! Runs the pods of backups and restores in the API tier: each container is a process in a folder of its own.
//!
//! They keep to their working directory, so only etcd's addresses need replacing. No kubelet serves their logs.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Kube, Sandbox, hosted_etcd,
    json::{items, text},
    kubelet::{Container, Placed, Runner, State, UNPULLABLE_TAG},
    operator::isolated,
    programs, trefoil,
};

static PEAK: AtomicU64 = AtomicU64::new(0);

/// The most memory that Trefoil's program has been seen to take in a Job since the last call.
pub fn take_peak_kibibytes() -> u64 {
    PEAK.swap(0, Ordering::Relaxed)
}

/// Give it to [`Kubelet::add_runner`](crate::kubelet::Kubelet::add_runner).
pub struct HostedJobs;

impl Runner for HostedJobs {
    fn start(&self, placed: &Placed) -> Option<Box<dyn Container>> {
        let job = Job { pod: placed.pod.clone(), kube: placed.kube.clone(), sandbox: placed.sandbox.clone() };
        let is_pullable = job.containers().all(|it| !text(&it["image"]).ends_with(UNPULLABLE_TAG));
        if job.pod["metadata"]["labels"]["component"] != "etcd-backup" || !is_pullable {
            return None;
        }
        let state = Arc::new(Mutex::new(State::Unready));
        let handle = Arc::downgrade(&state);
        thread::spawn(move || job.run(&handle));
        Some(Box::new(state))
    }
}

impl Container for Arc<Mutex<State>> {
    fn state(&mut self) -> State {
        self.lock().clone()
    }
}

struct Job {
    pod: Value,
    kube: Kube,
    sandbox: Arc<Sandbox>,
}

impl Job {
    fn containers(&self) -> impl Iterator<Item = &Value> {
        items(&self.pod["spec"]["initContainers"]).chain(items(&self.pod["spec"]["containers"]))
    }

    /// Gives up when the pod has gone.
    fn run(&self, state: &Weak<Mutex<State>>) -> Option<()> {
        let home = self.sandbox.path(&format!("job-{}", text(&self.pod["metadata"]["uid"])));
        fs::create_dir_all(&home).ok()?;
        for volume in items(&self.pod["spec"]["volumes"]) {
            self.mount(volume, &home.join(text(&volume["name"])))?;
        }
        let mut ends = Vec::new();
        for container in self.containers() {
            let mut process = self.sandbox.spawn(self.command(container).current_dir(&home));
            let status = loop {
                state.upgrade()?;
                if container["command"].is_null() {
                    PEAK.fetch_max(process.kibibytes("VmHWM").unwrap_or(0), Ordering::Relaxed);
                }
                match process.exit_status() {
                    Some(status) => break status,
                    None => thread::sleep(Duration::from_millis(50)),
                }
            };
            let report = home.join("report");
            ends.push((
                status.code().unwrap_or(137),
                fs::read_to_string(&report).unwrap_or_else(|_| process.log_tail()),
            ));
            let _ = fs::remove_file(report);
            if !status.success() {
                break;
            }
        }
        let _ = fs::remove_dir_all(home);
        *state.upgrade()?.lock() = State::Ended(ends);
        Some(())
    }

    fn command(&self, container: &Value) -> Command {
        let word = |value: &Value| text(value).replace("$$", "$");
        let mut words = items(&container["command"]).chain(items(&container["args"])).map(word);
        let mut command = if container["command"].is_null() {
            entrypoint(text(&container["image"]))
        } else {
            Command::new(words.next().unwrap())
        };
        let path =
            format!("{}:{}", programs::path("etcd").parent().unwrap().display(), env::var("PATH").unwrap());
        command.args(words).env("PATH", path);
        for variable in items(&container["env"]).filter(|it| it["value"].is_string()) {
            command.env(
                text(&variable["name"]),
                hosted_etcd::on_loopback(self.kube.namespace(), &word(&variable["value"])),
            );
        }
        command
    }

    fn token(&self, audience: &Value) -> Option<String> {
        let account = text(&self.pod["spec"]["serviceAccountName"]);
        let path = format!("{}/{account}/token", self.kube.collection("serviceaccounts"));
        let answer =
            self.kube.request("POST", &path, "application/json", &json!({"spec": {"audiences": [audience]}}));
        Some(text(&answer.ok()?["status"]["token"]).to_owned())
    }

    fn mount(&self, volume: &Value, folder: &Path) -> Option<()> {
        if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() {
            return symlink(claim_folder(&self.kube, &self.sandbox, claim)?, folder).ok();
        }
        fs::create_dir(folder).ok()?;
        let write = |path: &str, content: &Value| {
            let path = folder.join(path);
            fs::create_dir_all(path.parent()?).ok()?;
            fs::write(path, BASE64_STANDARD.decode(content.as_str()?).ok()?).ok()
        };
        if let Some(secret) =
            volume["secret"]["secretName"].as_str().and_then(|name| read(&self.kube, "secret", name))
        {
            for (key, content) in secret["data"].as_object().into_iter().flatten() {
                let mut named = items(&volume["secret"]["items"]).peekable();
                if named.peek().is_none() {
                    write(key, content)?;
                }
                named
                    .filter(|item| item["key"] == **key)
                    .try_for_each(|item| write(text(&item["path"]), content))?;
            }
        }
        for source in items(&volume["projected"]["sources"]) {
            if let Some(projection) = source.get("serviceAccountToken") {
                fs::write(folder.join(text(&projection["path"])), self.token(&projection["audience"])?)
                    .ok()?;
                continue;
            }
            let source = &source["secret"];
            let secret = read(&self.kube, "secret", text(&source["name"]))?;
            items(&source["items"])
                .try_for_each(|item| write(text(&item["path"]), &secret["data"][text(&item["key"])]))?;
        }
        Some(())
    }
}

/// Today's build, unless the image's name is the path of another, such as a release.
fn entrypoint(image: &str) -> Command {
    if image.starts_with('/') { isolated(Path::new(image)) } else { trefoil() }
}

/// The folder behind a bound claim. It goes by the volume, so that a claim which is restored onto that finds its data.
pub fn claim_folder(kube: &Kube, sandbox: &Sandbox, claim: &str) -> Option<PathBuf> {
    let folder = sandbox.path(&format!("etcd-{}", read(kube, "pvc", claim)?["spec"]["volumeName"].as_str()?));
    fs::create_dir_all(&folder).ok().map(|()| folder)
}

/// Does not panic, since the lab may be stopping.
fn read(kube: &Kube, kind: &str, name: &str) -> Option<Value> {
    kube.read(&format!("{}/{name}", kube.collection(kind))).ok()
}

//! Real S3 servers. The usual one is rclone, with one bucket in a folder.

mod front;
mod seaweed;

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde_json::{Value, json};

pub use self::{
    front::{Front, Message},
    seaweed::Seaweed,
};
use crate::{Process, Sandbox, eventually, free_port, output_of, programs};

/// The access key of every server.
pub const KEY: &str = "trefoil-key";
/// Its secret.
pub const SECRET: &str = "trefoil/secret+text";

/// One of `rclone`, `age` and `age-keygen`.
pub fn program(name: &str) -> PathBuf {
    programs::installed("backup-tools", &["rclone", "age"]).join(name)
}

/// A new age identity as `age-keygen` writes it, and its recipient.
pub fn age_key(flags: &[&str]) -> (String, String) {
    let identity = output_of(Command::new(program("age-keygen")).args(flags), "").unwrap();
    let recipient = output_of(Command::new(program("age-keygen")).arg("-y"), &identity).unwrap();
    (identity, recipient.trim().to_owned())
}

/// It stops when dropped.
pub struct S3 {
    /// The bucket `backups`.
    pub bucket: PathBuf,
    /// Its host and port.
    pub address: String,
    process: Option<Process>,
    sandbox: Arc<Sandbox>,
}

impl S3 {
    /// Listens on `host`, and serves the buckets in `root`.
    pub fn start(sandbox: &Arc<Sandbox>, host: &str, root: &Path) -> Self {
        let bucket = root.join("backups");
        fs::create_dir_all(&bucket).unwrap();
        let mut server = Self {
            bucket,
            address: format!("{host}:{}", free_port()),
            process: None,
            sandbox: sandbox.clone(),
        };
        server.resume();
        server
    }

    /// Kills the server.
    pub fn halt(&mut self) {
        self.process = None;
    }

    /// Starts it again, on the same port.
    pub fn resume(&mut self) {
        let mut command = Command::new(program("rclone"));
        // Tests write to its folder, so it must not cache that for long. With no time at all, it spins.
        command.args(["serve", "s3", "--config=", "--dir-cache-time=10ms", "--addr", &self.address]);
        command.args(["--auth-key", &format!("{KEY},{SECRET}")]).arg(self.bucket.parent().unwrap());
        self.process = Some(self.sandbox.spawn(&mut command));
        eventually("the S3 server", || TcpStream::connect(&self.address));
    }

    /// The Secret `s3`, as `echo` and an editor on Windows leave its values.
    pub fn credentials() -> Value {
        let data = json!({"AWS_ACCESS_KEY_ID": format!("\u{feff}{KEY}\r\n"), "AWS_SECRET_ACCESS_KEY": format!("{SECRET}\n")});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"}, "stringData": data})
    }

    /// A Cluster's `store`.
    pub fn store(&self) -> Value {
        let endpoint = format!("http://{}/", self.address);
        json!({"s3": {"endpoint": endpoint, "bucket": "backups", "prefix": "/our $(fleet)/", "secretName": "s3"}})
    }

    /// The folder with a Cluster's archives.
    pub fn folder(&self, cluster: &str, namespace: &str) -> PathBuf {
        self.bucket.join("our $(fleet)").join(cluster).join(namespace)
    }
}

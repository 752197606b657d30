//! SeaweedFS, a second real S3 server. Unlike rclone it has Object Lock and virtual hosts.

use std::{fs, net::TcpStream, process::Command};

use serde_json::json;

use super::{KEY, SECRET};
use crate::{Process, Sandbox, eventually, free_port, programs};

/// It stops when dropped.
pub struct Seaweed {
    /// Its host and port.
    pub address: String,
    _process: Process,
}

impl Seaweed {
    /// It takes a host name below this for a bucket's.
    pub const DOMAIN: &str = "s3.localhost";

    /// It has no bucket yet.
    pub fn start(sandbox: &Sandbox) -> Self {
        let port = free_port();
        let folder = sandbox.path(&format!("seaweed-{port}"));
        fs::create_dir_all(&folder).unwrap();
        let user = json!({"name": "trefoil", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]});
        fs::write(folder.join("s3.json"), json!({"identities": [user]}).to_string()).unwrap();
        let mut command = Command::new(programs::installed("seaweedfs", &["seaweedfs"]).join("weed"));
        command.current_dir(&folder).args(["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]);
        command.args([
            "-master.peers=none",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=100",
            "-volume.minFreeSpace=0",
        ]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", &format!("-s3.port={port}")]);
        command.args([
            "-s3.domainName",
            Self::DOMAIN,
            "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock",
        ]);
        for flag in [
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
            "s3.port.grpc",
        ] {
            command.arg(format!("-{flag}={}", free_port()));
        }
        let (mut process, address) = (sandbox.spawn(&mut command), format!("127.0.0.1:{port}"));
        eventually("SeaweedFS", || {
            process.assert_running();
            TcpStream::connect(&address)
        });
        Self { address, _process: process }
    }
}

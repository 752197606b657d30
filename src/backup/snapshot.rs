//! Streams a snapshot from etcd's JSON gateway.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use aws_lc_rs::digest::SHA256_OUTPUT_LEN;
use k8s_openapi::ByteString;
use serde::Deserialize;

use super::task::paths;
use super::transport::{self, Download, PATIENCE, paced, read_text, send};
use super::trust::trusting;
use crate::hosted::x509;

/// etcd sends 32 KiB to a line.
const LINE_LIMIT: u64 = 4 << 20;

pub struct Snapshot {
    lines: BufReader<Download>,
    chunk: Cursor<Vec<u8>>,
    /// With the hash at its end.
    pub size: u64,
}

#[derive(Deserialize)]
struct Line {
    result: Chunk,
}

#[derive(Default, Deserialize)]
struct Chunk {
    blob: ByteString,
    #[serde(alias = "remainingBytes")]
    remaining_bytes: Option<String>,
}

impl Snapshot {
    /// With `must_be_current` it has every write that etcd has acknowledged, which takes a quorum.
    pub fn open(etcd_url: &str, must_be_current: bool) -> io::Result<Self> {
        let text = |file| read_text(&Path::new(paths::ETCD).join(file));
        let key = x509::key_for_tls(&text("client.key")?).map_err(io::Error::other)?;
        let tls = trusting(Some(&text("ca.crt")?))?
            .with_client_auth_cert(x509::certificates_for_tls(&text("client.crt")?), key);
        // A proxy is for the store. etcd is always inside the cluster.
        let (client, runtime) =
            (transport::client(tls.map_err(io::Error::other)?, Vec::new())?, transport::runtime()?);
        let call = |path: &str, body: &'static str| {
            let request = client.post(format!("{etcd_url}/v3/{path}")).body(body).build();
            runtime.block_on(send(&client, request.map_err(io::Error::other)?, 2 * PATIENCE))
        };
        // A member answers a read only once it has caught up with the leader, and gives a snapshot at any time.
        if must_be_current && !call("kv/range", r#"{"key": "AA=="}"#)?.status().is_success() {
            return Err(io::Error::other(
                "the etcd member cannot confirm that it has every write, which takes a quorum",
            ));
        }
        let answer = call("maintenance/snapshot", "{}")?;
        let mut lines = BufReader::new(Download::new(runtime, paced(answer, 2 * PATIENCE)));
        let Chunk { blob: ByteString(blob), remaining_bytes } = next_chunk(&mut lines)?;
        let remaining: u64 = remaining_bytes.map_or(Ok(0), |text| text.parse()).map_err(io::Error::other)?;
        Ok(Self {
            size: remaining + (blob.len() + SHA256_OUTPUT_LEN) as u64,
            lines,
            chunk: Cursor::new(blob),
        })
    }
}

/// Empty at the end of the stream.
fn next_chunk(lines: &mut impl BufRead) -> io::Result<Chunk> {
    let mut line = String::new();
    if lines.take(LINE_LIMIT).read_line(&mut line)? == 0 {
        return Ok(Chunk::default());
    }
    // A line that was cut short holds data, which no message may quote.
    let said = if line.contains("blob") { "its answer broke off" } else { line.trim() };
    serde_json::from_str(&line).map(|Line { result }| result).map_err(|_| io::Error::other(said))
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(next_chunk(&mut self.lines)?.blob.0);
        }
        self.chunk.read(buffer)
    }
}

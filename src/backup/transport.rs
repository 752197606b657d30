//! A Job's HTTP client, and its text files.

use std::error::Error;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::iter::successors;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream};
use futures::{Stream, TryStreamExt};
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, Request, Response};
use rustls::ClientConfig;
use tokio::runtime::Runtime;
use tokio::time::timeout;

/// How long a server may take over each [`STRETCH_BYTES`] of a body.
pub const PATIENCE: Duration = Duration::from_secs(30);
const STRETCH_BYTES: usize = 32 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It runs only while a blocking call waits on it, so nothing piles up in memory between two reads.
pub fn runtime() -> io::Result<Rc<Runtime>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map(Rc::new)
}

/// It uses no proxy but these, whatever the environment says.
pub fn client(tls: ClientConfig, proxies: Vec<Proxy>) -> io::Result<Client> {
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(Policy::none())
        .user_agent(concat!("trefoil/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    for proxy in proxies {
        builder = builder.proxy(proxy);
    }
    builder.build().map_err(cause)
}

/// The deadline is for the answer's headers.
pub async fn send(client: &Client, request: Request, deadline: Duration) -> io::Result<Response> {
    match timeout(deadline, client.execute(request)).await {
        Ok(answer) => answer.map_err(cause),
        Err(_) => Err(io::Error::new(ErrorKind::TimedOut, format!("no answer within {deadline:.0?}"))),
    }
}

/// A body that fails when it stalls or only trickles. The time that its reader takes does not count.
pub fn paced(answer: Response, patience: Duration) -> impl Stream<Item = io::Result<Bytes>> + Send + Sync {
    stream::try_unfold((answer, patience, 0), move |(mut answer, time_left, bytes)| async move {
        let start = Instant::now();
        let Ok(chunk) = timeout(time_left, answer.chunk()).await else {
            return Err(io::Error::new(ErrorKind::TimedOut, format!("it stalled for {patience:.0?}")));
        };
        let Some(chunk) = chunk.map_err(cause)? else { return Ok(None) };
        let bytes = bytes + chunk.len();
        if bytes >= STRETCH_BYTES {
            Ok(Some((chunk, (answer, patience, 0))))
        } else {
            Ok(Some((chunk, (answer, time_left.saturating_sub(start.elapsed()), bytes))))
        }
    })
}

/// Without the URL, which may hold a token.
fn cause(error: reqwest::Error) -> io::Error {
    let error = error.without_url();
    let causes: Vec<_> =
        successors(error.source(), |cause| (*cause).source()).map(ToString::to_string).collect();
    io::Error::other(if causes.is_empty() { error.to_string() } else { causes.join(": ") })
}

/// A body for blocking code.
pub struct Download {
    chunks: BoxStream<'static, io::Result<Bytes>>,
    chunk: Bytes,
    runtime: Rc<Runtime>,
}

impl Download {
    pub fn new(runtime: Rc<Runtime>, chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self { chunks: Box::pin(futures::StreamExt::fuse(chunks)), chunk: Bytes::new(), runtime }
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.runtime.block_on(self.chunks.try_next())? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(0),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?),
    )
}

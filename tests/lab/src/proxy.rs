//! A proxy between the operator and the real API server, which injects faults.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{StreamExt, stream};
use http::{Request, Response, header};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Bytes, Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use crate::{Kube, Lab, RUNTIME, block_on, chart};

type Body = UnsyncBoxBody<Bytes, io::Error>;
type Policy = Box<dyn FnMut(&Call) -> Fault + Send>;

/// A request on its way to the API server.
#[derive(Debug)]
pub struct Call<'a> {
    /// The URL's path.
    pub path: &'a str,
    /// Whether it would change something.
    pub is_write: bool,
    /// The URL's query.
    pub query: &'a str,
}

/// What becomes of a request.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// It is passed on, and so is its answer.
    None,
    /// It is answered with this HTTP status and never reaches the server.
    Refuse(u16),
    /// It is answered with 429, and this many seconds in `Retry-After`.
    Throttle(u16),
    /// The server carries it out, and the connection breaks before the answer.
    LoseReply,
    /// It never reaches the server and is never answered.
    Swallow,
    /// Its JSON body is changed on the way.
    Alter(fn(&mut Value)),
}

/// Listens on loopback, and calls the API server with the chart's service account.
pub struct Proxy {
    state: Arc<State>,
    kubeconfig: PathBuf,
    task: tokio::task::JoinHandle<()>,
}

struct State {
    upstream: kube::Client,
    policy: Mutex<Policy>,
    /// Each change ends the watches that are open.
    cuts: watch::Sender<()>,
    /// The end of the paths whose watches deliver nothing.
    held: watch::Sender<Option<&'static str>>,
    /// Has a receiver for each request that the server has not answered yet.
    in_flight: watch::Sender<()>,
    /// The paths whose next watch is told that its version is too old.
    expired: Mutex<BTreeSet<String>>,
    watched: Mutex<BTreeSet<String>>,
}

impl Proxy {
    /// Starts one that injects nothing yet.
    pub fn start(lab: &Lab) -> Self {
        Self::with_kubeconfig(lab, &lab.account_kubeconfig("trefoil"))
    }

    /// One that calls the API server with other credentials.
    pub fn with_kubeconfig(lab: &Lab, kubeconfig: &Path) -> Self {
        let state = Arc::new(State {
            upstream: Kube::connect(kubeconfig).client(),
            policy: Mutex::new(Box::new(|_| Fault::None)),
            cuts: watch::Sender::new(()),
            held: watch::Sender::new(None),
            in_flight: watch::Sender::new(()),
            expired: Mutex::default(),
            watched: Mutex::default(),
        });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let kubeconfig = lab.kubeconfig_for(&server, chart::NAMESPACE, "trefoil");
        Self { task: RUNTIME.spawn(accept(listener, state.clone())), state, kubeconfig }
    }

    /// A kubeconfig that leads through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Decides the fate of each request from now on.
    pub fn set_policy(&self, policy: impl FnMut(&Call) -> Fault + Send + 'static) {
        *self.state.policy.lock() = Box::new(policy);
    }

    /// Waits until the server has answered every request that was passed on.
    pub fn drain(&self) {
        let answered = async {
            tokio::time::timeout(std::time::Duration::from_mins(2), self.state.in_flight.closed()).await
        };
        block_on(answered).expect("a request is still in flight");
    }

    /// Breaks the connection of every open watch.
    pub fn cut_watches(&self) {
        self.state.cuts.send_replace(());
    }

    /// Cuts every watch, and makes each list again instead of resuming.
    pub fn expire_watches(&self) {
        self.state.expired.lock().clone_from(&self.state.watched.lock());
        self.cut_watches();
    }

    /// While true, watches deliver nothing, so that the operator's caches go stale.
    pub fn hold_events(&self, hold: bool) {
        self.state.held.send_replace(hold.then_some(""));
    }

    /// Likewise for the watches whose path ends in `resource`, until `hold_events(false)`.
    pub fn hold_events_of(&self, resource: &'static str) {
        self.state.held.send_replace(Some(resource));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((connection, _)) = listener.accept().await {
        connection.set_nodelay(true).unwrap();
        let state = state.clone();
        let service = service_fn(move |request| state.clone().relay(request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
    }
}

impl State {
    async fn relay(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let mut body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let path = head.uri.path().to_owned();
        let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
        let fault = self.policy.lock()(&Call {
            path: &path,
            query: head.uri.query().unwrap_or_default(),
            is_write: head.method != http::Method::GET,
        });
        match fault {
            Fault::Refuse(code) => return Ok(answer(code, &status(code))),
            Fault::Throttle(seconds) => {
                let mut refusal = answer(429, &status(429));
                refusal.headers_mut().insert(header::RETRY_AFTER, seconds.into());
                return Ok(refusal);
            }
            Fault::Swallow => return std::future::pending().await,
            _ if is_watch && self.expired.lock().remove(&path) => {
                return Ok(answer(200, &json!({"type": "ERROR", "object": status(410)})));
            }
            Fault::Alter(alter) => {
                let mut sent = serde_json::from_slice(&body)?;
                alter(&mut sent);
                body = sent.to_string().into();
                head.headers.remove(header::CONTENT_LENGTH);
            }
            Fault::None | Fault::LoseReply => {}
        }
        head.headers.remove(header::HOST);
        head.headers.remove(header::AUTHORIZATION);
        // A task of its own, so that the server finishes the request even if the operator is killed meanwhile.
        let (upstream, in_flight) = (self.upstream.clone(), self.in_flight.subscribe());
        let sending = tokio::spawn(async move {
            let _in_flight = in_flight;
            upstream.send(Request::from_parts(head, body.into())).await
        });
        let response = sending.await?.map_err(io::Error::other)?;
        if matches!(fault, Fault::LoseReply) {
            return Err(io::Error::other("the reply was lost"));
        }
        let response = response.map(|body| body.map_err(io::Error::other).boxed_unsync());
        if !is_watch {
            return Ok(response);
        }
        self.watched.lock().insert(path.clone());
        Ok(response.map(|events| self.interruptible(path, events)))
    }

    fn interruptible(&self, path: String, events: Body) -> Body {
        let (mut cuts, held) = (self.cuts.subscribe(), self.held.subscribe());
        let delayed = events.into_data_stream().then(move |chunk| {
            let (mut held, path) = (held.clone(), path.clone());
            async move {
                let _ = held.wait_for(|held| held.is_none_or(|end| !path.ends_with(end))).await;
                chunk.map(Frame::data)
            }
        });
        let broken = stream::once(async { Err(io::Error::other("the watch was cut")) });
        StreamBody::new(delayed.take_until(async move { cuts.changed().await }).chain(broken)).boxed_unsync()
    }
}

fn status(code: u16) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "injected fault"})
}

fn answer(code: u16, body: &Value) -> Response<Body> {
    let body = format!("{body}\n").map_err(|never| match never {}).boxed_unsync();
    Response::builder().status(code).header(header::CONTENT_TYPE, "application/json").body(body).unwrap()
}

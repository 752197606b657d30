//! Builds the operator's clients.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::USER_AGENT;
use http::{HeaderValue, Method, Request, Response};
use http_body_util::Limited;
use kube::Config;
use kube::client::ClientBuilder;
use tower::Service;
use tower::layer::layer_fn;
use tower::util::MapResponseLayer;

use super::Api;
use super::throttle::Throttle;
use crate::runtime::metrics::Metrics;

/// How Trefoil introduces itself to an API server.
pub const PRODUCT: &str = concat!("trefoil/", env!("CARGO_PKG_VERSION"));

/// More than a page of a list. A watch that has brought this much is cut.
const FOREIGN_ANSWER_BYTES: usize = 8 << 20;

pub fn connect(config: Config, metrics: &Arc<Metrics>) -> Result<Api, kube::Error> {
    let throttle = Throttle::default();
    let noting =
        layer_fn(|inner| Noting { inner, throttle: throttle.clone(), metrics: Some(metrics.clone()) });
    let client = ClientBuilder::try_from(prepared(config))?.with_layer(&noting).build();
    Ok(Api { throttle, ..Api::new(client) })
}

impl Api {
    /// A connection to a server that a user has named, and whose answers are therefore limited in size. It stops
    /// writing when this one does.
    pub fn to_foreign(&self, config: Config) -> Result<Self, kube::Error> {
        let limit = MapResponseLayer::new(|answer: Response<_>| {
            answer.map(|body| Limited::new(body, FOREIGN_ANSWER_BYTES))
        });
        let throttle = Throttle::default();
        let noting = layer_fn(|inner| Noting { inner, throttle: throttle.clone(), metrics: None });
        let client =
            ClientBuilder::try_from(prepared(config))?.with_layer(&limit).with_layer(&noting).build();
        Ok(Self { fence: self.fence.clone(), throttle, ..Self::new(client) })
    }
}

fn prepared(mut config: Config) -> Config {
    // kube would repeat any verb for minutes. Controllers back off per object instead, and look again first.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    config.headers.push((USER_AGENT, HeaderValue::from_static(PRODUCT)));
    config
}

/// Notes the pauses that answers ask for, and counts requests by verb and response code.
struct Noting<S> {
    inner: S,
    throttle: Throttle,
    metrics: Option<Arc<Metrics>>,
}

impl<S, Sent, Received> Service<Request<Sent>> for Noting<S>
where
    S: Service<Request<Sent>, Response = Response<Received>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Sent>) -> Self::Future {
        let verb = match *request.method() {
            Method::POST => "create",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if request.uri().query().is_some_and(|query| query.contains("watch=true")) => "watch",
            _ => "get",
        };
        let (metrics, throttle, uri) = (self.metrics.clone(), self.throttle.clone(), request.uri().clone());
        let note = move |answer: &Result<S::Response, S::Error>| {
            if let Ok(answer) = answer {
                throttle.note(&uri, answer);
            }
            if let Some(metrics) = metrics {
                metrics.count_request(verb, answer.as_ref().map_or(0, |response| response.status().as_u16()));
            }
        };
        self.inner.call(request).inspect(note).boxed()
    }
}

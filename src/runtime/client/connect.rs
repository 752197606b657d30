//! Builds the operator's one client.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::USER_AGENT;
use http::{HeaderValue, Method, Request, Response};
use kube::Config;
use kube::client::ClientBuilder;
use tower::Service;
use tower::layer::layer_fn;

use super::Api;
use crate::runtime::metrics::Metrics;

/// How Trefoil introduces itself to an API server.
pub const PRODUCT: &str = concat!("trefoil/", env!("CARGO_PKG_VERSION"));

pub fn connect(mut config: Config, metrics: &Arc<Metrics>) -> Result<Api, kube::Error> {
    // kube would repeat any verb for minutes. Controllers back off per object instead, and look again first.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    config.headers.push((USER_AGENT, HeaderValue::from_static(PRODUCT)));
    let counting = layer_fn(|inner| Counting { inner, metrics: metrics.clone() });
    Ok(Api::new(ClientBuilder::try_from(config)?.with_layer(&counting).build()))
}

/// Counts requests by verb and response code.
struct Counting<S> {
    inner: S,
    metrics: Arc<Metrics>,
}

impl<S, Sent, Received> Service<Request<Sent>> for Counting<S>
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
        let metrics = self.metrics.clone();
        let count = move |answer: &Result<S::Response, S::Error>| {
            metrics.count_request(verb, answer.as_ref().map_or(0, |response| response.status().as_u16()));
        };
        self.inner.call(request).inspect(count).boxed()
    }
}

//! Probes and metrics over HTTP.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::Listener;
use http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::metrics::Metrics;
use super::task::Task;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// One more closes the oldest, so that idle clients neither use up the files nor keep a probe out.
const MOST_CONNECTIONS: usize = 32;

/// `[::]` means every interface, also where the kernel has no IPv6.
pub async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}

/// Liveness never depends on the API server: a restart would not mend an outage there.
pub async fn serve(mut listener: TcpListener, metrics: Arc<Metrics>, has_started: Arc<AtomicBool>) {
    let ready = move || async move {
        if has_started.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
        }
    };
    let scrape = move || async move {
        let page = metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        page.map(|page| ([(CONTENT_TYPE, OPEN_METRICS)], page))
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    let mut connections = VecDeque::<Task<_>>::new();
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|connection| !connection.has_ended());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front();
        }
        let service = TowerToHyperService::new(routes.clone());
        connections
            .push_back(Task::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service)));
        // The file of the oldest is closed only once its task has had a turn.
        tokio::task::yield_now().await;
    }
}

//! Probes and metrics over HTTP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;
use tracing::error;

use super::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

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
pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, has_started: Arc<AtomicBool>) {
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
    if let Err(error) = axum::serve(listener, routes).await {
        error!(%error, "HTTP server stopped");
    }
}

//! The life of `trefoil run`: start-up, leadership and shutdown.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use super::client::connect;
use super::context::Options;
use super::leader::Election;
use super::metrics::Metrics;
use super::{Api, ApiError, Context, http, sockets};

/// Why the process cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("no cluster is configured: set KUBECONFIG to a kubeconfig file, or run Trefoil in a pod ({0})")]
    NoCluster(#[source] Box<kube::config::InferConfigError>),
    #[error("the credentials for {server} are unusable: check the kubeconfig ({cause})")]
    Credentials { server: String, cause: Box<kube::Error> },
    #[error(
        "cannot reach the cluster at {server}: check that it is up and that KUBECONFIG names the right one ({cause})"
    )]
    Unreachable { server: String, cause: ApiError },
    #[error("cannot listen on {address}: choose another address with --http-addr ({cause})")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot set up the process: {0}")]
    System(#[from] io::Error),
    #[error("lost the leader's Lease; exiting so that only one replica writes")]
    LeaseLost,
}

/// Runs `controllers` until SIGTERM or SIGINT.
///
/// Running reconciles are dropped, not awaited: each must survive a crash at any step anyway.
pub fn run(options: Options, controllers: impl AsyncFnOnce(Context)) -> Result<(), StartError> {
    sockets::raise_limit();
    // One thread is ample, and a second would cost an allocator arena.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut election = None;
        tokio::select! {
            result = operate(options, &mut election, controllers) => return result,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        if let Some(election) = election {
            election.resign().await;
        }
        info!("stopped");
        Ok(())
    });
    runtime.shutdown_background();
    result
}

async fn operate(
    mut options: Options,
    election: &mut Option<Election>,
    controllers: impl AsyncFnOnce(Context),
) -> Result<(), StartError> {
    let (metrics, has_started) = (Arc::new(Metrics::new()), Arc::new(AtomicBool::new(false)));
    let config = kube::Config::infer().await.map_err(|error| StartError::NoCluster(error.into()))?;
    let address = options.http_addr;
    let listener = http::listen(address).await.map_err(|cause| StartError::Listen { address, cause })?;
    let http_addr = listener.local_addr()?;
    tokio::spawn(http::serve(listener, metrics.clone(), has_started.clone()));

    options.own_namespace.clone_from(&config.default_namespace);
    options.leader_elect_namespace.get_or_insert_with(|| config.default_namespace.clone());
    let mut api = reach(config, &metrics).await?;
    // A standby is ready too, or a rolling update would wait for ever.
    has_started.store(true, Ordering::Relaxed);
    info!(version = env!("CARGO_PKG_VERSION"), %http_addr, "started");

    if let Some(namespace) = options.lease_namespace() {
        let fence = election.insert(Election::new(api.unthrottled(), namespace.to_owned())).win().await;
        api = api.fenced(fence);
    }
    metrics.set_leader();
    let controllers = controllers(Context::new(api, options, metrics));
    let Some(election) = election else {
        controllers.await;
        return Ok(());
    };
    tokio::select! {
        () = controllers => Ok(()),
        () = election.hold() => Err(StartError::LeaseLost),
    }
}

async fn reach(config: kube::Config, metrics: &Arc<Metrics>) -> Result<Api, StartError> {
    let server = config.cluster_url.to_string();
    let api = match connect(config, metrics) {
        Ok(api) => api,
        Err(cause) => return Err(StartError::Credentials { server, cause: cause.into() }),
    };
    match api.discover("v1", "Namespace").await {
        // A busy server is there, and the watches will wait for it.
        Err(cause) if !matches!(cause.code(), Some(429 | 500..)) => {
            Err(StartError::Unreachable { server, cause })
        }
        _ => Ok(api),
    }
}

//! A watch that outlasts outages, missing rights and absent CRDs, and says which it faces.

mod health;

use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::core::{ApiResource, Status};
use kube::runtime::watcher::{self, Event, watcher};
use tracing::{info, warn};

use self::health::Health;
use super::client::{Api, ApiError, PAGE_SIZE};
use super::metrics::Metrics;
use crate::k8s::Object;

/// kube puts no deadline on a list.
const PAGE_DEADLINE: Duration = Duration::from_mins(1);

/// Which objects to watch.
#[derive(Debug, Clone)]
pub struct Watch {
    pub(super) resource: ApiResource,
    pub(super) namespace: Option<String>,
    config: watcher::Config,
}

impl Watch {
    pub(super) fn new(resource: &ApiResource, namespace: Option<&str>) -> Self {
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        Self { resource: resource.clone(), namespace: namespace.map(str::to_owned), config }
    }

    /// For a kind that has no namespaces.
    pub fn cluster_scoped(mut self) -> Self {
        self.namespace = None;
        self
    }

    pub fn labels(mut self, selector: &str) -> Self {
        self.config = self.config.labels(selector);
        self
    }
}

/// Why a watch has nothing to offer.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unavailable {
    #[error("the cluster does not serve {0}")]
    Absent(String),
    #[error(transparent)]
    Forbidden(ApiError),
    #[error(transparent)]
    Failing(ApiError),
}

impl Unavailable {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Absent(_) => "KindNotServed",
            Self::Forbidden(error) | Self::Failing(error) => error.reason(),
        }
    }
}

/// Passes every event to `sink`, for as long as it is polled. After an `Err`, a fresh list follows.
///
/// An outage is not reported as an `Err`: the last known state is still the best one. Unless it is brief, an
/// `Init` marks that state as old at once, and it stays so until a new list is done.
pub(super) async fn follow(
    api: &Api,
    metrics: &Metrics,
    watch: &Watch,
    mut sink: impl FnMut(Result<Event<Object>, Unavailable>),
) {
    let Watch { resource, namespace, config } = watch;
    let objects = match namespace {
        Some(namespace) => kube::Api::<Object>::namespaced_with(api.client().clone(), namespace, resource),
        None => kube::Api::all_with(api.client().clone(), resource),
    };
    let mut health = Health::default();
    loop {
        let mut events = watcher(objects.clone(), config.clone()).boxed();
        let mut is_listing = true;
        loop {
            let deadline = if is_listing { PAGE_DEADLINE } else { Duration::MAX };
            let error = match tokio::time::timeout(deadline, events.next()).await {
                Ok(None) => break,
                Ok(Some(Ok(event))) => {
                    is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    if !is_listing && health.succeed() {
                        info!(kind = resource.kind, "watch works again");
                    }
                    sink(Ok(event));
                    continue;
                }
                Ok(Some(Err(error))) => {
                    ApiError::from_kube("watch", &resource.kind, "objects", cause_of(error))
                }
                // Reported as a gateway's timeout would be, so that the list starts afresh.
                Err(_) => {
                    health.time_out();
                    let status =
                        Status::failure("the API server did not answer in time", "Timeout").with_code(504);
                    ApiError::from_kube("list", &resource.kind, "objects", kube::Error::Api(status.boxed()))
                }
            };
            let reaction = health.fail(error.code(), Instant::now());
            let unavailable = classify(resource, error);
            if !matches!(unavailable, Unavailable::Absent(_)) {
                metrics.count_watch_error(resource);
            }
            if reaction.warns {
                warn!(kind = resource.kind, error = %unavailable, "watch is failing; retrying");
            }
            if !reaction.keeps_state {
                sink(Err(unavailable));
            } else if !reaction.resumes {
                sink(Ok(Event::Init));
            }
            tokio::time::sleep(reaction.pause).await;
            if !reaction.resumes {
                break;
            }
        }
    }
}

fn classify(resource: &ApiResource, error: ApiError) -> Unavailable {
    match error.code() {
        Some(404) => Unavailable::Absent(format!("{} in {}", resource.kind, resource.api_version)),
        Some(403) => Unavailable::Forbidden(error),
        _ => Unavailable::Failing(error),
    }
}

fn cause_of(error: watcher::Error) -> kube::Error {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => cause,
        watcher::Error::WatchError(status) => kube::Error::Api(status),
        other @ watcher::Error::NoResourceVersion => kube::Error::Service(other.into()),
    }
}

//! A watch that outlasts outages, missing rights and absent CRDs, and says which it faces.

mod health;
mod requests;

use std::sync::Arc;

use kube::core::ApiResource;
use kube::runtime::watcher::Event;
use tracing::{info, warn};

use self::health::Health;
use super::client::{Api, ApiError};
use super::metrics::Metrics;
use crate::k8s::Object;

/// Which objects to watch.
#[derive(Clone)]
pub struct Watch {
    pub(super) resource: ApiResource,
    pub(super) namespace: Option<String>,
    is_cluster_scoped: bool,
    selector: Option<String>,
    fields: Option<String>,
    filter: Option<Filter>,
    reads_metadata_only: bool,
    /// Whether its list is empty, so that it brings only what changes from then on.
    pub(super) skips_list: bool,
}

type Filter = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

impl Watch {
    pub(super) fn new(resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            resource: resource.clone(),
            namespace: namespace.map(str::to_owned),
            is_cluster_scoped: false,
            selector: None,
            fields: None,
            filter: None,
            reads_metadata_only: false,
            skips_list: false,
        }
    }

    /// For a kind that has no namespaces.
    pub fn cluster_scoped(mut self) -> Self {
        (self.namespace, self.is_cluster_scoped) = (None, true);
        self
    }

    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.namespace = Some(namespace.to_owned());
        self
    }

    pub fn labels(mut self, selector: &str) -> Self {
        self.selector = Some(selector.to_owned());
        self
    }

    pub fn fields(mut self, selector: &str) -> Self {
        self.fields = Some(selector.to_owned());
        self
    }

    /// Its changes come without the objects' contents.
    pub fn metadata_only(mut self) -> Self {
        self.reads_metadata_only = true;
        self
    }

    /// Passes over the other objects, where the server cannot be trusted to bound their number.
    pub fn only(mut self, is_wanted: impl Fn(&Object) -> bool + Send + Sync + 'static) -> Self {
        self.filter = Some(Arc::new(is_wanted));
        self
    }

    fn sift(&self, event: Event<Object>) -> Option<Event<Object>> {
        let is_unwanted = |object: &Object| self.filter.as_ref().is_some_and(|is_wanted| !is_wanted(object));
        match event {
            Event::InitApply(object) if is_unwanted(&object) => None,
            Event::Apply(object) if is_unwanted(&object) => Some(Event::Delete(object)),
            event => Some(event),
        }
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
/// An outage is not reported as an `Err`: the last known state is still the best one. An `Init` marks that state
/// as old at once, and it stays so until a new list is done.
///
/// kube's `watcher` is not used, since it resumes from its last version whatever became of the server.
pub(super) async fn follow(
    api: &Api,
    metrics: &Metrics,
    watch: &Watch,
    mut sink: impl FnMut(Result<Event<Object>, Unavailable>),
) {
    let (resource, mut health, mut version) = (&watch.resource, Health::default(), None);
    loop {
        let pass_on = |event| watch.sift(event).into_iter().for_each(|event| sink(Ok(event)));
        let result = match &mut version {
            Some(version) => watch.stream(api, version, pass_on).await,
            None => watch.list(api, pass_on).await.map(|listed| version = listed),
        };
        let Err(error) = result else {
            if health.succeed() {
                info!(kind = resource.kind, "watch works again");
            }
            continue;
        };
        let (reaction, unavailable) = (health.fail(error.code()), classify(resource, error));
        if !matches!(unavailable, Unavailable::Absent(_)) {
            metrics.count_watch_error(resource);
        }
        if reaction.warns {
            warn!(kind = resource.kind, error = %unavailable, "watch is failing; retrying");
        }
        version.take_if(|_| !reaction.resumes);
        if !reaction.keeps_state {
            sink(Err(unavailable));
        } else if !reaction.resumes {
            sink(Ok(Event::Init));
        }
        tokio::time::sleep(reaction.pause).await;
    }
}

fn classify(resource: &ApiResource, error: ApiError) -> Unavailable {
    match error.code() {
        Some(404) => Unavailable::Absent(format!("{} in {}", resource.kind, resource.api_version)),
        Some(403) => Unavailable::Forbidden(error),
        _ => Unavailable::Failing(error),
    }
}

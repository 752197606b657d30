//! A watch that outlasts outages, missing rights and absent CRDs, and says which it faces.

mod health;
mod requests;

use std::sync::Arc;

use kube::core::ApiResource;
use kube::runtime::watcher::Event;
use tracing::{info, warn};

use self::health::{Health, Known};
use self::requests::End;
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
/// An outage is not reported as an `Err`. An `Init` marks the last known state as old at once, and it stays so until
/// a new list is done. An outage that one watch finds ends every stream from that server, so that no controller
/// sees one kind from before a restore of etcd and another from after it.
///
/// kube's `watcher` is not used, since it resumes from its last version whatever became of the server.
pub(super) async fn follow(
    api: &Api,
    metrics: &Metrics,
    watch: &Watch,
    mut sink: impl FnMut(Result<Event<Object>, Unavailable>),
) {
    let (resource, mut health, mut version) = (&watch.resource, Health::default(), None);
    let mut outages = api.outages.subscribe();
    loop {
        let pass_on = |event| watch.sift(event).into_iter().for_each(|event| sink(Ok(event)));
        let result = if let Some(version) = &mut version {
            tokio::select! {
                biased;
                _ = outages.changed() => Err(watch.failure(kube::Error::Service("the API server was away".into()))),
                end = watch.stream(api, version, pass_on) => end.map(Some),
            }
        } else {
            outages.mark_unchanged();
            watch.list(api, pass_on).await.map(|listed| version = listed).map(|()| None)
        };
        let (reaction, unavailable) = match result {
            Ok(Some(End::Early(error))) => (health.end_early(), Unavailable::Failing(error)),
            Err(error) => (health.fail(error.code()), classify(resource, error)),
            Ok(end) => {
                if health.succeed(end.is_some()) {
                    info!(kind = resource.kind, "watch works again");
                }
                continue;
            }
        };
        if !matches!(unavailable, Unavailable::Absent(_)) {
            metrics.count_watch_error(resource);
        }
        if reaction.warns {
            warn!(kind = resource.kind, error = %unavailable, "watch is failing; retrying");
        }
        version.take_if(|_| !reaction.resumes);
        match reaction.state {
            Known::Current => {}
            Known::Old => sink(Ok(Event::Init)),
            Known::Nothing => sink(Err(unavailable)),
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

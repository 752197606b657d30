//! The two requests of a watch: the list, and the stream of changes after it.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::runtime::watcher::Event;
use tokio::time::timeout;

use super::Watch;
use crate::k8s::Object;
use crate::runtime::client::{Api, ApiError};
use crate::runtime::task::TimeSlice;

/// The server ends each stream after this time, which shows that the connection is alive.
const STREAM_SECONDS: u32 = 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(STREAM_SECONDS as u64 + 5);
/// A stream that ends sooner was ended by a server that is going down.
const SHORTEST_STREAM: Duration = Duration::from_secs(STREAM_SECONDS as u64 - 1);

impl Watch {
    /// Returns the version from which to go on.
    pub(super) async fn list(
        &self,
        api: &Api,
        mut sink: impl FnMut(Event<Object>),
    ) -> Result<Option<String>, ApiError> {
        let objects = api.objects(&self.resource, self.namespace.as_deref().unwrap_or_default());
        let mut pages =
            objects.pages(ListParams { label_selector: self.selector.clone(), ..ListParams::default() });
        sink(Event::Init);
        while let Some(page) = pages.next().await? {
            let mut slice = TimeSlice::start();
            for object in page {
                sink(Event::InitApply(object));
                slice.yield_if_spent().await;
            }
        }
        sink(Event::InitDone);
        Ok(pages.version)
    }

    /// Follows the changes after `version`, and moves that on. Succeeds if the stream ran its full time.
    pub(super) async fn stream(
        &self,
        api: &Api,
        version: &mut String,
        sink: impl FnMut(Event<Object>),
    ) -> Result<(), ApiError> {
        let result = self.read_stream(api.client().clone(), version, sink).await;
        result.map_err(|error| ApiError::from_kube("watch", &self.resource.kind, "objects", error))
    }

    async fn read_stream(
        &self,
        client: kube::Client,
        version: &mut String,
        mut sink: impl FnMut(Event<Object>),
    ) -> kube::Result<()> {
        let objects = match &self.namespace {
            Some(namespace) => kube::Api::<Object>::namespaced_with(client, namespace, &self.resource),
            None => kube::Api::all_with(client, &self.resource),
        };
        let params = WatchParams { label_selector: self.selector.clone(), ..WatchParams::default() }
            .timeout(STREAM_SECONDS);
        let silent = |_| kube::Error::Service("the API server has fallen silent".into());
        let (started, first, mut slice) = (Instant::now(), version.clone(), TimeSlice::start());
        let mut events =
            pin!(timeout(LONGEST_SILENCE, objects.watch(&params, &first)).await.map_err(silent)??);
        while let Some(event) = timeout(LONGEST_SILENCE, events.next()).await.map_err(silent)? {
            let (object, event): (_, fn(_) -> _) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Event::Apply),
                WatchEvent::Deleted(object) => (object, Event::Delete),
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            object.resource_version().clone_into(version);
            sink(event(object));
            slice.yield_if_spent().await;
        }
        if started.elapsed() < SHORTEST_STREAM {
            return Err(kube::Error::Service("the API server ended the watch early".into()));
        }
        Ok(())
    }
}

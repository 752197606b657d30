//! The two requests of a watch: the list, and the stream of changes after it.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use kube::runtime::watcher::Event;
use tokio::time::timeout;

use super::Watch;
use crate::k8s::Object;
use crate::runtime::client::{Api, ApiError};
use crate::runtime::task::TimeSlice;

/// The server ends each stream after this time, which shows that the connection is alive.
const STREAM_SECONDS: u32 = 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(STREAM_SECONDS as u64 + 5);
/// A stream that ends sooner was cut: by a proxy, or by a server that is going down.
const SHORTEST_STREAM: Duration = Duration::from_secs(STREAM_SECONDS as u64 - 1);
/// A proxy that cuts streams sooner than this lets no event through, and only lists are left.
const SHORTEST_CUT_STREAM: Duration = Duration::from_millis(500);
/// A server that answers within this time of a cut has not been away.
const PROMPTLY: Duration = Duration::from_secs(2);

/// How a stream has ended, if the server has not been away.
pub(super) enum End {
    /// The next stream goes on from where this one was.
    Resumable,
    /// No stream can be held open, so lists have to do.
    Early(ApiError),
}

impl Watch {
    /// Returns the version from which to go on.
    pub(super) async fn list(
        &self,
        api: &Api,
        mut sink: impl FnMut(Event<Object>),
    ) -> Result<Option<String>, ApiError> {
        sink(Event::Init);
        if self.skips_list {
            let version = self.present_version(api).await?;
            sink(Event::InitDone);
            return Ok(Some(version.to_string()));
        }
        let objects = api.objects(&self.resource, self.namespace.as_deref().unwrap_or_default());
        let (label_selector, field_selector) = (self.selector.clone(), self.fields.clone());
        let mut pages = objects.pages(ListParams { label_selector, field_selector, ..ListParams::default() });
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

    /// Follows the changes after `version`, and moves that on.
    pub(super) async fn stream(
        &self,
        api: &Api,
        version: &mut String,
        sink: impl FnMut(Event<Object>),
    ) -> Result<End, ApiError> {
        let number = |version: &str| version.parse::<u64>().unwrap_or(u64::MAX);
        // Events get no bookmarks, so without this a quiet watch would fall behind etcd's compaction.
        let at_start = if self.skips_list { self.present_version(api).await? } else { 0 };
        let path = api.objects(&self.resource, self.namespace.as_deref().unwrap_or_default()).path;
        let (client, started) = (api.client(&path).await, Instant::now());
        let (ended, lasted) = (self.read_stream(client, &path, version, sink).await, started.elapsed());
        let (was_cut, error) = match ended {
            Ok(()) if lasted >= SHORTEST_STREAM => {
                if at_start > number(version) {
                    *version = at_start.to_string();
                }
                return Ok(End::Resumable);
            }
            Ok(()) => (true, self.failure(kube::Error::Service("the watch ended early".into()))),
            Err(error) => (matches!(error, kube::Error::ReadEvents(_)), self.failure(error)),
        };
        if matches!(error.code(), Some(404 | 410 | 429)) {
            return Err(error);
        }
        // A server that has been restored to an older state would wait in silence for our version.
        let present = if lasted < LONGEST_SILENCE {
            timeout(PROMPTLY, self.present_version(api)).await.ok()
        } else {
            None
        };
        match present {
            Some(Ok(present)) if present >= number(version) => {
                Ok(if was_cut && lasted >= SHORTEST_CUT_STREAM { End::Resumable } else { End::Early(error) })
            }
            Some(Err(absent)) if absent.is_not_found() => Err(absent),
            _ => {
                api.outages.send_replace(());
                Err(error)
            }
        }
    }

    async fn present_version(&self, api: &Api) -> Result<u64, ApiError> {
        // Any one namespace makes it the read of a single key.
        let namespace =
            self.namespace.as_deref().unwrap_or(if self.is_cluster_scoped { "" } else { "default" });
        api.objects(&self.resource, namespace).present_version().await
    }

    pub(super) fn failure(&self, error: kube::Error) -> ApiError {
        ApiError::from_kube("watch", &self.resource.kind, "objects", error)
    }

    async fn read_stream(
        &self,
        client: &kube::Client,
        path: &str,
        version: &mut String,
        mut sink: impl FnMut(Event<Object>),
    ) -> kube::Result<()> {
        let (label_selector, field_selector) = (self.selector.clone(), self.fields.clone());
        let params =
            WatchParams { label_selector, field_selector, ..WatchParams::default() }.timeout(STREAM_SECONDS);
        let build = if self.reads_metadata_only { Request::watch_metadata } else { Request::watch };
        let request = build(&Request::new(path), &params, version).map_err(kube::Error::BuildRequest)?;
        let silent = |_| kube::Error::Service("the API server has fallen silent".into());
        let events = timeout(LONGEST_SILENCE, client.request_events::<Object>(request)).await;
        let (mut events, mut slice) = (pin!(events.map_err(silent)??), TimeSlice::start());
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
        Ok(())
    }
}

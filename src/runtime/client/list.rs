//! Lists objects a page at a time, in pages of a bounded size.

use futures::AsyncReadExt;
use kube::api::ListParams;
use kube::core::{ObjectList, Request};

use super::error::Cause;
use super::{ApiError, DEADLINE, Objects};
use crate::k8s::Object;

const PAGE_OBJECTS: u32 = 100;
/// The server limits a page only by its count.
const PAGE_BYTES: usize = 6 << 20;

/// A list that is being read.
pub struct Pages<'a> {
    objects: &'a Objects<'a>,
    params: ListParams,
    limit: u32,
    /// The version of the whole list, once its last page has been read.
    pub version: Option<String>,
}

impl Objects<'_> {
    /// Lists what matches a label selector.
    pub async fn list(&self, labels: &str) -> Result<Vec<Object>, ApiError> {
        self.list_matching(ListParams::default().labels(labels)).await
    }

    /// Lists what matches the label and field selectors in `params`.
    pub async fn list_matching(&self, params: ListParams) -> Result<Vec<Object>, ApiError> {
        let (mut pages, mut objects) = (self.pages(params), Vec::new());
        while let Some(page) = pages.next().await? {
            objects.extend(page);
        }
        Ok(objects)
    }

    /// The version that a list would have now. It asks for a name that no object has, which reads nothing.
    pub async fn present_version(&self) -> Result<u64, ApiError> {
        let mut pages = self.pages(ListParams::default().fields("metadata.name=-"));
        pages.next().await?;
        Ok(pages.version.and_then(|version| version.parse().ok()).unwrap_or_default())
    }

    pub fn pages(&self, params: ListParams) -> Pages<'_> {
        Pages { objects: self, params, limit: PAGE_OBJECTS, version: None }
    }
}

impl Pages<'_> {
    pub async fn next(&mut self) -> Result<Option<Vec<Object>>, ApiError> {
        if self.version.is_some() {
            return Ok(None);
        }
        let page = self.read_fitting().await;
        let ObjectList { metadata, items, .. } =
            page.map_err(|cause| ApiError::new("list", self.objects.kind, "objects", cause))?;
        self.params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if self.params.continue_token.is_none() {
            self.version = Some(metadata.resource_version.unwrap_or_default());
        }
        Ok(Some(items))
    }

    /// Asks for fewer objects until the page fits, and for more again once they are smaller.
    async fn read_fitting(&mut self) -> Result<ObjectList<Object>, Cause> {
        loop {
            self.objects.api.throttle.wait(&self.objects.path).await;
            let text = tokio::time::timeout(DEADLINE, self.read_up_to_limit())
                .await
                .map_err(|_| Cause::TimedOut)??;
            if text.len() == PAGE_BYTES && self.limit > 1 {
                self.limit = self.limit.div_ceil(4);
                continue;
            }
            if text.len() < PAGE_BYTES / 4 {
                self.limit = PAGE_OBJECTS.min(self.limit * 2);
            }
            return Ok(serde_json::from_slice(&text).map_err(kube::Error::SerdeError)?);
        }
    }

    async fn read_up_to_limit(&self) -> Result<Vec<u8>, kube::Error> {
        let request = Request::new(&self.objects.path).list(&self.params.clone().limit(self.limit));
        let body =
            self.objects.api.client.request_stream(request.map_err(kube::Error::BuildRequest)?).await?;
        let mut text = Vec::new();
        std::pin::pin!(body)
            // JSON's escapes can make a single object larger than a page, and it must be read all the same.
            .take(if self.limit == 1 { u64::MAX } else { PAGE_BYTES as u64 })
            .read_to_end(&mut text)
            .await
            .map_err(kube::Error::ReadEvents)?;
        Ok(text)
    }
}

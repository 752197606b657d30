//! Asks a hosted cluster whether it has a Node from before a given time.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::hosted::client::{ApiServer, Hosted};
use crate::k8s::json;
use crate::runtime::Fence;

/// For all pages together, so that a slow tenant holds up its reconcile no longer than a silent etcd does.
const DEADLINE: Duration = Duration::from_secs(5);
const FIRST_PAGE: &str = "/api/v1/nodes?limit=10";

/// When the oldest Node was created, or `Timestamp::MAX` without any. `None` if the server does not tell.
///
/// The search ends at the first Node that is not younger than `old_enough`.
pub async fn oldest_node(server: &ApiServer, fence: &Fence, old_enough: Timestamp) -> Option<Timestamp> {
    let hosted = server.connect(fence).ok()?;
    tokio::time::timeout(DEADLINE, search(&hosted, old_enough)).await.ok()?
}

async fn search(hosted: &Hosted, old_enough: Timestamp) -> Option<Timestamp> {
    let (mut oldest, mut path) = (Timestamp::MAX, FIRST_PAGE.to_owned());
    loop {
        let page = hosted.get(&path).await.ok()?.filter(|page| page["kind"] == "NodeList")?;
        for node in json::items(&page, "items") {
            oldest = oldest.min(node["metadata"]["creationTimestamp"].as_str()?.parse().ok()?);
        }
        let token = page["metadata"]["continue"].as_str().unwrap_or_default();
        if token.is_empty() || oldest <= old_enough {
            return Some(oldest);
        }
        // It is base64 for URLs.
        if !token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return None;
        }
        path = format!("{FIRST_PAGE}&continue={token}");
    }
}

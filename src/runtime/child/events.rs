//! Reads what Kubernetes says of a child only in Events.

use kube::api::ListParams;

use crate::k8s::{Object, builtin};
use crate::runtime::client::Api;

/// The reason and note of the newest warning about an object, among those with one of `reasons`.
pub async fn latest_warning(
    api: &Api,
    namespace: &str,
    uid: &str,
    reasons: &[&'static str],
) -> Option<(&'static str, String)> {
    let selector = ListParams::default().fields(&format!("regarding.uid={uid},type=Warning"));
    let mut events = api.objects(&builtin::EVENT, namespace).list_matching(selector).await.ok()?;
    events.sort_by_key(Object::version);
    events.iter().rev().find_map(|event| {
        let reason: String = event.parse("reason").ok()?;
        Some((*reasons.iter().find(|wanted| **wanted == reason)?, event.parse("note").ok()?))
    })
}

//! Makes a deleted Service again on the cluster IPs that it had.

use std::time::Duration;

use serde_json::json;

use super::Executor;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::resources::child::Child;
use crate::runtime::Event;

/// The server frees an address only after it has announced the deletion.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(2)];

impl Executor<'_> {
    /// Applies a child. If the server refuses its former cluster IPs, they are dropped and any others will do.
    pub(super) async fn apply_on_former_ips(
        &mut self,
        service: &mut Child,
        has_written: &mut bool,
    ) -> Result<(), Error> {
        let mut pauses = PAUSES.into_iter();
        while !service.former_ips.is_empty() {
            let (mut asking, ips) = (service.clone(), &service.former_ips);
            json_patch::merge(
                &mut asking.object,
                &json!({"spec": {"clusterIP": ips.first(), "clusterIPs": ips}}),
            );
            let refusal = match self.apply(&asking, has_written).await {
                Err(Error::Failed(refusal)) if refusal.message.contains("spec.clusterIP") => refusal,
                result => return result,
            };
            if let Some(pause) = pauses.next().filter(|_| refusal.message.contains("already allocated")) {
                tokio::time::sleep(pause).await;
            } else {
                let note = format!(
                    "Service {} cannot have {} again, and gets a new cluster IP",
                    service.name,
                    ips.join(", ")
                );
                self.results.events.push(Event::warning("ClusterIPChanged", note));
                service.former_ips.clear();
            }
        }
        self.apply(service, has_written).await
    }
}

//! Makes a deleted Service again on the cluster IPs that it had.

use std::time::Duration;

use serde_json::json;

use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Child, Executor, Plan};
use crate::runtime::Event;

/// The server frees addresses and node ports only after it has announced the deletion.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(2)];

/// If the server refuses the `former` cluster IPs, they are dropped and any others will do.
pub async fn apply(
    executor: &mut Executor<'_>,
    service: &Child,
    former: &mut Vec<String>,
) -> Result<(), Error> {
    if !former.is_empty() {
        let mut asking = service.clone();
        json_patch::merge(
            &mut asking.object,
            &json!({"spec": {"clusterIP": former.first(), "clusterIPs": former}}),
        );
        match write(executor, &asking).await {
            Err(Error::Failed(refusal)) if refusal.message.contains("spec.clusterIP") => {}
            result => return result,
        }
        let note = format!(
            "Service {} cannot have its former address {} again, and gets a new cluster IP",
            service.name,
            former.join(", ")
        );
        executor.events.push(Event::warning("ClusterIPChanged", note));
        former.clear();
    }
    write(executor, service).await
}

/// For pods that have lost their Service, "already allocated" may mean that very Service, and is believed only later.
async fn write(executor: &mut Executor<'_>, service: &Child) -> Result<(), Error> {
    let seen = &executor.seen;
    let is_lost = seen.child(service.kind, &service.name).is_none()
        && (seen.control_plane.set.is_some() || service.object["spec"]["clusterIP"].is_string());
    let mut pauses = PAUSES.into_iter().filter(|_| is_lost);
    loop {
        match (executor.run(Plan::required([Action::Apply(service.clone())])).await, pauses.next()) {
            (Err(Error::Failed(refusal)), Some(pause)) if refusal.message.contains("already allocated") => {
                tokio::time::sleep(pause).await;
            }
            (result, _) => return result.map(drop),
        }
    }
}

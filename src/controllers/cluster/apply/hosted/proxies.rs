//! Keeps the workers' proxies in a hosted cluster behind an ingress, and the `kubernetes` Service leading to them.

use serde_json::{Value, json};

use crate::controllers::cluster::resources::ingress::proxies::{
    CONFIG_MAP, NAME, PORT, Proxies, SECRET, labels,
};
use crate::controllers::cluster::resources::k0s::stacks::STACK_LABEL;
use crate::crd::keys::INPUTS_ANNOTATION;
use crate::hosted::client::{Hosted, HostedError};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/default/daemonsets";
const ENDPOINTS: &str = "/api/v1/namespaces/default/endpoints";
const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";
/// Reserved for documentation, and never dialled: it is on no node, and the Service keeps traffic on its node.
const STAND_IN: &str = "192.0.2.1";

/// Says whether nothing is left to wait for.
pub async fn keep(hosted: &Hosted, proxies: &Proxies) -> Result<bool, HostedError> {
    let inputs = proxies.inputs_hash();
    put(hosted, SECRETS, proxies.secret(), &inputs).await?;
    put(hosted, CONFIG_MAPS, proxies.config_map(), &inputs).await?;
    let daemon_set = put(hosted, DAEMON_SETS, proxies.daemon_set(), &inputs).await?;

    // k0s writes a version's worker profile only once it has seen an address in the Endpoints. With a selector and no
    // worker there is none, and without the profile no worker can join.
    let has_workers = daemon_set["status"]["desiredNumberScheduled"].as_i64() > Some(0);
    let awaits_profile = match proxies.worker_profile.as_ref().filter(|_| !has_workers) {
        Some(name) => {
            hosted.pick(&format!("/api/v1/namespaces/kube-system/configmaps/{name}"), drop).await?.is_none()
        }
        None => false,
    };
    let Some(live) = hosted.get(SERVICE).await? else { return Ok(false) };
    let wanted = json!({
        "metadata": {"annotations": {INPUTS_ANNOTATION: inputs}},
        "spec": {
            "selector": (!awaits_profile).then(labels),
            "ports": [{"name": "https", "port": 443, "protocol": "TCP", "targetPort": PORT}],
            "internalTrafficPolicy": "Local",
            // A node is not ready until its network provider has reached the API.
            "publishNotReadyAddresses": true,
        },
    });
    let mut merged = live.clone();
    json_patch::merge(&mut merged, &wanted);
    if merged != live {
        hosted.merge(SERVICE, &wanted).await?;
    }
    if awaits_profile {
        stand_in(hosted).await?;
    }
    Ok(!awaits_profile)
}

async fn stand_in(hosted: &Hosted) -> Result<(), HostedError> {
    let subsets = json!([{"addresses": [{"ip": STAND_IN}], "ports": [{"name": "https", "port": PORT, "protocol": "TCP"}]}]);
    let (path, wanted) =
        (format!("{ENDPOINTS}/kubernetes"), json!({"metadata": {"name": "kubernetes"}, "subsets": subsets}));
    match hosted.get(&path).await? {
        None => hosted.create(ENDPOINTS, &wanted).await.map(drop),
        Some(live) if live["subsets"] != subsets => hosted.merge(&path, &wanted).await.map(drop),
        Some(_) => Ok(()),
    }
}

/// Writes an object that is missing or was made from other inputs, and returns it.
async fn put(hosted: &Hosted, collection: &str, wanted: Value, inputs: &str) -> Result<Value, HostedError> {
    let path = format!("{collection}/{}", wanted["metadata"]["name"].as_str().unwrap_or_default());
    let written = match hosted.get(&path).await? {
        None => hosted.create(collection, &wanted).await?,
        Some(live) if live["metadata"]["annotations"][INPUTS_ANNOTATION] != inputs => {
            hosted.merge(&path, &wanted).await?
        }
        live => live,
    };
    Ok(written.unwrap_or_default())
}

/// Takes away the proxies that Trefoil made, or k0smotron in `stack`. The API server makes the Service again.
pub async fn remove(hosted: &Hosted, stack: &str) -> Result<bool, HostedError> {
    let live = hosted.get(SERVICE).await?.unwrap_or_default();
    if !live["metadata"]["annotations"][INPUTS_ANNOTATION].is_string()
        && live["metadata"]["labels"][STACK_LABEL] != stack
    {
        return Ok(true);
    }
    for (collection, name) in [(DAEMON_SETS, NAME), (CONFIG_MAPS, CONFIG_MAP), (SECRETS, SECRET)] {
        hosted.delete(&format!("{collection}/{name}")).await?;
    }
    // Last, since nothing else tells that there were proxies.
    hosted.delete(SERVICE).await.map(|()| false)
}

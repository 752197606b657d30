//! Carries out a rotation's errand in the hosted cluster. Each list is read in pages, and ends with the first that has a finding.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::core::ApiResource;
use serde_json::{Value, json};

use super::plan::{Errand, Findings, Proof, Survey};
use crate::controllers::cluster::control_plane::resources::ingress::proxies;
use crate::controllers::cluster::control_plane::resources::stacks::STACK_LABEL;
use crate::controllers::cluster::host::{Host, Observed};
use crate::controllers::cluster::pki::kubeconfig::api_server;
use crate::crd::keys::{INPUTS_ANNOTATION, ROTATION_GATE_LABEL};
use crate::hosted::answer::shortened;
use crate::hosted::client::{ApiServer, Hosted};
use crate::hosted::kubeconfig::administrator;
use crate::hosted::requests::behind_signer;
use crate::hosted::x509::{self, key_ids, only_keys, signer_of_token};
use crate::k8s::{builtin, json};
use crate::runtime::ApiError;

const SYSTEM: &str = "kube-system";
/// So many whole Secrets fit in the largest answer that Trefoil reads.
const PAGE: u32 = 50;
const MOST_PAGES: u32 = 200;
/// k0s has fewer than ten.
const MOST_ADD_ONS: u32 = 20;

pub async fn run(host: &Host<'_>, seen: &Observed, errand: &Errand) -> Result<Findings, String> {
    let server = api_server(seen).ok_or("there is no kubeconfig")?;
    let hosted = &server.connect(host.context.api().fence()).map_err(|error| error.to_string())?;
    let findings = match errand {
        Errand::Survey(order) => survey(host, seen, hosted, order).await,
        Errand::Proof(order) => prove(host, &server, hosted, order, seen.now).await,
    };
    findings.map_err(|error| error.to_string())
}

async fn survey(
    host: &Host<'_>,
    seen: &Observed,
    hosted: &Hosted,
    order: &Survey,
) -> Result<Findings, ApiError> {
    let (all, mut findings) = (ListParams::default, Findings::default());
    findings.has_nodes = !names(hosted, &builtin::NODE, "", all().limit(1), |_| true).await?.is_empty();
    if order.needs_nodes {
        let unprepared = all().labels(&format!("{ROTATION_GATE_LABEL}!={}", order.gate)).limit(PAGE);
        let nodes = names(hosted, &builtin::NODE, "", unprepared, |_| true).await?;
        findings.stuck.extend(nodes.into_iter().map(|name| format!("Node {name}")));
    }
    if let Some(id) = &order.new_signer {
        let tokens = all().fields("type=kubernetes.io/service-account-token").limit(PAGE);
        // Its age proves nothing, since a Secret that is made from an export keeps its token.
        let is_behind = |secret: &Value| {
            let token = secret["data"]["token"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            token.is_some_and(|token| signer_of_token(&String::from_utf8_lossy(&token)).as_ref() != Some(id))
        };
        let secrets = names(hosted, &builtin::SECRET, "", tokens, is_behind).await?;
        findings.stuck.extend(
            secrets.into_iter().map(|name| format!("the token in Secret {name}, which must be made again")),
        );
        let requests = behind_signer(host.context, &seen.cluster, id).await?;
        findings.following.extend(requests.into_iter().map(|name| format!("KubeconfigRequest {name}")));
        findings
            .following
            .extend(order.awaits_management.then(|| "the management cluster's KubeconfigRequests".into()));
    }
    if findings.has_nodes {
        findings.following.extend(add_ons(hosted, order).await?);
    }
    Ok(findings)
}

/// Restarts the add-ons that have read the earlier CA or hold an earlier token. Returns those that are not done.
async fn add_ons(hosted: &Hosted, order: &Survey) -> Result<Vec<String>, ApiError> {
    let mut behind = Vec::new();
    if let Some(hash) = &order.proxies {
        let is_done =
            |set: Value| set["metadata"]["annotations"][INPUTS_ANNOTATION] == *hash && is_rolled_out(&set);
        if hosted.objects(&builtin::DAEMON_SET, "default").pick(proxies::NAME, is_done).await? != Some(true) {
            behind.push(format!("DaemonSet default/{}", proxies::NAME));
        }
    }
    if let Some(id) = &order.new_ca {
        let has_it =
            |published: Value| key_ids(published["data"]["ca.crt"].as_str().unwrap_or_default()).contains(id);
        if hosted.objects(&builtin::CONFIG_MAP, SYSTEM).pick("kube-root-ca.crt", has_it).await? != Some(true)
        {
            behind.push("every pod, since ConfigMap kube-root-ca.crt lacks the new CA".into());
            return Ok(behind);
        }
    } else if order.new_signer.is_none() {
        return Ok(behind);
    }
    for resource in [&*builtin::DAEMON_SET, &builtin::DEPLOYMENT] {
        let (objects, of_k0s) = (hosted.objects(resource, SYSTEM), ListParams::default().labels(STACK_LABEL));
        for name in names(hosted, resource, SYSTEM, of_k0s.limit(MOST_ADD_ONS), |_| true).await? {
            let own_name = name.rsplit('/').next().unwrap_or_default();
            let state = |live: Value| {
                let is_restarted =
                    live["spec"]["template"]["metadata"]["annotations"][ROTATION_GATE_LABEL] == order.gate;
                (is_restarted, is_restarted && is_rolled_out(&live))
            };
            let Some((is_restarted, is_done)) = objects.pick(own_name, state).await? else { continue };
            if !is_restarted {
                let template = json!({"metadata": {"annotations": {ROTATION_GATE_LABEL: order.gate}}});
                objects.merge(own_name, json!({"spec": {"template": template}})).await?;
            }
            behind.extend((!is_done).then(|| format!("{} {name}", resource.kind)));
        }
    }
    Ok(behind)
}

/// Whether a DaemonSet or a Deployment has no pod of an earlier template.
fn is_rolled_out(workload: &Value) -> bool {
    let status = &workload["status"];
    let count = |fields: [&str; 2]| fields.iter().find_map(|field| status[field].as_i64()).unwrap_or(0);
    status["observedGeneration"] == workload["metadata"]["generation"]
        && count(["updatedNumberScheduled", "updatedReplicas"])
            == count(["desiredNumberScheduled", "replicas"])
}

/// The wanted names on the first page of a list that has any, each after its namespace.
///
/// Only Secrets are read whole.
async fn names(
    hosted: &Hosted,
    resource: &ApiResource,
    namespace: &str,
    mut params: ListParams,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Vec<String>, ApiError> {
    let name = |item: &Value| {
        let parts: Vec<_> =
            ["namespace", "name"].iter().filter_map(|field| item["metadata"][field].as_str()).collect();
        shortened(&parts.join("/"))
    };
    for _ in 0..MOST_PAGES {
        let pick = |list: Value| -> (Vec<_>, _) {
            let items = json::items(&list, "items").iter().take(PAGE as usize);
            let rest = list["metadata"]["continue"].as_str().filter(|token| !token.is_empty());
            (items.filter(|item| is_wanted(item)).map(name).collect(), rest.map(str::to_owned))
        };
        let objects = hosted.objects(resource, namespace);
        let page = if *resource == *builtin::SECRET {
            objects.pick_whole_list(&params, pick).await
        } else {
            objects.pick_list(&params, pick).await
        };
        let (found, rest) = page?.unwrap_or_default();
        if !found.is_empty() || rest.is_none() {
            return Ok(found);
        }
        params.continue_token = rest;
    }
    Ok(vec![format!("(any past the first {})", MOST_PAGES * PAGE)])
}

async fn prove(
    host: &Host<'_>,
    server: &ApiServer,
    hosted: &Hosted,
    order: &Proof,
    now: Timestamp,
) -> Result<Findings, ApiError> {
    // The API server only adds to this, and aggregated API servers trust whatever it has. The read also shows that
    // the new credentials work, without which a refusal of the earlier ones would prove nothing.
    let (published, name) =
        (hosted.objects(&builtin::CONFIG_MAP, SYSTEM), "extension-apiserver-authentication");
    let pruned = |live: Value| {
        let mut data = serde_json::Map::new();
        for key in ["client-ca-file", "requestheader-client-ca-file"] {
            let bundle = live["data"][key].as_str().unwrap_or_default();
            if key_ids(bundle).iter().any(|id| order.retired_ids.contains(id)) {
                data.insert(key.into(), only_keys(bundle, |id| !order.retired_ids.contains(id)).into());
            }
        }
        (!data.is_empty()).then(|| json!({"data": data}))
    };
    if let Some(patch) = published.pick(name, pruned).await?.flatten() {
        published.merge(name, patch).await?;
    }
    let mut findings = Findings::default();
    for signer in &order.signers {
        let mut earlier = server.clone();
        let Ok(client) = x509::leaf(administrator(), signer, now) else {
            findings
                .stuck
                .push("no certificate can be signed with the earlier key, so none could be tried".into());
            continue;
        };
        earlier.kubeconfig.client = client;
        for _ in 0..order.connections {
            if !earlier.connect(host.context.api().fence())?.is_unauthorized().await? {
                findings.stuck.push(
                    "the API server still accepts a certificate that the earlier key has signed".into(),
                );
                return Ok(findings);
            }
        }
    }
    Ok(findings)
}

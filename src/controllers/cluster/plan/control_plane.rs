//! Keeps the StatefulSet that runs k0s, and the ConfigMaps that it reads.

use std::sync::Arc;

use serde_json::json;

use super::action::{Action, Plan};
use super::results::PhaseResults;
use super::{child, data, ingress, key_removal, mounted, restore, rollout, sqlite};
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::k0s_config::DATA_SOURCE_KEY;
use crate::controllers::cluster::config::{Config, Kine, Storage, check_data_source};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::service_records::{self, ClusterIps};
use crate::controllers::cluster::observe::workload::Workload;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::controllers::cluster::resources::child::Child;
use crate::controllers::cluster::resources::hosted::HostedSpec;
use crate::controllers::cluster::resources::k0s::{self, RuntimeInputs};
use crate::crd::keys::{
    ADDRESS_ANNOTATION, API_PORTS_ANNOTATION, CLUSTER_IPS_ANNOTATION, START_INPUTS_ANNOTATION,
};
use crate::hosted::address::url;
use crate::hosted::kubeconfig::Kubeconfig;
use crate::k8s::hash::digest;
use crate::k8s::{Object, StringMap, json};
use crate::runtime::Event;

pub fn plan(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    if let Some(stop) = data::stop_without_data(config, seen) {
        return Ok(stop);
    }
    let Some(address) = &results.address else { return Ok(Plan::default()) };
    let (runtime, mut children) = render_at(config, seen, address, &results.service_ips)?;
    let live = &seen.control_plane;
    results
        .events
        .extend(k0s::unguarded_etcd(config, &children).map(|note| Event::warning("EtcdUnguarded", note)));
    let Some(set) = stateful_set(&children).cloned() else { return Ok(Plan::default()) };
    results.rewrite = key_removal::rewrite(config, seen);
    if let Err(refusal) = sqlite::check(config, seen, &set) {
        return Ok(leave_pod(config, seen, results, children, refusal));
    }
    match mounted::refusal(config, seen) {
        // A pod that restarts for any other cause would read those keys too.
        Some(refusal)
            if !matches!(refusal, Error::ManifestRefused(_)) && child::would_rewrite(&set, seen) =>
        {
            return Ok(leave_pod(config, seen, results, children, refusal));
        }
        refusal => results.children.extend(refusal.or_else(|| key_removal::suspicion(config, seen))),
    }
    if let Some(replacement) = replace_for_claim_templates(config, live, &set)? {
        return Ok(replacement);
    }

    let mut plan = Plan::default();
    // Were the new template refused after the ConfigMaps changed, the present pods would read the new config at
    // their next restart.
    let edits_config = |child: &Child| {
        child.component == Component::Config && (child.force || child::is_outdated(child, seen))
    };
    if let Some(present) = &live.set
        && !set.force
        && child::would_rewrite(&set, seen)
        && children.iter().any(edits_config)
    {
        plan.required.push(Action::Apply(rollout::staged(&set, present)));
    }
    plan.required.extend(children.iter().cloned().map(Action::Apply));
    if let Some(event) = mounted::restart_event(seen, runtime.contents.as_deref()) {
        // Once the template has been written, a retry can no longer tell why.
        let writes_template =
            |action: &Action| matches!(action, Action::Apply(child) if child.kind == ChildKind::StatefulSet);
        let written = plan.required.iter().position(writes_template).map_or(0, |position| position + 1);
        plan.required.insert(written, Action::Publish(event));
    }
    // Last, since a Service of the former type serves until the pods have moved on.
    children.push(k0s::service(config, &StringMap::new()));
    for kind in [ChildKind::PodDisruptionBudget, ChildKind::Service] {
        plan.required.extend(Action::prune(seen, kind, Component::ControlPlane, &children));
    }

    let hosted = hosted_spec(config, seen, &runtime, &set);
    plan.optional.push(Action::SyncHosted(Box::new(HostedSpec {
        add_ons: results.hosted.add_ons.clone(),
        static_network: results.hosted.static_network.clone(),
        ..hosted
    })));
    results.awaiting_defaults.extend(rollout::awaits_defaults(&set, seen).then(|| set.name.clone()));
    if let Some(due) = rollout::renewal_time(config, live) {
        plan.optional.push(Action::RequeueAfter(due.duration_since(seen.now).unsigned_abs()));
    }
    if let Some(pod) = rollout::stuck_pod(live)
        && live.set.as_ref().is_some_and(|present| present.replicas() == config.replicas)
        && !child::would_rewrite(&set, seen)
    {
        if let Err(refusal) = sqlite::check_restart(config, seen, "the rollout of a newer pod template") {
            plan.required.push(Action::Stop(refusal));
            return Ok(plan);
        }
        let note = format!("deleted pod {}, which was unready and held up the rollout", pod.name());
        plan.optional.push(Action::DeletePod { name: pod.name().to_owned(), uid: pod.uid().to_owned() });
        plan.optional.push(Action::Publish(Event::normal("PodReplaced", note)));
    }
    Ok(plan)
}

/// Renders the pods for the Service's cluster IPs, unless a change of those alone would restart pods that do not need them.
fn render_at(
    config: &Config,
    seen: &Observed,
    address: &str,
    service_ips: &[String],
) -> Result<(RuntimeInputs, Vec<Child>), Error> {
    let runtime = runtime_inputs(config, seen, address, service_ips.to_vec())?;
    if let Some(former) = seen.certified_ips(config)
        && former != service_ips
        && !k0s::is_name_of_service(config, address)
    {
        let unchanged = RuntimeInputs { service_ips: former, ..runtime.clone() };
        let children = render(config, seen, &unchanged)?;
        if !stateful_set(&children).is_some_and(|set| child::would_rewrite(set, seen)) {
            return Ok((unchanged, children));
        }
    }
    let children = render(config, seen, &runtime)?;
    Ok((runtime, children))
}

/// Fails if the pods are not going to follow the spec, since that would cost them their data.
pub fn check_data(config: &Config, seen: &Observed, results: &PhaseResults) -> Result<(), Error> {
    let Some(address) = results.address.as_ref().filter(|_| config.uses_sqlite()) else { return Ok(()) };
    let (_, children) = render_at(config, seen, address, &results.service_ips)?;
    stateful_set(&children).map_or(Ok(()), |set| sqlite::check(config, seen, set))
}

/// Keeps the pod, its config and the kubeconfig's server as they are. Its container still needs what has been deleted.
fn leave_pod(
    config: &Config,
    seen: &Observed,
    results: &mut PhaseResults,
    children: Vec<Child>,
    refusal: Error,
) -> Plan {
    let server = seen.kubeconfig.as_deref().and_then(Kubeconfig::read).map(|kubeconfig| kubeconfig.server);
    results.address.take_if(|address| match server {
        Some(server) => server != url(address, config.endpoint_port()),
        None => results.is_new_address,
    });
    let is_missing =
        |child: &Child| child.kind == ChildKind::ConfigMap && seen.child(child.kind, &child.name).is_none();
    let missing = children.into_iter().filter(is_missing).map(Action::Apply);
    Plan::required(missing.chain([Action::Stop(refusal)]))
}

fn hosted_spec(config: &Config, seen: &Observed, runtime: &RuntimeInputs, set: &Child) -> HostedSpec {
    let live = &seen.control_plane;
    // k0smotron's pods may leave the Endpoints to the API server.
    let are_own_pods = live.pods.iter().all(|pod| pod.annotation(START_INPUTS_ANNOTATION).is_some());
    let wanted = start_inputs(set);
    let is_rolled_out = live.pods.iter().all(|pod| pod.annotation(START_INPUTS_ANNOTATION) == wanted);
    HostedSpec {
        config: k0s::hosted_config(config, runtime),
        api_port: if are_own_pods { k0s::endpoints_port(config) } else { None },
        proxies: ingress::proxies(config, seen),
        former_proxies: (config.ingress.is_none() && is_rolled_out).then(|| config.names.ingress_stack()),
        ..HostedSpec::default()
    }
}

/// Has the server judge a pod template with new ports before the Service moves to them. Were it refused
/// afterwards, the Service would lead to ports on which no pod listens.
pub fn stage_ports(config: &Config, seen: &Observed) -> Result<Option<Action>, Error> {
    let Some(live) = &seen.control_plane.set else { return Ok(None) };
    let Some(address) = live.annotation(ADDRESS_ANNOTATION) else { return Ok(None) };
    // No pod gets this template, so it need not have the final address.
    let service_ips = seen.certified_ips(config).unwrap_or_default();
    let children = render(config, seen, &runtime_inputs(config, seen, address, service_ips)?)?;
    let Some(wanted) = stateful_set(&children).filter(|wanted| rollout::moves_ports(live, wanted)) else {
        return Ok(None);
    };
    sqlite::check_restart(config, seen, "the new port")?;
    sqlite::check(config, seen, wanted)?;
    Ok(Some(if live.claim_template_names() == claim_template_names(wanted) {
        Action::Apply(rollout::staged(wanted, live))
    } else {
        Action::DryRun(wanted.clone())
    }))
}

pub fn runtime_inputs(
    config: &Config,
    seen: &Observed,
    address: &str,
    service_ips: Vec<String>,
) -> Result<RuntimeInputs, Error> {
    let mut data_source = "";
    if let Storage::Kine(Kine::Secret(name)) = &config.storage {
        let missing = || Error::DataSourceMissing { secret: name.clone(), key: DATA_SOURCE_KEY };
        data_source = seen.data_source.as_deref().ok_or_else(missing)?;
        check_data_source(name, data_source, config.replicas)?;
    }
    Ok(RuntimeInputs {
        address: address.to_owned(),
        service_ips,
        // Hashed with the private keys, so that the digest is no help in guessing a database password.
        secrets: digest([&digest_of(&seen.pairs, config.mounted_pairs()), data_source]),
        renewed_at: rollout::renewed_at(config, &seen.control_plane, seen.now),
        contents: mounted::input(config, seen),
    })
}

/// What the config ConfigMap remembers. On a StatefulSet that a webhook changes, a new annotation would restart pods.
fn records(config: &Config, seen: &Observed, runtime: &RuntimeInputs, set: Option<&Child>) -> StringMap {
    let ips = ClusterIps { addresses: runtime.service_ips.clone() };
    let entries = [
        (CLUSTER_IPS_ANNOTATION, Some(service_records::encode(config, &ips))),
        (
            API_PORTS_ANNOTATION,
            seen.service(config.service.type_)
                .and_then(|service| Some(service.annotation(API_PORTS_ANNOTATION)?.to_owned())),
        ),
    ];
    let entries = entries.into_iter().chain(mounted::records(config, seen, set.and_then(start_inputs)));
    entries.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The patched children, with `force` set on those that must be written although no input changed.
pub fn render(config: &Config, seen: &Observed, runtime: &RuntimeInputs) -> Result<Vec<Child>, Error> {
    if let Some(advice) = seen.control_plane.terminating_claim() {
        return Err(Error::ClaimTerminating(advice));
    }
    let children = k0s::workload(config, &seen.selector(Component::ControlPlane), runtime).into_iter();
    let mut children: Vec<_> = children.map(|child| child.patched(config)).collect::<Result<_, _>>()?;
    let records = records(config, seen, runtime, stateful_set(&children));
    for config_map in children.iter_mut().filter(|child| child.component == Component::Config) {
        json_patch::merge(&mut config_map.object, &json!({"metadata": {"annotations": records}}));
    }
    let live = &seen.control_plane;
    let Some(set) = children.iter_mut().find(|child| child.kind == ChildKind::StatefulSet) else {
        return Ok(children);
    };
    let mut record = seen.data.record(config);
    record.insert(ADDRESS_ANNOTATION.into(), runtime.address.clone());
    json_patch::merge(&mut set.object, &json!({"metadata": {"annotations": record}}));

    // Adoption takes the pods to be up to date, unless there is evidence that they are not.
    let is_behind = |present| {
        seen.has_issued_leaves() || runtime.renewed_at.is_some() || rollout::differs_plainly(present, set)
    };
    let adopts_old_pods = live.is_unrecorded() && live.set.as_ref().is_some_and(is_behind);
    // Waking a parked Cluster is a rollout that restarts nothing.
    let is_waking = live.pods.is_empty()
        && config.replicas > 0
        && live.set.as_ref().is_some_and(|set| set.replicas() == 0);
    // No input has the etcd prefix, which a restore can change while the pods are stopped.
    let is_behind =
        live.lacks_fixes() || rollout::awaits_defaults(set, seen) || restore::may_have_moved_prefix(seen);
    set.force = adopts_old_pods || is_waking && is_behind;

    // A pod template of this release needs this release's config and entrypoint.
    let rolls_out = child::would_rewrite(set, seen);
    for child in children.iter_mut().filter(|child| child.kind != ChildKind::StatefulSet) {
        let differs = |present: &Arc<Object>| {
            child.kind == ChildKind::ConfigMap && present.field("data") != child.object["data"]
        };
        child.force =
            adopts_old_pods || rolls_out && seen.child(child.kind, &child.name).is_some_and(differs);
    }
    Ok(children)
}

/// Claim templates cannot be added or removed, and a pod cannot gain a volume, so the StatefulSet must go.
fn replace_for_claim_templates(
    config: &Config,
    live: &Workload,
    wanted: &Child,
) -> Result<Option<Plan>, Error> {
    let Some(set) = &live.set else { return Ok(None) };
    let present = set.claim_template_names();
    if present == claim_template_names(wanted) || live.is_unrecorded() {
        return Ok(None);
    }
    if config.uses_sqlite() && !present.is_empty() {
        return Err(Error::ClaimTemplatesChanged);
    }
    let deletion =
        (!set.is_deleting()).then(|| Action::Delete { id: wanted.id(), uid: set.uid().to_owned() });
    let actions = [
        Some(Action::DryRun(wanted.clone())),
        deletion,
        Some(Action::Stop(Error::Recreating(wanted.name.clone()))),
    ];
    Ok(Some(Plan::required(actions.into_iter().flatten())))
}

fn stateful_set(children: &[Child]) -> Option<&Child> {
    children.iter().find(|child| child.kind == ChildKind::StatefulSet)
}

fn start_inputs(set: &Child) -> Option<&str> {
    set.object["spec"]["template"]["metadata"]["annotations"][START_INPUTS_ANNOTATION].as_str()
}

fn claim_template_names(set: &Child) -> Vec<&str> {
    let templates = json::items(&set.object, "spec.volumeClaimTemplates").iter();
    templates.filter_map(|template| template["metadata"]["name"].as_str()).collect()
}

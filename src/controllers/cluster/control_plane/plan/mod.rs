//! Decides on the StatefulSet that runs k0s, and on the ConfigMaps that it reads.

mod contents;
mod key_removal;
mod render;
pub mod rollout;
mod sqlite;

pub use self::render::{Address, Inputs, Rendered, Renderer};
use super::hosted_spec::{HostedSpec, Rewritten};
use super::observe::Mounted;
use super::resources::ingress::Proxies;
use super::{Report, resources, service_records};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::data::record;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::{Action, Cached, Child, Observed, Plan, Workload, update};
use crate::controllers::cluster::pki::Pki;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{ADDRESS_ANNOTATION, START_INPUTS_ANNOTATION};
use crate::hosted::address::url;
use crate::hosted::kubeconfig::Kubeconfig;
use crate::k8s::typed::StatefulSet;
use crate::k8s::{StringMap, json};
use crate::runtime::Event;

pub struct Decision {
    /// An error here is reported even while nothing may be written, unlike an [`Action::Stop`].
    pub plan: Result<Plan, Error>,
    pub warning: Option<Event>,
    /// As it will be if `plan` is carried out.
    pub report: Report,
}

/// Trouble with the storage keeps a control plane from being created, but not from being repaired.
pub fn is_due(seen: &Observed, holds: &Holds, has_storage_failed: bool) -> bool {
    !holds.control_plane && (!has_storage_failed || seen.control_plane.set.is_some())
}

pub fn decide(
    inputs: Inputs,
    seen: &Observed,
    mounted: &Mounted,
    rewritten: Option<&Rewritten>,
    address: Option<&Address>,
) -> Decision {
    let (config, renderer) = (inputs.config, Renderer::new(inputs, seen, mounted, rewritten));
    let without_rendering = |plan| Decision { plan, warning: None, report: Report::default() };
    if let Some(stop) = record::stop_without_data(config, seen) {
        return without_rendering(Ok(stop));
    }
    let Some(address) = address else { return without_rendering(Ok(Plan::default())) };
    let wanted = match renderer.render(address) {
        Ok(wanted) => wanted,
        Err(error) => return without_rendering(Err(error)),
    };
    let warning =
        resources::unguarded_etcd(config, &wanted.children).map(|note| Event::warning("EtcdUnguarded", note));
    let contents = &renderer.contents;
    let mut report = Report { rewrite: contents.keys.rewrite(), ..Report::default() };
    if let Err(refusal) = check_restart(&renderer, &wanted.set) {
        return Decision { plan: Ok(leave_pods(seen, wanted.children, refusal)), warning, report };
    }
    // Something wrong with what the pods mount does not keep them from following the spec.
    report.errors.extend(contents.refusal.clone().or_else(|| contents.keys.suspicion()));
    report.errors.extend(mounted.audit_policy.clone().and_then(Result::err));
    report.takes_address = true;
    if let Some(live) = &seen.control_plane.set
        && needs_replacing(&seen.control_plane, &wanted.set)
    {
        return Decision { plan: replace(config, live, wanted.set), warning, report };
    }
    report.awaits_defaults = update::awaits_defaults(&wanted.set, seen);
    report.hosted = Some(hosted_spec(inputs, seen, &wanted));
    Decision { plan: Ok(roll_out(&renderer, wanted)), warning, report }
}

/// Fails if applying `wanted` would cost the pods their data, or keys that the data needs.
fn check_restart(renderer: &Renderer, wanted: &Child) -> Result<(), Error> {
    let Renderer { inputs, seen, contents, .. } = renderer;
    sqlite::check(inputs.config, seen, inputs.data, wanted)?;
    match &contents.refusal {
        None | Some(Error::ManifestRefused(_)) => Ok(()),
        // A pod that restarts for any other cause would read those keys too.
        Some(refusal) if update::would_rewrite(wanted, seen) => Err(refusal.clone()),
        Some(_) => Ok(()),
    }
}

fn roll_out(renderer: &Renderer, Rendered { mut children, set, .. }: Rendered) -> Plan {
    let Renderer { inputs: Inputs { config, data, .. }, seen, contents, .. } = renderer;
    let (live, rewrites, mut plan) =
        (&seen.control_plane, update::would_rewrite(&set, seen), Plan::default());
    // Were the new template refused after the ConfigMaps changed, the present pods would read the new config at
    // their next restart.
    let edits_config = |child: &Child| {
        child.component == Component::Config && (child.force || update::is_outdated(child, seen))
    };
    // Once the template has been written, a retry can no longer tell why, so the Event follows its first write.
    let mut restart_event = contents.restart_event().map(Action::Publish);
    if let Some(present) = &live.set
        && !set.force
        && rewrites
        && children.iter().any(edits_config)
    {
        plan.required.push(Action::Apply(rollout::staged(&set, present)));
        plan.required.extend(restart_event.take());
    }
    for child in &children {
        plan.required.push(Action::Apply(child.clone()));
        if child.kind == ChildKind::StatefulSet {
            plan.required.extend(restart_event.take());
        }
    }
    // Last, since a Service of the former type serves until the pods have moved on.
    children.push(resources::service(config, &StringMap::new()));
    for kind in [ChildKind::PodDisruptionBudget, ChildKind::Service] {
        plan.required.extend(Action::prune(seen, kind, Component::ControlPlane, &children));
    }

    if let Some(due) = rollout::renewal_time(config, live) {
        plan.optional.push(Action::RequeueAfter(due.duration_since(seen.now).unsigned_abs()));
    }
    if let Some(pod) = rollout::stuck_pod(live)
        && live.set.as_ref().is_some_and(|present| present.replicas() == config.replicas)
        && !rewrites
    {
        if let Err(refusal) = sqlite::check_restart(config, data, "the rollout of a newer pod template") {
            plan.required.push(Action::Stop(refusal));
        } else {
            let note = format!("deleted pod {}, which was unready and held up the rollout", pod.name());
            plan.optional.extend([
                Action::delete(Cached::Pod, pod),
                Action::Publish(Event::normal("PodReplaced", note)),
            ]);
        }
    }
    plan
}

/// The kubeconfig gets a new address only with the pods. `takes_address` is that of their [`Report`].
pub fn may_publish(config: &Config, seen: &Observed, address: &Address, takes_address: bool) -> bool {
    let is_new = match seen.kubeconfig.as_deref().and_then(Kubeconfig::read) {
        Some(kubeconfig) => kubeconfig.server != url(&address.host, config.endpoint_port()),
        None => address.is_new,
    };
    takes_address || !is_new || seen.control_plane.set.is_none()
}

/// Keeps the pods and their config as they are. A deleted ConfigMap is still made again, since a container cannot
/// restart without it.
fn leave_pods(seen: &Observed, children: Vec<Child>, refusal: Error) -> Plan {
    let is_missing =
        |child: &Child| child.kind == ChildKind::ConfigMap && seen.child(child.kind, &child.name).is_none();
    let missing = children.into_iter().filter(is_missing).map(Action::Apply);
    Plan::required(missing.chain([Action::Stop(refusal)]))
}

/// Claim templates cannot be added or removed, and a pod cannot gain a volume, so the StatefulSet must go.
fn needs_replacing(live: &Workload, wanted: &Child) -> bool {
    !live.is_unrecorded()
        && live.set.as_ref().is_some_and(|set| set.claim_template_names() != claim_template_names(wanted))
}

fn replace(config: &Config, live: &StatefulSet, wanted: Child) -> Result<Plan, Error> {
    if config.uses_sqlite() && !live.claim_template_names().is_empty() {
        return Err(Error::ClaimTemplatesChanged);
    }
    let mut actions = vec![Action::DryRun(wanted)];
    if !live.is_deleting() {
        actions.push(Action::delete(Cached::Child(ChildKind::StatefulSet), live));
    }
    actions.push(Action::Stop(Error::Recreating(live.name().to_owned())));
    Ok(Plan::required(actions))
}

fn hosted_spec(Inputs { config, pki, .. }: Inputs, seen: &Observed, rendered: &Rendered) -> HostedSpec {
    let mut templates = seen.control_plane.pods.iter().map(|pod| pod.annotation(START_INPUTS_ANNOTATION));
    // k0smotron's pods may leave the Endpoints to the API server.
    let are_own_pods = templates.clone().all(|template| template.is_some());
    let is_rolled_out =
        templates.all(|template| template == rendered.set.template_annotation(START_INPUTS_ANNOTATION));
    HostedSpec {
        config: resources::hosted_config(config, &rendered.runtime).map(|spec| spec.to_string().into()),
        api_port: if are_own_pods { resources::endpoints_port(config) } else { None },
        proxies: proxies(config, pki),
        former_proxies: (config.ingress.is_none() && is_rolled_out).then(|| config.names.ingress_stack()),
        ..HostedSpec::read_only(config)
    }
}

/// k0smotron's proxies stay for as long as its leaf does, since replacing them cuts every watch of the tenant's pods.
fn proxies(config: &Config, pki: &Pki) -> Option<Proxies> {
    let ingress = config.ingress.as_ref()?;
    let (authority, leaf) = (pki.authority(CertificateType::Ca)?, pki.pair(CertificateType::IngressProxy)?);
    (!pki.has_inherited_proxy_leaf()).then(|| Proxies::new(config, ingress, authority.trusted(), leaf))
}

/// Fails if the pods are not going to move to `address`, since that would cost them their data.
pub fn check_move(inputs: Inputs, seen: &Observed, address: &Address) -> Result<(), Error> {
    if !inputs.config.uses_sqlite() {
        return Ok(());
    }
    let rendered = Renderer::new(inputs, seen, &Mounted::default(), None).render(address)?;
    sqlite::check(inputs.config, seen, inputs.data, &rendered.set)
}

/// Has the server judge a pod template with new ports before the Service moves to them. Were it refused
/// afterwards, the Service would lead to ports on which no pod listens.
pub fn stage_ports(inputs: Inputs, seen: &Observed) -> Result<Option<Action>, Error> {
    let Inputs { config, data, .. } = inputs;
    let Some(live) = &seen.control_plane.set else { return Ok(None) };
    let Some(host) = live.annotation(ADDRESS_ANNOTATION) else { return Ok(None) };
    // No pod gets this template, so it needs neither the final address nor the present content of the mounts.
    let service_ips = service_records::certified_ips(config, seen).unwrap_or_default();
    let wanted = Renderer::new(inputs, seen, &Mounted::default(), None).render_at(host, service_ips)?.set;
    if !rollout::moves_ports(live, &wanted) {
        return Ok(None);
    }
    sqlite::check_restart(config, data, "the new port")?;
    sqlite::check(config, seen, data, &wanted)?;
    Ok(Some(if live.claim_template_names() == claim_template_names(&wanted) {
        Action::Apply(rollout::staged(&wanted, live))
    } else {
        Action::DryRun(wanted)
    }))
}

fn claim_template_names(set: &Child) -> Vec<&str> {
    let templates = json::items(&set.object, "spec.volumeClaimTemplates").iter();
    templates.filter_map(|template| template["metadata"]["name"].as_str()).collect()
}

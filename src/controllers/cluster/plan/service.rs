//! Keeps the API Service, and finds the address behind it.

use std::time::Duration;

use serde_json::json;

use super::action::{Action, Plan};
use super::results::PhaseResults;
use super::{child, control_plane, former_ports, ingress};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::address::of_load_balancer;
use crate::controllers::cluster::observe::sidecars::must_ignore_readiness;
use crate::controllers::cluster::resources::k0s;
use crate::crd::cluster::ServiceType;
use crate::crd::keys::NODE_PORTS_ANNOTATION;
use crate::hosted::address::of_cluster_ip_service;
use crate::k8s::{JsonPatch, json};
use crate::runtime::Problem;

/// No watch tells when the last worker that needs a former port has gone.
const WORKER_POLL: Duration = Duration::from_mins(5);

pub fn plan(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let mut service = k0s::service(config, &seen.selector(Component::ControlPlane)).patched(config)?;
    let ports = former_ports::next(config, seen)?;
    former_ports::keep_open(config, &ports, &mut service);
    if !ports.former.is_empty() {
        results.requeue_within(WORKER_POLL);
    }
    if must_ignore_readiness(&seen.control_plane, config.replicas) {
        *json::slot(&mut service.object, "spec.publishNotReadyAddresses") = true.into();
        service.inputs = json!([service.inputs, "publishNotReadyAddresses"]);
    }
    let has_own_ips =
        ["clusterIP", "clusterIPs"].iter().any(|field| !service.object["spec"][field].is_null());
    if seen.service(config.service.type_).is_none() && !has_own_ips {
        service.former_ips = seen.certified_ips(config).unwrap_or_default();
    }
    let may_move_ports = results.certificates.is_none() && child::is_outdated(&service, seen);
    let staging = if may_move_ports { control_plane::stage_ports(config, seen)? } else { None };
    let wanted = &config.service;
    let apply = match wanted.type_ {
        ServiceType::NodePort => {
            Action::ApplyNodePorts(service, wanted.unnamed.map(|it| it && !wanted.has_pinned_ports))
        }
        _ => Action::Apply(service),
    };
    Ok(Plan::required(staging.into_iter().chain([apply])))
}

pub fn choose_address(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let service_type = config.service.type_;
    // The pods' certificates name its IPs, so planning them without it would restart them.
    let unseen =
        || Problem::stale(format!("Service {} is not in the cache yet", config.names.service(service_type)));
    let service = seen.service(service_type).ok_or_else(unseen)?;
    results.service_ips = service.cluster_ips().to_vec();
    let of_balancer = || {
        let address = of_load_balancer(&service, seen.present_address().as_deref());
        address.ok_or_else(|| Error::LoadBalancerPending(config.names.service(service_type)))
    };
    let given = config.ingress.as_ref().map(|ingress| &ingress.api_host).or(config.external_address.as_ref());
    results.address = Some(match (given, service_type) {
        (Some(given), ServiceType::LoadBalancer) if config.ingress.is_none() => {
            results.exposure_notice = of_balancer().err().map(|pending| pending.to_string());
            given.clone()
        }
        (Some(given), _) => given.clone(),
        (None, ServiceType::ClusterIP) => of_cluster_ip_service(&config.names),
        (None, ServiceType::LoadBalancer) => of_balancer()?,
        (None, ServiceType::NodePort) => seen.node_address.clone().ok_or(Error::NoNodeAddress)?,
    });
    results.is_new_address = results.address != seen.present_address();
    let pin = seen.data.node_ports_to_keep(config).and_then(|ports| {
        JsonPatch::if_any(&seen.cluster, |patch| patch.annotate(&seen.cluster, NODE_PORTS_ANNOTATION, &ports))
    });
    Ok(Plan::optional(pin.map(Action::PatchCluster)))
}

/// Plans the routes, which must not move to a host or port that the pods are not going to get.
pub fn route(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let plan = ingress::plan(config, seen, results)?;
    let moves = |action: &Action| matches!(action, Action::Apply(route) if child::is_outdated(route, seen));
    if results.certificates.is_none() && plan.required.iter().any(moves) {
        control_plane::check_data(config, seen, results)?;
    }
    Ok(plan)
}

//! What to do next for a Cluster, as a fixed list of phases.
//!
//! One plan of all writes is not possible: the address depends on a Service that has been written, and the pods on
//! the address. So each phase plans from what the earlier ones left. None knows of the pause, which [`hold`] and
//! the executor handle.

mod action;
pub mod backup;
mod certificates;
pub mod child;
mod claims;
mod control_plane;
pub mod copy;
mod data;
pub mod deletion;
mod etcd;
pub mod etcd_steps;
mod former_ports;
mod ingress;
mod jobs;
mod key_removal;
mod kubeconfig;
mod leftovers;
mod mounted;
mod nats;
mod pairs;
pub mod protection;
pub mod restore;
pub mod results;
pub mod retention;
mod rollout;
mod service;
pub mod spec;
mod sqlite;
pub mod takeover;
#[cfg(test)]
mod tests;

pub use self::action::{Action, Cached, Plan};
pub use self::results::PhaseResults;
use self::results::Slot;
use super::config::Config;
use super::error::Error;
use super::observe::{Observed, Source};

pub struct Phase {
    /// Whether the earlier phases gave it what it needs.
    pub is_due: fn(&Observed, &PhaseResults) -> bool,
    pub observes: Option<Source>,
    /// May note in the results what status and later phases need to know.
    pub plan: fn(&Config, &Observed, &mut PhaseResults) -> Result<Plan, Error>,
    /// Where its error goes.
    pub reports_to: Slot,
}

pub const PHASES: [Phase; 16] = [
    Phase { is_due: always, observes: None, plan: spec::pin, reports_to: Slot::Cluster },
    Phase {
        is_due: restore::is_due,
        observes: Some(Source::Restore),
        plan: restore::plan,
        reports_to: Slot::Restore,
    },
    Phase {
        is_due: always,
        observes: Some(Source::KeyPairs),
        plan: certificates::plan,
        reports_to: Slot::Certificates,
    },
    Phase {
        is_due: has_pairs,
        observes: None,
        plan: certificates::note_expiry,
        reports_to: Slot::Certificates,
    },
    Phase {
        is_due: always,
        observes: Some(Source::Workers),
        plan: service::plan,
        reports_to: Slot::Exposure,
    },
    Phase {
        is_due: has_service,
        observes: Some(Source::Nodes),
        plan: service::choose_address,
        reports_to: Slot::Exposure,
    },
    Phase {
        is_due: has_service,
        observes: Some(Source::Routes),
        plan: service::route,
        reports_to: Slot::Routes,
    },
    Phase {
        is_due: has_pairs,
        observes: Some(Source::NatsToken),
        plan: nats::plan,
        reports_to: Slot::Children,
    },
    Phase {
        is_due: has_pairs,
        observes: Some(Source::EtcdMembers),
        plan: etcd::plan,
        reports_to: Slot::Children,
    },
    Phase { is_due: always, observes: None, plan: etcd::prune, reports_to: Slot::Children },
    Phase {
        is_due: may_run_k0s,
        observes: Some(Source::Mounted),
        plan: control_plane::plan,
        reports_to: Slot::Children,
    },
    Phase { is_due: has_pairs, observes: None, plan: kubeconfig::plan, reports_to: Slot::Kubeconfig },
    Phase { is_due: always, observes: None, plan: claims::grow, reports_to: Slot::Children },
    Phase { is_due: always, observes: None, plan: data::record, reports_to: Slot::Children },
    Phase { is_due: always, observes: None, plan: copy::keep, reports_to: Slot::Children },
    Phase { is_due: follows_spec, observes: None, plan: leftovers::prune, reports_to: Slot::Children },
];

fn always(_: &Observed, _: &PhaseResults) -> bool {
    true
}

fn has_pairs(_: &Observed, results: &PhaseResults) -> bool {
    results.certificates.is_none()
}

fn has_service(_: &Observed, results: &PhaseResults) -> bool {
    results.exposure.is_none()
}

fn follows_spec(_: &Observed, results: &PhaseResults) -> bool {
    results.obstacles().next().is_none()
}

/// Trouble with etcd keeps a control plane from being created, but not from being repaired.
fn may_run_k0s(seen: &Observed, results: &PhaseResults) -> bool {
    has_pairs(seen, results)
        && !restore::holds_control_plane(seen)
        && (results.children.is_empty() || seen.control_plane.set.is_some())
}

/// Why nothing may be written, if that is so. The phases run all the same, so that the conditions stay true.
pub fn hold(config: &Config, seen: &Observed, results: &PhaseResults) -> Option<Error> {
    if seen.cluster.is_deleting() {
        Some(Error::Deleting)
    } else if results.refusal.is_some() {
        results.refusal.clone()
    } else if seen.is_paused {
        Some(Error::Paused)
    } else if seen.control_plane.set.is_some() {
        // Without their certificates, the pods could not follow a change to the Service.
        results.certificates.clone()
    } else {
        // A restore makes the claim that it needs.
        data::check_restored(config, seen).err().filter(|_| !restore::is_under_way(config, seen))
    }
}

/// Why backups, and the report of a restore, may write nothing. No fault of the spec stops those.
pub fn pause(seen: &Observed) -> Option<Error> {
    if seen.cluster.is_deleting() { Some(Error::Deleting) } else { seen.is_paused.then_some(Error::Paused) }
}

//! Turns etcd's next step into writes to its children.

use super::observe::Members;
use super::resources::{Builder, TEMPLATE_REVISION};
use super::state::{Set, State};
use super::steps::{self, Step, next_step};
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::etcd_arguments::DEFAULT_QUOTA;
use crate::controllers::cluster::config::{Config, Etcd};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::{Action, Child, Observed, Plan, update};
use crate::controllers::cluster::pki::Pki;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::k8s::Object;

/// All of it can wait, since etcd serves meanwhile. The parts are carried out in this order.
pub struct Decision {
    /// Tries the successor of a StatefulSet that `change` deletes.
    pub dry_run: Plan,
    /// A step that takes more than writing the children.
    pub change: Option<Step>,
    pub children: Plan,
    pub pending: Pending,
}

/// What the pods get only with their next rollout.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    pub defaults: bool,
    /// The pod template stays as k0smotron or an older Trefoil wrote it.
    pub fixes: bool,
}

pub fn decide(
    config: &Config,
    etcd: &Etcd,
    seen: &Observed,
    pki: &Pki,
    members: &Members,
    holds: &Holds,
) -> Result<Decision, Error> {
    let (set, step) =
        (members.state.set, step_within(members, holds, stop(config, seen, &members.state, holds)));
    let claim_bytes = members.smallest_claim().unwrap_or(etcd.size_bytes);
    let builder = Builder {
        config,
        etcd,
        selector: &seen.selector(Component::Etcd),
        certificates: &pki.digest([
            CertificateType::Etcd,
            CertificateType::EtcdServer,
            CertificateType::EtcdPeer,
        ]),
        claim_bytes,
        quota: members.quota(claim_bytes),
    };
    let children = render(&builder, set, step)?;
    let pending = Pending {
        defaults: children.iter().any(|child| update::awaits_defaults(child, seen)),
        fixes: children.iter().any(|child| awaits_fixes(child, seen)),
    };
    let dry_run = match (step, set) {
        (Some(Step::Recreate), Some(set)) => {
            Some(Action::DryRun(builder.stateful_set(set.replicas).patched(config)?))
        }
        _ => None,
    };

    let mut writes = Vec::new();
    if let (Some(Step::Scale(replicas)), Some(live)) = (step, &seen.etcd.set)
        && set.is_some_and(|set| set.replicas != replicas)
        && children.iter().any(|child| update::would_rewrite(child, seen))
    {
        // Apart from any other change, whose refusal must not leave etcd at an even size.
        writes.push(update::adjust(live, "/spec/replicas", replicas.into()));
    }
    // A restore has stopped every member, and needs this release's start script in the one that it starts.
    let starts_restored = holds.data && set.is_some_and(|set| set.replicas == 0) && pending.fixes;
    let adopts_old_leaves = pki.has_issued_etcd_leaf() && seen.etcd.is_unrecorded();
    let must_restart = step == Some(Step::TakeOver) || starts_restored || adopts_old_leaves;
    for child in children {
        writes.push(Action::Apply(Child {
            force: must_restart && child.kind == ChildKind::StatefulSet,
            ..child
        }));
    }
    Ok(Decision {
        dry_run: Plan::optional(dry_run),
        change: step.filter(|step| !step.only_writes_children()),
        children: Plan::optional(writes),
        pending,
    })
}

/// The step towards an etcd without pods, if that is wanted and safe now. It starts again for a restore.
fn stop(config: &Config, seen: &Observed, state: &State, holds: &Holds) -> Option<Step> {
    let is_wanted = config.stops_etcd() && !holds.backups && seen.control_plane.is_stopped();
    is_wanted.then(|| steps::stop(state))?
}

fn step_within(members: &Members, holds: &Holds, towards_zero: Option<Step>) -> Option<Step> {
    let step = next_step(&members.state, members.size);
    let has_one_pod = members.state.set.is_some_and(|set| set.replicas == 1);
    match holds.etcd_replicas {
        // A corrected spec must still reach the one pod that a restore starts.
        Some(1) if step == Some(Step::Restart(0)) && has_one_pod => step,
        Some(replicas) => Some(Step::Scale(replicas)),
        None => towards_zero.or(step),
    }
}

fn render(builder: &Builder, set: Option<Set>, step: Option<Step>) -> Result<Vec<Child>, Error> {
    let replicas = match step {
        Some(Step::Bootstrap) => Some(1),
        Some(Step::Resume(replicas) | Step::Scale(replicas)) => Some(replicas),
        Some(Step::Recreate) => None,
        _ => set.filter(|set| !set.deleting).map(|set| set.replicas),
    };
    // k0smotron gives etcd no quota.
    let live_quota = set.map(|set| set.quota.unwrap_or(DEFAULT_QUOTA));
    let mut children = builder.children(replicas, step == Some(Step::Bootstrap), live_quota);
    if matches!(step, Some(Step::Resume(_))) {
        // The refusal of another child must not leave the pods without a StatefulSet.
        children.sort_by_key(|child| child.kind != ChildKind::StatefulSet);
    }
    children.into_iter().map(|child| child.patched(builder.config)).collect()
}

/// Whether `wanted` is the StatefulSet, and stays as k0smotron or an older Trefoil wrote it.
fn awaits_fixes(wanted: &Child, seen: &Observed) -> bool {
    wanted.kind == ChildKind::StatefulSet
        && seen.etcd.template_revision() < TEMPLATE_REVISION
        && !update::would_rewrite(wanted, seen)
}

/// A plan of its own, so that a CronJob which cannot be deleted holds up no repair of etcd.
pub fn prune(config: &Config, seen: &Observed) -> Plan {
    match config.etcd() {
        Some(etcd) if etcd.defrag.is_none() || config.stops_etcd() => {
            Plan::required(Action::prune(seen, ChildKind::CronJob, Component::Etcd, &[]))
        }
        _ => Plan::default(),
    }
}

/// With this mark, no member starts an empty cluster again.
pub fn mark_bootstrapped(cluster: &Object) -> Option<Action> {
    Action::annotate_cluster(cluster, FOUNDED_ANNOTATION, "true")
}

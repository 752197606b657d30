//! A Cluster's own etcd: founded once, and changed one member at a time.
//!
//! The pods' half of the protocol is `start.sh`. It runs etcd on an empty volume only as the founder that the
//! bootstrap ConfigMap names, or as an admitted learner.

use std::time::Duration;

use super::action::{Action, Plan};
use super::etcd_steps::{Step, next_step};
use super::results::PhaseResults;
use super::{child, restore, rollout};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::config::etcd_arguments::DEFAULT_QUOTA;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::controllers::cluster::resources::child::Child;
use crate::controllers::cluster::resources::etcd::{Builder, TEMPLATE_REVISION};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::TEMPLATE_REVISION_ANNOTATION;

/// No watch reports progress inside etcd, so a change under way is polled.
const POLL: Duration = Duration::from_secs(1);

pub fn plan(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let (Some(etcd), Some(members)) = (config.etcd(), &seen.members) else { return Ok(Plan::default()) };
    let (set, step) = (members.state.set, next_step(&members.state, members.size));
    // A restore decides the pods, but a corrected spec must still reach the one that it starts.
    let step = match restore::etcd_replicas(seen) {
        Some(1) if step == Some(Step::Restart(0)) && set.is_some_and(|set| set.replicas == 1) => step,
        Some(replicas) => Some(Step::Scale(replicas)),
        None => step,
    };
    let claim_bytes = members.smallest_claim().unwrap_or(etcd.size_bytes);
    let builder = Builder {
        config,
        etcd,
        selector: &seen.selector(Component::Etcd),
        certificates: &digest_of(
            &seen.pairs,
            [CertificateType::Etcd, CertificateType::EtcdServer, CertificateType::EtcdPeer],
        ),
        claim_bytes,
        quota: members.quota(claim_bytes),
    };
    let replicas = match step {
        Some(Step::Found) => Some(1),
        Some(Step::Resume(replicas) | Step::Scale(replicas)) => Some(replicas),
        Some(Step::Recreate) => None,
        _ => set.filter(|set| !set.deleting).map(|set| set.replicas),
    };
    // k0smotron gives etcd no quota.
    let children = builder.children(
        replicas,
        step == Some(Step::Found),
        set.map(|set| set.quota.unwrap_or(DEFAULT_QUOTA)),
    );
    let mut children: Vec<_> =
        children.into_iter().map(|child| child.patched(config)).collect::<Result<_, _>>()?;
    if matches!(step, Some(Step::Resume(_))) {
        // The refusal of another child must not leave the pods without a StatefulSet.
        children.sort_by_key(|child| child.kind != ChildKind::StatefulSet);
    }

    let awaiting = children.iter().filter(|child| rollout::awaits_defaults(child, seen));
    results.awaiting_defaults.extend(awaiting.map(|child| child.name.clone()));
    results.etcd_lacks_fixes = children.iter().any(|child| awaits_fixes(child, seen));
    let mut plan = Plan::default();
    if let (Some(Step::Recreate), Some(set)) = (step, set) {
        plan.optional.push(Action::DryRun(builder.stateful_set(set.replicas).patched(config)?));
    }
    let change = step.filter(|step| !step.only_writes_children());
    plan.optional.extend(change.map(Action::Etcd));
    plan.optional
        .extend((change.is_some() || members.state.is_in_flux()).then_some(Action::RequeueAfter(POLL)));
    // A restore has stopped every member, and needs this release's start script in the one that it starts.
    let is_replaced =
        restore::replaces_data(seen) && set.is_some_and(|set| set.replicas == 0) && results.etcd_lacks_fixes;
    let must_restart =
        step == Some(Step::TakeOver) || is_replaced || seen.has_issued_leaves() && seen.etcd.is_unrecorded();
    let apply = |child: Child| {
        Action::Apply(Child { force: must_restart && child.kind == ChildKind::StatefulSet, ..child })
    };
    if let (Some(Step::Scale(replicas)), Some(live)) = (step, &seen.etcd.set)
        && set.is_some_and(|set| set.replicas != replicas)
        && children.iter().any(|child| child::would_rewrite(child, seen))
    {
        // Apart from any other change, whose refusal must not strand etcd at an even size.
        plan.optional.push(child::adjust(live, "/spec/replicas", replicas.into()));
    }
    plan.optional.extend(children.into_iter().map(apply));
    Ok(plan)
}

/// Whether `wanted` is the StatefulSet, and stays as k0smotron or an older Trefoil wrote it.
fn awaits_fixes(wanted: &Child, seen: &Observed) -> bool {
    let revision =
        seen.etcd.template_annotation(TEMPLATE_REVISION_ANNOTATION).and_then(|text| text.parse().ok());
    wanted.kind == ChildKind::StatefulSet
        && revision.unwrap_or(0) < TEMPLATE_REVISION
        && !child::would_rewrite(wanted, seen)
}

/// A phase of its own, so that a CronJob which cannot be deleted holds up no repair of etcd.
#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn prune(config: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let is_wanted = config.etcd().is_none_or(|etcd| etcd.defrag.is_some());
    Ok(Plan::required(if is_wanted {
        Vec::new()
    } else {
        Action::prune(seen, ChildKind::CronJob, Component::Etcd, &[])
    }))
}

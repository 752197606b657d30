//! Takes the step that the planner chose, as far as writing the children does not.

use std::sync::Arc;

use super::claims;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::etcd::gateway::GatewayError;
use crate::controllers::cluster::observe::etcd::state::Member;
use crate::controllers::cluster::observe::etcd::{Members, connect, views};
use crate::controllers::cluster::observe::host::Host;
use crate::controllers::cluster::plan::etcd_steps::Step;
use crate::controllers::cluster::resources::certificates::Inventory;
use crate::controllers::cluster::resources::etcd::{PEER_PORT, claim_name, pod_name};
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::hosted::names::Names;
use crate::k8s::builtin::{CLAIM, CONFIG_MAP, POD, STATEFUL_SET};
use crate::runtime::{ApiError, Event, Propagation, Request};

/// Returns the Event for the step, unless etcd asked for patience.
pub async fn take(
    step: Step,
    host: &Host<'_>,
    request: &mut Request,
    seen: &Observed,
) -> Result<Option<Event>, Error> {
    let Some(members) = &seen.members else { return Ok(None) };
    if let Step::Restart(ordinal) = step {
        force_snapshot(ordinal, host, members, &seen.pairs)
            .await
            .map_err(|error| Error::EtcdChangeFailed(error.to_string()))?;
    }
    change_kubernetes(step, host, request, members).await?;
    match change_members(step, host, members, &seen.pairs).await {
        Ok(()) => Ok(event(step, &host.names)),
        Err(error) if error.is_too_early() => Ok(None),
        Err(error) => Err(Error::EtcdChangeFailed(error.to_string())),
    }
}

/// A member that takes no writes is passed over, since the restart may be what mends it.
async fn force_snapshot(
    ordinal: usize,
    host: &Host<'_>,
    members: &Members,
    pairs: &Inventory,
) -> Result<(), GatewayError> {
    let takes_writes = members.state.answers().any(|(it, answer)| it == ordinal && answer.leader.is_some());
    match members.snapshots_due.get(&ordinal).filter(|_| takes_writes) {
        Some((address, entries)) => connect(*address, host, pairs)?.write_entries(*entries).await,
        None => Ok(()),
    }
}

async fn change_kubernetes(
    step: Step,
    host: &Host<'_>,
    request: &mut Request,
    members: &Members,
) -> Result<(), ApiError> {
    let names = &host.names;
    match step {
        Step::MarkFounded => {
            // The bootstrap ConfigMap goes first: once the mark is there, nothing looks for it again.
            let config_maps = host.objects(&CONFIG_MAP);
            if let Some(bootstrap) =
                config_maps.get(&names.etcd()).await?.filter(views::is_bootstrap_config_map)
            {
                config_maps.delete(bootstrap.name(), bootstrap.uid(), Propagation::Background).await?;
            }
            request.patch(|patch, cluster| patch.annotate(cluster, FOUNDED_ANNOTATION, "true")).await
        }
        Step::Recreate => {
            let Some(set) = &members.set else { return Ok(()) };
            host.objects(&STATEFUL_SET).delete(&names.etcd(), &set.uid, Propagation::Orphan).await
        }
        Step::Reclaim(ordinal) => {
            // It may have been given a volume since the cache saw it.
            let claim = host.objects(&CLAIM).get(&claim_name(names, ordinal)).await?;
            if claim.is_some_and(|claim| views::claim(&Arc::new(claim).into(), None).vacant) {
                delete_claim(ordinal, host, members).await?;
                delete_pod(ordinal, host, members).await?;
            }
            Ok(())
        }
        Step::DeleteClaim(ordinal) => delete_claim(ordinal, host, members).await,
        Step::Restart(ordinal) => delete_pod(ordinal, host, members).await,
        _ => Ok(()),
    }
}

async fn change_members(
    step: Step,
    host: &Host<'_>,
    members: &Members,
    pairs: &Inventory,
) -> Result<(), GatewayError> {
    let (names, no_leader) = (&host.names, || GatewayError::Connection("there is no leader".into()));
    let leader = || connect(members.leader.ok_or_else(no_leader)?, host, pairs);
    match step {
        Step::AddLearner(ordinal) => {
            let url = format!("https://{}.{}:{PEER_PORT}", pod_name(names, ordinal), names.etcd_service());
            leader()?.add_learner(&url).await
        }
        Step::Promote(member) => leader()?.promote(member.id).await,
        Step::MoveLeaderTo(member) => leader()?.move_leader(member.id).await,
        Step::Remove(member) => leader()?.remove(member.id).await,
        Step::ClearSpaceAlarm => leader()?.clear_space_alarms().await,
        _ => Ok(()),
    }
}

async fn delete_pod(ordinal: usize, host: &Host<'_>, members: &Members) -> Result<(), ApiError> {
    let Some(pod) = members.state.pods.get(&ordinal) else { return Ok(()) };
    host.objects(&POD).delete(&pod_name(&host.names, ordinal), &pod.uid, Propagation::Background).await
}

async fn delete_claim(ordinal: usize, host: &Host<'_>, members: &Members) -> Result<(), ApiError> {
    let Some(claim) = members.state.claims.get(&ordinal) else { return Ok(()) };
    claims::delete(host, &claim_name(&host.names, ordinal), &claim.uid).await
}

/// What to tell the user of a step that was taken. Writes to children are told where they are made.
fn event(step: Step, names: &Names) -> Option<Event> {
    let pod = |ordinal| pod_name(names, ordinal);
    let name = |member: Member| pod(member.ordinal.unwrap_or_default());
    let (reason, note) = match step {
        Step::Found | Step::Resume(_) | Step::TakeOver | Step::Scale(_) => return None,
        Step::MarkFounded => ("EtcdFounded", "etcd runs, and will not be founded again".to_owned()),
        Step::Recreate => {
            ("EtcdClaimTemplateChanged", format!("replacing StatefulSet {}, but not its pods", names.etcd()))
        }
        Step::Reclaim(ordinal) | Step::DeleteClaim(ordinal) => {
            ("EtcdClaimDeleted", format!("deleted claim {}", claim_name(names, ordinal)))
        }
        Step::Restart(ordinal) => ("EtcdMemberRestarted", format!("restarted {} to update it", pod(ordinal))),
        Step::AddLearner(ordinal) => ("EtcdLearnerAdded", format!("admitted {} as a learner", pod(ordinal))),
        Step::Promote(member) => ("EtcdMemberPromoted", format!("made {} a voting member", name(member))),
        Step::MoveLeaderTo(member) => ("EtcdLeaderMoved", format!("made {} the leader", name(member))),
        Step::Remove(member) => ("EtcdMemberRemoved", format!("removed the member of {}", name(member))),
        Step::ClearSpaceAlarm => {
            ("EtcdAlarmCleared", "the database has room and takes writes again".to_owned())
        }
    };
    Some(Event::normal(reason, note))
}

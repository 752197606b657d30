//! Takes the step that the planner chose, as far as writing the children does not.

use std::sync::Arc;

use kube::api::ListParams;

use super::observe::gateway::GatewayError;
use super::observe::{Members, connect, views};
use super::plan;
use super::resources::PEER_PORT;
use super::state::Member;
use super::steps::Step;
use crate::controllers::cluster::config::children::{etcd_claim, etcd_pod};
use crate::controllers::cluster::data::protection;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Action, Cached, Executor, Host, Observed, Plan};
use crate::controllers::cluster::pki::Pki;
use crate::hosted::names::Names;
use crate::k8s::builtin::{CLAIM, CONFIG_MAP, POD, STATEFUL_SET};
use crate::runtime::{ApiError, Event, Propagation};

/// Publishes the step's Event, unless the step is skipped or etcd asks for patience.
pub async fn take(
    step: Step,
    executor: &mut Executor<'_>,
    members: &Members,
    pki: &Pki,
) -> Result<(), Error> {
    let (host, failed) = (executor.host, |error: GatewayError| Error::EtcdChangeFailed(error.to_string()));
    if let Step::Restart(ordinal) = step {
        force_snapshot(ordinal, host, members, pki).await.map_err(failed)?;
    }
    let Some(writes) = writes(step, host, &executor.seen, members).await? else { return Ok(()) };
    executor.run(Plan::required(writes)).await?;
    match change_members(step, host, members, pki).await {
        Ok(()) => executor.events.extend(event(step, &host.names)),
        Err(error) if error.is_too_early() => return Ok(()),
        Err(error) => return Err(failed(error)),
    }
    // etcd notes on disk that an entry is committed only with the next one. A member that crashed before then would
    // wait for the vote of the removed one, whose claim is about to go.
    if let (Step::Remove(_), Some(leader)) = (step, members.leader) {
        connect(leader, host, pki).map_err(failed)?.write_entries(1).await.map_err(failed)?;
    }
    Ok(())
}

/// A member that takes no writes is passed over, since the restart may be what mends it.
async fn force_snapshot(
    ordinal: usize,
    host: &Host<'_>,
    members: &Members,
    pki: &Pki,
) -> Result<(), GatewayError> {
    let takes_writes =
        members.state.answers().any(|(member, answer)| member == ordinal && answer.leader.is_some());
    match members.snapshots_due.get(&ordinal) {
        Some((address, entries)) if takes_writes => {
            connect(*address, host, pki)?.write_entries(*entries).await
        }
        _ => Ok(()),
    }
}

/// What a step does in Kubernetes. It deletes the bootstrap ConfigMap and the StatefulSet itself, since
/// the first may be in no cache and the second must leave its pods.
///
/// `None` if the step is skipped, since what it would delete is gone or has come into use.
async fn writes(
    step: Step,
    host: &Host<'_>,
    seen: &Observed,
    members: &Members,
) -> Result<Option<Vec<Action>>, ApiError> {
    let names = &host.names;
    let delete_pod = |ordinal| {
        let uid = members.state.pods.get(&ordinal)?.uid.clone();
        Some(Action::Delete { kind: Cached::Pod, name: etcd_pod(names, ordinal), uid })
    };
    let delete_claim = |ordinal| {
        let claim = members.state.claims.get(&ordinal)?;
        Some(protection::delete_claim(seen, &etcd_claim(names, ordinal), &claim.uid))
    };
    Ok(match (step, &members.set) {
        (Step::MarkBootstrapped, _) => {
            // The bootstrap ConfigMap goes first: once the mark is there, nothing looks for it again.
            let config_maps = host.objects(&CONFIG_MAP);
            if let Some(bootstrap) =
                config_maps.get(&names.etcd()).await?.filter(views::is_bootstrap_config_map)
            {
                config_maps.delete(bootstrap.name(), bootstrap.uid(), Propagation::Background).await?;
            }
            Some(Vec::from_iter(plan::mark_bootstrapped(&seen.cluster)))
        }
        (Step::Recreate, Some(set)) => {
            host.objects(&STATEFUL_SET).delete(&names.etcd(), &set.uid, Propagation::Orphan).await?;
            Some(Vec::new())
        }
        (Step::Reclaim(ordinal), _) => {
            // It may have been given a volume since the cache saw it.
            let claim = host.objects(&CLAIM).get(&etcd_claim(names, ordinal)).await?;
            let is_vacant = claim.is_some_and(|claim| views::claim(&Arc::new(claim).into(), None).vacant);
            let deletion = if is_vacant { delete_claim(ordinal) } else { None };
            deletion.map(|deletion| deletion.into_iter().chain(delete_pod(ordinal)).collect())
        }
        (Step::DeleteClaim(ordinal), _) => delete_claim(ordinal),
        (Step::Restart(_), _) if has_missed_a_restart(host, members).await? => None,
        (Step::Restart(ordinal), _) => delete_pod(ordinal).map(|deletion| vec![deletion]),
        _ => Some(Vec::new()),
    })
}

/// Which pod is next depends on the leader, so after an election a cache that lags could take a second member down.
async fn has_missed_a_restart(host: &Host<'_>, members: &Members) -> Result<bool, ApiError> {
    for (ordinal, pod) in members.state.pods.iter().filter(|(_, pod)| !pod.deleting) {
        // Trefoil may list pods, but not get them.
        let named =
            ListParams::default().fields(&format!("metadata.name={}", etcd_pod(&host.names, *ordinal)));
        let live = host.objects(&POD).list_matching(named).await?;
        if !live.iter().any(|live| live.uid() == pod.uid && !live.is_deleting()) {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn change_members(
    step: Step,
    host: &Host<'_>,
    members: &Members,
    pki: &Pki,
) -> Result<(), GatewayError> {
    let (names, no_leader) = (&host.names, || GatewayError::Connection("there is no leader".into()));
    let leader = || connect(members.leader.ok_or_else(no_leader)?, host, pki);
    match step {
        Step::AddLearner(ordinal) => {
            let url = format!("https://{}.{}:{PEER_PORT}", etcd_pod(names, ordinal), names.etcd_service());
            leader()?.add_learner(&url).await
        }
        Step::Promote(member) => leader()?.promote(member.id).await,
        Step::MoveLeaderTo(member) => leader()?.move_leader(member.id).await,
        Step::Remove(member) => leader()?.remove(member.id).await,
        Step::ClearSpaceAlarm => leader()?.clear_space_alarms().await,
        _ => Ok(()),
    }
}

/// What to tell the user of a step that was taken. Writes to children are told where they are made.
fn event(step: Step, names: &Names) -> Option<Event> {
    let pod = |ordinal| etcd_pod(names, ordinal);
    let name = |member: Member| pod(member.ordinal.unwrap_or_default());
    let (reason, note) = match step {
        Step::Bootstrap | Step::Resume(_) | Step::TakeOver | Step::Scale(_) => return None,
        Step::MarkBootstrapped => {
            ("EtcdFounded", "etcd runs, and from now on is never started empty".to_owned())
        }
        Step::Recreate => {
            ("EtcdClaimTemplateChanged", format!("replacing StatefulSet {}, but not its pods", names.etcd()))
        }
        Step::Reclaim(ordinal) | Step::DeleteClaim(ordinal) => {
            ("EtcdClaimDeleted", format!("deleted claim {}", etcd_claim(names, ordinal)))
        }
        Step::Restart(ordinal) => ("EtcdMemberRestarted", format!("restarted {} to update it", pod(ordinal))),
        Step::AddLearner(ordinal) => ("EtcdLearnerAdded", format!("admitted {} as a learner", pod(ordinal))),
        Step::Promote(member) => ("EtcdMemberPromoted", format!("made {} a voting member", name(member))),
        Step::MoveLeaderTo(member) => ("EtcdLeaderMoved", format!("made {} the leader", name(member))),
        Step::Remove(member) => {
            ("EtcdMemberRemoved", format!("removed {} from etcd's members", name(member)))
        }
        Step::ClearSpaceAlarm => {
            ("EtcdAlarmCleared", "etcd's database has room and takes writes again".to_owned())
        }
    };
    Some(Event::normal(reason, note))
}

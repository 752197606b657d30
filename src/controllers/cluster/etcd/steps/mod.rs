//! Chooses the one next change to an etcd cluster.
//!
//! Nothing is remembered between steps: each follows from what etcd and Kubernetes show, so an operator
//! that stops at any point carries on from there.

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use super::state::{EmptyVolume, Member, MemberPod, Mistrust, Set, Size, State, is_majority, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Let the first pod start an empty cluster, and create the StatefulSet with that pod alone.
    Bootstrap,
    /// Withdraw the bootstrap ConfigMap and mark the Cluster, for good.
    MarkBootstrapped,
    /// Create the StatefulSet over existing claims, with this many replicas.
    Resume(usize),
    /// Replace k0smotron's pod template with Trefoil's.
    TakeOver,
    /// Delete the StatefulSet but not its pods, since its claim template cannot be edited.
    Recreate,
    /// Delete a claim that never got a volume, and its pod, for them to be made anew.
    Reclaim(usize),
    Scale(usize),
    AddLearner(usize),
    Promote(Member),
    MoveLeaderTo(Member),
    Remove(Member),
    DeleteClaim(usize),
    Restart(usize),
    ClearSpaceAlarm,
}

impl Step {
    pub fn only_writes_children(self) -> bool {
        matches!(self, Self::Bootstrap | Self::Resume(_) | Self::TakeOver | Self::Scale(_))
    }
}

/// The next step, or `None` when etcd is as wanted or nothing can safely be done yet.
pub fn next_step(state: &State, size: Size) -> Option<Step> {
    let Some(set) = state.set else { return create(state) };
    if set.deleting {
        return None;
    }
    if !state.bootstrapped && state.pods.values().any(|pod| pod.ready || pod.answer.is_some()) {
        return Some(Step::MarkBootstrapped);
    }
    let renewal = renew_claim_template(state, set);
    // The server may refuse the new StatefulSet, and that must not leave etcd at an even size.
    if renewal == Some(Step::Recreate) && state.members.is_some() && set.replicas > state.target(size) {
        let is_shrinking =
            |step: &Step| matches!(step, Step::Remove(_) | Step::MoveLeaderTo(_) | Step::Scale(_));
        return change_members(state, set, size).filter(is_shrinking).or(renewal);
    }
    renewal.or_else(|| restart_idle_pod(state)).or_else(|| change_members(state, set, size))
}

/// Scales etcd to zero, but only between two changes of its members, and if no data would go with a pod.
pub fn stop(state: &State) -> Option<Step> {
    let set = state.set.filter(|set| state.bootstrapped && !set.deleting)?;
    if set.replicas == 0 {
        return Some(Step::Scale(0));
    }
    let is_whole = state.voters().count() == set.replicas
        && state.members().count() == set.replicas
        && voters_are_healthy(state)
        && state.doomed_pods().next().is_none()
        && !set.unobserved
        && state.pods.values().all(|pod| !pod.outdated);
    is_whole.then_some(if set.inherited { Step::TakeOver } else { Step::Scale(0) })
}

fn change_members(state: &State, set: Set, size: Size) -> Option<Step> {
    if state.members.is_none() {
        return without_leader(state, set);
    }
    if state.outsider().is_some() || state.members().any(|member| member.ordinal.is_none()) {
        return None;
    }
    if set.replicas < state.span_of_members() {
        return Some(Step::Scale(state.span_of_members()));
    }

    let target = state.target(size);
    if set.inherited {
        return (set.replicas != target && voters_are_healthy(state)).then_some(Step::TakeOver);
    }
    remove_failed_member(state, target)
        .or_else(|| clear_away(state, set, size))
        .or_else(|| grow(state, set, target))
        .or_else(|| shrink(state, target))
        .or_else(|| clear_space_alarm(state, set))
        .or_else(|| {
            let complete = state.voters().count() == target && state.members().count() == target;
            (complete && voters_are_healthy(state)).then(|| restart_any_pod(state))?
        })
}

fn create(state: &State) -> Option<Step> {
    if state.claims.is_empty() {
        return (!state.bootstrapped).then_some(Step::Bootstrap);
    }
    // The StatefulSet fills each gap with an empty claim, which would shut out one still being restored.
    let replicas = state.span_of_claims().max(span(state.pods.keys().copied()));
    let kept = state.claims.values().filter(|claim| !claim.deleting).count();
    is_majority(kept, replicas).then_some(Step::Resume(replicas))
}

/// With no word from a leader the membership is left alone, but pods can still be brought back or renewed.
fn without_leader(state: &State, set: Set) -> Option<Step> {
    let ready = state.pods.values().filter(|pod| pod.ready && !pod.deleting).count();
    if ready == 0 && set.replicas < state.span_of_claims() {
        return Some(Step::Scale(state.span_of_claims()));
    }
    let cut_off = state.answers().next().is_none();
    (cut_off && ready == set.replicas && ready == state.pods.len()).then(|| restart_any_pod(state))?
}

fn renew_claim_template(state: &State, set: Set) -> Option<Step> {
    if set.outgrown {
        // The new StatefulSet takes its size from what the old one leaves behind.
        let restorable = create(state) == Some(Step::Resume(set.replicas));
        return restorable.then_some(Step::Recreate);
    }
    let (ordinal, _) =
        state.claims.iter().find(|(_, claim)| claim.wrong_class && claim.vacant && !claim.deleting)?;
    Some(Step::Reclaim(*ordinal))
}

/// etcd goes on refusing writes after it has been given room, until it is told otherwise.
fn clear_space_alarm(state: &State, set: Set) -> Option<Step> {
    let raised = state.answers().any(|(_, answer)| answer.out_of_space);

    let quota_in_force = !set.unobserved && state.pods.values().all(|pod| !pod.outdated);
    (raised && state.has_room() && quota_in_force && voters_are_healthy(state))
        .then_some(Step::ClearSpaceAlarm)
}

/// A pod that serves nobody can be renewed at any time. This is how a corrected spec reaches a broken one.
///
/// So can a pod whose CA has been replaced with no overlap, since no renewed member or API server can talk to it.
fn restart_idle_pod(state: &State) -> Option<Step> {
    let is_idle = |pod: &MemberPod| !pod.may_be_serving() || pod.mistrust == Some(Mistrust::OtherCa);
    let mut idle = state.pods.iter().filter(|(_, pod)| pod.outdated && !pod.deleting && is_idle(pod));
    let (ordinal, _) = idle.rfind(|(ordinal, _)| state.doomed_pods().all(|doomed| doomed != **ordinal))?;
    Some(Step::Restart(*ordinal))
}

/// The leader goes last, so that it hands over only once: etcd may drop a write in that moment.
fn restart_any_pod(state: &State) -> Option<Step> {
    let outdated = state.pods.iter().filter(|(_, pod)| pod.outdated).map(|(ordinal, _)| *ordinal);
    let next = outdated.max_by_key(|ordinal| (state.leader() != Some(*ordinal), *ordinal))?;
    // A leader that is killed before it has handed over leaves the others to wait for an election.
    let successor = state.voters().find(|voter| voter.ordinal != Some(next));
    let hand_over = successor.filter(|_| state.leader() == Some(next)).map(Step::MoveLeaderTo);
    state.doomed_pods().next().is_none().then_some(hand_over.unwrap_or(Step::Restart(next)))
}

/// Removes a member that has lost its data, or that is unwanted and of no use to the quorum.
fn remove_failed_member(state: &State, target: usize) -> Option<Step> {
    let has_lost_data = |member: Member| {
        state.pod_of(member).is_some_and(|pod| pod.empty_volume == Some(EmptyVolume::Lost(member.id)))
            && !state.is_connected(member)
    };
    let stayers_are_healthy = stayers_keep_data(state, target)
        && state.voters().all(|member| is_leaving(member, target) || state.is_healthy(member));
    let is_spare = |member: Member| {
        is_leaving(member, target) && (member.learner || stayers_are_healthy && !state.is_connected(member))
    };
    let leaves_quorum = |member: Member| {
        let others = || state.voters().filter(|other| *other != member);
        is_majority(others().filter(|other| state.is_connected(*other)).count(), others().count())
    };
    state
        .members()
        .find(|member| (has_lost_data(*member) || is_spare(*member)) && leaves_quorum(*member))
        .map(Step::Remove)
}

/// After a member is removed its pod goes, and then its claim.
fn clear_away(state: &State, set: Set, size: Size) -> Option<Step> {
    let needed = state.target(size).max(state.span_of_members());
    if set.replicas > needed {
        return Some(Step::Scale(needed));
    }
    // Only a size that the user wrote down may cost a claim.
    if !matches!(size, Size::Exactly(_)) || !voters_are_healthy(state) || !stayers_keep_data(state, needed) {
        return None;
    }
    // From the top down, since `create` takes a gap for a claim that is still being restored.
    let last = state.span_of_claims().checked_sub(1)?;
    (last >= needed && !state.pods.contains_key(&last)).then_some(Step::DeleteClaim(last))
}

/// A newcomer gets a pod, is admitted as a learner once that pod runs, and votes once it has caught up.
fn grow(state: &State, set: Set, target: usize) -> Option<Step> {
    if let Some(learner) = state.members().find(|member| member.learner) {
        let staying = state.pod_of(learner).is_some_and(|pod| !pod.deleting);
        return (staying && state.is_connected(learner)).then_some(Step::Promote(learner));
    }
    if !voters_are_healthy(state) {
        return None;
    }
    let vacancy = vacancy(state, target)?;
    if vacancy >= set.replicas {
        return Some(Step::Scale(vacancy + 1));
    }
    let pod = state.pods.get(&vacancy)?;
    let waiting = pod.has_address && !pod.deleting && !pod.outdated && pod.answer.is_none();
    (waiting && !set.unobserved).then_some(Step::AddLearner(vacancy))
}

fn shrink(state: &State, target: usize) -> Option<Step> {
    let settled = state.members().all(|member| !member.learner) && vacancy(state, target).is_none();
    if !settled || !voters_are_healthy(state) || !stayers_keep_data(state, target) {
        return None;
    }
    let last =
        state.members().filter(|member| is_leaving(*member, target)).max_by_key(|last| last.ordinal)?;
    // A leader that removes itself leaves the others to wait for an election.
    if last.ordinal == state.leader() {
        return state.members().min_by_key(|member| member.ordinal).map(Step::MoveLeaderTo);
    }
    Some(Step::Remove(last))
}

/// The first ordinal that should be a member and is not.
fn vacancy(state: &State, target: usize) -> Option<usize> {
    (0..target).find(|ordinal| state.members().all(|member| member.ordinal != Some(*ordinal)))
}

fn is_leaving(member: Member, target: usize) -> bool {
    member.ordinal.is_some_and(|ordinal| ordinal >= target)
}

fn voters_are_healthy(state: &State) -> bool {
    state.voters().all(|member| state.is_healthy(member))
}

fn stayers_keep_data(state: &State, target: usize) -> bool {
    state.doomed_pods().all(|ordinal| ordinal >= target)
}

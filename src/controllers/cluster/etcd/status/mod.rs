//! The `StorageHealthy` condition of a Cluster on etcd.

#[cfg(test)]
mod tests;

use super::state::{EmptyVolume, MAX_MEMBERS, MemberPod, Set, Size, State, is_majority};
use crate::controllers::cluster::config::children::etcd_claim;
use crate::crd::cluster::STORAGE_HEALTHY;
use crate::crd::{Condition, ConditionStatus};
use crate::hosted::names::Names;

pub const QUORUM_LOST: &str = "QuorumLost";
pub const MEMBER_UNHEALTHY: &str = "MemberUnhealthy";
/// True when etcd has the wanted members, all of them healthy and up to date.
pub fn condition(state: &State, size: Size, names: &Names) -> Condition {
    let judge = Judge { state, names, name: names.etcd() };
    let finding = match state.set {
        None => Some(judge.without_stateful_set()),
        Some(set) if state.members.is_none() => Some(judge.without_leader(set)),
        Some(set) => judge.fault().or_else(|| judge.unfinished_change(set, state.target(size))),
    };
    finding.unwrap_or_else(|| Condition::new(STORAGE_HEALTHY, true, "Healthy", ""))
}

pub fn unhealthy(reason: &str, message: impl Into<String>) -> Condition {
    Condition::new(STORAGE_HEALTHY, false, reason, message)
}

pub fn updating() -> Condition {
    unhealthy(
        "Updating",
        "a change to the spec has yet to reach every etcd member; they restart one at a time",
    )
}

struct Judge<'a> {
    state: &'a State,
    names: &'a Names,
    /// The StatefulSet's.
    name: String,
}

impl Judge<'_> {
    fn without_stateful_set(&self) -> Condition {
        let state = self.state;
        if state.claims.is_empty() && !state.bootstrapped {
            return unhealthy("Founding", "etcd has not been created yet");
        }
        let kept = state.claims.values().filter(|claim| !claim.deleting).count();
        if is_majority(kept, state.span_of_claims()) {
            return unhealthy("Updating", format!("StatefulSet {} has to be created again", self.name));
        }
        let missing =
            (0..MAX_MEMBERS).find(|ordinal| state.claims.get(ordinal).is_none_or(|claim| claim.deleting));
        Self::data_missing(&format!(
            "claim {} is missing",
            etcd_claim(self.names, missing.unwrap_or_default())
        ))
    }

    fn without_leader(&self, set: Set) -> Condition {
        let pods = &self.state.pods;
        if let Some(unknown) = self.unasked() {
            return unknown;
        }
        let details = self.describe((0..set.replicas.max(1)).filter(|ordinal| !self.is_up(*ordinal)));
        let details = as_detail(&details);
        let is_empty = |pod: &MemberPod| pod.empty_volume == Some(EmptyVolume::Alone) && pod.answer.is_none();
        // They elect another leader within a second or two, or say that they have none.
        let followers = self.state.answers().filter(|(_, answer)| answer.leader.is_some());
        if set.replicas > 0 && (0..set.replicas).all(|ordinal| pods.get(&ordinal).is_some_and(is_empty)) {
            Self::data_missing("every member's volume is empty")
        } else if is_majority(followers.count(), set.replicas) {
            unhealthy(
                MEMBER_UNHEALTHY,
                format!("the leader that most members follow does not answer{details}"),
            )
        } else if self.state.is_founding {
            unhealthy("Founding", format!("etcd has not answered yet{details}"))
        } else {
            unhealthy(QUORUM_LOST, format!("etcd has no leader and cannot serve{details}"))
        }
    }

    /// Why Trefoil cannot tell whether there is a leader.
    fn unasked(&self) -> Option<Condition> {
        let staying = self.state.pods.iter().filter(|(_, pod)| !pod.deleting);
        let mut silent = staying.filter_map(|(ordinal, pod)| Some((ordinal, pod, pod.silence.as_ref()?)));
        let (name, unknown) = (&self.name, ConditionStatus::Unknown);
        let mistrusted = silent.clone().find(|(_, pod, _)| pod.mistrust.is_some());
        if let Some((ordinal, _, cause)) = mistrusted
            && !is_majority(self.state.answers().count(), self.state.pods.len())
        {
            let stuck = self.state.pods.iter().filter(|(_, pod)| pod.problem.is_some());
            let stuck = self.describe(stuck.map(|(ordinal, _)| *ordinal));
            let separator = if stuck.is_empty() { "" } else { "; " };
            let message = format!(
                "Trefoil cannot ask pod {name}-{ordinal} until both have usable certificates of the same CA \
                 ({cause}){separator}{stuck}"
            );
            return Some(Condition::new(STORAGE_HEALTHY, unknown, "NoCertificates", message));
        }
        // Readiness needs a quorum, so a ready pod that is silent is cut off, unless another sees no leader.
        let is_leaderless = self.state.answers().any(|(_, answer)| answer.leader.is_none());
        let (ordinal, pod, cause) =
            silent.find(|(_, pod, _)| pod.ready && pod.mistrust.is_none() && !is_leaderless)?;
        let advice = if pod.outdated { "The pod has yet to be updated" } else { "Check network policies" };
        let message = format!(
            "Trefoil cannot reach ready pod {name}-{ordinal} on port 2379 ({cause}) and changes no member until it \
             can. {advice}"
        );
        Some(Condition::new(STORAGE_HEALTHY, unknown, "Unreachable", message))
    }

    fn data_missing(cause: &str) -> Condition {
        let message = format!(
            "etcd has run before, but {cause}, and Trefoil does not start it empty by \
             itself. Restore a backup with `kubectl trefoil restore`. To give up the data instead, \
             follow \"Starting empty\" in docs/how-to/etcd.md"
        );
        unhealthy("DataMissing", message)
    }

    fn fault(&self) -> Option<Condition> {
        let state = self.state;
        if let Some(ordinal) = state.outsider() {
            let message = format!(
                "pod {}-{ordinal} belongs to another etcd cluster than the leader. Decide which holds the right \
                 data, then delete the claims and pods of the other",
                self.name
            );
            return Some(unhealthy("SplitCluster", message));
        }
        if state.answers().any(|(_, answer)| answer.corrupt) {
            let message = "etcd has found that a member's data is corrupt. `etcdctl alarm list` names that \
                member: delete its claim and pod, then run `etcdctl alarm disarm`";
            return Some(unhealthy("DatabaseCorrupt", message));
        }
        if state.answers().any(|(_, answer)| answer.out_of_space) {
            if self.is_updating() || state.has_room() || state.claims.values().any(|claim| claim.growing) {
                return Some(unhealthy(
                    "Updating",
                    "etcd's database is full, and a change that may give it room is under way",
                ));
            }
            let message = "etcd's database has reached its quota and refuses writes, even deletions. Raise \
                spec.storage.etcd.persistence.size, or compact and defragment the database";
            return Some(unhealthy("DatabaseFull", message));
        }
        if let Some(stranger) = state.members().find(|member| member.ordinal.is_none()) {
            let message = format!(
                "etcd member {:x} is not a pod of {}. Trefoil changes no member \
                 until you remove that one with `etcdctl member remove`",
                stranger.id, self.name
            );
            return Some(unhealthy("UnknownMember", message));
        }
        let mut down: Vec<_> = state
            .voters()
            .filter(|voter| !state.is_healthy(*voter))
            .filter_map(|voter| voter.ordinal)
            .collect();
        down.sort_unstable();
        (!down.is_empty()).then(|| unhealthy(MEMBER_UNHEALTHY, self.describe(down.into_iter())))
    }

    fn unfinished_change(&self, set: Set, target: usize) -> Option<Condition> {
        let state = self.state;
        let voters = state.voters().count();
        if voters != target || set.replicas != target || state.span_of_members() != target {
            let is_vacant = |ordinal: &usize| state.voters().all(|voter| voter.ordinal != Some(*ordinal));
            let joining = self.describe((0..set.replicas.min(target)).filter(is_vacant));
            let joining = as_detail(&joining);
            let message = format!("etcd has {voters} voting members and should have {target}{joining}");
            return Some(unhealthy("Scaling", message));
        }
        if self.is_updating() {
            return Some(updating());
        }
        let (ordinal, _) = state.claims.range(..target).find(|(_, claim)| claim.wrong_class)?;
        let message = format!(
            "claim {} cannot change its storage class. With three or more members, \
             delete the claim and its pod, and both are made anew; otherwise change \
             spec.storage.etcd.persistence.storageClass back",
            etcd_claim(self.names, *ordinal)
        );
        Some(unhealthy("StorageClassMismatch", message))
    }

    fn is_updating(&self) -> bool {
        self.state.set.is_some_and(|set| set.unobserved || set.outgrown || set.deleting)
            || self.state.pods.values().any(|pod| pod.outdated)
    }

    fn is_up(&self, ordinal: usize) -> bool {
        let pod = self.state.pods.get(&ordinal);
        pod.is_some_and(|pod| pod.ready && pod.answer.as_ref().is_some_and(|answer| answer.leader.is_some()))
    }

    fn describe(&self, ordinals: impl Iterator<Item = usize>) -> String {
        let describe = |ordinal| format!("pod {}-{ordinal} {}", self.name, self.predicament(ordinal));
        ordinals.map(describe).collect::<Vec<_>>().join("; ")
    }

    fn predicament(&self, ordinal: usize) -> String {
        let Some(pod) = self.state.pods.get(&ordinal) else { return "does not exist".into() };
        match (&pod.answer, &pod.problem) {
            _ if pod.deleting => "is being deleted".into(),
            (Some(answer), _) if answer.leader.is_none() => "sees no leader".into(),
            (Some(_), _) => "is catching up".into(),
            (None, _) if pod.empty_volume.is_some() && !pod.ready => "has an empty volume".into(),
            (None, Some(problem)) => format!("is not running ({problem})"),
            (None, None) if pod.has_address => "does not answer".into(),
            (None, None) => "has not started".into(),
        }
    }
}

fn as_detail(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}

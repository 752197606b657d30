//! The `StorageHealthy` condition.

#[cfg(test)]
mod tests;

use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::etcd::state::{
    EmptyVolume, MAX_MEMBERS, MemberPod, Set, Size, State, is_majority,
};
use crate::controllers::cluster::plan::results::{EPHEMERAL_STORAGE, REPLICATED_NATS};
use crate::controllers::cluster::plan::{PhaseResults, restore};
use crate::controllers::cluster::resources::etcd::claim_name;
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::crd::{Condition, ConditionStatus};
use crate::hosted::names::Names;
use crate::k8s::stateful_set::CLAIM_TERMINATING;

const STORAGE_HEALTHY: &str = "StorageHealthy";

pub const QUORUM_LOST: &str = "QuorumLost";
pub const MEMBER_UNHEALTHY: &str = "MemberUnhealthy";
/// The reasons that no wait will clear.
pub const NEEDS_A_PERSON: [&str; 7] = [
    CLAIM_TERMINATING,
    "DataMissing",
    "DatabaseCorrupt",
    "DatabaseFull",
    "SplitCluster",
    "StorageClassMismatch",
    "UnknownMember",
];

/// `None` where there is nothing to say.
pub fn describe(config: &Config, seen: &Observed, results: &PhaseResults) -> Option<Condition> {
    if restore::etcd_replicas(seen).is_some() || restore::awaits_keys(config, seen) {
        return Some(Condition::new(STORAGE_HEALTHY, false, "Restoring", "a backup is being restored"));
    }
    let unknown = |reason, message: &str| {
        Some(Condition::new(STORAGE_HEALTHY, ConditionStatus::Unknown, reason, message))
    };
    let of_etcd = seen.etcd.terminating_claim().map(|advice| {
        format!(
            "{advice}. With three healthy members (storage.etcd.members), the other two hold the data too"
        )
    });
    if let Some(advice) =
        of_etcd.or_else(|| seen.control_plane.terminating_claim()).filter(|_| !seen.cluster.is_deleting())
    {
        return Some(unhealthy(CLAIM_TERMINATING, advice));
    }
    if config.nats().is_some_and(|nats| nats.members > 1) {
        let message = "on NATS each k0s takes itself for the only controller, so all schedulers and controller managers act at \
            once, and logs and exec can fail: move the workloads to a Cluster on etcd";
        return Some(unhealthy(REPLICATED_NATS, message));
    }
    if config.etcd().is_none() {
        let message = "SQLite is in an emptyDir, so the data goes with the pod. Trefoil does not restart that pod, \
            but an eviction would: copy the data to a claim, as docs/how-to/sqlite.md shows";
        return config.is_ephemeral().then(|| unhealthy(EPHEMERAL_STORAGE, message));
    }
    if results.certificates.is_some() {
        return unknown("NoCertificates", "etcd cannot be asked until its certificates are usable");
    }
    if let Some(failure) = results.etcd_failure() {
        return Some(failure.problem().condition(STORAGE_HEALTHY));
    }
    let Some(members) = &seen.members else {
        let Some(Error::Failed(failure)) = results.children.first() else { return None };
        return unknown(failure.reason, &failure.message);
    };
    let health = condition(&members.state, members.size, &config.names);
    // The members were asked before this reconcile's write to their StatefulSet.
    let is_outdated =
        members.set.as_ref().map(|set| set.generation) != seen.etcd.set.as_ref().map(|set| set.generation());
    Some(if (health.is_true() || health.reason == "DatabaseFull") && is_outdated {
        updating()
    } else {
        health
    })
}

/// True when etcd has the wanted members, all of them healthy and up to date.
fn condition(state: &State, size: Size, names: &Names) -> Condition {
    let judge = Judge { state, names, name: names.etcd() };
    let finding = match state.set {
        None => Some(judge.without_stateful_set()),
        Some(set) if state.members.is_none() => Some(judge.without_leader(set)),
        Some(set) => judge.fault().or_else(|| judge.unfinished_change(set, state.target(size))),
    };
    finding.unwrap_or_else(|| Condition::new(STORAGE_HEALTHY, true, "Healthy", ""))
}

fn unhealthy(reason: &str, message: impl Into<String>) -> Condition {
    Condition::new(STORAGE_HEALTHY, false, reason, message)
}

fn updating() -> Condition {
    unhealthy("Updating", "a change to the spec has yet to reach every member; they restart one at a time")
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
        if state.claims.is_empty() && !state.founded {
            return unhealthy("Founding", "etcd has not been created yet");
        }
        let kept = state.claims.values().filter(|claim| !claim.deleting).count();
        if is_majority(kept, state.span_of_claims()) {
            return unhealthy("Updating", format!("StatefulSet {} has to be created again", self.name));
        }
        let missing =
            (0..MAX_MEMBERS).find(|ordinal| state.claims.get(ordinal).is_none_or(|claim| claim.deleting));
        self.data_missing(&format!(
            "claim {} is missing",
            claim_name(self.names, missing.unwrap_or_default())
        ))
    }

    fn without_leader(&self, set: Set) -> Condition {
        let pods = &self.state.pods;
        // Readiness needs a quorum, so a ready pod that is silent is cut off, unless another sees no leader.
        let is_leaderless = self.state.answers().any(|(_, answer)| answer.leader.is_none());
        let mut cut_off = pods.iter().filter(|(_, pod)| pod.ready && !pod.deleting && !is_leaderless);
        if let Some((ordinal, silence)) =
            cut_off.find_map(|(ordinal, pod)| Some((ordinal, pod.silence.as_ref()?)))
        {
            let message = format!(
                "Trefoil cannot reach ready pod {}-{ordinal} on port 2379 ({silence}) and changes no member \
                 until it can. Check network policies",
                self.name
            );
            return Condition::new(STORAGE_HEALTHY, ConditionStatus::Unknown, "Unreachable", message);
        }
        let details = self.describe((0..set.replicas.max(1)).filter(|ordinal| !self.is_up(*ordinal)));
        let details = as_detail(&details);
        let is_empty = |pod: &MemberPod| pod.empty_volume == Some(EmptyVolume::Alone) && pod.answer.is_none();
        if set.replicas > 0 && (0..set.replicas).all(|ordinal| pods.get(&ordinal).is_some_and(is_empty)) {
            self.data_missing("every member's volume is empty")
        } else if self.state.founded {
            unhealthy(QUORUM_LOST, format!("etcd has no leader and cannot serve{details}"))
        } else {
            unhealthy("Founding", format!("etcd has not answered yet{details}"))
        }
    }

    fn data_missing(&self, cause: &str) -> Condition {
        let message = format!(
            "Trefoil will not found etcd a second time, and {cause}. Restore the data or, to start empty, \
             remove annotation {FOUNDED_ANNOTATION} and delete StatefulSet {} and its claims",
            self.name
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
            let message = "etcd has found that a member's data is corrupt. `etcdctl alarm list` names it: \
                           delete its claim and pod, then run `etcdctl alarm disarm`";
            return Some(unhealthy("DatabaseCorrupt", message));
        }
        if state.answers().any(|(_, answer)| answer.out_of_space) {
            if self.is_updating() || state.has_room() || state.claims.values().any(|claim| claim.growing) {
                return Some(unhealthy(
                    "Updating",
                    "the database is full, and a change that may give it room is under way",
                ));
            }
            let message = "the database has reached its quota and refuses writes. Raise \
                           storage.etcd.persistence.size, or compact and defragment it";
            return Some(unhealthy("DatabaseFull", message));
        }
        if let Some(stranger) = state.members().find(|member| member.ordinal.is_none()) {
            let message = format!(
                "member {:x} is not a pod of {}. No member is changed until it is removed with etcdctl",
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
            "claim {} cannot change its storage class. With three or more members, delete it and its pod, and \
             it is made anew; otherwise change storage.etcd.persistence.storageClass back",
            claim_name(self.names, *ordinal)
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

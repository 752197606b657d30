//! What is known about a Cluster's etcd at one moment. Pods and claims are keyed by their ordinal.

use std::collections::BTreeMap;

/// The most members that Trefoil asks for.
pub const MAX_MEMBERS: usize = 7;

pub type MemberId = u64;

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Whether the Cluster bears the mark of an etcd that has run.
    pub bootstrapped: bool,
    /// Whether the first pod may start an empty etcd. A Cluster that is made again on its data has neither.
    pub is_founding: bool,
    pub set: Option<Set>,
    pub pods: BTreeMap<usize, MemberPod>,
    pub claims: BTreeMap<usize, MemberClaim>,
    /// The leader's list, if it could be had.
    pub members: Option<Vec<Member>>,
}

/// The StatefulSet.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Set {
    pub replicas: usize,
    pub deleting: bool,
    /// Its template is still k0smotron's, whose pods add themselves as voters.
    pub inherited: bool,
    /// The StatefulSet controller has yet to see the latest edit, so no pod is known to be outdated.
    pub unobserved: bool,
    /// Its claim template is smaller than the spec asks for, or of another class.
    pub outgrown: bool,
    /// The size at which the database stops taking writes, in bytes.
    pub quota: Option<u64>,
}

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct MemberClaim {
    pub uid: String,
    pub deleting: bool,
    /// It has no volume, nor a source to fill one from, so it cannot hold data.
    pub vacant: bool,
    pub wrong_class: bool,
    /// Its volume has yet to reach the size that it asks for.
    pub growing: bool,
    /// How much a pod started now would find on it, in bytes.
    pub usable_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct MemberPod {
    pub uid: String,
    pub has_address: bool,
    pub ready: bool,
    pub deleting: bool,
    pub outdated: bool,
    pub empty_volume: Option<EmptyVolume>,
    /// Why Kubernetes is not running it.
    pub problem: Option<String>,
    pub answer: Option<Answer>,
    /// Why a question to it went unanswered.
    pub silence: Option<String>,
    /// Set if the silence comes from its certificates or from Trefoil's, and so says nothing of its health.
    pub mistrust: Option<Mistrust>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistrust {
    /// None of the Cluster's present CAs has signed the member's certificate.
    OtherCa,
    Unusable,
}

/// Why the start script last refused to run etcd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyVolume {
    /// This member's data is gone. Naming the member keeps the report true however late it is read.
    Lost(MemberId),
    /// No other member answered.
    Alone,
}

/// What a running etcd says about itself.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub cluster: u64,
    pub member: MemberId,
    pub leader: Option<MemberId>,
    pub database_bytes: u64,
    pub out_of_space: bool,
    pub corrupt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: MemberId,
    /// `None` for a member that is not one of the StatefulSet's pods.
    pub ordinal: Option<usize>,
    pub learner: bool,
}

/// The size that the spec asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Exactly(usize),
    /// Follows the control plane's replicas, upwards only.
    AtLeast(usize),
}

impl EmptyVolume {
    pub fn from_termination_message(message: &str) -> Option<Self> {
        match message.trim().split_once(' ') {
            Some(("lost", id)) => MemberId::from_str_radix(id, 16).ok().map(Self::Lost),
            _ => (message.trim() == "empty").then_some(Self::Alone),
        }
    }
}

impl MemberPod {
    /// Whether anything suggests that the cluster depends on it.
    pub fn may_be_serving(&self) -> bool {
        self.ready || self.answer.as_ref().is_some_and(|answer| answer.leader.is_some())
    }
}

impl Size {
    pub fn of(members: Option<i32>, replicas: i32) -> Self {
        let count = |number: i32| usize::try_from(number).unwrap_or_default();
        members.map_or(Self::AtLeast(count(replicas)), |members| Self::Exactly(count(members)))
    }
}

impl State {
    pub fn answers(&self) -> impl Iterator<Item = (usize, &Answer)> {
        self.pods.iter().filter_map(|(ordinal, pod)| Some((*ordinal, pod.answer.as_ref()?)))
    }

    /// The ordinal of the pod that says it leads.
    pub fn leader(&self) -> Option<usize> {
        self.answers().find(|(_, answer)| answer.leader == Some(answer.member)).map(|(ordinal, _)| ordinal)
    }

    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.members.iter().flatten().copied()
    }

    pub fn voters(&self) -> impl Iterator<Item = Member> {
        self.members().filter(|member| !member.learner)
    }

    pub fn pod_of(&self, member: Member) -> Option<&MemberPod> {
        self.pods.get(&member.ordinal?)
    }

    /// Whether the member itself answered, and knows a leader.
    pub fn is_connected(&self, member: Member) -> bool {
        let answer = self.pod_of(member).and_then(|pod| pod.answer.as_ref());
        answer.is_some_and(|answer| answer.member == member.id && answer.leader.is_some())
    }

    pub fn is_healthy(&self, member: Member) -> bool {
        self.is_connected(member) && self.pod_of(member).is_some_and(|pod| pod.ready && !pod.deleting)
    }

    /// The pods whose claims are being deleted. Each loses its data when it stops.
    pub fn doomed_pods(&self) -> impl Iterator<Item = usize> {
        let going = self.claims.iter().filter(|(_, claim)| claim.deleting && !claim.vacant);
        going.map(|(ordinal, _)| *ordinal).filter(|ordinal| self.pods.contains_key(ordinal))
    }

    /// Whether the database is well within its quota on every member that answers.
    pub fn has_room(&self) -> bool {
        let quota = self.set.and_then(|set| set.quota);
        quota.is_some_and(|quota| self.answers().all(|(_, answer)| answer.database_bytes <= quota / 10 * 8))
    }

    /// A pod that is part of some other working cluster than the leader's.
    pub fn outsider(&self) -> Option<usize> {
        let cluster = self.pods.get(&self.leader()?)?.answer.as_ref()?.cluster;
        let members = self.members.as_ref()?;
        let leads_apart = |answer: &Answer| {
            answer.leader.is_some_and(|leader| members.iter().all(|member| member.id != leader))
        };
        let (ordinal, _) =
            self.answers().find(|(_, answer)| answer.cluster != cluster || leads_apart(answer))?;
        Some(ordinal)
    }

    /// Whether a learner is catching up or an election is under way.
    pub fn is_in_flux(&self) -> bool {
        let followers_only = self.members.is_none() && self.answers().next().is_some();
        self.members().any(|member| member.learner)
            || followers_only && self.pods.values().any(|pod| pod.ready)
    }

    /// The number of replicas that gives every member a pod.
    pub fn span_of_members(&self) -> usize {
        span(self.members().filter_map(|member| member.ordinal))
    }

    /// The number of replicas that gives every claim a pod.
    pub fn span_of_claims(&self) -> usize {
        span(self.claims.iter().filter(|(_, claim)| !claim.deleting).map(|(ordinal, _)| *ordinal))
    }

    /// How many members there should be.
    pub fn target(&self, size: Size) -> usize {
        match size {
            Size::Exactly(members) => members,
            Size::AtLeast(wanted) => {
                // Replicas count too, since members that are being replaced are missing from the list.
                let replicas = self.set.map_or(0, |set| set.replicas);
                wanted.max(replicas).min(MAX_MEMBERS).max(self.span_of_members()) | 1
            }
        }
    }
}

pub fn span(ordinals: impl Iterator<Item = usize>) -> usize {
    ordinals.max().map_or(0, |highest| highest + 1)
}

pub fn is_majority(part: usize, whole: usize) -> bool {
    part > whole / 2
}

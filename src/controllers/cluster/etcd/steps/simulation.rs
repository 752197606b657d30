//! Runs the planner against a model of Kubernetes, the start script and etcd, with seeded faults.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::{Step, next_step};
use crate::controllers::cluster::etcd::state::{
    Answer, EmptyVolume, Member, MemberClaim, MemberId, MemberPod, Set, Size, State, is_majority,
};

const ORDINALS: usize = 7;

#[derive(Clone, Default)]
struct ModelPod {
    revision: u32,
    running_as: Option<MemberId>,
    ready: bool,
    refusal: Option<EmptyVolume>,
}

#[derive(Default)]
pub struct World {
    marked: bool,
    may_found: bool,
    bootstraps: u32,
    replicas: Option<usize>,
    revision: u32,
    pods: BTreeMap<usize, ModelPod>,
    /// Each claim, with the member whose data it holds.
    claims: BTreeMap<usize, Option<MemberId>>,
    /// The claims that have been deleted, and that only their pods keep.
    terminating: BTreeSet<usize>,
    members: Vec<Member>,
    started: Vec<MemberId>,
    leader: Option<MemberId>,
    last_id: MemberId,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Operate,
    /// The StatefulSet controller and the kubelet attend to one ordinal.
    Run(usize),
    Kill(usize),
    Wipe(usize),
    /// Someone deletes a claim, and a while later undoes that by restoring it.
    ToggleDeletion(usize),
    Resize(Size),
    EditTemplate,
    DeleteStatefulSet,
}

impl World {
    pub fn observe(&self) -> State {
        let leader = self.leader.filter(|_| self.has_quorum());
        let pod = |pod: &ModelPod| MemberPod {
            has_address: true,
            ready: pod.ready,
            outdated: pod.revision != self.revision,
            empty_volume: pod.refusal,
            answer: pod.running_as.map(|member| Answer { member, leader, ..Answer::default() }),
            ..MemberPod::default()
        };
        let claim = |ordinal: &usize| {
            (*ordinal, MemberClaim { deleting: self.terminating.contains(ordinal), ..MemberClaim::default() })
        };
        State {
            bootstrapped: self.marked,
            set: self.replicas.map(|replicas| Set { replicas, ..Set::default() }),
            pods: self.pods.iter().map(|(ordinal, model)| (*ordinal, pod(model))).collect(),
            claims: self.claims.keys().map(claim).collect(),
            members: leader.map(|_| self.members.clone()),
            ..State::default()
        }
    }

    /// Lets everything run undisturbed, and returns the steps that were taken.
    pub fn settle(&mut self, size: Size) -> Vec<Step> {
        let mut steps = Vec::new();
        for _ in 0..200 {
            (0..2 * ORDINALS).for_each(|turn| self.run(turn % ORDINALS));
            let Some(step) = self.operate(size) else { return steps };
            steps.push(step);
        }
        panic!("the planner never came to rest: {steps:?}");
    }

    /// Empties a volume, unless that is more than etcd can survive.
    pub fn wipe(&mut self, ordinal: usize) {
        let intact = |member: &Member| {
            member.ordinal != Some(ordinal) && self.claims.values().any(|data| *data == Some(member.id))
        };
        let survivors = self.voters().filter(intact).count();
        if is_majority(survivors, self.voters().count()) && self.claims.contains_key(&ordinal) {
            self.claims.insert(ordinal, None);
            self.stop(ordinal);
        }
    }

    pub fn edit_template(&mut self) {
        self.revision += 1;
    }

    fn voters(&self) -> impl Iterator<Item = Member> {
        self.members.iter().copied().filter(|member| !member.learner)
    }

    fn is_running(&self, id: MemberId) -> bool {
        self.pods.values().any(|pod| pod.running_as == Some(id))
    }

    fn has_quorum(&self) -> bool {
        is_majority(self.voters().filter(|voter| self.is_running(voter.id)).count(), self.voters().count())
    }

    fn member_at(&self, ordinal: usize) -> Option<Member> {
        self.members.iter().copied().find(|member| member.ordinal == Some(ordinal))
    }

    fn admit(&mut self, ordinal: usize, learner: bool) {
        self.last_id += 1;
        self.members.push(Member { id: self.last_id, ordinal: Some(ordinal), learner });
    }

    fn stop(&mut self, ordinal: usize) {
        self.pods.entry(ordinal).and_modify(|pod| (pod.running_as, pod.ready) = (None, false));
        self.elect();
    }

    fn kill(&mut self, ordinal: usize) {
        self.pods.remove(&ordinal);
        self.terminating.remove(&ordinal);
        self.elect();
    }

    /// Picks the highest ordinal, which is the most awkward leader for a shrinking cluster.
    fn elect(&mut self) {
        if !self.leader.is_some_and(|leader| self.is_running(leader)) {
            let running = self.voters().filter(|voter| self.is_running(voter.id));
            self.leader = running.max_by_key(|voter| voter.ordinal).map(|voter| voter.id);
        }
    }

    fn run(&mut self, ordinal: usize) {
        let Some(replicas) = self.replicas else { return };
        if ordinal >= replicas {
            return self.kill(ordinal);
        }
        self.claims.entry(ordinal).or_default();
        let fresh = ModelPod { revision: self.revision, ..ModelPod::default() };
        let mut pod = self.pods.get(&ordinal).cloned().unwrap_or(fresh);
        match pod.running_as {
            Some(id) => pod.ready = self.has_quorum() && self.voters().any(|voter| voter.id == id),
            None => self.start(ordinal, &mut pod),
        }
        self.pods.insert(ordinal, pod);
        self.elect();
    }

    /// What `start.sh` does.
    fn start(&mut self, ordinal: usize, pod: &mut ModelPod) {
        let data = self.claims[&ordinal];
        let founds = data.is_none() && self.may_found && ordinal == 0;
        if founds {
            self.bootstraps += 1;
            self.admit(0, false);
        }
        let Some(Member { id, .. }) = self.member_at(ordinal) else { return };
        if data == Some(id) || founds || self.has_quorum() && !self.started.contains(&id) {
            self.started.push(id);
            self.claims.insert(ordinal, Some(id));
            pod.running_as = Some(id);
        } else if data.is_none() {
            pod.refusal = Some(if self.has_quorum() { EmptyVolume::Lost(id) } else { EmptyVolume::Alone });
        }
    }

    fn operate(&mut self, size: Size) -> Option<Step> {
        let step = next_step(&self.observe(), size)?;
        let had_quorum = self.has_quorum();
        self.carry_out(step, size);
        let unavoidable = matches!(step, Step::Restart(_)) && self.voters().count() == 1;
        assert!(!had_quorum || self.has_quorum() || unavoidable, "{step:?} cost the quorum");
        Some(step)
    }

    fn carry_out(&mut self, step: Step, size: Size) {
        match step {
            Step::Bootstrap => (self.may_found, self.replicas) = (true, Some(1)),
            Step::MarkBootstrapped => (self.may_found, self.marked) = (false, true),
            Step::TakeOver | Step::Recreate | Step::Reclaim(_) | Step::ClearSpaceAlarm => {
                unreachable!("nothing in the model calls for {step:?}")
            }
            Step::Resume(replicas) | Step::Scale(replicas) => {
                let shrinks = self.replicas.is_some_and(|present| replicas < present);
                let orphans = self.members.iter().any(|member| member.ordinal >= Some(replicas));
                assert!(!(shrinks && orphans), "a pod went before its member");
                self.replicas = Some(replicas);
            }
            Step::AddLearner(ordinal) => {
                assert!(self.members.iter().all(|member| !member.learner && self.is_running(member.id)));
                self.admit(ordinal, true);
            }
            Step::Promote(learner) => {
                assert!(self.is_running(learner.id));
                self.members.retain(|member| *member != learner);
                self.members.push(Member { learner: false, ..learner });
            }
            Step::MoveLeaderTo(member) => {
                let state = self.observe();
                let outdated = self.pods.values().filter(|pod| pod.revision != self.revision).count();
                let is_leaving = state.leader() >= Some(state.target(size));
                assert!(is_leaving || outdated == 1, "the leader did not go last");
                self.leader = Some(member.id);
            }
            Step::Remove(gone) => {
                let ordinal = gone.ordinal.unwrap();
                let intact = self.claims[&ordinal] == Some(gone.id);
                assert!(!intact || matches!(size, Size::Exactly(wanted) if ordinal >= wanted));
                let stayer_is_doomed =
                    matches!(size, Size::Exactly(wanted) if self.terminating.iter().any(|it| *it < wanted));
                assert!(
                    !(intact && !gone.learner && stayer_is_doomed),
                    "a copy went while another was doomed"
                );
                assert_ne!(self.leader, Some(gone.id));
                self.members.retain(|member| *member != gone);
                self.stop(ordinal);
            }
            Step::DeleteClaim(ordinal) => {
                assert!(self.member_at(ordinal).is_none() && !self.pods.contains_key(&ordinal));
                self.claims.remove(&ordinal);
            }
            Step::Restart(ordinal) => {
                assert!(!self.terminating.contains(&ordinal), "a restart took a claim with it");
                let is_alone = self.voters().count() == 1;
                assert!(self.observe().leader() != Some(ordinal) || is_alone, "the leader did not hand over");
                self.kill(ordinal);
            }
        }
    }
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let size = prop_oneof![
        (0..4_usize).prop_map(|half| Size::Exactly(2 * half + 1)),
        (0..10_usize).prop_map(Size::AtLeast),
    ];
    let event = prop_oneof![
            40 => Just(Event::Operate),
            160 => (0..ORDINALS).prop_map(Event::Run),
            4 => (0..ORDINALS).prop_map(Event::Kill),
            4 => (0..ORDINALS).prop_map(Event::Wipe),
            2 => (0..ORDINALS).prop_map(Event::ToggleDeletion),
    3 => size.prop_map(Event::Resize),
            1 => Just(Event::EditTemplate),
            1 => Just(Event::DeleteStatefulSet),
        ];
    prop::collection::vec(event, 0..1000)
}

proptest! {
    #![proptest_config(crate::k8s::fixtures::seeded(300))]

    #[test]
    fn no_order_of_edits_and_faults_makes_the_planner_lose_quorum_or_stall(events in events()) {
        let (mut world, mut size) = (World::default(), Size::AtLeast(3));
        for event in events {
            match event {
                Event::Operate => drop(world.operate(size)),
                Event::Run(ordinal) => world.run(ordinal),
                Event::Kill(ordinal) => world.kill(ordinal),
                Event::Wipe(ordinal) => world.wipe(ordinal),
                Event::ToggleDeletion(ordinal) => {
                    if !world.terminating.remove(&ordinal) && world.pods.contains_key(&ordinal) {
                        world.terminating.insert(ordinal);
                    }
                }
                Event::Resize(wanted) => size = wanted,
                Event::EditTemplate => world.edit_template(),
                Event::DeleteStatefulSet => {
                    world.replicas = None;
                    (0..ORDINALS).for_each(|ordinal| world.kill(ordinal));
                }
            }
        }
        world.terminating.clear();
        world.settle(size);

        let state = world.observe();
        let target = state.target(size);
        prop_assert_eq!(world.bootstraps, 1);
        prop_assert_eq!(state.voters().filter(|voter| state.is_healthy(*voter)).count(), target);
        prop_assert_eq!((world.members.len(), world.pods.len()), (target, target));
        prop_assert!(state.pods.values().all(|pod| !pod.outdated));
    }
}

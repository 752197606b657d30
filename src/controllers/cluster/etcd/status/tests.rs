use super::*;
use crate::controllers::cluster::etcd::state::{Answer, Member, MemberClaim, Mistrust};

fn healthy() -> State {
    let pod = |member| MemberPod {
        has_address: true,
        ready: true,
        answer: Some(Answer { member, leader: Some(1), ..Answer::default() }),
        ..MemberPod::default()
    };
    let member = |(ordinal, id)| Member { id, ordinal: Some(ordinal), learner: false };
    State {
        bootstrapped: true,
        is_founding: false,
        set: Some(Set { replicas: 3, ..Set::default() }),
        pods: (1..=3).map(pod).enumerate().collect(),
        claims: (0..3).map(|ordinal| (ordinal, MemberClaim::default())).collect(),
        members: Some((1..=3).enumerate().map(member).collect()),
    }
}

fn after(change: impl FnOnce(&mut State)) -> String {
    let mut state = healthy();
    change(&mut state);
    let names = Names { cluster: "a".into(), namespace: "tenant".into() };
    let Condition { status, reason, message, .. } = condition(&state, Size::AtLeast(1), &names);
    format!("{status:?} {reason}: {message}")
}

fn pod(state: &mut State, ordinal: usize) -> &mut MemberPod {
    state.pods.get_mut(&ordinal).unwrap()
}

fn answer(state: &mut State, ordinal: usize) -> &mut Answer {
    pod(state, ordinal).answer.as_mut().unwrap()
}

fn replace_all_pods(state: &mut State, pod: &MemberPod) {
    state.members = None;
    state.pods.values_mut().for_each(|each| *each = pod.clone());
}

#[test]
fn every_state_has_a_reason_and_a_message_that_names_the_cause() {
    let stuck = MemberPod { problem: Some("its image cannot be pulled".into()), ..MemberPod::default() };
    let empty = MemberPod { empty_volume: Some(EmptyVolume::Alone), ..MemberPod::default() };
    let silent = MemberPod { ready: true, silence: Some("no answer in time".into()), ..MemberPod::default() };
    let reports = [
        after(|_| {}),
        after(|state| *state = State::default()),
        after(|state| *state = State { bootstrapped: true, ..State::default() }),
        after(|state| replace_all_pods(state, &empty)),
        after(|state| replace_all_pods(state, &silent)),
        after(|state| {
            state.members = None;
            answer(state, 0).leader = None;
            *pod(state, 1) = empty.clone();
            state.pods.remove(&2);
        }),
        after(|state| {
            let silence = Some("received fatal alert: UnknownCA".into());
            replace_all_pods(
                state,
                &MemberPod { silence, mistrust: Some(Mistrust::Unusable), ..MemberPod::default() },
            );
            *pod(state, 1) = stuck.clone();
        }),
        after(|state| {
            state.members = None;
            *pod(state, 0) = MemberPod { deleting: true, ..silent.clone() };
        }),
        after(|state| *pod(state, 1) = stuck),
        after(|state| answer(state, 2).cluster = 9),
        after(|state| answer(state, 2).corrupt = true),
        after(|state| answer(state, 2).out_of_space = true),
        after(|state| state.members.as_mut().unwrap()[2].ordinal = None),
        after(|state| state.members.as_mut().unwrap()[2].learner = true),
        after(|state| pod(state, 0).outdated = true),
        after(|state| state.claims.get_mut(&1).unwrap().wrong_class = true),
    ];
    insta::assert_snapshot!(reports.join("\n"));
}

#[test]
fn only_an_etcd_that_may_start_empty_is_founding() {
    for (bootstrapped, is_founding, reason) in
        [(false, true, "Founding"), (false, false, QUORUM_LOST), (true, false, QUORUM_LOST)]
    {
        let report = after(|state| {
            (state.bootstrapped, state.is_founding) = (bootstrapped, is_founding);
            replace_all_pods(state, &MemberPod::default());
        });
        assert!(report.starts_with(&format!("False {reason}:")), "{report}");
    }
}

use super::simulation::World;
use super::{Step, next_step, stop};
use crate::controllers::cluster::etcd::state::{EmptyVolume, MemberPod, Mistrust, Size, State};

fn world(members: usize) -> World {
    let mut world = World::default();
    world.settle(Size::Exactly(members));
    world
}

fn story(steps: &[Step]) -> String {
    let tell = |step: &Step| match step {
        Step::Promote(member) => format!("Promote({})", member.ordinal.unwrap()),
        Step::MoveLeaderTo(member) => format!("MoveLeaderTo({})", member.ordinal.unwrap()),
        Step::Remove(member) => format!("Remove({})", member.ordinal.unwrap()),
        other => format!("{other:?}"),
    };
    steps.iter().map(tell).collect::<Vec<_>>().join(" ")
}

fn take_down(state: &mut State, ordinal: usize) {
    state.pods.entry(ordinal).and_modify(|pod| (pod.ready, pod.answer) = (false, None));
}

#[test]
fn one_member_founds_the_cluster_and_the_rest_join_as_learners() {
    assert_eq!(
        story(&World::default().settle(Size::AtLeast(2))),
        "Bootstrap MarkBootstrapped Scale(2) AddLearner(1) Promote(1) Scale(3) AddLearner(2) Promote(2)"
    );
}

#[test]
fn members_restart_one_by_one_and_leave_before_their_pods_and_claims() {
    let mut world = world(3);
    world.edit_template();
    assert_eq!(story(&world.settle(Size::AtLeast(3))), "Restart(2) Restart(1) MoveLeaderTo(1) Restart(0)");
    assert_eq!(
        story(&world.settle(Size::Exactly(1))),
        "Remove(2) Scale(2) DeleteClaim(2) MoveLeaderTo(0) Remove(1) Scale(1) DeleteClaim(1)"
    );
}

#[test]
fn fewer_control_plane_replicas_remove_no_member() {
    for replicas in 0..5 {
        assert_eq!(world(5).settle(Size::AtLeast(replicas)), []);
    }
}

#[test]
fn two_wiped_members_of_five_both_rejoin() {
    let mut world = world(5);
    world.wipe(3);
    world.wipe(4);
    assert_eq!(
        story(&world.settle(Size::AtLeast(1))),
        "Remove(3) Remove(4) AddLearner(3) Promote(3) AddLearner(4) Promote(4)"
    );
}

#[test]
fn a_late_report_of_lost_data_does_not_remove_the_successor() {
    let mut state = world(3).observe();
    take_down(&mut state, 1);
    state.pods.get_mut(&1).unwrap().empty_volume = EmptyVolume::from_termination_message("lost abc\n");
    assert_eq!(state.pods[&1].empty_volume, Some(EmptyVolume::Lost(0xabc)));
    assert_eq!(next_step(&state, Size::AtLeast(3)), None);
}

#[test]
fn a_member_whose_volume_came_back_is_kept() {
    let mut state = world(3).observe();
    let pod = state.pods.get_mut(&1).unwrap();
    pod.empty_volume = Some(EmptyVolume::Lost(pod.answer.as_ref().unwrap().member));
    assert_eq!(next_step(&state, Size::AtLeast(3)), None);
}

#[test]
fn etcd_is_bootstrapped_only_without_claims_and_without_a_past() {
    let cases: [(bool, &[usize], Option<Step>); 7] = [
        (false, &[], Some(Step::Bootstrap)),
        (true, &[], None),
        (false, &[0], Some(Step::Resume(1))),
        (true, &[0, 1, 2], Some(Step::Resume(3))),
        (true, &[1, 2], Some(Step::Resume(3))),
        (true, &[2], None),
        (false, &[1], None),
    ];
    for (bootstrapped, kept, expected) in cases {
        let mut claims = world(3).observe().claims;
        claims.retain(|ordinal, _| kept.contains(ordinal));
        let state = State { bootstrapped, claims, ..State::default() };
        assert_eq!(
            next_step(&state, Size::AtLeast(5)),
            expected,
            "bootstrapped {bootstrapped}, claims {kept:?}"
        );
    }
}

#[test]
fn nothing_changes_while_a_member_that_stays_is_down() {
    let mut state = world(3).observe();
    take_down(&mut state, 1);
    state.pods.get_mut(&2).unwrap().outdated = true;
    for size in [Size::Exactly(3), Size::Exactly(5)] {
        assert_eq!(next_step(&state, size), None);
    }
}

#[test]
fn an_operator_that_cannot_reach_etcd_renews_pods_but_changes_no_member() {
    let mut state = world(3).observe();
    state.members = None;
    state.pods.values_mut().for_each(|pod| pod.answer = None);
    for size in [Size::Exactly(1), Size::Exactly(5)] {
        assert_eq!(next_step(&state, size), None);
    }
    state.pods.get_mut(&0).unwrap().outdated = true;
    assert_eq!(next_step(&state, Size::Exactly(3)), Some(Step::Restart(0)));
    take_down(&mut state, 2);
    assert_eq!(next_step(&state, Size::Exactly(3)), None);
}

#[test]
fn a_pod_of_another_cluster_or_a_member_without_a_pod_stops_all_changes() {
    let mut split = world(3).observe();
    split.pods.get_mut(&2).unwrap().answer.as_mut().unwrap().cluster = 9;
    let mut extended = world(3).observe();
    extended.members.as_mut().unwrap()[2].ordinal = None;
    for state in [split, extended] {
        assert_eq!(next_step(&state, Size::Exactly(1)), None);
    }
}

#[test]
fn an_inherited_template_is_kept_until_the_size_changes() {
    let mut state = world(3).observe();
    state.set.as_mut().unwrap().inherited = true;
    assert_eq!(next_step(&state, Size::AtLeast(1)), None);
    assert_eq!(next_step(&state, Size::AtLeast(5)), Some(Step::TakeOver));
}

#[test]
fn the_space_alarm_is_cleared_only_once_there_is_room() {
    let mut state = world(1).observe();
    let answer = state.pods.get_mut(&0).unwrap().answer.as_mut().unwrap();
    (answer.out_of_space, answer.database_bytes) = (true, 950);
    for (quota, expected) in [(None, None), (Some(1000), None), (Some(2000), Some(Step::ClearSpaceAlarm))] {
        state.set.as_mut().unwrap().quota = quota;
        assert_eq!(next_step(&state, Size::AtLeast(1)), expected);
    }
}

#[test]
fn a_new_storage_class_costs_only_claims_that_never_had_a_volume() {
    let mut state = world(3).observe();
    state.claims.values_mut().for_each(|claim| claim.wrong_class = true);
    assert_eq!(next_step(&state, Size::AtLeast(3)), None);
    state.claims.get_mut(&1).unwrap().vacant = true;
    assert_eq!(next_step(&state, Size::AtLeast(3)), Some(Step::Reclaim(1)));
    state.set.as_mut().unwrap().outgrown = true;
    assert_eq!(next_step(&state, Size::AtLeast(3)), Some(Step::Recreate));
}

#[test]
fn etcd_stops_only_while_every_member_is_well_and_keeps_its_data() {
    type Change = fn(&mut State);
    let cases: [(Change, _); 4] = [
        (|_| {}, Some(Step::Scale(0))),
        (|state| take_down(state, 1), None),
        (|state| state.set.as_mut().unwrap().replicas = 4, None),
        (|state| state.pods.get_mut(&2).unwrap().outdated = true, None),
    ];
    for (position, (change, expected)) in cases.into_iter().enumerate() {
        let mut state = world(3).observe();
        change(&mut state);
        assert_eq!(stop(&state), expected, "case {position}");
    }
}

#[test]
fn only_members_of_a_replaced_ca_restart_while_another_is_down() {
    for (mistrust, expected) in [(Mistrust::OtherCa, Some(Step::Restart(1))), (Mistrust::Unusable, None)] {
        let mut state = world(3).observe();
        state.members = None;
        for pod in state.pods.values_mut() {
            (pod.answer, pod.mistrust, pod.outdated) = (None, Some(mistrust), true);
        }
        state.pods.insert(2, MemberPod::default());
        assert_eq!(next_step(&state, Size::Exactly(3)), expected);
    }
}

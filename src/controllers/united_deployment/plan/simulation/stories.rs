//! One rule of a rollout or a move at a time.

use serde_json::{Value, json};

use super::workload::Workload;
use super::world::{Kind, World};
use crate::crd::keys::{ABORT_ANNOTATION, PROMOTE_ANNOTATION};
use crate::crd::united_deployment::Status;

pub fn sequence(kind: Kind, settings: &Value) -> World {
    World::settled(kind, &json!({"updateStrategy": {"sequential": settings}}))
}

pub fn roll(world: &mut World, image: &str, ticks: usize) -> String {
    world.image = image.into();
    world.run(ticks);
    world.images()
}

#[test]
fn nothing_that_is_done_to_a_failed_subset_lets_the_revision_on() {
    let lifts: [fn(&mut World); 5] = [
        |world| world.subset(0)["hold"] = true.into(),
        |world| world.subset(0)["drain"] = true.into(),
        |world| world.subset(0)["replicas"] = 0.into(),
        |world| drop(world.changes["topology"]["subsets"].as_array_mut().unwrap().remove(0)),
        |world| world.changes["topology"]["subsets"].as_array_mut().unwrap().reverse(),
    ];
    for (lift, kind) in
        lifts.into_iter().flat_map(|lift| [(lift, Kind::Deployment), (lift, Kind::StatefulSet)])
    {
        let mut world = sequence(kind, &json!({}));
        assert_eq!(roll(&mut world, "bad:1", 5), "bad:1 good:0 good:0");
        lift(&mut world);
        world.status = Status::default();
        world.workloads.remove("c");
        assert!(roll(&mut world, "bad:1", 20).ends_with("good:0 good:0"), "{}", world.changes);
        assert!(roll(&mut world, "good:2", 40).ends_with("good:2 good:2"), "{}", world.waits);
    }
}

#[test]
fn a_subset_that_is_down_rolls_first_and_can_be_held_to_get_past_it() {
    let mut world = sequence(Kind::StatefulSet, &json!({}));
    world.zone(2).fails_probes = true;
    world.run(2);
    assert_eq!(roll(&mut world, "good:1", 10), "good:0 good:0 good:1");
    assert_eq!(world.waits, "SubsetUnavailable WaitingForTurn -");
    world.subset(2)["hold"] = true.into();
    assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:1 good:1");
}

#[test]
fn a_soak_starts_again_after_an_unreadiness() {
    let mut world = sequence(Kind::Deployment, &json!({"soakSeconds": 200}));
    assert_eq!(roll(&mut world, "good:1", 15), "good:1 good:0 good:0");
    assert_eq!(world.waits, "- Soaking Soaking");
    // Between two reconciles.
    for fails in [true, false, false] {
        world.zone(0).fails_probes = fails;
        world.tick();
    }
    assert_eq!(roll(&mut world, "good:1", 15), "good:1 good:0 good:0");
    assert_eq!(roll(&mut world, "good:1", 10), "good:1 good:1 good:0");
    assert_eq!(roll(&mut world, "good:0", 15), "good:0 good:0 good:0");
}

#[test]
fn a_promotion_passes_one_gate_of_one_revision() {
    let mut world = sequence(Kind::Deployment, &json!({"pauseAfter": ["a", "b"]}));
    world.annotate(PROMOTE_ANNOTATION);
    assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:0 good:0");
    assert_eq!(world.waits, "- WaitingForPromotion WaitingForPromotion");
    world.annotate(PROMOTE_ANNOTATION);
    assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:1 good:0");
    assert_eq!(roll(&mut world, "good:2", 20), "good:2 good:1 good:0");
    for _ in 0..2 {
        world.annotate(PROMOTE_ANNOTATION);
        world.run(20);
    }
    assert_eq!((&*world.images(), &*world.stable_image().unwrap()), ("good:2 good:2 good:2", "good:2"));
    assert!(world.annotations.is_empty());
}

#[test]
fn only_a_forced_promotion_passes_a_failure_and_it_does_not_pass_the_next() {
    let mut world = sequence(Kind::Deployment, &json!({}));
    roll(&mut world, "bad:1", 5);
    world.annotate(PROMOTE_ANNOTATION);
    assert_eq!(roll(&mut world, "bad:1", 20), "bad:1 good:0 good:0");
    world.promote(",force");
    assert_eq!(roll(&mut world, "bad:1", 20), "bad:1 bad:1 good:0");
}

#[test]
fn a_pod_that_flaps_does_not_put_off_the_abort_at_the_deadline() {
    let mut world = sequence(
        Kind::StatefulSet,
        &json!({"soakSeconds": 100, "progressDeadlineSeconds": 100, "onFailure": "Abort"}),
    );
    roll(&mut world, "good:1", 8);
    for round in 0..15 {
        world.zone(0).fails_probes = round % 2 == 0;
        world.run(2);
    }
    world.zone(0).fails_probes = false;
    assert_eq!(roll(&mut world, "good:1", 10), "good:0 good:0 good:0");
    assert!(world.is_aborted);
    assert_eq!(roll(&mut world, "good:2", 60), "good:2 good:2 good:2");
}

#[test]
fn a_pause_stops_a_revision_but_neither_scaling_nor_an_abort() {
    let mut world = sequence(Kind::Deployment, &json!({}));
    roll(&mut world, "bad:1", 5);
    (world.changes["updateStrategy"]["paused"], world.changes["replicas"]) = (true.into(), 9.into());
    assert_eq!((roll(&mut world, "good:2", 10), world.sizes()), ("bad:1 good:0 good:0".into(), vec![3; 3]));
    world.annotate(ABORT_ANNOTATION);
    assert_eq!(roll(&mut world, "good:2", 10), "good:0 good:0 good:0");
}

#[test]
fn a_donor_keeps_its_pods_within_the_budget_but_follows_a_lower_total() {
    for (budget, kept) in [(json!(0), 2), (json!(1), 1), (json!("33%"), 1), (json!("100%"), 0)] {
        let mut world =
            World::settled(Kind::Deployment, &json!({"topology": {"rebalance": {"maxUnavailable": budget}}}));
        (world.zone(1).room, world.zone(2).room) = (2, 2);
        world.subset(0)["drain"] = true.into();
        world.run(5);
        assert_eq!(world.sizes(), [kept, 3, 3]);
        world.zone(1).room = 3;
        world.run(5);
        assert_eq!(world.sizes(), [(kept - 1).max(0), 3, 3]);
    }
    let mut world = World::settled(Kind::Deployment, &json!({}));
    world.zone(1).fails_probes = true;
    world.run(2);
    world.changes["replicas"] = 3.into();
    world.run(1);
    assert_eq!(world.sizes(), [1; 3]);
}

#[test]
fn pods_move_back_only_as_they_find_room() {
    let strategy = json!({"type": "Adaptive", "adaptive": {"moveBackAfterSeconds": 400}});
    let mut world =
        World::settled(Kind::Deployment, &json!({"replicas": 0, "topology": {"scheduleStrategy": strategy}}));
    (world.zone(0).room, world.changes["replicas"]) = (1, 4.into());
    world.run(10);
    assert_eq!(world.sizes(), [1, 3, 0]);
    world.zone(0).room = 3;
    world.run(30);
    assert_eq!(world.sizes(), [1, 3, 0]);
    for _ in 0..15 {
        world.run(1);
        assert!(world.workloads.values().map(Workload::lasting).sum::<i32>() >= 4);
    }
    assert_eq!(world.sizes(), [3, 1, 0]);
}

#[test]
fn lower_partitions_take_their_turns() {
    let mut world = sequence(Kind::StatefulSet, &json!({}));
    world.changes["updateStrategy"]["manualUpdate"] = json!({"partitions": {"a": 2, "b": 2, "c": 2}});
    assert_eq!(roll(&mut world, "bad:1", 10), "bad:1 bad:1 bad:1");
    world.changes["updateStrategy"]["manualUpdate"] = json!({});
    world.run(20);
    assert_eq!(world.ready(), [1, 2, 2]);
    assert_eq!(roll(&mut world, "good:2", 40), "good:2 good:2 good:2");
    assert!(world.workloads.values().all(Workload::is_healthy));
}

#[test]
fn hand_edits_are_undone_within_the_budget() {
    let mut world = sequence(Kind::StatefulSet, &json!({}));
    for workload in world.workloads.values_mut() {
        (workload.template.image, workload.is_edited) = ("good:by-hand".into(), true);
        workload.overrides.brake = None;
    }
    (0..10).for_each(|_| world.tick());
    for _ in 0..20 {
        world.run(1);
        assert!(world.ready().iter().sum::<i32>() >= 5, "{:?}", world.ready());
    }
    assert_eq!(world.images(), "good:0 good:0 good:0");
}

#[test]
fn a_failed_revision_does_not_become_stable_for_want_of_pods() {
    for kind in [Kind::Deployment, Kind::StatefulSet] {
        let mut world = sequence(kind, &json!({"progressDeadlineSeconds": 200}));
        roll(&mut world, "bad:1", 5);
        world.changes["replicas"] = 0.into();
        world.run(40);
        assert_eq!(world.stable_image().unwrap(), "good:0");

        // The time without pods counts towards no deadline.
        world.changes["updateStrategy"]["sequential"]["onFailure"] = "Abort".into();
        world.changes["replicas"] = 6.into();
        assert_eq!(roll(&mut world, "bad:1", 10), "bad:1 good:0 good:0");
        assert_eq!(roll(&mut world, "bad:1", 20), "good:0 good:0 good:0");
    }
}

#[test]
fn a_forgotten_hold_does_not_make_an_abort_go_further_back() {
    let mut world = sequence(Kind::Deployment, &json!({}));
    world.subset(2)["hold"] = true.into();
    assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:1 good:0");
    assert_eq!(world.stable_image().unwrap(), "good:0");
    roll(&mut world, "bad:2", 5);
    world.annotate(ABORT_ANNOTATION);
    assert_eq!(roll(&mut world, "bad:2", 20), "good:1 good:1 good:0");
}

#[test]
fn a_subset_that_is_rolling_well_is_not_the_first_to_try_the_next_revision() {
    let mut world = World::settled(Kind::Deployment, &json!({"replicas": 12}));
    world.image = "good:1".into();
    while world.workloads["b"].updated() != 2 {
        world.run(1);
    }
    assert_eq!(roll(&mut world, "bad:2", 20), "bad:2 good:1 good:0");
}

#[test]
fn a_stateful_set_with_no_ready_pod_can_be_drained() {
    let mut world = sequence(Kind::StatefulSet, &json!({}));
    world.zone(0).fails_probes = true;
    world.run(2);
    world.subset(0)["drain"] = true.into();
    world.run(10);
    assert!(world.workloads["a"].pods.is_empty());
}

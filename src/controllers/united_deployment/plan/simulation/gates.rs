//! A closed gate holds every later subset, and a plain promotion ends each wait that this causes.

use serde_json::json;

use super::stories::{roll, sequence};
use super::workload::Workload;
use super::world::{Kind, World};

/// `bad:1` was promoted while subset a was held, and has broken subset b behind the gate.
fn broken_behind_gate(kind: Kind) -> World {
    let mut world = sequence(kind, &json!({"pauseAfter": ["a"]}));
    world.subset(0)["hold"] = true.into();
    roll(&mut world, "bad:1", 2);
    world.promote("");
    assert_eq!(roll(&mut world, "bad:1", 10), "good:0 bad:1 good:0");
    world.subset(0)["hold"] = false.into();
    world
}

#[test]
fn a_broken_subset_waits_at_the_gate_while_those_before_it_roll() {
    let mut world = broken_behind_gate(Kind::Deployment);
    assert_eq!(roll(&mut world, "good:2", 20), "good:2 bad:1 good:0");
    assert_eq!(world.waits, "- WaitingForPromotion WaitingForPromotion");
    world.promote("");
    assert_eq!(roll(&mut world, "good:2", 20), "good:2 good:2 good:2");
}

#[test]
fn a_promotion_opens_the_gate_for_a_broken_subset_that_uses_up_the_limit() {
    for kind in [Kind::StatefulSet, Kind::Deployment] {
        let mut world = broken_behind_gate(kind);
        world.changes["updateStrategy"]["sequential"]["maxUnavailableSubsets"] = 1.into();
        assert_eq!(roll(&mut world, "good:2", 20), "good:0 bad:1 good:0");
        assert_eq!(world.waits, "SubsetUnavailable BlockedAtGate WaitingForTurn");
        world.promote("");
        assert_eq!(roll(&mut world, "good:2", 40), "good:2 good:2 good:2");
        assert!(world.workloads.values().all(Workload::is_healthy));
    }
}

#[test]
fn a_promotion_opens_the_gate_for_a_subset_that_breaks_while_an_earlier_one_rolls() {
    let mut world = sequence(Kind::StatefulSet, &json!({"pauseAfter": ["a"]}));
    world.image = "good:1".into();
    while world.workloads["a"].updated() != 1 {
        world.run(1);
    }
    world.workloads.get_mut("c").unwrap().pods[1].is_broken = true;
    assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:0 good:0");
    assert_eq!(world.waits, "SubsetUnavailable WaitingForTurn BlockedAtGate");
    world.promote("");
    assert_eq!(roll(&mut world, "good:1", 40), "good:1 good:1 good:1");
    assert!(world.workloads.values().all(Workload::is_healthy));
}

#[test]
fn a_failure_behind_a_gate_keeps_the_same_template_from_the_subsets_before_it() {
    let mut world = broken_behind_gate(Kind::Deployment);
    world.restarts = 1;
    assert_eq!(roll(&mut world, "bad:1", 10), "good:0 bad:1 good:0");
    assert_eq!(world.waits, "WaitingForTurn BlockedAtGate WaitingForTurn");
    world.promote("");
    assert_eq!(roll(&mut world, "bad:1", 10), "good:0 bad:1 good:0");
    assert_eq!(world.waits, "WaitingForTurn - WaitingForTurn");
}

#[test]
fn workloads_that_are_made_behind_a_gate_do_not_get_the_revision() {
    for is_stable_gone in [false, true] {
        let mut world = sequence(Kind::Deployment, &json!({"pauseAfter": ["a"]}));
        roll(&mut world, "good:1", 10);
        world.workloads.retain(|name, _| name == "a");
        if is_stable_gone {
            world.revisions.remove(world.status.current_revision.as_ref().unwrap());
        }
        let expected = if is_stable_gone { "good:1" } else { "good:1 good:0 good:0" };
        assert_eq!(roll(&mut world, "good:1", 10), expected);
        world.promote("");
        assert_eq!(roll(&mut world, "good:1", 20), "good:1 good:1 good:1");
    }
}

#[test]
fn the_gate_after_a_subset_whose_patch_is_refused_stands() {
    let mut world = sequence(Kind::Deployment, &json!({"pauseAfter": ["a"]}));
    world.subset(0)["patch"] = json!({"spec": {"containers": "none"}});
    assert_eq!(roll(&mut world, "good:1", 10), "good:0 good:0 good:0");
    world.promote("");
    assert_eq!(roll(&mut world, "good:1", 20), "good:0 good:1 good:1");
}

//! Random histories. At every write a failed revision has reached no further subset, and no available pod is given
//! up beyond the budget. At the end, a healthy world converges.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;

use super::workload::{Workload, Zone};
use super::world::{NAMES, World, Write};
use crate::controllers::united_deployment::plan::Step;
use crate::crd::keys::{ABORT_ANNOTATION, ROLLOUT_ANNOTATION};

#[derive(Debug, Clone, Copy)]
enum Change {
    GoodImage,
    BadImage,
    Revert,
    Abort,
    Pause,
    Scale(i32),
    Hold(usize),
    Drain(usize),
    Room(usize, i32),
    Probes(usize),
    DeleteWorkload(usize),
    /// The operator dies after this many writes.
    Crash(usize),
    Wait(usize),
}

fn change() -> impl Strategy<Value = Change> {
    let subset = || 0..NAMES.len();
    prop_oneof![
        2 => prop::sample::select(vec![Change::GoodImage, Change::Revert, Change::Abort, Change::Pause]),
        2 => Just(Change::BadImage),
        1 => (0..10).prop_map(Change::Scale),
        2 => subset().prop_map(Change::Hold),
        2 => subset().prop_map(Change::Drain),
        1 => (subset(), 0..5).prop_map(|(subset, room)| Change::Room(subset, room)),
        1 => subset().prop_map(Change::Probes),
        1 => subset().prop_map(Change::DeleteWorkload),
        1 => (0..3_usize).prop_map(Change::Crash),
        4 => (1..8_usize).prop_map(Change::Wait),
    ]
}

struct Run {
    world: World,
    budget: i32,
    /// The subset that was healthy when it took the present bad image.
    failed_in: Option<String>,
    /// Whether a lower total is yet to be carried out.
    is_shrinking: bool,
}

impl Run {
    fn apply(&mut self, change: Change, number: usize) {
        let (world, toggle) =
            (&mut self.world, |flag: &mut serde_json::Value| *flag = (*flag != true).into());
        match change {
            Change::GoodImage => world.image = format!("good:{}", number + 1),
            Change::BadImage => world.image = format!("bad:{}", number + 1),
            Change::Revert => world.image = world.status.current_revision.clone().unwrap(),
            Change::Abort => world.annotate(ABORT_ANNOTATION),
            Change::Pause => toggle(&mut world.changes["updateStrategy"]["paused"]),
            Change::Scale(total) => {
                self.is_shrinking |= world.changes["replicas"].as_i64() > Some(total.into());
                world.changes["replicas"] = total.into();
            }
            Change::Hold(subset) => toggle(&mut world.subset(subset)["hold"]),
            Change::Drain(subset) => {
                if (0..NAMES.len()).any(|other| other != subset && world.subset(other)["drain"] != true) {
                    toggle(&mut world.subset(subset)["drain"]);
                }
            }
            Change::Room(subset, room) => world.zone(subset).room = room,
            Change::Probes(subset) => world.zone(subset).fails_probes ^= true,
            Change::DeleteWorkload(subset) => drop(world.workloads.remove(NAMES[subset])),
            Change::Crash(writes) => return self.reconcile(writes),
            Change::Wait(ticks) => {
                for _ in 0..ticks {
                    self.world.tick();
                    self.reconcile(usize::MAX);
                }
            }
        }
        if matches!(change, Change::GoodImage | Change::BadImage | Change::Revert) {
            self.failed_in = None;
        }
        if !number.is_multiple_of(3) {
            self.reconcile(usize::MAX);
        }
    }

    fn reconcile(&mut self, writes: usize) {
        for write in self.world.reconcile(writes) {
            self.check_containment(&write);
            self.check_availability(&write);
        }
        self.is_shrinking &= writes != usize::MAX;
    }

    fn check_containment(&mut self, Write { subset, step, before, after }: &Write) {
        let is_stable = self.world.status.current_revision.as_ref() == Some(&after.template.image);
        if *step == Step::Scale || !after.template.image.starts_with("bad") || is_stable {
            return;
        }
        assert!(
            self.failed_in.as_ref().is_none_or(|first| first == subset),
            "it failed in {:?} and reached {subset}",
            self.failed_in
        );
        if before.get(subset).is_some_and(|it| it.is_healthy() && it.is_observed && it.size > 0)
            && after.size > 0
        {
            self.failed_in = Some(subset.clone());
        }
    }

    fn check_availability(&self, Write { subset, before, after, .. }: &Write) {
        let lasting =
            |workloads: &BTreeMap<String, Workload>| workloads.values().map(Workload::lasting).sum::<i32>();
        let lost = before.get(subset).map_or(0, Workload::lasting) - after.lasting();
        let floor = self.world.changes["replicas"].as_i64().unwrap() - i64::from(self.budget);
        assert!(
            lost <= 0 || self.is_shrinking || i64::from(lasting(before) - lost) >= floor,
            "{subset} gave up {lost} of {}",
            lasting(before)
        );
    }

    fn heal(&mut self) {
        let world = &mut self.world;
        (world.image, world.changes["updateStrategy"]["paused"]) = ("good:last".into(), false.into());
        for subset in 0..NAMES.len() {
            (*world.zone(subset), world.subset(subset)["hold"]) =
                (Zone { room: 99, fails_probes: false }, false.into());
        }
        self.failed_in = None;
        self.apply(Change::Wait(70), 0);
    }
}

proptest! {
    #![proptest_config(crate::k8s::fixtures::seeded(100))]

    #[test]
    fn failures_are_contained_pods_are_kept_and_a_healthy_world_converges(
        (is_stateful, is_adaptive, has_weights) in any::<(bool, bool, bool)>(),
        (budget, soak) in (0..2_i32, 0..2_i32),
        history in prop::collection::vec(change(), 1..25),
    ) {
        let strategy = is_adaptive.then(|| json!({"type": "Adaptive", "adaptive": {"moveBackAfterSeconds": 60}}));
        let topology = json!({"rebalance": {"maxUnavailable": budget}, "scheduleStrategy": strategy});
        let sequence = json!({"sequential": {"soakSeconds": soak * 25}});
        let mut world = World::settled(is_stateful, &json!({"topology": topology, "updateStrategy": sequence}));
        world.subset(0)["weight"] = has_weights.then_some(2).into();
        world.run(5);
        let mut run = Run { world, budget, failed_in: None, is_shrinking: false };
        for (number, change) in history.into_iter().enumerate() {
            run.apply(change, number);
        }
        run.heal();

        let world = &mut run.world;
        prop_assert_eq!(world.images(), "good:last good:last good:last", "{}", world.waits);
        prop_assert!(world.workloads.values().all(Workload::is_healthy));
        prop_assert_eq!(&json!(world.sizes().iter().sum::<i32>()), &world.changes["replicas"]);
        prop_assert!(world.reconcile(usize::MAX).is_empty() && !world.annotations.contains_key(ROLLOUT_ANNOTATION));
    }
}

use serde_json::{Value, json};

use super::*;
use crate::controllers::node_count_scaler::fixtures::{at, read};

/// A component whose history goes through its stored form at every step, as across a restart.
struct Run {
    settings: ScaleDown,
    history: History,
    current: i32,
    ceiling: i32,
    lacks_nodes: bool,
}

impl Run {
    fn settled_at(current: i32, settings: &Value) -> Self {
        Self {
            settings: read(settings),
            history: History::settled_at(current),
            current,
            ceiling: i32::MAX,
            lacks_nodes: false,
        }
    }

    fn foresee(&mut self, second: i64, wanted: i32, outlook: i32) -> (i32, Option<ScaleDownLimit>) {
        let request = Demand {
            current: self.current,
            wanted,
            outlook,
            ceiling: self.ceiling,
            lacks_nodes: self.lacks_nodes,
        };
        let allowance = allow(self.settings, &self.history, request, at(second));
        self.history = read(&json!(allowance.history));
        self.current = allowance.replicas;
        (allowance.replicas, allowance.limit)
    }

    fn want(&mut self, second: i64, wanted: i32) -> i32 {
        self.foresee(second, wanted, wanted).0
    }
}

#[test]
fn only_a_drop_of_more_than_half_and_more_than_two_waits() {
    for (from, to, waits) in
        [(9, 1, true), (9, 4, true), (4, 1, true), (3, 0, true), (10, 5, false), (3, 1, false)]
    {
        assert_eq!(
            Run::settled_at(from, &json!({})).want(0, to),
            if waits { from } else { to },
            "{from} to {to}"
        );
    }
}

#[test]
fn a_large_drop_happens_when_its_delay_is_over() {
    let mut run = Run::settled_at(9, &json!({}));
    assert_eq!(run.foresee(0, 1, 1), (9, Some(ScaleDownLimit::LargeDrop { until: at(601) })));
    assert_eq!([run.want(600, 2), run.want(601, 2)], [9, 2]);
    assert_eq!(run.history, History::settled_at(2));
}

#[test]
fn recovery_resets_the_delay() {
    let mut run = Run::settled_at(9, &json!({}));
    assert_eq!([run.want(0, 1), run.want(500, 9), run.want(550, 1), run.want(1149, 1)], [9; 4]);
}

#[test]
fn a_count_that_the_scaler_did_not_set_drops_at_once() {
    let mut new = Run { history: History::default(), ..Run::settled_at(9, &json!({})) };
    let mut edited = Run { current: 20, ..Run::settled_at(3, &json!({})) };
    assert_eq!([new.want(0, 1), edited.want(0, 3)], [1, 3]);
}

#[test]
fn a_partition_is_held_from_its_first_node() {
    assert_eq!(Run::settled_at(9, &json!({})).foresee(0, 8, 2).0, 9);
    assert_eq!(Run::settled_at(9, &json!({})).foresee(0, 8, 7).0, 8);
    assert_eq!(Run::settled_at(9, &json!({})).foresee(0, 9, 2), (9, None));
}

#[test]
fn the_window_keeps_the_highest_recent_count_and_never_delays_growth() {
    let mut run = Run::settled_at(9, &json!({"stabilizationWindowSeconds": 100}));
    let counts = [(0, 8), (50, 7), (100, 7), (101, 7), (151, 7), (152, 12), (153, 11), (253, 11), (254, 11)];
    assert_eq!(counts.map(|(second, wanted)| run.want(second, wanted)), [9, 9, 9, 8, 7, 12, 12, 12, 11]);
}

#[test]
fn a_flapping_node_does_not_move_the_count() {
    let mut run = Run::settled_at(45, &json!({"stabilizationWindowSeconds": 300}));
    for round in 0..10 {
        assert_eq!([run.want(round * 480, 44), run.want(round * 480 + 240, 45)], [45, 45]);
    }
}

#[test]
fn a_long_decline_keeps_a_short_history_and_is_never_early() {
    let mut run =
        Run::settled_at(200, &json!({"stabilizationWindowSeconds": 50, "largeDropDelaySeconds": 0}));
    for second in 0..150 {
        let wanted = 199 - second;
        assert!(run.want(second.into(), wanted) >= (wanted + 50).min(200));
        assert!(run.history.peaks.len() <= MAX_PEAKS);
    }
    assert_eq!(run.want(201, 50), 50);
}

#[test]
fn disabled_scale_down_yields_only_to_the_ceiling() {
    let mut run = Run::settled_at(9, &json!({"disabled": true}));
    assert_eq!(run.foresee(0, 1, 1), (9, Some(ScaleDownLimit::Disabled)));
    assert_eq!([run.want(9000, 1), run.want(9001, 10)], [9, 10]);
    run.ceiling = 8;
    assert_eq!(run.want(9002, 1), 8);
}

#[test]
fn a_mistyped_ceiling_is_a_large_drop_too() {
    let mut run = Run { ceiling: 5, ..Run::settled_at(50, &json!({"stabilizationWindowSeconds": 3600})) };
    assert_eq!([run.want(0, 5), run.want(601, 5)], [50, 5]);
}

#[test]
fn an_interruption_restarts_the_delay() {
    let mut run = Run::settled_at(9, &json!({}));
    run.want(0, 1);
    run.history = run.history.interrupted();
    assert_eq!(run.foresee(700, 1, 1), (9, Some(ScaleDownLimit::LargeDrop { until: at(1301) })));
}

#[test]
fn many_small_steps_are_one_large_drop_unless_they_are_slow() {
    let mut run = Run::settled_at(62, &json!({}));
    let counts: Vec<_> = (1..=60).map(|step| run.want(step.into(), 62 - step)).collect();
    assert_eq!((counts[30], counts[59]), (31, 31));
    assert_eq!([run.want(632, 2), run.want(633, 2)], [31, 2]);
    assert_eq!(run.history, History::settled_at(2));

    let mut slow = Run::settled_at(16, &json!({}));
    assert_eq!([slow.want(0, 10), slow.want(700, 6), slow.want(1400, 3)], [10, 6, 3]);
}

#[test]
fn nothing_drops_at_once_when_no_node_counts() {
    for history in [History::default(), History::settled_at(2)] {
        let mut run = Run { history, lacks_nodes: true, ..Run::settled_at(2, &json!({})) };
        assert_eq!([run.want(0, 1), run.want(600, 1), run.want(601, 1)], [2, 2, 1]);
    }
}

proptest::proptest! {
    #![proptest_config(crate::k8s::fixtures::seeded(256))]

    #[test]
    fn no_history_takes_more_than_half_sooner_than_the_delay(
        steps in proptest::collection::vec((0..40_i64, -6..3_i32), 1..15),
    ) {
        let (mut run, mut second, mut wanted, mut highest) = (Run::settled_at(40, &json!({})), 0, 40, 40);
        for (wait, change) in steps {
            (second, wanted) = (second + wait, (wanted + change).max(1));
            highest = highest.max(run.want(second, wanted));
            proptest::prop_assert!(run.current * 2 >= highest && run.current >= wanted);
        }
    }
}

#[test]
fn an_interruption_lifts_no_drop_that_came_in_steps() {
    let mut run = Run::settled_at(62, &json!({}));
    assert_eq!([run.want(0, 40), run.want(1, 25)], [40, 40]);
    run.history = run.history.interrupted().interrupted();
    assert_eq!([run.want(5000, 25), run.want(5601, 25)], [40, 25]);
}

#[test]
fn a_hold_whose_record_was_lost_starts_again_however_little_is_left_of_the_drop() {
    let history = History::default().inheriting().still_holding(at(0));
    let mut run = Run { history, ..Run::settled_at(31, &json!({})) };
    assert_eq!([run.want(0, 30), run.want(600, 30), run.want(601, 30)], [31, 31, 30]);
    assert_eq!(run.history, History::settled_at(30));
}

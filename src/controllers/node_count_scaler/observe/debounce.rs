//! Tells a lone node change, which is acted on at once, from a burst, which is waited out.

use std::time::{Duration, Instant};

/// A burst is over after this long without a change.
const QUIET: Duration = Duration::from_secs(1);
/// How often a scaler acts during a burst that goes on and on.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// This many nodes may change in a row before it is a burst.
const LONE_CHANGES: u32 = 3;

/// The latest run of node changes with no quiet between them.
#[derive(Debug, Default)]
pub struct Debounce {
    first_change: Option<Instant>,
    last_change: Option<Instant>,
    last_node: String,
    nodes: u32,
}

impl Debounce {
    pub fn note_change(&mut self, node: &str, now: Instant) {
        if self.last_change.is_none_or(|last| now.duration_since(last) >= QUIET) {
            self.nodes = 0;
            self.first_change = Some(now);
        }
        // One joining node changes several times: it registers, reports its status and sheds taints.
        if self.nodes == 0 || self.last_node != node {
            self.nodes = self.nodes.saturating_add(1);
            node.clone_into(&mut self.last_node);
        }
        self.last_change = Some(now);
    }

    /// How long a scaler that last counted nodes at `counted` should wait before it counts again.
    pub fn wait(&self, counted: Instant, now: Instant) -> Option<Duration> {
        let end = (self.last_change? + QUIET).min(counted + LONGEST_WAIT);
        (self.nodes > LONE_CHANGES && now < end).then(|| end - now)
    }

    /// A lone change may be the first of many. Taken one by one, they would slip under the large-drop delay.
    pub fn wait_before_scale_in(&self, now: Instant) -> Option<Duration> {
        let end = (self.last_change? + QUIET).min(self.first_change? + LONGEST_WAIT);
        (now < end).then(|| end - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of counts that a scaler makes at once while `nodes` join `gap` milliseconds apart.
    fn counts_during(nodes: u64, gap: u64) -> usize {
        let (mut debounce, start) = (Debounce::default(), Instant::now());
        let mut counts = vec![start];
        for node in 0..nodes {
            let now = start + Duration::from_millis(node * gap);
            debounce.note_change(&node.to_string(), now);
            if debounce.wait(*counts.last().unwrap(), now).is_none() {
                counts.push(now);
            }
        }
        counts.len() - 1
    }

    #[test]
    fn lone_nodes_are_counted_at_once() {
        assert_eq!(counts_during(20, 1000), 20);
    }

    #[test]
    fn a_burst_is_counted_at_its_start_and_then_every_ten_seconds() {
        assert_eq!([counts_during(1000, 5), counts_during(1000, 25)], [3, 5]);
    }

    #[test]
    fn a_scale_in_waits_for_quiet_from_the_first_change_but_not_for_ever() {
        let (mut debounce, start) = (Debounce::default(), Instant::now());
        assert_eq!(debounce.wait_before_scale_in(start), None);
        debounce.note_change("a", start);
        assert_eq!([start, start + QUIET].map(|now| debounce.wait_before_scale_in(now)), [Some(QUIET), None]);
        for step in 1..=20 {
            let now = start + QUIET / 2 * step;
            debounce.note_change("a", now);
            assert_eq!(debounce.wait_before_scale_in(now).is_some(), step < 20);
        }
    }

    #[test]
    fn the_changes_of_one_node_are_no_burst_and_quiet_ends_one() {
        let (mut debounce, now) = (Debounce::default(), Instant::now());
        for node in ["a", "a", "a", "a", "b", "c"] {
            debounce.note_change(node, now);
        }
        assert_eq!(debounce.wait(now, now), None);
        debounce.note_change("d", now);
        assert_eq!([debounce.wait(now, now), debounce.wait(now, now + QUIET)], [Some(QUIET), None]);
    }
}

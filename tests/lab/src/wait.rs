//! Waiting on conditions.

use std::{
    fmt::Display,
    thread::sleep,
    time::{Duration, Instant},
};

/// Long enough for a whole restore on a busy machine: it bounds a hang, and measures nothing. It is shorter than
/// Trefoil's slow polls and its resync, which must not make up for a missed event.
const PATIENCE: Duration = Duration::from_mins(4);

/// Repeats `check` until it succeeds, and panics with its last error if it never does.
#[track_caller]
pub fn eventually<T, E: Display>(awaited: &str, check: impl FnMut() -> Result<T, E>) -> T {
    eventually_within(PATIENCE, awaited, check)
}

/// [`eventually`], for what takes longer.
#[track_caller]
pub fn eventually_within<T, E: Display>(
    patience: Duration,
    awaited: &str,
    mut check: impl FnMut() -> Result<T, E>,
) -> T {
    let started = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(last) => assert!(started.elapsed() < patience, "gave up waiting for {awaited}: {last}"),
        }
        sleep((started.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_millis(500)));
    }
}

//! Work that runs beside its starter on the one thread.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::task::{JoinHandle, yield_now};

/// How long work may keep the thread from the Lease, the probes and other objects.
const TIME_SLICE: Duration = Duration::from_millis(10);

/// A task that ends when this is dropped.
pub struct Task<T = ()>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_finished()
    }

    /// `None` if it panicked.
    pub async fn join(mut self) -> Option<T> {
        (&mut self.0).await.ok()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Sleeps for `longest`, or up to half a second less. Sleepers then wake together, which costs far less.
pub async fn nap(longest: Duration) {
    const TICK: Duration = Duration::from_millis(500);
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let end = START.elapsed() + longest;
    let early = if longest > 8 * TICK { end.as_nanos() % TICK.as_nanos() } else { 0 };
    tokio::time::sleep_until((*START + end.saturating_sub(Duration::from_nanos_u128(early))).into()).await;
}

/// Lets other tasks run during a loop that may never have to wait.
pub struct TimeSlice(Instant);

impl TimeSlice {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub async fn yield_if_spent(&mut self) {
        if self.0.elapsed() >= TIME_SLICE {
            yield_now().await;
            *self = Self::start();
        }
    }
}

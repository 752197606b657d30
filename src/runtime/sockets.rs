//! Shares out the process's open files, so that tenants' connections never take the last ones.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// For the management cluster, remote hosts and `/healthz`. It is half of a smaller limit.
const RESERVED: usize = 512;
const MOST: usize = 1 << 20;

static BUDGET: LazyLock<(Semaphore, usize)> = LazyLock::new(|| {
    let limit =
        getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(MOST).min(MOST);
    let permits = limit - RESERVED.min(limit / 2);
    (Semaphore::new(permits), permits)
});

/// Runtimes often set the soft limit to 1,024, far under the hard one. If this fails, the budget is smaller.
pub(super) fn raise_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The right to have one connection to a tenant open.
pub struct SocketPermit {
    _permit: Option<SemaphorePermit<'static>>,
}

impl SocketPermit {
    pub async fn acquire() -> Self {
        Self { _permit: BUDGET.0.acquire().await.ok() }
    }

    /// Whether a connection may stay open while it is idle. Half of the budget is for those at work.
    pub fn may_idle() -> bool {
        BUDGET.0.available_permits() > BUDGET.1 / 2
    }
}

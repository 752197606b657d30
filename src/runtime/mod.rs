//! What the controllers share: the client, caches, the reconcile loop and the process around them.

mod cache;
pub mod child;
mod client;
mod context;
mod controller;
mod fair_share;
mod http;
mod leader;
mod metrics;
mod printable;
mod problem;
mod process;
mod progress;
mod sockets;
mod task;
mod watch;

pub use self::cache::{Cache, Change, Cohorts, FullObject, Projection, Whole};
pub use self::client::fence::Fence;
pub use self::client::{
    Api, ApiError, Cause, Objects, PRODUCT, Propagation, REFUSED, Transport, UNREACHABLE, absent_as_none,
    discovery_path,
};
pub use self::context::{Context, Options};
pub use self::controller::{
    Event, Outcome, Preflight, Queue, Reconciler, Request, Takeover, dry_run, run_controller, sooner,
};
pub use self::fair_share::PerNamespace;
pub use self::leader::LEASE_NAME;
pub use self::metrics::readings::{Gauge, Reading, Readings};
pub use self::printable::LogWriter;
pub use self::problem::{Problem, Retry, Severity};
pub use self::process::run;
pub use self::progress::{Deadline, Progress, STANDSTILL};
pub use self::sockets::SocketPermit;
pub use self::task::{Task, TimeSlice, nap};
pub use self::watch::{Unavailable, Watch};

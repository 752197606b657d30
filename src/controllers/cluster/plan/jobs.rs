//! What the plans of backups and restores share.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::action::Action;
use crate::backup::records::Record;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::jobs::JobView;
use crate::k8s::JsonPatch;

/// No watch covers a Job's pod or its Events.
pub const POLL: Duration = Duration::from_secs(5);
/// Trefoil's own write enqueues nothing.
pub const AGAIN: Action = Action::RequeueAfter(Duration::from_millis(20));

/// When to try again after a failure: soon at first, and hourly in the end.
pub fn retry_time(failing_since: Timestamp, failed: Timestamp) -> Timestamp {
    failed
        + (failed.duration_since(failing_since) / 2)
            .clamp(SignedDuration::from_secs(15), SignedDuration::from_hours(1))
}

pub fn wake_at(time: Timestamp, now: Timestamp) -> Action {
    Action::RequeueAfter(
        Duration::try_from(time.duration_since(now)).unwrap_or_default().max(Duration::from_secs(1)),
    )
}

pub fn delete(view: &JobView) -> Action {
    Action::DeleteJob { name: view.job.name().to_owned(), uid: view.job.uid().to_owned() }
}

/// Stores a record unless the Cluster has it.
pub fn store(seen: &Observed, record: &impl Record) -> Option<Action> {
    JsonPatch::if_any(&seen.cluster, |patch| record.store(patch, &seen.cluster)).map(Action::PatchCluster)
}

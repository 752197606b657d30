//! Takes backups of etcd, and lists the store. Neither a fault in the spec nor a failed backup stops the next one.

pub mod plan;
pub mod record;
mod resources;
mod settings;
mod status;
mod stored;
mod turns;

use std::time::Duration;

pub use self::resources::{backup_task, endpoint, own_source};
pub use self::settings::Settings;
pub use self::status::Report;
pub use self::stored::{backup_record, superseded};
pub use self::turns::Turns;
use super::data::Data;
use super::error::Error;
use super::holds::Holds;
use super::host::Executor;
use super::jobs;
use crate::backup::records::RestoreRecord;

/// What backups are planned and reported from.
pub struct Inputs<'a> {
    pub settings: &'a Settings<'a>,
    pub data: &'a Data,
    pub holds: &'a Holds,
    /// The restore that is under way, or else the last one that is on record.
    pub restore: Option<&'a RestoreRecord>,
    /// The ordinal of etcd's leader, if the members were asked.
    pub leader: Option<usize>,
}

/// `None` where there is nothing to say.
pub async fn keep(executor: &mut Executor<'_>, inputs: &Inputs<'_>, turns: &Turns) -> Option<Report> {
    let (host, cluster) = (executor.host, &executor.seen.cluster);
    let (job, error) = match jobs::observe(host, cluster, &host.names.backup()).await {
        Ok(job) => {
            let mut needs_turn = job.as_ref().is_some_and(|job| job.end.is_none());
            let planned = plan::plan(inputs, &executor.seen, job.as_ref(), || {
                needs_turn = true;
                turns.ask(&host.names)
            });
            if !needs_turn {
                turns.end(&host.names);
            }
            (job, async { executor.run(planned?).await }.await.err())
        }
        Err(error) => (None, Some(error)),
    };
    let problem = error.as_ref().map(Error::problem);
    // It is no failure of the reconcile, so no back-off brings it back.
    if let Some(problem) = &problem {
        executor.requeue_within(Duration::from_secs(if problem.is_stale() { 1 } else { 30 }));
    }
    let problem = problem.filter(|problem| !problem.is_stale());
    status::describe(inputs, &executor.seen, job.as_ref(), problem, turns.delay(&host.names))
}

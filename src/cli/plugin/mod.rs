//! The verbs that talk to a cluster. Each makes writes that kubectl could make, and takes health from status alone.

mod backups;
mod diff;
mod discovery;
mod failure;
mod handover;
mod health;
mod history;
mod kubeconfig;
mod output;
mod preflight;
mod rollout;
mod session;
mod status;
mod target;
mod wait;
mod way_back;

use std::ffi::OsString;
use std::process::ExitCode;

use self::failure::Failure;
pub use self::output::{Output, print_json};
use self::session::{Flags, Session};

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    /// Show every object at a glance, or one with the cause of any trouble
    Status(Connected<status::Args>),
    /// List a UnitedDeployment's revisions, with what each changed
    History(Connected<history::Args>),
    /// Put an earlier revision in a UnitedDeployment's spec
    Undo(Connected<history::UndoArgs>),
    /// Return every subset to the stable revision, and leave the spec as it is
    Abort(Connected<rollout::Args>),
    /// Pass the gate, soak or failure at which a rollout stands
    Promote(Connected<rollout::Args>),
    /// Replace a UnitedDeployment's pods, by its update strategy
    Restart(Connected<rollout::Args>),
    /// Move a subset's pods to the other subsets
    Drain(Connected<rollout::SubsetArgs>),
    /// Give a drained subset its share again
    Undrain(Connected<rollout::SubsetArgs>),
    /// Say which subsets a manifest would roll, and why
    Diff(Connected<diff::Args>),
    /// Print a kubeconfig for a Cluster
    Kubeconfig(Connected<kubeconfig::Args>),
    /// Back up a Cluster now
    Backup(Connected<backups::TakeArgs>),
    /// List a Cluster's backups
    Backups(Connected<backups::ListArgs>),
    /// Replace a Cluster's data with a backup
    Restore(Connected<backups::RestoreArgs>),
    /// Say what taking over from KubeBlocks, Kruise and k0smotron would do. It writes nothing
    Preflight(Connected<preflight::Args>),
}

#[derive(Debug, clap::Args)]
pub struct Connected<A: clap::Args> {
    #[command(flatten)]
    args: A,
    #[command(flatten)]
    flags: Flags,
}

impl<A: clap::Args> Connected<A> {
    async fn run(self, verb: impl AsyncFnOnce(&Session, A) -> Result<(), Failure>) -> Result<(), Failure> {
        verb(&Session::open(self.flags).await?, self.args).await
    }
}

pub fn run(verb: Verb) -> ExitCode {
    let work = async {
        match verb {
            Verb::Status(it) => it.run(status::run).await,
            Verb::History(it) => it.run(history::list).await,
            Verb::Undo(it) => it.run(history::undo).await,
            Verb::Abort(it) => it.run(rollout::abort).await,
            Verb::Promote(it) => it.run(rollout::promote).await,
            Verb::Restart(it) => it.run(rollout::restart).await,
            Verb::Drain(it) => it.run(async |session, args| rollout::drain(session, args, true).await).await,
            Verb::Undrain(it) => {
                it.run(async |session, args| rollout::drain(session, args, false).await).await
            }
            Verb::Diff(it) => diff::run(it.flags, it.args).await,
            Verb::Kubeconfig(it) => it.run(kubeconfig::run).await,
            Verb::Backup(it) => it.run(backups::take).await,
            Verb::Backups(it) => it.run(backups::list).await,
            Verb::Restore(it) => it.run(backups::restore).await,
            Verb::Preflight(it) => it.run(preflight::run).await,
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(|error| Failure::new(error.to_string())).and_then(|it| it.block_on(work));
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

/// kubectl takes its flags ahead of the verb too. They cannot be global here, since `run` has its own.
pub fn put_verb_first(arguments: &mut [OsString]) {
    const WITH_VALUE: [&str; 5] = ["-n", "--namespace", "--context", "--kubeconfig", "--api-group"];
    let mut verb = 1;
    while let Some(flag) = arguments.get(verb).and_then(|it| it.to_str()).filter(|it| it.starts_with('-')) {
        verb += if WITH_VALUE.contains(&flag) { 2 } else { 1 };
    }
    if let Some(words) = arguments.get_mut(1..=verb) {
        words.rotate_right(1);
    }
}

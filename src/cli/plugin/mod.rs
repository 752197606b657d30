//! The verbs that talk to a cluster. Each makes writes that kubectl could make, and takes health from status alone.

mod backups;
mod cluster_api;
mod diff;
mod discovery;
mod failure;
mod handover;
mod health;
mod history;
mod kubeconfig;
mod kubectl;
mod moves;
mod output;
mod ownership;
mod preflight;
mod rollout;
mod rotate;
mod session;
mod status;
mod switches;
mod target;
mod version;
mod wait;
mod way_back;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Command};

use self::failure::Failure;
pub use self::output::{Output, print_json};
use self::session::{DryRun, Flags, Session};

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    /// Show every object at a glance, or one with the cause of any trouble
    Status(Connected<status::Args>),
    /// List a UnitedDeployment's revisions, with what each changed
    History(Connected<history::Args>),
    /// Put an earlier revision in a UnitedDeployment's spec
    Undo(Writing<history::UndoArgs>),
    /// Return every subset to the stable revision, and leave the spec as it is
    Abort(Writing<rollout::Args>),
    /// Try an aborted revision again
    Retry(Writing<rollout::Args>),
    /// Continue a rollout that waits at a gate (pauseAfter) or in a soak (soakSeconds)
    Promote(Writing<rollout::PromoteArgs>),
    /// Replace a UnitedDeployment's pods, by its update strategy
    Restart(Writing<rollout::Args>),
    /// Pause a rollout, so that no further subset is updated
    Pause(Writing<rollout::Args>),
    /// Let a paused rollout go on
    Resume(Writing<rollout::Args>),
    /// Keep a subset on its present template, so that rollouts skip it
    Hold(Writing<switches::SubsetArgs>),
    /// Let a held subset follow the spec again
    Release(Writing<switches::SubsetArgs>),
    /// Move a subset's pods to the other subsets
    Drain(Writing<switches::SubsetArgs>),
    /// Move a drained subset's share of the pods back to it
    Undrain(Writing<switches::SubsetArgs>),
    /// Remove a discovered subset that has no nodes any more, with its workload
    Forget(Writing<switches::ForgetArgs>),
    /// Say which subsets a manifest would roll, and why
    Diff(Connected<diff::Args>),
    /// Print a kubeconfig for a Cluster
    Kubeconfig(Writing<kubeconfig::Args>),
    /// Back up a Cluster now
    Backup(Writing<backups::TakeArgs>),
    /// List a Cluster's backups
    Backups(Writing<backups::ListArgs>),
    /// Replace a Cluster's data with a backup
    Restore(Writing<backups::RestoreArgs>),
    /// Replace some of a Cluster's keys
    Rotate(Writing<rotate::Args>),
    /// Say what taking over from KubeBlocks, Kruise and k0smotron would do. It writes nothing
    Preflight(Connected<preflight::Args>),
    /// Show the versions of the plugin and the operator
    Version(Connected<version::Args>),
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
        Writing { args: self.args, dry_run: DryRun::None, flags: self.flags }.run(verb).await
    }
}

/// A verb that writes. The session carries out its dry run.
#[derive(Debug, clap::Args)]
pub struct Writing<A: clap::Args> {
    #[command(flatten)]
    args: A,
    /// Say what would be done, and change nothing. The server checks the write, unless WHERE is client
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "server", hide_default_value = true)]
    dry_run: DryRun,
    #[command(flatten)]
    flags: Flags,
}

impl<A: clap::Args> Writing<A> {
    async fn run(self, verb: impl AsyncFnOnce(&Session, A) -> Result<(), Failure>) -> Result<(), Failure> {
        let mut session = Session::open(self.flags).await?;
        session.dry_run = self.dry_run;
        verb(&session, self.args).await?;
        session.close()
    }
}

pub fn run(verb: Verb) -> ExitCode {
    let work = async {
        match verb {
            Verb::Status(verb) => verb.run(status::run).await,
            Verb::History(verb) => verb.run(history::list).await,
            Verb::Undo(verb) => verb.run(history::undo).await,
            Verb::Abort(verb) => verb.run(rollout::abort).await,
            Verb::Retry(verb) => verb.run(rollout::retry).await,
            Verb::Promote(verb) => verb.run(rollout::promote).await,
            Verb::Restart(verb) => verb.run(rollout::restart).await,
            Verb::Pause(verb) => verb.run(switches::pause::<true>).await,
            Verb::Resume(verb) => verb.run(switches::pause::<false>).await,
            Verb::Hold(verb) => verb.run(switches::hold::<true>).await,
            Verb::Release(verb) => verb.run(switches::hold::<false>).await,
            Verb::Drain(verb) => verb.run(switches::drain::<true>).await,
            Verb::Undrain(verb) => verb.run(switches::drain::<false>).await,
            Verb::Forget(verb) => verb.run(switches::forget).await,
            Verb::Diff(verb) => diff::run(verb.flags, verb.args).await,
            Verb::Kubeconfig(verb) => verb.run(kubeconfig::run).await,
            Verb::Backup(verb) => verb.run(backups::take).await,
            Verb::Backups(verb) => verb.run(backups::list).await,
            Verb::Restore(verb) => verb.run(backups::restore).await,
            Verb::Rotate(verb) => verb.run(rotate::run).await,
            Verb::Preflight(verb) => verb.run(preflight::run).await,
            Verb::Version(verb) => version::run(verb.flags, verb.args).await,
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result =
        runtime.map_err(|error| Failure::new(error.to_string())).and_then(|runtime| runtime.block_on(work));
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

/// kubectl takes its flags ahead of the verb too. They cannot be global here, since `run` has its own.
pub fn put_verb_first(arguments: &mut [OsString]) {
    let flags = Flags::augment_args(Command::new("flags"));
    let takes_next_word = |word: &str| {
        flags.get_arguments().filter(|flag| !flag.is_require_equals_set()).any(|flag| {
            flag.get_long().is_some_and(|long| word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| word == format!("-{short}"))
        })
    };
    let mut verb = 1;
    while let Some(flag) =
        arguments.get(verb).and_then(|word| word.to_str()).filter(|word| word.starts_with('-'))
    {
        verb += if takes_next_word(flag) { 2 } else { 1 };
    }
    if let Some(words) = arguments.get_mut(1..=verb) {
        words.rotate_right(1);
    }
}

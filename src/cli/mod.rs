//! The command line. Flags and their variables are public interface.

mod completion;
mod crds;
mod defaults;
mod images;
mod job;
mod plugin;
mod render;
mod run;
mod selection;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::selection::Selection;

/// One small Kubernetes operator for NodeCountScaler, UnitedDeployment and hosted k0s control planes.
#[derive(Debug, Parser)]
#[command(name = "trefoil", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Plugin(plugin::Verb),
    /// Run the controllers, against the cluster in KUBECONFIG or else the pod's own
    Run(run::Args),
    /// Print the CustomResourceDefinitions
    Crds(Selection),
    /// Check manifests of every kind with no cluster, and print the workloads that they yield
    Render(render::Args),
    /// Print the images to mirror
    Images(images::Args),
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
    #[command(hide = true)]
    Job(job::Args),
}

impl Cli {
    /// Reads the process's arguments and carries them out. Under the names that kubectl looks for, it is a plugin.
    pub fn main() -> ExitCode {
        let mut arguments: Vec<OsString> = std::env::args_os().collect();
        let command = match arguments.first().and_then(|path| Path::new(path).file_stem()?.to_str()) {
            Some("kubectl_complete-trefoil") => return completion::for_kubectl(Self::command(), arguments),
            Some("kubectl-trefoil") => Self::command().bin_name("kubectl trefoil"),
            _ => Self::command(),
        };
        plugin::put_verb_first(&mut arguments);
        Self::from_arg_matches(&command.get_matches_from(arguments))
            .unwrap_or_else(|error| error.exit())
            .run()
    }

    /// Carries out the command.
    pub fn run(self) -> ExitCode {
        match self.command {
            Command::Plugin(verb) => plugin::run(verb),
            Command::Images(args) => images::run(&args),
            Command::Completion { shell } => completion::script(Self::command(), shell),
            Command::Run(args) => run::run(args),
            Command::Crds(selection) => crds::run(&selection),
            Command::Render(args) => render::run(&args),
            Command::Job(args) => job::run(&args),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_of_a_verb_clash() {
        Cli::command().debug_assert();
    }
}

//! The command line. Flags and their variables are public interface.

mod crds;
mod defaults;
mod job;
mod render;
mod run;
mod selection;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Run the controllers, against the cluster in KUBECONFIG or else the pod's own
    Run(run::Args),
    /// Print the CustomResourceDefinitions
    Crds(Selection),
    /// Print the workloads that UnitedDeployments yield, and check them, with no cluster
    Render(render::Args),
    #[command(hide = true)]
    Job(job::Args),
}

impl Cli {
    /// Carries out the command.
    pub fn run(self) -> ExitCode {
        match self.command {
            Command::Run(args) => run::run(args),
            Command::Crds(selection) => crds::run(&selection),
            Command::Render(args) => render::run(&args),
            Command::Job(args) => job::run(&args),
        }
    }
}

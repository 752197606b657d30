//! The `trefoil` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    trefoil::Cli::main()
}

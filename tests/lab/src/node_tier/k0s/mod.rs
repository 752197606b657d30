//! A stand-in for the `k0s` program, for tests that cannot download the real image.
//!
//! It is as demanding as k0s about arguments, configuration, certificates and file modes, and then runs the
//! real `kube-apiserver`, with the faults that the real k0s is known to have. It has no scheduler, controller manager, konnectivity or kine.

mod applier;
mod config;
mod controller;
mod flags;
mod hosted;
mod members;
mod pki;
mod stacks;
#[cfg(test)]
mod tests;

use std::{
    fs::OpenOptions,
    io::{self, Write},
    os::unix::net::UnixStream,
    process::Command,
};

/// Where the image keeps the programs that k0s embeds. They are not on the search path.
pub(super) const EMBEDDED: &str = "/opt/k0s";
/// Holds the version that the image's tag promises.
pub(super) const VERSION_VARIABLE: &str = "K0S_STAND_IN_VERSION";
/// Set by the image's entrypoint, to tell when a pod has replaced it.
pub(super) const ENTRYPOINT_VARIABLE: &str = "K0S_STAND_IN_ENTRYPOINT";
/// The caller's standard output. Descriptor 1 is discarded, because the test harness writes to it.
const OUTPUT: &str = "/proc/self/fd/3";

const DATA: &str = "/var/lib/k0s";
pub(super) const PKI: &str = "/var/lib/k0s/pki";
const STATUS_SOCKET: &str = "/run/k0s/status.sock";
/// The API server's user. Its group is 0.
const API_SERVER_USER: u32 = 999;

type Result<T = (), E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// The Kubernetes part of a k0s version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u32, u32, u32);

impl Version {
    fn parse(tag: &str) -> Result<Self> {
        let release = tag.strip_prefix('v').and_then(|rest| rest.split_once("-k0s.")).unwrap_or_default().0;
        match release.split('.').map(str::parse).collect::<Vec<_>>()[..] {
            [Ok(major), Ok(minor), Ok(patch)] => Ok(Self(major, minor, patch)),
            _ => Err(format!("k0s has no release {tag:?}").into()),
        }
    }
}

/// Runs `k0s ARGUMENTS` and ends the process.
pub(super) fn main(arguments: &[String]) -> ! {
    let code = dispatch(arguments).unwrap_or_else(|error| {
        eprintln!("Error: {error}");
        1
    });
    std::process::exit(code)
}

fn dispatch(arguments: &[String]) -> Result<i32> {
    let tag = std::env::var(VERSION_VARIABLE)?;
    let output = || OpenOptions::new().append(true).open(OUTPUT);
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("controller", flags)) => controller::run(flags, Version::parse(&tag)?)?,
        Some(("kubectl" | "kc", rest)) => {
            let mut kubectl = Command::new(format!("{EMBEDDED}/kubectl"));
            return Ok(kubectl.args(rest).stdout(output()?).status()?.code().unwrap_or(1));
        }
        Some(("status", _)) => {
            let mut socket = UnixStream::connect(STATUS_SOCKET).context("k0s is not running")?;
            io::copy(&mut socket, &mut output()?)?;
        }
        Some(("version", _)) => writeln!(output()?, "{}", tag.replace("-k0s.", "+k0s."))?,
        _ => return Err(format!("unknown command {arguments:?}").into()),
    }
    Ok(0)
}

/// Says which step an error came from.
trait Context<T> {
    fn context(self, step: &str) -> Result<T>;
}

impl<T, E: std::fmt::Display> Context<T> for Result<T, E> {
    fn context(self, step: &str) -> Result<T> {
        self.map_err(|error| format!("{step}: {error}").into())
    }
}

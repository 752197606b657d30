//! Completion, for the program's own name and for `kubectl trefoil`.

use std::ffi::OsString;
use std::process::ExitCode;

use anstream::{print, println};
use clap::Command;
use clap_complete::Shell;

use super::plugin::put_verb_first;

pub fn script(mut command: Command, shell: Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "trefoil", &mut script);
    print!("{}", String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

/// kubectl passes the words so far, and reads candidates and then a directive.
pub fn for_kubectl(mut command: Command, mut words: Vec<OsString>) -> ExitCode {
    const OFFER_FILES: u8 = 0;
    const OFFER_NO_FILES: u8 = 4;
    let last = words.len() - 1;
    put_verb_first(&mut words[..last]);
    let candidates = clap_complete::engine::complete(&mut command, words, last, None).unwrap_or_default();
    for candidate in &candidates {
        println!("{}", candidate.get_value().display());
    }
    println!(":{}", if candidates.is_empty() { OFFER_FILES } else { OFFER_NO_FILES });
    ExitCode::SUCCESS
}

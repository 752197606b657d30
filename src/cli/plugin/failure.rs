//! How a verb ends when it does not succeed: one line, and an exit code.

use std::process::ExitCode;

use anstream::eprintln;

use super::output::{Tone, paint};
use crate::runtime::ApiError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    /// Also clap's code for a mistake in the arguments.
    Unusable = 2,
    Paused = 3,
    TimedOut = 4,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    /// Empty if the output has said it all.
    pub message: String,
    /// Whether a wait should go on.
    pub may_pass: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::with(Exit::Failed, message)
    }

    pub fn with(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), may_pass: false }
    }

    pub fn report(&self) -> ExitCode {
        let label = if self.exit == Exit::Paused {
            paint(Tone::Notice, "paused:")
        } else {
            paint(Tone::Bad, "error:")
        };
        if !self.message.is_empty() {
            eprintln!("{label} {}", paint(Tone::Plain, &self.message));
        }
        ExitCode::from(self.exit as u8)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let advice = match error.code() {
            None => "; check that the cluster is up, and that the context is the right one",
            Some(401) => "; log in again, or choose another context",
            Some(403) if error.to_string().contains("User \"") => "; ask an administrator for that right",
            _ => "",
        };
        Self {
            may_pass: matches!(error.code(), None | Some(429 | 500..)),
            ..Self::new(format!("{error}{advice}"))
        }
    }
}

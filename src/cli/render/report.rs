//! The lines for standard error.

use std::fmt::{self, Display};

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    has_errors: bool,
}

impl Report {
    pub fn error(&mut self, place: &impl Display, what: &impl Display) {
        self.has_errors = true;
        self.lines.push(format!("error: {place}: {what}"));
    }

    pub fn warning(&mut self, place: &impl Display, what: &impl Display) {
        self.lines.push(format!("warning: {place}: {what}"));
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors
    }
}

/// One line each, with no control character from the input reaching the terminal.
impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{}", line.replace(char::is_control, "\u{fffd}")))
    }
}

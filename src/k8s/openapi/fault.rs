//! Where in a document something is wrong, and what.

use std::fmt;

use serde_json::Value;

/// Keeps a message short enough for a condition, whatever the user wrote.
const MAX_QUOTED_CHARS: usize = 120;

/// A mistake in an object or a patch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{message}", if path.is_empty() { "" } else { ": " })]
pub struct Fault {
    /// For example `spec.containers[name=main].env`; empty for the whole document.
    pub path: String,
    /// The cause and, where one is known, the fix.
    pub message: String,
}

/// A position in a document. It lives on the stack, so a walk that finds no fault allocates nothing.
#[derive(Clone, Copy, Debug)]
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
    /// A list element, by merge key: its index would differ between patch and result.
    Keyed(&'a Path<'a>, &'a str, &'a Value),
}

impl<'a> Path<'a> {
    pub fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    /// The position of a list's element: by `key` if the element has it, else by `index`.
    pub fn element(&'a self, index: usize, key: Option<&'a str>, element: &'a Value) -> Self {
        match key.and_then(|key| Some((key, element.get(key)?))) {
            Some((key, value)) => Self::Keyed(self, key, value),
            None => Self::Index(self, index),
        }
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { path: self.to_string(), message: message.into() }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Root => Ok(()),
            Self::Field(parent, name) if name.is_empty() || name.contains('.') => {
                write!(f, "{parent}[{}]", clip(name))
            }
            Self::Field(Self::Root, name) => f.write_str(&clip(name)),
            Self::Field(parent, name) => write!(f, "{parent}.{}", clip(name)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
            Self::Keyed(parent, key, Value::String(text)) => write!(f, "{parent}[{key}={}]", clip(text)),
            Self::Keyed(parent, key, value) => write!(f, "{parent}[{key}={}]", clip(&value.to_string())),
        }
    }
}

/// Makes the user's text fit for a one-line message, and shows the characters in it that would be invisible.
pub(super) fn clip(text: &str) -> String {
    let mut clipped = String::new();
    for (position, character) in text.chars().enumerate() {
        match character {
            _ if position == MAX_QUOTED_CHARS => return clipped + "...",
            ' '..='~' => clipped.push(character),
            _ => clipped.extend(character.escape_debug()),
        }
    }
    clipped
}

//! `KIND/NAME`, as people type it.

use std::fmt;

use super::failure::{Exit, Failure};
use crate::controllers::KINDS;
use crate::controllers::kinds::OwnKind;

/// A kind, a name, or both.
#[derive(Debug, Clone)]
pub struct Typed {
    pub kind: Option<&'static OwnKind>,
    pub name: String,
}

/// One object.
#[derive(Debug, Clone)]
pub struct Target {
    pub kind: &'static OwnKind,
    pub name: String,
}

/// Takes every spelling that kubectl does, and what `kubectl get -o name` prints.
pub fn kind(text: &str) -> Result<&'static OwnKind, String> {
    let word = text.split('.').next().unwrap_or_default().to_lowercase();
    let is_called = |kind: &&OwnKind| {
        [kind.short_name(), kind.names.plural, &kind.names.kind.to_lowercase()].contains(&&*word)
    };
    let known = || KINDS.map(OwnKind::short_name).join(", ");
    KINDS
        .into_iter()
        .find(is_called)
        .ok_or_else(|| format!("{text} is none of Trefoil's kinds, which are {}", known()))
}

pub fn parse(text: &str) -> Result<Typed, String> {
    match text.split_once('/') {
        Some((_, "")) => Err("the name is missing after the slash".into()),
        Some((word, name)) => Ok(Typed { kind: Some(kind(word)?), name: name.into() }),
        None => Ok(Typed { kind: None, name: text.into() }),
    }
}

impl Typed {
    /// For a verb that takes one kind, where the name is enough.
    pub fn of(self, kind: &'static OwnKind) -> Result<Target, Failure> {
        match self.kind.filter(|typed| *typed != kind) {
            Some(other) => {
                let message = format!(
                    "this verb takes a {} ({}/NAME), not a {}",
                    kind.names.kind,
                    kind.short_name(),
                    other.names.kind
                );
                Err(Failure::with(Exit::Unusable, message))
            }
            None => Ok(Target { kind, name: self.name }),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind.short_name(), self.name)
    }
}

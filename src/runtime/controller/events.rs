//! What a controller tells through Kubernetes Events.

/// An action or a transition worth telling.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Event {
    pub is_warning: bool,
    pub reason: &'static str,
    pub note: String,
}

impl Event {
    pub fn normal(reason: &'static str, note: impl Into<String>) -> Self {
        Self { is_warning: false, reason, note: note.into() }
    }

    /// For something that a person may have to act on.
    pub fn warning(reason: &'static str, note: impl Into<String>) -> Self {
        Self { is_warning: true, reason, note: note.into() }
    }
}

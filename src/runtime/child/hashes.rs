//! The two hashes on a child, which decide whether it must be rewritten.
//!
//! A child is compared with its inputs, never with a fresh rendering, so a Trefoil that renders differently
//! restarts nothing. Drift is found by a second hash, of the content that the server made of the last write.
//! That is known only after the write, so the write itself stores the generation that it will produce, and a
//! later patch records the hash.

use crate::crd::keys::{INPUTS_ANNOTATION, MUTATED_ANNOTATION, SPEC_ANNOTATION};
use crate::k8s::Object;

const AWAITING_PREFIX: &str = "generation-";

/// The [`SPEC_ANNOTATION`] for a write to a child that is at `generation`, which is 0 for a new one.
pub fn awaiting_hash(generation: i64) -> String {
    format!("{AWAITING_PREFIX}{}", generation + 1)
}

/// Whether any write short of a whole rewrite would add to what a webhook has added already.
pub fn is_mutated(child: &Object) -> bool {
    child.annotation(MUTATED_ANNOTATION).is_some()
}

/// What a child's annotations say about it. Small enough to keep in a projection.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedHashes {
    inputs: Option<Box<str>>,
    content: SyncState,
}

/// How a child relates to its present inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyncState {
    /// Trefoil never wrote it. If it is up to date, record both hashes as they stand.
    Unrecorded,
    /// Its inputs changed.
    Outdated,
    /// Someone else changed its content.
    Drifted,
    /// It is as Trefoil wrote it, and awaits its content hash. Any patch that moves the generation must add it.
    AwaitingHash,
    Current,
}

impl RecordedHashes {
    /// `content_hash` covers the part of the child that Trefoil maintains, without what others may change.
    pub fn read(child: &Object, content_hash: &str) -> Self {
        let stored = child.annotation(SPEC_ANNOTATION).unwrap_or_default();
        let content = match stored.strip_prefix(AWAITING_PREFIX).and_then(|number| number.parse::<i64>().ok())
        {
            // Lower when the write changed nothing, or after a restore from backup.
            Some(generation) if child.generation() <= generation => {
                if is_mutated(child) {
                    SyncState::Current
                } else {
                    SyncState::AwaitingHash
                }
            }
            None if stored == content_hash => SyncState::Current,
            _ => SyncState::Drifted,
        };
        Self { inputs: child.annotation(INPUTS_ANNOTATION).map(Box::from), content }
    }

    pub fn sync_state(&self, inputs_hash: &str) -> SyncState {
        match self.inputs.as_deref() {
            None => SyncState::Unrecorded,
            Some(recorded) if recorded == inputs_hash => self.content,
            Some(_) => SyncState::Outdated,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_child_is_judged_by_its_inputs_first_and_then_by_its_content() {
        for (inputs, spec, generation, expected) in [
            (None, "content", 1, SyncState::Unrecorded),
            (Some("old"), "content", 1, SyncState::Outdated),
            (Some("inputs"), "content", 7, SyncState::Current),
            (Some("inputs"), "other", 7, SyncState::Drifted),
            (Some("inputs"), &awaiting_hash(0), 1, SyncState::AwaitingHash),
            (Some("inputs"), &awaiting_hash(0), 2, SyncState::Drifted),
            (Some("inputs"), &awaiting_hash(6), 1, SyncState::AwaitingHash),
        ] {
            let mut child = Object::default();
            let annotations = inputs.map(|inputs| json!({INPUTS_ANNOTATION: inputs, SPEC_ANNOTATION: spec}));
            child.metadata.annotations =
                annotations.map(|annotations| serde_json::from_value(annotations).unwrap());
            child.metadata.generation = Some(generation);
            assert_eq!(
                RecordedHashes::read(&child, "content").sync_state("inputs"),
                expected,
                "{spec} at {generation}"
            );
        }
    }
}

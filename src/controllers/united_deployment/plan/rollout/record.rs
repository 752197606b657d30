//! What a rollout must not forget, kept in an annotation on the UnitedDeployment. Backups drop status.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::crd::keys::ROLLOUT_ANNOTATION;
use crate::k8s::Object;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The last revision that every subset proved.
    pub stable: String,
    /// A later one that only held subsets lack. It is the stable one as soon as the spec moves on, so that a forgotten
    /// hold cannot make an abort go back many revisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner_up: Option<String>,
    /// The revision that the other fields are about. Only a sequence has them.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// The hash of its shared pod template. A failure outlasts every revision that has the same.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub template: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub canaries: BTreeMap<String, Canary>,
    /// The subsets whose pods it changes. The gate of any other has nothing to guard.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<String>,
    /// The subsets whose gate a promotion has opened.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub opened: BTreeSet<String>,
    /// The subsets that a promotion has spared the proof.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<String>,
}

/// A subset that has been given its turn, and has yet to prove the revision. Times are seconds since the epoch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Canary {
    /// If so, its trouble is the revision's fault.
    pub was_ready: bool,
    /// Whether it is caught in an earlier rollout, and so waits for nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stuck: bool,
    /// Whether it is held or has no pods to try. Its deadline starts again afterwards.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_idle: bool,
    /// When it last made progress, moved on by any time in soak. `None` until it has taken the revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<i64>,
    /// The most pods that have been updated and ready, so that one which flaps is no progress.
    pub best: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<i64>,
}

impl Record {
    pub fn of(owner: &Object) -> Option<Self> {
        serde_json::from_str(owner.annotation(ROLLOUT_ANNOTATION)?)
            .ok()
            .filter(|it: &Self| !it.stable.is_empty())
    }

    pub fn at_rest(stable: &str) -> Self {
        Self { stable: stable.to_owned(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::fixtures::object;

    fn read(stored: &str) -> Option<Record> {
        Record::of(&object(&json!({"metadata": {"annotations": {"trefoil.dev/rollout": stored}}})))
    }

    #[test]
    fn the_records_that_a_release_stored_are_read() {
        assert_eq!(read(r#"{"stable":"web-1"}"#), Some(Record::at_rest("web-1")));

        let full = r#"{
            "canaries": {
                "a": {"best": 2, "readySince": 1767225660, "since": 1767225600, "wasReady": true},
                "b": {"best": 0, "isIdle": true, "wasReady": false},
                "c": {"best": 0, "isStuck": true, "wasReady": false}
            },
            "changed": ["a"],
            "excused": ["d"],
            "opened": ["e"],
            "revision": "web-3",
            "runnerUp": "web-2",
            "stable": "web-1",
            "template": "0123456789abcdef"
        }"#;
        let soaking = Canary {
            was_ready: true,
            since: Some(1_767_225_600),
            best: 2,
            ready_since: Some(1_767_225_660),
            ..Canary::default()
        };
        let expected = Record {
            stable: "web-1".into(),
            runner_up: Some("web-2".into()),
            revision: "web-3".into(),
            template: "0123456789abcdef".into(),
            canaries: BTreeMap::from([
                ("a".into(), soaking),
                ("b".into(), Canary { is_idle: true, ..Canary::default() }),
                ("c".into(), Canary { is_stuck: true, ..Canary::default() }),
            ]),
            changed: ["a".into()].into(),
            opened: ["e".into()].into(),
            excused: ["d".into()].into(),
        };
        assert_eq!(read(full), Some(expected));
    }
}

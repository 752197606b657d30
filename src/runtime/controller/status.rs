//! Turns an outcome into the status to store.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::crd::ConditionStatus::Unknown;
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::crd::{Condition, PAUSED, RECONCILING, STALLED};
use crate::k8s::Object;
use crate::runtime::Problem;
use crate::runtime::printable::{clean, printable};

/// Well under the 32 KiB that the standard condition allows.
const MESSAGE_LIMIT: usize = 4096;
const SHORT_MESSAGE_LIMIT: usize = 120;

/// What every kind's status is stamped with.
pub struct Stamp<'a> {
    pub generation: i64,
    pub is_paused: bool,
    pub previous: &'a [Condition],
    pub now: Timestamp,
}

/// `summary` is `Reconciling` or `Stalled`, if either holds.
pub fn compose(
    mut status: Value,
    mut conditions: Vec<Condition>,
    summary: Option<Condition>,
    stamp: &Stamp,
) -> Value {
    if stamp.is_paused {
        conditions.retain(|condition| condition.r#type != PAUSED);
        let message = format!("changes are stopped until the annotation {PAUSED_ANNOTATION} is removed");
        conditions.push(Condition::new(PAUSED, true, PAUSED, message));
    }
    conditions.extend(summary);
    for condition in &mut conditions {
        let unflipped =
            Condition::find(stamp.previous, &condition.r#type).filter(|old| old.status == condition.status);
        let since = condition.last_transition_time.take().or_else(|| unflipped?.last_transition_time.clone());
        condition.last_transition_time = since.or(Some(Time(stamp.now)));
        condition.observed_generation = Some(stamp.generation);
        condition.message = printable(&condition.message);
        condition.shorten(MESSAGE_LIMIT);
    }
    clean(&mut status);
    status["conditions"] = json!(conditions);
    status["observedGeneration"] = json!(stamp.generation);
    status
}

/// The kind's own conditions while `failure` keeps them from being found out. They say nothing of a later spec.
///
/// `None` if the object is `Stalled` for its present spec, which the failure must not undo.
pub fn left_standing(object: &Object, previous: &[Condition], failure: &Problem) -> Option<Vec<Condition>> {
    let is_current = object.field("status")["observedGeneration"] == object.generation();
    if is_current && Condition::find(previous, STALLED).is_some() {
        return None;
    }
    let is_own = |it: &&Condition| ![RECONCILING, STALLED].contains(&&*it.r#type) && it.reason != PAUSED;
    let unknown = |it: &Condition| Condition::new(&it.r#type, Unknown, failure.reason, &failure.message);
    let own = previous.iter().filter(is_own);
    Some(if is_current {
        own.cloned().collect()
    } else {
        own.filter(|it| it.r#type != PAUSED).map(unknown).collect()
    })
}

/// The whole status, and then ever smaller ones for an object that is near the server's limit on size.
pub fn forms(whole: Value) -> impl Iterator<Item = Value> {
    std::iter::once(whole.clone())
        .chain([true, false].into_iter().map(move |keeps_all| truncated(&whole, keeps_all)))
}

/// Without lists and long messages. Unless it `keeps_all`, only the conditions that tools wait on remain.
fn truncated(whole: &Value, keeps_all: bool) -> Value {
    let mut conditions = Vec::<Condition>::deserialize(&whole["conditions"]).unwrap_or_default();
    let marker = conditions.first().map(|first| Condition {
        observed_generation: first.observed_generation,
        last_transition_time: first.last_transition_time.clone(),
        ..Condition::new(
            "StatusTruncated",
            true,
            "ObjectTooLarge",
            "the object is too large to store with a full status: make the spec smaller",
        )
    });
    let mut position = 0..;
    let is_awaited = |condition: &Condition| [RECONCILING, STALLED, PAUSED].contains(&&*condition.r#type);
    conditions.retain(|condition| position.next() == Some(0) || keeps_all || is_awaited(condition));
    for condition in &mut conditions {
        condition.shorten(SHORT_MESSAGE_LIMIT);
    }
    conditions.extend(marker);
    let scalars =
        whole.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array() && !value.is_object());
    let mut status: Value = scalars.map(|(key, value)| (key.clone(), value.clone())).collect();
    status["conditions"] = json!(conditions);
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    fn composed(previous: &[Condition], conditions: &[Condition], second: i64) -> Value {
        let stamp =
            Stamp { generation: 4, is_paused: false, previous, now: Timestamp::from_second(second).unwrap() };
        compose(json!({"count": 1, "list": [1]}), conditions.to_vec(), None, &stamp)
    }

    #[test]
    fn the_transition_time_moves_only_when_the_status_flips() {
        let mut conditions = Vec::new();
        let since = [(false, "A", 10), (false, "B", 20), (true, "C", 30)].map(|(status, reason, second)| {
            let next = composed(&conditions, &[Condition::new("Ready", status, reason, reason)], second);
            conditions = Vec::deserialize(&next["conditions"]).unwrap();
            conditions[0].last_transition_time.clone().unwrap().0.as_second()
        });
        assert_eq!(since, [10, 10, 30]);
    }

    #[test]
    fn a_failure_claims_nothing_for_a_new_spec_and_undoes_no_stall() {
        let failure = Problem::failure("InternalError", "m");
        for (generation, summary, expected) in [
            (4, RECONCILING, Some("Ready True, Paused True")),
            (4, STALLED, None),
            (5, RECONCILING, Some("Ready Unknown")),
            (5, STALLED, Some("Ready Unknown")),
        ] {
            let previous = ["Ready", PAUSED, summary].map(|name| Condition::new(name, true, "A", ""));
            let stored =
                json!({"metadata": {"generation": generation}, "status": composed(&[], &previous, 1)});
            let left = left_standing(&crate::k8s::fixtures::object(&stored), &previous, &failure);
            let words = |it: &Condition| format!("{} {:?}", it.r#type, it.status);
            let left = left.map(|left| left.iter().map(words).collect::<Vec<_>>().join(", "));
            assert_eq!(left.as_deref(), expected);
        }
    }

    #[test]
    fn a_message_is_stored_without_its_control_characters() {
        let status = composed(&[], &[Condition::new("Ready", false, "A", "a\x1b[2J\nb")], 1);
        assert_eq!(status["conditions"][0]["message"], "a\u{fffd}[2J; b");
    }

    #[test]
    fn each_form_is_smaller_and_keeps_what_tools_wait_on() {
        let conditions =
            ["Ready", "Other", STALLED].map(|name| Condition::new(name, true, "A", "é".repeat(500)));
        let forms: Vec<_> = forms(composed(&[], &conditions, 1)).collect();
        assert!(
            forms.iter().map(|form| form.to_string().len()).is_sorted_by(|larger, smaller| larger > smaller)
        );
        let types: Vec<_> =
            forms[2]["conditions"].as_array().unwrap().iter().map(|condition| &condition["type"]).collect();
        assert_eq!(types, ["Ready", STALLED, "StatusTruncated"]);
        assert_eq!(
            [&forms[2]["count"], &forms[2]["observedGeneration"], &forms[2]["list"]],
            [&json!(1), &json!(4), &Value::Null]
        );
    }
}

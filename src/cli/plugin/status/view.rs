//! Objects as a table, and one object as a tree.

use serde_json::Value;

use super::subsets::{self, ready};
use crate::cli::plugin::health::{Health, State, cause, remarks_of};
use crate::cli::plugin::output::{Cell, Tone, heading, plain, table, wrap};
use crate::controllers::kinds::OwnKind;
use crate::controllers::{NODE_COUNT_SCALER, UNITED_DEPLOYMENT};
use crate::crd::{Condition, PAUSED, RECONCILING, STALLED, node_count_scaler};
use crate::k8s::object::conditions_of;
use crate::k8s::wording::counted;
use crate::k8s::{Object, json};

/// The conditions that are False or absent when all is well.
const ALARMS: [&str; 13] = [
    "RollingOut",
    "ScalingUp",
    "ScalingDown",
    "ScalingLimited",
    "Contested",
    "SubsetFailure",
    "ControlPlaneScaling",
    "Deleting",
    "AddOnsMissing",
    "EarlierBackups",
    "KeysRotating",
    "RolloutPending",
    "StatusTruncated",
];
/// Those that the state and the subsets already show.
const REPEATS: [&str; 9] = [
    "Ready",
    "Promotable",
    PAUSED,
    RECONCILING,
    STALLED,
    "SubsetFailure",
    "SubsetProvisioned",
    "SubsetUpdated",
    "UnitedDeploymentUpdated",
];

/// Fields of status, for whichever kind has them.
const FACTS: [(&str, &str); 12] = [
    ("Revision", "updatedRevision"),
    ("Stable", "currentRevision"),
    ("Last scaled", "lastScaleTime"),
    ("Version", "version"),
    ("Endpoint", "endpoint"),
    ("Host", "host.server"),
    ("Certificates expire", "certificatesExpireAt"),
    ("Last backup", "backup.name"),
    ("Next backup", "backup.nextTime"),
    ("Expires", "expiresAt"),
    ("Phase", "phase"),
    ("Backup", "backup"),
];

pub fn title(kind: &OwnKind, object: &Object) -> String {
    format!("{}/{}", kind.short_name(), object.name())
}

pub fn overview(found: &[(&OwnKind, Object)], is_everywhere: bool) -> String {
    let row = |(kind, object): &(&OwnKind, Object)| {
        let health = Health::of(kind, object);
        let warning = remarks(kind, object).into_iter().find(|remark| !is_well(remark));
        let note = match (health.state, warning) {
            (State::Ready, Some(warning)) => (Tone::Notice, cause(&warning)),
            (State::Ready, None) => plain(subsets::note(object)),
            _ => plain(health.cause()),
        };
        let name = plain(title(kind, object));
        vec![plain(object.namespace()), name, health.cell(), plain(pods(kind, object)), note]
    };
    if found.is_empty() {
        return String::new();
    }
    let rows =
        [heading(&["NAMESPACE", "NAME", "STATE", "READY", "NOTE"])].into_iter().chain(found.iter().map(row));
    table(rows.map(|mut row| row.split_off(usize::from(!is_everywhere))))
}

/// Unless it `shows_all`, many subsets are summed up so that it fits one screen.
pub fn tree(kind: &OwnKind, object: &Object, shows_all: bool) -> String {
    let (health, status) = (Health::of(kind, object), object.field("status"));
    let name = format!("{} {}/{}", kind.names.kind, object.namespace(), object.name());
    let mut text = table([vec![(Tone::Heading, name), health.cell()]]);
    if health.state != State::Ready {
        let shown = if shows_all || !subsets::are_many(object) { usize::MAX } else { 2 };
        for line in remarks_of(&health.reason, &health.message).into_iter().take(shown) {
            text.extend(["  ".into(), wrap(health.cell().0, &line, 2, 4), "\n".into()]);
        }
    }
    let facts = FACTS
        .into_iter()
        .filter_map(|(label, path)| Some((label, json::get(&status, path).as_str()?.to_owned())));
    let facts = [("Ready", pods(kind, object)), ("Workers", workers(&status))]
        .into_iter()
        .chain(facts)
        .filter(|(_, value)| !value.is_empty());
    text += &table(facts.map(|(label, value)| vec![plain(format!("{label}:")), plain(value)]));

    let is_shown = |remark: &Condition| *kind != UNITED_DEPLOYMENT || !is_well(remark);
    let mut conditions: Vec<_> = remarks(kind, object).into_iter().filter(is_shown).collect();
    if !shows_all && subsets::are_many(object) {
        for condition in &mut conditions {
            condition.message = remarks_of("", &condition.message).into_iter().next().unwrap_or_default();
        }
    }
    let (conditions, parts) =
        (conditions.iter().map(condition_row).collect::<Vec<_>>(), parts(kind, object, shows_all));
    let count = parts.len() + conditions.len();
    let mut branches = (1..=count).map(|position| if position < count { "├─" } else { "└─" });
    for mut rows in [parts, conditions] {
        for (row, branch) in rows.iter_mut().zip(&mut branches) {
            row[0].1 = format!("{branch} {}", row[0].1);
        }
        text += &table(rows);
    }
    text
}

fn remarks(kind: &OwnKind, object: &Object) -> Vec<Condition> {
    let mut conditions = conditions_of(object);
    let is_quiet_alarm = |remark: &Condition| ALARMS.contains(&&*remark.r#type) && !remark.is_true();
    conditions.retain(|remark| {
        remark.r#type != kind.summary && !REPEATS.contains(&&*remark.r#type) && !is_quiet_alarm(remark)
    });
    conditions
}

fn is_well(condition: &Condition) -> bool {
    condition.is_true() != ALARMS.contains(&&*condition.r#type)
}

fn condition_row(condition: &Condition) -> Vec<Cell> {
    let verdict =
        if is_well(condition) { (Tone::Good, "ok".into()) } else { (Tone::Notice, condition.reason.clone()) };
    vec![plain(&condition.r#type), verdict, plain(&condition.message)]
}

/// Such as `5/6`, or nothing for a kind that has no pods.
fn pods(kind: &OwnKind, object: &Object) -> String {
    let status = object.field("status");
    let sum = |list, field| {
        json::items(&status, list).iter().filter_map(|entry| entry[field].as_i64()).sum::<i64>()
    };
    let (ready, wanted) = if *kind == NODE_COUNT_SCALER {
        (Some(sum("componentStatuses", "readyReplicas")), sum("componentStatuses", "desiredReplicas"))
    } else {
        let is_shared = !Condition::has_reason(&conditions_of(object), "ReplicasAllocated", "SizedPerSubset");
        let wanted = object.field("spec").get("replicas").and_then(Value::as_i64).filter(|_| is_shared);
        (status["readyReplicas"].as_i64(), wanted.unwrap_or_else(|| sum("subsetStatuses", "replicas")))
    };
    ready.map(|ready| format!("{ready}/{wanted}")).unwrap_or_default()
}

/// Such as `2/3 ready`, or nothing for a kind that has none.
fn workers(status: &Value) -> String {
    let counts = status["workers"]["ready"].as_i64().zip(status["workers"]["total"].as_i64());
    counts.map(|(ready, total)| format!("{ready}/{total} ready")).unwrap_or_default()
}

fn parts(kind: &OwnKind, object: &Object, shows_all: bool) -> Vec<Vec<Cell>> {
    if *kind == NODE_COUNT_SCALER {
        let status: node_count_scaler::Status = object.parse("status").unwrap_or_default();
        let rows = status.component_statuses.into_iter().map(|component| {
            let nodes = component.counted_nodes.map(|nodes| format!("for {}", counted(nodes, "node")));
            let pods = ready(component.ready_replicas, component.desired_replicas);
            vec![plain(component.name), pods, plain(nodes.unwrap_or_default())]
        });
        return rows.collect();
    }
    subsets::rows(object, shows_all)
}

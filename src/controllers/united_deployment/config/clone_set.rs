//! Translates a CloneSet's spec, in either shape or a mix of both, into the shape that the cluster serves.

use serde_json::{Map, Value};

use super::workload::{Body, WorkloadKind};
use crate::k8s::json;

/// What v1alpha1 has in place of `scaleStrategy.excludePreparingDelete`.
const EXCLUDE_PREPARING_DELETE: &str = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete";
const ROLLING_FIELDS: [&str; 7] = [
    "partition",
    "maxUnavailable",
    "maxSurge",
    "paused",
    "priorityStrategy",
    "scatterStrategy",
    "inPlaceUpdateStrategy",
];

/// The version that a spec is written for, if it shows.
pub fn shape(spec: &Value) -> Option<WorkloadKind> {
    let has = |path: &str| !json::get(spec, path).is_null();
    let update = &spec["updateStrategy"];
    if has("scaleStrategy.disablePVCReuse")
        || is_pod_update_policy(&update["type"])
        || ROLLING_FIELDS.iter().any(|field| !update[field].is_null())
    {
        return Some(WorkloadKind::CloneSetV1alpha1);
    }
    let newer = [
        "updateStrategy.rollingUpdate",
        "scaleStrategy.enablePVCReuse",
        "scaleStrategy.excludePreparingDelete",
    ];
    (newer.into_iter().any(has) || update["type"] == "RollingUpdate").then_some(WorkloadKind::CloneSetV1beta1)
}

/// The settings that are spelt both ways with different values. The v1alpha1 spelling wins.
pub fn disagreements(spec: &Value) -> Vec<String> {
    let (update, scale) = (&spec["updateStrategy"], &spec["scaleStrategy"]);
    let differ = |older: &Value, newer: &Value| !older.is_null() && !newer.is_null() && older != newer;
    let mut fields: Vec<_> = (ROLLING_FIELDS.iter())
        .filter(|field| differ(&update[field], &update["rollingUpdate"][field]))
        .map(|field| format!("updateStrategy.{field} overrides updateStrategy.rollingUpdate.{field}"))
        .collect();
    if is_pod_update_policy(&update["type"])
        && differ(&update["type"], &update["rollingUpdate"]["podUpdatePolicy"])
    {
        fields.push("updateStrategy.type overrides updateStrategy.rollingUpdate.podUpdatePolicy".to_owned());
    }
    if scale["disablePVCReuse"].is_boolean() && scale["disablePVCReuse"] == scale["enablePVCReuse"] {
        fields.push("scaleStrategy.disablePVCReuse overrides scaleStrategy.enablePVCReuse".to_owned());
    }
    fields
}

pub fn reshape(body: &mut Body, kind: WorkloadKind) {
    let is_newer = kind == WorkloadKind::CloneSetV1beta1;
    // The versions have opposite defaults for the reuse of claims.
    let default_reuse = shape(&body.spec).filter(|shape| *shape != kind).map(|_| is_newer);
    let spec = &mut body.spec;
    reshape_update(spec, is_newer);

    let mut flag = |field| json::take(spec, "scaleStrategy", field).and_then(|flag| flag.as_bool());
    let (disable, enable) = (flag("disablePVCReuse"), flag("enablePVCReuse"));
    if !is_newer && flag("excludePreparingDelete") == Some(true) {
        body.labels.insert(EXCLUDE_PREPARING_DELETE.to_owned(), "true".to_owned());
    }
    match disable.map(|disable| !disable).or(enable).or(default_reuse) {
        Some(reuse) if is_newer => *json::slot(spec, "scaleStrategy.enablePVCReuse") = reuse.into(),
        Some(reuse) => *json::slot(spec, "scaleStrategy.disablePVCReuse") = (!reuse).into(),
        None => {}
    }
}

fn reshape_update(spec: &mut Value, is_newer: bool) {
    let Some(Value::Object(mut update)) = json::take(spec, "", "updateStrategy") else { return };
    let mut rolling = match update.remove("rollingUpdate") {
        Some(Value::Object(rolling)) => rolling,
        _ => Map::new(),
    };
    rolling.extend(ROLLING_FIELDS.iter().filter_map(|field| update.remove_entry(*field)));
    if let Some(policy) = update.get_mut("type").filter(|name| is_pod_update_policy(name)) {
        rolling.insert("podUpdatePolicy".to_owned(), std::mem::replace(policy, "RollingUpdate".into()));
    }
    if is_newer {
        update.insert("rollingUpdate".to_owned(), rolling.into());
    } else {
        let policy = rolling.remove("podUpdatePolicy");
        let name = update.remove("type").filter(|name| name != "RollingUpdate").or(policy);
        update.extend(name.map(|name| ("type".to_owned(), name)));
        update.extend(rolling);
    }
    *json::slot(spec, "updateStrategy") = update.into();
}

fn is_pod_update_policy(name: &Value) -> bool {
    matches!(name.as_str(), Some("ReCreate" | "InPlaceIfPossible" | "InPlaceOnly"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controllers::united_deployment::config::workload::WorkloadKind::*;

    fn reshaped(spec: &Value, kind: WorkloadKind) -> Value {
        let mut body = Body { spec: spec.clone(), ..Body::default() };
        reshape(&mut body, kind);
        body.spec
    }

    #[test]
    fn each_shape_becomes_the_other_and_keeps_its_default_for_claims() {
        let older = json!({"updateStrategy": {"type": "InPlaceOnly", "maxSurge": 1}});
        let newer = json!({"updateStrategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"podUpdatePolicy": "InPlaceOnly", "maxSurge": 1},
        }});
        for (from, own, to, other, flag) in [
            (&older, CloneSetV1alpha1, &newer, CloneSetV1beta1, "enablePVCReuse"),
            (&newer, CloneSetV1beta1, &older, CloneSetV1alpha1, "disablePVCReuse"),
        ] {
            assert_eq!(reshaped(from, own), *from);
            let expected = json!({"updateStrategy": to["updateStrategy"], "scaleStrategy": {flag: true}});
            assert_eq!(reshaped(from, other), expected);
        }
    }

    #[test]
    fn the_older_spelling_wins_and_the_disagreement_is_named() {
        let spec = json!({"updateStrategy": {"maxSurge": 1, "rollingUpdate": {"maxSurge": 2}}});
        assert_eq!(
            reshaped(&spec, CloneSetV1beta1)["updateStrategy"],
            json!({"rollingUpdate": {"maxSurge": 1}})
        );
        assert_eq!(
            disagreements(&spec),
            ["updateStrategy.maxSurge overrides updateStrategy.rollingUpdate.maxSurge"]
        );
    }
}

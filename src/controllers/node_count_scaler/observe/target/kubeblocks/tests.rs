use serde_json::{Value, json};

use super::*;
use crate::controllers::node_count_scaler::fixtures::{labelled, read};

/// Cluster `db`, whose first component `main` has these further fields.
fn manifest(cluster: &Value, main: &Value) -> Value {
    let mut manifest = json!({
        "metadata": {"name": "db", "uid": "1"},
        "spec": {"componentSpecs": [{"name": "main", "replicas": 1}, {"name": "proxy", "replicas": 1}]},
    });
    json_patch::merge(&mut manifest["spec"]["componentSpecs"][0], main);
    json_patch::merge(&mut manifest, cluster);
    manifest
}

fn cluster(cluster: &Value, main: &Value) -> Cluster {
    Cluster::of(&read(&manifest(cluster, main))).unwrap()
}

fn definition(spec: &Value) -> Definition {
    Definition::project(&read(&json!({"metadata": {"name": "mysql-8"}, "spec": spec}))).unwrap()
}

fn zones(component: &Component) -> String {
    let placement = &component.placements.as_ref().unwrap()[0];
    ["a", "b", "c"].into_iter().filter(|zone| placement.selects(&labelled(&json!({"zone": zone})))).collect()
}

#[test]
fn every_way_of_stopping_is_recognised() {
    let cases = [
        (json!({}), json!({}), None),
        (json!({}), json!({"stop": true}), Some("TargetStopped")),
        (json!({"status": {"phase": "Stopping"}}), json!({}), Some("TargetStopped")),
        (json!({"metadata": {"annotations": {STOPPED_ANNOTATION: "{}"}}}), json!({}), Some("TargetStopped")),
        (
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
            json!({}),
            Some("TargetTerminating"),
        ),
    ];
    for (whole, main, reason) in cases {
        let component = cluster(&whole, &main).component("main", None, None).unwrap();
        assert_eq!(
            component.off_limits.as_ref().map(|error| error.problem().reason),
            reason,
            "{whole} {main}"
        );
    }
}

#[test]
fn the_tightest_limits_apply() {
    let limited = definition(&json!({"replicasLimit": {"minReplicas": 2, "maxReplicas": 5}}));
    let unlimited = definition(&json!({}));
    let retained = json!({"whenScaled": "Retain"});
    let cases = [
        (json!({}), None, [None, None]),
        (json!({"componentDefRef": "mysql"}), None, [Some(1), None]),
        (json!({}), Some(&unlimited), [Some(1), Some(16_384)]),
        (json!({"instances": [{}]}), Some(&limited), [Some(2), Some(5)]),
        (json!({"instances": [{}, {"replicas": 2}]}), Some(&limited), [Some(3), Some(5)]),
        (json!({"volumeClaimTemplates": [{}]}), None, [Some(1), None]),
        (
            json!({"volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": retained}),
            None,
            [None, None],
        ),
        (
            json!({"ordinals": {"ranges": [{"start": 0, "end": 2}], "discrete": [2, 7]}}),
            None,
            [None, Some(4)],
        ),
    ];
    for (main, definition, expected) in cases {
        let component = cluster(&json!({}), &main).component("main", None, definition).unwrap();
        assert_eq!(
            [component.floor, component.ceiling].map(|limit| Some(limit?.replicas)),
            expected,
            "{main}"
        );
    }
}

#[test]
fn the_nearest_scheduling_settings_replace_the_others() {
    let policy = |zone| json!({"schedulingPolicy": {"nodeSelector": {"zone": zone}}});
    let legacy = |zones| json!({"affinity": {"nodeLabels": {"zone": zones}}});
    let definition = definition(&json!({"runtime": {"nodeSelector": {"zone": "c"}}}));
    let cases = [
        (policy("a"), json!({}), "a"),
        (policy("a"), policy("b"), "b"),
        (policy("a"), json!({"schedulingPolicy": {}}), "abc"),
        (policy("a"), legacy("b"), "a"),
        (legacy("a,b"), json!({}), "ab"),
        (legacy("a,b"), legacy("c"), "c"),
        (json!({}), json!({}), "c"),
    ];
    for (spec, main, expected) in cases {
        let component = cluster(&json!({"spec": spec}), &main).component("main", None, Some(&definition));
        assert_eq!(zones(&component.unwrap()), expected, "{spec} {main}");
    }
}

#[test]
fn an_instance_set_is_believed_unless_it_belongs_to_another_cluster() {
    for (owner, expected) in [("db", ("b", 2)), ("other", ("abc", 0))] {
        let instances = InstanceSet::project(&read(&json!({
            "metadata": {"labels": {"app.kubernetes.io/instance": owner}},
            "spec": {"template": {"spec": {"containers": [], "nodeSelector": {"zone": "b"}}}},
            "status": {"replicas": 2, "currentReplicas": 0},
        })));
        let component = cluster(&json!({}), &json!({})).component("main", instances.as_ref(), None).unwrap();
        assert_eq!((&*zones(&component), component.pods.existing), expected);
    }
}

#[test]
fn the_patch_fails_on_a_list_that_has_changed_since_it_was_read() {
    let original = manifest(&json!({}), &json!({}));
    let patch = cluster(&json!({}), &json!({})).scale_patch([("main", 5)]).operations().to_string();
    let patch: json_patch::Patch = serde_json::from_str(&patch).unwrap();
    let (mut same, mut reordered) = (original.clone(), original);
    reordered["spec"]["componentSpecs"].as_array_mut().unwrap().reverse();

    json_patch::patch(&mut same, &patch).unwrap();
    assert_eq!(same, manifest(&json!({}), &json!({"replicas": 5})));
    assert!(json_patch::patch(&mut reordered, &patch).is_err());
    assert!(json_patch::patch(&mut manifest(&json!({}), &json!({"replicas": 2})), &patch).is_err());
}

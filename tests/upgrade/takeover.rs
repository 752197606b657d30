//! Puts today's build in the place of a release, and checks that this changes nothing.

use std::collections::BTreeMap;

use serde_json::Value;
use trefoil_lab::{Scenario, eventually};

use crate::control_plane::fixture::names;
use crate::upgrade::release;

const OWN_KINDS: [&str; 6] = ["kmc", "jtr", "ud", "ncs", "kcr", "clusterrestores"];

/// Each kind, and the parts of its objects that an upgrade must leave as they are.
const KEPT: [(&str, &[&str]); 15] = [
    ("pod", &[]),
    ("deploy", &["/spec", "/metadata/labels", "/metadata/annotations"]),
    ("sts", &["/spec", "/metadata/labels", "/metadata/annotations"]),
    ("controllerrevision", &["/data", "/revision"]),
    ("replicaset", &["/spec"]),
    ("svc", &["/spec"]),
    ("cm", &["/data"]),
    ("secret", &["/data"]),
    ("pvc", &["/spec"]),
    (
        "kmc",
        &[
            "/spec",
            "/status/endpoint",
            "/status/version",
            "/status/backup/name",
            "/status/backup/time",
            "/status/backup/sizeBytes",
            "/status/backup/lastRequest",
            "/status/backup/nextTime",
        ],
    ),
    ("jtr", &["/spec", "/status/tokenID"]),
    ("ud", &["/spec", "/status/currentRevision", "/status/updatedRevision"]),
    ("ncs", &["/spec", "/metadata/annotations"]),
    ("kcr", &["/spec", "/status/user", "/status/expiresAt"]),
    ("clusterrestores", &["/spec", "/status/phase", "/status/backup"]),
];

/// `wait_taken_over` runs once today's build has seen every object. It may make nothing but `new_secrets`, and the
/// ConfigMaps by which pods check their keys.
pub fn upgrade(s: &mut Scenario, new_secrets: &[&str], wait_taken_over: impl FnOnce(&Scenario)) {
    eventually("the former pods to go", || {
        let going =
            s.list("pod", "").into_iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        going.map_or(Ok(()), Err)
    });
    let before = stored_at_rest(s);

    release::replace_with_todays_build(s);
    s.operator().wait_idle(OWN_KINDS.iter().map(|kind| s.list(kind, "").len()).sum());
    wait_taken_over(s);

    let mut after = stored_at_rest(s);
    for name in new_secrets {
        s.get("secret", name);
        after.retain(|part, _| !part.starts_with(&format!("secret {name:?} ")));
    }
    for name in names(&s.list("kmc", "")) {
        after.retain(|part, _| !part.starts_with(&format!("cm \"kmc-{name}-trusted-keys\" ")));
    }
    assert_eq!(after.keys().collect::<Vec<_>>(), before.keys().collect::<Vec<_>>());
    // Named and not shown, since a part may be a key.
    let changed: Vec<_> = before.keys().filter(|part| before[*part] != after[*part]).collect();
    assert!(changed.is_empty(), "the upgrade changed {changed:?}");
}

fn stored_at_rest(s: &mut Scenario) -> BTreeMap<String, Value> {
    eventually("the Jobs and their pods to go", || {
        let left = [s.list("job", ""), s.list("pod", "batch.kubernetes.io/job-name")].concat().pop();
        left.map_or(Ok(()), Err)
    });
    s.assert_settled();
    let mut parts = BTreeMap::new();
    for (kind, pointers) in KEPT {
        for object in s.list(kind, "") {
            for pointer in ["/metadata/uid", "/metadata/deletionTimestamp"].iter().chain(pointers) {
                let mut part = object.pointer(pointer).cloned().unwrap_or_default();
                // It is migrated, which restarts nothing.
                part.as_object_mut().and_then(|spec| spec.remove("persistentVolumeClaimRetentionPolicy"));
                lift_resting_brake(&object, pointer, &mut part);
                parts.insert(format!("{kind} {} {pointer}", object["metadata"]["name"]), part);
            }
        }
    }
    parts
}

/// The workloads of a sequence get a partition above their pods or a pause, which restart none, and a note of their own.
fn lift_resting_brake(object: &Value, pointer: &str, part: &mut Value) {
    const NOTE: &str = "trefoil.dev/overridden";
    let Some(note) = object["metadata"]["annotations"][NOTE].as_str() else { return };
    if pointer == "/spec" && note == r#"{"paused":null}"# {
        // A ReplicaSet has a copy of its Deployment's note, and no pause.
        if part["strategy"].is_object() {
            assert_eq!(part.as_object_mut().unwrap().remove("paused"), Some(true.into()));
        }
    } else if pointer == "/spec" {
        let partition = &mut part["updateStrategy"]["rollingUpdate"]["partition"];
        assert_eq!(*partition, 1_000_000);
        *partition = serde_json::from_str::<Value>(note).unwrap()["partition"].take();
    } else if pointer == "/metadata/annotations" {
        part.as_object_mut().unwrap().remove(NOTE);
    }
}

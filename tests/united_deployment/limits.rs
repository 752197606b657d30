//! Objects that are very large, and pods that never come.

use serde_json::{Value, json};
use trefoil_lab::{Lab, Options, Scenario, SharedLab, condition};

use crate::united_deployment::support::*;

const TEMPLATE: &str = "deploymentTemplate";
/// Huge objects may hold up the API server's watch cache, from which other tests' `kubectl wait` reads.
static LAB: SharedLab = SharedLab::new(|| Lab::start(&Options::default()));

fn with_variables(subsets: usize, variables: Vec<Value>) -> Value {
    let subsets: Vec<_> = (0..subsets).map(|number| json!({"name": format!("s{number}")})).collect();
    let mut object = web(TEMPLATE, &json!({"replicas": 0, "topology": {"subsets": subsets}}));
    object["spec"]["template"][TEMPLATE]["spec"]["template"]["spec"]["containers"][0]["env"] =
        variables.into();
    object
}

#[test]
fn an_object_with_no_room_for_its_status_gets_a_smaller_one() {
    let mut s = Scenario::prepare(&LAB.get());
    let mut object = with_variables(3, Vec::new());
    // The template's name is not used, so the workloads stay small.
    let padded = |object: &mut Value, bytes| {
        object["spec"]["template"][TEMPLATE]["metadata"]["name"] = "x".repeat(bytes).into();
    };
    let mut sizes = (1_560_000..1_572_000).rev().step_by(250);
    sizes
        .find(|bytes| {
            padded(&mut object, *bytes);
            s.try_create(&object).is_ok()
        })
        .unwrap();
    s.delete(UD, "web");
    s.wait_gone(UD, "web");
    padded(&mut object, sizes.nth(3).unwrap());
    s.create(&object);
    s.restart();
    let stored = s.wait_condition(UD, "web", "StatusTruncated=True/ObjectTooLarge");
    assert_eq!(stored["status"].get("subsetStatuses"), None);
    s.ready();
    s.assert_settled();

    s.set(&format!("/template/{TEMPLATE}/metadata/name"), "short".into());
    assert_eq!(condition(&s.ready(), "StatusTruncated"), &Value::Null);
}

#[test]
fn an_object_past_the_limits_gets_a_condition_and_no_workload() {
    let s = Scenario::start_in(&LAB.get());
    for (subsets, variables, limit) in [(256, 12_000, "limit of 512 MiB"), (1, 30_000, "limit of 12 MiB")] {
        s.create(&with_variables(
            subsets,
            (0..variables).map(|number| json!({"name": format!("V{number}")})).collect(),
        ));
        assert_mentions(&s.reports("Stalled=True/InvalidSpec"), &[limit]);
        assert_eq!(s.list(DEPLOYMENT, ""), [] as [Value; 0]);
        s.delete(UD, "web");
    }
}

#[test]
fn a_stateful_set_that_cannot_pull_or_get_ready_stalls() {
    let mut s = running("statefulSetTemplate", &json!({}));
    s.set_image("statefulSetTemplate", "web:missing");
    s.reports("Reconciling=True/ImagePullFailed");
    s.restart_with_clock(5 * 60);
    s.reports("Stalled=True/ImagePullFailed");

    s.lab().kubelet().set_rule(s.namespace(), |_| Some(trefoil_lab::kubelet::State::Unready));
    s.set_image("statefulSetTemplate", "web:2");
    s.wait(UD, "web", |web| {
        web["status"]["updatedReplicas"] == 3
            && condition(web, "Reconciling")["message"]
                .as_str()
                .is_some_and(|text| text.matches("0 of 1 pods are ready").count() == 3)
    });
    s.restart_with_clock(16 * 60);
    s.reports("Stalled=True/ProgressDeadlineExceeded");
    s.lab().kubelet().set_rule(s.namespace(), |_| None);
    s.ready();
}

#[test]
fn an_object_that_is_larger_than_a_page_as_json_is_listed() {
    let mut s = Scenario::prepare(&LAB.get());
    s.create(&with_variables(1, Vec::new()));
    s.restart();
    s.ready();
    let name = s.list(DEPLOYMENT, "")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    s.stop();
    // The server stores each of these as one byte, and sends it as six.
    let container = json!({"name": "main", "image": "other", "args": ["<".repeat(1_200_000)]});
    s.patch(
        DEPLOYMENT,
        &name,
        &json!({"spec": {"paused": true, "template": {"spec": {"containers": [container]}}}}),
    );
    s.restart();
    s.wait(DEPLOYMENT, &name, |it| it["spec"]["template"]["spec"]["containers"][0]["image"] == "web:1");
}

//! The verbs that hold, drain and pause, and dry runs.

use std::path::Path;

use serde_json::json;
use trefoil_lab::{Run, eventually, programs::require};

use crate::united_deployment::support::*;

const FIELD: &str = "deploymentTemplate";

#[test]
fn a_pause_and_a_hold_keep_a_revision_back_until_they_are_lifted() {
    let mut s = running(FIELD, &json!({"updateStrategy": {"type": "Sequential"}}));
    let spec = s.get(UD, "web")["spec"].take();
    s.plugin("hold ud web").fails(2, "name a subset");
    assert_mentions(&s.plugin("hold ud web b").ok(), &["subset b of ud/web is held"]);
    assert_mentions(&s.plugin("pause ud web").ok(), &["ud/web is paused"]);
    let mut manifest = web(FIELD, &json!({"updateStrategy": {"type": "Sequential"}}));
    manifest["spec"]["template"][FIELD]["spec"]["template"]["spec"]["containers"][0]["image"] =
        "web:2".into();
    s.replace(&manifest);
    s.try_kubectl(&["apply", "-f-"], &manifest.to_string()).unwrap();
    s.plugin("status ud web --wait").fails(3, "RolloutPaused");
    s.plugin("promote ud web").fails(3, "kubectl trefoil resume ud/web");
    assert_eq!(s.images(DEPLOYMENT), ["web:1"; 3]);

    s.plugin("resume ud web").ok();
    s.plugin("status ud web --wait").ok();
    assert_eq!(s.images(DEPLOYMENT), ["web:2", "web:1", "web:2"]);
    eventually("the Events, as kubectl finds them", || {
        let events = s.kubectl(&["events", "--for=uniteddeployments.apps.kruise.io/web"]);
        if events.contains("SuccessfulUpdateSubset") { Ok(()) } else { Err(events) }
    });
    s.plugin("release ud web b").ok();
    s.plugin("status ud web --wait").ok();
    assert_eq!(s.images(DEPLOYMENT), ["web:2"; 3]);
    let after = s.get(UD, "web")["spec"].take();
    assert_eq!([&after["topology"], &after["updateStrategy"]], [&spec["topology"], &spec["updateStrategy"]]);
    s.assert_settled();
}

#[test]
fn a_dry_run_writes_nothing_and_a_drain_after_an_abort_succeeds() {
    let s = running(FIELD, &json!({"updateStrategy": {"type": "Sequential"}}));
    s.set_image(FIELD, "web:missing");
    s.reports("Ready=False/ImagePullFailed");
    let written = || {
        let mut object = s.get(UD, "web");
        let annotations = ["abort", "promote", "command"]
            .map(|it| object["metadata"]["annotations"][format!("trefoil.dev/{it}")].take());
        (object["metadata"]["generation"].take(), annotations)
    };
    let before = written();
    for verb in ["undo", "abort", "promote --force", "promote --full", "restart", "pause", "resume"] {
        assert_mentions(&s.plugin(&format!("{verb} ud web --dry-run")).ok(), &["(dry run)"]);
    }
    s.plugin("promote ud web --dry-run").fails(1, "only --force");
    s.plugin("retry ud web --dry-run").fails(1, "nothing to retry");
    for verb in ["hold", "release", "drain", "undrain"] {
        assert_mentions(&s.plugin(&format!("{verb} ud web b --dry-run")).ok(), &["subset b (dry run)"]);
    }
    s.kubectl(&["create", "role", "reader", "--verb=get", &format!("--resource={UD}")]);
    s.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--user=reader"]);
    s.plugin("pause ud web --as reader --dry-run=client").ok();
    s.plugin("pause ud web --as reader --dry-run=server").fails(1, "cannot patch");
    assert_eq!(written(), before);

    s.plugin("abort ud web").ok();
    let drained = s.plugin("drain ud web b");
    drained.fails(0, "Aborted");
    assert_eq!(drained.out, "subset b of ud/web is drained\n");
    assert_eq!(s.get(DEPLOYMENT, "web-b")["spec"]["replicas"], 0);

    let too_many = (0..30_000).map(|number| json!({"name": format!("V{number}")})).collect();
    s.set(&format!("/template/{FIELD}/spec/template/spec/containers/0/env"), too_many);
    s.reports("Stalled=True/InvalidSpec");
    for verb in ["abort ud web", "promote ud web --full", "restart ud web"] {
        s.plugin(&format!("{verb} --dry-run")).fails(1, "InvalidSpec");
    }
}

#[test]
fn a_drain_says_beforehand_which_maximum_it_will_exceed() {
    let subsets = [
        zone("a", &json!({"maxReplicas": 1})),
        zone("b", &json!({"maxReplicas": "25%"})),
        zone("c", &json!({})),
    ];
    let s = running(FIELD, &json!({"replicas": 4, "topology": {"subsets": subsets}}));
    assert_eq!(s.plugin("drain ud web a --dry-run").err, "");
    let warning = "subset a will run 2 pods, above its maxReplicas of 1\n\
                   subset b will run 2 pods, above its maxReplicas of 1\n";
    assert_eq!(s.plugin("drain ud web c --dry-run").err, warning);
    let run = s.plugin("drain ud web c");
    assert!(run.code == 0 && run.err.starts_with(warning), "{run:?}");
    s.wait_sizes(DEPLOYMENT, &[2, 2, 0]);
}

#[test]
fn status_says_once_why_subsets_wait_and_breaks_no_word() {
    let s = running(FIELD, &json!({"updateStrategy": {"type": "Sequential"}}));
    s.set_image(FIELD, "web:missing");
    s.reports("Ready=False/ImagePullFailed");
    s.wait(UD, "web", |web| web["status"]["replicas"] == 4 && web["status"]["updatedReplicas"] == 1);
    let piped = s.plugin("status ud web").ok();
    assert_mentions(&piped, &["each of subsets b, c: "]);
    assert!(piped.lines().any(|line| line.chars().count() > 80), "{piped}");
    require(&["script"]);
    let mut terminal = s.with_plugin(Path::new("script"));
    let line = format!("stty cols 80 rows 24; kubectl trefoil status ud web -n {}", s.namespace());
    let shown = Run::of(terminal.env("NO_COLOR", "1").args(["-qec", &line, "/dev/null"])).ok();
    assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
    assert!(shown.split_whitespace().eq(piped.split_whitespace()), "{shown}{piped}");
}

//! `kubectl trefoil` on a UnitedDeployment.

use serde_json::{Value, json};
use trefoil_lab::{Run, Scenario, kubelet::State};

use crate::united_deployment::support::*;

const FIELD: &str = "deploymentTemplate";

fn sequence(settings: &Value) -> Scenario {
    running(FIELD, &json!({"updateStrategy": {"type": "Sequential", "sequential": settings}}))
}

fn history(s: &Scenario, field: &str) -> Vec<Value> {
    s.plugin("history ud/web -o json").json().as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn a_bad_image_is_seen_aborted_and_undone() {
    let mut s = sequence(&json!({}));
    s.plugin("abort ud/web").fails(1, "no rollout under way");
    s.plugin("undo web").fails(1, "no earlier revision");
    let first = s.get(UD, "web")["spec"].take();
    s.kubectl(&["annotate", UD, "web", "kubernetes.io/change-cause=first"]);
    s.wait("controllerrevision", history(&s, "name")[0].as_str().unwrap(), |it| {
        it.to_string().contains("first")
    });

    s.stop();
    s.set_image(FIELD, "web:missing");
    s.kubectl(&["annotate", UD, "web", "--overwrite", "kubernetes.io/change-cause=second"]);
    let unseen = s.plugin("status ud/web --wait --timeout 1s");
    unseen.fails(4, "Trefoil has not seen");
    assert_eq!(unseen.err.lines().count(), 1, "a short silence is no news: {unseen:?}");
    s.plugin("abort ud/web --timeout 1s").fails(4, "Trefoil has not seen");
    s.restart();
    s.reports("Ready=False/ImagePullFailed");
    let tree = s.plugin("status ud web").ok();
    assert_mentions(
        &tree,
        &["Reconciling", "ImagePullFailed: subset a", "├─ a", "└─ c   1/1 ready   0 updated"],
    );

    assert_mentions(&s.plugin("abort ud/web").ok(), &["again", "kubectl trefoil undo ud/web"]);
    assert_eq!(s.images(DEPLOYMENT), ["web:1"; 3]);
    s.plugin("status --wait").fails(1, "ud/web: Aborted");
    assert_mentions(&s.plugin("preflight").ok(), &["keeps every pod"]);
    s.plugin("promote ud/web").fails(1, "no gate");
    s.plugin("restart ud/web").fails(1, "is aborted");
    let revert =
        s.lab().sandbox().write(&format!("{}-revert", s.namespace()), web(FIELD, &json!({})).to_string());
    assert_eq!(s.plugin(&format!("diff -f {}", revert.display())).ok().matches("is unchanged").count(), 3);
    assert_eq!(history(&s, "changes"), ["", "image web:1 to web:missing"]);
    assert_eq!(history(&s, "roles"), [json!(["stable"]), json!(["current", "aborted"])]);

    assert_eq!(s.plugin("undo ud/web -o json").json()["state"], "Ready");
    assert_eq!(
        (s.get(UD, "web")["spec"].take(), history(&s, "cause")),
        (first, vec![json!("second"), json!("first")])
    );
    s.plugin("undo ud/web").fails(1, "no earlier revision");
    s.plugin("undo ud/web --to-revision 9").fails(1, "no revision 9");
    s.assert_settled();
}

#[test]
fn undo_brings_back_patches_and_keeps_sizes() {
    let mut s = running(FIELD, &json!({}));
    s.set("/topology/subsets/1/patch", json!({"spec": {"containers": [{"name": "main", "image": "web:2"}]}}));
    s.edit(&json!({"replicas": 6}));
    s.plugin("status uniteddeployment.apps.kruise.io/web --wait").ok();
    assert_mentions(&s.plugin("history ud/web").ok(), &["current,stable", "image web:1 to web:2 in b"]);
    s.plugin("undo ud/web").ok();
    assert_eq!((s.images(DEPLOYMENT), s.pod_uids("").len()), (vec!["web:1".to_owned(); 3], 6));
    s.plugin("undo ud/web --to-revision 2").ok();
    assert_eq!(s.images(DEPLOYMENT), ["web:1", "web:2", "web:1"]);
    s.assert_settled();
}

#[test]
fn undo_of_a_finished_release_passes_no_gate_and_undo_of_a_rename_brings_the_name_back() {
    let mut s = sequence(&json!({"soakSeconds": 600, "pauseAfter": ["a"]}));
    s.set_image(FIELD, "web:2");
    s.plugin("retry ud/web").fails(1, "nothing to retry");
    s.plugin("promote ud/web --full").ok();
    s.plugin("status ud/web --wait").ok();
    s.plugin("undo ud/web").ok();
    assert_eq!(s.images(DEPLOYMENT), ["web:1"; 3]);

    let spec = s.get(UD, "web")["spec"].take();
    let rename = |path: &str| json!({"op": "replace", "path": format!("/spec/{path}"), "value": "first"});
    s.patch(
        UD,
        "web",
        &json!(["topology/subsets/0/name", "updateStrategy/sequential/pauseAfter/0"].map(rename)),
    );
    s.plugin("status ud/web --wait").ok();
    s.plugin("undo ud/web").ok();
    assert_eq!((s.get(UD, "web")["spec"].take(), s.find(DEPLOYMENT, "web-first")), (spec, None));

    // A subset that was added before its twin was removed is no rename.
    s.set("/topology/subsets/-", zone("c", &json!({"name": "d"})));
    s.plugin("status ud/web --wait").ok();
    s.patch(UD, "web", &json!([{"op": "remove", "path": "/spec/topology/subsets/2"}]));
    s.plugin("status ud/web --wait").ok();
    s.plugin("undo ud/web").fails(1, "only in the subsets that it lists");
    s.assert_settled();
}

#[test]
fn a_restart_stops_at_each_gate_until_it_is_promoted() {
    let mut s = sequence(&json!({"pauseAfter": ["a", "b"]}));
    let before = s.pod_uids("");
    let kept = |s: &Scenario| s.pod_uids("").iter().filter(|pod| before.contains(pod)).count();
    s.plugin("promote ud/web").fails(1, "no gate");
    s.plugin("restart ud/web").fails(3, "WaitingForPromotion");
    assert_eq!((kept(&s), history(&s, "changes")[1].clone()), (2, json!("restart")));
    s.plugin("promote ud/web").ok();
    s.plugin("status ud/web --wait").fails(3, "subset b");
    assert_eq!(kept(&s), 1);
    s.plugin("promote ud/web").ok();
    s.plugin("status ud/web --wait").ok();
    assert_eq!(kept(&s), 0);
    let same =
        s.lab().sandbox().write(&format!("{}-same", s.namespace()), web(FIELD, &json!({})).to_string());
    assert_eq!(s.plugin(&format!("diff -f {}", same.display())).ok().matches("is unchanged").count(), 3);

    s.kubectl(&["annotate", UD, "web", "trefoil.dev/paused=true"]);
    let generation = s.get(UD, "web")["metadata"]["generation"].take();
    for verb in ["restart ud/web", "undo ud/web", "abort ud/web", "drain ud/web a", "status ud/web --wait"] {
        s.plugin(verb).fails(3, "trefoil.dev/paused");
    }
    assert_eq!(s.get(UD, "web")["metadata"]["generation"], generation);
    s.assert_settled();
}

#[test]
fn a_drain_returns_when_the_pods_have_moved() {
    let s = running(FIELD, &json!({}));
    let (spec, shares) =
        (s.get(UD, "web")["spec"].take(), |line| s.plugin(line).json()["status"]["subsetReplicas"].take());
    s.plugin("drain ud/web d").fails(1, "no subset d, only a, b, c");
    assert_eq!(shares("drain ud/web a -o json")["a"], 0);
    assert_mentions(&s.plugin("status").ok(), &["ud/web   Ready   3/3     a is drained"]);

    s.lab()
        .kubelet()
        .set_rule(s.namespace(), |pod| (pod["metadata"]["labels"][SUBSET] == "c").then_some(State::Unready));
    s.plugin("drain ud/web b --timeout 1s").fails(4, "still waiting after 1s");
    s.plugin("drain ud/web c").fails(1, "undrain one first");
    s.lab().kubelet().set_rule(s.namespace(), |_| None);
    s.plugin("undrain ud/web b --no-wait").ok();
    assert_eq!(shares("undrain ud/web a -o json"), json!({"a": 1, "b": 1, "c": 1}));
    assert_eq!(s.get(UD, "web")["spec"], spec);
}

#[test]
fn diff_names_exactly_the_subsets_that_then_roll() {
    let s = running(FIELD, &json!({}));
    let write = |name: &str, object: &Value| {
        s.lab().sandbox().write(&format!("{}-{name}", s.namespace()), object.to_string())
    };
    let diff = |object: &Value, flags: &str| -> Run {
        s.plugin(&format!("diff -f {} {flags}", write("new", object).display()))
    };
    let old = web(FIELD, &json!({}));
    let mut new = old.clone();
    new["spec"]["template"][FIELD]["spec"]["template"]["spec"]["dnsPolicy"] = "ClusterFirst".into();
    assert_eq!(diff(&new, "").ok().matches("is unchanged").count(), 3);

    let patch =
        json!({"spec": {"containers": [{"name": "main", "env": [{"name": "TOKEN", "value": "hush"}]}]}});
    new["spec"]["topology"]["subsets"] = json!([
        zone("a", &json!({"patch": patch})),
        zone("b", &json!({"workloadPatch": {"spec": {"minReadySeconds": 1}}})),
        zone("d", &json!({"nodeSelectorTerm": null})),
    ]);
    let (live, offline) =
        (diff(&new, ""), diff(&new, &format!("--from {} --kubeconfig absent", write("old", &old).display())));
    assert_eq!((live.code, &live), (1, &offline));
    let lines: Vec<_> =
        live.out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        lines[1..],
        [
            "a rolls 1 pod env of main",
            "b keeps its pods 1 pod minReadySeconds",
            "d is added 0 to 1 pod",
            "c is removed 1 to 0 pods"
        ]
    );

    let pods = || ["a", "b"].map(|subset| s.pod_uids(&format!("{SUBSET}={subset}")));
    let [a, b] = pods();
    s.set("", new["spec"].clone());
    s.ready();
    assert!(pods()[0] != a && pods()[1] == b);
    assert_eq!(diff(&new, "").code, 0);
    new["spec"]["replicsa"] = 1.into();
    diff(&new, "").fails(2, "replicsa");
}

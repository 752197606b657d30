use std::sync::Arc;

use serde_json::{Value, json};

use super::schedulability::Clock;
use super::sizing::Sizing;
use super::*;
use crate::controllers::united_deployment::config::companions::CompanionKind;
use crate::controllers::united_deployment::config::{Config, Headroom, discovery};
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::fixtures::{of_kind, spec, template};
use crate::controllers::united_deployment::observe::{
    ClaimSummary, CompanionSummary, FoundCompanions, LiveCompanion, LiveWorkload, PodSummary, Pods,
    WorkloadSummary,
};
use crate::crd::ConditionStatus;
use crate::crd::united_deployment::{Adaptive, Origin, Site, Spec, Status, SubsetStatus};
use crate::k8s::Object;
use crate::runtime::{Cohorts, Problem};

/// The workload that Trefoil makes of a subset, with two ready pods.
fn child_of(spec: &Spec, position: usize) -> LiveWorkload {
    let config = Config::new("web", spec, None).unwrap();
    let planned = sized(spec, SubsetState::new(&spec.subsets()[position], None, Pods::default()), 2);
    let body = edit::rewritten(&planned, &config, "revision", &Object::default()).unwrap();
    let mut manifest = body.clone().into_manifest(config.kind, "", "web");
    manifest["metadata"]["annotations"]["trefoil.dev/spec-hash"] = body.content_hash().into();
    manifest["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "UnitedDeployment", "name": "web", "uid": "1", "controller": true}]);
    manifest["status"] = json!({"replicas": 2, "readyReplicas": 2, "updatedReplicas": 2});
    LiveWorkload::of(config.kind, &serde_json::from_str::<Object>(&manifest.to_string()).unwrap()).unwrap()
}

fn sized<'a>(spec: &Spec, state: SubsetState<'a>, share: i32) -> SubsetPlan<'a> {
    SubsetPlan::new(&Config::new("web", spec, None).unwrap(), state, Sizing { share, ..Sizing::default() })
}

fn change(planned: &mut SubsetState, edit: impl FnOnce(&mut WorkloadSummary)) {
    edit(Arc::make_mut(&mut planned.child.as_mut().unwrap().workload));
}

/// Subsets whose workloads are as the spec asks.
fn settled(spec: &Spec) -> Vec<SubsetState<'_>> {
    let state =
        |(position, subset)| SubsetState::new(subset, Some(child_of(spec, position)), Pods::default());
    spec.subsets().iter().enumerate().map(state).collect()
}

fn with_image(image: &str, strategy: &str, subsets: &Value) -> Spec {
    spec(&json!({
        "template": {"deploymentTemplate": template(image)},
        "updateStrategy": {"type": strategy},
        "topology": {"subsets": subsets},
    }))
}

/// The steps towards the image `new`, from subsets that are written `<image>` or `<image> <state>`.
fn plan(strategy: &str, states: &[&str]) -> Vec<Option<Step>> {
    let subset = |(name, state): (char, &&str)| {
        let patch = state.ends_with("broken").then(|| json!({"spec": {"nonsense": 1}}));
        json!({"name": name, "hold": state.ends_with("held"), "patch": patch})
    };
    let wanted = with_image("new", strategy, &('a'..).zip(states).map(subset).collect());
    let config = Config::new("web", &wanted, None).unwrap();
    let history = history::Revisions::new(&config, Vec::new(), Vec::new());
    let planned = |((name, state), subset): ((char, &&str), _)| {
        let (image, state) = state.split_once(' ').unwrap_or((state, ""));
        let child = child_of(&with_image(image, strategy, &json!([{"name": name}])), 0);
        let (mut planned, mut share) = (SubsetState::new(subset, Some(child), Pods::default()), 2);
        change(&mut planned, |child| {
            child.revision = if image == "new" { &*history.target } else { "old" }.into();
        });
        match state {
            "unready" => change(&mut planned, |child| child.status.ready = 1),
            "unobserved" => change(&mut planned, |child| child.status.is_current = false),
            "stuck" => {
                change(&mut planned, |child| (child.status.updated, child.status.is_rolling) = (1, true));
                populate(&mut planned, &["old ready", "crashing"]);
            }
            "growing" => share = 3,
            "empty" => share = 0,
            "failing" => planned.blocker = Some(Error::Failed(Problem::failure("ServerError", ""))),
            _ => {}
        }
        sized(&wanted, planned, share)
    };
    let mut subsets: Vec<_> = ('a'..).zip(states).zip(wanted.subsets()).map(planned).collect();
    let previous = Status { current_revision: Some("old".into()), ..Status::default() };
    Rollout::new(&Object::default(), &history, rollout::Stored::default(), &previous, 0)
        .advance(&config, &mut subsets);
    steps(&subsets, true)
}

#[test]
fn a_converged_state_needs_no_step_and_a_new_template_reaches_all_at_once() {
    assert_eq!(plan("Manual", &["new", "new unready"]), [None, None]);
    assert_eq!(plan("Manual", &["old", "old", "old held"]), [Some(Step::Rewrite), Some(Step::Rewrite), None]);
}

#[test]
fn a_sequence_rolls_a_subset_once_those_before_have_proved_the_template() {
    let (roll, scale) = (Some(Step::Rewrite), Some(Step::Scale));
    for (states, expected) in [
        (["old", "old", "old"], [roll, None, None]),
        (["new", "old", "old"], [None, roll, None]),
        (["new unready", "old", "old growing"], [None, None, scale]),
        (["new unobserved", "old", "old"], [None, None, None]),
        (["old held", "old", "old"], [None, roll, None]),
        (["old broken", "old", "old"], [None, roll, None]),
        (["old failing", "old", "old"], [None, None, None]),
        (["old empty", "old", "old"], [scale, roll, None]),
        (["old empty", "new", "new"], [roll, None, None]),
        (["new unready", "old empty", "old"], [None, scale, None]),
        (["bad", "bad stuck", "old"], [None, roll, None]),
        (["old", "old unready", "old"], [roll, None, None]),
    ] {
        assert_eq!(plan("Sequential", &states), expected, "{states:?}");
    }
}

#[test]
fn a_workload_is_not_rendered_again_while_its_inputs_stay() {
    let spec = spec(&json!({}));
    let mut planned = settled(&spec).remove(0);
    // As if an older Trefoil had rendered something else.
    change(&mut planned, |child| child.pod_revision = "web-older".into());
    let planned = sized(&spec, planned, 2);
    assert_eq!(planned.change, WorkloadChange::Nothing);

    let slower = self::spec(&json!({"template": {"deploymentTemplate": {"spec": {"minReadySeconds": 1}}}}));
    let planned = sized(&slower, planned.state, 2);
    assert!(matches!(planned.change, WorkloadChange::Amend));
}

#[test]
fn a_pod_template_that_was_edited_by_hand_is_not_current() {
    let spec = spec(&json!({}));
    let mut planned = settled(&spec).remove(0);
    change(&mut planned, |child| {
        (child.hashes.sync_state, child.hashes.pods_are_intact) = (SyncState::Drifted, false);
    });
    let planned = sized(&spec, planned, 2);
    assert!(matches!(planned.change, WorkloadChange::Repair) && !planned.pods_are_current);
}

/// A pod from words: `ready`, `starting`, `pending` or `crashing`, and any of `old`, `reserved` and `unlabelled`.
/// It was created, and became ready, at second 0.
fn pod(planned: &SubsetState, ordinal: usize, words: &str) -> Arc<PodSummary> {
    let has = |word: &str| words.contains(word);
    let reason = [
        ("pending", Error::Unschedulable(String::new())),
        ("crashing", Error::CrashLooping { how: String::new(), is_lasting: false }),
    ]
    .into_iter()
    .find(|(word, _)| has(word));
    let child = planned.child.as_ref().unwrap();
    Arc::new(PodSummary {
        name: format!("web-{ordinal}").into(),
        ready_since: has("ready").then_some(0),
        has_node: !has("pending"),
        revision: if has("old") { "old".into() } else { child.pod_revision.clone() },
        native_revision: if has("old") { "old".into() } else { child.status.update_revision.clone() },
        reserved: (!has("unlabelled")).then(|| has("reserved")),
        problem: reason.map(|(_, error)| Box::new(error)),
        ..PodSummary::default()
    })
}

fn populate(planned: &mut SubsetState, pods: &[&str]) {
    planned.pods = pods.iter().enumerate().map(|(ordinal, words)| pod(planned, ordinal, words)).collect();
    let ready = schedulability::count(planned.pods.iter().filter(|pod| pod.is_ready()));
    change(planned, |child| child.status.ready = ready);
}

#[test]
fn only_old_pods_that_block_a_stateful_sets_rollout_are_deleted() {
    let spec = spec(&of_kind("statefulSetTemplate", &template("web:1")));
    for (pods, partition, expected) in [
        (["old ready", "old starting"], 0, &["web-1"][..]),
        (["old crashing", "old crashing"], 1, &["web-1"]),
        (["old starting", "crashing"], 0, &[]),
        (["old crashing", "starting"], 0, &["web-0"]),
        (["ready", "crashing"], 0, &[]),
    ] {
        let mut planned = settled(&spec).remove(0);
        change(&mut planned, |child| child.layout.partition = partition);
        populate(&mut planned, &pods);
        let mut planned = sized(&spec, planned, 2);
        planned.partition = partition;
        assert_eq!(
            blocking_pods(&planned).iter().map(|pod| &*pod.name).collect::<Vec<_>>(),
            expected,
            "{pods:?}"
        );
    }
}

#[test]
fn a_restart_reaches_a_crashing_pod_behind_a_gate_but_not_one_that_waits_to_go_back() {
    let spec = spec(&of_kind("statefulSetTemplate", &template("web:1")));
    let gate = Error::WaitingForPromotion { subset: "a".into(), revision: "r".into(), is_untried: false };
    for (wait, deleted) in [(gate, 1), (Error::SubsetUnavailable("a".into()), 0)] {
        let mut planned = settled(&spec).remove(0);
        populate(&mut planned, &["old crashing", "old ready"]);
        let planned =
            SubsetPlan { change: WorkloadChange::Roll, wait: Some(wait), ..sized(&spec, planned, 2) };
        assert_eq!(blocking_pods(&planned).len(), deleted);
    }
}

#[test]
fn an_old_pod_that_may_recover_is_kept_while_its_peer_terminates() {
    let spec = spec(&of_kind("statefulSetTemplate", &template("web:1")));
    for (survivor, deleted) in [("old starting", 0), ("old crashing", 1)] {
        let mut planned = settled(&spec).remove(0);
        populate(&mut planned, &[survivor]);
        assert_eq!(blocking_pods(&sized(&spec, planned, 2)).len(), deleted, "{survivor}");
    }
}

fn clock(now: i64) -> Clock {
    Clock::new(&Adaptive::default(), now, Some(100))
}

/// A subset's status that says `Schedulable=False` since second 0.
fn full(name: &str) -> SubsetStatus {
    let condition =
        json!({"type": "Schedulable", "status": "False", "lastTransitionTime": "1970-01-01T00:00:00Z"});
    serde_json::from_value(json!({"name": name, "conditions": [condition]})).unwrap()
}

#[test]
fn a_subset_is_full_from_a_timeout_until_it_recovers() {
    let spec = spec(&json!({}));
    for (pods, was_full, now, status, deadline) in [
        (["ready", "crashing"], false, 99, None, None),
        (["ready", "pending"], false, 30, None, Some(31)),
        (["ready", "pending"], false, 31, Some(ConditionStatus::False), Some(331)),
        (["ready", "ready"], true, 299, Some(ConditionStatus::False), Some(300)),
        (["ready", "ready"], true, 300, Some(ConditionStatus::True), None),
        (["ready", "pending"], true, 300, Some(ConditionStatus::False), Some(600)),
    ] {
        let mut planned = settled(&spec).remove(0);
        populate(&mut planned, &pods);
        let found = schedulability::with_timeout(&planned, was_full.then(|| full("a")).as_ref(), &clock(now));
        let found = (found.condition.map(|condition| condition.status), found.deadline);
        assert_eq!(found, (status, deadline), "{pods:?} at {now}");
    }
}

#[test]
fn a_pod_is_reserved_until_it_has_been_ready_for_long_enough() {
    let spec = spec(&json!({}));
    for (pods, was_full, now, expected) in [
        (["ready", "pending"], false, 30, [false, false]),
        (["ready", "pending"], false, 31, [false, true]),
        (["starting unlabelled", "starting"], true, 1, [true, false]),
        (["ready reserved", "starting reserved"], true, 299, [true, true]),
        (["ready reserved", "old ready reserved"], true, 300, [false, true]),
        (["old ready", "pending"], false, 129, [false, true]),
        (["old ready", "pending"], false, 130, [true, true]),
        (["old ready", "crashing"], false, 999, [false, false]),
    ] {
        let mut planned = settled(&spec).remove(0);
        populate(&mut planned, &pods);
        let status = was_full.then(|| full("a"));
        let found = schedulability::with_reservations(&planned, status.as_ref(), false, &clock(now));
        let is_reserved = |name: &str| found.reserved_pods().any(|pod| *pod.name == *name);
        assert_eq!(["web-0", "web-1"].map(is_reserved), expected, "{pods:?} at {now}");
    }
}

fn adaptive(reserves: bool) -> Spec {
    let strategy = json!({"type": "Adaptive", "adaptive": {"reserveUnschedulablePods": reserves}});
    spec(&json!({"topology": {"scheduleStrategy": strategy, "subsets": [{"name": "a"}, {"name": "b"}]}}))
}

fn size(spec: &Spec, states: &[SubsetState], total: i32, previous: &Status) -> Vec<Sizing> {
    let clock = spec.adaptive().map(|_| clock(200));
    sizing::size(
        &Config::new("web", spec, None).unwrap(),
        states,
        total,
        previous,
        clock.as_ref(),
        &mut ledger::Ledger::default(),
    )
    .0
}

fn shares(spec: &Spec, states: &[SubsetState], total: i32, previous: &Status) -> Vec<i32> {
    size(spec, states, total, previous).iter().map(|sizing| sizing.share).collect()
}

fn status_of(sizings: Vec<Sizing>) -> Status {
    let entry = |(name, sizing): (&str, Sizing)| SubsetStatus {
        name: name.to_owned(),
        conditions: Vec::from_iter(sizing.schedulability.condition),
        ..SubsetStatus::default()
    };
    Status { subset_statuses: ["a", "b"].into_iter().zip(sizings).map(entry).collect(), ..Status::default() }
}

#[test]
fn a_pod_that_is_still_starting_in_a_full_subset_stays_there() {
    let spec = adaptive(false);
    let mut subsets = settled(&spec);
    populate(&mut subsets[0], &["starting", "pending"]);
    assert_eq!(shares(&spec, &subsets, 4, &Status::default()), [1, 3]);
}

#[test]
fn pods_that_have_a_node_or_a_bound_claim_keep_their_place() {
    let spec = adaptive(false);
    let mut subsets = settled(&spec);
    populate(&mut subsets[0], &[]);
    populate(&mut subsets[1], &["starting", "starting"]);
    assert_eq!(shares(&spec, &subsets, 2, &Status::default()), [0, 2]);

    populate(&mut subsets[1], &["pending", "pending"]);
    assert_eq!(shares(&spec, &subsets, 2, &Status::default()), [2, 0]);
    subsets[1].claims = Cohorts::of(
        [Arc::new(ClaimSummary { name: "data-web-b-1".into(), ..ClaimSummary::default() })],
        |claim| &claim.name,
    );
    assert_eq!(shares(&spec, &subsets, 2, &Status::default()), [0, 2]);
}

#[test]
fn stand_ins_outlast_the_start_of_the_pods_of_a_new_subset() {
    let spec = adaptive(true);
    let mut subsets = settled(&spec);
    populate(&mut subsets[1], &["ready", "ready"]);
    let mut previous = serde_json::from_value(json!({"subsetStatuses": [{"name": "b"}]})).unwrap();
    let child = subsets[0].child.take();
    assert_eq!(shares(&spec, &subsets, 2, &previous), [2, 2]);
    previous = status_of(size(&spec, &subsets, 2, &previous));
    assert_eq!(previous.subset_statuses[0].conditions[0].reason, "created");

    subsets[0].child = child;
    for (pods, expected) in [
        (&[][..], [2, 2]),
        (&["ready unlabelled"], [2, 2]),
        (&["ready", "ready reserved"], [2, 1]),
        (&["ready", "ready"], [2, 0]),
    ] {
        populate(&mut subsets[0], pods);
        assert_eq!(shares(&spec, &subsets, 2, &previous), expected, "{pods:?}");
        previous = status_of(size(&spec, &subsets, 2, &previous));
    }
}

#[test]
fn headroom_counts_running_pods_only_once_they_have_stand_ins_and_is_never_negative() {
    let spec = adaptive(true);
    for (own, stand_ins, total, expected) in [
        (["old ready reserved", "pending"], ["ready", "starting"], 2, Some(Headroom { pods: 1, of: 2 })),
        (["old ready reserved", "pending"], ["ready", "ready"], 2, Some(Headroom { pods: 2, of: 2 })),
        (["ready", "ready reserved"], ["ready", "ready"], 1, None),
    ] {
        let mut subsets = settled(&spec);
        populate(&mut subsets[0], &own);
        populate(&mut subsets[1], &stand_ins);
        assert_eq!(
            size(&spec, &subsets, total, &Status::default())[0].headroom,
            expected,
            "{own:?} with {stand_ins:?}"
        );
    }
}

#[test]
fn a_reconcile_that_was_cut_short_does_not_move_the_odd_pods() {
    let spec = spec(&json!({}));
    let mut half_created = settled(&spec);
    half_created[2].child = None;
    assert_eq!(shares(&spec, &half_created, 7, &Status::default()), [2, 2, 3]);

    let mut half_scaled = settled(&spec);
    change(&mut half_scaled[0], |child| child.layout.size = 4);
    let previous = serde_json::from_value(json!({"subsetReplicas": {"a": 2, "b": 2, "c": 2}})).unwrap();
    assert_eq!(shares(&spec, &half_scaled, 13, &previous), [4, 4, 5]);
}

#[test]
fn workloads_that_are_restored_one_by_one_end_with_their_own_sizes() {
    let (spec, sizes) = (spec(&json!({})), [2, 2, 1]);
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut allocated = vec![1, 2, 2];
        for arrival in order {
            let subset_replicas = ["a", "b", "c"].map(String::from).into_iter().zip(allocated).collect();
            let mut subsets = settled(&spec);
            subsets[arrival].inherited_size = Some(sizes[arrival]);
            allocated = shares(&spec, &subsets, 5, &Status { subset_replicas, ..Status::default() });
        }
        assert_eq!(allocated, sizes, "{order:?}");
    }
}

#[test]
fn a_partition_that_counts_pods_keeps_only_pods_of_the_last_whole_revision() {
    let mut changes = of_kind("advancedStatefulSetTemplate", &template("web:1"));
    changes["updateStrategy"] = json!({"manualUpdate": {"partitions": {"a": 1}}});
    let spec = spec(&changes);
    for (current, pods, partition, deleted) in [
        ("old", ["ready", "old starting"], 1, 0),
        ("older", ["old crashing", "ready"], 1, 1),
        ("new", ["old crashing", "ready"], 0, 0),
    ] {
        let mut state = settled(&spec).remove(0);
        change(&mut state, |child| {
            (child.layout.is_unordered, child.status.updated) = (true, 1);
            (child.status.current_revision, child.status.update_revision) = (current.into(), "new".into());
        });
        populate(&mut state, &pods);
        let planned = sized(&spec, state, 2);
        assert_eq!((planned.partition, blocking_pods(&planned).len()), (partition, deleted), "{current}");
    }
}

#[test]
fn a_site_that_joins_takes_no_pod_of_a_clone_set_with_claims() {
    for (claims, expected) in [(json!([]), [1, 1]), (json!([{"metadata": {"name": "data"}}]), [2, 0])] {
        let mut workload = template("web:1");
        workload["spec"]["volumeClaimTemplates"] = claims;
        let mut changes = of_kind("cloneSetTemplate", &workload);
        changes["topology"] = json!({"subsets": [{"name": "a"}], "discover": {"labelKey": "site"}});
        let mut spec = spec(&changes);
        let site = Site { value: "b".into(), origin: Origin::Discovered, empty_since: None, is_late: false };
        discovery::expand(&mut spec, [("b".into(), site)].into());
        let mut states = settled(&spec);
        states[1].child = None;
        populate(&mut states[0], &["ready", "pending"]);
        let mut allocation = allocation::Allocation { replicas: vec![1, 1], mismatch: None };
        standstill::keep_claimed_pods(&spec, &states, &mut allocation);
        assert_eq!(allocation.replicas, expected);
    }
}

#[test]
fn a_scaler_counts_other_nodes_only_once_a_pod_runs_on_them() {
    let changes = json!({"replicas": null, "perSubset": {"nodeCountScaler": {}}, "topology": {"subsets": [{"name": "a"}]}});
    let spec = spec(&changes);
    for (pods, keeps_nodes) in [(["old ready", "pending"], true), (["old ready", "ready"], false)] {
        let mut state = settled(&spec).remove(0);
        change(&mut state, |child| (child.status.updated, child.status.is_rolling) = (1, true));
        populate(&mut state, &pods);
        let mut planned = sized(&spec, state, 2);
        planned.scaling = Some(sizing::Scaling::default());
        let (planned, config) = ([planned], Config::new("web", &spec, None).unwrap());
        let summary = CompanionSummary {
            name: "web".into(),
            uid: "2".into(),
            owner: planned[0].child.as_ref().unwrap().owner.clone(),
            subset: "a".into(),
            inputs: "settings.former-nodes".into(),
            is_intact: true,
            fault: None,
        };
        let live = vec![LiveCompanion { kind: CompanionKind::NodeCountScaler, summary: Arc::new(summary) }];
        let plan =
            companions::plan(&config, &planned, &[], &FoundCompanions { live, unavailable: Vec::new() });
        assert_eq!(plan.write[0].keeps_nodes, keeps_nodes, "{pods:?}");
    }
}

use serde_json::json;

use super::running::{KubeconfigSummary, Replicas};
use super::*;
use crate::controllers::cluster::backup;
use crate::controllers::cluster::spec::Verdict;
use crate::controllers::cluster::tenant::ProbeResult;
use crate::k8s::fixtures::object;
use crate::runtime::child::owner::OwnerError;
use crate::runtime::{Cause, Problem};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// A Cluster that is healthy until a test changes it.
struct Case {
    cluster: serde_json::Value,
    previous: Vec<Condition>,
    findings: Findings,
    running: Running,
}

impl Case {
    fn new(change: impl FnOnce(&mut Self)) -> Self {
        let running = Running {
            replicas: Some(Replicas {
                existing: 3,
                ready: 3,
                updated: 3,
                are_current: true,
                are_stopped: false,
            }),
            is_served: true,
            kubeconfig: Some(KubeconfigSummary {
                server: "https://a:1".into(),
                expires_at: Some(Timestamp::MAX),
                hash: "hash".into(),
                ca_key_ids: Vec::new(),
            }),
            probe: Some(ProbeResult::default()),
            ..Running::default()
        };
        let cluster = json!({"metadata": {"name": "demo", "namespace": "tenant", "generation": 2}, "spec": {"replicas": 3}});
        let mut case = Self { cluster, previous: Vec::new(), findings: Findings::default(), running };
        change(&mut case);
        case
    }

    fn replicas(&mut self) -> &mut Replicas {
        self.running.replicas.as_mut().unwrap()
    }

    fn probe(&mut self) -> &mut ProbeResult {
        self.running.probe.as_mut().unwrap()
    }

    fn describe(&self) -> (Vec<Condition>, Progress) {
        let (_, conditions, progress) =
            describe(&object(&self.cluster), &self.previous, &self.findings, &self.running, NOW);
        (conditions, progress)
    }

    /// The progress, and each condition that differs from a healthy Cluster's.
    fn summary(&self) -> String {
        let ((conditions, progress), (healthy, _)) = (self.describe(), Self::new(|_| ()).describe());
        let lines = conditions.iter().filter(|condition| !healthy.contains(condition)).map(|it| {
            format!("  {}={:?}/{}: {}\n", it.r#type, it.status, it.reason, it.message.replace('\n', " "))
        });
        let progress = match progress {
            Progress::Settled => "settled".to_owned(),
            Progress::Reconciling { reason, .. } => format!("reconciling/{reason}"),
            Progress::Stalled { reason, .. } => format!("stalled/{reason}"),
        };
        format!("{progress}\n{}", lines.collect::<String>())
    }
}

fn unexamined(error: Error) -> Findings {
    Findings { spec: Verdict::unexamined(error), ..Findings::default() }
}

fn outage() -> ProbeResult {
    ProbeResult {
        outage: Some(Cause::HostedUnreachable("<no answer>".into()).into()),
        ..ProbeResult::default()
    }
}

#[test]
fn a_healthy_cluster_has_the_reasons_that_k0smotron_gives() {
    let (conditions, progress) = Case::new(|_| ()).describe();
    let words: Vec<_> = conditions
        .iter()
        .map(|it| format!("{}={:?}/{}{}", it.r#type, it.status, it.reason, it.message))
        .collect();
    let expected = [
        "Available=True/InfoReported",
        "ControlPlaneFunctional=True/KubeSystemNamespaceFound",
        "KubeconfigSecretAvailable=True/Created",
        "ControlPlaneExposed=True/ClusterWithExternalAddress",
        "CertificatesAvailable=True/Created",
        "ControlPlaneUpToDate=True/AllReplicasUpToDate",
        "ControlPlaneScaling=False/ControlPlaneWithDesiredReplicas",
        "Deleting=False/NotDeleting",
        "SpecAccepted=True/Accepted",
    ];
    assert_eq!((words, progress), (expected.map(String::from).to_vec(), Progress::Settled));
}

type Change = fn(&mut Case);

const SITUATIONS: [(&str, Change); 26] = [
    ("before the keys", |case| {
        (case.running, case.findings.children.certificates.error) =
            (Running::default(), Some(Error::AwaitingBackup));
    }),
    ("pending load balancer", |case| {
        (case.running, case.findings.children.exposure.error) =
            (Running::default(), Some(Error::LoadBalancerPending("<name>".into())));
    }),
    ("pending change of Service type", |case| {
        case.findings.children.exposure.error = Some(Error::LoadBalancerPending("<name>".into()));
    }),
    ("last node gone", |case| case.findings.children.exposure.error = Some(Error::NoNodeAddress)),
    ("image cannot be pulled", |case| {
        case.replicas().ready = 0;
        case.running.pod_problem =
            Some(Problem::new(Severity::Unhealthy, "ImagePullFailed", "<pod and image>"));
    }),
    ("one replica unready", |case| case.replicas().ready = 2),
    ("first probe under way", |case| case.running.probe = None),
    ("ready pods, dead API server", |case| case.running.probe = Some(outage())),
    ("lost quorum", |case| {
        case.running.probe = Some(outage());
        case.findings.children.storage =
            Some(Condition::new("StorageHealthy", false, "QuorumLost", "<members>"));
    }),
    ("lost authority", |case| {
        case.findings.children.certificates.error = Some(Error::AuthorityMissing("<name>".into()));
    }),
    ("expired kubeconfig", |case| {
        case.running.kubeconfig.as_mut().unwrap().expires_at = Some(NOW);
        case.findings.children.kubeconfig = Some(Error::AwaitingBackup);
    }),
    ("kubeconfig name taken", |case| {
        (case.running.kubeconfig, case.findings.children.kubeconfig) =
            (None, Some(OwnerError::Unrelated("<Secret>".into()).into()));
    }),
    ("edit not yet seen by the StatefulSet", |case| case.replicas().are_current = false),
    ("rollout", |case| case.replicas().updated = 1),
    ("scaling up", |case| case.cluster["spec"]["replicas"] = json!(5)),
    ("scaling down", |case| case.cluster["spec"]["replicas"] = json!(1)),
    ("stopped by a restore, between two of its steps", |case| {
        *case.replicas() = Replicas { are_current: true, are_stopped: true, ..Replicas::default() };
        case.findings.children.storage =
            Some(Condition::new("StorageHealthy", false, "Restoring", "<restore>"));
    }),
    ("scaled to zero", |case| {
        case.cluster["spec"]["replicas"] = json!(0);
        *case.replicas() = Replicas { are_current: true, ..Replicas::default() };
    }),
    ("scaled to zero, and its pods are yet to go", |case| {
        case.cluster["spec"]["replicas"] = json!(0);
        case.replicas().are_stopped = true;
    }),
    ("hosted cluster refuses the config", |case| {
        case.probe().drift.config_refusal = Some("<why>".into());
    }),
    ("hosted cluster refuses the port", |case| {
        case.probe().drift.endpoints_refusal = Some("<why>".into());
    }),
    ("add-ons yet to be applied", |case| {
        (case.running.ready_since, case.probe().drift.missing_add_ons) = (Some(NOW), vec!["coredns"]);
    }),
    ("add-ons lost", |case| {
        case.running.ready_since = Some(Timestamp::MIN);
        case.probe().drift.missing_add_ons = vec!["coredns", "kubeproxy"];
    }),
    ("pods of an older release", |case| case.running.lacks_fixes = true),
    ("broken edit", |case| case.findings = unexamined(Error::InvalidSpec("<field>".into()))),
    ("deletion held up", |case| {
        case.cluster["metadata"]["deletionTimestamp"] = json!(NOW.to_string());
        case.findings.deletion = Some(Error::WaitingForFinalizers("<name>".into()));
    }),
];

#[test]
fn each_situation_changes_the_conditions_as_reviewed() {
    let summaries = SITUATIONS.map(|(name, change)| format!("{name}: {}", Case::new(change).summary()));
    insta::assert_snapshot!(summaries.join("\n"));
}

#[test]
fn a_restart_keeps_the_last_result_until_the_probe_answers_unless_the_spec_changed() {
    for probe in [ProbeResult::default(), outage()] {
        let (mut before, _) = Case::new(|case| case.running.probe = Some(probe)).describe();
        for condition in &mut before {
            condition.observed_generation = Some(2);
        }
        let mut restarted = Case::new(|case| (case.previous, case.running.probe) = (before.clone(), None));
        let functional = |case: &Case| Condition::find(&case.describe().0, FUNCTIONAL).cloned().unwrap();
        assert_eq!(Some(&functional(&restarted)), Condition::find(&before, FUNCTIONAL));
        restarted.cluster["metadata"]["generation"] = json!(3);
        assert_eq!(functional(&restarted).status, ConditionStatus::Unknown);
    }
}

#[test]
fn only_a_turn_makes_an_event() {
    let (healthy, down) =
        (Case::new(|_| ()).describe().0, Case::new(|it| it.running.probe = Some(outage())).describe().0);
    let reasons = |before, after| events(before, after).iter().map(|event| event.reason).collect::<Vec<_>>();
    assert_eq!([reasons(&healthy, &down), reasons(&down, &healthy)], [["Unavailable"], ["Available"]]);
    assert!(reasons(&down, &down).is_empty() && reasons(&healthy, &healthy).is_empty());
}

#[test]
fn conditions_outlast_a_passing_failure_to_look_but_not_a_long_one_or_an_edit() {
    let (mut healthy, _) = Case::new(|_| ()).describe();
    for condition in &mut healthy {
        condition.observed_generation = Some(2);
    }
    let mut blind = Condition::new("Reconciling", true, "Throttled", "");
    blind.last_transition_time = Some(Time(NOW));
    let retrying = [healthy.clone(), vec![blind]].concat();
    let standing = |generation: i64, previous: &[Condition], seconds| {
        let cluster = object(&json!({"metadata": {"generation": generation}}));
        still_standing(&cluster, previous, NOW + Duration::from_secs(seconds))
    };
    assert_eq!(standing(2, &healthy, 600).as_ref(), Some(&healthy));
    assert_eq!(standing(2, &retrying, 19).as_ref(), Some(&healthy));
    assert_eq!(
        [standing(2, &retrying, 20), standing(3, &healthy, 0), standing(2, &[], 0)],
        [None, None, None]
    );
}

fn unhealthy_storage(reason: &str) -> Condition {
    Condition::new("StorageHealthy", false, reason, "<members>")
}

#[test]
fn each_new_reason_that_needs_a_person_makes_one_warning() {
    let cases: [(Change, &str); 4] = [
        (
            |it| it.findings.children.control_plane.errors.push(Error::ClaimReplaced("a".into())),
            "DataMissing",
        ),
        (|it| it.findings.children.storage = Some(unhealthy_storage("ClaimTerminating")), "ClaimTerminating"),
        (|it| it.findings = unexamined(Error::InvalidSpec("a".into())), "SpecNotAccepted"),
        (
            |it| it.running.etcd_problem = Some(Problem::new(Severity::Stalled, "ContainerFailed", "a")),
            "Stalled",
        ),
    ];
    for (change, expected) in cases {
        let case = Case::new(change);
        let (mut conditions, progress) = case.describe();
        let mut told = events(&Case::new(|_| ()).describe().0, &conditions);
        told.extend(stall_warning(&[], &progress, &case.findings, &told));
        assert_eq!(told.iter().map(|it| (it.is_warning, it.reason)).collect::<Vec<_>>(), [(true, expected)]);

        let Progress::Stalled { reason, .. } = &progress else { panic!("{expected} does not stall") };
        conditions.push(Condition::new(STALLED, true, reason, "in other words"));
        assert_eq!(stall_warning(&conditions, &progress, &case.findings, &[]), None);
    }
}

#[test]
fn a_lost_key_is_suggested_only_once_k0s_has_run_unready_for_long_on_healthy_storage() {
    for (seconds, storage, is_suggested) in [
        (None, None, false),
        (Some(30), None, false),
        (Some(120), None, true),
        (Some(120), Some(unhealthy_storage("QuorumLost")), false),
    ] {
        let case = Case::new(|case| {
            case.replicas().ready = 0;
            case.running.unready_since = seconds.map(|seconds| NOW - Duration::from_secs(seconds));
            (case.findings.spec.encryption_keys, case.findings.children.storage) =
                (Some("keys".into()), storage);
        });
        assert_eq!(case.summary().contains("taken out of keys"), is_suggested, "{seconds:?}");
    }
}

#[test]
fn earlier_backups_do_not_hide_what_is_wrong_with_etcd() {
    for (storage, expected) in [
        (Some("QuorumLost"), "reconciling/QuorumLost"),
        (Some("DataMissing"), "stalled/DataMissing"),
        (None, "stalled/EarlierBackupsFound"),
    ] {
        let case = Case::new(|case| {
            let conditions = vec![Condition::new(EARLIER_BACKUPS, true, "EarlierBackupsFound", "")];
            case.findings.backup = Some(backup::Report { conditions, ..backup::Report::default() });
            case.findings.children.storage = storage.map(unhealthy_storage);
        });
        assert_eq!(case.summary().lines().next(), Some(expected));
    }
}

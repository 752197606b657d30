//! One test's corner of a lab: a namespace, and an operator that serves only that.

use std::{ffi::OsString, ops::Deref, path::PathBuf, sync::Arc};

use serde_json::{Value, json};

use crate::{Kube, Lab, Operator, Request, Run, condition, operator::isolated, trefoil};

const OWN_KINDS: [(&str, &str); 8] = [
    ("nodecountscalers", "experimental.kubeblocks.io"),
    ("uniteddeployments", "apps.kruise.io"),
    ("clusters", "k0smotron.io"),
    ("jointokenrequests", "k0smotron.io"),
    ("kubeconfigrequests", "trefoil.dev"),
    ("clusterrestores", "trefoil.dev"),
    ("keyrotations", "trefoil.dev"),
    ("k0smotroncontrolplanes", "controlplane.cluster.x-k8s.io"),
];

/// A fresh namespace, as which it acts as an administrator's client.
///
/// When it is dropped, the test fails if RBAC refused any of the operator's requests.
pub struct Scenario {
    kube: Kube,
    operator: Option<Operator>,
    /// The program for the operator's next start, if not today's build.
    pub program: Option<PathBuf>,
    /// Further flags for the operator's next start.
    pub flags: Vec<String>,
    /// Variables for the operator's next start.
    pub variables: Vec<(&'static str, OsString)>,
    /// Set by a test that withholds a right on purpose.
    pub expects_denials: bool,
    audit_position: u64,
    lab: Arc<Lab>,
}

impl Deref for Scenario {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

impl Scenario {
    /// In the shared lab, with the operator running.
    pub fn start() -> Self {
        Self::start_in(&Lab::shared())
    }

    /// With the operator running.
    pub fn start_in(lab: &Arc<Lab>) -> Self {
        let mut scenario = Self::prepare(lab);
        scenario.restart();
        scenario
    }

    /// With no operator yet: [`Scenario::restart`] starts it.
    pub fn prepare(lab: &Arc<Lab>) -> Self {
        Self::within(lab, lab.within(&lab.add_namespace()))
    }

    /// [`Scenario::prepare`], with the name that a scenario's namespace has in another lab.
    pub fn prepare_namespace(lab: &Arc<Lab>, name: &str) -> Self {
        lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        Self::within(lab, lab.within(name))
    }

    fn within(lab: &Arc<Lab>, kube: Kube) -> Self {
        let audit_position = lab.audit_position();
        // The controller manager may get there first.
        let _ = kube.try_create(
            &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        );
        Self {
            kube,
            operator: None,
            program: None,
            flags: Vec::new(),
            variables: Vec::new(),
            expects_denials: false,
            audit_position,
            lab: lab.clone(),
        }
    }

    /// The cluster.
    pub fn lab(&self) -> &Arc<Lab> {
        &self.lab
    }

    /// The running operator.
    pub fn operator(&self) -> &Operator {
        self.operator.as_ref().expect("the operator is not running")
    }

    /// Kills the operator.
    pub fn stop(&mut self) {
        self.operator = None;
    }

    /// Kills the operator if it runs, and starts it.
    pub fn restart(&mut self) {
        self.stop();
        let program = self.program.as_deref().map_or_else(trefoil, isolated);
        self.operator = Some(self.lab.operator_from(program, |command| {
            command
                .args(["--namespace", self.kube.namespace()])
                .args(&self.flags)
                .envs(self.variables.clone());
        }));
    }

    /// Restarts the operator with its clock this many seconds ahead.
    pub fn restart_with_clock(&mut self, seconds: i64) {
        self.variables.push(("TREFOIL_TEST_CLOCK_OFFSET", seconds.to_string().into()));
        self.restart();
    }

    /// Copies the chart's own Role for the election here, for an operator whose Lease is in this namespace.
    pub fn grant_election(&self) {
        for kind in ["role", "rolebinding"] {
            let mut object = self.kube.within("trefoil-system").get(kind, "trefoil-election");
            object["metadata"] = json!({"name": "trefoil-election"});
            self.create(&object);
        }
    }

    /// Every request that the operator has made in this namespace.
    pub fn requests(&self) -> Vec<Request> {
        self.lab.requests_since(self.audit_position, self.namespace())
    }

    /// Every write that the operator has attempted in this namespace.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// Checks that the conditions of every object agree, and that a restart writes and logs nothing.
    ///
    /// Call it once the objects have reached their final state.
    #[track_caller]
    pub fn assert_settled(&mut self) {
        let objects = self.own_objects();
        objects.iter().for_each(assert_consistent);
        // One that has only just started has yet to finish what the one before it left.
        self.operator().wait_idle(objects.len());
        self.restart();
        self.operator().wait_idle(objects.len());
        // The audit log would not tell this process from the last, and may lag behind both.
        assert_eq!(self.operator().write_count(), 0, "a restart wrote");
        let log = self.operator().log();
        let is_start = |line: &str| line.split_whitespace().skip(1).take(2).eq(["INFO", "started"]);
        assert!(log.lines().map(is_start).eq([true]), "a restart logged more than its start:\n{log}");
    }

    /// `kubectl trefoil LINE`, in this operator's API group, since other tests may have installed further ones.
    pub fn plugin(&self, line: &str) -> Run {
        Run::of(
            self.plugin_command(line).env("TREFOIL_API_GROUP", self.api_group().unwrap_or(OWN_KINDS[0].1)),
        )
    }

    fn api_group(&self) -> Option<&str> {
        self.flags.iter().skip_while(|flag| *flag != "--api-group").nth(1).map(String::as_str)
    }

    fn own_objects(&self) -> Vec<Value> {
        let crds =
            OWN_KINDS.iter().map(|(plural, group)| format!("{plural}.{}", self.api_group().unwrap_or(group)));
        crds.filter(|crd| self.serves(crd)).flat_map(|crd| self.list(&crd, "")).collect()
    }
}

/// Checks that the conditions of one of Trefoil's objects agree, and describe its present spec.
#[track_caller]
pub fn assert_consistent(object: &Value) {
    let generation = &object["metadata"]["generation"];
    let status = &object["status"];
    let conditions = status["conditions"].as_array().into_iter().flatten();
    // An original's CRD may prune these.
    for seen in conditions.clone().chain([status]).filter_map(|part| part.get("observedGeneration")) {
        assert_eq!(seen, generation, "status lags the spec: {status}");
    }
    assert!(conditions.clone().all(|condition| condition["reason"] != ""), "a reason is missing: {status}");
    let is_true = |r#type| condition(object, r#type)["status"] == "True";
    assert!(!(is_true("Reconciling") && is_true("Stalled")), "both reconciling and stalled: {status}");
    let (summary, reasons_at_rest): (_, &[&str]) = match object["kind"].as_str().unwrap() {
        "NodeCountScaler" => ("ScaleReady", &[]),
        "UnitedDeployment" | "ClusterRestore" | "KeyRotation" => ("Ready", &[]),
        "KubeconfigRequest" => ("Ready", &["Expired"]),
        "JoinTokenRequest" => ("JoinTokenSecretCreated", &["TokenExpired"]),
        _ => ("Available", &["ScaledToZero"]),
    };
    let reason = condition(object, summary)["reason"].as_str().map(str::to_owned);
    let reason = reason.unwrap_or_else(|| panic!("{summary} is missing: {status}"));
    assert!(!(is_true("Reconciling") && is_true("Paused")), "reconciling while paused: {status}");
    let is_unfinished = is_true("Reconciling") || is_true("Stalled");
    let is_explained = is_unfinished || is_true("Paused");
    assert!(
        is_true(summary) || is_explained || reasons_at_rest.contains(&&*reason),
        "not {summary}, and nothing is awaited: {status}"
    );
    if object["kind"] == "K0smotronControlPlane" {
        assert_eq!(
            [is_true("Ready"), status["ready"] == true],
            [is_true(summary); 2],
            "the contracts differ: {status}"
        );
    } else if summary == "Available" {
        // A control plane goes on serving through a rollout, or a refused edit.
        let parts = ["ControlPlaneFunctional", "KubeconfigSecretAvailable", "ControlPlaneExposed"];
        assert_eq!(
            is_true(summary),
            parts.into_iter().all(is_true) && !is_true("Deleting"),
            "Available and its parts differ: {status}"
        );
        let is_done = is_true("ControlPlaneUpToDate") && !is_true("ControlPlaneScaling");
        assert!(is_done || is_explained, "behind its spec, and nothing is awaited: {status}");
    } else {
        assert!(!(is_true(summary) && is_unfinished), "{summary} but unfinished: {status}");
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        let log = self.operator.take().map(|operator| operator.log_tail()).unwrap_or_default();
        self.lab.abandon(self.namespace());
        let denied: Vec<_> =
            self.requests().into_iter().filter(|request| request.is_denied).take(5).collect();
        if std::thread::panicking() {
            eprintln!("Trefoil's log in {}:\n{log}\nRefused by RBAC: {denied:?}", self.namespace());
            eprintln!("Its last writes, newest first:");
            for Request { verb, resource, name, code, .. } in self.writes().iter().rev().take(12) {
                eprintln!("  {verb} {resource} {name}: {code}");
            }
        } else {
            assert!(self.expects_denials || denied.is_empty(), "the chart's RBAC refused {denied:?}");
        }
    }
}

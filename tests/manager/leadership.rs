use std::process::ExitStatus;

use serde_json::json;
use trefoil_lab::{Fault, Lab, Operator, Proxy, Scenario, eventually};

/// Replicas that serve one namespace and hold their Lease in it.
struct Replicas {
    scenario: Scenario,
}

impl Replicas {
    fn prepare() -> Self {
        let scenario = Scenario::prepare(&Lab::shared());
        scenario.grant_election();
        Self { scenario }
    }

    fn start(&self, proxy: Option<&Proxy>) -> Operator {
        let (lab, namespace) = (self.scenario.lab(), self.scenario.namespace());
        lab.operator(|command| {
            command.args(["--leader-elect", "--namespace", namespace, "--leader-elect-namespace", namespace]);
            command.envs(proxy.map(|proxy| ("KUBECONFIG", proxy.kubeconfig())));
        })
    }

    /// A leader, and a standby that is ready although it does not lead.
    fn start_pair(&self) -> (Operator, Operator) {
        let leader = self.start(None);
        await_leading(&leader);
        let standby = self.start(None);
        assert_eq!(standby.metric(&["trefoil_leader"]), 0);
        (leader, standby)
    }
}

fn await_leading(operator: &Operator) {
    eventually("leadership", || {
        (operator.metric(&["trefoil_leader"]) == 1).then_some(()).ok_or(operator.log())
    });
}

fn await_exit(operator: &mut Operator) -> ExitStatus {
    eventually("the process to end", || operator.exit_status().ok_or("it runs"))
}

#[test]
fn a_leader_that_is_stopped_releases_the_lease() {
    let replicas = Replicas::prepare();
    let mut leader = replicas.start(None);
    await_leading(&leader);
    leader.signal("TERM");
    assert!(await_exit(&mut leader).success());
    assert_eq!(replicas.scenario.get("lease", "trefoil")["spec"].get("holderIdentity"), None);
}

#[test]
fn only_the_leader_reconciles_and_a_stopped_standby_leaves_the_lease_alone() {
    let replicas = Replicas::prepare();
    let (leader, mut standby) = replicas.start_pair();
    replicas.scenario.apply_yaml(&trefoil_lab::example("united-deployment"));
    replicas.scenario.wait_condition("uniteddeployment", "web", "Ready=True");
    assert!(leader.metric(&["trefoil_reconciles_total"]) > 0);
    assert_eq!(standby.metric(&["trefoil_reconciles_total"]), 0);
    let holder = || replicas.scenario.get("lease", "trefoil")["spec"]["holderIdentity"].take();
    let before = holder();
    standby.signal("TERM");
    assert!(await_exit(&mut standby).success());
    assert!(before.is_string() && holder() == before);
}

#[test]
fn a_frozen_leader_is_replaced_and_exits_without_writing_when_it_wakes() {
    let replicas = Replicas::prepare();
    let scenario = &replicas.scenario;
    let (mut leader, mut standby) = replicas.start_pair();
    leader.signal("STOP");
    await_leading(&standby);
    standby.kill();
    // Work that only the frozen one could do.
    scenario.apply_yaml(&trefoil_lab::example("united-deployment"));
    leader.signal("CONT");
    assert_eq!(await_exit(&mut leader).code(), Some(1));
    assert!(leader.log().contains("lost the leader's Lease"), "{}", leader.log());
    assert!(scenario.writes().iter().all(|write| write.resource == "leases"), "{:?}", scenario.writes());
}

#[test]
fn a_leader_whose_lease_is_taken_exits() {
    let replicas = Replicas::prepare();
    let mut leader = replicas.start(None);
    await_leading(&leader);
    replicas.scenario.patch("lease", "trefoil", &json!({"spec": {"holderIdentity": "another"}}));
    assert_eq!(await_exit(&mut leader).code(), Some(1));
    assert_eq!(replicas.scenario.get("lease", "trefoil")["spec"]["holderIdentity"], "another");
}

#[test]
fn a_leader_that_is_cut_off_stays_alive_to_probes_until_its_tenure_ends() {
    let replicas = Replicas::prepare();
    let proxy = Proxy::start(replicas.scenario.lab());
    let mut leader = replicas.start(Some(&proxy));
    await_leading(&leader);
    proxy.set_policy(|_| Fault::Swallow);
    proxy.cut_watches();
    assert_eq!(leader.fetch("/healthz").unwrap(), "ok\n");
    assert_eq!(await_exit(&mut leader).code(), Some(1));
}

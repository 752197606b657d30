//! A StatefulSet with one pod on each node, under a node autoscaler that buys a node for each Pending pod.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use super::*;
use crate::controllers::node_count_scaler::config::Identity;
use crate::controllers::node_count_scaler::fixtures::{apart, at, node, read};

const TAINTS: [&str; 5] = [
    "gpu",
    "karpenter.sh/disrupted",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/unreachable",
];

#[derive(Debug, Clone)]
enum Step {
    Join(Option<&'static str>),
    Taint(Index, Option<&'static str>),
    Evict(Index),
    Remove(Index),
}

struct World {
    spec: Spec,
    record: Record,
    /// Each node's `NoSchedule` taint, by name.
    nodes: BTreeMap<String, Option<&'static str>>,
    joined: usize,
    /// Each ordinal's node.
    pods: Vec<Option<String>>,
}

impl World {
    fn new(policy: &str) -> Self {
        // With no delay, nothing but the count itself protects a pod.
        let spec =
            json!({"nodes": {"policy": policy}, "minReplicas": 0, "scaleDown": {"largeDropDelaySeconds": 0}});
        let record = Record::blank(Identity::kubeblocks("db"));
        Self { spec: read(&spec), record, nodes: BTreeMap::new(), joined: 0, pods: vec![] }
    }

    fn take(&mut self, step: &Step) {
        let names: Vec<_> = self.nodes.keys().cloned().collect();
        match step {
            Step::Join(taint) => {
                self.joined += 1;
                self.nodes.insert(format!("n{}", self.joined), *taint);
            }
            _ if names.is_empty() => {}
            Step::Taint(which, taint) => drop(self.nodes.insert(which.get(&names).clone(), *taint)),
            Step::Evict(which) | Step::Remove(which) => {
                let name = which.get(&names);
                self.pods.iter_mut().filter(|pod| pod.as_ref() == Some(name)).for_each(|pod| *pod = None);
                if matches!(step, Step::Remove(_)) {
                    self.nodes.remove(name);
                }
            }
        }
    }

    fn scale_and_schedule(&mut self) {
        let build = |name: &str, taint: Option<&str>| {
            let taints = Vec::from_iter(taint.map(|key| json!({"key": key, "effect": "NoSchedule"})));
            node(&json!({"metadata": {"name": name, "labels": {"host": name}}, "spec": {"taints": taints}}))
        };
        let nodes: Vec<_> = self.nodes.iter().map(|(name, taint)| build(name, *taint)).collect();
        let component = Component {
            replicas: self.pods.len().try_into().unwrap(),
            placements: Some(vec![apart("host")]),
            hosts: self.pods.iter().flatten().map(|name| name.as_str().into()).collect(),
            ..Component::default()
        };
        let (nodes, backoffs) = (&nodes.iter().collect::<Vec<_>>(), &BTreeMap::new());
        let inputs =
            Inputs { spec: &self.spec, paused: false, nodes, record: &self.record, backoffs, now: at(0) };
        let plan = plan(&inputs, vec![Ok(component)]);
        self.pods.resize(plan.decisions[0].desired.try_into().unwrap(), None);
        self.record = plan.record;
        while let (Some(ordinal), Some(name)) = (self.pods.iter().position(Option::is_none), self.vacancy()) {
            self.pods[ordinal] = Some(name);
        }
    }

    fn vacancy(&self) -> Option<String> {
        let mut open = self.nodes.iter().filter(|(_, taint)| taint.is_none()).map(|(name, _)| name.clone());
        open.find(|name| !self.pods.iter().flatten().any(|host| host == name))
    }

    fn pending(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_none()).count()
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let taint = || prop::option::of(select(&TAINTS));
    let step = prop_oneof![
        2 => Just(Step::Join(None)),
        1 => taint().prop_map(Step::Join),
        3 => (any::<Index>(), taint()).prop_map(|(which, taint)| Step::Taint(which, taint)),
        2 => any::<Index>().prop_map(Step::Evict),
        1 => any::<Index>().prop_map(Step::Remove),
    ];
    prop::collection::vec(step, 1..30)
}

proptest! {
    #![proptest_config(crate::k8s::fixtures::seeded(256))]

    #[test]
    fn no_pod_is_added_that_cannot_run_and_none_is_removed_for_a_node_that_still_has_its_own(
        policy in select(&["All", "Eligible"]),
        steps in steps(),
    ) {
        let mut world = World::new(policy);
        for step in &steps {
            world.take(step);
            let (before, was_whole) = (world.pods.len(), world.pending() == 0);
            world.scale_and_schedule();
            let is_down = |host: &String| world.nodes[host] == Some("node.kubernetes.io/unreachable");
            prop_assert!(world.pods.len() <= before || world.pending() == 0);
            let lost_a_node = policy == "Eligible" && world.nodes.keys().any(is_down);
            prop_assert!(world.pods.len() >= before || !was_whole || lost_a_node);

            for _ in 0..world.pending() {
                world.take(&Step::Join(None));
            }
            world.scale_and_schedule();
            prop_assert_eq!(world.pending(), 0, "the nodes that were bought led to more Pending pods");
        }
    }
}

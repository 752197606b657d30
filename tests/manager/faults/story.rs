//! One life of all three kinds, told the same way whatever goes wrong, and the state in which it ends.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use trefoil_lab::{Scenario, condition, documents, eventually_within, hosted_etcd::HostedEtcd};

pub const MANIFESTS: &str = include_str!("story.yaml");
pub const CLUSTER: &str = "clusters.k0smotron.io";
const OWN_KINDS: [&str; 3] = ["ncs", "ud", CLUSTER];
const CHILD_KINDS: [&str; 7] = ["deploy", "sts", "svc", "cm", "secret", "pdb", "pvc"];
/// Pod annotations that are digests of keys, addresses or the namespace's name.
const DIGESTS: [&str; 2] = ["trefoil.dev/start-inputs", "trefoil.dev/certificates"];

const TRUSTED_KEYS: &str = "kmc-story-trusted-keys";

/// What must not depend on faults.
#[derive(Debug, PartialEq)]
pub struct Ending {
    pub objects: BTreeMap<String, Value>,
    /// How often each object was created and deleted.
    pub births_and_deaths: BTreeMap<String, usize>,
    /// The generation of each StatefulSet after each step. A restart of a control plane or of etcd raises it.
    pub generations: Vec<BTreeMap<String, Value>>,
}

/// Creates, edits, deletes and recreates one object of each kind. `meddle` is called all along.
pub fn tell(scenario: &mut Scenario, mut meddle: impl FnMut(&mut Scenario)) -> Ending {
    scenario.lab().kubelet().add_runner(scenario.namespace(), HostedEtcd);
    let mut await_state = |scenario: &mut Scenario, is_reached: &dyn Fn(&Scenario) -> Result<(), String>| {
        // When every write fails, a step can meet the longest back-off, a minute, more than once.
        eventually_within(Duration::from_mins(5), "the story's next step", || {
            meddle(scenario);
            is_reached(scenario)
        });
    };
    scenario.apply_yaml(MANIFESTS);
    await_state(scenario, &has_served);
    let (keys, created) = (authorities(scenario), generations(scenario));

    scenario.patch("ncs", "story", &json!({"spec": {"linear": {"nodesPerReplica": 2}}}));
    scenario.patch(CLUSTER, "story", &json!({"spec": {"controlPlaneFlags": ["--debug"]}}));
    let image = "/spec/template/deploymentTemplate/spec/template/spec/containers/0/image";
    let edits = json!([
        {"op": "replace", "path": image, "value": "web:2"},
        {"op": "remove", "path": "/spec/topology/subsets/1"},
    ]);
    scenario.patch("ud", "story", &edits);
    await_state(scenario, &has_served);
    let edited = generations(scenario);

    // The first two come back at once, so that the operator may never see them gone.
    for kind in OWN_KINDS {
        scenario.delete(kind, "story");
    }
    for object in documents(MANIFESTS).into_iter().filter(|object| object["kind"] != "Deployment") {
        await_state(scenario, &|scenario| {
            scenario.try_create(&object).map(drop).map_err(|no| no.to_string())
        });
    }
    await_state(scenario, &has_served);
    assert!(authorities(scenario) == keys, "a CA or the service-account key was regenerated");
    ending(scenario, vec![created, edited, generations(scenario)])
}

pub fn has_converged(scenario: &Scenario) -> Result<(), String> {
    // No API server runs for the Cluster, so this is as far as it can get.
    let cluster = ["KubeconfigSecretAvailable", "ControlPlaneUpToDate", "StorageHealthy"];
    for (kind, types) in OWN_KINDS.into_iter().zip([&["ScaleReady"][..], &["Ready"], &cluster]) {
        let object = scenario.get(kind, "story");
        let holds = |r#type: &&str| condition(&object, r#type)["status"] == "True";
        if object["status"]["observedGeneration"] != object["metadata"]["generation"]
            || !types.iter().all(holds)
        {
            return Err(format!("{kind}: {}", object["status"]));
        }
    }
    Ok(())
}

/// The keys are guarded once a pod has been ready, and so a step that went on sooner might not create that child.
fn has_served(scenario: &Scenario) -> Result<(), String> {
    has_converged(scenario)?;
    let owner =
        scenario.find("cm", TRUSTED_KEYS).map(|it| it["metadata"]["ownerReferences"][0]["uid"].clone());
    let is_own = owner == Some(scenario.get(CLUSTER, "story")["metadata"]["uid"].take());
    is_own.then_some(()).ok_or(format!("{TRUSTED_KEYS} has the owner {owner:?}"))
}

fn authorities(scenario: &Scenario) -> [Value; 4] {
    ["story-ca", "story-proxy", "story-etcd", "story-sa"]
        .map(|name| scenario.get("secret", name)["data"].take())
}

fn generations(scenario: &Scenario) -> BTreeMap<String, Value> {
    let sets = scenario.list("sts", "").into_iter().map(|mut set| set["metadata"].take());
    sets.map(|set| (set["name"].as_str().unwrap().to_owned(), set["generation"].clone())).collect()
}

fn ending(scenario: &Scenario, generations: Vec<BTreeMap<String, Value>>) -> Ending {
    let cluster_ip = scenario.get("svc", "kmc-story")["spec"]["clusterIP"].as_str().unwrap().to_owned();
    let mut objects = BTreeMap::new();
    for kind in OWN_KINDS.into_iter().chain(CHILD_KINDS) {
        for object in scenario.list(kind, "") {
            let text =
                essence(&object).to_string().replace(scenario.namespace(), "NS").replace(&cluster_ip, "IP");
            let name = object["metadata"]["name"].as_str().unwrap();
            objects.insert(format!("{kind}/{name}"), serde_json::from_str(&text).unwrap());
        }
    }
    objects.remove("cm/kube-root-ca.crt");
    let mut births_and_deaths = BTreeMap::new();
    for write in scenario.writes() {
        if write.verb != "patch" && write.resource != "events" && write.code < 300 {
            *births_and_deaths
                .entry(format!("{} {}/{}", write.verb, write.resource, write.name))
                .or_default() += 1;
        }
    }
    Ending { objects, births_and_deaths, generations }
}

/// An object without what is random: identities, keys, and hashes of either.
fn essence(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let mut spec = object["spec"].clone();
    spec.pointer_mut("/volumeName").map(Value::take);
    if let Some(annotations) = spec.pointer_mut("/template/metadata/annotations") {
        for digest in DIGESTS {
            annotations.get_mut(digest).map(Value::take);
        }
    }
    let mut data = if object["type"].is_string() { Value::Null } else { object["data"].clone() };
    if metadata["name"] == TRUSTED_KEYS {
        for rules in data.as_object_mut().unwrap().values_mut() {
            let files = rules.as_str().unwrap().lines().map(|rule| rule.split(' ').next());
            *rules = json!(files.collect::<Vec<_>>());
        }
    }
    json!({
        "labels": metadata["labels"],
        "owner": metadata["ownerReferences"][0]["name"],
        // Counted here, since a ReplicaSet's name depends on how soon its predecessor was collected.
        "rollouts": metadata["annotations"]["deployment.kubernetes.io/revision"],
        "spec": spec,
        "data": data,
    })
}

/// The story can end while the control plane's pod starts or is first probed, which status would report after a restart.
#[track_caller]
pub fn assert_settled(scenario: &mut Scenario) {
    scenario.wait(CLUSTER, "story", |cluster| {
        cluster["status"]["readyReplicas"] == 1
            && condition(cluster, "ControlPlaneFunctional")["status"] == "False"
    });
    scenario.assert_settled();
}

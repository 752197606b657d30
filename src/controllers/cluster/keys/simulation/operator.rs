//! A Cluster's objects, and a reconcile: the real plans of its keys, around pods that start with what the Secrets hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::tenant::{Keys, Tenant};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::holds::{Holds, KeyHold};
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan, Workload};
use crate::controllers::cluster::keys::{Inputs, encryption, plan};
use crate::controllers::cluster::pki::{Pki, Rollout, Trust, issue, start_check, trust};
use crate::controllers::cluster::spec;
use crate::crd::Condition;
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::hosted::record::Record;
use crate::k8s::fixtures::object;
use crate::k8s::{Object, builtin};
use crate::runtime::child::owner::controller_reference;
use crate::runtime::child::write::Write;

pub const CLUSTER: &str = "Cluster/demo";
pub const CONFIG_MAP: &str = "ConfigMap/kmc-demo-config";

#[derive(Default)]
pub struct World {
    /// By `<kind>/<name>`.
    pub objects: BTreeMap<String, Value>,
    pub tenant: Tenant,
    /// The operator is killed after this many writes.
    pub writes_left: usize,
    /// `SecretsEncrypted`, as last reported.
    pub encrypted: Option<Condition>,
    pub log: Vec<String>,
}

impl World {
    /// A Cluster that serves, from three replicas on three members.
    pub fn new(spec: &Value) -> Self {
        let mut world = Self { writes_left: usize::MAX, ..Self::default() };
        world.create(CLUSTER, json!({"spec": spec}));
        let (seen, config, pki) = world.observe();
        world.run(issue::certificates(&config, &seen, &Data::default(), &pki, KeyHold::None).unwrap());
        let (_, _, pki) = world.observe();
        let annotations = json!({Trust::ANNOTATION: Trust::new(&pki).text()});
        world.create(CONFIG_MAP, json!({"metadata": {"annotations": annotations}}));
        world.edit(CLUSTER, &json!({"metadata": {"annotations": {FOUNDED_ANNOTATION: "true"}}}));
        world.tenant = Tenant::new(&world.template());
        world.reconcile(usize::MAX);
        world
    }

    pub fn create(&mut self, key: &str, mut value: Value) {
        let (name, uid) = (key.split_once('/').unwrap().1, format!("uid-{}", self.log.len()));
        let metadata = json!({"name": name, "namespace": "shop", "uid": uid, "resourceVersion": "1", "creationTimestamp": self.now()});
        json_patch::merge(&mut value, &json!({"metadata": metadata}));
        self.log.push(format!("create {key}"));
        assert!(self.objects.insert(key.to_owned(), value).is_none(), "{key} exists");
    }

    pub fn edit(&mut self, key: &str, patch: &Value) {
        self.log.push(format!("!! {key} {patch}"));
        json_patch::merge(self.objects.get_mut(key).unwrap(), patch);
    }

    pub fn all(&self, prefix: &str) -> Vec<String> {
        self.objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + self.tenant.minutes * 60).unwrap()
    }

    pub fn observe(&self) -> (Observed, Config, Pki) {
        let get = |key: &str| self.objects.get(key).map(object);
        let list = |prefix| self.all(prefix).iter().filter_map(|key| get(key)).collect::<Vec<Arc<_>>>();
        let pod = |uid: &u64| {
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            object(&json!({"metadata": {"uid": uid.to_string()}, "status": status})).into()
        };
        let cluster = get(CLUSTER).unwrap();
        let child = |live: Arc<Object>| {
            (
                ChildId {
                    kind: ChildKind::ConfigMap,
                    component: Component::Config,
                    name: live.name().into(),
                },
                live,
            )
        };
        let seen = Observed {
            owner: controller_reference(&builtin::POD, "demo", cluster.uid()),
            now: self.now(),
            children: list("ConfigMap/").into_iter().map(child).collect(),
            control_plane: Workload {
                pods: self.tenant.servers.iter().map(|(uid, _)| pod(uid)).collect(),
                ..Workload::default()
            },
            kubeconfig: get("Secret/demo-kubeconfig"),
            generated_authorities: list("Secret/demo-"),
            rotation_secret: get("Secret/kmc-demo-rotation"),
            rotations: Some(list("KeyRotation/")),
            cluster,
            ..Observed::default()
        };
        let (config, mut pki) = (spec::resolve(&seen, &Data::default()).unwrap(), Pki::default());
        for secret in &seen.generated_authorities {
            pki.insert(&config, &seen.cluster, secret);
        }
        (seen, config, pki)
    }

    fn template(&self) -> Keys {
        let (seen, config, pki) = self.observe();
        let writer = encryption::writer(&config, &seen, &pki);
        Keys::of(&pki, writer.and_then(|name| start_check::of_writer(&name, &pki)))
    }

    /// In the order of the controller. `None` if the operator was killed.
    pub fn reconcile(&mut self, writes: usize) -> Option<()> {
        self.writes_left = writes;
        let (data, holds) = (&Data::default(), &Holds::default());
        let (seen, config, pki) = self.observe();
        self.run(Plan::optional(plan::write_secrets(&config, &seen, &pki)))?;
        self.run(Plan::optional(encryption::put_back_plain(&config, &seen, &pki)))?;
        let (seen, _, pki) = self.observe();
        self.run(issue::certificates(&config, &seen, data, &pki, KeyHold::None).unwrap())?;
        let (seen, _, pki) = self.observe();
        self.run(start_check::plan(&config, &seen, &pki, true))?;
        self.tenant.template = self.template();
        self.run(issue::kubeconfig(&config, &seen, &pki, "10.0.0.1").unwrap())?;
        let (control_plane, etcd) = self.tenant.is_rolled_out();
        let (rollout, seen) = (Rollout { control_plane, etcd, is_allowed: true }, self.observe().0);
        self.run(trust::plan(&seen, &pki, rollout))?;
        self.run(start_check::plan(&config, &self.observe().0, &pki, true))?;

        let (seen, rewritten) = (self.observe().0, self.tenant.rewritten.clone());
        let inputs = &Inputs {
            config: &config,
            data,
            pki: &pki,
            holds,
            rollout,
            rewritten: rewritten.as_ref(),
            proxies: None,
        };
        let (steps, condition) = encryption::plan(inputs, &seen);
        let findings = plan::errand(inputs, &seen).map(|errand| self.tenant.answer(&errand));
        self.tenant.rewrite = encryption::rewrite(inputs, &seen);
        self.run(Plan::optional(steps.into_iter().chain(plan::next(inputs, &seen, findings))))?;
        self.encrypted = condition;
        Some(())
    }

    pub fn run(&mut self, plan: Plan) -> Option<()> {
        let key = |kind, name: &str| match kind {
            Cached::Child(kind) => format!("{}/{name}", kind.name()),
            Cached::Rotation => format!("KeyRotation/{name}"),
            _ => format!("Secret/{name}"),
        };
        for action in plan.actions(false) {
            if matches!(action, Action::Write(..) | Action::Delete { .. }) {
                self.writes_left = self.writes_left.checked_sub(1)?;
            }
            match action {
                Action::Write(kind, Write::Create(created)) => {
                    self.create(&key(kind, created["metadata"]["name"].as_str().unwrap()), created);
                }
                Action::Write(kind, Write::Patch { name, patch }) => {
                    self.log.push(format!("patch {name}"));
                    json_patch::patch(self.objects.get_mut(&key(kind, &name)).unwrap(), patch.operations())
                        .unwrap();
                }
                Action::Apply(child) => {
                    let key = key(Cached::Child(child.kind), &child.name);
                    if self.objects.get(&key) != Some(&child.object) {
                        self.writes_left = self.writes_left.checked_sub(1)?;
                        self.log.push(format!("apply {key}"));
                        self.objects.insert(key, child.object);
                    }
                }
                Action::Delete { kind, name, .. } => drop(self.objects.remove(&key(kind, &name))),
                Action::Publish(event) => self.log.push(event.note),
                Action::RequeueAfter(_) | Action::ConfirmCluster => {}
                _ => panic!("no plan of the keys takes this action"),
            }
        }
        Some(())
    }
}

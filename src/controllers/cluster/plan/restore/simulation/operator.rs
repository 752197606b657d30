//! A reconcile: the real plans of restores, backups and the data's record, and a plain stand-in for the other phases.

use serde_json::{Value, json};

use super::world::*;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::backup::{self, Settings};
use crate::controllers::cluster::plan::{Action, Cached, PhaseResults, Plan, data, restore};
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::k8s::JsonPatch;
use crate::runtime::child::write::Write;

pub struct Reconcile<'a> {
    pub world: &'a mut World,
    pub config: &'a Config,
    /// The operator is killed after this many writes.
    pub writes_left: usize,
    pub log: &'a mut Vec<String>,
}

impl Reconcile<'_> {
    /// Says whether etcd is left to its own planner. `None` if the operator was killed.
    pub fn run(&mut self, is_refused: bool) -> Option<bool> {
        let (config, mut results) = (self.config, PhaseResults::default());
        let mut seen = self.world.observe(config);
        if !is_refused {
            if restore::is_due(&seen, &results) {
                self.carry_out(restore::plan(config, &seen, &mut results).unwrap(), &mut seen)?;
            }
            self.scale(&mut seen)?;
            self.carry_out(data::record(config, &seen, &mut results).unwrap(), &mut seen)?;
        }
        self.carry_out(restore::report(&seen, &mut results), &mut seen)?;
        if let Some(settings) = Settings::choose((!is_refused).then_some(config), is_refused, &seen) {
            self.carry_out(backup::plan(&settings, &seen).unwrap(), &mut seen)?;
        }
        Some(!is_refused && restore::etcd_replicas(&seen).is_none())
    }

    /// What the phases of the certificates, of etcd and of the control plane do, as far as a restore can hold it.
    fn scale(&mut self, seen: &mut Observed) -> Option<()> {
        let config = self.config;
        if restore::awaits_keys(config, seen) {
            return Some(());
        }
        if seen.lacks_authority(config) {
            if data::may_exist(config, seen) && !restore::may_make_authorities(config, seen) {
                return Some(());
            }
            self.world.give_keys(1);
        }
        let etcd = restore::etcd_replicas(seen).unwrap_or(3);
        for (set, replicas) in
            [(ETCD, Some(etcd)), (PLANE, (!restore::holds_control_plane(seen)).then_some(1))]
        {
            let Some(replicas) = replicas else { continue };
            if self.world.objects.contains_key(set) && self.world.replicas(set) == replicas {
                continue;
            }
            self.spend(format!("scale {set} to {replicas}"))?;
            if !self.world.objects.contains_key(set) {
                let template = json!({"metadata": {"name": "etcd-data"}});
                let spec = json!({"selector": {"matchLabels": {}}, "template": {}, "volumeClaimTemplates": [template]});
                self.world.create(set, json!({"spec": spec}));
            }
            self.world.edit(set, &json!({"spec": {"replicas": replicas}}));
        }
        if !restore::holds_control_plane(seen) {
            self.world.edit(PLANE, &json!({"metadata": {"annotations": seen.data.record(config)}}));
        }
        if !self.world.running().is_empty() {
            self.world.edit(CLUSTER, &json!({"metadata": {"annotations": {FOUNDED_ANNOTATION: "true"}}}));
        }
        self.refresh(seen);
        Some(())
    }

    /// What is known of the data stays as it was when the reconcile began.
    fn refresh(&self, seen: &mut Observed) {
        *seen = Observed { data: std::mem::take(&mut seen.data), ..self.world.observe(self.config) };
    }

    fn spend(&mut self, write: String) -> Option<()> {
        self.writes_left = self.writes_left.checked_sub(1)?;
        self.log.push(write);
        Some(())
    }

    fn carry_out(&mut self, plan: Plan, seen: &mut Observed) -> Option<()> {
        let before = self.writes_left;
        for action in plan.actions(false) {
            match action {
                Action::Stop(_) => break,
                Action::Publish(event) => self.log.push(format!("{}: {}", event.reason, event.note)),
                Action::RequeueAfter(_) => {}
                action => self.take(action, seen)?,
            }
        }
        if self.writes_left != before {
            self.refresh(seen);
        }
        Some(())
    }

    fn take(&mut self, action: Action, seen: &Observed) -> Option<()> {
        let kind_of = |kind| match kind {
            Cached::Secret => "Secret",
            Cached::Claim => "Claim",
            Cached::StatefulSet => "StatefulSet",
            Cached::Job => "Job",
        };
        match action {
            Action::PatchCluster(patch) => self.patch(CLUSTER, &patch),
            Action::PatchRestore { name, patch } => self.patch(&format!("ClusterRestore/{name}"), &patch),
            Action::Write(kind, Write::Patch { name, patch }) => {
                self.patch(&format!("{}/{name}", kind_of(kind)), &patch)
            }
            Action::Write(kind, Write::Create(object)) => self.create(
                &format!("{}/{}", kind_of(kind), object["metadata"]["name"].as_str().unwrap()),
                object,
            ),
            Action::CreateHandoverKey => self.create(
                SECRET,
                json!({"metadata": {"ownerReferences": [seen.owner]}, "data": {"identity": "a2V5"}}),
            ),
            Action::DeleteJob { name, .. } => self.delete(&format!("Job/{name}")),
            Action::DeleteSecret { name, .. } => self.delete(&format!("Secret/{name}")),
            Action::DeleteClaim { name, .. } => {
                self.spend(format!("delete claim {name}"))?;
                let time = self.world.time();
                self.world.edit(&format!("Claim/{name}"), &json!({"metadata": {"deletionTimestamp": time}}));
                Some(())
            }
            _ => panic!("neither a restore nor a backup takes this action"),
        }
    }

    fn patch(&mut self, key: &str, patch: &JsonPatch) -> Option<()> {
        self.spend(format!("patch {key}"))?;
        json_patch::patch(self.world.objects.get_mut(key).unwrap(), patch.operations()).unwrap();
        Some(())
    }

    fn create(&mut self, key: &str, object: Value) -> Option<()> {
        self.spend(format!("create {key}")).map(|()| drop(self.world.create(key, object)))
    }

    fn delete(&mut self, key: &str) -> Option<()> {
        self.spend(format!("delete {key}")).map(|()| drop(self.world.objects.remove(key)))
    }
}

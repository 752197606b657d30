//! A reconcile: the real plans of restores, backups and the data's record, and a plain stand-in for the other features.

use serde_json::{Value, json};

use super::world::*;
use crate::controllers::cluster::backup::{self, Settings};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::controllers::cluster::restore::state::State;
use crate::controllers::cluster::restore::{holds, plan, status};
use crate::controllers::cluster::status::{Children, Findings, Running, describe, storage};
use crate::controllers::cluster::{data, etcd, pki};
use crate::crd::cluster::RESTORING;
use crate::crd::keys::FOUNDED_ANNOTATION;
use crate::k8s::JsonPatch;
use crate::runtime::Progress;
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
        let (config, view) = (self.config, self.world.view(self.config));
        let (seen, accepted) = (self.world.cached(), (!is_refused).then_some(config));
        // What is known of the data stays as it was when the reconcile began.
        let data = &data::Data::of(&seen);
        let state = State::read(&seen, data);
        if !is_refused && plan::is_due(&seen, data, &state) {
            self.carry_out(plan::next(config, &seen, data, &state, &view).unwrap())?;
        }
        let (seen, requests) = (self.world.cached(), self.world.view(config).restores);
        let state = State::read(&seen, data);
        let holds = &holds::holds(accepted, &seen, data, &state, &requests);
        if !is_refused {
            self.scale(data, holds)?;
            self.carry_out(data::record::write(config, &self.world.cached(), data))?;
        }
        self.carry_out(status::report(&state, holds, &requests, None, Vec::new()))?;
        let seen = self.world.cached();
        if !is_refused && (holds.control_plane || holds.etcd_replicas.is_some()) {
            self.check_status(&seen, data, &state, holds);
        }
        if let Some(settings) = &Settings::choose(accepted, is_refused, &seen, data) {
            let inputs =
                backup::Inputs { settings, data, holds, restore: state.latest.as_ref(), leader: None };
            self.carry_out(
                backup::plan::plan(&inputs, &seen, self.world.job(JOBS[1]).as_ref(), || true).unwrap(),
            )?;
        }
        Some(!is_refused && holds.etcd_replicas.is_none())
    }

    /// While a restore decides which pods run, status names it, even if its step waits for nothing.
    fn check_status(&self, seen: &Observed, data: &data::Data, state: &State, holds: &Holds) {
        let storage = storage::describe(self.config, seen, holds, &etcd::Report::default());
        let (children, restore) =
            (Children { storage, ..Children::default() }, status::outage(state, holds, None));
        let findings = Findings { children, restore, ..Findings::default() };
        let (.., progress) = describe(&seen.cluster, &[], &findings, &Running::of(seen, data), seen.now);
        let names_it = match &progress {
            Progress::Reconciling { reason, .. } => reason == RESTORING,
            Progress::Stalled { reason, .. } => reason == "RestoreRecordUntrusted",
            Progress::Settled => false,
        };
        assert!(names_it, "status says {progress:?}:\n{}", self.log.join("\n"));
    }

    /// What the plans of the certificates, of etcd and of the control plane do, as far as a restore can hold it.
    fn scale(&mut self, data: &data::Data, holds: &Holds) -> Option<()> {
        let (config, pki) = (self.config, self.world.view(self.config).pki);
        if pki::plan::due(config, &self.world.cached(), data, &pki, holds.keys).is_err() {
            return Some(());
        }
        let rollout = pki::Rollout { is_allowed: true, ..pki::Rollout::default() };
        self.carry_out(pki::trust::plan(&self.world.cached(), &pki, rollout))?;
        if pki.lacks_authority(config) {
            self.world.give_keys(1);
        }
        let etcd = holds.etcd_replicas.unwrap_or(3);
        for (set, replicas) in [(ETCD, Some(etcd)), (PLANE, (!holds.control_plane).then_some(1))] {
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
        if !holds.control_plane {
            self.world.edit(PLANE, &json!({"metadata": {"annotations": data.record(config)}}));
        }
        if !self.world.running().is_empty() {
            self.world.edit(CLUSTER, &json!({"metadata": {"annotations": {FOUNDED_ANNOTATION: "true"}}}));
        }
        Some(())
    }

    fn spend(&mut self, write: String) -> Option<()> {
        self.writes_left = self.writes_left.checked_sub(1)?;
        self.log.push(write);
        Some(())
    }

    fn carry_out(&mut self, plan: Plan) -> Option<()> {
        for action in plan.actions(false) {
            match action {
                Action::Stop(_) => break,
                Action::Publish(event) => self.log.push(format!("{}: {}", event.reason, event.note)),
                Action::RequeueAfter(_) => {}
                action => self.take(action)?,
            }
        }
        Some(())
    }

    fn take(&mut self, action: Action) -> Option<()> {
        let kind_of = |kind| match kind {
            Cached::Secret => "Secret",
            Cached::Claim => "Claim",
            Cached::Child(kind) => kind.name(),
            Cached::Pod => "Pod",
            Cached::Rotation => "KeyRotation",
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
            Action::GenerateSecret { metadata, .. } => self.create(
                SECRET,
                json!({"metadata": {"ownerReferences": [metadata.owner]}, "data": {"identity": "a2V5"}}),
            ),
            Action::Delete { kind: Cached::Claim, name, .. } => {
                self.spend(format!("delete claim {name}"))?;
                let time = self.world.time();
                self.world.edit(&format!("Claim/{name}"), &json!({"metadata": {"deletionTimestamp": time}}));
                Some(())
            }
            Action::Delete { kind, name, .. } => self.delete(&format!("{}/{name}", kind_of(kind))),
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

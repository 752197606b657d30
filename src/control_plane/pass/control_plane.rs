//! Keeps the StatefulSet that runs k0s, and the ConfigMaps that it reads.

use super::certificates::digest_of;
use super::exposure::Exposed;
use super::{Pass, SECRET_POLL};
use crate::control_plane::address::ADDRESS_ANNOTATION;
use crate::control_plane::child::{Child, ChildKind, Component, digest};
use crate::control_plane::k0s::{self, DATA_SOURCE_KEY, START_INPUTS_ANNOTATION, Surroundings, rollout};
use crate::control_plane::pki::plan::Inventory;
use crate::control_plane::problem::{Halt, Problem};
use crate::control_plane::settings::{Kine, Storage, check_data_source};
use crate::control_plane::sync::{claim_templates, is_unrecorded};
use crate::manager::{Event, Propagation, builtin};

impl Pass<'_> {
    pub(super) async fn run_control_plane(
        &mut self,
        pairs: &Inventory,
        exposed: &Exposed,
    ) -> Result<(), Halt> {
        let surroundings = self.surroundings(pairs, exposed)?;
        let children = self.render(&surroundings)?;
        let unguarded = k0s::unguarded_etcd(&self.settings, &children);
        self.findings.events.extend(unguarded.map(|note| Event::warning("EtcdUnguarded", note)));
        self.make_way_for_claim_templates(&children).await?;
        self.stage_template(&children).await?;
        for child in &children {
            self.writer.apply(child).await?;
        }
        if !children.iter().any(|child| child.kind == ChildKind::PodDisruptionBudget) {
            let name = self.settings.names.control_plane();
            self.writer.remove(ChildKind::PodDisruptionBudget, Component::ControlPlane, &name).await?;
        }
        self.prune_services().await?;
        if self.writer.is_held() {
            return Ok(());
        }
        let live = self.family.control_plane();
        self.findings.upkeep.config = k0s::hosted_config(&self.settings, &surroundings);
        // k0smotron's pods may leave the Endpoints to the API server.
        if live.pods.iter().all(|pod| pod.annotation(START_INPUTS_ANNOTATION).is_some()) {
            self.findings.upkeep.api_port = k0s::endpoints_port(&self.settings);
        }
        if let Some(due) = rollout::renewal_time(&self.settings, &live) {
            self.findings.revisit_within(due.duration_since(self.visit.now).unsigned_abs());
        }
        self.replace_stuck_pod().await
    }

    fn surroundings(&mut self, pairs: &Inventory, exposed: &Exposed) -> Result<Surroundings, Halt> {
        Ok(Surroundings {
            address: exposed.address.clone(),
            service_ips: exposed.service_ips.clone(),
            // Hashed with the private keys, so that the digest is no help in guessing a database password.
            secrets: digest([
                digest_of(pairs, k0s::mounted_pairs(&self.settings)),
                self.checked_data_source()?,
            ]),
            renewed_at: rollout::renewed_at(&self.settings, &self.control_plane, self.visit.now),
        })
    }

    fn render(&self, surroundings: &Surroundings) -> Result<Vec<Child>, Problem> {
        let selector = self.family.selector(Component::ControlPlane, &self.control_plane);
        let children = k0s::workload(&self.settings, &selector, surroundings).into_iter();
        let mut children: Vec<_> = children.map(|child| self.patched(child)).collect::<Result<_, _>>()?;
        let mut must_restart = false;
        for set in children.iter_mut().filter(|child| child.kind == ChildKind::StatefulSet) {
            let mut record = self.lineage.record(&self.settings);
            record.insert(ADDRESS_ANNOTATION.into(), surroundings.address.clone());
            json_patch::merge(&mut set.object, &serde_json::json!({"metadata": {"annotations": record}}));
            must_restart = self.has_issued_leaves
                || surroundings.renewed_at.is_some()
                || rollout::differs_plainly(&self.control_plane.spec, &set.object["spec"]);
        }
        // Adoption takes the pods to be up to date, unless there is evidence that they are not.
        if must_restart && self.control_plane.set.as_deref().is_some_and(is_unrecorded) {
            for child in &mut children {
                child.force = true;
            }
        }
        self.bring_fixes_along(&mut children);
        Ok(children)
    }

    /// A pod template of this release needs this release's config and entrypoint, although no input changed.
    fn bring_fixes_along(&self, children: &mut [Child]) {
        let live = &self.control_plane;
        let Some(set) = children.iter_mut().find(|child| child.kind == ChildKind::StatefulSet) else {
            return;
        };
        // Waking a parked Cluster is a rollout that restarts nothing.
        let is_waking = live.pods.is_empty() && live.spec["replicas"] == 0 && self.settings.replicas > 0;
        set.force |= is_waking && rollout::lacks_fixes(&live.spec);
        if !self.writer.would_write(set) {
            return;
        }
        for child in children.iter_mut().filter(|child| child.kind == ChildKind::ConfigMap) {
            let present = self.family.child(child.kind, child.component, &child.name);
            child.force |= present.is_some_and(|present| present.field("data") != child.object["data"]);
        }
    }

    /// Has the server judge a new pod template before the ConfigMaps change. Were it refused afterwards, the
    /// present pods would read the new config at their next restart.
    async fn stage_template(&mut self, children: &[Child]) -> Result<(), Halt> {
        let is_edited = |child: &Child| {
            child.component == Component::Config && (child.force || self.writer.is_outdated(child))
        };
        let wanted = children.iter().find(|child| child.kind == ChildKind::StatefulSet && !child.force);
        match wanted.filter(|_| self.control_plane.set.is_some() && children.iter().any(is_edited)) {
            Some(wanted) => {
                self.writer.apply(&rollout::staged(wanted, &self.control_plane.spec)).await.map(drop)
            }
            None => Ok(()),
        }
    }

    /// Has the server judge a pod template with new ports before the Service moves to them. Were it refused
    /// afterwards, the Service would lead to ports on which no pod listens.
    pub(super) async fn stage_ports(&mut self, pairs: &Inventory) -> Result<(), Halt> {
        let Some(address) = self.control_plane.annotation(ADDRESS_ANNOTATION) else { return Ok(()) };
        // No pod gets this template, so it need not have the final address.
        let exposed = Exposed { address: address.to_owned(), service_ips: Vec::new() };
        let surroundings = self.surroundings(pairs, &exposed)?;
        let (children, live) = (self.render(&surroundings)?, &self.control_plane.spec);
        let Some(wanted) = children.iter().find(|child| child.kind == ChildKind::StatefulSet) else {
            return Ok(());
        };
        let spec = &wanted.object["spec"];
        if !rollout::moves_ports(live, spec) {
            Ok(())
        } else if claim_templates(live) == claim_templates(spec) {
            self.writer.apply(&rollout::staged(wanted, live)).await.map(drop)
        } else {
            self.writer.rehearse(wanted).await
        }
    }

    /// The kine data source that is kept in a Secret, or nothing.
    fn checked_data_source(&mut self) -> Result<String, Halt> {
        let Storage::Kine(Kine::Secret(name)) = self.settings.storage.clone() else {
            return Ok(String::new());
        };
        let Some(source) = self.data_source.clone() else {
            self.findings.revisit_within(SECRET_POLL);
            let message = format!("there is no Secret {name} with the key {DATA_SOURCE_KEY}");
            return Err(Halt::Waiting(Problem::new("DataSourceMissing", message)));
        };
        check_data_source(&name, &source, self.settings.replicas)?;
        Ok(source)
    }

    /// Claim templates cannot be added or removed, and a pod cannot gain a volume, so the StatefulSet must go.
    async fn make_way_for_claim_templates(&mut self, children: &[Child]) -> Result<(), Halt> {
        let wanted = children.iter().find(|child| child.kind == ChildKind::StatefulSet);
        let (Some(wanted), Some(live)) = (wanted, &self.control_plane.set) else { return Ok(()) };
        let present = claim_templates(&self.control_plane.spec);
        if present == claim_templates(&wanted.object["spec"]) || is_unrecorded(live) {
            return Ok(());
        }
        if self.settings.uses_sqlite() && !present.is_empty() {
            let message =
                "the claim templates cannot change while SQLite keeps its data in one: undo the edit";
            return Err(Problem::new("StorageChangeRefused", message).into());
        }
        self.writer.rehearse(wanted).await?;
        self.writer.remove(ChildKind::StatefulSet, Component::ControlPlane, &wanted.name).await?;
        let message = format!("StatefulSet {} is being made again with other claim templates", wanted.name);
        Err(Halt::Waiting(Problem::new("ChildTerminating", message)))
    }

    async fn replace_stuck_pod(&mut self) -> Result<(), Halt> {
        let live = self.family.control_plane();
        let Some(pod) = rollout::stuck_pod(&live) else { return Ok(()) };
        let pods = self.family.api.objects(&builtin::POD, &self.settings.names.namespace);
        pods.delete(pod.name(), pod.uid(), Propagation::Background).await?;
        let note = format!("deleted pod {}, which was unready and held up the rollout", pod.name());
        self.findings.events.push(Event::normal("PodReplaced", note));
        Ok(())
    }
}

//! A UnitedDeployment, its workloads, and an operator that remembers nothing between reconciles.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::workload::{Template, Workload, Zone};
use crate::controllers::united_deployment::config::Config;
use crate::controllers::united_deployment::fixtures::{of_kind, spec, template};
use crate::controllers::united_deployment::observe::assignment::SubsetState;
use crate::controllers::united_deployment::plan::rollout::Rollout;
use crate::controllers::united_deployment::plan::schedulability::Clock;
use crate::controllers::united_deployment::plan::{self, Plan, Step, SubsetPlan};
use crate::crd::united_deployment::{Spec, Status, SubsetStatus};
use crate::k8s::StringMap;
use crate::k8s::fixtures::object;

pub const NAMES: [&str; 3] = ["a", "b", "c"];

/// A write to a workload, with the workloads as they were before it.
pub struct Write {
    pub subset: String,
    pub step: Step,
    pub before: BTreeMap<String, Workload>,
    pub after: Workload,
}

/// A revision is named after its image.
pub struct World {
    pub is_stateful: bool,
    pub image: String,
    /// A merge patch on the spec.
    pub changes: Value,
    pub annotations: StringMap,
    pub status: Status,
    pub zones: BTreeMap<String, Zone>,
    pub workloads: BTreeMap<String, Workload>,
    pub now: i64,
    /// What each subset waits for, or `-`.
    pub waits: String,
}

impl World {
    /// Six ready pods of `good:0` in a sequence.
    pub fn settled(is_stateful: bool, changes: &Value) -> Self {
        let subsets = NAMES.map(|name| json!({"name": name}));
        let mut all = json!({"replicas": 6, "updateStrategy": {"type": "Sequential"}, "topology": {"subsets": subsets}});
        json_patch::merge(&mut all, changes);
        let mut world = Self {
            is_stateful,
            image: "good:0".into(),
            changes: all,
            annotations: StringMap::new(),
            status: Status::default(),
            zones: NAMES.map(|name| (name.to_owned(), Zone { room: 99, fails_probes: false })).into(),
            workloads: BTreeMap::new(),
            now: 0,
            waits: String::new(),
        };
        world.run(5);
        world
    }

    pub fn subset(&mut self, position: usize) -> &mut Value {
        &mut self.changes["topology"]["subsets"][position]
    }

    pub fn zone(&mut self, position: usize) -> &mut Zone {
        self.zones.get_mut(NAMES[position]).unwrap()
    }

    pub fn annotate(&mut self, key: &str) {
        self.annotations.insert(key.to_owned(), self.image.clone());
    }

    pub fn images(&self) -> String {
        self.workloads.values().map(|it| &*it.template.image).collect::<Vec<_>>().join(" ")
    }

    pub fn sizes(&self) -> Vec<i32> {
        self.workloads.values().map(|it| it.size).collect()
    }

    pub fn ready(&self) -> Vec<i32> {
        self.workloads.values().map(Workload::ready).collect()
    }

    pub fn spec(&self, image: &str) -> Spec {
        let field = if self.is_stateful { "statefulSetTemplate" } else { "deploymentTemplate" };
        let mut changes = self.changes.clone();
        changes["template"] = of_kind(field, &template(image))["template"].take();
        spec(&changes)
    }

    /// Each tick is ten seconds.
    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.reconcile(usize::MAX);
            self.tick();
        }
    }

    pub fn tick(&mut self) {
        self.now += 10;
        for (name, workload) in &mut self.workloads {
            workload.run(self.zones[name], self.now);
        }
    }

    /// Dies after `writes` writes.
    pub fn reconcile(&mut self, mut writes: usize) -> Vec<Write> {
        let in_use = self.workloads.values().map(|it| it.revision.clone()).next();
        let guess = self.status.current_revision.clone().or(in_use).unwrap_or(self.image.clone());
        let rollout = Rollout::new(
            &object(&json!({"metadata": {"annotations": self.annotations}})),
            &self.image,
            &guess,
            self.now,
        );
        let (spec, stable) = (self.spec(rollout.running()), self.spec(rollout.stable()));
        let [config, stable] = [&spec, &stable].map(|spec| Config::new("web", spec, None).unwrap());
        let states = spec.subsets().iter().map(|subset| {
            let workload = self.workloads.get(&subset.name);
            SubsetState::new(
                subset,
                workload.map(|it| it.summary(&subset.name, &config.selector)),
                workload.map(Workload::pod_summaries).unwrap_or_default(),
            )
        });
        let is_listed = |name: &String| spec.subsets().iter().any(|subset| subset.name == *name);
        let retiring: Vec<_> = self
            .workloads
            .iter()
            .filter(|(name, _)| !is_listed(name))
            .map(|(name, it)| it.summary(name, ""))
            .collect();
        let (total, clock) =
            (spec.replicas.unwrap(), spec.adaptive().map(|it| Clock::new(it, self.now, None)));
        let mut states: Vec<_> = states.collect();
        rollout.mark_canaries(&mut states);
        let (subsets, mismatch) = plan::plan(&config, states, &retiring, total, &self.status, clock.as_ref());
        let mut plan = Plan { subsets: subsets.collect(), total, mismatch, rollout };
        plan.advance(&config);
        let (creates_from_stable, mut written) = (plan.creates_from_stable(&config), Vec::new());
        loop {
            if writes == 0 {
                return written;
            }
            writes -= 1;
            for (key, value) in plan.rollout.annotations() {
                self.annotations.remove(key);
                self.annotations.extend(value.map(|value| (key.to_owned(), value)));
            }
            plan.rollout.take_event();
            let steps = plan::steps(&plan.subsets, true);
            let Some((planned, step)) =
                plan.subsets.iter_mut().zip(steps).find_map(|(it, step)| Some((it, step?)))
            else {
                break;
            };
            written.push(
                match planned.under(&stable).filter(|_| step == Step::Create && creates_from_stable) {
                    Some(planned) => self.write(&planned, step, &stable, plan.rollout.stable()),
                    None => self.write(planned, step, &config, plan.rollout.running()),
                },
            );
            let name = &planned.subset.name;
            planned.written(&config, self.workloads[name].summary(name, &config.selector));
            plan.advance(&config);
        }
        for (planned, pod) in
            plan.subsets.iter().flat_map(|it| plan::blocking_pods(it).into_iter().map(move |pod| (it, pod)))
        {
            self.workloads
                .get_mut(&planned.subset.name)
                .unwrap()
                .pods
                .retain(|it| format!("web-{}", it.ordinal) != *pod.name);
        }
        if plan.may_retire() {
            self.workloads.retain(|name, _| is_listed(name));
        }
        self.report(&plan);
        written
    }

    fn write(&mut self, planned: &SubsetPlan, step: Step, config: &Config, revision: &str) -> Write {
        let (subset, before) = (planned.subset.name.clone(), self.workloads.clone());
        let workload = self.workloads.entry(subset.clone()).or_default();
        if step != Step::Scale {
            workload.partition = planned.partition;
        }
        if matches!(step, Step::Create | Step::Rewrite) {
            workload.is_edited = false;
            workload.template = Template {
                image: revision.to_owned(),
                revision: planned.render(config).unwrap().pod_revision,
            };
            (workload.inputs, workload.revision) = (planned.inputs.clone(), revision.to_owned());
        }
        (workload.is_stateful, workload.size, workload.is_observed) =
            (self.is_stateful, planned.share, false);
        Write { subset, step, before, after: workload.clone() }
    }

    fn report(&mut self, plan: &Plan) {
        let entry = |planned: &SubsetPlan| SubsetStatus {
            name: planned.subset.name.clone(),
            replicas: planned.allocated(),
            conditions: Vec::from_iter(planned.schedulability.condition.clone()),
            ..SubsetStatus::default()
        };
        self.status = Status {
            current_revision: Some(plan.rollout.stable().to_owned()),
            subset_statuses: plan.subsets.iter().map(entry).collect(),
            subset_replicas: plan.subsets.iter().map(|it| (it.subset.name.clone(), it.allocated())).collect(),
            ..Status::default()
        };
        let waits = plan.subsets.iter().map(|it| it.wait.as_ref().map_or("-", |wait| wait.problem().reason));
        self.waits = waits.collect::<Vec<_>>().join(" ");
    }
}

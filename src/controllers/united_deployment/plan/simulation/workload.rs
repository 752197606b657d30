//! A workload with its controller, its scheduler and its kubelet.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::controllers::united_deployment::config::overrides::{ABOVE_ALL_PODS, Overrides};
use crate::controllers::united_deployment::config::workload::WorkloadKind;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::{
    ClaimSummary, Hashes, Layout, LiveWorkload, Owner, PodSummary, Pods, WorkloadStatus, WorkloadSummary,
};
use crate::controllers::united_deployment::plan::schedulability::count;
use crate::runtime::Cohorts;
use crate::runtime::child::hashes::SyncState;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Template {
    pub image: String,
    pub revision: String,
    /// How often Reloader has marked it.
    pub restarts: u32,
    /// What a webhook has added to it.
    pub mutations: u32,
}

impl Template {
    fn native_revision(&self) -> Box<str> {
        format!("{}/{}/{}/{}", self.image, self.revision, self.restarts, self.mutations).into()
    }
}

#[derive(Debug, Clone)]
pub struct Pod {
    pub template: Template,
    pub ordinal: i32,
    pub created: i64,
    pub has_node: bool,
    pub placed: i64,
    /// Whether the scheduler has looked at it.
    pub was_tried: bool,
    /// Whether this very pod cannot start, whatever its template.
    pub is_broken: bool,
    pub ready_since: Option<i64>,
    pub unready_since: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Zone {
    pub room: i32,
    pub fails_probes: bool,
    /// Whether its nodes have stopped answering.
    pub is_dark: bool,
}

impl Zone {
    pub const HEALTHY: Self = Self { room: 99, fails_probes: false, is_dark: false };
}

#[derive(Debug, Clone, Default)]
#[expect(clippy::struct_excessive_bools)]
pub struct Workload {
    pub is_stateful: bool,
    /// Whether it is a Deployment that takes a pod away before it makes the next.
    pub lacks_surge: bool,
    pub is_mutated: bool,
    pub template: Template,
    pub inputs: String,
    pub revision: String,
    pub size: i32,
    pub partition: i32,
    pub overrides: Overrides,
    /// Whether its pods have claims, which `whenScaled: Delete` removes with them.
    pub has_claims: bool,
    pub claims: BTreeSet<i32>,
    pub is_dark: bool,
    pub site_labels: Box<[Box<str>]>,
    /// Whether its pod template was edited by hand.
    pub is_edited: bool,
    /// What the pods below the partition run, or those that are made during a pause.
    pub settled_on: Template,
    pub pods: Vec<Pod>,
    /// As its controller last wrote it.
    pub status: Option<WorkloadStatus>,
    pub is_observed: bool,
}

impl Workload {
    pub fn ready(&self) -> i32 {
        count(self.pods.iter().filter(|pod| pod.ready_since.is_some()))
    }

    pub fn updated(&self) -> i32 {
        count(self.pods.iter().filter(|pod| pod.template == self.template))
    }

    pub fn is_healthy(&self) -> bool {
        [count(self.pods.iter()), self.ready(), self.updated()] == [self.size; 3]
    }

    /// The pods that would still be ready once a smaller size has been carried out.
    pub fn lasting(&self) -> i32 {
        let stays = |pod: &&Pod| pod.ready_since.is_some() && (!self.is_stateful || pod.ordinal < self.size);
        count(self.pods.iter().filter(stays)).min(self.size)
    }

    pub fn live_partition(&self) -> i32 {
        self.overrides.brake.unwrap_or(self.partition)
    }

    /// Whether its controller is free to take a ready pod away.
    pub fn exposes_ready_pod(&self) -> bool {
        let is_reached = |pod: &Pod| {
            if self.is_stateful {
                (self.live_partition()..self.size).contains(&pod.ordinal)
            } else {
                self.lacks_surge && self.size > 0 && self.live_partition() != ABOVE_ALL_PODS
            }
        };
        self.pods
            .iter()
            .any(|pod| pod.template != self.template && pod.ready_since.is_some() && is_reached(pod))
    }

    /// `crashing` are the images that have begun to fail.
    pub fn run(&mut self, zone: Zone, crashing: &BTreeSet<String>, now: i64) {
        self.is_dark = zone.is_dark;
        let mut room = zone.room - count(self.pods.iter().filter(|pod| pod.has_node));
        for pod in &mut self.pods {
            if !pod.has_node && room > 0 && !zone.is_dark {
                (pod.has_node, pod.placed, room) = (true, now, room - 1);
            }
            pod.was_tried = true;
            let works = pod.has_node && !pod.is_broken && !zone.fails_probes && !zone.is_dark;
            let works =
                works && !pod.template.image.starts_with("bad") && !crashing.contains(&pod.template.image);
            if pod.ready_since.is_some() || pod.placed == now {
                pod.unready_since = now;
            }
            pod.ready_since = works.then(|| pod.ready_since.unwrap_or(now));
        }
        if self.is_stateful {
            self.roll_in_order(now);
        } else if self.lacks_surge {
            self.roll_without_surge(now);
        } else {
            self.roll_with_surge(now);
        }
        let (replicas, ready, updated) = (count(self.pods.iter()), self.ready(), self.updated());
        let was_rolling = self.status.as_ref().is_some_and(|status| status.is_rolling);
        let is_unfinished = if self.is_stateful {
            self.settled_on != self.template
        } else {
            was_rolling && !self.is_healthy() && self.live_partition() != ABOVE_ALL_PODS
        };
        let (is_rolling, update_revision) =
            (updated < replicas || is_unfinished, self.template.native_revision());
        self.status = Some(WorkloadStatus {
            is_current: true,
            replicas,
            ready,
            available: ready,
            updated,
            is_rolling,
            current_revision: if self.is_stateful { self.settled_on.native_revision() } else { "".into() },
            update_revision,
            failure: None,
        });
        self.is_observed = true;
    }

    fn add_pod(&mut self, ordinal: i32, now: i64) {
        self.claims.extend(self.has_claims.then_some(ordinal));
        self.pods.push(Pod {
            placed: 0,
            template: if ordinal < self.live_partition() { &self.settled_on } else { &self.template }.clone(),
            ordinal,
            created: now,
            has_node: false,
            was_tried: false,
            is_broken: false,
            ready_since: None,
            unready_since: now,
        });
    }

    fn roll_in_order(&mut self, now: i64) {
        // Of several unready pods, a StatefulSet removes only the lowest.
        self.pods.sort_by_key(|pod| pod.ordinal);
        while self.pods.last().is_some_and(|last| {
            let is_last_unready = count(self.pods.iter()) - self.ready() == 1;
            last.ordinal >= self.size && (last.ready_since.is_some() || is_last_unready)
        }) {
            let gone = self.pods.pop().unwrap();
            self.claims.retain(|claim| *claim != gone.ordinal || self.overrides.keeps_claims);
        }
        if self.updated() == count(self.pods.iter()) && self.ready() == self.size {
            self.settled_on = self.template.clone();
        }
        let rolls = |pod: &&Pod| pod.template != self.template && pod.ordinal >= self.live_partition();
        let outdated = self.pods.iter().filter(rolls).map(|pod| pod.ordinal).max();
        if self.ready() == self.size {
            self.pods.retain(|pod| Some(pod.ordinal) != outdated);
        }
        for ordinal in 0..self.size {
            if self.pods.iter().all(|pod| pod.ordinal != ordinal) {
                self.add_pod(ordinal, now);
            }
        }
    }

    fn roll_without_surge(&mut self, now: i64) {
        let template = self.template.clone();
        self.pods.sort_by_key(|pod| (pod.ready_since.is_none(), pod.template != template, !pod.has_node));
        self.pods.truncate(self.size.try_into().unwrap());
        if self.live_partition() != ABOVE_ALL_PODS {
            self.settled_on = template.clone();
            self.pods.retain(|pod| pod.template == template || pod.ready_since.is_some());
            if self.ready() == self.size && self.updated() < self.size {
                self.pods.pop();
            }
        }
        while count(self.pods.iter()) < self.size {
            self.add_pod(self.pods.iter().map(|pod| pod.ordinal + 1).max().unwrap_or(0), now);
        }
    }

    fn roll_with_surge(&mut self, now: i64) {
        let template = self.template.clone();
        self.pods.retain(|pod| pod.template == template || pod.ready_since.is_some());
        self.pods.sort_by_key(|pod| (pod.ready_since.is_none(), pod.template != template, !pod.has_node));
        while self.ready() > self.size {
            self.pods.remove(usize::try_from(self.ready()).unwrap() - 1);
        }
        let most = self.size + i32::from(self.updated() < count(self.pods.iter()));
        self.pods.truncate(most.try_into().unwrap());
        while count(self.pods.iter()) < most && self.updated() < self.size {
            self.add_pod(self.pods.iter().map(|pod| pod.ordinal + 1).max().unwrap_or(0), now);
        }
    }

    pub fn summary(&self, subset: &str, selector: &str) -> LiveWorkload {
        let nothing = WorkloadStatus {
            is_current: false,
            replicas: 0,
            ready: 0,
            available: 0,
            updated: 0,
            is_rolling: false,
            current_revision: "".into(),
            update_revision: "".into(),
            failure: None,
        };
        let summary = WorkloadSummary {
            name: subset.into(),
            uid: subset.into(),
            created: 0,
            is_deleting: false,
            owner: Owner::UnitedDeployment { name: "web".into(), uid: "1".into() },
            subset: subset.into(),
            selector: selector.into(),
            selector_terms: Box::default(),
            site_labels: self.site_labels.clone(),
            revision: self.revision.as_str().into(),
            pod_revision: self.template.revision.as_str().into(),
            layout: Layout {
                size: self.size,
                partition: self.partition,
                overrides: self.overrides,
                batch: 1,
                can_pause: self.lacks_surge,
                deletes_claims_when_scaled: self.has_claims,
                claims: self.has_claims.then(|| "data".into()).into_iter().collect(),
                ..Layout::default()
            },
            hashes: Hashes {
                inputs: Some(self.inputs.as_str().into()),
                content: "".into(),
                sync_state: if self.is_edited { SyncState::Drifted } else { SyncState::Current },
                pods_are_intact: !self.is_edited && !self.is_mutated,
                is_mutated: self.is_mutated,
                adopted: None,
            },
            status: WorkloadStatus { is_current: self.is_observed, ..self.status.clone().unwrap_or(nothing) },
        };
        let kind = if self.is_stateful { WorkloadKind::StatefulSet } else { WorkloadKind::Deployment };
        LiveWorkload { kind, workload: Arc::new(summary) }
    }

    pub fn claim_summaries(&self) -> Cohorts<ClaimSummary> {
        let summary =
            |ordinal| ClaimSummary { name: format!("data-web-{ordinal}").into(), ..ClaimSummary::default() };
        Cohorts::of(self.claims.iter().map(summary).map(Arc::new), |claim| &claim.name)
    }

    pub fn pod_summaries(&self) -> Pods {
        let summary = |pod: &Pod| {
            let problem = match pod.has_node {
                true if (pod.is_broken || pod.template.image.starts_with("bad")) && !self.is_dark => {
                    Some(Error::ImagePullFailed(String::new()))
                }
                true => None,
                false => pod.was_tried.then(|| Error::Unschedulable(String::new())),
            };
            Arc::new(PodSummary {
                name: format!("web-{}", pod.ordinal).into(),
                created: pod.created,
                ready_since: pod.ready_since,
                unready_since: pod.unready_since,
                has_node: pod.has_node,
                placed: pod.placed,
                is_node_lost: pod.has_node && self.is_dark,
                revision: pod.template.revision.as_str().into(),
                native_revision: pod.template.native_revision(),
                problem: problem.map(Box::new),
                ..PodSummary::default()
            })
        };
        self.pods.iter().map(summary).collect()
    }
}

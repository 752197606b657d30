//! The caches of workloads, their pods and revisions. Each is watched by label, and keeps a summary.

pub mod assignment;
mod claim;
mod claims;
mod companions;
mod ordinals;
mod outlines;
mod pod;
mod revision;
mod sites;
mod workload;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use self::assignment::Assignment;
pub use self::claim::ClaimSummary;
use self::claims::Claims;
#[cfg(test)]
pub use self::companions::CompanionSummary;
use self::companions::Companions;
pub use self::companions::{FoundCompanions, LiveCompanion};
use self::outlines::Outlines;
pub use self::pod::{PodSummary, Pods};
pub use self::revision::Revision;
use self::sites::Sites;
pub use self::workload::WorkloadSummary;
#[cfg(test)]
pub use self::workload::{Hashes, Layout, WorkloadStatus};
use super::config::overrides::RELEASED;
use super::config::selector;
use super::config::workload::WorkloadKind;
use super::config::{Config, names};
use super::error::Error;
use crate::crd::Kind;
use crate::crd::keys::{REVISION_HASH_LABEL, SUBSET_LABEL};
use crate::crd::united_deployment::UnitedDeployment;
use crate::k8s::{Object, builtin};
use crate::runtime::{Cache, Change, Context, Problem, Projection, Queue, Unavailable};

/// From this many pods in a workload, its owner is reconciled at most once in as many milliseconds.
const PACED_FROM_PODS: usize = 100;
/// The same for the KiB of its status. They measure the subsets, through all of which a reconcile goes.
const PACED_FROM_KIB: usize = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Who controls a workload or revision. Those that another kind controls are never cached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    UnitedDeployment {
        name: Box<str>,
        uid: Box<str>,
    },
    /// `key` comes from [`orphan_key`], so that an owner finds its orphans without looking at all of them.
    Nobody {
        key: Box<str>,
    },
}

impl Owner {
    fn of(object: &Object, orphan_trait: impl FnOnce() -> String) -> Option<Self> {
        match object.controller() {
            None => Some(Self::Nobody { key: orphan_key(&orphan_trait()).into() }),
            Some(owner) => (owner.kind == UnitedDeployment::NAMES.kind).then(|| Self::UnitedDeployment {
                name: owner.name.as_str().into(),
                uid: owner.uid.as_str().into(),
            }),
        }
    }

    pub fn is(&self, owner: &Object) -> bool {
        matches!(self, Self::UnitedDeployment { uid, .. } if **uid == *owner.uid())
    }

    pub fn is_nobody(&self) -> bool {
        matches!(self, Self::Nobody { .. })
    }

    /// Whether this is an earlier object of the owner's name, or one in another API group.
    pub fn is_namesake_of(&self, owner: &Object) -> bool {
        self.index_key() == owner.name() && !self.is(owner)
    }

    fn index_key(&self) -> &str {
        match self {
            Self::UnitedDeployment { name: key, .. } | Self::Nobody { key } => key,
        }
    }

    /// An orphan called `name` enqueues only those that it may be named after, which keeps a large restore cheap.
    /// `pods` is the size of the workload that changed.
    fn enqueue(&self, queue: &Queue, namespace: &str, name: &str, pods: i32) {
        match self {
            Self::UnitedDeployment { name: owner, .. } => {
                match pause(queue.object(namespace, owner).as_deref(), pods) {
                    Some(pause) => queue.enqueue_paced(namespace, owner, pause),
                    None => queue.enqueue(namespace, owner),
                }
            }
            Self::Nobody { .. } => (queue.objects().iter())
                .filter(|object| {
                    object.namespace() == namespace && names::may_derive_from(name, object.name())
                })
                .for_each(|object| queue.enqueue(namespace, object.name())),
        }
    }
}

/// The more pods and subsets an object has, the more often one of them changes, and the more a reconcile costs.
fn pause(owner: Option<&Object>, pods: i32) -> Option<Duration> {
    let kib = owner.and_then(|owner| owner.raw("status")).map_or(0, |status| status.len() >> 10);
    let pods = usize::try_from(pods).unwrap_or(0);
    let milliseconds = (pods >= PACED_FROM_PODS || kib >= PACED_FROM_KIB).then_some(pods.max(kib))?;
    Some(Duration::from_millis(milliseconds.try_into().ok()?).min(LONGEST_PAUSE))
}

/// An index key that no owner's name can equal.
fn orphan_key(orphan_trait: &str) -> String {
    format!("/{orphan_trait}")
}

/// A cached workload, with its kind.
#[derive(Debug, Clone)]
pub struct LiveWorkload {
    pub kind: WorkloadKind,
    pub workload: Arc<WorkloadSummary>,
}

impl Deref for LiveWorkload {
    type Target = WorkloadSummary;

    fn deref(&self) -> &WorkloadSummary {
        &self.workload
    }
}

impl LiveWorkload {
    pub fn of(kind: WorkloadKind, object: &Object) -> Option<Self> {
        Some(Self { kind, workload: Arc::new(WorkloadSummary::project(object)?) })
    }

    /// The pods that are ready, and have been for `minReadySeconds`.
    pub fn available_pods(&self) -> i32 {
        let status = &self.status;
        if self.layout.awaits_availability { status.available.min(status.ready) } else { status.ready }
    }

    /// The brake that its own controller goes by.
    pub fn brake(&self) -> i32 {
        self.layout.overrides.brake.unwrap_or(self.no_brake())
    }

    /// The brake that holds nothing back.
    pub fn no_brake(&self) -> i32 {
        if self.kind.is_stateful() { self.layout.partition } else { RELEASED }
    }

    pub fn can_brake(&self) -> bool {
        if self.kind.is_stateful() { !self.layout.is_on_delete } else { self.layout.can_pause }
    }

    /// Whether a discovery by this label would have found its subset.
    pub fn is_site_of(&self, key: &str) -> bool {
        self.site_labels.iter().any(|label| label.split_once('=').is_some_and(|(own, _)| own == key))
    }

    /// Such as `Deployment web-a`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind.resource().kind, self.name)
    }
}

type WorkloadCaches = [(WorkloadKind, Cache<WorkloadSummary>); WorkloadKind::ALL.len()];

pub struct Caches {
    workloads: WorkloadCaches,
    pub pods: Cache<PodSummary>,
    pub revisions: Cache<Revision>,
    pub claims: Claims,
    pub companions: Companions,
    pub sites: Sites,
    pub outlines: Outlines,
}

impl Caches {
    pub fn start(context: &Context, queue: &Queue) -> Self {
        let workloads = WorkloadKind::ALL.map(|kind| {
            let watch = context.watch(kind.resource()).labels(SUBSET_LABEL);
            (
                kind,
                context.cache(
                    watch,
                    listener(queue, |workload: &WorkloadSummary, _, enqueue| {
                        enqueue(&workload.owner, workload.layout.size);
                    }),
                ),
            )
        });
        let by_name = workloads.clone();
        let through_workload = listener(queue, move |pod: &PodSummary, namespace, enqueue| {
            let workloads = by_name.iter().filter_map(|(_, cache)| cache.get(namespace, &pod.workload));
            workloads
                .filter(|workload| !workload.owner.is_nobody())
                .for_each(|workload| enqueue(&workload.owner, workload.layout.size));
        });
        Self {
            workloads,
            claims: Claims::new(context, queue),
            companions: Companions::new(context, queue),
            sites: Sites::new(context, queue),
            outlines: Outlines::default(),
            pods: context.cache(context.watch(&builtin::POD).labels(SUBSET_LABEL), through_workload),
            revisions: context.cache(
                context.watch(&builtin::CONTROLLER_REVISION).labels(REVISION_HASH_LABEL),
                listener(queue, |revision: &Revision, _, enqueue| enqueue(&revision.owner, 0)),
            ),
        }
    }

    /// Waits until every cache is filled or known to be unavailable, and returns the CloneSet version to use.
    pub async fn settle(&self) -> WorkloadKind {
        let mut clone_set = WorkloadKind::CloneSetV1alpha1;
        for (kind, cache) in &self.workloads {
            let state = cache.ready().await;
            // Only a missing or forbidden version is passed over: an outage must not change the workloads' shape.
            if *kind == WorkloadKind::CloneSetV1beta1
                && matches!(state, Ok(()) | Err(Unavailable::Failing(_)))
            {
                clone_set = *kind;
            }
        }
        clone_set
    }

    /// Whether everything that a UnitedDeployment of this kind needs can be read.
    /// Its cache enqueues every object when it can be read again.
    pub async fn ready_for(&self, kind: WorkloadKind) -> Result<(), Problem> {
        self.await_caches(kind).await.map_err(|unavailable| match unavailable {
            Unavailable::Absent(absent) => {
                Error::KindNotServed { kind: absent, field: kind.template_field() }.problem()
            }
            other => other.into(),
        })
    }

    async fn await_caches(&self, kind: WorkloadKind) -> Result<(), Unavailable> {
        for cache in self.of_kind(kind) {
            cache.ready().await?;
        }
        self.revisions.ready().await?;
        self.pods.ready().await
    }

    /// The workloads that an object of this name controls, and the ownerless ones with this selector.
    pub fn children(&self, owner: &Object, selector: &str, clone_set: WorkloadKind) -> Vec<LiveWorkload> {
        let keys = [owner.name(), &orphan_key(selector)];
        let served = self.workloads.iter().filter(|(kind, _)| !kind.is_clone_set() || *kind == clone_set);
        let of_kind = |(kind, cache): &(WorkloadKind, Cache<WorkloadSummary>)| {
            let workloads = keys.iter().flat_map(|key| cache.indexed(owner.namespace(), key));
            workloads.map(|workload| LiveWorkload { kind: *kind, workload }).collect::<Vec<_>>()
        };
        served.flat_map(of_kind).collect()
    }

    pub fn assign<'a>(&self, owner: &Object, config: &Config<'a>, clone_set: WorkloadKind) -> Assignment<'a> {
        let found = self.children(owner, &config.selector, clone_set);
        assignment::assign(config, owner, found, |child| {
            Pods::of(&self.pods, owner.namespace(), &child.kind.resource().kind, &child.name)
        })
    }

    /// Another UnitedDeployment whose pods this one selects, or the reverse. It looks at the whole namespace.
    pub fn overlapping(&self, owner: &Object, config: &Config) -> Option<String> {
        let terms = selector::terms(&config.spec.selector);
        let rival = |(_, workload): (&str, &WorkloadSummary)| match &workload.owner {
            Owner::UnitedDeployment { name, .. }
                if **name != *owner.name() && selector::overlap(&terms, &workload.selector_terms) =>
            {
                Some(name.to_string())
            }
            _ => None,
        };
        self.workloads
            .iter()
            .find_map(|(_, cache)| cache.scan(owner.namespace(), |mut all| (&mut all).find_map(rival)))
    }

    /// The revisions that an object controls, and the ownerless ones that are named after it or after `stem`.
    pub fn revisions_of(&self, owner: &Object, stem: &str) -> Vec<Arc<Revision>> {
        let mut keys = vec![owner.name().to_owned(), orphan_key(owner.name()), orphan_key(stem)];
        keys.dedup();
        let found = keys.iter().flat_map(|key| self.revisions.indexed(owner.namespace(), key));
        found.filter(|revision| !revision.owner.is_namesake_of(owner)).collect()
    }

    pub fn record(&self, kind: WorkloadKind, object: &Object) {
        self.of_kind(kind).for_each(|cache| cache.record(object));
    }

    pub fn forget(&self, namespace: &str, child: &LiveWorkload) {
        self.of_kind(child.kind).for_each(|cache| cache.forget(namespace, &child.name));
    }

    fn of_kind(&self, kind: WorkloadKind) -> impl Iterator<Item = &Cache<WorkloadSummary>> {
        self.workloads.iter().filter(move |(cached, _)| *cached == kind).map(|(_, cache)| cache)
    }
}

/// Enqueues the holders that `find` names for the old and the new state of a changed object.
fn listener<P, F>(queue: &Queue, find: F) -> impl Fn(Change<'_, P>) + use<P, F>
where
    F: Fn(&P, &str, &dyn Fn(&Owner, i32)),
{
    let queue = queue.clone();
    move |change| match change {
        Change::Availability => queue.enqueue_all(),
        Change::Object { namespace, name, old, new } => {
            for state in old.into_iter().chain(new) {
                find(state, namespace, &|owner, pods| owner.enqueue(&queue, namespace, name, pods));
            }
        }
    }
}

//! Creates, changes and deletes the workloads.

use std::time::Instant;

use futures::future::join_all;
use serde_json::json;

use super::{Executor, PARALLEL_WRITES};
use crate::controllers::united_deployment::config::names;
use crate::controllers::united_deployment::config::workload::Body;
use crate::controllers::united_deployment::error::Error;
use crate::controllers::united_deployment::observe::{LiveWorkload, assignment};
use crate::controllers::united_deployment::plan::{self, Step, SubsetPlan, WorkloadChange, edit};
use crate::crd::keys::{MUTATED_ANNOTATION, SPEC_ANNOTATION, SUBSET_LABEL, WORKLOAD_NAMES_ANNOTATION};
use crate::k8s::footprint::MIB;
use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object, StringMap};
use crate::runtime::child::drift;
use crate::runtime::{Event, Problem, Propagation};

/// A workload takes at most a refused rewrite, a resize and its spec hash. More means that a webhook undoes the writes.
const WRITES_PER_WORKLOAD: u8 = 3;
const CONFLICT_RETRIES: u8 = 2;
/// Fewer large workloads are written at once, as each is rendered, sent and read back.
const BYTES_IN_FLIGHT: usize = 4 * MIB;

impl Executor<'_> {
    /// Plans again after each round of writes: a refusal leaves scaling to do, and lets a sequence move on.
    pub(super) async fn write_workloads(&mut self, subsets: &mut [SubsetPlan<'_>], revision: &str) {
        let mut writes = vec![0; subsets.len()];
        loop {
            plan::keep_unreplaced_pods(self.config, subsets);
            let steps = plan::steps(self.config.spec, subsets);
            let due = (subsets.iter_mut().zip(&mut writes).zip(steps))
                .filter(|((_, writes), _)| **writes < WRITES_PER_WORKLOAD)
                .filter_map(|((planned, writes), step)| Some((planned, writes, step?)));
            let round: Vec<_> =
                due.take((BYTES_IN_FLIGHT / self.config.template_bytes).clamp(1, PARALLEL_WRITES)).collect();
            if round.is_empty() {
                return;
            }
            let results =
                join_all(round.iter().map(|(planned, _, step)| self.write(planned, *step, revision))).await;
            for ((planned, writes, step), result) in round.into_iter().zip(results) {
                *writes += 1;
                self.take_in(planned, step, result);
            }
        }
    }

    fn take_in(&mut self, planned: &mut SubsetPlan, step: Step, result: Result<LiveWorkload, Problem>) {
        match result {
            Ok(child) => {
                self.journal.changes.extend(describe(planned, step, &child));
                if child.hashes.is_mutated
                    && planned.child.as_ref().is_some_and(|before| !before.hashes.is_mutated)
                {
                    self.journal.events.push(Event::warning(
                        drift::MUTATED_ON_WRITE,
                        drift::mutation_warning(&child.title()),
                    ));
                }
                if step == Step::Rewrite && planned.has_only_drifted() {
                    self.request.repairs.note(&child.title(), Instant::now());
                }
                if matches!(step, Step::Create | Step::Rewrite) {
                    let named = |warning| format!("subset {}: {warning}", planned.subset.name);
                    self.journal.warnings.extend(planned.warnings.iter().map(named));
                }
                planned.written(self.config, child);
            }
            Err(failure) => {
                planned.failed(step, &failure);
                self.journal.fail(failure);
            }
        }
    }

    async fn write(
        &self,
        planned: &SubsetPlan<'_>,
        step: Step,
        revision: &str,
    ) -> Result<LiveWorkload, Problem> {
        let Some(child) = &planned.child else { return self.create(planned, revision).await };
        if matches!(step, Step::Scale | Step::RecordSpecHash) {
            // Neither depends on the rest of the workload, so its ever-changing status need not make them conflict.
            let mut patch = JsonPatch::default().test("/metadata/uid", &*child.uid);
            if step == Step::Scale {
                patch = patch.set("/spec/replicas", planned.share);
            }
            if let Some(content) = edit::pending_spec_hash(planned) {
                patch = patch.set_entry(ANNOTATIONS, SPEC_ANNOTATION, Some(content));
            }
            return self.patch(child, patch).await;
        }
        // The guard also trips on the workload's status, which is busiest just when its template changes.
        let mut result = self.rewrite(planned, child, step, revision).await;
        for _ in 0..CONFLICT_RETRIES {
            if result.as_ref().is_err_and(Problem::is_stale) {
                result = self.rewrite(planned, child, step, revision).await;
            }
        }
        result
    }

    async fn rewrite(
        &self,
        planned: &SubsetPlan<'_>,
        child: &LiveWorkload,
        step: Step,
        revision: &str,
    ) -> Result<LiveWorkload, Problem> {
        let object = self.read(child).await?;
        if step != Step::Rewrite {
            return self
                .patch(child, edit::patch(&object, edit::resized(planned, child.kind, Body::of(&object))))
                .await;
        }
        let mut needs_mark = false;
        if planned.has_only_drifted() {
            self.request.repairs.check(&child.title(), Instant::now())?;
            needs_mark = drift::needs_mark(&self.objects(child.kind.resource()), &object, "spec").await?;
        }
        let mut wanted =
            edit::rewritten(planned, self.config, revision, &object).map_err(|error| error.problem())?;
        wanted.annotations.extend(needs_mark.then(|| (MUTATED_ANNOTATION.to_owned(), "true".to_owned())));
        self.patch(child, edit::patch(&object, wanted)).await
    }

    /// Reads a whole workload, provided that it is still what the plan was made for.
    pub(super) async fn read(&self, child: &LiveWorkload) -> Result<Object, Problem> {
        let is_unchanged = |object: &Object| {
            LiveWorkload::of(child.kind, object).is_some_and(|fresh| {
                (&fresh.uid, &fresh.owner, &fresh.hashes) == (&child.uid, &child.owner, &child.hashes)
            })
        };
        let object = self.objects(child.kind.resource()).get(&child.name).await?;
        object.filter(is_unchanged).ok_or_else(|| changed(&child.title()))
    }

    pub(super) async fn patch(
        &self,
        child: &LiveWorkload,
        patch: JsonPatch,
    ) -> Result<LiveWorkload, Problem> {
        let objects = self.objects(child.kind.resource());
        let sending = objects.patch(&child.name, &patch);
        drop(patch);
        self.remember(&sending.await?)
    }

    fn remember(&self, object: &Object) -> Result<LiveWorkload, Problem> {
        self.caches.record(self.config.kind, object);
        LiveWorkload::of(self.config.kind, object).ok_or_else(|| changed(object.name()))
    }

    async fn create(&self, planned: &SubsetPlan<'_>, revision: &str) -> Result<LiveWorkload, Problem> {
        let (kind, owner, subset) = (self.config.kind, self.config.name, &planned.subset.name);
        let manifest = |name: &str| {
            let body = edit::rewritten(planned, self.config, revision, &Object::default())
                .map_err(|error| error.problem())?;
            let mut manifest = body.into_manifest(kind, "", name);
            manifest["metadata"]["ownerReferences"] = json!([self.request.owner_reference()]);
            Ok::<_, Problem>(manifest)
        };
        let objects = self.objects(kind.resource());
        let remembered = self.remembered_names().remove(subset).filter(|name| names::suits(kind, name));
        let candidates = [names::usual(kind, owner, subset), names::alternative(kind, owner, subset, 1)];
        for name in remembered.iter().chain(&candidates) {
            let sending = objects.create(&manifest(name)?);
            match sending.await {
                Ok(object) => return self.remember(&object),
                Err(error) if !error.is_already_exists() => return Err(error.into()),
                Err(_) => {}
            }
            if let Some(child) = self.recognize(name, subset).await? {
                return Ok(child);
            }
        }
        let [usual, alternative] = candidates;
        Err(Error::NamesTaken(usual, alternative).problem())
    }

    /// Looks at the workload that has a wanted name. `None` means that it is a stranger.
    async fn recognize(&self, name: &str, subset: &str) -> Result<Option<LiveWorkload>, Problem> {
        let (kind, owner) = (self.config.kind, &self.request.object);
        let object = self.objects(kind.resource()).get(name).await?.ok_or_else(|| changed(name))?;
        let Some(child) = LiveWorkload::of(kind, &object).filter(|child| *child.subset == *subset) else {
            return Ok(None);
        };
        let is_watched = object.label(SUBSET_LABEL).is_some();
        if child.is_deleting || child.owner.is_namesake_of(owner) {
            Err(Problem::stale(assignment::in_the_way(&child).to_string()))
        } else if child.owner.is(owner) && !is_watched {
            let mut labelled = Body::of(&object);
            labelled.labels.insert(SUBSET_LABEL.to_owned(), subset.to_owned());
            self.patch(&child, edit::patch(&object, labelled)).await.map(Some)
        } else if child.owner.is(owner) {
            self.remember(&object).map(Some)
        } else if child.owner.is_nobody() && is_watched && *child.selector == self.config.selector {
            Err(changed(name))
        } else {
            Ok(None)
        }
    }

    pub(super) async fn retire(&mut self, retiring: &mut Vec<LiveWorkload>) {
        for child in std::mem::take(retiring) {
            match self
                .objects(child.kind.resource())
                .delete(&child.name, &child.uid, Propagation::Background)
                .await
            {
                Ok(()) => {
                    self.caches.forget(self.namespace(), &child);
                    self.journal.changes.push(format!("deleted {}", child.title()));
                }
                Err(error) => {
                    self.journal.fail(error);
                    retiring.push(child);
                }
            }
        }
    }

    fn remembered_names(&self) -> StringMap {
        let annotation = self.request.object.annotation(WORKLOAD_NAMES_ANNOTATION);
        annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Notes unusual names on the owner, so that a deleted StatefulSet comes back to its claims.
    pub(super) async fn remember_names(&mut self, subsets: &[SubsetPlan<'_>]) {
        let (kind, before) = (self.config.kind, self.remembered_names());
        let unusual = |planned: &SubsetPlan| {
            let subset = &planned.subset.name;
            let name = planned
                .child
                .as_ref()
                .map(|child| child.name.to_string())
                .or_else(|| before.get(subset).cloned())?;
            (name != names::usual(kind, self.config.name, subset)).then(|| (subset.clone(), name))
        };
        let after: StringMap = subsets.iter().filter_map(unusual).collect();
        if after != before {
            let text = json!(after).to_string();
            if let Err(error) = self
                .request
                .patch(|patch, object| patch.annotate(object, WORKLOAD_NAMES_ANNOTATION, &text))
                .await
            {
                self.journal.fail(error);
            }
        }
    }
}

fn changed(what: &str) -> Problem {
    Problem::stale(format!("{what} changed meanwhile"))
}

fn describe(planned: &SubsetPlan, step: Step, child: &LiveWorkload) -> Option<String> {
    let title = child.title();
    let is_repair = planned.child.as_ref().is_some_and(|before| before.hashes.inputs == child.hashes.inputs);
    Some(match step {
        Step::Create => format!("created {title}"),
        Step::Rewrite if is_repair && child.hashes.is_mutated => {
            format!("rewrote {title} with {} pods", planned.share)
        }
        Step::Rewrite if is_repair => format!("undid an edit of {title}"),
        Step::Rewrite if matches!(planned.change, WorkloadChange::Amend) => {
            format!("updated {title} but not its pods")
        }
        Step::Rewrite => format!("gave {title} a new pod template"),
        Step::Repartition => {
            format!("set {title} to {} pods with partition {}", planned.share, planned.partition)
        }
        Step::Scale => format!("scaled {title} to {}", planned.share),
        Step::RecordSpecHash => return None,
    })
}

//! One reconcile of one object: the only writer of status, Events and reconcile metrics.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use kube::runtime::controller::Action;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::{debug, warn};

use super::admission::Admission;
use super::history::{Memory, RIVAL_MEMORY};
use super::primaries::Primaries;
use super::pruned_fields::PrunedFields;
use super::status::{self, Stamp};
use super::{Event, Outcome, Reconciler, Request, deadline, sooner};
use crate::k8s::object::conditions_of;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::printable::printable;
use crate::runtime::{ApiError, Context, Problem, Progress};

/// Covers whatever no watch reports. A reconcile of a settled object makes no request.
pub const RESYNC: Duration = Duration::from_mins(10);

pub struct Runner<R> {
    reconciler: R,
    context: Context,
    primaries: Arc<Primaries>,
    admission: Admission,
    pruned: Mutex<PrunedFields>,
    /// By namespace and name.
    histories: Mutex<HashMap<(String, String), Memory>>,
}

impl<R: Reconciler> Runner<R> {
    pub fn new(reconciler: R, context: Context, primaries: Arc<Primaries>) -> Self {
        Self {
            reconciler,
            context,
            primaries,
            admission: Admission::new(R::CONCURRENCY),
            pruned: Mutex::default(),
            histories: Mutex::default(),
        }
    }

    pub async fn reconcile(&self, due: &Object) -> Action {
        // It may have changed, or gone, while it waited for its turn.
        let latest = async || self.reconcile_now(self.primaries.get(due.namespace(), due.name())?).await;
        // kube keeps a timer even for an object that has gone, so the resync is not left to it.
        let pause = self.admission.admit(due, latest).await.filter(|pause| *pause < 2 * RESYNC);
        pause.map_or_else(Action::await_change, Action::requeue)
    }

    /// Returns when to come back.
    async fn reconcile_now(&self, object: Arc<Object>) -> Option<Duration> {
        let timer = self.context.metrics().start_reconcile(R::NAME);
        let key = (object.namespace().to_owned(), object.name().to_owned());
        let uid = object.uid().to_owned();
        // kube never runs two reconciles of one object, so the history can be taken out meanwhile.
        let mut history = self.histories.lock().remove(&key).unwrap_or_default();
        let (failure, requeue_after) = self.attempt(object, &mut history).await;

        match &failure {
            Some(failure) if history.is_routine(failure) => {
                debug!(error = printable(&failure.message), "acted on an outdated view; retrying");
                timer.finish("stale", None);
            }
            Some(failure) => {
                if history.is_news(failure) {
                    warn!(
                        reason = failure.reason,
                        error = printable(&failure.message),
                        "reconcile failed; retrying"
                    );
                }
                timer.finish("error", Some(failure.reason));
            }
            None => {
                history.succeed();
                timer.finish("success", None);
            }
        }
        let retry = failure.map(|_| history.back_off());
        if self.primaries.get(&key.0, &key.1).is_some_and(|stored| stored.uid() == uid) {
            self.histories.lock().insert(key, history);
        } else {
            self.reconciler.forget(&key.0, &key.1);
        }
        sooner(requeue_after, retry)
    }

    pub fn forget(&self, namespace: &str, name: &str) {
        self.histories.lock().remove(&(namespace.to_owned(), name.to_owned()));
        self.reconciler.forget(namespace, name);
    }

    /// A fresh list does not say which objects went, or were replaced, while the watch was down.
    pub fn forget_unlisted(&self) {
        let mut histories = self.histories.lock();
        histories.values_mut().for_each(Memory::lose_track_of_status);
        for ((namespace, name), _) in
            histories.extract_if(|key, _| self.primaries.get(&key.0, &key.1).is_none())
        {
            self.reconciler.forget(&namespace, &name);
        }
    }

    async fn attempt(
        &self,
        object: Arc<Object>,
        history: &mut Memory,
    ) -> (Option<Problem>, Option<Duration>) {
        let mut request = Request {
            conditions: conditions_of(&object),
            object,
            now: self.context.now(),
            repairs: std::mem::take(&mut history.repairs),
            api: self.context.api().clone(),
            primaries: self.primaries.clone(),
        };
        let mut outcome = if history.has_rival(request.object.raw("status"), Instant::now()) {
            standing_back()
        } else {
            // A bug that one object sets off must not stop the others.
            let reconcile = AssertUnwindSafe(self.reconciler.reconcile(&mut request)).catch_unwind();
            let attempt = tokio::select! {
                biased;
                // A reconcile may end at any write, and the end of the list enqueues every object.
                () = self.primaries.outdated() => Ok(Outcome::default()),
                attempt = reconcile => attempt,
            };
            attempt.unwrap_or_else(|_| Outcome {
                failure: Some(Problem::failure(
                    "InternalError",
                    "the controller panicked; please report this",
                )),
                ..Outcome::default()
            })
        };
        let is_outdated = outcome.failure.as_ref().is_some_and(|failure| history.is_routine(failure));
        let mut fields = outcome.status.map(|fields| json!(fields));
        // A lasting failure that has left nothing to report must still not pass for a settled object.
        if let Some(failure) = &outcome.failure
            && fields.is_none()
            && outcome.progress == Progress::Settled
            && history.keeps_failing()
            && let Some(conditions) = status::left_standing(&request.object, &request.conditions, failure)
        {
            fields = Some(request.object.field("status"));
            (outcome.conditions, outcome.progress) = (conditions, failure.progress());
        }
        if let Some(fields) = fields
            && !is_outdated
        {
            let stamp = Stamp {
                generation: request.object.generation(),
                is_paused: request.is_paused(),
                previous: &request.conditions,
                now: request.now,
            };
            let stored = request.object.field("status");
            let forms = |summary| {
                status::forms(status::compose(fields.clone(), outcome.conditions.clone(), summary, &stamp))
            };
            let is_stored = |summary| forms(summary).any(|form| self.pruned.lock().is_stored(&form, &stored));
            let (summary, left) = deadline::judge(outcome.progress, &stamp, is_stored);
            outcome.requeue_after = sooner(outcome.requeue_after, left);
            if !is_stored(summary.clone())
                && let Err(error) = self.store_status(&request, forms(summary), history).await
            {
                if !error.is_conflict() {
                    history.may_have_written_status();
                }
                outcome.failure.get_or_insert(error.into());
            }
        }
        for event in history.without_repeats(outcome.events) {
            event.publish(&request).await;
        }
        history.repairs = request.repairs;
        (outcome.failure, outcome.requeue_after)
    }

    /// Writes the first of `forms` that the object has room for.
    async fn store_status(
        &self,
        request: &Request,
        forms: impl Iterator<Item = Value>,
        history: &mut Memory,
    ) -> Result<(), ApiError> {
        let (object, mut result) = (&request.object, Ok(()));
        let objects = request.api.objects(request.resource(), object.namespace());
        for wanted in forms {
            let patch = JsonPatch::guarded(object.resource_version()).set("/status", wanted.clone());
            match objects.patch_status(object.name(), &patch).await {
                Err(error) if error.is_too_large() => result = Err(error),
                answer => {
                    let stored = self.primaries.record(answer?);
                    self.pruned.lock().learn(&wanted, &stored.field("status"));
                    history.wrote_status(stored.raw("status"));
                    return Ok(());
                }
            }
        }
        result
    }
}

fn standing_back<Status>() -> Outcome<Status> {
    let note = "another controller keeps writing this object's status, so Trefoil leaves the object alone; \
                stop that controller, or run Trefoil with --api-group";
    Outcome {
        events: vec![Event::warning("AnotherController", note)],
        requeue_after: Some(RIVAL_MEMORY),
        ..Outcome::default()
    }
}

//! `abort`, `promote` and `restart`.

use k8s_openapi::jiff::Timestamp;

use super::failure::{Exit, Failure};
use super::health::{Health, State, cause};
use super::session::Session;
use super::target::{Named, Target};
use super::wait::{Ending, Step};
use crate::controllers::UNITED_DEPLOYMENT;
use crate::crd::Condition;
use crate::crd::keys::{ABORT_ANNOTATION, PROMOTE_ANNOTATION, RESTART_ANNOTATION, ROLLOUT_ANNOTATION};
use crate::crd::united_deployment::{ROLLED_BACK, Status};
use crate::k8s::object::conditions_of;
use crate::k8s::{Object, json};

#[derive(Debug, clap::Args)]
#[group(id = "rollout")]
pub struct Args {
    #[command(flatten)]
    pub target: Named,
    #[command(flatten)]
    pub ending: Ending,
}

/// The revision of the spec, and the stable one.
pub fn revisions(object: &Object) -> (String, String) {
    let status: Status = object.parse("status").unwrap_or_default();
    (status.updated_revision.unwrap_or_default(), status.current_revision.unwrap_or_default())
}

impl Args {
    /// The object, once status names the revision of its present spec.
    pub async fn observed(&self, session: &Session) -> Result<(Target, Object), Failure> {
        let target = self.target.clone().of(&UNITED_DEPLOYMENT)?;
        session.get_unpaused(&target).await?;
        let object = self.ending.patience.fresh(session, &target).await?;
        Ok((target, object))
    }
}

pub async fn abort(session: &Session, args: Args) -> Result<(), Failure> {
    let (target, object) = args.observed(session).await?;
    let (revision, stable) = revisions(&object);
    let finished = || {
        Failure::new(format!("{target} has no rollout under way; `kubectl trefoil undo {target}` goes back"))
    };
    if revision == stable {
        return Err(finished());
    }
    session.change(&target, &object, |patch, live| patch.annotate(live, ABORT_ANNOTATION, &revision)).await?;
    let end = args.ending.patience.on(session, &target, |object, health| {
        let (conditions, (now, stable)) = (conditions_of(object), revisions(object));
        match Condition::find(&conditions, ROLLED_BACK) {
            Some(it) if it.is_true() => {
                let text = format!("{target} runs {stable} again. The spec still has {revision}: mend it, or run `kubectl trefoil undo {target}`");
                Ok(Step::Done((object.clone(), text)))
            }
            Some(it) if it.reason != "Aborted" => Ok(Step::Waiting(cause(&it.reason, &it.message))),
            Some(it) => Err(Failure::new(&it.message)),
            None if now == stable => Err(finished()),
            None => Err(Failure::new(format!("{target} is not aborted, since its spec has moved on: {}", health.cause()))),
        }
    });
    args.ending.follow(session, &target, &format!("aborting revision {revision}"), end).await
}

pub async fn promote(session: &Session, args: Args) -> Result<(), Failure> {
    let (target, before) = args.observed(session).await?;
    let ((revision, stable), stood) = (revisions(&before), Health::of(target.kind, &before));
    let nothing = || Failure::new(format!("{target} stands at no gate, soak or failure: {}", stood.cause()));
    if stood.reason == "RolloutPaused" {
        return Err(Failure::with(
            Exit::Paused,
            format!("{target} is left as it is; first run `kubectl trefoil resume {target}`"),
        ));
    }
    if revision == stable || stood.reason == "Aborted" {
        return Err(nothing());
    }
    session
        .change(&target, &before, |patch, live| patch.annotate(live, PROMOTE_ANNOTATION, &revision))
        .await?;
    // Trefoil takes the annotation away in the write that records the promotion, and writes status after that.
    let end = args.ending.patience.on(session, &target, |object, health| {
        if object.annotation(PROMOTE_ANNOTATION).is_some() {
            return Err(Failure::new(format!("{target} is not promoted: {}", health.cause())));
        }
        if object.annotation(ROLLOUT_ANNOTATION) == before.annotation(ROLLOUT_ANNOTATION) {
            return Err(nothing());
        }
        if object.raw("status") == before.raw("status") {
            return Ok(Step::Waiting("Trefoil has yet to write status".into()));
        }
        let state = if health.state == State::Ready { "is ready" } else { "goes on" };
        Ok(Step::Done((object.clone(), format!("{target} {state}: {}", health.message))))
    });
    args.ending.follow(session, &target, &format!("promoting revision {revision}"), end).await
}

pub async fn restart(session: &Session, args: Args) -> Result<(), Failure> {
    let target = args.target.of(&UNITED_DEPLOYMENT)?;
    let object = session.get_unpaused(&target).await?;
    let mut templates = object.field("spec")["template"].take();
    for template in
        templates.as_object_mut().into_iter().flat_map(|it| it.values_mut()).filter(|it| it.is_object())
    {
        let annotations = json::slot(template, "spec.template.metadata.annotations");
        *json::entry(annotations, RESTART_ANNOTATION) = Timestamp::now().to_string().into();
    }
    session.change(&target, &object, |patch, _| patch.set("/spec/template", templates.clone())).await?;
    args.ending.settle(session, &target, &format!("restarting {target}")).await
}

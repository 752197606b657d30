//! `history` and `undo`.

use std::collections::BTreeMap;

use anstream::print;
use serde::Deserialize;
use serde_json::json;

use super::failure::Failure;
use super::health::Health;
use super::output::{Output, Tone, age, heading, plain, print_json, table};
use super::rollout::{self, revisions};
use super::session::Session;
use super::target::Named;
use crate::controllers::UNITED_DEPLOYMENT;
use crate::controllers::united_deployment::compare::{compare, spec_at};
use crate::crd::drop_empty_keys;
use crate::crd::keys::{ABORT_ANNOTATION, CHANGE_CAUSE_ANNOTATION, REVISION_HASH_LABEL};
use crate::crd::united_deployment::{Spec, UnitedDeployment};
use crate::k8s::patch::ANNOTATIONS;
use crate::k8s::{JsonPatch, Object, builtin};

#[derive(Debug, clap::Args)]
#[group(id = "history")]
pub struct Args {
    #[command(flatten)]
    target: Named,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    of: rollout::Args,
    /// A number or name from `history` [default: the stable revision during a rollout, or else the one before]
    #[arg(long, value_name = "REVISION")]
    to_revision: Option<String>,
}

fn number(revision: &Object) -> i64 {
    revision.parse("revision").unwrap_or_default()
}

/// Oldest first.
async fn stored(session: &Session, owner: &Object) -> Result<Vec<Object>, Failure> {
    let mut found = session
        .api
        .objects(&builtin::CONTROLLER_REVISION, owner.namespace())
        .list(REVISION_HASH_LABEL)
        .await?;
    found.retain(|it| it.controller().is_some_and(|it| it.uid == owner.uid()));
    found.sort_by_key(number);
    Ok(found)
}

pub async fn list(session: &Session, args: Args) -> Result<(), Failure> {
    let object = session.get(&args.target.of(&UNITED_DEPLOYMENT)?).await?;
    let (stored, (current, stable)) = (stored(session, &object).await?, revisions(&object));
    let (mut entries, mut rows) =
        (Vec::new(), vec![heading(&["REVISION", "NAME", "ROLE", "AGE", "CHANGES", "CAUSE"])]);
    for (position, revision) in stored.iter().enumerate() {
        let name = revision.name();
        let changes = stored[..position]
            .last()
            .and_then(|before| changes(&object, before, revision))
            .unwrap_or_default();
        let is_aborted = object.annotation(ABORT_ANNOTATION) == Some(name) && name != stable;
        let roles = [("current", name == current), ("stable", name == stable), ("aborted", is_aborted)];
        let roles: Vec<_> = roles.into_iter().filter(|(_, applies)| *applies).map(|(role, _)| role).collect();
        let (created, cause) =
            (revision.metadata.creation_timestamp.as_ref(), revision.annotation(CHANGE_CAUSE_ANNOTATION));
        entries.push(json!({"revision": number(revision), "name": name, "roles": roles, "created": created, "changes": changes, "cause": cause}));
        rows.push(vec![
            plain(number(revision).to_string()),
            plain(name),
            (if is_aborted { Tone::Bad } else { Tone::Good }, roles.join(",")),
            plain(created.map(|it| age(it.0)).unwrap_or_default()),
            plain(changes),
            plain(cause.unwrap_or_default()),
        ]);
    }
    if args.output.is_json() {
        print_json(&entries.into());
    } else {
        print!("{}", table(rows));
    }
    Ok(())
}

/// What differs between two revisions. A change that some subsets lack names the others.
fn changes(owner: &Object, before: &Object, after: &Object) -> Option<String> {
    let [before, after] = [before, after].map(|revision| {
        let mut spec = spec_at(&owner.field("spec"), revision)?;
        drop_empty_keys::<UnitedDeployment>(&mut spec);
        Spec::deserialize(spec).ok()
    });
    let subsets = compare(owner.name(), Some(&before?), &after?).ok()?;
    let mut by_change = BTreeMap::<_, Vec<_>>::new();
    for it in subsets.iter().filter(|it| !it.changes.is_empty()) {
        by_change.entry(&it.changes).or_default().push(&*it.subset);
    }
    let described = by_change.into_iter().map(|(change, names)| {
        if names.len() == subsets.len() {
            change.clone()
        } else {
            format!("{change} in {}", names.join(", "))
        }
    });
    Some(described.collect::<Vec<_>>().join("; "))
}

pub async fn undo(session: &Session, UndoArgs { of, to_revision }: UndoArgs) -> Result<(), Failure> {
    let (target, object) = of.observed(session).await?;
    let (stored, (current, stable)) = (stored(session, &object).await?, revisions(&object));
    // A spec that is refused has no revision.
    let is_refused = Health::of(target.kind, &object).reason == "InvalidSpec";
    let chosen = match &to_revision {
        Some(wanted) => stored.iter().find(|it| it.name() == wanted || number(it).to_string() == *wanted),
        None if is_refused || current != stable => stored.iter().find(|it| it.name() == stable),
        None => stored
            .iter()
            .rfind(|it| it.name() != current && Some(it.name()) != object.annotation(ABORT_ANNOTATION)),
    };
    let Some((revision, mut spec)) = chosen.and_then(|it| Some((it, spec_at(&object.field("spec"), it)?)))
    else {
        let missing = to_revision.map_or("earlier revision".into(), |wanted| format!("revision {wanted}"));
        return Err(Failure::new(format!(
            "{target} has no {missing}; `kubectl trefoil history {target}` lists them"
        )));
    };
    let [template, topology] = ["template", "topology"].map(|field| spec[field].take());
    let edit = |patch: JsonPatch, live: &Object| {
        let patch = patch.set("/spec/template", template.clone()).set("/spec/topology", topology.clone());
        let remove = |patch: JsonPatch, key| patch.set_entry(ANNOTATIONS, key, None);
        let patch = if live.annotation(ABORT_ANNOTATION) == Some(revision.name()) {
            remove(patch, ABORT_ANNOTATION)
        } else {
            patch
        };
        // Otherwise the revision would take on the cause of the change that is undone.
        match revision.annotation(CHANGE_CAUSE_ANNOTATION) {
            Some(cause) => patch.annotate(live, CHANGE_CAUSE_ANNOTATION, cause),
            None if live.annotation(CHANGE_CAUSE_ANNOTATION).is_some() => {
                remove(patch, CHANGE_CAUSE_ANNOTATION)
            }
            None => patch,
        }
    };
    session.change(&target, &object, edit).await?;
    of.ending.settle(session, &target, &format!("going back to revision {}", revision.name())).await
}

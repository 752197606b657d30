//! Creates, adopts and updates one child.

use std::sync::Arc;
use std::time::Instant;

use super::Executor;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::host::{Host, check_child};
use crate::controllers::cluster::plan::child::{Update, content_hash, creation, update};
use crate::controllers::cluster::resources::child::Child;
use crate::crd::keys::{MUTATED_ANNOTATION, SPEC_ANNOTATION};
use crate::k8s::{JsonPatch, Object, json};
use crate::runtime::Event;
use crate::runtime::child::drift;
use crate::runtime::child::hashes::is_mutated;
use crate::runtime::child::write::Write;

impl Executor<'_> {
    pub(super) async fn apply(&mut self, child: &Child, has_written: &mut bool) -> Result<(), Error> {
        let (live, owner) = (self.find(child).await?, &self.seen.owner);
        // The later phases must see one that only the server had, even if it is not written.
        if let Some(live) = &live
            && self.seen.child(child.kind, &child.name).is_none()
        {
            self.seen.children.push((child.id(), live.clone()));
        }
        let patch = |patch| Write::Patch { name: child.name.clone(), patch };
        let (resource, cache) = self.host.watched(child.kind)?;
        let objects = self.host.objects(resource);
        let (title, mut change) = (
            format!("{} {}", child.kind.name(), child.name),
            live.as_ref().map(|live| update(child, live, owner)),
        );
        let is_repair = matches!(change, Some(Update::Repair(_)));
        if let Some(live) = live.as_ref().filter(|_| is_repair && self.hold.is_none()) {
            self.request.repairs.check(&title, Instant::now())?;
            if drift::needs_mark(&objects, live, child.kind.body_field()).await? {
                let mut marked = child.clone();
                *json::entry(json::slot(&mut marked.object, "metadata.annotations"), MUTATED_ANNOTATION) =
                    "true".into();
                change = Some(update(&marked, live, owner));
                self.results
                    .events
                    .push(Event::warning(drift::MUTATED_ON_WRITE, drift::mutation_warning(&title)));
            }
        }
        let (write, reason) = match change {
            None => {
                let mut object = creation(child, owner);
                object["apiVersion"] = resource.api_version.clone().into();
                (Write::Create(object), Some("Created"))
            }
            Some(Update::Nothing) => return Ok(()),
            Some(Update::Metadata(_)) if self.hold.is_some() => return Ok(()),
            Some(Update::Metadata(change)) => (patch(change), None),
            Some(Update::Adjustment(change)) => (patch(change), Some("Adjusted")),
            Some(Update::Rewrite(change) | Update::Repair(change)) => (patch(change), Some("Updated")),
        };
        if let Some(hold) = &self.hold {
            return Err(hold.clone());
        }
        if live.as_ref().is_some_and(|live| live.controller().is_none()) {
            self.request.confirm_existence().await?;
        }
        let written = write.send(&objects, &cache).await?;
        *has_written = true;
        let content_of = |object: &Object| content_hash(child.kind, object.field(child.kind.body_field()));
        let content = content_of(&written);
        // A write that changes nothing, as after a restart by Reloader, undoes nobody's edit.
        if is_repair && live.is_some_and(|live| content_of(&live) != content) {
            self.request.repairs.note(&title, Instant::now());
        }
        // Only StatefulSets get Events: the other children merely go with them.
        if let (Some(reason), ChildKind::StatefulSet) = (reason, child.kind) {
            let (action, replicas) = (reason.to_lowercase(), &child.object["spec"]["replicas"]);
            let event =
                Event::normal(reason, format!("{action} StatefulSet {}; replicas: {replicas}", child.name));
            if !self.results.events.contains(&event) {
                self.results.events.push(event);
            }
        }

        if written.annotation(SPEC_ANNOTATION) != Some(&content) && !is_mutated(&written) {
            // Unguarded, since the hash is that of this write whatever has happened since.
            patch(JsonPatch::default().annotate(&written, SPEC_ANNOTATION, &content))
                .send(&objects, &cache)
                .await?;
        }
        Ok(())
    }

    async fn find(&self, child: &Child) -> Result<Option<Arc<Object>>, Error> {
        let (Host { context, names, .. }, kind) = (self.host, child.kind);
        let (resource, cache) = self.host.watched(kind)?;
        let live = cache.get_or_fetch(context.api(), resource, &names.namespace, &child.name).await?;
        if let Some(live) = &live {
            check_child(&self.seen.cluster, child.component, kind.name(), live)?;
            if live.is_deleting() {
                return Err(Error::ChildTerminating(format!("{} {}", kind.name(), child.name)));
            }
        }
        Ok(live)
    }
}

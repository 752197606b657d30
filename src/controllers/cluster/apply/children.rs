//! Creates, adopts and updates one child.

use std::sync::Arc;

use super::Executor;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::host::{Host, check_child};
use crate::controllers::cluster::plan::child::{Update, content_hash, creation, update};
use crate::controllers::cluster::resources::child::Child;
use crate::crd::keys::SPEC_ANNOTATION;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::Event;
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
        let (write, reason) = match live.as_ref().map(|live| update(child, live, owner)) {
            None => (Write::Create(creation(child, owner)), Some("Created")),
            Some(Update::Nothing) => return Ok(()),
            Some(Update::Metadata(_)) if self.hold.is_some() => return Ok(()),
            Some(Update::Metadata(change)) => (patch(change), None),
            Some(Update::Adjustment(change)) => (patch(change), Some("Adjusted")),
            Some(Update::Rewrite(change)) => (patch(change), Some("Updated")),
        };
        if let Some(hold) = &self.hold {
            return Err(hold.clone());
        }
        if live.is_some_and(|live| live.controller().is_none()) {
            self.request.confirm_existence().await?;
        }
        let (objects, cache) =
            (self.host.objects(child.kind.resource()), self.host.caches.children(child.kind));
        let written = write.send(&objects, cache).await?;
        *has_written = true;
        // Only StatefulSets get Events: the other children merely go with them.
        if let (Some(reason), ChildKind::StatefulSet) = (reason, child.kind) {
            let (action, replicas) = (reason.to_lowercase(), &child.object["spec"]["replicas"]);
            let event =
                Event::normal(reason, format!("{action} StatefulSet {}; replicas: {replicas}", child.name));
            if !self.results.events.contains(&event) {
                self.results.events.push(event);
            }
        }
        let content = content_hash(child.kind, written.field(child.kind.body_field()));
        if written.annotation(SPEC_ANNOTATION) != Some(&content) {
            // Unguarded, since the hash is that of this write whatever has happened since.
            patch(JsonPatch::default().annotate(&written, SPEC_ANNOTATION, &content))
                .send(&objects, cache)
                .await?;
        }
        Ok(())
    }

    async fn find(&self, child: &Child) -> Result<Option<Arc<Object>>, Error> {
        let (Host { context, caches, names, .. }, kind) = (self.host, child.kind);
        let live = caches
            .children(kind)
            .get_or_fetch(context.api(), kind.resource(), &names.namespace, &child.name)
            .await?;
        if let Some(live) = &live {
            check_child(&self.seen.cluster, child.component, kind.name(), live)?;
            if live.is_deleting() {
                return Err(Error::ChildTerminating(format!("{} {}", kind.name(), child.name)));
            }
        }
        Ok(live)
    }
}

//! The ControllerRevisions: one for each distinct template.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::controllers::united_deployment::config::{Config, normalize};
use crate::controllers::united_deployment::observe::Revision;
use crate::crd::keys::{INPUTS_ANNOTATION, REVISION_HASH_LABEL};
use crate::k8s::json;

const DEFAULT_LIMIT: i32 = 10;

pub struct Revisions {
    /// The name of the template's revision.
    pub target: String,
    normalized_hash: String,
    /// The revisions that mean the same as the template, with the target first if it exists.
    matching: Vec<Arc<Revision>>,
    /// The rest, oldest first.
    others: Vec<Arc<Revision>>,
}

/// What makes the template's revision the newest.
#[derive(Debug, PartialEq)]
pub enum Promotion {
    Create(Value),
    Renumber(i64),
}

impl Revisions {
    /// `in_use` are the revisions that workloads or status name.
    pub fn new(config: &Config, mut revisions: Vec<Arc<Revision>>, in_use: &[&str]) -> Self {
        let normalized_hash = normalize::of_templates(json!(config.spec.template));
        // Applying the original manifest again drops the defaults that Kruise's webhook added.
        let defaulted = revisions.iter().any(|revision| revision.is_inherited).then(|| {
            let mut templates = json!(config.spec.template);
            if let Some(pods) = templates.pointer_mut("/statefulSetTemplate/spec/template") {
                normalize::add_kruise_defaults(pods);
            }
            normalize::of_templates(templates)
        });
        revisions.sort_by_key(|revision| revision.number);
        let (mut matching, others): (Vec<_>, Vec<_>) = revisions.into_iter().partition(|revision| {
            *revision.normalized_hash == normalized_hash
                || (revision.is_inherited && defaulted.as_deref() == Some(&revision.normalized_hash))
        });
        matching.sort_by_key(|revision| (!in_use.contains(&&*revision.name), !revision.is_inherited));
        let target = matching
            .first()
            .map_or_else(|| config.revision_name(&normalized_hash), |first| first.name.to_string());
        Self { target, normalized_hash, matching, others }
    }

    pub fn lacks_target(&self) -> bool {
        self.matching.is_empty()
    }

    pub fn matching_names(&self) -> Vec<&str> {
        self.matching.iter().map(|revision| &*revision.name).collect()
    }

    pub fn orphans(&self) -> impl Iterator<Item = &Revision> {
        self.matching
            .iter()
            .chain(&self.others)
            .map(Arc::as_ref)
            .filter(|revision| revision.owner.is_nobody())
    }

    pub fn promotion(&self, config: &Config) -> Option<Promotion> {
        let newest = self.others.last().map_or(0, |revision| revision.number);
        let next = newest.saturating_add(1);
        match self.matching.first() {
            Some(target) => (target.number < newest).then_some(Promotion::Renumber(next)),
            None => Some(Promotion::Create(self.manifest(config, next))),
        }
    }

    /// The oldest revisions beyond the limit, apart from the target and those in use.
    pub fn expired(&self, config: &Config, in_use: &[&str]) -> Vec<&Revision> {
        let limit = usize::try_from(config.spec.revision_history_limit.unwrap_or(DEFAULT_LIMIT)).unwrap_or(0);
        let excess = (self.others.len() + self.matching.len().max(1)).saturating_sub(limit);
        let spare = self.others.iter().chain(self.matching.iter().skip(1));
        spare.map(Arc::as_ref).filter(|revision| !in_use.contains(&&*revision.name)).take(excess).collect()
    }

    fn manifest(&self, config: &Config, number: i64) -> Value {
        let mut templates = json!(config.spec.template);
        templates["$patch"] = "replace".into();
        let mut labels = config.template_labels().clone();
        *json::entry(&mut labels, REVISION_HASH_LABEL) = self.target.rsplit('-').next().into();
        json!({
            "apiVersion": "apps/v1",
            "kind": "ControllerRevision",
            "metadata": {"name": self.target, "labels": labels, "annotations": {INPUTS_ANNOTATION: self.normalized_hash}},
            "data": {"spec": {"template": templates}},
            "revision": number,
        })
    }
}

//! What a front passes on to its Cluster, and when.

use kube::core::ApiResource;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::crd::cluster::DELETING;
use crate::crd::keys::{
    ABANDON_ANNOTATION, ACCEPT_KEYS_ANNOTATION, ANY_VERSION_ANNOTATION, BACKUP_REQUESTED_ANNOTATION,
    DEFAULT_REQUESTS_ANNOTATION, DISCARD_ANNOTATION, FORMER_OWNERS_ANNOTATION, FOUNDED_ANNOTATION,
    FRONT_ANNOTATION, IGNORE_BACKUPS_ANNOTATION, LIST_REQUESTED_ANNOTATION, PAUSED_ANNOTATION,
    PROTECTION_LABEL, TAKE_OVER_ANNOTATION,
};
use crate::crd::{Condition, RECONCILING, STALLED};
use crate::k8s::hash::hash;
use crate::k8s::object::conditions_of;
use crate::k8s::patch::LABELS;
use crate::k8s::{JsonPatch, Object, StringMap};
use crate::runtime::child::metadata::{Metadata, set_metadata};
use crate::runtime::child::owner::set_controller;
use crate::runtime::child::write::Write;
use crate::runtime::{Deadline, Progress};

const VERSION: u32 = 1;
/// The Cluster has these for as long as the front does.
const SETTINGS: [&str; 7] = [
    ACCEPT_KEYS_ANNOTATION,
    PAUSED_ANNOTATION,
    IGNORE_BACKUPS_ANNOTATION,
    ANY_VERSION_ANNOTATION,
    DISCARD_ANNOTATION,
    DEFAULT_REQUESTS_ANNOTATION,
    ABANDON_ANNOTATION,
];
/// Each value goes down once, since a person may also give the Cluster itself a newer one.
const COMMANDS: [&str; 3] = [BACKUP_REQUESTED_ANNOTATION, LIST_REQUESTED_ANNOTATION, TAKE_OVER_ANNOTATION];

/// The fields with which a Cluster's deletion destroys its data, in each spelling.
const AUTO_DELETE: [&str; 3] =
    ["/storage/etcd/autoDeletePVCs", "/etcd/autoDeletePVCs", "/persistence/autoDeletePVCs"];

/// What a front has last passed on. It is on the Cluster, and its keys are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    version: u32,
    /// The front's UID. It is empty once the front has let the Cluster go.
    pub front: String,
    /// How often the Cluster has changed hands.
    serial: u32,
    /// The hash of the spec, and the generation that the Cluster got by it.
    inputs: String,
    generation: i64,
    /// Whether the Cluster still has the spec that k0smotron gave it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
    /// The labels and annotations that it has from the front.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    passed: StringMap,
    /// The address ranges that the Cluster was given, which must outlast any edit.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub network: Value,
}

impl Record {
    /// `None` also for one that is garbled, or of a later release.
    pub fn of(cluster: &Object) -> Option<Self> {
        let record: Self = serde_json::from_str(cluster.annotation(FRONT_ANNOTATION)?).ok()?;
        (record.version == VERSION).then_some(record)
    }

    /// Whether a spec has gone down, or been taken to have.
    pub fn has_spec(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// A word for the Cluster and its present holder, which no later holder shares.
    pub fn tenure(cluster: &Object) -> String {
        let Self { front, serial, .. } = Self::of(cluster).unwrap_or_default();
        hash(&json!([cluster.uid(), front, serial]))
    }

    /// Frees the Cluster for whichever front of its name comes next.
    pub fn release(cluster: &Object) -> Option<Write> {
        Self { front: String::new(), ..Self::of(cluster)? }.store(cluster)
    }

    /// For a Cluster that was just written. The server's defaults can make a new spec equal to the one before.
    pub(super) fn correction(written: &Object, policy: SpecPolicy) -> Option<Write> {
        let record = Self { generation: written.generation(), ..Self::of(written)? };
        record.store(written).filter(|_| policy != SpecPolicy::Keep)
    }

    fn store(&self, cluster: &Object) -> Option<Write> {
        Write::patch(cluster, |patch| patch.annotate(cluster, FRONT_ANNOTATION, &json!(self).to_string()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpecPolicy {
    /// The Cluster gets the front's spec, and hand edits are undone.
    Follow,
    /// Its present spec stands for the front's, until that changes.
    Adopt,
    /// Only labels and annotations are passed on, and the wish to keep the data.
    Keep,
}

/// A front, and the Cluster that it asks for.
pub struct Front<'a> {
    pub object: &'a Object,
    pub cluster_name: &'a str,
    pub spec: Value,
    pub metadata: Metadata,
    /// For the record.
    pub network: Value,
    /// Whether the tenant has run. A Cluster that is made again then starts neither empty nor with new keys.
    pub has_run: bool,
    /// The UIDs of what controls the children of a Cluster that is taken over from k0smotron.
    pub former_owners: Vec<String>,
}

impl Front<'_> {
    /// Whether `cluster` has the front's spec, and its status is about that.
    pub fn is_observed_by(&self, cluster: &Object) -> bool {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            observed_generation: i64,
        }
        let observed = cluster.parse("status").map(|status: Status| status.observed_generation);
        Record::of(cluster).is_some_and(|record| self.has_passed_spec(&record, cluster))
            && observed == Ok(cluster.generation())
    }

    fn has_passed_spec(&self, record: &Record, cluster: &Object) -> bool {
        record.generation == cluster.generation() && record.inputs == hash(&self.spec)
    }

    /// The server's defaults may put back what a spec only leaves out. A wrong guess could then hide a hand edit.
    fn next_generation(&self, live: &Object) -> i64 {
        let mut merged = live.field("spec");
        json_patch::merge(&mut merged, &self.spec);
        if merged == live.field("spec") { 0 } else { live.generation() + 1 }
    }

    pub(super) fn creation(&self, resource: &ApiResource) -> Write {
        let mut metadata = self.metadata.of_new(self.cluster_name);
        let [labels, annotations] =
            [&mut metadata.labels, &mut metadata.annotations].map(Option::get_or_insert_default);
        if self.has_run {
            annotations.insert(FOUNDED_ANNOTATION.into(), "true".into());
        }
        let record = Record { inputs: hash(&self.spec), generation: 1, ..Record::default() };
        self.pass_on(record, labels, annotations);
        Write::Create(json!({
            "apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": self.spec,
        }))
    }

    pub(super) fn update(&self, live: &Object, policy: SpecPolicy) -> Option<Write> {
        let (mut record, mut is_spec_due) = (Record::of(live).unwrap_or_default(), false);
        if policy != SpecPolicy::Keep && !self.has_passed_spec(&record, live) {
            record.is_adopted = policy == SpecPolicy::Adopt;
            is_spec_due = !record.is_adopted && live.field("spec") != self.spec;
            record.inputs = hash(&self.spec);
            record.generation = if is_spec_due { self.next_generation(live) } else { live.generation() };
        }
        let [mut labels, mut annotations] = self.metadata.merged_into(live);
        self.pass_on(record, &mut labels, &mut annotations);
        Write::patch(live, |patch: JsonPatch| {
            let patch = set_metadata(patch, live, &labels, &annotations);
            let patch = set_controller(patch, live, self.metadata.owner.as_ref());
            match policy {
                _ if is_spec_due => patch.set("/spec", self.spec.clone()),
                SpecPolicy::Keep => keep_data(patch, self.object, live),
                _ => patch,
            }
        })
    }

    /// Adds what a person has set on the front, and the record. What a person has set on the Cluster itself stays.
    fn pass_on(&self, mut record: Record, labels: &mut StringMap, annotations: &mut StringMap) {
        let before = std::mem::take(&mut record.passed);
        let mut pass = |entries: &mut StringMap, key: &str, value: Option<&str>| {
            let passed = before.get(key).map(String::as_str);
            match value {
                Some(_) if COMMANDS.contains(&key) && passed == value => {}
                Some(value) => drop(entries.insert(key.into(), value.into())),
                None if entries.get(key).map(String::as_str) == passed => drop(entries.remove(key)),
                None => {}
            }
            record.passed.extend(value.map(|value| (key.into(), value.into())));
        };
        pass(labels, PROTECTION_LABEL, self.object.label(PROTECTION_LABEL));
        for key in SETTINGS.into_iter().chain(COMMANDS) {
            pass(annotations, key, self.object.annotation(key));
        }
        if record.front != self.object.uid() {
            (record.front, record.serial) = (self.object.uid().to_owned(), record.serial.wrapping_add(1));
            if !self.former_owners.is_empty() {
                annotations.insert(FORMER_OWNERS_ANNOTATION.into(), self.former_owners.join(","));
            }
        }
        let record = Record { version: VERSION, network: self.network.clone(), ..record };
        annotations.insert(FRONT_ANNOTATION.into(), json!(record).to_string());
    }
}

/// Passes on only what protects the data. No pause or fault holds that back, since the Cluster may be deleted meanwhile.
pub(super) fn safeguard(front: &Object, live: &Object) -> Option<Write> {
    let is_protected = |object: &Object| object.label(PROTECTION_LABEL) == Some("true");
    Write::patch(live, |mut patch| {
        if is_protected(front) && !is_protected(live) {
            let mut labels = live.metadata.labels.clone().unwrap_or_default();
            labels.insert(PROTECTION_LABEL.into(), "true".into());
            patch = patch.set_map(LABELS, live.metadata.labels.as_ref(), &labels);
            if let Some(mut record) = Record::of(live) {
                record.passed.insert(PROTECTION_LABEL.into(), "true".into());
                patch = patch.annotate(live, FRONT_ANNOTATION, &json!(record).to_string());
            }
        }
        keep_data(patch, front, live)
    })
}

fn keep_data(patch: JsonPatch, front: &Object, live: &Object) -> JsonPatch {
    let [wanted, present] = [front, live].map(|object| object.field("spec"));
    let is_on = |spec: &Value, field: &str| spec.pointer(field).is_some_and(|value| *value == true);
    let withdrawn = AUTO_DELETE.into_iter().filter(|field| is_on(&present, field) && !is_on(&wanted, field));
    withdrawn.fold(patch, |patch, field| patch.set(&format!("/spec{field}"), false))
}

/// The progress that a Cluster's conditions show. Its own controller keeps the deadlines.
pub fn mirrored_progress(conditions: &[Condition]) -> Progress {
    let holding =
        |r#type| Condition::find(conditions, r#type).filter(|condition| condition.is_true()).cloned();
    match (holding(STALLED), holding(RECONCILING)) {
        (Some(Condition { reason, message, .. }), _) => Progress::Stalled { reason, message },
        (_, Some(Condition { reason, message, .. })) => {
            Progress::Reconciling { reason, message, deadline: Deadline::Never }
        }
        _ => Progress::Settled,
    }
}

/// What holds up a Cluster's deletion, as the end of a message about waiting for it.
pub fn deletion_blocker(cluster: &Object) -> String {
    let conditions = conditions_of(cluster);
    let blocker = Condition::find(&conditions, DELETING).filter(|deleting| deleting.is_true());
    blocker.map(|deleting| format!(": {}", deleting.message)).unwrap_or_default()
}

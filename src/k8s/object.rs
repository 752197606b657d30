//! The one wrapper in which every Kubernetes object reaches Trefoil.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::core::{DynamicResourceScope, Resource};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::footprint;
use crate::crd::{Condition, Kind, drop_empty_keys};

/// A copy of the whole object that nothing in Trefoil reads.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Above the limit on any spec, so that a child always fits.
const TREE_LIMIT_MIB: usize = 16;

pub type StringMap = BTreeMap<String, String>;

/// An object of any kind: its metadata, and every other top-level field as the JSON text that arrived.
///
/// Text is several times smaller than a parsed tree, and since nothing is parsed until [`Object::parse`],
/// one malformed object cannot fail the list that it arrives in. Managed fields and kubectl's last-applied
/// annotation are dropped, so an `Object` must be changed by a patch and never written back whole.
#[derive(Clone, Default)]
pub struct Object {
    pub metadata: ObjectMeta,
    fields: Vec<(Box<str>, Box<RawValue>)>,
}

/// A field of an [`Object`] that does not have the expected shape.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct ParseError {
    pub path: String,
    pub problem: String,
}

impl Object {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    /// The resource version as a number, which orders the states of one kind's objects.
    pub fn version(&self) -> u64 {
        self.resource_version().parse().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// By the API server's clock.
    pub fn created(&self) -> Timestamp {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        kube::ResourceExt::finalizers(self).iter().any(|present| present == finalizer)
    }

    /// The owner that controls this object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
    }

    /// The JSON text of a top-level field other than `apiVersion`, `kind` and `metadata`.
    pub fn raw(&self, field: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| **name == *field).map(|(_, text)| text.get())
    }

    /// JSON from which it can be read again, in two parts: the metadata, and the rest.
    pub fn text(&self) -> [String; 2] {
        let fields =
            self.fields.iter().flat_map(|(name, text)| [format!(",{}:", json!(name)), text.to_string()]);
        let metadata = serde_json::to_string(&self.metadata).unwrap_or_default();
        [format!(r#"{{"metadata":{metadata}"#), fields.chain(["}".to_owned()]).collect()]
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let metadata = serde_json::to_vec(&self.metadata).unwrap_or_default().len();
        metadata + self.fields.iter().map(|(name, text)| name.len() + text.get().len()).sum::<usize>()
    }

    /// A top-level field as a tree. It is `{}` if the field is absent, and null if it is too large to hold.
    pub fn field(&self, field: &str) -> Value {
        self.check_size(field, TREE_LIMIT_MIB).and_then(|()| self.parse(field)).unwrap_or_default()
    }

    /// The spec of one of Trefoil's own kinds, in which an empty key is as good as none.
    pub fn spec<K: Kind>(&self) -> Result<K::Spec, ParseError> {
        self.check_size("spec", K::SPEC_LIMIT_MIB)?;
        self.parse_spec::<K, _>()
    }

    /// Reads a part of such a spec into `T`, without the limit on its size.
    pub fn parse_spec<K: Kind, T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        if !self.raw("spec").is_some_and(|text| text.contains(":null")) {
            return self.parse_exactly("spec");
        }
        let mut spec = self.field("spec");
        drop_empty_keys::<K>(&mut spec);
        serde_path_to_error::deserialize(spec).map_err(|error| ParseError::new("spec", &error))
    }

    fn check_size(&self, field: &str, limit_mib: usize) -> Result<(), ParseError> {
        footprint::check(self.raw(field).unwrap_or_default(), limit_mib)
            .map_err(|problem| ParseError { path: field.to_owned(), problem })
    }

    /// Reads a top-level field, taking one that is absent or null for `{}`.
    pub fn parse<T: DeserializeOwned>(&self, field: &str) -> Result<T, ParseError> {
        serde_json::from_str(self.text_of(field)).map_err(|error| ParseError::at(field.to_owned(), &error))
    }

    /// The same, with an error that names the nested field. That doubles the code for `T`, so it is for users' input.
    pub fn parse_exactly<T: DeserializeOwned>(&self, field: &str) -> Result<T, ParseError> {
        // Tracking the path costs an allocation per key, so it is left to the rare second attempt.
        self.parse(field).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.text_of(field)))
                .map_err(|error| ParseError::new(field, &error))
        })
    }

    fn text_of(&self, field: &str) -> &str {
        self.raw(field).filter(|text| *text != "null").unwrap_or("{}")
    }
}

impl ParseError {
    fn new(field: &str, error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = match error.path().iter().next() {
            Some(_) => format!("{field}.{}", error.path()),
            None => field.to_owned(),
        };
        Self::at(path, error.inner())
    }

    fn at(path: String, cause: &serde_json::Error) -> Self {
        // The position refers to the server's encoding, which the user has never seen.
        let position = format!(" at line {} column {}", cause.line(), cause.column());
        Self { path, problem: cause.to_string().trim_end_matches(&position).to_owned() }
    }
}

/// Shows the identity alone, since the object may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Object({}/{})", self.namespace(), self.name())
    }
}

/// A store holds objects of one kind, so their keys need not name it. That would triple the size of each key.
impl Resource for Object {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn group((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn version((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut object = Object::default();
        while let Some(field) = map.next_key::<Box<str>>()? {
            match &*field {
                "metadata" => object.metadata = map.next_value::<KeptMetadata>()?.into(),
                "apiVersion" | "kind" => drop(map.next_value::<IgnoredAny>()?),
                _ => object.fields.push((field, map.next_value()?)),
            }
        }
        Ok(object)
    }
}

/// `ObjectMeta` would build a tree for each managed-fields entry, which is most of the cost of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeptMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<OwnerReference>>,
}

impl From<KeptMetadata> for ObjectMeta {
    fn from(mut kept: KeptMetadata) -> Self {
        // The map stays, even when empty: a JSON Patch must know whether it exists on the server.
        if let Some(annotations) = &mut kept.annotations {
            annotations.remove(LAST_APPLIED);
            if annotations.is_empty() {
                *annotations = BTreeMap::new();
            }
        }
        Self {
            name: kept.name,
            namespace: kept.namespace,
            uid: kept.uid,
            resource_version: kept.resource_version,
            generation: kept.generation,
            creation_timestamp: kept.creation_timestamp,
            deletion_timestamp: kept.deletion_timestamp,
            labels: kept.labels,
            annotations: kept.annotations,
            finalizers: kept.finalizers,
            owner_references: kept.owner_references,
            ..Self::default()
        }
    }
}

/// The conditions that `object` carries, or none if they cannot be read.
pub fn conditions_of(object: &Object) -> Vec<Condition> {
    #[derive(Deserialize)]
    struct Status {
        conditions: Vec<Condition>,
    }
    object.parse("status").map(|status: Status| status.conditions).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(value: &Value) -> Object {
        serde_json::from_str(&value.to_string()).unwrap()
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Spec {
        #[serde(default)]
        sizes: Vec<i32>,
    }

    #[test]
    fn a_malformed_field_is_named_by_its_path() {
        let error =
            object(&json!({"spec": {"sizes": [1, "two"]}})).parse_exactly::<Spec>("spec").unwrap_err();
        assert_eq!(error.to_string(), r#"spec.sizes[1]: invalid type: string "two", expected i32"#);
    }

    #[test]
    fn an_absent_or_null_field_reads_as_empty() {
        for value in [json!({}), json!({"spec": null})] {
            assert_eq!(object(&value).parse("spec"), Ok(Spec { sizes: vec![] }));
        }
    }

    #[test]
    fn bulky_metadata_is_dropped() {
        let metadata =
            json!({"annotations": {LAST_APPLIED: "{}"}, "managedFields": [{"manager": "kubectl"}]});
        let kept = object(&json!({"metadata": metadata})).metadata;
        assert_eq!((kept.annotations, kept.managed_fields), (Some(BTreeMap::new()), None));
    }

    #[test]
    fn debug_output_holds_no_data() {
        let secret =
            object(&json!({"metadata": {"namespace": "a", "name": "b"}, "data": {"key": "c2VjcmV0"}}));
        assert_eq!(format!("{secret:?}"), "Object(a/b)");
    }
}

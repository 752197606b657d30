//! The table of fields.
//!
//! Each line reads `Owner field type [strategy]`. The text is searched where it lies in the binary, so
//! the table costs one small index of its lines in memory.

use std::sync::LazyLock;

const GENERATED: &str = include_str!("fields.txt");

/// The part of CloneSet and Advanced StatefulSet that is made of built-in types. `*` is any other field.
const KRUISE: &str = "\
KruiseWorkload apiVersion string
KruiseWorkload kind string
KruiseWorkload metadata ObjectMeta
KruiseWorkload spec KruiseWorkloadSpec
KruiseWorkload status any
KruiseWorkloadSpec * any
KruiseWorkloadSpec selector LabelSelector
KruiseWorkloadSpec template PodTemplateSpec
KruiseWorkloadSpec volumeClaimTemplates []PersistentVolumeClaim";

/// The kinds that the table is generated for: API version, kind, and the package that defines it.
pub const KINDS: [(&str, &str, &str); 9] = [
    ("apps/v1", "Deployment", "apps.v1"),
    ("apps/v1", "StatefulSet", "apps.v1"),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "autoscaling.v2"),
    ("batch/v1", "CronJob", "batch.v1"),
    ("batch/v1", "Job", "batch.v1"),
    ("networking.k8s.io/v1", "NetworkPolicy", "networking.v1"),
    ("policy/v1", "PodDisruptionBudget", "policy.v1"),
    ("v1", "ConfigMap", "core.v1"),
    ("v1", "Service", "core.v1"),
];

/// Rows as owner and the rest of the line, sorted.
static ROWS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let lines = GENERATED.lines().chain(KRUISE.lines()).filter(|line| !line.starts_with('#'));
    let mut rows: Vec<_> = lines.filter_map(|line| line.split_once(' ')).collect();
    rows.sort_unstable();
    rows.shrink_to_fit();
    rows
});

/// The type of a value, as the table spells it: `int32`, `Container`, `[]EnvVar`, `{}string`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(&'static str);

/// What a value of some type looks like in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Any,
    Boolean,
    Int32,
    Int64,
    IntOrString,
    Quantity,
    String,
    List,
    Map,
    Struct,
}

/// How a strategic merge patch combines a field with the base's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Maps merge key by key; everything else is replaced.
    Default,
    /// A map that is replaced whole.
    Replace,
    /// A list of scalars that merges as a set.
    Union,
    /// A list of maps that merge by this key.
    MergeBy(&'static str),
}

impl Strategy {
    pub fn merge_key(self) -> Option<&'static str> {
        match self {
            Self::MergeBy(key) => Some(key),
            Self::Default | Self::Replace | Self::Union => None,
        }
    }
}

impl Type {
    /// Unchecked: every value fits, and no list in it merges.
    pub const ANY: Self = Self("any");
    pub const METADATA: Self = Self("ObjectMeta");
    pub const POD_TEMPLATE: Self = Self("PodTemplateSpec");
    pub const POD_SPEC: Self = Self("PodSpec");
    pub const DEPLOYMENT_SPEC: Self = Self("DeploymentSpec");
    pub const STATEFUL_SET_SPEC: Self = Self("StatefulSetSpec");

    /// The type of an object, by its `apiVersion` and `kind`; [`Type::ANY`] for a kind outside the table.
    pub fn of(object: &serde_json::Value) -> Self {
        let text = |name| object.get(name).and_then(serde_json::Value::as_str).unwrap_or_default();
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        if api_version.starts_with("apps.kruise.io/") && matches!(kind, "CloneSet" | "StatefulSet") {
            return Self("KruiseWorkload");
        }
        let known = KINDS.iter().find(|known| (known.0, known.1) == (api_version, kind));
        known.map_or(Self::ANY, |known| Self(known.1))
    }

    /// The type and strategy of a struct's field or a map's entry, if there can be one of this name.
    pub fn field(self, name: &str) -> Option<(Self, Strategy)> {
        match self.shape() {
            Shape::Any | Shape::Map => Some((self.element(), Strategy::Default)),
            Shape::Struct => self.declared(name).or_else(|| self.declared("*")),
            _ => None,
        }
    }

    /// The type of a list's elements or a map's values.
    pub fn element(self) -> Self {
        self.0.strip_prefix("[]").or_else(|| self.0.strip_prefix("{}")).map_or(Self::ANY, Self)
    }

    pub(super) fn name(self) -> &'static str {
        self.0
    }

    pub(super) fn field_names(self) -> impl Iterator<Item = &'static str> {
        ROWS.iter().filter(move |row| row.0 == self.0).map(|row| first_word(row.1))
    }

    pub(super) fn shape(self) -> Shape {
        match self.0 {
            "any" => Shape::Any,
            "boolean" => Shape::Boolean,
            "int32" => Shape::Int32,
            "int64" => Shape::Int64,
            "int-or-string" => Shape::IntOrString,
            "quantity" => Shape::Quantity,
            "string" => Shape::String,
            list if list.starts_with("[]") => Shape::List,
            map if map.starts_with("{}") => Shape::Map,
            _ => Shape::Struct,
        }
    }

    fn declared(self, name: &str) -> Option<(Self, Strategy)> {
        let found = ROWS.binary_search_by(|row| row.0.cmp(self.0).then_with(|| first_word(row.1).cmp(name)));
        let mut words = ROWS.get(found.ok()?)?.1.split(' ').skip(1);
        let of_field = Self(words.next()?);
        let strategy = match words.next() {
            None => Strategy::Default,
            Some("replace") => Strategy::Replace,
            Some(merge) => merge.strip_prefix("merge=").map_or(Strategy::Union, Strategy::MergeBy),
        };
        Some((of_field, strategy))
    }
}

fn first_word(text: &str) -> &str {
    text.split_once(' ').map_or(text, |(word, _)| word)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_row_can_be_found_and_leads_to_a_defined_type() {
        for (owner, rest) in ROWS.iter() {
            let (mut of_field, _) = Type(owner).field(first_word(rest)).expect(rest);
            while matches!(of_field.shape(), Shape::List | Shape::Map) {
                of_field = of_field.element();
            }
            assert!(
                of_field.shape() != Shape::Struct || of_field.field_names().count() > 0,
                "{owner} {rest}"
            );
        }
    }

    #[test]
    fn kinds_are_told_apart_by_group() {
        let of = |api_version, kind| Type::of(&json!({"apiVersion": api_version, "kind": kind}));
        assert_eq!(of("apps/v1", "StatefulSet"), Type("StatefulSet"));
        assert_eq!(of("apps.kruise.io/v1beta1", "StatefulSet"), Type("KruiseWorkload"));
        assert_eq!(of("example.com/v1", "Service"), Type::ANY);
    }
}

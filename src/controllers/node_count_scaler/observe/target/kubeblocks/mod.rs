//! The components of a KubeBlocks Cluster, in versions 0.9 and 1.x.

mod manifest;
mod scheduling;
#[cfg(test)]
mod tests;

use serde::Deserialize;

use self::manifest::{ClusterSpec, ClusterStatus, ComponentSpec};
use super::template::template_placement;
use super::{Component, Pods};
use crate::controllers::node_count_scaler::config::{Identity, Limit};
use crate::controllers::node_count_scaler::error::Error;
use crate::k8s::neighbour::{Neighbour, NeighbourSpec};
use crate::k8s::placement::{Placement, PodTraits};
use crate::k8s::{JsonPatch, Object, ParseError};
use crate::runtime::Projection;

pub const WORKLOADS_GROUP: &str = "workloads.kubeblocks.io";

/// Best first. KubeBlocks 1.0 still serves `v1alpha1`, but a write through it loses fields.
pub const VERSIONS: [&str; 2] = ["v1", "v1alpha1"];

const CLUSTER_LABEL: &str = "app.kubernetes.io/instance";
pub const COMPONENT_LABEL: &str = "apps.kubeblocks.io/component-name";

/// KubeBlocks 0.9.0 stops a Cluster by zeroing its replicas and keeping the old ones here.
const STOPPED_ANNOTATION: &str = "kubeblocks.io/snapshot-for-start";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cluster {
    uid: String,
    namespace: String,
    name: String,
    deleting: bool,
    components: Vec<Entry>,
    shardings: Vec<String>,
}

/// An entry of `componentSpecs`.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Entry {
    name: String,
    replicas: Option<i32>,
    stopped: bool,
    definition: Option<String>,
    placement: Option<Placement>,
    floor: Option<Limit>,
    ceiling: Option<Limit>,
}

impl Projection for Result<Cluster, ParseError> {
    fn project(object: &Object) -> Option<Self> {
        Some(Cluster::of(object))
    }
}

impl Cluster {
    fn of(object: &Object) -> Result<Self, ParseError> {
        let spec: ClusterSpec = object.parse_exactly("spec")?;
        let ClusterStatus { phase } = object.parse_exactly("status")?;
        let stopped =
            matches!(&*phase, "Stopping" | "Stopped") || object.annotation(STOPPED_ANNOTATION).is_some();
        let entry = |component: ComponentSpec| Entry {
            stopped: stopped || component.stop,
            placement: component.scheduling.within(&spec.scheduling),
            floor: component.floor(),
            ceiling: component.ceiling(),
            replicas: component.replicas,
            definition: component.component_def,
            name: component.name,
        };
        Ok(Self {
            uid: object.uid().to_owned(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            deleting: object.is_deleting() || phase == "Deleting",
            components: spec.component_specs.into_iter().map(entry).collect(),
            shardings: spec
                .shardings
                .into_iter()
                .chain(spec.sharding_specs)
                .map(|shard| shard.name)
                .collect(),
        })
    }

    pub fn component_names(&self) -> String {
        self.components.iter().map(|entry| &*entry.name).collect::<Vec<_>>().join(", ")
    }

    /// The name of a component's Component and InstanceSet.
    pub fn child_name(&self, component: &str) -> String {
        format!("{}-{component}", self.name)
    }

    /// As the user wrote it, which may be a prefix or a pattern until KubeBlocks resolves it.
    pub fn definition_name(&self, component: &str) -> Option<&str> {
        self.entry(component)?.1.definition.as_deref()
    }

    pub fn component(
        &self,
        name: &str,
        instances: Option<&InstanceSet>,
        definition: Option<&Definition>,
    ) -> Result<Component, Error> {
        let (_, entry) = self.entry(name).ok_or_else(|| self.explain_absence(name))?;
        let instances = instances.filter(|instances| instances.labels.fit(&self.name, name));
        let placement = instances.and_then(|instances| instances.placement.clone()).unwrap_or_else(|| {
            let intended = entry.placement.as_ref().or(definition.map(|definition| &definition.placement));
            intended.cloned().unwrap_or_default().of_pods(&self.pod_traits(name))
        });
        let floors = entry.floor.iter().chain(definition.map(|definition| &definition.floor));
        let ceilings = entry.ceiling.iter().chain(definition.map(|definition| &definition.ceiling));
        Ok(Component {
            name: name.to_owned(),
            replicas: entry.replicas.unwrap_or(1),
            pods: instances.map(|instances| instances.pods).unwrap_or_default(),
            placements: Some(vec![placement]),
            floor: floors.max_by_key(|limit| limit.replicas).cloned(),
            ceiling: ceilings.min_by_key(|limit| limit.replicas).cloned(),
            off_limits: if self.deleting {
                Some(Error::Terminating(Identity::kubeblocks(&self.name)))
            } else {
                entry.stopped.then(|| Error::Stopped(name.to_owned()))
            },
            ..Component::default()
        })
    }

    /// Selects the pods of all components.
    pub fn pod_selector(&self) -> String {
        format!("{CLUSTER_LABEL}={},{COMPONENT_LABEL}", self.name)
    }

    /// What is known of a component's pods before it has an InstanceSet.
    fn pod_traits(&self, component: &str) -> PodTraits {
        let labels = [
            ("app.kubernetes.io/managed-by", "kubeblocks"),
            (CLUSTER_LABEL, &self.name),
            (COMPONENT_LABEL, component),
        ];
        let labels = labels.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let neighbour = Neighbour::new(&self.namespace, labels, &NeighbourSpec::default());
        PodTraits { neighbour, ..PodTraits::default() }
    }

    /// The list is atomic and KubeBlocks reorders it, so only a JSON Patch that checks each index is safe.
    pub fn scale_patch<'a>(&self, counts: impl IntoIterator<Item = (&'a str, i32)>) -> JsonPatch {
        let mut patch = JsonPatch::default().test("/metadata/uid", &*self.uid);
        for (name, replicas) in counts {
            let Some((index, entry)) = self.entry(name) else { continue };
            let at = |field| format!("/spec/componentSpecs/{index}/{field}");
            patch = patch
                .test(&at("name"), name)
                .test(&at("replicas"), entry.replicas)
                .set(&at("replicas"), replicas);
        }
        patch
    }

    fn entry(&self, name: &str) -> Option<(usize, &Entry)> {
        self.components.iter().enumerate().find(|(_, entry)| entry.name == name)
    }

    fn explain_absence(&self, name: &str) -> Error {
        if self.shardings.iter().any(|sharding| sharding == name) {
            Error::Sharding(name.to_owned())
        } else {
            Error::ComponentNotFound { name: name.to_owned(), known: self.component_names() }
        }
    }
}

/// Whose child an object is. Its name does not say: `a-b-c` may be `c` of `a-b`, or `b-c` of `a`.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Labels {
    cluster: Option<String>,
    component: Option<String>,
}

impl Labels {
    fn of(object: &Object) -> Self {
        Self {
            cluster: object.label(CLUSTER_LABEL).map(str::to_owned),
            component: object.label(COMPONENT_LABEL).map(str::to_owned),
        }
    }

    fn fit(&self, cluster: &str, component: &str) -> bool {
        self.cluster.as_ref().is_none_or(|label| label == cluster)
            && self.component.as_ref().is_none_or(|label| label == component)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstanceSet {
    labels: Labels,
    pods: Pods,
    placement: Option<Placement>,
}

impl Projection for InstanceSet {
    fn project(object: &Object) -> Option<Self> {
        // Not `currentReplicas`, which counts the pods of the old revision and is often 0 during a scale-out.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            observed_generation: i64,
            replicas: i32,
            ready_replicas: i32,
            available_replicas: i32,
        }
        let status: Status = object.parse("status").unwrap_or_default();
        let pods = Pods {
            existing: status.replicas,
            ready: status.ready_replicas,
            available: status.available_replicas,
            outdated: status.observed_generation < object.generation(),
        };
        Some(Self { labels: Labels::of(object), pods, placement: template_placement(object) })
    }
}

/// A Component, which knows the ComponentDefinition that KubeBlocks chose.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolution {
    labels: Labels,
    definition: Option<String>,
}

impl Projection for Resolution {
    fn project(object: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            comp_def: Option<String>,
        }
        Some(Self { labels: Labels::of(object), definition: object.parse::<Spec>("spec").ok()?.comp_def })
    }
}

impl Resolution {
    pub fn definition_name(&self, cluster: &Cluster, component: &str) -> Option<&str> {
        self.definition
            .as_deref()
            .filter(|name| !name.is_empty() && self.labels.fit(&cluster.name, component))
    }
}

/// A ComponentDefinition. The API server accepts a count outside its limit, and the component then stalls.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    floor: Limit,
    ceiling: Limit,
    placement: Placement,
}

impl Projection for Definition {
    fn project(object: &Object) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            replicas_limit: Range,
            runtime: Placement,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Range {
            min_replicas: Option<i32>,
            max_replicas: Option<i32>,
        }
        let Spec { replicas_limit: range, runtime } = object.parse("spec").unwrap_or_default();
        let source = format!("replicasLimit of ComponentDefinition {}", object.name());
        Some(Self {
            floor: Limit::new(range.min_replicas.unwrap_or(1), &source),
            ceiling: Limit::new(range.max_replicas.unwrap_or(16_384), source),
            placement: runtime,
        })
    }
}

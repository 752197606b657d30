//! Reads a KubeBlocks Cluster and what KubeBlocks made of it.

use std::sync::Arc;

use kube::core::ApiResource;

use super::target::Component;
use super::target::kubeblocks::{Cluster, VERSIONS, WORKLOADS_GROUP};
use super::watches::Watches;
use super::{Handle, Lookup, Target};
use crate::controllers::node_count_scaler::config::{APPS_GROUP, Identity};
use crate::controllers::node_count_scaler::error::Error;
use crate::k8s::builtin::resource;
use crate::runtime::{Api, Cache, Problem, Projection, Retry, Unavailable};

/// Group, kind and plural.
type Coordinates = [&'static str; 3];

const CLUSTER: Coordinates = [APPS_GROUP, "Cluster", "clusters"];
const COMPONENT: Coordinates = [APPS_GROUP, "Component", "components"];
const DEFINITION: Coordinates = [APPS_GROUP, "ComponentDefinition", "componentdefinitions"];
const INSTANCE_SET: Coordinates = [WORKLOADS_GROUP, "InstanceSet", "instancesets"];

fn versions([group, kind, plural]: Coordinates) -> [ApiResource; 2] {
    VERSIONS.map(|version| resource(group, version, kind, plural))
}

impl Lookup<'_> {
    pub(super) async fn kubeblocks(&mut self, name: &str) -> Result<Target, Error> {
        let identity = Identity::kubeblocks(name);
        let missing = || Error::TargetNotFound(identity.clone());
        let (resource, cache) = self.newest(&self.observer.clusters, CLUSTER).await?.ok_or_else(missing)?;
        let cluster = Arc::unwrap_or_clone(cache.get(self.namespace, name).ok_or_else(missing)?);
        let cluster = cluster.map_err(|error| Error::UnreadableTarget(identity.clone(), error))?;
        let components = self.components(&cluster).await?;
        let pod_selector = cluster.pod_selector();
        Ok(Target {
            identity,
            components,
            pod_selector,
            handle: Handle::KubeBlocks { resource, cluster, cache },
        })
    }

    async fn components(&mut self, cluster: &Cluster) -> Result<Vec<Result<Component, Error>>, Error> {
        let names = self.spec.component_names();
        if names.is_empty() {
            return Ok(vec![Err(Error::NoComponents(cluster.component_names()))]);
        }
        let instance_sets = self.newest(&self.observer.instance_sets, INSTANCE_SET).await?;
        let resolutions = self.newest(&self.observer.resolutions, COMPONENT).await?;
        let definitions = self.newest(&self.observer.definitions, DEFINITION).await?;
        let component = |name: &str| {
            let child = cluster.child_name(name);
            let instances = instance_sets.as_ref().and_then(|(_, cache)| cache.get(self.namespace, &child));
            let resolution = resolutions.as_ref().and_then(|(_, cache)| cache.get(self.namespace, &child));
            let resolved =
                resolution.as_ref().and_then(|resolution| resolution.definition_name(cluster, name));
            let definition = resolved.or(cluster.definition_name(name));
            let definition = definition.and_then(|name| definitions.as_ref()?.1.get("", name));
            cluster.component(name, instances.as_deref(), definition.as_deref())
        };
        Ok(names.into_iter().map(component).collect())
    }

    /// The watch of a better version goes on trying, and enqueues the scaler when that version appears.
    async fn newest<P: Projection>(
        &mut self,
        watches: &Watches<P>,
        names: Coordinates,
    ) -> Result<Option<(ApiResource, Arc<Cache<P>>)>, Error> {
        for resource in versions(names) {
            match watches.open(&resource, &mut self.subscriptions.handles).await {
                Ok(cache) => return Ok(Some((resource, cache))),
                Err(Unavailable::Absent(_)) => {}
                Err(unavailable) => return Err(unavailable.into()),
            }
        }
        Ok(None)
    }
}

/// The watches notice a new version seconds late, and one write through the old version would lose fields.
pub async fn check_version(api: &Api, in_use: &ApiResource) -> Result<(), Error> {
    let [best, _] = versions(CLUSTER);
    if *in_use != best && api.discover(&best.api_version, &best.kind).await?.is_some() {
        return Err(lagging(format!("waiting to see the Cluster in {}", best.api_version)));
    }
    Ok(())
}

pub async fn check_absence(api: &Api, namespace: &str, name: &str) -> Result<(), Error> {
    for resource in versions(CLUSTER) {
        if api.objects(&resource, namespace).get(name).await?.is_some() {
            return Err(lagging(format!("waiting to see {}", Identity::kubeblocks(name))));
        }
    }
    Ok(())
}

fn lagging(message: String) -> Error {
    Error::Failed(Problem { retry: Retry::Stale, ..Problem::failure("CacheNotSynced", message) })
}

//! The projections that several controllers use.

use std::sync::Arc;

use kube::core::ApiResource;

use super::{Cache, Projection};
use crate::k8s::Object;
use crate::k8s::node::Node;
use crate::k8s::stateful_set::split_ordinal;
use crate::runtime::client::{Api, ApiError};

/// A whole object, found also by its name without a StatefulSet's ordinal.
pub struct FullObject(pub Arc<Object>);

impl PartialEq for FullObject {
    fn eq(&self, other: &Self) -> bool {
        self.0.resource_version() == other.0.resource_version()
    }
}

impl Projection for FullObject {
    fn project(object: &Object) -> Option<Self> {
        Some(Self(Arc::new(object.clone())))
    }

    fn index_keys(&self) -> impl Iterator<Item = String> {
        split_ordinal(self.0.name()).map(|(stem, _)| stem.to_owned()).into_iter()
    }
}

impl Projection for Node {
    const ANNOUNCES_LISTS: bool = true;

    fn project(node: &Object) -> Option<Self> {
        Some(Self::of(node))
    }
}

impl Cache<FullObject> {
    /// The cached object, or else the server's: the cache lacks one without the watched labels.
    pub async fn get_or_fetch(
        &self,
        api: &Api,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        match self.get(namespace, name) {
            Some(cached) => Ok(Some(cached.0.clone())),
            None => Ok(api.objects(resource, namespace).get(name).await?.map(Arc::new)),
        }
    }
}

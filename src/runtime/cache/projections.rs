//! The projections that several controllers use.

use std::sync::Arc;

use kube::core::ApiResource;

use super::{Cache, Projection};
use crate::k8s::Object;
use crate::k8s::node::Node;
use crate::runtime::client::{Api, ApiError};

/// A projection from which the whole object can be had.
pub trait Whole: Projection {
    fn object(&self) -> Arc<Object>;
}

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
}

impl Whole for FullObject {
    fn object(&self) -> Arc<Object> {
        self.0.clone()
    }
}

impl Projection for Node {
    const ANNOUNCES_LISTS: bool = true;

    fn project(node: &Object) -> Option<Self> {
        Some(Self::of(node))
    }
}

impl<P: Whole> Cache<P> {
    /// The cached object, or else the server's: the cache lacks one without the watched labels.
    pub async fn get_or_fetch(
        &self,
        api: &Api,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        match self.get(namespace, name) {
            Some(cached) => Ok(Some(cached.object())),
            None => Ok(api.objects(resource, namespace).get(name).await?.map(Arc::new)),
        }
    }
}

//! The cluster that hosts a Cluster's children.

use std::sync::Arc;

use kube::core::ApiResource;

use super::caches::Caches;
use super::workload::Workload;
use crate::controllers::cluster::config::SHARED_AUTHORITIES;
use crate::controllers::cluster::config::children::{CHILDREN, ChildId, ChildKind, Component};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::CLUSTER_LABEL;
use crate::hosted::names::Names;
use crate::k8s::stateful_set::split_ordinal;
use crate::k8s::{Object, builtin};
use crate::runtime::child::owner::{OwnerError, check_owner};
use crate::runtime::{ApiError, Cache, Context, FullObject, Objects};

/// One Cluster's way to its children. The caches include what this reconcile has written so far.
pub struct Host<'a> {
    pub context: &'a Context,
    pub caches: &'a Caches,
    pub names: Names,
}

impl<'a> Host<'a> {
    pub fn objects(&self, resource: &'a ApiResource) -> Objects<'a> {
        self.context.api().objects(resource, &self.names.namespace)
    }

    pub fn cached(&self, kind: ChildKind, name: &str) -> Option<Arc<Object>> {
        Some(self.caches.children(kind)?.1.get(&self.names.namespace, name)?.0.clone())
    }

    /// The kind as the server has it, and its cache.
    pub fn watched(&self, kind: ChildKind) -> Result<(&'static ApiResource, Cache<FullObject>), Error> {
        self.caches.children(kind).ok_or(Error::KindNotServed(kind.name()))
    }

    pub fn cached_secret(&self, name: &str) -> Option<Arc<Object>> {
        Some(self.caches.secrets.get(&self.names.namespace, name)?.0.clone())
    }

    /// Any Secret in the namespace. Only one that Trefoil does not maintain costs a request.
    pub async fn secret(&self, name: &str) -> Result<Option<Arc<Object>>, ApiError> {
        self.caches
            .secrets
            .get_or_fetch(self.context.api(), &builtin::SECRET, &self.names.namespace, name)
            .await
    }

    pub fn going_secrets(&self) -> Vec<Arc<Object>> {
        self.caches.secrets.scan(&self.names.namespace, |all| {
            all.map(|(_, it)| &it.0).filter(|it| it.is_deleting()).cloned().collect()
        })
    }

    /// The children that `cluster` controls or may adopt.
    pub fn children(&self, cluster: &Object) -> Vec<(ChildId, Arc<Object>)> {
        let found = CHILDREN.iter().filter_map(|&(kind, component, name)| {
            let name = name(&self.names);
            let live = self.cached(kind, &name)?;
            check_child(cluster, component, kind.name(), &live).ok()?;
            Some((ChildId { kind, component, name }, live))
        });
        found.collect()
    }

    /// Whether the garbage collector has taken the owner off `children`, which is all that is left to show that a
    /// deletion was with `--cascade=orphan`. Asks the server, since the data depends on the answer.
    pub async fn has_orphans(&self, children: &[(ChildId, Arc<Object>)]) -> Result<bool, ApiError> {
        let is_witness = |id: &&ChildId| matches!(id.kind, ChildKind::StatefulSet | ChildKind::Service);
        for id in children.iter().map(|(id, _)| id).filter(is_witness) {
            let live = self.objects(id.kind.resource()).get(&id.name).await?;
            if live.is_some_and(|live| live.controller().is_none() && !live.is_deleting()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The authorities that Trefoil generated or has adopted.
    pub fn generated_authorities(&self) -> Vec<Arc<Object>> {
        self.generated(SHARED_AUTHORITIES.into_iter().chain([CertificateType::Etcd]))
    }

    pub fn generated(&self, purposes: impl IntoIterator<Item = CertificateType>) -> Vec<Arc<Object>> {
        let secrets = purposes
            .into_iter()
            .filter_map(|purpose| self.cached_secret(&self.names.generated_secret(purpose)));
        secrets.filter(|it| it.label(CLUSTER_LABEL) == Some(&self.names.cluster)).collect()
    }

    pub fn workload(&self, cluster: &Object, component: Component, name: &str) -> Workload {
        let namespace = &self.names.namespace;
        let is_ours = |object: &Arc<Object>| object.label("component") == Some(component.group());
        let set = self
            .cached(ChildKind::StatefulSet, name)
            .filter(|set| check_child(cluster, component, "", set).is_ok());
        let pods = self.caches.pods.indexed(namespace, name).into_iter().map(|pod| pod.0.clone());
        // The name of a claim starts with that of its template, which the user may have chosen.
        let suffix = format!("-{name}");
        let claims: Vec<_> = self.caches.claims.scan(namespace, |claims| {
            let is_named = |name| split_ordinal(name).is_some_and(|(stem, _)| stem.ends_with(&suffix));
            let ours = claims.filter(|(name, claim)| {
                is_named(name) && (names_cluster(cluster, &claim.0) || set.is_some())
            });
            ours.map(|(_, claim)| claim.0.clone()).filter(is_ours).collect()
        });
        Workload {
            set: set.map(Into::into),
            pods: pods.filter(is_ours).map(Into::into).collect(),
            claims: claims.into_iter().map(Into::into).collect(),
        }
    }
}

/// Whether an object's `cluster` label is the one that `cluster` gives, under Trefoil or under k0smotron.
fn names_cluster(cluster: &Object, object: &Object) -> bool {
    let label = object.label("cluster");
    label == Some(cluster.name()) || label.is_some() && label == cluster.label("cluster")
}

/// Succeeds if `cluster` controls `object`, or if nothing does and its labels say that it is this `component`.
pub fn check_child(
    cluster: &Object,
    component: Component,
    kind: &str,
    object: &Object,
) -> Result<(), OwnerError> {
    let is_labelled = names_cluster(cluster, object) && object.label("component") == Some(component.group())
        || object.label(CLUSTER_LABEL) == Some(cluster.name());
    check_owner(cluster, kind, object, is_labelled)
}

//! Reads a Cluster's children from the caches.

pub mod caches;
mod last_error;
mod packed;
pub mod pods;

use std::sync::Arc;

use kube::core::ApiResource;

use self::caches::Caches;
use self::packed::Packed;
use super::action::Cached;
use super::observed::{Observed, RestoreSecrets};
use super::ownership::{check_child, names_cluster};
use super::workload::Workload;
use crate::controllers::cluster::config::children::{CHILDREN, ChildId, ChildKind, Component};
use crate::controllers::cluster::config::{FEATURE_LEAVES, OPTIONAL_KEYS, SHARED_AUTHORITIES};
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::CLUSTER_LABEL;
use crate::hosted::names::Names;
use crate::k8s::stateful_set::split_ordinal;
use crate::k8s::{Object, builtin};
use crate::runtime::{ApiError, Cache, Context, Objects, Problem, Request, Whole};

/// One Cluster's way to its children. The caches include what this reconcile has written so far.
pub struct Host<'a> {
    pub context: &'a Context,
    pub caches: &'a Caches,
    pub names: Names,
}

impl<'a> Host<'a> {
    pub async fn observe(&self, request: &Request) -> Result<Observed, Problem> {
        self.caches.ready().await?;
        let (cluster, options) = (request.object.clone(), self.context.options());
        let kubeconfig =
            if cluster.is_deleting() { None } else { self.secret(&self.names.kubeconfig()).await? };
        let mut seen = Observed {
            owner: request.owner_reference(),
            now: request.now,
            is_paused: request.is_paused(),
            job_image: options.job_image.clone(),
            operator_namespace: options.own_namespace.clone(),
            defaults: options.control_plane_defaults.clone(),
            kubeconfig,
            // Their CRD may be missing, and that holds up nothing else.
            rotations: self.caches.rotations.ready().await.ok().map(|()| Vec::new()),
            ..Observed::default()
        };
        self.refresh(&mut seen, cluster);
        Ok(seen)
    }

    /// Reads the caches again, and so takes in this reconcile's writes.
    pub fn refresh(&self, seen: &mut Observed, cluster: Arc<Object>) {
        let names = &self.names;
        seen.children = self.children(&cluster);
        seen.control_plane = self.workload(&cluster, Component::ControlPlane, &names.control_plane());
        seen.etcd = self.workload(&cluster, Component::Etcd, &names.etcd());
        seen.kubeconfig = self.cached_secret(&names.kubeconfig()).or(seen.kubeconfig.take());
        seen.generated_authorities = self
            .generated(SHARED_AUTHORITIES.into_iter().chain([CertificateType::Etcd]).chain(OPTIONAL_KEYS));
        seen.feature_leaves = self.generated(FEATURE_LEAVES);
        seen.restore_secrets = RestoreSecrets {
            handover: self.cached_secret(&names.restore()),
            earlier_keys: self.cached_secret(&names.earlier_keys()),
            encryption: self.cached_secret(&names.backup_encryption()),
        };
        seen.rotation_secret = self.cached_secret(&names.rotation());
        if let Some(rotations) = &mut seen.rotations {
            *rotations = self.caches.rotations_of(names);
        }
        seen.cluster = cluster;
    }

    pub fn objects(&self, resource: &'a ApiResource) -> Objects<'a> {
        self.context.api().objects(resource, &self.names.namespace)
    }

    pub fn cached(&self, kind: ChildKind, name: &str) -> Option<Arc<Object>> {
        Some(self.caches.children(kind)?.1.get(&self.names.namespace, name)?.object())
    }

    /// The kind as the server has it, and its cache.
    pub fn watched(&self, kind: Cached) -> Result<(&'a ApiResource, Cache<Packed>), Error> {
        let (resource, cache): (&ApiResource, _) = match kind {
            Cached::Child(kind) => {
                return self.caches.children(kind).ok_or(Error::KindNotServed(kind.name()));
            }
            Cached::Claim => (&builtin::CLAIM, &self.caches.claims),
            Cached::Pod => (&builtin::POD, &self.caches.pods),
            Cached::Rotation => (&self.caches.rotation_resource, &self.caches.rotations),
            Cached::Secret => (&builtin::SECRET, &self.caches.secrets),
        };
        Ok((resource, cache.clone()))
    }

    fn cached_secret(&self, name: &str) -> Option<Arc<Object>> {
        Some(self.caches.secrets.get(&self.names.namespace, name)?.object())
    }

    /// Any Secret in the namespace. Only one that Trefoil does not maintain costs a request.
    pub async fn secret(&self, name: &str) -> Result<Option<Arc<Object>>, ApiError> {
        self.caches
            .secrets
            .get_or_fetch(self.context.api(), &builtin::SECRET, &self.names.namespace, name)
            .await
    }

    pub fn terminating_secrets(&self) -> Vec<Arc<Object>> {
        self.caches.secrets.scan(&self.names.namespace, |all| {
            all.filter(|(_, secret)| secret.is_deleting).map(|(_, secret)| secret.object()).collect()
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
        let can_tell = |id: &&ChildId| matches!(id.kind, ChildKind::StatefulSet | ChildKind::Service);
        for id in children.iter().map(|(id, _)| id).filter(can_tell) {
            let live = self.objects(id.kind.resource()).get(&id.name).await?;
            if live.is_some_and(|live| live.controller().is_none() && !live.is_deleting()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The Secrets of those key pairs that Trefoil generated or has adopted.
    fn generated(&self, purposes: impl IntoIterator<Item = CertificateType>) -> Vec<Arc<Object>> {
        let secrets = purposes
            .into_iter()
            .filter_map(|purpose| self.cached_secret(&self.names.generated_secret(purpose)));
        secrets.filter(|secret| secret.label(CLUSTER_LABEL) == Some(&self.names.cluster)).collect()
    }

    fn workload(&self, cluster: &Object, component: Component, name: &str) -> Workload {
        let namespace = &self.names.namespace;
        let is_ours = |object: &Arc<Object>| object.label("component") == Some(component.group());
        let set = self
            .cached(ChildKind::StatefulSet, name)
            .filter(|set| check_child(cluster, component, "", set).is_ok());
        let indexed = |cache: &Cache<Packed>| {
            cache.indexed(namespace, name).into_iter().map(|it| it.object()).filter(is_ours)
        };
        let pods = indexed(&self.caches.pods)
            .filter(|pod| split_ordinal(pod.name()).is_some_and(|(stem, _)| stem == name));
        let suffix = format!("-{name}");
        let claims = indexed(&self.caches.claims).filter(|claim| {
            split_ordinal(claim.name()).is_some_and(|(stem, _)| stem.ends_with(&suffix))
                && (names_cluster(cluster, claim) || set.is_some())
        });
        let claims = claims.map(Into::into).collect();
        Workload { set: set.map(Into::into), pods: pods.map(Into::into).collect(), claims }
    }
}

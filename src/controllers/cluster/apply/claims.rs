//! Deletes a claim whose member has been removed.

use crate::controllers::cluster::observe::host::Host;
use crate::controllers::cluster::plan::protection;
use crate::k8s::{Object, builtin};
use crate::runtime::child::write::Write;
use crate::runtime::{ApiError, Propagation};

/// Takes off the protection that it has from its Cluster first.
pub async fn delete(host: &Host<'_>, name: &str, uid: &str) -> Result<(), ApiError> {
    let (claims, cache) = (host.objects(&builtin::CLAIM), &host.caches.claims);
    let cached = cache.get(&host.names.namespace, name).filter(|claim| Object::uid(&claim.0) == uid);
    if let Some(release) =
        cached.and_then(|claim| Write::patch(&claim.0, |patch| protection::release(patch, &claim.0)))
    {
        release.send(&claims, cache).await?;
    }
    claims.delete(name, uid, Propagation::Background).await
}

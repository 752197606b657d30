//! Keeps a copy of the annotations that Trefoil writes on a Cluster, and puts back those that a tool erases.
//!
//! Taking one of them off is also how a person gives a command, such as to start empty. The Cluster's seal, a hash of
//! the copy, tells the two apart: a person leaves it there, while `kubectl replace` drops it or brings an older one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::action::{Action, Cached, Plan};
use super::results::PhaseResults;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::crd::keys::{
    COPY_ANNOTATION, DATA_CLAIMS_ANNOTATION, DEFAULT_REQUESTS_ANNOTATION, ETCD_IMAGE_ANNOTATION,
    ETCD_PREFIX_ANNOTATION, FOUNDED_ANNOTATION, K0S_VERSION_ANNOTATION, NODE_PORTS_ANNOTATION,
    SEAL_ANNOTATION,
};
use crate::k8s::hash::hash;
use crate::k8s::{JsonPatch, Object, StringMap};
use crate::runtime::child::write::Write;

const VERSION: u32 = 1;
const COPIED: [&str; 7] = [
    DATA_CLAIMS_ANNOTATION,
    DEFAULT_REQUESTS_ANNOTATION,
    ETCD_IMAGE_ANNOTATION,
    ETCD_PREFIX_ANNOTATION,
    FOUNDED_ANNOTATION,
    K0S_VERSION_ANNOTATION,
    NODE_PORTS_ANNOTATION,
];

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    /// The Cluster's UID, so that one which is deleted and applied again inherits nothing.
    cluster: String,
    annotations: StringMap,
}

impl Record {
    fn seal(&self, patch: JsonPatch, cluster: &Object) -> JsonPatch {
        patch.annotate(cluster, SEAL_ANNOTATION, &hash(&json!(self)))
    }
}

/// The write that a Cluster needs before anything is decided from its annotations, if they have been replaced.
pub fn put_back(seen: &Observed) -> Option<Plan> {
    let cluster = &seen.cluster;
    let record = keepers(seen)
        .filter_map(|keeper| serde_json::from_str::<Record>(keeper.annotation(COPY_ANNOTATION)?).ok())
        .find(|record| {
            record.version == VERSION && record.cluster == cluster.uid() && !cluster.is_deleting()
        })?;
    let sealing = JsonPatch::if_any(cluster, |patch| record.seal(patch, cluster))?;
    let lost = COPIED.into_iter().filter(|key| cluster.annotation(key).is_none());
    let patch = lost
        .filter_map(|key| record.annotations.get_key_value(key))
        .fold(sealing, |patch, (key, value)| patch.annotate(cluster, key, value));
    Some(Plan::required([Action::PatchCluster(patch)]))
}

/// Brings the copy up to date, and then the seal.
#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn keep(_: &Config, seen: &Observed, _: &mut PhaseResults) -> Result<Plan, Error> {
    let (cluster, Some(keeper)) = (&seen.cluster, keepers(seen).next()) else { return Ok(Plan::default()) };
    let present = COPIED.into_iter().filter_map(|key| Some((key.into(), cluster.annotation(key)?.into())));
    let record =
        Record { version: VERSION, cluster: cluster.uid().to_owned(), annotations: present.collect() };
    let write =
        Write::patch(keeper, |patch| patch.annotate(keeper, COPY_ANNOTATION, &json!(record).to_string()));
    let seal = JsonPatch::if_any(cluster, |patch| record.seal(patch, cluster));
    let write = write.map(|write| Action::Write(Cached::Secret, write));
    Ok(Plan::optional(write.into_iter().chain(seal.map(Action::PatchCluster))))
}

/// The authorities outlast every other child. A Cluster whose user provides them all has its kubeconfig.
fn keepers(seen: &Observed) -> impl Iterator<Item = &Object> {
    let is_own = |secret: &&Object| secret.controller().is_some_and(|owner| owner.uid == seen.owner.uid);
    let authorities = seen.generated_authorities.iter().map(|secret| &**secret);
    authorities.chain(seen.kubeconfig.as_deref().filter(is_own))
}

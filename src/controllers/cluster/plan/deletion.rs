//! Lets a Cluster go. Garbage collection takes its children afterwards.

use serde_json::json;

use super::action::{Action, Cached, Plan};
use super::data;
use crate::controllers::cluster::config::{Config, DataVolume, is_leaf};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::workload::Workload;
use crate::controllers::cluster::resources::certificates::pair_metadata;
use crate::crd::keys::{CLUSTER_FINALIZER, JOIN_TOKEN_FINALIZER};
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::write::Write;

/// Whether there is anything to do before the finalizer goes. `--cascade=orphan` asks for all to stay as it is.
pub fn needs_cleanup(cluster: &Object) -> bool {
    cluster.has_finalizer(CLUSTER_FINALIZER) && !cluster.has_finalizer("orphan")
}

/// Keeps the claims that the spec keeps, even if a pause or a hasty deletion left the StatefulSet untold.
pub fn keep_claims(config: &Config, seen: &Observed) -> Plan {
    let workloads = [
        (config.etcd().is_some_and(|etcd| !etcd.auto_delete_claims), &seen.etcd),
        (matches!(config.data_volume, DataVolume::Claim { auto_delete: false, .. }), &seen.control_plane),
    ];
    Plan::required(
        workloads
            .into_iter()
            .filter(|(is_kept, _)| *is_kept)
            .flat_map(|(_, workload)| release_claims(workload)),
    )
}

/// The StatefulSet would let go of its claims too late, and only of those that have a pod.
fn release_claims(workload: &Workload) -> Vec<Action> {
    let Some(set) = &workload.set else { return Vec::new() };
    let mut actions = Vec::new();
    let retention = set.spec.persistent_volume_claim_retention_policy.as_ref();
    if retention.is_some_and(|policy| policy.when_deleted.as_deref() == Some("Delete")) {
        let retain = Write::patch(set, |patch| {
            patch.set("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Retain")
        });
        actions.extend(retain.map(|write| Action::Write(Cached::StatefulSet, write)));
    }
    for claim in workload.claims.iter().filter(|claim| !claim.is_deleting()) {
        let (of_set, others): (Vec<_>, Vec<_>) =
            claim.metadata.owner_references.iter().flatten().partition(|owner| owner.uid == set.uid());
        if !of_set.is_empty() {
            let release = Write::patch(claim, |patch| patch.set("/metadata/ownerReferences", json!(others)));
            actions.extend(release.map(|write| Action::Write(Cached::Claim, write)));
        }
    }
    actions
}

/// Gives the generated authorities the fate of the data, even if the spec changed just before the deletion.
pub fn settle_authorities(config: &Config, seen: &Observed) -> Plan {
    let must_stay = data::is_left_behind(config, seen);
    let generated = seen.pairs.iter().filter(|(purpose, held)| held.is_generated && !is_leaf(**purpose));
    Plan::required(generated.filter_map(|(purpose, _)| {
        let mut metadata = pair_metadata(config, *purpose, &seen.owner);
        if must_stay {
            metadata.owner = None;
        }
        Some(Action::Write(Cached::Secret, Write::metadata(seen.secrets.get(purpose)?, &metadata)?))
    }))
}

/// Deletes the Cluster's requests while its API server still runs, since kept data would keep their tokens valid.
pub fn revoke_join_tokens(seen: &Observed) -> Plan {
    let (mut actions, mut pending) = (Vec::new(), Vec::new());
    for (resource, request) in &seen.join_tokens {
        // One that has lost its owner was orphaned on purpose.
        if request.controller().is_none() && request.namespace() == seen.cluster.namespace() {
            continue;
        }
        let [namespace, name, uid] = [request.namespace(), request.name(), request.uid()].map(str::to_owned);
        if request.has_finalizer(JOIN_TOKEN_FINALIZER) {
            pending.push(format!("{namespace}/{name}"));
        }
        if !request.is_deleting() {
            actions.push(Action::DeleteJoinToken { resource: resource.clone(), namespace, name, uid });
        }
    }
    actions
        .extend((!pending.is_empty()).then(|| Action::Stop(Error::RevokingJoinTokens(pending.join(", ")))));
    Plan::required(actions)
}

/// Removes the finalizer, and names what the Cluster waits for after that.
pub fn release(seen: &Observed) -> Plan {
    let cluster = &seen.cluster;
    let removal = JsonPatch::if_any(cluster, |patch| patch.remove_finalizer(cluster, CLUSTER_FINALIZER));
    let others: Vec<_> =
        cluster.metadata.finalizers.iter().flatten().filter(|it| *it != CLUSTER_FINALIZER).cloned().collect();
    let wait = (!others.is_empty()).then(|| {
        let cause = held_back(seen).map(|child| format!("; {child}")).unwrap_or_default();
        Action::Stop(Error::WaitingForFinalizers(format!("{}{cause}", others.join(" and "))))
    });
    Plan::required(removal.map(Action::PatchCluster).into_iter().chain(wait))
}

/// Names a child or pod that a finalizer keeps from going, as a foreground deletion waits for those.
fn held_back(seen: &Observed) -> Option<String> {
    let children = seen.children.iter().map(|(id, live)| (id.kind.name(), &**live));
    let secrets = seen.going_secrets.iter().map(|secret| ("Secret", &**secret));
    let is_owned =
        |(_, object): &(&str, &Object)| object.controller().is_some_and(|it| it.uid == seen.cluster.uid());
    let pods = seen.control_plane.pods.iter().chain(&seen.etcd.pods).map(|pod| ("pod", &**pod));
    let going: Vec<_> =
        children.chain(secrets).filter(is_owned).chain(pods).filter(|(_, it)| it.is_deleting()).collect();
    let with_finalizer = going.iter().find_map(|(kind, object)| {
        let finalizer = object.metadata.finalizers.iter().flatten().find(|it| *it != "foregroundDeletion")?;
        Some(format!("{kind} {} has the finalizer {finalizer}", object.name()))
    });
    with_finalizer.or_else(|| {
        let (_, pod) = going.iter().find(|(kind, _)| *kind == "pod")?;
        Some(format!("pod {} is still stopping", pod.name()))
    })
}

//! Writes a restore's record where it counts, and reports it to the ClusterRestore.

use super::members::first_claim;
use super::state::{State, own_secret, restore_of};
use crate::backup::handover;
use crate::backup::records::RestoreRecord;
use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::controllers::cluster::pki::owned_metadata;
use crate::hosted::names::Names;
use crate::hosted::record::{Record, VERSION};
use crate::k8s::{JsonPatch, Object, secret};

const HANDOVER_KEY: &str = "identity";

/// What opens the keys that a Job hands over.
pub fn identity(seen: &Observed) -> Option<String> {
    secret::text(seen.restore_secrets.handover.as_ref()?, HANDOVER_KEY)
}

/// Writes the record, if it has changed.
pub fn store(seen: &Observed, state: &State, record: RestoreRecord) -> Vec<Action> {
    if state.latest.as_ref() == Some(&record) {
        return Vec::new();
    }
    copies(seen, state, &RestoreRecord { serial: record.serial + 1, ..record })
}

/// The writes after which the Secret and the claim both have the record.
pub fn copies(seen: &Observed, state: &State, record: &RestoreRecord) -> Vec<Action> {
    let belongs_on_secret =
        state.on_secret.as_ref().map_or(!record.phase.is_over(), |other| other.id() == record.id());
    let secret = if belongs_on_secret { own_secret(seen) } else { None };
    let secret = secret.and_then(|secret| write(Cached::Secret, secret, record));
    let claim = first_claim(seen).filter(|claim| record.first_claim.as_deref() == Some(claim.uid()));
    secret.into_iter().chain(claim.and_then(|claim| write(Cached::Claim, claim, record))).collect()
}

/// The next step towards a Secret that can take a record, or `None` if there is one.
pub fn prepare_secret(seen: &Observed) -> Option<Action> {
    match (&seen.restore_secrets.handover, own_secret(seen)) {
        (None, _) => Some(Action::GenerateSecret {
            name: Names::of(&seen.cluster).restore(),
            metadata: owned_metadata(&Names::of(&seen.cluster), &seen.owner),
            key: HANDOVER_KEY,
            generate: || Ok(handover::new_identity()),
        }),
        (_, Some(_)) if identity(seen).is_some() => None,
        (Some(other), _) => Some(Action::delete_secret(other)),
    }
}

pub fn write(kind: Cached, holder: &Object, record: &RestoreRecord) -> Option<Action> {
    let record =
        RestoreRecord { version: VERSION, holder: holder.uid().to_owned(), wait: None, ..record.clone() };
    Action::patch(kind, holder, |patch| record.store(patch, holder))
}

/// `None` if the ClusterRestore has the report, has ended, or is gone.
pub fn report(requests: &[Object], record: &RestoreRecord) -> Option<Action> {
    let restore = restore_of(requests, record.order.as_ref()?)
        .filter(|restore| RestoreRecord::end_of(restore).is_none())?;
    let report = RestoreRecord { version: VERSION, holder: restore.uid().to_owned(), ..record.clone() };
    let patch = JsonPatch::if_any(restore, |patch| report.store(patch, restore))?;
    Some(Action::PatchRestore { name: restore.name().to_owned(), patch })
}

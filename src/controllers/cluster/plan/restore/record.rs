//! Writes a restore's record where it counts, and reports it to the ClusterRestore.

use super::members::first_claim;
use super::state::{latest, on_secret, own_secret, restore_of};
use crate::backup::records::{Record, RestoreRecord, VERSION};
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::k8s::{JsonPatch, Object};
use crate::runtime::child::write::Write;

/// Writes the record, if it has changed.
pub fn store(seen: &Observed, record: RestoreRecord) -> Vec<Action> {
    if latest(seen).as_ref() == Some(&record) {
        return Vec::new();
    }
    copies(seen, &RestoreRecord { serial: record.serial + 1, ..record })
}

/// The writes after which the Secret and the claim both have the record.
pub fn copies(seen: &Observed, record: &RestoreRecord) -> Vec<Action> {
    let is_secrets = on_secret(seen).map_or(!record.phase.is_over(), |other| other.id() == record.id());
    let secret =
        own_secret(seen).filter(|_| is_secrets).and_then(|secret| write(Cached::Secret, secret, record));
    let claim = first_claim(seen).filter(|claim| record.first_claim.as_deref() == Some(claim.uid()));
    secret.into_iter().chain(claim.and_then(|claim| write(Cached::Claim, claim, record))).collect()
}

/// The next step towards a Secret that can take a record, or `None` if there is one.
pub fn prepare_secret(seen: &Observed) -> Option<Action> {
    match (&seen.restore_secrets.handover, own_secret(seen)) {
        (None, _) => Some(Action::CreateHandoverKey),
        (_, Some(_)) if seen.restore_secrets.identity().is_some() => None,
        (Some(other), _) => Some(Action::delete_secret(other)),
    }
}

pub fn write(kind: Cached, holder: &Object, record: &RestoreRecord) -> Option<Action> {
    let record =
        RestoreRecord { version: VERSION, holder: holder.uid().to_owned(), wait: None, ..record.clone() };
    Some(Action::Write(kind, Write::patch(holder, |patch| record.store(patch, holder))?))
}

/// `None` if the ClusterRestore has the report, has ended, or is gone.
pub fn report(seen: &Observed, record: &RestoreRecord) -> Option<Action> {
    let restore =
        restore_of(seen, record.order.as_ref()?).filter(|it| RestoreRecord::end_of(it).is_none())?;
    let report = RestoreRecord { version: VERSION, holder: restore.uid().to_owned(), ..record.clone() };
    let patch = JsonPatch::if_any(restore, |patch| report.store(patch, restore))?;
    Some(Action::PatchRestore { name: restore.name().to_owned(), patch })
}

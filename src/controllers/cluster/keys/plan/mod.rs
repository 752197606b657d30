//! Chooses the next step of a rotation.

mod begin;
mod errand;
mod steps;

use std::time::Duration;

pub use self::errand::{Errand, Findings, Proof, Survey};
use self::steps::{Run, Step, ending};
use super::inputs::Inputs;
use super::stored;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::host::{Action, Cached, Observed};
use crate::controllers::cluster::jobs::AGAIN;
use crate::controllers::cluster::pki::{Pki, Trust, write_pair};
use crate::crd::key_rotation::{KeyRotationStatus, RotationPhase};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::hosted::record::{Record, VERSION};
use crate::hosted::rotation::{Awaits, Order, Report, RotationRecord, has_ended};
use crate::k8s::Object;
use crate::runtime::Event;

/// No watch covers the hosted cluster.
const POLL: Duration = Duration::from_secs(2);
const SLOW_POLL: Duration = Duration::from_secs(10);

/// The writes after which the authorities have the keys of the present phase. They also bring back a lost Secret.
pub fn write_secrets(config: &Config, seen: &Observed, pki: &Pki) -> Vec<Action> {
    let (Some(record), changes) = (seen.rotation(), stored::changes(seen)) else { return Vec::new() };
    if is_paused(seen, &record) || steps::obstacle(config, pki, &changes).is_some() {
        return Vec::new();
    }
    let mut actions = Vec::new();
    for change in changes {
        let (purpose, pair) = (change.purpose, change.pair_in(record.phase));
        if pki.pair(purpose) != Some(&pair) {
            actions.extend([write_pair(config, seen, pki, purpose, &pair, Some(seen.now)), AGAIN]);
        }
    }
    actions
}

/// What has to be done or asked in the hosted cluster before [`next`] can decide.
pub fn errand(inputs: &Inputs, seen: &Observed) -> Option<Errand> {
    let record = seen.rotation().filter(|record| !is_paused(seen, record))?;
    Run::new(inputs, seen, record).errand()
}

pub fn next(inputs: &Inputs, seen: &Observed, findings: Option<Result<Findings, String>>) -> Vec<Action> {
    let Some(requests) = &seen.rotations else { return Vec::new() };
    let record = seen.rotation();
    let open = requests.iter().filter(|request| !has_ended(request));
    let mut open: Vec<_> =
        open.filter_map(|request| Some((Order::read(request).ok()?.0, &**request))).collect();
    open.retain(|(order, _)| record.as_ref().is_none_or(|record| record.order.id != order.id));
    open.sort_by_key(|(_, request)| request.created());
    let (cancelled, open): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|(_, request)| request.is_deleting());
    let cancellation = ending("Cancelled", "the KeyRotation was deleted");
    let mut actions: Vec<_> = cancelled
        .into_iter()
        .filter_map(|(order, _)| report(seen, &end(order, false, &cancellation)))
        .collect();
    actions.extend(match record {
        Some(record) => go_on(inputs, seen, record, &open, findings),
        None => match begin::next(inputs, seen, &open) {
            None => Vec::new(),
            Some(begin::Step::Write(write)) => vec![write, AGAIN],
            Some(begin::Step::End(order, is_success, why)) => {
                report(seen, &end(order, is_success, &why)).into_iter().chain([AGAIN]).collect()
            }
        },
    });
    actions
}

fn go_on(
    inputs: &Inputs,
    seen: &Observed,
    record: RotationRecord,
    others: &[(Order, &Object)],
    findings: Option<Result<Findings, String>>,
) -> Vec<Action> {
    let write = |record: &RotationRecord| vec![stored::write(seen, record, &stored::changes(seen)), AGAIN];
    if let Some(why) = &record.end {
        // The Secret goes only once the KeyRotation knows, or that would run again.
        let told = report(seen, &end(record.order, record.phase == RotationPhase::Succeeded, why));
        let deletion = || seen.rotation_secret.as_deref().map(Action::delete_secret);
        return told.or_else(deletion).into_iter().chain([AGAIN]).collect();
    }
    // A tool that deletes a KeyRotation by force and creates it again means the same one.
    let successor = others.iter().find(|(order, _)| order.fingerprint() == record.order.fingerprint());
    if let (None, Some((order, _))) = (seen.rotation_request(&record.order.id), successor)
        && record.phase != RotationPhase::Reverting
    {
        return write(&RotationRecord { order: order.clone(), ..record });
    }
    if is_paused(seen, &record) {
        return Vec::new();
    }
    let (phase, next) = match Run::new(inputs, seen, record.clone()).step(findings) {
        Step::Wait(waiting) => {
            let poll = if waiting.awaits == Awaits::Work { POLL } else { SLOW_POLL };
            return report(seen, &waiting).into_iter().chain([Action::RequeueAfter(poll)]).collect();
        }
        Step::NoteRollout => return write(&RotationRecord { rolled_out: Some(seen.now), ..record }),
        Step::Enter(phase) => (phase, RotationRecord { phase, rolled_out: None, ..record }),
        Step::End(phase, why) => (phase, RotationRecord { phase, end: Some(why), ..record }),
    };
    let trust = Trust::read(seen).filter(|_| phase == RotationPhase::BackingUp);
    let remembered =
        trust.into_iter().flat_map(|trust| trust.after_rotation(next.order.fingerprint()).write(seen));
    let note = format!("KeyRotation {} ({}) is now {phase}", next.order.name, next.order.keys_in_words());
    remembered.chain(write(&next)).chain([Action::Publish(Event::normal("KeyRotation", note))]).collect()
}

fn is_paused(seen: &Observed, record: &RotationRecord) -> bool {
    seen.rotation_request(&record.order.id)
        .is_some_and(|request| request.annotation(PAUSED_ANNOTATION) == Some("true"))
}

fn end(order: Order, is_success: bool, [reason, message]: &[String; 2]) -> Report {
    let phase = Some(if is_success { RotationPhase::Succeeded } else { RotationPhase::Failed });
    let status = KeyRotationStatus { phase, ..KeyRotationStatus::default() };
    Report {
        version: VERSION,
        order,
        status,
        reason: reason.clone(),
        message: message.clone(),
        ..Report::default()
    }
}

/// `None` if the KeyRotation has the report, or is gone.
fn report(seen: &Observed, report: &Report) -> Option<Action> {
    let request = seen.rotation_request(&report.order.id)?;
    Action::patch(Cached::Rotation, request, |patch| report.store(patch, request))
}

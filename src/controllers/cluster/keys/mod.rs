//! Changes a Cluster's keys while it serves: for a KeyRotation, and to turn `spec.encryption` on or off.
//!
//! Both only edit the Secrets of the authorities. The other features see new keys there, and restart the pods,
//! issue leaves and write the kubeconfig as they would for any edit. `pki/trust.rs` says when every pod has them.
//!
//! ```text
//!              Secrets: [old, new]    [new, old]      [new]
//! Pending ------> Trusting --------> Switching --> Dropping --> BackingUp --> Succeeded
//!    |               | deleted
//!    |               v
//!    |           Reverting [old]
//!    v               v
//!    +-----------> Failed
//! ```
//!
//! The first key of a list signs, and all are trusted. Two things hold throughout, and `simulation/` tests both:
//!
//! - No phase begins until every pod, and every client that Trefoil can see, has what that phase needs.
//! - A key is stored before anything uses it. The rotation's Secret gets both keys with its first record, and the
//!   authorities' Secrets follow from that record alone, so an operator that stops at any point carries on.

mod encryption;
mod inputs;
mod plan;
#[cfg(test)]
mod simulation;
mod status;
mod stored;
mod tenant;

use std::time::Instant;

pub use self::encryption::writer;
pub use self::inputs::Inputs;
use super::config::Config;
use super::control_plane::hosted_spec::Rewrite;
use super::error::Error;
use super::holds::Holds;
use super::host::{Executor, Plan};
use super::pki;
use crate::crd::Condition;
use crate::crd::cluster::CertificateType;
use crate::k8s::Object;

#[derive(Default)]
pub struct Report {
    pub conditions: Vec<Condition>,
    /// Whether a rotation is about to restart the pods again.
    pub is_moving: bool,
    /// The Secrets that have to be stored anew before a key of the encryption can go.
    pub rewrite: Option<Rewrite>,
    pub error: Option<Error>,
}

/// Gives the authorities' Secrets the keys that the change under way needs. It comes before anything reads them.
pub async fn write_secrets(executor: &mut Executor<'_>, config: &Config, holds: &Holds) -> Result<(), Error> {
    let is_changing =
        executor.seen.rotation().is_some() || encryption::has_both_kinds(&executor.seen).is_some();
    if !is_changing || holds.backups {
        return Ok(());
    }
    let pki = pki::observe(executor.host, config, &executor.seen.cluster).await?;
    executor.run(Plan::optional(plan::write_secrets(config, &executor.seen, &pki))).await?;
    let repair = encryption::put_back_plain(config, &executor.seen, &pki);
    if !repair.is_empty() && executor.read_only.is_none() {
        // Each round may restart the pods, so a tool that keeps bringing the export back gets the key held.
        let title = format!("Secret {}", config.secret(CertificateType::Encryption));
        executor.request.repairs.check(&title, &Object::default(), Instant::now())?;
        executor.run(Plan::optional(repair)).await?;
        executor.request.repairs.note(&title, Instant::now());
    }
    Ok(())
}

/// Takes the next step, once the other features have had their turn.
pub async fn advance(executor: &mut Executor<'_>, inputs: &Inputs<'_>) -> Report {
    let mut error = executor.run(pki::trust::plan(&executor.seen, inputs.pki, inputs.rollout)).await.err();
    // A pod that restarts must be ready for the next step's keys before a Secret has them.
    if error.is_none() && inputs.rollout.is_allowed {
        error =
            executor.run(pki::start_check::plan(inputs.config, &executor.seen, inputs.pki, true)).await.err();
    }
    let may_step = error.is_none() && executor.read_only.is_none() && !inputs.holds.backups;
    let (steps, encryption) = encryption::plan(inputs, &executor.seen);
    let mut rewrite = None;
    if may_step {
        let findings = match plan::errand(inputs, &executor.seen) {
            Some(errand) => Some(Box::pin(tenant::run(executor.host, &executor.seen, &errand)).await),
            None => None,
        };
        rewrite = encryption::rewrite(inputs, &executor.seen);
        let steps = steps.into_iter().chain(plan::next(inputs, &executor.seen, findings));
        error = executor.run(Plan::optional(steps)).await.err();
    }
    let conditions = encryption.into_iter().chain(status::condition(inputs, &executor.seen)).collect();
    Report { conditions, is_moving: status::is_moving(&executor.seen), rewrite, error }
}

/// For a Cluster whose spec cannot be read.
pub fn unexamined(executor: &Executor<'_>) -> Report {
    Report { conditions: Vec::from_iter(status::of_rotation(&executor.seen)), ..Report::default() }
}

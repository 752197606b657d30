//! What the kinds share that put a credential for a Cluster into a Secret of their own name.

mod apply;
mod error;
mod inventory;
mod observe;
mod status;

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

pub use self::apply::{Action, Executor, Issuer};
pub use self::error::{Credential, Error};
pub use self::inventory::{all_requests, behind_signer, live_credentials};
#[cfg(test)]
pub use self::observe::ClusterSummary;
pub use self::observe::{Caches, Observed};
pub use self::status::outcome;

/// Reads a Go duration such as `1.5h` or `2h45m`, rounded up to seconds.
pub fn parse_expiry(text: &str) -> Result<SignedDuration, Error> {
    const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);
    match text.parse::<kube::core::Duration>() {
        Ok(length) if !length.is_negative() && Duration::from(length) <= LONGEST => {
            Ok(SignedDuration::from_secs_f64(Duration::from(length).as_secs_f64().ceil()))
        }
        _ => Err(Error::InvalidSpec(
            "spec.expiry: must be a duration such as 1.5h or 2h45m, of at most 100 years".into(),
        )),
    }
}

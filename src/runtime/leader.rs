//! Leader election on a Lease.
//!
//! Every write is conditional on the resource version, and expiry is measured on this process's monotonic
//! clock from when it saw the Lease change, so no two machines' clocks are ever compared.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, MissedTickBehavior, sleep, timeout, timeout_at};
use tracing::{debug, info, warn};

use super::client::fence::Fence;
use super::{Api, ApiError, Objects};
use crate::k8s::{JsonPatch, Object, builtin};

pub const LEASE_NAME: &str = "trefoil";
/// How long a standby waits for a Lease that no longer changes.
const LEASE_SECONDS: u16 = 15;
/// How long a leader acts on one renewal. The rest of the Lease lets its last requests land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
const STANDBY_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_DEADLINE: Duration = Duration::from_secs(3);
/// On a busy node, a slow renewal is worth more than a second try.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(6);

pub struct Election {
    api: Api,
    namespace: String,
    identity: String,
    fence: Fence,
    /// The version of the Lease that was seen last, and since when.
    seen: Option<(String, Instant)>,
    /// The answer to the last renewal, which spares the next one a read.
    written: Option<Object>,
}

impl Election {
    pub fn new(api: Api, namespace: String) -> Self {
        // The suffix tells a restarted container from its former self.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| LEASE_NAME.to_owned());
        let identity = format!("{host}_{}_{:x}", std::process::id(), Timestamp::now().as_nanosecond());
        Self { api, namespace, identity, fence: Fence::default(), seen: None, written: None }
    }

    /// Waits until this process leads.
    pub async fn win(&mut self) -> Fence {
        let mut last_error = None;
        loop {
            match timeout(REQUEST_DEADLINE, self.claim(false)).await {
                Ok(Ok(true)) => break,
                // A 409 only means that another replica was quicker.
                Ok(Err(error)) if error.code() != Some(409) && last_error != Some(error.reason()) => {
                    last_error = Some(error.reason());
                    warn!(%error, namespace = self.namespace, "cannot take part in leader election; retrying");
                }
                _ => {}
            }
            sleep(STANDBY_INTERVAL).await;
        }
        info!(identity = self.identity, "elected leader");
        self.fence.clone()
    }

    /// Renews the Lease, and returns when it is lost.
    pub async fn hold(&mut self) {
        let mut renewals = tokio::time::interval_at(Instant::now() + RENEWAL_INTERVAL, RENEWAL_INTERVAL);
        renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            renewals.tick().await;
            if self.fence.is_closed() {
                return;
            }
            let closes = self.fence.deadline().unwrap_or_else(Instant::now);
            match timeout_at(closes.min(Instant::now() + RENEWAL_DEADLINE), self.claim(true)).await {
                Ok(Ok(true)) | Err(_) => {}
                Ok(Ok(false)) => return,
                Ok(Err(error)) => debug!(%error, "Lease was not renewed"),
            }
        }
    }

    /// Gives the Lease up, if this process holds it, so that a standby need not wait for it to expire.
    pub async fn resign(&self) {
        // Background tasks outlive the controllers.
        self.fence.close_at(Instant::now());
        let if_ours = JsonPatch::default().test("/spec/holderIdentity", &*self.identity);
        let patch = if_ours.set_entry("/spec", "holderIdentity", None);
        // A failure only means that the Lease is left to expire.
        let _ = timeout(REQUEST_DEADLINE, self.leases().patch(LEASE_NAME, &patch)).await;
    }

    fn leases(&self) -> Objects<'_> {
        self.api.objects(&builtin::LEASE, &self.namespace)
    }

    /// Takes or renews the Lease. False if it is another's.
    async fn claim(&mut self, is_leading: bool) -> Result<bool, ApiError> {
        let started = Instant::now();
        let lease = match self.written.take() {
            None => self.leases().get(LEASE_NAME).await?,
            written => written,
        };
        let held: LeaseSpec = lease.as_ref().and_then(|lease| lease.parse("spec").ok()).unwrap_or_default();
        let version = lease.as_ref().map_or("deleted", Object::resource_version);
        // A Lease that was deleted under a leader is waited out like any other, as the leader may not know yet.
        let is_vacant = held.holder_identity.as_deref().is_none_or(str::is_empty)
            && (lease.is_some() || self.seen.is_none());
        let is_ours =
            held.holder_identity.as_ref() == Some(&self.identity) || (is_leading && lease.is_none());
        let has_expired = self.unchanged_for(version) >= Duration::from_secs(LEASE_SECONDS.into());
        if !is_ours && (is_leading || !(is_vacant || has_expired)) {
            return Ok(false);
        }
        let spec = json!(renewed(held, &self.identity, is_ours));
        let written = match lease {
            Some(lease) => {
                self.leases()
                    .patch(LEASE_NAME, &JsonPatch::guarded(lease.resource_version()).set("/spec", spec))
                    .await?
            }
            None => self.leases().create(&json!({"metadata": {"name": LEASE_NAME}, "spec": spec})).await?,
        };
        self.written = Some(written);
        self.fence.close_at(started + RENEW_DEADLINE);
        Ok(true)
    }

    fn unchanged_for(&mut self, version: &str) -> Duration {
        self.seen.take_if(|(seen, _)| seen != version);
        self.seen.get_or_insert_with(|| (version.to_owned(), Instant::now())).1.elapsed()
    }
}

fn renewed(held: LeaseSpec, identity: &str, is_ours: bool) -> LeaseSpec {
    let now = Some(MicroTime(Timestamp::now()));
    LeaseSpec {
        holder_identity: Some(identity.to_owned()),
        lease_duration_seconds: Some(LEASE_SECONDS.into()),
        acquire_time: if is_ours { held.acquire_time.or_else(|| now.clone()) } else { now.clone() },
        renew_time: now,
        lease_transitions: Some(
            held.lease_transitions.map_or(0, |count| count.saturating_add((!is_ours).into())),
        ),
        ..LeaseSpec::default()
    }
}

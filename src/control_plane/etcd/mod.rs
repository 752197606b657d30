//! A Cluster's own etcd: founded once, and changed one member at a time.
//!
//! Each pass surveys the pods, lets [`plan`] choose one step, and takes it. The pods' half of the
//! protocol is `start.sh`, which runs etcd on an empty volume only with a permit or as an admitted learner.

mod act;
mod arguments;
mod children;
mod gateway;
mod health;
mod plan;
#[cfg(test)]
mod start_tests;
mod state;
mod survey;
mod views;

use std::sync::Arc;
use std::time::Duration;

use self::act::StepError;
pub use self::arguments::check as check_arguments;
use self::children::Blueprint;
use self::health::{STORAGE_HEALTHY, unhealthy};
use self::state::Size;
use self::survey::Survey;
use super::child::{Child, Labels};
use super::names::Names;
use super::settings::{Etcd, Settings};
use crate::crd::{Condition, Object, Truth};
use crate::manager::{Api, Event, Failure, Visit};

const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
pub const DATA_VOLUME: &str = "etcd-data";
/// On a Cluster whose etcd has run. It travels with backups, as status does not.
const FOUNDED_ANNOTATION: &str = "trefoil.dev/etcd-founded";
/// No watch reports progress inside etcd, so a change under way is polled.
const POLL: Duration = Duration::from_secs(1);

/// What the caches hold of a Cluster's etcd.
pub struct Live<'a> {
    pub stateful_set: Option<&'a Object>,
    /// May hold the Cluster's other pods too.
    pub pods: &'a [Arc<Object>],
    /// May hold the Cluster's other claims too.
    pub claims: &'a [Arc<Object>],
    pub selector: Labels,
    /// Report, and change nothing.
    pub read_only: bool,
    /// `None` while the certificates are unusable. Nothing is changed then.
    pub credentials: Option<Credentials>,
    /// Says why Kubernetes is not running a pod.
    pub diagnose: &'a (dyn Fn(&Object) -> Option<String> + Sync),
}

/// The etcd CA's certificate and a client key pair, as PEM.
pub struct Credentials {
    pub ca: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// Changes with the members' certificates.
    pub digest: String,
}

pub struct Report {
    /// `StorageHealthy`.
    pub condition: Condition,
    /// To be written in this order, stopping at the first failure. A child that is left out stays as it is.
    pub children: Vec<Child>,
    pub event: Option<Event>,
    pub failure: Option<Failure>,
    pub revisit: Option<Duration>,
}

impl Report {
    fn new(condition: Condition) -> Self {
        Self { condition, children: Vec::new(), event: None, failure: None, revisit: None }
    }

    /// Withdraws a verdict of health that predates a write to the StatefulSet's spec.
    pub fn stateful_set_changed(&mut self) {
        if self.condition.is_true() {
            self.condition = health::updating();
        }
    }

    fn fail(&mut self, error: StepError) {
        match error {
            StepError::Kubernetes(error) => self.failure = Some(error.into()),
            StepError::Etcd(error) if error.is_too_early() => {}
            StepError::Etcd(error) => {
                let message = format!("a change to etcd failed and will be tried again: {error}");
                self.condition = unhealthy("ChangeFailed", &message);
                self.failure = Some(Failure::new("ChangeFailed", message));
                self.revisit = None;
            }
        }
    }
}

pub async fn reconcile(
    visit: &mut Visit,
    api: &Api,
    settings: &Settings,
    etcd: &Etcd,
    live: Live<'_>,
) -> Report {
    let unknown =
        |reason, message| Report::new(Condition::new(STORAGE_HEALTHY, Truth::Unknown, reason, message));
    let Some(credentials) = &live.credentials else {
        return unknown(
            "NoCertificates",
            "etcd cannot be asked until its certificates are usable".to_owned(),
        );
    };
    let founded = was_founded(&visit.object);
    let survey = match Survey::take(api, &settings.names, etcd, &live, credentials, founded).await {
        Ok(survey) => survey,
        Err(error) => {
            let report = unknown(error.reason(), error.to_string());
            return Report { failure: Some(error.into()), ..report };
        }
    };
    let count = |number: i32| usize::try_from(number).unwrap_or_default();
    let size =
        etcd.members.map_or(Size::AtLeast(count(settings.replicas)), |members| Size::Exactly(count(members)));
    let mut report = Report::new(health::condition(&survey.state, size, &settings.names));
    if live.read_only {
        return report;
    }

    let step = plan::next_step(&survey.state, size);
    let claim_bytes = survey.smallest_claim().unwrap_or(etcd.size_bytes);
    let blueprint = Blueprint {
        settings,
        etcd,
        selector: &live.selector,
        certificates: &credentials.digest,
        claim_bytes,
        quota: survey.quota(claim_bytes),
    };
    report.children = blueprint.children(survey.state.set, step);
    let step = step.filter(|step| !step.only_writes_children());
    report.revisit = (step.is_some() || survey.state.is_in_flux()).then_some(POLL);
    if let Some(step) = step {
        match act::take(step, &survey, visit, api, &settings.names).await {
            Ok(()) => report.event = act::event(step, &settings.names),
            Err(error) => report.fail(error),
        }
    }
    report
}

/// Whether the Cluster's etcd has ever run.
pub fn was_founded(cluster: &Object) -> bool {
    cluster.annotation(FOUNDED_ANNOTATION).is_some()
}

fn pod_name(names: &Names, ordinal: usize) -> String {
    format!("{}-{ordinal}", names.etcd())
}

pub fn claim_name(names: &Names, ordinal: usize) -> String {
    format!("{DATA_VOLUME}-{}", pod_name(names, ordinal))
}

/// The children of a new etcd, if the Cluster has one.
#[cfg(test)]
pub fn founding_children(settings: &Settings) -> Vec<Child> {
    let Some(etcd) = settings.etcd() else { return Vec::new() };
    let selector = &super::child::Component::Etcd.selector(&settings.names);
    let blueprint = Blueprint {
        settings,
        etcd,
        selector,
        certificates: "digest",
        claim_bytes: etcd.size_bytes,
        quota: 1,
    };
    blueprint.children(None, Some(plan::Step::Found))
}

//! What a pass has to tell.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::control_plane::hosted::Upkeep;
use crate::control_plane::problem::{Halt, Problem};
use crate::crd::{Condition, Truth};
use crate::manager::Event;

/// A warning about how the user chose to keep the data, which no wait will clear.
pub const EPHEMERAL_STORAGE: &str = "EphemeralStorage";

/// How each step of a pass ended. A step that is `None` went well.
#[derive(Default)]
pub struct Findings {
    /// Why the spec cannot be acted on.
    pub refusal: Option<Halt>,
    /// Why no step was even tried.
    pub unexamined: Option<Halt>,
    pub certificates: Option<Halt>,
    pub exposure: Option<Halt>,
    /// What stopped etcd's children, the control plane's or their claims from being written.
    pub children: Vec<Halt>,
    pub kubeconfig: Option<Halt>,
    /// What a Cluster that is being deleted waits for.
    pub deletion: Option<Halt>,

    /// Parts of the spec that have no effect.
    pub ignored: Vec<String>,
    pub certificates_expire_at: Option<Timestamp>,
    /// Says that a certificate which Trefoil does not renew is about to expire.
    pub expiry_notice: Option<String>,
    /// Says that the load balancer behind a given external address is not there yet.
    pub exposure_notice: Option<String>,
    /// `StorageHealthy`, where there is something to say.
    pub storage: Option<Condition>,

    pub upkeep: Upkeep,
    pub reads_unwatched: bool,
    pub revisit: Option<Duration>,
    pub events: Vec<Event>,
}

impl Findings {
    pub fn refused(problem: Problem) -> Self {
        let halt = Halt::from(problem);
        Self { refusal: Some(halt.clone()), unexamined: Some(halt), ..Self::default() }
    }

    /// The refusal, if it is of a feature that Trefoil lacks.
    pub fn unsupported(&self) -> Option<&Halt> {
        self.refusal.as_ref().filter(|halt| halt.problem().reason == "Unsupported")
    }

    /// `StorageHealthy`, if etcd is unwell or in the middle of a change.
    pub fn unsettled_storage(&self) -> Option<&Condition> {
        self.storage
            .as_ref()
            .filter(|storage| storage.status == Truth::False && storage.reason != EPHEMERAL_STORAGE)
    }

    /// Whatever keeps the pods from following the spec, root causes first.
    pub fn obstacles(&self) -> impl Iterator<Item = &Halt> {
        [&self.refusal, &self.unexamined, &self.certificates, &self.exposure]
            .into_iter()
            .flatten()
            .chain(&self.children)
    }

    pub fn halts(&self) -> impl Iterator<Item = &Halt> {
        self.deletion.iter().chain(self.obstacles()).chain(&self.kubeconfig)
    }

    pub fn revisit_within(&mut self, pause: Duration) {
        self.revisit = Some(self.revisit.map_or(pause, |earlier| earlier.min(pause)));
    }
}

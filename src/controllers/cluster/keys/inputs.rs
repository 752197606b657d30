//! What the changes of keys are planned from.

use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::control_plane::hosted_spec::Rewritten;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::holds::Holds;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::pki::{Pki, Rollout, Trust};
use crate::crd::cluster::CertificateType;

pub struct Inputs<'a> {
    pub config: &'a Config,
    pub data: &'a Data,
    pub pki: &'a Pki,
    pub holds: &'a Holds,
    pub rollout: Rollout,
    /// How the last rewrite of the tenant's objects has ended.
    pub rewritten: Option<&'a Rewritten>,
    /// The hash that the workers' proxies have once they follow `pki`, if there is an ingress.
    pub proxies: Option<String>,
}

impl Inputs<'_> {
    /// Whether every pod that uses this key has it as its Secret does.
    pub fn is_rolled_out(&self, seen: &Observed, purpose: CertificateType) -> bool {
        self.rollout.control_plane
            && (self.rollout.etcd || purpose != CertificateType::Etcd)
            && Trust::read(seen).is_some_and(|trust| trust.follows(self.pki, purpose))
    }
}

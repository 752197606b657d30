//! Gathers what it takes to give a stated spec its subsets: the nodes, the workloads and the record.

use std::sync::Arc;

use super::Controller;
use super::config::workload::WorkloadKind;
use super::config::{names, selector};
use super::error::Error;
use super::observe::Revision;
use super::plan::rollout::{Rollout, Stored};
use super::plan::topology::{self, Evidence, Topology};
use crate::crd::united_deployment::{Spec, Status, UnitedDeployment};
use crate::runtime::{Problem, Request};

/// What was found out on the way from the stated spec to its subsets.
pub struct Resolved {
    pub discovery: Discovery,
    pub stored: Stored,
    pub revisions: Vec<Arc<Revision>>,
    /// The version of CloneSet that is served.
    pub clone_set: WorkloadKind,
}

pub struct Discovery {
    pub topology: Topology,
    /// Why the nodes cannot be seen.
    pub blindness: Option<Problem>,
}

impl Discovery {
    /// Why nothing may be written.
    pub fn refusal(&self) -> Option<Problem> {
        let refusal = self.topology.refusal.as_ref()?;
        Some(self.blindness.clone().unwrap_or_else(|| refusal.problem()))
    }
}

impl Controller {
    /// The spec with its discovered subsets, and with the holds, drains and pause of commands.
    pub(super) async fn resolve(
        &self,
        request: &Request,
        previous: &Status,
        clone_set: WorkloadKind,
    ) -> Result<(Spec, Resolved), Problem> {
        let spec = stated_spec(request)?;
        self.caches.sites.keep_only(&request.object, spec.topology.discover.as_ref());
        self.expand(request, spec, previous, clone_set).await
    }

    /// The spec that runs during an abort, in place of the resolved `wanted`. If the stable revision searched the
    /// nodes differently, its search takes the place of `discovery`.
    pub(super) async fn way_back(
        &self,
        request: &Request,
        rollout: &Rollout,
        wanted: &Spec,
        discovery: &mut Discovery,
        clone_set: WorkloadKind,
    ) -> Result<Option<Spec>, Problem> {
        let stable =
            if rollout.is_aborted() { self.stable_content(&request.object, rollout).await? } else { None };
        let Some(stable) = stable else { return Ok(None) };
        let mut spec = stated_spec(request)?;
        if !stable.restore_discovery(&mut spec) {
            return Ok(stable.restore(wanted));
        }
        let (mut spec, former) =
            self.expand(request, spec, &request.status::<UnitedDeployment>(), clone_set).await?;
        let Discovery { topology, blindness } = former.discovery;
        let workloads =
            self.caches.children(&request.object, &selector::fingerprint(&spec.selector), clone_set);
        discovery.blindness = discovery.blindness.take().or(blindness);
        let can_run = discovery.topology.go_back(topology, &mut spec, wanted, &workloads);
        Ok(if can_run { stable.restore(&spec) } else { None })
    }

    async fn expand(
        &self,
        request: &Request,
        mut spec: Spec,
        previous: &Status,
        clone_set: WorkloadKind,
    ) -> Result<(Spec, Resolved), Problem> {
        let owner = &*request.object;
        self.caches.revisions.ready().await?;
        let (mut values, mut blindness) = (None, None);
        if let Some(discover) = &spec.topology.discover {
            match self.caches.sites.values(owner, discover).await {
                Ok(found) => values = Some(found),
                Err(unavailable) => blindness = Some(Problem::from(unavailable)),
            }
        }
        let revisions = self.caches.revisions_of(owner, &names::stem(owner.name()));
        let stored = Stored::among(revisions.iter().map(Arc::as_ref));
        let workloads = self.caches.children(owner, &selector::fingerprint(&spec.selector), clone_set);
        let (values, now) = (values.as_deref(), request.now.as_second());
        let evidence = Evidence { owner, previous, stored: &stored, workloads: &workloads, values, now };
        let topology = topology::resolve(&mut spec, &evidence).map_err(|error| error.problem())?;
        Ok((spec, Resolved { discovery: Discovery { topology, blindness }, stored, revisions, clone_set }))
    }
}

fn stated_spec(request: &Request) -> Result<Spec, Problem> {
    request.spec::<UnitedDeployment>().map_err(|fault| Error::InvalidSpec(fault.to_string()).problem())
}

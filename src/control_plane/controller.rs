//! The Cluster controller: a pass, a probe, and the status that follows from both.

use std::time::Duration;

use super::caches::Caches;
use super::child::Component;
use super::family::Family;
use super::hosted::{Errand, Probes, Target};
use super::k0s::rollout;
use super::names::Names;
use super::pass::{self, Findings};
use super::pki::Keys;
use super::pki::kubeconfig::Kubeconfig;
use super::problem::Halt;
use super::status::{self, Observed, Replicas};
use super::{diagnose, family};
use crate::crd::cluster::{Cluster, ClusterStatus, ServiceType};
use crate::manager::{ApiError, Context, Outcome, Progress, Reconciler, Trigger, Visit};

/// How often to look at what no watch covers: the user's own Secrets, strangers' objects and Events.
const POLL: Duration = Duration::from_secs(15);

pub struct Clusters {
    context: Context,
    caches: Caches,
    keys: Keys,
    probes: Probes,
}

impl Reconciler for Clusters {
    type Kind = Cluster;

    const NAME: &'static str = "control-plane";
    /// A silent etcd holds a pass for seconds, and many of those must leave room for the other Clusters.
    const CONCURRENCY: u16 = 64;

    fn start(context: Context, trigger: Trigger) -> Self {
        let caches = Caches::start(&context, &trigger);
        Self { context, caches, keys: Keys::new(trigger.clone()), probes: Probes::new(trigger) }
    }

    async fn reconcile(&self, visit: &mut Visit) -> Outcome<ClusterStatus> {
        if let Err(unavailable) = self.caches.ready().await {
            return status::unobserved(visit, unavailable.into());
        }
        let (cluster, names) = (visit.object.clone(), Names::of(&visit.object));
        let family = Family { caches: &self.caches, api: self.context.api(), cluster, names };
        // Boxed, so that the many passes which wait their turn stay small.
        let Some(findings) = Box::pin(pass::run(&self.context, &self.keys, &family, visit)).await else {
            return Outcome::default();
        };
        match self.observe(&family, &findings).await {
            Ok(observed) => report(visit, findings, &observed),
            Err(error) => status::unobserved(visit, error.into()),
        }
    }

    fn forget(&self, namespace: &str, name: &str) {
        let names = Names { cluster: name.to_owned(), namespace: namespace.to_owned() };
        self.probes.stop(&names);
        self.keys.forget(&names);
    }
}

impl Clusters {
    /// Looks at what runs, after the pass's own writes.
    async fn observe(&self, family: &Family<'_>, findings: &Findings) -> Result<Observed, ApiError> {
        let Family { api, names, cluster, .. } = family;
        let control_plane = family.control_plane();
        let replicas = Replicas::of(&control_plane);
        let secret = family.secret(&names.kubeconfig()).await?;
        let secret =
            secret.filter(|it| family::check_claim(cluster, Component::Kubeconfig, "Secret", it).is_ok());
        let kubeconfig = secret.and_then(|secret| Kubeconfig::read(&secret));

        let may_dial =
            replicas.is_some_and(|replicas| replicas.ready > 0) && findings.unsupported().is_none();
        let ready_since = control_plane.pods.iter().filter_map(|pod| diagnose::ready_since(pod)).max();
        let verdict = if let Some(kubeconfig) = kubeconfig.clone().filter(|_| may_dial) {
            let target = Target::new(kubeconfig, names, family.service(ServiceType::ClusterIP).as_deref());
            self.probes.watch(names, Errand { target, upkeep: findings.upkeep.clone(), ready_since })
        } else {
            self.probes.stop(names);
            None
        };
        let is_storage_unwell = findings.unsettled_storage().is_some();
        let etcd_trouble =
            if is_storage_unwell { diagnose::workload(api, &family.etcd()).await } else { None };
        Ok(Observed {
            replicas,
            selector: control_plane.selector(),
            version: status::version(&control_plane),
            is_served: family.is_served(),
            kubeconfig: kubeconfig.as_ref().map(status::KubeconfigFacts::of),
            verdict,
            ready_since,
            lacks_fixes: rollout::lacks_fixes(&control_plane.spec),
            pod_trouble: diagnose::workload(api, &control_plane).await,
            etcd_trouble: etcd_trouble.filter(diagnose::is_fault),
        })
    }
}

fn report(visit: &Visit, findings: Findings, observed: &Observed) -> Outcome<ClusterStatus> {
    let (status, conditions, progress) =
        status::describe(&visit.object, &visit.conditions, &findings, observed, visit.now);
    // A failure is retried with back-off, which a poll would cut short.
    let failure = findings.halts().find_map(Halt::failure);
    let awaits_add_ons = observed.verdict.as_ref().is_some_and(|it| !it.upkeep.missing_add_ons.is_empty());
    let polls =
        failure.is_none() && (findings.reads_unwatched || awaits_add_ons || progress != Progress::Settled);
    let revisit = findings.revisit.into_iter().chain(polls.then_some(POLL)).min();
    let mut events = findings.events;
    events.extend(status::events(&visit.conditions, &conditions));
    Outcome { status: Some(status), conditions, progress, events, failure, revisit }
}

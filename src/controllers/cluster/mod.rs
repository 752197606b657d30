//! The Cluster controller: hosts k0s control planes.
//!
//! Each folder is a feature, which observes what it needs, plans, has the [`Executor`] write, and returns a report.
//! One plan of all writes is not possible: the address depends on a Service that has been written, and the pods on
//! the address.

mod backup;
mod config;
mod control_plane;
mod data;
mod error;
mod etcd;
mod finalize;
mod gauges;
mod holds;
mod host;
mod inheritance;
mod jobs;
mod keys;
mod network_policy;
mod pki;
mod poll;
pub mod preflight;
mod remote;
mod restore;
mod spec;
mod status;
#[cfg(test)]
mod stored_hashes;
mod takeover;
mod tenant;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use self::backup::{Settings, Turns};
use self::config::Config;
pub use self::config::images;
use self::control_plane::hosted_spec::HostedSpec;
use self::control_plane::observe::Polled;
use self::control_plane::plan::{Inputs, may_publish};
use self::control_plane::{leftovers, service};
use self::data::Data;
use self::error::Error;
use self::gauges::Gauges;
use self::holds::Holds;
use self::host::{Caches, Executor, Host, pods};
use self::pki::Pki;
use self::pki::kubeconfig::api_server;
use self::poll::Polls;
use self::remote::Remote;
use self::restore::Restore;
use self::spec::Verdict;
use self::status::{Children, Findings, Running};
use self::tenant::{ProbeConfig, Probes, Rewrites};
use crate::crd::cluster::{Cluster, ClusterStatus};
use crate::crd::keys::FRONT_ANNOTATION;
use crate::hosted::names::Names;
use crate::hosted::remote::is_remote;
use crate::k8s::Object;
use crate::runtime::{Context, Outcome, Problem, Queue, Reconciler, Request, sooner};

pub struct Controller {
    context: Context,
    queue: Queue,
    /// Started by the first Cluster: without one, children cost nothing.
    caches: OnceLock<Caches>,
    probes: Probes,
    rewrites: Rewrites,
    polls: Polls,
    turns: Turns,
    remote: Remote,
}

impl Reconciler for Controller {
    type Kind = Cluster;

    const NAME: &'static str = "control-plane";
    /// A silent etcd holds a reconcile for seconds, and many of those must leave room for the other Clusters.
    const CONCURRENCY: usize = 64;

    fn start(context: Context, queue: Queue) -> Self {
        Self {
            caches: OnceLock::new(),
            probes: Probes::new(queue.clone(), context.api().fence().clone()),
            rewrites: Rewrites::new(queue.clone(), context.api().fence().clone()),
            polls: Polls::new(queue.clone()),
            turns: Turns::new(queue.clone()),
            remote: Remote::new(&context, &queue),
            context,
            queue,
        }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<ClusterStatus> {
        if is_remote(&request.object) {
            return Box::pin(self.remote.reconcile(request)).await;
        }
        let outcome = Box::pin(self.converge(request)).await;
        outcome.unwrap_or_else(|failure| status::unobserved(request, failure))
    }

    fn forget(&self, namespace: &str, name: &str) {
        let names = Names { cluster: name.to_owned(), namespace: namespace.to_owned() };
        self.probes.stop(&names);
        self.rewrites.keep(&names, None);
        self.polls.stop(&names);
        self.turns.end(&names);
        self.remote.forget(&names);
        self.gauges(&names).forget();
    }
}

impl Controller {
    async fn converge(&self, request: &mut Request) -> Result<Outcome<ClusterStatus>, Problem> {
        let host = self.host(request);
        let executor = &mut Executor::new(&host, request).await?;
        inheritance::take(executor).await.map_err(|error| error.problem())?;
        let data = &data::observe(executor).await.map_err(|error| error.problem())?;
        let (mut deletion, mut protection) = (None, None);
        if executor.seen.cluster.is_deleting() {
            let Err(wait) = finalize::run(executor, data).await else { return Ok(Outcome::default()) };
            deletion = Some(wait);
        } else {
            // Neither a pause nor a broken spec may leave the data to the garbage collector, or unprotected.
            protection = data::protect(executor, data).await.err();
        }

        let (config, kine_secret) = spec::read(&host, &executor.seen, data).await;
        let spec = spec::accept(executor, &config, data).await;
        let examined = if spec.unexamined.is_none() { config.as_ref().ok() } else { None };
        let restore = restore::advance(executor, examined, data).await;
        let (pki, children) = match examined {
            Some(config) => self.keep_children(executor, config, data, &spec, &restore.holds).await,
            None => (Pki::default(), Children { keys: keys::unexamined(executor), ..Children::default() }),
        };

        let mut findings = Findings { spec, children, protection, deletion, ..Findings::default() };
        // No fault of the spec stops backups, or the report of a restore.
        executor.read_only = spec::pause(&executor.seen);
        findings.restore =
            restore::report(executor, &restore, findings.obstacles().map(Error::problem).collect()).await;
        findings.last_restore = data.history.restores.last().cloned();
        findings.backup =
            keep_backups(executor, &self.turns, config.as_ref().ok(), data, &restore, &findings).await;

        self.keep_tasks(executor, &pki, kine_secret.as_deref(), &findings.children);
        let running = self.observe_running(executor, examined, data, &findings).await;
        Ok(self.outcome(executor, &findings, running))
    }

    /// Brings the children in step with the spec, as far as the `holds` and each other's errors allow.
    async fn keep_children(
        &self,
        executor: &mut Executor<'_>,
        config: &Config,
        data: &Data,
        spec: &Verdict,
        holds: &Holds,
    ) -> (Pki, Children) {
        executor.read_only = spec::read_only(config, &executor.seen, spec, holds.makes_claim);
        let rotation_error = keys::write_secrets(executor, config, holds).await.err();
        let (pki, certificates) = pki::keep(executor, config, data, holds.keys).await;
        let traces = pki::start_check::plan(config, &executor.seen, &pki, certificates.error.is_none());
        let traces_error = executor.run(traces).await.err();
        executor.read_only = spec::read_only_without_keys(
            executor.read_only.take(),
            &executor.seen,
            certificates.error.as_ref(),
        );
        let writer = keys::writer(config, &executor.seen, &pki);
        let inputs = Inputs { config, data, pki: &pki, holds, writer: writer.as_deref() };
        let inputs = certificates.error.is_none().then_some(inputs);
        let exposure = service::expose(executor, config, data, inputs).await;

        let network_policies =
            async { executor.run(network_policy::plan(config, &executor.seen)?).await }.await.err();
        let etcd = etcd::keep(executor, config, &pki, inputs.map(|_| holds)).await;
        let nats_error = match inputs {
            Some(_) => control_plane::keep_nats_token(executor, config).await.err(),
            None => None,
        };
        let storage_error =
            nats_error.or(executor.run(etcd::plan::prune(config, &executor.seen)).await.err());
        let has_storage_failed = storage_error.is_some() || !etcd.errors.is_empty();
        let rewritten = self.rewrites.outcome(&config.names);
        let control_plane = match inputs {
            Some(inputs) if control_plane::plan::is_due(&executor.seen, holds, has_storage_failed) => {
                control_plane::keep(executor, inputs, exposure.address.as_ref(), rewritten.as_ref()).await
            }
            _ => control_plane::Report::default(),
        };
        let kubeconfig = match (inputs, &exposure.address) {
            (Some(_), Some(address))
                if may_publish(config, &executor.seen, address, control_plane.takes_address) =>
            {
                pki::keep_kubeconfig(executor, config, &pki, &address.host).await.err()
            }
            _ => None,
        };
        let upkeep = data::keep_records(executor, config, data).await;
        let storage = status::storage::describe(config, &executor.seen, holds, &etcd);

        let mut children = Children {
            certificates,
            exposure,
            etcd,
            storage_error,
            control_plane,
            kubeconfig,
            network_policies,
            keys: keys::Report::default(),
            upkeep,
            storage,
        };
        let hosted = children.control_plane.hosted.as_ref();
        let of_keys = keys::Inputs {
            config,
            data,
            pki: &pki,
            holds,
            rollout: children.rollout(&executor.seen, executor.read_only.is_none()),
            rewritten: rewritten.as_ref(),
            proxies: hosted.and_then(|hosted| Some(hosted.proxies.as_ref()?.inputs_hash())),
        };
        children.keys = keys::advance(executor, &of_keys).await;
        children.keys.error = rotation_error.or(traces_error).or(children.keys.error);
        if children.obstacles().next().is_none() {
            children.upkeep.errors.extend(executor.run(leftovers::prune(config, &executor.seen)).await.err());
        }
        (pki, children)
    }

    fn host(&self, request: &Request) -> Host<'_> {
        let caches = self.caches.get_or_init(|| Caches::start(&self.context, &self.queue));
        Host { context: &self.context, caches, names: Names::of(&request.object) }
    }

    fn gauges(&self, names: &Names) -> Gauges {
        Gauges::new(self.context.readings(), names)
    }

    /// Keeps the poll of what no watch covers, and the rewrite of the tenant's objects, running while they are needed.
    fn keep_tasks(
        &self,
        executor: &Executor<'_>,
        pki: &Pki,
        kine_secret: Option<&Object>,
        children: &Children,
    ) {
        let (host, control_plane) = (executor.host, &children.control_plane);
        let leader = children.etcd.members.as_ref().and_then(|members| members.leader);
        let polled = kine_secret.map(Polled::secret).into_iter().chain(control_plane.polled.iter().cloned());
        self.polls.watch(host, pki, leader, polled.collect());
        let rewrite = control_plane.rewrite.clone().or_else(|| children.keys.rewrite.clone());
        self.rewrites
            .keep(&host.names, rewrite.and_then(|rewrite| Some((api_server(&executor.seen)?, rewrite))));
    }

    /// Keeps the probe task running while there is an API server to ask, and adds its latest result.
    async fn observe_running(
        &self,
        executor: &Executor<'_>,
        config: Option<&Config>,
        data: &Data,
        findings: &Findings,
    ) -> Running {
        let (api, names, seen) = (self.context.api(), &executor.host.names, &executor.seen);
        let mut running = Running::of(seen, data);
        running.pod_problem = pods::workload(api, &seen.control_plane).await;
        if findings.unsettled_storage().is_some() {
            running.etcd_problem = pods::workload(api, &seen.etcd).await.filter(pods::is_fault);
        }
        let may_dial = running.replicas.is_some_and(|replicas| replicas.ready > 0);
        if may_dial && let Some(target) = api_server(seen) {
            let spec =
                findings.children.control_plane.hosted.clone().or_else(|| config.map(HostedSpec::read_only));
            let probe = ProbeConfig {
                target: target.into(),
                spec: spec.unwrap_or_default(),
                ready_since: running.ready_since,
            };
            running.probe = self.probes.watch(names, probe, self.gauges(names));
        } else {
            self.probes.stop(names);
            self.gauges(names).probe(None);
        }
        running
    }

    fn outcome(
        &self,
        executor: &mut Executor<'_>,
        findings: &Findings,
        running: Running,
    ) -> Outcome<ClusterStatus> {
        let mut outcome = status::outcome(executor.request, findings, &running);
        outcome.events.splice(..0, executor.events.drain(..));
        outcome.requeue_after = sooner(outcome.requeue_after, executor.requeue_after);
        let cluster = &executor.seen.cluster;
        if let Some(status) = &mut outcome.status
            && cluster.annotation(FRONT_ANNOTATION).is_some()
            && cluster.controller().is_none()
        {
            status.lease_namespace = self.context.options().lease_namespace().map(str::to_owned);
        }
        let expiry =
            outcome.status.as_ref().and_then(|status| Some(status.certificates_expire_at.as_ref()?.0));
        let gauges = self.gauges(&executor.host.names);
        gauges.control_plane(running.version, expiry);
        gauges.etcd(findings.children.etcd.members.as_ref());
        outcome
    }
}

async fn keep_backups(
    executor: &mut Executor<'_>,
    turns: &Turns,
    config: Option<&Config>,
    data: &Data,
    restore: &Restore,
    findings: &Findings,
) -> Option<backup::Report> {
    let settings = &Settings::choose(config, findings.spec.refusal.is_some(), &executor.seen, data)?;
    let leader = findings.children.etcd.members.as_ref().and_then(|members| members.state.leader());
    let inputs = backup::Inputs {
        settings,
        data,
        holds: &restore.holds,
        restore: restore.state.latest.as_ref(),
        leader,
    };
    backup::keep(executor, &inputs, turns).await
}

//! The Cluster controller: hosts k0s control planes.

mod apply;
mod config;
mod error;
mod observe;
mod plan;
pub mod preflight;
mod resources;
mod status;
#[cfg(test)]
mod stored_hashes;

use std::sync::OnceLock;
use std::time::Duration;

use self::apply::Executor;
use self::apply::hosted::{ProbeConfig, Probes, Rewrites};
pub use self::config::images;
use self::config::k0s_config::DATA_SOURCE_KEY;
use self::config::{Config, Kine, Storage};
use self::error::Error;
use self::observe::caches::Caches;
use self::observe::gauges::Gauges;
use self::observe::host::Host;
use self::observe::poll::Polls;
use self::observe::running::{ProbeResult, Running, own_kubeconfig};
use self::observe::{Observed, Source};
use self::plan::backup::{self, Settings};
use self::plan::results::Slot;
use self::plan::{PHASES, PhaseResults, Plan, copy, deletion, protection, restore, retention, spec};
use crate::crd::cluster::{Cluster, ClusterStatus, ServiceType};
use crate::hosted::client::ApiServer;
use crate::hosted::names::Names;
use crate::k8s::secret;
use crate::runtime::{ApiError, Context, Outcome, Problem, Queue, Reconciler, Request};

pub struct Controller {
    context: Context,
    queue: Queue,
    /// Started by the first Cluster: without one, children cost nothing.
    caches: OnceLock<Caches>,
    probes: Probes,
    rewrites: Rewrites,
    polls: Polls,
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
            context,
            queue,
        }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<ClusterStatus> {
        let outcome = Box::pin(self.converge(request)).await;
        outcome.unwrap_or_else(|failure| status::unobserved(request, failure))
    }

    fn forget(&self, namespace: &str, name: &str) {
        let names = Names { cluster: name.to_owned(), namespace: namespace.to_owned() };
        self.probes.stop(&names);
        self.rewrites.keep(&names, None);
        self.polls.stop(&names);
        self.gauges(&names).forget();
    }
}

impl Controller {
    async fn converge(&self, request: &mut Request) -> Result<Outcome<ClusterStatus>, Problem> {
        let caches = self.caches.get_or_init(|| Caches::start(&self.context, &self.queue));
        let host = Host { context: &self.context, caches, names: Names::of(&request.object) };
        let mut seen = Observed::read(&host, request).await?;
        if let Some(plan) = copy::put_back(&seen) {
            let results = &mut PhaseResults::default();
            let executor =
                Executor { host: &host, request, config: None, seen: &mut seen, results, hold: None };
            executor.run(plan).await.map_err(|error| error.problem())?;
            seen = Observed::read(&host, request).await?;
        }
        seen.rewritten = self.rewrites.outcome(&host.names);
        let config = match spec::resolve(&seen) {
            Ok(config) => complete(&host, config, &mut seen).await.unwrap_or_else(|error| Err(error.into())),
            invalid => invalid,
        };

        let (mut deletion, mut unsecured) = (None, None);
        if seen.cluster.is_deleting() {
            let Err(wait) = finalize(&host, request, &mut seen).await else {
                return Ok(Outcome::default());
            };
            deletion = Some(wait);
        } else if !matches!(config, Err(Error::Unsupported(_))) {
            // Neither a pause nor a broken spec may leave the data to the garbage collector, or unprotected.
            for plan in [retention::secure, protection::sync] {
                let (plan, results) = (plan(&seen), &mut PhaseResults::default());
                let executor =
                    Executor { host: &host, request, config: None, seen: &mut seen, results, hold: None };
                unsecured = unsecured.or(executor.run(plan).await.err());
            }
        }
        let mut results = match &config {
            Ok(config) => run_phases(&host, request, config, &mut seen).await,
            Err(error) => PhaseResults::unexamined(error.clone()),
        };
        if results.unsupported().is_none() {
            keep_backups(&host, request, config.as_ref().ok(), &mut seen, &mut results).await;
        }
        results.children.extend(unsecured);
        self.polls.watch(&host, &seen);
        let may_write = config.as_ref().is_ok_and(|config| plan::hold(config, &seen, &results).is_none());
        let rewrite = results.rewrite.take().filter(|_| may_write);
        self.rewrites.keep(&host.names, rewrite.and_then(|it| Some((api_server(&host.names, &seen)?, it))));
        let mut running =
            Running::read(self.context.api(), &seen, results.unsettled_storage().is_some()).await;
        running.probe = self.probe(&host.names, &seen, &running, &results);
        let outcome = status::outcome(request, PhaseResults { deletion, ..results }, &running);
        let expiry =
            outcome.status.as_ref().and_then(|status| Some(status.certificates_expire_at.as_ref()?.0));
        let gauges = self.gauges(&host.names);
        gauges.control_plane(running.version, expiry);
        gauges.etcd(seen.members.as_ref());
        Ok(outcome)
    }

    fn gauges(&self, names: &Names) -> Gauges {
        Gauges::new(self.context.readings(), names)
    }

    /// Keeps the probe task running while there is an API server to ask, and gives its latest result.
    fn probe(
        &self,
        names: &Names,
        seen: &Observed,
        running: &Running,
        results: &PhaseResults,
    ) -> Option<ProbeResult> {
        let may_dial = running.replicas.is_some_and(|it| it.ready > 0) && results.unsupported().is_none();
        let (true, Some(target)) = (may_dial, api_server(names, seen)) else {
            self.probes.stop(names);
            self.gauges(names).probe(None);
            return None;
        };
        self.probes.watch(
            names,
            ProbeConfig { target, spec: results.hosted.clone(), ready_since: running.ready_since },
            self.gauges(names),
        )
    }
}

fn api_server(names: &Names, seen: &Observed) -> Option<ApiServer> {
    Some(ApiServer::new(own_kubeconfig(seen)?, names, seen.service(ServiceType::ClusterIP).as_ref()))
}

/// Adds what kine's Secret says. The outer error is a request's, and the inner one the spec's.
async fn complete(
    host: &Host<'_>,
    config: Config,
    seen: &mut Observed,
) -> Result<Result<Config, Error>, ApiError> {
    if let Storage::Kine(Kine::Secret(name)) = &config.storage {
        seen.data_source_secret = host.secret(name).await?;
        seen.data_source =
            seen.data_source_secret.as_ref().and_then(|secret| secret::text(secret, DATA_SOURCE_KEY));
    }
    Ok(spec::with_data_source(config, seen))
}

async fn run_phases(
    host: &Host<'_>,
    request: &mut Request,
    config: &Config,
    seen: &mut Observed,
) -> PhaseResults {
    let mut results = spec::judge(config, seen);
    for phase in &PHASES {
        if !(phase.is_due)(seen, &results) {
            continue;
        }
        let run = async {
            if let Some(source) = phase.observes {
                seen.add(source, host, config).await?;
            }
            let (plan, hold) =
                ((phase.plan)(config, seen, &mut results)?, plan::hold(config, seen, &results));
            Executor { host, request, config: Some(config), seen, results: &mut results, hold }
                .run(plan)
                .await
        };
        if let Err(error) = run.await {
            results.note(phase.reports_to, error);
        }
        if results.unexamined.is_some() {
            return results;
        }
    }
    PhaseResults { storage: status::storage::describe(config, seen, &results), ..results }
}

/// Reports a restore and takes backups. Both go on while the spec is refused, and so are no phases.
async fn keep_backups(
    host: &Host<'_>,
    request: &mut Request,
    config: Option<&Config>,
    seen: &mut Observed,
    results: &mut PhaseResults,
) {
    let (report, hold) = (restore::report(seen, results), plan::pause(seen));
    if let Err(error) =
        (Executor { host, request, config, seen, results, hold: hold.clone() }).run(report).await
    {
        tracing::debug!(%error, "the ClusterRestore has yet to get its report");
        results.requeue_within(Duration::from_secs(1));
    }
    results.last_restore = seen.data.history.restores.last().cloned();
    if !backup::is_due(seen) {
        return;
    }
    let Some(settings) = Settings::choose(config, results.refusal.is_some(), seen) else { return };
    let run = async {
        seen.add(Source::BackupJob, host, &settings.config).await?;
        let plan = backup::plan(&settings, seen)?;
        Executor { host, request, config, seen, results, hold }.run(plan).await
    };
    if let Err(error) = run.await {
        results.note(Slot::Backup, error);
    }
    results.backup = status::backup::describe(&settings, seen, results);
}

/// Succeeds when the Cluster has gone, and otherwise names what it waits for. A pause does not hold it up.
async fn finalize(host: &Host<'_>, request: &mut Request, seen: &mut Observed) -> Result<(), Error> {
    let mut run = async |plan: Plan, seen: &mut Observed| {
        Executor { host, request, config: None, seen, results: &mut PhaseResults::default(), hold: None }
            .run(plan)
            .await
    };
    if let Some(refusal) = deletion::refusal(&seen.cluster) {
        run(retention::secure(seen), seen).await?;
        run(protection::sync(seen), seen).await?;
        return Err(refusal);
    }
    if deletion::needs_cleanup(&seen.cluster) && !host.has_orphans(&seen.children).await? {
        let config = match spec::resolve_storage(seen) {
            Ok(config) => complete(host, config, seen).await?,
            invalid => invalid,
        };
        if let Ok(config) = &config {
            seen.add(Source::KeyPairs, host, config).await?;
        }
        run(
            config.as_ref().map_or_else(|_| retention::secure(seen), |config| retention::keep(config, seen)),
            seen,
        )
        .await?;
        run(protection::sync(seen), seen).await?;
        seen.add_requests(host.context).await?;
        run(deletion::revoke_requests(seen), seen).await?;
        match &config {
            Ok(config) => run(retention::give_up(config, seen), seen).await?,
            Err(error) => {
                tracing::warn!(%error, "the Cluster's claims and CAs stay, since its storage is unclear");
            }
        }
    }
    run(deletion::release(seen), seen).await
}

//! Probes each hosted API server from a task of its own, so that a silent one holds up no reconcile.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use super::sync::HostedDrift;
use super::workers::{Census, Workers};
use crate::controllers::cluster::control_plane::hosted_spec::HostedSpec;
use crate::controllers::cluster::gauges::Gauges;
use crate::controllers::cluster::host::Tasks;
use crate::hosted::client::{ApiServer, Hosted};
use crate::hosted::names::Names;
use crate::k8s::builtin;
use crate::k8s::names::is_dns_label;
use crate::runtime::{ApiError, Cause, Fence, Queue, Task, nap};

const INTERVAL: Duration = Duration::from_secs(10);
/// After a minute without news. With both tries of a probe, an outage still shows within 30 s.
const CALM_INTERVAL: Duration = Duration::from_secs(22);
/// How long the kept connection has to answer, before a fresh one is tried.
const KEPT_DEADLINE: Duration = Duration::from_secs(2);
/// A server that has just failed is asked again sooner, since it is most often about to come up.
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A sync that finds all in order is repeated at doubling intervals, up to this one.
const LONGEST_SYNC_INTERVAL: Duration = Duration::from_mins(5);
/// The longest interval for a sync that keeps finding something amiss.
const PATIENT_INTERVAL: Duration = Duration::from_mins(1);

/// What a probe task is to do.
#[derive(Clone, PartialEq)]
pub struct ProbeConfig {
    pub target: Arc<ApiServer>,
    pub spec: HostedSpec,
    /// When a pod last became ready. Most harm is done at start, so a change makes syncs frequent again.
    pub ready_since: Option<Timestamp>,
}

/// What a probe task last found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProbeResult {
    /// Why the server does not answer for `kube-system`.
    pub outage: Option<ApiError>,
    /// The UID of that namespace, when it last did.
    pub cluster_id: Option<String>,
    pub drift: HostedDrift,
    /// `None` until the Nodes have been counted.
    pub workers: Option<Workers>,
}

pub struct Probes {
    queue: Queue,
    fence: Fence,
    tasks: Tasks<Arc<ApiServer>, Channels>,
}

type Channels = (watch::Sender<ProbeConfig>, watch::Receiver<Option<ProbeResult>>);

impl Probes {
    pub fn new(queue: Queue, fence: Fence) -> Self {
        Self { queue, fence, tasks: Tasks::default() }
    }

    /// Keeps probing, and gives the latest result if there is one yet. A new result enqueues the Cluster.
    pub fn watch(&self, cluster: &Names, config: ProbeConfig, gauges: Gauges) -> Option<ProbeResult> {
        let (configs, result) = self.tasks.keep(cluster, config.target.clone(), |_| {
            let (sender, configs) = watch::channel(config.clone());
            let (report, result) = self.queue.reporter(&cluster.namespace, &cluster.cluster);
            ((sender, result), Task::spawn(keep_probing(configs, self.fence.clone(), gauges, report)))
        });
        if *configs.borrow() != config {
            configs.send_replace(config);
        }
        result.borrow().clone()
    }

    pub fn stop(&self, cluster: &Names) {
        self.tasks.stop(cluster);
    }
}

async fn keep_probing(
    mut configs: watch::Receiver<ProbeConfig>,
    fence: Fence,
    gauges: Gauges,
    report: impl Fn(ProbeResult),
) {
    let target = configs.borrow().target.clone();
    let (mut result, mut connection, mut retry) = (ProbeResult::default(), None, FIRST_RETRY);
    let (mut sync_due, mut changed) = (Instant::now(), Instant::now());
    let (mut census, mut census_due) = (Census::default(), Instant::now());
    loop {
        let mut pause = if changed.elapsed() < PATIENT_INTERVAL { INTERVAL } else { CALM_INTERVAL };
        let asked = Instant::now();
        let answer = Box::pin(probe(&target, &fence, connection.take())).await;
        gauges.probe(answer.is_ok().then(|| asked.elapsed()));
        match answer {
            Ok((hosted, id)) => {
                result.cluster_id = Some(id);
                if sync_due <= Instant::now() {
                    let spec = configs.borrow().spec.clone();
                    // Boxed, so that the task is small while it waits.
                    let is_in_order = Box::pin(spec.sync(&hosted, &mut result.drift)).await;
                    // Until a minute has passed, k0s may just be starting.
                    let longest = match (is_in_order, changed.elapsed() < PATIENT_INTERVAL) {
                        (true, _) => LONGEST_SYNC_INTERVAL,
                        (false, true) => Duration::ZERO,
                        (false, false) => PATIENT_INTERVAL,
                    };
                    sync_due = Instant::now() + changed.elapsed().max(INTERVAL).min(longest);
                }
                if census.is_urgent() || census_due <= Instant::now() {
                    result.workers = Box::pin(census.look(&hosted)).await.or(result.workers);
                    census_due = Instant::now() + 2 * pause;
                }
                (result.outage, connection, retry) = (None, Some(hosted), FIRST_RETRY);
            }
            Err(outage) => {
                // What a server that was going away has said of its Nodes says nothing of the next.
                (result.outage, result.workers, census) = (Some(outage), None, Census::default());
                census_due = Instant::now();
                (pause, retry) = (retry, INTERVAL.min(retry * 2));
            }
        }
        report(result.clone());
        // The sync and the census count towards the pause, unless the server has just failed.
        let left = if result.outage.is_some() {
            pause
        } else {
            pause.saturating_sub(asked.elapsed()).max(FIRST_RETRY)
        };
        let is_edited = tokio::select! {
            () = nap(left) => false,
            _ = configs.changed() => true,
        };
        if is_edited || result.outage.is_some() {
            (sync_due, changed) = (Instant::now(), Instant::now());
        }
    }
}

/// A kept connection may lead to a pod that has just been replaced, so only a fresh one proves an outage.
async fn probe(
    target: &ApiServer,
    fence: &Fence,
    kept: Option<Hosted>,
) -> Result<(Hosted, String), ApiError> {
    if let Some(hosted) = kept
        && let Ok(Ok(id)) = tokio::time::timeout(KEPT_DEADLINE, ask(&hosted)).await
    {
        return Ok((hosted, id));
    }
    let hosted = target.connect(fence)?;
    ask(&hosted).await.map(|id| (hosted, id))
}

/// Returns the UID of `kube-system`.
async fn ask(hosted: &Hosted) -> Result<String, ApiError> {
    let uid = |namespace: Value| {
        let metadata = Some(&namespace["metadata"]).filter(|metadata| metadata["name"] == "kube-system")?;
        metadata["uid"].as_str().filter(|uid| is_dns_label(uid)).map(str::to_owned)
    };
    match hosted.objects(&builtin::NAMESPACE, "").pick("kube-system", uid).await? {
        Some(Some(uid)) => Ok(uid),
        Some(None) => {
            Err(Cause::HostedUnreachable("what answers at the endpoint is not an API server".into()).into())
        }
        None => {
            Err(Cause::HostedRefused("the API server answers, but has no namespace kube-system".into())
                .into())
        }
    }
}

//! Probes each hosted API server from a task of its own, so that a silent one holds up no pass.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::upkeep::Report;
use super::{Hosted, REFUSED, Target, UNREACHABLE, Upkeep};
use crate::control_plane::names::Names;
use crate::control_plane::problem::Problem;
use crate::manager::Trigger;

const INTERVAL: Duration = Duration::from_secs(10);
/// A server that has just failed is asked again sooner, since it is most often about to come up.
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// Upkeep that finds all in order is repeated at doubling intervals, up to this one.
const LONGEST_UPKEEP_INTERVAL: Duration = Duration::from_mins(5);
const PROBED_PATH: &str = "/api/v1/namespaces/kube-system";

/// What a probe task is to do.
#[derive(Clone, PartialEq)]
pub struct Errand {
    pub target: Target,
    pub upkeep: Upkeep,
    /// When a pod last became ready. Most harm is done at start, so a change makes upkeep frequent again.
    pub ready_since: Option<Timestamp>,
}

/// What a probe task last found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Why the server does not answer for `kube-system`.
    pub outage: Option<Problem>,
    pub upkeep: Report,
}

pub struct Probes {
    trigger: Trigger,
    running: Mutex<HashMap<Names, Probe>>,
}

struct Probe {
    errand: watch::Sender<Errand>,
    verdict: watch::Receiver<Option<Verdict>>,
    task: JoinHandle<()>,
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Probes {
    pub fn new(trigger: Trigger) -> Self {
        Self { trigger, running: Mutex::default() }
    }

    /// Keeps probing, and gives the latest verdict if there is one yet. A new verdict wakes the Cluster.
    pub fn watch(&self, cluster: &Names, errand: Errand) -> Option<Verdict> {
        let mut running = self.running.lock();
        if let Some(probe) =
            running.get(cluster).filter(|probe| probe.errand.borrow().target == errand.target)
        {
            if *probe.errand.borrow() != errand {
                probe.errand.send_replace(errand);
            }
            return probe.verdict.borrow().clone();
        }
        let (errand, errands) = watch::channel(errand);
        let (verdicts, verdict) = watch::channel(None);
        let (trigger, names) = (self.trigger.clone(), cluster.clone());
        let report = move |verdict| {
            let verdict = Some(verdict);
            if verdicts.send_replace(verdict.clone()) != verdict {
                trigger.wake(&names.namespace, &names.cluster);
            }
        };
        let task = tokio::spawn(keep_probing(errands, report));
        running.insert(cluster.clone(), Probe { errand, verdict, task });
        None
    }

    pub fn stop(&self, cluster: &Names) {
        self.running.lock().remove(cluster);
    }
}

async fn keep_probing(mut errands: watch::Receiver<Errand>, report: impl Fn(Verdict)) {
    let target = errands.borrow().target.clone();
    let (mut verdict, mut connection, mut retry) = (Verdict::default(), None, FIRST_RETRY);
    let (mut upkeep_due, mut upkeep_interval) = (Instant::now(), INTERVAL);
    loop {
        let mut pause = INTERVAL;
        match probe(&target, connection.take()).await {
            Ok(hosted) => {
                if upkeep_due <= Instant::now() {
                    let upkeep = errands.borrow().upkeep.clone();
                    // Boxed, so that the task is small while it waits.
                    if Box::pin(upkeep.run(&hosted, &mut verdict.upkeep)).await {
                        upkeep_due = Instant::now() + upkeep_interval;
                        upkeep_interval = LONGEST_UPKEEP_INTERVAL.min(upkeep_interval * 2);
                    }
                }
                (verdict.outage, connection, retry) = (None, Some(hosted), FIRST_RETRY);
            }
            Err(outage) => {
                verdict.outage = Some(outage);
                (pause, retry) = (retry, INTERVAL.min(retry * 2));
            }
        }
        report(verdict.clone());
        if tokio::time::timeout(pause, errands.changed()).await.is_ok() || verdict.outage.is_some() {
            (upkeep_due, upkeep_interval) = (Instant::now(), INTERVAL);
        }
    }
}

/// A kept connection may lead to a pod that has just been replaced, so only a fresh one proves an outage.
async fn probe(target: &Target, kept: Option<Hosted>) -> Result<Hosted, Problem> {
    if let Some(hosted) = kept
        && ask(&hosted).await.is_ok()
    {
        return Ok(hosted);
    }
    let hosted = target.connect()?;
    ask(&hosted).await.map(|()| hosted)
}

async fn ask(hosted: &Hosted) -> Result<(), Problem> {
    match hosted.get(PROBED_PATH).await? {
        Some(namespace) if namespace["metadata"]["name"] == "kube-system" => Ok(()),
        Some(_) => Err(Problem::new(UNREACHABLE, "what answers at the endpoint is not an API server")),
        None => Err(Problem::new(REFUSED, "the API server answers, but has no namespace kube-system")),
    }
}

//! Runs a [`Reconciler`] as a kube `Controller`. All use of kube's unstable wiring is in this file.

mod admission;
mod deadline;
mod events;
mod history;
mod preflight;
mod primaries;
mod pruned_fields;
mod publish;
mod queue;
mod reconciler;
mod runner;
mod status;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future, stream};
use kube::core::ApiResource;
use kube::runtime::controller::Action;
use kube::runtime::{Controller, watcher};
use tokio::sync::Notify;
use tracing::{Instrument, debug, info, info_span, warn};

pub use self::events::Event;
pub use self::preflight::{Preflight, Takeover, dry_run};
use self::primaries::Primaries;
pub use self::queue::Queue;
pub use self::reconciler::{Outcome, Reconciler, Request, sooner};
use self::runner::{RESYNC, Runner};
use super::watch::follow;
use super::{Context, Task, Unavailable};
use crate::crd::Kind;
use crate::k8s::Object;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(3);

/// Runs the controller whenever its CRD is installed, for as long as it is polled.
pub async fn run_controller<R: Reconciler>(context: Context) {
    loop {
        let resource = await_crd::<R>(&context).await;
        serve::<R>(&context, resource).await;
        // Discovery can list a CRD for a moment after it has gone.
        tokio::time::sleep(DISCOVERY_INTERVAL).await;
    }
}

async fn await_crd<R: Reconciler>(context: &Context) -> ApiResource {
    let api_group = context.options().api_group.as_deref();
    let mut has_warned = false;
    loop {
        match context.served::<R::Kind>().await {
            Ok(Some(resource)) => {
                if has_warned {
                    info!(controller = R::NAME, "CRD found; starting");
                }
                return resource;
            }
            Ok(None) if !has_warned => {
                has_warned = true;
                let names = R::Kind::NAMES;
                let crd = format!("{}.{}", names.plural, api_group.unwrap_or(names.group));
                let flag = api_group.map(|group| format!(" --api-group {group}")).unwrap_or_default();
                let fix = format!("trefoil crds{flag} | kubectl apply --server-side -f -");
                warn!(controller = R::NAME, crd, fix, "CRD is not installed; waiting for it");
            }
            Ok(None) => {}
            Err(error) => debug!(controller = R::NAME, %error, "discovery failed; retrying"),
        }
        tokio::time::sleep(DISCOVERY_INTERVAL).await;
    }
}

/// Returns when `resource` is no longer served.
async fn serve<R: Reconciler>(context: &Context, resource: ApiResource) {
    let mut primaries = Primaries::new(resource.clone());
    if let Ok(Some(preferred)) = context.preferred::<R::Kind>().await {
        primaries.event_api_version = preferred.api_version;
    }
    let primaries = Arc::new(primaries);
    let (queue, enqueued) = Queue::new(&primaries);
    let reconciler = R::start(context.clone(), queue.clone());
    let runner = Arc::new(Runner::new(reconciler, context.clone(), primaries.clone()));
    let _exported = context.metrics().export::<R::Kind>(primaries.store.clone());

    let withdrawn = Notify::new();
    let mut size = context.metrics().cache_size(&resource);
    let watch = context.watch(&resource);
    let watching = follow(context.api(), context.metrics(), &watch, |event| {
        match event {
            Ok(event) if primaries.apply(&event) => react(&event, &queue, &runner),
            Err(Unavailable::Absent(_)) => withdrawn.notify_one(),
            _ => {}
        }
        size.set(primaries.store.len());
    });

    // Every trigger comes through the queue, so that one failing watch cannot pause the others.
    let reconciling = Controller::for_stream(stream::pending(), primaries.store.clone())
        .reconcile_on(enqueued)
        .run(
            |object, runner| {
                let (namespace, name) = (object.namespace(), object.name());
                let span =
                    info_span!(parent: None, "reconcile", controller = R::NAME, namespace, object = name);
                // A task of its own, since kube polls all its reconciles whenever one of them wakes.
                let task = Task::spawn(async move { runner.reconcile(&object).await }.instrument(span));
                async { Ok::<_, Infallible>(task.join().await.unwrap_or_else(Action::await_change)) }
            },
            |_, never, _| match *never {},
            runner.clone(),
        )
        // The only error left is a request for an object that does not exist.
        .for_each(|_| future::ready(()));

    let resyncing = async {
        tokio::time::sleep(RESYNC / 2).await;
        loop {
            let names = |object: &Arc<Object>| (object.namespace().to_owned(), object.name().to_owned());
            let mut all: Vec<_> = queue.objects().iter().map(names).collect();
            all.sort();
            // One by one, since an edit would have to wait behind thousands.
            let pause = RESYNC / u32::try_from(all.len().max(1)).unwrap_or(u32::MAX);
            for (namespace, name) in &all {
                tokio::time::sleep(pause).await;
                queue.enqueue(namespace, name);
            }
            if all.is_empty() {
                tokio::time::sleep(RESYNC / 2).await;
            }
        }
    };
    tokio::select! {
        () = resyncing => {}
        () = watching => {}
        () = reconciling => {}
        () = withdrawn.notified() => {}
    }
}

fn react<R: Reconciler>(event: &watcher::Event<Object>, queue: &Queue, runner: &Runner<R>) {
    match event {
        watcher::Event::Apply(object) => queue.enqueue(object.namespace(), object.name()),
        watcher::Event::Delete(object) => runner.forget(object.namespace(), object.name()),
        watcher::Event::InitDone => {
            runner.forget_unlisted();
            queue.enqueue_all();
        }
        watcher::Event::Init | watcher::Event::InitApply(_) => {}
    }
}

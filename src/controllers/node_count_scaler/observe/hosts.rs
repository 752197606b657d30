//! Finds the nodes on which a target has pods.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::target::Component;
use super::target::kubeblocks::COMPONENT_LABEL;
use super::{Handle, Lookup, Target};
use crate::controllers::node_count_scaler::error::Error;
use crate::crd::node_count_scaler::Policy;
use crate::k8s::{Object, builtin};
use crate::runtime::{Cache, Projection};

/// Lets a thousand pods that start together share a few reconciles.
const PAUSE: Duration = Duration::from_secs(1);

/// A pod that has a node, and is not on its way out.
#[derive(Debug, PartialEq, Eq)]
struct BoundPod {
    node: Arc<str>,
    component: Option<Box<str>>,
}

impl Projection for BoundPod {
    fn project(pod: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            node_name: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            phase: String,
        }
        let Status { phase } = pod.parse("status").unwrap_or_default();
        let node = pod.parse::<Spec>("spec").ok()?.node_name.into();
        let is_over = pod.is_deleting() || matches!(&*phase, "Succeeded" | "Failed");
        (!is_over).then(|| Self { node, component: pod.label(COMPONENT_LABEL).map(Into::into) })
    }
}

/// A watch of one target's pods, so that no other pod of the cluster costs memory.
pub struct PodWatch {
    selector: String,
    cache: Cache<BoundPod>,
}

impl Lookup<'_> {
    pub(super) async fn find_hosts(&mut self, scaler: &str, target: &mut Target) -> Result<(), Error> {
        let is_eligible = self.spec.policy() == Policy::Eligible;
        let needs_hosts = |component: &Component| {
            component.off_limits.is_none()
                && component
                    .placements
                    .iter()
                    .flatten()
                    .any(|it| is_eligible || !it.exclusive_in().is_empty())
        };
        // A kind whose scale has no selector does not say which pods are its own.
        if target.pod_selector.is_empty() || !target.components.iter().flatten().any(needs_hosts) {
            return Ok(());
        }
        let cache = self.watch_pods(scaler, &target.pod_selector);
        cache.ready().await?;
        let is_shared = matches!(target.handle, Handle::KubeBlocks { .. });
        for Component { name, hosts, .. } in target.components.iter_mut().flatten() {
            let is_own = |pod: &&BoundPod| !is_shared || pod.component.as_deref() == Some(name.as_str());
            *hosts = cache.scan(self.namespace, |pods| {
                pods.map(|(_, pod)| pod).filter(is_own).map(|pod| pod.node.clone()).collect()
            });
        }
        Ok(())
    }

    fn watch_pods(&mut self, scaler: &str, selector: &str) -> Cache<BoundPod> {
        let watch = self.known_pods.take().filter(|known| known.selector == selector).unwrap_or_else(|| {
            let (context, queue) = (&self.observer.context, self.observer.scalers.queue().clone());
            let pods = context.watch(&builtin::POD).in_namespace(self.namespace).labels(selector);
            let (namespace, scaler) = (self.namespace.to_owned(), scaler.to_owned());
            let cache = context.cache(pods, move |_| queue.enqueue_paced(&namespace, &scaler, PAUSE));
            PodWatch { selector: selector.to_owned(), cache }
        });
        self.subscriptions.pods.insert(watch).cache.clone()
    }
}

//! One of a Cluster's two StatefulSets, with what it made.

use serde_json::json;

use crate::crd::keys::{
    INPUTS_ANNOTATION, NATIVE_REVISION_LABEL, START_INPUTS_ANNOTATION, TEMPLATE_REVISION_ANNOTATION,
};
use crate::k8s::StringMap;
use crate::k8s::stateful_set::{is_claim_of, rescue_advice};
use crate::k8s::typed::{Claim, Pod, StatefulSet};

#[derive(Default)]
pub struct Workload {
    pub set: Option<StatefulSet>,
    pub pods: Vec<Pod>,
    pub claims: Vec<Claim>,
}

impl Workload {
    pub fn selector(&self) -> Option<StringMap> {
        self.set.as_ref()?.spec.selector.match_labels.clone()
    }

    pub fn template_annotation(&self, key: &str) -> Option<&str> {
        self.set.as_ref()?.template_annotation(key)
    }

    /// The claims made from one template, leaving out those that are being deleted.
    pub fn claims_of(&self, template: &str) -> Vec<&Claim> {
        let prefix = format!("{template}-kmc-");
        self.claims.iter().filter(|claim| claim.name().starts_with(&prefix) && !claim.is_deleting()).collect()
    }

    /// What to do about a claim that only its pod keeps from going, if there is one.
    pub fn terminating_claim(&self) -> Option<String> {
        let mut holders = self.pods.iter().filter(|pod| !pod.is_deleting() && pod.spec.node_name.is_some());
        holders.find_map(|pod| {
            let claim = self
                .claims
                .iter()
                .find(|claim| claim.is_deleting() && is_claim_of(claim.name(), pod.name()))?;
            Some(rescue_advice(claim.name(), pod.name(), claim.spec.volume_name.as_ref()?))
        })
    }

    /// Whether it has no pod, and its controller knows that it is to make none.
    pub fn is_stopped(&self) -> bool {
        let is_idle =
            |set: &StatefulSet| set.replicas() == 0 && set.is_observed() && set.status.replicas == 0;
        self.pods.is_empty() && self.set.as_ref().is_none_or(is_idle)
    }

    /// How many pods are ready on the present template, and how many there are to be.
    pub fn rollout(&self) -> (usize, usize) {
        let Some(set) = &self.set else { return (0, 0) };
        let revision = set.status.update_revision.as_deref().filter(|_| set.is_observed());
        let is_current =
            |pod: &&Pod| revision.is_some() && pod.label(NATIVE_REVISION_LABEL) == revision && pod.is_ready();
        let wanted = usize::try_from(set.replicas()).unwrap_or_default();
        (self.pods.iter().filter(is_current).count(), wanted.max(self.pods.len()))
    }

    pub fn is_rolled_out(&self) -> bool {
        let (current, wanted) = self.rollout();
        self.set.as_ref().is_some_and(StatefulSet::is_observed) && current == wanted
    }

    /// Whether the pod template is held back from every pod, for the server to judge it first.
    pub fn is_staged(&self) -> bool {
        self.set.as_ref().is_some_and(|set| set.partition() == i32::MAX)
    }

    /// Whether the StatefulSet is as k0smotron left it, and has yet to be adopted.
    pub fn is_unrecorded(&self) -> bool {
        self.set.as_ref().is_some_and(|set| set.annotation(INPUTS_ANNOTATION).is_none())
    }

    /// Whether the control plane's template or one of its pods is still k0smotron's.
    pub fn is_inherited(&self) -> bool {
        self.set.is_some() && self.template_annotation(START_INPUTS_ANNOTATION).is_none()
            || self.pods.iter().any(|pod| pod.annotation(START_INPUTS_ANNOTATION).is_none())
    }

    /// Whether the template or a pod mounts the ConfigMap or Secret of this name.
    pub fn mounts(&self, name: &str) -> bool {
        let template = self.set.as_ref().and_then(|set| set.spec.template.spec.as_ref());
        let mut specs = template.into_iter().chain(self.pods.iter().map(|pod| &*pod.spec));
        specs.any(|spec| json!(spec.volumes).to_string().contains(&json!(name).to_string()))
    }

    /// Rises with each fix to the pods that only a rollout brings. k0smotron's templates have 0.
    pub fn template_revision(&self) -> u32 {
        self.template_annotation(TEMPLATE_REVISION_ANNOTATION).and_then(|text| text.parse().ok()).unwrap_or(0)
    }
}

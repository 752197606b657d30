//! Builds the Kubernetes objects of a Cluster's etcd.

mod pod;
pub mod shell;
#[cfg(test)]
mod start_tests;
#[cfg(test)]
mod tests;

use k8s_openapi::api::apps::v1::{StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::batch::v1::{CronJobSpec, JobSpec, JobTemplateSpec};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::Serialize;
use serde_json::{Value, json};

use crate::controllers::cluster::config::children::{ChildKind, Component, ETCD_VOLUME};
use crate::controllers::cluster::config::etcd_arguments::{self, DEFAULT_QUOTA};
use crate::controllers::cluster::config::{Config, Defrag, Etcd};
use crate::controllers::cluster::host::{Child, parts};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{
    CERTIFICATES_ANNOTATION, CLASS_ANNOTATION, SIZE_ANNOTATION, TEMPLATE_REVISION_ANNOTATION,
};
use crate::k8s::StringMap;
use crate::k8s::build::{default, matching, pod_template, service_port};

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
const PORTS: [(&str, u16); 2] = [("client", CLIENT_PORT), ("peer", PEER_PORT)];
/// The user and group of the etcd image.
pub const ETCD_ID: i64 = 1001;
pub const FOUNDER_KEY: &str = "founder";
/// Rises with each fix to the members' pods that only a rollout brings.
pub const TEMPLATE_REVISION: u32 = 2;

/// Everything that shapes the children, apart from the number of replicas.
pub struct Builder<'a> {
    pub config: &'a Config,
    pub etcd: &'a Etcd,
    pub selector: &'a StringMap,
    pub certificates: &'a str,
    /// The size of the smallest claim.
    pub claim_bytes: u64,
    pub quota: u64,
}

impl<'a> Builder<'a> {
    /// Enough to try the user's patches on, before etcd has been observed.
    pub fn stand_in(config: &'a Config, etcd: &'a Etcd, selector: &'a StringMap) -> Self {
        Self { config, etcd, selector, certificates: "", claim_bytes: etcd.size_bytes, quota: DEFAULT_QUOTA }
    }

    /// In the order of writing. `replicas` is `None` for a StatefulSet that must be left as it is, and
    /// `live_quota` is what its members obey, if it exists.
    pub fn children(
        &self,
        replicas: Option<usize>,
        is_bootstrapping: bool,
        live_quota: Option<u64>,
    ) -> Vec<Child> {
        let quota = etcd_arguments::quota_in_force(&self.etcd.args, live_quota.or(Some(self.quota)));
        let defrag = self.etcd.defrag.as_ref().filter(|_| !self.config.stops_etcd());
        let children = [
            Some(self.service()),
            is_bootstrapping.then(|| self.bootstrap_config_map()),
            replicas.map(|replicas| self.stateful_set(replicas)),
            Some(self.disruption_budget()),
            defrag.map(|defrag| self.defrag_job(defrag, quota)),
        ];
        children.into_iter().flatten().collect()
    }

    fn service(&self) -> Child {
        let spec =
            parts::headless(self.selector, PORTS.map(|(name, port)| service_port(name, port.into())).into());
        self.child(ChildKind::Service, self.config.names.etcd_service(), spec, json!(self.selector))
    }

    /// Lets the first pod start an empty cluster. It is a separate object so that withdrawing it restarts nothing.
    fn bootstrap_config_map(&self) -> Child {
        let name = self.config.names.etcd();
        let data = json!({FOUNDER_KEY: format!("{name}-0")});
        self.child(ChildKind::ConfigMap, name, data, Value::Null)
    }

    fn disruption_budget(&self) -> Child {
        let spec = parts::one_at_a_time(self.selector);
        self.child(ChildKind::PodDisruptionBudget, self.config.names.etcd(), spec, json!(self.selector))
    }

    /// `replicas` appears nowhere in the pod template, so that a change of size restarts no member.
    pub fn stateful_set(&self, replicas: usize) -> Child {
        let Self { config, etcd, .. } = self;
        let annotations = [
            (CERTIFICATES_ANNOTATION.to_owned(), self.certificates.to_owned()),
            (TEMPLATE_REVISION_ANNOTATION.to_owned(), TEMPLATE_REVISION.to_string()),
        ]
        .into();
        let mut spec = json!(StatefulSetSpec {
            replicas: replicas.try_into().ok(),
            service_name: Some(config.names.etcd_service()),
            selector: matching(self.selector),
            pod_management_policy: Some("Parallel".into()),
            // A rolling update would restart one member while another is down.
            update_strategy: Some(StatefulSetUpdateStrategy {
                type_: Some("OnDelete".into()),
                rolling_update: None
            }),

            volume_claim_templates: Some(vec![self.claim_template()]),
            template: pod_template(
                Component::Etcd.pod_labels(config, self.selector),
                Some(annotations),
                pod::member(self)
            ),
            ..default()
        });
        let pod = &mut spec["template"]["spec"];
        pod["containers"][0]["resources"] = etcd.resources.clone();
        if let Some(shell) = pod.pointer_mut("/initContainers/0") {
            shell["resources"] = etcd.resources.clone();
        }
        if !config.topology_spread_constraints.is_empty() {
            pod["topologySpreadConstraints"] = json!(config.topology_spread_constraints);
        }
        let inputs = json!({
            "image": etcd.image,
            "args": etcd.args,
            "resources": etcd.resources,
            "claimBytes": self.claim_bytes,
            "serviceAccount": config.service_account,
            "topologySpreadConstraints": config.topology_spread_constraints,
            "secrets": self.secrets(),
            "certificates": self.certificates,
        });
        self.child(ChildKind::StatefulSet, config.names.etcd(), spec, inputs)
    }

    fn defrag_job(&self, defrag: &Defrag, quota: u64) -> Child {
        let names = &self.config.names;
        let [ca, server, _] = self.secrets();
        // With the members' labels, the Service would send clients to the job.
        let mut labels = Component::Etcd.labels(self.config);
        labels.insert("component".into(), "etcd-defrag".into());
        let job =
            JobSpec { template: pod_template(labels, None, pod::defrag(self, defrag, quota)), ..default() };
        let spec = CronJobSpec {
            schedule: defrag.schedule.clone(),
            concurrency_policy: Some("Forbid".into()),
            job_template: JobTemplateSpec { metadata: None, spec: Some(job) },
            ..default()
        };
        let inputs = json!([defrag.schedule, defrag.image, defrag.rule, ca, server, quota]);
        self.child(ChildKind::CronJob, names.defrag(), spec, inputs)
    }

    fn claim_template(&self) -> PersistentVolumeClaim {
        let Etcd { size, storage_class, .. } = self.etcd;
        let recorded = [(SIZE_ANNOTATION, Some(size)), (CLASS_ANNOTATION, storage_class.as_ref())];
        let annotations =
            recorded.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.clone())));
        let mut template = parts::claim_template(ETCD_VOLUME, size, storage_class.clone());
        template.metadata.annotations = Some(annotations.collect());
        template
    }

    fn secrets(&self) -> [String; 3] {
        [CertificateType::Etcd, CertificateType::EtcdServer, CertificateType::EtcdPeer]
            .map(|pair| self.config.secret(pair))
    }

    fn child(&self, kind: ChildKind, name: String, body: impl Serialize, inputs: Value) -> Child {
        Child::new(self.config, kind, Component::Etcd, name, body, inputs)
    }
}

//! What all Jobs share. They pass the restricted Pod Security profile and have no API token.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, PersistentVolumeClaimVolumeSource, PodSecurityContext, PodSpec,
    ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext, Volume,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

use crate::backup::task::{TASK_VARIABLE, Task, paths};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::resources::etcd::{Builder, ETCD_ID, shell};
use crate::crd::cluster::Store;
use crate::k8s::StringMap;
use crate::k8s::build::{amounts, container_of, default, literal, mount, pod_template, strings, variable};
use crate::runtime::child::metadata::Metadata;

/// The container that runs Trefoil's image.
pub const TREFOIL_CONTAINER: &str = "trefoil";
const HOME: &str = "/job";
const DEADLINE_SECONDS: i64 = 3600;

pub struct Jobs<'a> {
    pub(super) config: &'a Config,
    image: &'a str,
    /// A member's pod, with the user's patches. A Job must be able to run where that does, and to write as its user.
    pub(super) member: PodSpec,
}

impl<'a> Jobs<'a> {
    pub fn new(config: &'a Config, image: &'a str) -> Result<Self, Error> {
        let etcd = config.etcd().ok_or_else(|| Error::invalid("restoreFrom", "needs storage.type etcd"))?;
        let selector = Component::Etcd.selector(&config.names);
        let mut set = Builder::stand_in(config, etcd, &selector).stateful_set(1).patched(config)?.object;
        let member = serde_json::from_value(set["spec"]["template"]["spec"].take());
        Ok(Self { config, image, member: member.map_err(|error| Error::invalid("patches", error))? })
    }

    /// `annotations` say what it is for.
    pub fn job(&self, name: &str, pod: PodSpec, annotations: StringMap, owner: &OwnerReference) -> Value {
        let labels = Component::Etcd.labels(self.config);
        // With the members' labels, the Service would send clients to the Job.
        let mut pod_labels = labels.clone();
        pod_labels.insert("component".into(), "etcd-backup".into());
        let spec = JobSpec {
            template: pod_template(pod_labels, None, shell::lend_like(&self.member, pod)),
            // Trefoil decides whether to try again.
            backoff_limit: Some(0),
            active_deadline_seconds: Some(DEADLINE_SECONDS),
            ..default()
        };
        let metadata = Metadata { labels, annotations, owner: Some(owner.clone()) }.of_new(name);
        json!(Job { metadata, spec: Some(spec), status: None })
    }

    pub(super) fn pod(&self, volumes: Vec<Volume>) -> PodSpec {
        let member = self.member.clone();
        let given = member.security_context.unwrap_or_default();
        let user = given.run_as_user.filter(|user| *user != 0).unwrap_or(ETCD_ID);
        let security_context = PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(user),
            run_as_group: given.run_as_group.or(Some(user)),
            fs_group: given.fs_group,
            se_linux_options: given.se_linux_options,
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
            ..default()
        };
        PodSpec {
            restart_policy: Some("Never".into()),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            // Nothing in it ends any better for being given time.
            termination_grace_period_seconds: Some(1),
            security_context: Some(security_context),
            volumes: Some(volumes),
            affinity: member
                .affinity
                .and_then(|it| it.node_affinity)
                .map(|it| Affinity { node_affinity: Some(it), ..default() }),
            node_selector: member.node_selector,
            tolerations: member.tolerations,
            image_pull_secrets: member.image_pull_secrets,
            priority_class_name: member.priority_class_name,
            service_account_name: member.service_account_name,
            ..default()
        }
    }

    pub(super) fn trefoil(&self, task: &Task, volumes: &[Volume]) -> Container {
        Container {
            args: Some(strings(&["job"])),
            env: Some(vec![variable(TASK_VARIABLE, literal(&json!(task).to_string()))]),
            resources: Some(small()),
            ..container(TREFOIL_CONTAINER, self.image, volumes)
        }
    }
}

/// The limit leaves room for the page cache. A quota may demand that all four amounts are set.
pub(super) fn small() -> ResourceRequirements {
    ResourceRequirements {
        requests: Some(amounts(&[("cpu", "100m"), ("memory", "64Mi")])),
        limits: Some(amounts(&[("cpu", "1"), ("memory", "128Mi")])),
        claims: None,
    }
}

/// Each volume is a folder of its name in the working directory.
pub(super) fn container(name: &str, image: &str, volumes: &[Volume]) -> Container {
    let mount = |volume: &Volume| mount(&volume.name, &format!("{HOME}/{}", volume.name), None);
    Container {
        working_dir: Some(HOME.into()),
        termination_message_path: Some(format!("{HOME}/{}", paths::REPORT)),
        volume_mounts: Some(volumes.iter().map(mount).collect()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(strings(&["ALL"])), add: None }),
            ..default()
        }),
        ..container_of(name, image)
    }
}

pub(super) fn store_volume(store: &Store) -> Volume {
    match (&store.s3, &store.persistent_volume_claim) {
        (Some(bucket), _) => optional_secret(paths::CREDENTIALS, &bucket.secret_name),
        (None, given) => claim(paths::STORE, given.as_ref().map_or("", |it| &it.claim_name)),
    }
}

/// Optional, so that the Job starts and can say what is missing.
pub(super) fn optional_secret(name: &str, secret: &str) -> Volume {
    let secret = SecretVolumeSource { secret_name: Some(secret.into()), optional: Some(true), ..default() };
    Volume { name: name.into(), secret: Some(secret), ..default() }
}

pub(super) fn claim(name: &str, claim: &str) -> Volume {
    let source = PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: None };
    Volume { name: name.into(), persistent_volume_claim: Some(source), ..default() }
}

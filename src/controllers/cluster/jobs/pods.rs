//! What all Jobs share. They pass the restricted Pod Security profile and have no API token.

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, ConfigMapVolumeSource, Container, EmptyDirVolumeSource, KeyToPath,
    PersistentVolumeClaimVolumeSource, PodSecurityContext, PodSpec, PodTemplateSpec, ResourceRequirements,
    SeccompProfile, SecretProjection, SecretVolumeSource, SecurityContext, ServiceAccountTokenProjection,
    Volume, VolumeProjection,
};
use kube::core::ObjectMeta;
use serde_json::json;

use crate::backup::store::s3::TOKEN_FILE;
use crate::backup::task::{TASK_VARIABLE, Task, paths};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::built_in_volumes::ENCRYPTION_FILE;
use crate::controllers::cluster::config::children::Component;
use crate::controllers::cluster::config::encryption::File;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::etcd::resources::{Builder, CLIENT_PORT, ETCD_ID};
use crate::controllers::cluster::host::parts::projected;
use crate::crd::cluster::{CertificateType, Store};
use crate::hosted::names::Names;
use crate::k8s::build::{amounts, container_of, default, literal, mount, strings, variable};
use crate::k8s::secret::projected_pair;

/// The container that runs Trefoil's image.
pub const TREFOIL_CONTAINER: &str = "trefoil";
/// The container that runs etcd's.
pub const SCRIPT_CONTAINER: &str = "restore";
pub(super) const DEADLINE_SECONDS: i64 = 3600;
const HOME: &str = "/job";
/// The API server refuses a token that is meant for this audience.
const TOKEN_AUDIENCE: &str = "sts.amazonaws.com";

pub struct Jobs<'a> {
    pub config: &'a Config,
    image: &'a str,
    /// A member's pod, with the user's patches. A Job must be able to run where that does, and to write as its user.
    pub member: PodSpec,
    pub(super) member_metadata: ObjectMeta,
}

impl<'a> Jobs<'a> {
    pub fn new(config: &'a Config, image: &'a str) -> Result<Self, Error> {
        let etcd = config.etcd().ok_or_else(|| Error::invalid("restoreFrom", "needs storage.type etcd"))?;
        let selector = Component::Etcd.selector(&config.names);
        let mut set = Builder::stand_in(config, etcd, &selector).stateful_set(1).patched(config)?.object;
        let member = serde_json::from_value(set["spec"]["template"].take());
        Ok(Self::beside(config, image, member.map_err(|error| Error::invalid("patches", error))?))
    }

    /// For Jobs that follow this template of a member, whatever the spec says.
    pub fn beside(config: &'a Config, image: &'a str, member: PodTemplateSpec) -> Self {
        let (member_metadata, member) =
            (member.metadata.unwrap_or_default(), member.spec.unwrap_or_default());
        Self { config, image, member, member_metadata }
    }

    pub fn etcd_client(&self) -> Volume {
        let [authority, client] = [CertificateType::Etcd, CertificateType::ApiserverEtcdClient]
            .map(|pair| self.config.secret(pair));
        let sources = vec![
            projected_pair(&authority, "ca.crt", None),
            projected_pair(&client, "client.crt", Some("client.key")),
        ];
        projected(paths::ETCD, sources)
    }

    /// Optional, since a restore may be what brings it back.
    pub fn encryption_config(&self) -> Option<Volume> {
        let name = self.config.secret(CertificateType::Encryption);
        let managed = self.config.manages_encryption().then(|| File {
            is_secret: true,
            name,
            key: ENCRYPTION_FILE.into(),
        });
        let file = managed.or_else(|| self.config.encryption_file())?;
        let items = Some(vec![KeyToPath { key: file.key, path: paths::ENCRYPTION_FILE.into(), mode: None }]);
        let (mut volume, optional) = (Volume { name: paths::ENCRYPTION.into(), ..default() }, Some(true));
        if file.is_secret {
            volume.secret =
                Some(SecretVolumeSource { secret_name: Some(file.name), items, optional, ..default() });
        } else {
            volume.config_map = Some(ConfigMapVolumeSource { name: file.name, items, optional, ..default() });
        }
        Some(volume)
    }

    pub fn pod(&self, volumes: Vec<Volume>) -> PodSpec {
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
                .and_then(|affinity| affinity.node_affinity)
                .map(|nodes| Affinity { node_affinity: Some(nodes), ..default() }),
            node_selector: member.node_selector,
            tolerations: member.tolerations,
            image_pull_secrets: member.image_pull_secrets,
            priority_class_name: member.priority_class_name,
            service_account_name: member.service_account_name,
            ..default()
        }
    }

    /// A pod that opens the store, and so runs as the service account of its web identity.
    pub fn pod_at(&self, store: &Store, volumes: Vec<Volume>) -> PodSpec {
        let mut pod = self.pod(volumes);
        if let Some(identity) = store.s3.as_ref().and_then(|bucket| bucket.web_identity.as_ref()) {
            pod.service_account_name = Some(identity.service_account_name.clone());
        }
        pod
    }

    pub fn trefoil(&self, task: &Task, volumes: &[Volume]) -> Container {
        Container {
            args: Some(strings(&["job"])),
            env: Some(vec![variable(TASK_VARIABLE, literal(&json!(task).to_string()))]),
            resources: Some(small()),
            ..container(TREFOIL_CONTAINER, self.image, volumes)
        }
    }
}

/// The limit leaves room for the page cache. A quota may demand that all four amounts are set.
pub fn small() -> ResourceRequirements {
    ResourceRequirements {
        requests: Some(amounts(&[("cpu", "100m"), ("memory", "64Mi")])),
        limits: Some(amounts(&[("cpu", "1"), ("memory", "128Mi")])),
        claims: None,
    }
}

/// Each volume is a folder of its name in the working directory.
pub fn container(name: &str, image: &str, volumes: &[Volume]) -> Container {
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

pub fn store_volume(store: &Store) -> Volume {
    match (&store.s3, &store.persistent_volume_claim) {
        (Some(bucket), _) if bucket.web_identity.is_some() => token_volume(bucket.secret_name.as_deref()),
        (Some(bucket), _) => optional_secret(paths::CREDENTIALS, bucket.secret_name.as_deref().unwrap_or("")),
        (None, given) => claim(paths::STORE, given.as_ref().map_or("", |volume| &volume.claim_name)),
    }
}

/// Of the Secret it holds only `ca.crt`.
fn token_volume(secret: Option<&str>) -> Volume {
    let token = ServiceAccountTokenProjection {
        audience: Some(TOKEN_AUDIENCE.into()),
        expiration_seconds: Some(DEADLINE_SECONDS),
        path: TOKEN_FILE.into(),
    };
    let mut sources = vec![VolumeProjection { service_account_token: Some(token), ..default() }];
    if let Some(secret) = secret {
        let items = vec![KeyToPath { key: "ca.crt".into(), path: "ca.crt".into(), mode: None }];
        let secret = SecretProjection { name: secret.into(), items: Some(items), optional: Some(true) };
        sources.push(VolumeProjection { secret: Some(secret), ..default() });
    }
    projected(paths::CREDENTIALS, sources)
}

/// Optional, so that the Job starts and can say what is missing.
pub fn optional_secret(name: &str, secret: &str) -> Volume {
    let secret = SecretVolumeSource { secret_name: Some(secret.into()), optional: Some(true), ..default() };
    Volume { name: name.into(), secret: Some(secret), ..default() }
}

pub fn claim(name: &str, claim: &str) -> Volume {
    let source = PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: None };
    Volume { name: name.into(), persistent_volume_claim: Some(source), ..default() }
}

/// Room on the node's disk.
pub fn scratch() -> Volume {
    Volume { name: paths::WORK.into(), empty_dir: Some(EmptyDirVolumeSource::default()), ..default() }
}

/// `member` is the name of an etcd pod.
pub fn etcd_url(names: &Names, member: &str) -> String {
    // rustls takes no wildcard above a single label, which rules out the short name.
    format!("https://{member}.{}.{}.svc:{CLIENT_PORT}", names.etcd_service(), names.namespace)
}

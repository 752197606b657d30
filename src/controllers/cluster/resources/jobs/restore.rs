//! The pods of a restore. Only etcd's own programs can turn a snapshot into data, so a script runs in etcd's image.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, HostAlias, PodSpec, Volume};

use super::pods::{Jobs, claim, container, optional_secret, small, store_volume};
use crate::backup::task::{Fetch, Task, paths};
use crate::controllers::cluster::resources::etcd::{PEER_PORT, claim_name, pod_name};
use crate::k8s::build::{default, literal, strings, variable};
use crate::k8s::pod;

pub const SCRIPT_CONTAINER: &str = "restore";
/// What the script reports if etcd could raise the revision.
pub const BUMPED: &str = "bumped";

pub struct Load<'a> {
    pub id: &'a str,
    pub fetch: Fetch,
    pub identity_secret: Option<&'a str>,
    pub quota: u64,
    pub is_clone: bool,
    /// The names of the hosted tokens and accounts that are still asked for. `None` leaves the claim alone.
    pub credentials: Option<Vec<String>>,
}

impl Jobs<'_> {
    pub fn load(&self, load: Load) -> PodSpec {
        let names = &self.config.names;
        let work = Volume {
            name: paths::WORK.into(),
            empty_dir: Some(EmptyDirVolumeSource::default()),
            ..default()
        };
        let identity = load.identity_secret.map(|secret| optional_secret(paths::IDENTITY, secret));
        let fetched: Vec<_> =
            [work.clone(), store_volume(&load.fetch.store)].into_iter().chain(identity).collect();
        let data = load.credentials.is_some().then(|| self.data());
        let (member, verb) = (pod_name(names, 0), if data.is_some() { "load" } else { "try" });
        let host = format!("{member}.{}", names.etcd_service());
        let variables = [
            ("MEMBER", member),
            ("PEER_URL", format!("https://{host}:{PEER_PORT}")),
            ("QUOTA", load.quota.to_string()),
            ("IS_CLONE", load.is_clone.to_string()),
            ("KEPT", load.credentials.unwrap_or_default().join(" ")),
        ];
        let mut script =
            self.script(verb, load.id, &[work].into_iter().chain(data.clone()).collect::<Vec<_>>());
        script.env = Some(variables.map(|(name, value)| variable(name, literal(&value))).into());
        PodSpec {
            init_containers: Some(vec![self.trefoil(&Task::Fetch(load.fetch.clone()), &fetched)]),
            containers: vec![script],
            // An older etcd looks its own address up, and the member has no pod now.
            host_aliases: Some(vec![HostAlias { ip: "127.0.0.1".into(), hostnames: Some(vec![host]) }]),
            ..self.pod_at(&load.fetch.store, fetched.into_iter().chain(data).collect())
        }
    }

    /// Puts the earlier data back.
    pub fn revert(&self, id: &str) -> PodSpec {
        PodSpec { containers: vec![self.script("revert", id, &[self.data()])], ..self.pod(vec![self.data()]) }
    }

    /// Deletes the earlier data. It shares the claim with the member, and so its node.
    pub fn clean(&self, id: &str, node: &str) -> PodSpec {
        // Resources like the member's may not fit beside it.
        let script = Container { resources: Some(small()), ..self.script("clean", id, &[self.data()]) };
        PodSpec { containers: vec![script], node_name: Some(node.into()), ..self.pod(vec![self.data()]) }
    }

    fn data(&self) -> Volume {
        claim(paths::DATA, &claim_name(&self.config.names, 0))
    }

    fn script(&self, verb: &str, id: &str, volumes: &[Volume]) -> Container {
        let etcd = pod::container(&self.member, "etcd").cloned().unwrap_or_default();
        Container {
            command: Some(strings(&["/bin/sh", "-c", &literal(include_str!("restore.sh")), "restore"])),
            args: Some(vec![verb.into(), literal(id)]),
            resources: etcd.resources,
            ..container(SCRIPT_CONTAINER, etcd.image.as_deref().unwrap_or_default(), volumes)
        }
    }
}

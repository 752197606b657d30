//! kubectl's flags, and the reads and writes that the verbs share.

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::failure::{Exit, Failure};
use super::kubectl::{Connection, GlobalFlags, default_namespace};
use super::ownership::{self, MANAGER};
use super::target::Target;
use crate::cli::selection::{api_group, dns_label};
use crate::controllers::kinds::OwnKind;
use crate::controllers::{CLUSTER, CONTROL_PLANE, cluster_api};
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::{Api, ApiError, Objects};

/// How often a write is tried. Status and Trefoil's annotations change all through a rollout.
const TRIES: usize = 20;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Flags {
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NS", value_parser = dns_label, overrides_with = "namespace")]
    pub namespace: Option<String>,
    /// The API group to use, if the cluster serves the kind in more than one
    #[arg(long, env = "TREFOIL_API_GROUP", value_name = "GROUP", value_parser = api_group)]
    pub api_group: Option<String>,
    #[command(flatten)]
    kubectl: GlobalFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

pub struct Session {
    pub api: Api,
    pub flags: Flags,
    pub namespace: String,
    pub discovery: Discovery,
    /// Every write goes through [`Session::change`] or [`Session::create`], which obey this.
    pub dry_run: DryRun,
    connection: Connection,
}

impl Session {
    pub async fn open(flags: Flags) -> Result<Self, Failure> {
        let connection = Connection::open(&flags.kubectl)?;
        let namespace = flags.namespace.clone().map_or_else(|| default_namespace(&flags.kubectl), Ok)?;
        let api = connection.api();
        let discovery = Discovery(api.groups().await?);
        Ok(Self { api, flags, namespace, discovery, dry_run: DryRun::None, connection })
    }

    pub fn close(self) -> Result<(), Failure> {
        self.connection.close()
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run != DryRun::None
    }

    pub fn find(&self, kind: &OwnKind) -> Result<Option<ApiResource>, Failure> {
        self.discovery.find(kind, self.flags.api_group.as_deref())
    }

    pub fn resource(&self, kind: &OwnKind) -> Result<ApiResource, Failure> {
        let absent =
            || format!("this cluster has no kind {}: install Trefoil, or check the context", kind.names.kind);
        self.find(kind)?.ok_or_else(|| Failure::new(absent()))
    }

    pub async fn get_if_any(&self, target: &Target) -> Result<Option<Object>, Failure> {
        Ok(self.api.objects(&self.resource(target.kind)?, &self.namespace).get(&target.name).await?)
    }

    pub async fn get(&self, target: &Target) -> Result<Object, Failure> {
        let (resource, namespace) = (self.resource(target.kind)?, &self.namespace);
        self.get_if_any(target).await?.ok_or_else(|| {
            Failure::new(format!(
                "namespace {namespace} has no {} {} in {}; `kubectl trefoil status -A` lists what there is",
                resource.kind, target.name, resource.group
            ))
        })
    }

    /// The Cluster that a person means, who may have named its K0smotronControlPlane.
    pub async fn cluster(&self, target: Target) -> Result<Target, Failure> {
        let plane = if *target.kind == CONTROL_PLANE {
            self.get(&target).await?
        } else {
            if self.get(&target).await.is_ok() {
                return Ok(target);
            }
            let Ok(plane) = self.get(&Target { kind: &CONTROL_PLANE, name: target.name.clone() }).await
            else {
                return Ok(target);
            };
            plane
        };
        let absent =
            || Failure::new(format!("kmcp/{} has no Cluster yet, since nothing owns it", target.name));
        let behind =
            Target { kind: &CLUSTER, name: cluster_api::cluster_name(&plane).ok_or_else(absent)?.to_owned() };
        if !cluster_api::is_owned_by(&self.get(&behind).await?, &plane) {
            return Err(Failure::new(format!(
                "kmcp/{} has no Cluster: {behind} is not its own",
                target.name
            )));
        }
        Ok(behind)
    }

    /// Trefoil would not act on a change to a paused object until much later, to everyone's surprise.
    pub async fn get_unpaused(&self, target: &Target) -> Result<Object, Failure> {
        let object = self.get(target).await?;
        if object.annotation(PAUSED_ANNOTATION) == Some("true") {
            let message = format!(
                "{target} is paused, so nothing was changed; first remove its annotation {PAUSED_ANNOTATION}"
            );
            return Err(Failure::with(Exit::Paused, message));
        }
        Ok(object)
    }

    /// Sends what `edit` adds to a patch, unless the spec has changed since `seen` was read.
    pub async fn change(
        &self,
        target: &Target,
        seen: &Object,
        edit: impl Fn(JsonPatch, &Object) -> JsonPatch,
    ) -> Result<(), Failure> {
        let (resource, mut object) = (self.resource(target.kind)?, seen.clone());
        let objects = self.api.objects(&resource, &self.namespace);
        for _ in 0..TRIES {
            let Some(patch) = JsonPatch::if_any(&object, |patch| edit(patch, &object)) else { return Ok(()) };
            let answer = match self.dry_run {
                DryRun::None => objects.patch_as(MANAGER, &target.name, &patch).await.map(Some),
                DryRun::Server => objects.dry_run_patch(&target.name, &patch).await.map(|_| None),
                DryRun::Client => Ok(None),
            };
            match answer {
                Ok(Some(written)) => {
                    return give_up_fields(&objects, &target.name, written).await.map_err(|error| {
                        Failure::new(format!(
                            "{target} is changed, but its next server-side apply may need --force-conflicts: {error}"
                        ))
                    });
                }
                Err(error) if error.is_conflict() => object = self.get(target).await?,
                answer => return Ok(answer.map(drop)?),
            }
            if (object.uid(), object.generation()) != (seen.uid(), seen.generation()) {
                break;
            }
        }
        Err(Failure::new(format!(
            "{target} was edited meanwhile, and is left as it is; look at it and try again"
        )))
    }

    pub async fn annotate(
        &self,
        target: &Target,
        seen: &Object,
        key: &str,
        value: &str,
    ) -> Result<(), Failure> {
        self.change(target, seen, |patch, live| patch.annotate(live, key, value)).await
    }

    /// Creates a request whose name starts with `stem`. A dry run creates none.
    pub async fn create(
        &self,
        kind: &'static OwnKind,
        stem: &str,
        spec: &Value,
    ) -> Result<Option<Target>, Failure> {
        let resource = self.resource(kind)?;
        let metadata = json!({"generateName": format!("{stem}-")});
        let mut object =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata});
        // Merging drops the fields that have no value.
        json_patch::merge(&mut object["spec"], spec);
        let objects = self.api.objects(&resource, &self.namespace);
        Ok(match self.dry_run {
            DryRun::None => Some(Target { kind, name: objects.create(&object).await?.name().into() }),
            DryRun::Server => objects.dry_run_create(&object).await.map(|()| None)?,
            DryRun::Client => None,
        })
    }
}

/// This takes a write of its own, since the server gives every field that a write changes to the writer.
async fn give_up_fields(objects: &Objects<'_>, name: &str, mut object: Value) -> Result<(), ApiError> {
    let mut tries = 1..TRIES;
    while let Some(entries) = ownership::given_up(&object) {
        let version = object["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        let patch = JsonPatch::guarded(version).set("/metadata/managedFields", entries);
        match objects.patch_as(MANAGER, name, &patch).await {
            Err(error) if error.is_conflict() && tries.next().is_some() => {
                object = objects.get_whole(name).await?;
            }
            answer => return answer.map(drop),
        }
    }
    Ok(())
}

//! kubectl's flags, and the reads and writes that the verbs share.

use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::ApiResource;
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::failure::{Exit, Failure};
use super::target::Target;
use crate::cli::selection::{api_group, dns_label};
use crate::controllers::kinds::OwnKind;
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::k8s::wording::root_cause;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::Api;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Flags {
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NS", value_parser = dns_label)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file [default: KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The API group, where several releases of Trefoil leave a doubt
    #[arg(long, env = "TREFOIL_API_GROUP", value_name = "GROUP", value_parser = api_group)]
    pub api_group: Option<String>,
}

pub struct Session {
    pub api: Api,
    pub flags: Flags,
    pub namespace: String,
    pub discovery: Discovery,
}

impl Session {
    pub async fn open(flags: Flags) -> Result<Self, Failure> {
        let unusable = |cause: String| {
            Failure::new(format!(
                "no cluster is configured ({cause}); name one with --kubeconfig, KUBECONFIG or --context"
            ))
        };
        let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&flags.kubeconfig, &flags.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(|error| unusable(error.to_string()))?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(|error| error.to_string()),
            (None, None) => Config::infer().await.map_err(|error| root_cause(&error)),
        };
        let config = config.map_err(unusable)?;
        let namespace = flags.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.to_string();
        let api = Api::connect(config).map_err(|error| unusable(error.to_string()))?;
        let discovery = Discovery(api.groups(&server).await?);
        Ok(Self { api, flags, namespace, discovery })
    }

    pub fn find(&self, kind: &OwnKind) -> Result<Option<ApiResource>, Failure> {
        self.discovery.find(kind, self.flags.api_group.as_deref())
    }

    pub fn resource(&self, kind: &OwnKind) -> Result<ApiResource, Failure> {
        let absent =
            || format!("this cluster has no kind {}: install Trefoil, or check the context", kind.names.kind);
        self.find(kind)?.ok_or_else(|| Failure::new(absent()))
    }

    pub async fn get(&self, target: &Target) -> Result<Object, Failure> {
        let (resource, namespace) = (self.resource(target.kind)?, &self.namespace);
        self.api.objects(&resource, namespace).get(&target.name).await?.ok_or_else(|| {
            Failure::new(format!(
                "namespace {namespace} has no {} {} in {}; `kubectl trefoil status -A` lists what there is",
                resource.kind, target.name, resource.group
            ))
        })
    }

    /// Trefoil would not act on a change to a paused object until much later, to everyone's surprise.
    pub async fn get_unpaused(&self, target: &Target) -> Result<Object, Failure> {
        let object = self.get(target).await?;
        if object.annotation(PAUSED_ANNOTATION) == Some("true") {
            let message =
                format!("{target} is left as it is; first remove its annotation {PAUSED_ANNOTATION}");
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
        const TRIES: usize = 20;
        let (resource, mut object) = (self.resource(target.kind)?, seen.clone());
        for _ in 0..TRIES {
            let Some(patch) = JsonPatch::if_any(&object, |patch| edit(patch, &object)) else { return Ok(()) };
            match self.api.objects(&resource, &self.namespace).patch(&target.name, &patch).await {
                // Status and Trefoil's annotations change all through a rollout.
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

    /// Creates a request whose name starts with `stem`.
    pub async fn create(&self, kind: &'static OwnKind, stem: &str, spec: &Value) -> Result<Target, Failure> {
        let resource = self.resource(kind)?;
        let metadata = json!({"generateName": format!("{stem}-")});
        let mut object =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata});
        // Merging drops the fields that have no value.
        json_patch::merge(&mut object["spec"], spec);
        let created = self.api.objects(&resource, &self.namespace).create(&object).await?;
        Ok(Target { kind, name: created.name().into() })
    }
}

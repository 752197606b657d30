//! Requests to a hosted API server.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};

use serde_json::Value;

use super::address;
use super::answer::{Answer, TooLarge};
use super::kubeconfig::Kubeconfig;
use super::names::Names;
use super::tls::Connection;
use crate::crd::cluster::ServiceType;
use crate::k8s::builtin;
use crate::k8s::typed::Service;

use crate::runtime::{Api, ApiError, Fence, Problem};

const DEADLINE: Duration = Duration::from_secs(5);
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const MERGE_PATCH: &str = "application/merge-patch+json";

pub const UNREACHABLE: &str = "APIServerUnreachable";
pub const REFUSED: &str = "APIServerRefused";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostedError {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
    #[error("the hosted cluster's {0} is larger than Trefoil reads: take out what was added to it")]
    TooLarge(String),
}

impl HostedError {
    /// Whether what answered has no certificate from the cluster CA. rustls looks at the name only after the issuer.
    pub fn is_of_another_issuer(&self) -> bool {
        let Self::Unreachable(cause) = self else { return false };
        cause.contains("invalid peer certificate")
            && !["not valid", "expired"].iter().any(|it| cause.contains(it))
    }

    pub fn problem(&self) -> Problem {
        let reason = if matches!(self, Self::Unreachable(_)) { UNREACHABLE } else { REFUSED };
        Problem::failure(reason, self.to_string())
    }
}

/// A hosted API server, and the credentials for it.
#[derive(Clone, PartialEq, Eq)]
pub struct ApiServer {
    pub kubeconfig: Kubeconfig,
    /// The cluster IP to dial when the kubeconfig names the Service, so that no cluster DNS is needed.
    service_ip: Option<String>,
}

impl ApiServer {
    /// `service` is the Cluster's ClusterIP Service, if it has one.
    pub fn new(kubeconfig: Kubeconfig, names: &Names, service: Option<&Service>) -> Self {
        let names_service =
            address::host_of(&kubeconfig.server) == Some(&address::of_cluster_ip_service(names));
        let service_ip =
            if names_service { service.and_then(|it| it.cluster_ips().first().cloned()) } else { None };
        Self { kubeconfig, service_ip }
    }

    /// Reads a Cluster's kubeconfig and Service. `None` while there is no usable kubeconfig.
    pub async fn find(api: &Api, names: &Names) -> Result<Option<Self>, ApiError> {
        let secret = api.objects(&builtin::SECRET, &names.namespace).get(&names.kubeconfig()).await?;
        let Some(kubeconfig) = secret.and_then(|secret| Kubeconfig::read(&secret)) else { return Ok(None) };
        let service = api
            .objects(&builtin::SERVICE, &names.namespace)
            .get(&names.service(ServiceType::ClusterIP))
            .await?;
        Ok(Some(Self::new(kubeconfig, names, service.map(|service| Arc::new(service).into()).as_ref())))
    }

    /// Dials nothing until the first request.
    pub fn connect(&self, fence: &Fence) -> Result<Hosted, HostedError> {
        let connection = self.connection(fence);
        let unusable = || {
            HostedError::Unreachable("the server or the credentials in the kubeconfig are unusable".into())
        };
        Ok(Hosted { connection: connection.ok_or_else(unusable)?, server: self.kubeconfig.server.clone() })
    }

    fn connection(&self, fence: &Fence) -> Option<Connection> {
        let Kubeconfig { server, authority, client } = &self.kubeconfig;
        let Some(ip) = &self.service_ip else {
            return Connection::new(server, None, authority, client, fence).ok();
        };
        let named: http::Uri = server.parse().ok()?;
        Connection::new(&address::url(ip, named.port_u16()?.into()), named.host(), authority, client, fence)
            .ok()
    }
}

/// A connection to a hosted API server.
pub struct Hosted {
    connection: Connection,
    server: String,
}

impl Hosted {
    /// The object at `path`, or `None` if there is none. Lists and large objects need [`Hosted::pick`].
    pub async fn get(&self, path: &str) -> Result<Option<Value>, HostedError> {
        self.call(JSON, Method::GET, path, None, Answer::keep).await
    }

    /// The little that `pick` takes from what is at `path`, or `None` if nothing is there.
    pub async fn pick<T>(&self, path: &str, pick: impl FnOnce(Value) -> T) -> Result<Option<T>, HostedError> {
        self.call(JSON, Method::GET, path, None, |answer| answer.pick(pick)).await
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>, HostedError> {
        self.call(JSON, Method::POST, collection, Some((JSON, object.to_string())), Answer::keep).await
    }

    pub async fn merge(&self, path: &str, change: &Value) -> Result<Option<Value>, HostedError> {
        self.call(JSON, Method::PATCH, path, Some((MERGE_PATCH, change.to_string())), Answer::keep).await
    }

    /// For a change or an object that may be too large to keep as a tree.
    pub async fn merge_text(&self, path: &str, change: String) -> Result<(), HostedError> {
        self.call(JSON, Method::PATCH, path, Some((MERGE_PATCH, change)), |_| Ok(())).await.map(drop)
    }

    /// Like [`Hosted::pick`] for a list, whose items come with their metadata alone.
    pub async fn pick_metadata<T>(
        &self,
        path: &str,
        pick: impl FnOnce(Value) -> T,
    ) -> Result<Option<T>, HostedError> {
        self.call(METADATA_LIST, Method::GET, path, None, |answer| answer.pick(pick)).await
    }

    /// A write that changes nothing. The server stores the object anew if it would now store it in another way.
    pub async fn rewrite(&self, path: &str) -> Result<(), HostedError> {
        let written =
            self.call(METADATA, Method::PATCH, path, Some((MERGE_PATCH, "{}".into())), |_| Ok(())).await?;
        // Admission also says "not found", of an object's namespace.
        if written.is_none() && self.call(METADATA, Method::GET, path, None, |_| Ok(())).await?.is_some() {
            return Err(HostedError::Refused(format!("{} has it, but takes no write to it", self.server)));
        }
        Ok(())
    }

    pub async fn delete(&self, path: &str) -> Result<(), HostedError> {
        self.call(JSON, Method::DELETE, path, None, |_| Ok(())).await.map(drop)
    }

    async fn call<T>(
        &self,
        accept: &str,
        method: Method,
        path: &str,
        body: Option<(&str, String)>,
        read: impl FnOnce(Answer) -> Result<T, TooLarge>,
    ) -> Result<Option<T>, HostedError> {
        let (server, request) = (
            &self.server,
            http::Request::builder()
                .method(method)
                .uri(path)
                .header("user-agent", "trefoil")
                .header("accept", accept),
        );
        let request = match body {
            Some((media_type, body)) => request.header("content-type", media_type).body(body.into_bytes()),
            None => request.body(Vec::new()),
        };
        let (status, answer) = self
            .connection
            .exchange(request, DEADLINE)
            .await
            .map_err(|cause| HostedError::Unreachable(format!("cannot reach {server}: {cause}")))?;
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            _ if status.is_success() => {
                read(answer).map(Some).map_err(|TooLarge| HostedError::TooLarge(path.to_owned()))
            }
            _ => Err(HostedError::Refused(format!("{server} answered {status}: {}", answer.refusal()))),
        }
    }
}

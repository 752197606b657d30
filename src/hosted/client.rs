//! Requests to a hosted API server.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use super::kubeconfig::Kubeconfig;
use super::names::Names;
use super::{address, tls};
use crate::crd::cluster::ServiceType;
use crate::k8s::builtin;
use crate::k8s::typed::Service;
use crate::k8s::wording::root_cause;
use crate::runtime::{Api, ApiError, Problem};

const DEADLINE: Duration = Duration::from_secs(5);
/// A tenant can control what answers, so neither the size nor the text of an answer is trusted.
const ANSWER_LIMIT: usize = 1 << 20;
const MESSAGE_LIMIT: usize = 300;

pub const UNREACHABLE: &str = "APIServerUnreachable";
pub const REFUSED: &str = "APIServerRefused";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostedError {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
}

impl HostedError {
    pub fn problem(&self) -> Problem {
        let reason = if matches!(self, Self::Refused(_)) { REFUSED } else { UNREACHABLE };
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
    pub fn connect(&self) -> Result<Hosted, HostedError> {
        let client = self.client();
        let unusable = || {
            HostedError::Unreachable("the server or the credentials in the kubeconfig are unusable".into())
        };
        Ok(Hosted { client: client.ok_or_else(unusable)?, server: self.kubeconfig.server.clone() })
    }

    fn client(&self) -> Option<kube::Client> {
        let Kubeconfig { server, authority, client } = &self.kubeconfig;
        let Some(ip) = &self.service_ip else { return tls::client(server, None, authority, client).ok() };
        let named: http::Uri = server.parse().ok()?;
        tls::client(&address::url(ip, named.port_u16()?.into()), named.host(), authority, client).ok()
    }
}

/// A connection to a hosted API server.
pub struct Hosted {
    client: kube::Client,
    server: String,
}

impl Hosted {
    /// The object at `path`, or `None` if there is none.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, HostedError> {
        self.call(Method::GET, path, None).await
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>, HostedError> {
        self.call(Method::POST, collection, Some(("application/json", object))).await
    }

    pub async fn merge(&self, path: &str, change: &Value) -> Result<Option<Value>, HostedError> {
        self.call(Method::PATCH, path, Some(("application/merge-patch+json", change))).await
    }

    pub async fn delete(&self, path: &str) -> Result<(), HostedError> {
        self.call(Method::DELETE, path, None).await.map(drop)
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Option<Value>, HostedError> {
        let server = &self.server;
        let unreachable = |cause: String| HostedError::Unreachable(format!("cannot reach {server}: {cause}"));
        let (status, answer) = tokio::time::timeout(DEADLINE, self.exchange(method, path, body))
            .await
            .map_err(|_| unreachable(format!("no answer within {} s", DEADLINE.as_secs())))?
            .map_err(|error| unreachable(steady_cause(&*error)))?;
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            _ if status.is_success() => Ok(Some(answer)),
            _ => {
                let detail = shortened(answer["message"].as_str().unwrap_or("no reason given"));
                Err(HostedError::Refused(format!("{server} answered {status}: {detail}")))
            }
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<(StatusCode, Value), Box<dyn std::error::Error + Send + Sync>> {
        let request = http::Request::builder().method(method).uri(path).header("user-agent", "trefoil");
        let request = match body {
            Some((media_type, body)) => {
                request.header("content-type", media_type).body(body.to_string().into_bytes())
            }
            None => request.body(Vec::new()),
        };
        let (head, answer) = self.client.send(request?.map(Into::into)).await?.into_parts();
        let answer = Limited::new(answer, ANSWER_LIMIT).collect().await?.to_bytes();
        Ok((head.status, serde_json::from_slice(&answer).unwrap_or_default()))
    }
}

fn steady_cause(error: &(dyn std::error::Error + 'static)) -> String {
    // The text for an expired certificate goes on with the present time, which would change status on every probe.
    shortened(root_cause(error).split(": verification time").next().unwrap_or_default())
}

fn shortened(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(MESSAGE_LIMIT).collect()
}

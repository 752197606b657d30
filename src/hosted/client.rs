//! The transport to a hosted API server, and the requests that keep little of a large answer.
//!
//! It has a client of its own, so its requests are not in the management cluster's metrics.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderValue, StatusCode};
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams};
use kube::core::{ApiResource, Request, request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::address;
use super::answer::{Answer, TooLarge};
use super::kubeconfig::Kubeconfig;
use super::names::Names;
use super::tls::Connection;
use crate::crd::cluster::ServiceType;
use crate::k8s::builtin;
use crate::k8s::typed::Service;
use crate::runtime::{Api, ApiError, Cause, Fence, Objects, Transport, absent_as_none};

const DEADLINE: Duration = Duration::from_secs(5);
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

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
        let service_ip = if names_service {
            service.and_then(|service| service.cluster_ips().first().cloned())
        } else {
            None
        };
        Self { kubeconfig, service_ip }
    }

    /// Reads a Cluster's kubeconfig and Service. `None` while there is no usable kubeconfig.
    pub async fn find(api: &Api, names: &Names) -> Result<Option<Self>, ApiError> {
        let secret = api.objects(&builtin::SECRET, &names.namespace).get(&names.kubeconfig()).await?;
        let Some(kubeconfig) = secret.and_then(|secret| Kubeconfig::read(&secret)) else { return Ok(None) };
        let services = api.objects(&builtin::SERVICE, &names.namespace);
        let service = services.get(&names.service(ServiceType::ClusterIP)).await?;
        Ok(Some(Self::new(kubeconfig, names, service.map(|service| Arc::new(service).into()).as_ref())))
    }

    /// Dials nothing until the first request.
    pub fn connect(&self, fence: &Fence) -> Result<Hosted, ApiError> {
        let connection = self.connection(fence);
        let unusable = || {
            Cause::HostedUnreachable("the server or the credentials in the kubeconfig are unusable".into())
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
    /// As [`Api::objects`]. Lists and large objects need the methods whose names start with `pick`.
    pub fn objects<'a>(&'a self, resource: &'a ApiResource, namespace: &str) -> Objects<'a, Self> {
        Objects::new(self, resource, namespace)
    }

    /// What `pick` takes from the answer at a path that is no object's, such as a discovery document.
    pub async fn pick_path<T>(&self, path: &str, pick: impl FnOnce(Value) -> T) -> Picked<T> {
        let request = http::Request::get(path).body(Vec::new()).map_err(request::Error::BuildRequest);
        self.read(request, |answer| answer.pick(pick)).await
    }

    /// What `pick` takes from one page of a table, as kubectl prints it. Its rows come without their objects.
    pub async fn pick_table<T>(
        &self,
        path: &str,
        params: &ListParams,
        pick: impl FnOnce(Value) -> T,
    ) -> Picked<T> {
        let request = Request::new(path).list(params).and_then(|list| {
            let request =
                http::Request::get(format!("{}&includeObject=None", list.uri())).header(ACCEPT, TABLE);
            request.body(Vec::new()).map_err(request::Error::BuildRequest)
        });
        self.read(request, |answer| answer.pick(pick)).await
    }

    /// Whether the server takes the credentials to be nobody's. Any other answer means that it knows them.
    pub async fn is_unauthorized(&self) -> Result<bool, ApiError> {
        let request = http::Request::get("/api").header(USER_AGENT, "trefoil").body(Vec::new());
        let (status, _) =
            self.connection.exchange(request, DEADLINE).await.map_err(|why| self.unreachable(why))?;
        Ok(status == StatusCode::UNAUTHORIZED)
    }

    async fn read<T>(
        &self,
        request: Result<http::Request<Vec<u8>>, request::Error>,
        read: impl FnOnce(Answer) -> Result<T, TooLarge>,
    ) -> Picked<T> {
        let request = request.map_err(|error| self.unreachable(error))?;
        absent_as_none(self.exchange(request, read).await.map_err(ApiError::from))
    }

    async fn exchange<T>(
        &self,
        mut request: http::Request<Vec<u8>>,
        read: impl FnOnce(Answer) -> Result<T, TooLarge>,
    ) -> Result<T, Cause> {
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static("trefoil"));
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        let path = request.uri().path().to_owned();
        match self.connection.exchange(Ok(request), DEADLINE).await.map_err(|why| self.unreachable(why))? {
            (status, answer) if status.is_success() => read(answer).map_err(|_| Cause::HostedTooLarge(path)),
            (StatusCode::NOT_FOUND, _) => Err(Cause::HostedNotFound(path)),
            (status, answer) => {
                Err(Cause::HostedRefused(format!("{} answered {status}: {}", self.server, answer.refusal())))
            }
        }
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Cause {
        Cause::HostedUnreachable(format!("cannot reach {}: {why}", self.server))
    }
}

impl Transport for Hosted {
    /// Not strict, since a tenant's server may be too old for a field.
    const CREATE_OPTIONS: &str = "";

    async fn send<A: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<A, Cause> {
        // serde's message would quote the answer, which may be a Secret.
        A::deserialize(self.exchange(request, Answer::keep).await?)
            .map_err(|_| Cause::HostedRefused(format!("{} answered with a malformed object", self.server)))
    }
}

/// The little that was taken from an answer, or `None` if there is no such object or kind.
pub type Picked<T> = Result<Option<T>, ApiError>;

impl Objects<'_, Hosted> {
    pub async fn pick<T>(&self, name: &str, pick: impl FnOnce(Value) -> T) -> Picked<T> {
        self.api.read(self.request().get(name, &GetParams::default()), |answer| answer.pick(pick)).await
    }

    /// Picks from one page of a list, whose items come with their metadata alone.
    pub async fn pick_list<T>(&self, params: &ListParams, pick: impl FnOnce(Value) -> T) -> Picked<T> {
        self.api.read(self.request().list_metadata(params), |answer| answer.pick(pick)).await
    }

    /// [`Self::pick_list`], with more than the metadata.
    pub async fn pick_whole_list<T>(&self, params: &ListParams, pick: impl FnOnce(Value) -> T) -> Picked<T> {
        self.api.read(self.request().list(params), |answer| answer.pick(pick)).await
    }

    pub async fn exists(&self, name: &str) -> Result<bool, ApiError> {
        let request = self.request().get_metadata(name, &GetParams::default());
        Ok(self.api.read(request, |_| Ok(())).await?.is_some())
    }

    /// Sends a merge patch, if the object exists. A large one should be given as text, not as a tree.
    pub async fn merge(&self, name: &str, change: impl serde::Serialize) -> Result<(), ApiError> {
        let request = self.request().patch(name, &PatchParams::default(), &Patch::Merge(change));
        self.api.read(request, |_| Ok(())).await.map(drop)
    }

    /// A write that changes nothing. The server stores the object anew if it would now store it in another way.
    pub async fn rewrite(&self, name: &str) -> Result<(), ApiError> {
        let request = self.request().patch_metadata(name, &PatchParams::default(), &Patch::Merge(json!({})));
        // Admission also says "not found", of an object's namespace.
        if self.api.read(request, |_| Ok(())).await?.is_none() && self.exists(name).await? {
            let message = format!("{} has the object, but refuses every write to it", self.api.server);
            return Err(Cause::HostedRefused(message).into());
        }
        Ok(())
    }

    /// Deletes whichever object has this name, if any does.
    pub async fn delete(&self, name: &str) -> Result<(), ApiError> {
        self.api.read(self.request().delete(name, &DeleteParams::default()), |_| Ok(())).await.map(drop)
    }

    fn request(&self) -> Request {
        Request::new(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::tls::tests::serving;
    use crate::runtime::{Problem, REFUSED};

    async fn answering(status: StatusCode, body: Value) -> Hosted {
        let (connection, _) = serving(&status.to_string(), &body.to_string(), 1).await;
        Hosted { connection, server: "S".into() }
    }

    #[tokio::test]
    async fn a_bad_answer_is_a_failure_that_backs_off_and_never_a_stale_view() {
        let too_large =
            "the hosted cluster's /api/v1/nodes is larger than Trefoil reads: take out what was added to it";
        for (status, body, message) in [
            (StatusCode::NOT_FOUND, json!({}), "there is no /api/v1/nodes"),
            (StatusCode::CONFLICT, json!({"message": "taken\nmore"}), "S answered 409 Conflict: taken"),
            (StatusCode::OK, json!({"spec": vec![json!({}); 1000]}), too_large),
            (StatusCode::OK, json!({"metadata": "secret"}), "S answered with a malformed object"),
        ] {
            let hosted = answering(status, body).await;
            let error = hosted.objects(&builtin::NODE, "").create(&json!({})).await.unwrap_err();
            assert_eq!(Problem::from(error), Problem::failure(REFUSED, message));
        }
    }
}

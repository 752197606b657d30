//! Requests to an API server, each with a deadline.

pub mod connect;
mod error;
pub mod fence;
mod list;
mod throttle;

use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::ApiResource;
use kube::core::discovery::v2::APIGroupDiscovery;
use kube::{Client, Resource};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::watch::Sender;

pub use self::connect::{PRODUCT, connect};
pub use self::error::{ApiError, Cause, REFUSED, UNREACHABLE};
use self::fence::Fence;
use self::throttle::Throttle;
use crate::k8s::{JsonPatch, Object, builtin};

const DEADLINE: Duration = Duration::from_secs(30);

const STRICT: &str = "?fieldManager=trefoil&fieldValidation=Strict";
/// For status, where the original's CRD may lack some of the fields.
const LENIENT: &str = "?fieldManager=trefoil&fieldValidation=Ignore";

/// Carries the requests of [`Objects`]: [`Api`] to the management cluster, and `Hosted` to a tenant's.
pub trait Transport: Sync {
    /// The query of a request that creates an object.
    const CREATE_OPTIONS: &str;

    fn send<A: DeserializeOwned>(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> impl Future<Output = Result<A, Cause>> + Send;
}

/// A connection to the management cluster's API server.
#[derive(Clone)]
pub struct Api {
    client: Client,
    fence: Fence,
    throttle: Throttle,
    /// Changes when a watch finds that the server has been away.
    pub(super) outages: Sender<()>,
}

/// A kind as discovery describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Served {
    pub resource: ApiResource,
    pub namespaced: bool,
    /// Whether it has the `/scale` subresource.
    pub scalable: bool,
}

/// What becomes of a deleted object's dependents.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Api {
    pub fn new(client: Client) -> Self {
        Self { client, fence: Fence::default(), throttle: Throttle::default(), outages: Sender::default() }
    }

    /// Every API group with its kinds. As a command's first request it has no deadline: a login may wait for a person.
    pub async fn groups(&self) -> Result<Vec<APIGroupDiscovery>, ApiError> {
        let list = self.client.list_api_groups_aggregated().await;
        Ok(list.map_err(|error| ApiError::from_kube("reach", "the", "cluster", error))?.items)
    }

    /// The same connection, refusing to write once `fence` has closed.
    pub(super) fn fenced(&self, fence: Fence) -> Self {
        Self { fence, ..self.clone() }
    }

    /// The same connection for the Lease, whose renewal cannot wait out a pause.
    pub(super) fn unthrottled(&self) -> Self {
        Self { throttle: Throttle::default(), ..self.clone() }
    }

    /// For requests to other servers, which must stop when these do.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The client, once the server takes requests to `path`.
    pub(super) async fn client(&self, path: &str) -> &Client {
        self.throttle.wait(path).await;
        &self.client
    }

    /// The objects of one kind in `namespace`, which is empty for a cluster-scoped kind or for all namespaces.
    pub fn objects<'a>(&'a self, resource: &'a ApiResource, namespace: &str) -> Objects<'a> {
        Objects::new(self, resource, namespace)
    }

    /// Asks whether the server has `kind` in `api_version`.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Served>, ApiError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if !is_path_segment(version) || !(group.is_empty() || is_path_segment(group)) {
            return Ok(None);
        }
        let answer = send(self, Method::GET, discovery_path(api_version), None).await;
        let answer = answer.map_err(|cause| ApiError::new("discover", kind, api_version, cause));
        let Some(APIResourceList { resources, .. }) = absent_as_none(answer)? else { return Ok(None) };
        let found = resources.iter().find(|resource| resource.kind == kind && !resource.name.contains('/'));
        Ok(found.map(|found| Served {
            resource: builtin::resource(group, version, kind, &found.name),
            namespaced: found.namespaced,
            scalable: resources.iter().any(|other| other.name.strip_suffix("/scale") == Some(&found.name)),
        }))
    }

    async fn text(&self, request: http::Request<Vec<u8>>) -> Result<String, Cause> {
        let client = self.client(request.uri().path()).await;
        if request.method() != Method::GET && self.fence.is_closed() {
            return Err(Cause::LeaseLost);
        }
        let answer = tokio::time::timeout(DEADLINE, client.request_text(request)).await;
        Ok(answer.map_err(|_| Cause::TimedOut)??)
    }
}

impl Transport for Api {
    const CREATE_OPTIONS: &str = STRICT;

    async fn send<A: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<A, Cause> {
        // kube's typed call would log a body that it cannot parse, and this one may be a Secret.
        Ok(serde_json::from_str(&self.text(request).await?).map_err(kube::Error::SerdeError)?)
    }
}

/// Where a server lists the kinds of `api_version`.
pub fn discovery_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

async fn send<A: DeserializeOwned>(
    transport: &impl Transport,
    method: Method,
    url: String,
    body: Option<Payload>,
) -> Result<A, Cause> {
    let request = http::Request::builder().method(method).uri(url);
    let request = match body {
        Some(body) => request.header(CONTENT_TYPE, body.media_type).body(body.text.into_bytes()),
        None => request.body(Vec::new()),
    };
    transport.send(request.map_err(kube::Error::HttpError)?).await
}

struct Payload {
    media_type: &'static str,
    text: String,
    /// Whether it is a patch for one version of an object.
    is_guarded: bool,
}

impl Payload {
    /// Escapes what Go's encoder does. The server keeps a ControllerRevision's data as it arrives, and would take
    /// its own encoding in any later patch, the garbage collector's included, for a forbidden change.
    fn json(value: &Value) -> Self {
        let mut text = value.to_string();
        for letter in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
            if text.contains(letter) {
                text = text.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
            }
        }
        Self { media_type: "application/json", text, is_guarded: false }
    }

    fn json_patch(patch: &JsonPatch) -> Self {
        Self {
            media_type: "application/json-patch+json",
            text: patch.operations().to_string(),
            is_guarded: patch.is_guarded(),
        }
    }
}

/// The objects of one kind in one namespace.
pub struct Objects<'a, T = Api> {
    pub api: &'a T,
    kind: &'a str,
    pub path: String,
}

impl<'a, T: Transport> Objects<'a, T> {
    pub fn new(api: &'a T, resource: &'a ApiResource, namespace: &str) -> Self {
        let path = kube::core::DynamicObject::url_path(
            resource,
            Some(namespace).filter(|namespace| !namespace.is_empty()),
        );
        Self { api, kind: &resource.kind, path }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Object>, ApiError> {
        self.get_as(name).await
    }

    pub async fn get_as<A: DeserializeOwned>(&self, name: &str) -> Result<Option<A>, ApiError> {
        absent_as_none(self.call("read", Method::GET, name, "", None).await)
    }

    /// `object` is sent as text, so the caller can drop the tree before it waits.
    pub fn create<'s>(
        &'s self,
        object: &Value,
    ) -> impl Future<Output = Result<Object, ApiError>> + use<'s, 'a, T> {
        self.post(object, "")
    }

    /// Asks for a token of a ServiceAccount, and returns the `TokenRequest`.
    pub async fn create_token(&self, name: &str, request: &Value) -> Result<Object, ApiError> {
        self.call("get a token of", Method::POST, name, "/token", Some(Payload::json(request))).await
    }

    fn post<'s>(
        &'s self,
        object: &Value,
        options: &str,
    ) -> impl Future<Output = Result<Object, ApiError>> + use<'s, 'a, T> {
        let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let url = format!("{}{}{options}", self.path, T::CREATE_OPTIONS);
        let sending = send(self.api, Method::POST, url, Some(Payload::json(object)));
        async move { sending.await.map_err(|cause| ApiError::new("create", self.kind, &name, cause)) }
    }

    async fn call<A: DeserializeOwned>(
        &self,
        action: &'static str,
        method: Method,
        name: &str,
        suffix: &str,
        body: Option<Payload>,
    ) -> Result<A, ApiError> {
        let is_guarded = body.as_ref().is_some_and(|body| body.is_guarded);
        // Users supply names, and one such as `../secrets/x` must not reach another object.
        let answer = if is_path_segment(name) {
            send(self.api, method, format!("{}/{name}{suffix}", self.path), body).await
        } else {
            Err(Cause::ImpossibleName)
        };
        let explain = |cause: Cause| if is_guarded { cause.of_guarded_patch() } else { cause };
        answer.map_err(|cause| ApiError::new(action, self.kind, name, explain(cause)))
    }
}

impl<'a> Objects<'a> {
    /// The start of the log of a pod's container.
    pub async fn log(&self, name: &str, container: &str) -> Result<String, ApiError> {
        let request =
            http::Request::get(format!("{}/{name}/log?container={container}&limitBytes=262144", self.path));
        let read = async { self.api.text(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await };
        read.await.map_err(|cause| ApiError::new("read the log of", self.kind, name, cause))
    }

    /// Reads the `Scale` of an object.
    pub async fn get_scale(&self, name: &str) -> Result<Option<Object>, ApiError> {
        absent_as_none(self.call("read the scale of", Method::GET, name, "/scale", None).await)
    }

    /// What the server would make of `object`.
    pub async fn preview_create(&self, object: &Value) -> Result<Object, ApiError> {
        self.post(object, "&dryRun=All").await
    }

    /// Asks whether the server would create `object` if its name were free.
    pub async fn dry_run_create(&self, object: &Value) -> Result<(), ApiError> {
        match self.preview_create(object).await {
            // The name is the last thing that the server looks at.
            Err(error) if !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
    }

    /// As with [`Objects::create`], `patch` can be dropped before the wait.
    pub fn patch<'s>(
        &'s self,
        name: &'s str,
        patch: &JsonPatch,
    ) -> impl Future<Output = Result<Object, ApiError>> + use<'s, 'a> {
        self.call("update", Method::PATCH, name, STRICT, Some(Payload::json_patch(patch)))
    }

    /// The whole object, with the managed fields that an [`Object`] drops.
    pub async fn get_whole(&self, name: &str) -> Result<Value, ApiError> {
        self.call("read", Method::GET, name, "", None).await
    }

    /// Patches as another field manager than the operator, and returns the whole object.
    pub async fn patch_as(&self, manager: &str, name: &str, patch: &JsonPatch) -> Result<Value, ApiError> {
        let options = format!("?fieldManager={manager}&fieldValidation=Strict");
        self.call("update", Method::PATCH, name, &options, Some(Payload::json_patch(patch))).await
    }

    /// What the server would make of `patch`.
    pub async fn dry_run_patch(&self, name: &str, patch: &JsonPatch) -> Result<Object, ApiError> {
        let options = format!("{STRICT}&dryRun=All");
        self.call("update", Method::PATCH, name, &options, Some(Payload::json_patch(patch))).await
    }

    /// Patches the `Scale` of an object, and returns that `Scale`.
    pub async fn patch_scale(&self, name: &str, patch: &JsonPatch) -> Result<Object, ApiError> {
        self.call("scale", Method::PATCH, name, &format!("/scale{STRICT}"), Some(Payload::json_patch(patch)))
            .await
    }

    pub async fn patch_status(&self, name: &str, patch: &JsonPatch) -> Result<Object, ApiError> {
        let body = Some(Payload::json_patch(patch));
        self.call("write the status of", Method::PATCH, name, &format!("/status{LENIENT}"), body).await
    }

    /// Deletes the object with this name and UID. One that is already gone counts as deleted.
    pub async fn delete(&self, name: &str, uid: &str, propagation: Propagation) -> Result<(), ApiError> {
        let options = json!({"propagationPolicy": propagation, "preconditions": {"uid": uid}});
        let answer =
            self.call::<IgnoredAny>("delete", Method::DELETE, name, "", Some(Payload::json(&options))).await;
        absent_as_none(answer).map(drop)
    }
}

fn is_path_segment(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._:".contains(letter))
}

pub fn absent_as_none<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.is_not_found() || matches!(error.cause, Cause::HostedNotFound(_)) => Ok(None),
        answer => answer.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::is_path_segment;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_url() {
        for name in ["", ".", "..", "../secrets/x", "a/status", "a?watch=1", "a%2Fb", "a b", "a#b"] {
            assert!(!is_path_segment(name), "{name}");
        }
        assert!(is_path_segment("kmc-tenant.a-1"));
    }
}

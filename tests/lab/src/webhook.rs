//! A mutating admission webhook on loopback, which the real API server calls for one namespace.

use std::{convert::Infallible, fs, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::{Kube, Lab, RUNTIME, block_on, eventually};

/// Gives the JSON Patch for an object, or `None` to leave the request unanswered.
type Mutation = fn(&Value) -> Option<Value>;

/// It is registered for Deployments and StatefulSets until it is dropped.
pub struct Webhook {
    admin: Kube,
    name: String,
    calls: watch::Receiver<usize>,
    task: tokio::task::JoinHandle<()>,
}

impl Webhook {
    /// Returns once the API server calls it.
    pub fn start(lab: &Lab, namespace: &str, mutation: Mutation) -> Self {
        let file = |name| lab.sandbox().path(name);
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let config =
            builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(
                vec![CertificateDer::from_pem_file(file("server.crt")).unwrap()],
                PrivateKeyDer::from_pem_file(file("server.key")).unwrap(),
            );
        let (listener, (counter, calls)) =
            (block_on(TcpListener::bind("127.0.0.1:0")).unwrap(), watch::channel(0));
        let url = format!("https://{}", listener.local_addr().unwrap());
        let task = RUNTIME.spawn(serve(listener, Arc::new(config.unwrap()).into(), mutation, counter));
        let rule = |group, resources| json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources});
        lab.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": namespace},
            "webhooks": [{
                "name": "lab.trefoil.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(fs::read(file("ca.crt")).unwrap())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "rules": [rule("apps", json!(["deployments", "statefulsets"])), rule("", json!(["podtemplates"]))],
            }],
        }));
        // No controller acts on a PodTemplate, so one is the canary.
        let canary = json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "canary", "namespace": namespace}});
        eventually("the webhook to be called", || {
            let refusal = lab.try_create(&canary).unwrap_err();
            refusal.message.contains("lab.trefoil.dev").then_some(()).ok_or(refusal)
        });
        Self { admin: Kube::clone(lab), name: namespace.to_owned(), calls, task }
    }

    /// One that adds a toleration on every write, whatever the pods have already.
    pub fn appending(lab: &Lab, namespace: &str) -> Self {
        Self::start(lab, namespace, |workload| {
            let mut all =
                workload["spec"]["template"]["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
            all.push(json!({"key": "appended", "operator": "Exists"}));
            Some(json!([{"op": "add", "path": "/spec/template/spec/tolerations", "value": all}]))
        })
    }

    /// How many requests about workloads have come.
    pub fn calls(&self) -> usize {
        *self.calls.borrow()
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.admin.delete("mutatingwebhookconfigurations", &self.name);
        self.task.abort();
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, mutation: Mutation, counter: watch::Sender<usize>) {
    let mut connections = JoinSet::new();
    while let Ok((connection, _)) = listener.accept().await {
        let (tls, counter) = (tls.clone(), counter.clone());
        connections.spawn(async move {
            let Ok(connection) = tls.accept(connection).await else { return };
            let service = service_fn(|request| review(request, mutation, counter.clone()));
            let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await;
        });
    }
}

async fn review(
    request: http::Request<Incoming>,
    mutation: Mutation,
    counter: watch::Sender<usize>,
) -> Result<http::Response<String>, Infallible> {
    let body = request.into_body().collect().await.unwrap_or_default().to_bytes();
    let request = serde_json::from_slice::<Value>(&body).unwrap_or_default()["request"].take();
    let mut response = json!({"uid": request["uid"], "allowed": false});
    if request["kind"]["kind"] != "PodTemplate" {
        counter.send_modify(|calls| *calls += 1);
        let Some(patch) = mutation(&request["object"]) else { return std::future::pending().await };
        response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    }
    let answer =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(http::Response::builder().header("content-type", "application/json").body(answer.to_string()).unwrap())
}

//! A blocking client on JSON values.

use std::{
    error::Error,
    fmt,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, mpsc},
    thread,
};

use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{block_on, eventually, output_of, programs};

/// A client for one cluster, with a default namespace.
///
/// A `kind` is written as for kubectl: `pod`, `sts`, `Deployment`, `clusters.k0smotron.io` or
/// `uniteddeployments.v1beta1.apps.kruise.io`. Methods without `try_` panic when the server refuses.
#[derive(Clone)]
pub struct Kube {
    client: Client,
    kubeconfig: PathBuf,
    namespace: String,
    kinds: Arc<Mutex<Vec<ServedKind>>>,
}

/// A request that did not succeed. The code is 0 if there was no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// The HTTP status.
    pub code: u16,
    /// What the server said.
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code, self.message)
    }
}

impl Error for Refusal {}

#[derive(Clone)]
struct ServedKind {
    group: String,
    version: String,
    plural: String,
    /// Plural, kind and short names, in lower case.
    names: Vec<String>,
    is_namespaced: bool,
}

impl ServedKind {
    fn answers_to(&self, wanted: &str) -> bool {
        let (name, qualifier) = wanted.split_once('.').unwrap_or((wanted, &self.group));
        self.names.contains(&name.to_lowercase())
            && (qualifier == self.group || qualifier == format!("{}.{}", self.version, self.group))
    }
}

impl Kube {
    /// Connects with a kubeconfig file, in the namespace `default`.
    pub fn connect(kubeconfig: &Path) -> Self {
        let client = block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config =
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            Client::try_from(config).unwrap()
        });
        Self {
            client,
            kubeconfig: kubeconfig.to_owned(),
            namespace: "default".to_owned(),
            kinds: Arc::default(),
        }
    }

    /// The same client in another namespace. An empty one lists across all.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// The default namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// kube's own client, for watches.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Sends any request. An answer that is not JSON comes back as a string.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Value, Refusal> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media_type);
        let answer = self.client.request_text(request.body(body).unwrap());
        match block_on(async { tokio::time::timeout(std::time::Duration::from_secs(70), answer).await }) {
            Ok(Ok(text)) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Ok(Err(kube::Error::Api(status))) => Err(Refusal { code: status.code, message: status.message }),
            Ok(Err(error)) => {
                let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
                Err(Refusal {
                    code: 0,
                    message: causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
                })
            }
            Err(error) => Err(Refusal { code: 0, message: error.to_string() }),
        }
    }

    /// Reads any path.
    pub fn read(&self, path: &str) -> Result<Value, Refusal> {
        self.request("GET", path, JSON, &Value::Null)
    }

    /// The object, or `None` if there is none. `name` may end in a subresource.
    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        match self.read(&format!("{}/{name}", self.collection(kind))) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.unwrap()),
        }
    }

    /// The object, which must exist.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        let Some(object) = self.find(kind, name) else { panic!("there is no {kind} {name}") };
        object
    }

    /// The objects that match a label selector, which may be empty.
    #[track_caller]
    pub fn list(&self, kind: &str, labels: &str) -> Vec<Value> {
        let path = format!("{}?labelSelector={}", self.collection(kind), labels.replace(' ', "+"));
        serde_json::from_value(self.read(&path).unwrap()["items"].take()).unwrap()
    }

    /// Creates an object.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).unwrap()
    }

    /// Creates an object, refusing unknown fields as kubectl does.
    pub fn try_create(&self, object: &Value) -> Result<Value, Refusal> {
        self.request("POST", &format!("{}?fieldValidation=Strict", self.collection_of(object)), JSON, object)
    }

    /// Creates an object on a server that may be starting or electing a leader, and so may store it and yet fail.
    #[track_caller]
    pub fn create_patiently(&self, path: &str, object: &Value) {
        let mut is_retry = false;
        eventually("a write", || match self.request("POST", path, JSON, object) {
            Err(Refusal { code: 409, .. }) if is_retry => Ok(()),
            answer => {
                is_retry = true;
                answer.map(drop)
            }
        });
    }

    /// Applies an object.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).unwrap()
    }

    /// Applies an object on the server side, taking any field that another manager holds.
    pub fn try_apply(&self, object: &Value) -> Result<Value, Refusal> {
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!("{}/{name}?fieldManager=lab&force=true", self.collection_of(object));
        self.request("PATCH", &path, "application/apply-patch+yaml", object)
    }

    /// Applies every document of a YAML stream, and waits for the CRDs among them to be served.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) {
        self.apply_all(&documents(yaml));
    }

    #[track_caller]
    pub(crate) fn apply_all(&self, objects: &[Value]) {
        let applied: Vec<_> = objects.iter().map(|object| self.apply(object)).collect();
        for crd in applied.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let name = crd["metadata"]["name"].as_str().unwrap();
            self.kinds.lock().clear();
            eventually(name, || self.read(&format!("{}?limit=1", self.collection(name))));
        }
    }

    /// Patches an object.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        self.try_patch(kind, name, patch).unwrap()
    }

    /// Sends an array as a JSON Patch and an object as a merge patch. `name` may end in a subresource.
    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Value, Refusal> {
        let media_type =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.request(
            "PATCH",
            &format!("{}/{name}?fieldValidation=Strict", self.collection(kind)),
            media_type,
            patch,
        )
    }

    /// Deletes an object, if it exists, and leaves its dependents to the garbage collector.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.delete_with(kind, name, &json!({"propagationPolicy": "Background"}));
    }

    /// Deletes an object, if it exists, with the given `DeleteOptions`.
    #[track_caller]
    pub fn delete_with(&self, kind: &str, name: &str, options: &Value) {
        match self.request("DELETE", &format!("{}/{name}", self.collection(kind)), JSON, options) {
            Ok(_) | Err(Refusal { code: 404, .. }) => {}
            Err(refusal) => panic!("cannot delete {kind} {name}: {refusal}"),
        }
    }

    /// Waits until the object exists and satisfies `check`.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, mut check: impl FnMut(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}"), || {
            let mut object =
                self.read(&format!("{}/{name}", self.collection(kind))).map_err(|no| no.to_string())?;
            if check(&object) {
                return Ok(object);
            }
            object["metadata"]["managedFields"].take();
            Err(object.to_string())
        })
    }

    /// Waits for a condition that is judged for the present generation, and returns the object.
    ///
    /// `expected` is `Ready=True`, or with a reason `Ready=False/QuotaExceeded`.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, name: &str, expected: &str) -> Value {
        let (r#type, rest) = expected.split_once('=').unwrap();
        let (status, reason) =
            rest.split_once('/').map_or((rest, None), |(status, reason)| (status, Some(reason)));
        self.wait(kind, name, |object| {
            let found = condition(object, r#type);
            found["status"] == status
                && reason.is_none_or(|reason| found["reason"] == reason)
                && found
                    .get("observedGeneration")
                    .is_none_or(|seen| *seen == object["metadata"]["generation"])
        })
    }

    /// Receives the object after every later write, for a state that lasts too briefly to be polled.
    pub fn follow(&self, kind: &str, name: &str) -> mpsc::Receiver<Value> {
        let named = format!("{}?fieldSelector=metadata.name={name}", self.collection(kind));
        self.watch(&named, "application/json", |line| {
            serde_json::from_str::<Value>(line).unwrap()["object"].take()
        })
    }

    /// Receives what `read` makes of each later event of a `list`, which is a path with a query.
    pub fn watch<T: Send + 'static>(
        &self,
        list: &str,
        accept: &str,
        read: fn(&str) -> T,
    ) -> mpsc::Receiver<T> {
        let version = self.read(&format!("{list}&limit=1")).unwrap()["metadata"]["resourceVersion"].take();
        let url = format!("{list}&watch=true&resourceVersion={}", version.as_str().unwrap());
        let request = http::Request::get(url).header("accept", accept).body(Vec::new()).unwrap();
        let mut lines = Box::pin(block_on(self.client.request_stream(request)).unwrap().lines());
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            while let Some(Ok(line)) = block_on(lines.next())
                && sender.send(read(&line)).is_ok()
            {}
        });
        events
    }

    /// Waits until the object does not exist.
    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to go"), || self.find(kind, name).map_or(Ok(()), Err));
    }

    /// Waits for an Event about the object called `name`, and returns its text.
    #[track_caller]
    pub fn wait_event(&self, name: &str, reason: &str) -> String {
        let path = format!(
            "{}?fieldSelector=involvedObject.name={name},reason={reason}",
            self.collection("events.v1.")
        );
        eventually(&format!("Event {reason} on {name}"), || {
            let events = self.read(&path).unwrap();
            events["items"][0]["message"].as_str().map(str::to_owned).ok_or("there is none")
        })
    }

    /// Runs kubectl in the default namespace, and returns what it prints.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments, "").unwrap()
    }

    /// `kubectl replace`. It reads the object's version first, so it is repeated if a controller writes meanwhile.
    #[track_caller]
    pub fn replace(&self, manifest: &Value) -> String {
        let answer = eventually("a replace without a conflict", || {
            match self.try_kubectl(&["replace", "--filename=-"], &manifest.to_string()) {
                Err(error) if error.contains("(Conflict)") => Err(error),
                answer => Ok(answer),
            }
        });
        answer.unwrap()
    }

    /// Runs kubectl on `input`: its standard output if it succeeded, else its standard error.
    pub fn try_kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut kubectl = self.command("kubectl");
        kubectl.args(["--namespace", &self.namespace]).args(arguments);
        // Without this, a deletion that is held up would be awaited for ever.
        if arguments.first() == Some(&"delete") && !arguments.iter().any(|it| it.starts_with("--timeout")) {
            kubectl.arg("--timeout=4m");
        }
        output_of(&mut kubectl, input)
    }

    /// kubectl or helm, aimed at this cluster and kept away from the user's own files.
    pub fn command(&self, program: &str) -> Command {
        self.command_at(&programs::path(program))
    }

    /// [`Kube::command`], for a program that is elsewhere.
    pub fn command_at(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        let home = self.kubeconfig.with_extension("home");
        command
            .envs(programs::GO_SETTINGS)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", &home)
            .env("KUBECACHEDIR", home.join("cache"));
        for variable in ["HELM_KUBECONTEXT", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_NAMESPACE"] {
            command.env_remove(variable);
        }
        command
    }

    /// Whether the server has this kind.
    pub fn serves(&self, kind: &str) -> bool {
        self.served(kind).is_some()
    }

    /// The URL path of a kind in the default namespace.
    #[track_caller]
    pub fn collection(&self, kind: &str) -> String {
        let ServedKind { group, version, plural, is_namespaced, .. } =
            eventually(kind, || self.served(kind).ok_or("the server does not offer it"));
        let root =
            if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
        match self.namespace.as_str() {
            namespace if is_namespaced && !namespace.is_empty() => {
                format!("{root}/namespaces/{namespace}/{plural}")
            }
            _ => format!("{root}/{plural}"),
        }
    }

    fn collection_of(&self, object: &Value) -> String {
        let api_version = object["apiVersion"].as_str().unwrap();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        self.within(namespace).collection(&format!("{}.{version}.{group}", object["kind"].as_str().unwrap()))
    }

    fn served(&self, kind: &str) -> Option<ServedKind> {
        let named = |kinds: &[ServedKind]| kinds.iter().find(|served| served.answers_to(kind)).cloned();
        let known = named(&self.kinds.lock());
        known.or_else(|| {
            let kinds = self.discover().ok()?;
            self.kinds.lock().clone_from(&kinds);
            named(&kinds)
        })
    }

    fn discover(&self) -> kube::Result<Vec<ServedKind>> {
        let mut groups = block_on(self.client.list_core_api_versions_aggregated())?.items;
        groups.extend(block_on(self.client.list_api_groups_aggregated())?.items);
        let mut kinds = Vec::new();
        for group in groups {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            for version in group.versions {
                kinds.extend(version.resources.into_iter().map(|resource| {
                    let plural = resource.resource.unwrap_or_default();
                    let kind = resource.response_kind.and_then(|kind| kind.kind).unwrap_or_default();
                    ServedKind {
                        group: name.clone(),
                        version: version.version.clone().unwrap_or_default(),
                        names: [vec![plural.clone(), kind.to_lowercase()], resource.short_names].concat(),
                        plural,
                        is_namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    }
                }));
            }
        }
        Ok(kinds)
    }
}

const JSON: &str = "application/json";

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

/// The documents of a YAML stream, without the empty ones.
#[track_caller]
pub fn documents(yaml: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { strict_booleans: true, budget: None };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).unwrap();
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

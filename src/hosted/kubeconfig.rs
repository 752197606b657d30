//! The administrator's kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::names::Names;
use super::x509::{Pair, Subject, Usage};
use crate::k8s::hash::digest;
use crate::k8s::{Object, secret};

pub const KEY: &str = "value";

/// All that Trefoil takes from a kubeconfig. Users can edit the Secret, so plugins, proxies and paths in it
/// are never followed.
#[derive(Clone, PartialEq, Eq)]
pub struct Kubeconfig {
    pub server: String,
    pub authority: String,
    pub client: Pair,
}

pub fn administrator() -> Subject {
    Subject { common_name: "admin", organization: "system:masters", hosts: Vec::new(), usage: Usage::Both }
}

impl Kubeconfig {
    pub fn read(secret: &Object) -> Option<Self> {
        let (cluster, user) = first_entries(&secret::text(secret, KEY)?)?;
        let pem = |data: &str| String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok();
        Some(Self {
            server: cluster.server.filter(|server| server.starts_with("https://"))?,
            authority: pem(&cluster.certificate_authority_data?)?,
            client: Pair {
                certificate: pem(&user.client_certificate_data?)?,
                key: pem(user.client_key_data?.expose_secret())?,
            },
        })
    }

    pub fn hash(&self) -> String {
        digest([&self.server, &self.authority, &self.client.certificate, &self.client.key])
    }

    pub fn to_yaml(&self, names: &Names) -> String {
        let (cluster, user) = (format!("{}-k0s", names.cluster), format!("{}-admin", names.cluster));
        let credentials = json!({
            "client-certificate-data": BASE64_STANDARD.encode(&self.client.certificate),
            "client-key-data": BASE64_STANDARD.encode(&self.client.key),
        });
        let names = [&*cluster, &user, &format!("{user}@{cluster}")];
        document(&self.server, &self.authority, names, &credentials, None)
    }
}

/// A kubeconfig with one cluster, user and context, which have these names.
pub fn document(
    server: &str,
    authority: &str,
    [cluster, user, context]: [&str; 3],
    credentials: &Value,
    namespace: Option<&str>,
) -> String {
    let endpoint = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    let mut document = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": endpoint}],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": user}}],
        "current-context": context,
    });
    if let Some(namespace) = namespace {
        document["contexts"][0]["context"]["namespace"] = namespace.into();
    }
    serde_saphyr::to_string(&document).unwrap_or_else(|_| document.to_string())
}

/// The first cluster and the first user of a kubeconfig.
pub fn first_entries(text: &str) -> Option<(kube::config::Cluster, kube::config::AuthInfo)> {
    let kube::config::Kubeconfig { clusters, auth_infos, .. } = serde_saphyr::from_str(text).ok()?;
    Some((clusters.into_iter().next()?.cluster?, auth_infos.into_iter().next()?.auth_info?))
}

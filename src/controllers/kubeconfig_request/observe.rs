//! What a request has been given, and what the hosted cluster has of that.

use k8s_openapi::jiff::Timestamp;
use secrecy::ExposeSecret;

use super::config::Config;
use super::resources::Grant;
use crate::crd::keys::{ACCOUNT_ANNOTATION, EXPIRY_ANNOTATION};
use crate::hosted::client::{Hosted, HostedError};
use crate::hosted::kubeconfig::{KEY, first_entries};
use crate::hosted::requests::Observed;
use crate::k8s::{Object, secret};

#[derive(Default)]
pub struct HostedState {
    pub account_uid: Option<String>,
    pub has_binding: bool,
    pub has_role: bool,
    pub has_namespace: bool,
}

impl HostedState {
    pub async fn read(hosted: &Hosted, config: &Config, grant: &Grant<'_>) -> Result<Self, HostedError> {
        let has = async |path: String| Ok::<_, HostedError>(hosted.get(&path).await?.is_some());
        let account = hosted.get(&grant.account_path()).await?;
        Ok(Self {
            account_uid: account.and_then(|it| it["metadata"]["uid"].as_str().map(str::to_owned)),
            has_binding: has(grant.binding_path()).await?,
            has_role: has(grant.role_path()).await?,
            has_namespace: match &config.namespace {
                Some(name) => has(format!("/api/v1/namespaces/{name}")).await?,
                None => true,
            },
        })
    }
}

pub fn expiry(request: &Object) -> Option<Timestamp> {
    request.annotation(EXPIRY_ANNOTATION)?.parse().ok()
}

/// The token in the request's Secret, and the UID of the account to which it is bound.
pub fn held_token(seen: &Observed) -> Option<(String, &str)> {
    let secret = seen.secret.as_ref()?;
    let (_, user) = first_entries(&secret::text(secret, KEY)?)?;
    Some((user.token?.expose_secret().to_owned(), secret.annotation(ACCOUNT_ANNOTATION)?))
}

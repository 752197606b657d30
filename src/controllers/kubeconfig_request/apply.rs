//! Makes and deletes the account in the hosted cluster, and writes its kubeconfig.

use k8s_openapi::jiff::Timestamp;

use super::config::Config;
use super::observe::{HostedState, expiry, held_token};
use super::plan;
use super::resources::{ACCOUNT_NAMESPACE, Grant, secret_metadata, token_request};
use crate::crd::keys::{
    CHECKED_RESTORE_ANNOTATION, EXPIRY_ANNOTATION, KEY_ID_ANNOTATION, REVOKED_ANNOTATION,
};
use crate::hosted::kubeconfig::KEY;
use crate::hosted::requests::{Error, Executor, Issuer};
use crate::hosted::x509::signer_of_token;
use crate::k8s::{JsonPatch, builtin, secret};
use crate::runtime::Event;
use crate::runtime::child::write::Write;

impl Issuer for &Config {
    async fn deliver(&mut self, executor: &mut Executor<'_>, name: &str) -> Result<(), Error> {
        let (config, seen) = (*self, executor.seen);
        let (hosted, cluster) = executor.connect(&config.cluster).await?;
        let state = HostedState::read(&hosted, config, name).await?;
        let verdict = plan::check_hosted(config, seen, &state);
        if matches!(verdict, Err(Error::AccountRevoked(_))) {
            let mark = |patch: JsonPatch, request: &_| patch.annotate(request, REVOKED_ANNOTATION, "true");
            executor.request.patch(mark).await?;
        }
        verdict?;
        let grant = Grant { config, request: &seen.request, name };
        let accounts = hosted.objects(&builtin::SERVICE_ACCOUNT, ACCOUNT_NAMESPACE);
        let account = match state.account_uid {
            Some(uid) => uid,
            None => accounts.create(&grant.account()).await?.uid().to_owned(),
        };
        if !state.has_binding {
            let (resource, namespace) = config.binding_scope();
            hosted.objects(resource, namespace).create(&grant.binding()).await?;
        }
        let first_end = expiry(&seen.request);
        let held = held_token(seen).filter(|(_, bound_to)| *bound_to == account).map(|(token, _)| token);
        let (token, end) = match held.zip(first_end) {
            Some((token, end)) if !plan::has_former_signer(seen, &token) => (token, end),
            held => {
                // A later token ends with the first, so that deleting the Secret prolongs nothing.
                let wanted = first_end.unwrap_or(seen.now + config.lifetime);
                let request = token_request(wanted.duration_since(seen.now));
                let status = accounts.create_token(name, &request).await?.field("status");
                let text = |field| status[field].as_str().unwrap_or_default();
                // The server may have a limit of its own.
                let granted = text("expirationTimestamp").parse().unwrap_or(Timestamp::MAX);
                // It may also sign with another key than status names, and then a new token would gain nothing.
                held.filter(|(token, _)| signer_of_token(token) == signer_of_token(text("token")))
                    .unwrap_or_else(|| (text("token").to_owned(), wanted.min(granted)))
            }
        };
        write_secret(executor, &grant.kubeconfig(&cluster, &token), &account).await?;

        // Last, since it says that the request has had its kubeconfig.
        let request = &executor.request.object;
        let patch = JsonPatch::if_any(request, |patch| {
            let patch = patch.annotate(request, EXPIRY_ANNOTATION, &end.to_string());
            let patch =
                patch.annotate(request, KEY_ID_ANNOTATION, &signer_of_token(&token).unwrap_or_default());
            match seen.last_restore() {
                Some(restore) => patch.annotate(request, CHECKED_RESTORE_ANNOTATION, restore),
                None => patch,
            }
        });
        if let Some(patch) = patch {
            executor.request.patch(|_, _| patch).await?;
        }
        Ok(())
    }

    async fn revoke(&self, executor: &Executor<'_>, name: &str) -> Result<(), Error> {
        let (hosted, _) = executor.connect(&self.cluster).await?;
        let (resource, namespace) = self.binding_scope();
        // The binding goes first: the server remembers a token for some seconds, but a binding not at all.
        hosted.objects(resource, namespace).delete(name).await?;
        Ok(hosted.objects(&builtin::SERVICE_ACCOUNT, ACCOUNT_NAMESPACE).delete(name).await?)
    }
}

async fn write_secret(executor: &mut Executor<'_>, kubeconfig: &str, account: &str) -> Result<(), Error> {
    let seen = executor.seen;
    let (live, name, metadata) =
        (seen.secret.as_deref(), seen.request.name(), secret_metadata(seen, account));
    let same = live.filter(|live| secret::text(live, KEY).as_deref() == Some(kubeconfig));
    let write = match same {
        Some(live) => Write::metadata(live, &metadata),
        None => Some(Write::secret(live, name, "Opaque", &metadata, secret::data(&[(KEY, kubeconfig)]))),
    };
    let Some(write) = write else { return Ok(()) };
    if live.is_some_and(|live| live.controller().is_none()) {
        executor.request.confirm_existence().await?;
    }
    executor.write_secret(&write).await?;
    if same.is_none() {
        let note = match expiry(&seen.request) {
            Some(_) => {
                format!("wrote a kubeconfig to Secret {name}; a copy of an earlier one may no longer work")
            }
            None => format!("wrote Secret {name}"),
        };
        executor.events.push(Event::normal("KubeconfigWritten", note));
    }
    Ok(())
}

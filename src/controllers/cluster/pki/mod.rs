//! A Cluster's certificate authorities, its leaf certificates and its admin kubeconfig.

mod authority;
pub mod issue;
pub mod kubeconfig;
pub mod overlap;
pub mod plan;
pub mod renewal;
pub mod resources;
mod secrets;
pub mod start_check;
#[cfg(test)]
mod tests;
pub mod trust;

use std::sync::Arc;

pub use self::plan::Report;
pub use self::resources::{owned_metadata, write_pair};
pub use self::secrets::Pki;
pub use self::trust::{Rollout, Trust};
use super::config::Config;
use super::data::Data;
use super::error::Error;
use super::holds::KeyHold;
use super::host::{Executor, Host};
use crate::k8s::Object;
use crate::runtime::ApiError;

pub async fn observe(host: &Host<'_>, config: &Config, cluster: &Object) -> Result<Pki, ApiError> {
    let mut pki = Pki::default();
    for purpose in config.pairs() {
        if let Some(secret) = host.secret(&config.secret(purpose)).await? {
            pki.insert(config, cluster, &secret);
        }
    }
    Ok(pki)
}

/// Issues what is missing or due. The key pairs are fit to build on only if the report has no error.
pub async fn keep(executor: &mut Executor<'_>, config: &Config, data: &Data, hold: KeyHold) -> (Pki, Report) {
    let mut pki = match observe(executor.host, config, &executor.seen.cluster).await {
        Ok(pki) => pki,
        Err(error) => return (Pki::default(), Report::failed(error.into())),
    };
    let written =
        async { executor.run(issue::certificates(config, &executor.seen, data, &pki, hold)?).await };
    let report = match written.await {
        Ok(secrets) => {
            for secret in secrets {
                pki.insert(config, &executor.seen.cluster, &Arc::new(secret));
            }
            plan::report(config, &pki, executor.seen.now)
        }
        Err(error) => Report::failed(error),
    };
    (pki, report)
}

pub async fn keep_kubeconfig(
    executor: &mut Executor<'_>,
    config: &Config,
    pki: &Pki,
    address: &str,
) -> Result<(), Error> {
    executor.run(issue::kubeconfig(config, &executor.seen, pki, address)?).await.map(drop)
}

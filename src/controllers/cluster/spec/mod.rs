//! Turns a Cluster's spec into a config, and judges it before anything is written.

mod plan;
mod versions;

use std::sync::Arc;

pub use self::plan::{Verdict, judge, pause, read_only, read_only_without_keys, resolve, with_data_source};
use super::config::{Config, Kine, Storage};
use super::data::{Data, pins};
use super::error::Error;
use super::host::{Executor, Host, Observed};
use super::restore::State;
use crate::k8s::Object;

/// The config, and kine's Secret if the spec names one that exists.
pub async fn read(
    host: &Host<'_>,
    seen: &Observed,
    data: &Data,
) -> (Result<Config, Error>, Option<Arc<Object>>) {
    complete(host, resolve(seen, data), data).await
}

/// The config of just the fields that say where the data is, so that a fault in any other does not decide its fate.
pub async fn read_storage(host: &Host<'_>, seen: &Observed, data: &Data) -> Result<Config, Error> {
    complete(host, plan::resolve_storage(seen, data), data).await.0
}

/// Judges the spec, bans writes if it is refused, and pins what it leaves open.
pub async fn accept(executor: &mut Executor<'_>, config: &Result<Config, Error>, data: &Data) -> Verdict {
    let config = match config {
        Ok(config) => config,
        Err(error) => return Verdict::unexamined(error.clone()),
    };
    let (verdict, restore) = (judge(config, &executor.seen, data), State::read(&executor.seen, data));
    executor.read_only = read_only(config, &executor.seen, &verdict, restore.active().is_some());
    match executor.run(pins::write(config, &executor.seen, data)).await {
        Ok(_) => verdict,
        Err(error) => Verdict::unexamined(error),
    }
}

async fn complete(
    host: &Host<'_>,
    config: Result<Config, Error>,
    data: &Data,
) -> (Result<Config, Error>, Option<Arc<Object>>) {
    let secret = match config.as_ref().map(|config| &config.storage) {
        Ok(Storage::Kine(Kine::Secret(name))) => host.secret(name).await,
        _ => Ok(None),
    };
    match secret {
        Ok(secret) => (config.and_then(|config| with_data_source(config, secret.as_deref(), data)), secret),
        Err(error) => (Err(error.into()), None),
    }
}

//! Whether a Cluster has data, which versions have written it, and what becomes of it when the Cluster goes.

pub mod annotations;
pub mod claims;
pub mod deletion;
pub mod pins;
pub mod protection;
pub mod record;
mod restores;
pub mod retention;
pub mod sqlite;
mod state;
mod store;
#[cfg(test)]
pub mod tests;
mod track;

pub use self::restores::{History, remember};
pub use self::state::Data;
pub use self::track::Track;
use super::config::Config;
use super::config::children::etcd_claim;
use super::error::Error;
use super::host::{Executor, Host, Observed};
use crate::k8s::builtin;
use crate::runtime::ApiError;

/// Puts back the annotations that a tool has erased from the Cluster, and then reads the data's past.
pub async fn observe(executor: &mut Executor<'_>) -> Result<Data, Error> {
    if let Some(plan) = annotations::put_back(&executor.seen) {
        executor.run(plan).await?;
    }
    Ok(read(executor.host, &executor.seen).await?)
}

pub async fn read(host: &Host<'_>, seen: &Observed) -> Result<Data, ApiError> {
    let mut data = Data::of(seen);
    let first_claim = etcd_claim(&host.names, 0);
    if !data.has_data() && seen.etcd.claims.iter().all(|claim| claim.name() != first_claim) {
        data.has_unlabelled_claim = host.objects(&builtin::CLAIM).get(&first_claim).await?.is_some();
    }
    Ok(data)
}

/// Keeps the data from the garbage collector and from `clusterctl move`, and passes deletion protection on to it.
pub async fn protect(executor: &mut Executor<'_>, data: &Data) -> Result<(), Error> {
    let retained = executor.run(retention::retain(&executor.seen)).await;
    let protected = executor.run(protection::sync(&executor.seen)).await;
    let pinned = executor.run(protection::block_move(&executor.seen, data)).await;
    retained.and(protected).and(pinned).map(drop)
}

/// What [`keep_records`] has to tell.
#[derive(Default)]
pub struct Upkeep {
    pub errors: Vec<Error>,
    /// The sizes and classes in the spec that existing claims cannot take.
    pub ignored: Vec<String>,
}

/// Grows the claims, and writes down what has run on them. A failure of one does not stop the others.
pub async fn keep_records(executor: &mut Executor<'_>, config: &Config, data: &Data) -> Upkeep {
    let (growth, ignored) = claims::grow(config, &executor.seen);
    let results = [
        executor.run(growth).await,
        executor.run(record::write(config, &executor.seen, data)).await,
        executor.run(annotations::keep_copy(&executor.seen)).await,
    ];
    Upkeep { errors: results.into_iter().filter_map(Result::err).collect(), ignored }
}

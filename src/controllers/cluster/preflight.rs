//! What a Cluster would get from Trefoil, before any controller serves it.

use std::sync::Arc;

use super::config::backup::check_store;
use super::error::Error;
use super::observe::caches::Caches;
use super::observe::host::Host;
use super::observe::{Observed, Source};
use super::plan::{spec, takeover};
use super::{Controller, complete};
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::runtime::{Preflight, Problem, Request, Takeover};

impl Preflight for Controller {
    async fn preflight(&self, request: &mut Request) -> Result<Takeover, Problem> {
        let caches = self.caches.get_or_init(|| Caches::start(&self.context, &self.queue));
        let host = Host { context: &self.context, caches, names: Names::of(&request.object) };
        let mut seen = Observed::read(&host, request).await?;
        // etcd is not asked, since its pods are out of reach from outside the cluster.
        let judged = async {
            let config = complete(&host, spec::resolve(&seen)?, &mut seen).await??;
            for source in [Source::KeyPairs, Source::Nodes] {
                seen.add(source, &host, &config).await?;
            }
            takeover::judge(&config, &seen)
        };
        match judged.await {
            Err(Error::Failed(failure)) if !failure.is_stale() => Err(failure),
            judged => Ok(judged.unwrap_or_else(Takeover::refused)),
        }
    }
}

/// Checks the manifest of a new Cluster. Returns warnings.
pub fn check(object: &Object) -> Result<Vec<String>, String> {
    let seen = Observed { cluster: Arc::new(object.clone()), ..Observed::default() };
    let config = spec::resolve(&seen).map_err(|error| error.to_string())?;
    let (results, backup) = (spec::judge(&config, &seen), config.backup.clone().transpose()?);
    let mut warnings = results.ignored;
    match results.refusal {
        Some(refusal) if config.nats().is_some() && config.replicas > 1 => {
            warnings.push(format!("{refusal}. Only a Cluster that k0smotron made keeps its size"));
        }
        Some(refusal) => return Err(refusal.to_string()),
        None => {}
    }
    let stores = [
        ("backup", backup.as_ref().map(|it| &it.store)),
        ("restoreFrom", config.restore_from.as_ref().map(|it| &it.store)),
    ];
    for (field, store) in stores.into_iter().filter_map(|(field, store)| Some((field, store?))) {
        check_store(field, store)?;
        if config.etcd().is_none() {
            return Err(format!("spec.{field}: needs storage.type etcd"));
        }
    }
    warnings.extend(config.is_ephemeral().then(|| {
        "SQLite is in an emptyDir, so each restart empties the cluster: set spec.persistence".into()
    }));
    Ok(warnings)
}

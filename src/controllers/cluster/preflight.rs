//! What a Cluster would get from Trefoil, before any controller serves it.

use std::sync::Arc;

use super::config::backup::check_stores;
use super::control_plane::plan::Inputs;
use super::control_plane::service::observe::node_address;
use super::data::{self, Data};
use super::error::Error;
use super::holds::Holds;
use super::host::Observed;
use super::restore::State;
use super::{Controller, keys, pki, remote, spec, takeover};
use crate::hosted::remote::{is_remote, reference};
use crate::k8s::Object;
use crate::runtime::{Preflight, Problem, Request, Takeover, dry_run};

impl Preflight for Controller {
    async fn preflight(&self, request: &mut Request) -> Result<Takeover, Problem> {
        if is_remote(&request.object) {
            let (host, cluster) = match remote::preflight::in_host(&self.context, &request.object).await {
                Ok(found) => found,
                Err(problem) => return Ok(Takeover::refused(problem)),
            };
            let (namespace, clusters) = (Some(request.object.namespace()), &[cluster]);
            let verdicts =
                Box::pin(dry_run::<Self>(host.context.api(), request.resource(), namespace, clusters));
            return Ok(verdicts.await.map_or_else(Takeover::refused, |mut verdicts| verdicts.remove(0)));
        }
        let host = self.host(request);
        let seen = host.observe(request).await?;
        // etcd is not asked, since its pods are out of reach from outside the cluster.
        let judged = async {
            let data = data::read(&host, &seen).await?;
            let config = spec::read(&host, &seen, &data).await.0?;
            let pki = pki::observe(&host, &config, &seen.cluster).await?;
            let of_node = node_address(&host, &config, &seen).await?;
            let holds =
                &Holds { stopped_template: State::read(&seen, &data).has_set_prefix, ..Holds::default() };
            let writer = keys::writer(&config, &seen, &pki);
            let inputs = Inputs { config: &config, data: &data, pki: &pki, holds, writer: writer.as_deref() };
            takeover::judge(inputs, &seen, of_node)
        };
        match judged.await {
            Err(Error::Failed(failure)) if !failure.is_stale() => Err(failure),
            judged => Ok(judged.unwrap_or_else(Takeover::refused)),
        }
    }
}

/// Checks the manifest of a new Cluster. Returns warnings.
pub fn check(object: &Object) -> Result<Vec<String>, String> {
    // A manifest may leave its namespace to kubectl.
    if is_remote(object) && !object.namespace().is_empty() {
        reference(object).map_err(|error| error.to_string())?;
    }
    let seen = Observed { cluster: Arc::new(object.clone()), ..Observed::default() };
    let config = spec::resolve(&seen, &Data::default()).map_err(|error| error.to_string())?;
    let verdict = spec::judge(&config, &seen, &Data::default());
    let mut warnings = verdict.ignored;
    match verdict.refusal {
        Some(refusal) if config.nats().is_some() && config.replicas > 1 => {
            warnings.push(format!("{refusal}. Only a Cluster that k0smotron made keeps its size"));
        }
        Some(refusal) => return Err(refusal.to_string()),
        None => {}
    }
    check_stores(&config)?;
    warnings.extend(config.is_ephemeral().then(|| {
        "SQLite is in an emptyDir, so each restart empties the cluster: set spec.persistence".into()
    }));
    Ok(warnings)
}

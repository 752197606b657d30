//! What a UnitedDeployment yields in a cluster that has none of its workloads yet.

use serde_json::Value;

use super::config::{Config, names};
use super::plan::allocation::{self, Occupancy};
use super::plan::history::Revisions;
use crate::crd::keys::REVISION_LABEL;
use crate::crd::united_deployment::Spec;

pub struct Preview<'a> {
    /// In list order. Each is rendered when it is asked for.
    pub subsets: Box<dyn Iterator<Item = SubsetPreview> + 'a>,
    /// Shares that do not add up, and settings that have no effect.
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct SubsetPreview {
    pub name: String,
    /// The workload, without its owner and Trefoil's bookkeeping, or a fault that names the path.
    pub workload: Result<Value, String>,
    pub warnings: Vec<String>,
}

/// Renders every subset. `Err` is a fault of the spec as a whole. An empty `namespace` is left out.
pub fn preview<'a>(name: &'a str, namespace: &'a str, spec: &'a Spec) -> Result<Preview<'a>, String> {
    let config = Config::new(name, spec, None)?;
    let kind = config.kind;
    let total = allocation::stated_total(spec).unwrap_or_else(|| allocation::assumed_total(spec, 0));
    let allocation = allocation::allocate(spec, total, &vec![Occupancy::default(); spec.subsets().len()]);
    let revision = Revisions::new(&config, Vec::new(), Vec::new()).target;

    let warnings =
        allocation.mismatch.iter().map(ToString::to_string).chain(config.ineffective_settings()).collect();
    let subsets = spec.subsets().iter().zip(allocation.replicas).map(move |(subset, share)| {
        let mut warnings = Vec::new();
        let workload = config.render(subset, None).map_err(|error| error.to_string()).map(|rendered| {
            let mut body = rendered.body;
            warnings = rendered.warnings;
            body.labels.insert(REVISION_LABEL.to_owned(), revision.clone());
            body.resize(kind, share, config.partition(subset, share));
            body.into_manifest(kind, namespace, &names::usual(kind, name, &subset.name))
        });
        SubsetPreview { name: subset.name.clone(), workload, warnings }
    });
    Ok(Preview { subsets: Box::new(subsets), warnings })
}

//! Keeps a pod from starting with a key that the Cluster has dropped, even while Trefoil is away.
//!
//! A pod has only a shell, and so cannot work out a key's ID. It searches its files for traces instead.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::EnvVar;
use serde_json::json;

use super::secrets::Pki;
use super::trust::{AUTHORITIES, Trust};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::host::{Action, Child, Observed, Plan};
use crate::hosted::names::Names;
use crate::k8s::build::optional_variable;

/// Defines the function `refuse_dropped_keys FILE...`.
pub const SCRIPT: &str = include_str!("dropped_keys.sh");
const TRACES_KEY: &str = "traces";

/// What [`SCRIPT`] reads. The ConfigMap exists only once a key has been dropped, and no edit of it restarts a pod.
pub fn variable(names: &Names) -> EnvVar {
    optional_variable("DROPPED_KEYS", &names.dropped_keys(), TRACES_KEY)
}

/// `allowed` has the keys that have passed the check of trust, among which a person may have taken one back.
pub fn plan(config: &Config, seen: &Observed, allowed: Option<&Pki>) -> Plan {
    let (name, trust) = (config.names.dropped_keys(), Trust::read(seen).unwrap_or_default());
    if trust.retired.is_empty() && seen.child(ChildKind::ConfigMap, &name).is_none() {
        return Plan::default();
    }
    let data = json!({TRACES_KEY: traces(&trust, allowed)});
    Plan::optional([Action::Apply(Child::new(
        config,
        ChildKind::ConfigMap,
        Component::Config,
        name,
        &data,
        data.clone(),
    ))])
}

/// A key of the encryption has its ID as its name. Of a tail, one of three offsets lines up with a file's base64.
pub fn traces(trust: &Trust, allowed: Option<&Pki>) -> String {
    let allowed: Vec<_> = allowed
        .iter()
        .flat_map(|pki| AUTHORITIES.map(|purpose| pki.trusted_ids(purpose)))
        .flatten()
        .collect();
    let of_key = |id: &String| match trust.tails.get(id).and_then(|tail| hex::decode(tail).ok()) {
        Some(tail) => tail.windows(12).take(3).map(|part| BASE64_STANDARD.encode(part)).collect(),
        None => vec![id.clone()],
    };
    trust.retired.iter().filter(|id| !allowed.contains(id)).flat_map(of_key).collect::<Vec<_>>().join(" ")
}

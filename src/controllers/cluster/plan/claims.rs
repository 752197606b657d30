//! Grows claims in place, which restarts no pod. A StatefulSet's template cannot follow, so a claim that is made
//! later starts small and is grown in its turn.

use serde_json::{Value, json};

use super::action::{Action, Plan};
use super::results::PhaseResults;
use crate::controllers::cluster::config::{Config, DataVolume};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::resources::etcd::DATA_VOLUME;
use crate::controllers::cluster::resources::k0s::nats;
use crate::k8s::json;
use crate::k8s::quantity::{quantity_bytes, size_bytes};
use crate::k8s::typed::{Claim, requested_size};
use crate::runtime::Event;
use crate::runtime::child::write::Write;

const ETCD_FIELD: &str = "storage.etcd.persistence.size";
const NATS_FIELD: &str = "storage.nats.persistence";
const DATA_FIELD: &str = "persistence.persistentVolumeClaim";

#[expect(clippy::unnecessary_wraps, reason = "all phases have one signature")]
pub fn grow(config: &Config, seen: &Observed, results: &mut PhaseResults) -> Result<Plan, Error> {
    let mut wanted: Vec<(&Claim, Value, &str)> = Vec::new();
    if let Some(etcd) = config.etcd() {
        wanted.extend(
            seen.etcd.claims_of(DATA_VOLUME).into_iter().map(|claim| (claim, json!(etcd.size), ETCD_FIELD)),
        );
    }
    let mut templates = Vec::from_iter(config.nats().map(|it| (json!(nats::claim_template(it)), NATS_FIELD)));
    // The default size is no wish of the user's, who may have made the claim.
    if let DataVolume::Claim { template, .. } = &config.data_volume
        && config.default_claim.is_none()
    {
        templates.push((template.clone(), DATA_FIELD));
    }
    for (template, field) in templates {
        let claims = seen.control_plane.claims_of(template["metadata"]["name"].as_str().unwrap_or_default());
        let class = template["spec"]["storageClassName"].as_str();
        if class.is_some() && claims.iter().any(|claim| claim.spec.storage_class_name.as_deref() != class) {
            results.ignored.push(format!("spec.{field} is ignored: a claim cannot change its storage class"));
        }
        let size = json::get(&template, "spec.resources.requests.storage");
        wanted.extend(claims.into_iter().map(|claim| (claim, size.clone(), field)));
    }

    let mut actions = Vec::new();
    for (claim, size, field) in wanted {
        let (present, target) = (requested_size(&claim.spec).and_then(quantity_bytes), size_bytes(&size));
        let note = format!("spec.{field} is ignored: a claim is larger already, and cannot shrink");
        if target < present && !results.ignored.contains(&note) {
            results.ignored.push(note);
        } else if target > present && claim.is_bound() {
            let note = format!("grew claim {} to {}", claim.name(), size.as_str().unwrap_or("the new size"));
            actions.extend(
                Write::patch(claim, |patch| patch.set("/spec/resources/requests/storage", size))
                    .map(Action::GrowClaim),
            );
            actions.push(Action::Publish(Event::normal("ClaimGrown", note)));
        }
    }
    Ok(Plan::required(actions))
}

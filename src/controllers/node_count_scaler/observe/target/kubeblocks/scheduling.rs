//! Where a KubeBlocks component's pods will run, for as long as it has no InstanceSet to say so.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::crd::node_count_scaler::Requirement;
use crate::k8s::placement::{Placement, Term, Toleration};

/// The fields that a Cluster's spec and each of its components have in common.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Scheduling {
    #[serde(rename = "schedulingPolicy")]
    policy: Option<Placement>,
    /// This and `tolerations` are older than `schedulingPolicy`, and gone in KubeBlocks 1.0.
    affinity: Option<LegacyAffinity>,
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LegacyAffinity {
    node_labels: BTreeMap<String, String>,
}

impl Scheduling {
    /// A component's settings replace the Cluster's; nothing is merged. `None` leaves it to the definition.
    pub fn within(&self, cluster: &Self) -> Option<Placement> {
        if let Some(policy) = self.policy.as_ref().or(cluster.policy.as_ref()) {
            return Some(policy.clone());
        }
        let affinity = self.affinity.as_ref().or(cluster.affinity.as_ref());
        let tolerations = if self.tolerations.is_empty() { &cluster.tolerations } else { &self.tolerations };
        let term = affinity.map(LegacyAffinity::term).unwrap_or_default();
        (affinity.is_some() || !tolerations.is_empty())
            .then(|| Placement::default().pinned(&term, tolerations))?
    }
}

impl LegacyAffinity {
    fn term(&self) -> Term {
        let one_of = |(key, values): (&String, &String)| Requirement {
            key: key.clone(),
            operator: "In".to_owned(),
            values: values.split(',').map(str::to_owned).collect(),
        };
        Term { match_expressions: self.node_labels.iter().map(one_of).collect(), match_fields: vec![] }
    }
}

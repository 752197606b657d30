//! A ClusterRestore's spec, as the order that its Cluster gets.

use crate::backup::records::Order;
use crate::crd::cluster_restore::ClusterRestore;
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::runtime::{Problem, Severity};

pub struct Config {
    pub cluster: Names,
    pub order: Order,
}

impl Config {
    pub fn read(object: &Object) -> Result<Self, Problem> {
        let spec = object.spec::<ClusterRestore>();
        let spec = spec.map_err(|error| Problem::new(Severity::Stalled, "InvalidSpec", error.to_string()))?;
        let order = Order {
            id: object.uid().to_owned(),
            name: object.name().to_owned(),
            backup: spec.backup.trim().to_owned(),
            identity_secret_name: spec.identity_secret_name,
            created: object.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            is_trial: spec.trial == Some(true),
        };
        Ok(Self {
            cluster: Names { cluster: spec.cluster_name, namespace: object.namespace().to_owned() },
            order,
        })
    }
}

//! A ClusterRestore's spec, as the order that its Cluster gets.

use crate::backup::records::Order;
use crate::hosted::names::Names;
use crate::k8s::Object;
use crate::runtime::{Problem, Severity};

pub struct Config {
    pub cluster: Names,
    pub order: Order,
}

impl Config {
    pub fn read(object: &Object) -> Result<Self, Problem> {
        let (order, cluster) =
            Order::read(object).map_err(|fault| Problem::new(Severity::Stalled, "InvalidSpec", fault))?;
        Ok(Self { cluster: Names { cluster, namespace: object.namespace().to_owned() }, order })
    }
}

//! Reads a restore's Cluster, and the report that its controller has left.

use std::sync::Arc;

use super::config::Config;
use crate::backup::records::{Order, RestoreRecord};
use crate::hosted::clusters::Clusters;
use crate::hosted::record::Record;
use crate::k8s::Object;
use crate::runtime::{Context, FullObject, Problem, Request};

pub struct Observed {
    pub restore: Arc<Object>,
    pub is_paused: bool,
    pub cluster: Option<Arc<Object>>,
    /// The order that the Cluster has, whoever placed it.
    pub order: Option<Order>,
    /// Whether another ClusterRestore placed that order, and no longer exists.
    pub is_order_abandoned: bool,
    /// What the Cluster's controller has reported.
    pub report: Option<RestoreRecord>,
    pub is_over: bool,
}

impl Observed {
    pub async fn read(
        context: &Context,
        clusters: &Clusters<FullObject>,
        request: &Request,
        config: &Config,
    ) -> Result<Self, Problem> {
        let (_, cached) = clusters.get(&config.cluster).await?;
        let cluster = cached.map(|cached| cached.0.clone()).filter(|cluster| !cluster.is_deleting());
        let order = cluster.as_deref().and_then(Order::of);
        let mut is_order_abandoned = false;
        let is_cached =
            |order: &Order| request.sibling(&order.name).is_some_and(|owner| owner.uid() == order.id);
        if let Some(other) = order.as_ref().filter(|order| order.id != config.order.id && !is_cached(order)) {
            let owner =
                context.api().objects(request.resource(), &config.cluster.namespace).get(&other.name).await?;
            is_order_abandoned = owner.is_none_or(|owner| owner.uid() != other.id);
        }
        Ok(Self {
            restore: request.object.clone(),
            is_paused: request.is_paused(),
            report: RestoreRecord::reported_on(&request.object),
            is_over: RestoreRecord::end_of(&request.object).is_some(),
            cluster,
            order,
            is_order_abandoned,
        })
    }
}

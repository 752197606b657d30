//! Reads a restore's Cluster, and what that has on record.

use std::sync::Arc;

use super::config::Config;
use crate::backup::records::{Order, Record, RestoreRecord};
use crate::hosted::clusters::Clusters;
use crate::k8s::Object;
use crate::runtime::{Context, FullObject, Problem, Request};

pub struct Observed {
    pub restore: Arc<Object>,
    pub is_paused: bool,
    pub cluster: Option<Arc<Object>>,
    /// The order that the Cluster has, whoever placed it.
    pub order: Option<Order>,
    /// Whether that is another's, which no longer exists.
    pub is_order_abandoned: bool,
    /// This restore's.
    pub record: Option<RestoreRecord>,
    /// Whether the Cluster is busy with another.
    pub is_busy: bool,
}

impl Observed {
    pub async fn read(
        context: &Context,
        clusters: &Clusters<FullObject>,
        request: &Request,
        config: &Config,
    ) -> Result<Self, Problem> {
        let cluster =
            clusters.get(&config.cluster).await?.1.map(|it| it.0.clone()).filter(|it| !it.is_deleting());
        let (order, latest) =
            (cluster.as_deref().and_then(Order::of), cluster.as_deref().and_then(RestoreRecord::of));
        let is_own =
            |record: &RestoreRecord| record.order.as_ref().is_some_and(|it| it.id == config.order.id);
        let mut is_order_abandoned = false;
        if let Some(other) = order.as_ref().filter(|it| it.id != config.order.id) {
            let owner =
                context.api().objects(request.resource(), &config.cluster.namespace).get(&other.name).await?;
            is_order_abandoned = owner.is_none_or(|owner| owner.uid() != other.id);
        }
        Ok(Self {
            restore: request.object.clone(),
            is_paused: request.is_paused(),
            is_busy: latest.as_ref().is_some_and(|it| !is_own(it) && !it.phase.is_over()),
            // The copy on the restore outlasts the Cluster's, and comes back with a backup of this cluster.
            record: RestoreRecord::of(&request.object).or(latest.filter(is_own)),
            cluster,
            order,
            is_order_abandoned,
        })
    }
}

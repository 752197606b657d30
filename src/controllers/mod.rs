//! The controllers that Trefoil has, and the kinds that each serves.

mod cluster;
mod cluster_restore;
mod join_token;
mod kubeconfig_request;
mod node_count_scaler;
pub mod united_deployment;

use clap::ValueEnum;
use serde_json::Value;

use crate::crd::cluster::Cluster;
use crate::crd::cluster_restore::ClusterRestore;
use crate::crd::definition;
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::crd::node_count_scaler::NodeCountScaler;
use crate::crd::united_deployment::UnitedDeployment;
use crate::runtime::{Context, run_controller};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Controller {
    NodeCountScaler,
    UnitedDeployment,
    ControlPlane,
}

impl Controller {
    pub fn definitions(self, api_group: Option<&str>) -> Vec<Value> {
        match self {
            Self::NodeCountScaler => vec![definition::<NodeCountScaler>(api_group)],
            Self::UnitedDeployment => vec![definition::<UnitedDeployment>(api_group)],
            Self::ControlPlane => {
                vec![
                    definition::<Cluster>(api_group),
                    definition::<JoinTokenRequest>(api_group),
                    definition::<KubeconfigRequest>(api_group),
                    definition::<ClusterRestore>(api_group),
                ]
            }
        }
    }

    pub async fn run(self, context: Context) {
        match self {
            Self::NodeCountScaler => run_controller::<node_count_scaler::Controller>(context).await,
            Self::UnitedDeployment => run_controller::<united_deployment::Controller>(context).await,
            Self::ControlPlane => {
                tokio::join!(
                    run_controller::<cluster::Controller>(context.clone()),
                    run_controller::<join_token::Controller>(context.clone()),
                    run_controller::<kubeconfig_request::Controller>(context.clone()),
                    run_controller::<cluster_restore::Controller>(context)
                );
            }
        }
    }
}

//! The controllers that Trefoil has, and the kinds that each serves.

pub mod cluster;
pub mod cluster_api;
mod cluster_restore;
mod join_token;
mod key_rotation;
pub mod kinds;
mod kubeconfig_request;
pub mod node_count_scaler;
pub mod united_deployment;

use clap::ValueEnum;
use serde_json::Value;

use self::kinds::OwnKind;
use crate::crd::cluster::Cluster;
use crate::crd::cluster_restore::ClusterRestore;
use crate::crd::control_plane::{ControlPlane, ControlPlaneTemplate};
use crate::crd::join_token_request::JoinTokenRequest;
use crate::crd::key_rotation::KeyRotation;
use crate::crd::kubeconfig_request::KubeconfigRequest;
use crate::crd::node_count_scaler::NodeCountScaler;
use crate::crd::united_deployment::UnitedDeployment;
use crate::runtime::{Context, run_controller};

pub static NODE_COUNT_SCALER: OwnKind =
    OwnKind::of::<NodeCountScaler>("ScaleReady", node_count_scaler::preflight::check);
/// `trefoil render` checks this one by rendering it.
pub static UNITED_DEPLOYMENT: OwnKind = OwnKind::of::<UnitedDeployment>("Ready", |_| Ok(Vec::new()));
pub static CLUSTER: OwnKind = OwnKind::of::<Cluster>("Available", cluster::preflight::check);
pub static JOIN_TOKEN_REQUEST: OwnKind =
    OwnKind::of::<JoinTokenRequest>("JoinTokenSecretCreated", join_token::check);
pub static KUBECONFIG_REQUEST: OwnKind = OwnKind::of::<KubeconfigRequest>("Ready", kubeconfig_request::check);
pub static CLUSTER_RESTORE: OwnKind = OwnKind::of::<ClusterRestore>("Ready", |_| Ok(Vec::new()));
pub static KEY_ROTATION: OwnKind = OwnKind::of::<KeyRotation>("Ready", |_| Ok(Vec::new()));
pub static CONTROL_PLANE: OwnKind = OwnKind::of::<ControlPlane>("Available", |plane| {
    cluster::preflight::check(&cluster_api::cluster_of(plane)?)
});
/// A ClusterClass may complete it with patches, so only its schema is checked.
pub static CONTROL_PLANE_TEMPLATE: OwnKind = OwnKind::of::<ControlPlaneTemplate>("", |_| Ok(Vec::new()));
pub static KINDS: [&OwnKind; 9] = [
    &NODE_COUNT_SCALER,
    &UNITED_DEPLOYMENT,
    &CLUSTER,
    &JOIN_TOKEN_REQUEST,
    &KUBECONFIG_REQUEST,
    &CLUSTER_RESTORE,
    &KEY_ROTATION,
    &CONTROL_PLANE,
    &CONTROL_PLANE_TEMPLATE,
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Controller {
    NodeCountScaler,
    UnitedDeployment,
    ControlPlane,
    ClusterApi,
}

impl Controller {
    pub fn definitions(self, api_group: Option<&str>) -> Vec<Value> {
        let kinds = match self {
            Self::NodeCountScaler => &KINDS[..1],
            Self::UnitedDeployment => &KINDS[1..2],
            Self::ControlPlane => &KINDS[2..7],
            Self::ClusterApi => &KINDS[7..],
        };
        kinds.iter().map(|kind| (kind.definition)(api_group)).collect()
    }

    pub async fn run(self, context: Context) {
        match self {
            Self::NodeCountScaler => run_controller::<node_count_scaler::Controller>(context).await,
            Self::UnitedDeployment => run_controller::<united_deployment::Controller>(context).await,
            Self::ClusterApi => run_controller::<cluster_api::Controller>(context).await,
            Self::ControlPlane => {
                tokio::join!(
                    run_controller::<cluster::Controller>(context.clone()),
                    run_controller::<join_token::Controller>(context.clone()),
                    run_controller::<kubeconfig_request::Controller>(context.clone()),
                    run_controller::<key_rotation::Controller>(context.clone()),
                    run_controller::<cluster_restore::Controller>(context)
                );
            }
        }
    }
}

//! Reaching a hosted cluster, for every kind that talks to one.

pub mod address;
pub mod answer;
pub mod client;
pub mod clusters;
pub mod front;
pub mod kubeconfig;
pub mod names;
pub mod record;
pub mod remote;
pub mod requests;
pub mod rotation;
pub mod tls;
pub mod worker_commands;
pub mod x509;

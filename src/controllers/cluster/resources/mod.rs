//! Builds what a Cluster should have, from its config.

pub mod certificates;
pub mod child;
pub mod defaults;
pub mod etcd;
pub mod hosted;
pub mod ingress;
pub mod jobs;
pub mod k0s;

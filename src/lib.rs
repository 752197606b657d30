//! Trefoil is a Kubernetes operator: one process, three controllers.

mod backup;
mod cli;
mod controllers;
mod crd;
mod hosted;
mod k8s;
mod runtime;

pub use crate::cli::Cli;

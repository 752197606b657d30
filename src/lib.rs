//! Trefoil is a Kubernetes operator: one process, three controllers.

mod backup;
mod cli;
mod controllers;
mod crd;
mod hosted;
mod k8s;
mod runtime;

// For the tests that try a store on real servers.
#[doc(hidden)]
pub use crate::backup::{
    failure::Failure,
    store::Store,
    store::s3::{S3, Surroundings},
};
pub use crate::cli::Cli;
// For the test that generates the table of their fields.
#[doc(hidden)]
pub use crate::k8s::openapi::KINDS as VALIDATED_KINDS;

//! The UnitedDeployment controller, against real Kubernetes programs.

mod adaptive;
mod admission;
mod examples;
mod faults;
mod kruise_kinds;
mod limits;
mod other_writers;
mod rollouts;
mod scaling;
mod support;
mod takeover;
mod upkeep;

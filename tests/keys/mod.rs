//! Keys that can be replaced, Secrets that are encrypted at rest, and what closes and watches a tenant.

mod encryption;
pub mod fixture;
mod real;
mod rotations;
mod tenants;

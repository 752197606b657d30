//! Hosted control planes and join tokens, against a real API server.

mod adoption;
mod certificates;
mod conditions;
mod containers;
mod data;
mod deletion;
mod exposure;
mod fixture;
mod fleet;
mod hosted;
mod join_tokens;
mod manifests;
mod restarts;
mod tenant;
mod updates;

//! Probes each hosted API server, and keeps in order there what k0s does not.

mod add_ons;
mod dynamic_config;
mod endpoints;
mod probes;
mod proxies;
mod rewrites;
mod stored_objects;
mod sync;
mod workers;

pub use self::probes::{ProbeConfig, ProbeResult, Probes};
pub use self::rewrites::Rewrites;
pub use self::workers::Workers;

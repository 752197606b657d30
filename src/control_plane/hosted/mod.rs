//! Talks to hosted API servers.

mod add_ons;
mod client;
mod dynamic_config;
mod endpoints;
mod probes;
mod upkeep;

pub use self::client::{Hosted, REFUSED, Target, UNREACHABLE};
pub use self::probes::{Errand, Probes, Verdict};
pub use self::upkeep::Upkeep;

//! Builds the Jobs of backups and restores.

mod backup;
mod job;
mod patches;
mod pods;
mod restore;

pub use self::pods::{Jobs, SCRIPT_CONTAINER, TREFOIL_CONTAINER};
pub use self::restore::{BUMPED, Load, Target};

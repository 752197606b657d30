//! Builds the Jobs of backups and restores.

mod backup;
mod pods;
mod restore;

pub use self::pods::{Jobs, TREFOIL_CONTAINER};
pub use self::restore::{BUMPED, Load, SCRIPT_CONTAINER};

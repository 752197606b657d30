//! What every controller does to the objects that it owns.

pub mod drift;
pub mod events;
pub mod hashes;
pub mod metadata;
pub mod owner;
pub mod write;

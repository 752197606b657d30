//! The three things that Trefoil's own image does in a Job.

mod edits;
pub mod fetch;
mod held_keys;
pub mod list;
mod open;
mod stores;
pub mod take;

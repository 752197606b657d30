//! The three things that Trefoil's own image does in a Job.

mod dropped_keys;
mod edits;
pub mod fetch;
pub mod list;
mod open;
mod stores;
pub mod take;
